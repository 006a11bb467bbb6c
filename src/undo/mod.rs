//! The way back: snapshots, restoring them, and plans for undoing other acts.

pub mod compare;
pub mod manifest;
pub mod plan;
mod progress;
mod repo;
pub mod restore;
pub mod retention;
pub mod store;
mod take;

pub use manifest::Kind;
pub use take::{Origin, take};
