//! Reads and compares versions, wherever their bytes are: in the store, in git, or on the disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::caller::Caller;
use crate::facts::git::Repo;
use crate::facts::{files, places};
use crate::failure::{Failure, Result};
use crate::log::{AtPath, Change, Changed, Content, Data, Version, Why};
use crate::store::{Durability, Key, MOST_WHOLE, Store, Writer};
use crate::sys::paths;
use crate::sys::prober::Prober;

/// The size of a file in git, where release 0.2.0 has not noted how long a checkout had made it.
pub(super) const UNKNOWN_SIZE: u64 = u64::MAX;

/// The bytes of all versions. No prune takes any away while this exists.
pub struct Contents {
    pub store: Store,
    _no_sweep: Vec<File>,
}

/// Describes what is at `path` now.
pub fn on_disk(path: &Path) -> AtPath {
    let found = match files::metadata(path) {
        Ok(None) => return None,
        Ok(Some(metadata)) => Version::at(path, &metadata, || Ok(Data::OnDisk(path.into()))).ok(),
        Err(_) => None,
    };
    found.unwrap_or_else(|| Some(Version::only(Content::LeftOut(Why::Unreadable)).into()))
}

fn open(path: &Path) -> io::Result<File> {
    File::open(paths::short(path)?)
}

/// Returns the key of `version`, unless that is only the start of what the key names.
fn whole_key(version: &Version) -> Option<Key> {
    version.key().filter(|key| key.size == version.size())
}

impl Contents {
    pub fn open(caller: &Caller) -> Self {
        let store = Store::of(&caller.state);
        Self { _no_sweep: store.delay_sweeps(), store }
    }

    /// Whether both have the same content, whatever their modes. Where the bytes are not to be had, the times decide.
    pub fn are_same(&self, one: &Version, other: &Version) -> bool {
        if one.data().is_none() || one.size() != other.size() {
            return one.content == other.content && !one.is_left_out();
        }
        let key = |version: &Version| whole_key(version).filter(|key| self.store.has(*key));
        match ((key(one), one.data()), (key(other), other.data())) {
            ((Some(one), _), (Some(other), _)) => self.store.are_same(one, other),
            ((Some(key), _), (_, Some(Data::OnDisk(path)))) | ((_, Some(Data::OnDisk(path))), (Some(key), _)) => {
                open(path).map_or_else(|_| one.looks_like(other), |file| self.store.is_in_file(key, &file))
            }
            ((_, Some(Data::InGit(one))), (_, Some(Data::InGit(other)))) => one == other,
            _ => one.looks_like(other),
        }
    }

    /// Whether both are the same in content and in mode.
    pub fn are_equal(&self, one: &AtPath, other: &AtPath) -> bool {
        match (one, other) {
            (Some(one), Some(other)) => one.has_mode_of(other) && self.are_same(one, other),
            _ => one == other,
        }
    }

    /// Whether `version` can be made again as it was. This reads all its bytes.
    pub fn is_intact(&self, version: &Version) -> bool {
        match version.data() {
            Some(Data::Stored(key)) => self.store.is_intact(*key),
            Some(Data::OnDisk(_)) => true,
            Some(_) => false,
            None => !version.is_left_out(),
        }
    }

    /// Returns the bytes of the file `version`, unless reading them takes more than `most`.
    pub fn bytes(&self, version: &Version, most: u64) -> io::Result<Vec<u8>> {
        if version.key().map_or(version.size(), |key| key.size) > most {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::new();
        match version.data() {
            Some(Data::Stored(key)) => bytes = self.store.bytes(*key)?,
            Some(Data::OnDisk(path)) => drop(open(path)?.take(most).read_to_end(&mut bytes)?),
            _ => return Err(io::ErrorKind::NotFound.into()),
        }
        bytes.truncate(version.size() as usize);
        Ok(bytes)
    }

    /// Writes the bytes of the file `version` into the empty `file`.
    pub fn write_to(&self, version: &Version, mut file: &File) -> io::Result<()> {
        match version.data() {
            Some(Data::Stored(key)) => self.store.write_to(*key, file)?,
            Some(Data::OnDisk(path)) => drop(io::copy(&mut open(path)?, &mut file)?),
            _ => return Err(io::Error::other("it was not kept")),
        }
        file.set_len(version.size())
    }

    /// Copies into the store what `changes` have left to git. A version whose blob is gone stays as it is.
    pub fn fetch_from_git(&self, caller: &Caller, changes: &mut [Change]) -> Result<()> {
        let mut by_root: BTreeMap<PathBuf, Vec<BlobToFetch>> = BTreeMap::new();
        for change in changes {
            let Changed::Path { path, before, after } = &mut change.what else { continue };
            for version in [before, after].into_iter().flatten() {
                if let Some(Data::InGit(blob)) = version.data()
                    && let Some(root) = path.path().parent().and_then(places::work_tree)
                {
                    by_root.entry(root.into()).or_default().push(BlobToFetch {
                        path: path.path(),
                        blob: blob.clone(),
                        version,
                    });
                }
            }
        }
        for (root, wanted) in by_root {
            if let Ok(Some(repo)) = Repo::of(&Prober::new(&caller.env), &root) {
                self.fetch(&repo, wanted, &mut Writer::open(&caller.state).map_err(Failure::state)?)?;
            }
        }
        Ok(())
    }

    fn fetch(&self, repo: &Repo, wanted: Vec<BlobToFetch>, writer: &mut Writer) -> Result<()> {
        let mut blobs = vec![None; wanted.len()];
        let scratch = writer.draft().map_err(Failure::state)?.into_file();
        repo.read_blobs(&Vec::from_iter(wanted.iter().map(|file| &*file.blob)), scratch, &mut |number, bytes| {
            let mut draft = writer.draft()?;
            io::copy(bytes, &mut draft)?;
            blobs[number] = Some(writer.put_draft(draft.into_temp_path())?);
            Ok(())
        })?;
        writer.commit(Durability::Kill).map_err(Failure::state)?;
        for (file, blob) in wanted.into_iter().zip(blobs) {
            let Some(blob) = blob else { continue };
            let size = file.version.size();
            let key = if blob.size == size { Some(blob) } else { self.as_checked_out(repo, &file, blob, writer).ok() };
            if let Some(key) = key.filter(|key| size == key.size || size == UNKNOWN_SIZE) {
                file.version.content = Content::File { size: key.size, data: Data::Stored(key) };
            }
        }
        writer.commit(Durability::Kill).map_err(Failure::state)
    }

    /// Stores what a checkout had made of `blob`: the content of a Git LFS pointer, or the text with other line ends.
    fn as_checked_out(&self, repo: &Repo, file: &BlobToFetch, blob: Key, writer: &mut Writer) -> io::Result<Key> {
        if blob.size <= MOST_WHOLE {
            let bytes = self.store.bytes(blob)?;
            if let Some(content) = repo.lfs_content(&bytes).map_err(io::Error::other)? {
                return writer.put_file(&content);
            }
            let with_returns = Vec::from_iter(bytes.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]);
            if with_returns.len() as u64 == file.version.size() {
                return writer.put_bytes(&with_returns);
            }
        }
        let draft = writer.draft()?;
        repo.check_out(&file.blob, file.path, draft.reopen()?).map_err(io::Error::other)?;
        writer.put_draft(draft.into_temp_path())
    }
}

/// A version whose bytes git has.
struct BlobToFetch<'a> {
    path: &'a Path,
    blob: Box<str>,
    version: &'a mut Version,
}
