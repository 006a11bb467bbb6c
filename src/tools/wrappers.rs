//! Programs that run another program, as rules/wrappers.toml describes them.

use super::{Effect, World, find, script};
use crate::call::flags::{Args, Habit, Syntax};
use crate::call::{Arg, Call, Context, Env, Input};
use crate::policy::rule::Wrapper;
use crate::text::listed;

pub fn unwrap(wrapper: &Wrapper, call: &Call, world: &dyn World) -> Vec<Effect> {
    let Some(args) = arguments(wrapper, call).filter(|args| !args.has_any("--inert --help --version")) else {
        return Vec::new();
    };
    let mut context = if wrapper.remote { call.context.elsewhere() } else { call.context.clone() };
    if let Some(dir) = args.value("--chdir") {
        context = context.within(dir);
    }
    let mut words = &args.operands[..];
    if args.has("--ignore-environment") || (wrapper.assigns && words.first().is_some_and(|word| word.is("-"))) {
        context.env = Env::default();
        words = words.strip_prefix(&["-".into()]).unwrap_or(words);
    }
    args.values("--unset").for_each(|name| context.env.set(&name.text(), None));
    while let Some((name, value)) = words.first().filter(|_| wrapper.assigns).and_then(assignment) {
        context.env.set(&name, Some(value));
        words = &words[1..];
    }

    if let Some(text) = args.value("--script") {
        vec![script(&Arg::joined(&[std::slice::from_ref(text), words].concat()), context)]
    } else if words.is_empty() && (wrapper.joins || args.has("--shell")) {
        vec![Effect::Run(Call::of("sh", [], context))]
    } else if wrapper.joins {
        vec![script(&Arg::joined(words), context)]
    } else if wrapper.appends {
        appended(words, &args, context, world)
    } else {
        // `npx prisma@6` runs prisma.
        let mut words = words.to_vec();
        if let Some(program) = words.first_mut().filter(|program| !program.bytes().contains(&b'/')) {
            *program = Arg::new(program.bytes().split(|&byte| byte == b'@').next().unwrap_or_default());
        }
        Call::new(words, context).map(Effect::Run).into_iter().collect()
    }
}

/// The wrapper's options, and as operands the command that it runs. Options may stand after each of its own words.
fn arguments(wrapper: &Wrapper, call: &Call) -> Option<Args> {
    let mut own_words = wrapper.command.split_ascii_whitespace().map(|names| names.replace('|', " "));
    own_words.next().filter(|names| listed(names, call.program()))?;
    let tables = [wrapper.options.as_str()];
    let syntax = Syntax { options: &tables, habits: &[Habit::StopsAtOperand, Habit::Abbreviates] };
    let mut args = syntax.read(call.args());
    for expected in own_words.map(Some).chain(std::iter::repeat_n(None, wrapper.skips)) {
        let Some((word, rest)) = args.operands.split_first() else { return expected.is_none().then_some(args) };
        if expected.is_some_and(|names| !listed(&names, word.bytes())) {
            return None;
        }
        let more = syntax.read(rest);
        args.flags.extend(more.flags);
        args.operands = more.operands;
    }
    Some(args)
}

fn assignment(word: &Arg) -> Option<(String, Arg)> {
    let (name, value) = word.bytes().split_at(word.bytes().iter().position(|&byte| byte == b'=')?);
    Some((String::from_utf8_lossy(name).into(), Arg::new(&value[1..])))
}

/// xargs: the command, with what stdin lists.
fn appended(words: &[Arg], args: &Args, context: Context, world: &dyn World) -> Vec<Effect> {
    let replaced = args
        .has_any("-I --replace")
        .then(|| args.value("-I").or(args.value("--replace")).cloned().unwrap_or("{}".into()));
    let whole_lines = replaced.is_some() || args.has("--null");
    let split = |text: &Arg| {
        let pieces = text.bytes().split(|byte| *byte == b'\n' || (!whole_lines && byte.is_ascii_whitespace()));
        pieces.filter(|piece| !piece.is_empty()).map(Arg::new).collect::<Vec<_>>()
    };
    let items = match &context.stdin {
        _ if args.has_any("--arg-file --delimiter") => None,
        Input::Text(text) if !text.bytes().iter().any(|byte| b"'\"\\".contains(byte)) => Some(split(text)),
        Input::Found(search) => find::printed(search, world)
            .map(|paths| if whole_lines { paths } else { paths.iter().flat_map(split).collect() }),
        _ => None,
    };
    let items = items.unwrap_or_else(|| vec![Arg::unknown()]);
    let swept = matches!(context.stdin, Input::Found(_));
    let context = Context { swept, substituted: context.stdin.clone(), stdin: Input::Nothing, ..context };
    match replaced {
        Some(mark) => find::substituted(words, &mark, &items, &context),
        None if words.is_empty() => Vec::new(),
        None => Call::new([words, &items].concat(), context).map(Effect::Run).into_iter().collect(),
    }
}
