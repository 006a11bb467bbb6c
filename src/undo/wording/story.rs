//! Words a timeline: each prompt, and below it its steps with their files.

use std::path::Path;

use super::plan;
use crate::database::TableChange;
use crate::log::{Author, Id, StepKind};
use crate::report::gaps::name_in;
use crate::text::{count, escape, fit, fit_end, name_of};
use crate::undo::file_diff::FileDiff;
use crate::undo::timeline::{Happening, MOST_COUNTED, Timeline, TimelineStep};

/// What stands before the files of a step.
const INDENT: &str = "          ";

/// One line of the story.
pub struct StoryRow<'a> {
    pub text: String,
    pub kind: RowKind<'a>,
}

/// What a row is about.
#[derive(Clone, Copy)]
pub enum RowKind<'a> {
    Prompt,
    Step(&'a TimelineStep),
    /// Something that the step above it has changed.
    Detail,
    Refusal,
}

/// Tells `timeline`, newest first, in rows that fit `columns`.
pub fn rows(timeline: &Timeline, columns: usize) -> Vec<StoryRow<'_>> {
    let mut rows = Vec::new();
    let mut moments = timeline.moments.iter().peekable();
    let turns = timeline.prompts.iter().rev().map(|(time, text)| (Some(*time), text.as_str()));
    for (turn, prompt) in turns.chain([(None, "(before the first prompt)")]) {
        if turn.is_some() || (moments.peek().is_some() && !rows.is_empty()) {
            let age = turn.map(|time| format!("  ({} ago)", time.time().age())).unwrap_or_default();
            rows.push(StoryRow { text: line("> ", &escape(prompt), &age, columns), kind: RowKind::Prompt });
        }
        while let Some(moment) = moments.next_if(|moment| moment.turn == turn) {
            match &moment.what {
                Happening::Step(step) => {
                    rows.push(StoryRow { text: heading(step, timeline.run.id(), columns), kind: RowKind::Step(step) });
                    rows.extend(
                        details(step, timeline.run.workspace(), columns)
                            .into_iter()
                            .map(|text| StoryRow { text, kind: RowKind::Detail }),
                    );
                }
                Happening::Ran { command, .. } => rows
                    .push(StoryRow { text: line("  ran     ", &escape(command), "", columns), kind: RowKind::Detail }),
                Happening::Refusal { command, times } => {
                    let times = if *times > 1 { format!("  ({times} times)") } else { String::new() };
                    rows.push(StoryRow {
                        text: line("  refused ", &escape(command), &times, columns),
                        kind: RowKind::Refusal,
                    });
                }
            }
        }
    }
    rows
}

/// Joins three parts, and cuts the middle one to make them fit.
fn line(start: &str, middle: &str, end: &str, columns: usize) -> String {
    format!("{start}{}{end}", fit(middle, columns.saturating_sub(start.len() + end.len())))
}

fn heading(step: &TimelineStep, run: Id, columns: usize) -> String {
    let is_of_other_run = step.step.run.is_some_and(|other| other != run);
    // A tool call that is not the agent's work was denied, and its command has never run.
    let is_unseen =
        step.step.author == Author::Other && (step.step.kind == StepKind::Between || step.step.tool_call().is_some());
    let what = match &step.step.kind {
        _ if is_unseen => "changes by you or another program",
        StepKind::Between => "changes while a command ran in the background",
        StepKind::RestOfRun => "changes while the run lasted",
        _ => &step.step.command,
    };
    let note = match step.by {
        _ if step.is_taken_back => "  (taken back)",
        _ if is_of_other_run && step.step.undo().is_none() => "  (another run)",
        Author::Other if step.step.undo().is_some() => "",
        Author::Other if !is_unseen && step.step.kind != StepKind::Between => "  (not the agent's)",
        Author::Unknown => "  (author unknown)",
        Author::Agent | Author::Other => "",
    };
    line(&format!("  {}  ", step.step.id.short()), &escape(what), note, columns)
}

fn details(step: &TimelineStep, workspace: &Path, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for (place, file) in step.files.iter().take(MOST_COUNTED).enumerate() {
        let (start, counts) =
            (format!("{INDENT}{:7}  ", name_of(&file.fate())), step.counted.get(place).map(counts).unwrap_or_default());
        let name = name_in(workspace, file.path.path()) + if file.is_folder() { "/" } else { "" };
        lines.push(format!("{start}{}{counts}", fit_end(&name, columns.saturating_sub(start.len() + counts.len()))));
    }
    if step.files.len() > MOST_COUNTED {
        lines.push(format!("{INDENT}and {} more", step.files.len() - MOST_COUNTED));
    }
    lines.extend(
        step.refs.iter().take(MOST_COUNTED).map(|moved| line(INDENT, &plan::moved_ref(moved, workspace), "", columns)),
    );
    if step.staged > 0 && step.refs.is_empty() {
        lines.push(format!("{INDENT}changed  {} in git's index", count(step.staged, "path")));
    }
    lines
}

fn counts(file: &FileDiff) -> String {
    match (file.added, file.removed, &file.modes) {
        (0, 0, Some([old, new])) => format!("  mode {old} to {new}"),
        (0, 0, None) => String::new(),
        (added, 0, _) => format!("  +{added}"),
        (0, removed, _) => format!("  -{removed}"),
        (added, removed, _) => format!("  +{added} -{removed}"),
    }
}

/// Returns a line about each table of `file` whose rows differ.
pub fn tables(file: &FileDiff) -> Vec<String> {
    let rows = |number: u64| count(number as usize, "row");
    let line = |table: &TableChange| {
        let how = match (table.before, table.after) {
            (Some(before), Some(after)) if before == after => format!("{}, some of them changed", rows(after)),
            (Some(before), Some(after)) => format!("from {} to {after}", rows(before)),
            (Some(before), None) => format!("dropped, with {}", rows(before)),
            (None, after) => format!("new, with {}", rows(after.unwrap_or(0))),
        };
        format!("table {}: {how}", escape(&table.name))
    };
    match &file.tables {
        Some(tables) if tables.is_empty() && file.hunks.is_empty() => vec!["its tables have the same rows".into()],
        tables => tables.iter().flatten().map(line).collect(),
    }
}
