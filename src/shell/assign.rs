//! Follows assignments: on their own, before a command, and as operands of `export` and similar builtins.

use super::state::{self, ShellState, Value};
use super::syntax::Quoting::Unquoted;
use super::syntax::{Atom, Word, WordPart, atoms, bare, name_length};
use super::walk::{CommandStatus, ShadowedVariable, Walker};
use crate::call::{Arg, HOLE, Input};
use crate::failure::Result;
use crate::text::{contains, listed};

/// The start of a word that assigns to a variable.
struct Assignment {
    name: String,
    operator: Operator,
}

enum Operator {
    /// `name=`
    Set,
    /// `name+=`
    Append,
    /// `name[index]=`
    SetElement,
}

impl Assignment {
    fn parse(word: &[WordPart]) -> Option<Self> {
        let WordPart::Text { bytes, quoting: Unquoted } = word.first()? else { return None };
        let (name, rest) = bytes.split_at(name_length(bytes));
        if name.is_empty() {
            return None;
        }
        let operator = match rest {
            [b'=', ..] => Operator::Set,
            [b'+', b'=', ..] => Operator::Append,
            [b'[', ..] if word.iter().any(ends_index) => Operator::SetElement,
            _ => return None,
        };
        Some(Self { name: String::from_utf8_lossy(name).into(), operator })
    }
}

fn ends_index(part: &WordPart) -> bool {
    matches!(part, WordPart::Text { bytes, quoting: Unquoted } if contains(bytes, b"]="))
}

/// Whether `word` has the form `name=…`, `name+=…` or `name[…]=…`.
pub fn is_assignment(word: &[WordPart]) -> bool {
    Assignment::parse(word).is_some()
}

/// Whether `words` are a call of a builtin whose operands are assignments, such as `export`.
pub fn is_declaration(words: &[Word]) -> bool {
    let Some(first) = words.first() else { return false };
    bare(first).is_some_and(|name| listed("export declare typeset local readonly", name))
}

/// What a variable was before an assignment that lasts for one command.
pub struct Replaced {
    name: String,
    value: Option<Value>,
    exported: Option<Arg>,
}

impl Replaced {
    /// Makes the variable what it was.
    pub fn restore(self, state: &mut ShellState) {
        let value = match self.value {
            Some(value) => value,
            // An unknown IFS would make every later unquoted variable unknown.
            None if self.name == "IFS" => Value::default(),
            None => state::unknown(),
        };
        state.set(&self.name, value);
        state.export(&self.name, self.exported);
    }
}

/// A call of `export` or a similar builtin, as far as it has been read.
struct Declaration<'w> {
    builtin: &'w [u8],
    /// These are the letters of its options.
    letters: Vec<u8>,
}

impl Declaration<'_> {
    fn names_functions(&self) -> bool {
        self.letters.contains(&b'f')
    }

    fn is_local(&self) -> bool {
        !matches!(self.builtin, b"export" | b"readonly") && !self.letters.contains(&b'g')
    }

    /// Whether the variable becomes a reference or an integer, or changes case. We do not follow those.
    fn transforms_value(&self) -> bool {
        self.letters.iter().any(|letter| b"nilu".contains(letter))
    }

    fn exports(&self) -> bool {
        self.builtin == b"export" || self.letters.contains(&b'x')
    }
}

/// What an operand of a declaration assigns to its variable.
enum Assigned<'w> {
    Nothing,
    /// The operand is this assignment, which has not been expanded yet.
    Word(&'w [WordPart]),
    /// The operand became `name=value` only when it was expanded.
    Value(Arg),
}

