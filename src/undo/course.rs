//! The course of a run: all that has happened in its workspace since it began, whoever did it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::caller::Caller;
use crate::database::{self, DatabasesSeen, sqlite};
use crate::facts::content::disposable::{self, Folder};
use crate::facts::{files, walk};
use crate::failure::Result;
use crate::history::{checkpoint, find};
use crate::log::{
    Author, Change, Changed, Data, Id, Log, Notes, RefChange, Run, Step, StepKind, Story, UndoHeader, Wanted,
};
use crate::log::{Stamp, Why};
use crate::report::gaps::name_in;
use crate::text::count;

/// The steps and the changes of one run, and those of others beside it.
pub struct Course {
    pub run: Run,
    pub story: Story,
    /// Each sentence says why it may lack one of the run's own changes.
    pub doubts: Vec<String>,
    /// The same for a change of anybody else's.
    pub doubts_about_others: Vec<String>,
    /// Each sentence names a database that is not kept, and that is not known to have changed.
    pub not_covered: Vec<String>,
    /// Each says what a step could not keep, and comes with that step.
    pub missed: Vec<(Id, String)>,
}

impl Course {
    /// Logs what has changed since the last checkpoint, and reads the course of `run`.
    pub fn read(caller: &Caller, run: &Run) -> Result<Self> {
        let caught_up = checkpoint::catch_up(caller, run.workspace());
        let mut course = Self::as_logged(caller, run)?;
        let mut doubts =
            Vec::from_iter(caught_up.err().map(|failure| format!("The latest changes are not known: {failure}.")));
        if Notes::of(&caller.state, run.workspace()).is_none_or(|notes| notes.since > run.id()) {
            doubts.push("The checkpoint of the workspace was lost, so some changes are not known.".into());
        }
        let databases = DatabasesSeen::of(&caller.state, run.workspace());
        for (name, gap) in databases.iter().flat_map(DatabasesSeen::gaps) {
            let cause = gap.cause.trim_end_matches('.');
            if gap.run == Some(run.id()) {
                course.doubts.push(format!("{name} may have changed, and is not kept as it is now: {cause}."));
            } else {
                course.not_covered.push(format!("Not covered: {name}: {cause}."));
            }
        }
        // A seal logs the run's own changes as they happen.
        if run.header.sealed {
            course.doubts_about_others.extend(doubts)
        } else {
            course.doubts.extend(doubts)
        }
        Ok(course)
    }

    /// Reads the course of `run` as far as it has been logged.
    pub fn as_logged(caller: &Caller, run: &Run) -> Result<Self> {
        let mut story = Story::read(find::logs_since(caller, run)?, Wanted::CHANGES)?;
        let Story { steps, changes, .. } = &mut story;
        changes.retain(|change| {
            let step = &steps[&change.step].step;
            let path = change.what.path();
            let is_here =
                (path.starts_with(run.workspace()) || database::is_name(path)) && step.kind != StepKind::Migrated;
            let is_agents = step.run == Some(run.id()) && step.author != Author::Other;
            change.time > run.id() && (is_agents || is_here || step.undo().is_some())
        });
        tidy(changes);
        drop_mount_points(changes);
        let mut doubts = Vec::new();
        if story.damaged > 0 {
            doubts.push(format!(
                "The history has {}, so a version may not be the first.",
                count(story.damaged, "damaged line")
            ));
        }
        let is_own = |step: &Id| {
            *step == run.id() || story.steps.get(step).is_some_and(|record| record.step.run == Some(run.id()))
        };
        let missed = story.missed.iter().filter(|(step, _)| is_own(step));
        let missed = missed.map(|(step, text)| (*step, format!("Not kept: {text}."))).collect();
        if story.purged.iter().any(|step| step.run == Some(run.id()) && step.kind != StepKind::Copy) {
            doubts.push("A step of this run has been purged, so its changes stay.".into());
        }
        let is_own_log = |log: &usize| story.logs[*log].path == run.log.path;
        let mut doubts_about_others = Vec::new();
        if story.logs_with_gap.iter().any(is_own_log) {
            doubts_about_others.push("A part of what has happened since the run began has been pruned.".into());
        }
        Ok(Self { run: run.clone(), story, doubts, doubts_about_others, not_covered: Vec::new(), missed })
    }

