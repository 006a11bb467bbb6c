//! The subcommands that write the work tree and the index.

use super::commands::{Changes, Command, discard, head, prefixed};
use super::{Change, Cone, Covers, Direction, Discard, InSubmodule, Overwrites, RefMove, Save, Store};
use crate::call::Arg;
use crate::call::flags::Args;

pub fn reset(command: &Command) -> Changes {
    let args = &command.args;
    let target = args.split().0.first().cloned().unwrap_or_else(head);
    if args.operands.len() > 1
        && args.last_of("--hard --soft --mixed --merge --keep").is_some_and(|mode| mode != "--mixed")
        && !args.has_unknown
    {
        return None;
    }
    let loses = match args.last_of("--hard --soft --mixed --merge --keep") {
        Some("--soft") => return Some(Vec::new()),
        Some("--hard") => Change::Discard(discard(args, Overwrites::Both, Some(target.clone()))),
        Some("--merge") => Change::Discard(discard(args, Overwrites::Staged, Some(target.clone()))),
        Some("--keep") => Change::Bring(target.clone()),
        _ => return Some(vec![Change::Discard(discard(args, Overwrites::Index, Some(head())))]),
    };
    let moves = (!target.is("HEAD")).then(|| Change::MoveRefs(vec![RefMove { name: head(), to: Some(target) }]));
    Some([loses].into_iter().chain(moves).collect())
}

pub fn switch(args: &Args, start: Option<&Arg>, is_checkout: bool) -> Vec<Change> {
    let target = match start {
        Some(start) if start.is("-") => "@{-1}".into(),
        start => start.cloned().unwrap_or_else(head),
    };
    let created = args.value("-b").or(args.value("-B")).or(args.value("--orphan"));
    let branch = created
        .or(start)
        .filter(|_| !args.has("--detach"))
        .map(|name| Save::Branch { name: name.clone(), is_new: created.is_some() });
    let mut changes = Vec::from_iter(branch.map(Change::Save));
    // `switch --orphan` removes every tracked file, where `checkout --orphan` keeps them.
    let empties = !is_checkout && args.value("--orphan").is_some();
    // `switch` from where we stand leaves the files alone, even with force.
    if args.has_any("--force --discard-changes") && (start.is_some() || is_checkout || empties) {
        changes.push(Change::Discard(discard(args, Overwrites::Both, Some(target.clone()))));
    } else if start.is_some() && args.switch("--overwrite-ignore") != Some(false) {
        changes.push(Change::Bring(target.clone()));
    }
    if empties {
        changes.push(Change::RewriteAny);
    }
    if let Some(name) = args.value("-B") {
        changes.push(Change::MoveRefs(vec![RefMove { name: prefixed("refs/heads/", name), to: Some(target.clone()) }]));
    }
    if start.is_some() || created.is_some() || args.has("--detach") {
        changes.push(Change::MoveHead { to: target, branch: created.or(start).cloned() });
    }
    if empties {
        changes.push(Change::RemoveAllTracked);
    }
    changes
}

/// Takes files from `source`, or from the index.
fn take_paths(args: &Args, overwrites: Overwrites, source: Option<Arg>, paths: Vec<Arg>, overlay: bool) -> Change {
    let step = (args.has_any("--ours --theirs --merge") || args.value("--conflict").is_some()).then_some("index");
    let overlay = args.switch("--overlay").unwrap_or(overlay);
    Change::Discard(Discard {
        paths,
        overlay,
        step,
        needs_every_path: !args.has("--patch"),
        ..discard(args, overwrites, source)
    })
}

pub fn checkout(command: &Command) -> Changes {
    let args = &command.args;
    let from = |source: Option<&Arg>, paths: &[Arg]| {
        let paths = command.paths(paths);
        match source {
            _ if paths.is_empty() && args.has_any("--ours --theirs --overlay") => Vec::new(),
            _ if paths.is_empty() && !args.has("--patch") => switch(args, source, true),
            _ if args.has_any("-b -B --detach") => Vec::new(),

            Some(source) => vec![take_paths(args, Overwrites::Both, Some(source.clone()), paths, true)],
            None => vec![take_paths(args, Overwrites::Files, None, paths, true)],
        }
    };
    Some(match args.split() {
        ([name, paths @ ..], _)
            if args.separator.is_none() && !name.is("-") && !args.has_any("-b -B --detach --orphan") =>
        {
            vec![Change::Either {
                name: name.clone(),
                commit: from(Some(name), paths),
                path: from(None, &args.operands),
            }]
        }
        ([_, _, ..], _) => Vec::new(),
        (before, paths) => from(before.first(), paths),
    })
}

