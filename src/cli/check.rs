//! `askfirst check`: the verdict on a line, and why. It runs and records nothing.
//!
//! The judged line becomes a [`CheckReport`], which is printed as JSON or as text.

use std::ffi::OsString;
use std::path::Path;

use serde::Serialize;

use super::CliResult;
use super::args::Check;
use super::output::print_json;
use crate::approval::hold;
use crate::call::{Arg, Call, Context, Input, invocation};
use crate::caller::Caller;
use crate::judge::case::{Case, Subject, UndoPromise, Verdict};
use crate::judge::finding::{Part, Preview};
use crate::report::{self, Style};
use crate::sys::process::read_input;
use crate::text::{escape, redact, shorten};

/// The exit status when the line would not run unasked.
const GATED: u8 = 2;

#[derive(Serialize)]
struct CheckReport {
    verdict: Verdict,
    parts: Vec<PartReport>,
    undo: UndoPromise,
    /// A hold, or a failure of the guard itself.
    refused_because: Option<String>,
}

#[derive(Serialize)]
struct PartReport {
    command: String,
    verdict: Verdict,
    why: String,
    snapshot: bool,
    findings: Vec<Preview>,
}

/// Judges the line of `options`, and prints the report.
pub fn check(caller: &Caller, options: &Check) -> CliResult {
    let subject = if options.line == ["-"] {
        Subject::written(Arg::new(read_input(Path::new("-"))?), caller.context(Input::Nothing))?
    } else {
        line(caller, &options.line)?
    };
    let case = Case::judge(caller, &subject, None);
    let most_names = if options.all { usize::MAX } else { report::MOST_NAMES };
    let report = CheckReport::of(&case, most_names);
    if options.format.json {
        print_json(&report)?;
    } else {
        print!("{}", report.text(&subject.redacted(), Style::for_stdout(caller)));
    }
    Ok(if report.verdict == Verdict::Allow { 0 } else { GATED })
}

/// Makes a subject of `words`. One word is shell text, and several are the words of one command or a tool and its JSON.
pub fn line(caller: &Caller, words: &[OsString]) -> Result<Subject, String> {
    let words = Vec::from_iter(words.iter().map(Arg::from));
    let text = match &words[..] {
        [line] => line.clone(),
        [name, ..] if name.text().starts_with(invocation::PREFIX) => Arg::joined(&words),
        [line, option, ..] if line.text().contains(' ') && option.text().starts_with("--") => {
            return Err(format!("put {} before the line", escape(&option.text())));
        }
        _ => Call::new(words, Context::default()).map(|call| call.rendered()).unwrap_or_default().into(),
    };
    Subject::written(text, caller.context(Input::Nothing))
}

impl CheckReport {
    fn of(case: &Case, most_names: usize) -> Self {
        let mut verdict = case.verdict();
        let mut refused_because = None;
        let mut parts: Vec<&Part> = case.parts.iter().collect();
        if let Some(failure) = &case.failure {
            refused_because = Some(format!("{}. {}", redact(failure), report::remedy(failure)));
            // The part that the guard failed on has no verdict of its own.
            parts.pop();
        }
        if let Some(hold) = hold::over(case) {
            verdict = Verdict::Deny;
            refused_because = Some(report::cause(&hold.into()));
            parts.retain(|part| !part.changes);
        }
        let parts = parts.into_iter().map(|part| PartReport::of(case, part, most_names)).collect();
        Self { verdict, parts, undo: case.undo(), refused_because }
    }

    fn text(&self, line: &str, style: Style) -> String {
        let mut text = String::new();
        for part in &self.parts {
            text += &part.text(line, style);
        }
        if let Some(cause) = &self.refused_because {
            text += &format!("{} {}\n  {cause}\n", label(Verdict::Deny, style), shorten(line, 200));
            return text;
        }
        if self.verdict == Verdict::Ask || self.undo != UndoPromise::None {
            text += &report::undo(&self.undo, style);
        }
        if self.parts.len() != 1 {
            text += &format!("{} the line as a whole\n", label(self.verdict, style));
        }
        text
    }
}

impl PartReport {
    fn of(case: &Case, part: &Part, most_names: usize) -> Self {
        let strictest = part.findings.iter().max_by_key(|finding| case.class(finding));
        let why = match strictest {
            Some(finding) if !finding.stops() && finding.rule.class() > finding.class => "The rule is retired.",
            Some(finding) => finding.rule.why.trim(),
            None if !part.is_guarded => "No rule is about this program.",
            None if part.changes && !part.action.is_known() => {
                "Its arguments are not all known beforehand, and no rule stops it. A hook takes a checkpoint first."
            }
            None if part.changes => "Nothing unsaved is lost, and no rule stops it.",
            None => "It only reads, or no rule stops it.",
        };
        Self {
            command: redact(shorten(&part.action.rendered(), 4000)),
            verdict: case.verdict_of(part),
            why: redact(why),
            snapshot: part.losses().next().is_some() && case.obstacle.is_none(),
            findings: part.findings.iter().map(|finding| case.preview(finding, most_names)).collect(),
        }
    }

    fn text(&self, line: &str, style: Style) -> String {
        let mut text = format!("{} {}\n", label(self.verdict, style), shorten(&self.command, 600));
        text += &report::previews(&self.findings, &report::full_list(line), style);
        if self.findings.is_empty() {
            text += &report::paragraph(&self.why);
        } else {
            text += &report::paragraph(&format!("{} {}", report::rule_names(&self.findings), self.why));
        }
        if self.verdict > Verdict::Allow {
            let stopping: Vec<_> =
                self.findings.iter().filter(|finding| Verdict::from(finding.class) > Verdict::Allow).cloned().collect();
            text += &report::safer_routes(&stopping);
        }
        text
    }
}

fn label(verdict: Verdict, style: Style) -> String {
    match verdict {
        Verdict::Allow => style.good("allow:"),
        Verdict::Ask => style.warn("ask:"),
        Verdict::Deny => style.bad("deny:"),
    }
}
