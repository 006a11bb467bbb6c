//! The record of every decision: JSON Lines, appended under a lock and rotated by size.

mod read;
pub mod summary;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::caller::Caller;
use crate::facts::policy_files;
use crate::failure::{Failure, Result};
use crate::judge::case::Case;
use crate::judge::finding::Preview;
use crate::policy::rule::Class;
use crate::state;
use crate::sys::signals;
use crate::text::units::{Size, Time};
use crate::text::{contains, escape_path};

pub use read::Reader;

const CURRENT: &str = "journal.jsonl";
const ROTATED: &str = "journals";
const MOST_ROTATED: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Prompt,
    Answer,
    Refusal,
    Snapshot,
    Run,
    Restore,
    Prune,
    Plan,
    Grant,
    Revoke,
    Hold,
    Release,
    Trust,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Asked,
    Approved,
    /// A person said no.
    Rejected,
    /// Nobody said yes.
    Refused,
    /// No answer would have passed it.
    Denied,
    /// A hook let it through, and it is not known to have run.
    Allowed,
    Ran,
    Done,
    Failed,
    Accept,
    AcceptWithWarning,
    Reject,
}

/// On whose say something ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub enum Authority {
    Rule,
    Person {
        by: String,
    },
    Approval {
        id: String,
        by: String,
    },
    Grant {
        id: String,
        by: String,
    },
    /// The agent asked its user.
    AgentPrompt,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub time: Time,
    pub event: Event,
    pub verdict: Outcome,
    pub dir: String,
    pub command: String,
    pub rule: Option<String>,
    pub class: Option<Class>,
    pub preview: Vec<Preview>,
    pub authority: Option<Authority>,
    pub snapshot: Option<String>,
    pub request: Option<String>,
    pub detail: Option<String>,
    /// A script or a build tool removed files that it had made itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own_work: bool,
    /// The size at which the journal rotates.
    #[serde(skip)]
    pub limit: Option<Size>,
}

impl Record {
    /// About something that happened in the working directory.
    pub fn new(caller: &Caller, event: Event, verdict: Outcome, command: impl Into<String>) -> Self {
        let (time, dir, command) =
            (Time::now(), escape_path(&caller.current_dir().unwrap_or_default()), command.into());
        Self {
            time,
            event,
            verdict,
            dir,
            command,
            rule: None,
            class: None,
            preview: Vec::new(),
            authority: None,
            snapshot: None,
            request: None,
            detail: None,
            own_work: false,
            limit: None,
        }
    }

    pub fn showing(self, mut preview: Vec<Preview>) -> Self {
        preview.truncate(20);
        preview.iter_mut().for_each(|preview| preview.names.truncate(20));
        Self {
            rule: preview.first().map(|first| first.rule.clone()),
            class: preview.first().map(|first| first.class),
            preview,
            ..self
        }
    }

    pub fn of(case: &Case, event: Event, verdict: Outcome) -> Self {
        let limit = Some(case.policy_files.limits().journal_size);
        Self { dir: escape_path(&case.dir()), limit, ..Self::new(case.caller, event, verdict, case.subject.redacted()) }
            .showing(case.previews(20))
    }

    pub fn by_person(self, caller: &Caller) -> Self {
        Self { authority: Some(Authority::Person { by: caller.user_name() }), ..self }
    }
}

/// Where a record was written.
#[derive(Debug, Serialize, Deserialize)]
pub struct Place {
    time: Time,
    offset: u64,
}

fn failure(error: io::Error) -> Failure {
    Failure::state(format!("the journal: {error}"))
}

pub fn append(caller: &Caller, record: &Record) -> Result<Place> {
    let _survive = signals::Scoped::survive_size_limit();
    let limit = record.limit.unwrap_or_else(|| policy_files::here(caller).limits().journal_size);
    let offset = write(caller, caller.state.writable()?, &state::encode(record), limit.0).map_err(failure)?;
    Ok(Place { time: record.time, offset })
}

/// Changes the verdict of the record at `place` from `allowed` to `ran`, so that one act has one record.
pub fn mark_as_ran(caller: &Caller, place: &Place) -> Result<()> {
    let (old, new) = (br#""verdict":"allowed""#, br#""verdict":"ran"    "#);
    let current = caller.state.existing().map(|dir| dir.join(CURRENT));
    for path in current.chain(caller.state.files(ROTATED)?) {
        let Ok(file) = File::options().read(true).write(true).open(path) else { continue };
        let mut start = [0; 128];
        file.read_at(&mut start, place.offset).map_err(failure)?;
        if contains(&start, String::from(place.time).as_bytes())
            && let Some(position) = memchr::memmem::find(&start, old)
        {
            return file.write_all_at(new, place.offset + position as u64).map_err(failure);
        }
    }
    Ok(())
}

/// Returns the offset at which `line` starts.
fn write(caller: &Caller, dir: &Path, line: &[u8], limit: u64) -> io::Result<u64> {
    let path = dir.join(CURRENT);
    loop {
        let mut file = state::open(&path)?;
        file.lock()?;
        let metadata = file.metadata()?;
        // Somebody may have rotated it while we waited.
        if path.metadata().ok().is_none_or(|current| current.ino() != metadata.ino()) {
            continue;
        }
        if metadata.len() > 0 && metadata.len() + line.len() as u64 > limit && metadata.is_file() {
            rotate(caller, &path)?;
            continue;
        }
        let mut last = [b'\n'];
        file.read_at(&mut last, metadata.len().saturating_sub(1))?;
        // A torn line ends here, so that it takes no whole record with it.
        let ending = if last == *b"\n" { &b""[..] } else { b"\n" };
        file.write_all(&[ending, line].concat())?;
        return Ok(metadata.len() + ending.len() as u64);
    }
}

fn rotate(caller: &Caller, path: &Path) -> io::Result<()> {
    let dir = caller.state.folder(ROTATED).map_err(io::Error::other)?;
    fs::rename(path, dir.join(format!("{}.jsonl", String::from(Time::now()).replace(':', ""))))?;
    let mut old: Vec<_> = crate::sys::paths::list(&dir)?.iter().map(|entry| entry.path()).collect();
    old.sort();
    old.iter().rev().skip(MOST_ROTATED).try_for_each(fs::remove_file)
}
