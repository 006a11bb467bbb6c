//! Puts snapshots back: check the backups, keep what is in the way, write, and check the result.
//!
//! Each step can be repeated, so a restore that was cut short is finished by running it again.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::compare::{self, Difference, Disk};
use super::manifest::{Content, Entry, Kind, Manifest};
use super::unfinished::Unfinished;
use super::write::{WriteError, write_all};
use super::{Origin, store, take};
use crate::caller::Caller;
use crate::facts::files::{self, File};
use crate::failure::Failure;
use crate::judge::finding::Loss;
use crate::policy::Limits;
use crate::sys::{paths, signals};
use crate::text::escape_path;
use crate::text::units::Size;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is nothing to restore")]
    Nothing,
    #[error("the backup of {} is damaged, so nothing was restored", escape_path(.0))]
    Damaged(PathBuf),
    #[error("{} is now a symbolic link, so nothing was restored; move it away first", escape_path(.0))]
    Link(PathBuf),
    #[error("{} is no repository any more, so nothing was restored", escape_path(.0))]
    NoRepository(PathBuf),
    #[error("cannot restore {}: {}", escape_path(.0), .1)]
    Write(PathBuf, io::Error),
    #[error("{} differs from the snapshot after the restore", escape_path(.0))]
    Differs(PathBuf),
    #[error(transparent)]
    Failure(#[from] Failure),
}

/// What a restore did.
#[derive(Default)]
pub struct Restored {
    pub written: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    pub in_git: Vec<String>,
    /// The snapshot of what was overwritten.
    pub kept: Option<String>,
}

/// One manifest for several, given newest first. Where they overlap the oldest wins, as if each were undone in turn.
fn merge(manifests: Vec<Manifest>) -> Option<Manifest> {
    let mut manifests = manifests.into_iter();
    let mut merged = manifests.next()?;
    let mut entries: BTreeMap<PathBuf, Entry> =
        merged.entries.drain(..).map(|entry| (entry.path.path().into(), entry)).collect();
    for older in manifests {
        for entry in older.entries {
            let path = entry.path.path().to_owned();
            if !matches!(entry.content, Content::Directory | Content::Absent) {
                // What was inside a directory cannot come back where a file used to be.
                let after = entries.range::<Path, _>((Bound::Excluded(&*path), Bound::Unbounded)).map(|found| found.0);
                for inside in after.take_while(|inside| inside.starts_with(&path)).cloned().collect::<Vec<_>>() {
                    entries.remove(&inside);
                }
            }
            entries.insert(path, entry);
        }
        merged.folders.extend(older.folders);
        merged.repos.extend(older.repos);
    }
    merged.entries = entries.into_values().collect();
    Some(merged)
}

/// Fits `manifest` to repositories that have moved on since, so that it undoes no later work. Tells whether any has.
pub fn adapt(caller: &Caller, manifest: &mut Manifest) -> Result<bool, Failure> {
    let mut has_moved = false;
    for repo in &mut manifest.repos {
        if repo.has_moved_on(caller)? {
            repo.keep_only_unsaved(caller)?;
            let is_inside = |path: &Path| path.starts_with(repo.root.path()) || path.starts_with(repo.git_dir.path());
            manifest.entries.retain(|entry| entry.unsaved || !is_inside(entry.path.path()));
            has_moved = true;
        }
    }
    Ok(has_moved)
}

/// Leaves only the files and index entries at or below `paths`.
pub fn narrow(manifest: &mut Manifest, paths: &[PathBuf]) {
    let is_chosen = |path: &Path| paths.iter().any(|chosen| path.starts_with(chosen));
    manifest.entries.retain(|entry| is_chosen(entry.path.path()));
    for repo in &mut manifest.repos {
        repo.index.retain(|staged| is_chosen(staged.path.path()));
        repo.refs.clear();
        repo.head = None;
        repo.created.clear();
        repo.config.clear();
    }
    manifest.repos.retain(|repo| !repo.index.is_empty());
}

