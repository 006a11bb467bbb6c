//! One call of a program, as a shim receives it or as a line of shell would make it.
//!
//! A [`Call`] is a list of [`Arg`]s and the [`Context`] that it runs in. [`flags`] sorts its arguments into flags and
//! operands. An [`Invocation`] is the same for a tool that takes JSON.

mod arg;
mod context;
pub mod flags;
pub mod invocation;

use crate::text::quote;
pub use arg::{Arg, HOLE, fills};
pub use context::{Context, Env, InContainer, Input, Platform, Unreadable};
pub use invocation::{Argument, Invocation};

/// One program with its arguments.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    /// The program, then its arguments. Never empty.
    argv: Vec<Arg>,
    pub context: Context,
}

impl Call {
    /// Makes a call of `argv`, which starts with the program. Returns `None` if it is empty.
    pub fn new(argv: Vec<Arg>, context: Context) -> Option<Self> {
        if argv.is_empty() { None } else { Some(Self { argv, context }) }
    }

    /// Makes a call of `program` with `args`.
    pub fn of(program: impl Into<Arg>, args: impl IntoIterator<Item = Arg>, context: Context) -> Self {
        Self { argv: std::iter::once(program.into()).chain(args).collect(), context }
    }

    /// Returns the program's name without its directory.
    pub fn program(&self) -> &str {
        str::from_utf8(self.argv[0].basename()).unwrap_or_default()
    }

    /// Returns the arguments after the program.
    pub fn args(&self) -> &[Arg] {
        &self.argv[1..]
    }

    /// Returns the program as it was written, and then its arguments.
    pub fn argv(&self) -> &[Arg] {
        &self.argv
    }

    /// Returns the program's name without its directory, and then its arguments, as a shim would see them.
    pub fn words(&self) -> Vec<Arg> {
        std::iter::once(Arg::new(self.argv[0].basename())).chain(self.args().iter().cloned()).collect()
    }

    /// Returns shell text that reads back as this call.
    pub fn rendered(&self) -> String {
        self.argv.iter().map(|arg| quote(arg.bytes())).collect::<Vec<_>>().join(" ")
    }
}

/// The paths that find or ls prints, after any filters.
pub struct PrintedPaths {
    pub paths: Vec<Arg>,
    /// A filter that we cannot follow may leave out some of them.
    pub is_filtered: bool,
}