impl Walker<'_> {
    /// Carries out `word`, if it is an assignment.
    pub fn assign(&mut self, word: &[WordPart]) -> Result<()> {
        let Some(assignment) = Assignment::parse(word) else { return Ok(()) };
        let value = self.assigned_value(&assignment, word)?;
        self.budget.spend(value.iter().map(|element| element.bytes().len() + 8).sum())?;
        self.state.set(&assignment.name, value.into());
        Ok(())
    }

    fn assigned_value(&mut self, assignment: &Assignment, word: &[WordPart]) -> Result<Vec<Arg>> {
        let atoms = atoms(word);
        let right_side = match atoms.iter().position(|atom| matches!(atom, Atom::Bare(b'='))) {
            Some(equals) => &atoms[equals + 1..],
            None => &[],
        };
        let old = self.state.get(&assignment.name).unwrap_or_else(state::unknown);
        match (&assignment.operator, right_side) {
            (Operator::Set, [Atom::Part(WordPart::Array(words))]) => self.arguments(words),
            (Operator::Set, _) => Ok(vec![self.expand_joined(right_side)?]),
            (Operator::Append, [Atom::Part(WordPart::Array(words))]) => {
                Ok([&old[..], &self.arguments(words)?].concat())
            }
            (Operator::Append, _) => {
                let start = old.first().map(Arg::bytes).unwrap_or_default();
                let end = self.expand_joined(right_side)?;
                Ok(vec![Arg::new([start, end.bytes()].concat())])
            }
            (Operator::SetElement, _) => {
                // Single elements are not followed, but the substitutions in the word still run.
                self.expand_joined(&atoms)?;
                Ok(vec![Arg::unknown()])
            }
        }
    }

    /// Carries out and exports an assignment that stands before a command, and returns what it replaced.
    pub fn assign_for_command(&mut self, word: &[WordPart]) -> Result<Option<Replaced>> {
        let Some(Assignment { name, .. }) = Assignment::parse(word) else { return Ok(None) };
        let value = self.state.get(&name);
        let exported = self.state.env.get(&name);
        self.assign(word)?;
        self.state.export_current(&name);
        Ok(Some(Replaced { name, value, exported }))
    }

    /// Follows `export`, `local` or a similar builtin, which is the first of `words`.
    pub fn declare(&mut self, words: &[Word]) -> Result<Input> {
        let mut declaration = Declaration { builtin: bare(&words[0]).unwrap_or_default(), letters: Vec::new() };
        for word in &words[1..] {
            if let Some(assignment) = Assignment::parse(word) {
                self.declare_operand(&mut declaration, &assignment.name, Assigned::Word(word))?;
                continue;
            }
            let first_step = self.steps.len();
            for field in self.expand(word)? {
                let operand = String::from_utf8_lossy(field.bytes());
                match operand.split_once('=') {
                    None if declaration.exports() && field.bytes().contains(&HOLE) => {
                        self.export_printed_variables(first_step)
                    }
                    Some((name, value)) => {
                        self.declare_operand(&mut declaration, name, Assigned::Value(value.into()))?
                    }
                    None => self.declare_operand(&mut declaration, &operand, Assigned::Nothing)?,
                }
            }
        }
        self.status = CommandStatus::Succeeds;
        Ok(Input::Nothing)
    }

    /// Follows one operand, whose `name` is that of a variable or a function, or is a run of options.
    fn declare_operand(&mut self, declaration: &mut Declaration, name: &str, assigned: Assigned) -> Result<()> {
        if let Some(letters) = name.strip_prefix('-') {
            declaration.letters.extend(letters.bytes());
            return Ok(());
        }
        if declaration.names_functions() {
            return self.export_function(name);
        }
        if declaration.is_local() {
            let value = self.state.get(name).unwrap_or_else(state::unknown);
            self.hidden.push(ShadowedVariable { name: name.into(), value });
        }
        match assigned {
            Assigned::Nothing => {}
            Assigned::Word(word) => self.assign(word)?,
            Assigned::Value(value) => self.state.set(name, [value].into()),
        }
        if declaration.transforms_value() {
            self.state.set(name, state::unknown());
        }
        if declaration.exports() {
            self.state.export_current(name);
        }
        Ok(())
    }

    /// Any shell that the line starts may call an exported function, so it counts as called with unknown arguments.
    fn export_function(&mut self, name: &str) -> Result<()> {
        let bodies = self.state.functions.get(name).cloned().unwrap_or_default();
        for body in bodies.iter().flatten() {
            self.maybe(|walker| walker.call_function(body, vec![Arg::unknown(); 2]))?;
        }
        Ok(())
    }
}