/// Restores `manifests`, which are given newest first and were narrowed to `paths` if there are any.
///
/// `origin` describes the snapshot that keeps whatever is overwritten.
pub fn restore(
    caller: &Caller,
    manifests: Vec<Manifest>,
    paths: &[PathBuf],
    origin: Origin,
    limits: &Limits,
) -> Result<Restored, Error> {
    let _survive = signals::Scoped::survive_size_limit();
    let _not_pruned: Vec<_> = caller.state.existing().map(store::lock_shared).collect();
    let ids = manifests.iter().map(|manifest| manifest.id.clone()).collect();
    let manifest = merge(manifests).ok_or(Error::Nothing)?;
    if let Some(path) = compare::damaged(caller, &manifest).pop() {
        return Err(Error::Damaged(path));
    }

    let (mut disk, mut due) = (Disk::default(), Vec::new());
    for entry in &manifest.entries {
        due.extend(disk.difference(entry)?.map(|difference| (entry, difference)));
    }
    let mut in_the_way = files_in_the_way(&manifest, &due, &mut disk)?;
    add_repositories(caller, &manifest, &mut in_the_way)?;

    let unfinished = Unfinished::begin(caller, &origin.workspace, ids, paths);
    let kept = keep(caller, &in_the_way, origin, limits, &unfinished)?;

    let due: Vec<&Entry> = due.into_iter().map(|(entry, _)| entry).collect();
    let written = write_all(caller, &manifest, &due).map_err(|WriteError(path, error)| Error::Write(path, error))?;
    let mut in_git = Vec::new();
    for repo in &manifest.repos {
        in_git.extend(repo.restore(caller)?);
    }
    check(&due)?;
    unfinished.end(caller);
    Ok(Restored { written: written.files, removed: written.removed, in_git, kept })
}

/// The files that restoring `due` would replace or remove.
fn files_in_the_way(manifest: &Manifest, due: &[(&Entry, Difference)], disk: &mut Disk) -> Result<Loss, Error> {
    let is_to_go = |path: &Path| {
        let found = manifest.entries.binary_search_by(|entry| entry.path.path().cmp(path));
        found.is_ok_and(|index| manifest.entries[index].content == Content::Absent)
    };
    let is_link = |path: &Path| paths::metadata(path).is_ok_and(|found| found.is_symlink());
    let mut loss = Loss::default();
    for &(entry, difference) in due {
        let path = entry.path.path();
        if let Some(blocker) = disk.blocker(path)? {
            if is_link(&blocker) && !is_to_go(&blocker) {
                return Err(Error::Link(blocker));
            }
            loss.files.extend(File::at(&blocker)?);
            continue;
        }
        match (&entry.content, difference) {
            (Content::Directory, Difference::Vanished) => {}
            (_, Difference::Vanished) => loss.surroundings.push(path.into()),
            (Content::Directory, _) if is_link(path) => return Err(Error::Link(path.into())),
            (Content::Directory | Content::Absent, _) => loss.files.extend(File::at(path)?),
            _ => files::walk(path, &mut loss.files, &mut |_| true)?,
        }
    }
    Ok(loss)
}

/// Adds what the restore would overwrite in each repository, and sees that its commits can come back.
fn add_repositories(caller: &Caller, manifest: &Manifest, loss: &mut Loss) -> Result<(), Error> {
    for repo in &manifest.repos {
        let Some(drift) = repo.drift(caller)? else {
            let comes_back = manifest.entries.iter().any(|entry| entry.path == repo.git_dir);
            if comes_back {
                continue;
            }
            return Err(Error::NoRepository(repo.root.path().into()));
        };
        let overwritten = repo.overwritten(&drift);
        if !overwritten.is_empty() {
            loss.repos.push(overwritten);
        }
        repo.unpack(caller)?;
    }
    Ok(())
}

/// Takes a snapshot of what is in the way. It also holds what earlier tries of this restore have kept.
fn keep(
    caller: &Caller,
    in_the_way: &Loss,
    origin: Origin,
    limits: &Limits,
    restore: &Unfinished,
) -> Result<Option<String>, Failure> {
    let earlier = restore.kept_so_far(caller)?;
    if in_the_way.is_empty() {
        return Ok(earlier.map(|manifest| manifest.id));
    }
    let unlimited = Limits { snapshot_size: Size(u64::MAX), ..*limits };
    let id = take(caller, &[in_the_way], Origin { kind: Kind::Overwritten, ..origin }, &unlimited)?;
    if let (Some(earlier), Some(stored)) = (earlier, store::get(caller, &id)) {
        stored.update(caller, |now| joined(earlier, now)).map_err(Failure::state)?;
    }
    Ok(Some(id))
}

/// `now`, with what only `earlier` has.
fn joined(earlier: Manifest, now: Manifest) -> Manifest {
    // Where nothing is now, the earlier try may have removed a file just before it was stopped.
    let (absent, present) = now.entries.iter().cloned().partition(|entry| entry.content == Content::Absent);
    let absent = Manifest { entries: absent, repos: Vec::new(), ..now.clone() };
    merge(vec![absent, earlier, Manifest { entries: present, ..now.clone() }]).unwrap_or(now)
}

fn check(written: &[&Entry]) -> Result<(), Error> {
    let mut disk = Disk::default();
    for entry in written {
        let path = entry.path.path();
        // A directory that the command made stays if somebody has put something else into it.
        let may_stay = entry.content == Content::Absent && files::is_directory(path)?;
        if !may_stay && disk.difference(entry)?.is_some() {
            return Err(Error::Differs(path.into()));
        }
    }
    Ok(())
}
