//! What removing some paths would lose.
//!
//! [`Surveyor::survey`] takes four steps:
//!
//! 1. Walk the targets, without entering caches, output folders or git directories.
//! 2. Look into those folders only where git says that there may be somebody's work.
//! 3. Sort the files into saved and unsaved ones.
//! 4. Find the unpushed commits of each repository that goes as a whole.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Effort;
use super::content::disposable::{self, Folder};
use super::files::{self, File};
use super::git::SavedIn;
use super::git::refs::Dropped;
use super::git::status::StatusScope;
use super::git::{self, Repo};
use super::places::{self, Places};
use crate::facts::content::author;
use crate::failure::{Failure, Result};
use crate::policy::by_name;
use crate::sys::paths;
use crate::sys::prober::Prober;

/// From this many folders on, one probe is quicker than a search of the index file for each.
const MANY_FOLDERS: usize = 16;

/// Something that a command removes.
#[derive(Debug, Clone)]
pub struct SurveyTarget {
    pub path: PathBuf,
    /// It is a directory, and not a link to one.
    pub is_dir: bool,
}

impl SurveyTarget {
    /// Returns a target for each of `paths` that exists.
    pub fn each_at(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Self>> {
        let mut targets = Vec::new();
        for path in paths {
            if let Some(metadata) = files::metadata(&path)? {
                targets.push(Self { is_dir: metadata.is_dir(), path });
            }
        }
        Ok(targets)
    }
}

/// The content of some targets, apart from what is disposable.
#[derive(Default)]
pub struct Survey {
    /// The files whose bytes exist nowhere else, apart from those in `output`.
    pub unsaved: Vec<File>,
    /// The unsaved files in folders that are probably build output.
    pub output: Vec<File>,
    /// The files whose bytes git has.
    pub saved: Vec<File>,
    /// The repositories that go as a whole, each with the commits that no remote has.
    pub repos: Vec<(PathBuf, Dropped)>,
    /// The targets that are not disposable as a whole, and the output folders that were looked into.
    pub roots: Vec<PathBuf>,
}

/// Makes a [`Survey`].
pub struct Surveyor<'a> {
    pub prober: &'a Prober,
    pub places: &'a Places<'a>,
    /// Says whether a path is passed over like the disposable ones. The flag is set for a folder.
    pub also_disposable: &'a dyn Fn(&Path, bool) -> bool,
    /// A quick survey takes a file that git does not track as unsaved, without looking for its bytes elsewhere.
    pub effort: Effort,
}

/// What the walk of the targets finds.
#[derive(Default)]
struct Walked {
    /// The targets that are not disposable as a whole.
    roots: Vec<PathBuf>,
    /// The files that are not disposable.
    files: Vec<File>,
    /// The caches and output folders, which were not entered.
    folders: Vec<Skipped>,
    /// The top of each work tree whose git directory goes too.
    removed_repos: Vec<PathBuf>,
}

/// A cache or an output folder, or a target in one.
struct Skipped {
    path: PathBuf,
    kind: Folder,
}

/// What may be somebody's work in the skipped folders.
#[derive(Default)]
struct Suspects {
    /// The tracked files that have edits.
    edited: Vec<File>,
    /// The output folders that have to be walked after all.
    folders: Vec<PathBuf>,
}

/// Files that are told apart by whether git has their bytes.
struct Sorted {
    unsaved: Vec<File>,
    saved: Vec<File>,
}

/// Remembers the work tree that each directory belongs to.
#[derive(Default)]
struct WorkTrees(HashMap<PathBuf, Option<PathBuf>>);

impl WorkTrees {
    /// The work tree of the directory that `path` is in.
    fn of(&mut self, path: &Path) -> Option<PathBuf> {
        let dir = path.parent()?;
        self.0.entry(dir.into()).or_insert_with(|| places::work_tree(dir).map(Into::into)).clone()
    }
}

