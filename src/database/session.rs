//! Runs an engine's programs against a local server, inside its container if it has one.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Address, Answer, Engine, Listing, Place, Server};
use crate::sys::environment::Environment;
use crate::sys::probe::{Exit, Probe};
use crate::sys::{lookup, paths};
use crate::text::{redact, shorten};

/// A server gets this long for a question, and one in a container more.
const DEADLINE: Duration = Duration::from_secs(3);
const DEADLINE_IN_CONTAINER: Duration = Duration::from_secs(6);
/// A restore waits this long for a lock.
const WAIT_FOR_LOCK: Duration = Duration::from_secs(4);
/// It only ends a restore that hangs.
const DEADLINE_OF_RESTORE: Duration = Duration::from_secs(3600);
/// Runs the first program that exists among those in `$0`.
const FIRST_THAT_EXISTS: &str = r#"for name in $0; do command -v "$name" >/dev/null && exec "$name" "$@"; done
echo "the container has no $name" >&2; exit 127"#;

/// How an engine's programs are told to log in.
pub struct LoginSettings {
    pub args: Vec<String>,
    /// A variable with no value is removed. A password goes here, since any user can read arguments.
    pub variables: Vec<(&'static str, Option<String>)>,
}

/// One login to one server.
pub struct Client<'a> {
    env: &'a Environment,
    engine: &'static dyn Engine,
    place: Place,
    pub(super) address: Address,
    /// A dump may be this large, and must be done by this time.
    most_bytes: u64,
    until: Instant,
    /// A restore has this open for as long as it runs.
    held: Option<&'a File>,
    /// The folder for files that are too large for memory.
    scratch: &'a Path,
}

/// A server that has answered.
pub struct Session<'a> {
    pub place: Place,
    pub engine: &'static dyn Engine,
    pub listing: Listing,
    /// Each login that works, with the databases that it is named for.
    clients: Vec<(Client<'a>, Vec<String>)>,
    /// The databases whose own login does not work, with the cause.
    barred: Vec<(String, String)>,
}

impl<'a> Session<'a> {
    /// Logs in to `server`, if that is local. It may have been `known` at some place before.
    pub fn open(env: &'a Environment, server: &Server, known: Option<&Place>) -> Answer<Self> {
        let Some(known) = known.filter(|place| place.still_holds()) else {
            return Self::open_at(env, server, Place::find(env, server)?);
        };
        let began = Instant::now();
        match Self::open_at(env, server, known.clone()) {
            // Where its processes cannot be seen, only this shows that a container has gone.
            Err(_) if known.processes.is_empty() && began.elapsed() < DEADLINE => Self::open(env, server, None),
            // A server that has just been stopped may not have gone yet.
            Err(cause) if cause.contains("refused") => Place::find(env, server).and(Err(cause)),
            outcome => outcome,
        }
    }

    fn open_at(env: &'a Environment, server: &Server, place: Place) -> Answer<Self> {
        let engine = server.address.kind.engine().ok_or("askfirst keeps no database of its kind")?;
        let mut session = Self { place, engine, listing: Listing::default(), clients: Vec::new(), barred: Vec::new() };
        let began = Instant::now();
        let mut last_cause = String::new();
        for (login, is_admin) in server.logins() {
            let address = Address { host: session.place.host.clone(), port: session.place.port, ..login.clone() };
            let (place, until, scratch) = (session.place.clone(), began, Path::new(""));
            let client = Client { env, engine, place, address, most_bytes: 0, until, held: None, scratch };
            let own = server.named.iter().filter(|named| named.address.user == login.user);
            let own = Vec::from_iter(own.map(|named| named.address.database.clone()));
            match engine.list(&client) {
                Ok(Listing { databases, shows_all, stamp, viewpoint }) => {
                    session.listing.shows_all |= shows_all;
                    session.listing.databases.extend(databases);
                    session.listing.stamp += &stamp;
                    session.listing.viewpoint += &viewpoint;
                    session.clients.push((client, own));
                    if is_admin {
                        break;
                    }
                }
                Err(cause) if began.elapsed() > DEADLINE => return Err(cause),
                Err(cause) => {
                    session.barred.extend(own.into_iter().map(|database| (database, cause.clone())));
                    last_cause = cause;
                }
            }
        }
        if session.clients.is_empty() { Err(last_cause) } else { Ok(session) }
    }

    /// Says how large a dump may be, by when all dumps must be done, and where there is room for one.
    pub fn allow(&mut self, most_bytes: u64, until: Instant, scratch: &'a Path) {
        for (client, _) in &mut self.clients {
            (client.most_bytes, client.until, client.scratch) = (most_bytes, until, scratch);
        }
    }

    /// Has a restore hold `lock`, even if it outlives us.
    pub fn hand_on(&mut self, lock: &'a File) {
        self.clients.iter_mut().for_each(|(client, _)| client.held = Some(lock));
    }

