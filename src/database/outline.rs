//! What a dump has, without its rows: for a diff, and to tell whether a restore has worked.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead};

use serde::Serialize;

/// The schema is cut after this many bytes.
const MOST_SCHEMA: usize = 8 << 20;

/// The tables and the schema of one database.
#[derive(Default)]
pub struct Outline {
    pub tables: BTreeMap<String, Rows>,
    pub schema: String,
}

/// The rows of one table.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rows {
    count: u64,
    /// It does not depend on their order.
    digest: u64,
}

/// A table whose rows differ.
#[derive(Serialize)]
pub struct TableChange {
    pub name: String,
    /// How many rows it had and has, if it was and is there.
    pub before: Option<u64>,
    pub after: Option<u64>,
}

/// Hands each line of `text` to `take`, with its end.
pub(super) fn each_line(text: &mut dyn BufRead, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut line = Vec::new();
    while text.read_until(b'\n', &mut line)? > 0 {
        take(&line)?;
        line.clear();
    }
    Ok(())
}

impl Rows {
    pub(super) fn add(&mut self, row: &[u8]) {
        let mut hasher = DefaultHasher::new();
        hasher.write(row);
        (self.count, self.digest) = (self.count + 1, self.digest.wrapping_add(hasher.finish()));
    }
}

impl Outline {
    pub(super) fn add_to_schema(&mut self, line: &[u8]) {
        if self.schema.len() < MOST_SCHEMA && !line.trim_ascii().is_empty() && !line.starts_with(b"--") {
            self.schema += &String::from_utf8_lossy(line);
        }
    }

    /// Lists the tables that are not as they were `before`.
    pub fn changes_since(&self, before: &Self) -> Vec<TableChange> {
        let mut changes = Vec::new();
        for name in BTreeSet::from_iter(before.tables.keys().chain(self.tables.keys())) {
            let [old, new] = [before, self].map(|outline| outline.tables.get(name));
            if old != new {
                let count = |rows: &Rows| rows.count;
                changes.push(TableChange { name: name.clone(), before: old.map(count), after: new.map(count) });
            }
        }
        changes
    }
}
