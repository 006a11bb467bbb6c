//! `askfirst setup`: finds the installed agents, gives each its hook, and has the doctor prove the result.

use super::args::{Format, Setup};
use super::person::{self, TypedReply};
use super::{CliResult, doctor, hook, run, shims};
use crate::agents::command::HookProgram;
use crate::agents::settings::SettingsChange;
use crate::agents::{AGENTS, Agent, files, health, moved};
use crate::caller::Caller;
use crate::sys::{lookup, paths, process};
use crate::text::{count, escape, escape_path, quote, redact};

/// What `setup` is about to do.
#[derive(Default)]
struct SetupPlan {
    changes: Vec<(Agent, SettingsChange)>,
    /// An agent is left without a hook that works.
    has_failure: bool,
}

/// Runs `askfirst setup`. The status is 1 if an agent is left without its hook, or if the doctor finds a problem.
pub fn setup(caller: &Caller, options: &Setup) -> CliResult {
    let mut agents = AGENTS.to_vec();
    agents.retain(|agent| match options.agents.as_slice() {
        [] => files::is_installed(caller, *agent),
        named => named.contains(agent),
    });
    if agents.is_empty() {
        let names = Vec::from_iter(AGENTS.iter().map(|agent| agent.name)).join(", ");
        println!("No supported agent was found ({names}). Run this again once you have one.");
    }
    let mut plan = SetupPlan::default();
    for &agent in &agents {
        plan.add(caller, agent, options)?;
    }
    if options.dry_run {
        println!("Nothing was changed.");
        return Ok(u8::from(plan.has_failure));
    }
    if !plan.changes.is_empty() {
        confirm(caller, options, plan.changes.len())?;
        plan.apply(caller, options);
    }

    println!("\nThis is what an agent gets under `askfirst run`:");
    process::set_variables(&run::variables_for_shims(caller, &shims::ready(caller)?)?);
    let status = doctor::doctor(&Caller::current(), Format { json: false })?;
    let askfirst = own_name(caller)?;
    let seal = if cfg!(target_os = "linux") { " --seal" } else { "" };
    let first = agents.first().map_or("AGENT", |agent| agent.program);
    println!("\nStart your agent with: {askfirst} run{seal} -- {first}");
    for &agent in &agents {
        if let Some(cause) = health::obstacle(caller, agent) {
            plan.fail(agent, cause);
        }
    }
    Ok(status.max(u8::from(plan.has_failure)))
}

/// Returns the word by which a shell starts this program: its name if PATH finds it, and otherwise its path.
fn own_name(caller: &Caller) -> Result<String, Box<dyn std::error::Error>> {
    let program = process::own_program()?;
    let mut on_path = lookup::search_path(&caller.env).into_iter().map(|dir| dir.join("askfirst"));
    match on_path.find(|path| lookup::is_program(path)) {
        Some(first) if paths::physical(&first) == program => Ok("askfirst".into()),
        _ => Ok(quote(program.as_os_str().as_encoded_bytes())),
    }
}

impl SetupPlan {
    /// Adds the change that `agent` needs, and shows it.
    fn add(&mut self, caller: &Caller, agent: Agent, options: &Setup) -> Result<(), Box<dyn std::error::Error>> {
        let path = hook::settings_file(caller, agent, options.whose)?;
        let command = hook::command(agent, options.whose)?;
        let (title, file) = (agent.title, escape_path(&path));
        match SettingsChange::to(agent, &path, Some(&command)) {
            Ok(None) => println!("{title}: the hook is in {file} already"),
            Ok(Some(change)) => {
                println!("{title}: {} {file}", if path.exists() { "change" } else { "create" });
                let runs = match &command.program {
                    HookProgram::At(program) => escape(&command.call_of(program)).to_string(),
                    HookProgram::Shared => format!("askfirst hook {agent}, and blocks where askfirst is missing"),
                };
                println!("  Around each prompt and tool it runs: {runs}");
                self.changes.push((agent, change));
            }
            Err(failure) => self.fail(agent, failure),
        }
        Ok(())
    }

    /// Makes the changes, and says how to take them back.
    fn apply(&mut self, caller: &Caller, options: &Setup) {
        let mut changed = 0;
        for (agent, change) in std::mem::take(&mut self.changes) {
            if let Err(failure) = change.apply() {
                self.fail(agent, failure);
                continue;
            }
            changed += 1;
            if !options.whose.project {
                // The hook works without the note.
                let _ = moved::note(caller, agent, &change.path);
            }
        }
        let project = if options.whose.project { " --project" } else { "" };
        println!("Changed {}. To take a hook out: askfirst hook uninstall AGENT{project}", count(changed, "file"));
    }

    /// Reports one agent's trouble, which does not keep the hook from the others.
    fn fail(&mut self, agent: Agent, cause: impl std::fmt::Display) {
        eprintln!("askfirst: {} has no hook that works: {}", agent.title, redact(cause));
        self.has_failure = true;
    }
}

/// Asks the person, if there is one. A script needs no yes, since a hook allows nothing.
fn confirm(caller: &Caller, options: &Setup, files: usize) -> Result<(), &'static str> {
    if !options.yes
        && let Ok(mut terminal) = person::terminal(caller, "set up")
        && person::confirm(caller, &mut terminal, &format!("Change {}?", count(files, "file"))) != TypedReply::Yes
    {
        return Err("nothing was changed");
    }
    Ok(())
}
