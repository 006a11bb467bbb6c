//! Puts a snapshot back: check the backups, keep what is in the way, write, and check the result.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::compare::{self, Difference, blocker};
use super::manifest::{Content, Entry, Kind, Manifest};
use super::progress::Progress;
use super::{Origin, store, take};
use crate::facts::files;
use crate::failure::Failure;
use crate::policy::Limits;
use crate::policy::finding::{Loss, shown};
use crate::state;
use crate::text::units::Size;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the backup of {} is damaged, so nothing was restored", shown(.0))]
    Damaged(PathBuf),
    #[error("{} is now a symbolic link, so nothing was restored; move it away first", shown(.0))]
    Link(PathBuf),
    #[error("{} is no repository any more, so nothing was restored", shown(.0))]
    NoRepository(PathBuf),
    #[error("cannot restore {}: {}", shown(.0), .1)]
    Write(PathBuf, io::Error),
    #[error("{} differs from the snapshot after the restore", shown(.0))]
    Differs(PathBuf),
    #[error(transparent)]
    Failure(#[from] Failure),
}

#[derive(Default)]
pub struct Restored {
    pub written: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    pub in_git: Vec<String>,
    /// The snapshot of what was overwritten.
    pub kept: Option<String>,
}

/// One manifest for several, given newest first. Where they overlap the oldest wins, as if each were undone in turn.
pub fn merge(manifests: Vec<Manifest>) -> Option<Manifest> {
    manifests.into_iter().reduce(|mut merged, older| {
        // What was inside a directory cannot come back where a file used to be.
        let files: HashSet<&Path> = older.files().map(|entry| entry.path.path()).collect();
        merged.entries.retain(|entry| !entry.path.path().ancestors().skip(1).any(|dir| files.contains(dir)));
        merged.entries.extend(older.entries.iter().cloned());
        merged.repos.extend(older.repos);
        merged
    })
}

/// Fits `manifest` to repositories that have moved on since. Tells whether any has.
pub fn adapt(manifest: &mut Manifest) -> Result<bool, Failure> {
    let mut has_moved = false;
    for repo in &mut manifest.repos {
        if repo.adapt()? {
            let is_inside = |path: &Path| path.starts_with(repo.root.path()) || path.starts_with(repo.git_dir.path());
            manifest.entries.retain(|entry| entry.unsaved || !is_inside(entry.path.path()));
            has_moved = true;
        }
    }
    Ok(has_moved)
}

/// Leaves only what is at or below `paths`.
pub fn narrow(manifest: &mut Manifest, paths: &[PathBuf]) {
    let is_chosen = |path: &Path| paths.iter().any(|chosen| path.starts_with(chosen));
    manifest.entries.retain(|entry| is_chosen(entry.path.path()));
    for repo in &mut manifest.repos {
        repo.refs.clear();
        repo.index.retain(|staged| is_chosen(staged.path.path()));
    }
    manifest.repos.retain(|repo| !repo.index.is_empty());
}

pub fn restore(manifest: &Manifest, origin: Origin, limits: &Limits) -> Result<Restored, Error> {
    let _not_pruned: Vec<_> = state::existing().map(store::lock_shared).collect();
    if let Some(path) = compare::damaged(manifest).pop() {
        return Err(Error::Damaged(path));
    }
    let entries: BTreeMap<&Path, &Entry> = manifest.entries.iter().map(|entry| (entry.path.path(), entry)).collect();
    let due: Vec<(&Entry, Difference)> =
        entries.values().filter_map(|entry| Some((*entry, compare::difference(entry)?))).collect();

    let mut in_the_way = Loss::default();
    for (entry, difference) in &due {
        let path = entry.path.path();
        match blocker(path) {
            Some(link)
                if link.is_symlink() && entries.get(link).is_none_or(|entry| entry.content != Content::Absent) =>
            {
                return Err(Error::Link(link.into()));
            }
            Some(file) => in_the_way.files.extend(files::File::at(file)?),
            None if *difference == Difference::Vanished => {
                in_the_way.around.extend((entry.content != Content::Directory).then(|| path.into()))
            }
            None if path.is_symlink() && entry.content == Content::Directory => return Err(Error::Link(path.into())),
            None if matches!(entry.content, Content::Directory | Content::Absent) => {
                in_the_way.files.extend(files::File::at(path)?)
            }
            None => files::walk(path, &mut in_the_way.files, &mut |_| true)?,
        }
    }
    for repo in &manifest.repos {
        match repo.drift()? {
            Some(drift) => in_the_way
                .repos
                .extend(Some(repo.overwritten(&drift)).filter(|loss| !loss.index.is_empty() || !loss.tips.is_empty())),
            None if entries.contains_key(repo.git_dir.path()) => continue,
            None => return Err(Error::NoRepository(repo.root.path().into())),
        }
        repo.unpack()?;
    }
    let unlimited = Limits { snapshot_size: Size(u64::MAX), ..*limits };
    let kept = (!in_the_way.is_empty())
        .then(|| take(&[&in_the_way], Origin { kind: Kind::Overwritten, ..origin }, &unlimited))
        .transpose()?;

    let mut restored = Restored { kept, ..write_all(&due)? };
    for repo in &manifest.repos {
        restored.in_git.extend(repo.restore()?);
    }
    // A directory that the command made stays if somebody has put something else into it.
    let differs = |entry: &&Entry| {
        compare::difference(entry).is_some() && !(entry.content == Content::Absent && entry.path.path().is_dir())
    };
    due.iter()
        .map(|due| due.0)
        .find(differs)
        .map_or(Ok(restored), |entry| Err(Error::Differs(entry.path.path().into())))
}

