//! What every form of `undo` and `restore` shares: plan it, show it, carry it out, and say what has come of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::CliResult;
use crate::caller::Caller;
use crate::database;
use crate::log::{Changed, UndoRequest};
use crate::report::Style;
use crate::report::gaps::{count_paths, name_in};
use crate::text::escape;
use crate::undo::planner::LeftAlone;
use crate::undo::wording::plan::{self, PlanVerb};
use crate::undo::{InGit, Task, Undo, UndoError, UndoReport, Unfinished};

/// Without `--dry-run`, a list has at most this many lines.
pub const MOST_LISTED: usize = 40;
/// The exit status when something was left alone, or may have been.
const INCOMPLETE: u8 = 1;

/// Says whether an undo is carried out.
#[derive(Clone, Copy, PartialEq)]
pub enum UndoMode {
    CarryOut,
    OnlyShow,
}

impl UndoMode {
    fn most_listed(self) -> usize {
        if self == Self::OnlyShow { usize::MAX } else { MOST_LISTED }
    }
}

/// Does what `request` asks for in `workspace`. If an earlier try was cut short, it finishes that, with no new task.
pub fn go(
    caller: &Caller,
    workspace: &Path,
    request: &UndoRequest,
    mode: UndoMode,
    make_task: impl FnOnce() -> Result<Task, UndoError>,
) -> CliResult {
    if let Some(unfinished) =
        Unfinished::all(caller, workspace)?.into_iter().find(|unfinished| unfinished.request() == Some(request))
    {
        return finish(caller, unfinished, mode);
    }
    let undo = make_task()?.plan(caller)?;
    let (left, doubts) = (undo.plan.left.clone(), undo.task.doubts.clone());
    let not_covered = undo.task.not_covered.clone();
    let commands = plan::commands_for_git(caller, &undo);
    let is_complete = left.is_empty() && doubts.is_empty();
    let done = match request {
        UndoRequest::Snapshots { .. } | UndoRequest::Paths { .. } => restore(caller, undo, mode)?,
        _ => rewind(undo, mode, is_complete)?,
    };
    print_left(caller, &left, workspace, mode);
    for doubt in doubts.into_iter().chain(not_covered) {
        println!("{}", Style::for_stdout(caller).warn(&escape(&doubt)));
    }
    if !commands.is_empty() {
        println!("Commits and refs stay as they are. To move them back too:");
        print_indented(commands);
    }
    status_of(caller, done, workspace, is_complete)
}

/// Finishes an undo that was cut short.
pub fn finish(caller: &Caller, unfinished: Unfinished, mode: UndoMode) -> CliResult {
    println!("Finishing the restore that was cut short {} ago.", unfinished.step.id.time().age());
    if mode == UndoMode::OnlyShow {
        print_restored(caller, &unfinished.actions()?, &[], mode);
        return Ok(0);
    }
    let workspace = unfinished.workspace().to_owned();
    let left = unfinished.step.undo().map(|undo| undo.left.clone()).unwrap_or_default();
    let done = unfinished.finish(caller)?;
    print_done(caller, &done);
    print_indented(plan::at_most(
        MOST_LISTED,
        left.iter().map(|path| format!("left alone {}", name_in(&workspace, path.path()))),
    ));
    status_of(caller, Some(done), &workspace, left.is_empty())
}

fn status_of(caller: &Caller, done: Option<UndoReport>, workspace: &Path, is_complete: bool) -> CliResult {
    let (left, failure) = done.map(|done| (done.left, done.failure)).unwrap_or_default();
    print_left(caller, &left, workspace, UndoMode::CarryOut);
    match failure {
        Some(cause) => Err(format!("{cause}; once that is put right, `askfirst undo` finishes the restore").into()),
        None => Ok(if is_complete && left.is_empty() { 0 } else { INCOMPLETE }),
    }
}

