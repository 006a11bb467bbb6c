//! The builtins that change what later commands mean.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use super::expand::Field;
use super::state::{self, Dir, Value};
use super::syntax::{Word, bare, name_length};
use super::walk::{Status, Walker, assignment};
use crate::call::{Arg, Input};
use crate::failure::Result;
use crate::text::listed;

const FOLLOWED: &str =
    "cd pushd popd mkdir eval source . trap set shopt shift unset read mapfile readarray getopts let exit return";

impl Walker<'_> {
    /// Follows a builtin and returns what it prints. `None` leaves the command to be reported as a call.
    pub fn builtin(&mut self, fields: &[Field]) -> Result<Option<Input>> {
        let name = fields[0].arg().text().into_owned();
        let assigns = name == "printf" && fields.get(1).is_some_and(|field| field.arg().is("-v"));
        if !listed(FOLLOWED, &name) && !assigns {
            return Ok(None);
        }
        let args = self.glob(&fields[1..], &self.state.dir())?;
        let is_option = |arg: &Arg| matches!(arg.bytes(), [b'-' | b'+', _, ..]);
        let (options, operands) = args.split_at(args.iter().take_while(|arg| is_option(arg)).count());
        let has =
            |letter: u8| options.iter().any(|option| option.bytes()[0] == b'-' && option.bytes().contains(&letter));
        match &*name {
            "cd" | "pushd" => self.change_directory(operands.first(), has(b'P')),
            "popd" => self.change_directory(Some(&"-".into()), false),
            "mkdir" => {
                let context = self.context(self.state.dir());
                self.made.extend(operands.iter().filter_map(|dir| context.path(dir)).map(|dir| logical(&dir)));
                self.made.drain(..self.made.len().saturating_sub(64));
                return Ok(None);
            }
            "eval" => {
                let text = Arg::joined(args.strip_prefix(&["--".into()]).unwrap_or(&args));
                return self.evaluate(Input::of_script(&text, &self.substituted)).map(Some);
            }
            "source" | "." => {
                let source = operands.first().map(|path| Input::of_file(path, &self.context(None)));
                return self.evaluate(source.unwrap_or_default()).map(Some);
            }
            "trap" => self.traps.extend(operands.first().filter(|_| operands.len() > 1).cloned()),
            "set" => self.set_options(&args, has(b'e'), has(b'a')),
            "shopt" => {
                self.state.wide_globs |= operands.iter().any(|option| listed("dotglob globstar", option.bytes()))
            }
            "shift" => {
                let by = operands.first().map_or(Some(1), |count| count.text().parse::<usize>().ok());
                let rest = by.and_then(|by| self.state.parameters.get(by.saturating_add(1)..));
                let known = rest.filter(|_| self.state.parameters.iter().all(|parameter| parameter.known().is_some()));
                self.state.parameters = [&[Arg::from("sh")], known.unwrap_or(&[Arg::unknown()])].concat().into();
            }
            "unset" if has(b'f') => operands.iter().for_each(|name| _ = self.state.define(&name.text(), None)),
            "unset" => operands.iter().for_each(|name| self.state.set(&name.text(), Value::default())),
            "let" => self.forget_assigned(Arg::joined(&args).bytes()),
            "exit" | "return" => self.status = Status::Exits,
            _ => {
                let names = args.iter().filter(|arg| name_length(arg.bytes()) == arg.bytes().len());
                names.for_each(|name| self.state.set(&name.text(), state::unknown()));
            }
        }
        Ok(Some(Input::Nothing))
    }

    fn evaluate(&mut self, source: Input) -> Result<Input> {
        match source {
            Input::Text(text) => self.deeper(|walker| walker.run_text(text.bytes())),
            source => {
                self.feed_shell(source);
                Ok(Input::Unknown)
            }
        }
    }

    fn set_options(&mut self, args: &[Arg], exits_on_error: bool, exports_all: bool) {
        let turned_off = args.iter().any(|arg| arg.bytes().starts_with(b"+"));
        self.state.exits_on_error = exits_on_error || (self.state.exits_on_error && !turned_off);
        self.state.exports_all |= exports_all;
        let first_operand = args.first().filter(|arg| !matches!(arg.bytes(), [b'-' | b'+', ..])).map(|_| 0);
        if let Some(start) = args.iter().position(|arg| arg.is("--")).map(|index| index + 1).or(first_operand) {
            self.state.parameters = [&[Arg::from("sh")], &args[start..]].concat().into();
        }
    }

    /// `export`, `local` and their like, whose operands are assignments.
    pub fn declare(&mut self, words: &[Word]) -> Result<Input> {
        let command = bare(&words[0]).unwrap_or_default();
        let mut letters = Vec::new();
        for word in &words[1..] {
            let names = match assignment(word) {
                Some((name, _)) => vec![(name, None)],
                None => self.expand(word)?.iter().map(|field| declared(&field.arg())).collect(),
            };
            for (name, value) in names {
                if let Some(options) = name.strip_prefix('-') {
                    letters.extend(options.bytes());
                    continue;
                }
                if letters.contains(&b'f') {
                    // Any shell that the line starts may now call it.
                    for body in self.state.functions.get(&*name).cloned().into_iter().flatten().flatten() {
                        self.maybe(false, |walker| walker.call_function(&body, vec![Arg::unknown(); 2]))?;
                    }
                    continue;
                }
                if !matches!(command, b"export" | b"readonly") && !letters.contains(&b'g') {
                    self.hidden.push((name.clone(), self.state.get(&name).unwrap_or_else(state::unknown)));
                }
                value.into_iter().for_each(|value| self.state.set(&name, [value].into()));
                if assignment(word).is_some() {
                    self.assign(word)?;
                }
                if letters.iter().any(|letter| b"nilu".contains(letter)) {
                    self.state.set(&name, state::unknown());
                }
                if command == b"export" || letters.contains(&b'x') {
                    self.state.export(&name, self.state.get(&name).and_then(|value| value.first().cloned()));
                }
            }
        }
        self.status = Status::Succeeds;
        Ok(Input::Nothing)
    }

    fn change_directory(&mut self, target: Option<&Arg>, physical: bool) {
        let home = self.state.get("HOME").and_then(|home| home.first().cloned()).unwrap_or_else(Arg::unknown);
        let target = target.unwrap_or(&home);
        let before = self.state.dirs.clone();
        let enter = |dir: &Dir| {
            let path = self.context(dir.clone()).path(target)?;
            Some(Rc::from(self.world.real_path(&path).filter(|_| physical).unwrap_or_else(|| logical(&path))))
        };
        let after: Vec<Dir> = match &self.state.previous_dirs[..] {
            [] if target.is("-") => vec![None],
            previous if target.is("-") => previous.into(),
            _ => before.iter().map(enter).collect(),
        };
        let exists =
            |dir: &Rc<Path>| self.world.is_directory(dir) || self.made.iter().any(|made| made.starts_with(dir));
        if !after.iter().flatten().all(exists) {
            (self.state.dirs_on_failure, self.status) = (before.clone(), Status::MayFail);
        }
        (self.state.dirs, self.state.previous_dirs) = (Vec::new(), before);
        self.state.add_dirs(after);
    }
}

/// An operand of `export` that became `name` or `name=value` only once it was expanded.
fn declared(operand: &Arg) -> (String, Option<Arg>) {
    let text = operand.text();
    text.split_once('=').map_or_else(|| (text.to_string(), None), |(name, value)| (name.into(), Some(value.into())))
}

/// `cd` reads `..` as text, without looking at links.
fn logical(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, component| {
        if component == Component::ParentDir {
            _ = path.pop()
        } else {
            path.push(component)
        }
        path
    })
}
