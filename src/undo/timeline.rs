//! Tells the course of a run as people read it: its prompts, its steps, what others have changed, and what was refused.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::course::{self, Course, TakenBack};
use super::diff::files_of_step;
use super::file_diff::{ChangedFile, Differ, FileDiff};
use crate::caller::Caller;
use crate::failure::Result;
use crate::history::contents::Contents;
use crate::journal::{Authority, Event, JournalReader, Outcome, Record};
use crate::log::{Author, Change, Changed, Id, Log, RefChange, Run, Step, Story, Wanted};
use crate::text::units::Time;

/// The lines are counted for this many files of each step.
pub const MOST_COUNTED: usize = 5;

/// The moments of one run, newest first.
pub struct Timeline {
    pub run: Run,
    pub moments: Vec<Moment>,
    /// The time and the text of each prompt.
    pub prompts: BTreeMap<Id, String>,
}

/// One thing that has happened.
pub struct Moment {
    pub time: Id,
    /// The time of the prompt that it follows.
    pub turn: Option<Id>,
    pub what: Happening,
}

pub enum Happening {
    Step(Box<TimelineStep>),
    /// This command was refused, this many times in a row.
    Refusal {
        command: String,
        times: usize,
    },
    /// This command has run, and changed nothing that the history has. It may have changed something elsewhere.
    Ran {
        step: Id,
        command: String,
    },
}

/// A step that has changed something.
pub struct TimelineStep {
    pub step: Step,
    pub log: Log,
    pub by: Author,
    pub files: Vec<ChangedFile>,
    /// The diffs of the first files, without their hunks.
    pub counted: Vec<FileDiff>,
    pub refs: Vec<RefChange>,
    /// How many paths it has changed in git's index.
    pub staged: usize,
    pub is_taken_back: bool,
}

impl Timeline {
    /// Tells `course`, without counting any lines.
    pub fn of(caller: &Caller, mut course: Course) -> Result<Self> {
        let mut by_step: BTreeMap<Id, Vec<Change>> = BTreeMap::new();
        for change in std::mem::take(&mut course.story.changes) {
            by_step.entry(change.step).or_default().push(change);
        }
        let taken_back = TakenBack::of(&course.story.steps);
        let (end, contents) = (end_of(&course), Contents::open(caller));
        let mut moments = Vec::new();
        for (id, changes) in by_step {
            let (record, by) = (&course.story.steps[&id], course.author(id));
            let time = if record.step.command.is_empty() { changes[0].time } else { id };
            let takes_back_own = record
                .step
                .undo()
                .is_some_and(|undo| undo.steps.iter().any(|step| course.story.steps.contains_key(step)));
            if record.step.run != Some(course.run.id()) && end.is_some_and(|end| time > end) && !takes_back_own {
                continue;
            }
            let refs = course::moved_refs(changes.iter());
            let staged = changes.iter().filter(|change| matches!(change.what, Changed::GitIndex(_))).count();
            let is_taken_back = changes.iter().any(|change| taken_back.has(change));
            let files = files_of_step(&contents, changes, by);
            if !files.is_empty() || !refs.is_empty() || staged > 0 {
                let (step, log) = (record.step.clone(), course.story.logs[record.log].clone());
                let step = TimelineStep { step, log, by, files, counted: Vec::new(), refs, staged, is_taken_back };
                moments.push((time, Happening::Step(step.into())));
            }
        }
        let told = BTreeSet::from_iter(moments.iter().map(|(time, _)| *time));
        moments.extend(from_journal(caller, &course.run, &told)?);
        moments.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        let mut moments = Vec::from_iter(moments.into_iter().map(|(time, what)| Moment {
            time,
            turn: course.prompt_at(time).map(|(time, _)| time),
            what,
        }));
        moments.dedup_by(|earlier, later| match (&earlier.what, &mut later.what) {
            (Happening::Refusal { command, .. }, Happening::Refusal { command: same, times })
                if command == same && earlier.turn == later.turn =>
            {
                *times += 1;
                true
            }
            _ => false,
        });
        let own =
            course.story.prompts.iter().filter(|(_, (log, _))| course.story.logs[*log].path == course.run.log.path);
        Ok(Self { prompts: own.map(|(time, (_, text))| (*time, text.clone())).collect(), run: course.run, moments })
    }

