//! Lists the kept versions of a file or a folder, and picks the one that `restore` brings back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::course::Course;
use super::disk::RealDisk;
use super::of_snapshots::change_of;
use super::planner::{self, Manner};
use super::{Task, UndoError};
use crate::caller::Caller;
use crate::database::{self, sqlite};
use crate::failure::Result;
use crate::history::contents::{Contents, on_disk};
use crate::history::{checkpoint, databases, find};
use crate::log::{Before, Change, Changed, Data, Id, LastSeen, Log, Run, Story, UndoRequest, Version, Wanted};
use crate::state::Bytes;
use crate::sys::paths;
use crate::text::{escape, shorten};

/// What one step or snapshot has found at and below a path.
pub struct KeptVersion {
    /// That of a snapshot or a step. For a step of a run it is the run's id, a dot, and the step's number from 0.
    pub id: String,
    pub time: Id,
    pub source: VersionSource,
    pub run: Option<Id>,
    /// The command that followed it.
    pub command: String,
    paths: BTreeMap<Bytes, Box<Version>>,
}

/// Where a version is kept.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum VersionSource {
    Snapshot,
    Checkpoint,
}

/// All that the logs say about one path, and what is below it.
pub struct PathHistory {
    pub path: PathBuf,
    /// The newest comes first.
    pub versions: Vec<KeptVersion>,
    story: Story,
}

impl KeptVersion {
    /// How many files and links it has.
    pub fn files(&self) -> usize {
        self.paths.values().filter(|version| version.has_content()).count()
    }

    /// How many bytes it has in the store. What git has is not counted.
    pub fn bytes(&self) -> u64 {
        self.paths.values().filter(|version| version.key().is_some()).map(|version| version.size()).sum()
    }

    pub fn is_in_git(&self) -> bool {
        self.paths.values().all(|version| matches!(version.data(), Some(Data::InGit(_))))
    }

    /// Whether `other` has the same content and modes.
    fn is_like(&self, other: &Self, contents: &Contents) -> bool {
        let mut pairs = self.paths.values().zip(other.paths.values());
        self.paths.keys().eq(other.paths.keys())
            && pairs.all(|(ours, theirs)| ours.has_mode_of(theirs) && contents.are_same(ours, theirs))
    }
}

impl PathHistory {
    /// Reads the history of `path`. A write through a link changes the file that it leads to, so a link without a
    /// history stands for that file.
    pub fn read(caller: &Caller, path: &Path) -> Result<Self> {
        let history = Self::read_exactly(caller, path)?;
        let has_changed = !history.story.changes.is_empty()
            || history.versions.iter().any(|version| version.source == VersionSource::Snapshot);
        if !has_changed && path.is_symlink() { Self::read_exactly(caller, &paths::physical(path)) } else { Ok(history) }
    }

    fn read_exactly(caller: &Caller, path: &Path) -> Result<Self> {
        let here = find::workspace_here(caller);
        let is_around = |run: &Run| {
            if database::is_name(path) { run.workspace() == here } else { path.starts_with(run.workspace()) }
        };
        let runs = Vec::from_iter(Run::all(&caller.state)?.filter(is_around));
        for workspace in HashSet::<&Path>::from_iter(runs.iter().map(Run::workspace)) {
            // The versions that are logged can be listed all the same.
            let _ = checkpoint::catch_up(caller, workspace);
        }
        // The newest rows of a SQLite database are in its log.
        let wal = sqlite::is_database(path).then(|| sqlite::wal_of(path));
        let is_wanted = |other: &Path| other.starts_with(path) || Some(other) == wal.as_deref();
        let story = Story::read(Log::all(&caller.state)?.flatten(), Wanted { paths: &is_wanted, ..Wanted::ALL })?;
        let mut history = Self { path: path.into(), versions: Vec::new(), story };
        history.story.changes.retain(|change| matches!(change.what, Changed::Path { .. }));
        history.add_snapshots();
        history.add_steps();
        history.add_later_versions_of_steps();
        let contents = Contents::open(caller);
        for version in &mut history.versions {
            version.paths.retain(|_, version| {
                version.key().map_or(version.why_not_kept().is_none(), |key| contents.store.has(key))
            });
        }
        history.versions.retain(|version| version.files() > 0);
        history.versions.sort_by_key(|version| (Reverse(version.time), version.source != VersionSource::Snapshot));
        history.versions.dedup_by(|older, newer| older.is_like(newer, &contents));
        if let (true, Some(run)) = (history.versions.is_empty(), runs.first()) {
            history.add_last_seen(caller, run);
        }
        Ok(history)
    }

