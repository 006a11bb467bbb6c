//! What is lost when git discards changes, as `reset --hard`, `restore` and a forced `checkout` do.
//!
//! [`Repo::discarded`] first makes a [`DiscardPlan`] of the paths that git will write. From that it finds the files and the
//! staged versions that are overwritten, and keeps those of which git has no other copy.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::status::{ASSUMED, Baseline, Indexed, PathStatus, SKIPPED, StatusReport};
use super::{Repo, records};
use crate::call::Arg;
use crate::facts::files::{self, File};
use crate::failure::Result;
use crate::tools::git::{Discard, Overwrites};

/// What a git command loses from the work tree and the index.
#[derive(Debug, Default)]
pub struct Discarded {
    /// The files whose bytes are lost.
    pub files: Vec<File>,
    /// The paths whose staged version is lost, and differs from the file.
    pub staged: Vec<PathBuf>,
    /// Every path that changes, for an undo that puts all of it back.
    pub touched: Vec<PathBuf>,
    /// What the files are compared with: the index if the command keeps what is staged, and otherwise HEAD.
    pub baseline: Baseline,
}

/// A path at which a tree differs from the index.
pub(super) struct GitDifference {
    pub path: PathBuf,
    pub side: MergeSide,
}

/// Where the path of a [`GitDifference`] exists.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MergeSide {
    OnlyIndex,
    OnlyTree,
    Both,
}

impl MergeSide {
    /// Reads git's letter for the change from the tree to the index.
    fn of(letter: u8) -> Self {
        match letter {
            b'A' => Self::OnlyIndex,
            b'D' => Self::OnlyTree,
            _ => Self::Both,
        }
    }
}

/// Where the new content comes from.
enum DiscardSource {
    Index,
    Head,
    /// Its name has a hole.
    Unknown,
    /// The commit or the tree with this id.
    Tree(String),
}

/// The paths that one discard writes.
struct DiscardPlan {
    /// The paths with edits or staged changes.
    changed: Vec<PathStatus>,
    /// The paths at which the source differs from the index.
    differences: Vec<GitDifference>,
    /// The entries whose edits git does not look for.
    hidden: Vec<Indexed>,
}

impl Repo {
    /// Works out what `discard` loses.
    pub fn discarded(&self, discard: &Discard) -> Result<Discarded> {
        let nothing = Ok(Discarded::default());
        if let Some(step) = discard.step
            && !self.has_any_marker(step.markers())?
        {
            return nothing;
        }
        if self.is_bare() {
            return nothing;
        }
        let Some(source) = self.source(discard)? else { return nothing };
        let Some(plan) = self.plan(discard, &source)? else { return nothing };
        let files = self.overwritten_files(discard, &plan)?;

        let overwritten_entries: &[PathStatus] = if writes_index(discard) { &plan.changed } else { &[] };
        let overwritten_paths: HashSet<&PathBuf> = overwritten_entries.iter().map(|entry| &entry.path).collect();
        let survives = |entry: &Indexed| !overwritten_paths.contains(&entry.path);
        let mut touched: Vec<PathBuf> = plan.changed.iter().map(|entry| entry.path.clone()).collect();
        if !discard.paths.is_empty() {
            touched.extend(plan.differences.into_iter().map(|difference| difference.path));
        }
        Ok(Discarded {
            staged: self.unsaved_staged(overwritten_entries, &survives)?,
            files: self.unsaved(files, &survives)?,
            touched,
            baseline: if discard.source.is_none() { Baseline::Index } else { Baseline::Head },
        })
    }

