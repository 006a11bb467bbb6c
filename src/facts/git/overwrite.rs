//! What git overwrites without a warning, in commands that are not meant to discard anything.
//!
//! Three kinds of content are at risk: a file in the way of one that git writes, an edit that git does not look for,
//! and what a clean filter has kept out of git. Each method gathers such files, and keeps the unsaved ones.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::discard::{Discarded, GitDifference, MergeSide};
use super::filters::GitFilter;
use super::status::{Baseline, Indexed, PathStatus, StatusScope};
use super::{Repo, records};
use crate::call::Arg;
use crate::facts::content::disposable::{self, Folder};
use crate::facts::files::{self, File};
use crate::failure::Result;
use crate::policy::by_name;
use crate::sys::paths;
use crate::tools::git::{Covers, Discard, Overwrites};

impl Repo {
    /// Adds the files that must go before git can write one at `path`.
    pub(super) fn add_files_in_the_way(&self, path: &Path, found: &mut Vec<File>) -> Result<()> {
        let above = path.ancestors().skip(1).take_while(|dir| *dir != self.root);
        // A file where git needs a directory.
        if let Some(file) = File::each_at(above)?.pop() {
            found.push(file);
            return Ok(());
        }
        files::walk(path, found, &mut |dir| disposable::folder(dir) != Some(Folder::Cache))
    }

    /// The files among `found` that are not disposable, and are in no commit and in no index entry that `survives`.
    pub(super) fn unsaved(&self, mut found: Vec<File>, survives: &dyn Fn(&Indexed) -> bool) -> Result<Vec<File>> {
        found.retain(|file| !by_name::is_disposable_file(&file.path));
        files::sort(&mut found);
        let copies = self.copies(&Vec::from_iter(&found), survives)?;
        found.retain(|file| !copies.contains(&file.path));
        Ok(found)
    }

    /// What is lost if the files `found` are overwritten, and the index stays.
    fn loss_of(&self, found: Vec<File>) -> Result<Discarded> {
        Ok(Discarded { files: self.unsaved(found, &|_| true)?, ..Discarded::default() })
    }

    /// The same, for only the ignored files among `found`. Where git will not say which those are, all count.
    fn loss_of_ignored(&self, mut found: Vec<File>) -> Result<Discarded> {
        let paths: Vec<&Path> = found.iter().map(|file| file.path.as_path()).collect();
        if !paths.is_empty()
            && let Some(ignored) = self.ignored(&paths)?
        {
            found.retain(|file| ignored.contains(&file.path));
        }
        self.loss_of(found)
    }

