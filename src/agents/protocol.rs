//! What each agent sends to a hook, and what it takes for an answer.

use std::path::Path;

use serde_json::{Value, json};

use super::{Agent, patch, settings};
use crate::call::{Arg, Input};
use crate::caller::Caller;
use crate::judge::Edit;
use crate::judge::case::Subject;
use crate::policy::names;
use crate::text::{listed, quote};

/// The modes in which Claude Code puts a hook's question to a person.
const ASKING_MODES: &str = "default manual acceptEdits plan auto";

pub struct HookCall {
    /// `None` for a tool that is none of our business.
    pub subject: Option<Subject>,
    /// The conversation, and the subagent within it.
    pub session: String,
    /// The tool has run already, and the agent only reports that.
    pub is_report: bool,
    agent: Agent,
    /// The agent really asks a person when its hook tells it to.
    pub may_ask: bool,
}

/// The first of `names` that `object` has.
fn field<'a>(object: &'a Value, names: &str) -> &'a Value {
    names.split(' ').map(|name| &object[name]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

impl HookCall {
    pub fn read(caller: &Caller, agent: Agent, bytes: &[u8]) -> Result<Self, String> {
        let call: Value = serde_json::from_slice(bytes).map_err(|error| format!("it is not JSON: {error}"))?;
        let (tool, input) = match (field(&call, "tool_name toolName").as_str(), field(&call, "tool_input toolArgs")) {
            (Some(tool), Value::String(text)) => {
                (tool.to_lowercase(), serde_json::from_str(text).unwrap_or_else(|_| json!({ "input": text })))
            }
            (Some(tool), input) => (tool.to_lowercase(), input.clone()),
            (None, _) if agent == Agent::Cursor || call["hook_event_name"] == "beforeShellExecution" => {
                ("shell".into(), call.clone())
            }
            (None, _) => return Err("it names no tool".into()),
        };
        let mut context = caller.context(Input::Nothing);
        let dirs =
            [&call["workspace_roots"][0], &call["cwd"], field(&input, "workdir dir_path directory working_directory")];
        for dir in dirs.into_iter().filter_map(Value::as_str).filter(|dir| !dir.is_empty()) {
            context.cwd = context.path(&dir.into()).map(|path| Path::new(&path).into());
        }
        let subject = if listed(names::SHELL_TOOLS, &tool) {
            Some(Subject::Line {
                text: line(field(&input, "command cmd")).ok_or("its command is missing, or is not text")?,
                context,
            })
        } else if listed(names::EDIT_TOOLS, &tool) && input["command"] != "view" {
            Some(Subject::Edits { edits: edits(&tool, &input).ok_or("its file or its text is missing")?, context })
        } else {
            None
        };
        // Cursor and Copilot load Claude Code's hooks too, and there an "ask" may just run.
        let is_borrowed = !call["cursor_version"].is_null()
            || ["CURSOR_AGENT", "COPILOT_CLI"].iter().any(|name| caller.env.get(name).is_some());
        // With nobody attending, Claude Code turns an "ask" into a denial without a word.
        let is_attended = caller.env.get("CLAUDE_CODE_SESSION_ATTENDED").is_none_or(|value| value != "0");
        let may_ask = agent == Agent::Claude
            && is_attended
            && !is_borrowed
            && call["permission_mode"].as_str().is_some_and(|mode| listed(ASKING_MODES, mode));
        let [session, subagent] = ["session_id sessionId conversation_id", "agent_id"]
            .map(|names| field(&call, names).as_str().unwrap_or_default());
        let event = call["hook_event_name"].as_str().unwrap_or_default().to_lowercase();
        let is_report = event.starts_with("posttooluse") || !call["toolResult"].is_null();
        Ok(Self { subject, session: format!("{session}\n{subagent}"), is_report, agent, may_ask })
    }

    /// Finds out, given the caller, whether the agent calls the hook again after a command has run.
    pub fn reports_back(&self) -> fn(&Caller) -> bool {
        if self.agent == Agent::Claude { settings::claude_reports_back } else { |_: &Caller| false }
    }
}

fn line(command: &Value) -> Option<Arg> {
    let words = || {
        command
            .as_array()?
            .iter()
            .map(|word| word.as_str().map(|word| quote(word.as_bytes())))
            .collect::<Option<Vec<_>>>()
    };
    command.as_str().map(Arg::from).or_else(|| Some(words()?.join(" ").into()))
}

fn edits(tool: &str, input: &Value) -> Option<Vec<Edit>> {
    if tool == "apply_patch" {
        return Some(patch::edits(field(input, "command input patch").as_str()?));
    }
    let change = |input: &Value| {
        let new = field(input, "new_string new_str content contents file_text new_source").as_str();
        let new = new.or((tool == "delete" || input["edit_mode"] == "delete").then_some(""))?;
        Some((field(input, "old_string old_str").as_str().map(String::from), new.into()))
    };
    let changes = input["edits"]
        .as_array()
        .map_or(std::slice::from_ref(input), Vec::as_slice)
        .iter()
        .map(change)
        .collect::<Option<_>>()?;
    Some(vec![Edit { path: field(input, "file_path path notebook_path absolute_path").as_str()?.into(), changes }])
}

/// The JSON that tells `agent` to deny, or to ask.
pub fn answer(agent: Agent, asks: bool, reason: &str) -> Value {
    let decision = if asks { "ask" } else { "deny" };
    match agent {
        Agent::Claude | Agent::Codex => {
            json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason } })
        }
        Agent::Gemini => json!({ "decision": decision, "reason": reason }),
        Agent::Cursor => json!({ "permission": decision, "user_message": reason, "agent_message": reason }),
        Agent::Copilot => json!({ "permissionDecision": decision, "permissionDecisionReason": reason }),
    }
}

/// A call to run `command`, as `agent` would send it.
pub fn example(agent: Agent, command: &str) -> Value {
    match agent {
        Agent::Claude | Agent::Codex => json!({ "tool_name": "Bash", "tool_input": { "command": command } }),
        Agent::Gemini => json!({ "tool_name": "run_shell_command", "tool_input": { "command": command } }),
        Agent::Cursor => json!({ "command": command }),
        Agent::Copilot => json!({ "toolName": "bash", "toolArgs": { "command": command } }),
    }
}
