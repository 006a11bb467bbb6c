//! Reads the subcommands that fill the work tree or the index from a commit or from the index.

use super::options::RESET_MODES;
use super::reader::{GitCommand, ReadingOutcome, discard, head, move_branch, or_head};
use super::{Discard, GitChange, Overwrites, RefMove, Save};
use crate::call::Arg;
use crate::call::flags::Args;

/// The subcommand that switches branches. The two differ in what `--orphan` and `--force` do.
#[derive(Clone, Copy, PartialEq)]
enum Via {
    Checkout,
    Switch,
}

/// Reads `git reset`.
pub fn reset(command: &GitCommand) -> ReadingOutcome {
    let args = &command.args;
    let mode = args.last_of(RESET_MODES).unwrap_or("--mixed");
    let target = or_head(args.split().0.first());
    let mut changes = match mode {
        "--soft" => return ReadingOutcome::OtherChange,
        "--hard" => vec![GitChange::Discard(discard(args, Overwrites::Both, Some(target.clone())))],
        "--merge" => vec![GitChange::Discard(discard(args, Overwrites::Staged, Some(target.clone())))],
        "--keep" => vec![GitChange::Bring(target.clone())],
        _ => return ReadingOutcome::of(GitChange::Discard(discard(args, Overwrites::Index, Some(head())))),
    };
    if !target.is("HEAD") {
        changes.push(GitChange::MoveRefs(vec![RefMove { name: head(), to: Some(target) }]));
    }
    ReadingOutcome::Changes(changes)
}

/// Reads `git switch`.
pub fn switch(command: &GitCommand) -> ReadingOutcome {
    ReadingOutcome::Changes(switch_to(command.args.operands.first(), &command.args, Via::Switch))
}

/// Returns the changes of going to the commit `start`, or of staying at HEAD, perhaps on a new branch.
fn switch_to(start: Option<&Arg>, args: &Args, via: Via) -> Vec<GitChange> {
    let target = if start.is_some_and(|start| start.is("-")) { "@{-1}".into() } else { or_head(start) };
    // `--no-track` makes a branch, as `--track` does.
    let tracking = args.switch("--track").and(start).and_then(without_remote);
    let created = args.value("-b").or(args.value("-B")).or(args.value("--orphan")).or(tracking.as_ref());
    let branch = created.or(start);
    let mut changes = Vec::new();
    if let Some(name) = branch
        && !args.has("--detach")
    {
        changes.push(GitChange::Save(Save::Branch { name: name.clone(), is_new: created.is_some() }));
    }
    // `switch --orphan` removes every tracked file, where `checkout --orphan` keeps them.
    let empties = via == Via::Switch && args.value("--orphan").is_some();
    // `switch` from where we stand leaves the files alone, even with force.
    if args.has_any("--force --discard-changes") && (start.is_some() || via == Via::Checkout || empties) {
        changes.push(GitChange::Discard(discard(args, Overwrites::Both, Some(target.clone()))));
    } else if start.is_some() && args.switch("--overwrite-ignore") != Some(false) {
        changes.push(GitChange::Bring(target.clone()));
    }
    if empties {
        changes.push(GitChange::RewriteAny);
    }
    if let Some(name) = args.value("-B") {
        changes.push(move_branch(name, target.clone()));
    }
    if branch.is_some() || args.has("--detach") {
        changes.push(GitChange::MoveHead { to: target, branch: branch.cloned() });
    }
    if empties {
        changes.push(GitChange::RemoveAllTracked);
    }
    changes
}

/// The name of the branch that `--track` makes for `start`: `topic` for `origin/topic`.
fn without_remote(start: &Arg) -> Option<Arg> {
    let name = start.known()?.to_str()?;
    let name = name.strip_prefix("refs/").unwrap_or(name);
    let name = name.strip_prefix("remotes/").unwrap_or(name);
    name.split_once('/').map(|(_remote, branch)| branch.into())
}