    /// Returns the paths that checking out or merging `name` may write: first those that are new, and then those that
    /// are tracked now.
    pub fn brought_by(&self, name: &Arg) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let mut new = Vec::new();
        let mut tracked = Vec::new();
        if let Some(tree) = self.tree(name)?
            && !self.is_bare()
        {
            for GitDifference { path, side } in self.against_index(&tree, &[])? {
                match side {
                    MergeSide::OnlyTree => new.push(path),
                    MergeSide::OnlyIndex | MergeSide::Both => tracked.push(path),
                }
            }
        }
        Ok((new, tracked))
    }

    /// Returns the paths that the files of the tree `name` get when they are read into the directory `prefix`.
    pub fn read_under(&self, prefix: &Arg, name: &Arg) -> Result<Vec<PathBuf>> {
        let Some(tree) = self.tree(name)? else { return Ok(Vec::new()) };
        let listing = self.git(["ls-tree", "-r", "-z", "--name-only", "--full-tree", &tree])?.stdout()?;
        let dir = self.path(prefix.bytes());
        Ok(records(&listing, 0).map(|path| dir.join(OsStr::from_bytes(path))).collect())
    }

    /// Returns what `git checkout-index --force` overwrites when it puts `prefix` before each path.
    pub fn exported_over(&self, prefix: &Arg, pathspecs: &[Arg]) -> Result<Vec<PathBuf>> {
        let mut overwritten = Vec::new();
        for entry in self.index(pathspecs)? {
            let name = self.relative(&entry.path).as_os_str().as_bytes();
            let path = paths::entry(&self.path(&[prefix.bytes(), name].concat()));
            // A file where git needs a directory goes too.
            let nearest = path.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(&path);
            if nearest == path || !nearest.is_dir() {
                overwritten.push(nearest.to_owned());
            }
        }
        let files = File::each_at(&overwritten)?;
        let copies = self.copies(&Vec::from_iter(&files), &|_| true)?;
        overwritten.retain(|path| !copies.contains(path));
        Ok(overwritten)
    }

    /// Finds the ignored files that git overwrites when it starts to track `paths`.
    pub fn ignored_in_the_way(&self, paths: &[PathBuf]) -> Result<Discarded> {
        let mut found = Vec::new();
        for path in paths {
            self.add_files_in_the_way(path, &mut found)?;
        }
        self.loss_of_ignored(found)
    }

    /// Finds what a stash destroys without keeping it: a directory in a tracked file's place, or the reverse.
    pub fn lost_by_stash(&self, pathspecs: &[Arg], covers: Covers) -> Result<Discarded> {
        let entries = self.status(pathspecs, StatusScope::Tracked)?;
        // git cannot stash a file that was only announced by `add -N`, and stops.
        if covers == Covers::Ignored || entries.iter().any(PathStatus::is_intended) {
            return Ok(Discarded::default());
        }
        let mut found = Vec::new();
        for entry in &entries {
            if entry.is_deleted() && !entry.is_submodule {
                self.add_files_in_the_way(&entry.path, &mut found)?;
            }
        }
        if covers == Covers::Untracked {
            return self.loss_of_ignored(found);
        }
        // A file that is still at a path which left the index is stashed.
        let stashed: HashSet<&PathBuf> = entries.iter().map(|entry| &entry.path).collect();
        found.retain(|file| !stashed.contains(&file.path));
        self.loss_of(found)
    }

    /// Finds the edits that git does not see, because the files have one of `tags` in the index.
    pub fn hidden_edits(&self, pathspecs: &[Arg], tags: &[u8]) -> Result<Discarded> {
        let index = self.index(pathspecs)?;
        let hidden = index.iter().filter(|entry| tags.contains(&entry.tag));
        self.loss_of(File::each_at(hidden.map(|entry| &entry.path))?)
    }

    /// Finds what `git mv -f` of `from` overwrites at `to`.
    pub fn overwritten_by_move(&self, from: &[Arg], to: &Arg) -> Result<Discarded> {
        let Some(to) = to.known() else { return Ok(Discarded::default()) };
        let to = paths::entry(&self.dir.join(to));
        let sources: Vec<&Path> = from.iter().filter_map(Arg::known).map(Path::new).collect();
        let targets: Vec<PathBuf> = if to.is_dir() {
            sources.iter().filter_map(|source| source.file_name()).map(|name| to.join(name)).collect()
        } else {
            vec![to]
        };
        // The staged versions are lost just as in a `git reset` of the targets.
        let reset = Discard {
            overwrites: Overwrites::Index,
            source: Some("HEAD".into()),
            paths: targets.iter().map(Arg::from).collect(),
            ..Discard::default()
        };
        let staged = self.discarded(&reset)?.staged;
        let files = self.unsaved(File::each_at(&targets)?, &|entry| !targets.contains(&entry.path))?;
        let mut touched = targets;
        touched.extend(sources.iter().map(|source| paths::entry(&self.dir.join(source))));
        Ok(Discarded { files, staged, touched, baseline: Baseline::Head })
    }

    /// The files at these tracked `paths` of which a clean filter may have kept something out of git.
    pub(super) fn filtered_files(&self, paths: HashSet<&Path>) -> Result<Vec<File>> {
        if paths.is_empty() || !self.has_filters()? {
            return Ok(Vec::new());
        }
        let index = self.index_of(&Vec::from_iter(paths.iter().copied()))?;
        let chosen: Vec<&Indexed> = index.iter().filter(|entry| paths.contains(entry.path.as_path())).collect();
        File::each_at(self.filtered(&chosen)?)
    }

    /// Finds what a clean filter has kept out of git, in the tracked files at `paths`.
    pub fn stripped(&self, paths: &[PathBuf]) -> Result<Discarded> {
        self.loss_of(self.filtered_files(paths.iter().map(PathBuf::as_path).collect())?)
    }

    /// Finds the files that a stash takes through a clean filter, and then overwrites or removes.
    pub fn stripped_by_stash(&self, pathspecs: &[Arg], covers: Covers) -> Result<Discarded> {
        if !self.has_other_filters()? {
            return Ok(Discarded::default());
        }
        let listing = if covers > Covers::Tracked { StatusScope::Files } else { StatusScope::Tracked };
        let entries = self.status(pathspecs, listing)?;
        self.stripped_by_other_filters(entries.iter().map(|entry| entry.path.as_path()))
    }

    /// Finds what a clean filter other than Git LFS has kept out of git, in all the tracked files.
    pub fn stripped_anywhere(&self) -> Result<Discarded> {
        if self.is_bare() || !self.has_other_filters()? {
            return Ok(Discarded::default());
        }
        self.stripped_by_other_filters(self.index(&[])?.iter().map(|entry| entry.path.as_path()))
    }

    /// The unsaved files at `paths` that are under a clean filter other than Git LFS.
    fn stripped_by_other_filters<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<Discarded> {
        let mut filters = self.filters(paths)?;
        filters.retain(|_, filter| *filter == GitFilter::Other);
        self.loss_of(File::each_at(filters.keys())?)
    }
}
