//! One command of a sealed run: a line of the agent's, with all that it starts.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::wrapping;
use crate::call::{Arg, Call, Context};
use crate::judge::touches::Concern;
use crate::log::{Author, Id};
use crate::policy::names;
use crate::text::listed;
use crate::tools::shells::{self, ShellSource};

/// After a pause this long, a process that lives for the whole run is taken to be doing something else.
pub const PAUSE: Duration = Duration::from_secs(1);

/// Says how long a command lives, and so how much of what it did earlier still counts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Life {
    /// It is one line.
    Line,
    /// It is the run's own program or a server, and starts afresh after each pause.
    Run,
    /// It is a shell that reads one line after another.
    Shell,
    /// It is the agent, each of whose writes may be another edit.
    Agent,
}

/// What one command is, and what it has done so far.
pub struct SealedCommand {
    /// The first words that it was started with.
    pub argv: Vec<OsString>,
    pub life: Life,
    pub author: Author,
    /// The process that has begun it.
    pub leader: u32,
    pub started: Instant,
    /// The directory that it was in when it first touched a file. Most commands touch none, and are not asked.
    pub dir: Option<PathBuf>,
    /// The step of the tool call that has started it, with that call's command.
    pub call: Option<(Id, String)>,
    /// A hook had reported some line when it started, so it is no server of the agent's own.
    pub is_of_line: bool,
    /// The step of its own that it has last had, for what no tool call accounts for.
    pub step: Option<Id>,
    /// The hidden folders of the home directory in which it has written of its own accord, if it is a server of the agent's.
    pub own_folders: Vec<PathBuf>,
    /// Those of its processes that have turned to one of the project's databases.
    pub visitors: HashSet<u32>,
    last_call: Instant,
    pub deleted_outside: usize,
    /// The guard's answers that hold for the rest of the command.
    pub answers: HashMap<Concern, Ruling>,
}

/// What the guard has said about a call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ruling {
    Allowed,
    /// The yes is for one file or one connection, and not for the rest of the command.
    AllowedOnce,
    Refused,
}

impl SealedCommand {
    /// Begins a command in the process `leader`.
    pub fn new(argv: Vec<OsString>, life: Life, leader: u32) -> Self {
        let now = Instant::now();
        Self {
            argv,
            life,
            author: Author::Agent,
            leader,
            started: now,
            dir: None,
            call: None,
            is_of_line: false,
            step: None,
            own_folders: Vec::new(),
            visitors: HashSet::new(),
            last_call: now,
            deleted_outside: 0,
            answers: HashMap::new(),
        }
    }

    /// Whether the agent has started it for no line, as it starts an MCP server.
    pub fn is_server_of_agent(&self) -> bool {
        self.life == Life::Line && !self.is_of_line && self.author == Author::Agent
    }

    /// Takes note that it touches a file.
    pub fn note_call(&mut self) {
        if self.life != Life::Line && self.last_call.elapsed() > PAUSE {
            self.deleted_outside = 0;
            self.answers.clear();
        }
        self.last_call = Instant::now();
    }

    /// Returns the line that its shell runs, as the model wrote it, or else its words.
    pub fn text(&self) -> String {
        if self.life == Life::Agent {
            return "the agent's own tools".into();
        }
        match self.shell_text() {
            Some(text) => wrapping::line_in(&text),
            None => self.as_call().map(|call| call.rendered()).unwrap_or_default(),
        }
    }

    /// Returns its words, without what the agent has wrapped around the model's line.
    pub fn unwrapped_argv(&self) -> Vec<OsString> {
        let (Some(shell), Some(text)) = (self.argv.first(), self.shell_text()) else { return self.argv.clone() };
        match wrapping::line_in(&text) {
            line if line == text.trim() => self.argv.clone(),
            line => vec![shell.clone(), "-c".into(), line.into()],
        }
    }

    fn as_call(&self) -> Option<Call> {
        Call::new(self.argv.iter().map(Arg::from).collect(), Context::default())
    }

    /// Returns what its shell was given to run, if it is a shell.
    fn shell_text(&self) -> Option<String> {
        let call = self.as_call().filter(|call| listed(names::SHELLS, call.program()))?;
        let ShellSource::Text(text, _) = shells::source(call.args()) else { return None };
        Some(text.display())
    }
}
