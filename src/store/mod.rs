//! The content of files, by key. Nobody else knows where it lies.
//!
//! A [`Writer`] copies and hashes. A [`Batch`] only links or copies, for a caller that must not wait. [`Store`] reads
//! what either has added, and an [`Inventory`] sweeps away what nobody needs. `tidy` does the slow work later.
//!
//! Content moves from a batch to a whole file, and from there to chunks. Each form is complete before the one before
//! it goes, and a reader looks in the same order, so it never misses.

mod batch;
mod chunks;
mod key;
mod sweep;
mod tidy;
mod writer;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub use batch::{Batch, Taking};
pub use key::{ContentName, Key};
pub use sweep::Inventory;
pub use writer::{Durability, Writer};

use crate::state::{self, State};
use crate::sys::disk;
use key::Hasher;

/// The folder of the store, in a state directory.
const FOLDER: &str = "store";
/// Whole files of up to [`MOST_WHOLE`] bytes.
const SMALL: &str = "small";
/// Larger whole files, which have yet to be cut into chunks.
const LARGE: &str = "large";
const LISTS: &str = "lists";
const CHUNKS: &str = "chunks";
const BATCHES: &str = "batches";
/// Whoever adds or reads content locks this together, and a sweep locks it alone.
const LOCK: &str = "lock";

/// A file of up to this many bytes stays whole and uncompressed.
pub const MOST_WHOLE: u64 = 1 << 20;

/// The stores of all the caller's state directories.
#[derive(Clone)]
pub struct Store {
    roots: Vec<PathBuf>,
}

/// Takes the bytes at one offset of a file. What it is not given is a hole.
type Sink<'a> = &'a mut dyn FnMut(u64, &[u8]) -> io::Result<()>;

/// One form in which the store has some content.
enum Form {
    Whole(File, PathBuf),
    Chunks(chunks::ChunkList, PathBuf),
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its copy is damaged")
}

/// Returns the store to write to, and makes it if need be.
fn writable_root(state: &State) -> io::Result<PathBuf> {
    state.folder(FOLDER).map_err(io::Error::other)
}

fn folder_for(size: u64) -> &'static str {
    if size <= MOST_WHOLE { SMALL } else { LARGE }
}

fn lock_shared(root: &Path) -> io::Result<File> {
    let lock = state::open(&root.join(LOCK))?;
    lock.lock_shared()?;
    Ok(lock)
}

impl Store {
    /// Finds the stores. It reads none of them.
    pub fn of(state: &State) -> Self {
        let _ = state.writable();
        Self { roots: state.existing().map(|dir| dir.join(FOLDER)).collect() }
    }

    /// Keeps every sweep waiting until the returned files are closed.
    pub fn delay_sweeps(&self) -> Vec<File> {
        self.roots.iter().filter_map(|root| lock_shared(root).ok()).collect()
    }

    /// Returns the hashed name of `key`, if it has one by now.
    pub fn hashed(&self, key: Key) -> Option<ContentName> {
        match key.name {
            ContentName::InBatch { batch, number } => {
                self.roots.iter().find_map(|root| batch::hashed(root, batch, number))
            }
            name => Some(name),
        }
    }

    fn find(&self, key: Key) -> Option<Form> {
        let whole = |path: PathBuf| Some(Form::Whole(disk::open_even_unreadable(&path).ok()?, path));
        if let ContentName::InBatch { batch, number } = key.name
            && let Some(form) = self.roots.iter().find_map(|root| whole(batch::file(root, batch, number)))
        {
            return Some(form);
        }
        let name = self.hashed(key)?.digest()?.to_string();
        self.roots.iter().find_map(|root| {
            let chunked = || Some(Form::Chunks(chunks::ChunkList::load(&root.join(LISTS).join(&name))?, root.clone()));
            whole(root.join(folder_for(key.size)).join(&name)).or_else(chunked)
        })
    }

    /// Whether it has content for `key`, without a look at the bytes.
    pub fn has(&self, key: Key) -> bool {
        self.find(key).is_some()
    }