    /// Returns a sentence about each folder that checkpoints have left out, and in which something has changed since `time`.
    pub fn changed_unseen(&self, time: Id) -> Vec<String> {
        let earliest = files::earliest_file_time(time.time().0);
        let has_changed = |dir: &Path| {
            let mut has_changed = false;
            let is_all = walk::visit(dir, walk::MOST_PATHS, &mut |_, metadata| {
                has_changed |= Stamp::of(metadata).changed >= earliest;
                !has_changed
            });
            has_changed || !is_all.unwrap_or(false)
        };
        // A folder that a step has added, removed or moved is among the changes.
        let is_known = |dir: &Path| self.story.changes.iter().any(|change| change.what.path() == dir);
        let left_out =
            self.story.left_out_in(&self.run.log).filter(|(_, why)| matches!(why, Why::TooManyFiles | Why::OverTime));
        let changed =
            left_out.filter(|(dir, _)| !self.run.header.sealed && dir.is_dir() && !is_known(dir) && has_changed(dir));
        changed
            .map(|(dir, _)| {
                format!("Something has changed in {}, which no checkpoint covers.", name_in(self.run.workspace(), dir))
            })
            .collect()
    }

    /// Returns a sentence about each thing that was not kept at `time` or later, or at a time that is not known.
    pub fn missed_since(&self, time: Id) -> Vec<String> {
        let missed = self.missed.iter().filter(|(step, _)| *step >= time || *step == self.run.id());
        missed.map(|(_, sentence)| sentence.clone()).collect()
    }

    pub fn step(&self, id: Id) -> &Step {
        &self.story.steps[&id].step
    }

    /// Returns who has made the changes of the step `id`. Another run's agent is one of the others.
    pub fn author(&self, id: Id) -> Author {
        let step = self.step(id);
        if step.run == Some(self.run.id()) { step.author } else { Author::Other }
    }

    /// Whether a way back takes the step `id` for the agent's work. An undo of steps only cancels those.
    pub fn is_agents(&self, id: Id) -> bool {
        self.author(id) != Author::Other && self.step(id).undo().is_none_or(|undo| undo.steps.is_empty())
    }

    /// Returns the prompt of this run that was the latest at `time`, with its own time.
    pub fn prompt_at(&self, time: Id) -> Option<(Id, &str)> {
        let mut earlier = self.story.prompts.range(..=time).rev();
        earlier
            .find(|(_, (log, _))| self.story.logs[*log].path == self.run.log.path)
            .map(|(time, (_, text))| (*time, text.as_str()))
    }

    /// Lists the steps in the run's own log that `RUN.N` counts, oldest first.
    pub fn numbered_steps(story: &Story, log: &Log) -> Vec<Id> {
        let own = story.steps.values().filter(|record| story.logs[record.log].path == log.path);
        own.filter(|record| !matches!(record.step.kind, StepKind::Copy | StepKind::Between | StepKind::Undo(_)))
            .map(|record| record.step.id)
            .collect()
    }
}

/// Gives each version that was only noted the content that the next change has kept of it. It also takes out what was
/// added to a folder before that showed itself to be a cache, as a virtual environment does.
pub(super) fn tidy(changes: &mut Vec<Change>) {
    let mut lacking: HashMap<&OsStr, usize> = HashMap::new();
    let mut found = Vec::new();
    for (place, change) in changes.iter().enumerate() {
        let Changed::Path { path, before, after } = &change.what else { continue };
        if let (Some(earlier), Some(before)) = (lacking.remove(path.path().as_os_str()), before)
            && matches!(before.data(), Some(Data::Stored(_) | Data::InGit(_)))
        {
            found.push((earlier, before.clone()));
        }
        if after.as_ref().is_some_and(|after| matches!(after.data(), Some(Data::NotKept(_)))) {
            lacking.insert(path.path().as_os_str(), place);
        }
    }
    for (place, kept) in found {
        if let Changed::Path { after: Some(after), .. } = &mut changes[place].what
            && after.looks_like(&kept)
        {
            after.content = kept.content;
        }
    }

    let is_new_cache = |change: &&Change| matches!(&change.what, Changed::Path { path, before: None, after: Some(after) } if after.is_folder() && disposable::folder(path.path()) == Some(Folder::Cache));
    let caches: HashMap<Box<Path>, Id> =
        changes.iter().filter(is_new_cache).map(|change| (change.what.path().into(), change.time)).collect();
    if !caches.is_empty() {
        let is_in_cache = |change: &Change, dir: &Path| caches.get(dir).is_some_and(|made| *made <= change.time);
        changes.retain(|change| !change.what.path().ancestors().any(|dir| is_in_cache(change, dir)));
    }
}

