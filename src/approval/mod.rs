//! People's decisions: where a yes can come from, and what a refusal leaves behind.

pub mod grant;
pub mod hold;
pub mod pass;
pub mod presence;
pub mod protected;
pub mod request;
pub mod unconfirmed;

use std::io::Write;
use std::time::Duration;

use crate::case::Case;
use crate::cli::wording::{self, Style};
use crate::failure::Failure;
use crate::journal::{self, Authority, Event, Outcome, Record};
use crate::policy::rule::Class;
use crate::sys::process::user_name;
use crate::sys::terminal::Terminal;
use crate::text::units::{Span, Time};
use request::{Rejection, Request};

pub enum Asker {
    Shim,
    Hook {
        /// The conversation, and the subagent within it.
        caller: String,
        /// The agent really asks a person when its hook tells it to.
        may_ask: bool,
        /// Finds out whether the agent calls the hook again after a command has run.
        reports_back: fn() -> bool,
    },
}

#[derive(Debug, Clone)]
pub struct Consent {
    pub authority: Authority,
    pub fingerprint: String,
    /// Whoever said yes was told that there is a way back.
    pub expects_undo: bool,
    /// We waited for it, and the world may have changed meanwhile.
    pub took_time: bool,
}

impl Consent {
    pub fn new(case: &Case, authority: Authority, expects_undo: bool) -> Self {
        Self { authority, fingerprint: case.fingerprint(), expects_undo, took_time: false }
    }

    pub fn covers(&self, case: &Case) -> bool {
        (!self.expects_undo || case.obstacle.is_none()) && self.fingerprint == case.fingerprint()
    }
}

/// Why a call did not run.
pub enum Stop {
    Unattended,
    /// The agent is to ask its user. Until a yes is known, that counts as a refusal.
    PutToAgent,
    Declined,
    Unanswered,
    Rejected(Box<Rejection>),
    TimedOut(Span),
    Denied,
    Held(hold::Hold),
    Failed(Failure),
}

/// Looks for a yes: one that was left earlier, a person on this terminal, or one who answers while we wait.
pub fn seek(case: &Case, asker: &Asker) -> Result<Consent, Stop> {
    let print = case.fingerprint();
    if let Some(consent) = request::take_approval(case, &print).or_else(|| grant::take(case)) {
        return Ok(consent);
    }
    let consent = |authority| Consent::new(case, authority, case.undo().is_promised());
    if let (Asker::Shim, Ok(terminal)) = (asker, presence::person()) {
        return prompt(case, terminal)
            .map(|()| Consent { took_time: true, ..consent(Authority::Person { by: user_name() }) });
    }
    if let Some(rejection) = request::rejection(&case.key()) {
        return Err(Stop::Rejected(rejection));
    }
    match (asker, case.layers.policy().ok().and_then(|policy| policy.wait)) {
        (Asker::Hook { may_ask: true, .. }, _) => Ok(consent(Authority::AgentPrompt)),
        // An agent runs the command when its hook takes too long, so a hook never waits.
        (Asker::Shim, Some(span)) => wait(case, &print, span).map(|consent| Consent { took_time: true, ..consent }),
        _ => Err(Stop::Unattended),
    }
}

fn prompt(case: &Case, mut terminal: Terminal) -> Result<(), Stop> {
    // The caller may be killed while it asks, so the question is a refusal until there is a yes.
    let (request, is_new) = request::file(case, &case.fingerprint()).map_err(Stop::Failed)?;
    protected::add(case);
    let record = |event, outcome| {
        let record = Record { request: Some(request.id.clone()), ..Record::of(case, event, outcome).by_person() };
        journal::append(&record).map(drop).map_err(Stop::Failed)
    };
    record(Event::Prompt, Outcome::Asked)?;
    let (style, previews) = (Style::for_terminal(), case.previews(wording::MOST_NAMES));
    let (each, once): (Vec<_>, Vec<_>) = previews.into_iter().partition(|preview| preview.class == Class::ConfirmEach);
    let questions: Vec<Vec<_>> = [once]
        .into_iter()
        .filter(|once| !once.is_empty())
        .chain(each.into_iter().map(|preview| vec![preview]))
        .collect();
    for (index, previews) in questions.iter().enumerate() {
        terminal.show(&wording::prompt(&case.subject.shown(), previews, &case.undo(), style));
        let question = wording::question(index, questions.len(), style);
        let Some(answer) = terminal.ask(&question, case.layers.limits().prompt_time.0) else {
            if is_new {
                request::notify(case, &request);
            }
            return Err(Stop::Unanswered);
        };
        if !presence::agrees(&answer) {
            request::dequeue(&request.key);
            return record(Event::Answer, Outcome::Rejected).and(Err(Stop::Declined));
        }
    }
    record(Event::Answer, Outcome::Approved)?;
    settle(&request.key);
    Ok(())
}

