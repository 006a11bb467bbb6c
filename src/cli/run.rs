//! Putting the shims on a PATH: `run` and `env`.
//!
//! [`shims`] makes and removes the directory itself.

use std::error::Error;
use std::ffi::OsString;
use std::path::Path;
use std::{env, io};

use super::args::{RunOptions, ShellDialect};
use super::shims::{self, BASH_ENV_FILE, SCRIPT};
use super::{CliResult, seal};
use crate::approval::presence;
use crate::call::{Arg, Call, Context};
use crate::caller::Caller;
use crate::caller::fixed::{self, SHIMS};
use crate::facts::{ancestry, places, policy_files};
use crate::history::databases;
use crate::history::runs::{self, Beginning, Guarding};
use crate::judge::case::Subject;
use crate::log::Run;
use crate::policy::files;
use crate::report::gaps;
use crate::state::membership::{AGENT, RUN_ID};
use crate::sys::{self, lookup, process};
use crate::text::{escape, escape_path, quote, redact};
use crate::{shim, trace};

const FISH_SCRIPT: &str = include_str!("../../shims/askfirst.fish");

/// Runs the command of `options`, with the shims first on its PATH, and ends as that does.
pub fn run(caller: &Caller, options: &RunOptions) -> CliResult {
    if options.no_seal && sys::is_sealed() {
        return Err("this is inside a sealed run, and nothing leaves a seal".into());
    }
    let dir = shims::ready(caller)?;
    let mut variables = variables_for_shims(caller, &dir)?;
    variables.extend(variables_for_session(caller, options));
    let is_sealed = options.seal || (!options.no_seal && is_sealed_by_default(caller));
    let guarding = if is_sealed || sys::is_sealed() { Guarding::Seal } else { Guarding::Shims };
    let run = start_run(caller, &options.command, guarding);
    if let Some(run) = &run {
        variables.extend([(RUN_ID, run.id().to_string().into()), (AGENT, run.header.agent.clone().into())]);
    }
    // A supervisor goes by these too.
    process::set_variables(&variables);
    fixed::leave_note(&dir);
    let start = || become_command(&options.command);
    match run {
        _ if is_sealed => seal::run(start),
        Some(run) => {
            let end = || trace::or_note("the end of the run", runs::end(caller, &run)).unwrap_or_default();
            Ok(sys::parent::stand_in(start, end)?)
        }
        None => Ok(start()),
    }
}

/// Whether the policy asks for a seal on every run.
pub fn is_sealed_by_default(caller: &Caller) -> bool {
    policy_files::without_project(caller).policy().is_ok_and(|policy| policy.seals_runs)
}

/// Replaces this process by `command`. If that fails, it says why and returns the exit status.
fn become_command(command: &[OsString]) -> u8 {
    let program = &command[0];
    let error = process::exec(program, command, &[(ancestry::RUN, std::process::id().to_string().into())]);
    eprintln!("askfirst: {}: {error}", escape_path(Path::new(program)));
    if error.kind() == io::ErrorKind::NotFound { shim::NOT_FOUND } else { shim::REFUSED }
}

/// Takes the run's first checkpoint, and says what that does not cover. Returns `None` if no new run begins.
fn start_run(caller: &Caller, command: &[OsString], guarding: Guarding) -> Option<Run> {
    // A run inside a run is part of the outer one.
    if caller.env.text(RUN_ID).is_some_and(|id| Run::get(&caller.state, id).is_some()) {
        return None;
    }
    let call = Call::new(command.iter().map(Arg::from).collect(), Context::default())?;
    // Looking at things, as `doctor` does, must not push the agent's run from its place as the newest.
    if call.program() == "askfirst" {
        return None;
    }
    let agent = &escape(call.program());
    let command = &Subject::Call { call, feeds_shell: false }.redacted();
    let (run, left_out) = match runs::start(caller, caller.dir.as_ref()?, Beginning { agent, command, guarding }) {
        Ok(started) => started,
        Err(failure) => {
            caller.tell(&format!("askfirst: this run cannot be rewound: {}\n", redact(failure)));
            return None;
        }
    };
    for sentence in databases::take_untold_gaps(caller, &run.log) {
        caller.tell(&(sentence + "\n"));
    }
    // A seal keeps what the checkpoint has left out.
    if guarding != Guarding::Seal {
        for line in gaps::lines(left_out.iter().map(|(path, why)| (path.as_path(), *why)), run.workspace()) {
            caller.tell(&format!("askfirst: a rewind of this run will not cover {line}\n"));
        }
    }
    Some(run)
}

/// The variables that put the shims in `dir` first on PATH, and keep them there.
pub fn variables_for_shims(caller: &Caller, dir: &Path) -> Result<Vec<(&'static str, OsString)>, Box<dyn Error>> {
    let mut path = lookup::search_path(&caller.env);
    path.retain(|other| other != dir);
    path.insert(0, dir.into());
    let mut variables = vec![("PATH", env::join_paths(path)?), (SHIMS, dir.into()), ("BASH_ENV", bash_env(dir))];
    // Our file goes on to read the one that the user had set.
    if let Some(theirs) = caller.env.get("BASH_ENV")
        && !theirs.is_empty()
        && !Path::new(theirs).ends_with(BASH_ENV_FILE)
    {
        variables.push(("ASKFIRST_BASH_ENV", theirs.into()));
    }
    Ok(variables)
}

/// The variables that tell the shims where this run started, and with which options.
fn variables_for_session(caller: &Caller, options: &RunOptions) -> Vec<(&'static str, OsString)> {
    let mut variables = fixed::variables(caller);
    // A run inside a run keeps the outer one's terminal and workspace.
    let terminal = caller.env.text(presence::TERMINAL).map(String::from).or_else(|| caller.terminal_identity());
    variables.push((presence::TERMINAL, terminal.unwrap_or("none".into()).into()));
    if let Some(workspace) = places::Places::here(caller).workspace() {
        variables.push((places::WORKSPACE, workspace.into()));
    }
    if options.strict {
        variables.push((files::STRICT, "1".into()));
    }
    if let Some(span) = options.wait {
        variables.push((files::WAIT, format!("{}ms", span.0.as_millis()).into()));
    }
    variables
}

/// The value for BASH_ENV. bash expands it, so a path with special characters is reached through a variable.
fn bash_env(dir: &Path) -> OsString {
    let path = dir.join(BASH_ENV_FILE);
    let is_plain = !path.as_os_str().as_encoded_bytes().iter().any(|byte| b"$`\\\"".contains(byte));
    if is_plain { path.into() } else { format!("${{{SHIMS}}}/{BASH_ENV_FILE}").into() }
}

/// Prints the lines that put the shims on the PATH of a shell of `dialect`.
pub fn env(caller: &Caller, dialect: ShellDialect) -> CliResult {
    let dir = shims::ready(caller)?;
    let file = quote(bash_env(&dir).as_encoded_bytes());
    let dir = quote(dir.as_os_str().as_encoded_bytes());
    match dialect {
        ShellDialect::Sh => {
            println!(
                "case ${{BASH_ENV-}} in '' | */{BASH_ENV_FILE}) ;; *) export ASKFIRST_BASH_ENV=\"$BASH_ENV\" ;; esac"
            );
            print!("export {SHIMS}={dir} BASH_ENV={file}\n{SCRIPT}");
        }
        ShellDialect::Fish => print!("set -gx {SHIMS} {dir}\nset -gx BASH_ENV {file}\n{FISH_SCRIPT}"),
    }
    Ok(0)
}
