//! The record of every decision: JSON Lines, appended under a lock and rotated by size.

pub mod summary;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::failure::{Failure, Result};
use crate::policy::finding::{Preview, shown};
use crate::policy::layers::Layers;
use crate::policy::rule::Class;
use crate::state;
use crate::sys::signals;
use crate::text::units::{Size, Time};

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
    /// The agent asked its user. A hook never learns the answer.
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
    /// The size at which the journal rotates.
    #[serde(skip)]
    pub limit: Option<Size>,
}

impl Record {
    /// About something that happened in the working directory.
    pub fn new(event: Event, verdict: Outcome, command: impl Into<String>) -> Self {
        let (time, dir, command) = (Time::now(), shown(&std::env::current_dir().unwrap_or_default()), command.into());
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
        let limit = Some(case.layers.limits().journal_size);
        Self { dir: shown(&case.dir()), limit, ..Self::new(event, verdict, case.subject.shown()) }
            .showing(case.previews(20))
    }

    pub fn by_person(self) -> Self {
        Self { authority: Some(Authority::Person { by: crate::sys::process::user_name() }), ..self }
    }
}

pub fn append(record: &Record) -> Result<()> {
    let _survive = signals::Scoped::survive_size_limit();
    let limit = record.limit.unwrap_or_else(|| Layers::here().limits().journal_size);
    write(state::writable()?, &state::encode(record), limit.0)
        .map_err(|error| Failure::state(format!("the journal: {error}")))
}

fn write(dir: &Path, line: &[u8], limit: u64) -> io::Result<()> {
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
            rotate(&path)?;
            continue;
        }
        let mut last = [b'\n'];
        file.read_at(&mut last, metadata.len().saturating_sub(1))?;
        // A torn line ends here, so that it takes no whole record with it.
        return file.write_all(&[if last == *b"\n" { &b""[..] } else { b"\n" }, line].concat());
    }
}

fn rotate(path: &Path) -> io::Result<()> {
    let dir = state::folder(ROTATED).map_err(io::Error::other)?;
    fs::rename(path, dir.join(format!("{}.jsonl", String::from(Time::now()).replace(':', ""))))?;
    let mut old: Vec<_> = crate::sys::paths::list(&dir)?.iter().map(|entry| entry.path()).collect();
    old.sort();
    old.iter().rev().skip(MOST_ROTATED).try_for_each(fs::remove_file)
}

/// The whole records that `keep` accepts, oldest first, and how many lines were damaged.
pub fn read(keep: impl Fn(&Record) -> bool) -> Result<(Vec<Record>, usize)> {
    let paths = state::files(ROTATED)?
        .into_iter()
        .chain(state::existing().map(|dir| dir.join(CURRENT)))
        .filter(|path| path.is_file());
    let lines = paths
        .filter_map(|path| File::open(path).ok())
        .flat_map(|file| BufReader::new(file).split(b'\n').map_while(io::Result::ok));
    let (mut records, mut damaged) = (Vec::new(), 0);
    for line in lines.filter(|line| !line.is_empty()) {
        match state::decode::<Record>(&line) {
            Some(record) => records.extend(keep(&record).then_some(record)),
            None => damaged += 1,
        }
    }
    records.sort_by_key(|record| record.time);
    Ok((records, damaged))
}
