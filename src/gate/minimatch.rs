//! Globs as the npm package minimatch reads them with `dot: true`, which is what gate.yaml files are written for.
//!
//! globset matches each piece of a name. Braces, `**`, extended globs and `!` are done here, where the two differ.

use globset::GlobMatcher;

use crate::text::brace::{self, Atom};

const CLASSES: &[(&str, &str)] = &[
    ("[:alpha:]", "a-zA-Z"),
    ("[:digit:]", "0-9"),
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:upper:]", "A-Z"),
    ("[:lower:]", "a-z"),
    ("[:xdigit:]", "0-9a-fA-F"),
    ("[:space:]", " \t"),
];

pub struct Minimatch {
    negated: bool,
    choices: Vec<Vec<Name>>,
}

/// The pattern for one name in a path.
enum Name {
    /// `**`
    Any,
    Stars(String),
    Glob(GlobMatcher),
    /// `before`, then a group such as `+(a|b)`, then `after`.
    Extended {
        before: Box<Name>,
        kind: char,
        choices: Vec<Name>,
        after: Box<Name>,
    },
}

impl Minimatch {
    pub fn new(pattern: &str) -> Self {
        let plain = pattern.trim_start_matches('!');
        let atoms: Vec<Atom<()>> = plain.bytes().map(Atom::Bare).collect();
        let choice = |atoms: &Vec<Atom<()>>| {
            let bytes: Vec<u8> =
                atoms.iter().filter_map(|atom| if let Atom::Bare(byte) = atom { Some(*byte) } else { None }).collect();
            names(&String::from_utf8_lossy(&bytes))
                .into_iter()
                .map(|name| if name == "**" { Name::Any } else { Name::new(name) })
                .collect()
        };
        let choices = brace::expand(&atoms)
            .unwrap_or(vec![atoms])
            .iter()
            .filter(|_| !pattern.starts_with('#'))
            .map(choice)
            .collect();
        Self { negated: (pattern.len() - plain.len()) % 2 == 1, choices }
    }

    pub fn matches(&self, path: &str) -> bool {
        let path = names(path);
        self.choices.iter().any(|pattern| matches(pattern, &path)) != self.negated
    }
}

/// Splits at runs of slashes. A slash at either end leaves an empty name.
fn names(path: &str) -> Vec<&str> {
    let last = path.split('/').count() - 1;
    path.split('/')
        .enumerate()
        .filter(|(index, name)| !name.is_empty() || *index == 0 || *index == last)
        .map(|found| found.1)
        .collect()
}

fn matches(pattern: &[Name], path: &[&str]) -> bool {
    let is_dots = |name: &&str| matches!(*name, "." | "..");
    match (pattern, path) {
        ([], [] | [""]) => true,
        ([], _) | (_, []) => false,
        ([Name::Any], _) => !path.iter().any(is_dots),
        ([Name::Any, rest @ ..], _) => (0..path.len())
            .take_while(|&skipped| !path[..skipped].iter().any(is_dots))
            .any(|skipped| matches(rest, &path[skipped..])),
        ([Name::Stars(text), rest @ ..], [name, more @ ..]) if text == name => matches(rest, more),
        ([first, rest @ ..], [name, more @ ..]) => {
            !is_dots(name)
                && (!name.is_empty() || matches!(first, Name::Extended { kind: '!', .. }))
                && first.matches(name)
                && matches(rest, more)
        }
    }
}

impl Name {
    fn new(text: &str) -> Self {
        if let Some(extended) = Self::extended(text) {
            return extended;
        }
        if !text.contains(['?', '[', '\\']) {
            return Self::Stars(text.into());
        }
        let spelled = CLASSES
            .iter()
            .fold(text.replace('{', "\\{").replace('}', "\\}"), |text, (name, range)| text.replace(name, range));
        crate::text::glob::matcher(narrow(&spelled).as_bytes(), false)
            .map_or_else(|| Self::Stars(text.into()), Self::Glob)
    }

    fn extended(text: &str) -> Option<Self> {
        let (start, kind) =
            text.char_indices().find(|&(at, c)| "?*+@!".contains(c) && text[at + 1..].starts_with('('))?;
        let (mut depth, mut marks) = (0, Vec::new());
        for (at, c) in text.char_indices().skip_while(|found| found.0 <= start) {
            depth += i32::from(c == '(');
            marks.extend((depth == 1 && "(|)".contains(c)).then_some(at));
            depth -= i32::from(c == ')');
            if depth == 0 {
                let choices = marks.windows(2).map(|pair| Self::new(&text[pair[0] + 1..pair[1]])).collect();
                return Some(Self::Extended {
                    before: Self::new(&text[..start]).into(),
                    kind,
                    choices,
                    after: Self::new(&text[at + 1..]).into(),
                });
            }
        }
        None
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Stars(pattern) => crate::text::matches(pattern, name),
            Self::Glob(glob) => glob.is_match(narrow(name)),
            Self::Extended { before, kind, choices, after } => {
                splits(name).filter(|(head, _)| before.matches(head)).any(|(_, rest)| {
                    let once = |text: &str| choices.iter().any(|choice| choice.matches(text));
                    let then_after = |fits: &dyn Fn(&str) -> bool| {
                        splits(rest).any(|(group, tail)| fits(group) && after.matches(tail))
                    };
                    match kind {
                        '!' => then_after(&|_| true) && !then_after(&once),
                        _ => then_after(&|group| {
                            (group.is_empty() && "?*".contains(*kind))
                                || if "*+".contains(*kind) { repeats(group, &once) } else { once(group) }
                        }),
                    }
                })
            }
        }
    }
}

fn splits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    (0..=text.len()).filter_map(|at| text.split_at_checked(at))
}

/// Whether `text` is one or more pieces that each fit.
fn repeats(text: &str, once: &dyn Fn(&str) -> bool) -> bool {
    let mut ends = vec![0];
    for end in (1..=text.len()).filter(|&end| text.is_char_boundary(end)) {
        if ends.iter().any(|&start| once(&text[start..end])) {
            ends.push(end);
        }
    }
    if text.is_empty() { once(text) } else { ends.last() == Some(&text.len()) }
}

/// One byte for each character, because globset's `?` and `[…]` take a byte.
fn narrow(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii() { c } else { char::from(14 + (c as u32 % 17) as u8) }).collect()
}
