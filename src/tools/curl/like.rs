//! Reads wget and HTTPie, by writing the curl command that would send the same requests.

use crate::call::flags::Args;
use crate::call::{Arg, Call, Unreadable};
use crate::failure::Result;
use crate::text::listed;
use crate::tools::{Effect, ToolWorld, input};

/// wget's options that bear on a request, each with curl's option and the text before its value.
const WGET_OPTIONS: [(&str, &str, &str); 6] = [
    ("--method", "--request", ""),
    ("--header", "--header", ""),
    ("--post-data", "--data-raw", ""),
    ("--body-data", "--data-raw", ""),
    ("--post-file", "--data-binary", "@"),
    ("--body-file", "--data-binary", "@"),
];
/// What may stand between the name and the value in an item of HTTPie. Of two at one place, the earlier here counts.
const SEPARATORS: [&str; 10] = [":=@", "==@", "=@", ":@", ":=", "==", "=", "@", ":", ";"];

fn effects_of_curl(call: &Call, words: Vec<Arg>, world: &dyn ToolWorld) -> Result<Vec<Effect>> {
    let words = ["-q".into(), "--globoff".into()].into_iter().chain(words);
    Ok(super::read(&Call::of("curl", words, call.context.clone()), world)?.effects)
}

fn prefixed(start: &str, value: &[u8]) -> Arg {
    Arg::new([start.as_bytes(), value].concat())
}

/// Returns the requests of a call of wget that do more than read.
pub fn wget(call: &Call, args: &Args, world: &dyn ToolWorld) -> Result<Vec<Effect>> {
    let mut words = Vec::new();
    for flag in &args.flags {
        let Some(value) = &flag.value else { continue };
        // `-e post_data=x` sets the same as `--post-data=x`.
        let setting = if flag.name == "--execute" {
            value.text().into_owned()
        } else {
            format!("{}={}", flag.name, value.text())
        };
        let Some((name, value)) = setting.split_once('=') else { continue };
        let letters = |name: &str| name.replace(['-', '_', ' '], "").to_lowercase();
        if let Some((_, option, start)) = WGET_OPTIONS.iter().find(|(known, ..)| letters(known) == letters(name)) {
            let value = if *option == "--request" { value.trim().to_uppercase() } else { value.into() };
            words.extend([option.into(), prefixed(start, value.as_bytes())]);
        }
    }
    if words.is_empty() {
        return Ok(Vec::new());
    }
    if args.has("--no-proxy") {
        words.extend(["--noproxy".into(), "*".into()]);
    }
    let mut urls = args.operands.clone();
    for path in args.values("--input-file") {
        match world.read(&input(path, &call.context), &call.context) {
            Ok(text) => urls.extend(String::from_utf8_lossy(&text).split_whitespace().map(Arg::from)),
            Err(_) => urls.push(Arg::unknown()),
        }
    }
    words.extend(urls.into_iter().flat_map(|url| ["--url".into(), url]));
    effects_of_curl(call, words, world)
}

/// Returns the request of a call of HTTPie, if it does more than read.
pub fn httpie(call: &Call, args: &Args, world: &dyn ToolWorld) -> Result<Vec<Effect>> {
    let mut effects = Vec::new();
    for start in 0..args.operands.len() {
        effects.extend(httpie_request(call, args, &args.operands[start..], world)?);
        // The request may also start after the value of an unknown option.
        if !effects.is_empty() || !args.doubtful.contains(&start) {
            break;
        }
    }
    Ok(effects)
}

/// `operands` are an optional method, the URL, and items.
fn httpie_request(call: &Call, args: &Args, mut operands: &[Arg], world: &dyn ToolWorld) -> Result<Vec<Effect>> {
    let mut words = Vec::new();
    // A word of only letters is the method, unless it is the only one, or a host that an item follows.
    if let [method, next, ..] = operands
        && (*method == Arg::unknown() || method.bytes().iter().all(u8::is_ascii_alphabetic))
        && !(method.is("localhost") || method.known().is_none() && !listed("*://* :*", next.bytes()))
    {
        words.extend(["--request".into(), method.text().to_uppercase().into()]);
        operands = &operands[1..];
    }
    let Some((url, items)) = operands.split_first() else { return Ok(Vec::new()) };
    let url = match url.bytes() {
        [b':', b'/', b'/', rest @ ..] => Arg::new(rest),
        [b':', b'/', ..] | [b':'] => prefixed("localhost", &url.bytes()[1..]),
        [b':', next, ..] if *next != b':' => prefixed("localhost", url.bytes()),
        _ => url.clone(),
    };
    let scheme = if call.program().ends_with('s') { "https" } else { "http" };
    words.extend(["--proto-default".into(), scheme.into(), "--url".into(), url]);
    words.extend(words_for_items(items));
    for proxy in args.values("--proxy") {
        words.extend(["--proxy".into(), proxy.text().split_once(':').unwrap_or_default().1.into()]);
    }
    if let Some(raw) = args.value("--raw") {
        words.extend(["--data-raw".into(), raw.clone()]);
    } else if !args.has("--ignore-stdin") {
        let stdin = &call.context.stdin;
        match world.read(stdin, &call.context) {
            Ok(body) if body.is_empty() => {}
            Err(Unreadable::Terminal) => {}
            _ => words.extend(["--data-binary".into(), "@-".into()]),
        }
    }
    effects_of_curl(call, words, world)
}

/// Returns curl's options for HTTPie's `items`. The fields become one JSON object.
fn words_for_items(items: &[Arg]) -> Vec<Arg> {
    let mut words = Vec::new();
    let mut fields = serde_json::Map::new();
    for item in items {
        let text = item.text();
        let found = SEPARATORS.iter().filter_map(|separator| Some((text.find(separator)?, *separator)));
        let (at, separator) = found.min_by_key(|(at, _)| *at).unwrap_or((text.len(), ""));
        let (name, value) = (&text[..at], &text[at + separator.len()..]);
        match separator {
            ":" | ":@" | ";" => words.extend(["--header".into(), item.clone()]),
            "==" | "==@" => words.extend(["--url-query".into(), format!("{name}={value}").into()]),
            "=" => drop(fields.insert(name.into(), value.into())),
            ":=" => drop(fields.insert(name.into(), serde_json::from_str(value).unwrap_or_default())),
            // An item without a separator is a mistake, unless a part of it is unknown.
            "" if item.known().is_some() => {}
            "" => words.extend(["--data-raw".into(), item.clone()]),
            _ => words.extend(["--data-binary".into(), prefixed("@", value.as_bytes())]),
        }
    }
    if !fields.is_empty() {
        words.extend(["--json".into(), serde_json::Value::Object(fields).to_string().into()]);
    }
    words
}
