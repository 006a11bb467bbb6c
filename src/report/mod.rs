//! Words the prompts and the refusals that people and agents read.
//!
//! [`prompt`] and [`refusal`] give whole messages. The smaller functions give their pieces, which `askfirst check`
//! uses too. Nothing here prints.

pub mod gaps;
mod style;

use std::collections::BTreeSet;

use crate::caller::Caller;
use crate::failure::Failure;
use crate::judge::case::{Case, Subject, UndoPromise};
use crate::judge::finding::Preview;
use crate::policy::Layer;
use crate::text::units::Span;
use crate::text::{escape, quote, redact, shorten};

pub use style::{Style, paragraph};

/// A message names at most this many things for one finding.
pub const MOST_NAMES: usize = 20;
/// A refusal shows at most this many findings.
const MOST_FINDINGS: usize = 20;
/// The first line of a message shows this much of the command.
pub const COMMAND_LENGTH: usize = 600;

/// Why a call did not run.
pub enum Stop {
    /// There is no person to ask.
    Unattended,
    /// There was a yes in the agent's prompt, but for files that have changed since.
    YesOutdated,
    /// The agent is to ask its user. Until a yes is known, that counts as a refusal.
    PutToAgent,
    /// The person on the terminal said no.
    Declined,
    /// The prompt on the terminal got no answer.
    Unanswered,
    /// Somebody ran `askfirst reject` on its request.
    Rejected { by: String, reason: Option<String> },
    /// The call waited this long for an approval, and none came.
    TimedOut(Span),
    /// A rule denies it, so no yes would help.
    Denied,
    /// A hold is in force, with this cause.
    Held(String),
    /// askfirst could not judge or record it.
    Failed(Failure),
}

/// Lists what is touched, by name. `full_list` is the command that prints the rest of a long list.
pub fn previews(previews: &[Preview], full_list: &str, style: Style) -> String {
    let mut text = String::new();
    let mut last_heading = "";
    for preview in previews {
        if preview.says != last_heading {
            let end = if preview.names.is_empty() { "." } else { ":" };
            text += &paragraph(&format!("{}{end}", preview.says));
        }
        last_heading = &preview.says;
        for name in &preview.names {
            text += &format!("    {}\n", style.bold(name));
            for line in preview.excerpts.get(name).into_iter().flatten() {
                text += &format!("      {}\n", style.diff_line(line));
            }
        }
        if preview.total > preview.names.len() {
            text += &and_more(preview.total - preview.names.len(), full_list);
        }
    }
    text
}

fn and_more(number: usize, full_list: &str) -> String {
    format!("    … and {number} more. The full list: {full_list}\n")
}

/// Names the rules behind `previews`, each once, as in "Rules a, b (user policy)."
pub fn rule_names(previews: &[Preview]) -> String {
    let mut names = BTreeSet::new();
    for preview in previews {
        names.insert(match preview.layer {
            Layer::BuiltIn => preview.rule.clone(),
            layer => format!("{} ({layer} policy)", preview.rule),
        });
    }
    let noun = if names.len() > 1 { "Rules" } else { "Rule" };
    format!("{noun} {}.", Vec::from_iter(names).join(", "))
}

/// Returns the command that lists everything that `command` touches.
pub fn full_list(command: &str) -> String {
    if command.len() > 200 {
        "askfirst check --all 'THE COMMAND'".into()
    } else {
        format!("askfirst check --all {}", quote(command.as_bytes()))
    }
}

/// Says whether there would be a way back.
pub fn undo(undo: &UndoPromise, style: Style) -> String {
    let text = match undo {
        UndoPromise::Whole => paragraph("A snapshot is taken first: `askfirst undo` brings it back."),
        UndoPromise::Partial => paragraph("A snapshot covers what is named locally. For the rest there is no undo."),
        UndoPromise::None => paragraph("There is no undo."),
        UndoPromise::Failed(cause) => paragraph(&format!("There is no undo: {}.", redact(cause))),
    };
    let painted = match undo {
        UndoPromise::Whole => style.good(text.trim_end()),
        _ => style.bad(text.trim_end()),
    };
    painted + "\n"
}

/// Returns the lines that say what to do in the place of the call.
pub fn safer_routes(previews: &[Preview]) -> String {
    let mut routes = Vec::new();
    for preview in previews {
        let command = preview.instead.as_ref().map(|route| format!("  Safe instead: {route}\n"));
        routes.push(command.unwrap_or_default() + &preview.advice.as_deref().map(paragraph).unwrap_or_default());
    }
    routes.dedup();
    routes.into_iter().take(3).collect()
}

fn how_to_approve(request_id: &str) -> String {
    format!("  A person can allow it once: askfirst approve {request_id}\n")
}

/// Tells a person all that they need to know before the [`question`].
pub fn prompt(command: &str, findings: &[Preview], way_back: &UndoPromise, style: Style) -> String {
    let mut text = format!("{} {}\n", style.warn("askfirst:"), style.bold(&shorten(command, COMMAND_LENGTH)));
    text += &previews(findings, &full_list(command), style);
    text += &paragraph(&rule_names(findings));
    text += &safer_routes(findings);
    text += &undo(way_back, style);
    text
}

