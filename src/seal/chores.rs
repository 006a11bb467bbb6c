//! What a supervisor does while no call waits for it: it ends the changes that have come to rest, and then their steps.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::ledger::{OpenChange, REST};
use super::supervisor::Shared;
use super::{databases, lock, sqlite};
use crate::caller::Caller;
use crate::facts::{files, policy_files};
use crate::history::calls::{Means, Message, Response};
use crate::history::databases::Moment;
use crate::history::{checkpoint, usage};
use crate::log::{AtPath, Data, Version, Why, not_seen};
use crate::store::{MOST_WHOLE, Taking};
use crate::sys::disk::{self, OpenFor};
use crate::sys::{paths, proc};

const TICK: Duration = Duration::from_millis(50);
/// Of the files that come to rest at once, this many get a copy. The next checkpoint stores the others.
const MOST_COPIED: usize = 500;
/// The changes are ended this many at a time, so that no call waits long for the ledger.
const AT_ONCE: usize = 100;
/// What has been added to the store is counted when nothing has been for one such pause, or after ten.
const PAUSE: Duration = Duration::from_secs(1);
const MOST_PAUSES: u32 = 10;

/// Which changes to end.
#[derive(Clone, Copy, PartialEq)]
pub enum Haste {
    /// Those that no call has touched for a while.
    None,
    /// Also those of the steps that are over.
    StepIsOver,
    /// All but those whose file is still being written.
    LogIsNeeded,
    /// All, since no sealed process is left.
    RunIsOver,
}

/// Does the chores for as long as the supervisor lives. It sleeps while there are none.
pub fn go_on(shared: &Shared) {
    let caller = Caller::current();
    loop {
        let is_idle = |ledger: &mut super::ledger::Ledger| {
            ledger.changes.is_empty()
                && ledger.git_step.is_none()
                && ledger.steps.open.values().all(|open| open.is_call())
        };
        drop(shared.work_to_do.wait_while(lock(&shared.ledger), is_idle).unwrap_or_else(PoisonError::into_inner));
        std::thread::sleep(TICK);
        // A bug here must not end the chores.
        let _ = crate::failure::contain(|| {
            settle(shared, &caller, Haste::None);
            Ok(())
        });
    }
}

/// Counts what the store gains, and has it tidied and pruned when that is due.
pub fn look_after_store(shared: &Shared) {
    let mut pauses = 0;
    loop {
        let before = shared.added_bytes.load(Ordering::Relaxed);
        std::thread::sleep(PAUSE);
        pauses = if before == 0 { 0 } else { pauses + 1 };
        if before > 0 && (before == shared.added_bytes.load(Ordering::Relaxed) || pauses >= MOST_PAUSES) {
            count_added(shared);
        }
    }
}

pub fn count_added(shared: &Shared) {
    let caller = Caller::current();
    usage::add_and_wait(
        &caller,
        shared.added_bytes.swap(0, Ordering::Relaxed),
        &policy_files::without_project(&caller).limits(),
    );
}

/// Does what a process of the run asks for.
pub fn respond(shared: &Shared, caller: &Caller, message: Message) -> Response {
    let mut ledger = lock(&shared.ledger);
    let haste = match message {
        Message::Begin { call, command, means } => {
            let is_edit = matches!(means, Means::Edit(_));
            let step = ledger.steps.begin_call(call, command, means);
            drop(ledger);
            if !is_edit {
                databases::begin(shared, caller, step);
            }
            return Response { step: Some(step), ..Response::default() };
        }
        Message::Join { step, snapshot } => {
            ledger.steps.open.entry(step).and_modify(|open| open.snapshot = Some(snapshot));
            return Response::default();
        }
        Message::End(call) => {
            ledger.steps.end_calls(|open| open.is_same(&call));
            Haste::StepIsOver
        }
        Message::EndOfTurn { session } => {
            ledger.steps.end_calls(|open| open.session == session);
            ledger.steps.is_between_turns = true;
            Haste::LogIsNeeded
        }
        Message::NewTurn => {
            ledger.steps.begin_turn();
            let has_open_files = !ledger.changes.is_empty();
            drop(ledger);
            if has_open_files {
                sqlite::carry_over(shared, policy_files::without_project(caller).limits().checkpoint_size.0);
            }
            return Response::default();
        }
        Message::Settle => Haste::LogIsNeeded,
    };
    drop(ledger);
    settle(shared, caller, haste);
    let mut deleted =
        if haste == Haste::StepIsOver { std::mem::take(&mut *lock(&shared.deleted)) } else { Default::default() };
    // A call that has failed, or a file that has been written anew, is no news.
    let named = deleted.paths.len();
    deleted.paths.retain(|path| matches!(files::metadata(path.path()), Ok(None)));
    deleted.count = if deleted.paths.is_empty() { 0 } else { deleted.count - (named - deleted.paths.len()) };
    Response { step: None, deleted }
}

