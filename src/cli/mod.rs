//! The subcommands, and all wording.

mod approvals;
mod args;
mod audit;
mod changes;
mod check;
mod doctor;
mod hook;
mod journal;
mod plan;
mod rules;
mod setup;
mod snapshots;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser, ValueEnum};
use serde::Serialize;

use crate::agents::Agent;
use crate::approval::presence;
use crate::caller::Caller;
use crate::failure;
use crate::text::redact;
use args::{Cli, Command};

/// An exit status, or what went wrong.
type Outcome = Result<u8, Box<dyn std::error::Error>>;

pub fn main(caller: &Caller, argv: &[OsString]) -> u8 {
    let name = argv.get(1).and_then(|name| name.to_str());
    // A hook runs before every command, so it does not pay for building the whole parser.
    if let (Some("hook"), [_, _, agent]) = (name, argv)
        && let Some(agent) = agent.to_str().and_then(|agent| Agent::from_str(agent, false).ok())
    {
        return crate::hook::answer(caller, agent);
    }
    // A plan's 1 is a warning, and an agent takes only 2 for a block.
    let on_error = match name {
        Some("plan") => plan::UNREADABLE,
        Some("hook") if argv.get(2).is_none_or(|word| word != "install" && word != "uninstall") => crate::hook::BLOCK,
        _ => 1,
    };
    let outcome = match Cli::try_parse_from(argv) {
        Ok(cli) => failure::contain(|| Ok(dispatch(caller, cli.command))).unwrap_or_else(|failure| Err(failure.into())),
        Err(usage) => usage.print().map(|()| if usage.use_stderr() { on_error } else { 0 }).map_err(Into::into),
    };
    let _ = io::stdout().flush();
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "askfirst: {}", redact(error));
        on_error
    })
}

fn dispatch(caller: &Caller, command: Command) -> Outcome {
    match command {
        Command::Run(run) => setup::run(caller, &run),
        Command::Env { shell } => setup::env(caller, shell),
        Command::Install(install) => setup::install(caller, &install),
        Command::Uninstall { dir } => setup::uninstall(caller, dir),
        Command::Doctor => doctor::doctor(caller),
        Command::Check { format, all, line } => check::check(caller, &line, format, all),
        Command::Undo { id, since } => snapshots::undo(caller, id.as_deref(), since),
        Command::Snapshot(command) => snapshots::snapshot(caller, command),
        Command::Plan { format, file } => plan::plan(caller, &file, format),
        Command::Journal(options) => journal::journal(caller, &options),
        Command::Pending { format } => approvals::pending(caller, format),
        Command::Approve { id } => approvals::approve(caller, id.as_deref()),
        Command::Reject { id, reason } => approvals::reject(caller, &id, reason),
        Command::Grant(grant) => approvals::grant(caller, &grant),
        Command::Revoke { id } => approvals::revoke(caller, &id),
        Command::Hold { reason } => approvals::hold(caller, reason),
        Command::Release => approvals::release(caller),
        Command::Hook(options) => hook::hook(caller, options),
        Command::Audit(options) => audit::audit(caller, &options),
        Command::Rules(command) => rules::rules(caller, command),
        Command::Trust { revoke } => rules::trust(caller, revoke),
        Command::Changes(options) => changes::changes(caller, &options),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "askfirst", &mut io::stdout());
            Ok(0)
        }
        Command::Man => manual(),
    }
}

/// One page, with a section for each subcommand.
fn manual() -> Outcome {
    let (mut command, out) = (Cli::command().disable_help_subcommand(true), &mut io::stdout());
    command.build();
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(out)
        .and(page.render_name_section(out))
        .and(page.render_synopsis_section(out))
        .and(page.render_description_section(out))?;
    writeln!(out, ".SH COMMANDS")?;
    for command in command.get_subcommands().flat_map(|command| [command].into_iter().chain(command.get_subcommands()))
    {
        let (page, mut body) = (clap_mangen::Man::new(command.clone()), Vec::new());
        page.render_synopsis_section(&mut body)
            .and(page.render_description_section(&mut body))
            .and(page.render_options_section(&mut body))?;
        writeln!(out, ".SS {}", command.get_bin_name().unwrap_or_default())?;
        String::from_utf8(body)?
            .lines()
            .try_for_each(|line| writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line }))?;
    }
    Ok(0)
}

fn print_json(value: &impl Serialize) -> Outcome {
    println!("{}", crate::text::escape_json(&serde_json::to_string(value)?));
    Ok(0)
}

/// Columns that line up. The last one takes what room it needs.
fn print_table<const N: usize>(head: [&str; N], rows: Vec<[String; N]>) {
    let rows: Vec<[String; N]> = [head.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let mut out = io::BufWriter::new(io::stdout().lock());
    for row in &rows {
        let cells = row
            .iter()
            .zip(widths)
            .enumerate()
            .map(|(column, (cell, width))| format!("{cell:0$}", if column + 1 == N { 0 } else { width.min(200) }));
        let _ = writeln!(out, "{}", crate::text::escape(&cells.collect::<Vec<_>>().join("  ")));
    }
}

/// An agent does not take its own guard away.
fn keep_from_agents(caller: &Caller, what: &str) -> Result<(), String> {
    let is_agent = match presence::person(caller) {
        Err(presence::Absence::Marker(marker)) if marker != "CI" => true,
        absent => absent.is_err() && caller.env.get(presence::TERMINAL).is_some(),
    };
    if is_agent { Err(format!("this is an agent's session, and only a person can {what}")) } else { Ok(()) }
}
