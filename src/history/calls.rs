//! Logs the turns and the tool calls that a hook reports. Under a seal it tells the supervisor, which logs the calls.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::checkpoint::{Checkpoint, Look};
use super::databases::{self, Moment};
use crate::caller::Caller;
use crate::facts::files;
use crate::failure::Result;
use crate::log::{Author, Entry, Id, Notes, Run, Step, StepKind, ToolCall};
use crate::state::Bytes;
use crate::sys::{self, paths};
use crate::text::redact;
use crate::text::units::Time;

/// An agent is taken to report the end of a tool within this time.
const MOST_DELAY_OF_REPORT: Duration = Duration::from_millis(500);

/// How a tool changes files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Means {
    /// A shell runs a line that starts so.
    Line(String),
    /// The agent itself writes these paths.
    Edit(Vec<Bytes>),
    /// It is not known how. A server that the agent has started may do it.
    Other,
}

/// What a process in a sealed run tells its supervisor.
#[derive(Serialize, Deserialize)]
pub enum Message {
    Begin {
        call: ToolCall,
        command: String,
        means: Means,
    },
    /// What the call with this step loses goes into this snapshot, which the hook has taken for it.
    Join {
        step: Id,
        snapshot: Id,
    },
    End(ToolCall),
    /// A turn of this session is over, and so are its calls.
    EndOfTurn {
        session: String,
    },
    /// A prompt has been logged.
    NewTurn,
    /// The logs are about to be read.
    Settle,
}

/// What the supervisor responds.
#[derive(Default, Serialize, Deserialize)]
pub struct Response {
    /// The step that it has begun.
    pub step: Option<Id>,
    pub deleted: Deleted,
}

/// The files from before the run that have been deleted since the model was last told.
#[derive(Default, Serialize, Deserialize)]
pub struct Deleted {
    pub count: usize,
    /// The first few, and the snapshots that have them.
    pub paths: Vec<Bytes>,
    pub snapshots: Vec<Id>,
}

impl Message {
    /// Sends it, if this process is in a sealed run.
    pub fn send(&self) -> Option<Response> {
        serde_json::from_slice(&sys::tell_supervisor(&serde_json::to_vec(self).ok()?)?).ok()
    }
}

impl Means {
    /// Describes an edit of `files`. It may change each with its links resolved, and make the folders that this lacks.
    pub fn edit_of(files: impl Iterator<Item = PathBuf>) -> Self {
        let mut all = Vec::new();
        for file in files {
            let is_absent = |dir: &&Path| matches!(files::metadata(dir), Ok(None));
            let target = paths::physical_by_steps(&file);
            all.extend(target.ancestors().skip(1).take_while(is_absent).map(Bytes::from));
            all.extend([paths::entry(&file), target].map(Bytes::from));
        }
        all.sort();
        all.dedup();
        Self::Edit(all)
    }
}

/// Opens a checkpoint for a hook of `run`. From now on the hook tells which changes are the agent's.
fn open<'a>(caller: &'a Caller, run: &Run) -> Result<Checkpoint<'a>> {
    let mut checkpoint = Checkpoint::open(caller, run.log.clone())?;
    checkpoint.end_steps(|step| {
        if step.run == Some(run.id()) && step.kind == StepKind::RestOfRun { Some(step.author) } else { None }
    });
    Ok(checkpoint)
}

/// Returns whose work it is that has been found since `call` began, if its end was never reported.
fn author_of_unreported(call: &ToolCall) -> Author {
    // Such a call has been denied.
    if call.is_reported { Author::Other } else { Author::Unknown }
}

/// Begins the step for `call`, and returns its id.
pub fn begin(caller: &Caller, run: &Run, call: ToolCall, command: String, means: Means) -> Result<Id> {
    let message = Message::Begin { call: call.clone(), command: command.clone(), means: means.clone() };
    if let Some(step) = message.send().and_then(|response| response.step) {
        return Ok(step);
    }
    if !matches!(means, Means::Edit(_)) {
        databases::catch_up(caller, &run.log, Moment::BetweenSteps);
    }
    let mut checkpoint = open(caller, run)?;
    // An agent that gives its calls no ids makes one at a time.
    checkpoint.end_steps(|step| {
        step.tool_call().filter(|open| open.session == call.session && !open.has_id).map(author_of_unreported)
    });
    let (kind, paths) = match means {
        Means::Edit(paths) => (StepKind::Edit(call), paths),
        Means::Line(_) | Means::Other => (StepKind::Tool(call), Vec::new()),
    };
    if matches!(kind, StepKind::Tool(_)) || checkpoint.needs_look() {
        checkpoint.look(Look::ForChanges)?;
    }
    let step = Step::new(kind, Author::Agent, Some(run.id()), command);
    let id = step.id;
    checkpoint.begin(&run.log, step, &paths);
    checkpoint.finish()?;
    Ok(id)
}

/// Ends the step for `call`, if one is open. The tool `took` so long. Under a seal it returns the older files that are gone.
pub fn end(caller: &Caller, run: &Run, call: &ToolCall, took: Option<Duration>) -> Result<Deleted> {
    if let Some(response) = Message::End(call.clone()).send() {
        return Ok(response.deleted);
    }
    let began = took.and_then(|took| SystemTime::now().checked_sub(took + MOST_DELAY_OF_REPORT));
    let is_it = |step: &Step| step.tool_call().is_some_and(|open| open.is_same(call));
    let open_steps = Notes::of(&caller.state, run.workspace()).map(|notes| notes.open_steps).unwrap_or_default();
    if let Some((step, _)) = open_steps.iter().find(|(step, _)| is_it(step)) {
        if step.is_found_by_checkpoints() {
            databases::catch_up(caller, &run.log, Moment::EndOf(step.id));
        }
        let mut checkpoint = open(caller, run)?;
        checkpoint.end_steps(|step| if is_it(step) { Some(Author::Agent) } else { None });
        if let Some(began) = began {
            checkpoint.note_wait(step.id, Time(began));
        }
        if checkpoint.needs_look() {
            checkpoint.look(Look::ForChanges)?;
        }
        checkpoint.finish()?;
    }
    Ok(Deleted::default())
}

/// Notes that a turn of `session` begins with `prompt`, or that one ends.
pub fn note_turn(caller: &Caller, run: &Run, session: &str, prompt: Option<String>) -> Result<()> {
    if (Message::EndOfTurn { session: session.into() }).send().is_none() {
        databases::catch_up(caller, &run.log, Moment::BetweenSteps);
    }
    let looked = open(caller, run).and_then(|mut checkpoint| {
        checkpoint.end_steps(|step| step.tool_call().filter(|open| open.session == session).map(author_of_unreported));
        checkpoint.look(Look::ForChanges)?;
        checkpoint.finish()
    });
    // The prompt counts even if the workspace cannot be looked at.
    let time = Id::next();
    match prompt {
        Some(text) => {
            run.log.append([Entry::Prompt { time, text }])?;
            Message::NewTurn.send();
        }
        None => run.log.append([Entry::Stopped { time }])?,
    }
    looked
}

/// Passes on `outcome`. If that is a failure to follow a tool call, every way back in `run` says so from now on.
pub fn noting_failure<T>(run: &Run, outcome: Result<T>) -> Result<T> {
    if let Err(failure) = &outcome {
        run.log.append([Entry::Missed {
            step: run.id(),
            text: redact(format!("what one tool call has changed ({failure})")),
        }])?;
    }
    outcome
}
