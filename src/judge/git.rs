//! Judges git's changes to files, the index and refs.
//!
//! The facts follow a change through the repository, and answer with its consequences, each with its cause.
//! [`rule_for`] has the rule for each cause, and [`lenient`] the cases in which a snapshot takes the place of a question.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::finding::{Finding, RepoLoss};
use super::scene::Scene;
use super::{content, gates, own_work, protect, push, removal};
use crate::facts::{Cause, Consequence, Dropped, File, Gates, Going, LostContent, Repository, SoFar, SurveyTarget};
use crate::failure::Result;
use crate::policy::builtin::Id;
use crate::policy::by_name;
use crate::text::escape_path;
use crate::tools::git::{At, GitChange};

/// A question shows the changed lines of this many files.
const MOST_COUNTED: usize = 20;
/// It shows the first of those lines for this many files, unless a file has more bytes than that.
const MOST_EXCERPTS: usize = 5;
const MOST_BYTES_FOR_EXCERPT: u64 = 1 << 20;

/// Judges `change` in the repository `at`.
pub fn judge(scene: &mut Scene, at: &At, change: &GitChange) -> Result<()> {
    let so_far = if scene.has_loss() { SoFar::SomethingLost } else { SoFar::NothingLost };
    let Some(outcome) = scene.facts.git(&scene.situation, at, change, so_far)? else {
        return in_unknown_repository(scene, at, change);
    };
    scene.way_back.surroundings.extend(outcome.way_back.surroundings);
    scene.way_back.repos.extend(outcome.way_back.repos);
    for consequence in outcome.consequences {
        judge_consequence(scene, consequence)?;
    }
    Ok(())
}

fn in_unknown_repository(scene: &mut Scene, at: &At, change: &GitChange) -> Result<()> {
    // A shim whose directory is gone: git will not get far either, unless it is told where to go.
    let is_told_where = !at.options.is_empty() || scene.action.args().iter().any(|word| word.is("-C"));
    let will_fail = scene.situation.is_shim && !is_told_where;
    if will_fail || !change.may_destroy() {
        return Ok(());
    }
    scene.report_unknown([scene.action.rendered()])
}

fn judge_consequence(scene: &mut Scene, consequence: Consequence) -> Result<()> {
    match consequence {
        Consequence::Discards(cause, repo, lost) => discards(scene, cause, &repo, lost),
        Consequence::RemovesTrees(cause, repo, targets) => removes_trees(scene, cause, &repo, targets),
        Consequence::RemovesTracked(files, gates) => removes_tracked(scene, files, gates),
        Consequence::DropsCommits(cause, repo, dropped) => scene.report(dropped_commits(cause, &repo, dropped)),
        Consequence::DropsComingCommit(cause, repo, files) => {
            scene.report(lenient(rule_for(cause), &repo, repo.are_scratch(&files)).losing(files, Some(&repo.root)))
        }
        Consequence::DestroysHistory(_, repo, _) if repo.has_scratch_history => Ok(()),
        Consequence::DestroysHistory(cause, repo, dropped) => scene.report(destroyed_history(cause, &repo, dropped)),
        Consequence::Pushes(pushed) => push::judge(scene, &pushed),
        Consequence::Changes(change) => gates::judge(scene, change),
        Consequence::Adds(added) => content::judge(scene, &added),
        Consequence::Unknown(words) => scene.report_unknown(words),
    }
}

/// The rule for what is lost by `cause`.
fn rule_for(cause: Cause) -> Id {
    match cause {
        Cause::Discard => Id::GitDiscardEdits,
        Cause::Unstage => Id::GitUnstage,
        Cause::ConflictStep => Id::GitConflictStep,
        Cause::HiddenEdits => Id::GitOverlookedEdits,
        Cause::IgnoredInTheWay => Id::GitOverwriteIgnored,
        Cause::CleanFilter => Id::GitFilteredContent,
        Cause::ForcedRemoval => Id::GitRemoveFiles,
        Cause::Clean => Id::GitClean,
        Cause::Export => Id::GitExportOver,
        Cause::TreeRemoval => Id::GitRemoveTree,
        Cause::RefMove => Id::GitDropCommits,
        Cause::StashDrop => Id::GitDropStash,
        Cause::Expiry => Id::GitExpire,
        Cause::HistoryFilter => Id::GitFilterHistory,
    }
}

/// A finding under `rule`, or under one that only takes a snapshot if the loss `is_scratch` or the caller keeps a backup.
fn lenient(rule: Id, repo: &Repository, is_scratch: bool) -> Finding {
    if rule.rule().snapshot {
        rule.into()
    } else if is_scratch {
        Id::RmTempRepository.into()
    } else if repo.caller_keeps_backup {
        Id::CallerTrusted.into()
    } else {
        rule.into()
    }
}

