//! What was last seen in one folder.
//!
//! Most files are the same at each checkpoint, and to decode and encode them would cost as much as the walk does. So
//! they stay packed, with a digest of their stamps, until somebody asks for one.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Identity, Seen, Stamp};
use crate::state::Bytes;

type Entries = BTreeMap<Bytes, Seen>;

/// With fewer entries, packing costs more than it saves.
const LEAST_TO_PACK: usize = 4;

/// The entries of one folder, by name.
#[derive(Default, Serialize, Deserialize)]
pub struct FolderListing {
    /// It has all that a walk must look at even if their stamps are as before, and perhaps others.
    loose: Entries,
    packed: Option<Packed>,
}

#[derive(Serialize, Deserialize)]
struct Packed {
    stamps: u64,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    #[serde(skip)]
    decoded: OnceCell<Entries>,
}

/// Another build may hash in another way, which only makes the next checkpoint start afresh.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Returns a digest of files by their names, identities and times of change, in any order.
fn digest<'a>(files: impl Iterator<Item = (&'a OsStr, Identity, u64)>) -> u64 {
    files.map(hash).fold(0, u64::wrapping_add)
}

impl Packed {
    /// It cannot fail, since the file that it came from has a checksum.
    fn decode(&self) -> Entries {
        let bytes = zstd::decode_all(&self.bytes[..]).unwrap_or_default();
        postcard::from_bytes(&bytes).unwrap_or_default()
    }

    fn decoded(&self) -> &Entries {
        self.decoded.get_or_init(|| self.decode())
    }
}

impl FolderListing {
    pub fn get(&self, name: &OsStr) -> Option<&Seen> {
        self.loose.get(name).or_else(|| self.packed.as_ref()?.decoded().get(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Bytes, &Seen)> {
        self.loose.iter().chain(self.packed.iter().flat_map(Packed::decoded))
    }

    /// Notes what has the name `name`, and returns what had it.
    pub fn set(&mut self, name: &OsStr, seen: Option<Seen>) -> Option<Seen> {
        if !self.loose.contains_key(name) {
            self.unpack();
        }
        match seen {
            Some(seen) => self.loose.insert(Path::new(name).into(), seen),
            None => self.loose.remove(name),
        }
    }

    /// Returns the entries that are not packed.
    pub fn loose(&mut self) -> &mut Entries {
        &mut self.loose
    }

    /// Makes every entry a loose one, and returns those.
    pub fn unpack(&mut self) -> &mut Entries {
        if let Some(mut packed) = self.packed.take() {
            let mut files = packed.decoded.take().unwrap_or_else(|| packed.decode());
            self.loose.append(&mut files);
        }
        &mut self.loose
    }

    /// Whether the packed files are as they were, and the only ones among those `found` that are not loose.
    pub fn has_packed<'a>(&self, found: impl Iterator<Item = (&'a OsStr, Stamp)>) -> bool {
        let Some(packed) = &self.packed else { return false };
        let others = found.filter(|(name, _)| !self.loose.contains_key(*name));
        packed.stamps == digest(others.map(|(name, stamp)| (name, stamp.identity, stamp.changed)))
    }

    /// Packs the files that need no look while their stamps stay the same.
    pub(super) fn pack(&mut self) -> io::Result<()> {
        if self.packed.is_none() && self.loose.len() >= LEAST_TO_PACK {
            let is_plain = |seen: &Seen| {
                let is_kept = !seen.version.is_folder() && seen.version.why_not_kept().is_none();
                is_kept && seen.changed != 0 && !seen.is_tracked_disposable
            };
            let files = Entries::from_iter(self.loose.extract_if(.., |_, seen| is_plain(seen)));
            let stamps =
                digest(files.iter().map(|(name, seen)| (name.path().as_os_str(), seen.version.identity, seen.changed)));
            let bytes = zstd::bulk::compress(&postcard::to_stdvec(&files).map_err(io::Error::other)?, 1)?;
            self.packed = Some(Packed { stamps, bytes, decoded: files.into() });
        }
        Ok(())
    }
}
