//! Each git subcommand's arguments to its [`Change`]s.

use super::options::*;
use super::{At, Change, Commit, Covers, Discard, Expiry, InSubmodule, Layers, Push, RefMove, Save, Store};
use crate::call::{Arg, Call, Context};
use crate::text::listed;
use crate::tools::flags::{Args, Habit, Syntax};
use crate::tools::{Effect, Reading, World, input, script};

/// `None` where the command only reads.
type Changes = Option<Vec<Change>>;

struct Command<'a> {
    args: Args<'static>,
    at: &'a At,
    world: &'a dyn World,
}

type Handler = fn(&Command) -> Changes;

const COMMANDS: &[(&str, &[&str], Handler)] = &[
    ("reset", &[RESET, PATHS], reset),
    ("checkout", &[CHECKOUT, PATHS], checkout),
    ("switch", &[SWITCH], |command| Some(switch(&command.args, command.args.operands.first(), false))),
    ("restore", &[RESTORE, PATHS], restore),
    ("clean", &[CLEAN], clean),
    ("rm", &[RM, PATHS], remove),
    ("mv", &[MV], rename),
    ("add stage", &[ADD, PATHS], add),
    ("read-tree", &[READ_TREE], read_tree),
    ("checkout-index", &[CHECKOUT_INDEX], checkout_index),
    ("stash", &[STASH, PATHS], stash),
    ("branch", &[BRANCH], branch),
    ("tag", &[TAG], tag),
    ("update-ref", &[UPDATE_REF], update_ref),
    ("reflog", &[REFLOG], reflog),
    ("gc", &[GC], |command| {
        Some(Vec::from_iter(
            (command.args.switch("--prune") != Some(false))
                .then(|| Change::Expire(Expiry::Gc(command.args.value("--prune").cloned()))),
        ))
    }),
    ("prune", &[PRUNE], |command| {
        command.unless(
            "--dry-run",
            Change::Expire(Expiry::Prune(command.args.value("--expire").cloned().unwrap_or("now".into()))),
        )
    }),
    ("repack", &[REPACK], repack),
    ("filter-branch filter-repo", &[], |command| command.unless("--analyze --dry-run --version", Change::Filter)),
    ("worktree", &[WORKTREE], worktree),
    ("submodule", &[SUBMODULE], submodule),
    ("sparse-checkout", &[], sparse_checkout),
    ("push send-pack", &[PUSH], push),
    ("subtree", &["-P|--prefix= -m|--message= -b|--branch="], subtree),
    ("for-each-repo", &["--config="], |_| Some(Vec::new())),
    ("fetch", &[FETCH], fetch),
    ("commit", &[COMMIT, PATHS], commit),
    ("merge", &[MERGE, MERGING], |command| {
        Some(abort(command, "MERGE_HEAD").unwrap_or_else(|| merge(&command.args.operands)))
    }),
    ("pull", &[PULL, MERGING], pull),
    ("rebase", &[REBASE, MERGING], rebase),
    ("cherry-pick", &[PICK, MERGING], |command| {
        abort(command, "CHERRY_PICK_HEAD").or_else(|| {
            Some(
                command
                    .args
                    .operands
                    .iter()
                    .map(|range| Change::Bring(range.text().rsplit("..").next().unwrap_or_default().into()))
                    .collect(),
            )
        })
    }),
    ("revert", &[PICK, MERGING], |command| abort(command, "REVERT_HEAD").or(Some(Vec::new()))),
    ("am", &[MERGING], |command| abort(command, "rebase-apply").or(Some(Vec::new()))),
    ("bisect", &[], |command| (!listed("log view visualize", command.word(0))).then(Vec::new)),
    ("remote", &[], |command| {
        (!command.args.operands.is_empty() && !listed("show get-url", command.word(0))).then(Vec::new)
    }),
    ("config", &["-f|--file= --type= --default= -l|--list"], config),
];