    fn add_snapshots(&mut self) {
        for snapshot in self.story.snapshots.values() {
            let header = &snapshot.header;
            let paths =
                snapshot.paths.iter().filter_map(|kept| Some((kept.path.clone(), kept.version.clone()?))).collect();
            let (id, command) = (header.id.to_string(), header.command.clone());
            self.versions.push(KeptVersion {
                id,
                time: header.id,
                source: VersionSource::Snapshot,
                run: header.run,
                command,
                paths,
            });
        }
    }

    fn add_steps(&mut self) {
        let story = &self.story;
        let mut by_step: BTreeMap<Id, (Id, BTreeMap<Bytes, Box<Version>>)> = BTreeMap::new();
        for change in &story.changes {
            if let Changed::Path { path, before: Some(before), .. } = &change.what {
                by_step
                    .entry(change.step)
                    .or_insert((change.time, BTreeMap::new()))
                    .1
                    .entry(path.clone())
                    .or_insert(before.clone());
            }
        }
        let in_snapshots: HashSet<(Id, &Bytes, (i64, i64))> = story
            .snapshots
            .values()
            .flat_map(|snapshot| &snapshot.paths)
            .filter_map(|kept| Some((kept.step, &kept.path, kept.version.as_ref()?.modified)))
            .collect();
        let numbered = Vec::from_iter(story.logs.iter().map(|log| Course::numbered_steps(story, log)));
        for (id, (time, paths)) in by_step {
            if paths.iter().all(|(path, version)| in_snapshots.contains(&(id, path, version.modified))) {
                continue;
            }
            let record = &story.steps[&id];
            let name = match (story.logs[record.log].run(), numbered[record.log].binary_search(&id)) {
                (Some(run), Ok(number)) => format!("{}.{number}", run.id()),
                _ => id.to_string(),
            };
            let command =
                if record.step.command.is_empty() { "(changes by others)".into() } else { record.step.command.clone() };
            self.versions.push(KeptVersion {
                id: name,
                time,
                source: VersionSource::Checkpoint,
                run: record.step.run,
                command,
                paths,
            });
        }
    }

    /// A step that overwrites a file again and again may have found a person's save there.
    fn add_later_versions_of_steps(&mut self) {
        let mut steps = HashSet::new();
        for change in
            self.story.changes.iter().filter(|change| change.what.path() == self.path && !steps.insert(change.step))
        {
            if let Changed::Path { path, before: Some(before), .. } = &change.what {
                let step = &self.story.steps[&change.step].step;
                let (id, paths) = (change.time.to_string(), BTreeMap::from([(path.clone(), before.clone())]));
                self.versions.push(KeptVersion {
                    id,
                    time: change.time,
                    source: VersionSource::Checkpoint,
                    run: step.run,
                    command: step.command.clone(),
                    paths,
                });
            }
        }
    }

