//! Works out how to take changes back. It sees the files only through a [`Disk`], and changes none.
//!
//! It goes through the changes from the newest to the oldest. Between two moves the paths do not depend on each other:
//! `path` finds the version that each should have, `groups` and `renames` hold back those that cannot go alone, and `folders` makes
//! the rest fit into one tree. A [`View`] shows the files as they will be by then.

mod folders;
mod path;
mod renames;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::groups;
use crate::database;
use crate::log::{AtPath, Change, Changed, Content, Id, Move, Version};
use crate::state::Bytes;
use view::View;

/// The files as they are now, and the bytes of all versions.
pub trait Disk {
    /// Returns what is at `path`. Nothing is, below a link or a file.
    fn at(&self, path: &Path) -> AtPath;
    fn names_in(&self, dir: &Path) -> Vec<OsString>;
    /// Whether both have the same content, whatever their modes.
    fn are_same(&self, one: &Version, other: &Version) -> bool;
    /// Whether `version` can be made again as it was.
    fn is_intact(&self, version: &Version) -> bool;
    /// Returns `ours` with the edits that lead from `base` to `theirs`, if all are text and no edits overlap.
    fn merge(&self, base: &Version, ours: &Version, theirs: &Version) -> Option<Content>;
    /// Whether a tool makes what is at `path` again.
    fn is_disposable(&self, path: &Path, is_folder: bool) -> bool;
    /// Whether what is at `path` has changed after `time`.
    fn has_changed_since(&self, path: &Path, time: Id) -> bool;
    /// Whether its last change came between the steps that are taken back, or after them.
    fn has_changed_outside_steps(&self, path: &Path) -> bool;
    /// Whether the file at `path` starts as a SQLite database does.
    fn is_database(&self, path: &Path) -> bool;
    /// Returns the version that the database `name` has now.
    fn database(&self, name: &Path) -> Result<AtPath, Obstacle>;
    /// Names a process that has the file at `path`, or one below it, open for writing.
    fn writer_of(&self, path: &Path) -> Option<String>;
}

/// Says what becomes of a path that has changed since.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Manner {
    /// The later change stays. It is merged, or else the path is left alone.
    Sparing,
    /// It goes too, and is kept.
    Forced,
}

