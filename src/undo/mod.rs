//! The ways back. Each is planned, kept and carried out in the same three steps.
//!
//! 1. A request becomes a [`Task`]: the changes to take back. `of_run` picks those of steps, `of_snapshots` those of
//!    snapshots, and [`versions`] those of one path. `wal` adds those that a SQLite database needs.
//! 2. The [`planner`] works out what to write, and what to leave alone. It reads the files through `disk`, and `groups`
//!    holds back those that belong together.
//! 3. `apply` keeps what is in the way, logs the plan as a step of its own, and has `write` and `repo` carry it out.
//!
//! [`diff`], [`timeline`] and [`verify`] only show, and [`wording`] has the words for that. [`written_plan`] stands apart: it judges a plan that somebody has
//! written for undoing an act which askfirst does not guard.

mod apply;
pub mod course;
pub mod diff;
mod disk;
pub mod file_diff;
mod groups;
mod index;
mod of_run;
pub mod of_snapshots;
pub mod outcome;
pub mod planner;
mod repo;
mod tables;
pub mod timeline;
pub mod verify;
pub mod versions;
mod wal;
pub mod wording;
mod write;
pub mod written_plan;

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use crate::caller::Caller;
use crate::failure::Failure;
use crate::history::checkpoint;
use crate::history::contents::Contents;
use crate::log::{Change, Changed, Id, Log, RefChange, RepoState, UndoRequest};
use crate::state::Bytes;
use crate::text::escape_path;
pub use apply::{UndoReport, Unfinished};
pub use of_run::{losses_beside, request_for_turn, task_for_run, task_for_step};
use planner::{Manner, Obstacle, Plan};
pub use repo::InGit;

/// Why an undo did not start, or did not reach its end.
#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("the backup of {} is damaged, so nothing was restored", escape_path(.0))]
    Damaged(PathBuf),
    #[error("{} is now a symbolic link, so nothing was restored; move it away first", escape_path(.0))]
    Link(PathBuf),
    #[error("{} is no repository any more, so nothing was restored", escape_path(.0))]
    NoRepository(PathBuf),
    /// The request names nothing that could be taken back, as this sentence says.
    #[error("{0}")]
    Nothing(String),
    #[error(transparent)]
    Failure(#[from] Failure),
}

/// What an undo is to take back.
pub struct Task {
    pub request: UndoRequest,
    /// How a person would ask for it.
    pub command: String,
    /// The prompt of the turn that it takes back, if it is one.
    pub prompt: Option<String>,
    /// The undo is a step of this log.
    pub log: Log,
    pub manner: Manner,
    /// They are in the order in which they happened.
    pub changes: Vec<Change>,
    /// The steps that count as taken back afterwards.
    pub steps: Vec<Id>,
    /// When those steps were under way.
    spans: Vec<Range<Id>>,
    /// The parts of repositories that snapshots have.
    pub repos: Vec<RepoState>,
    pub surroundings: planner::Surroundings,
    /// The refs that the changes have moved. They stay as they are.
    pub moved_refs: Vec<RefChange>,
    /// The paths that have changed while it was not known by whom.
    pub unknown: Vec<Bytes>,
    /// Each sentence says why the history may not have all that has happened.
    pub doubts: Vec<String>,
    /// Each sentence names a database of which the history knows nothing.
    pub not_covered: Vec<String>,
    /// It does nothing at all if a backup is damaged, or a link has appeared above a path.
    pub is_all_or_nothing: bool,
}

/// An undo that has been planned. No checkpoint or prune runs while this exists.
pub struct Undo<'a> {
    caller: &'a Caller,
    pub task: Task,
    pub plan: Plan,
    /// A description of each thing that comes back in git.
    pub in_git: Vec<InGit>,
    contents: Contents,
    lock: Option<File>,
}

impl Task {
    fn new(request: UndoRequest, command: String, log: Log, manner: Manner) -> Self {
        Self {
            request,
            command,
            prompt: None,
            log,
            manner,
            changes: Vec::new(),
            steps: Vec::new(),
            spans: Vec::new(),
            repos: Vec::new(),
            surroundings: planner::Surroundings::default(),
            moved_refs: Vec::new(),
            unknown: Vec::new(),
            doubts: Vec::new(),
            not_covered: Vec::new(),
            is_all_or_nothing: false,
        }
    }

    /// Works out what it takes. This changes no file.
    pub fn plan(mut self, caller: &Caller) -> Result<Undo<'_>, UndoError> {
        wal::complete(caller, &mut self)?;
        // With a full disk or in a sandbox, it goes on without the lock.
        let lock = checkpoint::lock(caller, self.log.workspace()).ok();
        let contents = Contents::open(caller);
        let mut changes = std::mem::take(&mut self.changes);
        let in_index = Vec::from_iter(changes.extract_if(.., |change| !change.what.is_of_files()));
        contents.fetch_from_git(caller, &mut changes)?;
        let disk = disk::RealDisk::new(caller, &contents, self.log.workspace(), changes.len()).for_undo(&self.spans);
        let plan = planner::plan(changes, self.manner, &self.surroundings, &disk);
        drop(disk);
        if self.is_all_or_nothing {
            check_all_comes_back(&plan, &self.repos, &contents)?;
        }
        self.repos.extend(index::plan(caller, &in_index, self.manner, &plan)?);

        let mut in_git = Vec::new();
        for repo in &mut self.repos {
            if !plan.brings_back(repo.git_dir.path()) {
                repo.leave_removed_worktree(caller)?;
            }
            match repo.drift(caller)? {
                Some(drift) => in_git.extend(repo.describe(&drift)),
                None if plan.brings_back(repo.git_dir.path()) => {}
                None => return Err(UndoError::NoRepository(repo.root.path().into())),
            }
        }
        Ok(Undo { caller, task: self, plan, in_git, contents, lock })
    }
}

fn check_all_comes_back(plan: &Plan, repos: &[RepoState], contents: &Contents) -> Result<(), UndoError> {
    for (path, left) in &plan.left {
        match &left.obstacle {
            Obstacle::CopyGone => return Err(UndoError::Damaged(path.clone())),
            Obstacle::BehindLink(link) => return Err(UndoError::Link(link.clone())),
            _ => {}
        }
    }
    for action in &plan.actions {
        if let Changed::Path { path, before: Some(now), after: Some(target) } = action
            && target.is_folder()
            && matches!(now.content, crate::log::Content::Link(_))
        {
            return Err(UndoError::Link(path.path().into()));
        }
    }
    match repos.iter().find(|repo| repo.pack.is_some_and(|pack| !contents.store.is_intact(pack))) {
        Some(repo) => Err(UndoError::Damaged(repo.git_dir.path().into())),
        None => Ok(()),
    }
}

impl Undo<'_> {
    /// Whether it would change nothing.
    pub fn is_idle(&self) -> bool {
        self.plan.actions.is_empty() && self.in_git.is_empty()
    }
}
