//! The project policies that a person has read and pinned.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::failure::Result;
use crate::state::{self, State};
use crate::text::units::Time;
use crate::text::{Fingerprint, short_hash};

const FOLDER: &str = "trusted";

#[derive(Serialize, Deserialize)]
struct Pin {
    path: String,
    digest: String,
    by: String,
    time: Time,
}

fn name(path: &Path) -> String {
    short_hash(path.as_os_str().as_encoded_bytes())
}

fn digest(bytes: &[u8]) -> String {
    Fingerprint::default().add(bytes).finish()
}

pub fn is_trusted(state: &State, path: &Path, bytes: &[u8]) -> bool {
    state
        .existing()
        .filter_map(|dir| state::load::<Pin>(&dir.join(FOLDER).join(name(path))))
        .any(|pin| pin.digest == digest(bytes))
}

pub fn pin(state: &State, path: &Path, bytes: &[u8], by: String) -> Result<()> {
    let pin = Pin { path: path.display().to_string(), digest: digest(bytes), by, time: Time::now() };
    state::save(&state.folder(FOLDER)?.join(name(path)), &pin)
}

pub fn unpin(state: &State, path: &Path) -> bool {
    state.existing().filter(|dir| std::fs::remove_file(dir.join(FOLDER).join(name(path))).is_ok()).count() > 0
}
