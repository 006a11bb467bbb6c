//! Holds, which stop all that askfirst guards, apart from reads.
//!
//! `askfirst hold` starts one everywhere. [`count_refusal`] starts one on a workspace in which the same call is refused
//! again and again. Each is a file, which stays until a person releases it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::journal::{self, Event, Outcome, Record};
use crate::judge::case::Case;
use crate::state::{self, Bytes};
use crate::sys::paths;
use crate::text::units::{Span, Time};
use crate::text::{redact, short_hash};

const FOLDER: &str = "holds";
/// The folder that has the times of the recent refusals, in one file for each call.
pub const REFUSALS: &str = "refusals";

/// Stops every change in one workspace, or everywhere.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hold {
    /// With `None`, the hold applies everywhere.
    pub workspace: Option<Bytes>,
    pub cause: String,
    pub time: Time,
}

/// A hold that is in force, and the file that it was read from.
pub struct InForce {
    pub hold: Hold,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Refused {
    time: Time,
}

impl Hold {
    /// Makes a hold that applies everywhere. It has no effect until it is saved.
    pub fn everywhere(cause: String) -> Self {
        Self { workspace: None, cause, time: Time::now() }
    }

    /// Puts the hold in force.
    pub fn save(&self, caller: &Caller) -> Result<()> {
        let name = match &self.workspace {
            Some(workspace) => short_hash(workspace.path().as_os_str().as_encoded_bytes()),
            None => "everywhere".into(),
        };
        state::save(&caller.state.folder(FOLDER)?.join(name), self)
    }

    fn applies_to(&self, case: &Case) -> bool {
        let Some(workspace) = &self.workspace else { return true };
        let is_inside = |path: &Path| paths::physical(path).starts_with(workspace.path());
        for part in case.parts.iter().filter(|part| part.changes) {
            let mut operands = part.action.args().iter().filter_map(|word| part.action.context().path(word));
            if part.dir.as_deref().is_some_and(is_inside) || operands.any(|path| is_inside(&path)) {
                return true;
            }
        }
        is_inside(&case.workspace())
    }
}

/// Lists the holds. A damaged file, or a folder that cannot be read, counts as a hold that applies everywhere.
pub fn all(caller: &Caller) -> Vec<InForce> {
    let paths = match caller.state.files(FOLDER) {
        Ok(paths) => paths,
        Err(failure) => return vec![InForce { hold: Hold::everywhere(failure.to_string()), path: PathBuf::new() }],
    };
    let mut holds = Vec::new();
    for path in paths {
        let hold = state::load(&path).unwrap_or_else(|| Hold::everywhere("its file is damaged".into()));
        holds.push(InForce { hold, path });
    }
    holds
}

/// Finds a hold that stops `case`.
pub fn over(case: &Case) -> Option<Hold> {
    if !case.parts.iter().any(|part| part.changes) {
        return None;
    }
    all(case.caller).into_iter().map(|found| found.hold).find(|hold| hold.applies_to(case))
}

/// Starts a hold on every workspace because the caller asks for it, and records that.
pub fn start(caller: &Caller, reason: Option<String>) -> Result<()> {
    let mut cause = format!("{} ran `askfirst hold`", caller.user_name());
    if let Some(reason) = reason {
        cause += &format!(" ({})", redact(reason));
    }
    Hold::everywhere(cause.clone()).save(caller)?;
    let record = Record::new(caller, Event::Hold, Outcome::Done, "askfirst hold").by_person(caller);
    let _ = journal::append(caller, &Record { detail: Some(cause), ..record });
    Ok(())
}

/// Ends the holds that a person was shown, and starts the count of refusals afresh. It is recorded first.
pub fn release(caller: &Caller, shown: &[InForce]) -> Result<()> {
    journal::append(caller, &Record::new(caller, Event::Release, Outcome::Done, "askfirst release").by_person(caller))?;
    // If the folder cannot be read, the hold that stands for that has no file to remove.
    caller.state.files(FOLDER)?;
    caller.state.empty(REFUSALS);
    for found in shown {
        fs::remove_file(&found.path).map_err(Failure::state)?;
    }
    Ok(())
}

/// Starts the count afresh for the call with this key.
pub fn forget_refusals(caller: &Caller, key: &str) {
    for dir in caller.state.existing() {
        let _ = fs::remove_file(dir.join(REFUSALS).join(key));
    }
}

/// Counts one more refusal of this call. If that makes too many, it starts a hold on the workspace and returns it.
pub fn count_refusal(case: &Case) -> Option<Hold> {
    let limits = case.policy_files.limits();
    let path = case.caller.state.folder(REFUSALS).ok()?.join(case.key());
    // The file stays locked to the end, so that of racing refusals only one starts the hold.
    let mut file = state::open(&path).ok()?;
    file.lock().ok()?;
    let times = add_refusal(&mut file, &path, limits.refusals_within).ok()?;
    if limits.refusals == 0 || times < limits.refusals || over(case).is_some() {
        return None;
    }
    let cause = format!(
        "one call was refused {times} times in {} (limits.refusals = {})",
        limits.refusals_within, limits.refusals
    );
    let hold = Hold { workspace: Some(case.workspace().into()), cause, time: Time::now() };
    hold.save(case.caller).ok()?;
    let record = Record { detail: Some(hold.cause.clone()), ..Record::of(case, Event::Hold, Outcome::Done) };
    let _ = journal::append(case.caller, &record);
    Some(hold)
}

/// Rewrites `file`, which is at `path`, with one more refusal and none older than `within`. Returns how many it has.
fn add_refusal(file: &mut fs::File, path: &Path, within: Span) -> io::Result<usize> {
    let text = fs::read(path)?;
    let mut recent: Vec<Refused> = text.split(|&byte| byte == b'\n').filter_map(state::decode).collect();
    recent.retain(|refused| refused.time.age() < within);
    recent.push(Refused { time: Time::now() });
    let lines: Vec<u8> = recent.iter().flat_map(state::encode).collect();
    file.set_len(0)?;
    file.write_all(&lines)?;
    Ok(recent.len())
}
