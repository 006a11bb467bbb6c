//! Follows one change of git's through the repository as it is now, and lists its consequences.
//!
//! [`outcome`] opens the repository, and [`follow`] has one arm for each kind of change. Changes to files and the index
//! are in this file, and those to refs in `refs.rs`. Both note what they find in a [`Trail`].

use std::path::{Path, PathBuf};

use super::consequence::{Cause, Consequence, GitOutcome};
use super::trail::Trail;
use super::{Lookup, changes, push, refs, removal};
use crate::call::Arg;
use crate::facts::files::File;
use crate::facts::git::discard::Discarded;
use crate::facts::git::status::{ASSUMED, SKIPPED};
use crate::facts::git::{self, Repo};
use crate::facts::{Effort, SoFar};
use crate::failure::Result;
use crate::sys::paths;
use crate::sys::prober::Prober;
use crate::tools::git::{
    At, Cone, ConflictStep, Covers, Depth, Direction, Discard, GitChange, GitStore, InSubmodule, Overwrites, Push, Save,
};

/// What `change` would do in the repository `at`. `None` if we cannot tell which repository that is.
pub fn outcome(look: &Lookup, at: &At, change: &GitChange, so_far: SoFar) -> Result<Option<GitOutcome>> {
    if !git::is_known(at) {
        return Ok(None);
    }
    let mut trail = Trail::new(look, so_far);
    if needs_look(change, so_far) {
        match Repo::at(look.prober, at) {
            Ok(Some(repo)) => follow(&mut trail, &repo, change)?,
            Ok(None) => {}
            // Without a git, the call fails by itself.
            Err(_) if !change.may_destroy() && !look.prober.has("git") => {}
            Err(failure) => return Err(failure),
        }
    }
    Ok(Some(trail.outcome))
}

/// The directories of the submodules that are checked out `at`. `None` if we cannot tell which repository that is.
pub fn submodule_dirs(prober: &Prober, at: &At, depth: Depth) -> Result<Option<Vec<PathBuf>>> {
    if !git::is_known(at) {
        return Ok(None);
    }
    let Some(repo) = Repo::at(prober, at)? else { return Ok(Some(Vec::new())) };
    Ok(Some(repo.submodules(&[], depth)?.iter().map(|submodule| paths::physical(&submodule.root)).collect()))
}

/// Whether anything about the repository matters for `change`. Everyday commands cost no probe.
fn needs_look(change: &GitChange, so_far: SoFar) -> bool {
    match change {
        GitChange::Save(Save::Files { into: GitStore::Stash, .. }) => true,
        GitChange::MoveHead { .. } | GitChange::RemoveAllTracked | GitChange::RenameBranch(_) => {
            so_far == SoFar::SomethingLost
        }
        GitChange::Save(_) | GitChange::Unstash | GitChange::Submodules { action: InSubmodule::Run(_), .. } => false,
        _ => true,
    }
}

fn follow_each(trail: &mut Trail, repo: &Repo, changes: &[GitChange]) -> Result<()> {
    changes.iter().try_for_each(|change| follow(trail, repo, change))
}

