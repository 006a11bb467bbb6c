//! A checkpoint finds what has changed in a workspace with nobody watching, and says whose step that is.
//!
//! It compares the workspace with its [`LastSeen`], which it keeps locked. `replay` first brings that up to date with
//! what seals, shims and undos have logged. `scan` then walks the files, `repos` asks git, and `keeper` stores new
//! content within the limits. `differences` turns what is left into changes.

mod differences;
mod keeper;
mod replay;
mod repos;
mod scan;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::databases::{self, Moment};
use super::transcript::{self, Unreported};
use super::usage;
use crate::caller::Caller;
use crate::facts::policy_files;
use crate::failure::{Failure, Result};
use crate::log::{
    Author, Before, Change, Changed, Entry, Id, Identity, LAST_SEEN, LastSeen, Log, Notes, Stamp, Step, StepKind, Why,
    nanoseconds,
};
use crate::policy::by_name;
use crate::policy::files::PolicyFiles;
use crate::state::{self, Bytes};
use crate::sys::{paths, proc, signals};
use crate::text::contains;
use crate::text::units::{Span, Time};
use keeper::Keeper;
use repos::Repos;
pub use repos::{changes_of_index, changes_of_refs};
use scan::Scan;

const WAIT_FOR_LOCK: Duration = Duration::from_secs(30);
/// A tool call whose end nobody has reported counts as over after this long.
const LONGEST_CALL: Span = Span::minutes(60);

/// Says whether a look tries again for what an earlier one has left out.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// It does, as a run is about to begin.
    Afresh,
    ForChanges,
}

/// One checkpoint while it is being taken. Nothing of it lasts without [`Self::finish`].
pub struct Checkpoint<'a> {
    caller: &'a Caller,
    /// It gets the changes that are no step's.
    log: Log,
    last: LastSeen,
    policy_files: PolicyFiles,
    keeper: Keeper,
    /// The changes that the logs have told of, and that the tree does not have yet.
    logged: Vec<Change>,
    /// The steps that end with this checkpoint, each with its author if that has turned out to be another.
    ending: BTreeMap<Id, Option<Author>>,
    /// Those among them that a person has denied or interrupted.
    unreported: BTreeMap<Id, Unreported>,
    /// This one has waited for a person's answer, at least until this time.
    waited: Option<(Id, Time)>,
    /// The files that were last seen, before anything was replayed. They are listed only when that is needed.
    were_here: OnceCell<HashSet<Identity>>,
    /// Those among them whose path has since been given to another.
    replaced: Vec<Identity>,
    /// The step for the changes that are no other's, once there is one.
    between: Option<Id>,
    /// The paths of that step that have changed again since.
    overtaken: HashSet<PathBuf>,
    /// What is yet to be added to each log.
    entries: BTreeMap<Bytes, Vec<Entry>>,
    _survive: signals::Scoped,
    _lock: File,
}

/// Locks `file`. It gives up after a while, since a checkpoint must not keep a call waiting.
pub(super) fn lock_in_time(file: &File) -> Result<()> {
    let deadline = Instant::now() + WAIT_FOR_LOCK;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(2)),
            outcome => return outcome.map_err(Failure::state),
        }
    }
}

/// Keeps any checkpoint of `workspace` waiting until the returned file is closed.
pub fn lock(caller: &Caller, workspace: &Path) -> Result<File> {
    caller.state.folder(LAST_SEEN)?;
    let path = LastSeen::path(caller.state.writable()?, workspace).with_extension("lock");
    let file = state::open(&path).map_err(Failure::state)?;
    lock_in_time(&file)?;
    Ok(file)
}

/// Logs what has changed in `workspace` since it was last seen, if a run has ever seen it.
pub fn catch_up(caller: &Caller, workspace: &Path) -> Result<()> {
    if Notes::of(&caller.state, workspace).is_none() {
        return Ok(());
    }
    let log = Log::of_day(&caller.state, workspace)?;
    databases::catch_up(caller, &log, Moment::OnRequest);
    let mut checkpoint = Checkpoint::open(caller, log)?;
    checkpoint.look(Look::ForChanges)?;
    checkpoint.finish()
}

