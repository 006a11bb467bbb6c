//! Follows the builtins that change what later commands mean, such as `cd`, `set` and `eval`.
//!
//! `export` and the other builtins whose operands are assignments are in `assign`.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use super::field::Field;
use super::state::{self, ShellDir, Value};
use super::syntax::name_length;
use super::walk::{CommandStatus, Walker};
use crate::call::{Arg, Input};
use crate::failure::Result;
use crate::text::listed;

/// The commands that are followed here, besides `printf -v`. mkdir is no builtin, but it decides whether a `cd` works.
const FOLLOWED: &str =
    "cd pushd popd mkdir eval source . trap set shopt shift unset read mapfile readarray getopts let exit return";

/// mkdir keeps only this many of the latest directories in mind.
const MOST_NEW_DIRS: usize = 64;

/// The arguments of a builtin, whose options all come first.
struct Arguments<'a> {
    all: &'a [Arg],
    options: &'a [Arg],
    operands: &'a [Arg],
}

impl<'a> Arguments<'a> {
    fn new(all: &'a [Arg]) -> Self {
        let option_count = all.iter().take_while(|arg| matches!(arg.bytes(), [b'-' | b'+', _, ..])).count();
        let (options, operands) = all.split_at(option_count);
        Self { all, options, operands }
    }

    /// Whether an option that starts with `-` has this letter.
    fn has(&self, letter: u8) -> bool {
        self.options.iter().any(|option| option.bytes().starts_with(b"-") && option.bytes().contains(&letter))
    }
}

/// What `cd` does with the symbolic links in its target.
#[derive(Clone, Copy, PartialEq)]
enum Links {
    Keep,
    Resolve,
}

