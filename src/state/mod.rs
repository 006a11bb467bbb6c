//! The private directory that holds what askfirst remembers, and whole-or-nothing files in it.

mod bytes;
mod directory;
pub mod protected;

use std::fs::{self};
use std::io::{self, Write};

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};
pub use bytes::Bytes;
pub use directory::{State, make};

/// The version of every stored format but a snapshot's manifest. docs/formats.md describes them.
pub const VERSION: u32 = 1;

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    body: T,
}

/// One line of JSON, with the format's version.
pub fn encode(body: &impl Serialize) -> Vec<u8> {
    encode_as(VERSION, body)
}

/// The same for a format that has a version of its own.
pub fn encode_as(version: u32, body: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(&Versioned { version, body }).unwrap_or_default();
    line.push(b'\n');
    line
}

/// The version that a stored file says it has.
pub fn version(bytes: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    serde_json::from_slice::<Header>(bytes).ok().map(|header| header.version)
}

/// `None` for anything that is damaged, or of a version that we do not know.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    (version(bytes)? == VERSION).then(|| serde_json::from_slice(bytes).ok())?
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    decode(&fs::read(path).ok()?)
}

/// A private file beside `path`, ready to take its name.
pub fn draft(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes).map(|()| file)
}

pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    draft(path, bytes)?.persist(path).map(drop).map_err(|failed| failed.error)
}

pub fn save(path: &Path, body: &impl Serialize) -> Result<()> {
    replace(path, &encode(body)).map_err(Failure::state)
}

/// Opens a private file to append to or to lock.
pub fn open(path: &Path) -> io::Result<fs::File> {
    use std::os::unix::fs::OpenOptionsExt;
    fs::File::options().read(true).append(true).create(true).mode(0o600).open(path)
}
