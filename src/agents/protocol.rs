//! Reads what an agent sends to its hook, and writes the answer that it understands.
//!
//! The agents send much the same JSON under different names, so one reader tries each name in turn.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::tool_use::ToolUse;
use super::{Agent, settings};
use crate::call::{Context, Input};
use crate::caller::Caller;
use crate::history::runs::Speaker;
use crate::judge::case::Subject;
use crate::log::ToolCall;
use crate::policy::agents::{CLAUDE, COPILOT, CURSOR, Dialect};
use crate::text::{Fingerprint, listed, short_hash};

/// In these modes Claude Code puts a hook's question to a person.
const ASKING_MODES: &str = "default manual acceptEdits plan auto";

/// What an agent calls its hook for.
#[derive(PartialEq)]
pub enum HookEvent {
    BeforeTool,
    AfterTool,
    /// The person has given this prompt.
    Prompt(String),
    EndOfTurn,
    /// It means nothing to us.
    Other,
}

/// One call of the hook by an agent.
pub struct HookCall {
    pub event: HookEvent,
    /// The agent's own name for that.
    event_name: String,
    /// Before a tool, this is what the agent wants to do. It is `None` for a tool of its own that destroys nothing.
    pub subject: Option<Subject>,
    /// Where the agent or its tool works.
    pub dir: Option<Rc<Path>>,
    /// This identifies the conversation. If the agent does not say, it is the agent's process that counts.
    conversation: String,
    /// It has the session for any event, and is the same before a tool and after it.
    pub tool_call: ToolCall,
    tool_name: String,
    /// After a tool, this is how long it has run, without any wait for a person's answer.
    pub took: Option<Duration>,
    /// The tool's command may go on in the background.
    pub goes_on: bool,
    /// This tells the call from any other, if the agent has given it an id or a time.
    pub id: Option<String>,
    /// The agent that makes the call. Some also run the hooks in Claude Code's settings.
    pub sender: Agent,
    /// The agent really asks a person when its hook tells it to.
    pub may_ask: bool,
    /// The subject is a line that does what the tool does, and that no shell will run.
    pub is_paraphrase: bool,
}

