//! The way back: snapshots, restoring them, and plans for undoing other acts.

mod capture;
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

pub use manifest::Kind;
pub use store::Durability;
pub use take::{Origin, take};
pub use unfinished::Unfinished;
