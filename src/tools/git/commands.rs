//! The table of git's subcommands, and what their readers share.

use super::files::*;
use super::history::*;
use super::options::*;
use super::refs::*;
use super::{At, Change, Discard, InSubmodule, Overwrites};
use crate::call::flags::{Args, Habit, Syntax};
use crate::call::{Arg, Call, Context};
use crate::text::listed;
use crate::tools::{Effect, Reading, World, input, script};

/// `None` where the command only reads.
pub type Changes = Option<Vec<Change>>;

pub struct Command<'a> {
    pub args: Args,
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
    ("gc", &[GC], gc),
    ("prune", &[PRUNE], prune),
    ("repack", &[REPACK], repack),
    ("filter-branch filter-repo", &[], |command| command.unless("--analyze --dry-run --version", Change::Filter)),
    ("worktree", &[WORKTREE], worktree),
    ("submodule", &[SUBMODULE], submodule),
    ("refs", &[REFS], refs),
    ("sparse-checkout", &[SPARSE_CHECKOUT], sparse_checkout),
    ("push send-pack", &[PUSH], push),
    ("subtree", &["-P|--prefix= -m|--message= -b|--branch="], subtree),
    ("for-each-repo", &["--config="], |_| Some(Vec::new())),
    ("fetch", &[FETCH], fetch),
    ("commit", &[COMMIT, PATHS], commit),
    ("merge", &[MERGE, MERGING], merge),
    ("pull", &[PULL, MERGING], pull),
    ("rebase", &[REBASE, MERGING], rebase),
    ("cherry-pick", &[PICK, MERGING], cherry_pick),
    ("revert", &[PICK, MERGING], revert),
    ("am", &[MERGING], am),
    ("apply", &[APPLY], apply),
    ("bisect", &[BISECT], bisect),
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
            effects.extend(Call::new(command.into(), at.for_scripts(world)).map(Effect::Run));
            Some(vec![Change::Bisect { verb: "run".into(), revisions: Vec::new() }])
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
            effects.extend(
                args.values("--exec").filter(|_| name == "rebase").map(|text| script(text, at.for_scripts(world))),
            );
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
pub fn arguments(name: &str, words: &[Arg], tables: &[&'static str]) -> Args {
    let tables = [tables, &[COMMON]].concat();
    let words: Vec<Arg> = std::iter::once(name.into())
        .chain(words.iter().map(|word| if word.is("--end-of-options") { Arg::from("-q") } else { word.clone() }))
        .collect();
    Syntax { options: &tables, habits: &[Habit::Abbreviates, Habit::Negates] }.read(&words)
}

impl Command<'_> {
    pub fn word(&self, index: usize) -> &[u8] {
        self.args.operands.get(index).map_or(b"", Arg::bytes)
    }

    pub fn unless(&self, flags: &str, change: Change) -> Changes {
        (!self.args.has_any(flags)).then(|| vec![change])
    }

    /// The lines of a file, or of stdin. One unknown line where they cannot be read.
    pub fn lines(&self, path: &Arg, nul: bool) -> Vec<Arg> {
        let context = &self.at.context;
        let Ok(text) = self.world.read(&input(path, context), context) else { return vec![Arg::unknown()] };
        let lines = text.split(|&byte| byte == if nul { 0 } else { b'\n' }).filter(|line| !line.is_empty());
        let unquoted = |line: &[u8]| match line.strip_suffix(b"\r").unwrap_or(line) {
            [b'"', inner @ .., b'"'] if !nul => Arg::new(crate::text::unescape(inner)),
            line => Arg::new(line),
        };
        lines.map(unquoted).collect()
    }

    /// `given`, and the paths that `--pathspec-from-file` adds.
    pub fn paths(&self, given: &[Arg]) -> Vec<Arg> {
        let listed =
            self.args.value("--pathspec-from-file").map(|file| self.lines(file, self.args.has("--pathspec-file-nul")));
        [given, &listed.unwrap_or_default()].concat()
    }
}

pub fn head() -> Arg {
    "HEAD".into()
}

pub fn prefixed(prefix: &str, name: &Arg) -> Arg {
    Arg::new([prefix.as_bytes(), name.bytes()].concat())
}

pub fn discard(args: &Args, overwrites: Overwrites, source: Option<Arg>) -> Discard {
    Discard {
        overwrites,
        source,
        reaches_skipped: args.has("--ignore-skip-worktree-bits"),
        submodules: args.switch("--recurse-submodules"),
        ..Discard::default()
    }
}

fn config(command: &Command) -> Changes {
    let args = &command.args;
    let flagged = |names: &str| args.flags.iter().any(|flag| listed(names, &*flag.name));
    let reads = flagged("--get* --list")
        || listed("get list", command.word(0))
        || (args.operands.len() == 1 && !flagged("--unset* --remove*"));
    (!reads).then(Vec::new)
}