/// Logs what has changed in the index and the refs of the repositories around `log`. It is the work of `step`, which
/// is in that log, or else of others.
pub fn catch_up_with_git(caller: &Caller, log: &Log, step: Option<Id>) -> Result<()> {
    let repos = Notes::of(&caller.state, log.workspace()).map(|notes| notes.repos).unwrap_or_default();
    if repos.iter().all(|repo| repo.stamps == repos::stamps_of_repository(repo.root.path())) {
        return Ok(());
    }
    let mut checkpoint = Checkpoint::open(caller, log.clone())?;
    let mut repos = Repos::new(caller, &checkpoint.last.notes);
    for root in Vec::from_iter(checkpoint.last.notes.repos.iter().map(|repo| repo.root.clone())) {
        repos.look(root.path(), &mut checkpoint.keeper.writer);
    }
    let time = Id::next();
    for what in repos.changes {
        let step = step.unwrap_or_else(|| checkpoint.step_between());
        checkpoint.add(log.path.as_path().into(), Change { step, time, what }.into_entry());
    }
    // One that is gone stays known until a walk has kept the files which it had.
    for seen in repos.seen {
        checkpoint
            .last
            .notes
            .repos
            .iter_mut()
            .filter(|old| old.identity == seen.identity)
            .for_each(|old| *old = seen.clone());
    }
    checkpoint.finish()
}

impl<'a> Checkpoint<'a> {
    /// Begins a checkpoint of the workspace of `log`, and reads what has been logged since the last.
    pub fn open(caller: &'a Caller, log: Log) -> Result<Self> {
        let workspace = log.workspace();
        let lock = lock(caller, workspace)?;
        let policy_files = policy_files::on_disk(caller, Some(workspace));
        // No sweep may come between reading the keys in there and storing them again.
        let keeper = Keeper::new(caller, policy_files.limits())?;
        let last = LastSeen::of(&caller.state, workspace).unwrap_or_else(|| LastSeen::new(workspace));
        let mut checkpoint = Self {
            caller,
            log: log.clone(),
            last,
            policy_files,
            keeper,
            logged: Vec::new(),
            ending: BTreeMap::new(),
            unreported: BTreeMap::new(),
            waited: None,
            were_here: OnceCell::new(),
            replaced: Vec::new(),
            between: None,
            overtaken: HashSet::new(),
            entries: BTreeMap::new(),
            _survive: signals::Scoped::survive_size_limit(),
            _lock: lock,
        };
        checkpoint.follow(&log);
        checkpoint.read_logs()?;
        Ok(checkpoint)
    }

    /// Notes that the logs have every change since `moment`, as they do for a run that has been migrated.
    pub fn vouch_since(&mut self, moment: Id) {
        self.last.notes.since = self.last.notes.since.min(moment);
    }

    /// Lists the steps that have not ended.
    fn open_steps(&self) -> impl Iterator<Item = &Step> {
        self.last.notes.open_steps.iter().map(|(step, _)| step)
    }

    /// Has each open step that `pick` accepts end with this checkpoint, with the author that `pick` returns for it.
    pub fn end_steps(&mut self, pick: impl Fn(&Step) -> Option<Author>) {
        for (step, _) in &self.last.notes.open_steps {
            if let Some(author) = pick(step) {
                self.ending.entry(step.id).or_insert(Some(author).filter(|author| *author != step.author));
            }
        }
    }

    /// Whether a step is ending whose changes only a look can find.
    pub fn needs_look(&self) -> bool {
        self.open_steps().any(|step| self.ending.contains_key(&step.id) && step.is_found_by_checkpoints())
    }

    /// Begins `step` in `log`, and notes what is at `paths`, which it is about to change.
    pub fn begin(&mut self, log: &Log, step: Step, paths: &[Bytes]) {
        let (id, log) = (step.id, Bytes::from(log.path.as_path()));
        self.add(log.clone(), Entry::Began(step.clone().into()));
        self.last.notes.open_steps.push((step, log.clone()));
        for path in paths {
            let version = self.keeper.keep_path(path.path());
            self.add(log.clone(), Entry::Before(Before::new(id, id, path.clone(), version)));
        }
    }

    /// Has `entry` added to the log at `log` when it finishes.
    pub fn add(&mut self, log: Bytes, entry: Entry) {
        self.entries.entry(log).or_default().push(entry);
    }