/// `None` if `name` is none of the subcommands that we read.
pub fn read(name: &str, words: &[Arg], at: &At, world: &dyn World) -> Option<Reading> {
    if listed(READS, name) {
        return Some(Reading::new(Vec::new(), arguments(name, words, &[])));
    }
    let (_, tables, handler) = COMMANDS.iter().find(|entry| listed(entry.0, name))?;
    let all = arguments(name, words, tables);
    let mut args = all.clone();
    args.operands.remove(0);
    args.separator = args.separator.map(|position| position - 1);
    let mut effects = Vec::new();
    // What follows these words belongs to another command.
    let nested = |word: &str| words.iter().position(|found| found.is(word)).map(|position| &words[position + 1..]);
    let changes = match (name, nested("run"), nested("foreach")) {
        ("bisect", Some(command), _) => {
            effects.extend(Call::new(command.into(), at.for_scripts()).map(Effect::Run));
            Some(Vec::new())
        }
        ("for-each-repo", ..) => {
            let inner = Syntax { options: tables, habits: &[Habit::StopsAtOperand] }.read(words).operands;
            effects.push(Effect::Run(Call::of("git", inner, Context { cwd: None, ..at.context.clone() })));
            Some(Vec::new())
        }
        ("submodule", _, Some(rest)) => {
            let own = Syntax { options: &[SUBMODULE], habits: &[Habit::StopsAtOperand] }.read(rest);
            Some(vec![Change::Submodules {
                paths: Vec::new(),
                recursive: own.has("--recursive"),
                action: InSubmodule::Run(own.operands),
            }])
        }
        _ if args.has_any("-h --help") || is_rejected(name, &args) => return Some(Reading::default()),
        _ => {
            effects
                .extend(args.values("--exec").filter(|_| name == "rebase").map(|text| script(text, at.for_scripts())));
            handler(&Command { args, at, world })
        }
    };
    if let Some(changes) = changes {
        effects.extend(changes.into_iter().map(|change| Effect::Git(at.clone(), change)).chain([Effect::Change]));
    }
    Some(Reading::new(effects, all))
}

fn is_rejected(name: &str, args: &Args) -> bool {
    let has_paths = if name == "checkout-index" { !args.operands.is_empty() } else { !args.split().1.is_empty() };
    let mode = args.last_of("--hard --soft --mixed --merge --keep").filter(|_| name == "reset");
    let has = |names: &str| {
        if names == "+" { has_paths } else { mode.map_or(args.has_any(names), |mode| listed(names, mode)) }
    };
    // An option that we do not know may have taken one of these words for its value.
    !args.has_unknown
        && EXCLUSIVE.iter().any(|(commands, first, second)| listed(commands, name) && has(first) && has(second))
}

