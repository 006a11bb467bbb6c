//! Reads `git stash`.

use super::reader::{GitCommand, ReadingOutcome};
use super::{Covers, Direction, GitChange, GitStore, Save};
use crate::call::Arg;

/// Reads `git stash`, which without a verb is `git stash push`.
pub fn stash(command: &GitCommand) -> ReadingOutcome {
    let args = &command.args;
    let Some(verb) = args.split().0.first() else { return push(command, &args.operands) };
    let rest = &args.operands[1..];
    match verb.bytes() {
        b"list" | b"show" => ReadingOutcome::NoChange,
        // With an option before the verb git saves nothing, so a later `reset --hard` must not count on it.
        b"push" | b"save" if args.flags.iter().any(|flag| flag.operands_before == 1) => ReadingOutcome::OtherChange,
        b"push" => push(command, rest),
        b"save" => push(command, &[]),
        b"drop" => ReadingOutcome::of(GitChange::DropStash(Some(rest.first().cloned().unwrap_or("0".into())))),
        b"clear" => ReadingOutcome::of(GitChange::DropStash(None)),
        b"apply" => ReadingOutcome::of(apply(revision(rest.first()))),
        b"pop" => ReadingOutcome::Changes(vec![apply(revision(rest.first())), GitChange::Unstash]),
        b"branch" => {
            let stash = revision(rest.get(1));
            let base = Arg::new([stash.bytes(), b"^"].concat());
            ReadingOutcome::Changes(vec![GitChange::Bring(base), apply(stash), GitChange::Unstash])
        }
        // An unknown verb may be `clear`.
        _ if verb.known().is_none() => ReadingOutcome::of(GitChange::DropStash(None)),
        _ => ReadingOutcome::OtherChange,
    }
}

fn push(command: &GitCommand, paths: &[Arg]) -> ReadingOutcome {
    let args = &command.args;
    let paths = command.paths(paths);
    if args.has("--patch") {
        return ReadingOutcome::OtherChange;
    }
    let covers = if args.has("--all") {
        Covers::Ignored
    } else if args.has("--include-untracked") {
        Covers::Untracked
    } else if args.has("--staged") {
        Covers::Staged
    } else {
        Covers::Tracked
    };
    ReadingOutcome::Changes(vec![
        GitChange::OverwriteAssumedUnchanged(paths.clone()),
        GitChange::Save(Save::Files { into: GitStore::Stash, covers, paths }),
    ])
}

fn apply(stash: Arg) -> GitChange {
    GitChange::Replay(vec![stash], Direction::Forward)
}

/// Returns the revision that `git stash` takes `given` for.
fn revision(given: Option<&Arg>) -> Arg {
    match given {
        None => "refs/stash".into(),
        Some(number) if number.bytes().iter().all(u8::is_ascii_digit) => {
            format!("refs/stash@{{{}}}", number.text()).into()
        }
        Some(name) => name.clone(),
    }
}
