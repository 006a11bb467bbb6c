//! Has a SQLite database with a write-ahead log go back as one thing, by its pages and not by its files.
//!
//! SQLite folds the log into the database when the last connection closes, as when a person stops a server so that an
//! undo can go on. That changes every file and no row, so it is nobody's work. A person's row, on the other hand, may be
//! in a file that the agent has never touched.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::planner::{LeftAlone, Manner, Obstacle};
use super::{Task, course};
use crate::caller::Caller;
use crate::database::sqlite;
use crate::facts::input;
use crate::failure::Result;
use crate::history::checkpoint;
use crate::history::contents::{Contents, on_disk};
use crate::log::{AtPath, Change, Changed, Id, Log, Story, UndoRequest, Wanted, not_seen};

/// The changes of one database's files, from the first that a task takes back until now.
struct DatabaseCourse<'a> {
    caller: &'a Caller,
    contents: Contents,
    database: &'a Path,
    changes: Vec<Change>,
    /// For each of those, whether the task has it.
    is_own: Vec<bool>,
    /// The digests of its pages before each change, and now. Each costs a copy of the database.
    digests: Vec<OnceCell<Option<String>>>,
}

/// Adds to `task` the other changes that go back with its databases, and notes the databases that have to stay.
pub fn complete(caller: &Caller, task: &mut Task) -> Result<()> {
    let candidates = task.changes.iter().filter(|change| may_be_of_database(change));
    let mut databases =
        BTreeSet::from_iter(candidates.map(|change| PathBuf::from(sqlite::database_of(change.what.path()))));
    databases.retain(|database| sqlite::is_database(database));
    if !databases.is_empty() {
        checkpoint::catch_up(caller, task.log.workspace())?;
    }
    for database in &databases {
        let course = DatabaseCourse::read(caller, database, &task.changes)?;
        if course.changes.iter().any(|change| change.what.path() == sqlite::wal_of(database)) {
            course.add_to(task);
        }
        // Every reader writes to the log's index, and SQLite makes that again, so it never stands in the way.
        let index = sqlite::index_of_wal(database);
        for change in task.changes.iter_mut().filter(|change| change.what.path() == index) {
            if let Changed::Path { after, .. } = &mut change.what {
                *after = not_seen();
            }
        }
    }
    Ok(())
}

/// Whether the size or the name of the changed file fits a database. Other files need not be opened.
fn may_be_of_database(change: &Change) -> bool {
    let Changed::Path { path, before, after } = &change.what else { return false };
    let has_pages = [before, after].into_iter().flatten().any(|version| sqlite::may_have_size(version.size()));
    has_pages || sqlite::database_of(path.path()) != path.path()
}

/// Under a seal, what others have done to a file is dated only when a step opens that, or when a checkpoint comes. This
/// moves each such change back to its place.
fn keep_steps_together(changes: &mut [Change]) {
    for place in 1..changes.len() {
        let path = changes[place].what.path();
        // It cannot pass a change of its own path.
        let earliest = changes[..place].iter().rposition(|other| other.what.path() == path).map_or(0, |at| at + 1);
        let next_step = changes.get(place + 1).map(|next| next.step);
        let target = earliest + place_among(&changes[earliest..place], &changes[place], next_step);
        changes[target..=place].rotate_right(1);
    }
}

/// Returns how many of `earlier` stay before `change`, which a change of `next_step` follows.
fn place_among(earlier: &[Change], change: &Change, next_step: Option<Id>) -> usize {
    // SQLite removes the log in the same moment as it writes the database.
    let is_removal = matches!(change.what, Changed::Path { after: None, .. });
    if is_removal && let Some(sibling) = earlier.iter().rposition(|other| other.step == change.step) {
        return sibling + 1;
    }
    if next_step == Some(change.step) {
        return earlier.len();
    }
    // It goes before all of the step that it interrupts.
    earlier.iter().rposition(|other| Some(other.step) != next_step).map_or(0, |at| at + 1)
}