    /// Hands the content of `key` to `sink`. At the end it fails if that was not what the key says.
    fn read(&self, key: Key, sink: Sink) -> io::Result<()> {
        let form = self.find(key).ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "its copy is gone"))?;
        let expected = self.hashed(key);
        let mut hasher = expected.map(|name| Hasher::new(matches!(name, ContentName::Sparse(_))));
        let mut checked = |offset, bytes: &[u8]| {
            if let Some(hasher) = &mut hasher {
                hasher.add(offset, bytes);
            }
            sink(offset, bytes)
        };
        let size = match form {
            Form::Whole(file, _) => disk::read_data(&file, &mut checked)?,
            Form::Chunks(list, root) => list.read(&root, &mut checked).map(|()| key.size)?,
        };
        if size == key.size && hasher.map(|hasher| hasher.finish(size)) == expected { Ok(()) } else { Err(damaged()) }
    }

    /// Whether it has the content of `key`, and that is what the key says.
    pub fn is_intact(&self, key: Key) -> bool {
        self.read(key, &mut |_, _| Ok(())).is_ok()
    }

    /// Returns the content of `key`. The caller sees to it that its size fits into memory.
    pub fn bytes(&self, key: Key) -> io::Result<Vec<u8>> {
        let mut all = vec![0; key.size as usize];
        self.read(key, &mut |offset, bytes| {
            all.get_mut(offset as usize..offset as usize + bytes.len()).ok_or_else(damaged)?.copy_from_slice(bytes);
            Ok(())
        })?;
        Ok(all)
    }

    /// Writes the content of `key` into the empty `file`, with its holes.
    pub fn write_to(&self, key: Key, file: &File) -> io::Result<()> {
        let mut end = 0;
        self.read(key, &mut |offset, bytes| {
            end = offset + bytes.len() as u64;
            file.write_all_at(bytes, offset)
        })?;
        if end == key.size { Ok(()) } else { file.set_len(key.size) }
    }

    /// Fills `start` with the first bytes of the content of `key`, if it has that many.
    pub fn read_start(&self, key: Key, start: &mut [u8]) {
        // The error ends the reading.
        let _ = self.read(key, &mut |offset, bytes| {
            if let (0, Some(first)) = (offset, bytes.get(..start.len())) {
                start.copy_from_slice(first);
            }
            Err(io::ErrorKind::Other.into())
        });
    }

    /// Returns a file in `dir` that has no name, and has the content of `key`.
    pub fn copy_into(&self, key: Key, dir: &Path) -> io::Result<File> {
        let file = tempfile::tempfile_in(dir)?;
        self.write_to(key, &file)?;
        Ok(file)
    }

    /// Moves the content of `key` out of the store to `path`, which takes no room. That works only while it is whole,
    /// and on the same file system.
    pub fn move_out(&self, key: Key, path: &Path) -> io::Result<()> {
        match self.find(key) {
            Some(Form::Whole(_, stored)) => fs::rename(stored, path),
            _ => Err(io::ErrorKind::StorageFull.into()),
        }
    }

    /// Whether `file` has the content of `key`.
    pub fn is_in_file(&self, key: Key, file: &File) -> bool {
        match (self.hashed(key), self.find(key)) {
            (Some(name), _) => {
                Key::of(file, matches!(name, ContentName::Sparse(_))).is_ok_and(|found| found.name == name)
            }
            (None, Some(Form::Whole(stored, _))) => {
                matches!((Key::of(&stored, true), Key::of(file, true)), (Ok(one), Ok(other)) if one == other)
            }
            (None, _) => false,
        }
    }

    /// Whether both keys stand for the same bytes.
    pub fn are_same(&self, one: Key, other: Key) -> bool {
        if one == other || (self.hashed(one).is_some() && self.hashed(one) == self.hashed(other)) {
            return true;
        }
        [(one, other), (other, one)].into_iter().any(|(unhashed, key)| {
            match (self.hashed(unhashed), self.find(unhashed)) {
                (None, Some(Form::Whole(file, _))) => self.is_in_file(key, &file),
                _ => false,
            }
        })
    }
}
