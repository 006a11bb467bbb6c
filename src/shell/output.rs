//! What a command prints, as far as that is known without running it.

use std::path::Path;

use crate::call::flags::Syntax;
use crate::call::{Arg, Call, Context, HOLE, Input};
use crate::policy::names;
use crate::text::{listed, unescape};

/// Longer text is of no use as a script or a list of operands.
const MOST_TEXT: usize = super::MOST_BYTES;

const LOCATES_GIT: [&str; 2] = ["GIT_DIR", "GIT_WORK_TREE"];

pub fn of(call: &Call, world: &dyn super::World) -> Input {
    let (args, context) = (call.args(), &call.context);
    let line = |text: &[u8]| Input::Text(Arg::new([text, b"\n"].concat()));
    let path_line = |path: Option<&Path>| path.map_or(Input::Unknown, |path| line(path.as_os_str().as_encoded_bytes()));
    let words: Vec<_> = args.iter().take(4).map(Arg::text).collect();
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    match (call.program(), &words[..]) {
        (":" | "true" | "false" | "test" | "[" | "sleep", _) => Input::Nothing,
        ("echo", _) if is_plain(context) => echo(args),
        ("printf", _) if is_plain(context) => printf(args).map_or(Input::Unknown, |text| Input::Text(Arg::new(text))),
        ("cat", [] | ["-"]) | ("tee", _) => context.stdin.clone(),
        ("cat", [_]) => Input::of_file(&args[0], context),
        ("find", _) => {
            // find reads neither, and a long pipeline would nest them as deep as it is long.
            let context = Context { stdin: Input::Nothing, substituted: Input::Nothing, ..context.clone() };
            Input::Found(Call::of("find", args.to_vec(), context).into())
        }
        // A name made from one of these is new.
        ("date", ["+%s" | "+%s%N" | "+%N"]) | ("uuidgen", []) => line(std::process::id().to_string().as_bytes()),
        ("pwd", _) => path_line(context.cwd.as_deref()),
        ("mktemp", _) => path_line(fresh_temp_path(call, world).as_deref()),
        ("which", [name]) | ("command" | "type", ["-v" | "-P" | "-p", name]) => {
            line(program_path(name, context, world).bytes())
        }
        ("basename", [path]) if is_plain_path(path) => line(basename(path).as_bytes()),
        ("dirname", [path]) if is_plain_path(path) => line(dirname(path).as_bytes()),
        ("realpath", [_]) => path_line(context.path(&args[0]).and_then(|path| world.real_path(&path)).as_deref()),
        ("git", ["rev-parse", "--show-toplevel"]) if LOCATES_GIT.iter().all(|name| context.env.get(name).is_none()) => {
            path_line(context.cwd.as_deref().and_then(|dir| world.top_level(dir)).as_deref())
        }
        _ => filtered(call),
    }
}

/// Where PATH has the program `name`. If it does not have it now, only the end of that path is known.
fn program_path(name: &str, context: &Context, world: &dyn super::World) -> Arg {
    let somewhere = Arg::from(format!("\0/{name}"));
    let Some(search_path) = context.env.get("PATH") else { return somewhere };
    for dir in search_path.bytes().split(|&byte| byte == b':') {
        let candidate = Arg::new([dir, b"/", name.as_bytes()].concat());
        match context.path(&candidate) {
            _ if dir.is_empty() || name.contains('/') => return somewhere,
            Some(path) if world.is_program(&path) => return candidate,
            Some(_) => {}
            None => return somewhere,
        }
    }
    somewhere
}

/// Whether `path` is all known, is no option, and has a name in it.
fn is_plain_path(path: &str) -> bool {
    !path.contains(['\0', '\u{fffd}']) && !path.starts_with('-') && !path.trim_matches('/').is_empty()
}