/// Returns the first of the space-separated `names` that `object` has, or else null.
pub(super) fn field<'a>(object: &'a Value, names: &str) -> &'a Value {
    names.split(' ').map(|name| &object[name]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

impl HookCall {
    /// Reads the JSON that `agent` sent. The error says what is wrong with it.
    pub fn read(caller: &Caller, agent: Agent, bytes: &[u8]) -> Result<Self, String> {
        let call: Value = serde_json::from_slice(bytes).map_err(|error| format!("it is not JSON: {error}"))?;
        let event_name = call["hook_event_name"].as_str().unwrap_or_default();
        let event = event(&call, &event_name.to_lowercase());
        let sender = sender(caller, agent, &call);
        let tool = ToolUse::read(agent, sender, &call);
        let input = tool.as_ref().map_or(&Value::Null, |tool| &tool.input);
        let context = context(caller, &call, tool.as_ref().map_or(&Value::Null, ToolUse::dir));
        let dir = context.cwd.clone();
        let subject = match event {
            HookEvent::BeforeTool => tool.as_ref().ok_or("it names no tool")?.subject(agent, context)?,
            _ => None,
        };
        let conversation = field(&call, "session_id sessionId conversation_id").as_str().unwrap_or_default();
        let subagent = call["agent_id"].as_str().unwrap_or_default();
        let tool_name = field(&call, "tool_name toolName").as_str().unwrap_or_default();
        let use_id = call["tool_use_id"].as_str();
        let has_server_run_line = tool.as_ref().is_some_and(ToolUse::has_server_run_line);
        let tool_call = ToolCall {
            session: short_hash(format!("{conversation}\n{subagent}")),
            key: use_id.map_or_else(|| short_hash(format!("{tool_name} {input}")), short_hash),
            has_id: use_id.is_some(),
            is_reported: false,
            transcript: if sender == CLAUDE {
                call["transcript_path"].as_str().map(|path| Path::new(path).into())
            } else {
                None
            },
            is_served: matches!(subject, Some(Subject::Invocation(_))) && !has_server_run_line,
        };
        let is_unique = !field(&call, "tool_use_id timestamp prompt_id turn_id").is_null();
        Ok(Self {
            event,
            event_name: event_name.into(),
            subject,
            dir,
            conversation: if conversation.is_empty() { caller.parent.to_string() } else { conversation.into() },
            tool_call,
            tool_name: tool_name.into(),
            took: call["duration_ms"].as_u64().map(Duration::from_millis),
            goes_on: has_server_run_line
                || *field(input, "run_in_background is_background") == true
                || !field(&call["tool_response"], "backgroundTaskId taskId").is_null(),
            id: is_unique.then(|| Fingerprint::default().add(bytes).finish()),
            sender,
            is_paraphrase: tool.as_ref().is_some_and(ToolUse::exits_worktree),
            may_ask: sender == CLAUDE && claude_asks_person(caller, &call),
        })
    }

    /// Describes the conversation that calls the hook of `agent`.
    pub fn speaker(&self, agent: Agent) -> Speaker {
        Speaker { agent: agent.to_string(), conversation: self.conversation.clone() }
    }

    /// Whether the agent is sure to call the hook again if the tool runs. Only Claude Code does so after a failure too.
    pub fn is_reported(&self, caller: &Caller) -> bool {
        self.sender == CLAUDE && settings::claude_reports_back(caller, &self.tool_name)
    }
}

/// Says what `call` is about. `name` is its event's, in lower case. Copilot CLI's calls have none.
fn event(call: &Value, name: &str) -> HookEvent {
    let is_about_tool = !field(call, "tool_name toolName command").is_null();
    let is_prompt =
        listed("userpromptsubmit* beforeagent beforesubmitprompt", name) || (name.is_empty() && !is_about_tool);
    match if is_prompt { call["prompt"].as_str() } else { None } {
        // Qwen Code sends an empty one after each tool, and Claude Code one for the end of a background task.
        Some(prompt) if prompt.trim().is_empty() || prompt.starts_with("<task-notification>") => HookEvent::Other,
        Some(prompt) => HookEvent::Prompt(prompt.into()),
        None if listed("stop stopfailure afteragent agentstop", name) || !call["stopReason"].is_null() => {
            HookEvent::EndOfTurn
        }
        None if listed("posttooluse* aftertool after*execution", name) => HookEvent::AfterTool,
        None if name.is_empty() && !field(call, "toolResult error").is_null() => HookEvent::AfterTool,
        None if name.is_empty() || is_about_tool || listed("pretooluse beforetool before*execution", name) => {
            HookEvent::BeforeTool
        }
        None => HookEvent::Other,
    }
}

/// Returns the agent that has sent `call` to the hook for `agent`.
fn sender(caller: &Caller, agent: Agent, call: &Value) -> Agent {
    // A Claude Code that Copilot has started has that variable too, but names its transcript.
    let is_copilot = caller.env.get("COPILOT_CLI").is_some() && call["transcript_path"].is_null();
    match agent {
        _ if agent != CLAUDE => agent,
        _ if !call["cursor_version"].is_null() => CURSOR,
        _ if is_copilot && !call["timestamp"].is_null() => COPILOT,
        _ => CLAUDE,
    }
}

/// Returns where the tool would run. Each directory that the call names is relative to the one before it.
fn context(caller: &Caller, call: &Value, tools_dir: &Value) -> Context {
    let mut context = caller.context(Input::Nothing);
    let dirs = [&call["workspace_roots"][0], &call["cwd"], tools_dir];
    for dir in dirs.into_iter().filter_map(Value::as_str).filter(|dir| !dir.is_empty()) {
        context.cwd = context.path(&dir.into()).map(Rc::from);
    }
    context
}

/// Whether an answer of "ask" to this call in Claude Code's protocol reaches a person.
fn claude_asks_person(caller: &Caller, call: &Value) -> bool {
    // Cursor and Copilot load Claude Code's hooks too, and there an "ask" may just run.
    let is_other_agent = ["CURSOR_AGENT", "COPILOT_CLI"].iter().any(|name| caller.env.get(name).is_some());
    // With nobody attending, Claude Code silently turns an "ask" into a denial.
    let is_attended = caller.env.get("CLAUDE_CODE_SESSION_ATTENDED").is_none_or(|value| value != "0");
    let mode_asks = call["permission_mode"].as_str().is_some_and(|mode| listed(ASKING_MODES, mode));
    !is_other_agent && is_attended && mode_asks
}

/// What an agent is told to do with a call that may not simply run.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HookAnswer {
    Ask,
    Deny,
}