    /// What has never changed is as the start of `run` has found it.
    fn add_last_seen(&mut self, caller: &Caller, run: &Run) {
        let Some(last) = LastSeen::of(&caller.state, run.workspace()) else { return };
        let kept = last.tree.below(&self.path).filter(|(_, seen)| seen.version.why_not_kept().is_none());
        let paths = kept.map(|(path, seen)| (path.into(), seen.version.clone())).collect();
        let (id, command) = (format!("{}.0", run.id()), run.header.command.clone());
        self.versions.push(KeptVersion {
            id,
            time: run.id(),
            source: VersionSource::Checkpoint,
            run: Some(run.id()),
            command,
            paths,
        });
        self.versions.retain(|version| version.files() > 0 && self.story.changes.is_empty());
    }

    /// Returns the changes that lead from what was there at `time` to what is there now, without the additions.
    fn changes_since(&self, time: Id) -> Vec<Change> {
        let mut changes = Vec::from_iter(self.story.changes.iter().filter(|change| change.time >= time).cloned());
        let mut was_there = BTreeMap::new();
        changes.retain(|change| {
            let is_there = matches!(&change.what, Changed::Path { before: Some(_), .. });
            *was_there.entry(change.what.path().to_owned()).or_insert(is_there)
        });
        changes
    }

    fn changes_for(&self, version: &KeptVersion) -> Vec<Change> {
        if version.source == VersionSource::Checkpoint {
            return self.changes_since(version.time);
        }
        version
            .paths
            .iter()
            .map(|(path, kept)| change_of(Before::new(version.time, version.time, path.clone(), Some(kept.clone()))))
            .collect()
    }

    /// Returns the version that `typed` names, as its changes, with its time and the command that followed it.
    fn named(&self, typed: &str) -> Option<(Vec<Change>, Id, String)> {
        let story = &self.story;
        let mut found = Vec::new();
        for snapshot in
            story.snapshots.values().filter(|snapshot| snapshot.header.id.is_named(typed) && !snapshot.paths.is_empty())
        {
            let kept = snapshot.paths.iter().filter(|kept| kept.version.is_some()).cloned();
            found.push((kept.map(change_of).collect(), snapshot.header.id, snapshot.header.command.clone()));
        }
        let (run_id, number) = typed.split_once('.').unwrap_or((typed, "0"));
        for run in story.logs.iter().filter_map(Log::run).filter(|run| run.id().is_named(run_id)) {
            match (number.parse(), Course::numbered_steps(story, &run.log)) {
                (Ok(0), _) => found.push((self.changes_since(run.id()), run.id(), run.header.command)),
                (Ok(number), steps) => found.extend(
                    steps
                        .get::<usize>(number)
                        .map(|id| (self.changes_since(*id), *id, story.steps[id].step.command.clone())),
                ),
                (Err(_), _) => {}
            }
        }
        for record in story.steps.values().filter(|record| record.step.id.ends_in(typed)) {
            let first = story
                .changes
                .iter()
                .find(|change| change.step == record.step.id)
                .map_or(record.step.id, |change| change.time);
            found.push((self.changes_since(first), first, record.step.command.clone()));
        }
        if found.is_empty() {
            let listed =
                self.versions.iter().filter(|version| version.id.ends_with(typed) && version.time.ends_in(typed));
            found.extend(listed.map(|version| (self.changes_for(version), version.time, version.command.clone())));
        }
        if found.len() == 1 { found.pop() } else { None }
    }

    /// Whether it is as the last `restore` has left it. The newest version that differs is then the one that this replaced.
    fn is_just_restored(&self, caller: &Caller, contents: &Contents) -> bool {
        let Some(last) = self
            .story
            .changes
            .iter()
            .rfind(|change| self.story.steps[&change.step].step.kind != crate::log::StepKind::Between)
        else {
            return false;
        };
        let is_restore = self.story.steps[&last.step]
            .step
            .undo()
            .is_some_and(|undo| matches!(undo.request, UndoRequest::Paths { .. }));
        let now = |path: &Path| match database::is_name(path) {
            true => databases::keep(caller, &find::workspace_here(caller), path).unwrap_or_default(),
            false => on_disk(path),
        };
        let is_as_left = |change: &Change| matches!(&change.what, Changed::Path { path, after, .. } if contents.are_equal(after, &now(path.path())));
        is_restore && self.story.changes.iter().filter(|change| change.step == last.step).all(is_as_left)
    }

