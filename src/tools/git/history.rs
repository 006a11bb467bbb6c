//! The subcommands that make commits.

use super::commands::{Changes, Command, discard, head, prefixed};
use super::{Change, Commit, Covers, Direction, Discard, Overwrites, Save, Store};
use crate::call::Arg;
use crate::text::listed;

pub fn commit(command: &Command) -> Changes {
    let args = &command.args;
    let commit = Commit {
        all: args.has_any("--all --patch --interactive"),
        paths: command.paths(&args.operands),
        include: args.has("--include"),
    };
    let reach = if args.has("--all") || !commit.paths.is_empty() { Covers::Tracked } else { Covers::Staged };
    let save = Change::Save(Save::Files { into: Store::Commit, reach, paths: commit.paths.clone() });
    (!args.has_any("--dry-run --short --porcelain --long")).then(|| vec![Change::Commit(commit), save])
}

/// `--abort` and `--skip` of an operation that keeps its state in `marker`.
pub fn abort(command: &Command, marker: &'static str) -> Changes {
    let overwrites = if marker.ends_with("HEAD") { Overwrites::Staged } else { Overwrites::Both };
    let discard =
        Discard { step: Some(marker), submodules: Some(false), ..discard(&command.args, overwrites, Some(head())) };
    command.args.has_any("--abort --skip").then(|| vec![Change::Discard(discard)])
}

/// A merge of `commits`, and `further` changes that go with it.
fn merging(commits: &[Arg], further: Option<Change>) -> Vec<Change> {
    let commits = if commits.is_empty() { vec!["@{upstream}".into()] } else { commits.to_vec() };
    let kept = commits.iter().map(|commit| Change::Save(Save::Reach(commit.clone())));
    let mut changes: Vec<Change> = commits.iter().cloned().map(Change::Bring).collect();
    changes.push(Change::Merge(commits.clone()));
    changes.extend(further);
    [Change::Together(changes)].into_iter().chain(kept).collect()
}

/// What a pull brings is known only as of the last fetch, so it may write any tracked file.
pub fn pull(command: &Command) -> Changes {
    let operands = &command.args.operands;
    let prefix = operands
        .first()
        .filter(|remote| !remote.is("."))
        .map(|remote| format!("{}/", remote.text()))
        .unwrap_or_default();
    Some(merging(
        &operands.iter().skip(1).map(|name| prefixed(&prefix, name)).collect::<Vec<_>>(),
        Some(Change::RewriteAny),
    ))
}

pub fn rebase(command: &Command) -> Changes {
    let args = &command.args;
    if let Some(changes) = abort(command, "rebase-merge rebase-apply") {
        return Some(changes);
    }
    if args.has_any("--quit --edit-todo --show-current-patch") {
        return Some(Vec::new());
    }
    if args.has("--continue") {
        return Some(vec![Change::RewriteAny]);
    }
    let upstream = args.operands.first().cloned().unwrap_or("@{upstream}".into());
    let mut changes = vec![Change::Autostash(args.switch("--autostash")), Change::Bring(upstream.clone())];
    changes.extend(args.value("--onto").cloned().map(Change::Bring));
    changes.extend(args.operands.get(1).cloned().map(Change::Bring));
    // One commit may add a file that a later one removes, so the two ends do not tell all.
    let branch = args.operands.get(1).cloned().unwrap_or_else(head);
    let range = Arg::new([upstream.bytes(), b"..", branch.bytes()].concat());
    changes.push(Change::Replay(vec![range], Direction::Forward));
    Some(vec![Change::Together(changes)])
}

pub fn merge(command: &Command) -> Changes {
    abort(command, "MERGE_HEAD").or_else(|| Some(merging(&command.args.operands, None)))
}

pub fn cherry_pick(command: &Command) -> Changes {
    abort(command, "CHERRY_PICK_HEAD").or_else(|| Some(replay(command, Direction::Forward)))
}

pub fn revert(command: &Command) -> Changes {
    abort(command, "REVERT_HEAD").or_else(|| Some(replay(command, Direction::Backward)))
}

fn replay(command: &Command, direction: Direction) -> Vec<Change> {
    let args = &command.args;
    if args.has("--quit") {
        return Vec::new();
    }
    if args.operands.is_empty() {
        return vec![Change::RewriteAny];
    }
    let mut changes = vec![Change::Replay(args.operands.clone(), direction)];
    // `Replay` compares a merge with its first parent only.
    if let Some(parent) = args.value("--mainline").filter(|parent| !parent.is("1")) {
        for merge in &args.operands {
            changes.push(Change::Bring(match direction {
                Direction::Forward => merge.clone(),
                Direction::Backward => Arg::new([merge.bytes(), b"^", parent.bytes()].concat()),
            }));
        }
    }
    vec![Change::Together(changes)]
}

pub fn am(command: &Command) -> Changes {
    if command.args.has_any("--quit --show-current-patch") {
        return Some(Vec::new());
    }
    abort(command, "rebase-apply").or(Some(vec![Change::RewriteAny]))
}

pub fn apply(command: &Command) -> Changes {
    let args = &command.args;
    let only_reports = args.has_any("--check --stat --numstat --summary") && !args.has("--apply");
    if only_reports || args.has("--cached") {
        return Some(Vec::new());
    }
    Some(vec![Change::RewriteAny])
}

pub fn bisect(command: &Command) -> Changes {
    let args = &command.args;
    let Some((verb, revisions)) = args.split().0.split_first() else { return Some(Vec::new()) };
    if listed("log view visualize", verb.bytes()) {
        return None;
    }
    if listed("terms help", verb.bytes()) || args.has("--no-checkout") {
        return Some(Vec::new());
    }
    Some(vec![Change::Bisect { verb: verb.clone(), revisions: revisions.into() }])
}
