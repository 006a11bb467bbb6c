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
pub mod wording;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;

use clap::{CommandFactory, Parser, ValueEnum};
use serde::Serialize;

use crate::agents::Agent;
use crate::approval::presence;
use crate::failure;
use args::{Cli, Command};

/// An exit status, or what went wrong.
type Outcome = Result<u8, Box<dyn std::error::Error>>;

pub fn main(argv: &[OsString]) -> u8 {
    let name = argv.get(1).and_then(|name| name.to_str());
    // A hook runs before every command, so it does not pay for building the whole parser.
    if let (Some("hook"), [_, _, agent]) = (name, argv)
        && let Some(agent) = agent.to_str().and_then(|agent| Agent::from_str(agent, false).ok())
    {
        return hook::answer(agent);
    }
    // A plan's 1 is a warning, and an agent takes only 2 for a block.
    let on_error = match name {
        Some("plan") => plan::UNREADABLE,
        Some("hook") if argv.get(2).is_none_or(|word| word != "install" && word != "uninstall") => hook::BLOCK,
        _ => 1,
    };
    let outcome = match Cli::try_parse_from(argv) {
        Ok(cli) => failure::contain(|| Ok(dispatch(cli.command))).unwrap_or_else(|failure| Err(failure.into())),
        Err(usage) => usage.print().map(|()| if usage.use_stderr() { on_error } else { 0 }).map_err(Into::into),
    };
    let _ = io::stdout().flush();
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "askfirst: {}", wording::safe(error));
        on_error
    })
}

fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Run(run) => setup::run(&run),
        Command::Env { shell } => setup::env(shell),
        Command::Install(install) => setup::install(&install),
        Command::Uninstall { dir } => setup::uninstall(dir),
        Command::Doctor => doctor::doctor(),
        Command::Check { format, all, line } => check::check(&line, format, all),
        Command::Undo { id, since } => snapshots::undo(id.as_deref(), since),
        Command::Snapshot(command) => snapshots::snapshot(command),
        Command::Plan { format, file } => plan::plan(&file, format),
        Command::Journal(options) => journal::journal(&options),
        Command::Pending { format } => approvals::pending(format),
        Command::Approve { id } => approvals::approve(id.as_deref()),
        Command::Reject { id, reason } => approvals::reject(&id, reason),
        Command::Grant(grant) => approvals::grant(&grant),
        Command::Revoke { id } => approvals::revoke(&id),
        Command::Hold { reason } => approvals::hold(reason),
        Command::Release => approvals::release(),
        Command::Hook(options) => hook::hook(options),
        Command::Audit(options) => audit::audit(&options),
        Command::Rules(command) => rules::rules(command),
        Command::Trust { revoke } => rules::trust(revoke),
        Command::Changes(options) => changes::changes(&options),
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

const MOST_INPUT: u64 = 64 << 20;

/// A file, or stdin for `-`.
fn read_input(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MOST_INPUT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MOST_INPUT {
        return Err(io::Error::other("it is longer than 64 MiB"));
    }
    Ok(bytes)
}

/// An agent does not take its own guard away.
fn keep_from_agents(what: &str) -> Result<(), String> {
    let is_agent = match presence::person() {
        Err(presence::Absence::Marker(marker)) if marker != "CI" => true,
        absent => absent.is_err() && std::env::var_os(presence::TERMINAL).is_some(),
    };
    if is_agent { Err(format!("this is an agent's session, and only a person can {what}")) } else { Ok(()) }
}
