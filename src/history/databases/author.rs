//! Says whose step it is that a database has changed. A server does not tell who has written, so this goes by the time.

use super::{Databases, Moment};
use crate::failure::Result;
use crate::history::transcript::{self, Unreported};
use crate::log::{Author, Change, Changed, Entry, Id, Notes, Run, Step, StepKind};

/// Who has made a change.
pub(super) enum Writer {
    /// This step of this run.
    Step(Id, Id),
    /// The agent of this run, or somebody else.
    Unknown(Id),
    Other,
}

impl Writer {
    /// Returns the run whose work the change counts as.
    pub fn run(&self) -> Option<Id> {
        match self {
            Self::Step(_, run) | Self::Unknown(run) => Some(*run),
            Self::Other => None,
        }
    }
}

impl Databases<'_> {
    /// Returns who has made the changes since the last look.
    pub(super) fn author(&self, moment: Moment) -> Writer {
        if let (Moment::EndOf(step), Some(run)) = (moment, self.log.run()) {
            return Writer::Step(step, run.id());
        }
        let visitors = self.seen.visitors.iter().rev();
        if let Some(writer) = visitors.clone().find_map(|visitor| Some(Writer::Step(visitor.step?, visitor.run))) {
            return writer;
        }
        let (steps, background) = Notes::of(&self.caller.state, self.log.workspace())
            .map(|notes| (notes.open_steps, notes.background))
            .unwrap_or_default();
        for (step, _) in steps.iter().rev().filter(|(step, _)| step.is_found_by_checkpoints()) {
            match (step.run, step.tool_call().and_then(transcript::end_of)) {
                (Some(run), None) => return Writer::Step(step.id, run),
                (Some(run), Some(Unreported::Interrupted(_))) => return Writer::Unknown(run),
                (None, _) | (_, Some(Unreported::Denied)) => {}
            }
        }
        let mut left_running = visitors.map(|visitor| visitor.run).chain(background.iter().rev().map(|(_, run)| *run));
        left_running.next().map_or(Writer::Other, Writer::Unknown)
    }

    /// Logs that `writer` has made the change `what`.
    pub(super) fn log_change(&self, writer: &Writer, what: Changed) -> Result<()> {
        // A run that has been purged has no log.
        let log = writer.run().and_then(|run| Run::get(&self.caller.state, &run.to_string())).map(|run| run.log);
        let between = match (writer, &log) {
            (Writer::Step(step, _), Some(log)) => {
                return log.append([Change { step: *step, time: Id::next(), what }.into_entry()]);
            }
            (Writer::Unknown(run), Some(_)) => Step::new(StepKind::Between, Author::Unknown, Some(*run), String::new()),
            _ => Step::new(StepKind::Between, Author::Other, None, String::new()),
        };
        let step = between.id;
        let entries =
            [Entry::Began(between.into()), Change { step, time: Id::next(), what }.into_entry(), Entry::end(step)];
        log.as_ref().unwrap_or(&self.log).append(entries)
    }
}
