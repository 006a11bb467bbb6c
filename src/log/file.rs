//! The file of a log: finding it, adding to it, and reading it line by line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{Before, Entry, Id};
use crate::failure::{Failure, Result};
use crate::state::{self, Bytes, State};
use crate::text::short_hash;
use crate::text::units::Time;

/// The folder of the logs.
pub const FOLDER: &str = "history";
/// Entries are written once there are this many bytes of them.
const MOST_BUFFERED: usize = 256 << 10;

/// The first line of a log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogHeader {
    pub workspace: Bytes,
    pub run: Option<RunHeader>,
}

/// What a run began with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunHeader {
    pub id: Id,
    /// The agent whose hook started the run, or the program that `askfirst run` started.
    pub agent: String,
    /// The command of `askfirst run`, or the first line of a conversation that did more than read.
    pub command: String,
    pub sealed: bool,
}

/// A log whose entries have not been read yet.
#[derive(Debug, Clone)]
pub struct Log {
    pub path: PathBuf,
    pub header: LogHeader,
}

/// The log of a run.
#[derive(Debug, Clone)]
pub struct Run {
    pub header: RunHeader,
    pub log: Log,
}

/// Where a snapshot starts in its log, so that it can be read without all that came before.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SnapshotPlace {
    pub id: Id,
    pub log: Bytes,
    pub offset: u64,
}

/// Adds entries to a log.
pub struct Appender {
    file: File,
}

fn path_in(dir: &Path, name: &str) -> PathBuf {
    dir.join(FOLDER).join(format!("{name}.jsonl"))
}

fn name_of_day(workspace: &Path, day: Time) -> String {
    format!("{}-{}", &Id::from(day).to_string()[..8], short_hash(workspace.as_os_str().as_encoded_bytes()))
}

impl Log {
    /// Opens the log at `path`. The error says why it cannot be read.
    pub fn open(path: PathBuf) -> Result<Self> {
        let mut line = Vec::new();
        File::open(&path)
            .and_then(|file| BufReader::new(file).read_until(b'\n', &mut line))
            .map_err(|error| Failure::unreadable(&path, &error))?;
        match state::decode(&line) {
            Some(header) => Ok(Self { path, header }),
            None => Err(Failure::Unreadable { path, cause: "it is damaged, or from a later askfirst".into() }),
        }
    }

    /// Opens every log that was written at `time` or later, the one that was written last first.
    pub fn written_since(state: &State, time: Time) -> Result<impl Iterator<Item = Result<Self>> + use<>> {
        // The clock that stamps files is coarse.
        let time = Time(time.0 - Duration::from_secs(2));
        let mut logs = Vec::from_iter(state.files(FOLDER)?.into_iter().map(|path| (last_written(&path), path)));
        logs.retain(|(written, _)| *written >= time);
        logs.sort();
        Ok(logs.into_iter().rev().map(|(_, path)| Self::open(path)))
    }

    /// Opens every log, in the same order.
    pub fn all(state: &State) -> Result<impl Iterator<Item = Result<Self>> + use<>> {
        Self::written_since(state, Time(UNIX_EPOCH))
    }

    /// Returns the log with the id `name`, whose file is made when something is added.
    pub fn named(state: &State, name: Id, header: LogHeader) -> Result<Self> {
        Ok(Self { path: path_in(state.writable()?, &name.to_string()), header })
    }

    /// Returns today's log of `workspace`, whose file is made when something is added.
    pub fn of_day(state: &State, workspace: &Path) -> Result<Self> {
        let path = path_in(state.writable()?, &name_of_day(workspace, Time::now()));
        Ok(Self { path, header: LogHeader { workspace: workspace.into(), run: None } })
    }

    /// Returns the paths that the logs of `workspace` for `day` have, if they exist.
    pub fn paths_of_day(state: &State, workspace: &Path, day: Time) -> Vec<PathBuf> {
        state.existing().map(|dir| path_in(dir, &name_of_day(workspace, day))).collect()
    }

    pub fn workspace(&self) -> &Path {
        self.header.workspace.path()
    }

    /// Returns when something was last added.
    pub fn last_written(&self) -> Time {
        last_written(&self.path)
    }

    /// Returns the run whose log it is.
    pub fn run(&self) -> Option<Run> {
        Some(Run { header: self.header.run.clone()?, log: self.clone() })
    }

