//! The ways in which the guard itself can fail. Each one refuses whatever could destroy.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    #[error("{file}: {cause}")]
    Config { file: String, cause: String },
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: String },
    #[error("`{program}` {cause}")]
    Probe { program: String, cause: String },
    #[error("cannot list the objects that this selects: {0}")]
    Unlisted(String),
    #[error("{0}")]
    Limit(&'static str),
    #[error("cannot write askfirst's state: {0}")]
    State(String),
    #[error("internal error: {0}")]
    Panic(String),
}

impl Failure {
    pub fn unreadable(path: &Path, cause: &io::Error) -> Self {
        Self::Unreadable { path: path.into(), cause: cause.to_string() }
    }

    /// A mistake in a file that a user writes.
    pub fn config(file: &Path, line: Option<usize>, cause: impl ToString) -> Self {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        Self::Config { file: format!("{}{line}", file.display()), cause: cause.to_string() }
    }

    pub fn state(cause: impl ToString) -> Self {
        Self::State(cause.to_string())
    }
}

/// Runs `work` and turns a panic into a failure, so that a bug refuses instead of crashing.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Failure::Panic(text.unwrap_or("panic").into()))
    })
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