    /// Compares the workspace with what was last seen of it. Returns the paths that it has left out.
    pub fn look(&mut self, look: Look) -> Result<Vec<(PathBuf, Why)>> {
        self.end_unreported_calls();
        self.end_steps(|step| {
            let is_over = step
                .watcher
                .as_ref()
                .map_or(step.id.time().age() > LONGEST_CALL, |watcher| watcher.id_here().is_none());
            if is_over && (step.tool_call().is_some() || step.kind == StepKind::RestOfRun) {
                Some(Author::Unknown)
            } else {
                None
            }
        });
        self.replay()?;
        let walked = Id::next();
        let LastSeen { notes, tree } = &mut self.last;
        let mut found = Scan::new(self.caller, notes, tree, &self.policy_files, &mut self.keeper, look).run();
        // A seal logs a path before it changes, so by now the logs have all that the walk may have seen of that.
        self.read_logs()?;
        self.spare_changes_under_way(&mut found.differences);

        found.replaced.append(&mut self.replaced);
        let notes = &mut self.last.notes;
        let runs = notes.open_steps.iter().filter_map(|(step, _)| step.run);
        let began = runs.chain(notes.walked.replace(walked)).min().unwrap_or(walked);
        let time = Id::next();
        for what in differences::into_changes(found.differences, &found.replaced, began).into_iter().chain(found.in_git)
        {
            self.add_change(time, what);
        }
        if self.log.header.run.is_some() {
            for (path, why) in found.new_gaps {
                self.add(self.log.path.as_path().into(), Entry::LeftOut { path: path.into(), why });
            }
        }
        Ok(found.gaps)
    }

    /// Ends the tool calls that a person has denied or interrupted.
    fn end_unreported_calls(&mut self) {
        for (step, _) in &self.last.notes.open_steps {
            let has_been_reported = self.ending.get(&step.id) == Some(&None);
            if !has_been_reported && let Some(end) = step.tool_call().and_then(transcript::end_of) {
                let author = if matches!(end, Unreported::Denied) { Author::Other } else { Author::Agent };
                self.ending.insert(step.id, Some(author));
                self.unreported.insert(step.id, end);
            }
        }
    }

    /// Notes that the tool of `step` had not begun to run by `time`.
    pub fn note_wait(&mut self, step: Id, time: Time) {
        // Less than that may be no wait, but only a report that has come late.
        if time.0 > step.time().0 + Duration::from_secs(1) {
            self.waited = Some((step, time));
        }
    }

    /// Whether `path` was last changed while `step` was waiting.
    fn was_waiting_at_change(&self, step: Id, path: &Path) -> bool {
        let Some((_, until)) = self.waited.filter(|(waiting, _)| *waiting == step) else { return false };
        let wait = nanoseconds(step.time().0)..nanoseconds(until.0);
        paths::metadata(path).is_ok_and(|found| wait.contains(&Stamp::of(&found).changed))
    }

    /// Whether `step` was interrupted before `path` was last changed. It is not known when a path has gone.
    fn was_interrupted_before_change(&self, step: Id, path: &Path) -> bool {
        let Some(Unreported::Interrupted(time)) = self.unreported.get(&step) else { return false };
        paths::metadata(path).is_ok_and(|found| Stamp::of(&found).changed > nanoseconds(time.0))
    }

    /// Logs a change that nobody has reported.
    fn add_change(&mut self, time: Id, what: Changed) {
        // In one step, the two changes would read as one, with the agent's edit in it.
        if self.overtaken.contains(what.path()) {
            self.end_step_between();
        }
        let (step, log) = match self.step_for(what.path(), time) {
            Some((step, log)) => (step.id, log.clone()),
            None => (self.step_between(), self.log.path.as_path().into()),
        };
        self.vouch_for(step, time);
        self.add(log, Change { step, time, what }.into_entry());
    }

    /// Notes that `step` has got a change by `time`. If another call was under way too, that change is the agent's even
    /// if this one turns out to have been denied.
    fn vouch_for(&mut self, step: Id, time: Id) {
        let steps = &mut self.last.notes.open_steps;
        if steps.iter().filter(|(open, _)| open.is_found_by_checkpoints() && open.id < time).count() > 1
            && let Some((Step { kind: StepKind::Tool(call), .. }, _)) =
                steps.iter_mut().find(|(open, _)| open.id == step)
        {
            call.is_reported = false;
        }
    }

