//! Takes a snapshot.
//!
//! A snapshot must contain the unsaved files. If they fit, it also contains their surroundings: the other paths that
//! the command changes, with which an undo puts back everything as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::{Progress, capture, databases, find, usage};
use crate::caller::Caller;
use crate::database::{self, Visitor};
use crate::facts::content::disposable;
use crate::facts::{File, files, walk};
use crate::failure::{Failure, Result};
use crate::judge::finding::Loss;
use crate::log::{AtPath, Author, Before, Content, Data, Entry, Id, Log, Notes, RepoState, SnapshotPlace};
use crate::log::{SnapshotHeader, SnapshotKind, Step, StepKind, Version};
use crate::policy::Limits;
use crate::policy::by_name::is_in_git_dir;
use crate::state::Bytes;
use crate::store::{Batch, Durability, Key, MOST_WHOLE, Taking, Writer};
use crate::sys::proc::Mark;
use crate::sys::{disk, paths, signals};
use crate::text::escape_path;
use crate::text::units::Size;

/// If the surroundings have more files than this, they are left out.
const MOST_SURROUNDING_FILES: usize = 5000;
const MOST_LOOKS: usize = 20;

/// Says what a snapshot is for. Most fields are those of its [`SnapshotHeader`].
pub struct Occasion {
    pub command: String,
    pub dir: PathBuf,
    pub workspace: PathBuf,
    pub kind: SnapshotKind,
    pub durability: Durability,
    /// It is [`Taking::Link`] if the files are about to be removed.
    pub taking: Taking,
    pub unconfirmed: bool,
    pub own_work: bool,
    /// The tool call that it belongs to, if the caller has just begun that.
    pub step: Option<Id>,
}

/// A snapshot that was taken, and its step.
pub struct NewSnapshot {
    pub place: SnapshotPlace,
    pub step: Id,
    pub own_work: bool,
}

/// The paths to keep besides the loss itself.
#[derive(Default)]
struct Surroundings {
    paths: BTreeSet<PathBuf>,
    /// The directories that are among them with all that they contain.
    roots: Vec<PathBuf>,
}

/// Stores `losses` as a snapshot.
pub fn take(caller: &Caller, losses: &[&Loss], occasion: Occasion, limits: &Limits) -> Result<NewSnapshot> {
    let _survive = signals::Scoped::survive_size_limit();
    let unsaved: BTreeSet<PathBuf> =
        losses.iter().flat_map(|loss| loss.essential()).map(|file| file.path.clone()).collect();
    let also_changed: BTreeSet<&PathBuf> =
        losses.iter().flat_map(|loss| &loss.surroundings).filter(|path| !unsaved.contains(*path)).collect();
    let needed: u64 = Loss::essential_files(losses).iter().map(|file| file.room).sum();
    let room = limits.snapshot_size.0.saturating_sub(needed);
    // The snapshot is still of use if the surroundings cannot be read.
    let Surroundings { mut paths, roots } =
        surroundings(&also_changed, &unsaved, room, occasion.kind).unwrap_or_default();
    paths.extend(unsaved.iter().chain(losses.iter().flat_map(|loss| &loss.folders)).cloned());

    let of_databases = keep_databases(caller, losses, &occasion.workspace)?;
    let has_database = !of_databases.is_empty();
    let writer = Writer::open(&caller.state).map_err(Failure::state)?;
    let mut copier = Copier { caller, writer, batch: None, taking: occasion.taking, linked: 0 };
    let mut versions = copier.versions(&paths, &unsaved)?;
    versions.extend(of_databases);
    let repos = capture::repositories(caller, losses.iter().flat_map(|loss| &loss.repos), &mut copier.writer)?;
    check_packs_fit(&repos, room, limits)?;

    let log = find::log_to_write(caller, &occasion.workspace)?;
    let appender = log.appender().map_err(Failure::state)?;
    let (workspace, dir) = (occasion.workspace.as_path(), occasion.dir.as_path());
    let (open_step, kind) = step_for(caller, &log, &occasion);
    let ids = appender.alone(|| {
        let step = new_step(caller, kind, &occasion);
        let header = SnapshotHeader::new(&step, occasion.kind, workspace.into(), dir.into());
        (step, header)
    });
    let (step, header) = ids.map_err(Failure::state)?;
    let header = SnapshotHeader {
        step: open_step.unwrap_or(step.id),
        roots: roots.into_iter().map(Into::into).collect(),
        folders: folders_above(paths.iter().map(PathBuf::as_path), workspace),
        repos,
        unconfirmed: occasion.unconfirmed,
        own_work: occasion.own_work,
        ..header
    };
    let place = SnapshotPlace {
        id: header.id,
        log: log.path.clone().into(),
        offset: appender.length().map_err(Failure::state)?,
    };
    let taken = NewSnapshot { place, step: header.step, own_work: header.own_work };
    copier.commit(occasion.durability).map_err(Failure::state)?;
    let visitor = if has_database && open_step.is_none() { step.run.zip(step.watcher.clone()) } else { None };
    appender.add(entries(step, header, versions)).map_err(Failure::state)?;
    if let Some((run, process)) = visitor {
        databases::note_visitor(caller, &log, Visitor { run, step: Some(taken.step), process })?;
    }
    if occasion.durability == Durability::PowerCut {
        log.sync().map_err(Failure::state)?;
    }
    let added = copier.writer.added + copier.linked;
    drop(copier);
    usage::add(caller, added, limits);
    Ok(taken)
}