pub fn restore(command: &Command) -> Changes {
    let args = &command.args;
    let overwrites = match (args.has("--staged"), args.has("--worktree")) {
        (true, true) => Overwrites::Both,
        (true, false) => Overwrites::Index,
        (false, _) => Overwrites::Files,
    };
    let source = args.value("--source").cloned().or(args.has("--staged").then(head));
    let paths = command.paths(&args.operands);
    Some(Vec::from_iter(
        (!paths.is_empty() || args.has("--patch")).then(|| take_paths(args, overwrites, source, paths, false)),
    ))
}

pub fn clean(command: &Command) -> Changes {
    let args = &command.args;
    let mut options = args.respell("-d -x -X --exclude");
    options.extend(std::iter::repeat_n("-f".into(), args.count("--force")));
    command.unless(
        "--dry-run",
        Change::Clean { options, paths: args.operands.clone(), forced: args.has_any("--force --interactive") },
    )
}

pub fn remove(command: &Command) -> Changes {
    let args = &command.args;
    let paths = command.paths(&args.operands);
    // Without force git keeps the edits that it sees, but not the staged version of a file that is gone.
    let unstage = Change::Discard(Discard { paths: paths.clone(), ..discard(args, Overwrites::Index, Some(head())) });
    if paths.is_empty() || args.has("--dry-run") {
        return None;
    }
    if args.has("--cached") {
        return Some(vec![unstage]);
    }
    let mut changes = if args.has("--force") {
        vec![Change::Overwrite { paths: paths.clone(), from: Vec::new() }]
    } else {
        vec![unstage, Change::OverwriteAssumedUnchanged(paths.clone())]
    };
    if args.has("--sparse") {
        changes.push(Change::RemoveSkipped(paths.clone()));
    }
    changes.push(Change::Remove(paths));
    Some(changes)
}

pub fn rename(command: &Command) -> Changes {
    let (to, from) =
        command.args.operands.split_last().filter(|(_, from)| !from.is_empty() && !command.args.has("--dry-run"))?;
    let overwrites =
        command.args.has("--force").then(|| Change::Overwrite { paths: vec![to.clone()], from: from.into() });
    let skips = command.args.has("-k").then(|| Change::MoveRegardless { from: from.into(), to: to.clone() });
    Some(overwrites.into_iter().chain(skips).collect())
}

pub fn add(command: &Command) -> Changes {
    let args = &command.args;
    let reach =
        [("--update", Covers::Tracked), ("--force", Covers::Ignored)].into_iter().find(|entry| args.has(entry.0));
    let saves = !args.has_any("--dry-run --interactive --patch --edit --intent-to-add --refresh")
        && (!args.operands.is_empty() || args.has_any("--all --update"));
    let save = Save::Files {
        into: Store::Index,
        reach: reach.map_or(Covers::Untracked, |entry| entry.1),
        paths: args.operands.clone(),
    };
    Some(Vec::from_iter(saves.then_some(Change::Save(save))))
}

pub fn read_tree(command: &Command) -> Changes {
    let args = &command.args;
    if args.has("--dry-run") {
        return None;
    }
    if !args.has("-u") {
        return Some(Vec::new());
    }
    let last = args.operands.last().cloned().unwrap_or_else(head);
    Some(match (args.value("--prefix"), &args.operands[..]) {
        (Some(prefix), _) => vec![Change::BringUnder { prefix: prefix.clone(), tree: last }],
        _ if args.has("--reset") => vec![Change::Discard(discard(args, Overwrites::Both, Some(last)))],
        _ if !args.has("-m") => Vec::new(),
        (_, [_]) => vec![Change::Discard(discard(args, Overwrites::Staged, Some(last)))],
        // The first tree is where the merge starts from.
        (_, trees) => trees.iter().skip(1).cloned().map(Change::Bring).collect(),
    })
}

pub fn checkout_index(command: &Command) -> Changes {
    let args = &command.args;
    if !args.has("--force") || args.has("--temp") {
        return Some(Vec::new());
    }
    let paths = match args.last_of("--all --stdin") {
        Some("--all") => vec![".".into()],
        Some(_) => command.lines(&"-".into(), args.has("-z")),
        None => args.operands.clone(),
    };
    Some(match args.value("--prefix") {
        _ if paths.is_empty() => Vec::new(),
        Some(prefix) if !prefix.bytes().is_empty() => vec![Change::Export { prefix: prefix.clone(), paths }],
        _ => vec![Change::Discard(Discard { paths, ..discard(args, Overwrites::Files, None) })],
    })
}

