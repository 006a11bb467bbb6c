//! Brings the tree up to date with what seals, shims and undos have logged, so that a walk finds only the rest.
//!
//! A change whose start is not what was last seen shows that somebody else has come in between. A change whose end
//! nobody will log gets one here.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use super::Checkpoint;
use super::differences::{self, Difference};
use crate::facts::files;
use crate::failure::Result;
use crate::log::{AtPath, Before, Change, ChangeKey, Changed, Content, Cursor, Entry, Id, Identity, Log, Move, Seen};
use crate::log::{StepKind, Version, Why, nanoseconds, overtaken};
use crate::state::Bytes;
use crate::text::units::{Span, Time};

/// The log of a day that is further back than this is not looked for.
const MOST_DAYS: u64 = 400;
/// What has changed this soon after the last line of a killed supervisor counts as the end of its change.
const LAST_BREATH: Duration = Duration::from_secs(1);

/// The changes whose end has not been read, each with the path of its log.
type OpenChanges = HashMap<ChangeKey, (Before, Bytes)>;

impl Checkpoint<'_> {
    /// Has later checkpoints read `log` too.
    pub fn follow(&mut self, log: &Log) {
        self.follow_file(&log.path);
    }

    fn follow_file(&mut self, path: &Path) {
        let notes = &mut self.last.notes;
        if let Ok(metadata) = path.metadata()
            && notes.cursors.iter().all(|cursor| cursor.log.path() != path)
        {
            // A workspace that has never been walked has nothing to bring up to date.
            let offset = if notes.walked.is_some() { 0 } else { metadata.len() };
            notes.cursors.push(Cursor { log: path.into(), identity: Identity::of(&metadata), offset });
        }
    }

    /// Reads what has been added to the logs of the workspace.
    pub(super) fn read_logs(&mut self) -> Result<()> {
        let days = std::mem::replace(&mut self.last.notes.read, Id::next()).time().age().0.as_secs()
            / Span::days(1).0.as_secs();
        for day in 0..=MOST_DAYS.min(days + 1) {
            for path in Log::paths_of_day(&self.caller.state, self.log.workspace(), Time::ago(Span::days(day))) {
                self.follow_file(&path);
            }
        }
        let key = |before: &Before| (before.step, before.time, before.path.clone());
        let mut open: OpenChanges =
            self.last.notes.open_changes.drain(..).map(|change| (key(&change.0), change)).collect();
        for mut cursor in std::mem::take(&mut self.last.notes.cursors) {
            let Ok(metadata) = cursor.log.path().metadata() else { continue };
            if Identity::of(&metadata) != cursor.identity {
                cursor = Cursor { identity: Identity::of(&metadata), offset: 0, ..cursor };
            }
            if metadata.len() > cursor.offset
                && let Ok(log) = Log::open(cursor.log.path().into())
            {
                cursor.offset = log.read_lines(cursor.offset, |line| {
                    if let Ok(entry) = Entry::parse(line) {
                        self.note_entry(entry, &cursor.log, &mut open);
                    }
                })?;
            }
            self.last.notes.cursors.push(cursor);
        }
        let notes = &mut self.last.notes;
        let is_still_there =
            |log: &Bytes| notes.cursors.iter().any(|cursor| cursor.log == *log) || self.entries.contains_key(log);
        notes.open_steps.retain(|(_, log)| is_still_there(log));
        notes.open_changes = open.into_values().filter(|(_, log)| is_still_there(log)).collect();
        Ok(())
    }

    fn note_entry(&mut self, entry: Entry, log: &Bytes, open: &mut OpenChanges) {
        let steps = &mut self.last.notes.open_steps;
        let kind_of = |id: Id| steps.iter().rfind(|(step, _)| step.id == id).map(|(step, _)| &step.kind);
        match entry {
            Entry::Began(step) if kind_of(step.id).is_none() => steps.push((*step, log.clone())),
            Entry::Ended { step, .. } => steps.retain(|(open, _)| open.id != step),
            Entry::Before(before) if kind_of(before.step) != Some(&StepKind::Copy) => {
                open.insert((before.step, before.time, before.path.clone()), (before, log.clone()));
            }
            Entry::After { step, time, path, version: after } => {
                // Even a file that has come and gone tells that none was there before.
                if let Some((Before { path, version: before, .. }, _)) = open.remove(&(step, time, path))
                    && path.path().starts_with(self.log.workspace())
                {
                    self.logged.push(Change { step, time, what: Changed::Path { path, before, after } });
                }
            }
            // Any other move is one that a checkpoint has found.
            Entry::Moved { step, time, moved }
                if matches!(kind_of(step), Some(StepKind::Sealed | StepKind::Undo(_))) =>
            {
                self.logged.push(Change { step, time, what: Changed::Moved(moved) });
            }
            _ => {}
        }
    }

    /// Ends the changes that nobody else will end, and applies all that has been read to the tree.
    pub(super) fn replay(&mut self) -> Result<()> {
        let mut abandoned = HashSet::new();
        let mut under_way = HashMap::new();
        for (step, _) in &self.last.notes.open_steps {
            let has_lost_watcher = step.watcher.as_ref().is_some_and(|watcher| watcher.id_here().is_none());
            if has_lost_watcher && step.kind == StepKind::Sealed {
                abandoned.insert(step.id);
            }
            if has_lost_watcher && matches!(step.kind, StepKind::Sealed | StepKind::Call) {
                self.ending.insert(step.id, None);
            }
            if !self.ending.contains_key(&step.id) {
                under_way.insert(step.id, step.kind == StepKind::Sealed);
            }
        }
        // An undo that was cut short has no end until the next one finishes it.
        self.last.notes.open_steps.retain(|(step, _)| {
            step.undo().is_none() || step.watcher.as_ref().is_some_and(|watcher| watcher.id_here().is_some())
        });

        let mut open = std::mem::take(&mut self.last.notes.open_changes);
        open.sort_by_key(|(before, _)| before.time);
        let mut starts = self.starts_of_changes(&open);
        for (before, log) in open {
            let next =
                starts.get_mut(&before.path).and_then(|starts| starts.iter().find(|(time, _)| *time > before.time));
            let after = match (under_way.get(&before.step), next) {
                (None | Some(false), Some((_, next))) => next.clone().map(Version::for_another_change),
                (None, None)
                    if abandoned.contains(&before.step) && has_changed_since_end_of(log.path(), before.path.path()) =>
                {
                    overtaken()
                }
                (None, None) if self.was_interrupted_before_change(before.step, before.path.path()) => overtaken(),
                (None, None) => self.what_became_of(&before),
                (Some(_), _) => {
                    self.last.notes.open_changes.push((before, log));
                    continue;
                }
            };
            self.add(log, before.after(after.clone()));
            let Before { step, time, path, version: before, .. } = before;
            self.logged.push(Change { step, time, what: Changed::Path { path, before, after } });
        }

        self.logged.sort_by_key(|change| change.time);
        for Change { time, what, .. } in std::mem::take(&mut self.logged) {
            match what {
                Changed::Path { path, before, after } => self.apply(time, path.path(), before, after),
                Changed::Moved(moved) => self.apply_move(*moved),
                Changed::GitIndex(_) | Changed::GitRef(_) => {}
            }
        }
        Ok(())
    }

    /// Returns what each change of the paths in `open` has found there, oldest first.
    fn starts_of_changes(&self, open: &[(Before, Bytes)]) -> HashMap<Bytes, Vec<(Id, AtPath)>> {
        let mut starts: HashMap<Bytes, Vec<(Id, AtPath)>> = HashMap::new();
        for (before, _) in open {
            starts.entry(before.path.clone()).or_default().push((before.time, before.version.clone()));
        }
        for change in &self.logged {
            if let Changed::Path { path, before, .. } = &change.what
                && let Some(starts) = starts.get_mut(path)
            {
                starts.push((change.time, before.clone()));
                starts.sort_by_key(|(time, _)| *time);
            }
        }
        starts
    }

    /// Returns what is at the path of `before` now. If that is as it was, it is the very same version.
    fn what_became_of(&mut self, before: &Before) -> AtPath {
        let now = self.keeper.keep_path(before.path.path());
        match (&before.version, &now) {
            (Some(old), Some(new)) if old.has_mode_of(new) && self.keeper.has_same_content(old, new) => {
                before.version.clone()
            }
            _ => now,
        }
    }

    fn apply(&mut self, time: Id, path: &Path, before: AtPath, after: AtPath) {
        let tree = &self.last.tree;
        let seen = tree.get(path);
        // Nothing is known about what is in such a folder, and that stays so.
        let stays_left_out = seen.is_some_and(|seen| seen.version.is_left_out())
            && [&before, &after].iter().all(|at| at.as_ref().is_some_and(|at| at.is_folder()));
        if !tree.covers(path) || stays_left_out {
            return;
        }
        let is_tracked_disposable = seen.is_some_and(|seen| seen.is_tracked_disposable);
        let walked = self.last.notes.walked.map_or(0, |walked| files::earliest_file_time(walked.time().0));
        let has_come_between = match (seen.map(|seen| &seen.version), &before) {
            (Some(seen), _) if seen.is_left_out() => false,
            (Some(seen), Some(before)) => !seen.has_mode_of(before) || !self.keeper.has_same_content(seen, before),
            // An older file that the walk has not seen is one that it passes over, unless it had another name then.
            (None, Some(before)) => before.identity.born >= walked || self.was_here(before.identity),
            (seen, None) => seen.is_some(),
        };
        let after =
            after.map(|version| Seen { version: version.for_another_change(), changed: 0, is_tracked_disposable });
        let seen = self.last.tree.set(path, after).map(|seen| seen.version);
        self.replaced.extend(seen.as_ref().map(|seen| seen.identity));
        let gap = Difference { path: path.into(), before: seen, after: before.map(Version::for_another_change) };
        if has_come_between && let Some(what) = differences::as_change(gap) {
            self.add_change(time.just_before(), what);
            self.overtaken.insert(path.into());
        }
    }

    fn was_here(&self, identity: Identity) -> bool {
        let list = || self.last.tree.identities().chain(self.replaced.iter().copied()).collect();
        self.were_here.get_or_init(list).contains(&identity)
    }

    fn apply_move(&mut self, Move { from, to, version }: Move) {
        let (from, to, tree) = (from.path(), to.path(), &mut self.last.tree);
        let not_known = || Seen {
            version: Version { content: Content::LeftOut(Why::NotSeen), ..version }.into(),
            changed: 0,
            is_tracked_disposable: false,
        };
        let seen = tree.set(from, None).unwrap_or_else(not_known);
        let folders = tree.take_folders(from);
        if tree.covers(to) {
            tree.set(to, Some(seen));
            for (dir, listing) in folders {
                let inside = dir.path().strip_prefix(from).unwrap_or(Path::new(""));
                tree.0.insert(to.join(inside).components().collect::<std::path::PathBuf>().into(), listing);
            }
        }
    }

    /// Takes those of `differences` back whose change somebody else is about to log, or has logged during the walk.
    pub(super) fn spare_changes_under_way(&mut self, differences: &mut Vec<Difference>) {
        let mut paths: HashSet<&Path> =
            self.last.notes.open_changes.iter().map(|(before, _)| before.path.path()).collect();
        let mut moved = HashSet::new();
        for change in &self.logged {
            match &change.what {
                Changed::Moved(it) => moved.extend([it.from.path(), it.to.path()]),
                other => drop(paths.insert(other.path())),
            }
        }
        let is_under_way = |path: &Path| {
            paths.contains(path) || (!moved.is_empty() && path.ancestors().any(|dir| moved.contains(dir)))
        };
        let mut spared = Vec::from_iter(differences.extract_if(.., |difference| is_under_way(&difference.path)));
        spared.sort_by(|first, second| first.path.cmp(&second.path));
        let is_spared =
            |path: &Bytes| spared.binary_search_by(|difference| difference.path.as_path().cmp(path.path())).is_ok();
        let changes = self.last.notes.open_changes.iter().filter(|(before, _)| is_spared(&before.path));
        for step in HashSet::<Id>::from_iter(changes.map(|(before, _)| before.step)) {
            self.vouch_for(step, Id::next());
        }
        for Difference { path, before, .. } in spared {
            self.last.tree.set(&path, before.map(|version| Seen { version, changed: 0, is_tracked_disposable: false }));
        }
    }
}

/// Whether what is at `path` has changed since the log at `log` was last written.
fn has_changed_since_end_of(log: &Path, path: &Path) -> bool {
    let end = log.metadata().and_then(|found| found.modified()).map_or(0, |time| nanoseconds(time + LAST_BREATH));
    matches!(files::metadata(path), Ok(Some(found)) if found.ctime() as u64 > end / 1_000_000_000)
}
