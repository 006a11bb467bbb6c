//! Carries out a plan: keep what is in the way, log the plan as a step, make its changes, and end the step.
//!
//! A step that has not ended was cut short. The next undo makes the rest of its changes, and so finishes it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::planner::{LeftAlone, Obstacle};
use super::write::Restorer;
use super::{InGit, Undo, UndoError};
use crate::caller::Caller;
use crate::database;
use crate::facts::policy_files;
use crate::failure::{Failure, Result};
use crate::history::contents::Contents;
use crate::history::databases::{self, NotRestored};
use crate::history::{Progress, capture, checkpoint, usage};
use crate::journal::{self, Event, Outcome, Record};
use crate::log::{Author, Before, Changed, Data, Entry, Id, Log, RepoState, SnapshotHeader, SnapshotKind, Wanted};
use crate::log::{Step, StepKind, Story, UndoHeader, UndoRequest, Why};
use crate::store::{Batch, Durability, Taking, Writer};
use crate::sys::proc::Mark;
use crate::sys::{disk, paths, signals};
use crate::text::escape_path;

/// What an undo has done.
pub struct UndoReport {
    pub step: Id,
    /// The changes that it has made.
    pub actions: Vec<Changed>,
    /// The paths that turned out to have changed meanwhile, or could not be written.
    pub left: BTreeMap<PathBuf, LeftAlone>,
    /// A description of each ref, index entry or setting that came back.
    pub in_git: Vec<InGit>,
    /// The snapshot of what it has replaced.
    pub kept: Option<Id>,
    /// Why it is not finished, if it is not.
    pub failure: Option<String>,
}

/// An undo that was cut short.
pub struct Unfinished {
    pub step: Step,
    log: Log,
    done: usize,
    kept: Option<Id>,
}

impl From<NotRestored> for Obstacle {
    fn from(cause: NotRestored) -> Self {
        match cause {
            NotRestored::ChangedSince => Self::ChangedSince,
            NotRestored::Failed(cause) => Self::Failed(cause),
        }
    }
}

impl Undo<'_> {
    /// Carries it out.
    pub fn carry_out(mut self) -> Result<UndoReport, UndoError> {
        let _survive = signals::Scoped::survive_size_limit();
        let caller = self.caller;
        let mut actions = std::mem::take(&mut self.plan.actions);
        let (repos, added) = self.keep(&mut actions)?;
        let replaces = |action: &Changed| !matches!(action, Changed::Path { before: None, .. });
        let loses_something = !repos.is_empty() || actions.iter().any(replaces);

        let header = UndoHeader {
            request: self.task.request.clone(),
            steps: self.task.steps.clone(),
            left: self.plan.left.keys().map(|path| path.as_path().into()).collect(),
            left_whole: self.plan.left_whole.iter().map(|path| path.as_path().into()).collect(),
            waits: self.plan.left.values().any(|left| left.obstacle.passes()),
            repos: self.task.repos.clone(),
        };
        let run = self.task.log.run().map(|run| run.id());
        let author = if caller.membership().is_some() { Author::Agent } else { Author::Other };
        let step = Step {
            watcher: Mark::of(caller.pid),
            ..Step::new(StepKind::Undo(header.into()), author, run, self.task.command.clone())
        };
        // A second `undo` must not take away again what the first has only brought back.
        let has_snapshot =
            loses_something || (!matches!(self.task.request, UndoRequest::Snapshots { .. }) && !actions.is_empty());
        let dir = caller.dir.as_deref().unwrap_or(Path::new(""));
        let snapshot = SnapshotHeader {
            repos,
            ..SnapshotHeader::new(&step, SnapshotKind::Overwritten, self.task.log.workspace().into(), dir.into())
        };
        let snapshot = if has_snapshot { Some(snapshot) } else { None };
        let mut unfinished = Unfinished {
            step,
            log: self.task.log.clone(),
            done: 0,
            kept: snapshot.as_ref().map(|snapshot| snapshot.id),
        };
        match unfinished.write_ahead(snapshot, &actions) {
            Err(error) if loses_something => return Err(Failure::state(error).into()),
            // With a full disk, an undo that replaces nothing can still go on.
            Err(_) => unfinished.kept = None,
            Ok(()) => {}
        }
        let done = unfinished.make_changes(caller, &self.contents, actions);
        drop((self.lock, self.contents));
        unfinished.conclude(caller, &done);
        usage::add(caller, added, &policy_files::without_project(caller).limits());
        Ok(done)
    }

    /// Stores what `actions` and the repositories' parts will replace. Returns the latter, and how many bytes it added.
    fn keep(&self, actions: &mut [Changed]) -> Result<(Vec<RepoState>, u64)> {
        let mut batch = None;
        let mut added = 0;
        let mut progress = Progress::new("keeping file", actions.len());
        for action in actions {
            progress.step();
            let Changed::Path { path, before: Some(before), after } = action else { continue };
            let Some(Data::OnDisk(real)) = before.data().cloned() else { continue };
            let size = before.size();
            // The target may be the file itself with another mode, or its start.
            let mut made_of_it = after.as_mut().filter(|after| matches!(after.data(), Some(Data::OnDisk(_))));
            if let Some(after) = made_of_it.as_mut().filter(|after| after.size() == size) {
                before.set_data(Data::StartOfNext);
                after.set_data(Data::NotKept(Why::NotNeeded));
                continue;
            }
            let mut keep = || {
                let metadata = paths::metadata(&real)?;
                added += disk::room_taken(&metadata);
                let batch: &Batch = match &mut batch {
                    Some(batch) => batch,
                    none => none.insert(Batch::open(&self.caller.state)?),
                };
                batch.add(&real, &metadata, Taking::Link, &mut || {})
            };
            let key = keep().map_err(|error| Failure::state(format!("{}: {error}", escape_path(path.path()))))?;
            before.set_data(Data::Stored(key));
            made_of_it.into_iter().for_each(|after| after.set_data(Data::Stored(key)));
        }
        batch.iter().try_for_each(Batch::sync).map_err(Failure::state)?;

        let mut losses = Vec::new();
        for repo in &self.task.repos {
            if let Some(drift) = repo.drift(self.caller)? {
                losses.push(repo.overwritten(&drift));
                repo.unpack(self.caller)?;
            }
        }
        if losses.iter().all(|loss| loss.is_empty()) {
            return Ok((Vec::new(), added));
        }
        let mut writer = Writer::open(&self.caller.state).map_err(Failure::state)?;
        let repos = capture::repositories(self.caller, losses.iter(), &mut writer)?;
        writer.commit(Durability::PowerCut).map_err(Failure::state)?;
        Ok((repos, added + writer.added))
    }
}

