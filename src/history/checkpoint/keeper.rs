//! Stores the content that a checkpoint has found, until its limit of size or of time is reached.

use std::fs::Metadata;
use std::path::Path;

use crate::caller::Caller;
use crate::facts::files;
use crate::failure::{Failure, Result};
use crate::log::{AtPath, Content, Data, Id, Version, Why};
use crate::policy::Limits;
use crate::store::{ContentName, Durability, Store, Writer};
use crate::sys::{disk, paths};

/// This many files are stored whatever the clock says, so that a busy machine leaves nothing out of a small project.
const LEAST_FILES: usize = 2000;
/// The same, as long as they have no more than this many bytes.
const LEAST_BYTES: u64 = 8 << 20;

/// Stores files for one checkpoint.
pub struct Keeper {
    pub store: Store,
    pub writer: Writer,
    pub limits: Limits,
    pub began: Id,
    files: usize,
    bytes: u64,
}

impl Keeper {
    pub fn new(caller: &Caller, limits: Limits) -> Result<Self> {
        let writer = Writer::open(&caller.state).map_err(Failure::state)?;
        Ok(Self { store: Store::of(&caller.state), writer, limits, began: Id::next(), files: 0, bytes: 0 })
    }

    pub fn largest_file(&self) -> u64 {
        self.limits.checkpoint_size.0 / 2
    }

    /// Describes what is at `path`, and stores it if it is a file that fits.
    pub fn keep_path(&mut self, path: &Path) -> AtPath {
        match files::metadata(path) {
            Ok(found) => self.keep(path, &found?),
            Err(_) => Some(Version::only(Content::LeftOut(Why::Unreadable)).into()),
        }
    }

    /// The same, where its `metadata` has been read already.
    pub fn keep(&mut self, path: &Path, metadata: &Metadata) -> AtPath {
        let not_kept =
            |why| Some(Version::new(Content::File { size: metadata.len(), data: Data::NotKept(why) }, metadata).into());
        let size = disk::room_taken(metadata);
        // This comes first, so that the attributes of a file that is not kept are not read.
        if metadata.is_file()
            && let Some(why) = self.reason_not_to_store(path, size)
        {
            return not_kept(why);
        }
        let store = || {
            self.files += 1;
            self.bytes += size;
            self.writer.put_file(path).map(Data::Stored)
        };
        match Version::at(path, metadata, store) {
            Ok(version) => version,
            Err(error) if paths::means_absent(&error) => None,
            Err(_) => not_kept(Why::Unreadable),
        }
    }

    fn reason_not_to_store(&self, path: &Path, size: u64) -> Option<Why> {
        let is_past_least = self.files >= LEAST_FILES || self.bytes + size > LEAST_BYTES;
        if size > self.largest_file() {
            Some(Why::TooLarge)
        } else if self.bytes + size > self.limits.checkpoint_size.0 {
            Some(Why::OverSize)
        } else if is_past_least && self.began.time().age() > self.limits.checkpoint_time {
            Some(Why::OverTime)
        } else if !paths::is_readable(path) {
            // Nothing is about to destroy it, so its mode is not ours to change.
            Some(Why::Unreadable)
        } else {
            None
        }
    }

    /// Whether both versions have the same content. Their keys tell where both are hashed, and otherwise their times do.
    pub fn has_same_content(&self, one: &Version, other: &Version) -> bool {
        // Most are the very same copy, which needs no look into the store.
        if one.key().is_some() && one.key() == other.key() && one.size() == other.size() {
            return true;
        }
        let name = |version: &Version| self.store.hashed(version.key().filter(|key| key.size == version.size())?);
        match (one.data(), other.data(), name(one), name(other)) {
            (.., Some(one @ ContentName::Sha256(_)), Some(other @ ContentName::Sha256(_))) => one == other,
            (Some(Data::InGit(one)), Some(Data::InGit(other)), ..) => one == other,
            _ => one.seems_same(other),
        }
    }

    /// Gives the new content its names, and returns how many bytes that adds to the store.
    pub fn commit(&mut self) -> Result<u64> {
        self.writer.commit(Durability::Kill).map_err(Failure::state)?;
        Ok(self.writer.added)
    }
}
