//! Has a SQLite database go back whole, although its write-ahead log has been folded into it since.
//!
//! SQLite does that when the last connection closes, as when a person stops a server so that an undo can go on. It
//! changes every file of the database and no row, so it counts as nobody's work.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use super::course;
use super::planner::Manner;
use crate::caller::Caller;
use crate::database::sqlite;
use crate::failure::Result;
use crate::history::checkpoint;
use crate::history::contents::{Contents, on_disk};
use crate::log::{AtPath, Change, Changed, Log, Story, Wanted, not_seen};

/// Adds to `changes` those others of their databases that have to go back with them.
pub fn add_other_changes(caller: &Caller, workspace: &Path, manner: Manner, changes: &mut Vec<Change>) -> Result<()> {
    let with_wal = changes.iter().map(|change| change.what.path()).filter(|path| sqlite::is_wal(path));
    let databases = BTreeSet::from_iter(with_wal.map(|path| PathBuf::from(sqlite::database_of(path))));
    for database in databases.iter().filter(|database| sqlite::is_database(database)) {
        checkpoint::catch_up(caller, workspace)?;
        let others = other_changes(caller, database, manner, changes)?;
        changes.extend(others);
        changes.sort_by_key(|change| change.time);
        // Every reader writes to the log's index, and SQLite makes that again, so it never stands in the way.
        for change in changes.iter_mut() {
            if let Changed::Path { path, after, .. } = &mut change.what
                && path.path() == sqlite::index_of_wal(database)
            {
                *after = not_seen();
            }
        }
    }
    Ok(())
}

fn other_changes(caller: &Caller, database: &Path, manner: Manner, changes: &[Change]) -> Result<Vec<Change>> {
    let is_member = |path: &Path| sqlite::database_of(path) == database;
    let own = Vec::from_iter(changes.iter().filter(|change| is_member(change.what.path())));
    let Some(first) = own.iter().map(|change| change.time).min() else { return Ok(Vec::new()) };
    let is_of_own_step = |change: &Change| own.iter().any(|own| own.step == change.step);
    let is_own =
        |change: &Change| own.iter().any(|own| (own.step, own.what.path()) == (change.step, change.what.path()));

    let logs = Log::written_since(&caller.state, first.time())?.flatten();
    let mut all = Story::read(logs, Wanted { paths: &is_member, ..Wanted::CHANGES })?.changes;
    course::tidy(&mut all);
    all.retain(|change| {
        matches!(change.what, Changed::Path { .. }) && (change.time >= first || is_of_own_step(change))
    });
    let contents = Contents::open(caller);
    contents.fetch_from_git(caller, &mut all)?;

    let pages_before = |place: usize| pages(caller, &contents, database, &all[place..]);
    let mut others = Vec::new();
    let mut start = 0;
    for stretch in all.chunk_by(|earlier, later| is_own(earlier) == is_own(later)) {
        let end = start + stretch.len();
        // What cannot be compared may be somebody's rows.
        let changes_no_row = || are_equal(pages_before(start), pages_before(end)).unwrap_or(false);
        if !is_own(&stretch[0]) && (manner == Manner::Forced || changes_no_row()) {
            others.extend_from_slice(stretch);
        }
        start = end;
    }
    Ok(others)
}

/// Returns a file with the pages that `database` had before the `later` changes, which reach up to now.
fn pages(caller: &Caller, contents: &Contents, database: &Path, later: &[Change]) -> io::Result<File> {
    let copy = |path: &Path| -> io::Result<File> {
        let file = tempfile::tempfile_in(caller.state.writable().map_err(io::Error::other)?)?;
        if let Some(version) = version_before(path, later) {
            contents.write_to(&version, &file)?;
        }
        Ok(file)
    };
    let pages = copy(database)?;
    sqlite::fold_wal(&copy(&sqlite::wal_of(database))?, &pages)?;
    Ok(pages)
}

fn version_before(path: &Path, later: &[Change]) -> AtPath {
    match later.iter().find(|change| change.what.path() == path).map(|change| &change.what) {
        Some(Changed::Path { before, .. }) => before.clone(),
        _ => on_disk(path),
    }
}

fn are_equal(one: io::Result<File>, other: io::Result<File>) -> io::Result<bool> {
    let (mut one, mut other) = (one?, other?);
    one.rewind()?;
    other.rewind()?;
    if one.metadata()?.len() != other.metadata()?.len() {
        return Ok(false);
    }
    for (ours, theirs) in BufReader::new(one).bytes().zip(BufReader::new(other).bytes()) {
        if ours? != theirs? {
            return Ok(false);
        }
    }
    Ok(true)
}
