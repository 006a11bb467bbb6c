//! Picks the changes for the ways back that go by steps: one step, all since one, a turn, or a whole run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::course::{self, Course, TakenBack};
use super::planner::Manner;
use super::{Task, UndoError};
use crate::caller::Caller;
use crate::database;
use crate::history::contents::on_disk;
use crate::history::{checkpoint, find};
use crate::log::{
    Author, Change, Changed, Id, Identity, Log, Notes, Run, Snapshot, Step, StepRecord, Story, UndoRequest, Wanted,
};
use crate::text::units::Time;

/// `undo --turn` looks at this many runs.
const MOST_RUNS_FOR_TURN: usize = 10;
/// A bare `undo` looks for other losses in this many runs.
const MOST_RUNS_FOR_LOSSES: usize = 10;
/// People write these in a git directory. All else there is git's.
const HANDWRITTEN_IN_GIT_DIR: [&str; 3] = ["config", "hooks", "info"];

/// Returns the task for `request`, which is about `run`.
pub fn task_for_run(caller: &Caller, run: &Run, request: UndoRequest) -> Result<Task, UndoError> {
    let course = Course::read(caller, run)?;
    let taken_back = TakenBack::of(&course.story.steps);
    let is_to_do = |change: &&Change| course.is_agents(change.step) && !taken_back.has(change);
    let of_agent = course.story.changes.iter().filter(is_to_do).map(|change| change.step);
    let is_no_edit_of_others = |step: &Id| {
        course.story.steps.get(step).is_some_and(|record| record.step.undo().is_some() || course.is_agents(*step))
    };
    let id = run.id();
    let (command, steps): (String, BTreeSet<Id>) = match request {
        UndoRequest::Step(step) => (format!("askfirst undo {}", step.short()), BTreeSet::from([step])),
        UndoRequest::To(first) => (
            format!("askfirst undo --to {}", first.short()),
            of_agent.filter(|step| *step > first).chain(Some(first).filter(is_no_edit_of_others)).collect(),
        ),
        UndoRequest::Turn(_) => {
            let turn = newest_turn(&course, &taken_back)?;
            ("askfirst undo --turn".into(), of_agent.filter(|step| turn_of(&course, *step) == turn).collect())
        }
        UndoRequest::All(_) => {
            (format!("askfirst undo --run {id} --all"), course.story.changes.iter().map(|change| change.step).collect())
        }
        _ => (format!("askfirst undo --run {id}"), of_agent.collect()),
    };
    let is_all = matches!(request, UndoRequest::All(_));
    let is_chosen = |change: &Change| steps.contains(&change.step) && (is_all || !taken_back.has(change));
    let chosen = Vec::from_iter(course.story.changes.iter().map(is_chosen));

    let mut task = Task::new(request, command, run.log.clone(), if is_all { Manner::Forced } else { Manner::Sparing });
    // The steps that an undo has taken back stay so, when that undo goes with them.
    task.steps = steps.iter().copied().filter(|step| !is_all || course.is_agents(*step)).collect();
    let unknown: HashSet<Id> = steps.iter().copied().filter(|step| course.author(*step) == Author::Unknown).collect();
    if let (UndoRequest::Turn(_), Some(first)) = (&task.request, steps.first()) {
        task.prompt = course.prompt_at(*first).map(|(_, text)| text.into());
    }
    let span = |record: &StepRecord| record.step.id..record.ended.unwrap_or_else(Id::next);
    task.spans = steps.iter().filter_map(|step| course.story.steps.get(step)).map(span).collect();
    let mut unseen = steps.first().map(|first| course.changed_unseen(*first)).unwrap_or_default();
    unseen.extend(course.missed_since(match task.request {
        UndoRequest::Step(first) | UndoRequest::To(first) => first,
        UndoRequest::Turn(_) => steps.first().and_then(|first| turn_of(&course, *first)).unwrap_or(id),
        _ => id,
    }));
    for change in &course.story.changes {
        if taken_back.has(change) {
            task.surroundings.undone.insert(change.what.path().into());
        } else {
            task.surroundings.undone.remove(change.what.path().as_os_str());
        }
    }
    let Course { story, doubts, doubts_about_others, not_covered, .. } = course;
    task.not_covered = not_covered;
    task.doubts = if is_all { [doubts, unseen, doubts_about_others].concat() } else { [doubts, unseen].concat() };
    task.changes =
        story.changes.into_iter().zip(chosen).filter_map(|(change, is_chosen)| is_chosen.then_some(change)).collect();
    if !is_all {
        task.unknown = task
            .changes
            .iter()
            .filter(|change| unknown.contains(&change.step))
            .map(|change| change.what.path().into())
            .collect();
    }
    Ok(finish(caller, task))
}