impl<'a> DatabaseCourse<'a> {
    fn read(caller: &'a Caller, database: &'a Path, of_task: &[Change]) -> Result<Self> {
        let is_member = |path: &Path| sqlite::database_of(path) == database;
        let own = Vec::from_iter(of_task.iter().filter(|change| is_member(change.what.path())));
        let mut changes = Vec::new();
        if let Some(first) = own.iter().map(|change| change.time).min() {
            let logs = Log::written_since(&caller.state, first.time())?.flatten();
            changes = Story::read(logs, Wanted { paths: &is_member, ..Wanted::CHANGES })?.changes;
            course::tidy(&mut changes);
            changes.retain(|change| matches!(change.what, Changed::Path { .. }));
            changes.retain(|change| change.time >= first || own.iter().any(|own| own.step == change.step));
        }
        keep_steps_together(&mut changes);
        let contents = Contents::open(caller);
        contents.fetch_from_git(caller, &mut changes)?;
        let is_own =
            |change: &Change| own.iter().any(|own| (own.step, own.what.path()) == (change.step, change.what.path()));
        let digests = vec![OnceCell::new(); changes.len() + 1];
        Ok(Self { caller, contents, database, is_own: changes.iter().map(is_own).collect(), changes, digests })
    }

    /// Goes through each stretch of changes that `task` lacks.
    fn add_to(&self, task: &mut Task) {
        // A snapshot of the log alone is no reason to replace the database.
        let has_database = task.changes.iter().any(|change| change.what.path() == self.database);
        let takes_all =
            task.manner == Manner::Forced && (has_database || !matches!(task.request, UndoRequest::Snapshots { .. }));
        for stretch in self.stretches_of_others() {
            let obstacle = if takes_all { None } else { self.obstacle_in(stretch.clone()) };
            match obstacle {
                None => task.changes.extend_from_slice(&self.changes[stretch]),
                Some(_) if task.manner == Manner::Forced || self.is_as_at_start() => {}
                Some(left) => {
                    task.surroundings.held_databases.insert(self.database.into(), left);
                    break;
                }
            }
        }
        task.changes.sort_by_key(|change| change.time);
    }

    /// Lists the places of the changes that the task lacks, with those that follow each other as one stretch.
    fn stretches_of_others(&self) -> Vec<Range<usize>> {
        let mut stretches = Vec::new();
        let mut start = 0;
        for alike in self.is_own.chunk_by(|earlier, later| earlier == later) {
            if !alike[0] {
                stretches.push(start..start + alike.len());
            }
            start += alike.len();
        }
        stretches
    }

    fn is_as_at_start(&self) -> bool {
        self.digest_before(0).is_some_and(|first| self.digest_before(self.changes.len()) == Some(first))
    }

    /// Says why the changes in `stretch` cannot go back too. They can if they have made no new pages.
    fn obstacle_in(&self, stretch: Range<usize>) -> Option<LeftAlone> {
        let index = sqlite::index_of_wal(self.database);
        if self.changes[stretch.clone()].iter().all(|change| change.what.path() == index) {
            return None;
        }
        let (Some(before), Some(after)) = (self.digest_before(stretch.start), self.digest_before(stretch.end)) else {
            return Some(LeftAlone { obstacle: Obstacle::NotKept, step: None });
        };
        // Another undo may have taken it back to before an earlier step.
        let begins_step = |place: &usize| *place == 0 || self.changes[place - 1].step != self.changes[*place].step;
        let mut earlier = (0..stretch.start).filter(begins_step);
        if after == before || earlier.any(|place| self.digest_before(place) == Some(after)) {
            return None;
        }
        Some(LeftAlone { obstacle: Obstacle::ChangedSince, step: Some(self.changes[0].step) })
    }

    /// Returns a digest of the pages that it had before the change at `place`. Past the last, that is now.
    fn digest_before(&self, place: usize) -> Option<&str> {
        self.digests[place].get_or_init(|| self.compute_digest(place).ok()).as_deref()
    }

    fn compute_digest(&self, place: usize) -> io::Result<String> {
        let copy = |path: &Path| -> io::Result<File> {
            let file = tempfile::tempfile_in(self.caller.state.writable().map_err(io::Error::other)?)?;
            if let Some(version) = self.version_before(path, place) {
                self.contents.write_to(&version, &file)?;
            }
            Ok(file)
        };
        let mut pages = copy(self.database)?;
        sqlite::fold_wal(&copy(&sqlite::wal_of(self.database))?, &pages)?;
        pages.rewind()?;
        Ok(input::hash(pages, io::sink())?.0)
    }

    fn version_before(&self, path: &Path, place: usize) -> AtPath {
        match self.changes[place..].iter().find(|change| change.what.path() == path).map(|change| &change.what) {
            Some(Changed::Path { before, .. }) => before.clone(),
            _ => on_disk(path),
        }
    }
}
