//! Describes what a git command does, in the terms that decide whether something is lost.
//!
//! The readers of subcommands make these values from the arguments alone, and the judge applies them to a repository.

use crate::call::Arg;
use crate::call::flags::Args;

/// One thing that a git command does.
#[derive(Debug, Clone)]
pub enum GitChange {
    /// Overwrites files or the index, whatever edits they have.
    Discard(Discard),
    /// Brings in the files of a commit. git protects untracked files from that, but not ignored ones.
    Bring(Arg),
    /// Applies the changes of the commits that these revisions and ranges name. Ignored files are not protected.
    Replay(Vec<Arg>, Direction),
    /// Takes a step of `git bisect` that may check out a commit.
    Bisect {
        verb: Arg,
        revisions: Vec<Arg>,
    },
    /// Writes tracked files, and which ones is not known beforehand.
    RewriteAny,
    /// Removes every tracked file. Other changes say what that loses, but an undo must bring back all of them.
    RemoveAllTracked,
    /// Brings in the files of a tree, below the directory `prefix`.
    BringUnder {
        prefix: Arg,
        tree: Arg,
    },
    /// Writes each file at its path with `prefix` before it, as `git checkout-index --force --prefix` does.
    Export {
        prefix: Arg,
        paths: Vec<Arg>,
    },
    /// Makes the changes in `commit` if `name` is a commit, and otherwise those in `path`.
    Either {
        name: Arg,
        commit: Vec<GitChange>,
        path: Vec<GitChange>,
    },
    /// Makes several changes, which are judged on one look at the repository to save probes.
    Together(Vec<GitChange>),
    /// Stashes the edits before a rebase, if this is true. With `None`, `rebase.autoStash` decides.
    Autostash(Option<bool>),
    /// Makes the `changes` only if the ref `name` is at `expected`.
    IfAt {
        name: Arg,
        expected: Arg,
        changes: Vec<GitChange>,
    },
    /// Removes untracked files, as `git clean` does. The `options` are those that choose the files.
    Clean {
        options: Vec<Arg>,
        paths: Vec<Arg>,
        forced: bool,
    },
    /// Removes the files at `paths` despite their edits (`git rm -f`), or moves `from` over them (`git mv -f`).
    Overwrite {
        paths: Vec<Arg>,
        from: Vec<Arg>,
    },
    /// Moves as `git mv -k` does. Where a directory cannot be moved, git goes on as if it had been, and deletes it.
    MoveRegardless {
        from: Vec<Arg>,
        to: Arg,
    },
    /// Removes the tracked files at these paths.
    Remove(Vec<Arg>),
    /// Overwrites or removes the files at these paths that git takes for unedited.
    OverwriteAssumedUnchanged(Vec<Arg>),
    /// Removes the files at these paths that are marked skip-worktree, which git does not check for edits.
    RemoveSkipped(Vec<Arg>),
    MoveRefs(Vec<RefMove>),
    /// Moves HEAD to `to`, perhaps on a `branch` that is made for it. It loses nothing, but an undo must reverse it.
    MoveHead {
        to: Arg,
        branch: Option<Arg>,
    },
    /// Renames this branch, or else the current one. An undo must reverse that too.
    RenameBranch(Option<Arg>),
    /// Drops this stash. `None` drops them all.
    DropStash(Option<Arg>),
    Expire(Expiry),
    /// Rewrites the whole history, as `git filter-branch` and `git filter-repo` do.
    Filter,
    RemoveWorktree {
        name: Arg,
        forced: bool,
    },
    /// Does the `action` in the submodules at `paths`, or in all of them if there are no paths.
    Submodules {
        paths: Vec<Arg>,
        depth: Depth,
        action: InSubmodule,
    },
    /// Puts these directories into the sparse checkout, and removes from the work tree what then lies outside it.
    Sparse(Vec<Arg>, Cone),
    /// Removes what is left outside the sparse checkout, as `git sparse-checkout clean` does.
    SparseClean {
        forced: bool,
    },
    Push(Push),
    Commit(Committing),
    /// Merges these commits into HEAD.
    Merge(Vec<Arg>),
    /// Loses nothing, but matters to later commands on the same line.
    Save(Save),
    /// Brings a stash back, so that it no longer counts as saved.
    Unstash,
}

/// Which way the changes of a commit are applied.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    /// They are undone, as by `git revert`.
    Backward,
}

/// What a discard overwrites: the files of the work tree, the index, or both.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Overwrites {
    #[default]
    Both,
    Files,
    Index,
    /// It overwrites the index, and only those files that have staged changes or conflicts, as `reset --merge` does.
    Staged,
}

/// An overwriting of files or of the index that does not stop for edits, as by `git reset --hard`.
#[derive(Debug, Clone, Default)]
pub struct Discard {
    pub overwrites: Overwrites,
    /// With no paths, it applies to the whole work tree.
    pub paths: Vec<Arg>,
    /// The content comes from this revision, or else from the index.
    pub source: Option<Arg>,
    /// Files that the source lacks are left alone.
    pub overlay: bool,
    /// Files that are marked skip-worktree are written too.
    pub reaches_skipped: bool,
    /// This says whether submodules are overwritten too. With `None`, `submodule.recurse` decides.
    pub submodules: Option<bool>,
    /// The step in resolving a conflict that it is, if it is one.
    pub step: Option<ConflictStep>,
}

