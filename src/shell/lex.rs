//! Cuts bash text into words and operators.
//!
//! tree-sitter-bash misreads redirects, here-documents, line continuations and backquotes, often without an error.
//! So it is given only a skeleton, in which each run of words is `w`, and those constructs never reach it.

use std::cell::OnceCell;
use std::rc::Rc;

use super::syntax::{Node, Part, Redirect, Word, bare, literal};
use super::{MOST_DEPTH, tree};

pub enum Stop {
    Syntax,
    TooDeep,
}

pub type Lexed<T> = Result<T, Stop>;

pub struct Token {
    /// Its spelling in the skeleton.
    pub mark: &'static str,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
}

struct Heredoc {
    delimiter: Vec<u8>,
    quoted: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

pub struct Lexer<'a> {
    pub text: &'a [u8],
    pub at: usize,
    pub depth: usize,
    heredocs: Vec<Heredoc>,
    parser: &'a mut tree_sitter::Parser,
}

/// What the next word would be. Reserved words are reserved only in some of these places.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Command,
    Argument,
    AfterCompound,
    LoopName,
    LoopIn,
    CaseSubject,
    CaseIn,
    Pattern,
    FunctionName,
}

/// A reserved word, its mark, how it changes the nesting, and what follows it.
const RESERVED: &[(&str, &str, isize, Next)] = &[
    ("if", "if", 1, Next::Command),
    ("then", "then", 0, Next::Command),
    ("elif", "elif", 0, Next::Command),
    ("else", "else", 0, Next::Command),
    ("fi", "fi", -1, Next::AfterCompound),
    ("while", "while", 1, Next::Command),
    ("until", "while", 1, Next::Command),
    ("for", "for", 1, Next::LoopName),
    ("select", "for", 1, Next::LoopName),
    ("do", "do", 0, Next::Command),
    ("done", "done", -1, Next::AfterCompound),
    ("case", "case", 1, Next::CaseSubject),
    ("esac", "esac", -1, Next::AfterCompound),
    ("{", "{", 1, Next::Command),
    ("}", "}", -1, Next::AfterCompound),
    ("function", "", 0, Next::FunctionName),
    ("!", "", 0, Next::Command),
    ("time", "", 0, Next::Command),
    ("coproc", "", 0, Next::Command),
];

const OPERATORS: &[(&str, &str)] = &[
    (";;&", ";;"),
    (";;", ";;"),
    (";&", ";;"),
    (";", ";"),
    ("&&", "&&"),
    ("&", "&"),
    ("||", "||"),
    ("|&", "|"),
    ("|", "|"),
];