fn keep_databases(caller: &Caller, losses: &[&Loss], workspace: &Path) -> Result<Vec<KeptPath>> {
    let names = BTreeSet::from_iter(losses.iter().flat_map(|loss| &loss.databases).map(Path::new));
    let mut kept = Vec::new();
    for name in names {
        let version = databases::keep(caller, workspace, name).map_err(Failure::state)?;
        kept.push(KeptPath { path: name.into(), version, unsaved: true });
    }
    Ok(kept)
}

/// Returns the tool call under way that the snapshot belongs to, if there is one, and else the kind of its own step.
fn step_for(caller: &Caller, log: &Log, occasion: &Occasion) -> (Option<Id>, StepKind) {
    let Some(run) = log.header.run.as_ref().filter(|run| !run.sealed && occasion.kind == SnapshotKind::Before) else {
        return (None, StepKind::Copy);
    };
    let under_way = || {
        let steps = Notes::of(&caller.state, log.workspace())?.open_steps.into_iter().map(|(step, _)| step);
        steps
            .filter(|step| step.run == Some(run.id) && matches!(step.kind, StepKind::Tool(_)))
            .map(|step| step.id)
            .max()
    };
    (occasion.step.or_else(under_way), StepKind::Call)
}

fn new_step(caller: &Caller, kind: StepKind, occasion: &Occasion) -> Step {
    let run = caller.membership().and_then(|membership| membership.run.parse().ok());
    // A shim becomes the tool, so the call is over when this process is.
    let watcher = if kind == StepKind::Call { Mark::of(caller.pid) } else { None };
    Step { watcher, ..Step::new(kind, Author::Unknown, run, occasion.command.clone()) }
}

/// Returns the entries for a snapshot. They include `own_step`, unless the header names another.
fn entries(own_step: Step, header: SnapshotHeader, versions: Vec<KeptPath>) -> impl Iterator<Item = Entry> {
    let (id, step, is_own) = (header.id, header.step, header.step == own_step.id);
    let end = if is_own && own_step.kind == StepKind::Copy { Some(Entry::end(step)) } else { None };
    let begin = if is_own { Some(Entry::Began(own_step.into())) } else { None };
    let befores = versions.into_iter().flat_map(move |KeptPath { path, version, unsaved }| {
        let before = Before { step, time: id, path, version, snapshot: Some(id), unsaved };
        // The next look at a database logs what has become of it.
        let after = database::is_name(before.path.path()).then(|| before.after(before.version.clone()));
        [Entry::Before(before)].into_iter().chain(after)
    });
    begin.into_iter().chain([Entry::Snapshot(header.into())]).chain(befores).chain(end)
}

/// Fails if the commits of a repository need more than `room` bytes. Their size is known only once they are packed.
fn check_packs_fit(repos: &[RepoState], room: u64, limits: &Limits) -> Result<()> {
    match repos.iter().filter_map(|repo| repo.pack).find(|pack| pack.size > room) {
        Some(Key { size, .. }) => Err(Failure::state(format!(
            "{} of commits is over the snapshot limit of {}",
            Size(size),
            limits.snapshot_size
        ))),
        None => Ok(()),
    }
}

