//! The paths of a workspace as they were last seen.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{FolderListing, Identity, Version};
use crate::state::Bytes;

/// The paths of a workspace: for each folder that was entered, what is in it by name.
#[derive(Default, Serialize, Deserialize)]
pub struct Tree(pub BTreeMap<Bytes, FolderListing>);

/// One path of a [`Tree`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    pub version: Box<Version>,
    /// The time of its last change, as in its stamp. It is 0 if the file has to be looked at again.
    pub changed: u64,
    /// It is among [`super::Notes::tracked_disposable`], or a folder above one of those.
    pub is_tracked_disposable: bool,
}

fn split(path: &Path) -> Option<(&OsStr, &OsStr)> {
    Some((path.parent()?.as_os_str(), path.file_name()?))
}

impl Tree {
    /// Lists the identity of everything in it.
    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.0.values().flat_map(FolderListing::iter).map(|(_, seen)| seen.version.identity)
    }

    /// Whether the folder around `path` was entered, so that it is known whether something was there.
    pub fn covers(&self, path: &Path) -> bool {
        split(path).is_some_and(|(dir, _)| self.0.contains_key(dir))
    }

    pub fn get(&self, path: &Path) -> Option<&Seen> {
        let (dir, name) = split(path)?;
        self.0.get(dir)?.get(name)
    }

    /// Notes what is at `path`, if that is covered. Returns what was there.
    pub fn set(&mut self, path: &Path, seen: Option<Seen>) -> Option<Seen> {
        let (dir, name) = split(path)?;
        let is_folder = seen.as_ref().is_some_and(|seen| seen.version.is_folder());
        let listing = self.0.get_mut(dir)?;
        let old = listing.set(name, seen);
        if is_folder {
            self.0.entry(path.into()).or_default();
        }
        old
    }

    /// Returns the folders that were entered, at and below `top`.
    fn folders_below<'a>(&'a self, top: &'a Path) -> impl Iterator<Item = (&'a Bytes, &'a FolderListing)> {
        self.0.get_key_value(top.as_os_str()).into_iter().chain(self.0.range(Bytes::below(top)))
    }

    /// Lists the paths at and below `top`.
    pub fn below<'a>(&'a self, top: &'a Path) -> impl Iterator<Item = (PathBuf, &'a Seen)> {
        let inside = self
            .folders_below(top)
            .flat_map(|(dir, listing)| listing.iter().map(|(name, seen)| (dir.path().join(name.path()), seen)));
        self.get(top).map(|seen| (top.to_owned(), seen)).into_iter().chain(inside)
    }

    /// Takes out the listings of `top` and of the folders below it.
    pub fn take_folders(&mut self, top: &Path) -> Vec<(Bytes, FolderListing)> {
        let folders: Vec<Bytes> = self.folders_below(top).map(|(dir, _)| dir.clone()).collect();
        folders.iter().filter_map(|dir| self.0.remove_entry(dir)).collect()
    }
}
