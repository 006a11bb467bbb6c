//! The subcommands that make commits.

use super::commands::{Changes, Command, discard, head, prefixed};
use super::{Change, Commit, Covers, Discard, Layers, Save, Store};
use crate::call::Arg;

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
    let layers = if marker.ends_with("HEAD") { Layers::Staged } else { Layers::Both };
    let discard =
        Discard { step: Some(marker), submodules: Some(false), ..discard(&command.args, layers, Some(head())) };
    command.args.has_any("--abort --skip").then(|| vec![Change::Discard(discard)])
}

fn merging(commits: &[Arg]) -> Vec<Change> {
    let commits = if commits.is_empty() { vec!["@{upstream}".into()] } else { commits.to_vec() };
    let kept = commits.iter().map(|commit| Change::Save(Save::Reach(commit.clone())));
    commits.iter().cloned().map(Change::Bring).chain([Change::Merge(commits.clone())]).chain(kept).collect()
}

/// What a pull brings is known only as of the last fetch.
pub fn pull(command: &Command) -> Changes {
    let operands = &command.args.operands;
    let prefix = operands
        .first()
        .filter(|remote| !remote.is("."))
        .map(|remote| format!("{}/", remote.text()))
        .unwrap_or_default();
    Some(merging(&operands.iter().skip(1).map(|name| prefixed(&prefix, name)).collect::<Vec<_>>()))
}

pub fn rebase(command: &Command) -> Changes {
    let args = &command.args;
    if let Some(changes) = abort(command, "rebase-merge rebase-apply") {
        return Some(changes);
    }
    if args.has_any("--continue --quit") {
        return Some(Vec::new());
    }
    let upstream = args.operands.first().cloned().unwrap_or("@{upstream}".into());
    let mut changes = vec![Change::Autostash(args.switch("--autostash")), Change::Bring(upstream.clone())];
    changes.extend(args.value("--onto").cloned().map(Change::Bring));
    changes.extend(args.operands.get(1).cloned().map(Change::Bring));
    Some(vec![Change::Together(changes)])
}

pub fn merge(command: &Command) -> Changes {
    abort(command, "MERGE_HEAD").or_else(|| Some(merging(&command.args.operands)))
}

pub fn cherry_pick(command: &Command) -> Changes {
    let last = |range: &Arg| Change::Bring(range.text().rsplit("..").next().unwrap_or_default().into());
    abort(command, "CHERRY_PICK_HEAD").or_else(|| Some(command.args.operands.iter().map(last).collect()))
}
