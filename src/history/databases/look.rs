//! Finds what has changed on one server. Each look is tried before a dearer one: at its processes, at its counters,
//! and at a dump.

use std::io::BufReader;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use super::author::Writer;
use super::{Databases, Moment};
use crate::database::{
    Answer, DatabaseSeen, Engine, Found, Gap, Outline, Restoring, SWITCHED_OFF, Server, ServerSeen, Session,
};
use crate::failure::{Failure, Result};
use crate::log::{AtPath, Changed, Content, Data, Version, Why, nanoseconds};
use crate::store::{Durability, Key, Store};
use crate::text::units::{Span, Time};

/// After a look that has failed and taken longer than this, the steps pass its database over for ten times as long.
const SLOW: Duration = Duration::from_secs(1);
const NOT_NAMED: &str = "no variable or file names it here. Name it as the run did";

fn version_of(dump: Key) -> Box<Version> {
    let now = nanoseconds(SystemTime::now());
    let modified = ((now / 1_000_000_000) as i64, (now % 1_000_000_000) as i64);
    Version { modified, ..Version::only(Content::File { size: dump.size, data: Data::Stored(dump) }) }.into()
}

/// Returns until when no step waits for another try of what has failed, and has `began` then.
fn rest_after(began: Instant) -> Option<Time> {
    (began.elapsed() > SLOW).then(|| Time::after(Span(began.elapsed() * 10)))
}

fn not_kept() -> Box<Version> {
    Version::only(Content::File { size: 0, data: Data::NotKept(Why::NotNeeded) }).into()
}

fn change(name: &str, before: AtPath, after: AtPath) -> Changed {
    Changed::Path { path: Path::new(name).into(), before, after }
}

fn is_old(database: &DatabaseSeen) -> bool {
    let dumped = database.found.as_ref().and_then(|found| found.version.as_ref()).map(|version| version.modified.0);
    dumped
        .is_none_or(|seconds| Time(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds as u64)).age() > Span::days(1))
}

