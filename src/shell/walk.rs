//! Follows a script's structure and notes every call that may run. No condition is decided: every branch counts.

use std::path::PathBuf;
use std::rc::Rc;

use super::expand::Field;
use super::state::{self, Dir, State, Value};
use super::syntax::{Atom, Link, Node, Part, Redirect, Word, bare, name_length};
use super::{Budget, MOST_BYTES, Script, Step, TOO_DEEP, TOO_LONG, TOO_MUCH, lex, output, tree};
use crate::call::{Arg, Call, Context, Input};
use crate::failure::{Failure, Result};
use crate::text::listed;

/// A loop over more values than this runs once, on an unknown value.
const MOST_ROUNDS: usize = 1024;
/// Commands that we count on to succeed, so that what follows their `&&` is as sure to run as they are.
const DEPENDABLE: &str = ": true echo printf export set mkdir touch git cd pushd popd";

pub struct Walker<'a> {
    pub state: State,
    pub budget: &'a mut Budget,
    pub world: &'a dyn super::World,
    pub stdin: Input,
    pub substituted: Input,
    pub remote: bool,
    /// How the last command ended.
    pub status: Status,
    pub traps: Vec<Arg>,
    /// The values that `local` has hidden.
    pub hidden: Vec<(String, Value)>,
    /// Directories that the line makes.
    pub made: Vec<PathBuf>,
    swept: bool,
    running: Vec<Rc<Node>>,
    steps: Vec<Step>,
    wanted: &'a dyn Fn(&str) -> bool,
    parser: Option<tree_sitter::Parser>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Succeeds,
    MayFail,
    Exits,
}

impl<'a> Walker<'a> {
    pub fn new(
        script: &Script,
        wanted: &'a dyn Fn(&str) -> bool,
        world: &'a dyn super::World,
        budget: &'a mut Budget,
    ) -> Self {
        Self {
            world,
            state: State::new(script.context, script.parameters),
            budget,
            stdin: script.context.stdin.clone(),
            substituted: Input::Nothing,
            remote: script.context.remote,
            status: Status::Succeeds,
            traps: Vec::new(),
            hidden: Vec::new(),
            made: Vec::new(),
            swept: script.context.swept,
            running: Vec::new(),
            steps: Vec::new(),
            wanted,
            parser: tree::parser(),
        }
    }

    pub fn finish(mut self, text: &[u8]) -> Result<Vec<Step>> {
        self.run_text(text)?;
        self.run_traps(0)?;
        Ok(self.steps)
    }

    pub fn run_text(&mut self, text: &[u8]) -> Result<Input> {
        if text.len() > MOST_BYTES {
            return Err(TOO_LONG);
        }
        self.budget.spend(32 * text.len() + 256)?;
        let parser = self.parser.as_mut().ok_or_else(|| Failure::Panic("the bash grammar did not load".into()))?;
        let node = lex::parse(text, self.budget.depth, parser).map_err(|_| TOO_DEEP)?;
        self.run(&node)
    }

