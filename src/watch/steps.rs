//! The timeline of one run as the screen shows it, and the undo of one of its steps.

use crate::caller::Caller;
use crate::failure::Result;
use crate::history::find;
use crate::log::{Log, Run, Step};
use crate::undo::course::Course;
use crate::undo::timeline::Timeline;
use crate::undo::wording::plan;
use crate::undo::wording::story::{self, RowKind};
use crate::undo::{self, Undo, UndoError};

/// The lines of the files are counted for this many steps.
const MOST_STEPS_COUNTED: usize = 50;
const COLUMNS: usize = 77;
const MOST_PLANNED: usize = 1000;

/// The rows of a run's story. The cursor is on a step, and stays on that when others come.
pub struct StepList {
    pub run: Run,
    pub rows: Vec<(String, Option<(Step, Log)>)>,
    pub cursor: Option<usize>,
    /// How long the logs were when they were last read.
    lengths: Vec<u64>,
}

/// An undo whose plan the person is reading.
pub struct Proposal {
    step: Step,
    log: Log,
    pub and_later: bool,
    pub text: String,
}

impl StepList {
    /// Reads the story of `run`, with the latest changes to its files.
    pub fn open(caller: &Caller, run: Run) -> Result<Self> {
        let course = Course::read(caller, &run)?;
        let mut list = Self { run, rows: Vec::new(), cursor: None, lengths: Vec::new() };
        list.show(caller, course)?;
        Ok(list)
    }

    /// Reads it again, if a log has grown or there are `new_records` in the journal.
    pub fn refresh(&mut self, caller: &Caller, new_records: bool) -> Result<()> {
        let lengths = find::logs_since(caller, &self.run)?
            .iter()
            .map(|log| log.path.metadata().map_or(0, |found| found.len()))
            .collect();
        if new_records || lengths != self.lengths {
            self.lengths = lengths;
            self.show(caller, Course::as_logged(caller, &self.run)?)?;
        }
        Ok(())
    }

    fn show(&mut self, caller: &Caller, course: Course) -> Result<()> {
        let chosen = self.step().map(|(step, _)| step.id);
        let mut timeline = Timeline::of(caller, course)?;
        timeline.count_lines(caller, MOST_STEPS_COUNTED)?;
        self.rows.clear();
        for row in story::rows(&timeline, COLUMNS) {
            let step =
                if let RowKind::Step(told) = row.kind { Some((told.step.clone(), told.log.clone())) } else { None };
            self.rows.push((row.text, step));
        }
        let same =
            self.rows.iter().position(|(_, step)| step.as_ref().is_some_and(|(step, _)| Some(step.id) == chosen));
        self.cursor = same.or_else(|| self.rows.iter().position(|(_, step)| step.is_some()));
        Ok(())
    }

    /// Returns the step under the cursor.
    pub fn step(&self) -> Option<&(Step, Log)> {
        self.rows.get(self.cursor?)?.1.as_ref()
    }

    /// Moves the cursor down by this many `steps`.
    pub fn move_by(&mut self, steps: isize) {
        let places = Vec::from_iter((0..self.rows.len()).filter(|place| self.rows[*place].1.is_some()));
        let now = places.iter().position(|place| Some(*place) == self.cursor).unwrap_or(0);
        self.cursor = places.get(now.saturating_add_signed(steps)).or(places.last()).copied();
    }
}

fn text_of(caller: &Caller, undo: &Undo) -> String {
    let workspace = undo.task.log.workspace();
    let mut lines = plan::lines(undo, MOST_PLANNED);
    if undo.is_idle() {
        lines.push("There is nothing to put back.".into());
    }
    lines.extend(
        plan::left_alone(caller, &undo.plan.left, workspace, MOST_PLANNED)
            .into_iter()
            .map(|line| format!("Left alone: {line}")),
    );
    lines.extend(undo.task.doubts.iter().chain(&undo.task.not_covered).cloned());
    lines.extend(plan::commands_for_git(caller, undo).into_iter().map(|line| format!("Stays, unless you run: {line}")));
    lines.join("\n")
}

impl Proposal {
    /// Plans to take back `step`, which is in `log`. With `and_later`, the agent's later steps go too.
    pub fn new(caller: &Caller, (step, log): (Step, Log), and_later: bool) -> Result<Self, UndoError> {
        let text = text_of(caller, &undo::task_for_step(caller, &step, &log, and_later)?.plan(caller)?);
        Ok(Self { step, log, and_later, text })
    }

    /// Carries it out if the plan is still the one that was shown, and says how that went.
    pub fn carry_out(&self, caller: &Caller) -> Result<String, UndoError> {
        let undo = undo::task_for_step(caller, &self.step, &self.log, self.and_later)?.plan(caller)?;
        if text_of(caller, &undo) != self.text {
            return Ok("The files have changed since that plan, so nothing was taken back.".into());
        }
        if undo.is_idle() {
            return Ok("Nothing was taken back.".into());
        }
        let is_complete = undo.plan.left.is_empty() && undo.task.doubts.is_empty();
        let done = undo.carry_out()?;
        let how = if is_complete && done.left.is_empty() { "Taken back" } else { "Taken back only in part" };
        Ok(done.failure.unwrap_or(format!("{how}. That is a step too: {}", done.step.short())))
    }
}
