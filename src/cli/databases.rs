//! Says which of a workspace's databases are kept, for `status`, `doctor` and the start of a run.

use std::path::Path;
use std::time::Instant;

use serde::Serialize;

use crate::caller::Caller;
use crate::database::{Answer, DatabasesSeen, Project, SWITCHED_OFF, Session, is_switched_off};
use crate::facts::policy_files;
use crate::history::find;
use crate::report::Style;
use crate::text::{escape, escape_path, redact};

/// One database that the workspace names.
#[derive(Serialize)]
pub struct Coverage {
    name: String,
    source: String,
    kept: bool,
    /// Why it is not, with the cure.
    cause: Option<String>,
}

/// Says how much is done to find out.
#[derive(Clone, Copy, PartialEq)]
pub enum Trial {
    /// It logs in, and goes by the latest dump.
    Login,
    Dump,
}

/// Tries each database of the caller's workspace. Returns them, and a sentence about each file that could not be read.
pub fn coverage(caller: &Caller, trial: Trial) -> (Vec<Coverage>, Vec<String>) {
    let workspace = &find::workspace_here(caller);
    let policy_files = policy_files::here(caller);
    let (project, limits) = (Project::read(&caller.env, workspace, &policy_files), policy_files.limits());
    let seen = DatabasesSeen::of(&caller.state, workspace);
    let scratch = caller.state.writable().unwrap_or(Path::new(""));
    let mut all = Vec::new();
    for server in project.servers() {
        let mut session = if is_switched_off(&policy_files) {
            Err(SWITCHED_OFF.into())
        } else {
            Session::open(&caller.env, &server, None)
        };
        for named in server.databases() {
            let mut try_it = || -> Answer<()> {
                let (session, name) = (session.as_mut().map_err(|cause| cause.clone())?, &named.address.database);
                session.allow(limits.snapshot_size.0, Instant::now() + limits.database_time.0, scratch);
                let client = session.client(name)?;
                let has_worked =
                    seen.as_ref().and_then(|seen| seen.database(&named.address)).is_some_and(|seen| seen.gap.is_none());
                if (trial == Trial::Login && has_worked) || !session.listing.databases.contains(name) {
                    return Ok(());
                }
                session.engine.dump(client, name, &tempfile::tempfile_in(scratch).map_err(|error| error.to_string())?)
            };
            let cause = try_it().err();
            all.push(Coverage {
                name: named.address.name(),
                source: named.source.clone(),
                kept: cause.is_none(),
                cause,
            });
        }
    }
    for file in &project.files {
        let name = escape_path(file.strip_prefix(workspace).unwrap_or(file));
        if all.iter().all(|known| known.name != name) {
            all.push(Coverage { name, source: "SQLite".into(), kept: true, cause: None });
        }
    }
    (all, project.problems.iter().map(|problem| format!("a database may be missed: {}", redact(problem))).collect())
}

impl Coverage {
    /// Prints it below `label`, which has the width of the other lines' first column.
    pub fn print(&self, label: &str, style: Style) {
        let state = if self.kept { style.good("kept") } else { style.warn("not kept") };
        println!("{label}{state}: {} ({})", escape(&self.name), escape(&self.source));
        if let Some(cause) = &self.cause {
            println!("{:width$}{}", "", escape(cause), width = label.len());
        }
    }
}