/// The revision that `git stash` takes `given` for.
fn stash_name(given: Option<&Arg>) -> Arg {
    match given {
        None => "refs/stash".into(),
        Some(number) if number.bytes().iter().all(u8::is_ascii_digit) => {
            format!("refs/stash@{{{}}}", number.text()).into()
        }
        Some(name) => name.clone(),
    }
}

pub fn stash(command: &Command) -> Changes {
    let args = &command.args;
    let paths = match args.split().0.first().map(Arg::bytes) {
        // With an option before it, the word is no subcommand, and these two take hardly any after it.
        Some(word @ (b"drop" | b"clear"))
            if args.flags.iter().any(|flag| flag.after == 1 || word == b"clear" || flag.name != "--quiet")
                && !args.has_unknown =>
        {
            return None;
        }
        Some(b"list" | b"show") => return None,
        Some(b"drop") => {
            return Some(vec![Change::DropStash(Some(args.operands.get(1).cloned().unwrap_or("0".into())))]);
        }
        Some(b"clear") => return Some(vec![Change::DropStash(None)]),
        Some(b"apply") => {
            return Some(vec![Change::Replay(vec![stash_name(args.operands.get(1))], Direction::Forward)]);
        }
        Some(b"pop") => {
            let stash = stash_name(args.operands.get(1));
            return Some(vec![Change::Replay(vec![stash], Direction::Forward), Change::Unstash]);
        }
        Some(b"branch") => {
            let stash = stash_name(args.operands.get(2));
            let base = Change::Bring(Arg::new([stash.bytes(), b"^"].concat()));
            return Some(vec![base, Change::Replay(vec![stash], Direction::Forward), Change::Unstash]);
        }
        Some(b"push") => &args.operands[1..],
        Some(b"save") => &[],
        None => &args.operands[..],
        Some(word) if word.contains(&0) => return Some(vec![Change::DropStash(None)]),
        Some(_) => return Some(Vec::new()),
    };
    let reaches =
        [("--all", Covers::Ignored), ("--include-untracked", Covers::Untracked), ("--staged", Covers::Staged)];
    let reach = reaches.into_iter().find(|entry| args.has(entry.0)).map_or(Covers::Tracked, |entry| entry.1);
    let paths = command.paths(paths);
    let changes = [
        Change::OverwriteAssumedUnchanged(paths.clone()),
        Change::Save(Save::Files { into: Store::Stash, reach, paths }),
    ];
    Some(if args.has("--patch") { Vec::new() } else { changes.into() })
}

pub fn worktree(command: &Command) -> Changes {
    let args = &command.args;
    Some(match (command.word(0), args.operands.get(1), args.value("-B")) {
        (b"list", ..) => return None,
        (b"remove", Some(name), _) => vec![Change::RemoveWorktree { name: name.clone(), forced: args.has("--force") }],
        (b"add", _, Some(name)) => {
            vec![Change::MoveRefs(vec![RefMove {
                name: prefixed("refs/heads/", name),
                to: Some(args.operands.get(2).cloned().unwrap_or_else(head)),
            }])]
        }
        _ => Vec::new(),
    })
}

pub fn submodule(command: &Command) -> Changes {
    let args = &command.args;
    let action = match command.word(0) {
        b"" | b"status" | b"summary" => return None,
        b"deinit" if args.has("--all") || args.operands.len() > 1 => {
            InSubmodule::Deinit { forced: args.has("--force") }
        }
        b"update" if args.has("--force") => InSubmodule::Reset,
        _ => return Some(Vec::new()),
    };
    Some(vec![Change::Submodules { paths: args.operands[1..].into(), recursive: args.has("--recursive"), action }])
}

pub fn sparse_checkout(command: &Command) -> Changes {
    let args = &command.args;
    let named = || if args.has("--stdin") { command.lines(&"-".into(), false) } else { args.operands[1..].into() };
    Some(match command.word(0) {
        b"list" | b"check-rules" => return None,
        b"set" | b"init" if args.switch("--cone") != Some(false) => vec![Change::Sparse(named(), Cone::Replaces)],
        b"add" | b"reapply" => vec![Change::Sparse(named(), Cone::Widens)],
        b"clean" => return command.unless("--dry-run", Change::SparseClean { forced: args.has("--force") }),
        _ => Vec::new(),
    })
}