/// Returns the JSON that gives `decision` to `agent`.
pub fn answer(agent: Agent, decision: HookAnswer, reason: &str) -> Value {
    match agent.dialect {
        Dialect::Claude => {
            json!({
                "hookSpecificOutput": {
                    "hookEventName": "PreToolUse",
                    "permissionDecision": decision,
                    "permissionDecisionReason": reason
                }
            })
        }
        Dialect::Gemini => json!({ "decision": decision, "reason": reason }),
        Dialect::Cursor => json!({ "permission": decision, "user_message": reason, "agent_message": reason }),
        Dialect::Copilot => json!({ "permissionDecision": decision, "permissionDecisionReason": reason }),
    }
}

/// Returns the JSON that lets the sender of `call` go on, if it needs any. Cursor takes silence for a failure of the hook.
pub fn no_objection(call: &HookCall) -> Option<Value> {
    match call.event {
        _ if call.sender.dialect != Dialect::Cursor => None,
        HookEvent::BeforeTool => Some(json!({ "permission": "allow" })),
        HookEvent::AfterTool | HookEvent::EndOfTurn => Some(json!({})),
        HookEvent::Prompt(_) | HookEvent::Other => Some(json!({ "continue": true })),
    }
}

/// Returns the JSON that `agent` needs beside the exit status of a block, if any. Copilot CLI drops what is on stderr.
pub fn reason_for_block(agent: Agent, reason: &str) -> Option<Value> {
    (agent.dialect == Dialect::Copilot).then(|| answer(agent, HookAnswer::Deny, reason))
}

/// Returns the JSON that has `agent` pass `news` and `warnings` on to its model, in answer to the report `call`.
/// It shows the `warnings` to the person too, if it can.
pub fn notice(agent: Agent, call: &HookCall, news: &[String], warnings: &[String]) -> Value {
    let text = [news, warnings].concat().join("\n");
    match agent.dialect {
        Dialect::Claude | Dialect::Gemini => {
            let mut notice =
                json!({ "hookSpecificOutput": { "hookEventName": call.event_name, "additionalContext": text } });
            if !warnings.is_empty() {
                notice["systemMessage"] = warnings.join("\n").into();
            }
            notice
        }
        Dialect::Cursor => json!({ "continue": true, "additional_context": text }),
        Dialect::Copilot => json!({ "additionalContext": text }),
    }
}

/// Returns a call to run `command`, as `agent` would send it.
pub fn example(agent: Agent, command: &str) -> Value {
    match agent.dialect {
        Dialect::Claude | Dialect::Gemini => {
            json!({ "tool_name": agent.shell_tool, "tool_input": { "command": command } })
        }
        Dialect::Cursor => json!({ "command": command }),
        Dialect::Copilot => json!({ "toolName": agent.shell_tool, "toolArgs": { "command": command } }),
    }
}

/// Returns a call that has the MCP tool `name` run `command`, as `agent` would send it.
pub fn example_of_tool(agent: Agent, name: &str, command: &str) -> Value {
    let input = json!({ "command": command });
    match agent.dialect {
        Dialect::Claude | Dialect::Gemini => json!({ "tool_name": name, "tool_input": input }),
        Dialect::Cursor => {
            json!({ "hook_event_name": agent.mcp_event(), "tool_name": name, "tool_input": input.to_string() })
        }
        Dialect::Copilot => json!({ "toolName": name, "toolArgs": input }),
    }
}
