//! One invocation of a program, as a shim receives it or as a line of shell would make it.

pub mod flags;

use crate::sys::environment::Environment;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Stands for text that is not known before the line runs. No real argument can hold a NUL.
pub const HOLE: u8 = 0;

/// An argument: exact bytes, with a [`HOLE`] wherever a part is unknown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Arg(OsString);

impl Arg {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(OsString::from_vec(bytes.into()))
    }

    pub fn unknown() -> Self {
        Self::new([HOLE])
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn known(&self) -> Option<&OsStr> {
        (!self.bytes().contains(&HOLE)).then_some(&self.0)
    }

    /// For matching against words that we know. Holes stay in it.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        self.0.to_string_lossy()
    }

    pub fn is(&self, word: &str) -> bool {
        self.bytes() == word.as_bytes()
    }

    pub fn basename(&self) -> &[u8] {
        self.bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// For people: holes become an ellipsis.
    pub fn display(&self) -> String {
        self.text().replace('\0', "…")
    }

    pub fn joined(words: &[Arg]) -> Self {
        Self::new(words.iter().map(Arg::bytes).collect::<Vec<_>>().join(&b' '))
    }
}

impl<T: AsRef<OsStr>> From<T> for Arg {
    fn from(text: T) -> Self {
        Self(text.as_ref().into())
    }
}

/// Whether `actual` is a way to fill the holes of `pattern`. A hole may stand for several words.
pub fn fills(pattern: &[Arg], actual: &[Arg]) -> bool {
    if pattern.iter().all(|word| word.known().is_some()) {
        return pattern == actual;
    }
    crate::text::wildcard(Arg::joined(pattern).bytes(), HOLE, Arg::joined(actual).bytes())
}

/// The variables that a call runs with: the caller's, and what the line has changed about them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Env {
    base: Environment,
    pub changes: Rc<BTreeMap<String, Option<Arg>>>,
}

impl Env {
    /// The variables `base`, unchanged. The default has none at all.
    pub fn new(base: Environment) -> Self {
        Self { base, changes: Rc::default() }
    }

    pub fn get(&self, name: &str) -> Option<Arg> {
        match self.changes.get(name) {
            Some(value) => value.clone(),
            None => self.base.get(name).map(Arg::from),
        }
    }

    /// The changes to the variables that `wanted` lists, for a probe. A line that is only being judged must not get to
    /// choose what a probe loads or runs, so the others are left out.
    pub fn changes_among<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = (&'a str, Option<&'a OsStr>)> {
        let chosen = self.changes.iter().filter(move |(name, _)| crate::text::listed(wanted, name));
        chosen.map(|(name, value)| (name.as_str(), value.as_ref().and_then(Arg::known)))
    }

    /// The value, where it is set and not empty.
    pub fn filled(&self, name: &str) -> Option<Arg> {
        self.get(name).filter(|value| !value.bytes().is_empty())
    }

    pub fn set(&mut self, name: &str, value: Option<Arg>) {
        Rc::make_mut(&mut self.changes).insert(name.into(), value);
    }
}

/// What a command reads on stdin, or what a substitution yields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Input {
    #[default]
    Nothing,
    /// This process's own stdin.
    Ours,
    Text(Arg),
    File(Arg),
    /// Comes, perhaps through filters, from this curl or wget command.
    Download(Rc<[Arg]>),
    /// The paths that this `find` prints.
    Found(Rc<Call>),
    /// Settings that a tool prints for a shell to take up, as `ssh-agent -s` does.
    Setup,
    Unknown,
}

impl Input {
    /// What reading `path` gives.
    pub fn of_file(path: &Arg, context: &Context) -> Input {
        match path.bytes() {
            b"/dev/null" => Input::Nothing,
            b"/dev/stdin" | b"/dev/fd/0" | b"/proc/self/fd/0" => context.stdin.clone(),
            b"/dev/fd/63" => context.substituted.clone(),
            other if crate::text::wildcard(b"/dev/fd/*", b'*', other) => Input::Unknown,
            _ => Input::File(path.clone()),
        }
    }

    /// The script that a shell gets as `text`, given what a substitution put into it.
    pub fn of_script(text: &Arg, substituted: &Input) -> Input {
        match substituted {
            Input::Download(_) if text.known().is_none() => substituted.clone(),
            Input::Setup | Input::File(_) if *text == Arg::unknown() => substituted.clone(),
            _ => Input::Text(text.clone()),
        }
    }
}

/// Why the contents of an [`Input`] are not to be had.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Unread {
    #[error("there is no such file")]
    Missing,
    #[error("permission is denied")]
    Forbidden,
    #[error("it is longer than 8 MiB")]
    TooLong,
    #[error("it cannot be read beforehand")]
    Unknown,
}

/// Where a call runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// `None` where the line changed to a directory that we cannot name.
    pub cwd: Option<Rc<Path>>,
    pub env: Env,
    pub stdin: Input,
    /// What the last substitution among the arguments yields, as in `sh -c "$(curl …)"`.
    pub substituted: Input,
    /// On another host or in a container, where local facts say nothing.
    pub remote: bool,
    /// The operands come from a search, so nobody has named them.
    pub swept: bool,
}

impl Context {
    /// The same input, on another machine.
    pub fn elsewhere(&self) -> Self {
        let env = Env::default();
        Self { cwd: None, env, remote: true, ..self.clone() }
    }

    /// The local path that `arg` names, if that can be known.
    pub fn path(&self, arg: &Arg) -> Option<PathBuf> {
        let path = Path::new(arg.known().filter(|_| !self.remote)?);
        if path.is_absolute() { Some(path.into()) } else { Some(self.cwd.as_ref()?.join(path)) }
    }

    pub fn within(&self, dir: &Arg) -> Self {
        Self { cwd: self.path(dir).map(Rc::from), ..self.clone() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    /// The program, then its arguments. Never empty.
    argv: Vec<Arg>,
    pub context: Context,
}

impl Call {
    pub fn new(argv: Vec<Arg>, context: Context) -> Option<Self> {
        (!argv.is_empty()).then_some(Self { argv, context })
    }

    /// A command that needs no more than a name to be shown.
    pub fn of(program: impl Into<Arg>, args: impl IntoIterator<Item = Arg>, context: Context) -> Self {
        Self { argv: std::iter::once(program.into()).chain(args).collect(), context }
    }

    /// The program's name without its directory.
    pub fn program(&self) -> &str {
        str::from_utf8(self.argv[0].basename()).unwrap_or_default()
    }

    pub fn args(&self) -> &[Arg] {
        &self.argv[1..]
    }

    pub fn argv(&self) -> &[Arg] {
        &self.argv
    }

    /// The words as a shim would see them, however the program's path was spelled.
    pub fn words(&self) -> Vec<Arg> {
        std::iter::once(Arg::new(self.argv[0].basename())).chain(self.args().iter().cloned()).collect()
    }

    /// Adds the words and the directory to a fingerprint.
    pub fn bind(&self, print: &mut crate::text::Fingerprint) {
        let dir = self
            .context
            .cwd
            .as_deref()
            .map(|dir| dir.canonicalize().unwrap_or_else(|_| dir.into()))
            .unwrap_or_default();
        self.words().iter().for_each(|word| _ = print.add(word.bytes()));
        print.add(dir.as_os_str().as_bytes());
    }

    /// Shell text that reads back as this call.
    pub fn rendered(&self) -> String {
        self.argv.iter().map(|arg| crate::text::quote(arg.bytes())).collect::<Vec<_>>().join(" ")
    }
}
