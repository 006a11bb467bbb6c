//! The entry point.
//!
//! This is a C `main`: Rust's own start-up ignores SIGPIPE and reopens closed descriptors, and the real tool
//! would inherit both.
#![no_main]

use std::ffi::{OsString, c_int};

#[allow(unsafe_code, reason = "names the entry point; no unsafe operation")]
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    let argv: Vec<OsString> = std::env::args_os().collect();
    c_int::from(askfirst::main(&argv))
}
