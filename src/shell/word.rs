//! Reads one word: its quotes, escapes and expansions.

use super::lex::{Lexed, Lexer, Stop};
use super::syntax::{Change, Part, Word, bare, name_length};
use crate::text::unescape;

/// Where the text stands, which decides what ends it and what its quotes mean.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Word,
    DoubleQuotes,
    Heredoc,
    Braces {
        quoted: bool,
    },
    /// An extended glob such as `!(a|b)`.
    Parentheses,
}

const CHANGES: &[(&str, Change)] = &[
    (":-", Change::Default { assigns: false, if_empty: true }),
    ("-", Change::Default { assigns: false, if_empty: false }),
    (":=", Change::Default { assigns: true, if_empty: true }),
    ("=", Change::Default { assigns: true, if_empty: false }),
    (":+", Change::Alternative { if_empty: true }),
    ("+", Change::Alternative { if_empty: false }),
    (":?", Change::Required),
    ("?", Change::Required),
    ("##", Change::Trim { front: true, longest: true }),
    ("#", Change::Trim { front: true, longest: false }),
    ("%%", Change::Trim { front: false, longest: true }),
    ("%", Change::Trim { front: false, longest: false }),
];

fn push_text(word: &mut Word, text: &[u8], quoted: bool) {
    match word.last_mut() {
        Some(Part::Text { bytes, quoted: same }) if *same == quoted => bytes.extend(text),
        _ => word.push(Part::Text { bytes: text.into(), quoted }),
    }
}

