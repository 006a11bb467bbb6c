//! One invocation of a program, as a shim receives it or as a line of shell would make it.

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
    pub fn shown(&self) -> String {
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

/// Changes to our own environment that a call runs under.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Env {
    pub cleared: bool,
    pub changes: Rc<BTreeMap<String, Option<Arg>>>,
}

impl Env {
    pub fn get(&self, name: &str) -> Option<Arg> {
        match self.changes.get(name) {
            Some(value) => value.clone(),
            None if self.cleared => None,
            None => std::env::var_os(name).map(Arg),
        }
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
    pub fn here(stdin: Input) -> Self {
        Self { cwd: std::env::current_dir().ok().map(Rc::from), stdin, ..Self::default() }
    }

    /// The same input, on another machine.
    pub fn elsewhere(&self) -> Self {
        let env = Env { cleared: true, ..Env::default() };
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
