//! Tells how much a path matters, and remembers what that takes: the kind of each folder, and what the run has claimed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::statfs::{TMPFS_MAGIC, statfs};

use super::command::Life;
use super::decide::Zone;
use super::lock;
use super::supervisor::{Calling, Worker};
use crate::facts::content::disposable::{self, Folder};
use crate::facts::content::saved;
use crate::facts::places;
use crate::log::Identity;
use crate::policy::by_name;
use crate::state::Bytes;
use crate::sys::prober::Prober;

/// A folder may become a cache, and a file may be committed, so what is known about them lasts only this long.
const LASTS: Duration = Duration::from_secs(2);
/// No table has more entries than this. One that is full is emptied, unless it is that of the claims or the links.
const MOST_ENTRIES: usize = 50_000;

/// What all the supervisor's threads know about paths.
#[derive(Default)]
pub struct Zones {
    folders: HashMap<OsString, (Zone, Instant)>,
    /// For each output folder, whether git ignores it.
    ignored: HashMap<PathBuf, bool>,
    /// The paths that matter, with all that is below them, although their place says otherwise.
    claimed: BTreeSet<Bytes>,
    /// For each file that matters and that the run has given a hard link, its first name.
    first_names: HashMap<Identity, PathBuf>,
    /// The work tree that was asked about last, and its unsaved paths.
    unsaved: Option<(PathBuf, Arc<HashSet<PathBuf>>, Instant)>,
}

impl Zones {
    /// Starts with the paths that are `claimed` from the beginning.
    pub fn new(claimed: Vec<Bytes>) -> Self {
        Self { claimed: claimed.into_iter().collect(), ..Self::default() }
    }

    /// Takes note that `path` matters. Returns whether there was room to note that.
    pub fn claim(&mut self, path: &Path) -> bool {
        let has_room = self.claimed.len() < MOST_ENTRIES;
        self.claimed.extend(has_room.then(|| path.into()));
        has_room
    }

    pub fn has_claimed_below(&self, dir: &Path) -> bool {
        !self.claimed.is_empty() && self.claimed.range(Bytes::below(dir)).next().is_some()
    }

    fn is_claimed(&self, path: &Path) -> bool {
        !self.claimed.is_empty() && path.ancestors().any(|path| self.claimed.contains(path.as_os_str()))
    }

    /// Takes note that a folder is about to move, so that its old name may get another kind.
    pub fn forget_folders(&mut self) {
        self.folders = HashMap::new();
    }

    /// Takes note that the file at `path` gets another name. Returns whether there was room to note that.
    pub fn note_link(&mut self, file: Identity, path: &Path) -> bool {
        let has_room = self.first_names.len() < MOST_ENTRIES;
        if has_room {
            self.first_names.entry(file).or_insert_with(|| path.into());
        }
        has_room
    }

    /// Returns the name that `file` had before the run gave it another.
    pub fn first_name(&self, file: Identity) -> Option<PathBuf> {
        self.first_names.get(&file).cloned()
    }
}

/// Whether `dir` has what programs need while they run, or podman's images and containers. To put that back breaks them.
fn is_of_running_system(dir: &Path) -> bool {
    let Some(dir) = dir.ancestors().find(|dir| dir.exists()) else { return false };
    let is_in_memory = || statfs(dir).is_ok_and(|found| found.filesystem_type() == TMPFS_MAGIC);
    let device = |dir: &Path| dir.metadata().map(|found| found.dev()).ok();
    let is_store = |top: &Path| top.join("storage.lock").exists() && !dir.starts_with(top.join("volumes"));
    // Disks are mounted below it too.
    let is_in_run = dir.starts_with("/run") && (is_in_memory() || device(dir) == device(Path::new("/run")));
    is_in_run || dir.ancestors().any(is_store)
}

