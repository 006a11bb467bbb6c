//! The entrance for a sealed run: the kernel stops each call that could destroy a file, start a program or connect, and a
//! supervisor decides what becomes of it. `sys::seal` has the kernel's side.
//!
//! | File | Its job |
//! |---|---|
//! | `supervisor` | Receives each call and hands it on. Slow work never holds up the next call. |
//! | `files`, `renames`, `starts`, `connections` | Find out what one call is about |
//! | `decide`, `trust` | The decisions about a file and about a program, on plain values |
//! | `keep` | Stores what a call is about to change, and has the `ledger` log that |
//! | `databases`, `sqlite` | Have a server's databases kept around a step, and SQLite's files at each prompt |
//! | `chores` | Logs what has come of it, once the path is at rest |
//! | `processes`, `command`, `steps` | Who is calling, and which step that belongs to |
//! | `wrapping` | Finds the model's line in what an agent has its shell run |
//! | `queue` | Has two calls on one path wait for each other |
//! | `zones` | Whether a path matters |
//! | `helper` | Takes whatever needs a verdict to the guard, in a process of its own |

mod chores;
mod command;
mod connections;
mod databases;
mod decide;
mod files;
mod helper;
mod keep;
mod ledger;
mod processes;
mod programs;
mod queue;
mod renames;
mod sqlite;
mod starts;
mod steps;
mod supervisor;
mod trust;
mod wrapping;
mod zones;

pub use helper::judge;

use crate::sys::lock;

use crate::sys;

/// Runs `become_command` in a sealed process, and returns its exit status. The error says why there is no seal.
pub fn run(become_command: impl FnOnce() -> u8) -> Result<u8, String> {
    sys::seal::launch::<supervisor::Supervisor>(become_command)
}
