//! The entrance for a sealed run: the kernel stops each call that could destroy a file or start a program, and a
//! supervisor decides what becomes of it. `sys::seal` has the kernel's side.
//!
//! | File | Its job |
//! |---|---|
//! | `supervisor` | Receives each call and hands it to `files` or `starts`. Slow work never holds up the next call. |
//! | `files`, `starts` | Gather what there is to know about one call, and act on the decision |
//! | `decide`, `standing` | The decisions about a file and about a program, on plain values |
//! | `processes`, `command` | Who is calling, and what its command has done so far |
//! | `turns` | Has two calls on one path wait for each other |
//! | `zones` | Whether a path matters |
//! | `keep` | Puts a file into the log, from which `runs::collect` makes snapshots |
//! | `helper` | Takes whatever needs a verdict to the guard, in a process of its own |

mod command;
mod decide;
mod files;
mod helper;
mod keep;
mod processes;
mod programs;
mod standing;
mod starts;
mod supervisor;
mod turns;
mod zones;

pub use helper::judge;

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::sys;

/// Runs `become_command` in a sealed process, and returns its exit status. The error says why there is no seal.
pub fn run(become_command: impl FnOnce() -> u8) -> Result<u8, String> {
    sys::seal::launch::<supervisor::Supervisor>(become_command)
}

/// A panic fails only its own call, so the other threads go on with what it has left.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
