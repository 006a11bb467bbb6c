//! The process on whose behalf askfirst judges: its directory, environment, ancestors and terminal.
//!
//! `main` makes the one [`Caller`] that describes this process, and everything below is handed it. No other code reads
//! the process's own environment or directory, so the same code can judge for another process.

pub mod fixed;

use std::cell::RefCell;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::call::{Context, Env, Input, Unreadable};
use crate::failure::Failure;
use crate::state::State;
use crate::state::membership::{AGENT, Conversation, Membership, RUN_ID};
use crate::sys::accounts::Directories;
use crate::sys::environment::Environment;
use crate::sys::paths;
use crate::sys::proc::{self, Process};
use crate::sys::process;
use crate::sys::terminal::{self, Terminal};

/// The variables in which agents tell their commands the id of the conversation.
const CONVERSATION_VARIABLES: [&str; 4] =
    ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "COPILOT_AGENT_SESSION_ID", "QWEN_CODE_SESSION_ID"];

/// The descriptors that a caller hands to its tool, such as stdin. Only a shim and a seal have any.
pub trait Descriptors {
    /// Reads the descriptor `number` without taking its bytes away from the tool.
    fn open(&self, number: i32) -> Result<Box<dyn Read>, Unreadable>;
    /// Whether the judge has found something to read in one of them.
    fn had_input(&self) -> bool;
    /// Returns why the tool can no longer get all of its input, if that has happened.
    fn failure(&self) -> Option<Failure>;
}

/// Everything that depends on who is calling. Its stdin and its stderr are ours, even if it is another process.
pub struct Caller {
    /// Its working directory, or `None` if that is gone.
    pub dir: Option<Rc<Path>>,
    pub env: Environment,
    /// Its home directory, and the standard directories below that. In a run they are the run's, apart from `data`.
    pub directories: Directories,
    /// Where its records, requests and snapshots are kept.
    pub state: State,
    pub pid: u32,
    /// The first of its ancestors.
    pub parent: u32,
    /// The descriptors that its tool will inherit, if we have them.
    pub descriptors: Option<Box<dyn Descriptors>>,
    /// The run that a hook's call or a pass has shown it to be in.
    pub joined: RefCell<Option<Membership>>,
}

impl Caller {
    /// Describes this process.
    pub fn current() -> Self {
        let env = fixed::with_those_of_run(Environment::current());
        let directories = fixed::directories(&env);
        Self {
            dir: process::current_dir().map(Rc::from),
            state: State::new(directories.state.as_deref(), env.get("TMPDIR").map(Path::new)),
            env,
            directories,
            pid: std::process::id(),
            parent: std::os::unix::process::parent_id(),
            descriptors: None,
            joined: RefCell::default(),
        }
    }

    /// Returns the directory that `~` means to the caller and its tools, whatever a run has fixed.
    pub fn own_home(&self) -> Option<&Path> {
        self.env.non_empty("HOME").map(Path::new).or(self.directories.home.as_deref())
    }

    /// Returns the run that it belongs to, if any.
    pub fn membership(&self) -> Option<Membership> {
        if let Some(joined) = &*self.joined.borrow() {
            return Some(joined.clone());
        }
        if let Some(run) = self.env.text(RUN_ID) {
            return Some(Membership { run: run.into(), agent: self.env.text(AGENT).unwrap_or_default().into() });
        }
        let conversation = CONVERSATION_VARIABLES.iter().find_map(|name| self.env.text(name))?;
        Conversation::load(&self.state, conversation).run_in(&paths::physical(self.dir.as_ref()?)).cloned()
    }

    /// Makes it a member of a run that its environment does not name.
    pub fn join(&self, membership: Membership) {
        self.joined.replace(Some(membership));
    }

    /// Returns the context that a command of the caller's runs in, with `stdin` as its input.
    pub fn context(&self, stdin: Input) -> Context {
        Context { cwd: self.dir.clone(), env: Env::new(self.env.clone()), stdin, ..Context::default() }
    }

    /// Returns its directory, or an error if that is gone.
    pub fn current_dir(&self) -> io::Result<PathBuf> {
        match &self.dir {
            Some(dir) => Ok(dir.to_path_buf()),
            None => Err(io::Error::other("the current directory is gone")),
        }
    }

    /// Makes `path` absolute, from the caller's directory. A slash at its end stays.
    pub fn absolute(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = path.as_ref();
        if path.is_absolute() {
            return process::absolute(path);
        }
        process::absolute(&self.current_dir()?.join(path))
    }

    /// Returns its parent, that one's parent, and so on. Each is looked up when it is asked for.
    pub fn ancestors(&self) -> impl Iterator<Item = Process> + use<> {
        proc::ancestors(self.parent)
    }

    /// Opens its terminal, if that is its stdin and it is in the foreground there.
    pub fn terminal(&self) -> Option<Terminal> {
        if self.is_this_process() { Terminal::foreground() } else { Terminal::of_process(self.pid) }
    }

    /// Whether it is this very process, and not one that a seal has stopped.
    pub fn is_this_process(&self) -> bool {
        self.pid == std::process::id()
    }

    /// Returns a name that tells its terminal from any other, if it has one.
    pub fn terminal_identity(&self) -> Option<String> {
        if self.is_this_process() {
            terminal::identity()
        } else {
            Some(proc::stat(self.pid)?.terminal_session?.to_string())
        }
    }

    /// Whether its stderr is a terminal.
    pub fn stderr_is_terminal(&self) -> bool {
        io::stderr().is_terminal()
    }

    /// Writes `text` to its stderr.
    pub fn tell(&self, text: &str) {
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// Returns the user that it runs for, as the journal names them.
    pub fn user_name(&self) -> String {
        let user_id = process::user_id();
        let mut names = ["SUDO_USER", "USER", "LOGNAME"].into_iter().filter_map(|variable| self.env.text(variable));
        match names.find(|name| !name.is_empty()) {
            Some(name) => format!("{name} (uid {user_id})"),
            None => format!("uid {user_id}"),
        }
    }
}
