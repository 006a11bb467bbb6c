//! Keeps a workspace's local databases, and logs their changes as those of paths.
//!
//! A database's path is its URL, and its version is a file that has its dump. So the planner, the timeline and the
//! prune need to know nothing of databases. `look` finds what has changed on one server, `author` says whose step that
//! is, and `restore` puts a version back.

mod author;
mod look;
mod restore;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{checkpoint, find, usage};
use crate::caller::Caller;
use crate::database::{self, Address, Answer, DatabasesSeen, Project, Server, ServerSeen, Visitor};
use crate::facts::policy_files;
use crate::failure::{self, Failure, Result};
use crate::log::{AtPath, Id, LAST_SEEN, Log};
use crate::policy::Limits;
use crate::state;
use crate::store::Writer;
use crate::sys::signals;
use crate::text::escape;
use crate::trace;
pub use restore::{NotRestored, lock_holder, put_back};

/// Why the databases are looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// A run is about to begin.
    Afresh,
    /// The agent waits, so a server that has been slow is passed over.
    BetweenSteps,
    /// The same, where this step has just run.
    EndOf(Id),
    /// Somebody wants to know how they are now.
    OnRequest,
}

/// The databases of one workspace, while nobody else looks at them. Nothing of it lasts without [`Self::finish`].
pub struct Databases<'a> {
    caller: &'a Caller,
    /// It gets the changes that are no step's.
    log: Log,
    servers: Vec<Server>,
    /// This one is kept too, though the workspace may not name it.
    wanted: Option<Address>,
    is_switched_off: bool,
    pub seen: DatabasesSeen,
    stored: Option<DatabasesSeen>,
    limits: Limits,
    /// The state directory that is written to.
    dir: PathBuf,
    writer: Writer,
    lock: File,
    _survive: signals::Scoped,
}

/// Logs what has changed in the databases of the workspace of `log`. No failure here stops the caller.
pub fn catch_up(caller: &Caller, log: &Log, moment: Moment) {
    let look = || {
        let Some(mut databases) = Databases::open(caller, log, None)? else { return Ok(()) };
        databases.look(moment)?;
        databases.finish()
    };
    trace::or_note("a look at the databases", failure::contain(look));
}

/// Keeps the database `name` of `workspace` as it is now, and returns that version.
pub fn keep(caller: &Caller, workspace: &Path, name: &Path) -> Answer<AtPath> {
    let (mut databases, address) = Databases::for_name(caller, workspace, name)?;
    databases.look(Moment::OnRequest).map_err(|failure| failure.to_string())?;
    let version = databases.present(&address);
    databases.finish().map_err(|failure| failure.to_string())?;
    version
}

/// Returns a sentence about each database that is not kept, unless the person has had that since a run began.
pub fn take_untold_gaps(caller: &Caller, log: &Log) -> Vec<String> {
    let has_untold = |seen: DatabasesSeen| seen.gaps().any(|(_, gap)| !gap.is_told);
    let mut sentences = Vec::new();
    if DatabasesSeen::of(&caller.state, log.workspace()).is_some_and(has_untold)
        && let Ok(Some(mut databases)) = Databases::open(caller, log, None)
    {
        for database in databases.seen.servers.iter_mut().flat_map(|server| server.databases.values_mut()) {
            if let Some(gap) = database.gap.as_mut().filter(|gap| !gap.is_told) {
                let (name, cause) = (escape(&database.name), escape(&gap.cause));
                sentences.push(format!("askfirst: a rewind cannot cover {name} just now: {cause}"));
                gap.is_told = true;
            }
        }
        trace::or_note("the note of what was told", databases.close());
    }
    sentences
}

/// Notes that `visitor` is about to use the databases of the workspace of `log`.
pub fn note_visitor(caller: &Caller, log: &Log, visitor: Visitor) -> Result<()> {
    let Some(mut databases) = Databases::open(caller, log, None)? else { return Ok(()) };
    databases.seen.visitors.push(visitor);
    databases.close().map(drop)
}

/// Returns the name that the history has for the database whose URL is `typed`, if that is one.
pub fn name_for(caller: &Caller, typed: &Path) -> Option<PathBuf> {
    let address = Address::of_name(typed).filter(|address| address.kind.engine().is_some())?;
    let known = DatabasesSeen::of(&caller.state, &find::workspace_here(caller))
        .and_then(|seen| Some(seen.database(&address)?.name.clone()));
    Some(known.unwrap_or(address.name()).into())
}