impl Unfinished {
    /// Lists the undos that were cut short and concern `workspace`, the latest first.
    pub fn all(caller: &Caller, workspace: &Path) -> Result<Vec<Self>> {
        let is_around = |log: &Log| log.workspace().starts_with(workspace) || workspace.starts_with(log.workspace());
        let story = Story::read(Log::all(&caller.state)?.flatten().filter(is_around), Wanted::OUTLINE)?;
        let reversed: HashSet<&Id> =
            story.steps.values().filter_map(|record| record.step.undo()).flat_map(|undo| &undo.steps).collect();
        let mut all = Vec::new();
        for record in story.steps.values().rev().filter(|record| record.step.undo().is_some() && record.ended.is_none())
        {
            let is_at_work = record
                .step
                .watcher
                .as_ref()
                .is_some_and(|watcher| watcher.id_here().is_some_and(|pid| pid != caller.pid));
            if let (Some(done), false, false) = (record.done, is_at_work, reversed.contains(&record.step.id)) {
                let kept = story
                    .snapshots
                    .values()
                    .find(|snapshot| snapshot.header.step == record.step.id)
                    .map(|snapshot| snapshot.header.id);
                all.push(Self { step: record.step.clone(), log: story.logs[record.log].clone(), done, kept });
            }
        }
        Ok(all)
    }

    pub fn workspace(&self) -> &Path {
        self.log.workspace()
    }

    pub fn request(&self) -> Option<&UndoRequest> {
        Some(&self.step.undo()?.request)
    }

    /// Returns all the changes that it has set out to make.
    pub fn actions(&self) -> Result<Vec<Changed>> {
        let story =
            Story::read([self.log.clone()], Wanted { changes: &|step| step.id == self.step.id, ..Wanted::OUTLINE })?;
        Ok(story.changes.into_iter().map(|change| change.what).filter(Changed::is_of_files).collect())
    }

    /// Makes the rest of its changes.
    pub fn finish(self, caller: &Caller) -> Result<UndoReport> {
        let _survive = signals::Scoped::survive_size_limit();
        let lock = checkpoint::lock(caller, self.log.workspace()).ok();
        let done = self.make_changes(caller, &Contents::open(caller), self.actions()?);
        drop(lock);
        self.conclude(caller, &done);
        Ok(done)
    }

