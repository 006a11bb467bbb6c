//! The one flag reader. A [`Syntax`] says how a tool reads its arguments; everything else sees only [`Args`].

use super::Arg;

/// How one command reads its arguments.
#[derive(Debug, Clone, Copy)]
pub struct Syntax<'s, 't> {
    /// Options, separated by spaces. Each joins its spellings with `|`, and goes by the last of them. It ends in
    /// `=` if it takes a value, or in `=?` if it takes one only when that is attached. Earlier tables win.
    pub options: &'s [&'t str],
    pub habits: &'s [Habit],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    /// A unique prefix stands for a long option.
    Abbreviates,
    /// `--no-x` turns `--x` off.
    Negates,
    /// Options end at the first operand.
    StopsAtOperand,
    /// Long options in any case.
    IgnoresCase,
    /// Go's pflag: `-n=x`, `--x=false`, and `_` for `-`.
    Pflag,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Flag {
    pub name: String,
    /// Every spelling of it, joined by `|`.
    pub spellings: String,
    pub value: Option<Arg>,
    pub on: bool,
    /// How many operands stand before it.
    pub after: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Args {
    pub flags: Vec<Flag>,
    pub operands: Vec<Arg>,
    /// How many operands stand before `--`.
    pub separator: Option<usize>,
    /// Some option is not in the table.
    pub has_unknown: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Value,
    Attached,
}

/// One option of a tool's table.
#[derive(Clone, Copy)]
struct Known<'t> {
    spellings: &'t str,
    takes: Takes,
}

impl<'t> Known<'t> {
    fn name(self) -> &'t str {
        self.spellings.rsplit('|').next().unwrap_or_default()
    }
}

impl<'s, 't> Syntax<'s, 't> {
    fn has(&self, habit: Habit) -> bool {
        self.habits.contains(&habit)
    }

    fn entries(&self) -> impl Iterator<Item = Known<'t>> + use<'s, 't> {
        self.options.iter().flat_map(|table| table.split_ascii_whitespace()).map(|text| {
            let (spellings, mark) = text.split_at(text.find('=').unwrap_or(text.len()));
            let takes = match mark {
                "" => Takes::Nothing,
                "=" => Takes::Value,
                _ => Takes::Attached,
            };
            Known { spellings, takes }
        })
    }

    fn exact(&self, spelling: &str) -> Option<Known<'t>> {
        self.entries().find(|entry| {
            entry.spellings.contains(spelling) && entry.spellings.split('|').any(|known| known == spelling)
        })
    }

    fn abbreviated(&self, prefix: &str) -> Option<Known<'t>> {
        let in_table = |table: &&'t str| {
            let one = Syntax { options: std::slice::from_ref(table), habits: &[] };
            let mut found =
                one.entries().filter(|entry| entry.spellings.split('|').any(|known| known.starts_with(prefix)));
            let first = found.next()?;
            Some(found.all(|other| other.name() == first.name()).then_some(first))
        };
        self.options.iter().filter(|_| self.has(Habit::Abbreviates) && prefix.len() > 2).find_map(in_table)?
    }

    /// The entry for a long option, and whether this spelling turns it on.
    fn long(&self, spelling: &str) -> Option<(Known<'t>, bool)> {
        let opposite = self.has(Habit::Negates).then(|| match spelling.strip_prefix("--no-") {
            Some(rest) => format!("--{rest}"),
            None => format!("--no-{}", &spelling[2..]),
        });
        let by = |find: fn(&Self, &str) -> Option<Known<'t>>| {
            let off =
                || find(self, opposite.as_deref()?).map(|entry| (Known { takes: Takes::Nothing, ..entry }, false));
            find(self, spelling).map(|entry| (entry, true)).or_else(off)
        };
        by(Self::exact).or_else(|| by(Self::abbreviated))
    }

    pub fn takes_value(&self, spelling: &str) -> Option<bool> {
        self.exact(spelling).map(|entry| entry.takes == Takes::Value)
    }

    pub fn read(&self, words: &[Arg]) -> Args {
        let mut args = Args::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            match word.bytes() {
                b"--" => {
                    args.separator = Some(args.operands.len());
                    args.operands.extend(words.by_ref().cloned());
                }
                [b'-', _, ..] => self.read_option(word.bytes(), &mut words, &mut args),
                _ => {
                    args.operands.push(word.clone());
                    if self.has(Habit::StopsAtOperand) {
                        args.operands.extend(words.by_ref().cloned());
                    }
                }
            }
        }
        args
    }

    fn read_option(&self, word: &[u8], rest: &mut std::slice::Iter<Arg>, args: &mut Args) {
        let equals = word.iter().position(|&byte| byte == b'=');
        let mut spelling = String::from_utf8_lossy(&word[..equals.unwrap_or(word.len())]);
        let attached = equals.map(|at| Arg::new(&word[at + 1..]));
        if word[1] == b'-' {
            if self.has(Habit::IgnoresCase) {
                spelling = spelling.to_ascii_lowercase().into();
            }
            if self.has(Habit::Pflag) {
                spelling = spelling.replace('_', "-").into();
            }
            return self.push(self.long(&spelling), &spelling, attached, rest, args);
        }
        // Some tools spell long options with one dash.
        if let Some(entry) = self.exact(&spelling).filter(|_| spelling.len() > 2) {
            return self.push(Some((entry, true)), &spelling, attached, rest, args);
        }
        for (index, &letter) in word.iter().enumerate().skip(1) {
            let spelling = format!("-{}", char::from(letter));
            let entry = self.exact(&spelling);
            let tail = &word[index + 1..];
            let assigned = tail.strip_prefix(b"=").filter(|_| self.has(Habit::Pflag) || entry.is_none());
            let takes = entry.is_some_and(|entry| entry.takes != Takes::Nothing);
            let attached = assigned.or((takes && !tail.is_empty()).then_some(tail)).map(Arg::new);
            let ends = attached.is_some();
            self.push(entry.map(|entry| (entry, true)), &spelling, attached, rest, args);
            if ends {
                return;
            }
        }
    }

    fn push(
        &self,
        found: Option<(Known<'t>, bool)>,
        spelling: &str,
        attached: Option<Arg>,
        rest: &mut std::slice::Iter<Arg>,
        args: &mut Args,
    ) {
        args.has_unknown |= found.is_none();
        let takes = found.map_or(Takes::Nothing, |(entry, _)| entry.takes);
        let value = attached.or_else(|| (takes == Takes::Value).then(|| rest.next().cloned().unwrap_or_default()));
        let said_no = value.as_ref().is_some_and(|value| crate::text::listed("0 f F false False FALSE", value.bytes()));
        let on = found.is_none_or(|(_, on)| on) && !(said_no && takes != Takes::Value && self.has(Habit::Pflag));
        let name = found.map_or_else(|| spelling.into(), |(entry, _)| entry.name().into());
        let spellings = found.map_or("", |(entry, _)| entry.spellings).into();
        args.flags.push(Flag { name, spellings, value, on, after: args.operands.len() });
    }
}

