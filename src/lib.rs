//! askfirst judges what a command would destroy here and now. [`guard`] holds the path that every entrance takes.

pub mod agents;
pub mod approval;
pub mod call;
pub mod case;
pub mod cli;
pub mod facts;
pub mod failure;
pub mod guard;
pub mod journal;
pub mod policy;
pub mod shell;
pub mod shim;
pub mod state;
pub mod sys;
pub mod text;
pub mod tools;
pub mod undo;
