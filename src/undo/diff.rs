//! Finds out how the workspace differs from the start of a run, or what one step has changed.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::course::{self, Course};
use super::disk::RealDisk;
use super::file_diff::{ChangedFile, Differ};
use super::of_run::leave_git_its_own;
use super::planner::{self, LeftAlone, Manner};
use crate::caller::Caller;
use crate::failure::Result;
use crate::history::contents::{Contents, on_disk};
use crate::log::{
    Author, Change, Changed, Data, LastSeen, Log, RefChange, Run, Step, Story, Version, Wanted, Why, not_seen,
};
use crate::policy::by_name::{is_in_git_dir, is_secret};

/// Some changes, ready to be shown.
pub struct Diff {
    /// They are in the order of their paths.
    pub files: Vec<ChangedFile>,
    pub refs: Vec<RefChange>,
    /// The paths that differ, or may, and that cannot be put back.
    pub beyond: BTreeMap<PathBuf, LeftAlone>,
    /// The paths that the checkpoints have left out.
    pub left_out: Vec<(PathBuf, Why)>,
    pub doubts: Vec<String>,
    pub differ: Differ,
}

impl Differ {
    /// Makes one that knows the secrets of `workspace`, and those among `changes`.
    pub(super) fn new(caller: &Caller, workspace: &Path, changes: &[Change]) -> Self {
        let mut secrets: Vec<Version> = Vec::new();
        if let Some(last) = LastSeen::of(&caller.state, workspace) {
            secrets.extend(
                last.tree.below(workspace).filter(|(path, _)| is_secret(path)).map(|(_, seen)| *seen.version.clone()),
            );
        }
        for change in changes.iter().filter(|change| is_secret(change.what.path())) {
            if let Changed::Path { before, after, .. } = &change.what {
                secrets.extend([before, after].into_iter().flatten().map(|version| *version.clone()));
            }
        }
        Self { secrets, ..Self::plain(caller) }
    }
}

impl Diff {
    /// Compares the start of `run` with the files as they are now, whoever has changed them.
    pub fn of_run(caller: &Caller, run: &Run) -> Result<Self> {
        let mut course = Course::read(caller, run)?;
        let differ = Differ::new(caller, run.workspace(), &course.story.changes);
        let refs = course::moved_refs(course.story.changes.iter());
        let mut authors: HashMap<PathBuf, (Option<Author>, bool)> = HashMap::new();
        for change in course
            .story
            .changes
            .iter()
            .filter(|change| change.what.is_of_files() && course.step(change.step).undo().is_none())
        {
            let (of_agent, by_others) = authors.entry(change.what.path().into()).or_default();
            match course.author(change.step) {
                Author::Other => *by_others = true,
                author => *of_agent = Some(if *of_agent == Some(Author::Agent) { Author::Agent } else { author }),
            }
        }
        let mut changes = std::mem::take(&mut course.story.changes);
        changes.retain(|change| change.what.is_of_files());
        leave_git_its_own(&mut changes);
        differ.contents.fetch_from_git(caller, &mut changes)?;
        let disk = RealDisk::new(caller, &differ.contents, run.workspace(), changes.len());
        let plan = planner::plan(changes, Manner::Forced, &Default::default(), &disk);
        drop(disk);

        // The way back, read backwards, is the way here.
        let forwards = plan.actions.into_iter().rev().filter_map(|action| match action {
            Changed::Path { path, before, after } => Some(Changed::Path { path, before: after, after: before }),
            Changed::Moved(mut moved) => {
                std::mem::swap(&mut moved.from, &mut moved.to);
                Some(Changed::Moved(moved))
            }
            Changed::GitIndex(_) | Changed::GitRef(_) => None,
        });
        // What no change names is disposable, and only goes with its folder.
        let mut files =
            net_changes(forwards.filter(|change| authors.contains_key(change.path())), Author::Other, Some(&authors));
        files.retain(|file| !file.is_folder() || file.is_moved);
        let left_out = if run.header.sealed {
            Vec::new()
        } else {
            course.story.left_out_in(&run.log).map(|(path, why)| (path.into(), why)).collect()
        };
        Ok(Self {
            files,
            refs,
            beyond: plan.left,
            left_out,
            doubts: [course.missed_since(run.id()), course.doubts, course.doubts_about_others, course.not_covered]
                .concat(),
            differ,
        })
    }

