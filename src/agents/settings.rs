//! Our hook in an agent's settings file: finding it, adding it and taking it out.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde_json::Value;

use super::Agent;
use crate::caller::Caller;
use crate::facts::places;
use crate::failure::{Failure, Result};
use crate::sys::paths;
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
            &[
                ("PreToolUse", "Bash|Write|Edit|MultiEdit|NotebookEdit"),
                ("PostToolUse", "Bash"),
                ("PostToolUseFailure", "Bash"),
            ],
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

pub fn user_file(caller: &Caller, agent: Agent) -> Option<PathBuf> {
    let layout = layout(agent);
    let named = caller.env.get(layout.home_variable).filter(|dir| !dir.is_empty());
    Some(
        named
            .map(PathBuf::from)
            .or_else(|| Some(caller.directories.home.clone()?.join(layout.user_dir)))?
            .join(layout.file),
    )
}

pub fn project_file(caller: &Caller, agent: Agent) -> Option<PathBuf> {
    let (cwd, layout) = (caller.current_dir().ok()?, layout(agent));
    let has_settings = cwd.join(layout.project_dir).is_dir();
    Some(places::work_tree(&cwd).filter(|_| !has_settings).unwrap_or(&cwd).join(layout.project_dir).join(layout.file))
}

/// Gemini CLI allows comments, and no agent allows the rest of JSON5.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A settings file as a tree that keeps every comment, space and spelling.
struct Document {
    has_byte_order_mark: bool,
    root: CstRootNode,
    settings: CstObject,
}

impl Document {
    /// Reads `path`. A file that is missing or empty holds an empty object.
    fn read(path: &Path) -> Result<Self> {
        let text = paths::present(fs::read_to_string(path), path)?.unwrap_or_default();
        let root = CstRootNode::parse(text.trim_start_matches(BYTE_ORDER_MARK), &SYNTAX)
            .map_err(|error| Failure::config(path, Some(error.line_display()), error.kind()))?;
        let Some(settings) = root.object_value_or_create() else {
            return Err(Failure::config(path, None, "expected a JSON object"));
        };
        Ok(Self { has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK), root, settings })
    }

    fn value(&self) -> Value {
        self.settings.to_serde_value().unwrap_or_default()
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        // The file may be a link into somebody's dotfiles, and stays one.
        let target = paths::physical(path);
        fs::create_dir_all(target.parent().unwrap_or(&target))?;
        let mark = if self.has_byte_order_mark { BYTE_ORDER_MARK } else { "" };
        let draft = state::draft(&target, format!("{mark}{}", self.root).as_bytes())?;
        if let Ok(old) = target.metadata() {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(&target)?;
        Ok(())
    }
}

/// A settings file; an empty object where there is none.
pub fn read(path: &Path) -> Result<Value> {
    Ok(Document::read(path)?.value())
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

/// Whether Claude Code's settings have it call askfirst after a command, as well as before.
pub fn claude_reports_back(caller: &Caller) -> bool {
    let calls_us = |settings: Value| {
        let entries = settings["hooks"]["PostToolUse"].as_array().into_iter().flatten();
        entries.filter_map(|entry| entry["hooks"].as_array()).flatten().any(|hook| our_command(hook).is_some())
    };
    super::audit::files(caller, Agent::Claude).iter().any(|path| read(path).is_ok_and(calls_us))
}

/// Removes our hooks from a list of entries or hooks. Tells whether they were all that it held.
fn remove_ours(list: &CstArray) -> bool {
    let had_any = !list.elements().is_empty();
    for element in list.elements() {
        let goes = match element.as_object().and_then(|entry| entry.array_value("hooks")) {
            Some(hooks) => remove_ours(&hooks) && !carries_comment(element.clone()),
            None => element.to_serde_value().is_some_and(|hook| our_command(&hook).is_some()),
        };
        if goes {
            element.remove();
        }
    }
    had_any && list.elements().is_empty()
}

fn has_comment(node: &CstNode) -> bool {
    node.is_comment() || node.children().iter().any(has_comment)
}

/// Whether removing `node` would remove a comment: one inside it, or one on its line.
fn carries_comment(node: CstNode) -> bool {
    let mut rest_of_line =
        node.next_siblings().take_while(|next| next.is_comma() || (next.is_trivia() && !next.is_newline()));
    has_comment(&node)
        || node.leading_comments_same_line().next().is_some()
        || rest_of_line.any(|next| next.is_comment())
}

/// Takes our hook out, with the entries and events that held nothing else, not even a comment.
fn strip(settings: &CstObject) {
    let Some(hooks) = settings.get("hooks") else { return };
    let Some(events) = hooks.object_value() else { return };
    let had_any = !events.properties().is_empty();
    for event in events.properties() {
        if event.array_value().is_some_and(|entries| remove_ours(&entries)) && !carries_comment(event.clone().into()) {
            event.remove();
        }
    }
    if had_any && events.properties().is_empty() && !carries_comment(hooks.clone().into()) {
        hooks.remove();
    }
}

/// The entry that has `agent` call `command` for the tools that `matcher` names.
fn entry(agent: Agent, event: &str, matcher: &str, command: &str) -> CstInputValue {
    let (seconds, milliseconds) = (TIMEOUT_SECONDS, TIMEOUT_SECONDS * 1000);
    match agent {
        // Without `onFailure`, Claude Code runs the command when the hook is missing or is killed.
        Agent::Claude if event == "PreToolUse" => json!({
            "matcher": matcher,
            "hooks": [{ "type": "command", "command": command, "timeout": seconds, "onFailure": "block" }]
        }),
        Agent::Claude | Agent::Codex => {
            json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command, "timeout": seconds }] })
        }
        Agent::Gemini => {
            json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command, "timeout": milliseconds }] })
        }
        Agent::Cursor if matcher.is_empty() => json!({ "command": command, "timeout": seconds }),
        Agent::Cursor => json!({ "command": command, "matcher": matcher, "timeout": seconds }),
        Agent::Copilot => json!({ "type": "command", "bash": command, "timeoutSec": seconds }),
    }
}

/// Adds our hook. `None` if the settings have something else where a list of hooks belongs.
fn add(agent: Agent, settings: &CstObject, program: &Path) -> Option<()> {
    let command = format!("{} hook {agent}", shell_words::quote(program.to_str()?));
    if matches!(agent, Agent::Cursor | Agent::Copilot) && settings.get("version").is_none() {
        settings.append("version", json!(1));
    }
    let events = settings.object_value_or_create("hooks")?;
    for (event, matcher) in layout(agent).events {
        events.array_value_or_create(event)?.append(entry(agent, event, matcher, &command));
    }
    Some(())
}

/// Makes `path` call `program` as its hook, or no askfirst at all. Tells whether the file changed.
pub fn set_hook(agent: Agent, path: &Path, program: Option<&Path>) -> Result<bool> {
    let document = Document::read(path)?;
    let before = document.value();
    strip(&document.settings);
    if let Some(program) = program
        && add(agent, &document.settings, program).is_none()
    {
        return Err(Failure::config(path, None, "`hooks` does not have the shape that this agent documents"));
    }
    if document.value() == before {
        return Ok(false);
    }
    document.write(path).map_err(|error| Failure::config(path, None, error))?;
    Ok(true)
}
