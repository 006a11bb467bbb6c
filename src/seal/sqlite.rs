//! Carries the SQLite databases that a server holds open over into a new turn.
//!
//! A seal sees a file being opened, and none of the writes. Without this, all that a server ever writes would belong to
//! the turn in which it has opened its database.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::decide::FileAct;
use super::ledger::{NewChange, OpenChange};
use super::lock;
use super::supervisor::Shared;
use crate::database::sqlite;
use crate::log::{AtPath, Data, Stamp, Version};
use crate::store::Taking;
use crate::sys::{disk, paths};

/// A change under way, with what is at its path now.
type Held = (OpenChange, Metadata, AtPath);

/// Ends the changes under way in each such database, and begins them anew. It copies at most `most_bytes`.
pub fn carry_over(shared: &Shared, mut most_bytes: u64) {
    let _one_at_a_time = lock(&shared.settling);
    let ledger = lock(&shared.ledger);
    let is_of_server =
        |change: &&OpenChange| ledger.steps.open.get(&change.before.step).is_some_and(|open| !open.is_call());
    let changes = Vec::from_iter(ledger.changes.values().filter(is_of_server).cloned());
    drop(ledger);

    let mut databases: BTreeMap<PathBuf, Vec<OpenChange>> = BTreeMap::new();
    for change in changes {
        let database = sqlite::database_of(change.before.path.path());
        if sqlite::is_database(database) {
            databases.entry(database.into()).or_default().push(change);
        }
    }
    for changes in databases.into_values() {
        let held = changes.into_iter().map(|change| keep(shared, change, &mut most_bytes));
        // If one cannot be copied, all stay with the earlier turn.
        if let Ok(held) = held.collect::<io::Result<Vec<Held>>>() {
            begin_anew(shared, held);
        }
    }
    shared.work_to_do.notify_one();
}

fn keep(shared: &Shared, change: OpenChange, bytes_left: &mut u64) -> io::Result<Held> {
    let path = change.before.path.path();
    let metadata = paths::metadata(path)?;
    let version = Version::at(path, &metadata, || {
        if let Some(key) = change.key()
            && change.is_void(Some(&metadata))
        {
            return Ok(Data::Stored(key));
        }
        let size = disk::room_taken(&metadata);
        *bytes_left = bytes_left.checked_sub(size).ok_or(io::ErrorKind::FileTooLarge)?;
        shared.added_bytes.fetch_add(size, Ordering::Relaxed);
        shared.batch.add(path, &metadata, Taking::Copy, &mut || {}).map(Data::Stored)
    })?;
    Ok((change, metadata, version))
}

fn begin_anew(shared: &Shared, held: Vec<Held>) {
    let mut ledger = lock(&shared.ledger);
    // The copies fit together only if nothing was written meanwhile.
    let is_as_copied = |(change, metadata, _): &Held| {
        ledger.changes.get(&change.before.path).is_some_and(|open| open.touched == change.touched)
            && paths::metadata(change.before.path.path()).is_ok_and(|now| Stamp::of(&now) == Stamp::of(metadata))
    };
    if !held.iter().all(is_as_copied) {
        return;
    }
    let Some(step) = held.first().and_then(|(change, ..)| ledger.steps.go_on_with(change.before.step)) else { return };
    for (change, metadata, version) in held {
        let OpenChange { before, provenance, wants_copy, .. } = change;
        let (path, metadata) = (before.path.path(), Some(&metadata));
        let change = NewChange { step, path, version, metadata, provenance, is_loss: false, wants_copy };
        // If this fails, the earlier change goes on.
        let _ = ledger.begin(change, FileAct::Change);
    }
}
