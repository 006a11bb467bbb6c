//! The entrance for an agent's hook: read its call from stdin, act on it, and answer in the agent's protocol.
//!
//! [`answer`] watches over a worker process. Before a tool, that has the guard decide, by way of `entrance`. Every
//! other event goes to `reports`.

mod entrance;
mod reports;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use crate::agents::files::Scope;
use crate::agents::protocol::{self, HookCall, HookEvent};
use crate::agents::{Agent, settings, twin};
use crate::approval::{pass, unconfirmed};
use crate::caller::Caller;
use crate::guard::{self, Decision};
use crate::history::runs;
use crate::sys::{process, worker};
use crate::text::units::Time;
use crate::{failure, trace};
use entrance::BeforeTool;

/// The exit status that every agent takes for a block, if there is text on stderr. A crash would let the command run.
pub const BLOCK: u8 = 2;
/// The exit status that has the agent follow the answer on stdout. With none there, it goes on as it would have.
const ANSWERED: u8 = 0;

/// Answers the call on stdin, and returns the exit status.
///
/// The work is done by a child, so that a crash or a signal still ends in a denial.
pub fn answer(caller: &Caller, agent: Agent) -> u8 {
    let work = || match failure::contain(|| Ok(act(caller, agent))) {
        Ok(status) => status,
        Err(failure) => block_unjudged(agent, &failure),
    };
    // Agents run the command when its hook takes too long.
    match worker::run(settings::longest_timeout(agent) * 9 / 10, work) {
        Ok(status @ (ANSWERED | BLOCK)) => status,
        Ok(status) => block_unjudged(agent, &format!("it exited with status {status}")),
        Err(interruption) => block_unjudged(agent, &interruption),
    }
}

/// Reads the call, acts on it, and replies.
fn act(caller: &Caller, agent: Agent) -> u8 {
    let call = match read_call(caller, agent) {
        Ok(call) => call,
        Err(cause) => return block(agent, &format!("askfirst: refused: cannot read this hook call: {cause}")),
    };
    // The sender runs this hook besides its own, which answers. One in a project might be skipped.
    if call.sender != agent && settings::hooked_scopes(caller, call.sender).contains(&Scope::User) {
        return reply(agent, &call, &Decision::Run);
    }
    if call.event == HookEvent::BeforeTool {
        return reply(agent, &call, &twin::decide_once(caller, agent, &call, || decide(caller, agent, &call)));
    }
    let (mut news, mut warnings) = (Vec::new(), Vec::new());
    let noted = failure::contain(|| {
        twin::decide_once(caller, agent, &call, || {
            news = note_report(caller, agent, &call);
            warnings = reports::warnings(caller, &call);
        });
        Ok(())
    });
    trace::or_note("the report", noted);
    if news.is_empty() && warnings.is_empty() {
        return reply(agent, &call, &Decision::Run);
    }
    let _ = writeln!(io::stdout(), "{}", protocol::notice(agent, &call, &news, &warnings));
    ANSWERED
}

fn read_call(caller: &Caller, agent: Agent) -> Result<HookCall, String> {
    let bytes = process::read_input(Path::new("-")).map_err(|error| error.to_string())?;
    HookCall::read(caller, agent, &bytes)
}

/// Has the guard decide about a call of a tool.
fn decide(caller: &Caller, agent: Agent, call: &HookCall) -> Decision {
    let Some(subject) = &call.subject else { return Decision::Run };
    close_previous_call(caller, call);
    join_run(caller, agent, call);
    guard::admit(caller, subject, &BeforeTool { agent, call, started: Time::now() }, None)
}

/// Takes note of any other event, and returns the news for the model.
fn note_report(caller: &Caller, agent: Agent, call: &HookCall) -> Vec<String> {
    join_run(caller, agent, call);
    match &call.event {
        HookEvent::AfterTool => reports::after_tool(caller, call),
        HookEvent::Prompt(prompt) => {
            close_previous_call(caller, call);
            reports::new_prompt(caller, agent, call, prompt)
        }
        HookEvent::EndOfTurn => {
            close_previous_call(caller, call);
            reports::end_of_turn(caller, call);
            Vec::new()
        }
        HookEvent::BeforeTool | HookEvent::Other => Vec::new(),
    }
}

fn join_run(caller: &Caller, agent: Agent, call: &HookCall) {
    if let Some(dir) = &call.dir {
        runs::join_conversation(caller, &call.speaker(agent), dir);
    }
}

/// The session has moved on to `call`, so what the hook left for the call before it no longer applies.
fn close_previous_call(caller: &Caller, call: &HookCall) {
    let session = &call.tool_call.session;
    pass::expire(caller, session);
    unconfirmed::note_next_call(caller, session, call.subject.is_some().then_some(&call.tool_call));
}

/// Gives `decision` to the agent, and returns the exit status.
fn reply(agent: Agent, call: &HookCall, decision: &Decision) -> u8 {
    let (answer, reason) = match decision {
        Decision::Run => {
            if let Some(json) = protocol::no_objection(call) {
                let _ = writeln!(io::stdout(), "{json}");
            }
            return ANSWERED;
        }
        Decision::Refuse(reason) => (protocol::HookAnswer::Deny, reason),
        Decision::LetAgentAsk(reason) => (protocol::HookAnswer::Ask, reason),
    };
    match writeln!(io::stdout(), "{}", protocol::answer(agent, answer, reason.trim_end())) {
        Ok(()) => ANSWERED,
        Err(_) => block(agent, reason),
    }
}

fn block_unjudged(agent: Agent, cause: &dyn Display) -> u8 {
    block(agent, &format!("askfirst: refused: the hook could not finish judging this call, so nothing ran: {cause}"))
}

fn block(agent: Agent, reason: &str) -> u8 {
    if let Some(json) = protocol::reason_for_block(agent, reason) {
        let _ = writeln!(io::stdout(), "{json}");
    }
    let _ = writeln!(io::stderr(), "{reason}");
    BLOCK
}
