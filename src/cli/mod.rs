//! The subcommands of `askfirst`.
//!
//! [`args`] defines the command line, and [`dispatch`] hands each subcommand to its module. A subcommand prints its
//! result and returns an [`CliResult`]. [`output`] and [`person`] have what several of them need.

mod approvals;
mod args;
mod audit;
mod changes;
mod check;
mod completions;
mod databases;
mod diff;
mod doctor;
mod grants;
mod help;
mod history;
mod hook;
mod install;
mod journal;
mod manual;
mod output;
mod person;
mod plan;
mod rerun;
mod rules;
mod run;
mod runs;
mod seal;
mod setup;
mod shims;
mod snapshots;
mod status;
mod trust;
mod undo;
mod uninstall;
mod versions;
mod way_back;

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};

use clap::{FromArgMatches, ValueEnum};

use crate::agents::Agent;
use crate::caller::Caller;
use crate::failure;
use crate::history::calls::Message;
use crate::history::migrate;
use crate::text::redact;
use args::{Cli, CliCommand};

/// An exit status, or what went wrong.
type CliResult = Result<u8, Box<dyn Error>>;

/// Runs the subcommand that `argv` names, and returns the exit status.
pub fn main(caller: &Caller, argv: &[OsString]) -> u8 {
    // A hook runs before every command, so it does not pay for building the whole parser.
    if let Some(agent) = agent_of_hook_call(argv) {
        return crate::hook::answer(caller, agent);
    }
    let outcome = parse_and_run(caller, argv);
    let _ = io::stdout().flush();
    match outcome {
        Ok(status) => status,
        Err(error) => {
            let _ = writeln!(io::stderr(), "askfirst: {}", redact(error));
            error_status(argv)
        }
    }
}

/// The agent, if `argv` is exactly `askfirst hook AGENT`.
fn agent_of_hook_call(argv: &[OsString]) -> Option<Agent> {
    match argv {
        [_, subcommand, agent] if subcommand == "hook" => Agent::from_str(agent.to_str()?, false).ok(),
        _ => None,
    }
}

/// The exit status for an error. A plan's 1 is a warning, and an agent takes only 2 for a block.
fn error_status(argv: &[OsString]) -> u8 {
    let word = |index: usize| argv.get(index).and_then(|word| word.to_str());
    match (word(1), word(2)) {
        (Some("plan"), _) => plan::UNREADABLE,
        (Some("hook"), Some("install" | "uninstall")) => 1,
        (Some("hook"), _) => crate::hook::BLOCK,
        _ => 1,
    }
}

fn parse_and_run(caller: &Caller, argv: &[OsString]) -> CliResult {
    match help::command().try_get_matches_from(argv).and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => failure::contain(|| Ok(dispatch(caller, cli.command)))?,
        // clap reports `--help` and `--version` in this way too, but on stdout.
        Err(usage) => {
            usage.print()?;
            Ok(if usage.use_stderr() { error_status(argv) } else { 0 })
        }
    }
}

/// Brings the history up to date for a subcommand that reads it.
fn prepare_history(caller: &Caller) {
    for problem in migrate::migrate(caller).unwrap_or_else(|failure| vec![failure.to_string()]) {
        eprintln!("askfirst: {}", redact(problem));
    }
    Message::Settle.send();
}

fn dispatch(caller: &Caller, command: CliCommand) -> CliResult {
    use CliCommand::{Diff, History, Plan, Restore, Runs, Snapshot, Undo, Watch};
    if matches!(
        command,
        Runs { .. }
            | Diff(_)
            | Undo(_)
            | History { .. }
            | Restore { .. }
            | Snapshot(_)
            | Plan { .. }
            | Watch { .. }
            | CliCommand::Journal(_)
    ) {
        prepare_history(caller);
    }
    match command {
        CliCommand::Setup(options) => setup::setup(caller, &options),
        CliCommand::Run(options) => run::run(caller, &options),
        CliCommand::Env { shell } => run::env(caller, shell),
        CliCommand::Install(options) => install::install(caller, &options),
        CliCommand::Uninstall(options) => uninstall::uninstall(caller, &options),
        CliCommand::Doctor { format } => doctor::doctor(caller, format),
        CliCommand::Check(options) => check::check(caller, &options),
        CliCommand::Runs { format } => runs::list(caller, format),
        CliCommand::Diff(options) => diff::diff(caller, &options),
        CliCommand::Undo(options) => undo::undo(caller, &options),
        CliCommand::History { format, path: Some(path), .. } => versions::list(caller, path, format),
        CliCommand::History { format, run, path: None } => history::history(caller, run.as_deref(), format),
        CliCommand::Restore { paths, from } => versions::restore(caller, &paths, from.as_deref()),
        CliCommand::Snapshot(command) => snapshots::snapshot(caller, command),
        CliCommand::Plan { format, file } => plan::plan(caller, &file, format),
        CliCommand::Journal(options) => journal::journal(caller, &options),
        CliCommand::Pending { format } => approvals::pending(caller, format),
        CliCommand::Approve { id: Some(id), run: true } => rerun::approve_and_run(caller, &id),
        CliCommand::Approve { id, .. } => approvals::approve(caller, id.as_deref()),
        CliCommand::Watch { ntfy, ask_with } => {
            crate::watch::watch(caller, person::terminal(caller, "watch")?, ntfy.as_deref(), ask_with)?;
            Ok(0)
        }
        CliCommand::Status { format } => status::status(caller, format),
        CliCommand::Reject { id: Some(id), reason, .. } => approvals::reject(caller, &id, reason),
        CliCommand::Reject { id: None, reason, .. } => approvals::reject_all(caller, reason),
        CliCommand::Grant(grant) => grants::grant(caller, &grant),
        CliCommand::Revoke { id } => approvals::revoke(caller, &id),
        CliCommand::Hold { reason } => approvals::hold(caller, reason),
        CliCommand::Release => approvals::release(caller),
        CliCommand::Hook(options) => hook::hook(caller, *options),
        CliCommand::Audit(options) => audit::audit(caller, &options),
        CliCommand::Rules(command) => rules::rules(caller, command),
        CliCommand::Trust { revoke: false } => trust::trust(caller),
        CliCommand::Trust { revoke: true } => trust::revoke(caller),
        CliCommand::Changes(options) => changes::changes(caller, &options),
        CliCommand::Completions { shell } => completions::script(shell),
        CliCommand::CompleteIds { words } => completions::ids(caller, &words),
        CliCommand::SealJudge { question } => seal::judge(caller, &question),
        CliCommand::Man => manual::manual(),
    }
}
