//! Dispatches on the name that the binary was called by.
//!
//! This is a C `main`: Rust's own start-up ignores SIGPIPE and reopens closed descriptors, and the real tool
//! would inherit both.
#![no_main]

use std::ffi::{OsString, c_int};
use std::path::Path;

use askfirst::{cli, shim, sys};

#[allow(unsafe_code, reason = "names the entry point; no unsafe operation")]
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    let argv: Vec<OsString> = std::env::args_os().collect();
    sys::process::reserve_standard_descriptors();
    let name = argv.first().and_then(|name| Path::new(name).file_name()).unwrap_or_default();
    let is_shim = !name.is_empty() && !name.as_encoded_bytes().starts_with(b"askfirst");
    c_int::from(if is_shim { shim::main(name, &argv) } else { cli::main(&argv) })
}
