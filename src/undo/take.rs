//! Takes a snapshot.
//!
//! A snapshot must contain the unsaved files. If they fit, it also contains their surroundings: the other paths that
//! the command changes, with which an undo puts back everything as it was.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::manifest::{Content, Entry, Kind, Manifest, RepoState};
use super::progress::Progress;
use super::store::{Durability, Writer};
use super::{capture, retention};
use crate::caller::Caller;
use crate::facts::{disposable, files};
use crate::failure::{Failure, Result};
use crate::judge::finding::Loss;
use crate::policy::Limits;
use crate::state::Bytes;
use crate::sys::{disk, paths, signals};
use crate::text::escape_path;
use crate::text::units::Size;

/// If the surroundings have more files than this, they are left out.
const MOST_SURROUNDING_FILES: usize = 5000;
const MOST_LOOKS: usize = 20;

/// Says what a snapshot is for. Apart from `durability`, the fields are those of its [`Manifest`].
pub struct Origin {
    pub command: String,
    pub dir: PathBuf,
    pub workspace: PathBuf,
    pub kind: Kind,
    pub durability: Durability,
    pub unconfirmed: bool,
    pub own_work: bool,
}

/// The paths to keep besides the loss itself.
#[derive(Default)]
struct Surroundings {
    paths: BTreeSet<PathBuf>,
    /// The directories that are among them with all that they contain.
    roots: Vec<PathBuf>,
}

/// Stores `losses`, and returns the snapshot's id.
pub fn take(caller: &Caller, losses: &[&Loss], origin: Origin, limits: &Limits) -> Result<String> {
    let _survive = signals::Scoped::survive_size_limit();
    let unsaved: BTreeSet<PathBuf> =
        losses.iter().flat_map(|loss| loss.essential()).map(|file| file.path.clone()).collect();
    let also_changed: BTreeSet<&PathBuf> =
        losses.iter().flat_map(|loss| &loss.surroundings).filter(|path| !unsaved.contains(*path)).collect();
    let needed: u64 = Loss::essential_files(losses).iter().map(|file| file.snapshot_size()).sum();
    let room = limits.snapshot_size.0.saturating_sub(needed);
    // The snapshot is still of use if the surroundings cannot be read.
    let Surroundings { mut paths, roots } =
        surroundings(&also_changed, &unsaved, room, origin.kind).unwrap_or_default();
    paths.extend(unsaved.iter().chain(losses.iter().flat_map(|loss| &loss.folders)).cloned());

    let mut writer = Writer::open(caller)?;
    let entries = entries(&paths, &unsaved, &mut writer)?;
    let repos = capture::repositories(caller, losses.iter().flat_map(|loss| &loss.repos), &mut writer)?;
    check_packs_fit(&repos, room, limits)?;
    let manifest = Manifest {
        folders: folders_above(&paths, &origin.workspace),
        roots: roots.into_iter().map(Into::into).collect(),
        entries,
        repos,
        unconfirmed: origin.unconfirmed,
        own_work: origin.own_work,
        run: caller.membership().map(|membership| membership.run),
        ..Manifest::new(origin.kind, &origin.workspace, &origin.dir, origin.command)
    };
    let added = writer.added();
    let id = writer.commit(manifest, origin.durability).map_err(Failure::state)?;
    retention::prune_if_due(caller, added, limits);
    Ok(id)
}

/// Fails if the commits of a repository need more than `room` bytes. Their size is known only once they are packed.
fn check_packs_fit(repos: &[RepoState], room: u64, limits: &Limits) -> Result<()> {
    for pack in repos.iter().filter_map(|repo| repo.pack.as_ref()) {
        if pack.size > room {
            let limit = limits.snapshot_size;
            return Err(Failure::state(format!(
                "{} of commits is over the snapshot limit of {limit}",
                Size(pack.size)
            )));
        }
    }
    Ok(())
}

fn is_in_git_dir(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
}

/// Lists every path at or below `starts`. If they do not all fit in `room`, it lists only those that git needs.
fn surroundings(
    starts: &BTreeSet<&PathBuf>,
    unsaved: &BTreeSet<PathBuf>,
    room: u64,
    kind: Kind,
) -> Result<Surroundings> {
    let mut paths = BTreeSet::new();
    let mut found = files::Found::default();
    for &root in starts {
        paths.insert(root.clone());
        // Folders that a command is about to make go away again with the undo.
        let missing = root.ancestors().skip(1).take_while(|dir| matches!(files::metadata(dir), Ok(None)));
        paths.extend(missing.map(PathBuf::from));
        files::walk_all(root, &mut found, &mut |dir| {
            let is_kept = kind != Kind::Before || disposable::folder(dir).is_none() || is_in_git_dir(dir);
            if is_kept {
                paths.insert(dir.into());
            }
            is_kept
        })?;
    }
    found.files.retain(|file| !unsaved.contains(&file.path));
    let size: u64 = found.files.iter().map(files::File::snapshot_size).sum();
    if kind == Kind::Before && (found.files.len() > MOST_SURROUNDING_FILES || size > room) {
        // git does not know a repository without its empty directories, nor a submodule without these files.
        paths.retain(|path| is_in_git_dir(path) || path.ends_with(".gitmodules"));
        paths.extend(found.files.into_iter().map(|file| file.path).filter(|path| path.ends_with(".git")));
        return Ok(Surroundings { paths, roots: Vec::new() });
    }
    paths.extend(found.files.into_iter().map(|file| file.path));
    paths.extend(found.pipes);
    let roots = starts.iter().filter(|start| start.is_dir()).map(|&start| start.clone()).collect();
    Ok(Surroundings { paths, roots })
}

