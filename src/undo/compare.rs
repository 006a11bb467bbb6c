//! How the files differ from a snapshot now.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::manifest::{Content, Entry, Kind, Manifest};
use super::progress::Progress;
use super::{repo, store};
use crate::caller::Caller;
use crate::facts::{disposable, files};
use crate::failure::Result;
use crate::sys::paths;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    /// The backup itself is not what the manifest says.
    Damaged,
    Changed,
    Vanished,
    Appeared,
}

/// The files as they are now. It remembers what it saw of directories, so use a new one after any change.
#[derive(Default)]
pub struct Disk {
    /// For each directory that was looked at, the first thing at or above it that is there and is no directory.
    blockers: HashMap<OsString, Option<PathBuf>>,
}

impl Disk {
    /// The file or link that stands where `path` needs a directory above it.
    pub fn blocker(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let (mut unseen, mut blocker) = (Vec::new(), None);
        for dir in path.ancestors().skip(1) {
            if let Some(known) = self.blockers.get(dir.as_os_str()) {
                blocker = known.clone();
                break;
            }
            unseen.push(dir);
        }
        for dir in unseen.into_iter().rev() {
            if blocker.is_none() && files::metadata(dir)?.is_some_and(|found| !found.is_dir()) {
                blocker = Some(dir.into());
            }
            self.blockers.insert(dir.into(), blocker.clone());
        }
        Ok(blocker)
    }

    /// How what is at the entry's path differs from the entry, if it does.
    pub fn difference(&mut self, entry: &Entry) -> Result<Option<Difference>> {
        let path = entry.path.path();
        let found = if self.blocker(path)?.is_some() { None } else { files::metadata(path)? };
        let Some(metadata) = found else {
            return Ok((entry.content != Content::Absent).then_some(Difference::Vanished));
        };
        let same_mode = metadata.mode() & 0o7777 == entry.mode;
        let is_same = match &entry.content {
            Content::Absent => return Ok(Some(Difference::Appeared)),
            Content::Directory => metadata.is_dir() && same_mode,
            Content::Pipe => metadata.file_type().is_fifo() && same_mode,
            Content::Link(target) => paths::read_link(path).is_ok_and(|found| found == target.path()),
            Content::File(object) => {
                metadata.is_file()
                    && same_mode
                    && metadata.len() == object.size
                    && store::object_at(path).as_ref() == Some(object)
            }
        };
        Ok((!is_same).then_some(Difference::Changed))
    }
}

/// The paths whose backup is damaged or missing.
pub fn damaged(caller: &Caller, manifest: &Manifest) -> Vec<PathBuf> {
    let mut progress = Progress::new("checking backup", manifest.objects().count());
    let files = manifest.entries.iter().filter_map(|entry| {
        if let Content::File(object) = &entry.content { Some((&entry.path, object)) } else { None }
    });
    let packs = manifest.repos.iter().filter_map(|repo| Some((&repo.git_dir, repo.pack.as_ref()?)));
    files
        .chain(packs)
        .inspect(|_| progress.step())
        .filter(|(_, object)| store::intact(caller, object).is_none())
        .map(|(path, _)| path.path().into())
        .collect()
}

/// The files below the snapshot's roots that it does not have.
pub fn appeared(manifest: &Manifest) -> Result<Vec<PathBuf>> {
    let known: HashSet<&Path> = manifest.entries.iter().map(|entry| entry.path.path()).collect();
    let mut found = Vec::new();
    for root in &manifest.roots {
        files::walk(root.path(), &mut found, &mut |dir| {
            manifest.kind != Kind::Before || disposable::folder(dir).is_none()
        })?;
    }
    Ok(found.into_iter().map(|file| file.path).filter(|path| !known.contains(path.as_path())).collect())
}

pub fn verify(caller: &Caller, manifest: &Manifest) -> Result<Vec<(Difference, PathBuf)>> {
    let mut found: Vec<_> = damaged(caller, manifest).into_iter().map(|path| (Difference::Damaged, path)).collect();
    let mut progress = Progress::new("comparing file", manifest.entries.len());
    let mut disk = Disk::default();
    for entry in &manifest.entries {
        progress.step();
        found.extend(disk.difference(entry)?.map(|difference| (difference, entry.path.path().into())));
    }
    found.extend(appeared(manifest)?.into_iter().map(|path| (Difference::Appeared, path)));
    for state in &manifest.repos {
        let Some(drift) = state.drift(caller)? else {
            found.push((Difference::Vanished, state.git_dir.path().into()));
            continue;
        };
        found.extend(drift.head.map(|_| (Difference::Changed, "HEAD".into())));
        found.extend(drift.index.iter().map(|staged| (Difference::Changed, staged.path.path().into())));
        found.extend(drift.refs.iter().map(|(saved, now)| {
            (if now.is_some() { Difference::Changed } else { Difference::Vanished }, repo::ref_name(saved).into())
        }));
    }
    found.sort();
    found.dedup();
    Ok(found)
}
