//! Reads a call, and returns the effects that it would have.
//!
//! [`read`] picks the reader. git, rm, kubectl, curl, find and the shells each have their own module. Every other
//! program is described by a table in rules/ or in a policy, which `declared`, `clients`, `wrappers` and `writers` apply.
//!
//! A reader does not look at the machine itself. Where a tool takes arguments from a file or from its configuration,
//! the reader asks the [`ToolWorld`] for them.

mod clients;
mod console;
pub mod curl;
pub mod declared;
pub mod find;
pub mod git;
mod github;
mod graphql;
pub mod invocation;
mod items;
pub mod kubectl;
pub mod listing;
pub mod login;
mod mongo;
mod packages;
pub mod pattern;
pub mod project_database;
pub mod rm;
pub mod shells;
pub mod sql;
pub mod sql_extent;
pub mod sqlite;
mod wrappers;
pub mod writers;

use std::path::{Path, PathBuf};

use crate::call::flags::Args;
use crate::call::{Arg, Call, Context, Input, Unreadable};
use crate::failure::Result;
use crate::policy::builtin::{self, ToolReader};
use crate::policy::rule::Tool;

/// One thing that a call would do.
#[derive(Debug)]
pub enum Effect {
    /// The call changes something that no rule is about. Only a hold stops it.
    Change,
    Remove(rm::Removal),
    Write(writers::Write),
    /// The call copies, moves or links files.
    Copy(writers::copying::Copying),
    /// The call changes a file as an agent's edit tool does.
    Edit(writers::edit::Edit),
    MakeFolders(Vec<Arg>),
    /// The call makes this change in this repository.
    Git(git::At, git::GitChange),
    /// The call changes a Kubernetes cluster.
    Cluster(kubectl::ClusterChange),
    /// The call sends a request that does more than read.
    Request(curl::HttpRequest),
    /// The call runs this SQL statement on this server.
    Sql(sql::Statement, sql::Server),
    /// The call runs statements on a database file.
    Sqlite(sqlite::Session),
    /// The call copies over whatever is at this `host:path`.
    Upload(Arg),
    /// The call writes through `gh api`. The text is the method and the path.
    ApiWrite(String),
    /// The call runs shell text. The `parameters` start with `$0`.
    Script {
        source: Input,
        parameters: Vec<Arg>,
        context: Context,
    },
    /// The call runs another program.
    Run(Call),
    /// What the call does depends on this word or input, which cannot be read.
    Unknown(Arg),
}

/// What a reader found out about one call. The default is a call that does nothing and that no rule can match.
#[derive(Debug, Default)]
pub struct Reading {
    pub effects: Vec<Effect>,
    /// Rules are matched against these command lines, in which aliases are expanded and flags have all their names.
    pub commands: Vec<Args>,
}

impl Reading {
    fn new(effects: Vec<Effect>, args: Args) -> Self {
        Self { effects, commands: vec![args] }
    }
}

/// Answers a reader's questions about the machine, where the tool itself would look there to complete its arguments.
pub trait ToolWorld {
    /// Returns the contents of an input, if reading them does not take them away from the tool.
    fn read(&self, input: &Input, context: &Context) -> Result<Vec<u8>, Unreadable>;
    /// Returns what git would run for a subcommand that is not its own: an alias, or a corrected spelling.
    fn git_expansion(&self, at: &git::At, name: &str) -> Result<Option<String>>;
    /// Whether anything is at `path`.
    fn exists(&self, path: &Path) -> bool;
    /// Returns the top of the work tree that contains `dir`.
    fn work_tree(&self, dir: &Path) -> Option<PathBuf>;
    /// Returns the user's home directory according to the account database.
    fn account_home(&self) -> Option<PathBuf>;
    /// Returns the paths that the glob `pattern` matches in `dir`, or `None` if they cannot be known.
    fn glob(&self, pattern: &str, dir: &Path) -> Option<Vec<Arg>>;
    /// Returns the paths that each action of `find` would get, or `None` if they cannot be known.
    fn search(&self, find: &find::Find, context: &Context) -> Option<find::FindMatches>;
}

/// Reads `call`. `described` is how a policy says that the program reads its arguments, if one does.
pub fn read(call: &Call, described: Option<&Tool>, world: &dyn ToolWorld) -> Result<Reading> {
    match builtin::reader(call.program()) {
        Some(ToolReader::Git) => return git::read(call, world),
        Some(ToolReader::Rm) => return rm::read(call, world),
        Some(ToolReader::Kubectl) => return kubectl::read(call, world),
        Some(ToolReader::Curl) => return curl::read(call, world),
        Some(ToolReader::Find) => return find::read(call, world),
        Some(ToolReader::Shell) => return shells::read(call, world),
        None => {}
    }
    let mut reading = declared::read(call, builtin::tool(call.program()).or(described), world)?;
    for file in builtin::about(call.program()) {
        for wrapper in &file.wrapper {
            reading.effects.extend(wrappers::effects(wrapper, call, world));
        }
        for writer in &file.writer {
            reading.effects.extend(writers::effects(writer, call, world));
        }
    }
    Ok(reading)
}

/// Returns the input that a file operand stands for, where `-` is stdin.
pub fn input(path: &Arg, context: &Context) -> Input {
    if path.is("-") {
        context.stdin.clone()
    } else if context.stdin == Input::Ours {
        // A shim has the tool's real descriptors, so a path under /dev/fd can be opened like any other.
        Input::File(path.clone())
    } else {
        Input::of_file(path, context)
    }
}

/// Returns the effect of a call that depends on an input which could not be read.
fn unread(input: &Input, cause: Unreadable) -> Effect {
    let name = if let Input::File(path) = input { path.display() } else { "its input".into() };
    Effect::Unknown(format!("{name} ({cause})").into())
}

/// Returns the effect of running `text` in a shell.
fn script(text: &Arg, context: Context) -> Effect {
    Effect::Script { source: Input::of_script(text, &context.substituted), parameters: Vec::new(), context }
}

/// Returns the effect of running the command `argv`, unless that is empty.
fn run(argv: Vec<Arg>, context: Context) -> Option<Effect> {
    Call::new(argv, context).map(Effect::Run)
}
