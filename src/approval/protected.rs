//! The files that recent refusals protected, by identity, so that a new name or place changes nothing.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::facts::files::{File, Identity};
use crate::policy::builtin::Id;
use crate::state;
use crate::text::units::{Span, Time};

pub const FOLDER: &str = "protected";
pub const LASTS: Span = Span::minutes(60);

/// More files than this are known by their identity alone.
const MOST_BY_PATH: usize = 10_000;

type Key = [u8; 24];

/// The first line of a file. Sorted keys follow it, so that a long list is searched without being parsed.
#[derive(Serialize, Deserialize)]
struct Header {
    until: Time,
}

/// Each refusal's keys.
#[derive(Default)]
pub struct Protected(Vec<Vec<u8>>);

/// A file is known by its identity. git and editors write a file anew, so it is also known by its path and size.
fn keys(file: &File) -> [Key; 2] {
    let Identity { device, inode, born } = file.identity;
    // FNV-1a, which is quick and will not change.
    let path = file
        .path
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    [[device, inode, born], [u64::MAX, path, file.size]]
        .map(|fields| fields.map(u64::to_be_bytes).as_flattened().try_into().unwrap_or_default())
}

impl Protected {
    pub fn load() -> crate::failure::Result<Self> {
        let is_recent = |path: &std::path::PathBuf| {
            path.metadata().and_then(|found| found.modified()).is_ok_and(|time| Time(time).age() < LASTS)
        };
        let keys = |mut bytes: Vec<u8>| {
            let keys = bytes.split_off(memchr::memchr(b'\n', &bytes)? + 1);
            state::decode::<Header>(&bytes).filter(|header| !header.until.is_past()).map(|_| keys)
        };
        Ok(Self(
            state::files(FOLDER)?.into_iter().filter(is_recent).filter_map(|path| keys(fs::read(path).ok()?)).collect(),
        ))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn holds(&self, file: &File) -> bool {
        keys(file).iter().any(|key| self.0.iter().any(|keys| keys.as_chunks().0.binary_search(key).is_ok()))
    }
}

/// Protects what the refused `case` would have lost. A refusal that only repeats another adds no time to it.
pub fn add(case: &Case, name: &str) {
    let findings = case.findings().into_iter().filter(|finding| finding.rule.id != Id::RefusalHolds.rule().id);
    let files: Vec<&File> = findings.flat_map(|finding| &finding.loss.files).collect();
    let kinds = if files.len() > MOST_BY_PATH { 1 } else { 2 };
    let mut keys: Vec<Key> = files.into_iter().flat_map(|file| keys(file).into_iter().take(kinds)).collect();
    keys.sort_unstable();
    if let Some(folder) = (!keys.is_empty()).then(|| state::folder(FOLDER).ok()).flatten() {
        let _ = state::replace(
            &folder.join(format!("{name}-{}", &case.fingerprint()[..16])),
            &[&state::encode(&Header { until: Time::after(LASTS) }), keys.as_flattened()].concat(),
        );
    }
}

pub fn lift(name: &str) {
    state::remove_starting(FOLDER, name);
}