impl Lexer<'_> {
    pub fn word(&mut self) -> Lexed<Word> {
        let mut word = Word::new();
        self.parts(Within::Word, &mut word)?;
        if word.is_empty() { Err(Stop::Syntax) } else { Ok(word) }
    }

    /// All of the text, as the body of a here-document that is not quoted.
    pub fn expandable(&mut self) -> Lexed<Word> {
        self.inside(Within::Heredoc)
    }

    fn inside(&mut self, within: Within) -> Lexed<Word> {
        let mut word = Word::new();
        self.parts(within, &mut word).map(|()| word)
    }

    fn parts(&mut self, within: Within, word: &mut Word) -> Lexed<()> {
        let quoted = matches!(within, Within::DoubleQuotes | Within::Heredoc | Within::Braces { quoted: true });
        while let Some(byte) = self.peek() {
            self.at += 1;
            match (byte, within) {
                (b'"', Within::DoubleQuotes) | (b'}', Within::Braces { .. }) | (b')', Within::Parentheses) => {
                    return Ok(());
                }
                (b'<' | b'>', _) if !quoted && self.eat("(") => {
                    word.push(Part::Process { body: self.nested(|lexer| lexer.script(true))?, reads: byte == b'>' });
                }
                (b'(', Within::Word) if bare(word).is_some_and(|text| text.ends_with(b"=")) => {
                    word.push(self.nested(Self::array)?);
                }
                (b'(', Within::Word | Within::Parentheses)
                    if within != Within::Word || self.opens_extended_glob(word) =>
                {
                    word.push(Part::Opaque(self.nested(|lexer| lexer.inside(Within::Parentheses))?));
                }
                (b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>', Within::Word) => {
                    self.at -= 1;
                    return Ok(());
                }
                (b'\\', _) => {
                    let special: &[u8] = if within == Within::Heredoc { b"$`\\" } else { b"$`\\\"" };
                    let escaped = self.rest().first().filter(|next| !quoted || special.contains(next));
                    self.at += usize::from(escaped.is_some());
                    push_text(word, &[escaped.copied().unwrap_or(b'\\')], true);
                }
                (b'\'', _) if !quoted => {
                    let length = memchr::memchr(b'\'', self.rest()).ok_or(Stop::Syntax)?;
                    push_text(word, &self.rest()[..length], true);
                    self.at += length + 1;
                }
                (b'"', _) if within != Within::Heredoc => {
                    // `""` is a word, but `"$@"` need not be.
                    if self.peek() == Some(b'"') {
                        push_text(word, b"", true);
                    }
                    self.parts(Within::DoubleQuotes, word)?;
                }
                (b'`', _) => {
                    let text = self.delimited(b'`')?;
                    let body = self.backquoted(&unquote_backquoted(&text, within == Within::DoubleQuotes))?;
                    word.push(Part::Substitution { body, quoted });
                }
                (b'$', _) => self.dollar(word, quoted)?,
                _ => push_text(word, &[byte], quoted),
            }
        }
        if matches!(within, Within::Word | Within::Heredoc) { Ok(()) } else { Err(Stop::Syntax) }
    }

    fn opens_extended_glob(&self, word: &Word) -> bool {
        let before = &self.text[..self.at - 1];
        // At the start of a command, `!(…)` is a negated subshell.
        let line_start =
            || before[..before.len() - 1].trim_ascii_end().last().is_none_or(|byte| b";&|({".contains(byte));
        !word.is_empty()
            && before.last().is_some_and(|byte| b"?*+@!".contains(byte))
            && !(bare(word) == Some(b"!") && line_start())
    }

    /// The raw text up to an `end` that no backslash protects.
    fn delimited(&mut self, end: u8) -> Lexed<Vec<u8>> {
        let start = self.at;
        loop {
            let byte = *self.rest().first().ok_or(Stop::Syntax)?;
            self.at += if byte == b'\\' { 2 } else { 1 };
            if byte == end {
                return Ok(self.text[start..self.at - 1].into());
            }
        }
    }

    fn array(&mut self) -> Lexed<Part> {
        let mut words = Vec::new();
        while !self.eat(")") {
            match self.peek() {
                Some(b' ' | b'\t' | b'\n') => self.at += 1,
                Some(b'#') => self.skip_comment(),
                _ => words.push(self.word()?),
            }
        }
        Ok(Part::Array(words))
    }

    /// `((…))`, unless what starts here is two subshells.
    pub fn arithmetic(&mut self) -> Lexed<Option<Part>> {
        let Some(inner) = self.rest().strip_prefix(b"((") else { return Ok(None) };
        let mut open = 0isize;
        let end = inner.iter().position(|&byte| {
            open += isize::from(byte == b'(') - isize::from(byte == b')');
            open < 0
        });
        let Some(end) = end.filter(|end| inner.get(end + 1) == Some(&b')')) else { return Ok(None) };
        self.at += end + 4;
        self.nested(|lexer| lexer.over(&inner[..end]).expandable()).map(|word| Some(Part::Arithmetic(word)))
    }

    fn dollar(&mut self, word: &mut Word, quoted: bool) -> Lexed<()> {
        let next = self.peek();
        if let Some(arithmetic) = self.arithmetic()? {
            word.push(arithmetic);
        } else if self.eat("(") {
            word.push(Part::Substitution { body: self.nested(|lexer| lexer.script(true))?, quoted });
        } else if self.eat("{") {
            word.push(self.nested(|lexer| lexer.braced(quoted))?);
        } else if !quoted && self.eat("'") {
            let text = unescape(&self.delimited(b'\'')?);
            push_text(word, text.split(|&byte| byte == 0).next().unwrap_or_default(), true);
        } else if let Some(name) = self.parameter(1) {
            word.push(Part::Variable { name, change: None, quoted });
        } else if quoted || next != Some(b'"') {
            push_text(word, b"$", quoted);
        }
        Ok(())
    }

    fn parameter(&mut self, most_digits: usize) -> Option<String> {
        let mut name = String::new();
        while let Some(byte) = self.peek() {
            let fits = match name.bytes().next() {
                None => byte.is_ascii_alphanumeric() || b"_@*#?$!-".contains(&byte),
                Some(b'0'..=b'9') => byte.is_ascii_digit() && name.len() < most_digits,
                Some(first) => name_length(&[first, byte]) == 2,
            };
            if !fits {
                break;
            }
            name.push(char::from(byte));
            self.at += 1;
        }
        (!name.is_empty()).then_some(name)
    }

    fn braced(&mut self, quoted: bool) -> Lexed<Part> {
        let mut name = self.parameter(usize::MAX).unwrap_or_default();
        if self.eat("[@]") {
            name.push('@');
        }
        if self.eat("}") {
            return Ok(Part::Variable { name, change: None, quoted });
        }
        let change = CHANGES.iter().find(|(spelling, _)| self.eat(spelling)).map(|entry| entry.1);
        // A pattern keeps its wildcards and its own quotes, even inside double quotes.
        let is_pattern = matches!(change, Some(Change::Trim { .. }));
        let operand = self.inside(Within::Braces { quoted: quoted && !is_pattern })?;
        Ok(match change {
            Some(change) => Part::Variable { name, change: Some((change, operand)), quoted },
            None => Part::Opaque(operand),
        })
    }
}

/// Bash removes one layer of backslashes before it reads the command between backquotes.
fn unquote_backquoted(text: &[u8], in_double_quotes: bool) -> Vec<u8> {
    let mut bytes = text.iter().copied().peekable();
    let mut plain = Vec::new();
    while let Some(byte) = bytes.next() {
        let protected = |next: &u8| byte == b'\\' && (b"$`\\".contains(next) || (in_double_quotes && *next == b'"'));
        plain.push(bytes.next_if(protected).unwrap_or(byte));
    }
    plain
}