    /// Picks the newest version that differs from what is there. Returns its changes, and its place among the versions.
    fn newest_that_differs(&self, caller: &Caller, contents: &Contents) -> Result<Option<(Vec<Change>, usize)>> {
        for (place, version) in self.versions.iter().enumerate() {
            let mut changes = self.changes_for(version);
            contents.fetch_from_git(caller, &mut changes)?;
            let plan = planner::plan(
                changes.clone(),
                Manner::Forced,
                &Default::default(),
                &RealDisk::new(caller, contents, &find::workspace_here(caller), changes.len()),
            );
            if plan.actions.is_empty() && !plan.left.values().any(|left| left.obstacle.passes()) {
                continue;
            }
            // Of a folder that is gone, the older versions give the files that this one does not have.
            let is_whole =
                |version: &KeptVersion| version.paths.contains_key(self.path.as_os_str()) || self.path.exists();
            for older in self.versions[place..].windows(2).take_while(|pair| !is_whole(&pair[0])) {
                let known: HashSet<PathBuf> = changes.iter().map(|change| change.what.path().into()).collect();
                changes.extend(
                    self.changes_for(&older[1]).into_iter().filter(|change| !known.contains(change.what.path())),
                );
            }
            return Ok(Some((changes, place)));
        }
        Ok(None)
    }
}

/// Returns the task that brings back the version `from` of each of `paths`, or else the newest that differs. Each path
/// comes with its name for people. The sentences say which versions those are.
pub fn task(
    caller: &Caller,
    paths: &[(PathBuf, String)],
    from: Option<&str>,
) -> Result<(Task, Vec<String>), UndoError> {
    let names = Vec::from_iter(paths.iter().map(|(_, name)| name.as_str()));
    let option = from.map_or(String::new(), |id| format!(" --from {}", escape(id)));
    let command = format!("askfirst restore {}{option}", shorten(&names.join(" "), 4000));
    let log = find::log_to_write(caller, &find::workspace_here(caller))?;
    let mut task = Task::new(request(paths, from), command, log, Manner::Forced);
    let mut sentences = Vec::new();
    let contents = Contents::open(caller);
    for (path, name) in paths {
        let history = PathHistory::read(caller, path)?;
        let nothing = |sentence: String| UndoError::Nothing(sentence);
        let (changes, id, time, command) = match from {
            _ if history.versions.is_empty() => return Err(nothing(format!("no version of {name} is kept"))),
            Some(typed) => {
                let named = history.named(typed).ok_or(nothing(format!(
                    "{typed} names no single version of {name}; `askfirst history` lists them"
                )))?;
                (named.0, typed.to_owned(), named.1, named.2)
            }
            None if history.is_just_restored(caller, &contents) => {
                sentences.push(format!(
                    "{name} is as the last restore has left it. For another version: askfirst history {name}"
                ));
                continue;
            }
            None => {
                let (changes, place) = history
                    .newest_that_differs(caller, &contents)?
                    .ok_or(nothing(format!("no kept version of {name} differs from what is there")))?;
                let KeptVersion { id, time, command, .. } = &history.versions[place];
                (changes, id.clone(), *time, command.clone())
            }
        };
        sentences.push(format!(
            "{name} as it was {} ago ({id}), before: {}",
            time.time().age(),
            shorten(&command, 100)
        ));
        task.changes.extend(changes);
    }
    task.changes.sort_by_key(|change| change.time);
    Ok((task, sentences))
}

/// Returns the request for restoring `paths`.
pub fn request(paths: &[(PathBuf, String)], from: Option<&str>) -> UndoRequest {
    UndoRequest::Paths {
        paths: paths.iter().map(|(path, _)| path.as_path().into()).collect(),
        from: from.map(Into::into),
    }
}
