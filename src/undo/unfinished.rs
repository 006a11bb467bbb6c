//! The note that a restore has begun and not ended.
//!
//! A restore first keeps what it overwrites, and that snapshot is then the newest. Without the note, running `undo`
//! again after a failure or a kill would restore that one, and so reverse the half that was done.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::manifest::{Kind, Manifest};
use super::store;
use crate::caller::Caller;
use crate::failure::Result;
use crate::state::{self, Bytes};
use crate::text::short_hash;
use crate::text::units::Time;

const FOLDER: &str = "restores";

/// A restore that is under way, or was cut short. A workspace has at most one.
#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    workspace: Bytes,
    began: Time,
    /// The snapshots that it restores, newest first.
    pub snapshots: Vec<String>,
    /// The paths that it is limited to, if any.
    pub paths: Vec<Bytes>,
}

fn name(workspace: &Path) -> String {
    short_hash(workspace.as_os_str().as_encoded_bytes())
}

impl Unfinished {
    /// The restore that was cut short in `workspace`, if there is one.
    pub fn find(caller: &Caller, workspace: &Path) -> Option<Self> {
        caller.state.existing().find_map(|dir| state::load(&dir.join(FOLDER).join(name(workspace))))
    }

    /// Notes that a restore begins. If the same one was cut short, this is its next try.
    pub fn begin(caller: &Caller, workspace: &Path, snapshots: Vec<String>, paths: &[PathBuf]) -> Self {
        let paths: Vec<Bytes> = paths.iter().cloned().map(Into::into).collect();
        if let Some(earlier) = Self::find(caller, workspace)
            && earlier.snapshots == snapshots
            && earlier.paths == paths
        {
            return earlier;
        }
        let restore = Self { workspace: workspace.to_owned().into(), began: Time::now(), snapshots, paths };
        // With a full disk, a restore that overwrites nothing can still go on. Any other fails at its snapshot.
        let _ = caller.state.folder(FOLDER).and_then(|folder| state::save(&folder.join(name(workspace)), &restore));
        restore
    }

    /// Whether `manifest` holds what this restore overwrote.
    pub fn has_made(&self, manifest: &Manifest) -> bool {
        manifest.kind == Kind::Overwritten && manifest.workspace == self.workspace && manifest.time >= self.began
    }

    /// The newest snapshot of what earlier tries overwrote.
    pub fn kept_so_far(&self, caller: &Caller) -> Result<Option<Manifest>> {
        let (all, oldest) = (store::all(caller)?, store::id_at(self.began));
        let since = all.iter().take_while(|stored| stored.id >= oldest);
        Ok(since.filter_map(|stored| stored.read().ok()).find(|manifest| self.has_made(manifest)))
    }

    /// Notes that the restore is done.
    pub fn end(self, caller: &Caller) {
        for dir in caller.state.existing() {
            let _ = std::fs::remove_file(dir.join(FOLDER).join(name(self.workspace.path())));
        }
    }
}