impl Surveyor<'_> {
    /// Finds what is lost with `targets`.
    pub fn survey(&self, targets: &[SurveyTarget]) -> Result<Survey> {
        let Walked { mut roots, mut files, folders, removed_repos } = self.walk(targets)?;

        let mut work_trees = WorkTrees::default();
        let suspects = self.suspects(&folders, &mut work_trees)?;
        files.extend(suspects.edited);
        let output = output_files(&suspects.folders, &files)?;
        roots.extend(suspects.folders);

        let output = self.sort(output, &removed_repos, &mut work_trees)?.unsaved;
        let Sorted { mut unsaved, saved } = self.sort(files, &removed_repos, &mut work_trees)?;

        self.remove_ignored_reports(&mut unsaved)?;

        let mut repos = Vec::new();
        for root in removed_repos {
            match self.ask_git(&root, Repo::unpushed)? {
                Some(unpushed) => repos.extend(unpushed.map(|dropped| (root, dropped))),
                // We cannot tell what its git directory contains, so all of that counts.
                None => unsaved.extend(files::all_below([&root.join(".git")])?),
            }
        }
        Ok(Survey { unsaved, output, saved, repos, roots })
    }

    /// Puts `question` to the repository at `root`. Returns `None` if there is none, or only a broken one that the run
    /// has made, as a test suite does. Nothing counts as saved in that.
    fn ask_git<T>(&self, root: &Path, question: impl FnOnce(&Repo) -> Result<T>) -> Result<Option<T>> {
        match Repo::of(self.prober, root).and_then(|repo| repo.as_ref().map(question).transpose()) {
            Err(Failure::Probe { .. }) if author::is_made_by_run(self.places.caller, &root.join(".git")) => Ok(None),
            outcome => outcome,
        }
    }

    /// Returns the unsaved ones among `files`, wherever they lie and whatever they are called.
    pub fn unsaved(&self, files: Vec<File>) -> Result<Vec<File>> {
        Ok(self.sort(files, &[], &mut WorkTrees::default())?.unsaved)
    }

    /// Takes the test reports that git ignores out of `files`.
    fn remove_ignored_reports(&self, files: &mut Vec<File>) -> Result<()> {
        let mut work_trees = WorkTrees::default();
        let mut reports: BTreeMap<PathBuf, Vec<&Path>> = BTreeMap::new();
        for file in files.iter().filter(|file| by_name::is_test_report(&file.path)) {
            // The name of a folder above the project counts for nothing.
            if let Some(root) = work_trees.of(&file.path)
                && file.path.strip_prefix(&root).is_ok_and(by_name::is_test_report)
            {
                reports.entry(root).or_default().push(&file.path);
            }
        }
        let mut ignored = HashSet::new();
        for (root, paths) in reports {
            ignored.extend(self.ask_git(&root, |repo| repo.ignored(&paths))?.flatten().unwrap_or_default());
        }
        if !ignored.is_empty() {
            files.retain(|file| !ignored.contains(&file.path));
        }
        Ok(())
    }

    fn walk(&self, targets: &[SurveyTarget]) -> Result<Walked> {
        let mut walked = Walked::default();
        let mut found = Vec::new();
        for SurveyTarget { path, is_dir } in targets {
            if (!is_dir && by_name::is_disposable_file(path)) || (self.also_disposable)(path, *is_dir) {
                continue;
            }
            if let Some(kind) = disposable::enclosing(path, *is_dir, self.places) {
                walked.folders.push(Skipped { path: path.clone(), kind });
                continue;
            }
            walked.roots.push(path.clone());
            files::walk(path, &mut found, &mut |dir| self.visit(dir, &mut walked))?;
        }
        // The `.git` file of a linked worktree or a submodule only points elsewhere, but that may be going too.
        for file in &found {
            if is_git_file(file)
                && let Some(root) = file.path.parent()
                && loses_git_dir(root, targets)
            {
                walked.removed_repos.push(root.into());
            }
        }
        found.retain(|file| {
            !by_name::is_disposable_file(&file.path) && !(self.also_disposable)(&file.path, false) && !is_git_file(file)
        });
        Ok(Walked { files: found, ..walked })
    }

    /// Notes `dir` if it is of a special kind, and returns whether the walk enters it.
    fn visit(&self, dir: &Path, walked: &mut Walked) -> bool {
        if dir.ends_with(".git") {
            walked.removed_repos.extend(dir.parent().map(PathBuf::from));
            return false;
        }
        if let Some(kind) = disposable::folder(dir)
            && !self.places.workspace().is_some_and(|workspace| workspace.starts_with(dir))
        {
            walked.folders.push(Skipped { path: dir.into(), kind });
            return false;
        }
        !(self.also_disposable)(dir, true)
    }

    fn suspects(&self, folders: &[Skipped], work_trees: &mut WorkTrees) -> Result<Suspects> {
        let mut suspects = Suspects::default();
        let mut by_work_tree: BTreeMap<PathBuf, Vec<&Skipped>> = BTreeMap::new();
        for folder in folders {
            let Some(root) = work_trees.of(&folder.path) else {
                if folder.kind == Folder::Output && !self.is_in_project(&folder.path) {
                    suspects.folders.push(folder.path.clone());
                }
                continue;
            };
            let is_untracked_cache =
                folder.kind == Folder::Cache && folders.len() < MANY_FOLDERS && !git::may_track(&root, &folder.path);
            if !is_untracked_cache {
                by_work_tree.entry(root).or_default().push(folder);
            }
        }
        for (root, folders) in by_work_tree {
            self.add_suspects_in_work_tree(&root, &folders, &mut suspects)?;
        }
        Ok(suspects)
    }

    /// Whether `path` is in a workspace that is not simply the home directory.
    fn is_in_project(&self, path: &Path) -> bool {
        self.places.in_workspace(path) && self.places.workspace() != self.places.home()
    }

    fn add_suspects_in_work_tree(&self, root: &Path, folders: &[&Skipped], suspects: &mut Suspects) -> Result<()> {
        let outputs: Vec<&PathBuf> =
            folders.iter().filter(|folder| folder.kind == Folder::Output).map(|folder| &folder.path).collect();
        let paths: Vec<&Path> = folders.iter().map(|folder| folder.path.as_path()).collect();
        let listing = if outputs.is_empty() { StatusScope::Tracked } else { StatusScope::Folders };
        let Some(status) = self.ask_git(root, |repo| repo.status_of(&paths, listing))? else {
            suspects.folders.extend(outputs.into_iter().cloned());
            return Ok(());
        };
        let edited = status.iter().filter(|entry| !entry.is_untracked() && entry.is_edited());
        suspects.edited.extend(File::each_at(edited.map(|entry| &entry.path))?);
        // An output folder that the status does not mention is ignored or unchanged.
        for dir in outputs {
            if status.iter().any(|entry| entry.path.starts_with(dir) || dir.starts_with(&entry.path)) {
                suspects.folders.push(dir.clone());
            }
        }
        Ok(())
    }

    /// Tells saved from unsaved `files`, and puts both in order. In `removed_repos` the index saves nothing.
    fn sort(&self, mut files: Vec<File>, removed_repos: &[PathBuf], work_trees: &mut WorkTrees) -> Result<Sorted> {
        files::sort(&mut files);
        let mut by_work_tree: BTreeMap<PathBuf, Vec<&File>> = BTreeMap::new();
        for siblings in files.chunk_by(|first, second| folder_of(first) == folder_of(second)) {
            if let Some(root) = work_trees.of(&siblings[0].path) {
                by_work_tree.entry(root).or_default().extend(siblings);
            }
        }
        let mut saved_paths: HashSet<PathBuf> = HashSet::new();
        for (root, members) in by_work_tree {
            if self.effort == Effort::Quick && !members.iter().any(|file| git::may_track(&root, &file.path)) {
                continue;
            }
            let saved_in = if removed_repos.contains(&root) { SavedIn::Commits } else { SavedIn::CommitsOrIndex };
            saved_paths.extend(self.ask_git(&root, |repo| repo.saved(&members, saved_in))?.unwrap_or_default());
        }
        let saved = files.extract_if(.., |file| saved_paths.contains(&file.path)).collect();
        Ok(Sorted { unsaved: files, saved })
    }
}