fn follow(trail: &mut Trail, repo: &Repo, change: &GitChange) -> Result<()> {
    match change {
        GitChange::Together(changes) => follow_each(trail, repo, changes),
        GitChange::Either { name, commit, path } => either(trail, repo, name, commit, path),
        GitChange::IfAt { name, expected, changes } => if_at(trail, repo, name, expected, changes),

        GitChange::Discard(discard) => self::discard(trail, repo, discard),
        GitChange::Bring(name) => bring(trail, repo, name),
        GitChange::BringUnder { prefix, tree } => bring_under(trail, repo, prefix, tree),
        GitChange::Export { prefix, paths } => export(trail, repo, prefix, paths),
        GitChange::Replay(revisions, direction) => replay(trail, repo, revisions, *direction),
        GitChange::Bisect { verb, revisions } => bisect(trail, repo, verb, revisions),
        GitChange::RewriteAny => rewrite_any(trail, repo),
        GitChange::Merge(names) => merge(trail, repo, names),
        GitChange::Autostash(given) => autostash(trail, repo, *given),
        GitChange::Save(Save::Files { into: GitStore::Stash, covers, paths }) => stash(trail, repo, paths, *covers),
        GitChange::OverwriteAssumedUnchanged(paths) => overwrite_hidden(trail, repo, paths, ASSUMED),
        GitChange::RemoveSkipped(paths) => overwrite_hidden(trail, repo, paths, SKIPPED),

        GitChange::Overwrite { paths, from } => remove_by_force(trail, repo, paths, from),
        GitChange::Remove(paths) => remove_tracked(trail, repo, paths),
        GitChange::MoveRegardless { from, to } => move_regardless(trail, repo, from, to),
        GitChange::Clean { options, paths, forced } if *forced || cleans_unforced(repo)? => {
            trail.removes(Cause::Clean, repo, repo.cleaned(options, paths)?)
        }
        GitChange::SparseClean { forced } if *forced || cleans_unforced(repo)? => {
            trail.removes(Cause::Clean, repo, repo.sparse_cleaned()?)
        }
        GitChange::Sparse(named, cone) => sparse(trail, repo, named, *cone),
        GitChange::RemoveWorktree { name, forced } => remove_worktree(trail, repo, name, *forced),
        GitChange::Submodules { paths, depth, action } => {
            let submodules = repo.submodules(paths, *depth)?;
            submodules.iter().try_for_each(|submodule| in_submodule(trail, repo, submodule, action))
        }

        GitChange::MoveRefs(moves) => refs::move_refs(trail, repo, moves, Cause::RefMove),
        GitChange::MoveHead { to, branch } => refs::move_head(trail, repo, to, branch.as_ref()),
        GitChange::RenameBranch(name) => trail.way_back().keep_branch_name(repo, name.as_ref()),
        GitChange::RemoveAllTracked => {
            trail.way_back().keep_files_and_entries(repo, tracked_paths(repo, &[])?);
            Ok(())
        }
        GitChange::DropStash(which) => refs::drop_stash(trail, repo, which.as_ref()),
        GitChange::Expire(expiry) => refs::expire(trail, repo, expiry),
        GitChange::Filter => refs::filter_history(trail, repo),

        GitChange::Push(push) => self::push(trail, repo, push),
        GitChange::Commit(commit) => trail.note(changes::committed(trail.look, repo, commit)?),
        GitChange::Clean { .. } | GitChange::SparseClean { .. } | GitChange::Save(_) | GitChange::Unstash => Ok(()),
    }
}

fn tracked_paths(repo: &Repo, pathspecs: &[Arg]) -> Result<Vec<PathBuf>> {
    Ok(repo.index(pathspecs)?.into_iter().map(|entry| entry.path).collect())
}

fn cleans_unforced(repo: &Repo) -> Result<bool> {
    Ok(repo.boolean_setting("clean.requireforce")? == Some(false))
}

/// A discard of every edit, staged or not.
fn hard_reset() -> Discard {
    Discard { source: Some("HEAD".into()), ..Discard::default() }
}

/// git reads `name` as a commit if there is one, and otherwise as a path. An unknown name counts as both.
fn either(trail: &mut Trail, repo: &Repo, name: &Arg, as_commit: &[GitChange], as_path: &[GitChange]) -> Result<()> {
    if name.known().is_none() {
        follow_each(trail, repo, as_commit)?;
        return follow_each(trail, repo, as_path);
    }
    follow_each(trail, repo, if repo.commit(name)?.is_some() { as_commit } else { as_path })
}

fn if_at(trail: &mut Trail, repo: &Repo, name: &Arg, expected: &Arg, changes: &[GitChange]) -> Result<()> {
    let are_known = name.known().is_some() && expected.known().is_some();
    if are_known && repo.commit(name)? != repo.commit(expected)? {
        return Ok(());
    }
    follow_each(trail, repo, changes)
}

fn discard(trail: &mut Trail, repo: &Repo, discard: &Discard) -> Result<()> {
    let cause = match discard.step {
        Some(_) => Cause::ConflictStep,
        None if discard.overwrites == Overwrites::Index => Cause::Unstage,
        None => Cause::Discard,
    };
    let mut discarded = repo.discarded(discard)?;
    if discard.step == Some(ConflictStep::TakeSide) {
        // `--ours` and its kin discard ordinary edits too, and those are no step of a merge.
        let files = take_unconflicted(repo, &discard.paths, &mut discarded.files)?;
        trail.discards(Cause::Discard, repo, Discarded { files, ..Discarded::default() })?;
    }
    trail.discards(cause, repo, discarded)?;

    let ends_rebase = discard.step == Some(ConflictStep::LeaveRebase);
    let destination = if ends_rebase { Some(Arg::from("ORIG_HEAD")) } else { discard.source.clone() };
    if let Some(to) = destination
        && !to.is("HEAD")
        && discard.paths.is_empty()
        && trail.has_loss()
    {
        trail.way_back().keep_checkout(repo, &to, Vec::new())?;
    }
    if discard.overwrites == Overwrites::Staged || ends_rebase {
        trail.way_back().keep_merge_state(repo)?;
    }
    if ends_rebase {
        refs::leave_detached_head(trail, repo, cause)?;
    }
    discard_in_submodules(trail, repo, discard)
}

