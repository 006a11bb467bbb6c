//! Standing approvals, each with a ceiling and an end.

use std::fs;

use serde::{Deserialize, Serialize};

use super::Consent;
use crate::caller::Caller;
use crate::failure::Result;
use crate::journal::Authority;
use crate::judge::case::Case;
use crate::state;
use crate::text::units::{Span, Time};
use crate::text::{escape_path, short_hash};

const FOLDER: &str = "grants";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    pub by: String,
    pub time: Time,
    pub until: Time,
    pub max: u32,
    pub used: u32,
    pub dir: String,
    pub command: String,
    covers: String,
    expects_undo: bool,
}

impl Grant {
    pub fn new(case: &Case, by: String, max: u32, lasts: Span) -> Self {
        let (time, covers) = (Time::now(), case.standing());
        let id = format!("g{}", &short_hash(format!("{covers}{}", String::from(time)))[..11]);
        Self {
            id,
            by,
            time,
            until: Time::after(lasts),
            max,
            used: 0,
            dir: escape_path(&case.dir()),
            command: case.subject.redacted(),
            covers,
            expects_undo: case.obstacle.is_none(),
        }
    }

    /// Where a sandboxed caller has fallen back to temp, only a grant there can be marked used.
    pub fn save(&self, caller: &Caller) -> Result<()> {
        let is_in_use = |dir: &&std::path::Path| {
            dir.join("journal.jsonl")
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| Time(time).age() < Span::days(1))
        };
        let folder = match caller.state.existing().filter(|dir| Some(*dir) != caller.state.primary()).find(is_in_use) {
            Some(dir) if fs::create_dir_all(dir.join(FOLDER)).is_ok() => dir.join(FOLDER),
            _ => caller.state.folder(FOLDER)?,
        };
        state::save(&folder.join(&self.id), self)
    }

    pub fn is_live(&self) -> bool {
        self.used < self.max && !self.until.is_past()
    }
}

pub fn all(caller: &Caller) -> Result<Vec<Grant>> {
    let mut grants: Vec<Grant> = caller.state.load_all(FOLDER)?.map(|found| found.1).collect();
    grants.sort_by_key(|grant| grant.time);
    Ok(grants)
}

fn lock(grant: &std::path::Path) -> Option<fs::File> {
    state::open(&grant.with_file_name(".lock")).ok().filter(|lock| lock.lock().is_ok())
}

/// Counts one use of a grant that covers the case. One that cannot be counted covers nothing.
pub fn take(case: &Case) -> Option<Consent> {
    let fits = |grant: &Grant| {
        grant.is_live() && grant.covers == case.standing() && (!grant.expects_undo || case.obstacle.is_none())
    };
    case.caller.state.load_all::<Grant>(FOLDER).ok()?.filter(|(_, grant)| fits(grant)).find_map(|(path, _)| {
        let _lock = lock(&path)?;
        let mut grant = state::load::<Grant>(&path).filter(fits)?;
        grant.used += 1;
        state::save(&path, &grant).ok()?;
        Some(Consent::new(case, Authority::Grant { id: grant.id, by: grant.by }, grant.expects_undo))
    })
}

pub fn revoke(caller: &Caller, id: &str) -> Result<Option<Grant>> {
    let Some((path, grant)) = caller.state.load_all::<Grant>(FOLDER)?.find(|(_, grant)| grant.id == id) else {
        return Ok(None);
    };
    let _lock = lock(&path);
    fs::remove_file(&path).map(|()| Some(grant)).map_err(crate::failure::Failure::state)
}

/// A grant stays listed for a week after its end.
pub fn sweep(caller: &Caller) -> Result<()> {
    for (path, grant) in caller.state.load_all::<Grant>(FOLDER)? {
        if grant.until.age() > Span::days(7) {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
