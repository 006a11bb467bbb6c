//! Reads programs that run another program, such as sudo, env and xargs, as a `[[wrapper]]` describes them.
//!
//! An unknown option may or may not take the next word, so there can be several readings of where the command starts.
//! Each of them is judged.

use super::pattern::{self, is_one_of};
use super::{Effect, ToolWorld, declared, items, packages, run, script};
use crate::call::flags::{Args, Flag, Habit, Syntax};
use crate::call::{Arg, Call, Context, Env, InContainer, Input};
use crate::policy::rule::{Runs, Wrapper, WrapperPlace, names_program};
use crate::policy::{builtin, names};
use crate::text::listed;

/// A call that takes more steps than this to read counts as unknown.
const MOST_STEPS: usize = 256;
const MOST_BYTES_SENT_ALONG: usize = 256 << 10;
/// tmux's names for the key that ends a line.
const ENTER_KEYS: &str = "Enter KPEnter C-m C-j ^M";

/// Returns the calls or the shell text that `call` runs, if `wrapper` describes it.
pub fn effects(wrapper: &Wrapper, call: &Call, world: &dyn ToolWorld) -> Vec<Effect> {
    if !names_program(&wrapper.command, call.program()) {
        return Vec::new();
    }
    let mut effects = Vec::new();
    for words in call.args().split(|word| wrapper.chains && word.is(";")) {
        let Some(readings) = readings(wrapper, call.program(), words) else {
            return vec![Effect::Unknown("options that askfirst does not know".into())];
        };
        for (mut args, skipped) in readings {
            let settings = Vec::from_iter(args.values_of(&wrapper.settings).filter_map(as_option));
            args.flags.extend(settings);
            if let Some(tool) = builtin::tool(call.program()) {
                declared::add_variables(tool, call, &mut args);
            }
            if !wrapper.takes_several {
                effects.extend(effects_of_reading(wrapper, &args, skipped.as_ref(), call, world));
                continue;
            }
            for operand in &args.operands {
                let alone = Args { operands: vec![operand.clone()], flags: args.flags.clone(), ..Args::default() };
                effects.extend(effects_of_reading(wrapper, &alone, None, call, world));
            }
        }
    }
    effects
}

/// Returns the option that a setting such as `RemoteCommand=ls` stands for.
fn as_option(setting: &Arg) -> Option<Flag> {
    let text = setting.text();
    let (name, value) = text.trim_start().split_once(['=', ' ', '\t'])?;
    Some(Flag::with_value(&format!("--{}", name.to_lowercase()), value.trim_start_matches(['=', ' ', '\t']).into()))
}

/// Returns each way to read `words`: the wrapper's options, and as operands what it runs. `None` if there are too many.
///
/// Options may stand after each of the wrapper's own words. Each reading comes with the last of those, such as a host.
fn readings(wrapper: &Wrapper, program: &str, words: &[Arg]) -> Option<Vec<(Args, Option<Arg>)>> {
    let tool = builtin::tool(program);
    let aliases = tool.map_or("", |tool| &tool.aliases);
    let mut habits = tool.map_or(&[Habit::Abbreviates][..], declared::habits).to_vec();
    let options = [wrapper.options.as_str(), tool.map_or("", |tool| &tool.options)];
    let mut own_words: Vec<&str> = wrapper.command.split_ascii_whitespace().skip(1).collect();
    own_words.extend(std::iter::repeat_n("*", wrapper.skips));
    if !wrapper.options_anywhere {
        habits.push(Habit::StopsAtOperand);
    }
    let syntax = Syntax { options: &options, habits: &habits };
    let without_first =
        |args: &Args| if wrapper.options_anywhere { drop_operand(args) } else { read_on(args, &syntax) };

    let mut readings = Vec::new();
    let mut pending = vec![(syntax.read(words), &own_words[..], None)];
    for _ in 0..MOST_STEPS {
        let Some((args, own_words, last)) = pending.pop() else { return Some(readings) };
        if args.doubtful.contains(&0) {
            pending.push((without_first(&args), own_words, last.clone()));
        }
        let next_is = |choices: &str| args.operands.first().is_some_and(|word| is_one_of(choices, word, aliases));
        match own_words.split_first() {
            Some((choices, later)) if next_is(choices) => {
                pending.push((without_first(&args), later, args.operands.first().cloned()))
            }
            // `su -c TEXT` needs no user.
            Some((&"*", _)) if args.operands.is_empty() => readings.push((args, last)),
            Some(_) => {}
            None if wrapper.except.split_ascii_whitespace().any(next_is) => {}
            None => readings.push((args, last)),
        }
    }
    None
}

