//! The steps of a sealed run that are under way, and which of them a command's change belongs to.
//!
//! A hook says when a tool call begins and ends. All else that a command changes is a step of its own.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::command::{Life, PAUSE, SealedCommand};
use super::wrapping;
use crate::history::calls::Means;
use crate::log::{Author, Id, Step, StepKind, ToolCall};
use crate::sys::proc::{self, Mark};
use crate::text::{redact, shorten};

const MOST_SHOWN: usize = 1000;

/// What ends a step.
enum Ending {
    /// The hook's report of this call. `is_matched` says that a command has its line in its words.
    Report {
        call: ToolCall,
        means: Means,
        began: Instant,
        is_matched: bool,
    },
    /// The exit of this process.
    Exit(u32),
    Pause,
    /// It is over, apart from the files that are still being written.
    Over,
}

/// One step whose end has not been logged.
pub struct OpenStep {
    pub step: Step,
    /// Its beginning is logged with its first change.
    pub is_logged: bool,
    pub dir: PathBuf,
    pub snapshot: Option<Id>,
    pub kept_bytes: u64,
    /// What has been logged as missed for it.
    pub missed: HashSet<String>,
    /// What changes in the project's databases until its end is its work.
    pub visits_databases: bool,
    last_change: Instant,
    ending: Ending,
}

/// All such steps.
pub struct Steps {
    pub open: BTreeMap<Id, OpenStep>,
    /// A hook has reported the end of a turn, and no prompt since.
    pub is_between_turns: bool,
    /// A hook has reported a prompt.
    has_turns: bool,
    /// These steps have ended with nothing to log. A command that goes on in the background takes its own up again.
    pub unused: HashSet<Id>,
    run: Option<Id>,
    supervisor: Option<Mark>,
}

impl OpenStep {
    pub fn is_over(&self) -> bool {
        matches!(self.ending, Ending::Over)
    }

    fn edits(&self, path: &Path) -> bool {
        matches!(&self.ending, Ending::Report { means: Means::Edit(paths), .. } if paths.iter().any(|edited| edited.path() == path))
    }

    /// Whether it is a tool call under way. The end of any other has to be looked for, since nobody will report it.
    pub fn is_call(&self) -> bool {
        matches!(self.ending, Ending::Report { .. })
    }
}

impl Steps {
    pub fn new(run: Option<Id>) -> Self {
        Self {
            open: BTreeMap::new(),
            is_between_turns: false,
            has_turns: false,
            unused: HashSet::new(),
            run,
            supervisor: Mark::of(std::process::id()),
        }
    }

    fn new_step(&self, author: Author, command: String) -> Step {
        Step { watcher: self.supervisor.clone(), ..Step::new(StepKind::Sealed, author, self.run, command) }
    }

    fn begin(&mut self, step: Step, ending: Ending) -> Id {
        let id = step.id;
        let open = OpenStep {
            step,
            is_logged: false,
            dir: PathBuf::new(),
            snapshot: None,
            kept_bytes: 0,
            missed: HashSet::new(),
            visits_databases: false,
            last_change: Instant::now(),
            ending,
        };
        self.open.insert(id, open);
        id
    }

    /// Begins the step of a tool call.
    pub fn begin_call(&mut self, call: ToolCall, command: String, means: Means) -> Id {
        // An agent that gives its calls no ids makes one at a time.
        self.end_calls(|open| open.session == call.session && !open.has_id);
        self.begin(
            self.new_step(Author::Agent, command),
            Ending::Report { call, means, began: Instant::now(), is_matched: false },
        )
    }

    /// Begins a further step for the command of `step`.
    pub fn go_on_with(&mut self, step: Id) -> Option<Id> {
        let Step { author, command, .. } = self.open.get(&step)?.step.clone();
        Some(self.begin(self.new_step(author, command), Ending::Pause))
    }

    /// Whether `step`, in which `command` turns to a database, has yet to claim what changes there. A server's does not.
    pub fn may_own_databases(&mut self, step: Id, command: &SealedCommand) -> bool {
        let Some(open) = self.open.get_mut(&step).filter(|open| !open.visits_databases) else { return false };
        // The run's own program is not done with them when it pauses.
        if command.life == Life::Run && !self.has_turns {
            open.ending = Ending::Exit(command.leader);
        }
        match open.ending {
            Ending::Exit(_) => !self.has_turns || !command.is_server_of_agent(),
            Ending::Report { .. } => true,
            Ending::Pause | Ending::Over => false,
        }
    }

    /// Whether a tool call that names `path` is under way.
    pub fn is_being_edited(&self, path: &Path) -> bool {
        self.open.values().any(|open| open.edits(path))
    }

    /// Ends the tool calls that `pick` accepts.
    pub fn end_calls(&mut self, pick: impl Fn(&ToolCall) -> bool) {
        for open in
            self.open.values_mut().filter(|open| matches!(&open.ending, Ending::Report { call, .. } if pick(call)))
        {
            open.ending = Ending::Over;
        }
    }

    /// Notes that a turn begins. What a server does from now on is a further step.
    pub fn begin_turn(&mut self) {
        (self.has_turns, self.is_between_turns) = (true, false);
        for open in self.open.values_mut().filter(|open| !open.is_call()) {
            open.ending = Ending::Over;
        }
    }

