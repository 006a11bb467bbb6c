//! Small text helpers that every layer shares.

pub mod brace;
pub mod glob;
pub mod mask;
pub mod units;
pub mod yaml;

use std::fmt::Write;
use std::path::Path;

use sha2::{Digest, Sha256};

/// Matches `text` against `pattern`, in which `star` stands for any run of bytes.
pub fn wildcard(pattern: &[u8], star: u8, text: &[u8]) -> bool {
    let mut pieces = pattern.split(|&byte| byte == star);
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some(at) = memchr::memmem::find(rest, piece) else { return false };
        rest = &rest[at + piece.len()..];
    }
    rest.ends_with(last)
}

pub fn matches(pattern: &str, text: impl AsRef<[u8]>) -> bool {
    wildcard(pattern.as_bytes(), b'*', text.as_ref())
}

pub fn matches_any(patterns: &[impl AsRef<str>], text: impl AsRef<[u8]>) -> bool {
    patterns.iter().any(|pattern| matches(pattern.as_ref(), text.as_ref()))
}

/// Whether `word` fits an entry of a space-separated table.
pub fn listed(table: &str, word: impl AsRef<[u8]>) -> bool {
    table.split_ascii_whitespace().any(|entry| matches(entry, word.as_ref()))
}

pub fn contains(text: &[u8], needle: &[u8]) -> bool {
    memchr::memmem::find(text, needle).is_some()
}

/// Whether `c` can move a terminal's cursor, or hide or reorder text.
fn can_repaint(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

/// Makes text safe for a terminal: nothing in it can move the cursor, hide or reorder.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if can_repaint(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// The same for JSON text, whose meaning stays. serde_json itself escapes only the first 32 characters.
pub fn escape_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c > '~' && can_repaint(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) }
    }
    safe
}

/// A path made safe for a terminal, with the bytes that are not UTF-8 spelled out.
pub fn escape_path(path: &Path) -> String {
    let chunks = path.as_os_str().as_encoded_bytes().utf8_chunks();
    escape(&chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect::<String>())
}

/// Text from users made fit for a terminal or a record: credentials are masked, and the rest is escaped.
pub fn redact(text: impl ToString) -> String {
    escape(&mask::mask(&text.to_string()))
}

/// The name that an enum's value has in files and in JSON.
pub fn name_of(value: &impl serde::Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|name| name.as_str().map(String::from)).unwrap_or_default()
}

/// One shell word. Bytes that are not UTF-8 use bash's `$'…'`, and a hole becomes an ellipsis.
pub fn quote(bytes: &[u8]) -> String {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./:=@,+%\0".contains(byte);
    let quoted = match str::from_utf8(bytes) {
        Ok(text) if !text.is_empty() && bytes.iter().all(plain) => text.into(),
        // shell-words leaves braces bare, and bash would expand them.
        Ok(text) if text.contains('{') && !text.contains('\'') => format!("'{text}'"),
        Ok(text) => shell_words::quote(text).into_owned(),
        Err(_) => format!("$'{}'", bytes.escape_ascii()),
    };
    quoted.replace('\0', "…")
}

/// Reads C-style backslash escapes, as `$'…'`, printf, git and the kernel write them.
pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let (radix, most, digits) = match (first, rest) {
            (b'\\', [b'0'..=b'7', ..]) => (8, 3, rest),
            (b'\\', [b'x', digits @ ..]) => (16, 2, digits),
            (b'\\', [b'u', digits @ ..]) => (16, 4, digits),
            (b'\\', [b'U', digits @ ..]) => (16, 8, digits),
            (b'\\', [letter, rest @ ..]) => {
                match b"abefnrtvE\\'\"?".iter().position(|known| known == letter) {
                    Some(index) => plain.push(b"\x07\x08\x1b\x0c\n\r\t\x0b\x1b\\'\"?"[index]),
                    None => plain.extend([b'\\', *letter]),
                }
                text = rest;
                continue;
            }
            _ => {
                plain.push(*first);
                text = rest;
                continue;
            }
        };
        let values: Vec<u32> = digits.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix)).collect();
        let code = values.iter().fold(0, |code, digit| code * radix + digit);
        match char::from_u32(code).filter(|_| most > 3) {
            Some(c) => plain.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            None => plain.push(code as u8),
        }
        text = &digits[values.len()..];
    }
    plain
}

/// At most `most` characters, with an ellipsis where some were left out.
pub fn shorten(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub const NO_BREAK_SPACE: char = '\u{a0}';

/// `text` with an ordinary space for each no-break space. People paste one for the other, and cannot see which.
pub fn plain_spaces(text: &str) -> String {
    text.replace(NO_BREAK_SPACE, " ")
}

/// A file that a user wrote, without the marks that editors add, and with [`plain_spaces`].
pub fn decode(bytes: &[u8]) -> String {
    let text = decode_exactly(bytes);
    if text.is_ascii() { text } else { plain_spaces(&text) }
}

/// A file that a user wrote, without the marks that editors add: byte order marks, UTF-16 and CRLF.
pub fn decode_exactly(bytes: &[u8]) -> String {
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes[2..].as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    let text = text.trim_start_matches('\u{feff}');
    if !text.contains('\r') {
        return text.into();
    }
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// A SHA-256 over a list of fields, in which no two lists give the same input.
#[derive(Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn add(&mut self, field: impl AsRef<[u8]>) -> &mut Self {
        self.0.update((field.as_ref().len() as u64).to_le_bytes());
        self.0.update(field);
        self
    }

    pub fn finish(&mut self) -> String {
        hex(&std::mem::take(&mut self.0).finalize())
    }
}

/// A file name for `key`.
pub fn short_hash(key: impl AsRef<[u8]>) -> String {
    Fingerprint::default().add(key).finish()[..16].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_span_any_run() {
        for (pattern, text, want) in [
            ("a*", "a", true),
            ("*.o", "a.o", true),
            ("a*a", "a", false),
            ("a*b*c", "a-c-b-c", true),
            ("a", "ab", false),
        ] {
            assert_eq!(matches(pattern, text), want, "{pattern} {text}");
        }
    }

    #[test]
    fn nothing_can_repaint_a_terminal() {
        assert_eq!(escape("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }

    #[test]
    fn quoting_keeps_every_byte() {
        assert_eq!(
            [quote(b"a b"), quote(b"{a,b}"), quote(b"caf\xe9"), quote(b"")],
            ["'a b'", "'{a,b}'", "$'caf\\xe9'", "''"]
        );
    }

    #[test]
    fn editors_marks_are_dropped() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb"), "a\nb");
        assert_eq!(decode(b"\xff\xfea\0\r\0\n\0"), "a\n");
    }
}