impl Flag {
    pub fn is_spelled(&self, spelling: &str) -> bool {
        self.name == spelling || self.spellings.split('|').any(|known| known == spelling)
    }
}

impl Args {
    /// The last word on `name`, if there is one.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.flags.iter().rfind(|flag| flag.name == name).map(|flag| flag.on)
    }

    pub fn has(&self, name: &str) -> bool {
        self.switch(name) == Some(true)
    }

    /// Whether any of the space-separated `names` is on.
    pub fn has_any(&self, names: &str) -> bool {
        names.split_ascii_whitespace().any(|name| self.has(name))
    }

    /// Which of the space-separated `names`, which exclude each other, came last.
    pub fn last_of(&self, names: &str) -> Option<&str> {
        let last = self.flags.iter().rfind(|flag| crate::text::listed(names, &*flag.name))?;
        last.on.then_some(&last.name)
    }

    pub fn value(&self, name: &str) -> Option<&Arg> {
        self.flags.iter().rfind(|flag| flag.name == name)?.value.as_ref()
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arg> {
        self.flags.iter().filter(move |flag| flag.name == name).filter_map(|flag| flag.value.as_ref())
    }

    pub fn count(&self, name: &str) -> usize {
        self.flags.iter().rev().filter(|flag| flag.name == name).take_while(|flag| flag.on).count()
    }

    /// The operands before `--`, and those after it.
    pub fn split(&self) -> (&[Arg], &[Arg]) {
        self.operands.split_at(self.separator.unwrap_or(self.operands.len()))
    }

    /// The flags among `names`, spelled out again, to build a probe from.
    pub fn respell(&self, names: &str) -> Vec<Arg> {
        let chosen = self.flags.iter().filter(|flag| crate::text::listed(names, &*flag.name));
        let spell = |flag: &Flag| match &flag.value {
            Some(value) => Arg::new([flag.name.as_bytes(), b"=", value.bytes()].concat()),
            None => Arg::from(&*flag.name),
        };
        chosen.map(spell).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Habit::*;
    use super::*;

    fn read(habits: &'static [Habit], line: &str) -> String {
        let syntax = Syntax { options: &["-f|--force --format= -n|--dry-run -e|--exclude= --color=? -chdir="], habits };
        let args = syntax.read(&line.split(' ').map(Arg::from).collect::<Vec<_>>());
        let flags = args.flags.iter().map(|flag| {
            let value = flag.value.as_ref().map(|value| format!("={}", value.text())).unwrap_or_default();
            format!("{}{}{value}", if flag.on { "" } else { "!" }, flag.name)
        });
        flags.chain(args.operands.iter().map(Arg::display)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_habit_reads_as_its_tools_do() {
        let cases: &[(&[Habit], &str, &str)] = &[
            (&[], "-fen a", "--force --exclude=n a"),
            (&[], "a -e -n -- -f", "--exclude=-n a -f"),
            (&[], "--color a -chdir=b", "--color -chdir=b a"),
            (&[Abbreviates], "--forc --for --d", "--force --for --dry-run"),
            (&[Abbreviates, Negates], "-n --no-dry --no-exclude a", "--dry-run !--dry-run !--exclude a"),
            (&[StopsAtOperand], "-f a -n", "--force a -n"),
            (&[IgnoresCase], "--FORMAT X", "--format=X"),
            (&[Pflag], "-e=x --dry_run=false -f=true", "--exclude=x !--dry-run=false --force=true"),
        ];
        for (habits, line, want) in cases {
            assert_eq!(read(habits, line), *want, "{line}");
        }
    }
}
