//! The entrance for a call by a tool's name: judge it, then become the real tool.
//!
//! [`main`] gives the call to the guard. [`input`] lets the judge read the tool's input on the way.

mod input;

#[cfg(target_os = "linux")]
pub use input::{open_inherited, peek};

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileTypeExt;

use crate::call::{Arg, Call, Input, fills};
use crate::caller::{Caller, fixed};
use crate::facts::Machine;
use crate::facts::ancestry::Ancestry;
use crate::guard::{self, Decision, Direct};
use crate::judge::case::Subject;
use crate::judge::downloads_fed_to_shell;
use crate::sys::{lookup, process};
use crate::text::{contains, escape};

/// The exit status of a refusal. A shell gives the same for a program that it cannot start.
pub const REFUSED: u8 = 126;
/// The exit status when there is no such program, as in a shell.
pub const NOT_FOUND: u8 = 127;
/// Counts the shims that a process has come through, to end a loop with another wrapper. It never skips a check.
const DEPTH: &str = "ASKFIRST_DEPTH";
const MOST_DEPTH: u32 = 40;

/// Runs as the shim of the tool `name`. It returns an exit status only if the real tool does not start.
pub fn main(caller: Caller, name: &OsStr, argv: &[OsString]) -> u8 {
    let caller = &Caller { descriptors: Some(Box::new(input::Inherited::default())), ..caller };
    let call = Call::of(name, argv[1..].iter().map(Arg::from), caller.context(Input::Ours));
    let feeds_shell = name == "curl" && is_stdout_piped() && line_feeds_shell(caller, &call);
    match guard::admit(caller, &Subject::Call { call, feeds_shell }, &Direct, None) {
        Decision::Run if caller.env.get(fixed::TRIAL).is_some() => 0,
        Decision::Run => become_tool(caller, name, argv),
        Decision::Refuse(message) | Decision::LetAgentAsk(message) => {
            say(&message);
            REFUSED
        }
    }
}

/// Replaces this process with the real tool. If that fails, it says why and returns the exit status.
fn become_tool(caller: &Caller, name: &OsStr, argv: &[OsString]) -> u8 {
    let depth: u32 = caller.env.text(DEPTH).and_then(|depth| depth.parse().ok()).unwrap_or(0);
    if depth >= MOST_DEPTH {
        complain(name, "another wrapper on PATH keeps calling this shim; point it at the real tool");
        return REFUSED;
    }
    let Some(real) = lookup::real_tool(&caller.env, name) else {
        complain(name, "command not found");
        return NOT_FOUND;
    };
    let mut argv = argv.to_vec();
    // A tool that was called by its path is told its own, not the shim's.
    if argv[0] != name {
        argv[0] = real.clone().into();
    }
    let error = process::exec(real.as_os_str(), &argv, &[(DEPTH, (depth + 1).to_string().into())]);
    complain(name, &error.to_string());
    if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { REFUSED }
}

fn complain(tool: &OsStr, cause: &str) {
    say(&format!("askfirst: {}: {cause}\n", escape(&tool.to_string_lossy())));
}

fn say(message: &str) {
    let _ = io::stderr().write_all(message.as_bytes());
}

/// Whether the `sh -c` line around this call pipes what it downloads into a shell.
pub fn line_feeds_shell(caller: &Caller, call: &Call) -> bool {
    for line in &Ancestry::find(caller).lines {
        if !contains(line.bytes(), b"curl") {
            continue;
        }
        let downloads = downloads_fed_to_shell(&Machine::new(caller), line, &call.context);
        if downloads.iter().any(|argv| fills(&argv[1..], call.args())) {
            return true;
        }
    }
    false
}

/// A socket counts too, since some shells make their pipes of one.
fn is_stdout_piped() -> bool {
    let Ok(stdout) = process::inherited(1) else { return false };
    let Ok(found) = stdout.metadata() else { return false };
    found.file_type().is_fifo() || found.file_type().is_socket()
}