/// Reads `git checkout`.
pub fn checkout(command: &GitCommand) -> ReadingOutcome {
    let args = &command.args;
    if let Some((name, paths)) = args.operands.split_first()
        && args.separator.is_none()
        && !name.is("-")
        && !args.has_any("-b -B --detach --orphan")
    {
        return ReadingOutcome::of(GitChange::Either {
            name: name.clone(),
            commit: checkout_from(Some(name), paths, command),
            path: checkout_from(None, &args.operands, command),
        });
    }
    let (commits, paths) = args.split();
    ReadingOutcome::Changes(checkout_from(commits.first(), paths, command))
}

/// Returns the changes of `git checkout SOURCE -- PATHS`.
fn checkout_from(source: Option<&Arg>, paths: &[Arg], command: &GitCommand) -> Vec<GitChange> {
    let args = &command.args;
    let paths = command.paths(paths);
    if paths.is_empty() && !args.has("--patch") {
        return switch_to(source, args, Via::Checkout);
    }
    let overwrites = if source.is_some() { Overwrites::Both } else { Overwrites::Files };
    let overlay = args.switch("--overlay").unwrap_or(true);
    vec![GitChange::Discard(Discard { overlay, ..discard_paths(args, overwrites, source.cloned(), paths) })]
}

/// Reads `git restore`.
pub fn restore(command: &GitCommand) -> ReadingOutcome {
    let args = &command.args;
    let paths = command.paths(&args.operands);
    if paths.is_empty() && !args.has("--patch") {
        return ReadingOutcome::OtherChange;
    }
    let overwrites = match (args.has("--staged"), args.has("--worktree")) {
        (true, true) => Overwrites::Both,
        (true, false) => Overwrites::Index,
        (false, _) => Overwrites::Files,
    };
    let source = match args.value("--source") {
        Some(source) => Some(source.clone()),
        None if args.has("--staged") => Some(head()),
        None => None,
    };
    let overlay = args.has("--overlay");
    ReadingOutcome::of(GitChange::Discard(Discard { overlay, ..discard_paths(args, overwrites, source, paths) }))
}

/// Returns a discard that takes `paths` from `source`, or from the index.
fn discard_paths(args: &Args, overwrites: Overwrites, source: Option<Arg>, paths: Vec<Arg>) -> Discard {
    let resolves_conflict = args.has_any("--ours --theirs --merge") || args.value("--conflict").is_some();
    Discard {
        paths,
        step: if resolves_conflict { Some(super::ConflictStep::TakeSide) } else { None },
        ..discard(args, overwrites, source)
    }
}

/// Reads `git read-tree`.
pub fn read_tree(command: &GitCommand) -> ReadingOutcome {
    let args = &command.args;
    if args.has("--dry-run") {
        return ReadingOutcome::NoChange;
    }
    if !args.has("-u") {
        return ReadingOutcome::OtherChange;
    }
    let last = or_head(args.operands.last());
    if let Some(prefix) = args.value("--prefix") {
        ReadingOutcome::of(GitChange::BringUnder { prefix: prefix.clone(), tree: last })
    } else if args.has("--reset") {
        ReadingOutcome::of(GitChange::Discard(discard(args, Overwrites::Both, Some(last))))
    } else if !args.has("-m") {
        ReadingOutcome::OtherChange
    } else if args.operands.len() == 1 {
        ReadingOutcome::of(GitChange::Discard(discard(args, Overwrites::Staged, Some(last))))
    } else {
        // The first tree is where the merge starts from.
        ReadingOutcome::Changes(args.operands.iter().skip(1).cloned().map(GitChange::Bring).collect())
    }
}

/// Reads `git checkout-index`.
pub fn checkout_index(command: &GitCommand) -> ReadingOutcome {
    let args = &command.args;
    if !args.has("--force") || args.has("--temp") {
        return ReadingOutcome::OtherChange;
    }
    let paths = match args.last_of("--all --stdin") {
        Some("--all") => vec![".".into()],
        Some(_) => command.stdin_entries(command.terminator("-z")),
        None => args.operands.clone(),
    };
    if paths.is_empty() {
        return ReadingOutcome::OtherChange;
    }
    match args.value("--prefix") {
        Some(prefix) if !prefix.bytes().is_empty() => {
            ReadingOutcome::of(GitChange::Export { prefix: prefix.clone(), paths })
        }
        _ => ReadingOutcome::of(GitChange::Discard(Discard { paths, ..discard(args, Overwrites::Files, None) })),
    }
}