    pub fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.budget.descend()?;
        let outcome = work(self);
        self.budget.ascend();
        outcome
    }

    fn run_traps(&mut self, from: usize) -> Result<()> {
        self.state.settle();
        for trap in self.traps.split_off(from) {
            self.maybe(true, |walker| walker.deeper(|walker| walker.run_text(trap.bytes())))?;
        }
        Ok(())
    }

    /// Runs `node`, and returns what it prints.
    fn run(&mut self, node: &Node) -> Result<Input> {
        self.budget.spend(64 + self.state.weight() / 4)?;
        match node {
            Node::Simple { words, redirects } => self.simple(words, redirects),
            Node::Sequence(nodes) => nodes.iter().try_fold(Input::Nothing, |printed, node| {
                if self.state.exits_on_error {
                    self.state.dirs_on_failure.clear();
                }
                self.state.settle();
                Ok(output::append(printed, self.run(node)?))
            }),
            Node::Chain(stages) => self.chain(stages),
            Node::Pipeline(stages) => {
                stages.iter().try_fold(self.stdin.clone(), |input, stage| self.isolated(stage, input))
            }
            Node::Subshell(body) => self.subshell(body, self.stdin.clone()),
            Node::Maybe(body) => self.maybe(false, |walker| walker.run(body)),
            Node::Loop(body) => match (reads_lines(body), &self.stdin) {
                (Some((name, body)), Input::Found(_) | Input::Text(_)) => {
                    self.substituted = std::mem::take(&mut self.stdin);
                    let text = self.substituted_text()?;
                    let lines =
                        text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).map(Arg::new).collect();
                    self.for_each(&name, lines, body)
                }
                _ => self.repeat(body),
            },
            Node::For { name, values, body } => {
                self.substituted = Input::Nothing;
                let values = match values {
                    Some(words) => self.arguments(words)?,
                    None => self.state.get("@").unwrap_or_default().to_vec(),
                };
                self.for_each(name, values, body)
            }
            Node::Function { name, body } => {
                self.state.define(name, Some(body.clone())).then_some(Input::Nothing).ok_or(TOO_MUCH)
            }
            Node::Redirected { body, redirects } => self.redirected(redirects, |walker| walker.run(body)),
            Node::Unread(text) => {
                self.steps.push(Step::Unread(Arg::new(text.clone())));
                Ok(Input::Unknown)
            }
        }
    }

    pub fn subshell(&mut self, body: &Node, stdin: Input) -> Result<Input> {
        self.deeper(|walker| walker.isolated(body, stdin))
    }

    fn isolated(&mut self, body: &Node, stdin: Input) -> Result<Input> {
        let (state, stdin, traps) = (self.state.clone(), std::mem::replace(&mut self.stdin, stdin), self.traps.len());
        let printed = self.run(body)?;
        self.run_traps(traps)?;
        (self.state, self.stdin, self.status) = (state, stdin, Status::MayFail);
        Ok(printed)
    }

    /// Work that may or may not happen.
    pub fn maybe(&mut self, after_failure: bool, work: impl FnOnce(&mut Self) -> Result<Input>) -> Result<Input> {
        let (before, head) = (self.state.clone(), self.budget.head.clone());
        self.steps.push(Step::Enter { after_failure });
        let printed = work(self)?;
        self.budget.head.merge(&head);
        self.steps.push(Step::Leave);
        if self.status == Status::Exits {
            self.state = before
        } else {
            self.state.merge(&before)
        }
        self.status = Status::MayFail;
        Ok(output::blur(printed))
    }

    fn chain(&mut self, stages: &[(Link, Node)]) -> Result<Input> {
        // The states in which an `&&` may have cut the chain short.
        let mut cut: Option<State> = None;
        let (mut printed, mut open) = (Input::Nothing, 0);
        let mut head_at_cut = None;
        for (index, (link, node)) in stages.iter().enumerate() {
            let mut failed = self.state.clone();
            let unmoved = std::mem::take(&mut self.state.dirs_on_failure);
            if !unmoved.is_empty() {
                failed.dirs = std::mem::take(&mut failed.dirs_on_failure);
            }
            cut.iter().for_each(|cut| failed.merge(cut));
            let next = if *link == Link::Or {
                cut = None;
                self.maybe(true, |walker| {
                    walker.state = failed;
                    walker.run(node)
                })?
            } else {
                if index > 0 && self.status != Status::Succeeds {
                    cut = Some(failed);
                    head_at_cut.get_or_insert_with(|| self.budget.head.clone());
                    open += 1;
                    self.steps.push(Step::Enter { after_failure: false });
                }
                self.run(node)?
            };
            printed = output::append(printed, next);
        }
        self.steps.extend((0..open).map(|_| Step::Leave));
        if let Some(head) = head_at_cut {
            self.budget.head.merge(&head);
        }
        match cut {
            Some(cut) if self.status == Status::Exits => self.state = cut,
            Some(cut) => self.state.merge(&cut),
            None => return Ok(printed),
        }
        self.status = Status::MayFail;
        Ok(printed)
    }

    /// Runs a loop's body until another round could see nothing new.
    fn repeat(&mut self, body: &Node) -> Result<Input> {
        loop {
            let before = self.state.clone();
            let printed = self.maybe(false, |walker| walker.run(body))?;
            if !self.state.differs(&before) {
                return Ok(printed);
            }
        }
    }

    fn for_each(&mut self, name: &str, values: Vec<Arg>, body: &Node) -> Result<Input> {
        let swept = std::mem::replace(&mut self.swept, matches!(self.substituted, Input::Found(_)));
        let mut printed = Input::Nothing;
        if values.len() > MOST_ROUNDS || values.iter().any(|value| value.known().is_none()) {
            self.state.set(name, state::unknown());
            printed = self.repeat(body)?;
        } else {
            for value in values {
                self.state.set(name, [value].into());
                printed = output::append(printed, self.maybe(false, |walker| walker.run(body))?);
            }
        }
        self.swept = swept;
        Ok(printed)
    }

    fn arguments(&mut self, words: &[Word]) -> Result<Vec<Arg>> {
        let fields = words.iter().map(|word| self.expand(word)).collect::<Result<Vec<_>>>()?.concat();
        self.glob(&fields, &self.state.dir())
    }

    pub fn context(&self, cwd: Dir) -> Context {
        let swept = self.swept || matches!(self.substituted, Input::Found(_));
        let (env, stdin, substituted) = (self.state.env.clone(), self.stdin.clone(), self.substituted.clone());
        Context { cwd, env, stdin, substituted, remote: self.remote, swept }
    }

    fn redirected(&mut self, redirects: &[Redirect], work: impl FnOnce(&mut Self) -> Result<Input>) -> Result<Input> {
        let (stdin, substituted) = (self.stdin.clone(), self.substituted.clone());
        let mut silenced = false;
        for redirect in redirects {
            match redirect {
                Redirect::Read(word) => {
                    let path = self.expand_whole(word)?;
                    self.stdin = Input::of_file(&path, &self.context(None));
                }
                Redirect::Text(body) => {
                    self.stdin = Input::Text(self.expand_whole(body.get().map_or(&[], Vec::as_slice))?)
                }
                Redirect::Write { target, truncates, stdout } => {
                    silenced |= stdout;
                    let fields = self.expand(target)?;
                    for dir in self.state.dirs.clone() {
                        for path in self.glob(&fields, &dir)? {
                            self.steps.push(Step::Write {
                                path,
                                truncates: *truncates,
                                context: self.context(dir.clone()),
                            });
                        }
                    }
                }
                Redirect::Other(word) => drop(self.expand_whole(word)?),
            }
        }
        self.substituted = substituted;
        let printed = work(self)?;
        self.stdin = stdin;
        Ok(if silenced { Input::Nothing } else { printed })
    }

    /// Carries out `word` if it is an assignment, and returns the name.
    pub fn assign(&mut self, word: &[Part]) -> Result<Option<String>> {
        let Some((name, rest)) = assignment(word) else { return Ok(None) };
        let atoms = super::syntax::atoms(word);
        let start =
            atoms.iter().position(|atom| matches!(atom, Atom::Bare(b'='))).map_or(atoms.len(), |equals| equals + 1);
        let old = self.state.get(&name).unwrap_or_else(state::unknown);
        let value: Vec<Arg> = match (&atoms[start..], rest) {
            ([Atom::Part(Part::Array(words))], b'=') => self.arguments(words)?,
            ([Atom::Part(Part::Array(words))], b'+') => [&old[..], &self.arguments(words)?].concat(),
            (value, b'=') => vec![self.expand_joined(value)?],
            (value, b'+') => {
                vec![Arg::new([old.first().map_or(&[][..], Arg::bytes), self.expand_joined(value)?.bytes()].concat())]
            }
            _ => self.expand_joined(&atoms).map(|_| vec![Arg::unknown()])?,
        };
        self.budget.spend(value.iter().map(|value| value.bytes().len() + 8).sum())?;
        self.state.set(&name, value.into());
        Ok(Some(name))
    }

    fn simple(&mut self, words: &[Word], redirects: &[Redirect]) -> Result<Input> {
        let (assignments, words) = words.split_at(words.iter().take_while(|word| assignment(word).is_some()).count());
        self.substituted = Input::Nothing;
        if words
            .first()
            .and_then(|word| bare(word))
            .is_some_and(|name| listed("export declare typeset local readonly", name))
        {
            assignments.iter().try_for_each(|word| self.assign(word).map(drop))?;
            return self.redirected(redirects, |walker| walker.declare(words));
        }
        let fields = words.iter().map(|word| self.expand(word)).collect::<Result<Vec<_>>>()?.concat();
        if let [word] = words
            && bare(word) == Some(Arg::unknown().bytes())
        {
            // The shell text itself had a hole here.
            self.feed_shell(Input::Unknown);
        }
        self.redirected(redirects, |walker| {
            let (substituted, mut before) = (walker.substituted.clone(), Vec::new());
            for word in assignments {
                let name = assignment(word).map(|found| found.0).unwrap_or_default();
                before.push((walker.state.get(&name), walker.state.env.get(&name), name.clone()));
                walker.assign(word)?;
                if !fields.is_empty() {
                    walker.state.export(&name, walker.state.get(&name).and_then(|value| value.first().cloned()));
                }
            }
            (walker.substituted, walker.status) = (substituted, Status::Succeeds);
            if fields.is_empty() {
                return Ok(Input::Nothing);
            }
            let printed = walker.command(&fields)?;
            for (value, exported, name) in before.into_iter().rev() {
                walker.state.set(
                    &name,
                    value.unwrap_or_else(|| if name == "IFS" { Value::default() } else { state::unknown() }),
                );
                walker.state.export(&name, exported);
            }
            Ok(printed)
        })
    }

    fn command(&mut self, fields: &[Field]) -> Result<Input> {
        let bodies = self.state.functions.get(&*fields[0].arg().text()).cloned();
        let run = |walker: &mut Self, body: &Option<Rc<Node>>| match body {
            Some(body) => {
                let parameters = walker.glob(fields, &walker.state.dir())?;
                walker.call_function(body, parameters)
            }
            None => walker.program(fields),
        };
        match bodies.as_deref().unwrap_or(&[None]) {
            [only] => run(self, only),
            bodies => bodies.iter().try_fold(Input::Unknown, |_, body| self.maybe(false, |walker| run(walker, body))),
        }
    }

    pub fn call_function(&mut self, body: &Rc<Node>, mut parameters: Vec<Arg>) -> Result<Input> {
        // One more round, on unknown arguments, stands for all of a recursion.
        match self.running.iter().filter(|running| Rc::ptr_eq(running, body)).count() {
            0 => {}
            1 => parameters = vec![Arg::unknown(); 2],
            _ => return Ok(Input::Unknown),
        }
        let (outer, hidden) = (std::mem::replace(&mut self.state.parameters, parameters.into()), self.hidden.len());
        self.running.push(body.clone());
        let printed = self.deeper(|walker| walker.run(body))?;
        self.running.pop();
        (self.state.parameters, self.status) = (outer, Status::MayFail);
        for (name, value) in self.hidden.split_off(hidden).into_iter().rev() {
            self.state.set(&name, value);
        }
        Ok(printed)
    }

    fn program(&mut self, fields: &[Field]) -> Result<Input> {
        let plain = fields.windows(2).take_while(|pair| {
            listed("command builtin", pair[0].arg().bytes()) && !pair[1].arg().bytes().starts_with(b"-")
        });
        let fields = &fields[plain.count()..];
        let mut argv: Vec<Arg> = fields.iter().map(Field::arg).collect();
        argv.splice(..1, self.glob(&fields[..1], &self.state.dir())?);
        let name = String::from_utf8_lossy(argv[0].basename()).into_owned();
        self.status = if listed(DEPENDABLE, &name) { Status::Succeeds } else { Status::MayFail };
        if let Some(printed) = self.builtin(fields)? {
            return Ok(printed);
        }
        let is_wanted = (self.wanted)(&name);
        for dir in self.state.dirs.clone() {
            let argv = if is_wanted { self.glob(fields, &dir)? } else { argv.clone() };
            self.steps.extend(Call::new(argv, self.context(dir)).map(Step::Call));
        }
        if listed("echo printf find", &name) {
            argv = self.glob(fields, &self.state.dir())?;
        }
        let Some(call) = Call::new(argv, self.context(self.state.dir())) else { return Ok(Input::Unknown) };
        self.budget.head.follow(&call);
        // Asking git takes a process, so it is done only where a substitution may use the answer.
        let about_head = if self.budget.depth() > 0 { self.budget.head.answer(&call, self.world) } else { None };
        let printed = about_head.unwrap_or_else(|| output::of(&call, self.world));
        if let ("mktemp", Input::Text(path)) = (&*name, &printed) {
            self.made.push(path.text().trim_end().into());
        }
        Ok(printed)
    }

    /// Reports that this shell runs text which we cannot read.
    pub fn feed_shell(&mut self, stdin: Input) {
        self.steps.push(Step::Call(Call::of("eval", [], Context { stdin, ..self.context(self.state.dir()) })));
    }
}

