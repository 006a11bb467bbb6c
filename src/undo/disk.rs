//! The planner's [`Disk`], as the real files and the store answer it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::planner::{Disk, Obstacle};
use crate::caller::Caller;
use crate::database::sqlite;
use crate::facts::content::disposable;
use crate::facts::files;
use crate::history::contents::{Contents, on_disk};
use crate::history::{Progress, databases};
use crate::log::{AtPath, Content, Data, Id, Stamp, Version, nanoseconds};
use crate::policy::by_name;
use crate::store::{Durability, Writer};
use crate::sys::platform::Platform;
use crate::sys::{paths, proc};

/// No larger file is merged.
const MOST_MERGED: u64 = 8 << 20;

/// The files as they are now. It remembers what it has seen of folders, so use a new one after any change.
pub struct RealDisk<'a> {
    caller: &'a Caller,
    contents: &'a Contents,
    /// Its files say how to log in to a database.
    workspace: PathBuf,
    minds_locks: bool,
    /// For each path that was looked at, whether it is a folder that is reached through folders alone.
    folders: RefCell<HashMap<OsString, bool>>,
    /// The files that are open for writing, each with one such process.
    writers: BTreeMap<PathBuf, u32>,
    spans: Vec<Range<Id>>,
    progress: RefCell<Progress>,
}

impl<'a> RealDisk<'a> {
    /// It takes no file for open. `paths` is about how many it will be asked for.
    pub fn new(caller: &'a Caller, contents: &'a Contents, workspace: &Path, paths: usize) -> Self {
        Self {
            caller,
            contents,
            workspace: workspace.into(),
            minds_locks: false,
            folders: RefCell::default(),
            writers: BTreeMap::new(),
            spans: Vec::new(),
            progress: Progress::new("checking file", paths).into(),
        }
    }

    /// Has it know what is open for writing or locked, and during which `spans` the steps to take back were under way.
    pub fn for_undo(self, spans: &[Range<Id>]) -> Self {
        Self { writers: proc::open_for_writing().into_iter().collect(), minds_locks: true, spans: spans.into(), ..self }
    }

    /// A folder that cannot be looked at counts as one, so that what is in it shows as unreadable.
    fn is_folder(&self, dir: &Path) -> bool {
        let mut unseen =
            Vec::from_iter(dir.ancestors().take_while(|dir| !self.folders.borrow().contains_key(dir.as_os_str())));
        let mut folders = self.folders.borrow_mut();
        while let Some(dir) = unseen.pop() {
            let is_reached = dir.parent().is_none_or(|parent| folders[parent.as_os_str()]);
            folders.insert(
                dir.into(),
                is_reached && files::metadata(dir).map_or(true, |found| found.is_some_and(|found| found.is_dir())),
            );
        }
        folders[dir.as_os_str()]
    }

    fn text(&self, version: &Version) -> Option<Vec<u8>> {
        self.contents.bytes(version, MOST_MERGED).ok().filter(|bytes| !bytes.contains(&0))
    }
}

impl Disk for RealDisk<'_> {
    fn at(&self, path: &Path) -> AtPath {
        self.progress.borrow_mut().step();
        let is_other_case = || Platform::CURRENT.ignores_case() && paths::entry(path) != path;
        if path.parent().is_some_and(|dir| !self.is_folder(dir)) || is_other_case() { None } else { on_disk(path) }
    }

    fn names_in(&self, dir: &Path) -> Vec<OsString> {
        if !self.is_folder(dir) {
            return Vec::new();
        }
        // What cannot be listed cannot be emptied either, and then stays.
        paths::list(dir).unwrap_or_default().iter().map(|entry| entry.file_name()).collect()
    }

    fn are_same(&self, one: &Version, other: &Version) -> bool {
        self.contents.are_same(one, other)
    }

    fn is_intact(&self, version: &Version) -> bool {
        self.contents.is_intact(version)
    }

    fn merge(&self, base: &Version, ours: &Version, theirs: &Version) -> Option<Content> {
        let merged = diffy::merge_bytes(&self.text(base)?, &self.text(ours)?, &self.text(theirs)?).ok()?;
        let mut writer = Writer::open(&self.caller.state).ok()?;
        let key = writer.put_bytes(&merged).ok()?;
        writer.commit(Durability::Kill).ok()?;
        Some(Content::File { size: key.size, data: Data::Stored(key) })
    }

    fn is_disposable(&self, path: &Path, is_folder: bool) -> bool {
        if is_folder {
            disposable::folder(path) == Some(disposable::Folder::Cache)
        } else {
            by_name::is_disposable_file(path)
        }
    }

    fn has_changed_since(&self, path: &Path, time: Id) -> bool {
        paths::metadata(path).is_ok_and(|found| Stamp::of(&found).changed > nanoseconds(time.time().0))
    }

    fn has_changed_outside_steps(&self, path: &Path) -> bool {
        let Ok(changed) = paths::metadata(path).map(|found| Stamp::of(&found).changed) else { return false };
        let has_begun = |span: &Range<Id>| files::earliest_file_time(span.start.time().0) <= changed;
        let has_it = |span: &Range<Id>| has_begun(span) && changed <= nanoseconds(span.end.time().0);
        self.spans.iter().any(has_begun) && !self.spans.iter().any(has_it)
    }

    fn is_database(&self, path: &Path) -> bool {
        sqlite::is_database(path)
    }

    fn database(&self, name: &Path) -> Result<AtPath, Obstacle> {
        // Whoever has a lock may yet write, so the wait comes before the look.
        if self.minds_locks
            && let Some(holder) = databases::lock_holder(self.caller, &self.workspace, name)
        {
            return Err(Obstacle::Locked(holder));
        }
        databases::keep(self.caller, &self.workspace, name).map_err(Obstacle::Unreached)
    }

    fn writer_of(&self, path: &Path) -> Option<String> {
        let (_, process) = self.writers.range(path.to_owned()..).next().filter(|(open, _)| open.starts_with(path))?;
        Some(format!("{} (process {process})", proc::name(*process)))
    }
}
