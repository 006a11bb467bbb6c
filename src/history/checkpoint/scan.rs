//! Walks a workspace, and makes its tree say what is there now.
//!
//! A file whose stamp is as before is not read again. Folders wait in a queue, so that where time runs out, it is the
//! deepest that are left out. A folder that has been entered once is entered every time.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Look;
use super::differences::Difference;
use super::keeper::Keeper;
use super::repos::{MOST_SPARES, Repos};
use crate::caller::Caller;
use crate::facts::content::disposable::{self, Folder};
use crate::facts::places::{self, Places};
use crate::facts::walk::{self, Walk};
use crate::facts::{files, own};
use crate::log::{AtPath, Changed, Content, Data, Identity, Notes, Seen, Stamp, Tree, Version, Why};
use crate::policy::by_name;
use crate::policy::files::PolicyFiles;
use crate::sys::paths;

/// A new folder is left out if it has more entries than this, unless git tracks some.
const MOST_IN_FOLDER: usize = 10_000;
/// No further such folder is entered once they have had this many paths.
const MOST_NEW_PATHS: usize = 50_000;
/// This many are found whatever the clock says, so that a busy machine leaves nothing out of a small project.
const LEAST_NEW_PATHS: usize = 5000;
/// With more changed files than this, it is worth asking git which of them it has.
const MOST_WITHOUT_GIT: usize = 100;
/// What a file costs besides its bytes, when folders are compared by weight.
const WEIGHT_OF_FILE: u64 = 16 << 10;

/// How much of a folder is covered.
#[derive(Clone, Copy, PartialEq)]
enum Cover {
    All,
    /// It is a little build output or a small git directory, and gets the room that all else leaves.
    Spare,
    /// A tool makes it again, apart from the files that git tracks.
    OnlyTracked,
}

/// A path that has to be looked at.
struct Sighting {
    path: PathBuf,
    metadata: Metadata,
    /// That of the folder around a file, or a folder's own.
    cover: Cover,
    /// What was at the path is known, so any difference is a change.
    is_news: bool,
    is_tracked_disposable: bool,
}

/// What a scan has found.
#[derive(Default)]
pub struct Findings {
    pub differences: Vec<Difference>,
    /// The files that have made way for one with the same content, and may have another name now.
    pub replaced: Vec<Identity>,
    pub in_git: Vec<Changed>,
    /// The paths that are left out and where work may be lost, and those of them that were not before.
    pub gaps: Vec<(PathBuf, Why)>,
    pub new_gaps: Vec<(PathBuf, Why)>,
}

/// One walk of a workspace.
pub struct Scan<'a> {
    notes: &'a mut Notes,
    tree: &'a mut Tree,
    policy_files: &'a PolicyFiles,
    keeper: &'a mut Keeper,
    look: Look,
    workspace: PathBuf,
    places: Places<'a>,
    repos: Repos<'a>,
    /// askfirst's own folders.
    internal: Vec<PathBuf>,
    began: SystemTime,
    walk: Walk,
    /// The folders that the walk has yet to list, and those that it has listed.
    entering: HashMap<PathBuf, Sighting>,
    entered: HashSet<OsString>,
    files: Vec<Sighting>,
    new_paths: usize,
    findings: Findings,
}

impl<'a> Scan<'a> {
    pub fn new(
        caller: &'a Caller,
        notes: &'a mut Notes,
        tree: &'a mut Tree,
        policy_files: &'a PolicyFiles,
        keeper: &'a mut Keeper,
        look: Look,
    ) -> Self {
        let workspace = notes.workspace.path().to_owned();
        let internal = caller.state.all().iter().cloned().chain(own::data_dir(caller));
        Self {
            places: Places::new(caller, Some(&workspace)),
            repos: Repos::new(caller, notes),
            internal: internal.map(|dir| paths::physical(&dir)).collect(),
            notes,
            tree,
            policy_files,
            keeper,
            look,
            workspace,
            began: SystemTime::now(),
            walk: Walk::default(),
            entering: HashMap::new(),
            entered: HashSet::new(),
            files: Vec::new(),
            new_paths: 0,
            findings: Findings::default(),
        }
    }

