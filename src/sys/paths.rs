//! Paths of any length, and listing a directory.
//!
//! The kernel takes no path longer than `PATH_MAX`, but rm and find go deeper, one directory at a time. So a long path
//! is reached through an open directory partway down it.

use std::fs::{DirEntry, File, Metadata};
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

/// Leaves room below `PATH_MAX` for one more name.
const MOST_BYTES: usize = nix::libc::PATH_MAX as usize - 300;

/// A path that the kernel takes, for as long as this value lives.
pub struct Short<'a> {
    path: std::borrow::Cow<'a, Path>,
    _base: Option<File>,
}

impl Deref for Short<'_> {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for Short<'_> {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

/// Whether `path` needs [`short`] to be used.
pub fn is_long(path: &Path) -> bool {
    path.as_os_str().len() > MOST_BYTES
}

/// Another name for `path` that is short enough for any system call.
pub fn short(path: &Path) -> io::Result<Short<'_>> {
    if !is_long(path) {
        return Ok(Short { path: path.into(), _base: None });
    }
    let (mut rest, mut base) = (PathBuf::new(), None);
    for name in path {
        if rest.as_os_str().len() + name.len() >= MOST_BYTES {
            let dir = File::open(rest.join("."))?;
            rest = format!("/proc/self/fd/{}", dir.as_raw_fd()).into();
            if !rest.is_dir() {
                return Err(io::Error::other("its path is too long for this system"));
            }
            base = Some(dir);
        }
        rest.push(name);
    }
    Ok(Short { path: rest.into(), _base: base })
}

/// What is at `path`. A link at its end is not followed.
pub fn metadata(path: &Path) -> io::Result<Metadata> {
    short(path)?.symlink_metadata()
}

/// Where the link at `path` points.
pub fn read_link(path: &Path) -> io::Result<PathBuf> {
    short(path)?.read_link()
}

/// All entries of `dir`, or an error: never only some of them. Join their names to `dir` to get their paths.
pub fn list(dir: &Path) -> io::Result<Vec<DirEntry>> {
    short(dir)?.read_dir()?.collect()
}
