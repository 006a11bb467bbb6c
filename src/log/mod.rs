//! The logs in which askfirst remembers who changed what. docs/formats.md describes the format.
//!
//! Each run has one [`Log`], and so has each workspace for each day, for what happens outside a run. A log is a list of
//! [`Entry`]s to which shim, hook, seal and undo only ever add. A [`Story`] is what its entries add up to: steps, each
//! with its [`Change`]s from one [`Version`] to another. [`LastSeen`] is the workspace as of the latest entry.

mod entry;
mod file;
mod git;
mod id;
mod last_seen;
mod listing;
mod story;
mod tree;
mod version;

pub use entry::*;
pub use file::*;
pub use git::*;
pub use id::Id;
pub use last_seen::*;
pub use listing::FolderListing;
pub use story::*;
pub use tree::{Seen, Tree};
pub use version::*;