impl Worker<'_> {
    /// Returns the zone of the file or folder at `path`, which the caller is about to change.
    pub fn zone(&mut self, calling: &Calling, path: &Path, is_folder: bool) -> Zone {
        let by_agent = lock(&calling.process.command).life == Life::Agent;
        let is_disposable = disposable::by_itself(path, is_folder, &self.policy_files, self.places.workspace())
            || disposable::is_package(path, &self.places)
            || disposable::is_agents_state(path, by_agent, &self.places);
        let zone = match path.parent() {
            _ if is_disposable => Zone::Passing,
            Some(dir) if !is_folder => self.zone_inside(dir),
            _ => self.zone_inside(path),
        };
        if zone == Zone::Passing && lock(&self.shared.zones).is_claimed(path) { Zone::Claimed } else { zone }
    }

    /// Returns the git directory that `path` lies in. Only git itself is asked about one that has no work tree.
    pub fn git_dir_around(&self, path: &Path, is_git: bool) -> Option<PathBuf> {
        let is_bare = |dir: &Path| {
            dir.extension() == Some("git".as_ref()) || (dir.join("HEAD").is_file() && dir.join("objects").is_dir())
        };
        let mut above = path.ancestors().skip(1);
        let found = above
            .clone()
            .find(|dir| dir.ends_with(".git"))
            .or_else(|| if is_git { above.find(|dir| !places::is_work_tree(dir) && is_bare(dir)) } else { None });
        found.map(PathBuf::from)
    }

    /// The zone of the files in `dir`.
    fn zone_inside(&mut self, dir: &Path) -> Zone {
        let known = |dir: &Path| {
            let zones = lock(&self.shared.zones);
            zones.folders.get(dir.as_os_str()).filter(|(_, time)| time.elapsed() < LASTS).map(|(zone, _)| *zone)
        };
        if let Some(zone) = known(dir) {
            return zone;
        }
        let is_below_cache = dir.parent().is_some_and(|parent| {
            known(parent) == Some(Zone::Passing) && parent.ancestors().any(by_name::is_disposable)
        });
        let zone = if is_below_cache
            && !self.places.workspace().is_some_and(|workspace| workspace.starts_with(dir))
            && !places::is_work_tree(dir)
        {
            Zone::Passing
        } else {
            self.find_zone_inside(dir)
        };
        let mut zones = lock(&self.shared.zones);
        if zones.folders.len() >= MOST_ENTRIES {
            zones.folders.clear();
        }
        zones.folders.insert(dir.into(), (zone, Instant::now()));
        zone
    }

    fn find_zone_inside(&mut self, dir: &Path) -> Zone {
        let file = dir.join("file");
        match disposable::enclosing(&file, false, &self.places) {
            _ if ["/proc", "/sys", "/dev"].iter().any(|top| dir.starts_with(top)) && !self.places.in_workspace(dir) => {
                Zone::Passing
            }
            _ if self.places.is_temp(&file) && !self.places.is_mounted_in_temp(dir) => Zone::Passing,
            Some(Folder::Cache) => Zone::Passing,
            Some(Folder::Output) if self.is_ignored_output(dir) => Zone::Output,
            _ if self.places.in_workspace(dir) => Zone::Workspace,
            _ if is_of_running_system(dir) => Zone::Passing,
            _ => Zone::Outside,
        }
    }

    /// Whether git ignores the output folder that `dir` is or lies in. With no repository, a project's counts as ignored.
    fn is_ignored_output(&mut self, dir: &Path) -> bool {
        let Some(output) = dir.ancestors().find(|dir| disposable::folder(dir) == Some(Folder::Output)) else {
            return false;
        };
        if places::work_tree(output).is_none() {
            return self.places.workspace() != self.places.home();
        }
        if let Some(is_ignored) = lock(&self.shared.zones).ignored.get(output) {
            return *is_ignored;
        }
        self.step_aside();
        let is_ignored = saved::is_ignored(&Prober::new(&self.caller.env), output);
        let mut zones = lock(&self.shared.zones);
        if zones.ignored.len() >= MOST_ENTRIES {
            zones.ignored.clear();
        }
        zones.ignored.insert(output.into(), is_ignored);
        is_ignored
    }

    /// Whether git has the file at `path` as it is. If it cannot say, it has not.
    pub fn is_saved(&mut self, path: &Path) -> bool {
        let Some(root) = path.parent().and_then(places::work_tree) else { return false };
        let known = lock(&self.shared.zones)
            .unsaved
            .clone()
            .filter(|(theirs, _, time)| theirs == root && time.elapsed() < LASTS);
        let unsaved = match known {
            Some((_, unsaved, _)) => unsaved,
            None => {
                self.step_aside();
                let Some(unsaved) = saved::all_unsaved(&Prober::new(&self.caller.env), root).map(Arc::new) else {
                    return false;
                };
                lock(&self.shared.zones).unsaved = Some((root.into(), unsaved.clone(), Instant::now()));
                unsaved
            }
        };
        !by_name::is_in_git_dir(path) && !path.ancestors().any(|path| unsaved.contains(path))
    }
}
