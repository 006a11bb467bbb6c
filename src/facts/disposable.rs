//! What names say about content: that a tool makes it again, or that it is a secret.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::places::{Places, is_work_tree, work_tree};
use crate::policy::names;
use crate::text::listed;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Folder {
    Cache,
    /// A name that build tools use, and people too.
    Output,
}

fn name(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

/// Sorts a table by what its entries end and start with, because a walk asks about every file.
fn quickly_listed(table: &'static str, sorted: &'static std::sync::OnceLock<Vec<&'static str>>, name: &[u8]) -> bool {
    let entries = sorted.get_or_init(|| table.split_ascii_whitespace().collect());
    entries.iter().any(|entry| Some(&entry.as_bytes()[0]) == name.first() && crate::text::matches(entry, name))
}

pub fn is_file(path: &Path) -> bool {
    static TABLES: [std::sync::OnceLock<Vec<&str>>; 2] = [const { std::sync::OnceLock::new() }; 2];
    let name = name(path);
    let extension =
        name.rsplit(|&byte| byte == b'.').next().filter(|extension| extension.len() < name.len()).unwrap_or_default();
    quickly_listed(names::DISPOSABLE_EXTENSIONS, &TABLES[0], extension)
        || (quickly_listed(names::DISPOSABLE_FILES, &TABLES[1], name) && !listed(names::HANDWRITTEN_FILES, name))
        || (extension == b"lock" && path.iter().any(|part| part == ".git"))
}

/// Whether the name alone makes a file or a folder disposable.
pub fn is_by_name(path: &Path) -> bool {
    is_file(path) || listed(names::CACHE_FOLDERS, name(path))
}

pub fn is_secret(path: &Path) -> bool {
    let whole = path.as_os_str().as_bytes();
    !name(path).ends_with(b".pub")
        && (listed(names::SECRET_FILES, name(path))
            || (listed(names::SECRET_PATHS, whole) && !listed(names::PUBLIC_PATHS, whole)))
}

/// `python -m venv .` makes one in among the user's own files.
fn is_virtual_environment(dir: &Path) -> bool {
    let is_its_own = |entry: std::fs::DirEntry| listed(names::IN_VIRTUAL_ENVIRONMENT, entry.file_name().as_bytes());
    dir.join("pyvenv.cfg").is_file() && super::files::list(dir).is_ok_and(|entries| entries.into_iter().all(is_its_own))
}

pub fn folder(dir: &Path) -> Option<Folder> {
    let kind =
        if listed(names::CACHE_FOLDERS, name(dir)) || dir.join("CACHEDIR.TAG").is_file() || is_virtual_environment(dir)
        {
            Folder::Cache
        } else {
            listed(names::OUTPUT_FOLDERS, name(dir)).then_some(Folder::Output)?
        };
    // A repository is somebody's work whatever it is called, and ~/.gradle may hold credentials.
    let is_kept = is_work_tree(dir)
        || names::CACHE_EXCEPTIONS
            .split(' ')
            .filter_map(|entry| entry.split_once('/'))
            .any(|(folder, file)| name(dir) == folder.as_bytes() && dir.join(file).exists());
    (!is_kept).then_some(kind)
}

/// The kind of folder that `target` is, or lies in. Names above its project count for nothing.
pub fn enclosing(target: &Path, is_dir: bool, places: &Places) -> Option<Folder> {
    let holds_workspace = |dir: &Path| {
        places.workspace().is_some_and(|workspace| workspace.starts_with(dir) && (workspace != dir || dir == target))
    };
    let is_own_work = (is_dir && is_work_tree(target)) || target.iter().any(|name| name == ".git");
    let own = target.ancestors().skip(usize::from(!is_dir)).filter(|dir| {
        !is_own_work || (*dir != target && !is_work_tree(target) && !dir.iter().any(|name| name == ".git"))
    });
    let mut found = None;
    for dir in own.take_while(|dir| !holds_workspace(dir) && Some(*dir) != places.home()) {
        match folder(dir) {
            Some(Folder::Cache) => return Some(Folder::Cache),
            _ if Some(dir) == places.workspace() => break,
            Some(kind) if dir == target || places.in_workspace(dir) || work_tree(dir).is_some() => found = Some(kind),
            _ => {}
        }
    }
    // Only a cache reaches across the root of a repository.
    found.filter(|_| {
        work_tree(target)
            .is_none_or(|root| target.ancestors().take_while(|dir| *dir != root).any(|dir| folder(dir).is_some()))
    })
}