    /// Opens the file to add to it, and makes it if need be.
    pub fn appender(&self) -> io::Result<Appender> {
        loop {
            match File::options().append(true).open(&self.path) {
                Ok(file) => return Ok(Appender { file }),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
            state::make(self.path.parent().unwrap_or(&self.path))?;
            match state::draft(&self.path, &state::encode(&self.header))?.persist_noclobber(&self.path) {
                Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => return Err(failed.error),
                _ => {}
            }
        }
    }

    /// Adds `entries`.
    pub fn append(&self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        self.appender().and_then(|appender| appender.add(entries)).map_err(Failure::state)
    }

    /// Makes its file in one step, with `entries` in it.
    pub fn write_whole(&self, entries: impl IntoIterator<Item = Entry>) -> io::Result<()> {
        state::make(self.path.parent().unwrap_or(&self.path))?;
        let (file, draft) = state::draft(&self.path, &state::encode(&self.header))?.into_parts();
        Appender { file }.add(entries)?;
        Ok(draft.persist(&self.path)?)
    }

    /// Waits until all that it has is on the disk.
    pub fn sync(&self) -> io::Result<()> {
        // The folders above may be new as well.
        crate::sys::disk::sync(self.path.ancestors().take(4).map(PathBuf::from).collect())
    }

    /// Hands each line from `offset` on to `take`, and returns the offset after the last. The header is no such line.
    pub fn read_lines(&self, offset: u64, mut take: impl FnMut(&[u8])) -> Result<u64> {
        let mut read = || -> io::Result<u64> {
            let mut file = File::open(&self.path)?;
            let mut end = file.seek(SeekFrom::Start(offset))?;
            let mut reader = BufReader::with_capacity(64 << 10, file);
            let mut line = Vec::new();
            // A line with no end may still be being written.
            while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                if end > 0 && line.len() > 1 {
                    take(&line);
                }
                end += line.len() as u64;
                line.clear();
            }
            Ok(end)
        };
        read().map_err(|error| Failure::unreadable(&self.path, &error))
    }
}

fn last_written(path: &Path) -> Time {
    Time(path.metadata().and_then(|found| found.modified()).unwrap_or(UNIX_EPOCH))
}

/// Why a line is no entry.
#[derive(Debug, PartialEq)]
pub enum BadLine {
    /// Its writer was killed or found the disk full, so what it tells of did not go on.
    Torn,
    Damaged,
}

impl Entry {
    /// Reads one line of a log.
    pub fn parse(line: &[u8]) -> Result<Self, BadLine> {
        let is_plain = |path: &Bytes| {
            // A database has its URL for a path.
            let is_url = crate::text::contains(path.path().as_os_str().as_encoded_bytes(), b"://");
            (path.path().is_absolute() || is_url) && path.path().components().all(|part| part != Component::ParentDir)
        };
        match serde_json::from_slice(line.trim_ascii_end()) {
            Ok(Self::Before(Before { path, .. }) | Self::Found { path, .. }) if !is_plain(&path) => {
                Err(BadLine::Damaged)
            }
            Ok(entry) => Ok(entry),
            Err(error) if error.is_eof() => Err(BadLine::Torn),
            Err(_) => Err(BadLine::Damaged),
        }
    }
}

impl Run {
    /// Finds the run with exactly this id.
    pub fn get(state: &State, id: &str) -> Option<Self> {
        let id: Id = id.parse().ok()?;
        state.existing().find_map(|dir| Log::open(path_in(dir, &id.to_string())).ok()?.run())
    }

    /// Lists the runs, newest first. Each is opened when it is asked for.
    pub fn all(state: &State) -> Result<impl Iterator<Item = Self> + use<>> {
        let mut paths = state.files(FOLDER)?;
        paths.sort_by(|first, second| second.file_name().cmp(&first.file_name()));
        Ok(paths.into_iter().filter_map(|path| Log::open(path).ok()?.run()))
    }

    pub fn id(&self) -> Id {
        self.header.id
    }

    pub fn workspace(&self) -> &Path {
        self.log.workspace()
    }
}

impl Appender {
    /// Runs `make_ids` while no other process does so for this log, so that no two get the same.
    pub fn alone<T>(&self, make_ids: impl FnOnce() -> T) -> io::Result<T> {
        self.file.lock()?;
        let made = make_ids();
        self.file.unlock()?;
        Ok(made)
    }

    /// Returns an offset that lies before whatever is added from now on.
    pub fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// Adds `entries`. Each write starts with a line end, so that a line which another writer has torn takes no whole
    /// one with it.
    pub fn add(&self, entries: impl IntoIterator<Item = Entry>) -> io::Result<()> {
        let mut bytes = vec![b'\n'];
        for entry in entries {
            serde_json::to_writer(&mut bytes, &entry)?;
            bytes.push(b'\n');
            if bytes.len() > MOST_BUFFERED {
                (&self.file).write_all(&bytes)?;
                bytes.truncate(1);
            }
        }
        if bytes.len() > 1 { (&self.file).write_all(&bytes) } else { Ok(()) }
    }
}