impl<'a> Databases<'a> {
    /// Returns `None` if the workspace of `log` has no database to keep, and none is `wanted`.
    pub fn open(caller: &'a Caller, log: &Log, wanted: Option<Address>) -> Result<Option<Self>> {
        let workspace = log.workspace();
        let policy_files = policy_files::on_disk(caller, Some(workspace));
        let is_switched_off = database::is_switched_off(&policy_files);
        let mut servers =
            if is_switched_off { Vec::new() } else { Project::read(&caller.env, workspace, &policy_files).servers() };
        servers.retain(Server::may_be_local);
        if let Some(address) = &wanted
            && !servers.iter().any(|server| server.address.has_server_of(address))
        {
            servers.push(Server::of(address.clone()));
        }
        let is_known = || caller.state.existing().any(|dir| DatabasesSeen::path(dir, workspace).exists());
        if (is_switched_off && wanted.is_some()) || (servers.is_empty() && !is_known()) {
            return Ok(None);
        }
        caller.state.folder(LAST_SEEN)?;
        let dir = caller.state.writable()?.to_owned();
        let lock = DatabasesSeen::path(&dir, workspace).with_added_extension("lock");
        let lock = state::open(&lock).map_err(Failure::state)?;
        checkpoint::lock_in_time(&lock)?;
        // No sweep may come between reading the keys in there and storing them again.
        let writer = Writer::open(&caller.state).map_err(Failure::state)?;
        let stored = DatabasesSeen::of(&caller.state, workspace);
        let new = || DatabasesSeen { workspace: workspace.into(), servers: Vec::new(), visitors: Vec::new() };
        Ok(Some(Self {
            caller,
            log: log.clone(),
            servers,
            wanted,
            is_switched_off,
            seen: stored.clone().unwrap_or_else(new),
            stored,
            limits: policy_files.limits(),
            dir,
            writer,
            lock,
            _survive: signals::Scoped::survive_size_limit(),
        }))
    }

    /// Opens those of `workspace` for the sake of the database `name`, and returns its address too.
    fn for_name(caller: &'a Caller, workspace: &Path, name: &Path) -> Answer<(Self, Address)> {
        let address = Address::of_name(name).ok_or("its name is damaged")?;
        let opened =
            Log::of_day(&caller.state, workspace).and_then(|log| Self::open(caller, &log, Some(address.clone())));
        Ok((opened.map_err(|failure| failure.to_string())?.ok_or(database::SWITCHED_OFF)?, address))
    }

    /// Looks at every server, and logs what has changed.
    pub fn look(&mut self, moment: Moment) -> Result<()> {
        let until = Instant::now() + self.limits.database_time.0;
        let gone = Vec::from_iter(self.seen.visitors.iter().map(|visitor| visitor.process.has_ended()));
        for server in self.servers.clone() {
            let seen = self.seen.server(&server.address).cloned();
            let mut seen = seen.unwrap_or(ServerSeen { name: server.address.name(), ..ServerSeen::default() });
            self.look_at(&server, &mut seen, moment, until)?;
            *self.server_seen(&server.address) = seen;
        }
        self.note_unnamed(moment);
        // All that they have written has been seen now.
        let mut gone = gone.into_iter();
        self.seen
            .visitors
            .retain(|visitor| gone.next() == Some(false) && visitor.step.map(Moment::EndOf) != Some(moment));
        Ok(())
    }

    fn server_seen(&mut self, address: &Address) -> &mut ServerSeen {
        let servers = &mut self.seen.servers;
        let place = servers.iter().position(|seen| seen.is_at(address)).unwrap_or_else(|| {
            servers.push(ServerSeen { name: address.name(), ..ServerSeen::default() });
            servers.len() - 1
        });
        &mut servers[place]
    }

    /// Returns what the latest look has found at `address`.
    fn present(&self, address: &Address) -> Answer<AtPath> {
        match self.seen.database(address).map(|database| (&database.gap, &database.found)) {
            Some((Some(gap), _)) => Err(gap.cause.clone()),
            Some((None, Some(found))) => Ok(found.version.clone()),
            _ => Err("it has not been seen".into()),
        }
    }

    fn save(&mut self) -> Result<()> {
        if self.stored.as_ref() != Some(&self.seen) {
            state::save(&DatabasesSeen::path(&self.dir, self.log.workspace()), &self.seen)?;
            self.stored = Some(self.seen.clone());
        }
        Ok(())
    }

    /// Stores what it has seen, and has the new dumps cut into chunks in the background.
    pub fn finish(self) -> Result<()> {
        let (caller, limits) = (self.caller, self.limits);
        match self.close()? {
            0 => {}
            added => usage::add(caller, added, &limits),
        }
        Ok(())
    }

    /// Stores what it has seen, and returns how many bytes the store has gained.
    pub fn close(mut self) -> Result<u64> {
        self.save()?;
        Ok(self.writer.added)
    }
}