/// Puts content back, and lists it afterwards.
fn restore(caller: &Caller, undo: Undo, mode: UndoMode) -> Result<Option<UndoReport>, UndoError> {
    if undo.is_idle() && undo.plan.left.is_empty() {
        match undo.task.request {
            UndoRequest::Paths { .. } if undo.task.changes.is_empty() => {}
            UndoRequest::Paths { .. } => println!("  That is what is there already."),
            _ => println!("  Its files are all in place already. `askfirst snapshot list` shows older snapshots."),
        }
    }
    if undo.is_idle() || mode == UndoMode::OnlyShow {
        print_restored(caller, &undo.plan.actions, &undo.in_git, mode);
        return Ok(None);
    }
    let done = undo.carry_out()?;
    print_done(caller, &done);
    Ok(Some(done))
}

/// Shows the plan for taking steps back, and then carries that out.
fn rewind(undo: Undo, mode: UndoMode, is_complete: bool) -> Result<Option<UndoReport>, UndoError> {
    print_indented(plan::lines(&undo, mode.most_listed()));
    if undo.is_idle() && is_complete {
        println!("There is nothing to put back.");
    }
    if mode == UndoMode::OnlyShow || (undo.is_idle() && undo.task.steps.is_empty()) {
        return Ok(None);
    }
    // Even if nothing is to be written, the steps count as taken back from now on.
    let is_idle = undo.is_idle();
    let done = undo.carry_out()?;
    let named = plan::named_actions(&done.actions);
    let (removed, restored): (Vec<_>, Vec<_>) = named.iter().partition(|(verb, _)| *verb == PlanVerb::Remove);
    let [removed_paths, restored] =
        [&removed, &restored].map(|actions| count_paths(actions.iter().map(|(_, action)| action.path())));
    let has_database = named.iter().any(|(_, action)| database::is_name(action.path()));
    let removed = if has_database && !removed.is_empty() { removed_paths } else { removed.len().to_string() };
    let word = if is_complete && done.left.is_empty() && done.failure.is_none() { "Done" } else { "Only in part" };
    if !is_idle {
        println!("{word}: {restored} restored, {removed} removed.");
    }
    if let Some(id) = done.kept {
        println!("All that it replaced is kept. To take the rewind back: askfirst undo {id}");
    }
    Ok(Some(done))
}

fn print_done(caller: &Caller, done: &UndoReport) {
    print_restored(caller, &done.actions, &done.in_git, UndoMode::CarryOut);
    if let Some(id) = done.kept {
        println!("Whatever was in the way is kept. To get it back: askfirst undo {id}");
    }
}

fn print_restored(caller: &Caller, actions: &[Changed], in_git: &[InGit], mode: UndoMode) {
    let [restore, remove, move_back] = match mode {
        UndoMode::CarryOut => ["restored", "removed ", "moved   "],
        UndoMode::OnlyShow => ["would restore", "would remove ", "would move   "],
    };
    let here = caller.dir.as_deref().unwrap_or(Path::new(""));
    let line = |(verb, action): (PlanVerb, &Changed)| {
        let verb = match verb {
            PlanVerb::Restore => restore,
            PlanVerb::Remove => remove,
            PlanVerb::MoveBack => move_back,
        };
        format!("{verb} {}", plan::name_of_action(action, here))
    };
    print_indented(plan::at_most(mode.most_listed(), plan::named_actions(actions).into_iter().map(line)));
    print_indented(plan::at_most(
        mode.most_listed(),
        in_git.iter().map(|what| format!("{restore} {}", escape(&what.text))),
    ));
}

fn print_left(caller: &Caller, left: &BTreeMap<PathBuf, LeftAlone>, workspace: &Path, mode: UndoMode) {
    if !left.is_empty() {
        println!("{}", Style::for_stdout(caller).warn("Left alone:"));
        print_indented(plan::left_alone(caller, left, workspace, mode.most_listed()));
    }
}

fn print_indented(lines: Vec<String>) {
    for line in lines {
        println!("  {line}");
    }
}
