//! Keeps the store within its age and size. A shim only counts; a process of its own does the pruning.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::store::{self, Stored};
use crate::failure::{Failure, Result};
use crate::policy::Limits;
use crate::state;
use crate::sys::probe::Probe;
use crate::text::units::{Span, Time};

const USAGE: &str = "usage.json";
const INTERVAL: Span = Span::minutes(60);

#[derive(Serialize, Deserialize)]
struct Usage {
    pruned: Time,
    /// What was left then, and all that has been added since.
    bytes: u64,
}

/// Changes the count in place, at a fixed length, which costs no new file.
fn update<T>(dir: &Path, change: impl FnOnce(&mut Usage) -> T) -> io::Result<T> {
    let mut file =
        fs::File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(dir.join(USAGE))?;
    file.lock()?;
    let mut text = [b' '; 96];
    let length = file.read(&mut text)?;
    let mut usage = state::decode(&text[..length]).unwrap_or(Usage { pruned: Time::now(), bytes: 0 });
    let outcome = change(&mut usage);
    let mut line = state::encode(&usage);
    line.resize(text.len(), b' ');
    file.write_all_at(&line, 0).map(|()| outcome)
}

/// Counts `added` bytes, and starts a prune if one is due.
pub fn note(added: u64, limits: &Limits) {
    let count = |usage: &mut Usage| {
        usage.bytes += added;
        let is_due =
            usage.pruned.age() > INTERVAL.min(limits.keep_for) || (added > 0 && usage.bytes > limits.keep_size.0);
        if is_due {
            *usage = Usage { pruned: Time::now(), bytes: 0 };
        }
        is_due
    };
    let is_due = state::writable().ok().and_then(|dir| update(dir, count).ok()) == Some(true);
    if let Some(own) = is_due.then(std::env::current_exe).and_then(io::Result::ok) {
        Probe::program(own).named("askfirst").args(["snapshot", "prune", "--routine"]).detach(Duration::ZERO);
    }
}

#[derive(Default)]
pub struct Pruned {
    pub snapshots: usize,
    pub bytes: u64,
}

pub enum Choice<'a> {
    /// Whatever is past the limits. The newest snapshot stays however large it is.
    Beyond(&'a Limits),
    These(&'a [Stored]),
}

pub fn prune(choice: &Choice) -> Result<Pruned> {
    // Most of the reading is done before the lock is taken, so that no shim waits for it.
    let objects = |stored: &Stored| stored.read().map(|manifest| manifest.objects().cloned().collect::<Vec<_>>());
    let mut contents: HashMap<String, _> =
        store::all()?.iter().map(|stored| (stored.id.clone(), objects(stored))).collect();
    let lock = |dir: &Path| {
        state::open(&dir.join(store::LOCK))
            .and_then(|lock| lock.lock().map(|()| lock))
            .ok()
            .map(|lock| (dir.to_owned(), lock))
    };
    let locks: Vec<_> = state::existing().filter_map(lock).collect();
    let is_locked = |path: &Path| locks.iter().any(|(dir, _)| path.starts_with(dir));

    let (mut pruned, mut needed, mut size, mut is_full, mut has_unread) =
        (Pruned::default(), HashSet::new(), 0, false, false);
    for (index, stored) in store::all()?.iter().enumerate() {
        let objects = contents.remove(&stored.id).unwrap_or_else(|| objects(stored));
        let own: HashSet<_> = objects.iter().flatten().filter(|object| !needed.contains(&object.sha256)).collect();
        let own_size: u64 = own.iter().map(|object| object.size).sum();
        let goes = match choice {
            Choice::These(chosen) => chosen.iter().any(|chosen| chosen.id == stored.id),
            Choice::Beyond(limits) => {
                is_full |= index > 0 && size + own_size > limits.keep_size.0;
                is_full || stored.id < store::id_at(Time::ago(limits.keep_for))
            }
        };
        if goes && is_locked(&stored.path) {
            fs::remove_file(&stored.path).map_err(Failure::state)?;
            pruned.snapshots += 1;
        } else {
            // A later version may have written it, and we cannot tell what it needs.
            has_unread |= objects.is_none() && state::is_newer(&stored.path);
            needed.extend(own.iter().map(|object| object.sha256.clone()).collect::<Vec<_>>());
            size += own_size;
        }
    }
    for (dir, _) in locks.iter().filter(|_| !has_unread) {
        // With the lock held nobody is writing, so a draft is what a killed process left.
        let entries = [store::OBJECTS, store::SNAPSHOTS]
            .into_iter()
            .flat_map(|name| crate::sys::paths::list(&dir.join(name)).unwrap_or_default());
        for entry in entries.filter(|entry| {
            entry.file_name().to_str().is_some_and(|name| !name.ends_with(".json") && !needed.contains(name))
        }) {
            let length = entry.metadata().map_or(0, |found| found.len());
            pruned.bytes += fs::remove_file(entry.path()).map_or(0, |()| length);
        }
        let _ = update(dir, |usage| *usage = Usage { pruned: Time::now(), bytes: size });
    }
    Ok(pruned)
}