    /// Returns the login that is best for `database`.
    pub fn client(&self, database: &str) -> Answer<&Client<'a>> {
        if let Some((client, _)) = self.clients.iter().find(|(_, own)| own.iter().any(|own| own == database)) {
            return Ok(client);
        }
        match self.barred.iter().find(|(barred, _)| barred == database) {
            // It may only be hidden from the other logins.
            Some((_, cause)) if !self.listing.databases.contains(database) => Err(cause.clone()),
            _ => self.clients.first().map(|(client, _)| client).ok_or_else(String::new),
        }
    }

    /// Waits a few seconds for the locks in `database` to go. Names the session that still has one then.
    pub fn wait_for_locks(&self, database: &str) -> Answer<Option<String>> {
        let until = Instant::now() + WAIT_FOR_LOCK;
        while self.listing.databases.contains(database) {
            match self.engine.lock_holder(self.client(database)?, database)? {
                Some(_) if Instant::now() < until => std::thread::sleep(Duration::from_millis(100)),
                holder => return Ok(holder),
            }
        }
        Ok(None)
    }
}

/// Debian starts psql through a script, which takes longer than the call itself.
fn past_wrapper(path: PathBuf) -> PathBuf {
    if !path.ends_with("psql") || !path.canonicalize().is_ok_and(|real| real.ends_with("pg_wrapper")) {
        return path;
    }
    let versions = paths::list("/usr/lib/postgresql".as_ref()).unwrap_or_default();
    let number = |entry: &&std::fs::DirEntry| entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
    let newest = versions.iter().max_by_key(number).map(|entry| entry.path().join("bin/psql"));
    newest.filter(|newest| lookup::is_program(newest)).unwrap_or(path)
}

impl Client<'_> {
    /// Prepares the first of `programs` that exists, with the login and then `args`.
    pub(super) fn probe(&self, programs: &str, args: &[&str]) -> Answer<Probe> {
        let LoginSettings { args: login, variables } = self.engine.login(&self.address);
        let name = programs.rsplit(' ').next().unwrap_or_default();
        let probe = match &self.place.container {
            Some(container) => {
                let runtime = container.runtime.probe(self.env).ok_or("neither docker nor podman is on PATH")?;
                let passed =
                    variables.iter().filter(|(_, value)| value.is_some()).flat_map(|(name, _)| ["--env", name]);
                let exec = runtime.args(["exec", "--interactive"]).args(passed);
                exec.args([&container.id, "sh", "-c", FIRST_THAT_EXISTS, programs]).deadline(DEADLINE_IN_CONTAINER)
            }
            None => {
                let path = programs.split(' ').find_map(|name| lookup::real_tool(self.env, name));
                let path = path.ok_or(format!("{name} is not on PATH. Install it"))?;
                Probe::program(self.env, past_wrapper(path)).deadline(DEADLINE)
            }
        };
        let variables = variables.iter().map(|(name, value)| (*name, value.as_ref().map(|value| value.as_ref())));
        let probe = probe.env("PATH", lookup::path_without_shims(self.env)).without(["BASH_ENV"]).changed(variables);
        Ok(probe.known_as(name).args(login).args(args))
    }

    /// Runs `probe`, and returns what it has printed.
    pub(super) fn finish(&self, probe: Probe) -> Answer<String> {
        let cause = match probe.finish() {
            Ok(Exit::Success(output)) => return Ok(String::from_utf8_lossy(&output).into()),
            Ok(Exit::Failure { status, stderr }) => {
                let mut lines = stderr.lines().filter(|line| !line.to_lowercase().contains("warning"));
                let line = lines.clone().find(|line| line.to_lowercase().contains("error")).or(lines.next());
                line.map_or(format!("its client failed with status {status}"), String::from)
            }
            Err(failure) => failure.to_string(),
        };
        Err(shorten(&redact(Vec::from_iter(cause.split_whitespace()).join(" ")), 300))
    }

    /// Has `probe` write a dump to `file`, within the limits.
    pub(super) fn dump_to(&self, probe: Probe, file: &File, longest_pause: Duration) -> Answer<()> {
        let probe = probe.write_at_most(file, self.most_bytes, longest_pause).map_err(|error| error.to_string())?;
        let outcome = self.finish(probe.deadline(self.until.saturating_duration_since(Instant::now())));
        outcome.map(drop).map_err(|cause| match file.metadata() {
            Ok(found) if found.len() > self.most_bytes => format!("{cause}. Raise limits.snapshot_size"),
            _ if Instant::now() >= self.until => "its dump takes too long. Raise limits.database_time".into(),
            _ => cause,
        })
    }

    /// Has `probe` run all of `script`, however long that takes.
    pub(super) fn feed(&self, probe: Probe, mut script: &File) -> Answer<()> {
        let prepare = || {
            script.rewind()?;
            let probe = probe.read_from(script.try_clone()?).deadline(DEADLINE_OF_RESTORE);
            // It prints nothing. Its stdout is how it comes to hold the lock.
            Ok(match self.held {
                Some(lock) => probe.write_to(lock.try_clone()?),
                None => probe,
            })
        };
        self.finish(prepare().map_err(|error: std::io::Error| error.to_string())?).map(drop)
    }

    /// Makes a private file that is gone when it is closed.
    pub(super) fn scratch_file(&self) -> Answer<File> {
        tempfile::tempfile_in(self.scratch).map_err(|error| error.to_string())
    }
}
