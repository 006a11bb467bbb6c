//! What a shell remembers between commands. Cheap to copy, because every branch works on a copy.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use super::syntax::Node;
use crate::call::{Arg, Context, Env};

/// Past this many variables, new ones count as unknown.
const MOST_NAMES: usize = 256;
const MOST_DIRECTORIES: usize = 4;

pub type Dir = Option<Rc<Path>>;
/// An array; a plain variable has one element. Empty where the line unset it.
pub type Value = Rc<[Arg]>;

/// The bodies that a function's name may have. `None` among them: it may also be no function at all.
type Bodies = Vec<Option<Rc<Node>>>;

#[derive(Clone, Default)]
pub struct State {
    /// Every directory that the shell may be in.
    pub dirs: Vec<Dir>,
    /// Where the shell still is if the last `cd` failed.
    pub dirs_on_failure: Vec<Dir>,
    pub previous_dirs: Vec<Dir>,
    pub env: Env,
    variables: Rc<BTreeMap<Rc<str>, Value>>,
    overflowed: bool,
    /// `$0`, `$1`, …
    pub parameters: Value,
    pub functions: Rc<BTreeMap<Rc<str>, Bodies>>,
    pub exits_on_error: bool,
    pub exports_all: bool,
    /// `dotglob` or `globstar` is on, so globs match more than we would find.
    pub wide_globs: bool,
}

pub fn unknown() -> Value {
    Rc::new([Arg::unknown()])
}

impl State {
    pub fn new(context: &Context, parameters: &[Arg]) -> Self {
        Self {
            dirs: vec![context.cwd.clone()],
            env: context.env.clone(),
            parameters: parameters.into(),
            ..Self::default()
        }
    }

    pub fn dir(&self) -> Dir {
        if let [only] = &self.dirs[..] { only.clone() } else { None }
    }

    /// `None` where neither the line nor the environment sets the variable.
    pub fn get(&self, name: &str) -> Option<Value> {
        let one = |arg: Arg| Some(Value::from([arg]));
        if let Some(value) = self.variables.get(name) {
            return Some(value.clone());
        }
        match name {
            _ if self.overflowed => Some(unknown()),
            "PWD" => one(self.dir().map_or_else(Arg::unknown, |dir| dir.as_os_str().into())),
            "@" | "*" => Some(self.parameters.get(1..).map_or_else(unknown, Value::from)),
            // Any number will do: a name made from one is new.
            "$" | "RANDOM" | "BASHPID" => one(std::process::id().to_string().into()),
            "IFS" | "OLDPWD" | "_" => None,
            _ => match name.parse::<usize>() {
                Ok(_) if self.parameters.iter().any(|parameter| *parameter == Arg::unknown()) => Some(unknown()),
                Ok(index) if !self.parameters.is_empty() => {
                    Some(self.parameters.get(index..=index).unwrap_or_default().into())
                }
                _ => self.env.get(name).and_then(one),
            },
        }
    }

    pub fn set(&mut self, name: &str, value: Value) {
        if self.exports_all || self.env.get(name).is_some() {
            self.export(name, value.first().cloned());
        }
        if self.variables.len() < MOST_NAMES || self.variables.contains_key(name) {
            Rc::make_mut(&mut self.variables).insert(name.into(), value);
        } else {
            self.overflowed = true;
        }
    }

    pub fn export(&mut self, name: &str, value: Option<Arg>) {
        if self.env.changes.len() < MOST_NAMES || self.env.changes.contains_key(name) {
            self.env.set(name, value);
        } else {
            // We no longer know what a command would see.
            self.dirs = vec![None];
        }
    }

    pub fn define(&mut self, name: &str, body: Option<Rc<Node>>) -> bool {
        Rc::make_mut(&mut self.functions).insert(name.into(), vec![body]);
        self.functions.len() <= MOST_NAMES
    }

    pub fn add_dirs(&mut self, dirs: Vec<Dir>) {
        for dir in dirs {
            if !self.dirs.contains(&dir) {
                self.dirs.push(dir);
            }
        }
        if self.dirs.len() > MOST_DIRECTORIES {
            self.dirs = vec![None];
        }
    }

    /// Goes on whether or not the last command failed.
    pub fn settle(&mut self) {
        let dirs = std::mem::take(&mut self.dirs_on_failure);
        self.add_dirs(dirs);
    }

    /// Becomes what is true whichever of the two states holds.
    pub fn merge(&mut self, other: &Self) {
        self.add_dirs([&other.dirs[..], &other.dirs_on_failure].concat());
        if !Rc::ptr_eq(&self.variables, &other.variables) {
            let names = self.variables.keys().chain(other.variables.keys());
            let differing: Vec<_> =
                names.filter(|name| self.variables.get(*name) != other.variables.get(*name)).cloned().collect();
            differing.iter().for_each(|name| self.set(name, unknown()));
        }
        if self.env != other.env {
            let names = self.env.changes.keys().chain(other.env.changes.keys());
            let differing: Vec<_> = names.filter(|name| self.env.get(name) != other.env.get(name)).cloned().collect();
            differing.iter().for_each(|name| self.export(name, Some(Arg::unknown())));
        }
        if !Rc::ptr_eq(&self.functions, &other.functions) {
            self.merge_functions(other);
        }
        if self.parameters != other.parameters {
            self.parameters = Rc::new([Arg::unknown(), Arg::unknown()]);
        }
        self.overflowed |= other.overflowed;
        self.wide_globs |= other.wide_globs;
        self.exits_on_error &= other.exits_on_error;
    }

    fn merge_functions(&mut self, other: &Self) {
        let functions = Rc::make_mut(&mut self.functions);
        for name in other.functions.keys() {
            functions.entry(name.clone()).or_insert_with(|| vec![None]);
        }
        let address = |body: &Option<Rc<Node>>| body.as_ref().map(Rc::as_ptr);
        for (name, bodies) in functions {
            bodies.extend_from_slice(other.functions.get(name).map_or(&[None], Vec::as_slice));
            bodies.sort_by_key(address);
            bodies.dedup_by_key(|body| address(body));
        }
    }

    /// Whether a loop's next round would see anything new.
    pub fn differs(&self, other: &Self) -> bool {
        self.variables != other.variables
            || self.dirs != other.dirs
            || self.parameters != other.parameters
            || self.functions.len() != other.functions.len()
    }

    /// What it costs to copy and merge this state.
    pub fn weight(&self) -> usize {
        self.variables.len() + self.functions.values().map(Vec::len).sum::<usize>()
    }
}