fn wait(case: &Case, print: &str, span: Span) -> Result<Consent, Stop> {
    let request = request::leave(case, print).map_err(Stop::Failed)?;
    // The caller may be killed while it waits, and then tries another way.
    protected::add(case);
    journal::append(&Record { request: Some(request.id.clone()), ..Record::of(case, Event::Prompt, Outcome::Asked) })
        .map_err(Stop::Failed)?;
    let _ = std::io::stderr().write_all(wording::waiting(case, &request.id, span).as_bytes());
    let deadline = Time::after(span);
    for round in (1..).take_while(|_| !deadline.is_past()) {
        std::thread::sleep(Duration::from_millis(100));
        if let Some(consent) = request::take_approval(case, print).or_else(|| grant::take(case)) {
            return Ok(consent);
        }
        if let Some(stop) =
            request::rejection(&request.key).map(Stop::Rejected).or_else(|| hold::over(case).map(Stop::Held))
        {
            return Err(stop);
        }
        // Another call may have used up the approval of the request that we share.
        if round % 10 == 0 {
            request::leave(case, print).map_err(Stop::Failed)?;
        }
    }
    Err(Stop::TimedOut(span))
}

/// Records a refusal and leaves what goes with it. Returns the message.
pub fn refuse(case: &Case, stop: Stop, asker: &Asker) -> String {
    let _survive = crate::sys::signals::Scoped::survive_size_limit();
    let is_judged = !matches!(stop, Stop::Held(_) | Stop::Failed(_));
    let request: Option<Request> =
        matches!(stop, Stop::Unattended | Stop::PutToAgent | Stop::Unanswered | Stop::TimedOut(_))
            .then(|| request::leave(case, &case.fingerprint()).ok())
            .flatten();
    if is_judged {
        protected::add(case);
    }
    if matches!(asker, Asker::Shim) {
        unconfirmed::forget(&case.key());
    }
    let outcome = if matches!(stop, Stop::Denied) { Outcome::Denied } else { Outcome::Refused };
    let id = request.map(|request| request.id);
    let _ = journal::append(&Record {
        request: id.clone(),
        detail: Some(wording::cause(&stop)),
        ..Record::of(case, Event::Refusal, outcome)
    });
    let tripped = is_judged.then(|| hold::count_refusal(case)).flatten();
    crate::undo::retention::note(0, &case.layers.limits());
    let style = if matches!(asker, Asker::Shim) { Style::for_stderr() } else { Style::PLAIN };
    wording::refusal(case, &stop, id.as_deref(), tripped.as_ref(), style)
}

/// A person has allowed the call with this key, so nothing is left open about it.
pub fn settle(key: &str) {
    request::close(key);
    protected::lift(key);
    hold::forget_refusals(key);
}

/// Removes what has run out.
pub fn sweep() -> Result<(), Failure> {
    let is_stale = |path: &std::path::PathBuf, span| {
        path.metadata().and_then(|found| found.modified()).is_ok_and(|time| Time(time).age() > span)
    };
    let folders = [
        (request::FOLDER, request::KEPT_FOR),
        (hold::REFUSALS, Span::days(1)),
        (protected::FOLDER, protected::LASTS),
        // A person may take long over the agent's prompt, and the command may run for long.
        (pass::FOLDER, Span::days(1)),
    ];
    for (folder, span) in folders {
        crate::state::files(folder)?
            .into_iter()
            .filter(|path| is_stale(path, span))
            .for_each(|path| _ = std::fs::remove_file(path));
    }
    protected::sweep()?;
    grant::sweep()
}
