//! Requests that refusals leave, and people's answers to them.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Consent;
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::journal::Authority;
use crate::judge::case::{Case, Undo};
use crate::judge::finding::Preview;
use crate::state;
use crate::sys::lookup;
use crate::sys::probe::Probe;
use crate::text::escape_path;
use crate::text::units::{Span, Time};

pub const FOLDER: &str = "requests";
pub const KEPT_FOR: Span = Span::days(7);
const REJECTION_LASTS: Span = Span::minutes(60);
/// Among 10,000 requests, two share an id once in five million times.
const ID_LENGTH: usize = 12;
const MOST_NAMES: usize = 10_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub time: Time,
    pub dir: String,
    pub command: String,
    pub preview: Vec<Preview>,
    pub undo: Undo,
    /// Names the call, so that trying again leaves no second request.
    pub key: String,
    pub fingerprint: String,
}

#[derive(Serialize, Deserialize)]
struct Approval {
    id: String,
    fingerprint: String,
    by: String,
    until: Time,
    expects_undo: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rejection {
    pub reason: Option<String>,
    pub by: String,
    pub time: Time,
    pub request: Request,
}

/// A request, and the folder that holds it. Its answer is kept there too, where the caller can write.
pub struct Filed {
    pub request: Request,
    /// It has not been rejected.
    pub is_open: bool,
    folder: PathBuf,
}

fn everywhere(caller: &Caller, name: String) -> impl Iterator<Item = PathBuf> {
    caller.state.existing().map(move |dir| dir.join(FOLDER).join(&name))
}

/// Files the request for `case`, and tells a person if it is new.
pub fn leave(case: &Case, fingerprint: &str) -> Result<Request> {
    let (request, is_new) = file(case, fingerprint)?;
    if is_new {
        notify(case, &request);
    }
    Ok(request)
}

/// Files the request for `case`, and returns it with whether it is new.
pub fn file(case: &Case, fingerprint: &str) -> Result<(Request, bool)> {
    let (key, undo) = (case.key(), case.undo());
    let path = case.caller.state.folder(FOLDER)?.join(format!("{key}.json"));
    let is_same =
        |request: &Request| request.fingerprint == fingerprint && request.undo == undo && request.time.age() < KEPT_FOR;
    if let Some(same) = state::load(&path).filter(is_same) {
        return Ok((same, false));
    }
    let (id, dir, command) = (fingerprint[..ID_LENGTH].into(), escape_path(&case.dir()), case.subject.redacted());
    let request = Request {
        id,
        time: Time::now(),
        dir,
        command,
        preview: case.previews(MOST_NAMES),
        undo,
        key,
        fingerprint: fingerprint.into(),
    };
    let bytes = state::encode(&request);
    // Of racing calls only one makes it new, so a person is told once.
    let is_new = match state::draft(&path, &bytes).map_err(Failure::state)?.persist_noclobber(&path) {
        Ok(_) => true,
        Err(_)
            if state::load(&path).is_some_and(|found: Request| {
                found.fingerprint == fingerprint && found.undo == request.undo && found.time.age() < KEPT_FOR
            }) =>
        {
            false
        }
        Err(failed) => failed.file.persist(&path).map(|_| true).map_err(Failure::state)?,
    };
    Ok((request, is_new))
}

/// Runs the person's own command. It runs past the shims, or its webhook would be one more request.
pub fn notify(case: &Case, request: &Request) {
    let command = match case.policy_files.policy().map_or(&[][..], |policy| &policy.notify) {
        [] => return,
        [line] => Probe::program(&case.caller.env, "/bin/sh").args(["-c", line]),
        [program, args @ ..] => Probe::program(&case.caller.env, program).args(args),
    };
    command
        .env("PATH", lookup::path_without_shims(&case.caller.env))
        .without(["BASH_ENV"])
        .input(state::encode(request))
        .detach(std::time::Duration::from_secs(1));
}

/// The open requests, oldest first.
pub fn pending(caller: &Caller) -> Result<Vec<Filed>> {
    let open = caller
        .state
        .files(FOLDER)?
        .into_iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    let filed = open
        .filter_map(|path| Some(Filed { request: state::load(&path)?, is_open: true, folder: path.parent()?.into() }));
    let mut pending: Vec<Filed> = filed.filter(|filed| filed.request.time.age() < KEPT_FOR).collect();
    pending.sort_by_key(|filed| filed.request.time);
    Ok(pending)
}

/// The requests that were rejected, which a person may yet approve.
pub fn rejected(caller: &Caller) -> Result<impl Iterator<Item = Filed>> {
    Ok(caller.state.load_all::<Rejection>(FOLDER)?.filter_map(|(path, rejection)| {
        Some(Filed { request: rejection.request, is_open: false, folder: path.parent()?.into() })
    }))
}

/// Takes the request with this key off the queue.
pub fn dequeue(caller: &Caller, key: &str) {
    everywhere(caller, format!("{key}.json")).for_each(|path| _ = fs::remove_file(path));
}

pub fn close(caller: &Caller, key: &str) {
    everywhere(caller, format!("{key}.json"))
        .chain(everywhere(caller, format!("{key}.rejected")))
        .for_each(|path| _ = fs::remove_file(path));
}

impl Filed {
    pub fn approve(&self, caller: &Caller, by: String, lasts: Span) -> Result<()> {
        let Request { id, fingerprint, undo, key, .. } = self.request.clone();
        let path = self.folder.join(format!("{fingerprint}.approved"));
        // Closed first: the call may run, and be refused anew, the moment that the approval is there.
        super::settle(caller, &key);
        state::save(
            &path,
            &Approval { id, fingerprint, by, until: Time::after(lasts), expects_undo: undo.is_promised() },
        )
    }

    pub fn reject(&self, caller: &Caller, by: String, reason: Option<String>) -> Result<()> {
        close(caller, &self.request.key);
        let rejection = Rejection { reason, by, time: Time::now(), request: self.request.clone() };
        state::save(&self.folder.join(format!("{}.rejected", self.request.key)), &rejection)
    }
}

/// Whether `typed` is `id`, or enough of its start.
pub fn is_named(id: &str, typed: &str) -> bool {
    typed.len() >= 4 && id.starts_with(typed)
}

/// Takes back an approval that has not been used yet.
pub fn withdraw(caller: &Caller, id: &str) -> Result<bool> {
    let mut was_there = false;
    for (path, approval) in caller.state.load_all::<Approval>(FOLDER)? {
        was_there |= is_named(&approval.id, id) && fs::remove_file(path).is_ok();
    }
    Ok(was_there)
}

/// Uses up the approval of exactly this case. Removing its file is the one step that only one caller can win.
pub fn take_approval(case: &Case, fingerprint: &str) -> Option<Consent> {
    everywhere(case.caller, format!("{fingerprint}.approved")).find_map(|path| {
        let approval = state::load::<Approval>(&path)
            .filter(|approval| approval.fingerprint == fingerprint && !approval.until.is_past())?;
        let authority = Authority::Approval { id: approval.id, by: approval.by };
        let is_as_promised = !approval.expects_undo || case.obstacle.is_none();
        (is_as_promised && fs::remove_file(&path).is_ok()).then(|| Consent::new(case, authority, approval.expects_undo))
    })
}

pub fn rejection(caller: &Caller, key: &str) -> Option<Box<Rejection>> {
    everywhere(caller, format!("{key}.rejected"))
        .filter_map(|path| state::load::<Box<Rejection>>(&path))
        .find(|rejection| rejection.time.age() < REJECTION_LASTS)
}
