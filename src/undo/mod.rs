//! Takes snapshots of what is about to be lost, and restores them.
//!
//! [`take()`] copies files into the [`store`], `capture` adds the part that lives in git, and a [`manifest`] lists it
//! all. To undo, [`choose`] picks the snapshots and [`compare`] finds what differs now. [`restore`] then puts that
//! back, with `write` for files and `repo` for git. [`retention`] removes old snapshots, and `checkpoints` old runs.
//!
//! [`plan`] stands apart: it judges a written plan for undoing an act that askfirst does not guard.

mod capture;
mod checkpoints;
pub mod choose;
pub mod compare;
pub mod manifest;
pub mod outcome;
pub mod plan;
mod progress;
mod repo;
pub mod restore;
pub mod retention;
pub mod store;
mod take;
mod unfinished;
mod write;

pub use capture::pack;
pub use manifest::Kind;
pub use progress::Progress;
pub use store::Durability;
#[cfg(target_os = "linux")]
pub use take::entry_with_metadata;
pub use take::{Origin, entry_at, take};
pub use unfinished::{ToFinish, Unfinished};
