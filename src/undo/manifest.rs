//! What a snapshot holds. docs/formats.md describes the format.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::state::Bytes;
use crate::text::units::Time;

/// The version that is written. Version 1 lacks only the fields that have a default.
pub const VERSION: u32 = 2;

fn is_false(value: &bool) -> bool {
    !value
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
    /// The directories above the entries. A restore uses one only if it has to make it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<Entry>,
    pub repos: Vec<RepoState>,
    /// A hook took it, and the command is not known to have run.
    #[serde(default, skip_serializing_if = "is_false")]
    pub unconfirmed: bool,
    /// All that it holds was still in place when the agent went on.
    #[serde(default, skip_serializing_if = "is_false")]
    pub lost_nothing: bool,
    /// The paths of the entries that were unchanged when the line ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<Bytes>,
    /// A script or a build tool removed files that it had made itself.
    #[serde(default, skip_serializing_if = "is_false")]
    pub own_work: bool,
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
    /// It was a hard link to the file of this earlier entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_of: Option<Bytes>,
    /// The file had holes.
    #[serde(default, skip_serializing_if = "is_false")]
    pub sparse: bool,
    /// Extended attributes, by name and value. Access control lists are among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub xattrs: Vec<(Bytes, Bytes)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    File(Object),
    Link(Bytes),
    Directory,
    /// A named pipe.
    Pipe,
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
    /// A git pack with the history that those commits build on, in case it is collected later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Object>,
    /// Where HEAD was, if the command was about to move it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<Head>,
    /// The refs that were not there, each at the commit that the command was about to give it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<Ref>,
    /// The parts of the repository's configuration that the command may change, such as a branch's upstream.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config: Vec<Section>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Head {
    /// On the branch with this full name.
    Branch(String),
    /// On no branch, at this commit.
    Detached(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// Such as `branch.topic`.
    pub name: String,
    /// Each full key, with its value.
    pub settings: Vec<(String, String)>,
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
        files
            .chain(self.repos.iter().filter_map(|repo| repo.pack.as_ref()))
            .chain(self.repos.iter().filter_map(|repo| repo.base.as_ref()))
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