    pub fn run(mut self) -> Findings {
        let is_home = self.places.home() == Some(&self.workspace) && self.workspace.parent().is_some();
        if !is_home && (by_name::is_system(&self.workspace) || self.places.workspace().is_none()) {
            return Findings { gaps: vec![(self.workspace, Why::NoProject)], ..self.findings };
        }
        self.walk.enter(self.workspace.clone(), walk::MOST_PATHS);
        while let Some((dir, entries)) = self.walk.next() {
            let folder = self.entering.remove(&dir);
            match (entries, folder) {
                (Ok(Some(entries)), folder) => self.compare_folder(dir, folder, entries),
                (Ok(None), Some(folder)) => self.leave_out(&folder, Why::TooManyFiles),
                (Err(_), Some(folder)) if !self.tree.0.contains_key(dir.as_os_str()) => {
                    self.leave_out(&folder, Why::Unreadable)
                }
                (_, folder) => self.pass_over_unreadable(dir, folder),
            }
        }
        self.note_folders_that_are_gone();
        self.keep_files();
        self.keep_files_of_lost_repositories();

        self.notes.repos = self.repos.seen;
        self.notes.tracked_disposable.clear();
        for (dir, listing) in &mut self.tree.0 {
            for (name, seen) in listing.loose() {
                if seen.is_tracked_disposable && !seen.version.is_folder() {
                    self.notes.tracked_disposable.push(dir.path().join(name.path()).into());
                }
                if let Some(why) = seen.version.why_not_kept().filter(|why| why.is_gap()) {
                    self.findings.gaps.push((dir.path().join(name.path()), why));
                }
            }
        }
        self.findings.gaps.sort();
        Findings { in_git: self.repos.changes, ..self.findings }
    }

    /// Compares the `entries` of `dir` with its listing. `folder` is `None` for the workspace itself.
    fn compare_folder(&mut self, dir: PathBuf, folder: Option<Sighting>, mut entries: Vec<(OsString, Metadata)>) {
        let was_entered = self.tree.0.contains_key(dir.as_os_str());
        let was_left_out = self.tree.get(&dir).is_some_and(|seen| seen.version.is_left_out());
        let is_news = !was_left_out && (was_entered || folder.as_ref().is_some_and(|folder| folder.is_news));
        let cover = folder.as_ref().map_or(Cover::All, |folder| folder.cover);
        if let Some(folder) = folder {
            self.note(&folder, Some(Version::new(Content::Folder, &folder.metadata).into()));
        }
        if entries.iter().any(|(name, _)| name == ".git") && places::is_work_tree(&dir) {
            self.repos.look(&dir, &mut self.keeper.writer);
        }
        if !was_entered && !self.repos.tracks(&dir) {
            self.new_paths += entries.len();
        }

        let listing = self.tree.0.entry(dir.as_path().into()).or_default();
        let listing = if listing.has_packed(entries.iter().map(|(name, found)| (name.as_os_str(), Stamp::of(found)))) {
            entries.retain(|(name, _)| listing.loose().contains_key(name.as_os_str()));
            listing.loose()
        } else {
            listing.unpack()
        };
        let mut still_there = 0;
        let mut others = Vec::new();
        for (name, metadata) in &entries {
            let seen = listing.get(name.as_os_str());
            still_there += usize::from(seen.is_some());
            if metadata.is_dir() || !seen.is_some_and(|seen| is_unchanged(seen, metadata, self.look)) {
                others.push((dir.join(name), metadata.clone(), seen.is_some_and(|seen| seen.is_tracked_disposable)));
            }
        }
        if still_there < listing.len() {
            let names: HashSet<&OsStr> = entries.iter().map(|(name, _)| name.as_os_str()).collect();
            for (name, seen) in listing.extract_if(.., |name, _| !names.contains(name.path().as_os_str())) {
                self.findings.differences.push(Difference {
                    path: dir.join(name.path()),
                    before: Some(seen.version),
                    after: None,
                });
            }
        }
        for (path, metadata, is_tracked_disposable) in others {
            let sighting = Sighting { path, metadata, cover, is_news, is_tracked_disposable };
            if sighting.metadata.is_dir() { self.sight_folder(sighting) } else { self.sight_file(sighting) }
        }
        self.entered.insert(dir.into());
    }

    fn is_disposable(&self, sighting: &Sighting) -> bool {
        disposable::by_itself(&sighting.path, sighting.metadata.is_dir(), self.policy_files, Some(&self.workspace))
    }

    fn sight_file(&mut self, mut file: Sighting) {
        let is_passed_over = file.cover == Cover::OnlyTracked || self.is_disposable(&file);
        file.is_tracked_disposable |= (is_passed_over || file.cover == Cover::Spare) && self.repos.tracks(&file.path);
        if is_passed_over && !file.is_tracked_disposable {
            self.tree.set(&file.path, None);
        } else {
            self.files.push(file);
        }
    }

