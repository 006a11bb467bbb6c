//! askfirst judges what a command would destroy here and now. docs/architecture.md explains the code.
//!
//! **These modules are not an interface.** The product is the binary, and any release may change anything here. The
//! few public items are those that `main.rs`, the tests and the fuzzer need.
//!
//! The modules are listed by layer, from the top. Each uses only those below it, which tests/suite/layers.rs checks.

mod cli;

mod watch;

mod hook;
#[cfg(target_os = "linux")]
mod seal;
mod shim;

mod guard;

mod agents;
mod approval;

mod undo;

mod history;

mod journal;
mod report;

mod judge;

mod facts;

pub mod shell;
mod tools;

mod database;
mod gate;
mod policy;

mod caller;

pub mod call;
mod log;
mod store;

mod state;

mod sys;

mod trace;

mod text;

mod failure;

use std::ffi::OsString;
use std::path::Path;

pub use caller::Caller;
pub use facts::Machine;
pub use sys::lookup::real_tool;

/// Runs askfirst as the shim of the tool that `argv[0]` names, or else as itself. Returns the exit status.
pub fn main(argv: &[OsString]) -> u8 {
    sys::process::reserve_standard_descriptors();
    // Every entrance turns a panic into a refusal, with a message of its own.
    std::panic::set_hook(Box::new(|panic| trace::note(|| panic.to_string())));
    let caller = Caller::current();
    if let Some(path) = caller.env.non_empty(trace::VARIABLE) {
        trace::start(Path::new(path));
    }
    let name = argv.first().and_then(|name| Path::new(name).file_name()).unwrap_or_default();
    if name.is_empty() || name.as_encoded_bytes().starts_with(b"askfirst") {
        cli::main(&caller, argv)
    } else {
        shim::main(caller, name, argv)
    }
}
