//! `askfirst doctor`: tries the shims, the hooks and a seal, and reports on the policy, the state and any hold.

mod seal;
mod tools;

use std::error::Error;

use serde::Serialize;

use super::CliResult;
use super::args::Format;
use super::databases::{self, Coverage, Trial};
use super::output::print_json;
use crate::agents::health::{self, Health};
use crate::agents::permissions::AgentSettings;
use crate::agents::{AGENTS, files};
use crate::approval::{hold, notify};
use crate::caller::Caller;
use crate::facts::policy_files;
use crate::report::Style;
use crate::text::{escape_path, redact};
use tools::{Shell, ToolState};

/// It does nothing outside a run.
const ZPROFILE_LINE: &str = "PATH=${ASKFIRST_SHIMS:+$ASKFIRST_SHIMS:}$PATH";

/// All that the doctor has found.
#[derive(Serialize)]
struct DoctorReport {
    /// Each tool that exists is guarded, each hook answers, and there is no other problem.
    ok: bool,
    tools: Vec<tools::ToolTrial>,
    hooks: Vec<Health>,
    seal: seal::SealTrial,
    databases: Vec<Coverage>,
    #[serde(flatten)]
    notes: DoctorNotes,
}

/// Sentences about anything else.
#[derive(Default, Serialize)]
struct DoctorNotes {
    problems: Vec<String>,
    warnings: Vec<String>,
}

/// Prints what is guarded here. The status is 1 if a tool is not, or if a hook, the seal or the policy is broken.
pub fn doctor(caller: &Caller, format: Format) -> CliResult {
    let report = DoctorReport::gather(caller)?;
    if format.json {
        print_json(&report)?;
    } else {
        report.print(Style::for_stdout(caller));
    }
    Ok(if report.ok { 0 } else { 1 })
}

impl DoctorReport {
    fn gather(caller: &Caller) -> Result<Self, Box<dyn Error>> {
        let mut notes = DoctorNotes::default();
        let tools = tools::check(caller)?;
        notes.problems.extend(cause_of_unguarded(&tools));
        let hooks = check_hooks(caller, &mut notes)?;
        let seal = seal::check(caller)?;
        if seal.state == seal::SealState::None && super::run::is_sealed_by_default(caller) {
            notes.problems.push("the policy wants every run sealed, so only `run --no-seal` works".into());
        }
        check_policy(caller, &mut notes);
        check_state(caller, &mut notes);
        let (databases, unread) = databases::coverage(caller, Trial::Dump);
        notes.warnings.extend(unread);
        notes.warnings.extend(hold::all(caller).iter().map(|found| format!("on hold: {}", redact(&found.hold.cause))));
        if let Some(failure) = notify::last_failure(caller) {
            notes.problems.push(format!("notify failed {} ago: {}", failure.time.age(), redact(&failure.cause)));
        }
        let ok = hooks.iter().all(|hook| hook.answers || hook.skipped.is_some())
            && seal.state != seal::SealState::Broken
            && notes.problems.is_empty();
        Ok(Self { ok, tools, hooks, seal, databases, notes })
    }

    fn print(&self, style: Style) {
        self.print_tools(style);
        for hook in &self.hooks {
            print_hook(hook, style);
        }
        let state = match self.seal.state {
            seal::SealState::On => style.good("on"),
            seal::SealState::Works => style.good("works"),
            seal::SealState::None => style.warn("none"),
            seal::SealState::Broken => style.bad("BROKEN"),
        };
        println!("seal     {state}: {}", self.seal.detail);
        self.databases.iter().for_each(|database| database.print("database ", style));
        for warning in &self.notes.warnings {
            println!("{} {warning}", style.warn("warning:"));
        }
        for problem in &self.notes.problems {
            println!("{} {problem}", style.bad("problem:"));
        }
    }

