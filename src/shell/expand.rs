//! Turns words into arguments: braces, tildes, variables, substitutions, splitting and globs.

use super::state::{self, Dir, Value};
use super::syntax::{Atom, Change, Part, name_length};
use super::walk::Walker;
use crate::call::{Arg, HOLE, Input};
use crate::failure::Result;
use crate::text::{brace, contains, wildcard};

/// An argument before its glob is expanded. With holes in it, it is unknown; with wildcards, a pattern.
#[derive(Debug, Clone, Default)]
pub struct Field {
    bytes: Vec<u8>,
    /// Where the unquoted `*`, `?`, `[` and `]` are.
    wildcards: Vec<usize>,
}

impl Field {
    pub fn arg(&self) -> Arg {
        Arg::new(self.bytes.clone())
    }

    /// The glob, with every other special character escaped.
    fn pattern(&self) -> Vec<u8> {
        let mut pattern = Vec::new();
        for (index, &byte) in self.bytes.iter().enumerate() {
            if b"*?[]{}\\".contains(&byte) && self.wildcards.binary_search(&index).is_err() {
                pattern.push(b'\\');
            }
            pattern.push(byte);
        }
        pattern
    }
}

/// The fields of a word, as they are put together.
#[derive(Default)]
struct Fields {
    done: Vec<Field>,
    open: Option<Field>,
    /// The bytes that end a field. None do in an assignment.
    separators: Vec<u8>,
}

impl Fields {
    fn quoted(&mut self, bytes: &[u8]) {
        self.open.get_or_insert_default().bytes.extend(bytes);
    }

    fn bare(&mut self, byte: u8) {
        let field = self.open.get_or_insert_default();
        if b"*?[]".contains(&byte) {
            field.wildcards.push(field.bytes.len());
        }
        field.bytes.push(byte);
    }

    fn value(&mut self, bytes: &[u8], quoted: bool) {
        if quoted {
            return self.quoted(bytes);
        }
        for &byte in bytes {
            if self.separators.contains(&byte) { self.close() } else { self.bare(byte) }
        }
    }

    fn close(&mut self) {
        self.done.extend(self.open.take());
    }
}

