//! Evaluates a find expression without doing anything. A test that we do not know may go either way.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use globset::GlobMatcher;

use super::files;
use crate::call::{Arg, Context};
use crate::text::listed;
use crate::tools::find::{Action, Find, Test};

const MOST_ENTRIES: usize = 500_000;
const ALWAYS_TRUE: &str =
    "-a -and -true -depth -d -maxdepth -mindepth -xdev -mount -noleaf -regextype -ls -printf -P -H -O*";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    No,
    Maybe,
    Yes,
}

impl Truth {
    fn of(known: Option<bool>) -> Self {
        known.map_or(Self::Maybe, |yes| if yes { Self::Yes } else { Self::No })
    }

    fn not(self) -> Self {
        [Self::Yes, Self::Maybe, Self::No][self as usize]
    }
}

struct Search<'a> {
    find: &'a Find,
    context: &'a Context,
    matchers: HashMap<(&'a Arg, bool), Option<GlobMatcher>>,
    matched: Vec<Vec<Arg>>,
    pruned: bool,
}

struct Visited {
    /// As find prints it.
    shown: PathBuf,
    path: PathBuf,
    metadata: Metadata,
}

/// The paths that each action gets. `None` where they cannot be known, as behind a directory that cannot be read.
pub fn search(find: &Find, context: &Context) -> Option<Vec<Vec<Arg>>> {
    if !find.is_understood || find.setting("-L -follow -files0-from").is_some() {
        return None;
    }
    let depth =
        |name, otherwise| find.setting(name).map_or(Some(otherwise), |value| value.text().parse::<usize>().ok());
    let (least, most) = (depth("-mindepth", 0)?, depth("-maxdepth", usize::MAX)?);
    // With -depth, which -delete implies, -prune does nothing.
    let can_prune = find.setting("-depth -d").is_none() && !find.actions.contains(&Action::Delete);
    let mut search = Search {
        find,
        context,
        matchers: HashMap::new(),
        matched: vec![Vec::new(); find.actions.len()],
        pruned: false,
    };
    let roots = find.roots.iter().map(|root| Some((PathBuf::from(root.known()?), context.path(root)?, 0)));
    let mut pending: Vec<(PathBuf, PathBuf, usize)> = roots.rev().collect::<Option<_>>()?;
    for _ in 0..MOST_ENTRIES {
        let Some((shown, path, depth)) = pending.pop() else { return Some(search.matched) };
        let follows = depth == 0 && find.setting("-H").is_some();
        let metadata = if follows { files::followed(&path) } else { files::metadata(&path) };
        let Some(metadata) = metadata.ok()? else { continue };
        let entry = Visited { shown, path, metadata };
        search.pruned = false;
        if depth >= least {
            search.evaluate(&search.find.test, &entry, Truth::Yes);
        }
        if entry.metadata.is_dir() && depth < most && !(search.pruned && can_prune) {
            let names = files::list(&entry.path).ok()?.into_iter().map(|child| child.file_name());
            pending.extend(names.map(|name| (entry.shown.join(&name), entry.path.join(&name), depth + 1)));
        }
    }
    None
}

impl<'a> Search<'a> {
    /// `reached` says how surely find gets as far as this test.
    fn evaluate(&mut self, test: &'a Test, entry: &Visited, reached: Truth) -> Truth {
        if reached == Truth::No {
            return Truth::No;
        }
        match test {
            Test::All(tests) => {
                tests.iter().fold(Truth::Yes, |truth, test| truth.min(self.evaluate(test, entry, reached.min(truth))))
            }
            Test::Each(tests) => tests.iter().fold(Truth::Yes, |_, test| self.evaluate(test, entry, reached)),
            Test::Any(tests) => tests
                .iter()
                .fold(Truth::No, |truth, test| truth.max(self.evaluate(test, entry, reached.min(truth.not())))),
            Test::Not(test) => self.evaluate(test, entry, reached).not(),
            Test::Action(index) => {
                self.matched[*index].push(entry.shown.as_os_str().into());
                if self.find.actions[*index] == Action::Print { Truth::Yes } else { Truth::Maybe }
            }
            Test::Primary(name, _) if name == "-prune" => {
                self.pruned |= reached == Truth::Yes;
                Truth::Yes
            }
            Test::Primary(name, value) => Truth::of(self.primary(name, value, entry)),
        }
    }

    fn primary(&mut self, name: &str, value: &'a Arg, entry: &Visited) -> Option<bool> {
        let (metadata, text) = (&entry.metadata, value.text());
        let age = |changed: i64, unit: i64| {
            (std::time::UNIX_EPOCH.elapsed().ok().map(|now| now.as_secs() as i64 - changed)).map(|age| age / unit)
        };
        match name {
            "-name" | "-iname" => {
                self.fits(value, name == "-iname", entry.shown.file_name().unwrap_or(entry.shown.as_os_str()))
            }
            "-path" | "-wholename" | "-ipath" | "-iwholename" => {
                self.fits(value, name.starts_with("-i"), entry.shown.as_os_str())
            }
            "-type" => {
                let letter = [(metadata.is_file(), 'f'), (metadata.is_dir(), 'd'), (metadata.is_symlink(), 'l')]
                    .into_iter()
                    .find(|kind| kind.0)?;
                value.known().map(|_| text.contains(letter.1))
            }
            "-empty" if metadata.is_dir() => Some(files::list(&entry.path).ok()?.is_empty()),
            "-empty" => Some(metadata.is_file() && metadata.len() == 0),
            "-mtime" | "-ctime" | "-mmin" if self.find.setting("-daystart").is_some() => None,
            "-mtime" => compare(&text, age(metadata.mtime(), 86_400)?),
            "-ctime" => compare(&text, age(metadata.ctime(), 86_400)?),
            "-mmin" => compare(&text, age(metadata.mtime(), 60)? + i64::from(text.starts_with('+'))),
            "-newer" => Some(metadata.modified().ok()? > self.context.path(value)?.metadata().ok()?.modified().ok()?),
            "-size" => {
                let units = [('c', 1), ('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
                let (number, unit) = units
                    .iter()
                    .find_map(|(letter, unit)| Some((text.strip_suffix(*letter)?, *unit)))
                    .unwrap_or((&text, 512));
                compare(number, metadata.len().div_ceil(unit) as i64)
            }
            "-false" => Some(false),
            _ => listed(ALWAYS_TRUE, name).then_some(true),
        }
    }

    fn fits(&mut self, pattern: &'a Arg, ignore_case: bool, text: &OsStr) -> Option<bool> {
        let compile = || {
            crate::text::glob::matcher(pattern.text().replace('{', "\\{").replace('}', "\\}").as_bytes(), ignore_case)
        };
        let matcher = self.matchers.entry((pattern, ignore_case)).or_insert_with(compile).as_ref()?;
        let by_character = !text.as_bytes().is_ascii() && pattern.bytes().iter().any(|byte| b"?[".contains(byte));
        (!by_character).then(|| matcher.is_match(Path::new(text)))
    }
}

/// find's numbers: `+n` for more, `-n` for fewer, `n` for exactly.
fn compare(wanted: &str, actual: i64) -> Option<bool> {
    let number = wanted.trim_start_matches(['+', '-']).parse::<i64>().ok()?;
    Some(match wanted.chars().next()? {
        '+' => actual > number,
        '-' => actual < number,
        _ => actual == number,
    })
}
