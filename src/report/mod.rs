//! What a prompt and a refusal say.

use std::fmt::Write;
use std::io::IsTerminal;

use crate::caller::Caller;
use crate::failure::Failure;
use crate::judge::case::{Case, Subject, Undo};
use crate::judge::finding::Preview;
use crate::policy::Layer;
use crate::text::units::Span;
use crate::text::{escape, quote, redact, shorten};

pub const MOST_NAMES: usize = 20;
const WIDTH: usize = 78;

/// Why a call did not run.
pub enum Stop {
    Unattended,
    /// The agent is to ask its user. Until a yes is known, that counts as a refusal.
    PutToAgent,
    Declined,
    Unanswered,
    Rejected {
        by: String,
        reason: Option<String>,
    },
    TimedOut(Span),
    Denied,
    /// With the cause of the hold.
    Held(String),
    Failed(Failure),
}

#[derive(Clone, Copy)]
pub struct Style(bool);

impl Style {
    pub const PLAIN: Self = Self(false);

    pub fn for_terminal(caller: &Caller) -> Self {
        Self(
            caller.env.get("NO_COLOR").is_none_or(|value| value.is_empty())
                && caller.env.get("TERM").is_none_or(|term| term != "dumb"),
        )
    }

    pub fn for_stderr(caller: &Caller) -> Self {
        Self(caller.stderr_is_terminal() && Self::for_terminal(caller).0)
    }

    pub fn for_stdout(caller: &Caller) -> Self {
        Self(std::io::stdout().is_terminal() && Self::for_terminal(caller).0)
    }

    fn paint(self, code: &str, text: &str) -> String {
        if self.0 { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }

    pub fn bold(self, text: &str) -> String {
        self.paint("1", text)
    }

    pub fn bad(self, text: &str) -> String {
        self.paint("1;31", text)
    }

    pub fn warn(self, text: &str) -> String {
        self.paint("1;33", text)
    }

    pub fn good(self, text: &str) -> String {
        self.paint("32", text)
    }
}

/// Indented lines that fit a narrow terminal. No word is broken.
pub fn paragraph(text: &str) -> String {
    let mut lines = vec![String::from(" ")];
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() == 1 || line.chars().count() + word.chars().count() < WIDTH => {
                line.extend([" ", word])
            }
            _ => lines.push(format!("  {word}")),
        }
    }
    lines.join("\n") + "\n"
}

/// What is touched, by name. `more` says where the rest of a long list is.
pub fn previews(previews: &[Preview], more: &str, style: Style) -> String {
    let mut text = String::new();
    let mut last_says = "";
    for preview in previews {
        if preview.says != last_says {
            text += &paragraph(&format!("{}{}", preview.says, if preview.names.is_empty() { "." } else { ":" }));
        }
        last_says = &preview.says;
        preview.names.iter().for_each(|name| _ = writeln!(text, "    {}", style.bold(name)));
        if preview.total > preview.names.len() {
            let _ = writeln!(text, "    … and {} more. The full list: {more}", preview.total - preview.names.len());
        }
    }
    text
}

pub fn rule_names(previews: &[Preview]) -> String {
    let name = |preview: &Preview| {
        if preview.layer == Layer::BuiltIn {
            preview.rule.clone()
        } else {
            format!("{} ({} policy)", preview.rule, preview.layer)
        }
    };
    let names: std::collections::BTreeSet<String> = previews.iter().map(name).collect();
    format!("Rule{} {}.", if names.len() > 1 { "s" } else { "" }, Vec::from_iter(names).join(", "))
}

pub fn full_list(command: &str) -> String {
    if command.len() > 200 {
        "askfirst check --all 'THE COMMAND'".into()
    } else {
        format!("askfirst check --all {}", quote(command.as_bytes()))
    }
}

pub fn undo(undo: &Undo, style: Style) -> String {
    let (text, is_good) = match undo {
        Undo::Whole => ("A snapshot is taken first: `askfirst undo` brings it back.".into(), true),
        Undo::Partial => ("A snapshot covers what is named locally. For the rest there is no undo.".into(), false),
        Undo::None => ("There is no undo.".into(), false),
        Undo::Failed(cause) => (format!("There is no undo: {}.", redact(cause)), false),
    };
    let text = paragraph(&text);
    format!("{}\n", if is_good { style.good(text.trim_end()) } else { style.bad(text.trim_end()) })
}

fn routes(previews: &[Preview]) -> String {
    let mut routes: Vec<&String> = previews.iter().filter_map(|preview| preview.instead.as_ref()).collect();
    routes.dedup();
    routes.iter().take(3).map(|route| format!("  Safe instead: {route}\n")).collect()
}