fn discards(scene: &mut Scene, cause: Cause, repo: &Repository, mut lost: LostContent) -> Result<()> {
    if lost.may_repeat {
        let counted = scene.findings.iter().flat_map(|finding| &finding.loss.files);
        let counted: HashSet<&PathBuf> = counted.map(|file| &file.path).collect();
        lost.files.retain(|file| !counted.contains(&file.path));
    }
    let disposable = &scene.policy()?.disposable;
    if !disposable.is_empty() {
        let workspace = scene.facts.workspace(scene.context().cwd.as_deref());
        lost.files.retain(|file| !disposable.covers(&file.path, workspace.as_deref()));
        lost.staged.retain(|path| !disposable.covers(path, workspace.as_deref()));
    }
    if lost.files.is_empty() && lost.staged.is_empty() {
        return Ok(());
    }
    let rule = rule_for_discard(cause, &lost.files, scene.policy()?.limits.named_files);
    let mut finding = lenient(rule, repo, repo.are_scratch(&lost.files));
    if finding.stops() && own_work::covers_discard(scene, &lost, &repo.root)? {
        finding = Id::RunOwnWork.into();
    }
    let LostContent { files, staged, staged_ids, baseline, .. } = lost;
    if finding.stops() && !files.is_empty() {
        let shown: Vec<&Path> = files.iter().take(MOST_COUNTED).map(|file| file.path.as_path()).collect();
        finding.notes = scene.facts.line_counts(repo, baseline, &shown)?;
        let may_be_shown = |file: &&File| file.size <= MOST_BYTES_FOR_EXCERPT && !by_name::is_secret(&file.path);
        for file in files.iter().take(MOST_EXCERPTS).filter(may_be_shown) {
            let lines = scene.facts.first_changed_lines(repo, baseline, &file.path)?;
            if !lines.is_empty() {
                finding.excerpts.insert(file.path.clone(), lines);
            }
        }
    }
    if !staged.is_empty() {
        let relative = staged.iter().map(|path| path.strip_prefix(&repo.root).unwrap_or(path));
        finding.names.extend(relative.map(|path| format!("{}   (the staged version)", escape_path(path))));
        finding.bound = staged_ids;
        finding.loss.repos.push(RepoLoss { index: staged, ..repo.loss() });
    }
    scene.report(finding.losing(files.clone(), Some(&repo.root)))?;
    protect::judge(scene, Going::Unsaved(files))
}

/// `git rm -f` of up to `most_named` files is like rm of them. More, or a secret, count as discarded edits.
fn rule_for_discard(cause: Cause, files: &[File], most_named: usize) -> Id {
    if cause != Cause::ForcedRemoval {
        return rule_for(cause);
    }
    let is_serious = files.len() > most_named || files.iter().any(|file| by_name::is_secret(&file.path));
    rule_for(if is_serious { Cause::Discard } else { cause })
}

fn removes_trees(scene: &mut Scene, cause: Cause, repo: &Repository, targets: Vec<SurveyTarget>) -> Result<()> {
    removal::judge_targets(scene, targets, |scene, contents| {
        if cause == Cause::Clean && removal::is_caller_trusted(scene, &contents.unsaved)? {
            return Ok(Id::CallerTrusted.into());
        }
        let finding = lenient(rule_for(cause), repo, repo.are_scratch(&contents.unsaved.files));
        if finding.stops() && own_work::covers_git_removal(scene, &contents.unsaved, &repo.root)? {
            return Ok(Id::RunOwnWork.into());
        }
        Ok(finding)
    })
}

/// git has these files, so they matter only if a gate.yaml or a policy guards them.
fn removes_tracked(scene: &mut Scene, files: Vec<File>, gates: Option<Gates>) -> Result<()> {
    if let Some(gates) = &gates
        && let Some(finding) = gates::denied_removal(gates, files.iter())
    {
        scene.report(finding)?;
    }
    let paths: Vec<PathBuf> = files.into_iter().map(|file| file.path).collect();
    protect::judge(scene, Going::Below(&paths))
}

fn dropped_commits(cause: Cause, repo: &Repository, dropped: Dropped) -> Finding {
    let first_ref = match dropped.tips.first() {
        Some(tip) if cause == Cause::StashDrop => &tip.id[..tip.id.len().min(12)],
        Some(tip) => push::short_name(&tip.name),
        None => "",
    };
    let rule = if dropped.has_landed { Id::GitDropLanded } else { rule_for(cause) };
    // Only HEAD is a worktree's own.
    let is_of_scratch_worktree = repo.scratch_since.is_some() && dropped.tips.iter().all(|tip| tip.name == "HEAD");
    let mut finding = lenient(rule, repo, repo.has_scratch_history || is_of_scratch_worktree).about(first_ref);
    finding.dir = Some(repo.root.clone());
    finding.commits = dropped.commits;
    finding.loss.repos.push(RepoLoss { tips: dropped.tips, ..repo.loss() });
    finding
}

fn destroyed_history(cause: Cause, repo: &Repository, dropped: Dropped) -> Finding {
    let mut finding = Finding { dir: Some(repo.root.clone()), commits: dropped.commits, ..rule_for(cause).into() };
    if !dropped.tips.is_empty() {
        finding.loss.repos.push(RepoLoss { tips: dropped.tips, ..repo.loss() });
    }
    finding.loss.is_partial = true;
    finding
}
