//! kubectl: the verb, after the user's kuberc, and what it does to the cluster.

mod kuberc;
pub mod options;

use super::shells::{self, Source};
use super::{Effect, Reading, World};
use crate::call::flags::{Args, Habit, Syntax};
use crate::call::{Arg, Call, Input};
use crate::failure::Result;
use crate::policy::names;
use crate::text::listed;

const SYNTAX: Syntax = Syntax { options: &[options::GLOBAL, options::VERBS], habits: &[Habit::Pflag] };

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Read,
    Edit,
    Delete,
    /// Stops activity.
    Protect,
    /// The way back from a protective act.
    Resume,
    Exec,
    Shell,
    Copy,
    /// Changes the kubeconfig.
    Configure,
}

/// The first entry whose words fit decides. A verb that is missing here is a plugin.
const VERBS: &[(&str, &str, Kind)] = &[
    ("rollout", "status history", Kind::Read),
    ("rollout", "pause", Kind::Protect),
    ("rollout", "resume", Kind::Resume),
    ("apply", "view-last-applied", Kind::Read),
    ("auth", "reconcile", Kind::Edit),
    ("create", "token", Kind::Read),
    ("config", "use* set* unset delete-* rename-*", Kind::Configure),
    ("rollout set certificate", "*", Kind::Edit),
    ("cordon", "", Kind::Protect),
    ("uncordon", "", Kind::Resume),
    ("delete", "", Kind::Delete),
    ("exec", "", Kind::Exec),
    ("cp", "", Kind::Copy),
    (
        "apply create replace patch edit scale autoscale expose run label annotate taint drain debug attach",
        "",
        Kind::Edit,
    ),
    (
        "get describe logs top explain diff wait events auth config cluster-info api-* version port-forward proxy",
        "",
        Kind::Read,
    ),
    ("kustomize completion options plugin help rollout set certificate alpha kuberc", "", Kind::Read),
];

#[derive(Debug)]
pub struct Change {
    pub kind: Kind,
    /// One word, or two as in `rollout restart`.
    pub verb: String,
    /// The operands after the verb.
    pub objects: Vec<Arg>,
    pub args: Args,
}

/// Where the verb stands. Before it, kubectl lets any option that it does not know as a switch swallow a word.
fn verb_position(words: &[Arg]) -> Option<usize> {
    let global = Syntax { options: &[options::GLOBAL], habits: &[] };
    let mut index = 0;
    loop {
        let word = words.get(index).filter(|word| !word.is("--"))?;
        if !word.bytes().starts_with(b"-") && !word.bytes().is_empty() {
            return Some(index);
        }
        let stands_alone =
            !word.bytes().contains(&b'=') && (word.bytes().starts_with(b"--") || word.bytes().len() == 2);
        index += 1 + usize::from(stands_alone && global.takes_value(&word.text().replace('_', "-")) != Some(false));
    }
}

pub fn read(call: &Call, world: &dyn World) -> Result<Reading> {
    let mut words = call.args().to_vec();
    let Some(position) = verb_position(&words) else { return Ok(Reading::default()) };
    let verb = words.remove(position);
    let is_builtin = VERBS.iter().any(|entry| listed(entry.0, verb.bytes()));
    words.insert(0, verb);
    if matches!(lookup(&SYNTAX.read(&words)), Some((_, Kind::Read))) {
        return Ok(Reading::new(Vec::new(), SYNTAX.read(&words)));
    }
    let args = kuberc::apply(words, is_builtin, &call.context, world)?;
    let effects = match lookup(&args) {
        _ if args.has("--help") => return Ok(Reading::default()),
        None if args.operands[0].known().is_none() => vec![Effect::Unknown(args.operands[0].clone())],
        None => vec![Effect::Change],
        Some((length, kind)) => effects(call, &args, length, kind),
    };
    Ok(Reading::new(effects, args))
}

/// How many words the verb has, and its kind.
fn lookup(args: &Args) -> Option<(usize, Kind)> {
    let second = |words: &str| words.is_empty() || args.operands.get(1).is_some_and(|word| listed(words, word.bytes()));
    let entry = VERBS.iter().find(|entry| listed(entry.0, args.operands[0].bytes()) && second(entry.1))?;
    Some((1 + usize::from(!entry.1.is_empty()), entry.2))
}

fn effects(call: &Call, args: &Args, length: usize, kind: Kind) -> Vec<Effect> {
    let (own, command) = args.split();
    let (verb, objects) = (if kind == Kind::Exec { own } else { &args.operands }).split_at(length);
    let change = |kind| {
        Effect::Cluster(Change { kind, verb: Arg::joined(verb).display(), objects: objects.into(), args: args.clone() })
    };
    // `--raw` sends its request as it is, whatever `--dry-run` says.
    let is_dry = args.has("--dry-run")
        && !args.has("--raw")
        && args
            .value("--dry-run")
            .is_none_or(|mode| listed("client server true True TRUE t T 1 unchanged", mode.bytes()));
    let only_lists = args.has("--list")
        && objects.iter().all(|object| !object.bytes().contains(&b'=') && !object.bytes().ends_with(b"-"));
    match kind {
        Kind::Exec => {
            // Old versions take the command without `--`.
            let command = if args.separator.is_some() { command } else { objects.get(1..).unwrap_or_default() };
            let mut context = call.context.elsewhere();
            if !args.has("--stdin") {
                context.stdin = Input::Nothing;
            }
            let Some(inner) = Call::new(command.into(), context) else { return Vec::new() };
            let shell = command.iter().take(3).position(|word| listed(names::SHELLS, word.basename()));
            let shell = shell.filter(|&at| at == 0 || listed("env busybox sudo", inner.program()));
            let is_open = shell
                .is_some_and(|at| matches!(shells::source(&command[at + 1..]), Source::Stdin(_) | Source::File(_)));
            vec![if is_open { change(Kind::Shell) } else { Effect::Change }, Effect::Run(inner)]
        }
        Kind::Copy => match objects {
            [_, to] if !to.bytes().contains(&b':') && to.known().is_some() => {
                vec![Effect::Write { path: to.clone(), truncates: true }]
            }
            _ => vec![change(Kind::Edit)],
        },
        Kind::Read => Vec::new(),
        Kind::Configure => vec![Effect::Change],
        _ if is_dry || only_lists || args.has("--local") => Vec::new(),
        _ if verb[0].is("attach") => Vec::from_iter(args.has("--stdin").then(|| change(Kind::Shell))),
        kind => vec![change(kind)],
    }
}