    /// Whether any of the `markers` of an operation in progress is there, as a file or as a ref.
    fn has_any_marker(&self, markers: &[&str]) -> Result<bool> {
        for name in markers {
            let is_file = files::metadata(&self.git_dir.join(name))?.is_some();
            if is_file || (name.ends_with("_HEAD") && self.has_reftable() && self.resolve(name)?.is_some()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if git cannot find the source, and so stops.
    fn source(&self, discard: &Discard) -> Result<Option<DiscardSource>> {
        Ok(match &discard.source {
            None => Some(DiscardSource::Index),
            Some(name) if name.is("HEAD") => Some(DiscardSource::Head),
            Some(name) if name.known().is_none() => Some(DiscardSource::Unknown),
            Some(name) => self.tree(name)?.map(DiscardSource::Tree),
        })
    }

    /// `None` if git stops before it writes anything.
    fn plan(&self, discard: &Discard, source: &DiscardSource) -> Result<Option<DiscardPlan>> {
        let mut differences = Vec::new();
        if let DiscardSource::Tree(tree) = source {
            differences = self.against_index(tree, &discard.paths)?;
        }
        let mut hidden_tags = ASSUMED.to_vec();
        if discard.reaches_skipped && !discard.paths.is_empty() {
            hidden_tags.extend(SKIPPED);
        }
        let StatusReport { mut changed, hidden } = self.status_and_hidden(&discard.paths, &hidden_tags)?;
        if let DiscardSource::Head = source {
            // The status already compares the index with HEAD, which saves a probe.
            differences = changed.iter().map(difference_from_head).collect();
        }
        let has_intended = changed.iter().any(PathStatus::is_intended);

        changed.retain(|entry| reaches(discard, entry));
        if discard.overlay {
            let only_in_index = differences.extract_if(.., |difference| difference.side == MergeSide::OnlyIndex);
            let left_alone: HashSet<PathBuf> = only_in_index.map(|difference| difference.path).collect();
            changed.retain(|entry| !left_alone.contains(&entry.path));
        }
        // `reset --merge` stops rather than overwrite an edit that is not staged.
        if discard.overwrites == Overwrites::Staged
            && (changed.iter().any(PathStatus::is_modified) || (has_intended && discard.step.is_none()))
        {
            return Ok(None);
        }
        Ok(Some(DiscardPlan { changed, differences, hidden }))
    }

    /// Lists the paths at which `tree` differs from the index.
    pub(super) fn against_index(&self, tree: &str, pathspecs: &[Arg]) -> Result<Vec<GitDifference>> {
        let args = ["diff-index", "--cached", "-z", "--name-status", "--no-renames", "--ignore-submodules", tree];
        let output = self.output_for_pathspecs(args, pathspecs)?;
        let fields: Vec<&[u8]> = records(&output, 0).collect();
        let mut differences = Vec::new();
        for [letter, path] in fields.as_chunks().0 {
            differences.push(GitDifference { path: self.path(path), side: MergeSide::of(letter[0]) });
        }
        Ok(differences)
    }

    /// The files that are overwritten or removed, and may be unsaved.
    fn overwritten_files(&self, discard: &Discard, plan: &DiscardPlan) -> Result<Vec<File>> {
        let mut found = Vec::new();
        if discard.overwrites == Overwrites::Index {
            return Ok(found);
        }
        for entry in &plan.changed {
            if entry.is_edited() || writes_index(discard) {
                self.add_files_in_the_way(&entry.path, &mut found)?;
            }
        }
        let mut rewritten: HashSet<&Path> = HashSet::new();
        for GitDifference { path, side } in &plan.differences {
            if *side == MergeSide::OnlyTree {
                self.add_files_in_the_way(path, &mut found)?;
            } else {
                rewritten.insert(path);
            }
        }
        found.extend(self.filtered_files(rewritten)?);
        if discard.overwrites != Overwrites::Staged {
            found.extend(File::each_at(plan.hidden.iter().map(|entry| &entry.path))?);
        }
        Ok(found)
    }

    /// The paths among `entries` whose staged version is neither in the file nor anywhere else in git.
    fn unsaved_staged(&self, entries: &[PathStatus], survives: &dyn Fn(&Indexed) -> bool) -> Result<Vec<PathBuf>> {
        let mut edited_since: Vec<&PathStatus> =
            entries.iter().filter(|entry| entry.has_staged_content() && entry.is_edited()).collect();
        let ids: Vec<String> = edited_since.iter().map(|entry| entry.index_id.clone()).collect();
        let stored = self.stored_blobs(&ids, survives)?;
        edited_since.retain(|entry| !stored.contains(&entry.index_id));
        Ok(edited_since.iter().map(|entry| entry.path.clone()).collect())
    }
}

fn writes_index(discard: &Discard) -> bool {
    discard.overwrites != Overwrites::Files
}

/// Whether `discard` overwrites the changes of `entry`.
fn reaches(discard: &Discard, entry: &PathStatus) -> bool {
    if entry.is_submodule {
        return false;
    }
    // Unless it is told how to resolve a conflict, git leaves it alone.
    if entry.is_conflicted() && discard.source.is_none() && discard.step.is_none() {
        return false;
    }
    discard.overwrites != Overwrites::Staged || entry.is_staged()
}

fn difference_from_head(entry: &PathStatus) -> GitDifference {
    let side = if entry.is_intended() { MergeSide::OnlyIndex } else { MergeSide::of(entry.staged) };
    GitDifference { path: entry.path.clone(), side }
}