impl Walker<'_> {
    pub fn expand(&mut self, word: &[Part]) -> Result<Vec<Field>> {
        let separators = self.state.get("IFS").and_then(|value| value.first().cloned());
        let separators = separators.map_or(b" \t\n".into(), |value| value.bytes().to_vec());
        if separators.contains(&HOLE) && word.iter().any(|part| matches!(part, Part::Variable { quoted: false, .. })) {
            return self.expand_whole(word).map(|_| vec![Field { bytes: vec![HOLE], wildcards: Vec::new() }]);
        }
        let mut fields = Fields { separators, ..Fields::default() };
        let atoms = super::syntax::atoms(word);
        let choices = brace::expand(&atoms).unwrap_or_else(|| vec![[&atoms[..], &[Atom::Bare(HOLE)]].concat()]);
        for atoms in choices {
            self.expand_atoms(&atoms, &mut fields)?;
            fields.close();
        }
        Ok(fields.done)
    }

    /// One value, neither split nor globbed, as in an assignment or a here-document.
    pub fn expand_whole(&mut self, word: &[Part]) -> Result<Arg> {
        self.expand_joined(&super::syntax::atoms(word))
    }

    pub fn expand_joined(&mut self, atoms: &[Atom]) -> Result<Arg> {
        let mut fields = Fields::default();
        self.expand_atoms(atoms, &mut fields)?;
        fields.close();
        Ok(Arg::joined(&fields.done.iter().map(Field::arg).collect::<Vec<_>>()))
    }

    /// The arguments that `fields` become in `dir`.
    pub fn glob(&mut self, fields: &[Field], dir: &Dir) -> Result<Vec<Arg>> {
        let mut args = Vec::new();
        for field in fields {
            let is_pattern = field.wildcards.iter().any(|&index| field.bytes[index] != b']');
            if !is_pattern || field.bytes.contains(&HOLE) || self.remote {
                args.push(field.arg());
                continue;
            }
            let pattern = field.pattern();
            let unfollowed = self.state.wide_globs && contains(&pattern, b"**");
            let found = self.world.glob(&pattern, dir.as_deref(), self.state.wide_globs).filter(|_| !unfollowed);
            self.budget.spend(found.as_ref().map_or(0, |found| found.visited))?;
            match found {
                Some(found) if found.paths.is_empty() => args.push(field.arg()),
                Some(found) => args.extend(found.paths),
                None => args.push(Arg::new([&field.bytes[..], &[HOLE]].concat())),
            }
        }
        Ok(args)
    }

    fn expand_atoms(&mut self, atoms: &[Atom], fields: &mut Fields) -> Result<()> {
        self.budget.spend(atoms.len() + 8)?;
        for atom in self.expand_tilde(atoms, fields) {
            match *atom {
                Atom::Bare(byte) => fields.bare(byte),
                Atom::Part(part) => self.expand_part(part, fields)?,
            }
        }
        Ok(())
    }

    /// Expands a leading `~`, and returns what is left.
    fn expand_tilde<'s, 'p>(&self, atoms: &'s [Atom<'p>], fields: &mut Fields) -> &'s [Atom<'p>] {
        let end = atoms.iter().position(|atom| matches!(atom, Atom::Bare(b'/'))).unwrap_or(atoms.len());
        let [Atom::Bare(b'~'), user @ ..] = &atoms[..end] else { return atoms };
        let letters = user.iter().map(|atom| if let Atom::Bare(byte) = atom { Some(char::from(*byte)) } else { None });
        let variable =
            |name| self.state.get(name).and_then(|value| value.first().cloned()).unwrap_or_else(Arg::unknown);
        let home = match letters.collect::<Option<String>>().as_deref() {
            None => return atoms,
            Some("") => variable("HOME"),
            Some("+") => variable("PWD"),
            Some(user) => self.world.home_of(user).map_or_else(Arg::unknown, Arg::from),
        };
        fields.quoted(home.bytes());
        &atoms[end..]
    }

    fn expand_part(&mut self, part: &Part, fields: &mut Fields) -> Result<()> {
        match part {
            Part::Text { bytes, .. } => {
                self.budget.spend(bytes.len())?;
                fields.quoted(bytes);
            }
            Part::Variable { name, change, quoted } => self.expand_variable(name, change.as_ref(), *quoted, fields)?,
            Part::Substitution { body, quoted } => {
                self.substituted = self.subshell(body, self.stdin.clone())?;
                let text = self.substituted_text()?;
                let end = text.iter().rposition(|&byte| byte != b'\n').map_or(0, |last| last + 1);
                fields.value(&text[..end], *quoted);
            }
            Part::Process { body, reads } => {
                self.substituted = self.subshell(body, if *reads { Input::Unknown } else { Input::Nothing })?;
                fields.quoted(b"/dev/fd/63");
            }
            Part::Arithmetic(inner) | Part::Opaque(inner) => {
                let text = self.expand_whole(inner)?;
                if matches!(part, Part::Arithmetic(_)) {
                    self.forget_assigned(text.bytes());
                }
                fields.quoted(&[HOLE]);
            }
            Part::Array(words) => {
                words.iter().try_for_each(|word| self.expand_whole(word).map(drop))?;
                fields.quoted(&[HOLE]);
            }
        }
        Ok(())
    }

    pub fn substituted_text(&mut self) -> Result<Vec<u8>> {
        let text = match &self.substituted {
            Input::Nothing => Vec::new(),
            Input::Text(text) => text.bytes().into(),
            Input::Found(find) => self
                .world
                .printed_by_find(find)
                .map_or(vec![HOLE], |paths| paths.iter().map(Arg::bytes).collect::<Vec<_>>().join(&b'\n')),
            _ => vec![HOLE],
        };
        self.budget.spend(text.len()).map(|()| text)
    }

    /// Arithmetic may assign to any variable that it names.
    pub fn forget_assigned(&mut self, expression: &[u8]) {
        if [&b"="[..], b"++", b"--"].iter().any(|operator| contains(expression, operator)) {
            let words = expression.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
            for name in words.filter(|word| name_length(word) > 0) {
                self.state.set(&String::from_utf8_lossy(name), state::unknown());
            }
        }
    }

    fn expand_variable(
        &mut self,
        name: &str,
        change: Option<&(Change, Vec<Part>)>,
        quoted: bool,
        fields: &mut Fields,
    ) -> Result<()> {
        let all = name.ends_with('@') || name == "*";
        let found = self.state.get(name.strip_suffix('@').filter(|array| !array.is_empty()).unwrap_or(name));
        let first = found.as_ref().and_then(|value| value.first());
        let missing = |if_empty: bool| first.is_none_or(|first| if_empty && first.bytes().is_empty());
        let certain = first.is_none_or(|first| *first != Arg::unknown());
        let mut values: Value = found.clone().unwrap_or_else(state::unknown);
        match change {
            Some((Change::Default { assigns: false, if_empty }, word)) if missing(*if_empty) => {
                return self.expand_operand(word, quoted, fields);
            }
            Some((Change::Alternative { if_empty }, word)) if certain && !missing(*if_empty) => {
                return self.expand_operand(word, quoted, fields);
            }
            Some((change, word)) => {
                let operand = self.expand_whole(word)?;
                match *change {
                    Change::Default { if_empty, .. } if missing(if_empty) => {
                        values = [operand].into();
                        self.state.set(name, values.clone());
                    }
                    Change::Alternative { .. } if certain => values = Value::default(),
                    Change::Trim { front, longest } => {
                        values = values.iter().map(|value| trim(value, &operand, front, longest)).collect()
                    }
                    _ => {}
                }
            }
            None => {}
        }
        if quoted && !all {
            fields.quoted(b"");
        }
        for (index, value) in values.iter().take(if all { usize::MAX } else { 1 }).enumerate() {
            self.budget.spend(value.bytes().len() + 8)?;
            match index {
                0 => {}
                _ if quoted && name == "*" => fields.quoted(b" "),
                _ => fields.close(),
            }
            fields.value(value.bytes(), quoted);
        }
        Ok(())
    }

    /// The word in `${name:-word}`, which is split like a value.
    fn expand_operand(&mut self, word: &[Part], quoted: bool, fields: &mut Fields) -> Result<()> {
        if quoted {
            fields.quoted(b"");
        }
        let atoms = super::syntax::atoms(word);
        for (index, piece) in atoms.split(|atom| matches!(atom, Atom::Bare(b' ' | b'\t' | b'\n'))).enumerate() {
            if index > 0 {
                fields.close();
            }
            self.expand_atoms(piece, fields)?;
        }
        Ok(())
    }
}

/// `${value#pattern}` and its kin, for patterns whose only wildcard is `*`.
fn trim(value: &Arg, pattern: &Arg, front: bool, longest: bool) -> Arg {
    let (text, pattern) = (value.bytes(), pattern.bytes());
    if value.known().is_none() || text.len() > 4096 || pattern.iter().any(|byte| b"?[\0".contains(byte)) {
        return Arg::unknown();
    }
    let cut = |length: usize| {
        let (head, tail) = text.split_at(if front { length } else { text.len() - length });
        let (removed, kept) = if front { (head, tail) } else { (tail, head) };
        wildcard(pattern, b'*', removed).then(|| Arg::new(kept))
    };
    let mut lengths = 0..=text.len();
    if longest { lengths.rev().find_map(cut) } else { lengths.find_map(cut) }.unwrap_or_else(|| value.clone())
}
