//! Words what an undo does, what it leaves alone, and what it leaves to git.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::caller::Caller;
use crate::facts::places;
use crate::log::{Changed, RefChange};
use crate::policy::by_name::is_in_git_dir;
use crate::report::gaps::name_in;
use crate::text::{count, escape, quote};
use crate::undo::Undo;
use crate::undo::planner::{LeftAlone, Obstacle};

/// What becomes of one path.
#[derive(Clone, Copy, PartialEq)]
pub enum PlanVerb {
    Restore,
    Remove,
    MoveBack,
}

/// Lists the `actions` that are worth naming, in the order of their paths.
pub fn named_actions(actions: &[Changed]) -> Vec<(PlanVerb, &Changed)> {
    let folders: HashSet<&Path> = actions.iter().filter_map(|action| action.path().parent()).collect();
    let git_dirs: HashSet<&Path> = actions.iter().map(Changed::path).filter(|path| path.ends_with(".git")).collect();
    let mut named = Vec::new();
    for action in actions {
        let Changed::Path { path, before, after } = action else {
            named.push((PlanVerb::MoveBack, action));
            continue;
        };
        // A folder goes without saying if something in it is named, and a git directory goes by its name alone.
        let is_folder = [before, after].into_iter().flatten().all(|version| version.is_folder());
        let is_implied = is_folder && folders.contains(path.path()) && !path.path().ends_with(".git");
        let is_inside_git =
            is_in_git_dir(path.path()) && path.path().ancestors().skip(1).any(|dir| git_dirs.contains(dir));
        if !is_implied && !is_inside_git {
            named.push((if after.is_some() { PlanVerb::Restore } else { PlanVerb::Remove }, action));
        }
    }
    named.sort_by_key(|(_, action)| action.path());
    named
}

/// Names the path of `action` from `base`.
pub fn name_of_action(action: &Changed, base: &Path) -> String {
    match action {
        Changed::Moved(moved) => format!("{} to {}", name_in(base, moved.from.path()), name_in(base, moved.to.path())),
        other => name_in(base, other.path()),
    }
}

/// Cuts `lines` to `most`, and says how many that leaves out.
pub fn at_most(most: usize, lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = lines.len().saturating_sub(most);
    lines.take(most).chain((more > 0).then(|| format!("… and {more} more"))).collect()
}

/// Returns one line for each thing that `undo` is going to do, but at most `most` about files.
pub fn lines(undo: &Undo, most: usize) -> Vec<String> {
    let workspace = undo.task.log.workspace();
    let unknown: HashSet<&Path> = undo.task.unknown.iter().map(|path| path.path()).collect();
    let line = |(verb, action): (PlanVerb, &Changed)| {
        let verb = match verb {
            PlanVerb::Restore if undo.plan.merged.contains(action.path()) => "merge  ",
            PlanVerb::Restore => "restore",
            PlanVerb::Remove => "remove ",
            PlanVerb::MoveBack => "move   ",
        };
        let note = if unknown.contains(action.path()) { "  (author unknown)" } else { "" };
        format!("{verb} {}{note}", name_of_action(action, workspace))
    };
    let mut lines = at_most(most, named_actions(&undo.plan.actions).into_iter().map(line));
    let (in_index, others): (Vec<_>, Vec<_>) = undo.in_git.iter().partition(|what| what.is_in_index);
    lines.extend(others.iter().map(|what| format!("restore {}", escape(&what.text))));
    if !in_index.is_empty() {
        lines.push(format!("reset   {} in git's index", count(in_index.len(), "path")));
    }
    lines
}

/// Returns a sentence about each path that is `left` alone, but at most `most`.
pub fn left_alone(caller: &Caller, left: &BTreeMap<PathBuf, LeftAlone>, workspace: &Path, most: usize) -> Vec<String> {
    let sentence = |(path, left): (&PathBuf, &LeftAlone)| {
        let sentence = format!("{} {}.", name_in(workspace, path), obstacle(&left.obstacle, workspace));
        let Some(step) = left.step else { return sentence };
        let from_here = caller.dir.as_deref().and_then(|dir| path.strip_prefix(dir).ok());
        let word = from_here
            .filter(|path| !path.as_os_str().is_empty() && !path.as_os_str().as_encoded_bytes().starts_with(b"-"))
            .unwrap_or(path);
        format!(
            "{sentence} To force it: askfirst restore --from {} {}",
            step.short(),
            escape(&quote(word.as_os_str().as_encoded_bytes()))
        )
    };
    at_most(most, left.iter().map(sentence))
}

