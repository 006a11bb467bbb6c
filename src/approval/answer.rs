//! People's answers to requests.
//!
//! Beside the requests, `FINGERPRINT.approved` is an approval that has not been used yet, and `KEY.rejected` is a
//! rejection. `ACT.answered` leads to either from the same act in other words.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Consent;
use super::request::{self, FOLDER, Filed, Request, everywhere};
use crate::caller::Caller;
use crate::failure::Result;
use crate::journal::{self, Authority, Event, Outcome, Record};
use crate::judge::case::Case;
use crate::state;
use crate::text::units::{Span, Time};
use crate::text::{escape, redact, short_hash, shorten};

/// The folder of the reasons that no agent has read yet.
pub const REASONS: &str = "reasons";
/// After this long, and once its reason has been read, a rejection no longer keeps a call from asking again.
const REJECTION_LASTS: Span = Span::minutes(60);

/// How an answer has come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Channel {
    CommandLine,
    Screen,
    Ntfy,
    /// It is the exit status of the command of `watch --ask-with`.
    Command,
}

impl Channel {
    /// Returns what the journal says about it.
    fn words(self) -> Option<&'static str> {
        match self {
            Self::CommandLine => None,
            Self::Screen => Some("through watch"),
            Self::Ntfy => Some("through ntfy"),
            Self::Command => Some("through --ask-with"),
        }
    }

    fn person(self, caller: &Caller) -> String {
        match self.words() {
            Some(words) => format!("{} {words}", caller.user_name()),
            None => caller.user_name(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Approval {
    id: String,
    fingerprint: String,
    by: String,
    until: Time,
    expects_undo: bool,
    /// With this it can still be turned into a rejection.
    #[serde(default)]
    request: Option<Request>,
}

/// A person's no to a request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rejection {
    pub reason: Option<String>,
    pub by: String,
    pub time: Time,
    pub request: Request,
}

/// The request that was answered last for one act.
#[derive(Serialize, Deserialize)]
struct Answered {
    key: String,
    fingerprint: String,
}

impl Filed {
    /// Writes an answer to the journal.
    pub fn record(&self, caller: &Caller, channel: Channel, answer: Outcome, detail: Option<String>) -> Result<()> {
        let Request { dir, id, run, agent, command, preview, .. } = self.request.clone();
        let record = Record::new(caller, Event::Answer, answer, command).with_preview(preview);
        let authority = Some(Authority::Person { by: channel.person(caller) });
        journal::append(caller, &Record { dir, request: Some(id), run, agent, detail, authority, ..record })?;
        Ok(())
    }

    /// Lets the act run once within the time `lasts`. That is recorded first.
    pub fn approve(&self, caller: &Caller, channel: Channel, lasts: Span) -> Result<()> {
        self.record(caller, channel, Outcome::Approved, channel.words().map(String::from))?;
        let Request { id, fingerprint, undo, key, .. } = self.request.clone();
        let path = self.folder.join(format!("{fingerprint}.approved"));
        // Closed first: the call may run, and be refused anew, the moment that the approval is there.
        super::settle(caller, &key);
        forget_reason(caller, &key);
        let (by, until, request) = (channel.person(caller), Time::after(lasts), Some(self.request.clone()));
        state::save(&path, &Approval { id, fingerprint, by, until, expects_undo: undo.is_promised(), request })?;
        self.mark_act()
    }

    /// Closes the request, and leaves the `reason` for the agent. That takes effect even if it cannot be recorded.
    pub fn reject(&self, caller: &Caller, channel: Channel, reason: Option<String>) -> Result<()> {
        let key = &self.request.key;
        let (by, request) = (channel.person(caller), self.request.clone());
        let rejection = Rejection { reason: reason.clone(), by, time: Time::now(), request };
        if reason.is_some() {
            // This lies beside the request, where the agent can remove it.
            let folder = self.folder.with_file_name(REASONS);
            let _ = state::make(&folder);
            state::save(&folder.join(key), &rejection)?;
        }
        state::save(&self.folder.join(format!("{key}.rejected")), &rejection)?;
        request::dequeue(caller, key);
        self.mark_act()?;
        self.record(caller, channel, Outcome::Rejected, reason.map(redact))
    }

    fn mark_act(&self) -> Result<()> {
        let Request { act: Some(act), key, fingerprint, .. } = self.request.clone() else { return Ok(()) };
        state::save(&self.folder.join(name_of_mark(&act)), &Answered { key, fingerprint })
    }
}

fn name_of_mark(act: &str) -> String {
    format!("{}.answered", short_hash(act))
}

fn answered(case: &Case) -> Option<Answered> {
    everywhere(case.caller, name_of_mark(&case.act())).find_map(|path| state::load(&path))
}

/// Lists the requests that were rejected, which a person may yet approve.
pub fn rejected(caller: &Caller) -> Result<impl Iterator<Item = Filed>> {
    let paths = caller.state.files(FOLDER)?.into_iter().filter(|path| path.extension() == Some("rejected".as_ref()));
    Ok(paths.filter_map(|path| {
        Some(Filed { request: state::load::<Rejection>(&path)?.request, is_open: false, folder: path.parent()?.into() })
    }))
}

/// Finds the request `id`, if it is approved and that has not been used.
pub fn approved(caller: &Caller, id: &str) -> Result<Option<Filed>> {
    let mut approvals = caller.state.load_all::<Approval>(FOLDER)?;
    let found = approvals.find(|(_, approval)| request::is_named(&approval.id, id));
    Ok(found.and_then(|(path, approval)| {
        Some(Filed { request: approval.request?, is_open: false, folder: path.parent()?.into() })
    }))
}

/// Lists the requests whose approval has not been used, and still holds.
pub fn unused(caller: &Caller) -> Result<Vec<Request>> {
    let approvals = caller.state.load_all::<Approval>(FOLDER)?.filter(|(_, approval)| !approval.until.is_past());
    Ok(approvals.filter_map(|(_, approval)| approval.request).collect())
}

/// An approval that was taken back.
pub struct Withdrawn {
    /// An approval of an earlier release has not kept its request.
    pub request: Option<Filed>,
}

/// Takes back the approval of the request `id`, if there is one that has not been used yet.
pub fn withdraw(caller: &Caller, id: &str) -> Result<Option<Withdrawn>> {
    let mut withdrawn = None;
    for (path, approval) in caller.state.load_all::<Approval>(FOLDER)? {
        if request::is_named(&approval.id, id) && fs::remove_file(&path).is_ok() {
            let folder: PathBuf = path.parent().map(PathBuf::from).unwrap_or_default();
            withdrawn =
                Some(Withdrawn { request: approval.request.map(|request| Filed { request, is_open: false, folder }) });
        }
    }
    Ok(withdrawn)
}

/// Uses up the approval of exactly this case, or of the same act, if there is one.
pub(super) fn take_approval(case: &Case) -> Option<Consent> {
    let own = case.fingerprint();
    let fingerprints = std::iter::once(own.clone()).chain(answered(case).map(|answered| answered.fingerprint));
    for path in fingerprints.flat_map(|fingerprint| everywhere(case.caller, format!("{fingerprint}.approved"))) {
        let Some(approval) = state::load::<Approval>(&path) else { continue };
        let is_for_case =
            approval.fingerprint == own || approval.request.is_some_and(|request| request.act == Some(case.act()));
        let has_lost_its_undo = approval.expects_undo && case.obstacle.is_some();
        // Of several calls that try, only one can remove the file.
        if is_for_case && !approval.until.is_past() && !has_lost_its_undo && fs::remove_file(&path).is_ok() {
            let authority = Authority::Approval { id: approval.id, by: approval.by };
            return Some(Consent::new(case, authority, approval.expects_undo));
        }
    }
    None
}

/// Finds a rejection of this call or of the same act that is recent, or whose reason has not been read. It then has been.
pub(super) fn take_rejection(case: &Case) -> Option<Rejection> {
    for key in std::iter::once(case.key()).chain(answered(case).map(|answered| answered.key)) {
        let mut paths = everywhere(case.caller, format!("{key}.rejected"));
        if let Some(rejection) = paths.find_map(|path| state::load::<Rejection>(&path))
            && (forget_reason(case.caller, &key) || rejection.time.age() < REJECTION_LASTS)
        {
            return Some(rejection);
        }
    }
    None
}

/// Tells whether the reason for the rejection with this key was still unread.
fn forget_reason(caller: &Caller, key: &str) -> bool {
    caller.state.existing().filter(|dir| fs::remove_file(dir.join(REASONS).join(key)).is_ok()).count() > 0
}

/// Whether any agent has yet to read the reason for a rejection.
pub fn has_untold_reasons(caller: &Caller) -> bool {
    caller.state.files(REASONS).is_ok_and(|files| !files.is_empty())
}

/// Returns a sentence for each rejection in the caller's run whose reason the agent has not read. It then has.
pub fn take_untold_reasons(caller: &Caller) -> Vec<String> {
    let Some(membership) = caller.membership() else { return Vec::new() };
    let mut sentences = Vec::new();
    for (path, rejection) in caller.state.load_all::<Rejection>(REASONS).into_iter().flatten() {
        if rejection.request.run.as_ref() == Some(&membership.run) && fs::remove_file(path).is_ok() {
            let (command, reason) = (shorten(&rejection.request.command, 200), rejection.reason.unwrap_or_default());
            sentences.push(escape(&format!("askfirst: a person has rejected `{command}`. Their reason: {reason}")));
        }
    }
    sentences
}
