//! Our hook in an agent's settings file: finding it, adding it and taking it out.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::Agent;
use crate::facts::{files, places};
use crate::failure::{Failure, Result};
use crate::{state, text};

/// Agents run the command when its hook takes too long, so this is longer than any probe may take.
pub const TIMEOUT_SECONDS: u64 = 600;

struct Layout {
    home_variable: &'static str,
    user_dir: &'static str,
    project_dir: &'static str,
    file: &'static str,
    /// Each event, and the tools that it is for.
    events: &'static [(&'static str, &'static str)],
    shell_tool: &'static str,
}

fn layout(agent: Agent) -> Layout {
    let layout = |home_variable, user_dir, project_dir, file, events, shell_tool| Layout {
        home_variable,
        user_dir,
        project_dir,
        file,
        events,
        shell_tool,
    };
    match agent {
        Agent::Claude => layout(
            "CLAUDE_CONFIG_DIR",
            ".claude",
            ".claude",
            "settings.json",
            &[("PreToolUse", "Bash|Write|Edit|MultiEdit|NotebookEdit")],
            "Bash",
        ),
        Agent::Codex => {
            layout("CODEX_HOME", ".codex", ".codex", "hooks.json", &[("PreToolUse", "Bash|apply_patch")], "Bash")
        }
        Agent::Gemini => layout(
            "",
            ".gemini",
            ".gemini",
            "settings.json",
            &[("BeforeTool", "run_shell_command|write_file|replace")],
            "run_shell_command",
        ),
        Agent::Cursor => layout(
            "",
            ".cursor",
            ".cursor",
            "hooks.json",
            &[("beforeShellExecution", ""), ("preToolUse", "Write|Delete")],
            "",
        ),
        Agent::Copilot => layout("", ".copilot/hooks", ".github/hooks", "askfirst.json", &[("preToolUse", "")], "bash"),
    }
}

pub fn user_file(agent: Agent) -> Option<PathBuf> {
    let layout = layout(agent);
    let named = Some(layout.home_variable)
        .filter(|name| !name.is_empty())
        .and_then(std::env::var_os)
        .filter(|dir| !dir.is_empty());
    Some(
        named
            .map(PathBuf::from)
            .or_else(|| Some(crate::sys::accounts::home_dir()?.join(layout.user_dir)))?
            .join(layout.file),
    )
}

pub fn project_file(agent: Agent) -> Option<PathBuf> {
    let (cwd, layout) = (std::env::current_dir().ok()?, layout(agent));
    let has_settings = cwd.join(layout.project_dir).is_dir();
    Some(places::work_tree(&cwd).filter(|_| !has_settings).unwrap_or(&cwd).join(layout.project_dir).join(layout.file))
}

/// Gemini CLI allows them.
fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with("//")
}

/// A settings file; an empty object where there is none.
pub fn read(path: &Path) -> Result<Value> {
    let text = text::decode(&files::present(fs::read(path), path)?.unwrap_or_default());
    let text: String = text.lines().flat_map(|line| [if is_comment(line) { "" } else { line }, "\n"]).collect();
    let parsed = serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text })
        .map_err(|error| Failure::config(path, Some(error.line()), error));
    parsed.and_then(|value: Value| {
        if value.is_object() { Ok(value) } else { Err(Failure::config(path, None, "expected a JSON object")) }
    })
}

/// The words of `hook`, if it calls askfirst.
fn our_command(hook: &Value) -> Option<Vec<String>> {
    let words = shell_words::split(hook["command"].as_str().or(hook["bash"].as_str())?).ok()?;
    matches!(&words[..], [program, verb, _] if text::matches("askfirst*", program.rsplit('/').next()?) && verb == "hook").then_some(words)
}

/// The commands by which `settings` has askfirst judge the agent's shell tool.
pub fn wired(agent: Agent, settings: &Value) -> Vec<Vec<String>> {
    let layout = layout(agent);
    let is_for_shell = |entry: &&Value| match entry["matcher"].as_str().unwrap_or_default() {
        "" | "*" => true,
        names if agent == Agent::Claude && names.chars().all(|c| c.is_alphanumeric() || "_|".contains(c)) => {
            names.split('|').any(|name| name == layout.shell_tool)
        }
        pattern => regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(layout.shell_tool)),
    };
    let entries = settings["hooks"][layout.events[0].0].as_array().into_iter().flatten().filter(is_for_shell);
    let hooks = entries.flat_map(|entry| entry["hooks"].as_array().map_or(std::slice::from_ref(entry), Vec::as_slice));
    hooks.filter(|hook| hook["async"] != true).filter_map(our_command).collect()
}

