//! Whether a person is at this terminal.

use crate::sys::terminal::{self, Terminal};

/// Set by `askfirst run`: the terminal that it started on, or `none`.
pub const TERMINAL: &str = "ASKFIRST_TERMINAL";

/// Each says that a machine drives the terminal. `CLAUDECODE` does not: people's IDE terminals have it too.
const MARKERS: [&str; 8] = [
    "CI",
    "AI_AGENT",
    "CLAUDE_CODE_CHILD_SESSION",
    "CODEX_THREAD_ID",
    "CODEX_CI",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "OPENCODE",
];

#[derive(Debug, thiserror::Error)]
pub enum Absence {
    #[error("{0} is set, so a program drives this terminal")]
    Marker(&'static str),
    #[error("this is inside an `askfirst run` that did not start on this terminal")]
    OtherTerminal,
    #[error("this is not the foreground of a terminal")]
    NoTerminal,
}

pub fn person() -> Result<Terminal, Absence> {
    if let Some(marker) = MARKERS.into_iter().find(|marker| std::env::var_os(marker).is_some()) {
        return Err(Absence::Marker(marker));
    }
    let terminal = Terminal::foreground().ok_or(Absence::NoTerminal)?;
    match std::env::var_os(TERMINAL) {
        Some(started_on) if started_on.to_str() != terminal::identity().as_deref() => Err(Absence::OtherTerminal),
        _ => Ok(terminal),
    }
}

pub fn agrees(answer: &str) -> bool {
    ["y", "yes"].iter().any(|yes| answer.trim().eq_ignore_ascii_case(yes))
}