/// The name that `word` assigns to, and the byte after it: `=`, `+` or `[`.
pub fn assignment(word: &[Part]) -> Option<(String, u8)> {
    let Part::Text { bytes, quoted: false } = word.first()? else { return None };
    let (name, rest) = bytes.split_at(name_length(bytes));
    let indexed =
        |part: &Part| matches!(part, Part::Text { bytes, quoted: false } if crate::text::contains(bytes, b"]="));
    let assigns =
        rest.starts_with(b"=") || rest.starts_with(b"+=") || (rest.starts_with(b"[") && word.iter().any(indexed));
    (assigns && !name.is_empty()).then(|| (String::from_utf8_lossy(name).into(), rest[0]))
}

/// The variable and the body of `while read -r NAME; do …; done`.
fn reads_lines(node: &Node) -> Option<(String, &Node)> {
    let Node::Sequence(nodes) = node else { return None };
    let [Node::Simple { words, .. }, body] = &nodes[..] else { return None };
    let is_setting = |word: &&Word| assignment(word).is_some() || matches!(bare(word), Some(b"-r" | b"-d") | None);
    let [Some(b"read"), Some(name)] =
        words.iter().filter(|word| !is_setting(word)).map(|word| bare(word)).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    Some((String::from_utf8_lossy(name).into(), body))
}
