//! A workspace as askfirst last saw it, which all its runs share.
//!
//! It is what the next checkpoint compares with. It is no history: it is replaced each time, and without it the next
//! checkpoint only starts afresh.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Before, FolderListing, Id, Identity, Step, Tree};
use crate::failure::{Failure, Result};
use crate::state::{self, Bytes, State};
use crate::store::Key;
use crate::sys::proc::Mark;
use crate::text::short_hash;

/// The folder that has one file for each workspace.
pub const LAST_SEEN: &str = "last-seen";

/// The compact form cannot tell that a field was added, so raise this with any change of `Tree` or what is in it.
const FORM_OF_TREE: u32 = 1;

/// All that is known about one workspace. The file has one line of JSON, the paths in a compact form, and a checksum.
pub struct LastSeen {
    pub notes: Notes,
    pub tree: Tree,
}

/// All but the paths.
#[derive(Serialize, Deserialize)]
pub struct Notes {
    pub workspace: Bytes,
    /// Every change after this moment is in some log.
    pub since: Id,
    /// When the logs were last read, and when the files were last walked.
    pub read: Id,
    pub walked: Option<Id>,
    pub cursors: Vec<Cursor>,
    /// The steps that have not ended, each with the path of its log.
    pub open_steps: Vec<(Step, Bytes)>,
    /// The same for the changes whose end has not been logged.
    pub open_changes: Vec<(Before, Bytes)>,
    /// The processes that an agent's commands have left running, each with its run.
    pub background: Vec<(Mark, Id)>,
    pub repos: Vec<RepoSeen>,
    /// The files that git tracks, although their name or their folder says that a tool makes them again.
    pub tracked_disposable: Vec<Bytes>,
}

/// How far one log has been read.
#[derive(Serialize, Deserialize)]
pub struct Cursor {
    pub log: Bytes,
    /// It tells the file from a later one with its name.
    pub identity: Identity,
    pub offset: u64,
}

/// One repository of a workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct RepoSeen {
    pub root: Bytes,
    /// That of its git directory, which tells it from a later repository in its place.
    pub identity: Identity,
    /// A digest of the stamps of its index and its refs. While that stays the same, git is not asked.
    pub stamps: String,
    /// What HEAD and each ref point at.
    pub refs: BTreeMap<String, String>,
    /// Its index, as `Overview::index` lists it.
    pub index: Key,
    /// A git pack with its staged blobs.
    pub pack: Option<Key>,
}

impl Notes {
    /// Reads those of `workspace`, without its paths.
    pub fn of(state: &State, workspace: &Path) -> Option<Self> {
        let file = state.existing().find_map(|dir| fs::File::open(LastSeen::path(dir, workspace)).ok())?;
        state::decode(&BufReader::new(file).split(b'\n').next()?.ok()?)
    }
}

impl LastSeen {
    /// Returns the path of the file for `workspace` in the state directory `dir`.
    pub fn path(dir: &Path, workspace: &Path) -> PathBuf {
        dir.join(LAST_SEEN).join(short_hash(workspace.as_os_str().as_encoded_bytes()))
    }

    /// Describes a workspace of which nothing has been seen yet.
    pub fn new(workspace: &Path) -> Self {
        let notes = Notes {
            workspace: workspace.into(),
            since: Id::next(),
            read: Id::next(),
            walked: None,
            cursors: Vec::new(),
            open_steps: Vec::new(),
            open_changes: Vec::new(),
            background: Vec::new(),
            repos: Vec::new(),
            tracked_disposable: Vec::new(),
        };
        Self { notes, tree: Tree::default() }
    }

    /// Reads what any state directory has for `workspace`.
    pub fn of(state: &State, workspace: &Path) -> Option<Self> {
        state.existing().find_map(|dir| Self::load(&Self::path(dir, workspace)))
    }

    /// Reads the file at `path`. Returns `None` if that is missing or damaged.
    pub fn load(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let (bytes, stored) = bytes.split_last_chunk()?;
        // If files were taken for absent, an undo would remove them.
        if *stored != checksum(bytes) {
            return None;
        }
        let (notes, tree) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
        Some(Self { notes: state::decode(notes)?, tree: postcard::from_bytes(tree).ok()? })
    }

    /// Replaces the file at `path` in one step.
    pub fn save(&mut self, path: &Path) -> Result<()> {
        self.tree.0.values_mut().try_for_each(FolderListing::pack).map_err(Failure::state)?;
        let mut bytes = postcard::to_extend(&self.tree, state::encode(&self.notes)).map_err(Failure::state)?;
        bytes.extend(checksum(&bytes));
        state::replace(path, &bytes).map_err(Failure::state)
    }

    /// Lists all that it needs of the store.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let files = self.tree.0.values().flat_map(FolderListing::iter).filter_map(|(_, seen)| seen.version.key());
        files.chain(self.notes.repos.iter().flat_map(|repo| repo.pack.into_iter().chain([repo.index])))
    }
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    super::listing::hash((FORM_OF_TREE, bytes)).to_le_bytes()
}
