//! Finds the real tool on PATH, past every copy of askfirst.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

const MARK: &[u8; 16] = b"askfirst-shim-1\0";

#[repr(C, align(4))]
struct Note([u32; 3], [u8; 16]);

/// Linkers put ELF notes right behind the file header, so one short read tells any copy or version of askfirst
/// from a real tool.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".note.askfirst"))]
static NOTE: Note = Note([16, 0, 1], *MARK);

pub fn is_askfirst(path: &Path) -> bool {
    let mut head = [0; 2048];
    match File::open(path).and_then(|mut file| file.read(&mut head)) {
        Ok(length) if cfg!(target_os = "linux") => {
            crate::text::contains(&head[..length], &std::hint::black_box(&NOTE).1)
        }
        _ => path.canonicalize().is_ok_and(|real| real.ends_with("askfirst")),
    }
}

/// The directories of PATH, in order. An empty entry means the working directory.
pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    std::env::split_paths(&path).map(|dir| if dir.as_os_str().is_empty() { ".".into() } else { dir }).collect()
}

/// Whether `path` is a file that we may run.
pub fn is_program(path: &Path) -> bool {
    access(path, AccessFlags::X_OK).is_ok() && path.is_file()
}

fn programs(name: &OsStr) -> impl Iterator<Item = PathBuf> {
    let candidates = search_path().into_iter().map(move |dir| dir.join(name));
    candidates.filter(|path| is_program(path))
}

pub fn real_tool(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    programs(name.as_ref()).find(|path| !is_askfirst(path))
}

/// PATH without the directories that hold shims.
pub fn path_without_shims() -> OsString {
    let real = search_path().into_iter().filter(|dir| !is_askfirst(&dir.join("curl")));
    std::env::join_paths(real).unwrap_or_default()
}