/// Lists every path at or below `starts`. If they do not all fit in `room`, it lists only those that git needs.
fn surroundings(
    starts: &BTreeSet<&PathBuf>,
    unsaved: &BTreeSet<PathBuf>,
    room: u64,
    kind: SnapshotKind,
) -> Result<Surroundings> {
    let mut paths = BTreeSet::new();
    let mut found = Vec::new();
    for &root in starts {
        paths.insert(root.clone());
        // Folders that a command is about to make go away again with the undo.
        let missing = root.ancestors().skip(1).take_while(|dir| matches!(files::metadata(dir), Ok(None)));
        paths.extend(missing.map(PathBuf::from));
        walk::visit(root, walk::MOST_PATHS, &mut |path, metadata| {
            let is_left_out =
                |dir: &Path| kind == SnapshotKind::Before && disposable::folder(dir).is_some() && !is_in_git_dir(dir);
            if metadata.is_dir() && path != *root && is_left_out(&path) {
                return false;
            }
            if metadata.is_dir() || metadata.file_type().is_fifo() {
                paths.insert(path);
            } else if !unsaved.contains(&path) {
                found.extend(File::new(path, metadata));
            }
            true
        })?;
    }
    let size: u64 = found.iter().map(|file| file.room).sum();
    if kind == SnapshotKind::Before && (found.len() > MOST_SURROUNDING_FILES || size > room) {
        // git does not know a repository without its empty directories, nor a submodule without these files.
        paths.retain(|path| is_in_git_dir(path) || path.ends_with(".gitmodules"));
        paths.extend(found.into_iter().map(|file| file.path).filter(|path| path.ends_with(".git")));
        return Ok(Surroundings { paths, roots: Vec::new() });
    }
    paths.extend(found.into_iter().map(|file| file.path));
    let roots = starts.iter().filter(|start| start.is_dir()).map(|&start| start.clone()).collect();
    Ok(Surroundings { paths, roots })
}

struct KeptPath {
    path: Bytes,
    version: AtPath,
    unsaved: bool,
}

/// Puts the files of one snapshot into the store.
struct Copier<'a> {
    caller: &'a Caller,
    writer: Writer,
    /// It takes the large files of a removal.
    batch: Option<Batch>,
    taking: Taking,
    linked: u64,
}

impl Copier<'_> {
    /// Stores what is at `paths`. One that we may not read is left out, unless it is `unsaved`.
    fn versions(&mut self, paths: &BTreeSet<PathBuf>, unsaved: &BTreeSet<PathBuf>) -> Result<Vec<KeptPath>> {
        let mut progress = Progress::new("keeping file", paths.len());
        let mut kept = Vec::new();
        for path in paths {
            progress.step();
            let unsaved = unsaved.contains(path);
            match self.version(path) {
                Ok(version) => kept.push(KeptPath { path: path.as_path().into(), version, unsaved }),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !unsaved => {}
                Err(error) => return Err(Failure::state(format!("{}: {error}", escape_path(path)))),
            }
        }
        Ok(kept)
    }

    /// Another process may remove a file between our look at it and our read. Then we look again at what is there now.
    fn version(&mut self, path: &Path) -> io::Result<AtPath> {
        for _ in 0..MOST_LOOKS {
            let metadata = match paths::metadata(path) {
                Err(error) if paths::means_absent(&error) => return Ok(None),
                outcome => outcome?,
            };
            match Version::at(path, &metadata, || self.store(path, &metadata).map(Data::Stored)) {
                Err(error) if paths::means_absent(&error) => {}
                outcome => return outcome,
            }
        }
        Err(io::Error::other("it comes and goes"))
    }

    fn store(&mut self, path: &Path, metadata: &Metadata) -> io::Result<Key> {
        if self.taking == Taking::Copy || metadata.len() <= MOST_WHOLE {
            return self.writer.put_file(path);
        }
        let batch = match &mut self.batch {
            Some(batch) => batch,
            none => none.insert(Batch::open(&self.caller.state)?),
        };
        self.linked += disk::room_taken(metadata);
        batch.add(path, metadata, Taking::Link, &mut || {})
    }

    fn commit(&mut self, durability: Durability) -> io::Result<()> {
        self.writer.commit(durability)?;
        match &self.batch {
            Some(batch) if durability == Durability::PowerCut => batch.sync(),
            _ => Ok(()),
        }
    }
}

/// Describes the folders above `paths` that are not among them, up to the workspace. `paths` are sorted.
fn folders_above<'p>(paths: impl Iterator<Item = &'p Path>, workspace: &Path) -> Vec<(Bytes, Version)> {
    let mut folders: BTreeMap<&Path, Option<Version>> = BTreeMap::new();
    for path in paths {
        for dir in path.ancestors().skip(1) {
            if workspace.starts_with(dir) || folders.contains_key(dir) {
                break;
            }
            let found = paths::metadata(dir).ok().filter(Metadata::is_dir);
            folders.insert(dir, found.map(|metadata| Version::new(Content::Folder, &metadata)));
        }
        folders.insert(path, None);
    }
    folders.into_iter().filter_map(|(dir, version)| Some((dir.into(), version?))).collect()
}