/// Why a path is left alone.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// Somebody else has changed it too, and the changes cannot be merged.
    ChangedSince,
    NotKept,
    /// Its copy is damaged or pruned, or git no longer has it.
    CopyGone,
    /// It is a git directory that was not kept.
    RepositoryGone,
    /// It is older than the run, and was moved here from a place that is not covered.
    MovedIn,
    /// It is an added folder with much disposable content, such as installed packages.
    Littered,
    /// What is there now cannot be read, and so cannot be kept.
    Unreadable,
    /// It is a database that cannot be dumped now, for this reason.
    Unreached(#[serde(skip)] String),
    /// It is a database in which this session has a lock.
    Locked(#[serde(skip)] String),
    /// This process has it open for writing.
    Open(#[serde(skip)] String),
    /// It goes back only together with this path, which cannot.
    BelongsWith(#[serde(skip)] PathBuf),
    /// It belongs with this file, which has changed later and is no part of this undo.
    #[serde(rename = "belongs-with")]
    BelongsWithLater(#[serde(skip)] PathBuf),
    /// This link stands where it needs a folder above it.
    BehindLink(#[serde(skip)] PathBuf),
    /// Writing it has failed, for this reason.
    Failed(#[serde(skip)] String),
}

/// A path that is left alone.
#[derive(Debug, Clone, PartialEq)]
pub struct LeftAlone {
    pub obstacle: Obstacle,
    /// This step has a version of it that `restore` could force.
    pub step: Option<Id>,
}

/// What an undo does.
#[derive(Debug, Default)]
pub struct Plan {
    /// The changes to make, in this order.
    pub actions: Vec<Changed>,
    pub left: BTreeMap<PathBuf, LeftAlone>,
    /// The databases and data folders that some of those belong to. The next try has to take all their files.
    pub left_whole: BTreeSet<PathBuf>,
    /// The paths that keep somebody else's later edits.
    pub merged: BTreeSet<PathBuf>,
}

/// What one path should come to have.
pub(super) struct Wish {
    pub now: AtPath,
    pub target: AtPath,
    /// The time of its oldest change.
    pub since: Id,
    /// It is an added folder that no checkpoint has entered.
    is_unlogged: bool,
}

/// A plan while it is being made.
pub(super) struct Planner<'a> {
    pub disk: &'a dyn Disk,
    pub view: View<'a>,
    pub manner: Manner,
    /// The folders to make, where a path needs one that no change brings back.
    known_folders: BTreeMap<&'a Path, &'a Version>,
    /// The wishes since the last move, and the paths that are as they should be.
    pub wishes: BTreeMap<Bytes, Wish>,
    pub in_place: HashSet<Bytes>,
    /// The paths that look taken back, but lack somebody else's edits that they once had.
    overwritten: HashSet<PathBuf>,
    pub surroundings: &'a Surroundings,
    pub plan: Plan,
}

/// What is known besides the changes.
#[derive(Default)]
pub struct Surroundings {
    /// The folders above the paths, in case they have to be made again.
    pub folders: Vec<(Bytes, Version)>,
    /// The paths whose latest change has been taken back already, so that their time of writing says nothing.
    pub undone: HashSet<Bytes>,
    /// The SQLite databases that have to stay, whatever their single files look like.
    pub held_databases: BTreeMap<PathBuf, LeftAlone>,
}

/// Returns how to take back `changes`, which are given oldest first.
pub fn plan(mut changes: Vec<Change>, manner: Manner, surroundings: &Surroundings, disk: &dyn Disk) -> Plan {
    let known_folders = surroundings.folders.iter().map(|(path, version)| (path.path(), version)).collect();
    let mut planner = Planner {
        disk,
        view: View::new(disk),
        manner,
        known_folders,
        surroundings,
        wishes: BTreeMap::new(),
        in_place: HashSet::new(),
        overwritten: HashSet::new(),
        plan: Plan::default(),
    };
    // They come first, so that no file has gone back yet if one fails.
    planner.take_back_databases(Vec::from_iter(changes.extract_if(.., |change| database::is_name(change.what.path()))));
    while let Some(place) = changes.iter().rposition(|change| matches!(change.what, Changed::Moved(_))) {
        planner.take_back_paths(changes.split_off(place + 1));
        planner.add_wishes_to_plan(true);
        if let Some(Change { time, what: Changed::Moved(moved), .. }) = changes.pop() {
            planner.take_back_move(*moved, time);
        }
    }
    planner.take_back_paths(changes);
    planner.add_wishes_to_plan(false);
    planner.plan
}

impl Planner<'_> {
    pub fn leave(&mut self, path: &Path, obstacle: Obstacle, step: Option<Id>) {
        self.wishes.remove(path.as_os_str());
        self.plan.left.insert(path.into(), LeftAlone { obstacle, step });
    }

    /// Plans the way back for `changes`, which are all of databases.
    fn take_back_databases(&mut self, mut changes: Vec<Change>) {
        changes.sort_by(|first, second| first.what.path().cmp(second.what.path()));
        for changes in changes.chunk_by(|first, second| first.what.path() == second.what.path()) {
            let name = changes[0].what.path();
            match self.disk.database(name) {
                Ok(now) => {
                    self.view.set(name.into(), now);
                    self.take_back_path(changes.into());
                }
                Err(obstacle) => self.leave(name, obstacle, None),
            }
            // Half a way back would leave it in a state that fits no file.
            if self.plan.left.contains_key(name) {
                self.wishes.remove(name.as_os_str());
            }
        }
        self.add_wishes_to_plan(false);
    }

    /// Finds the wishes for `changes`, among which is no move.
    fn take_back_paths(&mut self, mut changes: Vec<Change>) {
        let renames = renames::among(&changes);
        changes.sort_by(|first, second| first.what.path().as_os_str().cmp(second.what.path().as_os_str()));
        // Each path is taken from the end, so that the memory of its changes is free for its wish.
        while let Some(last) = changes.last() {
            let count = changes
                .iter()
                .rev()
                .take_while(|change| change.what.path().as_os_str() == last.what.path().as_os_str())
                .count();
            self.take_back_path(changes.split_off(changes.len() - count));
        }
        groups::hold_back(self);
        self.hold_back_renamed(&renames);
        self.fit_into_folders();
    }

    /// Turns the wishes into actions: first the removals from the deepest up, and then the rest from the top down.
    fn add_wishes_to_plan(&mut self, is_more_to_come: bool) {
        self.in_place.clear();
        let first = self.plan.actions.len();
        for (path, Wish { now, target, .. }) in std::mem::take(&mut self.wishes) {
            if is_more_to_come {
                self.view.set(path.clone(), target.clone());
            }
            self.plan.actions.push(Changed::Path { path, before: now, after: target });
        }
        let is_removal = |action: &Changed| matches!(action, Changed::Path { after: None, .. });
        let actions = &mut self.plan.actions[first..];
        actions.sort_by_key(|action| !is_removal(action));
        let removals = actions.partition_point(is_removal);
        actions[..removals].reverse();
    }

    fn take_back_move(&mut self, moved: Move, time: Id) {
        let (from, to) = (moved.from.path(), moved.to.path());
        let is_it = |at_path: AtPath| {
            at_path.is_some_and(|found| {
                if moved.version.data().is_some() {
                    found.looks_like(&moved.version) || found.identity == moved.version.identity
                } else {
                    found.is_folder()
                }
            })
        };
        let obstacle = match self.view.at(from) {
            None if !is_it(self.view.at(to)) => Some(Obstacle::ChangedSince),
            None => self.view.real_path(to).and_then(|real| self.disk.writer_of(&real)).map(Obstacle::Open),
            // The move has failed, or has been taken back.
            Some(found)
                if found.identity == moved.version.identity
                    || found.looks_like(&moved.version)
                    || self.view.at(to).is_none() =>
            {
                return;
            }
            Some(_) => Some(Obstacle::ChangedSince),
        };
        if let Some(obstacle) = obstacle.or_else(|| self.wish_for_folders_above(from, time).err()) {
            self.wishes.clear();
            return self.leave(to, obstacle, None);
        }
        self.add_wishes_to_plan(true);
        self.view.rename(to, from);
        self.plan.actions.push(Changed::Moved(Move { from: moved.to, to: moved.from, version: moved.version }.into()));
    }
}

impl Obstacle {
    /// Whether it may be gone by the next try.
    pub fn passes(&self) -> bool {
        matches!(self, Self::Open(_) | Self::Unreached(_) | Self::Locked(_))
    }
}

impl Plan {
    /// Whether it makes something at `path`, where nothing is now.
    pub fn brings_back(&self, path: &Path) -> bool {
        self.actions.iter().any(|action| match action {
            Changed::Moved(moved) => path.starts_with(moved.to.path()),
            Changed::Path { after, .. } => after.is_some() && action.path() == path,
            Changed::GitIndex(_) | Changed::GitRef(_) => false,
        })
    }
}