/// The files in output `folders` that are neither disposable nor `counted` already.
fn output_files(folders: &[PathBuf], counted: &[File]) -> Result<Vec<File>> {
    let mut output = Vec::new();
    for folder in folders {
        files::walk(folder, &mut output, &mut |dir| disposable::folder(dir) != Some(Folder::Cache))?;
    }
    if output.is_empty() {
        return Ok(output);
    }
    let counted: HashSet<&OsStr> = counted.iter().map(|file| file.path.as_os_str()).collect();
    output.retain(|file| !by_name::is_disposable_file(&file.path) && !counted.contains(file.path.as_os_str()));
    Ok(output)
}

/// Whether the git directory of the work tree at `root` is in one of `targets`.
fn loses_git_dir(root: &Path, targets: &[SurveyTarget]) -> bool {
    let git_dir = paths::physical(&places::git_dir(root));
    targets.iter().any(|target| git_dir.starts_with(&target.path))
}

// The next two run for every file, so they work on bytes, which is quicker than the methods of `Path`.

fn is_git_file(file: &File) -> bool {
    file.path.as_os_str().as_encoded_bytes().ends_with(b"/.git")
}

fn folder_of(file: &File) -> &[u8] {
    let path = file.path.as_os_str().as_encoded_bytes();
    &path[..memchr::memrchr(b'/', path).unwrap_or(0)]
}
