//! A workspace's databases as askfirst last saw them, which all its runs share.
//!
//! As with its files, this is no history. Without it the next look only starts afresh.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Address, Listing, Place};
use crate::log::{AtPath, Id, LastSeen};
use crate::state::{self, Bytes, State};
use crate::store::Key;
use crate::sys::proc::Mark;
use crate::text::units::Time;

/// The ending of its file, which lies beside that of the workspace's paths.
pub const SEEN_ENDING: &str = "databases";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DatabasesSeen {
    pub workspace: Bytes,
    pub servers: Vec<ServerSeen>,
    /// The newest comes last.
    pub visitors: Vec<Visitor>,
}

/// A process of a run that may write to the databases, where no hook tells of that.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Visitor {
    pub run: Id,
    /// What it writes is this step's. With none it is a server or the like, which may write for anybody.
    pub step: Option<Id>,
    pub process: Mark,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerSeen {
    /// The name of one of its databases.
    pub name: String,
    pub place: Option<Place>,
    /// Nothing has changed while either of these stays the same.
    pub activity: Option<String>,
    pub stamp: Option<String>,
    /// The viewpoint of the latest look, and the databases that it has shown.
    pub existing: Option<(String, BTreeSet<String>)>,
    /// Those that are kept, by the name that the server has for them.
    pub databases: BTreeMap<String, DatabaseSeen>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DatabaseSeen {
    /// Its name in the history.
    pub name: String,
    pub found: Option<Found>,
    /// It is this run's own work.
    pub made_by: Option<Id>,
    pub gap: Option<Gap>,
    pub restoring: Option<Restoring>,
}

/// What a database was at the latest look that worked.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Found {
    /// A file that has its dump, or `None` if there was no such database.
    pub version: AtPath,
    /// What a dump of it gives. After a restore that may differ, since a server words some definitions anew.
    pub dump: Option<Key>,
}

/// Why the latest look at a database has failed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub cause: String,
    /// The agent of this run may have changed it since it was last found.
    pub run: Option<Id>,
    /// The person has heard of it since the latest run began.
    pub is_told: bool,
    /// The look has been slow, and no step waits for another until this time.
    pub rests_until: Option<Time>,
}

/// An undo has begun to put `target` back.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Restoring {
    pub target: AtPath,
    /// It has done either all of that or nothing.
    pub is_whole: bool,
}

impl DatabasesSeen {
    /// Returns the path of the file for `workspace` in the state directory `dir`.
    pub fn path(dir: &Path, workspace: &Path) -> PathBuf {
        LastSeen::path(dir, workspace).with_extension(SEEN_ENDING)
    }

    /// Reads what any state directory has for `workspace`.
    pub fn of(state: &State, workspace: &Path) -> Option<Self> {
        state.existing().find_map(|dir| state::load(&Self::path(dir, workspace)))
    }

    pub fn server(&self, address: &Address) -> Option<&ServerSeen> {
        self.servers.iter().find(|server| server.is_at(address))
    }

    pub fn database(&self, address: &Address) -> Option<&DatabaseSeen> {
        self.server(address)?.databases.get(&address.database)
    }

    /// Lists the databases that are not kept just now, each with why.
    pub fn gaps(&self) -> impl Iterator<Item = (&str, &Gap)> {
        self.all().filter_map(|database| Some((database.name.as_str(), database.gap.as_ref()?)))
    }

    pub fn all(&self) -> impl Iterator<Item = &DatabaseSeen> {
        self.servers.iter().flat_map(|server| server.databases.values())
    }

    /// Lists all that it needs of the store.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.all().filter_map(|database| database.found.as_ref()?.version.as_ref()?.key())
    }
}

impl ServerSeen {
    pub fn is_at(&self, address: &Address) -> bool {
        Address::parse(&self.name).is_some_and(|own| own.has_server_of(address))
    }

    /// Returns the databases that it had at the latest look, if those can be compared with `listing`.
    pub fn existing_before(&self, listing: &Listing) -> Option<&BTreeSet<String>> {
        self.existing.as_ref().filter(|(viewpoint, _)| *viewpoint == listing.viewpoint).map(|(_, names)| names)
    }

    /// Has the database of `address` kept from now on.
    pub fn follow(&mut self, address: &Address) -> &mut DatabaseSeen {
        let new = || DatabaseSeen { name: address.name(), found: None, made_by: None, gap: None, restoring: None };
        self.databases.entry(address.database.clone()).or_insert_with(new)
    }
}