impl Walker<'_> {
    /// Follows a builtin and returns what it prints. `None` leaves the command to be reported as a call.
    pub fn builtin(&mut self, fields: &[Field]) -> Result<Option<Input>> {
        let name = fields[0].bytes();
        let prints_to_variable = name == b"printf" && fields.get(1).is_some_and(|field| field.bytes() == b"-v");
        if !listed(FOLLOWED, name) && !prints_to_variable {
            return Ok(None);
        }
        let args = self.glob_here(&fields[1..])?;
        let args = Arguments::new(&args);
        match name {
            b"mkdir" => {
                self.note_new_dirs(args.operands);
                return Ok(None);
            }
            b"eval" => return Ok(Some(self.eval(args.all)?)),
            b"source" | b"." => return Ok(Some(self.source(args.operands.first())?)),
            b"cd" | b"pushd" if args.has(b'P') => self.change_directory(args.operands.first(), Links::Resolve),
            b"cd" | b"pushd" => self.change_directory(args.operands.first(), Links::Keep),
            b"popd" => self.change_directory(Some(&"-".into()), Links::Keep),
            b"trap" => self.trap(args.operands),
            b"set" => self.set(&args),
            b"shopt" => self.shopt(args.operands),
            b"shift" => self.shift(args.operands.first()),
            b"unset" => self.unset(&args),
            b"let" => self.forget_assigned(Arg::joined(args.all).bytes()),
            b"exit" | b"return" => self.status = CommandStatus::Exits,
            // The rest, such as `read`, put values that we do not know into variables.
            _ => self.forget_named(args.all),
        }
        Ok(Some(Input::Nothing))
    }

    fn note_new_dirs(&mut self, operands: &[Arg]) {
        let context = self.context(self.state.dir());
        for operand in operands {
            if let Some(dir) = context.path(operand) {
                self.new_dirs.push(logical(&dir));
            }
        }
        let excess = self.new_dirs.len().saturating_sub(MOST_NEW_DIRS);
        self.new_dirs.drain(..excess);
    }

    fn eval(&mut self, args: &[Arg]) -> Result<Input> {
        let text = Arg::joined(args.strip_prefix(&["--".into()]).unwrap_or(args));
        if text.known().is_none() {
            self.doubt_settings();
        }
        self.run_input(Input::of_script(&text, &self.substituted))
    }

    fn source(&mut self, path: Option<&Arg>) -> Result<Input> {
        if let Some(path) = path {
            self.load_variables(path);
        }
        let script = match path {
            Some(path) => Input::of_file(path, &self.context(None)),
            None => Input::Nothing,
        };
        self.run_input(script)
    }

    /// Runs `script` in this shell if its text is known, and otherwise reports where it comes from.
    fn run_input(&mut self, script: Input) -> Result<Input> {
        if let Input::Text(text) = script {
            return self.nested(|walker| walker.run_text(text.bytes()));
        }
        self.report_unknown_script(script);
        Ok(Input::Unknown)
    }

    fn trap(&mut self, operands: &[Arg]) {
        // A single operand is a signal to reset.
        if let [action, _signal, ..] = operands {
            self.traps.push(action.clone());
        }
    }

    fn set(&mut self, args: &Arguments) {
        if args.has(b'e') {
            self.state.exits_on_error = true;
        } else if args.all.iter().any(|arg| arg.bytes().starts_with(b"+")) {
            self.state.exits_on_error = false;
        }
        if args.has(b'a') {
            self.state.exports_all = true;
        }
        if let Some(separator) = args.all.iter().position(|arg| arg.is("--")) {
            self.state.set_parameters(&args.all[separator + 1..]);
        } else if let Some(first) = args.all.first()
            && !matches!(first.bytes(), [b'-' | b'+', ..])
        {
            self.state.set_parameters(args.all);
        }
    }

    fn shopt(&mut self, operands: &[Arg]) {
        if operands.iter().any(|option| listed("dotglob globstar", option.bytes())) {
            self.state.wide_globs = true;
        }
    }

    fn shift(&mut self, count: Option<&Arg>) {
        let parameters = self.state.parameters.clone();
        match shifted(&parameters, count) {
            Some(rest) => self.state.set_parameters(rest),
            None => self.state.set_parameters(&[Arg::unknown()]),
        }
    }

    fn unset(&mut self, args: &Arguments) {
        let names_functions = args.has(b'f');
        for name in args.operands {
            if names_functions {
                self.state.define(&name.text(), None);
            } else {
                self.state.set(&name.text(), Value::default());
            }
        }
    }

    /// Makes every variable unknown that one of `args` could name.
    fn forget_named(&mut self, args: &[Arg]) {
        for arg in args {
            if name_length(arg.bytes()) == arg.bytes().len() {
                self.state.set(&arg.text(), state::unknown());
            }
        }
    }

    fn change_directory(&mut self, target: Option<&Arg>, links: Links) {
        let home = self.state.first("HOME").unwrap_or_else(Arg::unknown);
        let target = target.unwrap_or(&home);
        let destinations: Vec<ShellDir> = if !target.is("-") {
            self.state.dirs.iter().map(|dir| self.destination(dir, target, links)).collect()
        } else if self.state.previous_dirs.is_empty() {
            vec![None]
        } else {
            self.state.previous_dirs.clone()
        };
        if !destinations.iter().flatten().all(|dir| self.will_exist(dir)) {
            self.state.dirs_on_failure = self.state.dirs.clone();
            self.status = CommandStatus::MayFail;
        }
        self.state.previous_dirs = std::mem::take(&mut self.state.dirs);
        self.state.add_dirs(destinations);
    }

    /// Returns the directory that `cd target` leads to from `start`.
    fn destination(&self, start: &ShellDir, target: &Arg, links: Links) -> ShellDir {
        let path = self.context(start.clone()).path_there(target)?;
        if links == Links::Resolve
            && !self.outer.remote
            && let Some(real) = self.world.real_path(&path)
        {
            return Some(Rc::from(real));
        }
        Some(Rc::from(logical(&path)))
    }

    /// Whether `dir` is a directory now, or an earlier command of the line makes it.
    fn will_exist(&self, dir: &Path) -> bool {
        self.world.is_directory(dir) || self.new_dirs.iter().any(|new| new.starts_with(dir))
    }
}

/// Returns `$1` and the parameters after it as `shift count` leaves them, if that is known.
fn shifted<'p>(parameters: &'p [Arg], count: Option<&Arg>) -> Option<&'p [Arg]> {
    // An unknown parameter may stand for any number of them.
    if parameters.iter().any(|parameter| parameter.known().is_none()) {
        return None;
    }
    let count: usize = match count {
        Some(count) => count.text().parse().ok()?,
        None => 1,
    };
    parameters.get(count.saturating_add(1)..)
}

/// Resolves each `..` in `path` as `cd` does: by the text, without looking at links.
fn logical(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}
