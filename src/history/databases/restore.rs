//! Puts one version of a database back. What it replaces has been kept by the look just before.

use std::path::Path;

use super::{Databases, Moment};
use crate::caller::Caller;
use crate::database::{Address, Answer, Found, Restoring, Script, Session};
use crate::log::AtPath;
use crate::store::{Key, Store};

/// If the server is busy this often while the database stays the same, it is another that is being written to.
const MOST_TRIES: usize = 4;

/// How a database was when its restore began.
struct Begun {
    exists: bool,
    /// An earlier try has been killed.
    cut_short: Option<Restoring>,
}

/// Why a database has not been put back.
pub enum NotRestored {
    /// Somebody has written to it since the plan was made.
    ChangedSince,
    Failed(String),
}

impl From<String> for NotRestored {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

fn key_of(at_path: &AtPath) -> Option<Key> {
    at_path.as_ref()?.key()
}

/// Names the session that keeps a lock in the database `name` for more than a few seconds, if one does.
pub fn lock_holder(caller: &Caller, workspace: &Path, name: &Path) -> Option<String> {
    let (databases, address) = Databases::for_name(caller, workspace, name).ok()?;
    databases.session(&address).ok()?.wait_for_locks(&address.database).ok()?
}

/// Makes the database `name`, which was `before` when the plan was made, be `after`. It can be called again after a kill.
pub fn put_back(
    caller: &Caller,
    workspace: &Path,
    name: &Path,
    before: &AtPath,
    after: &AtPath,
) -> Result<(), NotRestored> {
    let (mut databases, address) = Databases::for_name(caller, workspace, name)?;
    let outcome = databases.put_back(&address, before, after);
    databases.finish().map_err(|failure| failure.to_string())?;
    outcome
}

impl Databases<'_> {
    fn session(&self, address: &Address) -> Answer<Session<'_>> {
        let server = self.servers.iter().find(|server| server.address.has_server_of(address));
        let place = self.seen.server(address).and_then(|seen| seen.place.as_ref());
        let mut session = Session::open(&self.caller.env, server.ok_or("nothing names its server")?, place)?;
        session.allow(0, std::time::Instant::now(), &self.dir);
        session.hand_on(&self.lock);
        Ok(session)
    }

    fn look_again(&mut self) -> Answer<()> {
        self.look(Moment::OnRequest).and_then(|()| self.save()).map_err(|failure| failure.to_string())
    }

    /// Writes the script that makes the database at `address` be `version`. There is none for its absence.
    fn prepare(&self, address: &Address, version: &AtPath) -> Answer<Option<Script>> {
        let Some(key) = key_of(version) else { return Ok(None) };
        let dump = Store::of(&self.caller.state).copy_into(key, &self.dir).map_err(|error| error.to_string())?;
        let session = self.session(address)?;
        session.engine.prepare(session.client(&address.database)?, &address.database, &dump).map(Some)
    }

    /// Looks once more, and notes that the restore begins. Returns `None` if the database is as `after` has it already.
    fn begin(&mut self, address: &Address, before: &AtPath, after: &AtPath) -> Result<Option<Begun>, NotRestored> {
        self.look_again()?;
        let now = key_of(&self.present(address)?);
        let is_whole = address.kind.engine().is_some_and(|engine| engine.restores_whole()) && now.is_some();
        let seen = self.server_seen(address).follow(address);
        let cut_short = seen.restoring.take().filter(|restoring| restoring.target == *after);
        if now == key_of(after) {
            return Ok(None);
        }
        if now != key_of(before) && cut_short.is_none() {
            return Err(NotRestored::ChangedSince);
        }
        seen.restoring = Some(Restoring { target: after.clone(), is_whole: is_whole && cut_short.is_none() });
        self.save().map_err(|failure| failure.to_string())?;
        Ok(Some(Begun { exists: now.is_some(), cut_short }))
    }

    fn put_back(&mut self, address: &Address, before: &AtPath, after: &AtPath) -> Result<(), NotRestored> {
        let (script, name) = (self.prepare(address, after)?, &address.database);
        if let Some(holder) = self.session(address)?.wait_for_locks(name)? {
            return Err(format!("{holder} has a lock in it").into());
        }
        for tries_left in (0..MOST_TRIES).rev() {
            let Some(Begun { exists, cut_short }) = self.begin(address, before, after)? else { return Ok(()) };
            let session = self.session(address)?;
            let stamp = self.seen.server(address).and_then(|seen| seen.stamp.as_ref());
            // What has been written since the look began may be in no dump.
            if tries_left > 0 && stamp != Some(&session.listing.stamp) {
                drop(session);
                self.server_seen(address).follow(address).restoring = cut_short;
                continue;
            }
            match &script {
                Some(script) => session.engine.restore(session.client(name)?, name, exists, script)?,
                None => session.engine.remove(session.client(name)?, name)?,
            }
            break;
        }
        let seen = self.server_seen(address).follow(address);
        seen.found = Some(Found { version: after.clone(), dump: key_of(after) });
        seen.restoring = Some(Restoring { target: after.clone(), is_whole: true });
        // This notes how the server words it now. If it fails, the next look does.
        let _ = self.look_again();
        Ok(())
    }
}