/// Takes our hook out, with the entries and events that held nothing else.
fn strip(settings: &mut Value) {
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return };
    let keeps = |list: &mut Vec<Value>, keep: &dyn Fn(&mut Value) -> bool| {
        let was_empty = list.is_empty();
        list.retain_mut(keep);
        was_empty || !list.is_empty()
    };
    let is_foreign = |hook: &mut Value| our_command(hook).is_none();
    let keeps_entry = |entry: &mut Value| {
        is_foreign(entry)
            && entry.get_mut("hooks").and_then(Value::as_array_mut).is_none_or(|hooks| keeps(hooks, &is_foreign))
    };
    let before = events.len();
    events.retain(|_, entries| entries.as_array_mut().is_none_or(|entries| keeps(entries, &keeps_entry)));
    if before > 0 && events.is_empty() {
        settings.as_object_mut().map(|settings| settings.shift_remove("hooks"));
    }
}

fn add(agent: Agent, settings: &mut Value, program: &Path) -> Option<()> {
    let command = format!("{} hook {agent}", shell_words::quote(program.to_str()?));
    let settings = settings.as_object_mut()?;
    if matches!(agent, Agent::Cursor | Agent::Copilot) {
        settings.entry("version").or_insert(json!(1));
    }
    for (event, matcher) in layout(agent).events {
        let nested = |timeout| json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
        let entry = match agent {
            Agent::Claude | Agent::Codex => nested(TIMEOUT_SECONDS),
            Agent::Gemini => nested(TIMEOUT_SECONDS * 1000),
            Agent::Cursor if matcher.is_empty() => json!({ "command": command, "timeout": TIMEOUT_SECONDS }),
            Agent::Cursor => json!({ "command": command, "matcher": matcher, "timeout": TIMEOUT_SECONDS }),
            Agent::Copilot => json!({ "type": "command", "bash": command, "timeoutSec": TIMEOUT_SECONDS }),
        };
        settings
            .entry("hooks")
            .or_insert(json!({}))
            .as_object_mut()?
            .entry(*event)
            .or_insert(json!([]))
            .as_array_mut()?
            .push(entry);
    }
    Some(())
}

/// Makes `path` call `program` as its hook, or no askfirst at all. Tells whether the file changed.
pub fn set_hook(agent: Agent, path: &Path, program: Option<&Path>) -> Result<bool> {
    let before = read(path)?;
    let mut settings = before.clone();
    strip(&mut settings);
    if let Some(program) = program {
        add(agent, &mut settings, program)
            .ok_or_else(|| Failure::config(path, None, "`hooks` does not have the shape that this agent documents"))?;
    }
    // The file may be a link into somebody's dotfiles, and stays one.
    let target = places::physical(path);
    let write = || {
        let old = text::decode(&fs::read(&target).unwrap_or_default());
        if old.lines().any(is_comment) {
            return Err(std::io::Error::other(format!(
                "rewriting it would lose its comments; make its hooks this by hand: {}",
                settings["hooks"]
            )));
        }
        let indent = old
            .lines()
            .nth(1)
            .map(|line| &line[..line.len() - line.trim_start().len()])
            .filter(|indent| !indent.is_empty())
            .unwrap_or("  ");
        let mut bytes = Vec::new();
        settings.serialize(&mut serde_json::Serializer::with_formatter(
            &mut bytes,
            serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes()),
        ))?;
        fs::create_dir_all(target.parent().unwrap_or(&target))?;
        let draft = state::draft(&target, &[&bytes[..], b"\n"].concat())?;
        target.metadata().ok().map(|old| draft.as_file().set_permissions(old.permissions())).transpose()?;
        draft.as_file().sync_all()?;
        draft.persist(&target).map(drop).map_err(std::io::Error::from)
    };
    (settings != before)
        .then(write)
        .transpose()
        .map(|written| written.is_some())
        .map_err(|error| Failure::config(path, None, error))
}
