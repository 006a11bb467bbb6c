//! Finds out how the files differ from a snapshot now, and whether the snapshot itself is intact.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::disk::RealDisk;
use super::planner::Disk;
use super::repo;
use crate::caller::Caller;
use crate::database;
use crate::facts::content::disposable;
use crate::facts::files;
use crate::failure::Result;
use crate::history::Progress;
use crate::history::contents::Contents;
use crate::log::{Before, RepoState, Snapshot, SnapshotKind, not_seen};

/// The way in which one path differs from a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mismatch {
    /// The backup itself is not what the log says.
    Damaged,
    Changed,
    Vanished,
    Appeared,
}

/// Compares the paths of one snapshot with the files as they are now.
pub struct Comparer<'a> {
    contents: &'a Contents,
    disk: RealDisk<'a>,
}

impl<'a> Comparer<'a> {
    pub fn new(caller: &'a Caller, contents: &'a Contents, snapshot: &Snapshot) -> Self {
        Self { contents, disk: RealDisk::new(caller, contents, snapshot.header.workspace.path(), snapshot.paths.len()) }
    }

    /// Tells how what is at the path of `kept` differs from it, if it does.
    pub fn difference(&self, kept: &Before) -> Option<Mismatch> {
        let path = kept.path.path();
        let now =
            if database::is_name(path) { self.disk.database(path).unwrap_or(not_seen()) } else { self.disk.at(path) };
        match (&kept.version, now) {
            (then, now) if self.contents.are_equal(then, &now) => None,
            (None, _) => Some(Mismatch::Appeared),
            (_, None) => Some(Mismatch::Vanished),
            _ => Some(Mismatch::Changed),
        }
    }
}

/// Lists the paths whose backup is damaged or missing. A repository's pack goes by the path of its git directory.
pub fn damaged(contents: &Contents, snapshot: &Snapshot) -> Vec<PathBuf> {
    let mut progress = Progress::new("checking backup", snapshot.paths.len());
    let files = snapshot.paths.iter().map(|kept| (&kept.path, kept.version.as_ref().and_then(|version| version.key())));
    let packs = snapshot.header.repos.iter().map(|repo| (&repo.git_dir, repo.pack));
    let mut damaged = Vec::new();
    for (path, key) in files.chain(packs) {
        progress.step();
        if key.is_some_and(|key| !contents.store.is_intact(key)) {
            damaged.push(path.path().into());
        }
    }
    damaged
}

/// Lists the files below the snapshot's roots that it does not have.
fn appeared(snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
    let known: HashSet<&Path> = snapshot.paths.iter().map(|kept| kept.path.path()).collect();
    let mut found = Vec::new();
    for root in &snapshot.header.roots {
        files::walk(root.path(), &mut found, &mut |dir| {
            snapshot.header.kind != SnapshotKind::Before || disposable::folder(dir).is_none()
        })?;
    }
    Ok(found.into_iter().map(|file| file.path).filter(|path| !known.contains(path.as_path())).collect())
}

/// Lists every difference between the snapshot and what is there now, each with the path of a file or the name of a ref.
pub fn verify(caller: &Caller, snapshot: &Snapshot) -> Result<Vec<(Mismatch, PathBuf)>> {
    let contents = Contents::open(caller);
    let mut found = Vec::from_iter(damaged(&contents, snapshot).into_iter().map(|path| (Mismatch::Damaged, path)));
    let comparer = Comparer::new(caller, &contents, snapshot);
    found.extend(snapshot.paths.iter().filter_map(|kept| Some((comparer.difference(kept)?, kept.path.path().into()))));
    found.extend(appeared(snapshot)?.into_iter().map(|path| (Mismatch::Appeared, path)));
    for state in &snapshot.header.repos {
        found.extend(verify_repository(caller, state)?);
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// The same for the part of a snapshot that lives in one repository.
pub fn verify_repository(caller: &Caller, state: &RepoState) -> Result<Vec<(Mismatch, PathBuf)>> {
    let Some(drift) = state.drift(caller)? else {
        return Ok(vec![(Mismatch::Vanished, state.git_dir.path().into())]);
    };
    let mut found = Vec::new();
    if drift.head.is_some() {
        found.push((Mismatch::Changed, "HEAD".into()));
    }
    found.extend(drift.index.iter().map(|staged| (Mismatch::Changed, staged.path.path().into())));
    for moved in &drift.refs {
        let difference = if moved.now.is_some() { Mismatch::Changed } else { Mismatch::Vanished };
        found.push((difference, repo::ref_name(moved.saved).into()));
    }
    Ok(found)
}
