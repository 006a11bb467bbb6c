//! A person's decisions: `pending`, `approve`, `reject`, `revoke`, `hold` and `release`.
//!
//! Whatever allows something needs a person at a terminal, and is in the journal before it takes effect. Whatever only
//! forbids is open to anybody, and takes effect first.

use std::error::Error;
use std::io::{self, Write};

use super::CliResult;
use super::args::Format;
use super::output::print_table;
use super::person::{self, TypedReply};
use crate::approval::answer::{self, Channel};
use crate::approval::request::{self, Filed, Request};
use crate::approval::rerun::Rerun;
use crate::approval::{grant, hold};
use crate::caller::Caller;
use crate::facts::policy_files;
use crate::journal::{self, Event, Record};
use crate::report::{self, Style};
use crate::state;
use crate::sys::terminal::Terminal;
use crate::text::units::Span;
use crate::text::{count, escape, escape_path, shorten};

/// Lists the open requests.
pub fn pending(caller: &Caller, format: Format) -> CliResult {
    let requests: Vec<Request> = request::pending(caller)?.into_iter().map(|filed| filed.request).collect();
    if format.json {
        for request in &requests {
            io::stdout().write_all(&state::encode(request))?;
        }
    } else if requests.is_empty() {
        println!("No request is waiting.");
    } else {
        print_table(["ID", "AGE", "DIRECTORY", "COMMAND"], requests.into_iter().map(request_row).collect());
    }
    Ok(0)
}

fn request_row(request: Request) -> [String; 4] {
    [request.id, request.time.age().to_string(), request.dir, shorten(&request.command, 100)]
}

/// The open or rejected request that `id` names.
pub fn find_request(caller: &Caller, id: &str) -> Result<Filed, Box<dyn Error>> {
    let all = request::pending(caller)?.into_iter().chain(answer::rejected(caller)?);
    let mut named = all.filter(|filed| request::is_named(&filed.request.id, id));
    let Some(first) = named.next() else {
        return Err(format!("there is no open request {id}; `askfirst pending` lists them").into());
    };
    if named.any(|other| other.request.fingerprint != first.request.fingerprint) {
        return Err(format!("several requests start with {id}; `askfirst approve` goes through them all").into());
    }
    Ok(first)
}

/// Puts the request `id`, or else each open one, to the person. The status is 1 if the named one is not approved.
pub fn approve(caller: &Caller, id: Option<&str>) -> CliResult {
    let mut terminal = person::terminal(caller, "approve")?;
    let queue = match id {
        Some(id) => vec![find_request(caller, id)?],
        None => most_urgent_first(caller)?,
    };
    let lasts = policy_files::here(caller).limits().approval_time;
    if queue.is_empty() {
        println!("No request is waiting.");
    }
    let mut status = 0;
    for filed in &queue {
        let is_approved = offer(caller, &mut terminal, filed, lasts)?;
        if id.is_some() && !is_approved {
            status = 1;
        }
    }
    Ok(status)
}

fn most_urgent_first(caller: &Caller) -> Result<Vec<Filed>, Box<dyn Error>> {
    let (mut queue, waited_for) = (request::pending(caller)?, request::waited_for(caller)?);
    queue.sort_by_cached_key(|filed| filed.request.urgency(&waited_for));
    Ok(queue)
}

