//! The parts of bash that decide what runs.

use std::cell::OnceCell;
use std::rc::Rc;

pub type Word = Vec<Part>;

#[derive(Debug)]
pub enum Part {
    Text {
        bytes: Vec<u8>,
        quoted: bool,
    },
    Variable {
        name: String,
        change: Option<(Change, Word)>,
        quoted: bool,
    },
    Substitution {
        body: Node,
        quoted: bool,
    },
    /// `<(…)`, or `>(…)` when it `reads` what the command writes.
    Process {
        body: Node,
        reads: bool,
    },
    Arithmetic(Word),
    Array(Vec<Word>),
    /// An expansion whose value we do not work out. Commands inside it still run.
    Opaque(Word),
}

/// What `${name…}` does to the value.
#[derive(Debug, Clone, Copy)]
pub enum Change {
    Default { assigns: bool, if_empty: bool },
    Alternative { if_empty: bool },
    Required,
    Trim { front: bool, longest: bool },
}

#[derive(Debug)]
pub enum Redirect {
    Read(Word),
    Write {
        target: Word,
        truncates: bool,
        stdout: bool,
    },
    /// A here-document's body comes after the rest of its line.
    Text(Rc<OnceCell<Word>>),
    /// Anything that neither feeds stdin nor writes a file.
    Other(Word),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Link {
    And,
    Or,
}

#[derive(Debug)]
pub enum Node {
    Simple {
        words: Vec<Word>,
        redirects: Vec<Redirect>,
    },
    Sequence(Vec<Node>),
    /// The first link is never looked at.
    Chain(Vec<(Link, Node)>),
    Pipeline(Vec<Node>),
    Subshell(Box<Node>),
    /// May or may not run: an arm of `if` or `case`.
    Maybe(Box<Node>),
    Loop(Box<Node>),
    For {
        name: String,
        values: Option<Vec<Word>>,
        body: Box<Node>,
    },
    Function {
        name: String,
        body: Rc<Node>,
    },
    Redirected {
        body: Box<Node>,
        redirects: Vec<Redirect>,
    },
    Unread(Vec<u8>),
}

/// A bare byte of a word, or one of its other parts.
pub type Atom<'a> = crate::text::brace::Atom<&'a Part>;

/// The word with its unquoted text cut into bytes.
pub fn atoms(word: &[Part]) -> Vec<Atom<'_>> {
    let mut atoms = Vec::new();
    for part in word {
        match part {
            Part::Text { bytes, quoted: false } => atoms.extend(bytes.iter().copied().map(Atom::Bare)),
            part => atoms.push(Atom::Part(part)),
        }
    }
    atoms
}

pub fn literal(text: &str) -> Word {
    vec![Part::Text { bytes: text.into(), quoted: true }]
}

/// The word's text, if none of it is quoted or expanded.
pub fn bare(word: &[Part]) -> Option<&[u8]> {
    match word {
        [Part::Text { bytes, quoted: false }] => Some(bytes),
        _ => None,
    }
}

/// How many bytes at the start of `text` make a variable's name.
pub fn name_length(text: &[u8]) -> usize {
    let length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    if text.first().is_some_and(u8::is_ascii_digit) { 0 } else { length }
}
