//! What git loses when it overwrites files and index entries.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::status::{Indexed, Listing};
use super::{Repo, records};
use crate::call::Arg;
use crate::facts::disposable;
use crate::facts::files::{self, File};
use crate::failure::Result;
use crate::sys::probe::No;
use crate::tools::git::{Discard, Layers};

#[derive(Debug, Default)]
pub struct Discarded {
    /// Files whose bytes are lost.
    pub files: Vec<File>,
    /// Paths whose staged version is lost, and differs from the file.
    pub staged: Vec<PathBuf>,
    /// Every path that changes, for an undo that puts all of it back.
    pub touched: Vec<PathBuf>,
    pub keeps_index: bool,
}

impl Discarded {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.staged.is_empty()
    }
}

impl Repo {
    /// How `commit` differs from the index: a letter and a path. `A` is only in the index, and `D` only in the commit.
    fn against_index(&self, commit: &str, pathspecs: &[Arg]) -> Result<Vec<(u8, PathBuf)>> {
        let args = ["diff-index", "--cached", "-z", "--name-status", "--no-renames", "--ignore-submodules", commit];
        let output = self.on_pathspecs(args, pathspecs)?;
        Ok(records(&output, 0)
            .collect::<Vec<_>>()
            .chunks_exact(2)
            .map(|pair| (pair[0][0], self.path(pair[1])))
            .collect())
    }

    /// Whether each of `pathspecs` matches something in the index or in `tree`.
    fn knows_all(&self, pathspecs: &[Arg], tree: Option<&str>) -> Result<bool> {
        let with_tree = tree.map(|tree| format!("--with-tree={tree}"));
        let listing =
            self.with_pathspecs(["ls-files", "--error-unmatch"].into_iter().chain(with_tree.as_deref()), pathspecs)?;
        Ok(listing.stdout_unless(&[No::Saying("did not match any file")])?.is_some())
    }

    /// The files that must go before git can write one at `path`.
    fn in_the_way(&self, path: &Path, found: &mut Vec<File>) -> Result<()> {
        let above: Vec<&Path> = path.ancestors().skip(1).take_while(|dir| *dir != self.root).collect();
        match File::each_at(above)?.pop() {
            Some(file) => found.push(file),
            None => files::walk(path, found, &mut |dir| disposable::folder(dir) != Some(disposable::Folder::Cache))?,
        }
        Ok(())
    }

    fn unsaved(&self, mut found: Vec<File>, survives: &dyn Fn(&Indexed) -> bool) -> Result<Vec<File>> {
        found.retain(|file| !disposable::is_file(&file.path));
        files::sort(&mut found);
        let copies = self.copies(&found.iter().collect::<Vec<_>>(), survives)?;
        found.retain(|file| !copies.contains(&file.path));
        Ok(found)
    }

    pub fn discarded(&self, discard: &Discard) -> Result<Discarded> {
        let in_progress =
            discard.step.is_none_or(|names| names.split(' ').any(|name| self.git_dir.join(name).exists()));
        if self.is_bare() || !in_progress {
            return Ok(Discarded::default());
        }
        let (mut differences, mut source_tree) = (Vec::new(), discard.source.as_ref().map(|_| "HEAD".to_owned()));
        if let Some(source) = discard.source.as_ref().filter(|source| !source.is("HEAD") && source.known().is_some()) {
            // git stops at a source that it cannot find.
            let commit = self.commit(source)?;
            let Some(tree) = commit.or(self.resolve(&format!("{}^{{tree}}", source.text()))?) else {
                return Ok(Discarded::default());
            };
            differences = self.against_index(&tree, &discard.paths)?;
            source_tree = Some(tree);
        }
        let (mut entries, hidden) = self.status_and_hidden(&discard.paths)?;
        if discard.source.as_ref().is_some_and(|source| source.is("HEAD")) {
            let letter = |staged, edited| if edited == b'A' { b'A' } else { staged };
            differences =
                entries.iter().map(|entry| (letter(entry.staged, entry.edited), entry.path.clone())).collect();
        }
        let spared: HashSet<&PathBuf> =
            differences.iter().filter(|(letter, _)| *letter == b'A' && discard.overlay).map(|found| &found.1).collect();
        let is_announced = entries.iter().any(|entry| entry.edited == b'A');
        entries.retain(|entry| {
            // Unless it is told how, git leaves a conflict alone.
            let is_left = entry.is_conflicted() && discard.source.is_none() && discard.step.is_none();
            let is_reached = discard.layers != Layers::Staged || entry.is_staged();
            is_reached && !is_left && !entry.is_submodule && !spared.contains(&entry.path)
        });

        // `reset --merge` stops rather than overwrite an edit that is not staged.
        if discard.layers == Layers::Staged
            && (entries.iter().any(|entry| entry.edited == b'M') || (is_announced && discard.step.is_none()))
        {
            return Ok(Discarded::default());
        }
        let (writes_files, writes_index) = (discard.layers != Layers::Index, discard.layers != Layers::Files);
        let mut found = Vec::new();
        for entry in entries.iter().filter(|entry| writes_files && (entry.is_edited() || writes_index)) {
            self.in_the_way(&entry.path, &mut found)?;
        }
        for (_, path) in differences.iter().filter(|(letter, _)| *letter == b'D' && writes_files) {
            self.in_the_way(path, &mut found)?;
        }
        if writes_files && discard.layers != Layers::Staged {
            found.extend(File::each_at(hidden.iter().map(|entry| &entry.path))?);
        }

        if !found.is_empty()
            && discard.needs_every_path
            && !discard.paths.is_empty()
            && !self.knows_all(&discard.paths, source_tree.as_deref())?
        {
            return Ok(Discarded::default());
        }

        let overwritten: HashSet<&PathBuf> = entries.iter().filter(|_| writes_index).map(|entry| &entry.path).collect();
        let survives = |entry: &Indexed| !overwritten.contains(&entry.path);
        let twice_changed: Vec<_> = entries
            .iter()
            .filter(|entry| writes_index && entry.is_edited() && b"MAT".contains(&entry.staged))
            .collect();
        let held =
            self.held(&twice_changed.iter().map(|entry| entry.index_id.clone()).collect::<Vec<_>>(), &survives)?;
        let staged = twice_changed
            .iter()
            .filter(|entry| !held.contains(&entry.index_id))
            .map(|entry| entry.path.clone())
            .collect();
        let touched = entries.iter().map(|entry| &entry.path).chain(
            differences.iter().map(|found| &found.1).filter(|path| !discard.paths.is_empty() && !spared.contains(path)),
        );
        Ok(Discarded {
            staged,
            touched: touched.cloned().collect(),
            files: self.unsaved(found, &survives)?,
            keeps_index: discard.source.is_none(),
        })
    }

