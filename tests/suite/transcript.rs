//! Runs the transcripts of one page of the manual, and compares what they print with what the page shows.
//!
//! Ids, ages and sizes differ from run to run, so any id matches any other. A command gets the id that was really printed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::terminal::Terminal;
use crate::world::{BINARY, Said, World};

const YES: &str = "[y/N] y";

/// Fails unless the file at `path` has `text`. With UPDATE_DOCS set, it writes that instead.
#[track_caller]
pub fn assert_or_update(path: &Path, is_current: bool, text: &str) {
    if !is_current && std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, text).unwrap();
    }
    assert!(is_current, "{} is out of date. With UPDATE_DOCS=1 it becomes:\n{text}", path.display());
}

pub fn in_repository(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub struct Page<'a> {
    world: &'a World,
    path: PathBuf,
    /// The page as it should be, as far as it has been run, and the rest as it is.
    done: String,
    rest: String,
    is_current: bool,
    /// For each id on the page, the one that was printed in its place.
    ids: HashMap<String, String>,
    /// What is printed here, and what the page has in its place.
    stand_ins: Vec<(String, String)>,
}

/// Whether `word` is an id, an age such as `(3s`, or a size such as `31.5`.
fn differs_each_time(word: &str) -> bool {
    let word = word.trim_matches(['(', ')', ',', ':', '.']);
    let is_id = [6, 12, 22].contains(&word.len()) && word.chars().all(|sign| sign.is_ascii_hexdigit() || sign == '-');
    let is_size = word.contains('.') && word.parse::<f32>().is_ok();
    is_id || is_size || word.strip_suffix(['s', 'm']).is_some_and(|age| age.parse::<u32>().is_ok())
}

impl<'a> Page<'a> {
    pub fn open(world: &'a World, name: &str) -> Self {
        let (path, ids) = (in_repository(name), HashMap::new());
        let rest = std::fs::read_to_string(&path).unwrap();
        let home = (format!("{}/home", world.root.display()), "/home/dev".into());
        let binary = (BINARY.to_string(), "/home/dev/.local/bin/askfirst".into());
        Self { world, path, done: String::new(), rest, is_current: true, ids, stand_ins: vec![home, binary] }
    }

    pub fn shows_as(&mut self, printed: &str, shown: &str) {
        self.stand_ins.push((printed.into(), shown.into()));
    }

    /// Goes on to the next block in `language`, and returns what is in it.
    fn next_block(&mut self, language: &str) -> String {
        let fence = format!("```{language}\n");
        let (before, after) = self.rest.split_once(&fence).unwrap_or_else(|| panic!("no further {language} block"));
        let (block, rest) = after.split_once("```").unwrap();
        self.done += &format!("{before}{fence}");
        let block = block.to_owned();
        self.rest = format!("```{rest}");
        block
    }

    /// Compares what is `shown` with what was `printed`. Lines may be wrapped elsewhere, since paths differ in length.
    fn compare(&mut self, shown: &str, printed: &str) {
        let printed = self.stand_ins.iter().fold(printed.to_owned(), |text, (real, shown)| text.replace(real, shown));
        let [old, new] = [shown, &printed].map(|text| Vec::from_iter(text.split_whitespace()));
        let is_alike = |(old, new): (&&str, &&str)| old == new || (differs_each_time(old) && differs_each_time(new));
        if old.len() == new.len() && old.iter().zip(&new).all(is_alike) {
            let pairs = old.iter().zip(&new).filter(|(old, _)| differs_each_time(old));
            self.ids.extend(pairs.map(|(old, new)| (old.to_string(), new.to_string())));
            self.done += shown;
        } else {
            self.is_current = false;
            self.done += &self
                .ids
                .iter()
                .fold(printed.clone(), |text, (old, new)| if old.len() >= 6 { text.replace(new, old) } else { text });
        }
    }

    /// Has the next block of plain text be what was `printed`.
    pub fn quotes(&mut self, printed: &str) {
        let shown = self.next_block("text");
        self.compare(&shown, &format!("{}\n", printed.trim_end()));
    }

    /// Runs the next transcript as a person.
    pub fn runs(&mut self) {
        for part in format!("\n{}", self.next_block("console")).split("\n$ ").skip(1) {
            let (command, shown) = part.split_once('\n').unwrap_or((part, ""));
            self.done += &format!("$ {command}\n");
            let words = command.split(' ').map(|word| self.ids.get(word).map_or(word, String::as_str));
            let line = format!("NO_COLOR=1; export NO_COLOR; PATH=${{PATH#*:}}; {}", Vec::from_iter(words).join(" "));
            let printed = if shown.contains(YES) {
                let mut terminal = Terminal::start(self.world, &line);
                terminal.answer("y\n").finish();
                terminal.screen.replace('\r', "")
            } else {
                self.world.shell(&format!("exec 2>&1; {line}")).out()
            };
            self.compare(&if shown.is_empty() { String::new() } else { format!("{}\n", shown.trim_end()) }, &printed);
        }
    }

    #[track_caller]
    pub fn finish(self) {
        assert!(!self.rest.contains("```console"), "a transcript has not been run: {}", self.rest);
        assert_or_update(&self.path, self.is_current, &(self.done + &self.rest));
    }
}