/// As the program does it, which goes by the text: `Path` would drop a final `.`.
fn basename(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

fn dirname(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        None => ".",
        Some((dir, _)) if dir.trim_end_matches('/').is_empty() => "/",
        Some((dir, _)) => dir.trim_end_matches('/'),
    }
}

/// Whether no download is among the arguments.
fn is_plain(context: &Context) -> bool {
    !matches!(context.substituted, Input::Download(_))
}

/// Any other program: a download stays one through wrappers and filters.
fn filtered(call: &Call) -> Input {
    let is_downloader = |word: &Arg| listed(names::DOWNLOADERS, word.basename());
    let mut inputs = [&call.context.stdin, &call.context.substituted].into_iter();
    if let Some(start) = call.argv().iter().position(is_downloader) {
        Input::Download(call.argv()[start..].into())
    } else if let Some(download) = inputs.find(|input| matches!(input, Input::Download(_))) {
        download.clone()
    } else if call.context.stdin == Input::Nothing
        && call.argv().iter().any(|word| listed(names::SETUP_WORDS, word.basename()))
        && !listed("cat echo printf base64", call.program())
    {
        Input::Setup
    } else {
        Input::Unknown
    }
}

pub fn append(first: Input, second: Input) -> Input {
    match (first, second) {
        (Input::Nothing, only) | (only, Input::Nothing) => only,
        (Input::Text(first), Input::Text(second)) if first.bytes().len() < 4096 && second.bytes().len() < MOST_TEXT => {
            Input::Text(Arg::new([first.bytes(), second.bytes()].concat()))
        }
        (download @ Input::Download(_), _) | (_, download @ Input::Download(_)) => download,
        _ => Input::Unknown,
    }
}

/// The output of a command that may not run.
pub fn blur(printed: Input) -> Input {
    if matches!(printed, Input::Text(_) | Input::Found(_)) { Input::Unknown } else { printed }
}

fn echo(args: &[Arg]) -> Input {
    let is_option = |arg: &&Arg| matches!(arg.bytes(), [b'-', letters @ ..] if !letters.is_empty() && letters.iter().all(|letter| b"neE".contains(letter)));
    let (options, words) = args.split_at(args.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.bytes().contains(&letter));
    let text = Arg::joined(words);
    let text = if has(b'e') { unescape(text.bytes()) } else { text.bytes().into() };
    Input::Text(Arg::new([&text[..], if has(b'n') { b"" } else { b"\n" }].concat()))
}

/// Formats that hold only `%s`.
fn printf(args: &[Arg]) -> Option<Vec<u8>> {
    let (format, mut values) = args.strip_prefix(&["--".into()]).unwrap_or(args).split_first()?;
    let format = unescape(format.bytes());
    let pieces: Vec<&[u8]> = format.split(|&byte| byte == b'%').collect();
    let mut text = Vec::new();
    while text.len() < MOST_TEXT && !format.contains(&HOLE) {
        text.extend(pieces[0]);
        for piece in &pieces[1..] {
            text.extend(values.split_off_first().map_or(&[][..], Arg::bytes));
            text.extend(piece.strip_prefix(b"s")?);
        }
        if values.is_empty() || pieces.len() == 1 {
            return Some(text);
        }
    }
    None
}

/// A path where `mktemp` would put one, which nothing has yet.
fn fresh_temp_path(call: &Call, world: &dyn super::World) -> Option<std::path::PathBuf> {
    let args = Syntax { options: &["-p|--tmpdir=  --suffix= -d -t -u -q"], habits: &[] }.read(call.args());
    let temp = call.context.env.filled("TMPDIR").unwrap_or_else(|| "/tmp".into());
    let dir = args
        .value("--tmpdir")
        .filter(|dir| call.context.path(dir).is_some_and(|dir| world.is_directory(&dir)))
        .unwrap_or(&temp);
    Some(Path::new(dir.known().unwrap_or("/tmp".as_ref())).join(format!("tmp.fresh-{}", std::process::id())))
}