/// Returns the task that takes back `step`, which is in `log`. With `and_later`, the agent's later steps go too.
pub fn task_for_step(caller: &Caller, step: &Step, log: &Log, and_later: bool) -> Result<Task, UndoError> {
    let request = if and_later { UndoRequest::To(step.id) } else { UndoRequest::Step(step.id) };
    let run = log.run().or_else(|| Run::get(&caller.state, &step.run?.to_string()));
    let mut task = match run {
        Some(run) => task_for_run(caller, &run, request)?,
        None if and_later => return Err(UndoError::Nothing(format!("step {} is part of no run", step.id.short()))),
        None => {
            checkpoint::catch_up(caller, log.workspace())?;
            let changes =
                Story::read([log.clone()], Wanted { changes: &|other| other.id == step.id, ..Wanted::OUTLINE })?
                    .changes;
            let task = Task::new(
                request,
                format!("askfirst undo {}", step.id.short()),
                Log::of_day(&caller.state, log.workspace())?,
                Manner::Sparing,
            );
            finish(caller, Task { changes, steps: vec![step.id], ..task })
        }
    };
    // What an undo has moved in git is in its snapshot.
    if step.undo().is_some() && !and_later {
        let snapshots = Story::read([log.clone()], Wanted::OUTLINE)?.snapshots.into_values();
        let mut repos = Vec::from_iter(
            snapshots.filter(|snapshot| snapshot.header.step == step.id).flat_map(|snapshot| snapshot.header.repos),
        );
        repos.iter_mut().for_each(|repo| repo.index.clear());
        task.repos.extend(repos);
        task.moved_refs.clear();
    }
    Ok(task)
}

/// Lists the agent's steps since `time` that have removed a file or changed a database for which none of `snapshots`
/// accounts, newest first.
pub fn losses_beside(caller: &Caller, time: Time, snapshots: &[(Snapshot, Log)]) -> Result<Vec<Step>, UndoError> {
    let kept = snapshots.iter().flat_map(|(snapshot, _)| &snapshot.paths);
    let kept = HashSet::<&Path>::from_iter(kept.map(|kept| kept.path.path()));
    let mut steps = BTreeMap::new();
    let written = HashSet::<PathBuf>::from_iter(Log::written_since(&caller.state, time)?.flatten().map(|log| log.path));
    for run in find::runs_here(caller)?.filter(|run| written.contains(&run.log.path)).take(MOST_RUNS_FOR_LOSSES) {
        let course = Course::as_logged(caller, &run)?;
        let taken_back = TakenBack::of(&course.story.steps);
        let mut made = HashSet::new();
        let arrival = |change: &Change| match &change.what {
            Changed::Path { after: Some(after), .. } => Some((change.step, after.identity)),
            _ => None,
        };
        let arrivals = HashSet::<(Id, Identity)>::from_iter(course.story.changes.iter().filter_map(arrival));
        for change in course.story.changes.iter().filter(|change| course.is_agents(change.step)) {
            let Changed::Path { path, before, after } = &change.what else { continue };
            let (path, step) = (path.path(), course.step(change.step));
            let Some(before) = before else {
                made.insert(path);
                continue;
            };
            let is_moved = arrivals.contains(&(step.id, before.identity));
            let is_gone = after.is_none() && !is_moved && before.key().is_some() && on_disk(path).is_none();
            let is_loss = (is_gone || database::is_name(path)) && !made.contains(path) && !kept.contains(path);
            if is_loss && change.time.time() >= time && step.undo().is_none() && !taken_back.has(change) {
                steps.insert(step.id, step.clone());
            }
        }
    }
    Ok(steps.into_values().rev().collect())
}

fn turn_of(course: &Course, step: Id) -> Option<Id> {
    course.prompt_at(step).map(|(time, _)| time)
}

/// Lists the runs of the caller's workspace that were written last, as far as they have prompts.
fn runs_with_turns(caller: &Caller) -> Result<Vec<(Run, Id)>, UndoError> {
    let mut runs = Vec::from_iter(find::runs_here(caller)?);
    runs.sort_by_cached_key(|run| std::cmp::Reverse(run.log.last_written()));
    let mut found = Vec::new();
    for run in runs.into_iter().take(MOST_RUNS_FOR_TURN) {
        let prompts = Story::read([run.log.clone()], Wanted::OUTLINE)?.prompts;
        found.extend(prompts.into_keys().next_back().map(|latest| (run, latest)));
    }
    Ok(found)
}

