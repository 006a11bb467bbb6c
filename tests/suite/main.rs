//! Drives the real binary against the real tools, each test in a throwaway home with a cleared environment.
#![allow(clippy::unwrap_used, clippy::disallowed_types, reason = "tests start processes, and fail by panicking")]

mod approvals;
mod crashes;
mod faults;
mod formats;
mod hooks;
mod http;
mod journal;
mod lines;
mod oracle;
mod policy;
mod prompt;
mod rules;
mod servers;
mod setup;
mod terminal;
mod transparent;
mod undo;
mod verdicts;
mod world;
