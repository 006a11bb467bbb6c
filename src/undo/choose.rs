//! Which snapshots `undo` restores when it is given no id.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::compare::{Difference, Disk};
use super::manifest::{Entry, Kind, Manifest, RepoState};
use super::store::{self, Flaw, Stored};
use super::unfinished::Unfinished;
use crate::caller::Caller;
use crate::facts::files::{self, File};
use crate::facts::git::Repo;
use crate::failure::Failure;
use crate::text::units::Time;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Passing over it would restore something older in its name.
    #[error("the manifest of snapshot {0} {1}; name the snapshot to restore, or prune that one")]
    Flawed(String, Flaw),
    #[error("snapshot {0}, which an unfinished undo was restoring, is gone; name the snapshot to restore")]
    Gone(String),
    #[error(transparent)]
    Failure(#[from] Failure),
}

/// What to restore.
#[derive(Default)]
pub struct Choice {
    /// Newest first.
    pub manifests: Vec<Manifest>,
    /// The paths to limit them to, if any.
    pub paths: Vec<PathBuf>,
    /// Newer snapshots that are left out, because their commands are not known to have run.
    pub unconfirmed: Vec<Manifest>,
    /// The ids of newer snapshots that are left out, because a script wrote their files itself.
    pub own_work: Vec<String>,
}

fn read(stored: &Stored) -> Result<Manifest, Error> {
    stored.read().map_err(|flaw| Error::Flawed(stored.id.clone(), flaw))
}

/// The newest snapshot of `workspace`, or the restore there that was cut short.
pub fn newest(caller: &Caller, workspace: &Path) -> Result<Choice, Error> {
    let mut choice = Choice::default();
    for stored in store::all(caller)? {
        let manifest = read(&stored)?;
        if !manifest.is_about(workspace) {
            continue;
        }
        if manifest.own_work {
            choice.own_work.push(manifest.id);
            continue;
        }
        if !has_run(caller, &manifest)? {
            choice.unconfirmed.push(manifest);
            continue;
        }
        match Unfinished::find(caller, manifest.workspace.path()) {
            Some(unfinished) if unfinished.has_made(&manifest) => {
                for id in unfinished.snapshots {
                    choice.manifests.push(read(&store::get(caller, &id).ok_or(Error::Gone(id))?)?);
                }
                choice.paths = unfinished.paths.iter().map(|path| path.path().into()).collect();
            }
            _ => choice.manifests.push(without_spared(manifest)?),
        }
        break;
    }
    Ok(choice)
}

/// The snapshots of everything that was lost in `workspace` since `time`.
pub fn since(caller: &Caller, workspace: &Path, time: Time) -> Result<Choice, Error> {
    let (mut choice, oldest) = (Choice::default(), store::id_at(time));
    let mut lost_later: HashSet<PathBuf> = HashSet::new();
    for stored in store::all(caller)?.iter().take_while(|stored| stored.id >= oldest) {
        let manifest = read(stored)?;
        if manifest.kind != Kind::Before || !manifest.is_about(workspace) {
            continue;
        }
        let unsaved = || manifest.entries.iter().filter(|entry| entry.unsaved).map(|entry| entry.path.path());
        // That its files are gone says nothing if a later command is known to have taken them.
        let is_explained = manifest.unconfirmed && unsaved().any(|path| lost_later.contains(path));
        if is_explained || !has_run(caller, &manifest)? {
            choice.unconfirmed.push(manifest);
            continue;
        }
        lost_later.extend(unsaved().map(PathBuf::from));
        choice.manifests.push(without_spared(manifest)?);
    }
    Ok(choice)
}

/// Takes out the files that the line left alone, where something is still there: any change to them is later work.
fn without_spared(mut manifest: Manifest) -> Result<Manifest, Failure> {
    let mut still_there = HashSet::new();
    for path in &manifest.spared {
        if files::metadata(path.path())?.is_some() {
            still_there.insert(path.path());
        }
    }
    manifest.entries.retain(|entry| !still_there.contains(entry.path.path()));
    Ok(manifest)
}

/// Whether the command ran. If nobody has told us, it did only if all that it would have lost is gone, and no later
/// work has taken its place.
fn has_run(caller: &Caller, manifest: &Manifest) -> Result<bool, Failure> {
    if !manifest.unconfirmed {
        return Ok(true);
    }
    if manifest.lost_nothing {
        return Ok(false);
    }
    let (mut disk, mut has_evidence) = (Disk::default(), false);
    let mut changed = Vec::new();
    for entry in manifest.entries.iter().filter(|entry| entry.unsaved) {
        match disk.difference(entry)? {
            None => return Ok(false),
            Some(Difference::Vanished) => {}
            Some(_) => changed.push(entry),
        }
        has_evidence = true;
    }
    for state in &manifest.repos {
        let Some(drift) = state.drift(caller)? else { continue };
        let is_replaced = drift.refs.iter().any(|(_, now)| now.is_some()) || !changed.is_empty();
        if drift.refs.len() < state.refs.len() || (is_replaced && state.has_moved_on(caller)?) {
            return Ok(false);
        }
        has_evidence |= !state.refs.is_empty();
        drop_committed(caller, state, &mut changed)?;
    }
    Ok(has_evidence && changed.is_empty())
}

/// Takes out of `entries` those whose file is now just as a commit of the repository has it.
fn drop_committed(caller: &Caller, state: &RepoState, entries: &mut Vec<&Entry>) -> Result<(), Failure> {
    let inside = entries.iter().map(|entry| entry.path.path()).filter(|path| path.starts_with(state.root.path()));
    let files = File::each_at(inside)?;
    if !files.is_empty()
        && let Some(repo) = Repo::reopen(caller, state.root.path(), state.git_dir.path())?
    {
        let committed = repo.saved(&Vec::from_iter(&files), false)?;
        entries.retain(|entry| !committed.contains(entry.path.path()));
    }
    Ok(())
}