    /// Shows what `step`, which is in `log`, has changed.
    pub fn of_step(caller: &Caller, step: &Step, log: &Log) -> Result<Self> {
        let (mut changes, by) = match log.run() {
            Some(run) => {
                let course = Course::read(caller, &run)?;
                let by = course.story.steps.get(&step.id).map_or(step.author, |record| record.step.author);
                (course.story.changes, by)
            }
            None => (Story::read([log.clone()], Wanted::CHANGES)?.changes, step.author),
        };
        let differ = Differ::new(caller, log.workspace(), &changes);
        changes.retain(|change| change.step == step.id);
        differ.contents.fetch_from_git(caller, &mut changes)?;
        let refs = course::moved_refs(changes.iter());
        let files = files_of_step(&differ.contents, changes, by);
        Ok(Self { files, refs, beyond: BTreeMap::new(), left_out: Vec::new(), doubts: Vec::new(), differ })
    }
}

/// Returns the files that `changes` of one step have left otherwise than they found them.
pub(super) fn files_of_step(contents: &Contents, changes: Vec<Change>, by: Author) -> Vec<ChangedFile> {
    let mut files = net_changes(changes.into_iter().map(|change| change.what), by, None);
    for file in &mut files {
        // What was only noted may still be there.
        if file.after == not_seen() {
            file.after = on_disk(file.path.path());
        } else if let Some(after) = &mut file.after
            && matches!(after.data(), Some(Data::NotKept(_)))
            && let Some(now) = on_disk(file.path.path()).filter(|now| now.looks_like(after))
        {
            after.content = now.content;
        }
        if let (Some(before), Some(after)) = (&mut file.before, &file.after)
            && let (Some(Data::StartOfNext), Some(data), false) =
                (before.data(), after.data(), before.looks_like(after))
        {
            before.set_data(data.clone());
        }
    }
    files.retain(|file| match (&file.before, &file.after) {
        (Some(before), Some(after)) if !before.has_mode_of(after) => true,
        // git and build tools write a file anew with the bytes that it had.
        (Some(before), Some(after)) if before.key().is_some() && after.key().is_some() => {
            !contents.are_same(before, after)
        }
        (Some(before), Some(after)) => !before.seems_same(after) && !contents.are_same(before, after),
        (before, after) => before != after,
    });
    // A folder goes without saying if something in it is named.
    let paths = Vec::from_iter(files.iter().skip(1).map(|file| file.path.clone()));
    let mut next_paths = paths.iter();
    files.retain(|file| {
        !next_paths.next().is_some_and(|next| file.is_folder() && next.path().starts_with(file.path.path()))
    });
    files
}

/// Joins the changes of each path into one. A move counts as a removal and an addition.
fn net_changes(
    changes: impl Iterator<Item = Changed>,
    by: Author,
    authors: Option<&HashMap<PathBuf, (Option<Author>, bool)>>,
) -> Vec<ChangedFile> {
    let mut files: BTreeMap<PathBuf, ChangedFile> = BTreeMap::new();
    for change in changes {
        let (of_agent, by_others) = authors.and_then(|authors| authors.get(change.path())).copied().unwrap_or_default();
        let is_moved = matches!(change, Changed::Moved(_));
        let mut add = |path: crate::state::Bytes, before, after| {
            let new = ChangedFile {
                path: path.clone(),
                before,
                after: None,
                by: of_agent.unwrap_or(by),
                is_shared: by_others && of_agent.is_some(),
                is_moved,
            };
            files.entry(path.path().into()).or_insert(new).after = after;
        };
        match change {
            Changed::Path { path, before, after } => add(path, before, after),
            Changed::Moved(moved) => {
                let version = Some(Box::new(if moved.version.data().is_some() {
                    moved.version
                } else {
                    Version { content: crate::log::Content::Folder, ..moved.version }
                }));
                add(moved.from, version.clone(), None);
                add(moved.to, None, version);
            }
            Changed::GitIndex(_) | Changed::GitRef(_) => {}
        }
    }
    files.into_values().filter(is_worth_showing).collect()
}

fn is_worth_showing(file: &ChangedFile) -> bool {
    let path = file.path.path();
    // The insides of a repository that has been added say nothing to a person.
    let is_gits_own = is_in_git_dir(path) && !path.iter().any(|name| name == "hooks") && !file.is_moved;
    file.before.is_some() || (file.after.is_some() && !is_gits_own)
}
