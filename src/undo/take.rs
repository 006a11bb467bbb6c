//! Takes a snapshot.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::manifest::{Content, Entry, Kind, Manifest};
use super::progress::Progress;
use super::store::Writer;
use super::{repo, retention};
use crate::facts::{disposable, files};
use crate::failure::{Failure, Result};
use crate::policy::Limits;
use crate::policy::finding::{Loss, shown};
use crate::sys::signals;
use crate::text::units::{Size, Time};

/// Past this many files around the loss, only the loss itself is kept.
const MOST_AROUND: usize = 5000;

pub struct Origin {
    pub command: String,
    pub dir: PathBuf,
    pub workspace: PathBuf,
    pub kind: Kind,
}

/// Stores `losses`, and returns the snapshot's id.
pub fn take(losses: &[&Loss], origin: Origin, limits: &Limits) -> Result<String> {
    let _survive = signals::Scoped::survive_size_limit();
    let essential: BTreeSet<PathBuf> =
        losses.iter().flat_map(|loss| loss.essential()).map(|file| file.path.clone()).collect();
    let around: BTreeSet<&PathBuf> =
        losses.iter().flat_map(|loss| &loss.around).filter(|path| !essential.contains(*path)).collect();
    let room = limits.snapshot_size.0.saturating_sub(Loss::size(losses));
    let (mut paths, roots) = surroundings(&around, &essential, room, origin.kind).unwrap_or_default();
    paths.extend(essential.iter().cloned());

    let mut writer = Writer::open()?;
    let mut progress = Progress::new("keeping file", paths.len());
    let mut entries = Vec::new();
    for path in paths {
        progress.step();
        match entry(&mut writer, &path) {
            Ok(found) => entries.extend(found.map(|entry| Entry { unsaved: essential.contains(&path), ..entry })),
            Err(error) if essential.contains(&path) || error.kind() != io::ErrorKind::PermissionDenied => {
                return Err(Failure::state(format!("{}: {error}", shown(&path))));
            }
            Err(_) => {}
        }
    }
    let repos = repo::capture(losses.iter().flat_map(|loss| &loss.repos), &mut writer)?;
    if let Some(pack) = repos.iter().filter_map(|repo| repo.pack.as_ref()).find(|pack| pack.size > room) {
        return Err(Failure::state(format!(
            "{} of commits is over the snapshot limit of {}",
            Size(pack.size),
            limits.snapshot_size
        )));
    }
    let Origin { command, dir, workspace, kind } = origin;
    let roots = roots.into_iter().map(Into::into).collect();
    let manifest = Manifest {
        id: String::new(),
        time: Time::now(),
        kind,
        workspace: workspace.into(),
        dir: dir.into(),
        command,
        roots,
        entries,
        repos,
    };
    let id = writer.commit(manifest).map_err(Failure::state)?;
    let added = writer.added;
    drop(writer);
    retention::note(added, limits);
    Ok(id)
}

/// Every path at or below `around`, and those of them that were taken whole. Next to nothing if that does not fit in `room`.
fn surroundings(
    around: &BTreeSet<&PathBuf>,
    essential: &BTreeSet<PathBuf>,
    room: u64,
    kind: Kind,
) -> Option<(BTreeSet<PathBuf>, Vec<PathBuf>)> {
    let (mut paths, mut found) = (BTreeSet::new(), Vec::new());
    for &root in around {
        // Folders that a command is about to make go away again with the undo.
        paths.extend(
            root.ancestors().take_while(|path| path == root || path.symlink_metadata().is_err()).map(Path::to_owned),
        );
        let mut enter = |dir: &Path| {
            let is_kept =
                kind != Kind::Before || disposable::folder(dir).is_none() || dir.iter().any(|name| name == ".git");
            paths.extend(is_kept.then(|| dir.to_owned()));
            is_kept
        };
        files::walk(root, &mut found, &mut enter).ok()?;
    }
    found.retain(|file| !essential.contains(&file.path));
    let fits =
        kind != Kind::Before || (found.len() <= MOST_AROUND && found.iter().map(|file| file.size).sum::<u64>() <= room);
    if !fits {
        // git does not know a repository without its empty directories.
        paths.retain(|path| path.iter().any(|name| name == ".git") && path.is_dir());
        return Some((paths, Vec::new()));
    }
    paths.extend(found.into_iter().map(|file| file.path));
    Some((paths, around.iter().filter(|root| root.is_dir()).map(|&root| root.clone()).collect()))
}

fn entry(writer: &mut Writer, path: &Path) -> io::Result<Option<Entry>> {
    let metadata = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Some(Entry {
                path: path.to_owned().into(),
                content: Content::Absent,
                mode: 0,
                modified: (0, 0),
                owner: (0, 0),
                unsaved: false,
            }));
        }
        found => found?,
    };
    let content = match metadata.file_type() {
        kind if kind.is_dir() => Content::Directory,
        kind if kind.is_symlink() => Content::Link(path.read_link()?.into()),
        kind if kind.is_file() => Content::File(writer.add_file(path, metadata.len())?),
        _ => return Ok(None),
    };
    let (mode, modified, owner) =
        (metadata.mode() & 0o7777, (metadata.mtime(), metadata.mtime_nsec()), (metadata.uid(), metadata.gid()));
    Ok(Some(Entry { path: path.to_owned().into(), content, mode, modified, owner, unsaved: false }))
}
