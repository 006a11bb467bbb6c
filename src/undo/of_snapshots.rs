//! Picks the snapshots for `undo`, `undo --since` and `undo SNAPSHOT`, and makes a task of them.
//!
//! A hook takes its snapshot before it is known whether the line will run. Restoring one whose line never ran would
//! overwrite later work, so such a snapshot is picked only if the files show that it did.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::planner::Manner;
use super::verify::{Comparer, Mismatch};
use super::{Task, UndoError};
use crate::caller::Caller;
use crate::facts::files::{self, File};
use crate::facts::git::{Repo, SavedIn};
use crate::facts::places;
use crate::failure::Result;
use crate::history::contents::Contents;
use crate::history::find::{self, Unread};
use crate::log::{
    Before, Change, Changed, Id, LineFate, Log, RepoState, Snapshot, SnapshotHeader, SnapshotKind, Wanted,
};
use crate::log::{Story, UndoRequest, not_seen};
use crate::text::units::Time;

/// The snapshots to restore, and those that were left out. Each list has the newest first.
#[derive(Default)]
pub struct Choice {
    pub chosen: Vec<(Snapshot, Log)>,
    /// Newer ones whose commands are not known to have run.
    pub unconfirmed: Vec<SnapshotHeader>,
    /// Newer ones whose files a script wrote itself.
    pub own_work: Vec<Id>,
}

/// Lists the snapshots that were taken at `time` or later, newest first.
fn taken_since(caller: &Caller, time: Time) -> Result<Vec<Unread>, UndoError> {
    // Passing over a log that cannot be read would restore an older snapshot than the user means.
    let logs = Log::written_since(&caller.state, time)?.collect::<Result<Vec<Log>>>();
    let logs = logs.map_err(|failure| UndoError::Nothing(format!("{failure}; name the snapshot to restore")))?;
    let mut found = find::snapshots_in(logs.into_iter())?;
    found.retain(|snapshot| snapshot.header.id.time() >= time);
    Ok(found)
}

/// Reads `unread`, if an `undo` that is run in `workspace` should consider it.
fn read_if_about(unread: &Unread, workspace: &Path) -> Result<Option<Snapshot>> {
    let SnapshotHeader { workspace: own, dir, repos, .. } = &unread.header;
    let own = own.path();
    let is_here = own == workspace || dir.path() == workspace || repos.iter().any(|repo| repo.root.path() == workspace);
    // Outside a repository the workspace is just the directory, which the user may have left since.
    let is_below = own.starts_with(workspace);
    if !is_here && is_below && (places::is_work_tree(own) || places::work_tree(workspace).is_none()) {
        return Ok(None);
    }
    let starts_here =
        |snapshot: &Snapshot| snapshot.paths.first().is_some_and(|first| first.path.path().starts_with(workspace));
    Ok(unread.read()?.filter(|snapshot| is_here || is_below || starts_here(snapshot)))
}

/// Picks the newest snapshot of `workspace`.
pub fn newest(caller: &Caller, workspace: &Path) -> Result<Choice, UndoError> {
    let mut choice = Choice::default();
    for unread in taken_since(caller, Time(std::time::UNIX_EPOCH))? {
        let Some(snapshot) = read_if_about(&unread, workspace)? else { continue };
        if snapshot.header.own_work {
            choice.own_work.push(snapshot.header.id);
        } else if has_run(caller, &snapshot)? {
            choice.chosen.push((without_spared(snapshot)?, unread.log));
            break;
        } else {
            choice.unconfirmed.push(snapshot.header);
        }
    }
    Ok(choice)
}

/// Picks the snapshots of everything that was lost in `workspace` since `time`.
pub fn since(caller: &Caller, workspace: &Path, time: Time) -> Result<Choice, UndoError> {
    let mut choice = Choice::default();
    let mut lost_later = HashSet::new();
    for unread in taken_since(caller, time)?.into_iter().filter(|unread| unread.header.kind == SnapshotKind::Before) {
        let Some(snapshot) = read_if_about(&unread, workspace)? else { continue };
        // That its files are gone says nothing if a later command is known to have taken them.
        let is_lost_later = snapshot.is_unconfirmed() && snapshot.unsaved().any(|kept| lost_later.contains(&kept.path));
        if is_lost_later || !has_run(caller, &snapshot)? {
            choice.unconfirmed.push(snapshot.header);
            continue;
        }
        lost_later.extend(snapshot.unsaved().map(|kept| kept.path.clone()));
        choice.chosen.push((without_spared(snapshot)?, unread.log));
    }
    Ok(choice)
}

/// Takes out the files that the line left alone, where something is still there: any change to them is later work.
fn without_spared(mut snapshot: Snapshot) -> Result<Snapshot> {
    let LineFate::Ran { spared } = &snapshot.fate else { return Ok(snapshot) };
    let mut still_there = HashSet::new();
    for path in spared {
        if files::metadata(path.path())?.is_some() {
            still_there.insert(path.clone());
        }
    }
    snapshot.paths.retain(|kept| !still_there.contains(&kept.path));
    Ok(snapshot)
}