/// A discard that belongs to resolving a conflict.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ConflictStep {
    /// Takes one side of a file, as `checkout --ours` does.
    TakeSide,
    /// Aborts a rebase, or skips one of its commits.
    LeaveRebase,
    /// Does the same to another operation. While that is under way, the git directory has this name.
    Leave(&'static str),
}

impl ConflictStep {
    /// git does nothing unless the git directory has one of these names.
    pub fn markers(&self) -> &[&'static str] {
        match self {
            Self::TakeSide => &["index"],
            Self::LeaveRebase => &["rebase-merge", "rebase-apply"],
            Self::Leave(marker) => std::slice::from_ref(marker),
        }
    }
}

/// Which submodules a command reaches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Depth {
    /// Those of the repository itself.
    Direct,
    /// Their own submodules too.
    Recursive,
}

impl Depth {
    /// The depth that a call with `args` asks for.
    pub(super) fn of(args: &Args) -> Self {
        if args.has("--recursive") { Self::Recursive } else { Self::Direct }
    }
}

/// A ref, and where it will point.
#[derive(Debug, Clone)]
pub struct RefMove {
    /// This is the full name of a ref, or `HEAD`.
    pub name: Arg,
    /// `None` deletes it.
    pub to: Option<Arg>,
}

/// A removal of reflog entries, or of objects that no ref reaches.
#[derive(Debug, Clone)]
pub enum Expiry {
    /// Expires the entries before `dates`, or else before the configured ones. `stashes` includes the stash's reflog.
    Reflog { dates: Vec<Arg>, stashes: bool },
    /// Prunes the objects before this date, or else before the configured one.
    Gc(Option<Arg>),
    /// Prunes the objects before this date.
    Prune(Arg),
    /// Drops the unreachable objects that are in packs.
    Repack,
}

/// What `git submodule` does in each submodule.
#[derive(Debug, Clone)]
pub enum InSubmodule {
    /// Removes its work tree.
    Deinit { forced: bool },
    /// Discards its edits, as `update --force` does.
    Reset,
    /// Runs this command, as `foreach` does.
    Run(Vec<Arg>),
}

/// The arguments of a push. Each switch is git's option of the same name.
#[derive(Debug, Clone, Default)]
pub struct Push {
    pub remote: Option<Arg>,
    pub refspecs: Vec<Arg>,
    pub force: bool,
    /// These are the values of `--force-with-lease`. Each is empty, `ref` or `ref:commit`.
    pub leases: Vec<Arg>,
    pub delete: bool,
    pub all: bool,
    pub mirror: bool,
    pub prune: bool,
    pub tags: bool,
    pub follow_tags: Option<bool>,
}

/// The arguments of `git commit` that choose what is committed.
#[derive(Debug, Clone, Default)]
pub struct Committing {
    /// Any edit of a tracked file may be committed, whether or not it is staged.
    pub all: bool,
    pub paths: Vec<Arg>,
    /// The paths come on top of what is staged.
    pub include: bool,
}

/// Something that a command makes safe, so that a later command on the same line does not lose it.
#[derive(Debug, Clone)]
pub enum Save {
    /// Stores the files of the kind `covers` at `paths`, or everywhere if there are no paths.
    Files { into: GitStore, covers: Covers, paths: Vec<Arg> },
    /// Makes a branch or a tag with this full name.
    Ref { name: Arg, at: Arg },
    /// Makes this commit reachable from another ref, as a merge or a push does.
    Reach(Arg),
    /// Puts HEAD on this branch.
    Branch { name: Arg, is_new: bool },
}

/// Where git saves files.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GitStore {
    Index,
    Commit,
    Stash,
}

/// Which files a command saves. Each kind includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Covers {
    Staged,
    Tracked,
    Untracked,
    Ignored,
}

/// What a command does to the directories of a sparse checkout.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cone {
    Replaces,
    Widens,
}

impl GitChange {
    /// Whether this could lose something in a repository that we cannot look at.
    pub fn may_destroy(&self) -> bool {
        match self {
            Self::Discard(discard) => discard.overwrites != Overwrites::Index,
            Self::Either { commit, name, .. } => {
                let looks_like_path = name.bytes().contains(&b'.') || name.bytes().ends_with(b"/");
                looks_like_path || commit.iter().any(Self::may_destroy)
            }
            Self::Together(changes) => changes.iter().any(Self::may_destroy),
            Self::Submodules { action, .. } => !matches!(action, InSubmodule::Run(_)),
            Self::Expire(Expiry::Gc(None) | Expiry::Repack)
            | Self::Bring(_)
            | Self::Replay(..)
            | Self::Bisect { .. }
            | Self::RewriteAny
            | Self::Autostash(_)
            | Self::OverwriteAssumedUnchanged(_)
            | Self::RemoveSkipped(_)
            | Self::Remove(_)
            | Self::BringUnder { .. }
            | Self::Sparse(..)
            | Self::Commit(_)
            | Self::Merge(_)
            | Self::Save(_)
            | Self::MoveHead { .. }
            | Self::RemoveAllTracked
            | Self::RenameBranch(_)
            | Self::Unstash => false,
            _ => true,
        }
    }
}