/// Takes the files that have no conflict out of `files`.
fn take_unconflicted(repo: &Repo, pathspecs: &[Arg], files: &mut Vec<File>) -> Result<Vec<File>> {
    let conflicted = repo.index(pathspecs)?.into_iter().filter(|entry| entry.stage > 0);
    let conflicted: Vec<PathBuf> = conflicted.map(|entry| entry.path).collect();
    Ok(files.extract_if(.., |file| !conflicted.contains(&file.path)).collect())
}

fn discard_in_submodules(trail: &mut Trail, repo: &Repo, outer: &Discard) -> Result<()> {
    if outer.overwrites == Overwrites::Index
        || outer.submodules.or(repo.boolean_setting("submodule.recurse")?) != Some(true)
    {
        return Ok(());
    }
    for submodule in repo.submodules(&outer.paths, Depth::Recursive)? {
        discard(trail, &submodule, &Discard { submodules: Some(false), ..hard_reset() })?;
    }
    Ok(())
}

fn bring(trail: &mut Trail, repo: &Repo, name: &Arg) -> Result<()> {
    let (new, tracked) = repo.brought_by(name)?;
    trail.discards(Cause::IgnoredInTheWay, repo, repo.ignored_in_the_way(&new)?)?;
    trail.discards(Cause::CleanFilter, repo, repo.stripped(&tracked)?)
}

fn bring_under(trail: &mut Trail, repo: &Repo, prefix: &Arg, tree: &Arg) -> Result<()> {
    if prefix.known().is_none() {
        return trail.unknown([prefix]);
    }
    trail.discards(Cause::IgnoredInTheWay, repo, repo.ignored_in_the_way(&repo.read_under(prefix, tree)?)?)
}

fn export(trail: &mut Trail, repo: &Repo, prefix: &Arg, pathspecs: &[Arg]) -> Result<()> {
    if prefix.known().is_none() {
        return trail.unknown([prefix]);
    }
    trail.removes(Cause::Export, repo, repo.exported_over(prefix, pathspecs)?)
}

fn replay(trail: &mut Trail, repo: &Repo, revisions: &[Arg], direction: Direction) -> Result<()> {
    let Some(replayed) = repo.replayed(revisions, direction)? else { return rewrite_any(trail, repo) };
    trail.also_discards(Cause::IgnoredInTheWay, repo, repo.ignored_in_the_way(&replayed.written)?)?;
    if revisions.iter().any(|name| name.known().is_none()) || replayed.may_follow_rename()? {
        rewrite_any(trail, repo)?;
    }
    trail.also_discards(Cause::CleanFilter, repo, repo.stripped(&[replayed.written, replayed.replaced].concat())?)
}

fn bisect(trail: &mut Trail, repo: &Repo, verb: &Arg, revisions: &[Arg]) -> Result<()> {
    if verb.is("replay") {
        return rewrite_any(trail, repo);
    }
    if verb.is("reset") {
        let Some(origin) = repo.bisect_origin()? else { return Ok(()) };
        return bring(trail, repo, revisions.first().unwrap_or(&origin));
    }
    let Some(bisection) = repo.bisection(verb, revisions)? else { return Ok(()) };
    // Each commit in the range is the bad one with some of the range's changes taken back.
    bring(trail, repo, &bisection.bad)?;
    replay(trail, repo, &bisection.range, Direction::Backward)
}

fn rewrite_any(trail: &mut Trail, repo: &Repo) -> Result<()> {
    trail.also_discards(Cause::CleanFilter, repo, repo.stripped_anywhere()?)
}

fn merge(trail: &mut Trail, repo: &Repo, names: &[Arg]) -> Result<()> {
    if repo.is_bare() {
        return Ok(());
    }
    // `--autostash`, and a merge that fails, make a stash and a hard reset.
    trail.discards(Cause::ConflictStep, repo, repo.lost_by_stash(&[], Covers::Tracked)?)?;
    overwrite_hidden(trail, repo, &[], ASSUMED)?;
    trail.discards(Cause::CleanFilter, repo, repo.stripped_by_stash(&[], Covers::Tracked)?)?;
    trail.note(changes::merged(repo, names)?)
}

/// `given` is what the command line says about stashing, which wins over the configuration.
fn autostash(trail: &mut Trail, repo: &Repo, given: Option<bool>) -> Result<()> {
    if repo.is_bare() || given.or(repo.boolean_setting("rebase.autostash")?) != Some(true) {
        return Ok(());
    }
    overwrite_hidden(trail, repo, &[], ASSUMED)?;
    stash(trail, repo, &[], Covers::Tracked)
}

fn stash(trail: &mut Trail, repo: &Repo, pathspecs: &[Arg], reach: Covers) -> Result<()> {
    if repo.is_bare() {
        return Ok(());
    }
    trail.discards(Cause::Discard, repo, repo.lost_by_stash(pathspecs, reach)?)?;
    trail.discards(Cause::CleanFilter, repo, repo.stripped_by_stash(pathspecs, reach)?)
}

