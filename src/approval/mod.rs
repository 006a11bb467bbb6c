//! People's decisions: where a yes can come from, and what a refusal leaves behind.
//!
//! [`seek()`] looks for a yes in the [`answer`] to a [`request`], in a [`grant`], and from a person whose [`presence`] it can
//! tell. Without one, [`refuse`] leaves a request, protects the files, and may start a [`hold`]. After a yes, [`settle`]
//! clears all of that away. A [`pass`] carries a decision on to the next shim, and [`unconfirmed`] follows a hook's
//! call until it is known to have run.

pub mod answer;
pub mod grant;
pub mod hold;
pub mod notify;
pub mod pass;
pub mod presence;
mod protect;
pub mod request;
pub mod rerun;
mod seek;
pub mod unconfirmed;

use std::fs;
use std::path::Path;

use crate::caller::Caller;
use crate::failure::Failure;
use crate::history::usage;
use crate::journal::{self, Authority, Event, Outcome, Record};
use crate::judge::case::Case;
use crate::report::{self, Stop, Style};
use crate::state::protected;
use crate::sys::signals;
use crate::text::units::{Span, Time};

pub use seek::seek;

/// The ways in which an entrance can get a person's answer, besides one that was left earlier.
pub struct WaysToAsk {
    /// It may ask on the caller's terminal, if a person is there.
    pub on_terminal: bool,
    /// It may wait this long for an answer from another terminal.
    pub wait: Option<Span>,
    /// The agent asks its own user when it is told to.
    pub in_agent: bool,
}

/// A yes to one case, as it was when the yes was given.
#[derive(Debug, Clone)]
pub struct Consent {
    pub authority: Authority,
    fingerprint: String,
    /// Whoever said yes was told that there is a way back.
    pub expects_undo: bool,
    /// We waited for it, and the world may have changed meanwhile.
    pub took_time: bool,
    /// Nobody has said it yet. The agent runs the call only if its own user does.
    pub is_to_come: bool,
}

impl Consent {
    fn new(case: &Case, authority: Authority, expects_undo: bool) -> Self {
        Self { authority, fingerprint: case.fingerprint(), expects_undo, took_time: false, is_to_come: false }
    }

    /// Makes the yes that the caller has just given to `case`, as it was shown.
    pub fn of_person(case: &Case) -> Self {
        Self::new(case, Authority::Person { by: case.caller.user_name() }, case.undo().is_promised())
    }

    /// Tells whether the yes applies to `case`: it touches the same things, and any promised snapshot can be taken.
    pub fn covers(&self, case: &Case) -> bool {
        if self.expects_undo && case.obstacle.is_some() {
            return false;
        }
        self.fingerprint == case.fingerprint()
    }
}

impl From<answer::Rejection> for Stop {
    fn from(rejection: answer::Rejection) -> Self {
        Self::Rejected { by: rejection.by, reason: rejection.reason }
    }
}

impl From<hold::Hold> for Stop {
    fn from(hold: hold::Hold) -> Self {
        Self::Held(hold.cause)
    }
}

/// Records a refusal and leaves what goes with it. Returns the message.
///
/// The call is refused whatever happens here, so a failure to write is ignored.
pub fn refuse(case: &Case, stop: Stop, style: Style) -> String {
    let _survive = signals::Scoped::survive_size_limit();
    let is_by_rule = !matches!(stop, Stop::Held(_) | Stop::Failed(_));
    let request_id = match stop {
        Stop::Unattended | Stop::YesOutdated | Stop::PutToAgent | Stop::Unanswered | Stop::TimedOut(_) => {
            request::leave(case).ok().map(|request| request.id)
        }
        Stop::Declined | Stop::Rejected { .. } | Stop::Denied | Stop::Held(_) | Stop::Failed(_) => None,
    };
    if is_by_rule {
        protect::add(case);
    }

    let outcome = if matches!(stop, Stop::Denied) { Outcome::Denied } else { Outcome::Refused };
    let record = Record {
        request: request_id.clone(),
        detail: Some(report::cause(&stop)),
        ..Record::of(case, Event::Refusal, outcome)
    };
    let _ = journal::append(case.caller, &record);
    let new_hold = if is_by_rule { hold::count_refusal(case) } else { None };
    // A prune also removes the old files of refusals.
    usage::add(case.caller, 0, &case.policy_files.limits());

    report::refusal(case, &stop, request_id.as_deref(), new_hold.as_ref().map(|hold| hold.cause.as_str()), style)
}

/// Clears away what refusals of the call with this key have left, now that a person has allowed it.
pub fn settle(caller: &Caller, key: &str) {
    request::close(caller, key);
    protected::lift(&caller.state, key);
    hold::forget_refusals(caller, key);
}

/// Removes the requests, passes, grants and other files that have expired.
pub fn sweep(caller: &Caller) -> Result<(), Failure> {
    let folders = [
        (request::FOLDER, request::KEPT_FOR),
        (answer::REASONS, request::KEPT_FOR),
        (hold::REFUSALS, Span::days(1)),
        (protected::FOLDER, protected::LASTS),
        (pass::FOLDER, pass::LASTS),
        (unconfirmed::FOLDER, pass::LASTS),
    ];
    for (folder, kept_for) in folders {
        for path in caller.state.files(folder)? {
            if age_of_file(&path).is_some_and(|age| age > kept_for) {
                let _ = fs::remove_file(path);
            }
        }
    }
    protected::sweep(&caller.state)?;
    grant::sweep(caller)
}

/// How long ago the file at `path` was last written.
fn age_of_file(path: &Path) -> Option<Span> {
    let modified = path.metadata().ok()?.modified().ok()?;
    Some(Time(modified).age())
}
