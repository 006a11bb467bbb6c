//! Where snapshots are kept: contents by their SHA-256, and one manifest for each snapshot.
//!
//! A [`Writer`] adds a snapshot, which appears whole or not at all. A [`Stored`] is one that is there to be read.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Component, Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::manifest::{self, Manifest, Object};
use crate::caller::Caller;
use crate::facts::input::hash;
use crate::failure::{Failure, Result};
use crate::state;
use crate::sys::{disk, paths};
use crate::text::units::Time;

pub const OBJECTS: &str = "objects";
pub const SNAPSHOTS: &str = "snapshots";
pub const LOCK: &str = "store.lock";
/// Below this a copy is quicker than asking the file system to share blocks.
const LEAST_TO_CLONE: u64 = 64 << 10;
/// What a file costs on disk besides its bytes.
const OVERHEAD: u64 = 4096;

/// What a snapshot must outlast.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Durability {
    /// The death of any process. The system writes it to the disk a few seconds later.
    Kill,
    /// A power cut as well.
    PowerCut,
}

/// The right to add to the store. Nothing is pruned while anybody has it. If it is dropped, all that it wrote goes.
pub struct Writer {
    objects: PathBuf,
    snapshots: PathBuf,
    /// The content by its SHA-256: a new file that waits for its name, or `None` where the store has it already.
    contents: BTreeMap<String, Option<TempPath>>,
    added: u64,
    _lock: File,
}

/// Keeps the store in the state directory `dir` from being pruned, until the file is closed.
pub fn lock_shared(dir: &Path) -> io::Result<File> {
    let lock = state::open(&dir.join(LOCK))?;
    lock.lock_shared()?;
    Ok(lock)
}

impl Writer {
    pub fn open(caller: &Caller) -> Result<Self> {
        let _lock = lock_shared(caller.state.writable()?).map_err(Failure::state)?;
        let (objects, snapshots) = (caller.state.folder(OBJECTS)?, caller.state.folder(SNAPSHOTS)?);
        Ok(Self { objects, snapshots, contents: BTreeMap::new(), added: 0, _lock })
    }

    /// How many bytes the store grows by.
    pub fn added(&self) -> u64 {
        self.added
    }

    /// An empty file to fill and to hand to [`Self::add_draft`].
    pub fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.objects)
    }

    /// Stores the bytes of the file at `path`, which has `metadata`.
    pub fn add_file(&mut self, path: &Path, metadata: &fs::Metadata) -> io::Result<Object> {
        let (path, draft) = (paths::short(path)?, self.draft()?);
        if metadata.len() >= LEAST_TO_CLONE {
            let clone = TempPath::try_from_path(draft.path().with_extension("clone"))?;
            if reflink_copy::reflink(&path, &clone).is_ok() {
                fs::set_permissions(&clone, draft.as_file().metadata()?.permissions())?;
                return Ok(self.adopt(hash(File::open(&clone)?, io::sink())?, clone));
            }
        }
        let source = File::open(&path)?;
        let hashed = if disk::has_holes(metadata) {
            let mut copy = disk::WithHoles(draft.as_file());
            let hashed = hash(source, &mut copy)?;
            copy.flush()?;
            hashed
        } else {
            hash(source, draft.as_file())?
        };
        Ok(self.adopt(hashed, draft.into_temp_path()))
    }

    /// Stores what was written to `draft`.
    pub fn add_draft(&mut self, mut draft: NamedTempFile) -> io::Result<Object> {
        draft.rewind()?;
        Ok(self.adopt(hash(draft.as_file(), io::sink())?, draft.into_temp_path()))
    }

    fn adopt(&mut self, (sha256, size): (String, u64), draft: TempPath) -> Object {
        let object = Object { sha256, size };
        if !self.contents.contains_key(&object.sha256) {
            // An intact copy stays, since it may be on the disk already. A damaged one is replaced.
            let is_new = object_at(&self.objects.join(&object.sha256)).as_ref() != Some(&object);
            self.added += if is_new { room_taken(&draft, size) + OVERHEAD } else { 0 };
            self.contents.insert(object.sha256.clone(), is_new.then_some(draft));
        }
        object
    }

    /// Makes the snapshot part of the store, and returns its id.
    pub fn commit(mut self, mut manifest: Manifest, durability: Durability) -> io::Result<String> {
        loop {
            manifest.time = Time::now();
            manifest.id = id_at(manifest.time);
            let path = self.snapshots.join(&manifest.id).with_extension("json");
            // The last thing to need space comes before any content gets its name, so a full disk leaves nothing.
            let draft = state::draft(&path, &state::encode_as(manifest::VERSION, &manifest))?;
            let mut written = self.name_contents()?;
            if durability == Durability::PowerCut {
                written.extend([self.objects.clone(), draft.path().into()]);
                disk::sync(&written)?;
            }
            match draft.persist_noclobber(&path) {
                Ok(_) => break,
                Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(failed) => return Err(failed.error),
            }
        }
        if durability == Durability::PowerCut {
            // The directories above may be new as well.
            disk::sync(&Vec::from_iter(self.snapshots.ancestors().take(3).map(PathBuf::from)))?;
        }
        Ok(manifest.id)
    }

    /// Gives each new file its name. Returns the paths of all the snapshot's content.
    fn name_contents(&mut self) -> io::Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for (sha256, draft) in &mut self.contents {
            let path = self.objects.join(sha256);
            if let Some(draft) = draft.take() {
                draft.persist(&path)?;
            }
            paths.push(path);
        }
        Ok(paths)
    }
}

