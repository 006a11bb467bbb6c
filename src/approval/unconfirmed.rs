//! What a hook has let through or put to a person, until it is known to have run.
//!
//! A hook is not told what becomes of its answer: the agent may deny the command itself, and its user may say no. The
//! news comes later, when a shim takes a pass that the hook left, or the agent calls the hook after the command.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::pass;
use crate::caller::Caller;
use crate::failure::Result;
use crate::journal::{self, Event, Outcome, Record};
use crate::judge::case::Subject;
use crate::state;
use crate::text::units::Time;
use crate::undo::manifest::Manifest;
use crate::undo::store;

/// What the journal says so far.
#[derive(Serialize, Deserialize)]
pub enum Recorded {
    /// That it was refused. With the record to add once it runs.
    Asked(Box<Record>),
    /// That a person said yes. With the record to add once it runs.
    Agreed(Box<Record>),
    /// That it was allowed, at this place.
    Allowed(journal::Place),
}

/// The last call of one agent or subagent.
#[derive(Serialize, Deserialize)]
pub struct Unconfirmed {
    /// The digest of what the hook was asked about.
    pub subject: String,
    /// The key of its request, and of the files that it protects.
    pub key: String,
    pub snapshot: Option<String>,
    pub recorded: Recorded,
}

/// It lies among the session's passes, and is voided with them.
fn name(session: &str) -> String {
    pass::prefix(session) + "call"
}

fn find(caller: &Caller, name: &str) -> Option<(PathBuf, Unconfirmed)> {
    let mut paths = caller.state.existing().map(|dir| dir.join(pass::FOLDER).join(name));
    paths.find_map(|path| Some((path.clone(), state::load(&path)?)))
}

impl Unconfirmed {
    /// Files it for `session`, and returns its name.
    pub fn save(&self, caller: &Caller, session: &str) -> Result<String> {
        let name = name(session);
        state::save(&caller.state.folder(pass::FOLDER)?.join(&name), self)?;
        Ok(name)
    }

    /// Records the yes, if there was a question, and ends the refusal that stood in for it.
    fn agree(&mut self, caller: &Caller) -> Result<()> {
        let Recorded::Asked(ran) = &self.recorded else { return Ok(()) };
        let answer = Record { event: Event::Answer, verdict: Outcome::Approved, snapshot: None, ..*ran.clone() };
        journal::append(caller, &Record { time: Time::now(), ..answer })?;
        super::settle(caller, &self.key);
        self.recorded = Recorded::Agreed(ran.clone());
        Ok(())
    }
}

/// The line of the call `name` has started, so any question about it got a yes.
pub fn note_started(caller: &Caller, name: &str) -> Result<()> {
    let Some((path, mut call)) = find(caller, name) else { return Ok(()) };
    call.agree(caller)?;
    state::save(&path, &call)
}

/// Records that the call `name` runs. Only the first to report that does anything.
pub fn confirm(caller: &Caller, name: &str) -> Result<()> {
    let Some((path, mut call)) = find(caller, name) else { return Ok(()) };
    // A shim in a sandbox can read this file but not remove it, and then leaves the rest to the hook.
    if fs::remove_file(path).is_err() {
        return Ok(());
    }
    call.agree(caller)?;
    if let Some(stored) = call.snapshot.as_deref().and_then(|id| store::get(caller, id))
        && stored.read().is_ok_and(|manifest| manifest.unconfirmed)
    {
        // Without this, `undo` still finds out from the files.
        let _ = stored.update(caller, |manifest| Manifest { unconfirmed: false, ..manifest });
    }
    match call.recorded {
        Recorded::Asked(ran) | Recorded::Agreed(ran) => {
            journal::append(caller, &Record { time: Time::now(), ..*ran }).map(drop)
        }
        Recorded::Allowed(place) => journal::mark_as_ran(caller, &place),
    }
}

/// The agent says that it has run `subject` for `session`.
pub fn note_finished(caller: &Caller, session: &str, subject: &Subject) -> Result<()> {
    let name = name(session);
    match find(caller, &name) {
        Some((_, call)) if call.subject == subject.digest() => confirm(caller, &name),
        _ => Ok(()),
    }
}

/// A shim has refused the call with this key, so it has not run, whatever the agent says afterwards.
pub fn forget(caller: &Caller, key: &str) {
    let Ok(calls) = caller.state.load_all::<Unconfirmed>(pass::FOLDER) else { return };
    for (path, _) in calls.filter(|(_, call)| call.key == key) {
        let _ = fs::remove_file(path);
    }
}
