//! find: its expression, and what its actions do to the paths that it matches.

use super::rm::Removal;
use super::{Effect, Reading, World};
use crate::call::{Arg, Call, Context};
use crate::failure::Result;
use crate::policy::builtin;
use crate::text::listed;

/// Past this many matches, a command that runs once for each is judged once, on an unknown path.
const MOST_RUNS: usize = 512;
const MOST_NESTING: usize = 64;
const WITH_VALUE: &str = "-*name -*path -*regex -regextype -type -xtype -size -mtime -atime -ctime -*min -*newer* \
    -perm -user -group -uid -gid -links -inum -samefile -fstype -used -maxdepth -mindepth -printf -fprint* -fls -context -files0-from";
/// The primaries that write the file which their value names.
const WRITERS: &str = "-fprint* -fls";

#[derive(Debug)]
pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    /// Tests with commas between them. Each one is tried, and the last gives the result.
    Each(Vec<Test>),
    Not(Box<Test>),
    /// A primary such as `-name`, with its value.
    Primary(String, Arg),
    /// An index into [`Find::actions`].
    Action(usize),
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Print,
    Delete,
    Exec(Vec<Arg>),
}

#[derive(Debug)]
pub struct Find {
    pub roots: Vec<Arg>,
    pub test: Test,
    pub actions: Vec<Action>,
    /// Every primary, for those that act on the whole search, such as `-maxdepth`.
    pub settings: Vec<(String, Arg)>,
    /// If not, `test` cannot be relied on, and any action may get any path.
    pub is_understood: bool,
}

struct Parser<'a> {
    words: &'a [Arg],
    actions: Vec<Action>,
    settings: Vec<(String, Arg)>,
    is_understood: bool,
}

impl Parser<'_> {
    fn eat(&mut self, spellings: &str) -> bool {
        let found = self.words.first().is_some_and(|word| listed(spellings, word.bytes()));
        self.words = &self.words[usize::from(found)..];
        found
    }

    /// Reads the options that come before the roots. Returns the roots that BSD's `-f` names.
    fn options(&mut self) -> Vec<Arg> {
        let mut roots = Vec::new();
        while let Some(word) = self.words.first() {
            if self.eat("--") {
                break;
            } else if self.eat("-D") {
                self.words.split_off_first();
            } else if self.eat("-f") {
                roots.extend(self.words.split_off_first().cloned());
            } else if self.eat("-H -L -P -O* -E -X -d -s -x") {
                self.settings.push((word.text().into(), Arg::default()));
            } else {
                break;
            }
        }
        roots
    }

    /// Reads all the words that are left, so that no action goes unseen.
    fn expression(&mut self) -> Test {
        let test = self.list(0);
        while self.eat(")") {
            self.is_understood = false;
            self.list(0);
        }
        test
    }

    fn list(&mut self, depth: usize) -> Test {
        let mut tests = vec![self.alternatives(depth)];
        while self.eat(",") {
            tests.push(self.alternatives(depth));
        }
        Test::Each(tests)
    }

    fn alternatives(&mut self, depth: usize) -> Test {
        let mut choices = Vec::new();
        while choices.is_empty() || self.eat("-o -or") {
            let mut all = Vec::new();
            while self.words.first().is_some_and(|word| !listed(") , -o -or", word.bytes())) {
                all.push(self.primary(depth));
            }
            choices.push(Test::All(all));
        }
        Test::Any(choices)
    }

    fn primary(&mut self, depth: usize) -> Test {
        let name = self.words.split_off_first().map(|word| word.text().into_owned()).unwrap_or_default();
        let action = match &*name {
            // An unknown word may be an operator.
            _ if name.contains('\0') => return self.give_up(),
            "!" | "-not" | "(" if depth >= MOST_NESTING => return self.give_up(),
            "!" | "-not" => return Test::Not(self.primary(depth + 1).into()),
            "(" => {
                let group = self.list(depth + 1);
                self.eat(")");
                return group;
            }
            "-print" | "-print0" => Action::Print,
            "-delete" => Action::Delete,
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let ends = |index: &usize| {
                    self.words[*index].is(";")
                        || (self.words[*index].is("+") && *index > 0 && self.words[index - 1].is("{}"))
                };
                let end = (0..self.words.len()).find(ends).unwrap_or(self.words.len());
                let command = self.words[..end].to_vec();
                self.words = self.words.get(end + 1..).unwrap_or_default();
                Action::Exec(command)
            }
            _ => {
                let value = listed(WITH_VALUE, &name)
                    .then(|| self.words.split_off_first())
                    .flatten()
                    .cloned()
                    .unwrap_or_default();
                if name == "-fprintf" {
                    // Its second value is the format.
                    self.words.split_off_first();
                }
                self.settings.push((name.clone(), value.clone()));
                return Test::Primary(name, value);
            }
        };
        self.actions.push(action);
        Test::Action(self.actions.len() - 1)
    }

    fn give_up(&mut self) -> Test {
        self.is_understood = false;
        Test::All(Vec::new())
    }
}

