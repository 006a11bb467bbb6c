//! The subcommands that move refs, here and on a remote, and those that expire objects.

use super::commands::{Changes, Command, head, prefixed};
use super::{Change, Expiry, Push, RefMove, Save};
use crate::call::Arg;
use crate::call::flags::Args;
use crate::text::listed;

pub fn branch(command: &Command) -> Changes {
    let args = &command.args;
    let forced = args.has_any("--force -D -M -C");
    if args.has_any("--move -M --copy -C") {
        let (to, from) = args.operands.split_last()?;
        let onto = RefMove { name: prefixed("refs/heads/", to), to: Some(from.first().cloned().unwrap_or_else(head)) };
        let renames = args.has_any("--move -M").then(|| Change::RenameBranch(from.first().cloned()));
        return Some(if forced {
            [Change::MoveRefs(vec![onto])].into_iter().chain(renames).collect()
        } else {
            Vec::new()
        });
    }
    let deletes = args.has_any("--delete -D");
    if args.has_any("--set-upstream-to --unset-upstream --edit-description")
        || (deletes && (!forced || args.has("--remotes")))
    {
        return Some(Vec::new());
    }
    name_refs(args, "refs/heads/", deletes, forced)
}

pub fn tag(command: &Command) -> Changes {
    name_refs(&command.args, "refs/tags/", command.args.has("--delete"), command.args.has("--force"))
}

/// The forms that `branch` and `tag` share: list, delete, create, and create over what is there.
fn name_refs(args: &Args, prefix: &str, deletes: bool, forced: bool) -> Changes {
    let lists = args.has_any("--list --verify --contains --no-contains --merged --no-merged --points-at -n");
    let (name, rest) = args.operands.split_first().filter(|_| !lists)?;
    let start = rest.first().cloned().unwrap_or_else(head);
    Some(vec![match (deletes, forced) {
        (true, _) => Change::MoveRefs(
            args.operands.iter().map(|name| RefMove { name: prefixed(prefix, name), to: None }).collect(),
        ),
        (false, true) => Change::MoveRefs(vec![RefMove { name: prefixed(prefix, name), to: Some(start) }]),
        (false, false) => Change::Save(Save::Ref { name: prefixed(prefix, name), at: start }),
    }])
}

pub fn update_ref(command: &Command) -> Changes {
    set_refs(command, &command.args.operands, command.args.has("-d"))
}

pub fn refs(command: &Command) -> Changes {
    let args = &command.args;
    match command.word(0) {
        b"" | b"list" | b"exists" | b"verify" => None,
        b"delete" => set_refs(command, &args.operands[1..], true),
        b"update" => set_refs(command, &args.operands[1..], false),
        // Every stash but the newest is only an entry in a reflog.
        b"migrate" if args.switch("--reflog") == Some(false) => {
            command.unless("--dry-run", Change::Expire(Expiry::Reflog { dates: vec!["now".into()], stashes: true }))
        }
        _ => Some(Vec::new()),
    }
}

/// The form that `update-ref` and `refs` share: a ref, its new value unless it is deleted, and its expected value.
fn set_refs(command: &Command, operands: &[Arg], deletes: bool) -> Changes {
    let args = &command.args;
    let value = |to: Option<&Arg>| to.filter(|to| to.bytes().iter().any(|&byte| byte != b'0')).cloned();
    let mut moves = Vec::from_iter(
        operands
            .first()
            .map(|name| RefMove { name: name.clone(), to: if deletes { None } else { value(operands.get(1)) } }),
    );
    for line in args.has("--stdin").then(|| command.lines(&"-".into(), args.has("-z"))).into_iter().flatten() {
        let words: Vec<Arg> = line.bytes().split(|&byte| byte == b' ').map(Arg::new).collect();
        match &words[..] {
            [verb, name, rest @ ..] if verb.is("update") => {
                moves.push(RefMove { name: name.clone(), to: value(rest.first()) })
            }
            [verb, name, ..] if verb.is("delete") => moves.push(RefMove { name: name.clone(), to: None }),
            [verb, ..] if verb.known().is_none() => moves.push(RefMove { name: verb.clone(), to: None }),
            _ => {}
        }
    }
    let stash =
        moves.iter().any(|moved| moved.name.is("refs/stash") && moved.to.is_none()).then_some(Change::DropStash(None));
    moves.retain(|moved| !moved.name.is("refs/stash"));
    let changes = stash.into_iter().chain([Change::MoveRefs(moves)]).collect();
    Some(match (operands.first(), value(operands.get(if deletes { 1 } else { 2 }))) {
        (Some(name), Some(expected)) => vec![Change::IfAt { name: name.clone(), expected, changes }],
        _ => changes,
    })
}