/// Returns `args` without the first operand, and with the options that follow that.
fn read_on(args: &Args, syntax: &Syntax) -> Args {
    let later = syntax.read(&args.operands[1..]);
    Args { flags: [&args.flags[..], &later.flags].concat(), ..later }
}

fn drop_operand(args: &Args) -> Args {
    let doubtful = args.doubtful.iter().filter_map(|index| index.checked_sub(1)).collect();
    Args { operands: args.operands[1..].into(), doubtful, ..args.clone() }
}

fn effects_of_reading(
    wrapper: &Wrapper,
    args: &Args,
    skipped: Option<&Arg>,
    call: &Call,
    world: &dyn ToolWorld,
) -> Vec<Effect> {
    let is_inert = |condition: &str| match condition.split_once('=') {
        Some(_) => pattern::surely_meets(args, condition),
        None => args.spelled(condition).any(|flag| flag.on && !flag.is_doubtful),
    };
    if args.surely_has("--help") || wrapper.inert.split_ascii_whitespace().any(is_inert) {
        return Vec::new();
    }
    let mut context = place(wrapper, args, &call.context);
    if wrapper.place == WrapperPlace::Container {
        context.container = skipped.and_then(|name| container(wrapper, name, args, &call.context));
    }
    // A file on stdin is one of this machine, and cannot be read from there.
    if matches!(wrapper.place, WrapperPlace::Remote | WrapperPlace::Container)
        && matches!(context.stdin, Input::File(_))
        && let Ok(bytes) = world.read(&context.stdin, &call.context)
        && bytes.len() <= MOST_BYTES_SENT_ALONG
    {
        context.stdin = Input::Text(Arg::new(bytes));
    }
    let command = apply_environment(wrapper, args, &mut context.env);
    if let Some(text) = args.values_of(&wrapper.script).next_back() {
        return vec![script(&Arg::joined(&[std::slice::from_ref(text), command].concat()), context)];
    }
    if let Some(module) = args.spelled(&wrapper.module).next() {
        return Vec::from_iter(run(module.value.iter().chain(command).cloned().collect(), context));
    }
    let is_one_text = command.len() == 1;
    let command = &Vec::from_iter(wrapper.program.split_ascii_whitespace().map(Arg::from).chain(command.to_vec()));
    if command.is_empty() && (wrapper.runs == Runs::Joined || args.spelled(&wrapper.shell).next().is_some()) {
        return vec![Effect::Run(Call::of("sh", [], context))];
    }
    match wrapper.runs {
        Runs::Nothing => Vec::new(),
        Runs::Joined => vec![script(&Arg::joined(command), context)],
        Runs::TextOrCommand if is_one_text => vec![script(&Arg::joined(command), context)],
        Runs::Command | Runs::TextOrCommand => Vec::from_iter(run(without_version(command), context)),
        Runs::Keys => vec![script(&typed(command), context)],
        Runs::Xargs => items::xargs(command, args, context, world),
        Runs::Parallel => items::parallel(command, args, context, world),
        Runs::Program => Vec::from_iter(interpreted(wrapper, args, context)),
        Runs::PackageScript | Runs::PackageScriptOrCommand | Runs::InPackage | Runs::InEachPackage => {
            packages::effects(wrapper, args, call.program(), &context, world)
        }
    }
}

/// Returns the context that the command runs in, apart from its variables.
fn place(wrapper: &Wrapper, args: &Args, outer: &Context) -> Context {
    let mut context = match wrapper.place {
        WrapperPlace::Here => outer.clone(),
        WrapperPlace::OtherDirectory => outer.at(None),
        WrapperPlace::Remote => outer.elsewhere(),
        WrapperPlace::Container => Context { is_container: outer.is_container || !outer.remote, ..outer.elsewhere() },
    };
    context.remote_mounts.extend(args.values_of(&wrapper.mounts).cloned());
    if let Some(dir) = args.values_of(&wrapper.chdir).next_back() {
        context = context.within(dir);
    }
    if args.spelled(&wrapper.moves).next().is_some() { context.at(None) } else { context }
}

