//! Holds back the files that cannot go back by themselves.
//!
//! A file that a process has open for writing stays, since that would go on writing to the old one. A SQLite database
//! and the files beside it go back together or not at all, and so do those in a server's data folder.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::planner::{Manner, Obstacle, Planner};
use crate::database::sqlite::{companions, database_of, index_of_wal, may_have_size};
use crate::log::{AtPath, Id, Version, nanoseconds};
use crate::policy::names;

/// Files that belong together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum FileGroup {
    Database(PathBuf),
    DataFolder(PathBuf),
}

/// Takes the wishes out of `planner` that cannot come true alone.
pub(super) fn hold_back(planner: &mut Planner) {
    let mut groups: BTreeMap<FileGroup, Vec<PathBuf>> = BTreeMap::new();
    let mut data_folders = HashMap::new();
    let mut open = Vec::new();
    for (path, wish) in &planner.wishes {
        if let Some(group) = group_of(planner, path.path(), &mut data_folders) {
            groups.entry(group).or_default().push(path.path().into());
        }
        if wish.now.as_ref().is_some_and(|now| now.data().is_some())
            && let Some(process) = writer_of(planner, path.path())
        {
            open.push((path.clone(), process));
        }
    }
    for (path, process) in open {
        planner.leave(path.path(), Obstacle::Open(process), None);
    }
    for (database, left) in &planner.surroundings.held_databases {
        planner.plan.left_whole.insert(database.clone());
        if !planner.plan.left.contains_key(database) {
            planner.leave(database, left.obstacle.clone(), left.step);
        }
    }
    for (group, members) in groups {
        let since = members.iter().filter_map(|path| Some(planner.wishes.get(path.as_os_str())?.since)).min();
        let obstacle = since.and_then(|since| obstacle_to(planner, &group, since));
        // With no wish left, all its files are in use.
        if since.is_none() || obstacle.is_some() {
            let (FileGroup::Database(whole) | FileGroup::DataFolder(whole)) = group;
            planner.plan.left_whole.insert(whole);
        }
        if let Some(obstacle) = obstacle {
            for path in members {
                if planner.wishes.contains_key(path.as_os_str()) {
                    planner.leave(&path, obstacle.clone(), None);
                }
            }
        }
    }
}

fn writer_of(planner: &Planner, path: &Path) -> Option<String> {
    planner.disk.writer_of(&planner.view.real_path(path)?)
}

fn group_of(
    planner: &Planner,
    path: &Path,
    data_folders: &mut HashMap<OsString, Option<PathBuf>>,
) -> Option<FileGroup> {
    // A server's settings are a person's text.
    if path.extension() != Some("conf".as_ref())
        && let Some(folder) = data_folder_around(planner, path.parent()?, data_folders)
    {
        return Some(FileGroup::DataFolder(folder));
    }
    let database = database_of(path);
    let has_pages = |at_path: &AtPath| at_path.as_ref().is_some_and(|version| may_have_size(version.size()));
    let is_on_disk = || planner.view.real_path(database).is_some_and(|real| planner.disk.is_database(&real));
    let is_database = match planner.wishes.get(database.as_os_str()) {
        Some(wish) if has_pages(&wish.now) => is_on_disk(),
        Some(wish) => {
            has_pages(&wish.target)
                && companions(database)
                    .any(|other| planner.view.at(&other).is_some() || planner.final_state(&other).is_some())
        }
        None => is_on_disk() || planner.plan.left.contains_key(database),
    };
    if is_database { Some(FileGroup::Database(database.into())) } else { None }
}

fn data_folder_around(
    planner: &Planner,
    dir: &Path,
    known: &mut HashMap<OsString, Option<PathBuf>>,
) -> Option<PathBuf> {
    if let Some(folder) = known.get(dir.as_os_str()) {
        return folder.clone();
    }
    let has = |mark: &str| {
        planner.wishes.contains_key(dir.join(mark).as_os_str()) || planner.view.at(&dir.join(mark)).is_some()
    };
    // PostgreSQL has such a mark in the folder of each database too.
    let outer = dir.parent().and_then(|parent| data_folder_around(planner, parent, known));
    let folder = outer.or_else(|| if names::DATA_FOLDER_MARKS.split(' ').any(has) { Some(dir.into()) } else { None });
    known.insert(dir.into(), folder.clone());
    folder
}

/// Returns what keeps `group` from going back to how it was at `since`.
fn obstacle_to(planner: &mut Planner, group: &FileGroup, since: Id) -> Option<Obstacle> {
    let members: Vec<PathBuf> = match group {
        FileGroup::Database(database) => [database.clone()].into_iter().chain(companions(database)).collect(),
        FileGroup::DataFolder(folder) => {
            let left = planner.plan.left.keys().filter(|path| path.starts_with(folder)).cloned();
            let all = left.chain(planner.remaining_below(folder, usize::MAX).into_iter().map(|(path, _)| path));
            all.filter(|path| path.extension() != Some("conf".as_ref())).collect()
        }
    };
    if let Some(process) = members.iter().find_map(|path| writer_of(planner, path)) {
        return Some(Obstacle::Open(process));
    }
    if let Some(left) = members.iter().find(|path| planner.plan.left.contains_key(*path)) {
        return Some(Obstacle::BelongsWith(left.clone()));
    }
    let is_later = |version: Box<Version>| {
        version.size() > 0
            && version.modified.0 as u64 * 1_000_000_000 + version.modified.1 as u64 > nanoseconds(since.time().0)
    };
    let is_planned = |path: &Path| {
        planner.wishes.contains_key(path.as_os_str())
            || planner.in_place.contains(path.as_os_str())
            || planner.surroundings.undone.contains(path.as_os_str())
    };
    let later = Vec::from_iter(
        members.into_iter().filter(|path| !is_planned(path) && planner.view.at(path).is_some_and(is_later)),
    );
    match group {
        // A later log would be played into the older database. SQLite makes its index of that again.
        FileGroup::Database(database)
            if !later.contains(database)
                && (planner.manner == Manner::Forced || later.iter().all(|path| *path == index_of_wal(database))) =>
        {
            later.iter().for_each(|path| planner.wish_for_removal(path, since));
            None
        }
        _ => later.into_iter().next().map(Obstacle::BelongsWithLater),
    }
}
