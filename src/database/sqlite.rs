//! Knows the files that make up a SQLite database, and reads its tables with sqlite3.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use std::time::Duration;

use super::outline::{Outline, each_line};
use super::{Answer, Variables};
use crate::policy::names;
use crate::sys::prober::Prober;

const START: &[u8; 16] = b"SQLite format 3\0";

/// Whether the file at `path` is such a database.
pub fn is_database(path: &Path) -> bool {
    let mut start = [0; START.len()];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *START
}

/// Returns the paths of the files that SQLite may keep beside `database`.
pub fn companions(database: &Path) -> impl Iterator<Item = PathBuf> {
    let with_ending = |ending: &str| [database.as_os_str(), ending.as_ref()].join(OsStr::new("")).into();
    names::DATABASE_COMPANIONS.split(' ').map(with_ending)
}

/// Returns the database that `path` is a companion of by its name, or else `path`.
pub fn database_of(path: &Path) -> &Path {
    let bytes = path.as_os_str().as_bytes();
    let stem = names::DATABASE_COMPANIONS.split(' ').find_map(|ending| bytes.strip_suffix(ending.as_bytes()));
    Path::new(OsStr::from_bytes(stem.unwrap_or(bytes)))
}

/// Whether `bytes` are the start of such a database.
pub fn starts_as_database(bytes: &[u8]) -> bool {
    bytes.starts_with(START)
}

/// Lists the database files that `variables` name, for a program in `dir`.
pub(super) fn named_by(variables: &Variables, dir: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(variables.values().filter_map(|value| path_in(value)));
    // Laravel.
    if variables.get("DB_CONNECTION").is_some_and(|engine| engine == "sqlite") {
        paths.push(variables.get("DB_DATABASE").map_or("database/database.sqlite", String::as_str));
    }
    // Flask and Prisma start from a folder of their own.
    let places = paths.iter().flat_map(|path| ["", "instance", "prisma"].map(|folder| dir.join(folder).join(path)));
    places.filter(|path| is_database(path)).collect()
}

fn path_in(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once(':').filter(|(scheme, _)| scheme.starts_with("sqlite") || *scheme == "file")?;
    let path = if scheme == "file" { rest } else { rest.strip_prefix("///").unwrap_or(rest) };
    path.split('?').next()
}

/// Reads the tables of the database at `path`. That has to be a copy, since sqlite3 may write to it.
pub fn outline(prober: &Prober, path: &Path) -> Answer<Outline> {
    let read = || -> Result<Outline, Box<dyn std::error::Error>> {
        let mut dump = tempfile::tempfile_in(path.parent().unwrap_or(path))?;
        let sqlite3 = prober.tool("sqlite3")?.args(["-batch", "-init", "/dev/null"]).args([path]).args([".dump"]);
        sqlite3.deadline(Duration::from_secs(60)).write_to(dump.try_clone()?).stdout()?;
        dump.rewind()?;
        let mut outline = Outline::default();
        each_line(&mut BufReader::new(dump), |line| {
            let text = String::from_utf8_lossy(line);
            if let Some((name, _)) = text.strip_prefix("INSERT INTO ").and_then(|rest| rest.split_once(" VALUES(")) {
                outline.tables.entry(name.trim_matches('"').into()).or_default().add(line);
                return Ok(());
            }
            if let Some(rest) = text.strip_prefix("CREATE TABLE ") {
                let name = rest.trim_start_matches("IF NOT EXISTS ").split('(').next().unwrap_or_default();
                outline.tables.entry(name.trim().trim_matches(['"', '\'', '`', '[', ']']).into()).or_default();
            }
            if !["PRAGMA ", "BEGIN TRANSACTION;", "COMMIT;", "DELETE FROM sqlite_"]
                .iter()
                .any(|start| text.starts_with(start))
            {
                outline.add_to_schema(line);
            }
            Ok(())
        })?;
        outline.tables.retain(|name, _| !name.starts_with("sqlite_"));
        Ok(outline)
    };
    read().map_err(|error| error.to_string())
}
