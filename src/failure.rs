//! The ways in which the guard itself can fail. Each one refuses whatever could destroy.
//!
//! Code that cannot find something out returns a [`Failure`], and [`contain`] turns a panic into one.

use std::any::Any;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

/// A result whose error is a [`Failure`] unless another is named.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Says why askfirst could not judge, keep or record.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// A file that a user writes has a mistake. `file` ends with the line number, if that is known.
    #[error("{file}: {cause}")]
    Config { file: String, cause: String },
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: String },
    /// What was piped into the call could not be read to its end.
    #[error("cannot read the input: {0}")]
    Pipe(String),
    /// A program that was started to learn a fact gave no usable answer.
    #[error("`{program}` {cause}")]
    Probe { program: String, cause: String },
    #[error("cannot list the objects that this selects: {0}")]
    Unlisted(String),
    /// One of the counts that bound the work was reached.
    #[error("{0}")]
    Limit(&'static str),
    #[error("cannot write askfirst's state: {0}")]
    State(String),
    #[error("internal error: {0}")]
    Panic(String),
}

impl Failure {
    /// Makes the failure to read `path`.
    pub fn unreadable(path: &Path, cause: &io::Error) -> Self {
        Self::Unreadable { path: path.into(), cause: cause.to_string() }
    }

    /// Makes the failure for a mistake in a file that a user writes.
    pub fn config(file: &Path, line: Option<usize>, cause: impl ToString) -> Self {
        let file = match line {
            Some(line) => format!("{}:{line}", file.display()),
            None => file.display().to_string(),
        };
        Self::Config { file, cause: cause.to_string() }
    }

    /// Makes the failure to write to the state directory.
    pub fn state(cause: impl ToString) -> Self {
        Self::State(cause.to_string())
    }

    /// Words it as the reason why there is no snapshot.
    pub fn of_snapshot(&self) -> String {
        match self {
            Self::State(cause) => format!("the snapshot failed: {cause}"),
            other => other.to_string(),
        }
    }
}

/// Runs `work` and turns a panic into a failure, so that a bug refuses instead of crashing.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result,
        Err(payload) => Err(Failure::Panic(message_of(payload.as_ref()).into())),
    }
}

/// A panic carries a `String` if its message was formatted, and a `&str` if it was a literal.
fn message_of(payload: &(dyn Any + Send)) -> &str {
    if let Some(formatted) = payload.downcast_ref::<String>() {
        formatted
    } else if let Some(literal) = payload.downcast_ref::<&str>() {
        literal
    } else {
        "panic"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_failure() {
        let outcome: Result<()> = contain(|| panic!("index {}", 7));
        assert_eq!(outcome.unwrap_err().to_string(), "internal error: index 7");
    }
}