/// The subcommand as the first operand, and its arguments.
pub fn arguments(name: &str, words: &[Arg], tables: &[&'static str]) -> Args<'static> {
    let tables = [tables, &[COMMON]].concat();
    let words: Vec<Arg> = std::iter::once(name.into())
        .chain(words.iter().map(|word| if word.is("--end-of-options") { Arg::from("-q") } else { word.clone() }))
        .collect();
    Syntax { options: &tables, habits: &[Habit::Abbreviates, Habit::Negates] }.read(&words)
}

impl Command<'_> {
    fn word(&self, index: usize) -> &[u8] {
        self.args.operands.get(index).map_or(b"", Arg::bytes)
    }

    fn unless(&self, flags: &str, change: Change) -> Changes {
        (!self.args.has_any(flags)).then(|| vec![change])
    }

    /// The lines of a file, or of stdin. One unknown line where they cannot be read.
    fn lines(&self, path: &Arg, nul: bool) -> Vec<Arg> {
        let context = &self.at.context;
        let Some(text) = self.world.read(&input(path, context), context) else { return vec![Arg::unknown()] };
        let lines = text.split(|&byte| byte == if nul { 0 } else { b'\n' }).filter(|line| !line.is_empty());
        let unquoted = |line: &[u8]| match line.strip_suffix(b"\r").unwrap_or(line) {
            [b'"', inner @ .., b'"'] if !nul => Arg::new(crate::text::unescape(inner)),
            line => Arg::new(line),
        };
        lines.map(unquoted).collect()
    }

    /// `given`, and the paths that `--pathspec-from-file` adds.
    fn paths(&self, given: &[Arg]) -> Vec<Arg> {
        let listed =
            self.args.value("--pathspec-from-file").map(|file| self.lines(file, self.args.has("--pathspec-file-nul")));
        [given, &listed.unwrap_or_default()].concat()
    }
}

fn head() -> Arg {
    "HEAD".into()
}

fn prefixed(prefix: &str, name: &Arg) -> Arg {
    Arg::new([prefix.as_bytes(), name.bytes()].concat())
}

fn discard(args: &Args, layers: Layers, source: Option<Arg>) -> Discard {
    Discard { layers, source, submodules: args.switch("--recurse-submodules"), ..Discard::default() }
}

fn reset(command: &Command) -> Changes {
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
        Some("--hard") => Change::Discard(discard(args, Layers::Both, Some(target.clone()))),
        Some("--merge") => Change::Discard(discard(args, Layers::Staged, Some(target.clone()))),
        Some("--keep") => Change::Bring(target.clone()),
        _ => return Some(vec![Change::Discard(discard(args, Layers::Index, Some(head())))]),
    };
    let moves = (!target.is("HEAD")).then(|| Change::MoveRefs(vec![RefMove { name: head(), to: Some(target) }]));
    Some([loses].into_iter().chain(moves).collect())
}

fn switch(args: &Args, start: Option<&Arg>, is_checkout: bool) -> Vec<Change> {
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
    // `switch` from where we stand leaves the files alone, even with force.
    if args.has_any("--force --discard-changes") && (start.is_some() || is_checkout) {
        changes.push(Change::Discard(discard(args, Layers::Both, Some(target.clone()))));
    } else if start.is_some() && args.switch("--overwrite-ignore") != Some(false) {
        changes.push(Change::Bring(target.clone()));
    }
    if let Some(name) = args.value("-B") {
        changes.push(Change::MoveRefs(vec![RefMove { name: prefixed("refs/heads/", name), to: Some(target) }]));
    }
    changes
}

/// Takes files from `source`, or from the index.
fn take_paths(args: &Args, layers: Layers, source: Option<Arg>, paths: Vec<Arg>, overlay: bool) -> Change {
    let step = (args.has_any("--ours --theirs --merge") || args.value("--conflict").is_some()).then_some("index");
    let overlay = args.switch("--overlay").unwrap_or(overlay);
    Change::Discard(Discard {
        paths,
        overlay,
        step,
        needs_every_path: !args.has("--patch"),
        ..discard(args, layers, source)
    })
}