/// Whether the command ran. If nobody has told us, it did only if all that it would have lost is gone, and no later
/// work has taken its place.
fn has_run(caller: &Caller, snapshot: &Snapshot) -> Result<bool> {
    if snapshot.fate != LineFate::Unknown {
        return Ok(!snapshot.is_unconfirmed());
    }
    let contents = Contents::open(caller);
    let comparer = Comparer::new(caller, &contents, snapshot);
    let mut has_evidence = false;
    let mut changed = Vec::new();
    for kept in snapshot.unsaved() {
        match comparer.difference(kept) {
            None => return Ok(false),
            Some(Mismatch::Vanished) => {}
            Some(_) => changed.push(kept),
        }
        has_evidence = true;
    }
    for state in &snapshot.header.repos {
        let Some(drift) = state.drift(caller)? else { continue };
        let has_ref_in_place = drift.refs.len() < state.refs.len();
        let is_replaced = drift.refs.iter().any(|moved| moved.now.is_some()) || !changed.is_empty();
        if has_ref_in_place || (is_replaced && state.has_moved_on(caller)?) {
            return Ok(false);
        }
        has_evidence |= !state.refs.is_empty();
        drop_committed(caller, state, &mut changed)?;
    }
    Ok(has_evidence && changed.is_empty())
}

/// Takes out of `paths` those whose file is now just as a commit of the repository has it.
fn drop_committed(caller: &Caller, state: &RepoState, paths: &mut Vec<&Before>) -> Result<()> {
    let inside = paths.iter().map(|kept| kept.path.path()).filter(|path| path.starts_with(state.root.path()));
    let files = File::each_at(inside)?;
    if !files.is_empty()
        && let Some(repo) = Repo::reopen(caller, state.root.path(), state.git_dir.path())?
    {
        let committed = repo.saved(&Vec::from_iter(&files), SavedIn::Commits)?;
        paths.retain(|kept| !committed.contains(kept.path.path()));
    }
    Ok(())
}

/// Limits `snapshot` to unsaved content in each repository whose HEAD has moved on, so that it undoes no later work.
///
/// Tells whether there is such a repository.
pub fn spare_later_work(caller: &Caller, snapshot: &mut Snapshot) -> Result<bool> {
    let mut has_moved = false;
    for repo in &mut snapshot.header.repos {
        if snapshot.header.kind == SnapshotKind::Before && repo.has_moved_on(caller)? {
            repo.keep_only_unsaved(caller)?;
            let is_inside = |path: &Path| path.starts_with(repo.root.path()) || path.starts_with(repo.git_dir.path());
            snapshot.paths.retain(|kept| kept.unsaved || !is_inside(kept.path.path()));
            has_moved = true;
        }
    }
    Ok(has_moved)
}

/// Leaves only the files and index entries at or below `paths`.
fn narrow(snapshot: &mut Snapshot, paths: &[PathBuf]) {
    let is_chosen = |path: &Path| paths.iter().any(|chosen| path.starts_with(chosen));
    snapshot.paths.retain(|kept| is_chosen(kept.path.path()));
    for repo in &mut snapshot.header.repos {
        repo.index.retain(|staged| is_chosen(staged.path.path()));
        *repo =
            RepoState::of_index(repo.root.clone(), repo.git_dir.clone(), std::mem::take(&mut repo.index), repo.pack);
    }
    snapshot.header.repos.retain(|repo| !repo.index.is_empty());
}

/// Returns the request for restoring `snapshots`.
pub fn request(snapshots: &[(Snapshot, Log)], paths: &[PathBuf]) -> UndoRequest {
    let ids = snapshots.iter().map(|(snapshot, _)| snapshot.header.id).collect();
    UndoRequest::Snapshots { ids, paths: paths.iter().map(|path| path.as_path().into()).collect() }
}

/// Returns the task that restores `snapshots`, which are given newest first: all of them, or what is at or below `paths`.
pub fn task(caller: &Caller, snapshots: Vec<(Snapshot, Log)>, paths: &[PathBuf]) -> Result<Task, UndoError> {
    let (newest, _) = snapshots.first().ok_or(UndoError::Nothing("there is nothing to restore".into()))?;
    let log = Log::of_day(&caller.state, newest.header.workspace.path())?;
    let log = if caller.membership().is_some() { find::log_to_write(caller, log.workspace())? } else { log };
    let mut task =
        Task::new(request(&snapshots, paths), format!("askfirst undo {}", newest.header.id), log, Manner::Forced);
    task.is_all_or_nothing = snapshots.iter().all(|(snapshot, _)| snapshot.header.kind != SnapshotKind::Overwritten);
    let is_alone = snapshots.len() == 1;
    for (mut snapshot, log) in snapshots {
        let step = snapshot.header.step;
        if !paths.is_empty() {
            narrow(&mut snapshot, paths);
        }
        let mut changes = Vec::from_iter(snapshot.paths.into_iter().map(change_of));
        if snapshot.header.kind == SnapshotKind::Overwritten && paths.is_empty() {
            // An undo has logged all that it did, also what it has moved.
            let logged = Story::read([log], Wanted { changes: &|other| other.id == step, ..Wanted::OUTLINE })?.changes;
            if !logged.is_empty() {
                changes = logged.into_iter().filter(|change| change.what.is_of_files()).collect();
                // It is known what that undo has left, so later edits can stay.
                if is_alone {
                    task.manner = Manner::Sparing;
                }
            }
            task.steps.push(step);
        }
        task.changes.extend(changes);
        task.surroundings.folders.extend(snapshot.header.folders);
        task.repos.extend(snapshot.header.repos);
    }
    task.changes.sort_by_key(|change| change.time);
    Ok(task)
}

/// Returns the change from `kept` to whatever is there now.
pub(super) fn change_of(Before { step, time, path, version, .. }: Before) -> Change {
    Change { step, time, what: Changed::Path { path, before: version, after: not_seen() } }
}
