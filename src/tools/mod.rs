//! One call to the effects that it would have. Files that are part of a tool's command line come through [`World`].

pub mod curl;
pub mod declared;
pub mod find;
pub mod git;
mod graphql;
pub mod kubectl;
pub mod rm;
pub mod shells;
pub mod sql;
mod wrappers;

use std::path::{Path, PathBuf};

use crate::call::flags::Args;
use crate::call::{Arg, Call, Context, Input, Unread};
use crate::failure::Result;
use crate::policy::builtin::{self, Reader};
use crate::policy::rule::Tool;

#[derive(Debug)]
pub enum Effect {
    /// Not a read, and nothing that a rule is about. Only a hold stops it.
    Change,
    Remove(rm::Removal),
    Write {
        path: Arg,
        truncates: bool,
    },
    Move {
        from: Arg,
        to: Arg,
    },
    Git(git::At, git::Change),
    Cluster(kubectl::Change),
    Request(curl::Request),
    /// A statement, and whether its server is on this machine.
    Sql(sql::Statement, bool),
    /// A write through `gh api`.
    ApiWrite(String),
    /// Shell text that the call runs.
    Script {
        source: Input,
        parameters: Vec<Arg>,
        context: Context,
    },
    /// Another program that the call runs.
    Run(Call),
    /// What the call does hangs on something that we cannot read.
    Unknown(Arg),
}

#[derive(Debug, Default)]
pub struct Reading {
    pub effects: Vec<Effect>,
    /// The command lines that rules are matched against: after aliases, with each flag by all its names.
    pub commands: Vec<Args>,
}

impl Reading {
    fn new(effects: Vec<Effect>, args: Args) -> Self {
        Self { effects, commands: vec![args] }
    }
}

/// What a reader may ask about the world, because the tool itself reads it as part of its command line.
pub trait World {
    /// The contents of an input, if they can be had without taking them from the tool.
    fn read(&self, input: &Input, context: &Context) -> Result<Vec<u8>, Unread>;
    /// What git would run for a subcommand that is not its own: an alias, or a correction.
    fn git_expansion(&self, at: &git::At, name: &str) -> Result<Option<String>>;
    /// The top of the work tree around `dir`.
    fn work_tree(&self, dir: &Path) -> Option<PathBuf>;
    /// The home directory that the account database has.
    fn account_home(&self) -> Option<PathBuf>;
    /// The paths that a search matches, for each of its actions.
    fn search(&self, find: &find::Find, context: &Context) -> Option<Vec<Vec<Arg>>>;
}

/// `described` is how a policy says that the program reads its arguments, if one does.
pub fn read(call: &Call, described: Option<&Tool>, world: &dyn World) -> Result<Reading> {
    match builtin::reader(call.program()) {
        Some(Reader::Git) => return git::read(call, world),
        Some(Reader::Rm) => return rm::read(call, world),
        Some(Reader::Kubectl) => return kubectl::read(call, world),
        Some(Reader::Curl) => return curl::read(call, world),
        Some(Reader::Find) => return find::read(call, world),
        Some(Reader::Shell) => return shells::read(call, world),
        None => {}
    }
    let mut reading = declared::read(call, described, world);
    for file in builtin::about(call.program()) {
        reading.effects.extend(file.wrapper.iter().flat_map(|wrapper| wrappers::unwrap(wrapper, call, world)));
        reading.effects.extend(file.writer.iter().flat_map(|writer| declared::writes(writer, call)));
    }
    Ok(reading)
}

/// What a file operand stands for, where `-` is stdin.
pub fn input(path: &Arg, context: &Context) -> Input {
    match (path.is("-"), &context.stdin) {
        (true, stdin) => stdin.clone(),
        // A shim's descriptors are real, so /dev/fd means what it says.
        (false, Input::Ours) => Input::File(path.clone()),
        (false, _) => Input::of_file(path, context),
    }
}

/// Says that the call hangs on an input which could not be read, and why.
fn unread(input: &Input, cause: Unread) -> Effect {
    let name = if let Input::File(path) = input { path.display() } else { "its input".into() };
    Effect::Unknown(format!("{name} ({cause})").into())
}

fn script(text: &Arg, context: Context) -> Effect {
    Effect::Script { source: Input::of_script(text, &context.substituted), parameters: Vec::new(), context }
}
