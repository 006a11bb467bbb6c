//! Programs that are only data: read by their table, and matched against rules.

use super::curl::address::{Address, is_loopback};
use super::{Effect, Reading, World, graphql, sql};
use crate::call::flags::{Args, Flag, Habit, Syntax};
use crate::call::{Arg, Call, Context, Input, Unread};
use crate::policy::builtin;
use crate::policy::rule::{Language, Rule, Tool, Writer, programs};
use crate::text::{listed, matches, matches_any};

pub fn read(call: &Call, described: Option<&Tool>, world: &dyn World) -> Reading {
    // A policy may describe a new program. It may not change how a known one is read.
    let Some(tool) = builtin::tool(call.program()).or(described) else {
        return Reading::new(Vec::new(), Syntax { options: &[], habits: &[Habit::Pflag] }.read(call.args()));
    };
    let mut args = read_with(tool, "", call.args());
    if let Some(more) = args.operands.first().and_then(|word| tool.subcommands.get(&*word.text())) {
        args = read_with(tool, more, call.args());
    }
    for (variable, name) in &tool.variables {
        let value = call.context.env.filled(variable).map(Some);
        args.flags.splice(
            ..0,
            value.map(|value| Flag { name: name.into(), spellings: String::new(), value, on: true, after: 0 }),
        );
    }
    let mut reading = Reading::default();
    match tool.language {
        _ if args.has("--help") || (args.has("--version") && args.operands.is_empty()) => return reading,
        Some(language @ (Language::Postgres | Language::Mysql)) => {
            reading.effects = sql::effects(language, &args, &call.context, world)
        }
        Some(Language::GithubApi) => reading.effects.extend(github_api(&args, call, world)),
        Some(Language::Lines) if args.operands.is_empty() => {
            let stdin = &call.context.stdin;
            let text = world.read(stdin, &call.context).unwrap_or_else(|cause| {
                // On a terminal a person types, and we see none of it.
                if *stdin != Input::Ours || cause == Unread::TooLong {
                    reading.effects.push(super::unread(stdin, cause));
                }
                Vec::new()
            });
            let words = |line: &str| line.split_whitespace().map(Arg::from).collect();
            reading.commands.extend(
                String::from_utf8_lossy(&text).lines().map(|line| Args { operands: words(line), ..args.clone() }),
            );
        }
        _ => {}
    }
    reading.commands.push(args);
    if tool.ignores_case {
        let words = reading.commands.iter_mut().flat_map(|args| args.operands.iter_mut().take(2));
        words.for_each(|word| *word = Arg::new(word.bytes().to_ascii_lowercase()));
    }
    reading
}

fn read_with(tool: &Tool, more: &str, words: &[Arg]) -> Args {
    let habits: &[Habit] =
        if tool.abbreviates { &[Habit::Negates, Habit::Abbreviates] } else { &[Habit::Negates, Habit::Pflag] };
    Syntax { options: &[more, &tool.options], habits }.read(words)
}

/// Whether every host that a database client is given is this machine. With none, it uses a local socket.
pub fn host_is_local(args: &Args, context: &Context) -> bool {
    let addresses = args.operands.iter().chain(args.values("--dbname")).chain(args.values("--url")).map(Arg::text);
    let mut hosts: Vec<String> = args.value("--host").map(|host| host.text().into()).into_iter().collect();
    for address in addresses {
        let settings = address.split([' ', '?', '&']).filter_map(|setting| setting.split_once('='));
        hosts.extend(
            settings.filter(|setting| listed("host hostaddr service", setting.0)).map(|setting| setting.1.to_owned()),
        );
        hosts.extend(
            (address.contains("://") || address.starts_with('\0')).then(|| Address::parse(&address, None).host),
        );
    }
    !context.remote
        && !args.has("--service")
        && hosts.iter().all(|host| host.is_empty() || host.starts_with('/') || is_loopback(host))
}

