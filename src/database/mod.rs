//! Knows a project's databases, and dumps and restores them with their engine's own programs.
//!
//! | Module | Its job |
//! |---|---|
//! | `address` | Reads a URL in any framework's dialect, and names a database |
//! | `variables`, `compose`, `project` | Find the databases that a workspace names, and group them by server |
//! | `place`, `container` | Whether a server is on this machine, and where |
//! | `session` | Logs in to one that is |
//! | `seen` | What is remembered of a workspace's servers between two looks |
//! | `postgres`, `mysql` | What is particular to each [`Engine`] |
//! | `outline`, `sqlite` | The tables and the schema of a dump, or of a SQLite file |
//!
//! An error here is a sentence for a person, and has no password in it.

mod address;
mod compose;
mod container;
mod mysql;
mod outline;
mod place;
mod postgres;
mod project;
mod seen;
mod session;
pub mod sqlite;
mod variables;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead};
use std::path::PathBuf;

use crate::policy::files::PolicyFiles;
pub use address::{Address, EngineKind, is_name};
pub use outline::{Outline, TableChange};
pub use place::{Place, is_here, tunnel_at};
#[cfg(target_os = "linux")]
pub use project::Named;
pub use project::{Project, Purpose, Server, variables_in_file};
pub use seen::*;
pub use session::{Client, Session};
pub use variables::{Variables, is_about_database, read_variables};

/// Whether the policy forbids us to log in, or is broken and may do so.
pub fn is_switched_off(policy_files: &PolicyFiles) -> bool {
    policy_files.policy().map_or(true, |policy| policy.keeps_no_database)
}

/// Why nothing is kept, where a policy says so.
pub const SWITCHED_OFF: &str = "the policy has run.keep_databases = false, or is broken";

/// A value, or why there is none.
pub type Answer<T> = Result<T, String>;

/// What a cheap look at a server shows.
#[derive(Default)]
pub struct Listing {
    /// The server's own databases are not among them.
    pub databases: BTreeSet<String>,
    /// None is hidden from the login.
    pub shows_all: bool,
    /// While this stays the same, no database has changed.
    pub stamp: String,
    /// While this stays the same, a database that joins the list is a new one, and was not just hidden before.
    pub viewpoint: String,
}

/// A restore that is ready, so that little time passes between the last look at a database and its start.
pub struct Script {
    statements: File,
    /// This has to be sent apart from those.
    create_database: String,
    clients: &'static str,
}

/// One kind of database server.
pub trait Engine {
    /// Returns the paths that the Unix socket of `address` may have.
    fn sockets(&self, address: &Address) -> Vec<PathBuf>;
    /// Returns the arguments and the variables with which its programs log in to `address`, and to nothing else.
    fn login(&self, address: &Address) -> session::LoginSettings;
    /// Lists the databases in which the server has its own affairs.
    fn own_databases(&self) -> &'static str;
    fn list(&self, client: &Client) -> Answer<Listing>;
    /// Writes all of `database` to `file`. Equal databases give equal bytes.
    fn dump(&self, client: &Client, database: &str, file: &File) -> Answer<()>;
    fn outline(&self, dump: &mut dyn BufRead) -> io::Result<Outline>;
    /// Names a session that has a lock in `database` just now.
    fn lock_holder(&self, client: &Client, database: &str) -> Answer<Option<String>>;
    /// Writes the statements that make `database` as `dump` has it. It changes nothing yet.
    fn prepare(&self, client: &Client, database: &str, dump: &File) -> Answer<Script>;
    /// Runs `script`, and creates the database unless it `exists`.
    fn restore(&self, client: &Client, database: &str, exists: bool, script: &Script) -> Answer<()>;
    /// Whether a restore over a database that exists happens whole or not at all.
    fn restores_whole(&self) -> bool;
    fn remove(&self, client: &Client, database: &str) -> Answer<()>;
}

impl EngineKind {
    /// Returns its engine, if databases of this kind are kept.
    pub fn engine(self) -> Option<&'static dyn Engine> {
        match self {
            Self::Postgres => Some(&postgres::Postgres),
            Self::Mysql => Some(&mysql::Mysql),
            Self::Other => None,
        }
    }
}
