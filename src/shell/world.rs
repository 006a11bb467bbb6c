//! What reading a line needs to know about the machine. `facts` answers for the real one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::call::{Arg, Call, Context, PrintedPaths};

/// The paths that a glob matches.
#[derive(Default)]
pub struct GlobMatches {
    pub paths: Vec<Arg>,
    /// This measures the work that it took, and is spent from the line's budget.
    pub visited: usize,
}

/// What a repository has checked out.
pub enum Checkout {
    /// HEAD is on the branch with this short name.
    Branch(String),
    Detached,
}

/// The questions that expansions and builtins ask. `None` always means that the answer is not known.
pub trait ShellWorld {
    /// Returns the matches of `pattern` from `dir`. With `with_hidden`, a wildcard also matches a leading dot.
    fn glob(&self, pattern: &[u8], dir: Option<&Path>, hidden: DotFiles) -> Option<GlobMatches>;
    /// Returns the directory that `~user` stands for.
    fn home_of(&self, user: &str) -> Option<PathBuf>;
    /// Returns the paths that this call lists, if that is all it does.
    fn listed_by(&self, call: &Call) -> Option<PrintedPaths>;
    /// Returns `path` with its links resolved, if it exists.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;
    /// Whether `path` is a directory, or a link to one.
    fn is_directory(&self, path: &Path) -> bool;
    /// Whether `path` is a file that can be run.
    fn is_program(&self, path: &Path) -> bool;
    /// Returns the variables in the `.env` file at `path`. One that is absent has none.
    fn variables_in(&self, path: &Path) -> Option<BTreeMap<String, String>>;
    /// Returns what `git rev-parse --show-toplevel` prints in `dir`.
    fn top_level(&self, dir: &Path) -> Option<PathBuf>;
    /// Returns what is checked out in the repository that git finds from `context`.
    fn checkout(&self, context: &Context) -> Option<Checkout>;
    /// Returns the object that `name` stands for in that repository.
    fn resolve(&self, context: &Context, name: &str) -> Option<String>;
}

/// A world about which nothing is known, for the fuzzer and for tests.
pub struct EmptyWorld;

impl ShellWorld for EmptyWorld {
    fn glob(&self, _: &[u8], _: Option<&Path>, _: DotFiles) -> Option<GlobMatches> {
        None
    }

    fn home_of(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn listed_by(&self, _: &Call) -> Option<PrintedPaths> {
        None
    }

    fn real_path(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn is_directory(&self, _: &Path) -> bool {
        false
    }

    fn is_program(&self, _: &Path) -> bool {
        false
    }

    fn variables_in(&self, _: &Path) -> Option<BTreeMap<String, String>> {
        None
    }

    fn top_level(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn checkout(&self, _: &Context) -> Option<Checkout> {
        None
    }

    fn resolve(&self, _: &Context, _: &str) -> Option<String> {
        None
    }
}

/// What a wildcard does with a name that starts with a dot.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DotFiles {
    Skipped,
    Matched,
}
