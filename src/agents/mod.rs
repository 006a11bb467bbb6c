//! Coding agents: their hook protocols, their settings, and whether those gate what they should.

pub mod audit;
mod patch;
pub mod permissions;
pub mod protocol;
pub mod settings;

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Copilot,
}

impl std::fmt::Display for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&crate::text::name_of(self))
    }
}