/// git overwrites the files that have one of `tags` in the index, without a look at their edits.
fn overwrite_hidden(trail: &mut Trail, repo: &Repo, pathspecs: &[Arg], tags: &[u8]) -> Result<()> {
    if repo.is_bare() {
        return Ok(());
    }
    trail.discards(Cause::HiddenEdits, repo, repo.hidden_edits(pathspecs, tags)?)
}

/// `git rm -f PATHS`, or `git mv -f FROM PATH`.
fn remove_by_force(trail: &mut Trail, repo: &Repo, paths: &[Arg], from: &[Arg]) -> Result<()> {
    if let [to] = paths
        && !from.is_empty()
    {
        return trail.discards(Cause::ForcedRemoval, repo, repo.overwritten_by_move(from, to)?);
    }
    let mut discarded = repo.discarded(&Discard { paths: paths.into(), ..hard_reset() })?;
    discarded.touched.extend(tracked_paths(repo, paths)?);
    trail.discards(Cause::ForcedRemoval, repo, discarded)?;

    let submodules = repo.submodules(paths, Depth::Direct)?;
    for submodule in &submodules {
        trail.way_back().keep_submodule_settings(repo, submodule);
    }
    trail.removes(Cause::TreeRemoval, repo, submodules.into_iter().map(|submodule| submodule.root).collect())
}

fn remove_tracked(trail: &mut Trail, repo: &Repo, pathspecs: &[Arg]) -> Result<()> {
    let paths = tracked_paths(repo, pathspecs)?;
    trail.discards(Cause::CleanFilter, repo, repo.stripped(&paths)?)?;
    let files = File::each_at(paths)?;
    let gates = removal::gates_over(trail.look, files.first(), Effort::Thorough)?;
    trail.note([Consequence::RemovesTracked(files, gates)])
}

/// `git mv -k` deletes the directories that it cannot move, because the folder to move them to is missing.
fn move_regardless(trail: &mut Trail, repo: &Repo, from: &[Arg], to: &Arg) -> Result<()> {
    let context = trail.look.situation.context;
    let Some(to) = context.path(to) else { return Ok(()) };
    if to.parent().is_some_and(Path::is_dir) {
        return Ok(());
    }
    let dirs = from.iter().filter_map(|from| context.path(from)).filter(|path| path.is_dir());
    trail.removes(Cause::TreeRemoval, repo, dirs.map(|dir| paths::entry(&dir)).collect())
}

fn sparse(trail: &mut Trail, repo: &Repo, named: &[Arg], cone: Cone) -> Result<()> {
    let Some(kept) = repo.cone(named, cone)? else { return Ok(()) };
    trail.removes(Cause::TreeRemoval, repo, repo.outside_cone(&kept)?)?;
    trail.discards(Cause::CleanFilter, repo, repo.stripped(&repo.tracked_outside(&kept)?)?)
}

fn remove_worktree(trail: &mut Trail, repo: &Repo, name: &Arg, forced: bool) -> Result<()> {
    let Some(known_name) = name.known() else { return if forced { trail.unknown([name]) } else { Ok(()) } };
    let Some(dir) = repo.worktree(known_name)? else { return Ok(()) };
    let Some(worktree) = Repo::of(trail.look.prober, &dir)? else { return Ok(()) };
    if !forced && worktree.looks_dirty(repo)? {
        return Ok(());
    }
    trail.way_back().surroundings.extend([worktree.root.clone(), worktree.git_dir.clone()]);
    trail.removes(Cause::TreeRemoval, repo, vec![worktree.root.clone()])?;
    // Its index goes with it, so what is only staged there is lost too.
    trail.also_discards(Cause::TreeRemoval, &worktree, worktree.discarded(&hard_reset())?)?;
    refs::leave_detached_head(trail, &worktree, Cause::RefMove)
}

fn in_submodule(trail: &mut Trail, repo: &Repo, submodule: &Repo, action: &InSubmodule) -> Result<()> {
    match action {
        InSubmodule::Deinit { forced } if *forced || !submodule.looks_dirty(repo)? => {
            trail.way_back().keep_submodule_settings(repo, submodule);
            trail.removes(Cause::TreeRemoval, repo, vec![submodule.root.clone()])
        }
        InSubmodule::Reset => discard(trail, submodule, &hard_reset()),
        InSubmodule::Deinit { .. } | InSubmodule::Run(_) => Ok(()),
    }
}

fn push(trail: &mut Trail, repo: &Repo, push: &Push) -> Result<()> {
    let unknown: Vec<&Arg> = push.remote.iter().chain(&push.refspecs).filter(|word| word.known().is_none()).collect();
    if !unknown.is_empty() {
        return trail.unknown(unknown);
    }
    trail.note([Consequence::Pushes(push::pushed(trail.look, repo, push)?)])
}
