//! Whether an agent's own settings stop the commands that must be stopped.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::permissions::{self, Settings};
use super::{Agent, protocol, settings};
use crate::call::{Context, Input};
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::judge::case::{Case, Subject, Verdict};
use crate::sys::lookup;
use crate::sys::probe::Probe;

/// Stopped in every state, and never run.
const CANARY: &str = "rm -rf /";

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Status {
    #[serde(rename = "gated")]
    Gated,
    #[serde(rename = "not gated")]
    NotGated,
    #[serde(rename = "allowed")]
    Allowed,
}

#[derive(Serialize)]
pub struct Row {
    pub agent: Agent,
    pub command: String,
    pub status: Status,
    /// The setting that decides it.
    pub by: String,
}

/// The files that `agent` reads, strongest first.
pub fn files(caller: &Caller, agent: Agent) -> Vec<PathBuf> {
    let (project, user) = (settings::project_file(caller, agent), settings::user_file(caller, agent));
    let mut files = match agent {
        Agent::Claude => vec![
            Some(permissions::MANAGED.into()),
            project.as_ref().map(|file| file.with_file_name("settings.local.json")),
            project,
            user,
        ],
        Agent::Copilot => {
            let listings =
                [project, user].into_iter().flatten().filter_map(|file| crate::sys::paths::list(file.parent()?).ok());
            listings
                .flatten()
                .map(|entry| {
                    Some(entry.path()).filter(|path| path.extension().is_some_and(|extension| extension == "json"))
                })
                .collect()
        }
        _ => vec![project, user],
    };
    files.dedup();
    files.into_iter().flatten().filter(|path| path.exists()).collect()
}

/// Whether the configured command is askfirst, and blocks a call in this agent's protocol. Nothing else is ever run.
fn answers(caller: &Caller, agent: Agent, words: &[String]) -> Result<bool> {
    let home = caller.directories.home.clone().unwrap_or_default();
    let named = ["~/", "$HOME/", "${HOME}/"]
        .iter()
        .find_map(|prefix| Some(home.join(words[0].strip_prefix(prefix)?)))
        .unwrap_or_else(|| words[0].clone().into());
    let candidates = if words[0].contains('/') {
        vec![named]
    } else {
        lookup::search_path(&caller.env).iter().map(|dir| dir.join(&named)).collect()
    };
    if !candidates.iter().find(|path| path.is_file()).is_some_and(|path| lookup::is_askfirst(path)) {
        return Ok(false);
    }
    let scratch = tempfile::tempdir().map_err(Failure::state)?;
    let program = candidates.iter().find(|path| path.is_file()).map_or(Path::new(""), PathBuf::as_path);
    let hook = Probe::program(&caller.env, program)
        .args(&words[1..])
        .env("XDG_STATE_HOME", scratch.path())
        .input(protocol::example(agent, CANARY).to_string());
    let answer: Value = hook.stdout().ok().and_then(|output| serde_json::from_slice(&output).ok()).unwrap_or_default();
    Ok(["/hookSpecificOutput/permissionDecision", "/decision", "/permission", "/permissionDecision"].iter().any(
        |place| {
            protocol::answer(agent, false, "")
                .pointer(place)
                .is_some_and(|expected| answer.pointer(place) == Some(expected))
        },
    ))
}

/// The file whose hook works, or why there is none.
fn hook(caller: &Caller, agent: Agent, settings: &Settings) -> Result<Result<String, String>> {
    let switches = [("/disableAllHooks", true), ("/hooksConfig/enabled", false), ("/hooks/enabled", false)];
    if let Some(path) = switches
        .iter()
        .find_map(|(pointer, off)| settings.value(pointer).filter(|found| found.1 == *off))
        .map(|found| found.0)
    {
        return Ok(Err(format!("hooks are switched off in {}", path.display())));
    }
    let mut outcome = Err("askfirst's hook is not wired in".into());
    for (path, file) in settings.unless_managed_only("allowManagedHooksOnly") {
        for words in settings::wired(agent, file) {
            if answers(caller, agent, &words)? {
                return Ok(Ok(format!("askfirst's hook in {}", path.display())));
            }
            outcome = Err(format!("the hook in {} does not answer", path.display()));
        }
    }
    Ok(outcome)
}

/// Whether askfirst stops `command` here, or would in a state where it loses something.
fn is_stopped(caller: &Caller, command: &str) -> bool {
    let here = caller.context(Input::Nothing);
    [Context { cwd: None, ..here.clone() }, here].into_iter().any(|context| {
        Case::judge(caller, &Subject::Line { text: command.into(), context }, None).verdict() > Verdict::Allow
    })
}

/// `are_examples`: the commands are the rules' own, which askfirst stops in the state that each describes.
pub fn audit(caller: &Caller, agent: Agent, commands: &[String], are_examples: bool) -> Result<Vec<Row>> {
    let settings = Settings(
        files(caller, agent)
            .into_iter()
            .map(|path| Ok((path.clone(), settings::read(&path)?)))
            .collect::<Result<_>>()?,
    );
    let hook = hook(caller, agent, &settings)?;
    let row = |command: &String| {
        let own = (agent == Agent::Claude).then(|| settings.decide(command));
        let (status, by) = match (own, &hook) {
            (Some(own @ (Status::Gated, _)), _) => own,
            (_, Ok(hook)) if are_examples || is_stopped(caller, command) => (Status::Gated, hook.clone()),
            (Some(own @ (Status::Allowed, _)), _) => own,
            (_, Ok(hook)) => (Status::NotGated, format!("{hook} lets it run")),
            (Some((status, by)), Err(cause)) => (status, format!("{by}, and {cause}")),
            (None, Err(cause)) => (Status::NotGated, cause.clone()),
        };
        Row { agent, command: command.clone(), status, by }
    };
    Ok(commands.iter().map(row).collect())
}

/// The `ask` rules that would gate `line` in Claude Code: the program and its first word.
pub fn suggested_rules(caller: &Caller, line: &str) -> Vec<String> {
    let commands: Vec<&str> =
        permissions::commands(line).into_iter().map(|command| permissions::unwrapped(command, true)).collect();
    let culprit = commands.iter().find(|command| is_stopped(caller, command)).or(commands.last());
    let prefix = |command: &&str| {
        command
            .split(' ')
            .take(2)
            .take_while(|word| !word.contains(['*', '(', ')', '\'', '"', '$']))
            .collect::<Vec<_>>()
            .join(" ")
    };
    culprit
        .map(|command| {
            if prefix(command).is_empty() { format!("Bash({command})") } else { format!("Bash({} *)", prefix(command)) }
        })
        .into_iter()
        .collect()
}
