//! The operating system: the only `unsafe`, the only process starts, and the only code for Linux or macOS alone.
//!
//! | Modules | What they cover |
//! |---|---|
//! | `process`, `environment`, `signals`, `terminal` | This process, and what the real tool inherits from it |
//! | `lookup`, `prober`, `probe`, `worker`, `parent` | Finding other programs, and starting processes |
//! | `proc`, `accounts` | Other processes, mounts and users |
//! | `paths`, `disk` | Reading and writing the file system |
//! | `platform` | What differs on macOS for a verdict |
//! | `seal` | Stopping and answering the system calls of other processes |
#![allow(unsafe_code, clippy::disallowed_types, clippy::disallowed_methods)]

pub mod accounts;
pub mod disk;
pub mod environment;
pub mod helpers;
pub mod lookup;
pub mod parent;
pub mod paths;
pub mod platform;
pub mod probe;
pub mod prober;
pub mod proc;
pub mod process;
#[cfg(target_os = "linux")]
pub mod seal;
pub mod signals;
pub mod terminal;
pub mod worker;

#[cfg(target_os = "linux")]
pub use seal::{tell_supervisor, variables_of_seal};

/// Only Linux has a seal.
#[cfg(not(target_os = "linux"))]
pub fn variables_of_seal() -> Option<Vec<std::ffi::OsString>> {
    None
}

#[cfg(not(target_os = "linux"))]
pub fn tell_supervisor(_message: &[u8]) -> Option<Vec<u8>> {
    None
}

/// Whether this process is in a sealed run.
pub fn is_sealed() -> bool {
    variables_of_seal().is_some()
}

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. A panic fails only its own call, so the other threads go on with what it has left.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
