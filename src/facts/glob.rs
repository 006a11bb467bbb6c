//! Shell globs, expanded against the file system.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::files;
use crate::call::Arg;
use crate::shell::Matches as Found;
use crate::text::glob::matcher;

const MOST_VISITED: usize = 2_000_000;

/// `None` where the matches cannot be known, as behind a directory that cannot be read.
pub fn expand(pattern: &[u8], cwd: Option<&Path>, with_hidden: bool) -> Option<Found> {
    let cwd = if pattern.starts_with(b"/") { Path::new("/") } else { cwd? };
    let on_disk = |path: &[u8]| cwd.join(OsStr::from_bytes(path));
    let (mut paths, mut visited) = (vec![Vec::new()], 256);
    for (index, component) in pattern.split(|&byte| byte == b'/').enumerate() {
        paths.iter_mut().filter(|_| index > 0).for_each(|path: &mut Vec<u8>| path.push(b'/'));
        if let Some(name) = literal(component) {
            paths.iter_mut().for_each(|path| path.extend(&name));
            continue;
        }
        let matcher = matcher(component, false)?;
        // globset's `?` takes one byte where the shell's takes one character, so such a name may match.
        let by_character = component.iter().any(|byte| b"?[".contains(byte));
        let mut matches = Vec::new();
        for dir in paths {
            for name in files::list(&on_disk(&dir)).ok()?.into_iter().map(|entry| entry.file_name()) {
                visited += 1;
                let narrowed =
                    || name.to_string_lossy().chars().map(|c| if c.is_ascii() { c } else { '~' }).collect::<String>();
                let visible = with_hidden || component.starts_with(b".") || !name.as_bytes().starts_with(b".");
                if visible
                    && (matcher.is_match(&name) || (by_character && !name.is_ascii() && matcher.is_match(narrowed())))
                {
                    matches.push([&dir, name.as_bytes()].concat());
                }
            }
            if visited > MOST_VISITED {
                return None;
            }
        }
        paths = matches;
    }
    paths.sort();
    let mut found = Found { paths: Vec::new(), visited };
    for path in paths {
        if files::metadata(&on_disk(&path)).ok()?.is_some() {
            found.paths.push(Arg::new(path));
        }
    }
    Some(found)
}

/// The name that a component spells, if it has no wildcard.
fn literal(component: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = component.iter().copied();
    let mut name = Vec::new();
    while let Some(byte) = bytes.next() {
        match byte {
            b'*' | b'?' | b'[' => return None,
            b'\\' => name.extend(bytes.next()),
            _ => name.push(byte),
        }
    }
    Some(name)
}
