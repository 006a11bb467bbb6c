//! Decides what a call, a line, an edit or a tool may do. It looks at nothing itself: it asks [`crate::facts::Facts`].
//!
//! | File | Its job |
//! |---|---|
//! | `subject`, `case` | The way in and out: [`case::Case::judge`] takes a subject, and has its verdict |
//! | `calls`, `action` | Goes through the actions of a subject in order, those that a call runs in turn included |
//! | `scene` | One call while it is being judged. It hands each effect to the module for its kind. |
//! | `removal`, `writes`, `edits`, `git`, `push`, `cluster`, `network` | One kind of effect each: they ask for facts, and pick a rule |
//! | `declared`, `gates`, `content`, `protect` | What a rule by words, a gate.yaml or a policy adds to that |
//! | `invocations` | What the name of an MCP tool says that it does |
//! | `touches` | What a process of a sealed run does to a file, where keeping that is not enough |
//! | `own_work` | When a run may lose its own files without a question |
//! | `finding`, `class` | A rule with the things that it is about, and whether that runs, asks or is denied |
//! | `preview`, `fingerprints` | How a finding is shown, and what a person's yes is bound to |
//! | `unread` | Whether a call may change files that its effects do not name, so that a hook begins a step |
//! | `downloads` | Whether the line around a shim pipes its output into a shell |
//!
//! `tests` has a table for each kind of effect, which judges lines on made-up facts.

pub mod act;
pub mod action;
mod calls;
pub mod case;
pub mod class;
mod cluster;
pub mod connections;
mod content;
mod databases;
mod declared;
mod downloads;
mod edits;
mod elsewhere;
pub mod finding;
mod fingerprints;
mod gates;
mod git;
mod invocations;
mod network;
mod own_work;
mod preview;
mod protect;
mod push;
mod removal;
mod scene;
mod subject;
#[cfg(test)]
mod tests;
pub mod touches;
mod unread;
mod writes;

pub use downloads::downloads_fed_to_shell;