impl Databases<'_> {
    /// Brings `seen` up to date with `server`, and logs the differences.
    pub(super) fn look_at(
        &mut self,
        server: &Server,
        seen: &mut ServerSeen,
        moment: Moment,
        until: Instant,
    ) -> Result<()> {
        if moment == Moment::Afresh {
            let is_named = |name: &str| server.databases().any(|named| named.address.database == name);
            seen.databases.retain(|name, database| is_named(name) || !is_old(database));
        }
        let wanted = self.wanted.iter().filter(|address| address.has_server_of(&server.address));
        for address in server.databases().map(|named| &named.address).chain(wanted) {
            seen.follow(address);
        }
        let store = Store::of(&self.caller.state);
        let is_known = |database: &DatabaseSeen| {
            let has_dump = |found: &Found| {
                found.version.as_ref().and_then(|version| version.key()).is_none_or(|key| store.has(key))
            };
            database.gap.is_none() && database.restoring.is_none() && database.found.as_ref().is_some_and(has_dump)
        };
        let activity = seen.place.as_ref().and_then(|place| place.activity());
        let is_idle = activity.is_some() && activity == seen.activity && seen.databases.values().all(is_known);
        let is_waited_for = matches!(moment, Moment::BetweenSteps | Moment::EndOf(_));
        let rests = |database: &DatabaseSeen| {
            is_waited_for && database.gap.as_ref().and_then(|gap| gap.rests_until).is_some_and(|time| !time.is_past())
        };
        let is_unreached = seen.stamp.is_none() && !seen.databases.is_empty() && seen.databases.values().all(rests);
        if (is_waited_for && is_idle) || is_unreached {
            return Ok(());
        }

        let (began, dir) = (Instant::now(), self.dir.clone());
        seen.activity = None;
        let mut session = match Session::open(&self.caller.env, server, seen.place.as_ref()) {
            Ok(session) => session,
            Err(cause) => {
                self.note_unreached(seen, &cause, rest_after(began), moment);
                return Ok(());
            }
        };
        session.allow(self.limits.snapshot_size.0, until, &dir);
        seen.place = Some(session.place.clone());
        let has_changed = seen.stamp.as_ref().is_some_and(|stamp| *stamp != session.listing.stamp);
        let is_same = seen.stamp.replace(session.listing.stamp.clone()).is_some() && !has_changed;
        if is_same && seen.databases.values().all(is_known) {
            // If our own visit did not show, these are not the processes that serve.
            seen.activity = session.place.activity_at_rest().filter(|now| Some(now) != activity.as_ref());
        }
        self.note_made_and_dropped(server, &session, seen, moment)?;
        for (name, database) in seen.databases.iter_mut().filter(|(_, database)| !is_same || !is_known(database)) {
            if rests(database)
                && let Some(Gap { cause, rests_until, .. }) = database.gap.clone()
            {
                self.note_gap(database, cause, rests_until, has_changed, moment);
                continue;
            }
            let began = Instant::now();
            match self.dump(&session, name) {
                Ok(dump) => self.note_dump(database, dump, session.engine, moment)?,
                Err(cause) => self.note_gap(database, cause, rest_after(began), has_changed, moment),
            }
        }
        Ok(())
    }

    /// Stores a dump of the database `name`, if there is one.
    fn dump(&mut self, session: &Session, name: &str) -> Answer<Option<Key>> {
        let client = session.client(name)?;
        if !session.listing.databases.contains(name) {
            return Ok(None);
        }
        let cannot_store = |error| Failure::state(error).to_string();
        let draft = self.writer.draft().map_err(cannot_store)?;
        session.engine.dump(client, name, draft.as_file())?;
        let key = self.writer.put_draft(draft.into_temp_path()).map_err(cannot_store)?;
        // What the server has been told since outlasts a power cut too.
        self.writer.commit(Durability::PowerCut).map_err(cannot_store)?;
        Ok(Some(key))
    }

    /// Keeps the databases that the agent has made, and logs that it has dropped any which were not kept.
    fn note_made_and_dropped(
        &self,
        server: &Server,
        session: &Session,
        seen: &mut ServerSeen,
        moment: Moment,
    ) -> Result<()> {
        let now = &session.listing.databases;
        let before = seen.existing_before(&session.listing).filter(|before| *before != now).cloned();
        seen.existing = Some((session.listing.viewpoint.clone(), now.clone()));
        let Some(before) = before else { return Ok(()) };
        let author = self.author(moment);
        if author.run().is_none() {
            return Ok(());
        }
        let dropped = Vec::from_iter(before.difference(now).filter(|name| !seen.databases.contains_key(*name)));
        for name in &dropped {
            self.log_change(&author, change(&server.address.of(name).name(), Some(not_kept()), None))?;
        }
        for name in now.difference(&before) {
            // One that has only got another name must not be dropped by an undo.
            let version =
                if dropped.is_empty() { None } else { Some(Version::only(Content::LeftOut(Why::MovedIn)).into()) };
            seen.follow(&server.address.of(name)).found.get_or_insert(Found { version, dump: None });
        }
        Ok(())
    }

    /// Logs the change of `database` to what gives `dump`, if that is one.
    fn note_dump(
        &self,
        database: &mut DatabaseSeen,
        dump: Option<Key>,
        engine: &dyn Engine,
        moment: Moment,
    ) -> Result<()> {
        let gap = database.gap.take();
        let is_same = database
            .found
            .as_ref()
            .is_some_and(|found| found.dump == dump && (dump.is_some() || found.version.is_none()));
        if is_same && database.restoring.as_ref().is_some_and(|restoring| !restoring.is_whole) {
            return Ok(());
        }
        if !is_same
            && let Some(Restoring { target, .. }) = database.restoring.take_if(|it| self.has_worked(it, dump, engine))
        {
            database.found = Some(Found { version: target, dump });
            return Ok(());
        }
        database.restoring.take_if(|restoring| restoring.is_whole);
        if is_same {
            return Ok(());
        }
        let after = dump.map(version_of);
        let before = database.found.replace(Found { version: after.clone(), dump });
        let mut before = before.map(|found| found.version);
        let author = match (gap, moment) {
            (Some(Gap { run: Some(run), .. }), _) => Writer::Unknown(run),
            // The step may have started the server, and nobody knows what the database had by then.
            (Some(_), Moment::EndOf(_)) if before.is_some() || after.is_some() => {
                if let Some(last_known) = before.replace(Some(not_kept())) {
                    self.log_change(&Writer::Other, change(&database.name, last_known, Some(not_kept())))?;
                }
                self.author(moment)
            }
            (Some(_), _) => Writer::Other,
            (None, _) => self.author(moment),
        };
        let Some(before) = before else { return Ok(()) };
        let is_own = after.is_some() && (before.is_none() || database.made_by == author.run());
        database.made_by = if is_own { author.run() } else { None };
        self.log_change(&author, change(&database.name, before, after))
    }

    /// Whether `dump` shows that `restoring` is done.
    fn has_worked(&self, restoring: &Restoring, dump: Option<Key>, engine: &dyn Engine) -> bool {
        let target = restoring.target.as_ref().and_then(|version| version.key());
        let tables = |key: Option<Key>| -> Option<Outline> {
            let file = Store::of(&self.caller.state).copy_into(key?, &self.dir).ok()?;
            engine.outline(&mut BufReader::new(file)).ok()
        };
        target == dump
            || (restoring.is_whole
                && tables(target).zip(tables(dump)).is_some_and(|(old, new)| old.tables == new.tables))
    }

    /// Notes why `database` cannot be kept now. `has_changed` says that something on its server has.
    fn note_gap(
        &self,
        database: &mut DatabaseSeen,
        cause: String,
        rests_until: Option<Time>,
        has_changed: bool,
        moment: Moment,
    ) {
        let run = match &database.gap {
            _ if moment == Moment::Afresh => None,
            Some(Gap { run: Some(run), .. }) => Some(*run),
            None if database.found.is_some() => self.author(moment).run(),
            _ if has_changed => self.author(moment).run(),
            _ => None,
        };
        let is_told = moment != Moment::Afresh && database.gap.as_ref().is_some_and(|gap| gap.is_told);
        database.gap = Some(Gap { cause, run, is_told, rests_until });
    }

    fn note_unreached(&self, seen: &mut ServerSeen, cause: &str, rests_until: Option<Time>, moment: Moment) {
        (seen.activity, seen.stamp, seen.existing) = (None, None, None);
        for database in seen.databases.values_mut() {
            self.note_gap(database, cause.into(), rests_until, false, moment);
        }
    }

    /// Notes a gap for each server that is no longer named, and forgets it when a later run begins.
    pub(super) fn note_unnamed(&mut self, moment: Moment) {
        let is_named = |seen: &ServerSeen| self.servers.iter().any(|server| seen.is_at(&server.address));
        let unnamed = Vec::from_iter(self.seen.servers.extract_if(.., |seen| !is_named(seen)));
        let cause = if self.is_switched_off { SWITCHED_OFF } else { NOT_NAMED };
        for mut seen in unnamed {
            if moment != Moment::Afresh {
                self.note_unreached(&mut seen, cause, None, moment);
                self.seen.servers.push(seen);
            }
        }
    }
}