const REDIRECTS: &[&str] = &["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];

/// The tokens of one script or substitution.
struct Tokens {
    list: Vec<Token>,
    next: Next,
    parentheses: usize,
}

impl Tokens {
    fn push(&mut self, mark: &'static str, word: Option<Word>, next: Next) {
        match self.list.last_mut() {
            _ if mark.is_empty() => {}
            Some(last) if last.mark == "w" && mark == "w" => last.words.extend(word),
            _ => self.list.push(Token { mark, words: word.into_iter().collect(), redirects: Vec::new() }),
        }
        self.next = next;
    }

    fn end_command(&mut self) {
        if matches!(self.next, Next::Argument | Next::AfterCompound) {
            self.push(";", None, Next::Command);
        }
    }

    /// `[[ … ]]` and `(( … ))` run nothing but the substitutions in them.
    fn push_test(&mut self, words: Vec<Word>) {
        for word in std::iter::once(literal("test")).chain(words) {
            self.push("w", Some(word), Next::AfterCompound);
        }
    }
}

pub fn parse(text: &[u8], depth: usize, parser: &mut tree_sitter::Parser) -> Lexed<Node> {
    match Lexer::new(text, depth, parser).script(false) {
        Err(Stop::Syntax) => Ok(Node::Unread(text.into())),
        outcome => outcome,
    }
}

impl<'a> Lexer<'a> {
    fn new(text: &'a [u8], depth: usize, parser: &'a mut tree_sitter::Parser) -> Self {
        Self { text, at: 0, depth, heredocs: Vec::new(), parser }
    }

    /// The next byte, past any line continuations.
    pub fn peek(&mut self) -> Option<u8> {
        while self.rest().starts_with(b"\\\n") {
            self.at += 2;
        }
        self.text.get(self.at).copied()
    }

    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn eat(&mut self, expected: &str) -> bool {
        let start = self.at;
        for byte in expected.bytes() {
            if self.peek() != Some(byte) {
                self.at = start;
                return false;
            }
            self.at += 1;
        }
        true
    }

    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") {}
    }

    pub fn skip_comment(&mut self) {
        self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    fn nest(&mut self, change: isize) -> Lexed<()> {
        self.depth = self.depth.checked_add_signed(change).ok_or(Stop::Syntax)?;
        if self.depth > MOST_DEPTH { Err(Stop::TooDeep) } else { Ok(()) }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Lexed<T>) -> Lexed<T> {
        self.nest(1)?;
        let found = read(self)?;
        self.nest(-1).map(|()| found)
    }

    /// A lexer for text that bash cuts out before it reads it.
    pub fn over<'b>(&'b mut self, text: &'b [u8]) -> Lexer<'b> {
        Lexer::new(text, self.depth, self.parser)
    }

    pub fn backquoted(&mut self, text: &[u8]) -> Lexed<Node> {
        self.nested(|lexer| parse(text, lexer.depth, lexer.parser))
    }

    /// Commands up to the end, or up to the `)` of a substitution.
    pub fn script(&mut self, in_parentheses: bool) -> Lexed<Node> {
        let mut tokens = Tokens { list: Vec::new(), next: Next::Command, parentheses: 0 };
        let outer_heredocs = std::mem::take(&mut self.heredocs);
        loop {
            self.skip_blanks();
            match self.peek() {
                None if in_parentheses => return Err(Stop::Syntax),
                None => break,
                Some(b'#') => self.skip_comment(),
                Some(b'\n') => {
                    self.at += 1;
                    self.read_heredocs(in_parentheses)?;
                    tokens.end_command();
                }
                Some(b')') => {
                    self.at += 1;
                    if tokens.next == Next::Pattern {
                        tokens.push(")", None, Next::Command);
                    } else if tokens.parentheses == 0 && in_parentheses {
                        break;
                    } else {
                        tokens.parentheses = tokens.parentheses.checked_sub(1).ok_or(Stop::Syntax)?;
                        self.nest(-1)?;
                        tokens.push(")", None, Next::AfterCompound);
                    }
                }
                Some(b'(') => self.open_parenthesis(&mut tokens)?,
                Some(_) => self.token(&mut tokens)?,
            }
        }
        self.heredocs.splice(..0, outer_heredocs);
        tree::build(tokens.list, self.parser).ok_or(Stop::Syntax)
    }

    fn open_parenthesis(&mut self, tokens: &mut Tokens) -> Lexed<()> {
        if tokens.next == Next::Argument {
            return if self.function_parentheses(tokens) { Ok(()) } else { Err(Stop::Syntax) };
        }
        if let Some(arithmetic) = self.arithmetic()? {
            if let (Next::LoopName, Some(keyword)) = (tokens.next, tokens.list.last_mut()) {
                keyword.mark = "while";
            }
            tokens.push_test(vec![vec![arithmetic]]);
            return Ok(());
        }
        self.at += 1;
        if tokens.next != Next::Pattern {
            tokens.parentheses += 1;
            tokens.push("(", None, Next::Command);
            self.nest(1)?;
        }
        Ok(())
    }

    /// Marks the word before as a function's name. Tells whether its `()` was spelled out.
    fn function_parentheses(&mut self, tokens: &mut Tokens) -> bool {
        let start = self.at;
        self.skip_blanks();
        let opens = self.eat("(");
        self.skip_blanks();
        let found = opens && self.eat(")");
        if !found {
            self.at = start;
        }
        tokens.push("(", None, Next::Command);
        tokens.push(")", None, Next::Command);
        found
    }

    fn token(&mut self, tokens: &mut Tokens) -> Lexed<()> {
        if let Some(redirect) = self.redirect()? {
            if tokens.next == Next::Command {
                tokens.push("w", None, Next::Argument);
            }
            tokens.list.last_mut().ok_or(Stop::Syntax)?.redirects.push(redirect);
            return Ok(());
        }
        if matches!(self.peek(), Some(b';' | b'&' | b'|')) {
            let (_, mark) = OPERATORS.iter().find(|(spelling, _)| self.eat(spelling)).ok_or(Stop::Syntax)?;
            if tokens.next != Next::Pattern {
                tokens.push(mark, None, if *mark == ";;" { Next::Pattern } else { Next::Command });
            }
            return Ok(());
        }
        let word = self.word()?;
        match (tokens.next, bare(&word).unwrap_or_default()) {
            (Next::LoopIn, b"in") => tokens.push("in", None, Next::Argument),
            (Next::CaseIn, b"in") => tokens.push("in", None, Next::Pattern),
            (Next::Pattern, b"esac") | (Next::Command | Next::AfterCompound | Next::LoopIn, _) => {
                return self.command_word(word, tokens);
            }
            (Next::LoopName, _) => tokens.push("w", Some(word), Next::LoopIn),
            (Next::CaseSubject, _) => tokens.push("w", Some(word), Next::CaseIn),
            (Next::FunctionName, _) => {
                tokens.push("w", Some(word), Next::Command);
                self.function_parentheses(tokens);
            }
            (next, _) => tokens.push("w", Some(word), next),
        }
        Ok(())
    }

    /// A word where a command or a reserved word may stand.
    fn command_word(&mut self, word: Word, tokens: &mut Tokens) -> Lexed<()> {
        let text = bare(&word).unwrap_or_default();
        if text == b"[[" {
            return self.test_words().map(|words| tokens.push_test(words));
        }
        let Some(&(spelling, mark, nesting, next)) = RESERVED.iter().find(|entry| entry.0.as_bytes() == text) else {
            let starts_command = tokens.next == Next::Command;
            tokens.push("w", Some(word), Next::Argument);
            return if starts_command { Ok(()) } else { Err(Stop::Syntax) };
        };
        self.skip_blanks();
        match (spelling, tokens.next) {
            // With the options of /usr/bin/time, it is a program like any other.
            ("time", _) if !self.eat("-p ") && self.peek() == Some(b'-') => {
                tokens.push("w", Some(word), Next::Argument);
                return Ok(());
            }
            ("coproc", _) => {
                let after_name = &self.rest()[super::syntax::name_length(self.rest())..];
                if after_name.starts_with(b" { ") || after_name.starts_with(b" (") {
                    self.at = self.text.len() - after_name.len();
                }
            }
            ("esac", Next::Pattern) => {}
            ("esac", _) => tokens.push(";;", None, next),
            (_, Next::LoopIn | Next::AfterCompound) => tokens.push(";", None, next),
            _ => {}
        }
        tokens.push(mark, None, next);
        self.nest(nesting)
    }

    fn test_words(&mut self) -> Lexed<Vec<Word>> {
        let mut words = Vec::new();
        loop {
            match self.peek().ok_or(Stop::Syntax)? {
                b'<' | b'>' if self.rest()[1..].starts_with(b"(") => words.push(self.word()?),
                b' ' | b'\t' | b'\n' | b'(' | b')' | b'&' | b'|' | b'<' | b'>' => self.at += 1,
                _ => match self.word()? {
                    word if bare(&word) == Some(b"]]") => return Ok(words),
                    word => words.push(word),
                },
            }
        }
    }

    fn redirect(&mut self) -> Lexed<Option<Redirect>> {
        let (start, rest) = (self.at, self.rest());
        let named = rest
            .strip_prefix(b"{")
            .map(super::syntax::name_length)
            .filter(|length| rest.get(length + 1) == Some(&b'}'));
        let fd = &rest
            [..named.map_or_else(|| rest.iter().take_while(|byte| byte.is_ascii_digit()).count(), |length| length + 2)];
        self.at += fd.len();
        let possible = matches!(self.peek(), Some(b'<' | b'>')) || (fd.is_empty() && self.peek() == Some(b'&'));
        let operator = REDIRECTS.iter().find(|operator| possible && self.eat(operator));
        let Some(&operator) = operator.filter(|operator| operator.len() > 1 || self.peek() != Some(b'(')) else {
            self.at = start;
            return Ok(None);
        };
        self.skip_blanks();
        let target_start = self.at;
        let mut target = self.word()?;
        let (stdin, stdout) = (matches!(fd, b"" | b"0"), matches!(fd, b"" | b"1"));
        let is_descriptor =
            bare(&target).is_some_and(|text| text.iter().all(|byte| byte.is_ascii_digit() || *byte == b'-'));
        Ok(Some(match operator {
            "<<" | "<<-" => self.heredoc(target_start, operator == "<<-"),
            "<<<" => {
                target.push(Part::Text { bytes: b"\n".into(), quoted: true });
                Redirect::Text(Rc::new(target.into()))
            }
            "<" if stdin => Redirect::Read(target),
            "<&" if stdin => Redirect::Read(vec![Part::Opaque(target)]),
            "<" | "<&" => Redirect::Other(target),
            ">&" if is_descriptor => Redirect::Other(target),
            _ => Redirect::Write { target, truncates: !matches!(operator, ">>" | "&>>" | "<>"), stdout },
        }))
    }

    /// Notes a here-document whose delimiter was just read from `start`.
    fn heredoc(&mut self, start: usize, strips_tabs: bool) -> Redirect {
        let spelled = &self.text[start..self.at];
        let delimiter: Vec<u8> = spelled.iter().copied().filter(|byte| !b"'\"\\".contains(byte)).collect();
        let body = Rc::new(OnceCell::new());
        self.heredocs.push(Heredoc { quoted: delimiter != spelled, delimiter, strips_tabs, body: body.clone() });
        Redirect::Text(body)
    }

    fn read_heredocs(&mut self, in_parentheses: bool) -> Lexed<()> {
        for heredoc in std::mem::take(&mut self.heredocs) {
            let mut bytes = Vec::new();
            let mut continued = false;
            while self.at < self.text.len() {
                while heredoc.strips_tabs && self.rest().starts_with(b"\t") {
                    self.at += 1;
                }
                let line = self.rest().split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
                match line.strip_prefix(heredoc.delimiter.as_slice()).filter(|_| !continued) {
                    Some(b"" | b"\n") => {
                        self.at += line.len();
                        break;
                    }
                    Some([b')', ..]) if in_parentheses => {
                        self.at += heredoc.delimiter.len();
                        break;
                    }
                    _ => bytes.extend(line),
                }
                continued =
                    !heredoc.quoted && line.iter().rev().skip(1).take_while(|&&byte| byte == b'\\').count() % 2 == 1;
                self.at += line.len();
            }
            let body = if heredoc.quoted {
                vec![Part::Text { bytes, quoted: true }]
            } else {
                self.over(&bytes).expandable()?
            };
            let _ = heredoc.body.set(body);
        }
        Ok(())
    }
}
