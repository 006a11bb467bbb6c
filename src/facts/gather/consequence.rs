//! What a git command would do here and now, as plain values. `git.rs` and `refs.rs` find it out.

use std::path::PathBuf;

use super::changes::{Added, Gated};
use super::push::Pushed;
use super::way_back::{RepoLoss, WayBack};
use crate::facts::Baseline;
use crate::facts::files::File;
use crate::facts::gates::Gates;
use crate::facts::git::refs::Dropped;
use crate::facts::survey::SurveyTarget;
use crate::tools::git::At;

/// All that one change of git's would do.
#[derive(Default)]
pub struct GitOutcome {
    /// In the order in which git brings them about.
    pub consequences: Vec<Consequence>,
    pub way_back: WayBack,
}

/// One thing that a git command would do, and that a rule may be about.
pub enum Consequence {
    /// It overwrites unsaved content.
    Discards(Cause, Repository, LostContent),
    /// It removes these files and trees. What is in them has not been looked at.
    RemovesTrees(Cause, Repository, Vec<SurveyTarget>),
    /// It removes these tracked files, which a gate.yaml or a policy may guard.
    RemovesTracked(Vec<File>, Option<Gates>),
    /// It leaves these commits or stashes without a ref.
    DropsCommits(Cause, Repository, Dropped),
    /// It leaves behind the commit of these files that an earlier part of the line makes.
    DropsComingCommit(Cause, Repository, Vec<File>),
    /// It destroys history in a way that no snapshot covers whole.
    DestroysHistory(Cause, Repository, Dropped),
    Pushes(Pushed),
    /// It commits or merges paths that a gate.yaml has a say in.
    Changes(Gated),
    /// It commits this text.
    Adds(Vec<Added>),
    /// What it does depends on these words, which are not known.
    Unknown(Vec<String>),
}

/// How git comes to lose something.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    /// It was told to discard edits, as by `reset --hard`.
    Discard,
    /// It was told to overwrite only the index.
    Unstage,
    /// It takes a step in resolving a conflict, or gives up on one.
    ConflictStep,
    /// It takes the files for unedited, because the index marks them so.
    HiddenEdits,
    /// It starts to track a path at which an ignored file lies.
    IgnoredInTheWay,
    /// It rewrites a file of which a clean filter has kept something out of git.
    CleanFilter,
    /// `git rm -f` or `git mv -f`.
    ForcedRemoval,
    /// `git clean`.
    Clean,
    /// `git checkout-index --force --prefix`.
    Export,
    /// A worktree, a submodule or a sparse folder goes.
    TreeRemoval,
    /// A ref is moved or deleted.
    RefMove,
    StashDrop,
    /// Reflogs or unreachable objects expire at once.
    Expiry,
    /// `git filter-branch` or its kin rewrite all history.
    HistoryFilter,
}

/// A repository in which something is lost.
pub struct Repository {
    /// The top of its work tree.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// What finds it again, for a later question.
    pub at: At,
    /// If its work tree is scratch, the time of birth from which a file there is.
    pub scratch_since: Option<u64>,
    /// Its refs and objects are scratch.
    pub has_scratch_history: bool,
    /// It lies in the workspace, and the shim was called by a tool that keeps a backup of its own.
    pub caller_keeps_backup: bool,
}

impl Repository {
    /// Whether all these `files` of its work tree are scratch.
    pub fn are_scratch(&self, files: &[File]) -> bool {
        self.scratch_since.is_some_and(|since| files.iter().all(|file| file.identity.born >= since))
    }

    /// A part of a snapshot for this repository, which names nothing yet.
    pub fn loss(&self) -> RepoLoss {
        RepoLoss { root: self.root.clone(), git_dir: self.git_dir.clone(), ..RepoLoss::default() }
    }
}

/// Unsaved content that git overwrites.
#[derive(Default)]
pub struct LostContent {
    /// The files whose bytes are lost.
    pub files: Vec<File>,
    /// The paths whose staged version is lost, and differs from the file.
    pub staged: Vec<PathBuf>,
    /// The ids of those staged versions.
    pub staged_ids: Vec<String>,
    /// What the files are compared with, to show their lost lines.
    pub baseline: Baseline,
    /// This is a second look at files that an earlier consequence may have named already.
    pub may_repeat: bool,
}