fn write_all(due: &[(&Entry, Difference)]) -> Result<Restored, Error> {
    let (mut restored, mut progress) = (Restored::default(), Progress::new("restoring file", due.len()));
    let failed = |entry: &Entry, error| Error::Write(entry.path.path().into(), error);
    let (absent, present): (Vec<&Entry>, Vec<&Entry>) =
        due.iter().map(|due| due.0).partition(|entry| entry.content == Content::Absent);
    for entry in absent.into_iter().rev().filter(|entry| fs::remove_dir(entry.path.path()).is_err()) {
        let path = entry.path.path();
        if files::File::at(path)?.is_some() {
            fs::remove_file(path).map_err(|error| failed(entry, error))?;
            restored.removed.push(path.into());
        }
    }
    for entry in &present {
        progress.step();
        write(entry).map_err(|error| failed(entry, error))?;
        restored.written.extend((entry.content != Content::Directory).then(|| entry.path.path().into()));
    }
    // Last, because writing into a directory changes its time, and its mode may forbid that.
    for entry in present.iter().rev().filter(|entry| entry.content == Content::Directory) {
        set_metadata(entry.path.path(), entry).map_err(|error| failed(entry, error))?;
    }
    Ok(restored)
}

/// Whatever this removes has been kept.
fn write(entry: &Entry) -> io::Result<()> {
    let path = entry.path.path();
    let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    match blocker(path) {
        Some(link) if link.is_symlink() => return Err(io::Error::other("a symbolic link has appeared above it")),
        Some(file) => fs::remove_file(file)?,
        None => {}
    }
    fs::create_dir_all(parent)?;
    let is_dir = path.symlink_metadata().ok().map(|found| found.is_dir());
    let draft = match &entry.content {
        Content::File(object) => {
            let backup = store::intact(object).ok_or_else(|| io::Error::other("its backup is damaged"))?;
            let mut draft = tempfile::NamedTempFile::new_in(parent)?;
            io::copy(&mut fs::File::open(backup)?, draft.as_file_mut())?;
            draft.into_temp_path()
        }
        Content::Link(target) => {
            tempfile::Builder::new().make_in(parent, |draft| symlink(target.path(), draft))?.into_temp_path()
        }
        Content::Directory | Content::Absent => {
            return match is_dir {
                Some(true) => Ok(()),
                Some(false) => fs::remove_file(path).and_then(|()| fs::create_dir(path)),
                None => fs::create_dir(path),
            };
        }
    };
    set_metadata(&draft, entry)?;
    if is_dir == Some(true) {
        fs::remove_dir_all(path)?;
    }
    Ok(draft.persist(path)?)
}

fn set_metadata(path: &Path, entry: &Entry) -> io::Result<()> {
    // Only root may give a file away.
    let _ = lchown(path, Some(entry.owner.0), Some(entry.owner.1));
    if !matches!(entry.content, Content::Link(_)) {
        fs::set_permissions(path, Permissions::from_mode(entry.mode))?;
    }
    let modified = TimeSpec::new(entry.modified.0, entry.modified.1);
    Ok(utimensat(nix::fcntl::AT_FDCWD, path, &TimeSpec::UTIME_NOW, &modified, UtimensatFlags::NoFollowSymlink)?)
}