    /// Picks the step that has changed `path` by `time`. Among several, that is one whose command names it, or else the
    /// one that is ending, or else the newest.
    fn step_for(&self, path: &Path, time: Id) -> Option<&(Step, Bytes)> {
        let workspace = self.log.workspace();
        let steps =
            self.last.notes.open_steps.iter().filter(|(step, _)| step.is_found_by_checkpoints() && step.id < time);
        let was_running = |step: Id| {
            !matches!(self.unreported.get(&step), Some(Unreported::Denied))
                && !self.was_interrupted_before_change(step, path)
                && !self.was_waiting_at_change(step, path)
        };
        steps.filter(|(step, _)| was_running(step.id)).max_by_key(|(step, _)| {
            let mut words =
                step.command.split(|letter: char| letter.is_whitespace() || "'\"();<>=|&/".contains(letter));
            let names_file = contains(step.command.as_bytes(), by_name::name(path));
            let names_folder = words
                .any(|word| path.strip_prefix(workspace).is_ok_and(|inside| inside.iter().any(|name| name == word)));
            (names_file, names_folder, self.ending.contains_key(&step.id), step.id)
        })
    }

    /// Returns the step for what has changed while no other was under way, and begins it if need be.
    fn step_between(&mut self) -> Id {
        if let Some(step) = self.between {
            return step;
        }
        // A command that the agent has left running may have done it, even if that is over by now.
        let step = match self.last.notes.background.last() {
            Some((_, run)) => Step::new(StepKind::Between, Author::Unknown, Some(*run), String::new()),
            None => Step::new(StepKind::Between, Author::Other, None, String::new()),
        };
        self.between = Some(step.id);
        let id = step.id;
        self.add(self.log.path.as_path().into(), Entry::Began(step.into()));
        id
    }

    fn end_step_between(&mut self) {
        if let Some(step) = self.between.take() {
            self.add(self.log.path.as_path().into(), Entry::end(step));
        }
        self.overtaken.clear();
    }

    /// Notes the processes that the ending tool calls have left running, and forgets those that are over.
    fn note_background(&mut self, has_looked: bool) {
        let Notes { workspace, open_steps, background, .. } = &mut self.last.notes;
        if has_looked {
            background.retain(|(process, _)| process.id_here().is_some());
        }
        for (step, _) in open_steps {
            if let (StepKind::Tool(call), Some(None), Some(run)) = (&step.kind, self.ending.get(&step.id), step.run)
                && !call.is_served
            {
                background.extend(
                    proc::started_in(workspace.path(), step.id.time().0).into_iter().map(|process| (process, run)),
                );
            }
        }
    }

    /// Stores all that it has found: the content, then the entries that name that, and then the workspace as seen.
    pub fn finish(mut self) -> Result<()> {
        self.replay()?;
        let has_looked = self.last.notes.walked > Some(self.keeper.began);
        self.note_background(has_looked);
        let ending = std::mem::take(&mut self.ending);
        let ended =
            Vec::from_iter(self.last.notes.open_steps.extract_if(.., |(step, _)| ending.contains_key(&step.id)));
        for (step, log) in ended {
            self.add(log, Entry::Ended { step: step.id, time: Id::next(), author: ending[&step.id] });
        }
        self.end_step_between();
        let added = self.keeper.commit()?;
        for (path, entries) in self.entries {
            // Any other log that is gone has been pruned.
            if path.path() == self.log.path {
                self.log.append(entries)?;
            } else if paths::metadata(path.path()).is_ok() {
                Log::open(path.path().into())?.append(entries)?;
            }
        }
        self.last.save(&LastSeen::path(self.caller.state.writable()?, self.log.workspace()))?;
        let limits = self.policy_files.limits();
        drop((self.keeper, self._lock));
        // Only a walk adds much. A supervisor, which could not start a prune in the background, makes none.
        if has_looked {
            usage::add(self.caller, added, &limits);
        }
        Ok(())
    }
}
