//! `askfirst undo`: finds what its options name. [`super::way_back`] does the rest.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::CliResult;
use super::args::UndoOptions;
use super::runs::{heading, named_or_newest};
use super::way_back::{self, MOST_LISTED, UndoMode};
use crate::caller::Caller;
use crate::history::find::{self, SnapshotOrStep};
use crate::log::{Log, Run, Snapshot, SnapshotHeader, Step, UndoRequest};
use crate::text::units::Time;
use crate::text::{count, escape, escape_path, shorten};
use crate::undo::of_snapshots::{self, Choice};
use crate::undo::{self, Unfinished};

/// A bare undo names this many steps whose losses it leaves.
const MOST_STEPS_NAMED: usize = 5;

/// Takes back what `options` name. With none, it finishes a restore that was cut short, or else undoes the newest loss.
pub fn undo(caller: &Caller, options: &UndoOptions) -> CliResult {
    let mode = if options.dry_run { UndoMode::OnlyShow } else { UndoMode::CarryOut };
    let workspace = find::workspace_here(caller);
    let status = if let Some(id) = &options.id {
        match find::snapshot_or_step(caller, id)? {
            Some(SnapshotOrStep::Snapshot(unread)) => {
                put_back(caller, Vec::from_iter(unread.read()?.zip(Some(unread.log))), &[], mode)?
            }
            Some(SnapshotOrStep::Step(step, log)) => take_back_step(caller, &step, &log, false, mode)?,
            None => return Err(format!(
                "no single snapshot or step has the id {id}; `askfirst history` and `askfirst snapshot list` show them"
            )
            .into()),
        }
    } else if let Some(id) = &options.to {
        let (step, log) = step_named(caller, id)?;
        take_back_step(caller, &step, &log, true, mode)?
    } else if options.turn {
        let (request, run) = undo::request_for_turn(caller)?;
        rewind(caller, &run, request, mode)?
    } else if let Some(id) = &options.run {
        let run = named_or_newest(caller, id.as_deref())?;
        rewind(caller, &run, if options.all { UndoRequest::All(run.id()) } else { UndoRequest::Run(run.id()) }, mode)?
    } else if let Some(time) = options.since {
        put_back_choice(caller, &workspace, of_snapshots::since(caller, &workspace, time)?, time, mode)?
    } else if let Some(unfinished) = Unfinished::all(caller, &workspace)?.into_iter().next() {
        name_newer_losses(caller, &workspace, unfinished.step.id.time());
        way_back::finish(caller, unfinished, mode)?
    } else {
        let choice = of_snapshots::newest(caller, &workspace)?;
        let time = choice.chosen.first().map_or(Time(UNIX_EPOCH), |(snapshot, _)| snapshot.header.id.time());
        put_back_choice(caller, &workspace, choice, time, mode)?
    };
    if let Some(unfinished) = Unfinished::all(caller, &workspace)?.first() {
        println!("A restore was cut short {} ago. To finish it: askfirst undo", unfinished.step.id.time().age());
    }
    Ok(status)
}

fn step_named(caller: &Caller, id: &str) -> Result<(Step, Log), Box<dyn Error>> {
    Ok(find::step(caller, id)?.ok_or(format!("no single step has the id {id}; `askfirst history` shows them"))?)
}

fn take_back_step(caller: &Caller, step: &Step, log: &Log, and_later: bool, mode: UndoMode) -> CliResult {
    let request = if and_later { UndoRequest::To(step.id) } else { UndoRequest::Step(step.id) };
    way_back::go(caller, log.workspace(), &request, mode, || {
        let (age, what) =
            (step.id.time().age(), if step.command.is_empty() { "changes between steps" } else { &step.command });
        let start = if and_later { "Back to before step" } else { "Step" };
        println!("{start} {}, {age} ago: {}", step.id.short(), escape(&shorten(what, 200)));
        undo::task_for_step(caller, step, log, and_later)
    })
}

/// Takes back what `request` names of `run`.
fn rewind(caller: &Caller, run: &Run, request: UndoRequest, mode: UndoMode) -> CliResult {
    way_back::go(caller, run.workspace(), &request, mode, || {
        let task = undo::task_for_run(caller, run, request.clone())?;
        let is_newest = find::runs_here(caller)?.next().is_some_and(|newest| newest.id() == run.id());
        match &task.prompt {
            Some(prompt) if is_newest => println!("Back to before: {}", escape(prompt)),
            Some(prompt) => println!("{}\nBack to before: {}", heading(run), escape(prompt)),
            None => println!("{}", heading(run)),
        }
        Ok(task)
    })
}

/// Names the losses since `time`, which finishing an older restore leaves as they are.
fn name_newer_losses(caller: &Caller, workspace: &Path, time: Time) {
    for (snapshot, _) in
        of_snapshots::since(caller, workspace, time).unwrap_or_default().chosen.iter().take(MOST_LISTED)
    {
        let SnapshotHeader { id, command, .. } = &snapshot.header;
        println!("Newer, and not undone: {}\n  To undo it: askfirst undo {id}", escape(&shorten(command, 100)));
    }
}

/// Names what `choice` leaves out of the losses since `time`, and restores the rest.
fn put_back_choice(caller: &Caller, workspace: &Path, choice: Choice, time: Time, mode: UndoMode) -> CliResult {
    for step in undo::losses_beside(caller, time, &choice.chosen).unwrap_or_default().iter().take(MOST_STEPS_NAMED) {
        let command = escape(&shorten(&step.command, 100));
        println!(
            "Left out, since it has no snapshot: {command}\n  To take that step back: askfirst undo {}",
            step.id.short()
        );
    }
    for SnapshotHeader { id, command, .. } in choice.unconfirmed.iter().take(MOST_LISTED) {
        let command = escape(&shorten(command, 100));
        println!("Left out, since it is not known to have run: {command}\n  If it did: askfirst undo {id}");
    }
    if let Some(newest) = choice.own_work.first() {
        println!("Left out: {} of files that a script wrote and removed.", count(choice.own_work.len(), "snapshot"));
        println!("  The newest: askfirst undo {newest}");
    }
    if choice.chosen.is_empty() {
        let place = escape_path(workspace);
        return Err(format!("there is nothing to undo in {place}; `askfirst history` shows a run's steps, and `askfirst snapshot list` every snapshot").into());
    }
    put_back(caller, choice.chosen, &[], mode)
}

/// Restores `snapshots`, which are given newest first: all of them, or what they have at or below `paths`.
pub fn put_back(caller: &Caller, mut snapshots: Vec<(Snapshot, Log)>, paths: &[PathBuf], mode: UndoMode) -> CliResult {
    let workspace = snapshots.first().ok_or("that snapshot has nothing to restore")?.0.header.workspace.clone();
    let request = of_snapshots::request(&snapshots, paths);
    way_back::go(caller, workspace.path(), &request, mode, || {
        for (place, (snapshot, _)) in snapshots.iter_mut().enumerate() {
            if of_snapshots::spare_later_work(caller, snapshot)? {
                println!(
                    "HEAD has moved since snapshot {}, so only its unsaved content comes back.",
                    snapshot.header.id
                );
            }
            let SnapshotHeader { id, command, .. } = &snapshot.header;
            if place < MOST_LISTED {
                println!("Snapshot {id}, {} ago: {}", id.time().age(), escape(&shorten(command, 200)));
            }
        }
        of_snapshots::task(caller, snapshots, paths)
    })
}