/// For each file with several hard links, by device and inode, the first path at which it was seen.
type FirstNames = HashMap<(u64, u64), Bytes>;

/// Stores the content of `paths`. One that we may not read is left out, unless it is `unsaved`.
fn entries(paths: &BTreeSet<PathBuf>, unsaved: &BTreeSet<PathBuf>, writer: &mut Writer) -> Result<Vec<Entry>> {
    let mut progress = Progress::new("keeping file", paths.len());
    let mut entries = Vec::new();
    let mut first_names = FirstNames::new();
    for path in paths {
        progress.step();
        let is_unsaved = unsaved.contains(path);
        match again_if_gone(|| entry(path, writer, &mut first_names)) {
            Ok(Some(entry)) => entries.push(Entry { unsaved: is_unsaved, ..entry }),
            Ok(None) => {}
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !is_unsaved => {}
            Err(error) => return Err(Failure::state(format!("{}: {error}", escape_path(path)))),
        }
    }
    Ok(entries)
}

/// Another process may remove a file between our look at it and our read. Then we `look` again at what is there now.
fn again_if_gone<T>(mut look: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 1..MOST_LOOKS {
        match look() {
            Err(error) if paths::means_absent(&error) => {}
            outcome => return outcome,
        }
    }
    look()
}

/// Stores what is at `path`. Returns `None` for a socket or a device, which cannot be kept.
pub fn entry_at(path: &Path, writer: &mut Writer) -> io::Result<Option<Entry>> {
    entry(path, writer, &mut FirstNames::new())
}

/// The same, for one of several paths that may be hard links of each other.
fn entry(path: &Path, writer: &mut Writer, first_names: &mut FirstNames) -> io::Result<Option<Entry>> {
    let metadata = match paths::metadata(path) {
        Ok(metadata) => metadata,
        Err(error) if paths::means_absent(&error) => return Ok(Some(Entry::absent(path))),
        Err(error) => return Err(error),
    };
    let content = match metadata.file_type() {
        kind if kind.is_dir() => Content::Directory,
        kind if kind.is_symlink() => Content::Link(paths::read_link(path)?.into()),
        kind if kind.is_file() => Content::File(writer.add_file(path, &metadata)?),
        kind if kind.is_fifo() => Content::Pipe,
        _ => return Ok(None),
    };
    let mut entry = entry_with_metadata(path, content, &metadata);
    if !metadata.is_dir() && metadata.nlink() > 1 {
        let first = first_names.entry((metadata.dev(), metadata.ino())).or_insert_with(|| entry.path.clone());
        if *first != entry.path {
            entry.link_of = Some(first.clone());
        }
    }
    Ok(Some(entry))
}

/// Describes what is at `path`, which has `metadata`.
pub fn entry_with_metadata(path: &Path, content: Content, metadata: &Metadata) -> Entry {
    Entry {
        content,
        mode: metadata.mode() & 0o7777,
        modified: (metadata.mtime(), metadata.mtime_nsec()),
        owner: (metadata.uid(), metadata.gid()),
        born: metadata.created().ok().map(files::nanoseconds),
        sparse: disk::has_holes(metadata),
        // Not every file system has them, and the content matters more.
        xattrs: extended_attributes(path).unwrap_or_default(),
        ..Entry::absent(path)
    }
}

fn extended_attributes(path: &Path) -> io::Result<Vec<(Bytes, Bytes)>> {
    let path = paths::short(path)?;
    let mut attributes = Vec::new();
    for name in xattr::list(&path)? {
        if let Ok(Some(value)) = xattr::get(&path, &name) {
            attributes.push((name.as_bytes().into(), value[..].into()));
        }
    }
    Ok(attributes)
}

/// The directories above `paths` that are not among them, up to the workspace.
fn folders_above(paths: &BTreeSet<PathBuf>, workspace: &Path) -> Vec<Entry> {
    let mut folders = BTreeMap::new();
    for path in paths {
        for dir in path.ancestors().skip(1) {
            if workspace.starts_with(dir) || paths.contains(dir) || folders.contains_key(dir) {
                break;
            }
            if let Ok(metadata) = paths::metadata(dir)
                && metadata.is_dir()
            {
                folders.insert(dir, entry_with_metadata(dir, Content::Directory, &metadata));
            }
        }
    }
    folders.into_values().collect()
}
