//! What a call runs with besides its arguments: its directory, its variables and its input.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Arg, Call};
use crate::sys::environment::Environment;
pub use crate::sys::platform::Platform;
use crate::text::listed;

/// Where a call runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// The working directory is `None` where the line changed to one that we cannot name.
    pub cwd: Option<Rc<Path>>,
    pub env: Env,
    pub stdin: Input,
    pub platform: Platform,
    /// What the last substitution among the arguments yields, as in `sh -c "$(curl …)"`.
    pub substituted: Input,
    /// The call runs on another host or in a container, where local facts say nothing.
    pub remote: bool,
    /// That place is a container on this machine.
    pub is_container: bool,
    /// Which container that is, if it is sure.
    pub container: Option<InContainer>,
    /// The directory there, if the line has changed to one.
    pub remote_dir: Option<Rc<Path>>,
    /// What is mounted there from outside, as the options of the container give it.
    pub remote_mounts: Vec<Arg>,
    /// The operands come from a search, so nobody has named them.
    pub from_search: bool,
    /// A filter or a test that we cannot follow comes first, and may spare some of the operands.
    pub is_filtered: bool,
    /// The call stands in a script of package.json. Each script that leads to it is here, as its directory and name.
    pub package_scripts: Vec<(PathBuf, String)>,
}

/// A container of this machine, as a call has named it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct InContainer {
    pub name: String,
    /// The name is that of a service of the Compose file.
    pub is_service: bool,
    /// The directory of that call.
    pub dir: Rc<Path>,
}

impl Context {
    /// Returns a context on another machine, with the same input but no known directory or variables.
    pub fn elsewhere(&self) -> Self {
        Self {
            cwd: None,
            env: Env::default(),
            remote: true,
            is_container: false,
            container: None,
            remote_dir: None,
            ..self.clone()
        }
    }

    /// Returns the local path that `arg` names, if that can be known.
    pub fn path(&self, arg: &Arg) -> Option<PathBuf> {
        if self.remote {
            return None;
        }
        self.path_there(arg)
    }

    /// Returns the path that `arg` names on whichever machine the call runs, if that can be known.
    pub fn path_there(&self, arg: &Arg) -> Option<PathBuf> {
        let path = Path::new(arg.known()?);
        if path.is_absolute() { Some(path.into()) } else { Some(self.dir_there()?.join(path)) }
    }

    /// Returns the working directory on whichever machine the call runs.
    pub fn dir_there(&self) -> Option<Rc<Path>> {
        if self.remote { self.remote_dir.clone() } else { self.cwd.clone() }
    }

    /// Returns this context in `dir`, which is on whichever machine the call runs.
    pub fn at(&self, dir: Option<Rc<Path>>) -> Self {
        if self.remote { Self { remote_dir: dir, ..self.clone() } } else { Self { cwd: dir, ..self.clone() } }
    }

    /// Returns `arg` as a path that means the same in any directory. It has a hole if that cannot be known.
    pub fn absolute(&self, arg: &Arg) -> Arg {
        self.path(arg).map_or(Arg::unknown(), Arg::from)
    }

    /// Returns this context after a change of directory to `dir`.
    pub fn within(&self, dir: &Arg) -> Self {
        self.at(self.path_there(dir).map(Rc::from))
    }
}

/// The variables that a call runs with: the caller's, and what the line has changed about them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Env {
    base: Environment,
    /// The line has set these variables, or unset those whose value is `None`.
    pub changes: Rc<BTreeMap<String, Option<Arg>>>,
}

impl Env {
    /// Returns the variables `base` with no changes. The default `Env` has no variables at all.
    pub fn new(base: Environment) -> Self {
        Self { base, changes: Rc::default() }
    }

    /// Returns the value of `name`, if it is set.
    pub fn get(&self, name: &str) -> Option<Arg> {
        match self.changes.get(name) {
            Some(value) => value.clone(),
            None => self.base.get(name).map(Arg::from),
        }
    }

    /// Returns the changes to the variables that `wanted` lists, for a probe. A line that is only being judged must not
    /// get to choose what a probe loads or runs, so the others are left out.
    pub fn changes_among<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = (&'a str, Option<&'a OsStr>)> {
        let chosen = self.changes.iter().filter(move |(name, _)| listed(wanted, name));
        chosen.map(|(name, value)| (name.as_str(), value.as_ref().and_then(Arg::known)))
    }

    /// Returns all that are set.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let names =
            self.base.iter().filter_map(|(name, _)| name.to_str()).chain(self.changes.keys().map(String::as_str));
        names.filter_map(|name| Some((name.into(), self.get(name)?.text().into()))).collect()
    }

    /// Returns the value of `name`, if it is set and not empty.
    pub fn non_empty(&self, name: &str) -> Option<Arg> {
        self.get(name).filter(|value| !value.bytes().is_empty())
    }

    /// Sets `name`, or unsets it if `value` is `None`.
    pub fn set(&mut self, name: &str, value: Option<Arg>) {
        Rc::make_mut(&mut self.changes).insert(name.into(), value);
    }
}

/// What a command reads on stdin, or what a substitution yields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Input {
    /// There is nothing to read.
    #[default]
    Nothing,
    /// It is this process's own stdin.
    Ours,
    /// It is this text, which may have holes.
    Text(Arg),
    /// It is the content of the file at this path.
    File(Arg),
    /// It comes, perhaps through filters, from this curl or wget command.
    Download(Rc<[Arg]>),
    /// It is the paths that this call lists: one of `find` or `ls`, or a filter whose stdin is such a listing.
    Found(Rc<Call>),
    /// It is settings that a tool prints for a shell to evaluate, as `ssh-agent -s` does.
    Setup,
    Unknown,
}

impl Input {
    /// Returns what reading `path` gives. A path such as `/dev/stdin` stands for another input of `context`.
    pub fn of_file(path: &Arg, context: &Context) -> Input {
        match path.bytes() {
            b"/dev/null" => Input::Nothing,
            b"/dev/stdin" | b"/dev/fd/0" | b"/proc/self/fd/0" => context.stdin.clone(),
            // bash replaces a `<(…)` with this path.
            b"/dev/fd/63" => context.substituted.clone(),
            other if other.starts_with(b"/dev/fd/") => Input::Unknown,
            _ => Input::File(path.clone()),
        }
    }

    /// Returns the script that a shell runs when it is given `text`. If a substitution left a hole in the text, the
    /// script may be what that substitution yields.
    pub fn of_script(text: &Arg, substituted: &Input) -> Input {
        match substituted {
            Input::Download(_) if text.known().is_none() => substituted.clone(),
            Input::Setup | Input::File(_) if *text == Arg::unknown() => substituted.clone(),
            _ => Input::Text(text.clone()),
        }
    }
}

/// Why the content of an [`Input`] cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("there is no such file")]
    Missing,
    #[error("permission is denied")]
    Forbidden,
    #[error("it is longer than 8 MiB")]
    TooLong,
    #[error("it has yet to be typed")]
    Terminal,
    #[error("it cannot be read beforehand")]
    Unknown,
}