pub fn reflog(command: &Command) -> Changes {
    let args = &command.args;
    let stashes = args.operands.iter().filter(|name| listed("stash* refs/stash*", name.bytes()));
    let expire = |dates| {
        Change::Expire(Expiry::Reflog { dates, stashes: args.has("--all") || stashes.clone().next().is_some() })
    };
    match command.word(0) {
        _ if args.has("--dry-run") => None,
        b"expire" => Some(vec![expire(
            args.value("--expire").into_iter().chain(args.value("--expire-unreachable")).cloned().collect(),
        )]),
        b"drop" => Some(vec![expire(vec!["now".into()])]),
        b"delete" => Some(stashes.cloned().map(|name| Change::DropStash(Some(name))).collect()),
        _ => None,
    }
}

pub fn repack(command: &Command) -> Changes {
    let args = &command.args;
    let prunes = args.has("-a") && args.has("-d") && !args.has_any("-A --cruft --keep-unreachable");
    Some(Vec::from_iter(prunes.then_some(Change::Expire(Expiry::Repack))))
}

pub fn push(command: &Command) -> Changes {
    let args = &command.args;
    let leases = args.flags.iter().rev().filter(|flag| flag.name == "--force-with-lease").take_while(|flag| flag.on);
    let push = Push {
        remote: args.operands.first().or(args.value("--repo")).cloned(),
        refspecs: args.operands.get(1..).unwrap_or_default().into(),
        force: args.has("--force"),
        leases: leases.map(|flag| flag.value.clone().unwrap_or_default()).collect(),
        delete: args.has("--delete"),
        all: args.has("--all"),
        mirror: args.has("--mirror"),
        prune: args.has("--prune"),
        tags: args.has("--tags"),
        follow_tags: args.switch("--follow-tags"),
    };
    let sources = push
        .refspecs
        .iter()
        .filter_map(|refspec| refspec.text().trim_start_matches('+').split(':').next().map(Arg::from));
    let sent: Vec<Arg> =
        if push.refspecs.is_empty() { vec![head()] } else { sources.filter(|_| !push.delete).collect() };
    (!args.has("--dry-run")).then(|| {
        [Change::Push(push)]
            .into_iter()
            .chain(sent.into_iter().map(|source| Change::Save(Save::Reach(source))))
            .collect()
    })
}

pub fn subtree(command: &Command) -> Changes {
    let [verb, remote, target] = &command.args.operands[..] else { return Some(Vec::new()) };
    let refspec = if target.bytes().contains(&b':') { target.clone() } else { prefixed("HEAD:", target) };
    Some(Vec::from_iter(
        verb.is("push")
            .then(|| Change::Push(Push { remote: Some(remote.clone()), refspecs: vec![refspec], ..Push::default() })),
    ))
}

/// A forced fetch straight into a local branch moves it, as far as we know, to what was last fetched.
pub fn fetch(command: &Command) -> Changes {
    let (remote, refspecs) = command
        .args
        .operands
        .split_first()
        .map_or((String::new(), &[][..]), |(remote, rest)| (remote.text().into(), rest));
    let moved = |refspec: &Arg| {
        let text = refspec.text();
        let (from, to) = text.strip_prefix('+').or(command.args.has("--force").then_some(&text))?.split_once(':')?;
        let (from, to) = (from.trim_start_matches("refs/heads/"), to.trim_start_matches("refs/heads/"));
        let source = if remote == "." { from.into() } else { format!("{remote}/{from}") };
        Some(RefMove { name: format!("refs/heads/{to}").into(), to: Some(source.into()) })
    };
    let moves: Vec<RefMove> = refspecs.iter().filter_map(moved).collect();
    (!command.args.has("--dry-run")).then(|| Vec::from_iter((!moves.is_empty()).then_some(Change::MoveRefs(moves))))
}

pub fn gc(command: &Command) -> Changes {
    let expiry = Expiry::Gc(command.args.value("--prune").cloned());
    Some(if command.args.switch("--prune") == Some(false) { Vec::new() } else { vec![Change::Expire(expiry)] })
}

pub fn prune(command: &Command) -> Changes {
    let date = command.args.value("--expire").cloned().unwrap_or("now".into());
    command.unless("--dry-run", Change::Expire(Expiry::Prune(date)))
}
