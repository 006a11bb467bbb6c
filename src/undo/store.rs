//! Where snapshots are kept: contents by their SHA-256, and one manifest for each snapshot.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use super::manifest::{Manifest, Object};
use crate::facts::input::hash;
use crate::failure::{Failure, Result};
use crate::state;
use crate::text::units::Time;

pub const OBJECTS: &str = "objects";
pub const SNAPSHOTS: &str = "snapshots";
pub const LOCK: &str = "store.lock";
/// Below this a copy is quicker than asking the file system to share blocks.
const LEAST_TO_CLONE: u64 = 64 << 10;

/// The right to add to the store. Nothing is pruned while anybody has it.
pub struct Writer {
    objects: PathBuf,
    snapshots: PathBuf,
    _lock: File,
    pub added: u64,
}

pub fn lock_shared(dir: &Path) -> io::Result<File> {
    state::open(&dir.join(LOCK)).and_then(|lock| lock.lock_shared().map(|()| lock))
}

impl Writer {
    pub fn open() -> Result<Self> {
        let _lock = lock_shared(state::writable()?).map_err(Failure::state)?;
        Ok(Self { objects: state::folder(OBJECTS)?, snapshots: state::folder(SNAPSHOTS)?, _lock, added: 0 })
    }

    pub fn draft(&self) -> io::Result<tempfile::NamedTempFile> {
        tempfile::NamedTempFile::new_in(&self.objects)
    }

    pub fn add_file(&mut self, path: &Path, size: u64) -> io::Result<Object> {
        let draft = self.draft()?;
        if size >= LEAST_TO_CLONE {
            let clone = tempfile::TempPath::try_from_path(draft.path().with_extension("clone"))?;
            if reflink_copy::reflink(path, &clone).is_ok() {
                fs::set_permissions(&clone, draft.as_file().metadata()?.permissions())?;
                return self.adopt(hash(File::open(&clone)?, io::sink())?, clone);
            }
        }
        self.adopt(hash(File::open(path)?, draft.as_file())?, draft.into_temp_path())
    }

    pub fn add_draft(&mut self, mut draft: tempfile::NamedTempFile) -> io::Result<Object> {
        draft.rewind()?;
        self.adopt(hash(draft.as_file(), io::sink())?, draft.into_temp_path())
    }

    /// The new copy replaces an old one, which may have been damaged.
    fn adopt(&mut self, (sha256, size): (String, u64), draft: tempfile::TempPath) -> io::Result<Object> {
        draft.persist(self.objects.join(&sha256))?;
        self.added += size + 4096;
        Ok(Object { sha256, size })
    }

    /// Gives the manifest its id and its name in one step, so that it appears whole or not at all.
    pub fn commit(&self, mut manifest: Manifest) -> io::Result<String> {
        loop {
            manifest.time = Time::now();
            manifest.id = id_at(manifest.time);
            let path = self.snapshots.join(&manifest.id).with_extension("json");
            match state::draft(&path, &state::encode(&manifest))?.persist_noclobber(&path) {
                Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => {}
                outcome => return outcome.map(|_| manifest.id).map_err(|failed| failed.error),
            }
        }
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

/// Every snapshot, newest first.
pub fn all() -> Result<Vec<Stored>> {
    let mut all: Vec<Stored> = state::files(SNAPSHOTS)?
        .into_iter()
        .filter_map(|path| Some(Stored { id: path.file_stem()?.to_str()?.into(), path }))
        .collect();
    all.sort_unstable_by(|first, second| second.id.cmp(&first.id));
    Ok(all)
}

/// The one snapshot whose id is, starts with or ends in `id`.
pub fn find(id: &str) -> Result<Option<Stored>> {
    let mut found =
        all()?.into_iter().filter(|stored| id.len() >= 4 && (stored.id.starts_with(id) || stored.id.ends_with(id)));
    Ok(found.next().filter(|_| found.next().is_none()))
}

impl Stored {
    /// `None` if the manifest is damaged.
    pub fn read(&self) -> Option<Manifest> {
        let is_sound = |manifest: &Manifest| {
            let is_plain = |path: &Path| {
                path.is_absolute() && path.components().all(|part| part != std::path::Component::ParentDir)
            };
            manifest.entries.iter().all(|entry| is_plain(entry.path.path()))
                && manifest.objects().all(|object| object.sha256.bytes().all(|digit| digit.is_ascii_hexdigit()))
        };
        state::load(&self.path).filter(is_sound)
    }
}

/// A stored copy of `object` whose bytes are what the manifest says.
pub fn intact(object: &Object) -> Option<PathBuf> {
    state::existing()
        .map(|dir| dir.join(OBJECTS).join(&object.sha256))
        .find(|path| object_at(path).as_ref() == Some(object))
}

pub fn object_at(path: &Path) -> Option<Object> {
    path.is_file()
        .then(|| File::open(path).and_then(|file| hash(file, io::sink())).ok())?
        .map(|(sha256, size)| Object { sha256, size })
}
