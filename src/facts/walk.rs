//! The one walk of a tree. It follows no link, takes paths of any length, and is bounded.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::JoinHandle;

use super::files;
use crate::failure::{Failure, Result};
use crate::sys::lock;
use crate::sys::paths::{self, present};

/// No walk goes on past this many paths.
pub const MOST_PATHS: usize = 2_000_000;
/// A further thread helps for each this many folders that wait, up to this many threads.
const FOLDERS_FOR_A_THREAD: usize = 12;
const MOST_HELPERS: usize = 7;

/// What is in a folder, or `None` if it has more entries than were asked for.
pub type Entries = Option<Vec<(OsString, Metadata)>>;

/// A folder that may have `most` entries. Whoever lists it keeps `listed` locked meanwhile.
struct Folder {
    dir: PathBuf,
    most: usize,
    listed: Mutex<Option<Result<Entries>>>,
}

type Queue = Mutex<VecDeque<Arc<Folder>>>;

/// Lists the folders that it is told to enter, the nearest first. Other threads list ahead of its user.
#[derive(Default)]
pub struct Walk {
    entered: VecDeque<Arc<Folder>>,
    /// Those among them that no thread has taken yet.
    waiting: Arc<Queue>,
    helpers: Vec<JoinHandle<()>>,
}

fn list(dir: &Path, most: usize) -> Result<Entries> {
    let Some(entries) = present(paths::list_at_most(dir, most), dir)?.unwrap_or(Some(Vec::new())) else {
        return Ok(None);
    };
    let mut found = Vec::with_capacity(entries.len());
    for entry in entries {
        match entry.metadata() {
            Ok(metadata) => found.push((entry.file_name(), metadata)),
            Err(error) if paths::means_absent(&error) => {}
            Err(error) => return Err(Failure::unreadable(&dir.join(entry.file_name()), &error)),
        }
    }
    Ok(Some(found))
}

/// Lists the first folder that waits. Returns whether there was one.
fn list_next(waiting: &Queue) -> bool {
    let mut queue = lock(waiting);
    let Some(folder) = queue.pop_front() else { return false };
    let mut listed = lock(&folder.listed);
    drop(queue);
    *listed = Some(list(&folder.dir, folder.most));
    true
}

impl Walk {
    /// Has `dir` listed in its turn, unless it has more than `most` entries.
    pub fn enter(&mut self, dir: PathBuf, most: usize) {
        static PROCESSORS: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let folder = Arc::new(Folder { dir, most, listed: Mutex::default() });
        self.entered.push_back(folder.clone());
        lock(&self.waiting).push_back(folder);
        self.helpers.retain(|helper| !helper.is_finished());
        let wanted = lock(&self.waiting).len() / FOLDERS_FOR_A_THREAD;
        if self.helpers.len() < wanted && self.helpers.len() < MOST_HELPERS.min(*PROCESSORS - 1) {
            let waiting = self.waiting.clone();
            // The system may allow no more threads.
            self.helpers.extend(std::thread::Builder::new().spawn(move || while list_next(&waiting) {}));
        }
    }
}

impl Iterator for Walk {
    type Item = (PathBuf, Result<Entries>);

    fn next(&mut self) -> Option<Self::Item> {
        let folder = self.entered.pop_front()?;
        let is_ready = || folder.listed.try_lock().is_ok_and(|listed| listed.is_some());
        while !is_ready() && list_next(&self.waiting) {}
        let listed = lock(&folder.listed).take();
        Some((folder.dir.clone(), listed.unwrap_or_else(|| list(&folder.dir, folder.most))))
    }
}

/// No thread outlasts a walk, since the process may go on to fork or to become another program.
impl Drop for Walk {
    fn drop(&mut self) {
        lock(&self.waiting).clear();
        for helper in self.helpers.drain(..) {
            let _ = helper.join();
        }
    }
}

/// Shows `visit` each path at and below `top`. A folder is entered if it returns true for that.
///
/// Returns whether that was all of them: it stops once there are more than `most`.
pub fn visit(top: &Path, most: usize, visit: &mut dyn FnMut(PathBuf, &Metadata) -> bool) -> Result<bool> {
    let mut walk = Walk::default();
    if let Some(metadata) = files::metadata(top)?
        && visit(top.into(), &metadata)
        && metadata.is_dir()
    {
        walk.enter(top.into(), most);
    }
    let mut room = most;
    while let Some((dir, entries)) = walk.next() {
        let Some(entries) = entries?.filter(|entries| entries.len() <= room) else { return Ok(false) };
        room -= entries.len();
        for (name, metadata) in entries {
            if visit(dir.join(&name), &metadata) && metadata.is_dir() {
                walk.enter(dir.join(name), room);
            }
        }
    }
    Ok(true)
}

/// Returns every path at and below `top`, a folder before what is in it. `None` if there are more than `most`.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only a seal asks"))]
pub fn all(top: &Path, most: usize) -> Result<Option<Vec<(PathBuf, Metadata)>>> {
    let mut found = Vec::new();
    let is_all = visit(top, most, &mut |path, metadata| {
        found.push((path, metadata.clone()));
        true
    })?;
    Ok(is_all.then_some(found))
}