/// The room that the content at `path`, which is `size` bytes long, takes in the store.
fn room_taken(path: &Path, size: u64) -> u64 {
    match path.metadata() {
        Ok(metadata) if disk::has_holes(&metadata) => disk::data_size(path).unwrap_or(size),
        _ => size,
    }
}

/// Ids sort by time: `20270131-080000-123456`, in UTC.
pub fn id_at(time: Time) -> String {
    String::from(time).replace(['-', ':', 'Z'], "").replace(['T', '.'], "-")
}

/// A snapshot that has not been read yet.
#[derive(Clone)]
pub struct Stored {
    pub id: String,
    pub path: PathBuf,
}

/// Why a manifest is not to be had.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is from a later askfirst")]
    Newer,
    /// With the bytes that are there.
    #[error("is damaged")]
    Damaged(Vec<u8>),
}

/// Every snapshot, newest first.
pub fn all(caller: &Caller) -> Result<Vec<Stored>> {
    let mut all = Vec::new();
    for path in caller.state.files(SNAPSHOTS)? {
        if let Some(id) = path.file_stem().and_then(|name| name.to_str()) {
            all.push(Stored { id: id.into(), path });
        }
    }
    all.sort_unstable_by(|first, second| second.id.cmp(&first.id));
    Ok(all)
}

/// The snapshot with exactly this id.
pub fn get(caller: &Caller, id: &str) -> Option<Stored> {
    let mut paths = caller.state.existing().map(|dir| dir.join(SNAPSHOTS).join(format!("{id}.json")));
    Some(Stored { id: id.into(), path: paths.find(|path| path.exists())? })
}

/// The one snapshot whose id is, starts with or ends in `id`.
pub fn find(caller: &Caller, id: &str) -> Result<Option<Stored>> {
    let mut found = all(caller)?;
    found.retain(|stored| stored.id.starts_with(id) || stored.id.ends_with(id));
    Ok(if id.len() >= 4 && found.len() == 1 { found.pop() } else { None })
}

/// Whether every path is absolute and plain, and every object's name is a hash.
fn is_sound(manifest: &Manifest) -> bool {
    let is_plain = |path: &Path| path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
    manifest.entries.iter().all(|entry| is_plain(entry.path.path()))
        && manifest.objects().all(|object| object.sha256.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

impl Stored {
    pub fn read(&self) -> Result<Manifest, Flaw> {
        let bytes = fs::read(&self.path).map_err(Flaw::Unreadable)?;
        match state::version(&bytes) {
            Some(1..=manifest::VERSION) => {}
            Some(0) | None => return Err(Flaw::Damaged(bytes)),
            Some(_) => return Err(Flaw::Newer),
        }
        match serde_json::from_slice(&bytes) {
            Ok(manifest) if is_sound(&manifest) => Ok(manifest),
            _ => Err(Flaw::Damaged(bytes)),
        }
    }

    /// The room that `object`, which is part of this snapshot, takes in the store.
    pub fn room_taken(&self, object: &Object) -> u64 {
        let Some(dir) = self.path.ancestors().nth(2) else { return object.size };
        room_taken(&dir.join(OBJECTS).join(&object.sha256), object.size)
    }

    /// Changes the manifest, in one step. It may name only content that the store has.
    pub fn update(&self, caller: &Caller, change: impl FnOnce(Manifest) -> Manifest) -> io::Result<()> {
        let _not_pruned: Vec<_> = caller.state.existing().map(lock_shared).collect();
        let manifest = change(self.read().map_err(io::Error::other)?);
        let draft = state::draft(&self.path, &state::encode_as(manifest::VERSION, &manifest))?;
        draft.as_file().sync_all()?;
        draft.persist(&self.path)?;
        Ok(())
    }
}

/// A stored copy of `object` whose bytes are what the manifest says.
pub fn intact(caller: &Caller, object: &Object) -> Option<PathBuf> {
    caller
        .state
        .existing()
        .map(|dir| dir.join(OBJECTS).join(&object.sha256))
        .find(|path| object_at(path).as_ref() == Some(object))
}

/// The hash and the size of the file at `path`, if it is one and can be read.
pub fn object_at(path: &Path) -> Option<Object> {
    let path = paths::short(path).ok()?;
    if !path.is_file() {
        return None;
    }
    let (sha256, size) = hash(File::open(&path).ok()?, io::sink()).ok()?;
    Some(Object { sha256, size })
}