    fn write_ahead(&self, snapshot: Option<SnapshotHeader>, actions: &[Changed]) -> std::io::Result<()> {
        let (step, kept) = (self.step.id, self.kept);
        let mut time = Id::next();
        let changes = actions.iter().flat_map(|action| match action.clone() {
            Changed::Path { path, before, after } => {
                let unsaved = before.as_ref().is_some_and(|before| before.has_content());
                let before = Before { step, time, path, version: before, snapshot: kept, unsaved };
                let after = before.after(after);
                vec![Entry::Before(before), after]
            }
            what => {
                // What comes after a move may be about the same paths.
                let entry = crate::log::Change { step, time: Id::next(), what }.into_entry();
                time = Id::next();
                vec![entry]
            }
        });
        let start = [Entry::Began(self.step.clone().into())]
            .into_iter()
            .chain(snapshot.map(|header| Entry::Snapshot(header.into())));
        self.log.appender()?.add(start.chain(changes).chain([Entry::Progress { step, done: 0 }]))?;
        self.log.sync()
    }

    fn make_changes(&self, caller: &Caller, contents: &Contents, mut actions: Vec<Changed>) -> UndoReport {
        let mut restorer = Restorer::new(&contents.store);
        let mut progress = Progress::new("restoring file", actions.len());
        let mut left = BTreeMap::new();
        let mut failure = None;
        let mut made = actions.len();
        for (place, action) in actions.iter().enumerate().skip(self.done) {
            progress.step();
            let outcome = match action {
                Changed::Path { path, before, after } if database::is_name(path.path()) => {
                    databases::put_back(caller, self.workspace(), path.path(), before, after).map_err(Obstacle::from)
                }
                Changed::Path { path, before, after } => restorer.change(path.path(), before, after),
                // What follows a move counts on all that came before it.
                Changed::Moved(_) if failure.is_some() => {
                    made = place;
                    break;
                }
                Changed::Moved(moved) => self
                    .note_progress(place)
                    .and_then(|()| restorer.rename(moved))
                    .and_then(|()| self.note_progress(place + 1)),
                Changed::GitIndex(_) | Changed::GitRef(_) => Ok(()),
            };
            let Err(obstacle) = outcome else { continue };
            if let Obstacle::Failed(cause) = &obstacle {
                failure.get_or_insert(format!("cannot restore {}: {cause}", escape_path(action.path())));
            }
            left.insert(action.path().into(), LeftAlone { obstacle, step: None });
            if failure.is_some() && (matches!(action, Changed::Moved(_)) || database::is_name(action.path())) {
                made = place;
                break;
            }
        }
        failure = failure.or(restorer.finish_folders().err().map(|error| format!("cannot restore a folder: {error}")));
        actions.truncate(made);
        actions.retain(|action| !left.contains_key(action.path()));

        let mut in_git = Vec::new();
        for repo in self.step.undo().into_iter().flat_map(|undo| &undo.repos) {
            match repo.restore(caller) {
                Ok(lines) => in_git.extend(lines),
                Err(cause) => drop(failure.get_or_insert(cause.to_string())),
            }
        }
        UndoReport { step: self.step.id, actions, left, in_git, kept: self.kept, failure }
    }

    fn note_progress(&self, done: usize) -> Result<(), Obstacle> {
        self.log
            .append([Entry::Progress { step: self.step.id, done }])
            .map_err(|failure| Obstacle::Failed(failure.to_string()))
    }

    /// Ends the step unless it has failed, and writes it to the journal. The files are in place even if neither works.
    fn conclude(&self, caller: &Caller, done: &UndoReport) {
        if !done.in_git.is_empty() {
            let _ = checkpoint::catch_up_with_git(caller, &self.log, Some(self.step.id));
        }
        if done.failure.is_none() {
            let _ = self.log.append([Entry::end(self.step.id)]);
        }
        let outcome = if done.failure.is_none() { Outcome::Done } else { Outcome::Failed };
        let detail = done.failure.clone().or(done.kept.map(|id| format!("what it overwrote is in snapshot {id}")));
        let records = match self.request() {
            Some(UndoRequest::Snapshots { ids, .. }) => {
                ids.iter().map(|id| (format!("askfirst undo {id}"), Some(id.to_string()))).collect()
            }
            _ => vec![(self.step.command.clone(), None)],
        };
        let rotate_at = Some(policy_files::here(caller).limits().journal_size);
        for (command, snapshot) in records {
            let record = Record::new(caller, Event::Restore, outcome, command).by_person(caller);
            let _ = journal::append(
                caller,
                &Record {
                    snapshot,
                    step: Some(self.step.id),
                    taken_back: self.step.undo().map(|undo| undo.steps.clone()).unwrap_or_default(),
                    detail: detail.clone(),
                    rotate_at,
                    ..record
                },
            );
        }
    }
}
