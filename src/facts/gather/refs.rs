//! What git's changes to refs, stashes and history would leave without a ref.

use super::consequence::{Cause, Consequence};
use super::trail::Trail;
use crate::call::Arg;
use crate::facts::files::File;
use crate::facts::git::Repo;
use crate::facts::git::discard::Discarded;
use crate::facts::git::refs::Dropped;
use crate::failure::Result;
use crate::text::listed;
use crate::tools::git::{Expiry, RefMove};

/// The names of the stash entry that was made last.
const NEWEST_STASH: &str = "0 stash stash@{0}";

/// Follows `moves`, which git makes together.
pub fn move_refs(trail: &mut Trail, repo: &Repo, moves: &[RefMove], cause: Cause) -> Result<()> {
    let names = moves.iter().flat_map(|moved| [&moved.name].into_iter().chain(&moved.to));
    let unknown: Vec<&Arg> = names.filter(|name| name.known().is_none()).collect();
    if !unknown.is_empty() {
        return trail.unknown(unknown);
    }
    let newly_named = trail.look.situation.earlier.named(repo)?;
    let dropped = repo.after_moves(moves, &newly_named)?;

    let head_move = moves.iter().find(|moved| moved.name.is("HEAD"));
    if let Some(RefMove { to: Some(to), .. }) = head_move
        && !repo.is_bare()
    {
        let committed = File::each_at(trail.look.stored()?.committed)?;
        if !committed.is_empty() && newly_named.is_empty() {
            trail.loses(Consequence::DropsComingCommit(cause, trail.describe(repo), committed))?;
        }
        if !dropped.commits.is_empty() || trail.has_loss() {
            trail.way_back().keep_checkout(repo, to, dropped.tips.clone())?;
        }
    } else if !dropped.commits.is_empty() {
        trail.way_back().keep_branch_settings(repo, &dropped.tips);
    }

    if dropped.commits.is_empty() {
        return Ok(());
    }
    trail.loses(Consequence::DropsCommits(cause, trail.describe(repo), dropped))
}

/// Follows HEAD as it goes away. If it is on no branch, it may be the only ref of its commits.
pub fn leave_detached_head(trail: &mut Trail, repo: &Repo, cause: Cause) -> Result<()> {
    if repo.symbolic("HEAD")?.is_some() {
        return Ok(());
    }
    move_refs(trail, repo, &[RefMove { name: "HEAD".into(), to: None }], cause)
}

/// Follows a switch to `to`, which may make `branch`. It loses nothing, but an undo of the call must reverse it.
pub fn move_head(trail: &mut Trail, repo: &Repo, to: &Arg, branch: Option<&Arg>) -> Result<()> {
    if !trail.has_loss() {
        return Ok(());
    }
    trail.way_back().keep_checkout(repo, to, Vec::new())?;
    match branch {
        Some(branch) => trail.way_back().keep_new_branch(repo, branch, to),
        None => Ok(()),
    }
}

/// Follows the drop of the stash entry `which`, or of all of them.
pub fn drop_stash(trail: &mut Trail, repo: &Repo, which: Option<&Arg>) -> Result<()> {
    let stashed_by_line = File::each_at(trail.look.stored()?.stashed)?;
    if !stashed_by_line.is_empty() && which.is_none_or(|name| listed(NEWEST_STASH, name.bytes())) {
        trail.discards(Cause::StashDrop, repo, Discarded { files: stashed_by_line, ..Discarded::default() })?;
        if which.is_some() {
            return Ok(());
        }
    }
    // Once the numbers have moved, it may be any of them.
    let which = if trail.look.situation.earlier.has_dropped_stash { None } else { which };
    match repo.dropped_stashes(which)? {
        Some(mut dropped) => {
            if let [only] = &dropped.tips[..] {
                for applied in &trail.look.situation.earlier.replayed {
                    dropped.has_landed |= repo.resolve(&applied.text())?.as_ref() == Some(&only.id);
                }
            }
            trail.loses(Consequence::DropsCommits(Cause::StashDrop, trail.describe(repo), dropped))
        }
        None => Ok(()),
    }
}

/// Follows `expiry`, which matters only if it leaves no time to notice a mistake.
pub fn expire(trail: &mut Trail, repo: &Repo, expiry: &Expiry) -> Result<()> {
    if !repo.is_immediate(expiry)? {
        return Ok(());
    }
    let stashes = match expiry {
        Expiry::Reflog { stashes: true, .. } => repo.dropped_stashes(None)?.unwrap_or_default(),
        _ => Dropped::default(),
    };
    trail.loses(Consequence::DestroysHistory(Cause::Expiry, trail.describe(repo), stashes))
}

/// Follows a rewrite of all history.
pub fn filter_history(trail: &mut Trail, repo: &Repo) -> Result<()> {
    trail.loses(Consequence::DestroysHistory(Cause::HistoryFilter, trail.describe(repo), Dropped::default()))
}