impl Find {
    pub fn parse(words: &[Arg]) -> Self {
        let mut parser = Parser { words, actions: Vec::new(), settings: Vec::new(), is_understood: true };
        let mut roots = parser.options();
        while let [word, rest @ ..] = parser.words
            && !matches!(word.bytes(), [b'-', _, ..] | b"(" | b"!")
        {
            roots.push(word.clone());
            parser.words = rest;
        }
        let mut test = parser.expression();
        if parser.actions.is_empty() {
            parser.actions.push(Action::Print);
            test = Test::All(vec![test, Test::Action(0)]);
        }
        Self {
            roots: if roots.is_empty() { vec![".".into()] } else { roots },
            test,
            actions: parser.actions,
            settings: parser.settings,
            is_understood: parser.is_understood,
        }
    }

    pub fn setting(&self, names: &str) -> Option<&Arg> {
        self.settings.iter().rfind(|setting| listed(names, &setting.0)).map(|setting| &setting.1)
    }
}

/// The paths that a call of find prints, if that is all it does.
pub fn printed(call: &Call, world: &dyn World) -> Option<Vec<Arg>> {
    let find = Find::parse(call.args());
    let only_prints =
        find.actions.iter().all(|action| *action == Action::Print) && find.setting("-printf -ls").is_none();
    only_prints.then(|| world.search(&find, &call.context))?.map(|paths| paths.concat())
}

pub fn read(call: &Call, world: &dyn World) -> Result<Reading> {
    let find = Find::parse(call.args());
    let matters = |action: &Action| match action {
        Action::Print => false,
        Action::Delete => true,
        Action::Exec(command) => {
            command.first().is_some_and(|program| builtin::knows(&String::from_utf8_lossy(program.basename())))
        }
    };
    let mut effects = Vec::new();
    if find.actions.iter().any(matters) {
        let context = Context { swept: true, ..call.context.clone() };
        let matched = world.search(&find, &context).unwrap_or_else(|| vec![vec![Arg::unknown()]; find.actions.len()]);
        for (action, paths) in find.actions.iter().zip(matched).filter(|(_, paths)| !paths.is_empty()) {
            match action {
                Action::Print => {}
                Action::Delete => {
                    effects.push(Effect::Remove(Removal { targets: paths, recursive: false, swept: true }))
                }
                Action::Exec(command) => effects.extend(substituted(command, &"{}".into(), &paths, &context)),
            }
        }
    }
    for (name, path) in &find.settings {
        if listed(WRITERS, name) {
            effects.push(Effect::Write { path: path.clone(), truncates: true });
        }
    }
    Ok(Reading { effects, commands: Vec::new() })
}

/// The calls that `command` becomes with each of `items` in place of `mark`.
pub fn substituted(command: &[Arg], mark: &Arg, items: &[Arg], context: &Context) -> Vec<Effect> {
    let run = |argv: Vec<Arg>| Call::new(argv, context.clone()).map(Effect::Run);
    // One removal of them all names the whole loss at once.
    if let [program, before @ .., last] = command
        && program.basename() == b"rm"
        && last == mark
        && !before.iter().any(|word| crate::text::contains(word.bytes(), mark.bytes()))
    {
        return run([&command[..command.len() - 1], items].concat()).into_iter().collect();
    }
    let unknown = [Arg::unknown()];
    let fill = |word: &Arg, item: &Arg| match (str::from_utf8(word.bytes()), str::from_utf8(item.bytes())) {
        _ if word == mark => item.clone(),
        (Ok(word), item) => word.replace(&*mark.text(), item.unwrap_or("\0")).into(),
        _ => word.clone(),
    };
    let items = if items.len() > MOST_RUNS { &unknown } else { items };
    items.iter().filter_map(|item| run(command.iter().map(|word| fill(word, item)).collect())).collect()
}