    fn print_tools(&self, style: Style) {
        let width = self.tools.iter().map(|trial| trial.tool.len()).fold(8, usize::max);
        let cell = |trial: &tools::ToolTrial| {
            let state = match trial.state {
                ToolState::Guarded => style.good("guarded    "),
                ToolState::NotGuarded => style.bad("NOT GUARDED"),
                ToolState::NotFound => "not found  ".into(),
            };
            format!("{}: {state}", trial.shell.name())
        };
        for row in self.tools.chunk_by(|first, second| first.tool == second.tool) {
            println!("{:width$} {}", row[0].tool, Vec::from_iter(row.iter().map(cell)).join("  ").trim_end());
        }
    }
}

/// Says why a tool is not guarded, if one is not, and what cures that.
fn cause_of_unguarded(tools: &[tools::ToolTrial]) -> Option<String> {
    let fails_in = |shell| tools.iter().any(|trial| trial.shell == shell && trial.state == ToolState::NotGuarded);
    if fails_in(Shell::Plain) {
        Some("the shims are not first on PATH here. To test what an agent gets: askfirst run -- askfirst doctor".into())
    } else if fails_in(Shell::Login) {
        Some("a login shell drops the shims. Start the agent with `askfirst run`, or use `askfirst env`.".into())
    } else if fails_in(Shell::ZshLogin) {
        Some(format!("zsh's profile puts other directories first. End ~/.zprofile with: {ZPROFILE_LINE}"))
    } else {
        None
    }
}

fn print_hook(hook: &Health, style: Style) {
    let (agent, file) = (hook.agent, escape_path(&hook.file));
    match &hook.skipped {
        Some(cause) => println!("hook     {agent} {}: {}", style.warn("is skipped"), redact(cause)),
        None if hook.answers => {
            println!("hook     {agent} {}, from {file}", style.good("answers"));
            let state = if hook.answers_for_tools { style.good("judged") } else { style.warn("not judged") };
            println!("         MCP tools are {state}");
        }
        None => {
            println!("hook     {agent} {}, from {file}. To repair it: askfirst setup", style.bad("DOES NOT ANSWER"))
        }
    }
    for warning in &hook.warnings {
        println!("         {} {warning}", style.warn("warning:"));
    }
}

/// Calls every installed hook, and notes the agents that have none.
fn check_hooks(caller: &Caller, notes: &mut DoctorNotes) -> Result<Vec<Health>, Box<dyn Error>> {
    let mut hooks = Vec::new();
    for &agent in AGENTS {
        let found = match AgentSettings::read(caller, agent) {
            Ok(settings) => health::check(caller, agent, &settings)?,
            Err(failure) => {
                notes.warnings.push(format!("{} may run no hook: {}", agent.title, redact(failure)));
                continue;
            }
        };
        if found.is_empty() && files::is_installed(caller, agent) {
            notes.warnings.push(format!("{} has no hook. To add it: askfirst setup", agent.title));
        }
        hooks.extend(found);
    }
    Ok(hooks)
}

/// Notes what is amiss in the policy.
fn check_policy(caller: &Caller, notes: &mut DoctorNotes) {
    let policy_files = policy_files::here(caller);
    match policy_files.policy() {
        Ok(policy) => {
            let idle = super::rules::idle_entries(caller, policy).unwrap_or_else(|failure| vec![failure.to_string()]);
            notes.warnings.extend(policy.ignored.iter().chain(&idle).map(redact));
        }
        Err(failure) => notes.problems.push(format!("broken policy: {}", redact(failure))),
    }
}

/// Warns if snapshots and records go, or have gone, anywhere but to the usual state directory.
fn check_state(caller: &Caller, notes: &mut DoctorNotes) {
    let used = match caller.state.writable() {
        Ok(dir) => dir,
        Err(failure) => return notes.warnings.push(format!("{failure}, so there is no undo.")),
    };
    let primary = caller.state.primary();
    if Some(used) != primary {
        let used = escape_path(used);
        notes
            .warnings
            .push(format!("the state directory is read-only. Snapshots and records go to {used}, which may not last."));
    }
    for dir in caller.state.existing().filter(|dir| Some(*dir) != primary && *dir != used) {
        notes.warnings.push(format!("a sandboxed call kept its state in {}, which may not last.", escape_path(dir)));
    }
}
