//! `askfirst status`: says on one screen whether the guard is on, and whether anything needs a person.

use std::collections::BTreeSet;

use serde::Serialize;

use super::args::Format;
use super::databases::{self, Coverage, Trial};
use super::output::print_json;
use super::{CliResult, run, shims};
use crate::agents::{AGENTS, Agent, health, settings};
use crate::approval::grant::{self, Grant};
use crate::approval::hold::{self, Hold};
use crate::approval::request::{self, Request};
use crate::approval::{answer, notify};
use crate::caller::Caller;
use crate::facts::policy_files;
use crate::failure::Result;
use crate::history::usage;
use crate::report::Style;
use crate::sys::lookup;
use crate::text::units::{Size, Time};
use crate::text::{count, escape, redact, shorten};

/// This many requests, and this many grants, get a line of their own.
const MOST_LISTED: usize = 5;

#[derive(Serialize)]
struct Status {
    shims: Shims,
    /// The agents whose settings call a copy of askfirst that exists, and do not switch that off.
    hooks: Vec<Agent>,
    seal: Seal,
    databases: Vec<Coverage>,
    holds: Vec<Hold>,
    requests: Vec<Open>,
    /// The requests that have got a yes which no call has used yet.
    approved: Vec<Open>,
    grants: Vec<Grant>,
    /// All that askfirst has on the disk.
    store_bytes: u64,
    store_limit: u64,
    /// Each is a sentence about something that is broken.
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Shims {
    /// A call from here would meet them.
    on_path: bool,
    tools: BTreeSet<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Seal {
    /// This process is in a sealed run.
    On,
    ByDefault,
    Off,
}

#[derive(Serialize)]
struct Open {
    id: String,
    time: Time,
    command: String,
    /// A call waits for the answer right now.
    waiting: bool,
}

impl Open {
    fn of(Request { id, time, command, .. }: Request, waiting: bool) -> Self {
        Self { id, time, command, waiting }
    }

    fn print(&self) {
        let state = if self.waiting { "waiting".into() } else { format!("{} ago", self.time.age()) };
        println!("{}", escape(&format!("  {}  {state:8}  {}", self.id, shorten(&self.command, 50))));
    }
}

/// Prints the status.
pub fn status(caller: &Caller, format: Format) -> CliResult {
    let status = Status::find(caller)?;
    if format.json {
        print_json(&status)?;
    } else {
        status.print(Style::for_stdout(caller));
    }
    Ok(0)
}

fn find_shims(caller: &Caller) -> Shims {
    let mut with_git = lookup::search_path(&caller.env).into_iter().filter(|dir| lookup::is_program(&dir.join("git")));
    let on_path = with_git.next().filter(|dir| lookup::is_askfirst(&dir.join("git")));
    let dir = on_path.clone().or(shims::default_dir(caller).ok());
    Shims { on_path: on_path.is_some(), tools: dir.map(|dir| shims::names_in(&dir)).unwrap_or_default() }
}

impl Status {
    fn find(caller: &Caller) -> Result<Self> {
        let seal = if crate::sys::is_sealed() {
            Seal::On
        } else if run::is_sealed_by_default(caller) {
            Seal::ByDefault
        } else {
            Seal::Off
        };
        let mut requests = Vec::new();
        for filed in request::pending(caller)? {
            let waiting = filed.has_waiting_call();
            requests.push(Open::of(filed.request, waiting));
        }
        let (databases, mut problems) = databases::coverage(caller, Trial::Login);
        problems.extend(
            policy_files::here(caller).policy().err().map(|failure| format!("broken policy: {}", redact(failure))),
        );
        problems.extend(
            notify::last_failure(caller)
                .map(|failed| format!("notify failed {} ago: {}", failed.time.age(), failed.cause)),
        );
        let mut hooks = Vec::new();
        for &agent in AGENTS {
            if let Some(cause) = health::obstacle(caller, agent) {
                problems.push(format!("the hook for {agent} does not work: {}", redact(cause)));
            } else if !settings::hooked_scopes(caller, agent).is_empty() {
                hooks.push(agent);
            }
        }
        let store_bytes = usage::on_disk(caller);
        Ok(Self {
            shims: find_shims(caller),
            hooks,
            seal,
            databases,
            holds: hold::all(caller).into_iter().map(|found| found.hold).collect(),
            requests,
            approved: answer::unused(caller)?.into_iter().map(|request| Open::of(request, false)).collect(),
            grants: grant::all(caller)?.into_iter().filter(Grant::is_live).collect(),
            store_bytes,
            store_limit: usage::limit(
                caller.state.primary().unwrap_or("/".as_ref()),
                store_bytes,
                &policy_files::without_project(caller).limits(),
            ),
            problems,
        })
    }

    fn print(&self, style: Style) {
        let tools = count(self.shims.tools.len(), "tool");
        match self.shims.on_path {
            true => println!("shims     {}, for {tools}", style.good("on")),
            false => println!("shims     not in this shell. An agent gets them by: askfirst run -- AGENT"),
        }
        match Vec::from_iter(self.hooks.iter().map(Agent::to_string)).join(", ").as_str() {
            "" => println!("hooks     {}. To add them: askfirst setup", style.warn("none")),
            agents => println!("hooks     {}", style.good(agents)),
        }
        match self.seal {
            Seal::On => println!("seal      {}", style.good("on")),
            Seal::ByDefault => println!("seal      {}", style.good("on for every run")),
            Seal::Off => println!("seal      not in this shell. An agent gets it by: askfirst run --seal -- AGENT"),
        }
        self.databases.iter().for_each(|database| database.print("database  ", style));
        match self.holds.first() {
            Some(hold) => {
                println!("hold      {}: {}. To end it: askfirst release", style.bad("on"), redact(&hold.cause))
            }
            None => println!("hold      none"),
        }
        match self.requests.len() {
            0 => println!("requests  none"),
            number => println!("requests  {}. To answer: askfirst watch", style.warn(&format!("{number} open"))),
        }
        self.requests.iter().rev().take(MOST_LISTED).for_each(Open::print);
        if !self.approved.is_empty() {
            println!("approved  {} not used yet. To take one back: askfirst reject ID", self.approved.len());
            self.approved.iter().take(MOST_LISTED).for_each(Open::print);
        }
        match self.grants.len() {
            0 => println!("grants    none"),
            number => println!("grants    {number} in force"),
        }
        for grant in self.grants.iter().take(MOST_LISTED) {
            let left = format!("{} left, {}", grant.max - grant.used, grant.until.left());
            println!("{}", escape(&format!("  {}  {left}  {}", grant.id, shorten(&grant.command, 45))));
        }
        let (size, limit) = (Size(self.store_bytes), Size(self.store_limit));
        match size > limit {
            true => println!(
                "store     {size}, {}. What the last day's runs found stays",
                style.warn(&format!("over its limit of {limit}"))
            ),
            false => println!("store     {size}"),
        }
        for problem in &self.problems {
            println!("{} {}", style.bad("problem:"), escape(problem));
        }
    }
}