/// Asks for a yes or a no. `index` counts from 0 among `total` questions about one call.
pub fn question(index: usize, total: usize, style: Style) -> String {
    let text =
        if total > 1 { format!("Allow this one ({} of {total})? [y/N]", index + 1) } else { "Run it? [y/N]".into() };
    format!("  {} ", style.warn(&text))
}

/// Returns the text that an agent shows in a prompt of its own.
pub fn question_for_agent(case: &Case) -> String {
    prompt(&case.subject.redacted(), &case.previews(MOST_NAMES), &case.undo(), Style::Plain).trim_end().into()
}

/// Says that a call waits up to `span` for an answer to its request.
pub fn waiting(case: &Case, request_id: &str, span: Span) -> String {
    let style = Style::for_stderr(case.caller);
    let command = case.subject.redacted();
    let label = style.warn(&format!("askfirst: waiting up to {span} for a person (request {request_id}):"));
    let mut text = format!("{label} {}\n", shorten(&command, COMMAND_LENGTH));
    text += &previews(&case.previews(MOST_NAMES), &full_list(&command), style);
    text += &how_to_approve(request_id);
    text
}

/// Says in one sentence why a call did not run.
pub fn cause(stop: &Stop) -> String {
    match stop {
        Stop::Unattended => "Nobody is here to confirm, so nothing ran.".into(),
        Stop::YesOutdated => "The files have changed since the person was asked, so nothing ran. Ask again.".into(),
        Stop::PutToAgent => "The agent was told to ask its user, and no yes is known.".into(),
        Stop::Declined => "The answer was no, so nothing ran.".into(),
        Stop::Unanswered => "There was no answer, so nothing ran.".into(),
        Stop::TimedOut(span) => format!("Nobody answered within {span}, so nothing ran."),
        Stop::Rejected { by, .. } => format!("It was rejected by {}, so nothing ran.", redact(by)),
        Stop::Denied => "This is never allowed, so nothing ran.".into(),
        Stop::Held(cause) => format!("askfirst is on hold, so it lets no change through: {}.", redact(cause)),
        Stop::Failed(failure) => redact(failure),
    }
}

/// Says what a person can do about `failure`.
pub fn remedy(failure: &Failure) -> &'static str {
    match failure {
        Failure::Config { .. } => "Repair that file. Reads still run, and `askfirst rules test` checks a policy.",
        Failure::Pipe(_) => "Give the program its input from a file.",
        Failure::Unreadable { .. } => "Make that path readable, or leave it out.",
        Failure::Probe { .. } => "Correct the command, or see that the program works here.",
        Failure::Unlisted(_) => "Name the objects, or see that `kubectl get` can list them.",
        Failure::Limit(_) => "Split it into smaller commands.",
        Failure::State(_) => "Free some space, or point XDG_STATE_HOME at a writable directory.",
        Failure::Panic(_) => "This is a bug in askfirst. Please report it with the command above.",
    }
}

fn refusal_heading(command: &str, style: Style) -> String {
    format!("{} {}\n", style.bad("askfirst: refused:"), shorten(command, COMMAND_LENGTH))
}

/// Words the refusal of a call that askfirst could not judge or record.
pub fn failed(caller: &Caller, command: &str, failure: &Failure) -> String {
    let mut text = refusal_heading(command, Style::for_stderr(caller));
    text += "  Nothing ran: askfirst could not judge or record this.\n";
    text += &format!("    {}\n", redact(failure));
    text += &paragraph(remedy(failure));
    text
}

/// Words the refusal of `case`. It may have left the request `request_id`, and started a hold with `hold_cause`.
pub fn refusal(case: &Case, stop: &Stop, request_id: Option<&str>, hold_cause: Option<&str>, style: Style) -> String {
    let command = case.subject.redacted();
    let mut text = refusal_heading(&command, style);
    match stop {
        Stop::Failed(failure) => return failed(case.caller, &command, failure),
        Stop::Held(_) => {
            text += &paragraph(&cause(stop));
            text += "  Stop and tell the person. They can end it: askfirst release\n";
        }
        // The person has just read the preview.
        Stop::Declined | Stop::Unanswered => text += &paragraph(&cause(stop)),
        _ => text += &explanation(case, &command, stop, style),
    }
    if let Some(id) = request_id {
        text += &how_to_approve(id);
    }
    if let Some(cause) = hold_cause {
        text += &paragraph(&format!("This workspace is now on hold: {cause}. A person can end that: askfirst release"));
    }
    text
}

/// Says what a refused call would have touched, why it was refused, and what to do instead.
fn explanation(case: &Case, command: &str, stop: &Stop, style: Style) -> String {
    let all = case.previews(MOST_NAMES);
    let (shown, hidden) = all.split_at(all.len().min(MOST_FINDINGS));
    let mut text = previews(shown, &full_list(command), style);
    if !hidden.is_empty() {
        text += &and_more(hidden.len(), &full_list(command));
    }
    text += &paragraph(&format!("{} {}", rule_names(shown), cause(stop)));
    if let Stop::Rejected { reason: Some(reason), .. } = stop {
        text += &format!("  Their reason: {}\n", escape(reason));
    }
    let way_back = case.undo();
    if matches!(way_back, UndoPromise::Failed(_)) {
        text += &undo(&way_back, style);
    }
    text += &safer_routes(shown);
    if !matches!(case.subject, Subject::Edits { .. }) {
        text += "  Do not try it another way. Say what you did not do, and go on with the rest.\n";
    }
    text
}
