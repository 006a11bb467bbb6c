//! The private directory that holds what askfirst remembers, and whole-or-nothing files in it.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nix::unistd::{AccessFlags, access};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};
use crate::sys::paths;
use crate::sys::process::user_id;
use crate::text::short_hash;

/// The version of every stored format but a snapshot's manifest. docs/formats.md describes them.
pub const VERSION: u32 = 1;

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    body: T,
}

pub fn primary() -> Option<PathBuf> {
    Some(crate::sys::accounts::state_dir()?.join("askfirst"))
}

/// The primary directory, then the stand-ins under temp for when a sandbox makes it read-only.
pub fn all() -> &'static [PathBuf] {
    static ALL: OnceLock<Vec<PathBuf>> = OnceLock::new();
    ALL.get_or_init(|| {
        let name = format!(
            "askfirst-{}-{}",
            user_id(),
            &short_hash(primary().unwrap_or_default().as_os_str().as_encoded_bytes())[..8]
        );
        let named =
            std::env::var_os("TMPDIR").map(PathBuf::from).filter(|dir| dir.is_absolute() && dir != Path::new("/tmp"));
        primary().into_iter().chain(named.into_iter().chain(["/tmp".into()]).map(|temp| temp.join(&name))).collect()
    })
}

/// Anyone can make a directory under temp, so one there counts only if it is ours alone.
fn is_ours(dir: &Path) -> bool {
    if primary().as_deref() == Some(dir) {
        return dir.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user_id());
    }
    dir.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user_id() && found.mode() & 0o077 == 0)
}

/// The state directories that exist. Readers look in all of them.
pub fn existing() -> impl Iterator<Item = &'static Path> {
    all().iter().map(PathBuf::as_path).filter(|dir| is_ours(dir))
}

/// Makes a private directory, and those above it.
pub fn make(dir: &Path) -> io::Result<()> {
    if dir.is_dir() { Ok(()) } else { DirBuilder::new().recursive(true).mode(0o700).create(dir) }
}

pub fn writable() -> Result<&'static Path> {
    static CHOSEN: OnceLock<Option<&Path>> = OnceLock::new();
    let is_usable = |dir: &&Path| make(dir).is_ok() && is_ours(dir) && access(*dir, AccessFlags::W_OK).is_ok();
    let choose = || {
        let dir = all().iter().map(PathBuf::as_path).find(is_usable)?;
        let is_open = dir.metadata().ok()?.mode() & 0o077 != 0;
        (!is_open || fs::set_permissions(dir, fs::Permissions::from_mode(0o700)).is_ok()).then_some(dir)
    };
    CHOSEN.get_or_init(choose).ok_or_else(|| Failure::state("neither the state directory nor temp is writable"))
}

/// A folder of the writable state directory.
pub fn folder(name: &str) -> Result<PathBuf> {
    let dir = writable()?.join(name);
    make(&dir).map_err(Failure::state).map(|()| dir)
}

/// Whether the nearest directory above `path` that we can see is ours. After `su` it may be another user's home.
fn is_within_ours(path: &Path) -> bool {
    path.ancestors().find_map(|dir| dir.metadata().ok()).is_some_and(|found| found.uid() == user_id())
}

/// The files in the folder `name` of every state directory, apart from those still being written.
pub fn files(name: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for dir in all() {
        let folder = dir.join(name);
        match paths::list(&folder) {
            Ok(entries) if is_ours(dir) => {
                let names = entries.iter().map(fs::DirEntry::file_name);
                files.extend(
                    names.filter(|name| !name.as_encoded_bytes().starts_with(b".")).map(|name| folder.join(name)),
                );
            }
            Ok(_) => {}
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
            Err(error) if is_within_ours(dir) => return Err(Failure::unreadable(&folder, &error)),
            Err(_) => {}
        }
    }
    Ok(files)
}

pub fn remove_starting(folder: &str, prefix: &str) {
    let has_prefix =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()));
    files(folder).unwrap_or_default().into_iter().filter(has_prefix).for_each(|path| _ = fs::remove_file(path));
}

/// The contents of each readable file in the folder `name`.
pub fn load_all<T: DeserializeOwned>(name: &str) -> Result<impl Iterator<Item = (PathBuf, T)> + use<T>> {
    Ok(files(name)?.into_iter().filter_map(|path| load(&path).map(|body| (path, body))))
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