    fn sight_folder(&mut self, mut folder: Sighting) {
        let path = folder.path.clone();
        let seen = self.tree.get(&path).filter(|seen| seen.version.identity == Identity::of(&folder.metadata));
        let left_out = seen.and_then(|seen| seen.version.why_not_kept());
        // Trying again for all that did not fit would make every checkpoint as slow as the first.
        let stays_out =
            left_out.filter(|why| self.look == Look::ForChanges && !matches!(why, Why::Unreadable | Why::NotSeen));
        let is_tracked = folder.is_tracked_disposable || self.repos.tracks(&path);
        let is_new = !self.tree.0.contains_key(path.as_os_str());
        let why = match stays_out {
            Some(why) if !is_tracked => Some(why),
            _ => {
                folder.cover = self.cover_of(&folder);
                folder.is_tracked_disposable = is_tracked && folder.cover != Cover::All;
                self.reason_to_leave_out(&folder, is_new && !is_tracked)
            }
        };
        if let Some(why) = why {
            return self.leave_out(&folder, why);
        }
        self.walk.enter(path.clone(), if is_new && !is_tracked { MOST_IN_FOLDER } else { walk::MOST_PATHS });
        self.entering.insert(path, folder);
    }

    /// Returns how much of `folder` is covered. Its own `cover` is still that of the folder around it.
    fn cover_of(&self, folder: &Sighting) -> Cover {
        let dir = folder.path.as_path();
        let is_small = || walk::visit(dir, MOST_SPARES, &mut |_, _| true).unwrap_or(true);
        if dir.ends_with(".git") {
            return if dir.parent() != Some(&self.workspace) && is_small() { Cover::Spare } else { Cover::OnlyTracked };
        }
        // The folders in a git directory may be named after branches, so their names say nothing.
        if by_name::is_in_git_dir(dir.strip_prefix(&self.workspace).unwrap_or(dir)) {
            return folder.cover;
        }
        match disposable::folder(dir) {
            _ if self.is_disposable(folder) => Cover::OnlyTracked,
            Some(Folder::Cache) => Cover::OnlyTracked,
            Some(Folder::Output) if folder.cover != Cover::All => folder.cover,
            Some(Folder::Output) if self.is_large_and_covered(dir) => Cover::All,
            Some(Folder::Output) if is_small() => Cover::Spare,
            Some(Folder::Output) if self.repos.ignores(dir) => Cover::OnlyTracked,
            _ => folder.cover,
        }
    }

    /// Whether an earlier walk has found the output folder `dir` to be large, and git not to ignore it.
    fn is_large_and_covered(&self, dir: &Path) -> bool {
        self.tree
            .below(dir)
            .filter(|(_, seen)| seen.changed != 0 && !seen.is_tracked_disposable)
            .nth(MOST_SPARES + 1)
            .is_some()
    }

    fn reason_to_leave_out(&self, folder: &Sighting, is_limited: bool) -> Option<Why> {
        let dir = &folder.path;
        let is_late = || self.keeper.began.time().age().0 > self.keeper.limits.checkpoint_time.0 / 2;
        if self.internal.contains(dir) {
            Some(Why::Internal)
        } else if folder.cover == Cover::OnlyTracked && !folder.is_tracked_disposable {
            Some(if dir.ends_with(".git") { Why::Internal } else { Why::Disposable })
        } else if by_name::name(dir).starts_with(b".")
            && dir.parent() == self.places.home()
            && !self.repos.tracks(dir)
            && is_limited
        {
            // Programs keep their settings and their caches there.
            Some(Why::HiddenInHome)
        } else if is_limited && self.new_paths > MOST_NEW_PATHS {
            Some(Why::TooManyFiles)
        } else if is_limited && self.new_paths + 500 * self.repos.seen.len() > LEAST_NEW_PATHS && is_late() {
            Some(Why::OverTime)
        } else {
            None
        }
    }

    fn leave_out(&mut self, folder: &Sighting, why: Why) {
        self.tree.take_folders(&folder.path);
        self.note(folder, Some(Version::new(Content::LeftOut(why), &folder.metadata).into()));
    }

    /// What is in a folder that can no longer be read counts as unchanged.
    fn pass_over_unreadable(&mut self, dir: PathBuf, folder: Option<Sighting>) {
        if let Some(folder) = folder {
            self.note(&folder, Some(Version::new(Content::Folder, &folder.metadata).into()));
        }
        self.entered
            .extend(self.tree.0.keys().filter(|inner| inner.path().starts_with(&dir)).map(|inner| inner.path().into()));
        self.findings.new_gaps.push((dir.clone(), Why::Unreadable));
        self.findings.gaps.push((dir, Why::Unreadable));
    }

    fn note_folders_that_are_gone(&mut self) {
        for (dir, mut listing) in self.tree.0.extract_if(.., |dir, _| !self.entered.contains(dir.path().as_os_str())) {
            for (name, seen) in std::mem::take(listing.unpack()) {
                self.findings.differences.push(Difference {
                    path: dir.path().join(name.path()),
                    before: Some(seen.version),
                    after: None,
                });
            }
        }
    }

