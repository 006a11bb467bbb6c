//! Finds the reader of a subcommand in a table, and turns its outcome into effects.

use super::options::*;
use super::reader::{GitCommand, ReadingOutcome};
use super::{At, GitChange, InSubmodule, checkout, expiry, files, history, refs, remotes, stash};
use crate::call::flags::{Args, Habit, Syntax};
use crate::call::{Arg, Call, Context};
use crate::text::listed;
use crate::tools::writers::{Way, patch};
use crate::tools::{Effect, Reading, ToolWorld, run, script};

type GitReader = fn(&GitCommand) -> ReadingOutcome;

/// Each row has the names of a subcommand, the tables of its options, and its reader.
const COMMANDS: &[(&str, &[&str], GitReader)] = &[
    ("reset", &[RESET, PATHS], checkout::reset),
    ("checkout", &[CHECKOUT, PATHS], checkout::checkout),
    ("switch", &[SWITCH], checkout::switch),
    ("restore", &[RESTORE, PATHS], checkout::restore),
    ("clean", &[CLEAN], files::clean),
    ("rm", &[RM, PATHS], files::rm),
    ("mv", &[MV], files::mv),
    ("add stage", &[ADD, PATHS], files::add),
    ("read-tree", &[READ_TREE], checkout::read_tree),
    ("checkout-index", &[CHECKOUT_INDEX], checkout::checkout_index),
    ("stash", &[STASH, PATHS], stash::stash),
    ("branch", &[BRANCH], refs::branch),
    ("tag", &[TAG], refs::tag),
    ("update-ref", &[UPDATE_REF], refs::update_ref),
    ("reflog", &[REFLOG], expiry::reflog),
    ("gc", &[GC], expiry::gc),
    ("prune", &[PRUNE], expiry::prune),
    ("repack", &[REPACK], expiry::repack),
    ("filter-branch filter-repo", &[], history::filter),
    ("worktree", &[WORKTREE], files::worktree),
    ("submodule", &[SUBMODULE], files::submodule),
    ("refs", &[REFS], refs::refs),
    ("sparse-checkout", &[SPARSE_CHECKOUT], files::sparse_checkout),
    ("push send-pack", &[PUSH], remotes::push),
    ("subtree", &[SUBTREE], remotes::subtree),
    ("for-each-repo", &[FOR_EACH_REPO], |_| ReadingOutcome::OtherChange),
    ("fetch", &[FETCH], remotes::fetch),
    ("commit", &[COMMIT, PATHS], history::commit),
    ("merge", &[MERGE, MERGING], history::merge),
    ("pull", &[PULL, MERGING], history::pull),
    ("rebase", &[REBASE, MERGING], history::rebase),
    ("cherry-pick", &[PICK, MERGING], history::cherry_pick),
    ("revert", &[PICK, MERGING], history::revert),
    ("am", &[MERGING], history::am),
    ("apply", &[APPLY], history::apply),
    ("bisect", &[BISECT], history::bisect),
    ("remote", &[], remotes::remote),
    ("config", &[CONFIG], config),
];

/// Reads the subcommand `name` with the arguments `words`. Returns `None` if it is not one that we read.
pub fn read(name: &str, words: &[Arg], at: &At, world: &dyn ToolWorld) -> Option<Reading> {
    if listed(READS, name) {
        return Some(Reading::new(output(name, words, at), arguments(name, words, &[])));
    }
    let (_, tables, reader) = COMMANDS.iter().find(|(names, ..)| listed(names, name))?;
    let with_name = arguments(name, words, tables);
    if let Some(effects) = nested_command(name, words, at, world) {
        return Some(Reading::new(effects, with_name));
    }
    let args = without_name(with_name.clone());
    if args.has_any("-h --help") {
        return Some(Reading::default());
    }
    let mut effects = Vec::new();
    if name == "rebase" {
        effects.extend(args.values("--exec").map(|text| script(text, at.script_context(world))));
    }
    if name == "apply" && history::applies_to_files(&args) {
        effects.push(patch::applied_by_git(&args, &at.context, world));
    }
    effects.extend(effects_of(reader(&GitCommand { args, at, world }), at));
    Some(Reading::new(effects, with_name))
}