/// Takes out each hidden folder that has come and gone with nothing in it. A sandbox makes those to mount over them.
fn drop_mount_points(changes: &mut Vec<Change>) {
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    // For each folder that a change has made, whether it is gone again.
    let mut made: HashMap<&Path, bool> = HashMap::new();
    let mut in_use = HashSet::new();
    for change in changes.iter() {
        let path = change.what.path();
        in_use.extend(path.parent());
        match &change.what {
            Changed::Path { before: None, after: Some(after), .. } if after.is_folder() && is_hidden(path) => {
                made.insert(path, false);
            }
            Changed::Path { after: None, .. } if made.contains_key(path) => drop(made.insert(path, true)),
            _ if is_hidden(path) => drop(in_use.insert(path)),
            _ => {}
        }
    }
    made.retain(|path, is_gone| *is_gone && !in_use.contains(path));
    let mount_points = HashSet::<PathBuf>::from_iter(made.into_keys().map(PathBuf::from));
    changes.retain(|change| !mount_points.contains(change.what.path()));
}

/// Knows which steps have been taken back.
pub struct TakenBack<'a>(HashMap<Id, Vec<(Id, &'a UndoHeader)>>);

impl<'a> TakenBack<'a> {
    pub fn of(steps: &'a BTreeMap<Id, crate::log::StepRecord>) -> Self {
        let mut undos: HashMap<Id, Vec<_>> = HashMap::new();
        for (id, undo) in steps.iter().filter_map(|(id, record)| Some((*id, record.step.undo()?))) {
            undo.steps.iter().for_each(|step| undos.entry(*step).or_default().push((id, undo)));
        }
        Self(undos)
    }

    /// Whether `change` counts as done with. It does not while a process keeps an undo from its path.
    pub fn is_done_with(&self, change: &Change) -> bool {
        let waits = self.0.get(&change.step).and_then(|undos| undos.last()).is_some_and(|(_, undo)| undo.waits);
        self.has_since(change.step, change.time, waits.then(|| change.what.path()))
    }

    /// Whether an undo that still stands has taken back `change`, and has not left its path alone.
    pub fn has(&self, change: &Change) -> bool {
        self.has_since(change.step, change.time, Some(change.what.path()))
    }

    /// The same for what `step` had done by `time`. A server's step may go on after its undo.
    fn has_since(&self, step: Id, time: Id, path: Option<&Path>) -> bool {
        let has_left = |undo: &UndoHeader, path: &Path| {
            undo.left.binary_search_by(|left| left.path().cmp(path)).is_ok()
                || undo.left_whole.iter().any(|whole| sqlite::database_of(path).starts_with(whole.path()))
        };
        self.0.get(&step).into_iter().flatten().any(|(id, undo)| {
            *id > time && !path.is_some_and(|path| has_left(undo, path)) && !self.has_since(*id, *id, path)
        })
    }
}

/// Returns each ref that `changes` have moved, from where it was before the first to where the last has left it.
pub fn moved_refs<'c>(changes: impl Iterator<Item = &'c Change>) -> Vec<RefChange> {
    let mut refs: BTreeMap<_, RefChange> = BTreeMap::new();
    for change in changes {
        if let Changed::GitRef(moved) = &change.what {
            refs.entry((&moved.repository, &moved.name)).or_insert_with(|| *moved.clone()).after = moved.after.clone();
        }
    }
    refs.into_values().filter(|moved| moved.before != moved.after).collect()
}