    /// Ends the steps whose command has exited or paused. With `all`, it ends every one.
    pub fn end_commands(&mut self, all: bool) {
        for open in self.open.values_mut() {
            let has_ended = match open.ending {
                Ending::Exit(leader) => !proc::exists(leader),
                Ending::Pause => open.last_change.elapsed() > PAUSE,
                Ending::Report { .. } | Ending::Over => false,
            };
            if all || has_ended {
                open.ending = Ending::Over;
            }
        }
    }

    /// Finds the tool call that has started `command`, which is new.
    pub fn claim(&mut self, command: &mut SealedCommand) {
        let mut lines = Vec::new();
        for open in self.open.values_mut() {
            if let Ending::Report { means: Means::Line(line), is_matched, .. } = &mut open.ending {
                lines.push((line, is_matched, &open.step));
            }
        }
        command.is_of_line = !lines.is_empty();
        let text =
            if lines.is_empty() { String::new() } else { command.argv.join(" ".as_ref()).to_string_lossy().into() };
        // Of two calls with the same line, each starts its own command.
        let having = lines.into_iter().filter(|(line, ..)| wrapping::has_line(&text, line));
        if let Some((_, is_matched, step)) = having.max_by_key(|(line, is_matched, _)| (line.len(), !**is_matched)) {
            *is_matched = true;
            command.call = Some((step.id, step.command.clone()));
        } else if self.is_between_turns
            && command.argv.last().is_some_and(|text| wrapping::is_wrapped(&text.to_string_lossy()))
        {
            // The agent runs a line that no tool call has asked for, so a person has typed it.
            command.author = Author::Other;
        }
    }

    /// Returns a step for it, if it is only a server's bookkeeping that `command` changes `path` in the hidden `folder`.
    ///
    /// That is no work of the agent's. Such a folder shows itself when the server writes there for no tool call.
    pub fn of_bookkeeping(&mut self, command: &mut SealedCommand, path: &Path, folder: &Path) -> Option<Id> {
        if !command.is_server_of_agent() {
            return None;
        }
        if !command.own_folders.iter().any(|own| own == folder) {
            if self.call_for(command, path).is_some() {
                return None;
            }
            command.own_folders.push(folder.into());
        }
        if !self.has_turns {
            return None;
        }
        let text = shown(command);
        let is_it =
            |open: &&mut OpenStep| open.step.author == Author::Other && open.step.command == text && !open.is_over();
        match self.open.values_mut().find(is_it) {
            Some(open) => {
                open.last_change = Instant::now();
                Some(open.step.id)
            }
            None => Some(self.begin(self.new_step(Author::Other, text), Ending::Pause)),
        }
    }

    /// Returns the step to which it belongs that `command` changes `path`, and begins it if need be.
    pub fn of(&mut self, command: &mut SealedCommand, path: &Path) -> Id {
        let is_under_way = |id: &Id| self.open.get(id).is_some_and(|open| !open.is_over());
        let own_call = command.call.as_ref().map(|(id, _)| *id).filter(is_under_way);
        let id = match own_call.or_else(|| self.call_for(command, path)).or(command.step.filter(is_under_way)) {
            Some(id) => id,
            None => {
                // What goes on after its line is over is a server, or the like.
                let is_one_line = command.life == Life::Line
                    && command.call.is_none()
                    && command.step.is_none()
                    && proc::exists(command.leader);
                let text = command.call.as_ref().map_or_else(|| shown(command), |(_, text)| text.clone());
                let mut step = self.new_step(command.author, text);
                // What a command first does in the background belongs to the turn that has started it.
                if let Some((id, _)) = &command.call
                    && self.unused.remove(id)
                {
                    step.id = *id;
                }
                *command
                    .step
                    .insert(self.begin(step, if is_one_line { Ending::Exit(command.leader) } else { Ending::Pause }))
            }
        };
        if let Some(open) = self.open.get_mut(&id) {
            open.last_change = Instant::now();
            if !open.is_logged {
                open.dir = command.dir.clone().unwrap_or_default();
            }
        }
        id
    }

    /// Finds the newest tool call that accounts for a change of `path` by `command`, which no line has matched.
    fn call_for(&self, command: &SealedCommand, path: &Path) -> Option<Id> {
        let accounts_for_it = |open: &&OpenStep| match &open.ending {
            // An edit tool may write a file beside its target, and then rename that.
            Ending::Report { means: Means::Edit(paths), .. } => {
                command.life == Life::Agent && paths.iter().any(|edited| edited.path().parent() == path.parent())
            }
            Ending::Report { means: Means::Line(_), began, is_matched, .. } => {
                !is_matched
                    && command.call.is_none()
                    && command.life != Life::Agent
                    && (command.started > *began || command.life == Life::Shell)
            }
            Ending::Report { means: Means::Other, .. } => !command.is_of_line && command.life != Life::Shell,
            Ending::Exit(_) | Ending::Pause | Ending::Over => false,
        };
        self.open.values().filter(accounts_for_it).max_by_key(|open| open.edits(path)).map(|open| open.step.id)
    }
}

fn shown(command: &SealedCommand) -> String {
    shorten(&redact(shorten(&command.text(), 16 * MOST_SHOWN)), MOST_SHOWN)
}