fn checkout(command: &Command) -> Changes {
    let args = &command.args;
    let from = |source: Option<&Arg>, paths: &[Arg]| {
        let paths = command.paths(paths);
        match source {
            _ if paths.is_empty() && args.has_any("--ours --theirs --overlay") => Vec::new(),
            _ if paths.is_empty() && !args.has("--patch") => switch(args, source, true),
            _ if args.has_any("-b -B --detach") => Vec::new(),
            Some(_) if args.has_any("--ours --theirs --merge") => Vec::new(),
            Some(source) => vec![take_paths(args, Layers::Both, Some(source.clone()), paths, true)],
            None => vec![take_paths(args, Layers::Files, None, paths, true)],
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

fn restore(command: &Command) -> Changes {
    let args = &command.args;
    let layers = match (args.has("--staged"), args.has("--worktree")) {
        (true, true) => Layers::Both,
        (true, false) => Layers::Index,
        (false, _) => Layers::Files,
    };
    let source = args.value("--source").cloned().or(args.has("--staged").then(head));
    let paths = command.paths(&args.operands);
    Some(Vec::from_iter(
        (!paths.is_empty() || args.has("--patch")).then(|| take_paths(args, layers, source, paths, false)),
    ))
}

fn clean(command: &Command) -> Changes {
    let args = &command.args;
    let mut options = args.respell("-d -x -X --exclude");
    options.extend(std::iter::repeat_n("-f".into(), args.count("--force")));
    command.unless(
        "--dry-run",
        Change::Clean { options, paths: args.operands.clone(), forced: args.has_any("--force --interactive") },
    )
}

fn remove(command: &Command) -> Changes {
    let args = &command.args;
    let paths = command.paths(&args.operands);
    // Without force git keeps the edits that it sees, but not the staged version of a file that is gone.
    let unstage = Change::Discard(Discard { paths: paths.clone(), ..discard(args, Layers::Index, Some(head())) });
    Some(match (args.has("--cached"), args.has("--force")) {
        _ if paths.is_empty() || args.has("--dry-run") => return None,
        (true, _) => vec![unstage],
        (false, false) => vec![unstage, Change::Overlook(paths)],
        (false, true) => vec![Change::Overwrite { paths, from: Vec::new() }],
    })
}

fn rename(command: &Command) -> Changes {
    match command.args.operands.split_last() {
        Some((to, from)) if command.args.has("--force") && !from.is_empty() => {
            command.unless("--dry-run", Change::Overwrite { paths: vec![to.clone()], from: from.into() })
        }
        _ => Some(Vec::new()),
    }
}

fn add(command: &Command) -> Changes {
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

fn read_tree(command: &Command) -> Changes {
    let args = &command.args;
    let layers = match (args.has("-u"), args.has("--reset")) {
        (true, true) => Layers::Both,
        (true, false) if args.operands.len() == 1 && args.has("-m") => Layers::Staged,
        _ => return Some(Vec::new()),
    };
    command.unless(
        "--dry-run",
        Change::Discard(discard(args, layers, Some(args.operands.last().cloned().unwrap_or_else(head)))),
    )
}

fn checkout_index(command: &Command) -> Changes {
    let args = &command.args;
    if !args.has("--force") || args.has_any("--temp --prefix") {
        return Some(Vec::new());
    }
    let paths = match args.last_of("--all --stdin") {
        Some("--all") => vec![".".into()],
        Some(_) => command.lines(&"-".into(), args.has("-z")),
        None => args.operands.clone(),
    };
    Some(Vec::from_iter(
        (!paths.is_empty()).then(|| Change::Discard(Discard { paths, ..discard(args, Layers::Files, None) })),
    ))
}

fn stash(command: &Command) -> Changes {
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
        Some(b"pop" | b"branch") => return Some(vec![Change::Unstash]),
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
    let changes = [Change::Overlook(paths.clone()), Change::Save(Save::Files { into: Store::Stash, reach, paths })];
    Some(if args.has("--patch") { Vec::new() } else { changes.into() })
}

fn branch(command: &Command) -> Changes {
    let args = &command.args;
    let forced = args.has_any("--force -D -M -C");
    if args.has_any("--move -M --copy -C") {
        let (to, from) = args.operands.split_last()?;
        let onto = RefMove { name: prefixed("refs/heads/", to), to: Some(from.first().cloned().unwrap_or_else(head)) };
        return Some(Vec::from_iter(forced.then(|| Change::MoveRefs(vec![onto]))));
    }
    let deletes = args.has_any("--delete -D");
    if args.has_any("--set-upstream-to --unset-upstream --edit-description")
        || (deletes && (!forced || args.has("--remotes")))
    {
        return Some(Vec::new());
    }
    name_refs(args, "refs/heads/", deletes, forced)
}

fn tag(command: &Command) -> Changes {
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

fn update_ref(command: &Command) -> Changes {
    let args = &command.args;
    let value = |to: Option<&Arg>| to.filter(|to| to.bytes().iter().any(|&byte| byte != b'0')).cloned();
    let mut moves = Vec::from_iter(
        args.operands
            .first()
            .map(|name| RefMove { name: name.clone(), to: value(args.operands.get(1)).filter(|_| !args.has("-d")) }),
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
    Some(match (args.operands.first(), value(args.operands.get(if args.has("-d") { 1 } else { 2 }))) {
        (Some(name), Some(expected)) => vec![Change::IfAt { name: name.clone(), expected, changes }],
        _ => changes,
    })
}

fn reflog(command: &Command) -> Changes {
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

fn repack(command: &Command) -> Changes {
    let args = &command.args;
    let prunes = args.has("-a") && args.has("-d") && !args.has_any("-A --cruft --keep-unreachable");
    Some(Vec::from_iter(prunes.then_some(Change::Expire(Expiry::Repack))))
}

fn worktree(command: &Command) -> Changes {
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

fn submodule(command: &Command) -> Changes {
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

fn sparse_checkout(command: &Command) -> Changes {
    let args = &command.args;
    Some(match command.word(0) {
        b"list" => return None,
        b"set" | b"init" if !args.has("--no-cone") => {
            let listed = args.has("--stdin").then(|| command.lines(&"-".into(), false));
            vec![Change::Sparse(listed.unwrap_or_else(|| args.operands[1..].into()))]
        }
        _ => Vec::new(),
    })
}

fn push(command: &Command) -> Changes {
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

fn subtree(command: &Command) -> Changes {
    let [verb, remote, target] = &command.args.operands[..] else { return Some(Vec::new()) };
    let refspec = if target.bytes().contains(&b':') { target.clone() } else { prefixed("HEAD:", target) };
    Some(Vec::from_iter(
        verb.is("push")
            .then(|| Change::Push(Push { remote: Some(remote.clone()), refspecs: vec![refspec], ..Push::default() })),
    ))
}

/// A forced fetch straight into a local branch moves it, as far as we know, to what was last fetched.
fn fetch(command: &Command) -> Changes {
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

fn commit(command: &Command) -> Changes {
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
fn abort(command: &Command, marker: &'static str) -> Changes {
    let layers = if marker.ends_with("HEAD") { Layers::Staged } else { Layers::Both };
    let discard =
        Discard { step: Some(marker), submodules: Some(false), ..discard(&command.args, layers, Some(head())) };
    command.args.has_any("--abort --skip").then(|| vec![Change::Discard(discard)])
}

fn merge(commits: &[Arg]) -> Vec<Change> {
    let commits = if commits.is_empty() { vec!["@{upstream}".into()] } else { commits.to_vec() };
    let kept = commits.iter().map(|commit| Change::Save(Save::Reach(commit.clone())));
    commits.iter().cloned().map(Change::Bring).chain([Change::Merge(commits.clone())]).chain(kept).collect()
}

/// What a pull brings is known only as of the last fetch.
fn pull(command: &Command) -> Changes {
    let operands = &command.args.operands;
    let prefix = operands
        .first()
        .filter(|remote| !remote.is("."))
        .map(|remote| format!("{}/", remote.text()))
        .unwrap_or_default();
    Some(merge(&operands.iter().skip(1).map(|name| prefixed(&prefix, name)).collect::<Vec<_>>()))
}

fn rebase(command: &Command) -> Changes {
    let args = &command.args;
    let upstream = (args.operands.is_empty() && !args.has_any("--continue --quit")).then(|| Arg::from("@{upstream}"));
    let commits = args.value("--onto").into_iter().chain(&args.operands).cloned().chain(upstream);
    abort(command, "rebase-merge rebase-apply").or_else(|| Some(commits.map(Change::Bring).collect()))
}

fn config(command: &Command) -> Changes {
    let args = &command.args;
    let flagged = |names: &str| args.flags.iter().any(|flag| listed(names, &*flag.name));
    let reads = flagged("--get* --list")
        || listed("get list", command.word(0))
        || (args.operands.len() == 1 && !flagged("--unset* --remove*"));
    (!reads).then(Vec::new)
}
