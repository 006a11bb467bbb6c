//! Finds the real tool on PATH, past every copy of askfirst.

use super::environment::Environment;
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
pub fn search_path(env: &Environment) -> Vec<PathBuf> {
    let path = env.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref());
    std::env::split_paths(&path).map(|dir| if dir.as_os_str().is_empty() { ".".into() } else { dir }).collect()
}

/// Whether `path` is a file that we may run.
pub fn is_program(path: &Path) -> bool {
    access(path, AccessFlags::X_OK).is_ok() && path.is_file()
}

/// The first program called `name` on PATH that is not askfirst.
pub fn real_tool(env: &Environment, name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let mut candidates = search_path(env).into_iter().map(|dir| dir.join(name.as_ref()));
    candidates.find(|path| is_program(path) && !is_askfirst(path))
}

/// PATH without the directories that hold shims.
pub fn path_without_shims(env: &Environment) -> OsString {
    let real = search_path(env).into_iter().filter(|dir| !is_askfirst(&dir.join("curl")));
    std::env::join_paths(real).unwrap_or_default()
}