    /// Stores secrets first, and then the files of the lightest folders, since people's work weighs less than data does.
    fn keep_files(&mut self) {
        let mut files = std::mem::take(&mut self.files);
        if files.len() > MOST_WITHOUT_GIT {
            self.repos.ask_all();
        }
        let mut unsaved = Vec::new();
        for file in files.drain(..) {
            match self.repos.blob_of(&file.path, &file.metadata) {
                Some(blob) => {
                    self.note(&file, Version::at(&file.path, &file.metadata, || Ok(Data::InGit(blob))).unwrap_or(None))
                }
                None => unsaved.push(file),
            }
        }
        let folder_of = |file: &Sighting| file.path.parent().unwrap_or(&file.path).as_os_str().to_owned();
        let mut weights: HashMap<_, u64> = HashMap::new();
        for file in unsaved.iter().filter(|file| file.metadata.len() <= self.keeper.largest_file()) {
            *weights.entry(folder_of(file)).or_default() += file.metadata.len() + WEIGHT_OF_FILE;
        }
        unsaved.sort_by(|first, second| first.path.as_os_str().cmp(second.path.as_os_str()));
        unsaved.sort_by_cached_key(|file| {
            (
                !by_name::is_secret(&file.path),
                file.cover == Cover::Spare,
                weights.get(&folder_of(file)).copied(),
                file.metadata.len(),
            )
        });
        let mut ignored: HashMap<OsString, bool> = HashMap::new();
        for file in unsaved {
            let mut version = self.keeper.keep(&file.path, &file.metadata);
            if let Some(version) =
                version.as_mut().filter(|version| file.cover == Cover::Spare && version.why_not_kept().is_some())
                && (by_name::is_in_git_dir(&file.path)
                    || *ignored.entry(folder_of(&file)).or_insert_with_key(|dir| self.repos.ignores(dir.as_ref())))
            {
                version.set_data(Data::NotKept(Why::Disposable));
            }
            self.note(&file, version);
        }
    }

    /// What was left to a repository that is gone exists only on the disk now.
    fn keep_files_of_lost_repositories(&mut self) {
        for root in self.repos.lost() {
            let is_unsaved = |seen: &Seen| matches!(seen.version.data(), Some(Data::InGit(_)));
            let unsaved = Vec::from_iter(
                self.tree.below(root).filter(|(_, seen)| is_unsaved(seen)).map(|(path, seen)| (path, seen.clone())),
            );
            for (path, seen) in unsaved {
                let version = self.keeper.keep_path(&path).filter(|version| version.looks_like(&seen.version));
                self.tree.set(&path, Some(Seen { version: version.unwrap_or(seen.version), ..seen }));
            }
        }
    }

    /// Notes that the path of `sighting` has `version`, and whether that is a difference.
    fn note(&mut self, sighting: &Sighting, version: AtPath) {
        let changed = files::settled_change_time(&sighting.metadata, self.began);
        let seen = version.clone().map(|version| Seen {
            version,
            changed,
            is_tracked_disposable: sighting.is_tracked_disposable,
        });
        let before = self.tree.set(&sighting.path, seen).map(|seen| seen.version);
        let why =
            |at_path: &AtPath| at_path.as_ref().and_then(|version| version.why_not_kept()).filter(|why| why.is_gap());
        if let (None, Some(why)) = (why(&before), why(&version)) {
            self.findings.new_gaps.push((sighting.path.clone(), why));
        }
        let is_same = match (&before, &version) {
            (Some(old), Some(new)) => old.has_mode_of(new) && self.is_same_content(old, new, sighting),
            _ => before == version,
        };
        if sighting.is_news && !is_same {
            self.findings.differences.push(Difference { path: sighting.path.clone(), before, after: version });
        } else if let Some(old) = before.filter(|old| old.identity != Identity::of(&sighting.metadata)) {
            self.findings.replaced.push(old.identity);
        }
    }

    fn is_same_content(&self, old: &Version, new: &Version, file: &Sighting) -> bool {
        match (old.key(), new.data()) {
            // A commit has saved it since, or a seal has kept it without a hash.
            (Some(key), Some(_)) if old.size() == new.size() && !old.looks_like(new) && new.key() != Some(key) => {
                std::fs::File::open(&file.path).is_ok_and(|file| self.keeper.store.is_in_file(key, &file))
            }
            // It may only have been touched.
            (None, Some(Data::Stored(_))) if old.size() == new.size() && matches!(old.data(), Some(Data::InGit(_))) => {
                old.data() == self.repos.hash(&file.path, &file.metadata).map(Data::InGit).as_ref()
            }
            _ => self.keeper.has_same_content(old, new),
        }
    }
}

/// Whether `seen` still describes the file that has `metadata`, and need not be tried again.
fn is_unchanged(seen: &Seen, metadata: &Metadata, look: Look) -> bool {
    let stamp = Stamp { identity: seen.version.identity, size: metadata.len(), changed: seen.changed };
    stamp == Stamp::of(metadata) && (look == Look::ForChanges || seen.version.why_not_kept().is_none())
}
