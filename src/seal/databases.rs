//! Has the project's local databases looked at before and after each step that may change them.
//!
//! That is every tool call but an edit. With no hook, it is each command that connects to one, or starts docker or podman.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::lock;
use super::supervisor::{Calling, Shared, Worker};
use crate::caller::Caller;
use crate::database::Visitor;
use crate::failure::{self, Result};
use crate::history::databases::{Databases, Moment};
use crate::log::{Author, Id};
use crate::sys::proc::Mark;
use crate::trace;

/// Does `work` on the databases, if there are any. No failure here stops a call.
fn with_databases(shared: &Shared, caller: &Caller, work: impl FnOnce(&mut Databases) -> Result<()>) {
    let log = lock(&shared.ledger).log.clone();
    let open_and_work = || {
        let Some(mut databases) = Databases::open(caller, &log, None)? else { return Ok(()) };
        work(&mut databases)?;
        shared.added_bytes.fetch_add(databases.close()?, Ordering::Relaxed);
        Ok(())
    };
    trace::or_note("a look at the databases", failure::contain(open_and_work));
}

/// Logs what has changed in them.
pub fn look(shared: &Shared, caller: &Caller, moment: Moment) {
    with_databases(shared, caller, |databases| databases.look(moment));
}

/// Logs what has changed so far. What changes from now until the end of `step` is its work.
pub fn begin(shared: &Shared, caller: &Caller, step: Id) {
    with_databases(shared, caller, |databases| {
        databases.look(Moment::BetweenSteps)?;
        let mut ledger = lock(&shared.ledger);
        ledger.add(step, []).map_err(failure::Failure::state)?;
        if let (Some(open), Some(process)) = (ledger.steps.open.get_mut(&step), Mark::of(std::process::id()))
            && let (Some(run), false) = (open.step.run, open.visits_databases)
        {
            open.visits_databases = true;
            databases.seen.visitors.push(Visitor { run, step: Some(step), process });
        }
        Ok(())
    });
}

/// Notes that the calling process is about to use one of them.
pub fn note_visit(worker: &mut Worker, calling: &Calling) {
    let (shared, caller) = (worker.shared, worker.caller);
    let mut command = lock(&calling.process.command);
    if worker.project().servers().is_empty() || !command.visitors.insert(calling.process.id) {
        return;
    }
    let (mut ledger, author) = (lock(&shared.ledger), command.author);
    let step = ledger.steps.of(&mut command, Path::new(""));
    let (is_to_begin, run) = (ledger.steps.may_own_databases(step, &command), ledger.log.run());
    drop((ledger, command));
    worker.step_aside();
    if is_to_begin {
        begin(shared, caller, step);
    }
    // It may outlive its step, as a server does.
    if let (Some(run), Some(process), Author::Agent) = (run, Mark::of(calling.process.id), author) {
        with_databases(shared, caller, |databases| {
            databases.seen.visitors.push(Visitor { run: run.id(), step: None, process });
            Ok(())
        });
    }
    shared.work_to_do.notify_one();
}
