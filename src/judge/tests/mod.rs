//! The judge on made-up facts, with one file for each kind of effect. tests/suite tries it against the real tools.

mod cluster;
mod declared;
mod git;
mod lines;
mod macos;
mod network;
mod push;
mod removal;
mod writes;

use std::path::Path;

use super::calls::Judge;
use super::finding::{Part, Preview};
use crate::call::{Context, Platform};
use crate::facts::{Effort, Gates, MadeUp};
use crate::failure::Result;
use crate::gate::Gate;
use crate::shell::Script;

/// Every test stands in the project `/p`.
fn context() -> Context {
    Context { cwd: Some(Path::new("/p").into()), platform: Platform::Linux, ..Context::default() }
}

fn try_parts(line: &str, facts: &MadeUp) -> Result<Vec<Part>> {
    let mut judge = Judge::new(facts, Effort::Quick);
    judge.line(&Script { text: line.as_bytes(), parameters: &[], context: &context() })?;
    Ok(judge.into_parts())
}

fn parts(line: &str, facts: &MadeUp) -> Vec<Part> {
    try_parts(line, facts).expect(line)
}

fn previews_of(parts: &[Part]) -> Vec<Preview> {
    parts.iter().flat_map(|part| &part.findings).map(|finding| Preview::of(finding, 10)).collect()
}

fn previews(line: &str, facts: &MadeUp) -> Vec<Preview> {
    previews_of(&parts(line, facts))
}

/// The ids of the rules that apply to `line`, separated by spaces.
fn rules(line: &str, facts: &MadeUp) -> String {
    Vec::from_iter(previews(line, facts).into_iter().map(|preview| preview.rule)).join(" ")
}

/// Each finding as `rule: name, name`, separated by semicolons.
fn summary_of(parts: &[Part]) -> String {
    let summary = |preview: Preview| format!("{}: {}", preview.rule, preview.names.join(", "));
    Vec::from_iter(previews_of(parts).into_iter().map(summary)).join("; ")
}

fn summary(line: &str, facts: &MadeUp) -> String {
    summary_of(&parts(line, facts))
}

/// The gates of `/p`, whose gate.yaml has `keys` after its version.
fn gates(keys: &str) -> Gates {
    let gate = Gate::parse(Path::new("gate.yaml"), format!("version: 1\n{keys}").as_bytes());
    Gates { root: "/p".into(), list: vec![gate.ok().expect(keys)] }
}
