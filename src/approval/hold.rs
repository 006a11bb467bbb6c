//! Holds, which stop everything but reads, and the rule that trips one.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::journal::{self, Event, Outcome, Record};
use crate::judge::case::Case;
use crate::state::{self, Bytes};
use crate::sys::paths;
use crate::text::short_hash;
use crate::text::units::Time;

const FOLDER: &str = "holds";
pub const REFUSALS: &str = "refusals";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hold {
    /// `None` holds everywhere.
    pub workspace: Option<Bytes>,
    pub cause: String,
    pub time: Time,
}

#[derive(Serialize, Deserialize)]
struct Refused {
    time: Time,
}

impl Hold {
    pub fn save(&self, caller: &Caller) -> Result<()> {
        let name = self
            .workspace
            .as_ref()
            .map_or("everywhere".into(), |workspace| short_hash(workspace.path().as_os_str().as_encoded_bytes()));
        state::save(&caller.state.folder(FOLDER)?.join(name), self)
    }
}

/// A hold whose file is damaged still holds, and everywhere. So does a folder of holds that cannot be read.
pub fn all(caller: &Caller) -> impl Iterator<Item = (PathBuf, Hold)> {
    let everywhere = |cause: String| Hold { workspace: None, cause, time: Time::now() };
    let load =
        |path: PathBuf| (path.clone(), state::load(&path).unwrap_or_else(|| everywhere("its file is damaged".into())));
    match caller.state.files(FOLDER) {
        Ok(paths) => paths.into_iter().map(load).collect(),
        Err(failure) => vec![(PathBuf::new(), everywhere(failure.to_string()))],
    }
    .into_iter()
}

pub fn over(case: &Case) -> Option<Hold> {
    let changing = || case.parts.iter().filter(|part| part.changes);
    let operands =
        || changing().flat_map(|part| part.call.args().iter().filter_map(|word| part.call.context.path(word)));
    let reached = || {
        changing().filter_map(|part| part.dir.as_deref().map(PathBuf::from)).chain([case.workspace()]).chain(operands())
    };
    let applies = |hold: &Hold| {
        hold.workspace
            .as_ref()
            .is_none_or(|workspace| reached().any(|path| paths::physical(&path).starts_with(workspace.path())))
    };
    changing().next().and_then(|_| all(case.caller).map(|found| found.1).find(applies))
}

/// Ends the holds that a person was shown.
pub fn release(caller: &Caller, shown: &[(PathBuf, Hold)]) -> Result<()> {
    caller.state.files(FOLDER)?;
    caller.state.empty(REFUSALS);
    shown.iter().try_for_each(|(path, _)| fs::remove_file(path)).map_err(Failure::state)
}

pub fn forget_refusals(caller: &Caller, key: &str) {
    caller.state.existing().for_each(|dir| _ = fs::remove_file(dir.join(REFUSALS).join(key)));
}

/// Counts one more refusal of this call, and trips a hold on the workspace if that makes too many.
pub fn count_refusal(case: &Case) -> Option<Hold> {
    let (limits, path) = (case.policy_files.limits(), case.caller.state.folder(REFUSALS).ok()?.join(case.key()));
    let mut file = state::open(&path).ok()?;
    file.lock().ok()?;
    let text = fs::read(&path).ok()?;
    let earlier = text
        .split(|&byte| byte == b'\n')
        .filter_map(state::decode::<Refused>)
        .filter(|refused| refused.time.age() < limits.refusals_within);
    let recent: Vec<Refused> = earlier.chain([Refused { time: Time::now() }]).collect();
    file.set_len(0).and_then(|()| file.write_all(&recent.iter().flat_map(state::encode).collect::<Vec<_>>())).ok()?;
    if limits.refusals == 0 || recent.len() < limits.refusals || over(case).is_some() {
        return None;
    }
    let cause = format!(
        "one call was refused {} times in {} (limits.refusals = {})",
        recent.len(),
        limits.refusals_within,
        limits.refusals
    );
    let hold = Hold { workspace: Some(case.workspace().into()), cause, time: Time::now() };
    hold.save(case.caller).ok()?;
    let _ = journal::append(
        case.caller,
        &Record { detail: Some(hold.cause.clone()), ..Record::of(case, Event::Hold, Outcome::Done) },
    );
    Some(hold)
}
