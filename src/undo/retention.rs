//! Keeps the store within its age and size. A shim only counts; a process of its own does the pruning.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::manifest::{Kind, Object};
use super::store::{self, Flaw, Stored};
use crate::caller::Caller;
use crate::facts::files;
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
pub fn note(caller: &Caller, added: u64, limits: &Limits) {
    let count = |usage: &mut Usage| {
        usage.bytes += added;
        let is_due =
            usage.pruned.age() > INTERVAL.min(limits.keep_for) || (added > 0 && usage.bytes > limits.keep_size.0);
        if is_due {
            // Until the prune has counted, no other call starts one.
            *usage = Usage { pruned: Time::now(), bytes: 0 };
        }
        is_due
    };
    let is_due = caller.state.writable().ok().and_then(|dir| update(dir, count).ok()) == Some(true);
    if let Some(own) = is_due.then(std::env::current_exe).and_then(io::Result::ok) {
        Probe::program(&caller.env, own)
            .named("askfirst")
            .args(["snapshot", "prune", "--routine"])
            .detach(Duration::ZERO);
    }
}

/// What a prune removed.
#[derive(Default)]
pub struct Pruned {
    pub snapshots: usize,
    pub bytes: u64,
    /// Why no content was removed, if a manifest that stays could not tell what it needs.
    pub spared_because: Option<String>,
}

pub enum Choice<'a> {
    /// Whatever is past the limits. The newest snapshot stays however large it is.
    Beyond(&'a Limits),
    These(&'a [Stored]),
}

/// What one snapshot needs of the store.
#[derive(Default)]
struct Needs {
    objects: HashSet<Object>,
    /// It holds what a restore overwrote, which no limit of size applies to.
    is_unlimited: bool,
    /// Why `objects` may not be all.
    doubt: Option<String>,
}

fn needs(stored: &Stored) -> Needs {
    match stored.read() {
        Ok(manifest) => Needs {
            objects: manifest.objects().cloned().collect(),
            is_unlimited: manifest.kind == Kind::Overwritten,
            doubt: None,
        },
        // Somebody may yet repair it, or look its files up by hand.
        Err(Flaw::Damaged(bytes)) => {
            let words = bytes.split(|byte| !byte.is_ascii_hexdigit()).filter(|word| word.len() == 64);
            let objects = words.map(|word| Object { sha256: String::from_utf8_lossy(word).into(), size: 0 });
            Needs { objects: objects.collect(), ..Needs::default() }
        }
        Err(flaw) => {
            Needs { doubt: Some(format!("the manifest of snapshot {} {flaw}", stored.id)), ..Needs::default() }
        }
    }
}

/// The size that each of `snapshots`, newest first, adds to those before it, as it counts against `keep_size`.
fn counted_sizes(snapshots: &[(Stored, Needs)], keep_size: u64) -> Vec<u64> {
    let (mut seen, mut sizes) = (HashSet::new(), Vec::new());
    for (stored, needs) in snapshots {
        let size =
            needs.objects.iter().filter(|object| !seen.contains(object)).map(|object| stored.room_taken(object)).sum();
        // One undo over a huge file must not push out every project's snapshots. That one goes by age alone.
        if needs.is_unlimited && size > keep_size / 8 {
            sizes.push(0);
        } else {
            seen.extend(&needs.objects);
            sizes.push(size);
        }
    }
    sizes
}

/// The ids of those among `snapshots`, newest first, that are past `limits`, and the size of the rest.
fn beyond(snapshots: &[(Stored, Needs)], limits: &Limits) -> (HashSet<String>, u64) {
    let (sizes, oldest) = (counted_sizes(snapshots, limits.keep_size.0), store::id_at(Time::ago(limits.keep_for)));
    // A full store is left with a tenth to spare, or the very next snapshot would start another prune.
    let with_room = limits.keep_size.0 - limits.keep_size.0 / 10;
    let most = if sizes.iter().sum::<u64>() > limits.keep_size.0 { with_room } else { u64::MAX };
    let (mut going, mut left, mut is_full) = (HashSet::new(), 0, false);
    for ((stored, needs), size) in snapshots.iter().zip(sizes) {
        is_full |= left > 0 && left + size > most;
        let is_uncounted = needs.is_unlimited && size == 0;
        if stored.id < oldest || (is_full && !is_uncounted) {
            going.insert(stored.id.clone());
        } else {
            left += size;
        }
    }
    (going, left.min(with_room))
}

/// Waits until nobody writes to the store in `dir`, and keeps it so.
fn lock(dir: &Path) -> io::Result<fs::File> {
    let lock = state::open(&dir.join(store::LOCK))?;
    lock.lock()?;
    Ok(lock)
}

/// Removes snapshots, and then the content that no other one needs.
pub fn prune(caller: &Caller, choice: &Choice) -> Result<Pruned> {
    // Most of the reading is done before the lock is taken, so that no shim waits for it.
    let mut known: HashMap<PathBuf, Needs> =
        store::all(caller)?.iter().map(|stored| (stored.path.clone(), needs(stored))).collect();
    let locked: Vec<_> = caller.state.existing().filter_map(|dir| Some((dir, lock(dir).ok()?))).collect();
    let mut snapshots = Vec::new();
    for stored in store::all(caller)? {
        let needs = known.remove(&stored.path).unwrap_or_else(|| needs(&stored));
        snapshots.push((stored, needs));
    }
    let (going, left) = match choice {
        Choice::These(chosen) => (chosen.iter().map(|stored| stored.id.clone()).collect(), None),
        Choice::Beyond(limits) => {
            let (going, left) = beyond(&snapshots, limits);
            (going, Some(left))
        }
    };

    let (mut pruned, mut needed) = (Pruned::default(), HashSet::new());
    for (stored, needs) in snapshots {
        if going.contains(&stored.id) && locked.iter().any(|(dir, _)| stored.path.starts_with(dir)) {
            fs::remove_file(&stored.path).map_err(Failure::state)?;
            pruned.snapshots += 1;
        } else {
            needed.extend(needs.objects.into_iter().map(|object| object.sha256));
            pruned.spared_because = pruned.spared_because.or(needs.doubt);
        }
    }
    for (dir, _) in &locked {
        if pruned.spared_because.is_none() {
            pruned.bytes += remove_unneeded(dir, &needed)?;
        }
        if let Some(bytes) = left {
            let _ = update(dir, |usage| *usage = Usage { pruned: Time::now(), bytes });
        }
    }
    Ok(pruned)
}

/// Removes every file of the store in `dir` but manifests and `needed` content. Returns how many bytes that frees.
///
/// With the lock held nobody is writing, so a draft is what a killed process left.
fn remove_unneeded(dir: &Path, needed: &HashSet<String>) -> Result<u64> {
    let mut freed = 0;
    for folder in [store::OBJECTS, store::SNAPSHOTS] {
        for entry in files::list(&dir.join(folder))? {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.ends_with(".json") || needed.contains(&name) {
                continue;
            }
            let size = entry.metadata().map_or(0, |found| found.len());
            if fs::remove_file(entry.path()).is_ok() {
                freed += size;
            }
        }
    }
    Ok(freed)
}