    /// Counts the lines of the first files of the `most` newest steps.
    pub fn count_lines(&mut self, caller: &Caller, most: usize) -> Result<()> {
        let steps = self
            .moments
            .iter_mut()
            .filter_map(|moment| if let Happening::Step(step) = &mut moment.what { Some(step) } else { None });
        let mut steps = Vec::from_iter(steps.take(most));
        let as_change = |file: &ChangedFile| {
            let what =
                Changed::Path { path: file.path.clone(), before: file.before.clone(), after: file.after.clone() };
            Change { step: self.run.id(), time: self.run.id(), what }
        };
        let mut changes =
            Vec::from_iter(steps.iter().flat_map(|step| step.files.iter().take(MOST_COUNTED)).map(as_change));
        // Only numbers are shown, so no copy of a secret need be known.
        let differ = Differ::plain(caller);
        differ.contents.fetch_from_git(caller, &mut changes)?;
        let mut fetched = changes.into_iter().map(|change| change.what);
        for step in &mut steps {
            for file in step.files.iter_mut().take(MOST_COUNTED) {
                if let Some(Changed::Path { before, after, .. }) = fetched.next() {
                    (file.before, file.after) = (before, after);
                }
                step.counted.push(FileDiff { hunks: String::new(), ..differ.compare(file) });
            }
        }
        Ok(())
    }
}

/// Returns when the first run began that came after all of this one. What follows is that run's story.
fn end_of(course: &Course) -> Option<Id> {
    let own = course
        .story
        .steps
        .values()
        .filter(|record| record.step.run == Some(course.run.id()) && record.step.undo().is_none());
    let last = own.map(|record| record.step.id).max().unwrap_or(course.run.id());
    course.story.logs.iter().filter_map(Log::run).map(|run| run.id()).filter(|id| *id > last).min()
}

/// Lists what was refused in `run`, without the questions that got a yes in the agent's own prompt. It also lists what
/// has run after a yes or with nothing to keep, unless its step is among those `told`.
fn from_journal(caller: &Caller, run: &Run, told: &BTreeSet<Id>) -> Result<Vec<(Id, Happening)>> {
    let mut moments = Vec::new();
    let mut reader = JournalReader::since(caller, run.id().time())?;
    let id = Some(run.id().to_string());
    while let Some(Record { time, event, verdict, command, run, step, authority, .. }) = reader.next_record()? {
        let is_its_refusal =
            |(_, what): &(Id, Happening)| matches!(what, Happening::Refusal { command: same, .. } if *same == command);
        match event {
            _ if run != id => {}
            Event::Refusal => moments.push((time.into(), Happening::Refusal { command, times: 1 })),
            Event::Answer if authority == Some(Authority::AgentPrompt) => {
                if let Some(place) = moments.iter().rposition(is_its_refusal) {
                    moments.remove(place);
                }
            }
            Event::Snapshot if authority == Some(Authority::Rule) => {}
            Event::Run | Event::Snapshot if verdict == Outcome::Ran => {
                let untold = step.filter(|step| !told.contains(step));
                moments.extend(untold.map(|step| (time.into(), Happening::Ran { step, command })));
            }
            _ => {}
        }
    }
    Ok(moments)
}

/// Returns the files that a person has put back in `workspace` since `time`.
pub fn put_back_since(caller: &Caller, workspace: &Path, time: Time) -> Result<BTreeSet<PathBuf>> {
    let logs = Log::written_since(&caller.state, time)?.flatten().filter(|log| log.workspace() == workspace);
    let is_by_person = |step: &Step| step.undo().is_some() && step.author == Author::Other && step.id.time() > time;
    let Story { steps, mut changes, .. } = Story::read(logs, Wanted { changes: &is_by_person, ..Wanted::OUTLINE })?;
    changes.retain(|change| steps[&change.step].ended.is_some());
    Ok(files_of_step(&Contents::open(caller), changes, Author::Other)
        .into_iter()
        .map(|file| file.path.path().into())
        .collect())
}