pub fn prompt(command: &str, shown: &[Preview], way_back: &Undo, style: Style) -> String {
    let head = format!("{} {}\n", style.warn("askfirst:"), style.bold(&shorten(command, 600)));
    [
        head,
        previews(shown, &full_list(command), style),
        paragraph(&rule_names(shown)),
        routes(shown),
        undo(way_back, style),
    ]
    .concat()
}

pub fn question(index: usize, total: usize, style: Style) -> String {
    let text =
        if total > 1 { format!("Allow this one ({} of {total})? [y/N]", index + 1) } else { "Run it? [y/N]".into() };
    format!("  {} ", style.warn(&text))
}

pub fn question_for_agent(case: &Case) -> String {
    prompt(&case.subject.redacted(), &case.previews(MOST_NAMES), &case.undo(), Style::PLAIN).trim_end().into()
}

pub fn waiting(case: &Case, id: &str, span: Span) -> String {
    let (style, command) = (Style::for_stderr(case.caller), case.subject.redacted());
    let head = format!(
        "{} {}\n",
        style.warn(&format!("askfirst: waiting up to {span} for a person:")),
        shorten(&command, 600)
    );
    format!(
        "{head}{}  A person can allow it once: askfirst approve {id}\n",
        previews(&case.previews(MOST_NAMES), &full_list(&command), style)
    )
}

pub fn cause(stop: &Stop) -> String {
    match stop {
        Stop::Unattended => "Nobody is here to confirm, so nothing ran.".into(),
        Stop::PutToAgent => "The agent was told to ask its user, and no yes is known.".into(),
        Stop::Declined => "The answer was no, so nothing ran.".into(),
        Stop::Unanswered => "There was no answer, so nothing ran.".into(),
        Stop::TimedOut(span) => format!("Nobody answered within {span}, so nothing ran."),
        Stop::Rejected { by, .. } => format!("It was rejected by {}, so nothing ran.", redact(by)),
        Stop::Denied => "This is never allowed, so nothing ran.".into(),
        Stop::Held(cause) => format!("askfirst is on hold, so only reads run: {}.", redact(cause)),
        Stop::Failed(failure) => redact(failure),
    }
}

pub fn cure(failure: &Failure) -> &'static str {
    match failure {
        Failure::Config { .. } => "Repair that file. Reads still run, and `askfirst rules test` checks a policy.",
        Failure::Unreadable { .. } => "Make that path readable, or leave it out.",
        Failure::Probe { .. } => "See that the program works here, then try again.",
        Failure::Unlisted(_) => "Name the objects, or see that `kubectl get` can list them.",
        Failure::Limit(_) => "Split it into smaller commands.",
        Failure::State(_) => "Free some space, or point XDG_STATE_HOME at a writable directory.",
        Failure::Panic(_) => "This is a bug in askfirst. Please report it with the command above.",
    }
}

fn head(command: &str, style: Style) -> String {
    format!("{} {}\n", style.bad("askfirst: refused:"), shorten(command, 600))
}

pub fn failed(caller: &Caller, command: &str, failure: &Failure) -> String {
    format!(
        "{}  Nothing ran: askfirst could not judge or record this.\n    {}\n{}",
        head(command, Style::for_stderr(caller,)),
        redact(failure),
        paragraph(cure(failure))
    )
}

pub fn refusal(case: &Case, stop: &Stop, request: Option<&str>, tripped: Option<&str>, style: Style) -> String {
    let (command, mut shown) = (case.subject.redacted(), case.previews(MOST_NAMES));
    let hidden = shown.split_off(shown.len().min(MOST_NAMES)).len();
    let mut text = head(&command, style);
    match stop {
        Stop::Failed(failure) => return failed(case.caller, &command, failure),
        Stop::Held(_) => {
            text += &(paragraph(&cause(stop)) + "  Stop and tell the person. They can end it: askfirst release\n")
        }
        // The person has just read the preview.
        Stop::Declined | Stop::Unanswered => text += &paragraph(&cause(stop)),
        _ => {
            text += &previews(&shown, &full_list(&command), style);
            if hidden > 0 {
                let _ = writeln!(text, "    … and {hidden} more. The full list: {}", full_list(&command));
            }
            text += &paragraph(&format!("{} {}", rule_names(&shown), cause(stop)));
            if let Stop::Rejected { reason: Some(reason), .. } = stop {
                let _ = writeln!(text, "  Their reason: {}", escape(reason));
            }
            text += &matches!(case.undo(), Undo::Failed(_)).then(|| undo(&case.undo(), style)).unwrap_or_default();
            text += &routes(&shown);
            if !matches!(case.subject, Subject::Edits { .. }) {
                text += "  Do not try it another way. Say what you did not do, and go on with the rest.\n";
            }
        }
    }
    text.extend(request.map(|id| format!("  A person can allow it once: askfirst approve {id}\n")));
    text.extend(tripped.map(|hold| {
        paragraph(&format!("This workspace is now on hold: {}. A person can end that: askfirst release", hold))
    }));
    text
}
