//! What a supervisor has logged and not ended: the changes that are under way, and what it knows about files.
//!
//! A change is logged before its first call goes on. Its end is logged when the path has come to rest, or when the next
//! change of that path begins. What is known about a file goes by its identity and its stamp, and never by its name.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use super::decide::{FileAct, Provenance};
use super::steps::Steps;
use crate::facts::files;
use crate::log::overtaken;
use crate::log::{
    Appender, AtPath, Author, Before, Data, Entry, Id, Identity, Log, SnapshotHeader, SnapshotKind, Stamp, Version,
};
use crate::state::Bytes;
use crate::store::{Key, MOST_WHOLE};

/// A path that no call has touched for this long has come to rest, unless it is open for writing.
pub const REST: Duration = Duration::from_millis(100);
/// This many files are remembered. Past that, one costs at worst another copy.
const MOST_KNOWN: usize = 100_000;

/// A change whose end has not been logged.
#[derive(Clone)]
pub struct OpenChange {
    pub before: Before,
    pub touched: Instant,
    /// Where the bytes come from that are at its path by now.
    pub provenance: Provenance,
    /// The file that its step writes in place, if that was there before.
    in_place: Option<Identity>,
    /// Its step has only opened somebody's file, so the guard has yet to hear of any call that destroys that.
    pub has_only_opened: bool,
    /// The time of the last write was so far back that any further write would show.
    was_at_rest: bool,
    /// The stamp of a file that is written in place. A program can put back the time of its last write, but not this.
    stamp: Option<Stamp>,
    /// Since when its step has touched the path with no rest.
    busy_since: Instant,
    /// What it leaves is worth a copy, for a diff or a merge.
    pub wants_copy: bool,
    /// Its step is over, but a process of the run still has the file open.
    pub is_held_by_run: bool,
}

/// A file as the supervisor has last seen it.
struct KnownFile {
    stamp: Stamp,
    key: Option<Key>,
    /// The step that has written all its bytes, or kept those that it has not.
    step: Option<Id>,
    is_of_run: bool,
}

/// What the ledger knows about a path that a step is about to touch.
pub enum Prior {
    /// A change of that step is under way there, and has all that this call could lose.
    Covered(Provenance),
    /// A new change has to be logged. `key` has the bytes that are there, if they have been kept before.
    New { provenance: Provenance, key: Option<Key> },
}

/// A change that is about to be logged.
pub struct NewChange<'a> {
    pub step: Id,
    pub path: &'a Path,
    pub version: AtPath,
    pub metadata: Option<&'a Metadata>,
    /// Where the bytes will come from that the call leaves there.
    pub provenance: Provenance,
    pub is_loss: bool,
    pub wants_copy: bool,
}

/// The log of one supervisor, with all that it remembers of that.
pub struct Ledger {
    pub log: Log,
    appender: Appender,
    pub steps: Steps,
    pub changes: BTreeMap<Bytes, OpenChange>,
    known: HashMap<Identity, KnownFile>,
    /// When the run began, in nanoseconds since 1970.
    began: u64,
    /// The step that has last had git write to its directory, and when, until the index and the refs are logged.
    pub git_step: Option<(Id, Instant)>,
}

impl OpenChange {
    /// Whether nothing has come of it, where its path has `metadata` now.
    pub fn is_void(&self, metadata: Option<&Metadata>) -> bool {
        match (&self.before.version, metadata) {
            (Some(before), Some(now)) => {
                let is_same = before.identity == Identity::of(now) && before.mode == now.mode() & 0o7777;
                is_same
                    && self.stamp.is_none_or(|stamp| stamp == Stamp::of(now))
                    && (!now.is_file()
                        || (self.was_at_rest
                            && (before.size(), before.modified) == (now.len(), (now.mtime(), now.mtime_nsec()))))
            }
            (before, now) => before.is_none() && now.is_none(),
        }
    }

    /// Returns its end if somebody outside the run has put another file in the place of the one that it was writing.
    pub fn overtaken(&self, metadata: Option<&Metadata>) -> Option<AtPath> {
        // An overlay keeps the inode when it copies a file up, and nothing else of its identity.
        let is_other_file = self.in_place?.inode != metadata.filter(|found| !found.is_dir())?.ino();
        is_other_file.then(overtaken)
    }

    pub fn key(&self) -> Option<Key> {
        self.before.version.as_ref()?.key()
    }
}

impl Ledger {
    pub fn new(log: Log) -> io::Result<Self> {
        let run = log.run().map(|run| run.id());
        let began = files::earliest_file_time(run.map_or(SystemTime::now(), |run| run.time().0));
        Ok(Self {
            appender: log.appender()?,
            log,
            steps: Steps::new(run),
            changes: BTreeMap::new(),
            known: HashMap::new(),
            began,
            git_step: None,
        })
    }