fn obstacle(obstacle: &Obstacle, workspace: &Path) -> String {
    match obstacle {
        Obstacle::ChangedSince => "has been changed since, and the changes cannot be merged".into(),
        Obstacle::NotKept => "has changed or gone, and was not kept".into(),
        Obstacle::CopyGone => "has changed or gone, and its copy is damaged or pruned".into(),
        Obstacle::RepositoryGone => "is a repository that has gone, and was not kept".into(),
        Obstacle::MovedIn => "was moved here from a place that is not covered, so a rewind leaves it".into(),
        Obstacle::Littered => "is new, but a rewind leaves the packages or the build output in it".into(),
        Obstacle::Unreadable => "cannot be read, so a rewind leaves it".into(),
        Obstacle::Unreached(cause) => format!("cannot be kept as it is now: {}", escape(cause.trim_end_matches('.'))),
        Obstacle::Locked(session) => format!("is locked by {}. End that transaction, and try again", escape(session)),
        Obstacle::Open(process) => format!("is in use by {}. Stop that, and try again", escape(process)),
        Obstacle::BelongsWith(other) => format!("goes back only together with {}", name_in(workspace, other)),
        Obstacle::BelongsWithLater(other) => {
            format!("goes back only together with {}, which another step has changed since", name_in(workspace, other))
        }
        Obstacle::BehindLink(link) => format!("lies behind {}, which is now a symbolic link", name_in(workspace, link)),
        Obstacle::Failed(cause) => format!("could not be written: {}", escape(cause)),
    }
}

/// Returns the line that says how a ref has moved.
pub fn moved_ref(moved: &RefChange, workspace: &Path) -> String {
    let short = |place: &str| place.strip_prefix("refs/heads/").or(place.get(..7)).unwrap_or(place).to_owned();
    let how = match (moved.before.as_deref(), moved.after.as_deref()) {
        (Some(before), Some(after)) => format!("moved from {} to {}", short(before), short(after)),
        (Some(before), None) => format!("is gone, and was at {}", short(before)),
        (None, after) => format!("is new, at {}", short(after.unwrap_or_default())),
    };
    let repository = moved.repository.path();
    let place = if repository == workspace { String::new() } else { format!(" in {}", name_in(workspace, repository)) };
    escape(&format!("{}{place} {how}", moved.name))
}

/// Returns the commands that would put back what `undo` leaves to git. What a fetch has moved, and the stash, get none.
pub fn commands_for_git(caller: &Caller, undo: &Undo) -> Vec<String> {
    let workspace = undo.task.log.workspace();
    let mut commands = Vec::new();
    for (tree, repository) in undo.plan.actions.iter().filter_map(removed_worktree) {
        let command = git_command(caller, &repository, &["worktree".as_ref(), "remove".as_ref(), tree.as_os_str()]);
        commands.push(format!("{command}   # git still lists this worktree"));
    }
    for moved in &undo.task.moved_refs {
        let (name, root) = (moved.name.as_str(), moved.repository.path());
        let words = match (name, moved.before.as_deref()) {
            ("HEAD", Some(branch)) if branch.starts_with("refs/") => vec!["symbolic-ref", name, branch],
            ("HEAD", Some(id)) => vec!["update-ref", "--no-deref", name, id],
            _ if !name.starts_with("refs/heads/") && !name.starts_with("refs/tags/") => continue,
            (_, Some(id)) => vec!["update-ref", name, id],
            (_, None) => vec!["update-ref", "-d", name],
        };
        let command = git_command(caller, root, &Vec::from_iter(words.iter().map(OsStr::new)));
        commands.push(format!("{command}   # {}", moved_ref(moved, workspace)));
    }
    commands
}

/// Returns the linked worktree whose `.git` file `action` is about to remove, and the repository that lists it.
fn removed_worktree(action: &Changed) -> Option<(&Path, PathBuf)> {
    let Changed::Path { path, after: None, .. } = action else { return None };
    if !path.path().ends_with(".git") {
        return None;
    }
    let tree = path.path().parent()?;
    let git_dir = places::git_dir(tree);
    let common = places::common_dir(&git_dir);
    // A submodule has such a file too, but shares no directory.
    if common == git_dir {
        return None;
    }
    // A bare repository has no work tree around it.
    let repository = if common.ends_with(".git") { common.parent()? } else { &common };
    Some((tree, repository.into()))
}

/// Writes the line that runs git with `words` in the repository at `root`.
fn git_command(caller: &Caller, root: &Path, words: &[&OsStr]) -> String {
    let place = if caller.dir.as_deref() == Some(root) { vec![] } else { vec!["-C".as_ref(), root.as_os_str()] };
    let quoted = Vec::from_iter(place.iter().chain(words).map(|word| quote(word.as_encoded_bytes())));
    escape(&format!("git {}", quoted.join(" ")))
}
