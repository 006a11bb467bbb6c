//! Puts together the answers to the judge's questions, with one file for each kind of effect.
//!
//! Each file defines the plain values that it returns. None of them picks a rule: that is left to the judge.

pub mod changes;
pub mod cluster;
pub mod consequence;
pub mod copies;
pub mod databases;
pub mod declared;
pub mod git;
pub mod overwritten;
pub mod protected;
pub mod push;
mod refs;
pub mod removal;
pub mod scripts;
mod trail;
pub mod way_back;
pub mod writes;

use std::path::Path;
use std::rc::Rc;

use super::Situation;
use super::earlier::Stored;
use super::files;
use super::places::{Places, common_dir};
use crate::caller::Caller;
use crate::facts::ancestry::Ancestry;
use crate::facts::content::author;
use crate::failure::Result;
use crate::policy::Policy;
use crate::sys::paths::is_readable;
use crate::sys::prober::Prober;

/// All that gathering for one call works with.
pub struct Lookup<'s, 'c> {
    pub caller: &'c Caller,
    pub prober: &'s Prober,
    /// The home directory, the temp roots and the workspace, as seen from where the call acts.
    pub places: Rc<Places<'c>>,
    pub situation: Situation<'s>,
}

impl<'s> Lookup<'s, '_> {
    /// Whether the run has made the folder `dir` unreadable, and the call cannot enter it either. That is certain only
    /// for a shim's own call, since a line may change the mode or the user first.
    pub fn is_closed_by_run(&self, dir: &Path) -> bool {
        self.situation.is_shim && !is_readable(dir) && dir.is_dir() && author::is_made_by_run(self.places.caller, dir)
    }

    /// Returns the time of birth from which the files in `dir` are scratch, if the folder is: all that is under temp,
    /// and what is new in a folder that the calling script has made in the workspace, as a test suite does.
    pub fn scratch_since(&self, dir: &Path) -> Option<u64> {
        if self.places.is_temp(dir) {
            return Some(0);
        }
        if !self.situation.is_shim || !self.places.in_workspace(dir) {
            return None;
        }
        let started = Ancestry::find(self.caller).script_started?;
        author::is_made_since(dir, started).then(|| files::earliest_file_time(started))
    }

    /// Whether the refs and objects of `git_dir` are scratch. A linked worktree shares them with its repository.
    pub fn has_scratch_history(&self, git_dir: &Path) -> bool {
        self.scratch_since(&common_dir(git_dir)).is_some()
    }

    /// The policy that applies to the call. It fails if a policy file is broken.
    pub fn policy(&self) -> Result<&'s Policy> {
        self.situation.policy_files.policy()
    }

    /// The paths that earlier calls of the line put into git.
    pub fn stored(&self) -> Result<Stored> {
        self.situation.earlier.stored(self.prober)
    }
}
