//! The files that recent refusals protected, by identity, so that a new name or place changes nothing.
//!
//! Each refused call has a list of its files' keys. Every rm asks about its targets, so an index says which lists to
//! read, however many there are. The index is only a hint: a list that is gone or has run out protects nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::State;
use crate::failure::{Failure, Result};
use crate::state;
use crate::sys::paths;
use crate::text::units::{Span, Time};

pub const FOLDER: &str = "protected";
pub const LASTS: Span = Span::minutes(60);
/// Holds a directory for each hour, with up to 256 buckets in it.
const INDEX: &str = "protected-index";

/// What a file is known by. `File::keys` says what is in it.
pub type Key = [u8; 24];
/// The key of the refused call, which is the name of its list.
type ListName = [u8; 16];
/// In a bucket: the hash of a key, then the name of a list that has the key.
type Pointer = [u8; 24];

/// The first line of a list. Sorted keys follow it, so that a long list is searched without being parsed.
#[derive(Serialize, Deserialize)]
struct Header {
    until: Time,
}

/// FNV-1a, which is quick and will not change.
pub fn hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// The number of the hour that `time` lies in.
fn hour(time: Time) -> u64 {
    time.0.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / LASTS.0.as_secs()
}

/// The keys of the list at `path`, and when it runs out. `None` if it has, or if there is no such list.
fn read_list(path: &Path) -> Result<Option<(Vec<Key>, Time)>> {
    let Some(bytes) = paths::present(fs::read(path), path)? else { return Ok(None) };
    let (header, keys) = bytes.split_at(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
    match state::decode::<Header>(header) {
        Some(Header { until }) if !until.is_past() => Ok(Some((keys.as_chunks().0.to_vec(), until))),
        _ => Ok(None),
    }
}

/// Answers whether files are protected. It reads each bucket and each list at most once.
#[derive(Default)]
pub struct Protected {
    /// The index's directories for this hour and the last, each with its state directory.
    hours: Vec<(PathBuf, PathBuf)>,
    /// By a bucket's number: the paths of the lists that each hash in it points to.
    buckets: HashMap<u8, HashMap<[u8; 8], BTreeSet<PathBuf>>>,
    lists: HashMap<PathBuf, Vec<Key>>,
}

impl Protected {
    pub fn load(state: &State) -> Result<Self> {
        let (mut protected, now) = (Self::default(), hour(Time::now()));
        for dir in state.existing() {
            if !exists(&dir.join(FOLDER))? {
                continue;
            }
            if !exists(&dir.join(INDEX))? {
                index_older_lists(dir)?;
            }
            for hour in [now, now.saturating_sub(1)] {
                let buckets = dir.join(INDEX).join(hour.to_string());
                if exists(&buckets)? {
                    protected.hours.push((dir.into(), buckets));
                }
            }
        }
        Ok(protected)
    }

    pub fn is_empty(&self) -> bool {
        self.hours.is_empty()
    }

    /// Whether a list that has not run out has one of `keys`.
    pub fn has_any(&mut self, keys: [Key; 2]) -> Result<bool> {
        for key in keys {
            let hash = hash(&key).to_be_bytes();
            self.read_bucket(hash[0])?;
            for list in self.buckets[&hash[0]].get(&hash).into_iter().flatten() {
                if !self.lists.contains_key(list) {
                    self.lists.insert(list.clone(), read_list(list)?.map(|(keys, _)| keys).unwrap_or_default());
                }
                if self.lists[list].binary_search(&key).is_ok() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn read_bucket(&mut self, number: u8) -> Result<()> {
        if self.buckets.contains_key(&number) {
            return Ok(());
        }
        let bucket = self.buckets.entry(number).or_default();
        for (dir, buckets) in &self.hours {
            let path = buckets.join(number.to_string());
            let bytes = paths::present(fs::read(&path), &path)?.unwrap_or_default();
            let pointers: &[Pointer] = bytes.as_chunks().0;
            for (hash, name) in pointers.iter().filter_map(|pointer| pointer.split_first_chunk()) {
                bucket.entry(*hash).or_default().insert(dir.join(FOLDER).join(&*String::from_utf8_lossy(name)));
            }
        }
        Ok(())
    }
}

fn exists(path: &Path) -> Result<bool> {
    Ok(paths::present(paths::metadata(path), path)?.is_some())
}

/// Protects the files with `keys` for the next hour, on behalf of the refused call whose key is `call`.
pub fn add(state: &State, call: &str, keys: Vec<Key>) -> Result<()> {
    extend_list(state.writable()?, call, keys, Time::after(LASTS))
}

/// Adds `keys` to the list `name` in the state directory `dir`, and lets the list last `until` then.
fn extend_list(dir: &Path, name: &str, mut keys: Vec<Key>, until: Time) -> Result<()> {
    let list_name: ListName = name.as_bytes().try_into().map_err(Failure::state)?;
    let (path, buckets) = (dir.join(FOLDER).join(name), dir.join(INDEX).join(hour(Time::now()).to_string()));
    let (old_keys, old_until) = read_list(&path)?.unwrap_or((Vec::new(), Time(UNIX_EPOCH)));
    keys.extend(&old_keys);
    keys.sort_unstable();
    keys.dedup();

    // A list that was last written in this hour has its old keys in this hour's buckets.
    let is_indexed = |key: &Key| hour(old_until) == hour(until) && old_keys.binary_search(key).is_ok();
    let mut pointers: BTreeMap<u8, Vec<u8>> = BTreeMap::new();
    for hash in keys.iter().filter(|key| !is_indexed(key)).map(|key| hash(key).to_be_bytes()) {
        pointers.entry(hash[0]).or_default().extend(hash.iter().chain(&list_name));
    }
    let write = || {
        state::make(&buckets)?;
        state::make(&dir.join(FOLDER))?;
        for (number, bytes) in pointers {
            let mut bucket = state::open(&buckets.join(number.to_string()))?;
            bucket.lock()?;
            // A full disk may have cut the last pointer short.
            let length = bucket.metadata()?.len();
            bucket.set_len(length - length % size_of::<Pointer>() as u64)?;
            bucket.write_all(&bytes)?;
        }
        state::replace(&path, &[&state::encode(&Header { until }), keys.as_flattened()].concat())
    };
    write().map_err(Failure::state)
}

/// askfirst 0.1.0 had no index, and named a list `KEY-FINGERPRINT`.
fn index_older_lists(dir: &Path) -> Result<()> {
    for entry in paths::list(&dir.join(FOLDER)).map_err(Failure::state)? {
        if let Some((name, _)) = entry.file_name().to_string_lossy().split_once('-')
            && let Some((keys, until)) = read_list(&entry.path())?
        {
            extend_list(dir, name, keys, until)?;
        }
    }
    let _ = state::make(&dir.join(INDEX));
    Ok(())
}

/// Ends the protection that refusing the call with this key gave.
pub fn lift(state: &State, key: &str) {
    for dir in state.existing() {
        let _ = fs::remove_file(dir.join(FOLDER).join(key));
    }
}

/// Removes the parts of the index that no list needs any more.
pub fn sweep(state: &State) -> Result<()> {
    let oldest = hour(Time::now()).saturating_sub(1);
    for buckets in state.files(INDEX)? {
        let number = buckets.file_name().and_then(|name| name.to_str()?.parse::<u64>().ok());
        if number.is_some_and(|number| number < oldest) {
            let _ = fs::remove_dir_all(buckets);
        }
    }
    Ok(())
}