    /// Whether what has `metadata` looks as if it had been made during the run. A copy into an overlay's upper layer is
    /// born anew, but keeps the time of its last write.
    pub fn looks_new(&self, metadata: &Metadata) -> bool {
        Identity::of(metadata).born >= self.began
            && metadata.modified().map_or(0, crate::log::nanoseconds) >= self.began
    }

    /// Says what is known about `path`, which has `metadata`, and to which `step` is about to do `act`.
    pub fn prior(&mut self, step: Id, path: &Path, metadata: Option<&Metadata>, act: FileAct) -> Prior {
        let is_new = metadata.is_none_or(|metadata| self.looks_new(metadata));
        let by_age = if is_new { Provenance::SameRun } else { Provenance::Earlier };
        let Some(open) = self.changes.get_mut(path.as_os_str()) else {
            let known = metadata.and_then(|metadata| {
                self.known.get(&Identity::of(metadata)).filter(|known| known.stamp == Stamp::of(metadata))
            });
            return match known {
                Some(known) if known.step == Some(step) => {
                    Prior::New { provenance: Provenance::SameStep, key: known.key }
                }
                Some(known) => Prior::New {
                    provenance: if known.is_of_run { Provenance::SameRun } else { by_age },
                    key: known.key,
                },
                None => Prior::New { provenance: by_age, key: None },
            };
        };
        let is_same_file =
            open.in_place.is_none_or(|identity| metadata.is_none_or(|metadata| identity == Identity::of(metadata)));
        // Somebody else may have written to a file that stays open for long, or that a watcher writes again and again.
        let is_restless = open.busy_since.elapsed() > REST
            && act != FileAct::Delete
            && metadata.is_some_and(|found| (1..=MOST_WHOLE).contains(&found.len()));
        let is_own = open.provenance == Provenance::SameStep
            && is_same_file
            && ((open.touched.elapsed() < REST && !is_restless) || !act.destroys());
        let has_no_bytes = metadata.is_none_or(Metadata::is_dir);
        if open.before.step == step && (is_own || has_no_bytes || act.spares_bytes()) {
            open.touched = Instant::now();
            return Prior::Covered(if is_own || has_no_bytes { Provenance::SameStep } else { open.provenance });
        }
        // The end of the change under way is logged together with the next one, and not before.
        open.touched = Instant::now();
        let is_of_run = open.provenance != Provenance::Earlier && open.in_place.is_none();
        Prior::New {
            provenance: if is_of_run { Provenance::SameRun } else { by_age },
            key: if open.is_void(metadata) { open.key() } else { None },
        }
    }

    /// Notes that the change under way at `path` is about to put another file there, whose bytes have `provenance`.
    pub fn note_replacement(&mut self, path: &Path, provenance: Provenance) {
        if let Some(open) = self.changes.get_mut(path.as_os_str()) {
            (open.provenance, open.in_place) = (provenance, None);
        }
    }

    /// Logs `change`, and the end of the one that was under way at its path. Returns the snapshot that this has begun, if any.
    pub fn begin(&mut self, change: NewChange, act: FileAct) -> io::Result<Option<SnapshotHeader>> {
        let NewChange { step, path, version, metadata, provenance, is_loss, wants_copy } = change;
        let mut entries = self.beginning_of(step)?;
        if let Some(earlier) = self.changes.get(path.as_os_str()) {
            let after = if earlier.is_void(metadata) {
                earlier.before.version.clone()
            } else {
                earlier.overtaken(metadata).unwrap_or_else(|| version.clone().map(Version::for_another_change))
            };
            entries.push(earlier.before.after(after));
        }
        let open = self.steps.open.get_mut(&step).ok_or(io::ErrorKind::NotFound)?;
        // A bare `undo` must not pick a server's bookkeeping.
        let is_of_others_elsewhere = open.step.author == Author::Other && !path.starts_with(self.log.workspace());
        let is_in_snapshot = is_loss
            && !is_of_others_elsewhere
            && version
                .as_ref()
                .is_some_and(|version| version.data().is_none_or(|data| matches!(data, Data::Stored(_))));
        let mut header = None;
        if is_in_snapshot && open.snapshot.is_none() {
            header = Some(SnapshotHeader::new(
                &open.step,
                SnapshotKind::Before,
                self.log.header.workspace.clone(),
                open.dir.as_path().into(),
            ));
        }
        let snapshot = header.as_ref().map(|header| header.id).or(open.snapshot);
        let unsaved = is_in_snapshot && version.as_ref().is_some_and(|version| version.has_content());
        let before = Before {
            step,
            time: Id::next(),
            path: path.into(),
            version,
            snapshot: if is_in_snapshot { snapshot } else { None },
            unsaved,
        };
        entries.extend(header.clone().map(|header| Entry::Snapshot(header.into())));
        self.appender.add(entries.into_iter().chain([Entry::Before(before.clone())]))?;

        (open.is_logged, open.snapshot) = (true, snapshot);
        let in_place = if matches!(act, FileAct::Replace | FileAct::Delete | FileAct::MoveAway) {
            None
        } else {
            metadata.map(Identity::of)
        };
        let was_at_rest =
            metadata.is_some_and(|metadata| Stamp::of(metadata).changed < files::earliest_file_time(SystemTime::now()));
        let stamp = metadata
            .filter(|found| found.is_file() && matches!(act, FileAct::Change | FileAct::Truncate))
            .map(Stamp::of);
        let earlier = self.changes.get(path.as_os_str()).filter(|earlier| earlier.before.step == step);
        let busy_since = earlier.map_or_else(Instant::now, |earlier| earlier.busy_since);
        self.changes.insert(
            path.into(),
            OpenChange {
                before,
                touched: Instant::now(),
                provenance,
                in_place,
                has_only_opened: is_loss && act == FileAct::Change,
                was_at_rest,
                stamp,
                busy_since,
                wants_copy,
                is_held_by_run: false,
            },
        );
        if let Some(metadata) = metadata {
            self.known.remove(&Identity::of(metadata));
        }
        Ok(header)
    }

