//! Knows the files that make up a SQLite database, and reads its tables with sqlite3.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::outline::{Outline, each_line};
use super::{Answer, Variables};
use crate::policy::names;
use crate::sys::prober::Prober;

const START: &[u8; 16] = b"SQLite format 3\0";
/// The write-ahead log, which has the newest rows, has this ending.
const WAL: &str = "-wal";
const SMALLEST_PAGE: u64 = 512;
const WAL_HEADER_SIZE: u64 = 32;
const FRAME_HEADER_SIZE: u64 = 24;

/// Whether the file at `path` is such a database.
pub fn is_database(path: &Path) -> bool {
    let mut start = [0; START.len()];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *START
}

/// Returns the paths of the files that SQLite may keep beside `database`.
pub fn companions(database: &Path) -> impl Iterator<Item = PathBuf> {
    names::DATABASE_COMPANIONS.split(' ').map(|ending| with_ending(database, ending))
}

fn with_ending(database: &Path, ending: &str) -> PathBuf {
    [database.as_os_str(), ending.as_ref()].join(OsStr::new("")).into()
}

/// Returns the database that `path` is a companion of by its name, or else `path`.
pub fn database_of(path: &Path) -> &Path {
    let bytes = path.as_os_str().as_bytes();
    let stem = names::DATABASE_COMPANIONS.split(' ').find_map(|ending| bytes.strip_suffix(ending.as_bytes()));
    Path::new(OsStr::from_bytes(stem.unwrap_or(bytes)))
}

/// Returns the path of the write-ahead log of `database`.
pub fn wal_of(database: &Path) -> PathBuf {
    with_ending(database, WAL)
}

/// Returns the path of the file by which the readers of `database` find their way in that log.
pub fn index_of_wal(database: &Path) -> PathBuf {
    with_ending(database, "-shm")
}

/// Whether a database can have `size` bytes.
pub fn may_have_size(size: u64) -> bool {
    size > 0 && size.is_multiple_of(SMALLEST_PAGE)
}

/// Writes the committed pages of `wal` into `database`, without checking their checksums. The format is described at
/// <https://sqlite.org/fileformat2.html#walformat>.
pub fn fold_wal(wal: &File, database: &File) -> io::Result<()> {
    let number = |offset: u64| {
        let mut bytes = [0; 4];
        wal.read_exact_at(&mut bytes, offset).map(|()| u64::from(u32::from_be_bytes(bytes)))
    };
    let length = wal.metadata()?.len();
    if length < WAL_HEADER_SIZE {
        return Ok(());
    }
    let (page_size, salts) = (number(8)?, [number(16)?, number(20)?]);
    let mut uncommitted = Vec::new();
    let mut frame = WAL_HEADER_SIZE;
    // Frames with other salts are left over from an earlier use of the file.
    while frame + FRAME_HEADER_SIZE + page_size <= length && [number(frame + 8)?, number(frame + 12)?] == salts {
        uncommitted.push(frame);
        let pages_after_commit = number(frame + 4)?;
        if pages_after_commit > 0 {
            for frame in uncommitted.drain(..) {
                let mut page = vec![0; page_size as usize];
                wal.read_exact_at(&mut page, frame + FRAME_HEADER_SIZE)?;
                database.write_all_at(&page, number(frame)?.saturating_sub(1) * page_size)?;
            }
            database.set_len(pages_after_commit * page_size)?;
        }
        frame += FRAME_HEADER_SIZE + page_size;
    }
    Ok(())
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
