//! `askfirst hook`.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use clap::ValueEnum;

use super::args::{Hook, HookAction};
use super::{Outcome, keep_from_agents, read_input};
use crate::agents::protocol::{self, HookCall};
use crate::agents::{Agent, settings};
use crate::approval::{pass, unconfirmed};
use crate::failure;
use crate::guard::{self, Decision};
use crate::policy::finding::shown;
use crate::sys::worker;

/// With text on stderr, every agent takes this status for a block. A crash would let the command run.
pub const BLOCK: u8 = 2;

/// Agents run the command when its hook takes too long, so this is shorter than the timeout in their settings.
const DEADLINE: Duration = Duration::from_secs(settings::TIMEOUT_SECONDS - 60);

/// Answers the call on stdin. The work is done by a child, so that a crash or a signal still ends in a denial.
pub fn answer(agent: Agent) -> u8 {
    let work = || failure::contain(|| Ok(judge(agent))).unwrap_or_else(|failure| block_unjudged(&failure));
    match worker::run(DEADLINE, work) {
        Ok(status @ (0 | BLOCK)) => status,
        Ok(status) => block_unjudged(&format!("it exited with status {status}")),
        Err(interruption) => block_unjudged(&interruption),
    }
}

fn block_unjudged(cause: &dyn std::fmt::Display) -> u8 {
    block(&format!("askfirst: refused: the hook could not finish judging this call, so nothing ran: {cause}"))
}

fn judge(agent: Agent) -> u8 {
    let read = || HookCall::read(agent, &read_input(Path::new("-")).map_err(|error| error.to_string())?);
    let call = match read() {
        Ok(call) => call,
        Err(cause) => return block(&format!("askfirst: refused: cannot read this hook call: {cause}")),
    };
    if call.is_report {
        // The command has run, so there is nothing left to block.
        let _ = call.subject.map(|subject| unconfirmed::note_finished(&call.caller, &subject));
        return 0;
    }
    pass::void(&call.caller);
    let (asks, reason) =
        match call.subject.as_ref().map_or(Decision::Run, |subject| guard::admit(subject, &call.asker())) {
            Decision::Run => return 0,
            Decision::Refuse(reason) => (false, reason),
            Decision::LetAgentAsk(reason) => (true, reason),
        };
    writeln!(std::io::stdout(), "{}", protocol::answer(agent, asks, reason.trim_end()))
        .map_or_else(|_| block(&reason), |()| 0)
}

fn block(reason: &str) -> u8 {
    let _ = writeln!(std::io::stderr(), "{reason}");
    BLOCK
}

pub fn hook(options: Hook) -> Outcome {
    let file = |agent, project| {
        if project { settings::project_file(agent) } else { settings::user_file(agent) }
            .ok_or("cannot tell where the agent's settings are; set HOME")
    };
    match options.action {
        None => return Ok(options.agent.map_or(BLOCK, answer)),
        Some(HookAction::Install { agent, project }) => {
            let (path, own) = (file(agent, project)?, std::env::current_exe()?);
            let changed = settings::set_hook(agent, &path, Some(&own))?;
            println!("The hook {} {}.", if changed { "is now in" } else { "was already in" }, shown(&path));
            if agent == Agent::Codex {
                println!("Codex skips a hook until you trust it: start Codex and open /hooks.");
            }
        }
        Some(HookAction::Uninstall { agent, project }) => {
            keep_from_agents("remove the hook")?;
            let mut status = 0;
            for agent in agent.as_ref().map_or(Agent::value_variants(), std::slice::from_ref) {
                let path = file(*agent, project)?;
                match settings::set_hook(*agent, &path, None) {
                    Ok(true) => println!("The hook is removed from {}.", shown(&path)),
                    Ok(false) => println!("The hook was not in {}.", shown(&path)),
                    // One agent's broken settings do not keep the hook in the others'.
                    Err(failure) => {
                        eprintln!("askfirst: {}", super::wording::safe(failure));
                        status = 1;
                    }
                }
            }
            return Ok(status);
        }
    }
    Ok(0)
}