    /// Returns the entry that begins `step`, unless that has been logged.
    fn beginning_of(&mut self, step: Id) -> io::Result<Vec<Entry>> {
        let Some(open) = self.steps.open.get(&step).filter(|open| !open.is_logged) else { return Ok(Vec::new()) };
        // A purge may have taken the log away.
        self.appender = self.log.appender()?;
        Ok(vec![Entry::Began(open.step.clone().into())])
    }

    /// Logs `entries` of `step`.
    pub fn add(&mut self, step: Id, entries: impl IntoIterator<Item = Entry>) -> io::Result<()> {
        let beginning = self.beginning_of(step)?;
        self.appender.add(beginning.into_iter().chain(entries))?;
        self.steps.open.entry(step).and_modify(|open| open.is_logged = true);
        Ok(())
    }

    /// Logs the ends of `ended`, apart from those that a call has touched meanwhile. Each comes with its path's state.
    pub fn end(&mut self, ended: Vec<(OpenChange, AtPath, Option<Metadata>)>) {
        let mut entries = Vec::new();
        for (change, after, metadata) in ended {
            if self.changes.get(&change.before.path).is_none_or(|open| open.touched != change.touched) {
                continue;
            }
            self.changes.remove(&change.before.path);
            if let Some(metadata) = metadata.filter(|metadata| !metadata.is_dir()) {
                if self.known.len() >= MOST_KNOWN {
                    self.known.clear();
                }
                let step = if change.provenance == Provenance::SameStep && !change.is_void(Some(&metadata)) {
                    Some(change.before.step)
                } else {
                    None
                };
                let is_of_run = change.provenance != Provenance::Earlier && change.in_place.is_none();
                let key = after.as_ref().and_then(|after| after.key());
                self.known
                    .insert(Identity::of(&metadata), KnownFile { stamp: Stamp::of(&metadata), key, step, is_of_run });
            }
            entries.push(change.before.after(after));
        }
        // A change without an end counts as one to whatever is there.
        let _ = self.appender.add(entries);
    }

    /// Logs the end of each step that is over, and has no change under way.
    pub fn end_steps(&mut self) {
        let Self { steps, changes, git_step, .. } = self;
        let is_busy = |id: Id| {
            git_step.is_some_and(|(step, _)| step == id) || changes.values().any(|change| change.before.step == id)
        };
        let ended = Vec::from_iter(
            steps.open.extract_if(.., |id, open| open.is_over() && !open.visits_databases && !is_busy(*id)),
        );
        if steps.unused.len() >= MOST_KNOWN {
            steps.unused.clear();
        }
        steps.unused.extend(ended.iter().filter(|(_, open)| !open.is_logged).map(|(id, _)| *id));
        // A checkpoint ends a step whose supervisor is gone.
        let _ = self.appender.add(ended.into_iter().filter(|(_, open)| open.is_logged).map(|(id, _)| Entry::end(id)));
    }

    /// Lists the changes under way at and below `top`.
    pub fn changes_below(&self, top: &Path) -> Vec<OpenChange> {
        self.changes
            .get(top.as_os_str())
            .into_iter()
            .chain(self.changes.range(Bytes::below(top)).map(|(_, change)| change))
            .cloned()
            .collect()
    }
}
