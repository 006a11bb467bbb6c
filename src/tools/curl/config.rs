//! Everything that curl reads as options, in order: .curlrc, the command line, and each `-K` file where it is named.

use super::options::{LATER, OPTIONS};
use crate::call::flags::{Flag, Habit, Syntax};
use crate::call::{Arg, Call, Context, Input, Unread};
use crate::tools::{World, input};

const SYNTAX: Syntax =
    Syntax { options: &[OPTIONS, LATER], habits: &[Habit::Abbreviates, Habit::Negates, Habit::IgnoresCase] };
const MOST_FILES: usize = 32;

pub struct Options<'a> {
    /// A URL counts as `--url`.
    pub flags: Vec<Flag>,
    /// Files of options that could not be read.
    pub unread: Vec<(Input, Unread)>,
    files: usize,
    context: &'a Context,
    world: &'a dyn World,
}

impl<'a> Options<'a> {
    pub fn of(call: &'a Call, world: &'a dyn World) -> Self {
        let mut options = Self { flags: Vec::new(), unread: Vec::new(), files: 0, context: &call.context, world };
        let disabled =
            call.args().first().is_some_and(|first| first.bytes().starts_with(b"-q") || first.is("--disable"));
        if !disabled {
            options.add_curlrc();
        }
        options.add(call.args());
        options
    }

    /// Under `XDG_CONFIG_HOME` older curls look for `.curlrc` and newer ones for `curlrc`. What either finds counts.
    fn add_curlrc(&mut self) {
        let has_xdg = self.context.env.filled("XDG_CONFIG_HOME").is_some();
        let older = self.find_curlrc("/.curlrc");
        let newer = if has_xdg { self.find_curlrc("/curlrc") } else { None };
        let mut found: Vec<_> = older.into_iter().chain(newer).collect();
        found.dedup();
        for (file, contents) in found {
            match contents {
                Ok(text) => self.add_file(&text),
                Err(cause) => self.unread.push((file, cause)),
            }
        }
    }

    /// The first file of curl's search that it can open.
    fn find_curlrc(&self, xdg_name: &str) -> Option<(Input, Result<Vec<u8>, Unread>)> {
        let env = &self.context.env;
        let mut places = vec![("CURL_HOME", "/.curlrc"), ("XDG_CONFIG_HOME", xdg_name), ("HOME", "/.curlrc")];
        if env.filled("XDG_CONFIG_HOME").is_none() {
            places.push((if env.filled("CURL_HOME").is_some() { "CURL_HOME" } else { "HOME" }, "/.config/curlrc"));
        }
        let paths = places
            .into_iter()
            .filter_map(|(variable, name)| Some(Arg::new([env.filled(variable)?.bytes(), name.as_bytes()].concat())));
        let last_resort =
            std::iter::once_with(|| self.world.account_home().map(|home| home.join(".curlrc").into())).flatten();
        for file in paths.chain(last_resort).filter(|path| self.context.path(path).is_some()).map(Input::File) {
            match self.world.read(&file, self.context) {
                Err(Unread::Missing | Unread::Forbidden) => {}
                contents => return Some((file, contents)),
            }
        }
        None
    }

    fn add(&mut self, words: &[Arg]) {
        let args = SYNTAX.read(words);
        let url = |url: &Arg| Flag {
            name: "--url".into(),
            spellings: String::new(),
            value: Some(url.clone()),
            on: true,
            after: 0,
        };
        let mut taken = 0;
        for mut flag in args.flags {
            self.flags.extend(args.operands[taken..flag.after].iter().map(url));
            taken = flag.after;
            if let Some(name) = flag.name.strip_prefix("--expand-") {
                // We do not follow curl's own variables.
                flag.value = flag.value.map(|value| value.text().replace("{{", "\0").into());
                flag.name = format!("--{name}");
            }
            match &flag.value {
                Some(path) if flag.name == "--config" => {
                    self.files += 1;
                    let file = input(path, self.context);
                    match self.world.read(&file, self.context) {
                        Ok(_) if self.files > MOST_FILES => self.unread.push((file, Unread::Unknown)),
                        Ok(text) => self.add_file(&text),
                        Err(cause) => self.unread.push((file, cause)),
                    }
                }
                _ => self.flags.push(flag),
            }
        }
        self.flags.extend(args.operands[taken..].iter().map(url));
    }

    /// Each line is `name value`, `name = value` or `name: value`, with or without dashes.
    fn add_file(&mut self, text: &[u8]) {
        for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
            let dashed = match line.first() {
                None | Some(b'#' | b'/' | b'*') => continue,
                Some(first) => *first == b'-',
            };
            let separates = |byte: &u8| byte.is_ascii_whitespace() || (!dashed && b"=:".contains(byte));
            let (name, rest) = line.split_at(line.iter().position(separates).unwrap_or(line.len()));
            let value = match &rest[rest.iter().take_while(|byte| separates(byte)).count()..] {
                [b'"', quoted @ ..] => {
                    let mut escaped = false;
                    let end = quoted.iter().position(|&byte| {
                        let is_end = byte == b'"' && !escaped;
                        escaped = byte == b'\\' && !escaped;
                        is_end
                    });
                    crate::text::unescape(&quoted[..end.unwrap_or(quoted.len())])
                }
                bare => bare.split(u8::is_ascii_whitespace).next().unwrap_or_default().into(),
            };
            let name = Arg::new([if dashed { &b""[..] } else { b"--" }, name].concat());
            let words = [name, Arg::new(value)];
            // An option that takes no value leaves the rest of its line unused.
            self.add(&words[..if SYNTAX.read(&words).operands.is_empty() { 2 } else { 1 }]);
        }
    }
}