    /// The ignored files that checking out or merging `name` would overwrite.
    pub fn overwritten_by(&self, name: &Arg) -> Result<Discarded> {
        let mut found = Vec::new();
        if let Some(commit) = self.commit(name)?.filter(|_| !self.is_bare()) {
            for (_, path) in self.against_index(&commit, &[])?.iter().filter(|(letter, _)| *letter == b'D') {
                self.in_the_way(path, &mut found)?;
            }
        }
        // Where git will not say which are ignored, they all count.
        if !found.is_empty()
            && let Some(ignored) = self.ignored(&found.iter().map(|file| file.path.as_path()).collect::<Vec<_>>())?
        {
            found.retain(|file| ignored.contains(&file.path));
        }
        Ok(Discarded { files: self.unsaved(found, &|_| true)?, ..Discarded::default() })
    }

    /// What a stash destroys without keeping it: a directory in a tracked file's place, or the reverse.
    pub fn lost_by_stash(&self, pathspecs: &[Arg]) -> Result<Discarded> {
        let (entries, mut found) = (self.status(pathspecs, Listing::Tracked)?, Vec::new());
        // git cannot stash a file that was only announced by `add -N`, and stops.
        let stops = entries.iter().any(|entry| entry.edited == b'A');
        for entry in entries.iter().filter(|entry| !stops && entry.edited == b'D' && !entry.is_submodule) {
            self.in_the_way(&entry.path, &mut found)?;
        }
        Ok(Discarded { files: self.unsaved(found, &|_| true)?, ..Discarded::default() })
    }

    /// The edits that git does not see, because the files are assumed unchanged.
    pub fn overlooked(&self, pathspecs: &[Arg]) -> Result<Discarded> {
        let hidden = self.index(pathspecs)?.into_iter().filter(|entry| entry.tag == b'h').map(|entry| entry.path);
        Ok(Discarded { files: self.unsaved(File::each_at(hidden)?, &|_| true)?, ..Discarded::default() })
    }

    /// What `git mv -f` of `from` overwrites at `to`.
    pub fn overwritten_by_move(&self, from: &[Arg], to: &Arg) -> Result<Discarded> {
        let Some(to) = to.known().map(|to| crate::facts::places::entry(&self.dir.join(to))) else {
            return Ok(Discarded::default());
        };
        let inside = from.iter().filter_map(|from| Some(to.join(Path::new(from.known()?).file_name()?)));
        let paths: Vec<PathBuf> = if to.is_dir() { inside.collect() } else { vec![to.clone()] };
        let pathspecs: Vec<Arg> = paths.iter().map(Arg::from).collect();
        let staged = self
            .discarded(&Discard {
                layers: Layers::Index,
                source: Some("HEAD".into()),
                paths: pathspecs,
                ..Discard::default()
            })?
            .staged;
        let files = self.unsaved(File::each_at(&paths)?, &|entry| !paths.contains(&entry.path))?;
        let moved = from.iter().filter_map(|from| Some(crate::facts::places::entry(&self.dir.join(from.known()?))));
        Ok(Discarded { files, staged, touched: paths.iter().cloned().chain(moved).collect(), keeps_index: false })
    }
}