/// Shows one request and acts on the reply. Returns whether it is now approved.
fn offer(caller: &Caller, terminal: &mut Terminal, filed: &Filed, lasts: Span) -> Result<bool, Box<dyn Error>> {
    let request = &filed.request;
    let id = escape(&request.id);
    let waits = if filed.has_waiting_call() { "A call is waiting for the answer." } else { "No call is waiting." };
    terminal.show(&format!("Request {id}, {} ago, in {}\n{waits}\n", request.time.age(), escape(&request.dir)));
    terminal.show(&report::prompt(&request.command, &request.preview, &request.undo, Style::for_terminal(caller)));
    match person::confirm(caller, terminal, "Allow it once?") {
        TypedReply::Yes if filed.is_open && !filed.is_current() => {
            println!("That request was closed or replaced while you read it, so nothing is approved.");
            Ok(false)
        }
        TypedReply::Yes => {
            let is_waiting = filed.has_waiting_call();
            filed.approve(caller, Channel::CommandLine, lasts)?;
            if is_waiting {
                println!("Approved. The waiting call goes on.");
                return Ok(true);
            }
            println!("Approved. No call is waiting, so an agent can do this once in the next {lasts}.");
            if matches!(request.rerun, Some(Rerun::Kept(_))) {
                println!("If the agent has gone, run it yourself: askfirst approve --run {id}");
            }
            Ok(true)
        }
        TypedReply::No => {
            filed.record(caller, Channel::CommandLine, journal::Outcome::Rejected, Some("left open".into()))?;
            println!("Not approved. To close it: askfirst reject {id} --reason TEXT");
            Ok(false)
        }
        TypedReply::Silence => Err("there was no answer".into()),
    }
}

/// Closes the request `id`, and takes back any approval of it that is not used yet.
pub fn reject(caller: &Caller, id: &str, reason: Option<String>) -> CliResult {
    let filed = match (answer::withdraw(caller, id)?, find_request(caller, id)) {
        (Some(answer::Withdrawn { request: Some(filed) }), _) => {
            report_revoked(caller, id);
            filed
        }
        (_, Ok(filed)) => filed,
        (Some(_), Err(_)) => {
            report_revoked(caller, id);
            return Ok(0);
        }
        (None, Err(error)) => return Err(error),
    };
    filed.reject(caller, Channel::CommandLine, reason)?;
    println!("Rejected: {}", escape(&shorten(&filed.request.command, 200)));
    println!("That holds for an hour. To change your mind: askfirst approve {}", escape(&filed.request.id));
    Ok(0)
}

/// Closes every open request.
pub fn reject_all(caller: &Caller, reason: Option<String>) -> CliResult {
    let queue = request::pending(caller)?;
    for filed in &queue {
        filed.reject(caller, Channel::CommandLine, reason.clone())?;
    }
    println!("Rejected {}. That holds for an hour, unless you approve one by its id.", count(queue.len(), "request"));
    Ok(0)
}

/// Ends the grant `id`, or takes back the approval of the request `id`.
pub fn revoke(caller: &Caller, id: &str) -> CliResult {
    let is_revoked = grant::revoke(caller, id)?.is_some() || answer::withdraw(caller, id)?.is_some();
    if !is_revoked {
        return Err(format!("there is no grant {id}; `askfirst grant --list` shows them").into());
    }
    report_revoked(caller, id);
    Ok(0)
}

fn report_revoked(caller: &Caller, id: &str) {
    let record = Record::new(caller, Event::Revoke, journal::Outcome::Done, format!("askfirst revoke {id}"));
    let _ = journal::append(caller, &record.by_person(caller));
    println!("Revoked {id}.");
}

/// Starts a hold on every workspace.
pub fn hold(caller: &Caller, reason: Option<String>) -> CliResult {
    hold::start(caller, reason)?;
    println!("On hold: askfirst lets no change through until a person runs `askfirst release`.");
    Ok(0)
}

/// Shows every hold, and ends them all once the person agrees.
pub fn release(caller: &Caller) -> CliResult {
    let mut terminal = person::terminal(caller, "release a hold")?;
    let holds = hold::all(caller);
    if holds.is_empty() {
        println!("Nothing is on hold.");
        return Ok(0);
    }
    for hold::InForce { hold, .. } in &holds {
        let place = match &hold.workspace {
            Some(workspace) => format!("in {}", escape_path(workspace.path())),
            None => "everywhere".into(),
        };
        terminal.show(&format!("On hold {place} for {}: {}\n", hold.time.age(), escape(&hold.cause)));
    }
    if person::confirm(caller, &mut terminal, "Release?") != TypedReply::Yes {
        return Err("the hold stays".into());
    }

    hold::release(caller, &holds)?;
    println!("Released.");
    Ok(0)
}
