//! `askfirst hook`.

use clap::ValueEnum;

use super::args::{Hook, HookAction};
use super::{Outcome, keep_from_agents};
use crate::agents::{Agent, settings};
use crate::caller::Caller;
use crate::hook::{BLOCK, answer};
use crate::text::escape_path;

pub fn hook(caller: &Caller, options: Hook) -> Outcome {
    let file = |agent, project| {
        if project { settings::project_file(caller, agent) } else { settings::user_file(caller, agent) }
            .ok_or("cannot tell where the agent's settings are; set HOME")
    };
    match options.action {
        None => return Ok(options.agent.map_or(BLOCK, |agent| answer(caller, agent))),
        Some(HookAction::Install { agent, project }) => {
            let (path, own) = (file(agent, project)?, std::env::current_exe()?);
            let changed = settings::set_hook(agent, &path, Some(&own))?;
            println!("The hook {} {}.", if changed { "is now in" } else { "was already in" }, escape_path(&path));
            if agent == Agent::Codex {
                println!("Codex skips a hook until you trust it: start Codex and open /hooks.");
            }
        }
        Some(HookAction::Uninstall { agent, project }) => {
            keep_from_agents(caller, "remove the hook")?;
            let mut status = 0;
            for agent in agent.as_ref().map_or(Agent::value_variants(), std::slice::from_ref) {
                let path = file(*agent, project)?;
                match settings::set_hook(*agent, &path, None) {
                    Ok(true) => println!("The hook is removed from {}.", escape_path(&path)),
                    Ok(false) => println!("The hook was not in {}.", escape_path(&path)),
                    // One agent's broken settings do not keep the hook in the others'.
                    Err(failure) => {
                        eprintln!("askfirst: {}", crate::cli::redact(failure));
                        status = 1;
                    }
                }
            }
            return Ok(status);
        }
    }
    Ok(0)
}