/// Returns the request for `undo --turn`, and the run that has that turn. Conversations may take turns in a workspace.
pub fn request_for_turn(caller: &Caller) -> Result<(UndoRequest, Run), UndoError> {
    let mut runs = runs_with_turns(caller)?;
    runs.sort_by_key(|(_, latest)| std::cmp::Reverse(*latest));
    let no_turns = "no run here has turns, since only a hook knows them; `askfirst history` shows the steps";
    let (first, latest) = runs.first().cloned().ok_or(UndoError::Nothing(no_turns.into()))?;
    let mut best: Option<(Option<Id>, Run)> = None;
    // With one run there is nothing to choose.
    for (run, latest) in runs.iter().filter(|(run, _)| runs.len() > 1 && run.workspace() == first.workspace()) {
        if best.as_ref().is_some_and(|(turn, _)| *turn > Some(*latest)) {
            break;
        }
        let course = Course::read(caller, run)?;
        if let Ok(turn) = newest_turn(&course, &TakenBack::of(&course.story.steps))
            && best.as_ref().is_none_or(|(best, _)| turn > *best)
        {
            best = Some((turn, run.clone()));
        }
    }
    Ok((UndoRequest::Turn(latest), best.map_or(first, |(_, run)| run)))
}

/// Returns the time of the prompt of the newest turn that has changed a file, and is not taken back yet.
fn newest_turn(course: &Course, taken_back: &TakenBack) -> Result<Option<Id>, UndoError> {
    let temporary = made_and_removed(&course.story.changes);
    let is_to_do = |change: &&Change| {
        let can_go_back = match &change.what {
            Changed::Path { path, .. } => !temporary.contains(&(change.step, path.path())),
            Changed::GitRef(_) => false,
            Changed::Moved(_) | Changed::GitIndex(_) => true,
        };
        can_go_back && course.is_agents(change.step) && !taken_back.is_done_with(change)
    };
    let newest = course.story.changes.iter().filter(is_to_do).map(|change| change.step).max();
    newest.map(|step| turn_of(course, step)).ok_or(UndoError::Nothing("no turn is left to take back".into()))
}

/// Lists each path that a step has found absent and left absent, with that step.
fn made_and_removed(changes: &[Change]) -> HashSet<(Id, &Path)> {
    // For each, whether it was absent at first, and whether it is at last.
    let mut absent: BTreeMap<(Id, &Path), [bool; 2]> = BTreeMap::new();
    for change in changes {
        if let Changed::Path { path, before, after } = &change.what {
            let [_, at_last] = absent.entry((change.step, path.path())).or_insert([before.is_none(); 2]);
            *at_last = after.is_none();
        }
    }
    absent.into_iter().filter(|(_, absent)| *absent == [true, true]).map(|(place, _)| place).collect()
}

/// Adds the refs to advise on, and takes out of the task what would move a commit or a ref.
fn finish(caller: &Caller, mut task: Task) -> Task {
    let repos = Notes::of(&caller.state, task.log.workspace()).map(|notes| notes.repos).unwrap_or_default();
    task.moved_refs = course::moved_refs(task.changes.iter());
    // Moving one back that others have moved since would drop their commits.
    task.moved_refs.retain(|moved| {
        repos.iter().any(|repo| repo.root == moved.repository && repo.refs.get(&moved.name) == moved.after.as_ref())
    });
    leave_git_its_own(&mut task.changes);
    task
}

/// In a git directory only what is gone comes back, and what people write there. One that went whole comes back whole.
pub(super) fn leave_git_its_own(changes: &mut Vec<Change>) {
    let git_dir = |path: &Path| path.ancestors().skip(1).find(|dir| dir.ends_with(".git")).map(PathBuf::from);
    let has_gone = |change: &&Change| matches!(&change.what, Changed::Path { path, before: Some(_), after: None } if path.path().ends_with(".git/HEAD"));
    let gone: HashSet<PathBuf> =
        changes.iter().filter(has_gone).filter_map(|change| git_dir(change.what.path())).collect();
    changes.retain_mut(|change| {
        let Changed::Path { path, before, after } = &mut change.what else { return true };
        let Some(dir) = git_dir(path.path()) else { return true };
        if gone.contains(&dir) {
            // A new repository in its place makes way.
            *after = crate::log::not_seen();
            return true;
        }
        HANDWRITTEN_IN_GIT_DIR.iter().any(|name| path.path().starts_with(dir.join(name)))
            || (before.is_some() && on_disk(path.path()).is_none())
    });
}
