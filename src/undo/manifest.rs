//! What a snapshot holds. docs/formats.md describes the format.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text::units::Time;

/// A path or a name: a string where it is UTF-8, and otherwise an array of its bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bytes {
    Text(String),
    Raw(Vec<u8>),
}

impl Bytes {
    pub fn path(&self) -> &Path {
        match self {
            Self::Text(text) => Path::new(text),
            Self::Raw(bytes) => Path::new(OsStr::from_bytes(bytes)),
        }
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::Raw(bytes.into()), |text| Self::Text(text.into()))
    }
}

impl From<PathBuf> for Bytes {
    fn from(path: PathBuf) -> Self {
        path.as_os_str().as_bytes().into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Before a command ran.
    Before,
    /// By `snapshot take`.
    Taken,
    /// What a restore overwrote.
    Overwritten,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub id: String,
    pub time: Time,
    pub kind: Kind,
    pub workspace: Bytes,
    pub dir: Bytes,
    pub command: String,
    /// The directories that were taken whole, in which a file can be said to have appeared.
    pub roots: Vec<Bytes>,
    /// A directory comes before what is in it.
    pub entries: Vec<Entry>,
    pub repos: Vec<RepoState>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub path: Bytes,
    pub content: Content,
    pub mode: u32,
    /// Seconds and nanoseconds since 1970.
    pub modified: (i64, i64),
    /// User and group.
    pub owner: (u32, u32),
    /// Its content existed nowhere else. Other entries only make the undo exact.
    pub unsaved: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    File(Object),
    Link(Bytes),
    Directory,
    /// Nothing was there, and the command was about to put something.
    Absent,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    pub sha256: String,
    pub size: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RepoState {
    pub root: Bytes,
    pub git_dir: Bytes,
    /// The commits that HEAD was at before the command and after it.
    pub heads: Vec<String>,
    pub index: Vec<Staged>,
    pub refs: Vec<Ref>,
    /// A git pack with the commits and staged blobs that nothing else holds.
    pub pack: Option<Object>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Staged {
    pub path: Bytes,
    /// `MODE ID STAGE` for each entry of the path. None: the index did not have it.
    pub entries: Vec<String>,
    /// It was only announced, by `git add -N`.
    pub intended: bool,
    /// It differed from HEAD.
    pub unsaved: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ref {
    pub name: String,
    pub id: String,
    /// A stash's description.
    pub message: String,
}

impl Manifest {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let files = self
            .entries
            .iter()
            .filter_map(|entry| if let Content::File(object) = &entry.content { Some(object) } else { None });
        files.chain(self.repos.iter().filter_map(|repo| repo.pack.as_ref()))
    }

    /// The entries that are files or links.
    pub fn files(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| matches!(entry.content, Content::File(_) | Content::Link(_)))
    }

    pub fn is_about(&self, workspace: &Path) -> bool {
        let own = self.workspace.path();
        // Outside a repository the workspace is just the directory, which the user may have left since.
        own == workspace
            || self.dir.path() == workspace
            || (own.starts_with(workspace)
                && !crate::facts::places::is_work_tree(own)
                && crate::facts::places::work_tree(workspace).is_some())
            || self
                .entries
                .first()
                .is_some_and(|entry| entry.path.path().starts_with(workspace) && !own.starts_with(workspace))
            || self.repos.iter().any(|repo| repo.root.path() == workspace)
    }
}
