//! Looks for a yes: one that was left earlier, a person on this terminal, or one who answers while the call waits.

use std::time::Duration;

use super::request::{self, Request};
use super::{Consent, WaysToAsk, answer, grant, hold, notify, pass, presence, protect, settle};
use crate::journal::{self, Authority, Event, Outcome, Record};
use crate::judge::case::Case;
use crate::judge::finding::Preview;
use crate::policy::rule::Class;
use crate::report::{self, Stop, Style};
use crate::sys::terminal::Terminal;
use crate::text::units::{Span, Time};

/// A waiting call looks for an answer this often.
const POLL_EVERY: Duration = Duration::from_millis(100);
/// A waiting call files its request again after this many looks.
const POLLS_PER_REQUEST: u32 = 10;

/// Returns a yes for `case`, or why there is none.
pub fn seek(case: &Case, ways: WaysToAsk) -> Result<Consent, Stop> {
    if let Some(consent) = take_approval_or_grant(case) {
        return Ok(consent);
    }
    if ways.on_terminal
        && let Ok(terminal) = presence::person(case.caller)
    {
        ask_person(case, terminal)?;
        return Ok(Consent { took_time: true, ..Consent::of_person(case) });
    }
    if let Some(rejection) = answer::take_rejection(case) {
        return Err(rejection.into());
    }
    if let Some(span) = ways.wait {
        return Ok(Consent { took_time: true, ..wait(case, span)? });
    }
    if ways.in_agent {
        return Ok(Consent {
            is_to_come: true,
            ..Consent::new(case, Authority::AgentPrompt, case.undo().is_promised())
        });
    }
    Err(if pass::has_outdated_yes(case) { Stop::YesOutdated } else { Stop::Unattended })
}

fn take_approval_or_grant(case: &Case) -> Option<Consent> {
    answer::take_approval(case).or_else(|| grant::take(case))
}

/// Asks on the terminal. It succeeds if every question gets a yes.
fn ask_person(case: &Case, mut terminal: Terminal) -> Result<(), Stop> {
    // The caller may be killed while it asks, so the question is a refusal until there is a yes.
    let request::Queued { request, is_new } = request::enqueue(case).map_err(Stop::Failed)?;
    protect::add(case);
    record_prompt(case, &request, Event::Prompt, Outcome::Asked)?;

    let style = Style::for_terminal(case.caller);
    let questions = questions(case.previews(report::MOST_NAMES));
    for (index, previews) in questions.iter().enumerate() {
        terminal.show(&report::prompt(&case.subject.redacted(), previews, &case.undo(), style));
        let question = report::question(index, questions.len(), style);
        let Some(answer) = terminal.ask(&question, case.policy_files.limits().prompt_time.0) else {
            if is_new {
                notify::start(case, &request);
            }
            return Err(Stop::Unanswered);
        };
        if !presence::agrees(&answer) {
            request::dequeue(case.caller, &request.key);
            record_prompt(case, &request, Event::Answer, Outcome::Rejected)?;
            return Err(Stop::Declined);
        }
    }
    record_prompt(case, &request, Event::Answer, Outcome::Approved)?;
    settle(case.caller, &request.key);
    Ok(())
}

/// Groups findings into questions: one for all that are confirmed once, and then one for each of the others.
fn questions(previews: Vec<Preview>) -> Vec<Vec<Preview>> {
    let (each, once): (Vec<_>, Vec<_>) = previews.into_iter().partition(|preview| preview.class == Class::ConfirmEach);
    let mut questions = Vec::new();
    if !once.is_empty() {
        questions.push(once);
    }
    for preview in each {
        questions.push(vec![preview]);
    }
    questions
}

/// Records a question on the terminal, or its answer.
fn record_prompt(case: &Case, request: &Request, event: Event, outcome: Outcome) -> Result<(), Stop> {
    let record = Record { request: Some(request.id.clone()), ..Record::of(case, event, outcome) };
    journal::append(case.caller, &record.by_person(case.caller)).map_err(Stop::Failed)?;
    Ok(())
}

/// Leaves a request, and waits up to `span` for somebody to answer it from another terminal.
fn wait(case: &Case, span: Span) -> Result<Consent, Stop> {
    // An answer may come at once, and whoever gives it is told that a call waits.
    let _waiting = request::mark_as_waiting(case);
    let request = request::leave(case).map_err(Stop::Failed)?;
    // The caller may be killed while it waits, and then tries another way.
    protect::add(case);
    let record = Record { request: Some(request.id.clone()), ..Record::of(case, Event::Prompt, Outcome::Asked) };
    journal::append(case.caller, &record).map_err(Stop::Failed)?;
    case.caller.tell(&report::waiting(case, &request.id, span));

    let deadline = Time::after(span);
    let mut polls = 0;
    while !deadline.is_past() {
        std::thread::sleep(POLL_EVERY);
        if let Some(consent) = take_approval_or_grant(case) {
            return Ok(consent);
        }
        if let Some(rejection) = answer::take_rejection(case) {
            return Err(rejection.into());
        }
        if let Some(hold) = hold::over(case) {
            return Err(hold.into());
        }
        polls += 1;
        // Another call may have used up the approval of the request that we share.
        if polls % POLLS_PER_REQUEST == 0 {
            request::leave(case).map_err(Stop::Failed)?;
        }
    }
    Err(Stop::TimedOut(span))
}