/// Logs the ends of the changes that `haste` picks, then what git has done, and then the ends of the steps.
pub fn settle(shared: &Shared, caller: &Caller, haste: Haste) {
    let _one_at_a_time = lock(&shared.settling);
    let in_kernel = if haste == Haste::RunIsOver { Vec::new() } else { lock(&shared.turns).paths_in_use() };
    let mut ledger = lock(&shared.ledger);
    ledger.steps.end_commands(haste == Haste::RunIsOver);
    let is_over = |step| ledger.steps.open.get(&step).is_none_or(|open| open.is_over());
    let is_due = |step, touched: Instant| {
        touched.elapsed() > REST || (haste != Haste::None && (haste != Haste::StepIsOver || is_over(step)))
    };
    let due = ledger.changes.values().filter(|change| is_due(change.before.step, change.touched));
    let due = due.filter(|change| !in_kernel.iter().any(|path| change.before.path.path().starts_with(path)));
    let due = Vec::from_iter(due.map(|change| (change.clone(), is_over(change.before.step))));
    let visiting = ledger.steps.open.values().filter(|open| open.visits_databases && open.is_over());
    let visiting = Vec::from_iter(visiting.map(|open| open.step.id));
    let git_step = ledger.git_step.filter(|(step, touched)| is_due(*step, *touched));
    drop(ledger);

    let mut at_rest = Vec::new();
    let mut held_by_run = None;
    for (change, is_over) in due {
        let path = change.before.path.path();
        let is_held = match is_being_written(shared, &change) {
            _ if haste == Haste::RunIsOver => false,
            Some(is_open) if !is_open || !is_over => is_open,
            None if !is_over => true,
            // What a process outside the run goes on to write is not this step's.
            _ => {
                change.is_held_by_run
                    || held_by_run.get_or_insert_with(files_held_by_run).iter().any(|held| held == path)
            }
        };
        if !is_held {
            at_rest.push(change);
        } else if is_over {
            lock(&shared.ledger).changes.entry(change.before.path).and_modify(|open| open.is_held_by_run = true);
        }
    }
    end_changes(shared, at_rest);
    if let Some((step, _)) = git_step {
        let mut ledger = lock(&shared.ledger);
        let (log, is_logged) = (ledger.log.clone(), ledger.add(step, []).is_ok());
        drop(ledger);
        // If this fails, the next checkpoint takes git's changes for somebody else's.
        let _ = is_logged && checkpoint::catch_up_with_git(caller, &log, Some(step)).is_ok();
        lock(&shared.ledger).git_step.take_if(|latest| Some(*latest) == git_step);
    }
    for &step in &visiting {
        databases::look(shared, caller, Moment::EndOf(step));
        lock(&shared.ledger).steps.open.entry(step).and_modify(|open| open.visits_databases = false);
    }
    if visiting.is_empty() && matches!(haste, Haste::LogIsNeeded | Haste::RunIsOver) {
        databases::look(shared, caller, Moment::BetweenSteps);
    }
    lock(&shared.ledger).end_steps();
}

/// Whether the file of `change` is open for writing. `None` if the system does not tell.
fn is_being_written(shared: &Shared, change: &OpenChange) -> Option<bool> {
    let path = paths::short(change.before.path.path()).ok()?;
    if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Some(false);
    }
    // No call for the file is let go meanwhile. It could fail at the lease by which we ask.
    let ledger = lock(&shared.ledger);
    let is_touched = ledger.changes.get(&change.before.path).is_none_or(|open| open.touched != change.touched);
    if is_touched { Some(true) } else { disk::is_open(&path, OpenFor::Writing) }
}

fn files_held_by_run() -> Vec<PathBuf> {
    let is_of_run = |process: u32| proc::ancestors(process).any(|ancestor| ancestor.pid == std::process::id());
    let mut by_process = std::collections::HashMap::new();
    let open = proc::open_for_writing().into_iter();
    open.filter(|(_, process)| *by_process.entry(*process).or_insert_with(|| is_of_run(*process)))
        .map(|(path, _)| path)
        .collect()
}

/// Logs what has become of `changes`.
pub fn end_changes(shared: &Shared, changes: Vec<OpenChange>) {
    let mut copies_left = MOST_COPIED;
    for some in changes.chunks(AT_ONCE) {
        let mut ended = Vec::new();
        for change in some {
            let (after, metadata) = match files::metadata(change.before.path.path()) {
                Ok(metadata) => (outcome(shared, change, metadata.as_ref(), &mut copies_left), metadata),
                Err(_) => (not_seen(), None),
            };
            ended.push((change.clone(), after, metadata));
        }
        lock(&shared.ledger).end(ended);
    }
}

fn outcome(shared: &Shared, change: &OpenChange, metadata: Option<&Metadata>, copies_left: &mut usize) -> AtPath {
    let path: &Path = change.before.path.path();
    if change.is_void(metadata) {
        // If this fails, the link is gone.
        let _ = change.key().map(|key| shared.batch.detach(key));
        return change.before.version.clone();
    }
    if let Some(after) = change.overtaken(metadata) {
        return after;
    }
    let metadata = metadata?;
    let copy = || {
        if !change.wants_copy || metadata.len() > MOST_WHOLE || *copies_left == 0 || !paths::is_readable(path) {
            return Ok(Data::NotKept(Why::NotNeeded));
        }
        *copies_left -= 1;
        shared.added_bytes.fetch_add(metadata.len(), Ordering::Relaxed);
        Ok(shared
            .batch
            .add(path, metadata, Taking::Copy, &mut || {})
            .map_or(Data::NotKept(Why::NotNeeded), Data::Stored))
    };
    Version::at(path, metadata, copy).unwrap_or_else(|_| not_seen())
}