/// Returns the container `name` that a call in `outer` enters, unless it may be another project's or another machine's.
fn container(wrapper: &Wrapper, name: &Arg, args: &Args, outer: &Context) -> Option<InContainer> {
    let is_service = wrapper.command.contains("compose");
    let is_chosen_otherwise = args
        .has_any("--host --context --connection --url --remote --project-name --project-directory")
        || !args
            .values("--file")
            .all(|file| listed(names::COMPOSE_FILES, file.text().trim_start_matches("./").as_bytes()))
        || outer.env.changes.keys().any(|variable| listed("DOCKER_* COMPOSE_* CONTAINER_*", variable));
    if is_chosen_otherwise || !(is_service || wrapper.command.ends_with(" exec")) {
        return None;
    }
    Some(InContainer { name: name.known()?.to_str()?.into(), is_service, dir: outer.cwd.clone()? })
}

/// Changes `env` as the wrapper's options and leading `NAME=value` operands say. Returns the operands after those.
fn apply_environment<'a>(wrapper: &Wrapper, args: &'a Args, env: &mut Env) -> &'a [Arg] {
    let mut words = args.operands.as_slice();
    let starts_with_dash = wrapper.assigns && words.first().is_some_and(|word| word.is("-"));
    if starts_with_dash {
        words = &words[1..];
    }
    if starts_with_dash || args.spelled(&wrapper.clears).next().is_some() {
        *env = Env::default();
    }
    for name in args.values_of(&wrapper.unsets) {
        env.set(&name.text(), None);
    }
    for name in wrapper.sets.split_ascii_whitespace() {
        env.set(name, Some(Arg::unknown()));
    }
    if args.values_of("--env-file --env-file-if-exists").any(|file| !listed(names::VARIABLE_FILES, file.bytes())) {
        env.set("DATABASE_URL", Some(Arg::unknown()));
    }
    for setting in args.values_of(&wrapper.env) {
        if let Some((name, value)) = setting.text().split_once('=') {
            env.set(name, Some(value.into()));
        }
    }
    while wrapper.assigns
        && let [word, rest @ ..] = words
        && let Some(equals) = word.bytes().iter().position(|&byte| byte == b'=')
    {
        let name = String::from_utf8_lossy(&word.bytes()[..equals]);
        env.set(&name, Some(Arg::new(&word.bytes()[equals + 1..])));
        words = rest;
    }
    words
}

/// Returns `command` without a version after its program, since `npx prisma@6` runs prisma.
fn without_version(command: &[Arg]) -> Vec<Arg> {
    let mut command = command.to_vec();
    if let Some(program) = command.first_mut()
        && !program.bytes().contains(&b'/')
    {
        *program = Arg::new(program.bytes().split(|&byte| byte == b'@').next().unwrap_or_default());
    }
    command
}

/// Returns the text that pressing `keys` types.
fn typed(keys: &[Arg]) -> Arg {
    let text_of = |key: &Arg| match key.bytes() {
        name if listed(ENTER_KEYS, name) => "\n".into(),
        b"Space" | b"C-c" | b"C-u" | b"Escape" => " ".into(),
        _ => key.clone(),
    };
    Arg::new(keys.iter().flat_map(|key| text_of(key).bytes().to_vec()).collect::<Vec<_>>())
}

/// Returns what an interpreter runs, if that is a download, or a file, which may have rules.
fn interpreted(wrapper: &Wrapper, args: &Args, context: Context) -> Option<Effect> {
    let source = match (args.spelled(&wrapper.code).next(), args.operands.first()) {
        (Some(code), _) => Input::of_script(code.value.as_ref().or(args.operands.first())?, &context.substituted),
        (None, Some(file)) if !file.is("-") && args.separator != Some(0) => Input::of_file(file, &context),
        (None, _) => context.stdin.clone(),
    };
    match source {
        Input::Download(_) => Some(Effect::Script { source, parameters: Vec::new(), context }),
        _ if args.spelled(&wrapper.code).next().is_some() => None,
        _ => run(without_version(&args.operands), context),
    }
}