/// Returns the write to the file that the subcommand `name` is told to put its result in, if there is one.
pub fn output(name: &str, words: &[Arg], at: &At) -> Vec<Effect> {
    let path = match OUTPUTS.iter().find(|(names, _)| listed(names, name)) {
        Some((_, table)) => Syntax { options: &[table], habits: &[] }.read(words).value("--output").cloned(),
        None if name == "bundle" => match arguments(name, words, &[]).operands.as_slice() {
            [_, verb, file, ..] if verb.is("create") && !file.is("-") => Some(file.clone()),
            _ => None,
        },
        None => None,
    };
    Vec::from_iter(path.map(|path| Way::Replace.to([at.context.absolute(&path)])))
}

/// Returns a subcommand's arguments, with its name as the first operand.
pub fn arguments(name: &str, words: &[Arg], tables: &[&'static str]) -> Args {
    let tables = [tables, &[COMMON]].concat();
    let mut with_name = vec![Arg::from(name)];
    for word in words {
        // Unlike `--`, this does not say that paths follow, so it is read as a switch that changes nothing.
        with_name.push(if word.is("--end-of-options") { "-q".into() } else { word.clone() });
    }
    Syntax { options: &tables, habits: &[Habit::Abbreviates, Habit::Negates] }.read(&with_name)
}

fn without_name(mut args: Args) -> Args {
    args.operands.remove(0);
    args.separator = args.separator.map(|position| position - 1);
    args
}

fn effects_of(outcome: ReadingOutcome, at: &At) -> Vec<Effect> {
    match outcome {
        ReadingOutcome::NoChange => Vec::new(),
        ReadingOutcome::OtherChange => vec![Effect::Change],
        ReadingOutcome::Changes(changes) => {
            let mut effects: Vec<Effect> = changes.into_iter().map(|change| Effect::Git(at.clone(), change)).collect();
            effects.push(Effect::Change);
            effects
        }
    }
}

/// Returns the effects of a subcommand whose last words are another command, and so are not read as git's options.
fn nested_command(name: &str, words: &[Arg], at: &At, world: &dyn ToolWorld) -> Option<Vec<Effect>> {
    match name {
        "bisect" => {
            let command = words_after("run", words)?;
            let mut effects = Vec::from_iter(run(command.into(), at.script_context(world)));
            effects.extend(effects_of(
                ReadingOutcome::of(GitChange::Bisect { verb: "run".into(), revisions: Vec::new() }),
                at,
            ));
            Some(effects)
        }
        "for-each-repo" => {
            let args = Syntax { options: &[FOR_EACH_REPO], habits: &[Habit::StopsAtOperand] }.read(words);
            let in_unknown_repo = Context { cwd: None, ..at.context.clone() };
            Some(vec![Effect::Run(Call::of("git", args.operands, in_unknown_repo)), Effect::Change])
        }
        "submodule" => {
            let rest = words_after("foreach", words)?;
            let args = Syntax { options: &[SUBMODULE], habits: &[Habit::StopsAtOperand] }.read(rest);
            let depth = super::Depth::of(&args);
            let change = GitChange::Submodules { paths: Vec::new(), depth, action: InSubmodule::Run(args.operands) };
            Some(effects_of(ReadingOutcome::of(change), at))
        }
        _ => None,
    }
}

fn words_after<'a>(marker: &str, words: &'a [Arg]) -> Option<&'a [Arg]> {
    let position = words.iter().position(|word| word.is(marker))?;
    Some(&words[position + 1..])
}

fn config(command: &GitCommand) -> ReadingOutcome {
    let args = &command.args;
    let has_option = |patterns: &str| args.flags.iter().any(|flag| listed(patterns, &*flag.name));
    let reads = has_option("--get* --list")
        || listed("get list", command.verb())
        || (args.operands.len() == 1 && !has_option("--unset* --remove*"));
    if reads { ReadingOutcome::NoChange } else { ReadingOutcome::OtherChange }
}
