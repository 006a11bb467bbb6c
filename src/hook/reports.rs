//! Takes note of what an agent only reports: the end of a tool call, a new prompt, the end of a turn.
//!
//! There is nothing to block here, so no failure reaches the agent. Each function returns the news for the model.

use std::path::Path;

use crate::agents::Agent;
use crate::agents::protocol::{HookCall, HookEvent};
use crate::approval::{answer, pass, unconfirmed};
use crate::caller::Caller;
use crate::history::calls::{self, Deleted};
use crate::history::{databases, find, runs};
use crate::report::gaps::{count_paths, name_in};
use crate::text::{count, redact, shorten};
use crate::trace;
use crate::undo::timeline;

/// This many characters of a prompt's first line are stored.
const MOST_OF_PROMPT: usize = 200;
/// The model is told of this many files by name.
const MOST_NAMED: usize = 30;

/// Notes that the tool has run.
pub fn after_tool(caller: &Caller, call: &HookCall) -> Vec<String> {
    let mut news = Vec::new();
    if let Some(run) = find::own_run(caller)
        && let Some(deleted) = trace::or_note(
            "the end of the step",
            calls::noting_failure(&run, calls::end(caller, &run, &call.tool_call, call.took)),
        )
    {
        news.extend(about_deletions(&deleted, run.workspace()));
    }
    trace::or_note("the record of the call", unconfirmed::note_finished(caller, &call.tool_call));
    if call.goes_on {
        pass::let_go_on(caller, &unconfirmed::name(&call.tool_call));
    }
    if answer::has_untold_reasons(caller) {
        news.extend(answer::take_untold_reasons(caller));
    }
    news
}

/// Returns what the person has yet to hear. A run that a hook has begun had no terminal to say it on.
pub fn warnings(caller: &Caller, call: &HookCall) -> Vec<String> {
    match (&call.event, find::own_run(caller)) {
        (HookEvent::AfterTool, Some(run)) => databases::take_untold_gaps(caller, &run.log),
        _ => Vec::new(),
    }
}

/// Notes that a turn begins with `prompt`.
pub fn new_prompt(caller: &Caller, agent: Agent, call: &HookCall, prompt: &str) -> Vec<String> {
    let first_line = prompt.trim().lines().next().unwrap_or_default();
    let text = shorten(&redact(shorten(first_line, 16 * MOST_OF_PROMPT)), MOST_OF_PROMPT);
    let earlier = trace::or_note("the prompt", runs::remember_prompt(caller, &call.speaker(agent), &text)).flatten();
    let Some(run) = find::own_run(caller) else { return Vec::new() };
    // The conversation may have begun in an earlier run.
    let put_back = timeline::put_back_since(caller, run.workspace(), earlier.unwrap_or(run.id().time()));
    let put_back = trace::or_note("the news of an undo", put_back).unwrap_or_default();
    trace::or_note("the turn", calls::note_turn(caller, &run, &call.tool_call.session, Some(text)));
    if put_back.is_empty() {
        return Vec::new();
    }
    let names = names(put_back.iter().map(|path| path.as_path()), put_back.len(), run.workspace());
    vec![format!(
        "askfirst: since your last turn the user has undone changes to {}: {names}. Read a file again before you rely on it, and do not redo that work unless you are asked to.",
        count_paths(put_back.iter().map(|path| path.as_path()))
    )]
}

/// Notes that a turn is over.
pub fn end_of_turn(caller: &Caller, call: &HookCall) {
    if let Some(run) = find::own_run(caller) {
        trace::or_note("the end of the turn", calls::note_turn(caller, &run, &call.tool_call.session, None));
    }
}

/// Names the first of `paths`, of which there are `total` in all.
fn names<'p>(paths: impl Iterator<Item = &'p Path>, total: usize, workspace: &Path) -> String {
    let names = Vec::from_iter(paths.take(MOST_NAMED).map(|path| name_in(workspace, path)));
    let more = if total > names.len() { format!(" and {} more", total - names.len()) } else { String::new() };
    names.join(", ") + &more
}

fn about_deletions(deleted: &Deleted, workspace: &Path) -> Option<String> {
    if deleted.count == 0 {
        return None;
    }
    let names = names(deleted.paths.iter().map(|path| path.path()), deleted.count, workspace);
    let commands = Vec::from_iter(deleted.snapshots.iter().map(|id| format!("askfirst undo {id}")));
    Some(format!(
        "askfirst: that command deleted {} from before this run: {names}. If you did not mean that, this brings them back: {}",
        count(deleted.count, "file"),
        commands.join("; ")
    ))
}
