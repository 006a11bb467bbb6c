//! `askfirst setup`: finds the installed agents, gives each its hook, and has the doctor prove the result.

use super::args::{Format, Setup};
use super::person::{self, Reply};
use super::{Outcome, doctor, hook, run, shims};
use crate::agents::settings::Change;
use crate::agents::{AGENTS, Agent, files};
use crate::caller::Caller;
use crate::sys::process;
use crate::text::{count, escape, escape_path, redact};

/// What `setup` is about to do.
#[derive(Default)]
struct Plan {
    changes: Vec<Change>,
    /// An agent's settings cannot be read, so it gets no hook.
    has_failure: bool,
}

/// Runs `askfirst setup`. The status is 1 if an agent is left without its hook, or if the doctor finds a problem.
pub fn setup(caller: &Caller, options: &Setup) -> Outcome {
    let mut agents = AGENTS.to_vec();
    agents.retain(|agent| match options.agents.as_slice() {
        [] => files::is_installed(caller, *agent),
        named => named.contains(agent),
    });
    if agents.is_empty() {
        let names = Vec::from_iter(AGENTS.iter().map(|agent| agent.name)).join(", ");
        println!("No agent with a hook was found ({names}). Run this again once you have one.");
    }
    let mut plan = Plan::default();
    for &agent in &agents {
        plan.add(caller, agent, options)?;
    }
    if options.dry_run {
        return Ok(u8::from(plan.has_failure));
    }
    if !plan.changes.is_empty() {
        confirm(caller, options, plan.changes.len())?;
        plan.changes.iter().try_for_each(Change::apply)?;
        println!("Changed {}. To take that back: askfirst hook uninstall", count(plan.changes.len(), "file"));
    }

    println!("\nThis is what an agent gets under `askfirst run`:");
    process::set_variables(&run::variables_for_shims(caller, &shims::ready(caller)?)?);
    let status = doctor::doctor(&Caller::current(), Format { json: false })?;
    let seal = if cfg!(target_os = "linux") { " --seal" } else { "" };
    println!(
        "\nStart your agent with: askfirst run{seal} -- {}",
        agents.first().map_or("AGENT", |agent| agent.program)
    );
    Ok(status.max(u8::from(plan.has_failure)))
}

impl Plan {
    /// Adds the change that `agent` needs, and shows it.
    fn add(&mut self, caller: &Caller, agent: Agent, options: &Setup) -> Result<(), Box<dyn std::error::Error>> {
        let path = hook::settings_file(caller, agent, options.whose)?;
        let command = hook::command(agent, options.whose)?;
        let (title, file) = (agent.title, escape_path(&path));
        match Change::to(agent, &path, Some(&command)) {
            Ok(None) => println!("{title}: the hook is in {file} already"),
            Ok(Some(change)) => {
                let events = Vec::from_iter(agent.events.iter().map(|event| event.name)).join(", ");
                println!("{title}: {} {file}", if path.exists() { "change" } else { "create" });
                println!("  At {events} it runs: {}", escape(&command.line()));
                self.changes.push(change);
            }
            // One agent's broken settings do not keep the hook from the others.
            Err(failure) => {
                eprintln!("askfirst: {title} gets no hook: {}", redact(failure));
                self.has_failure = true;
            }
        }
        Ok(())
    }
}

/// Asks the person, if there is one. A script needs no yes, since a hook allows nothing.
fn confirm(caller: &Caller, options: &Setup, files: usize) -> Result<(), &'static str> {
    if !options.yes
        && let Ok(mut terminal) = person::terminal(caller, "set up")
        && person::confirm(caller, &mut terminal, &format!("Change {}?", count(files, "file"))) != Reply::Yes
    {
        return Err("nothing was changed");
    }
    Ok(())
}