/// `gh api` posts as soon as it has a field to send.
fn github_api(args: &Args, call: &Call, world: &dyn World) -> Option<Effect> {
    let path = args.operands.strip_prefix(&["api".into()])?.first()?;
    let implied = if args.has_any("--field --raw-field --input") { "POST" } else { "GET" };
    let method = args.value("--method").map_or(implied.into(), |method| method.display().to_uppercase());
    let read =
        |path: &[u8]| world.read(&super::input(&Arg::new(path), &call.context), &call.context).unwrap_or_default();
    let mut fields = args.values("--field").chain(args.values("--raw-field"));
    let is_query = match fields.find_map(|field| field.bytes().strip_prefix(b"query=")) {
        _ if !path.text().ends_with("graphql") => false,
        Some([b'@', file @ ..]) => graphql::is_query(&String::from_utf8_lossy(&read(file))),
        Some(text) => graphql::is_query(&String::from_utf8_lossy(text)),
        None => args.value("--input").is_some_and(|file| graphql::body_is_query(&read(file.bytes()), false)),
    };
    (!listed("GET HEAD OPTIONS", &method) && !is_query)
        .then(|| Effect::ApiWrite(format!("{method} {}", path.display())))
}

/// The operands after the rule's command, if the rule applies.
pub fn applies<'a>(rule: &Rule, program: &str, args: &'a Args) -> Option<&'a [Arg]> {
    let mut named = rule.command.iter().filter(|command| programs(command).any(|name| name == program));
    let rest = named
        .find_map(|command| after(&command.split_ascii_whitespace().skip(1).collect::<Vec<_>>(), &args.operands))?;
    let has_operand = |operand: &Arg| operand.known().is_none() || matches_any(&rule.operands, operand.bytes());
    let applies = (rule.flags.is_empty() || rule.flags.iter().any(|flag| holds(flag, args)))
        && (rule.operands.is_empty() || rest.iter().any(has_operand))
        && !rule.unless.iter().any(|condition| holds(condition, args))
        && !args.has("--help");
    applies.then_some(rest)
}

/// Each word of a pattern is choices joined by `|`, with `*` for any text. `**` is any number of words.
fn after<'a>(pattern: &[&str], words: &'a [Arg]) -> Option<&'a [Arg]> {
    match (pattern, words) {
        ([], _) => Some(words),
        (["**", rest @ ..], _) => (0..words.len().min(8)).find_map(|skipped| after(rest, &words[skipped..])),
        ([choices, rest @ ..], [word, more @ ..]) => {
            let fits = *word == Arg::unknown() || choices.split('|').any(|choice| matches(choice, word.bytes()));
            after(rest, more).filter(|_| fits)
        }
        _ => None,
    }
}

/// `--flag`, `--flag=pattern`, or a pattern for an operand.
fn holds(condition: &str, args: &Args) -> bool {
    if !condition.starts_with('-') {
        return args.operands.iter().any(|operand| matches(condition, operand.bytes()));
    }
    let (spelling, pattern) =
        condition.split_once('=').map_or((condition, None), |(spelling, pattern)| (spelling, Some(pattern)));
    let mut flags = args.flags.iter().filter(|flag| flag.is_spelled(spelling));
    match pattern {
        Some(pattern) => flags.any(|flag| flag.value.as_ref().is_some_and(|value| matches(pattern, value.bytes()))),
        None => {
            flags.next_back().is_some_and(|flag| flag.on && !flag.value.as_ref().is_some_and(|value| value.is("none")))
        }
    }
}

/// The files that a writer is given to write.
pub fn writes(writer: &Writer, call: &Call) -> Vec<Effect> {
    let args = Syntax { options: &[&writer.options], habits: &[Habit::Abbreviates] }.read(call.args());
    if !programs(&writer.command).any(|name| name == call.program())
        || !(writer.flags.is_empty() || args.has_any(&writer.flags))
    {
        return Vec::new();
    }
    let write = |path: Arg| Effect::Write { path, truncates: false };
    if !writer.copies && !writer.moves {
        let paths = args.operands.iter().filter_map(|operand| operand.bytes().strip_prefix(writer.prefix.as_bytes()));
        return paths.map(|path| write(Arg::new(path))).collect();
    }
    let given = args.value("--target-directory").map(|to| (to, &args.operands[..]));
    let Some((to, sources)) = given.or_else(|| args.operands.split_last()) else { return Vec::new() };
    let inside = sources.iter().map(|from| write(Arg::new([to.bytes(), b"/", from.basename()].concat())));
    let moves = sources.iter().filter(|_| writer.moves).map(|from| Effect::Move { from: from.clone(), to: to.clone() });
    inside.chain(moves).chain([write(to.clone())]).collect()
}
