//! Writes the history, and finds things in it. `log` has its format, and `store` the content that it names.
//!
//! | Module | Its job |
//! |---|---|
//! | [`runs`], [`calls`] | Begin and end runs, and the turns and tool calls that a hook reports |
//! | [`take`], `capture` | Keep what one command is about to lose, as a snapshot |
//! | [`checkpoint`] | Find what has changed in a workspace with nobody watching, and say whose step that is |
//! | [`databases`] | The same for its databases, and put one back |
//! | [`find`], [`contents`] | Look up logs, steps and snapshots; read and compare the versions in them |
//! | [`prune`], `retention`, [`usage`] | The one collector of garbage; what it lets go; when it is due |
//! | [`migrate`] | Turn what releases 0.1.0 and 0.2.0 have stored into logs |

pub mod calls;
pub mod capture;
pub mod checkpoint;
pub mod contents;
pub mod databases;
pub mod find;
pub mod migrate;
mod progress;
pub mod prune;
mod retention;
pub mod runs;
pub mod take;
mod transcript;
pub mod usage;

pub use progress::Progress;
