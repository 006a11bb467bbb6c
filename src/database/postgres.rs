//! PostgreSQL, through psql and pg_dump.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::outline::{Outline, each_line};
use super::session::LoginSettings;
use super::{Address, Answer, Client, Engine, Listing, Script};
use crate::sys::probe::Probe;
use crate::text::{hex, short_hash};

const USUAL_SOCKETS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
/// Any transaction that writes changes the snapshot, even in an unlogged table. A sequence moves without one.
const LIST: &str = "SELECT json_build_array(
    (SELECT json_agg(datname ORDER BY 1) FROM pg_database WHERE datname NOT IN ('template0', 'template1')),
    extract(epoch FROM pg_postmaster_start_time())::text,
    concat(txid_current_snapshot(),
        (SELECT string_agg(pg_sequence_last_value(seqrelid)::text, ' ' ORDER BY seqrelid) FROM pg_sequence
         JOIN pg_class ON pg_class.oid = seqrelid
         WHERE relpersistence <> 't' AND has_table_privilege(seqrelid, 'SELECT'))))";
const LOCK_HOLDER: &str = "SELECT format('%s (server process %s, %s)',
        coalesce(nullif(application_name, ''), usename, 'a session'), pid, coalesce(state, 'in a transaction'))
    FROM pg_locks JOIN pg_stat_activity USING (pid) JOIN pg_class ON pg_class.oid = relation
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND granted
        AND relation >= 16384 AND relpersistence <> 't' AND usename IS NOT NULL LIMIT 1";
const EMPTY: &str = include_str!("empty.sql");
/// pg_dump makes up a key with which it forbids psql's own commands. A stored dump has this line in the place of that.
const RESTRICT: &[u8] = b"\\restrict\n";

pub struct Postgres;

/// What one line of a dump is.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    /// The start of a table's rows, one of them, and their end.
    Copy,
    Row,
    EndOfRows,
    /// A command of psql's own.
    Command,
    /// It is about the session or the transaction.
    Setting,
    CreateDatabase,
    /// Only the owner of the database or of an extension may run it.
    ForOwner,
    /// It has a large object's bytes, or the value of a sequence.
    Data,
    Other,
}

/// Hands each line of `dump` to `take`. What a line is depends on the comment that pg_dump has put above its entry.
fn read(dump: &mut dyn BufRead, mut take: impl FnMut(Line, &[u8]) -> io::Result<()>) -> io::Result<()> {
    let (mut entry, mut name) = (String::new(), String::new());
    let mut is_in_rows = false;
    each_line(dump, |line| {
        if is_in_rows {
            is_in_rows = line != b"\\.\n";
            return take(if is_in_rows { Line::Row } else { Line::EndOfRows }, line);
        }
        let text = String::from_utf8_lossy(line);
        if let Some(heading) = text.strip_prefix("-- Name: ").or(text.strip_prefix("-- Data for Name: "))
            && let Some((title, rest)) = heading.split_once("; Type: ")
        {
            (name, entry) = (title.into(), rest.split(';').next().unwrap_or_default().into());
        }
        let starts = |words: &[&str]| words.iter().any(|word| text.starts_with(word));
        let is_about_database =
            matches!(entry.as_str(), "" | "DATABASE" | "DATABASE PROPERTIES") || name.starts_with("DATABASE ");
        let is_for_owner = is_about_database || (entry == "COMMENT" && name.starts_with("EXTENSION "));
        let kind = match entry.as_str() {
            "TABLE DATA" if starts(&["COPY "]) => Line::Copy,
            "BLOBS" if starts(&["BEGIN;", "COMMIT;"]) => Line::Setting,
            "BLOBS" | "SEQUENCE SET" if starts(&["SELECT "]) => Line::Data,
            "DATABASE" if starts(&["CREATE DATABASE "]) => Line::CreateDatabase,
            _ if is_about_database && starts(&["\\restrict", "\\unrestrict", "\\connect", "\\encoding"]) => {
                Line::Command
            }
            _ if is_about_database && starts(&["SET lock_timeout", "SET transaction_timeout"]) => Line::Setting,
            _ if is_for_owner && starts(&["ALTER ", "COMMENT ", "GRANT ", "REVOKE "]) && text.ends_with(";\n") => {
                Line::ForOwner
            }
            _ => Line::Other,
        };
        is_in_rows = kind == Line::Copy;
        take(kind, line)
    })
}

/// A name that has `=` in it would be read as settings, and could lead to another server.
fn connection_to(database: &str) -> String {
    format!("--dbname=dbname='{}'", database.replace('\\', "\\\\").replace('\'', "\\'"))
}

fn psql(client: &Client, database: &str) -> Answer<Probe> {
    client.probe(
        "psql",
        &["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", &connection_to(database)],
    )
}

/// Runs `statements` in `first` if that can be reached, or else in one of the server's own databases, but not in `gone`.
fn ask_server(client: &Client, first: &str, gone: &str, statements: &str) -> Answer<String> {
    let began = Instant::now();
    let mut causes = Vec::new();
    for database in [first, "postgres", "template1"].into_iter().filter(|name| !name.is_empty() && *name != gone) {
        match client.finish(psql(client, database)?.input(statements)) {
            // Only a database that is missing, or closed to us, is named in the cause.
            Err(cause) if cause.contains(database) && !cause.contains("ERROR:") && began.elapsed().as_secs() < 2 => {
                causes.push(cause)
            }
            outcome => return outcome,
        }
    }
    Err(causes.swap_remove(0))
}

/// Copies what pg_dump has written to `file`, without what differs from one time to the next.
fn without_keys(mut dump: &File, file: &File) -> io::Result<()> {
    dump.rewind()?;
    let mut out = BufWriter::new(file);
    let mut last_line = None;
    read(&mut BufReader::new(dump), |kind, line| match (kind, &last_line) {
        (Line::Command, None) if line.starts_with(b"\\restrict ") => {
            last_line = Some([b"\\un", &line[1..]].concat());
            out.write_all(RESTRICT)
        }
        (Line::Command | Line::Setting, _) => Ok(()),
        (_, Some(last_line)) if line == last_line => Ok(()),
        _ => out.write_all(line),
    })?;
    out.flush()
}

/// Writes the transaction that replaces a database by `dump`. Returns the statement that creates the database.
fn write_script(mut dump: &File, script: &File) -> io::Result<String> {
    dump.rewind()?;
    let mut key = [0; 16];
    getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
    let mut out = BufWriter::new(script);
    let mut create = String::new();
    // The locks have been waited for. One that has come since may be a write that no dump has.
    write!(out, "\\o /dev/null\nBEGIN;\nSET client_min_messages = error;\nSET lock_timeout = '1s';\n{EMPTY}")?;
    read(&mut BufReader::new(dump), |kind, line| {
        let text = || String::from_utf8_lossy(line);
        match kind {
            Line::Command => writeln!(out, "\\restrict {}", hex(&key))?,
            Line::CreateDatabase => create = text().into(),
            // What our login may not change, the agent's has not changed either.
            Line::ForOwner => {
                writeln!(out, "DO $a$ BEGIN {} EXCEPTION WHEN insufficient_privilege THEN END $a$;", text())?
            }
            _ => out.write_all(line)?,
        }
        Ok(())
    })?;
    out.write_all(b"COMMIT;\n").and_then(|()| out.flush())?;
    Ok(create)
}

impl Engine for Postgres {
    fn sockets(&self, address: &Address) -> Vec<PathBuf> {
        let folders = if address.host.is_empty() { &USUAL_SOCKETS[..] } else { &[address.host.as_str()] };
        folders.iter().map(|folder| Path::new(folder).join(format!(".s.PGSQL.{}", address.port))).collect()
    }

    fn login(&self, address: &Address) -> LoginSettings {
        let host = address.host.split("/.s.PGSQL.").next().unwrap_or_default();
        let mut variables = Vec::from(
            ["PGHOSTADDR", "PGSERVICE", "PGOPTIONS", "PGSSLMODE", "PGCLIENTENCODING"].map(|name| (name, None)),
        );
        let port = address.port.to_string();
        let given = [
            ("PGHOST", host),
            ("PGPORT", &port),
            ("PGUSER", &address.user),
            ("PGPASSWORD", &address.password),
            ("PGAPPNAME", "askfirst"),
        ];
        variables.extend(
            given.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name, Some(value.into()))),
        );
        LoginSettings { args: vec!["--no-password".into()], variables }
    }

    fn own_databases(&self) -> &'static str {
        "template0 template1"
    }

    fn list(&self, client: &Client) -> Answer<Listing> {
        let answer = ask_server(client, &client.address.database, "", LIST)?;
        let (databases, started, stamp): (Option<_>, String, String) =
            serde_json::from_str(&answer).map_err(|_| "psql gave an answer that makes no sense")?;
        let stamp = short_hash(stamp + &started);
        Ok(Listing { databases: databases.unwrap_or_default(), shows_all: true, stamp, viewpoint: started })
    }

    fn dump(&self, client: &Client, database: &str, file: &File) -> Answer<()> {
        let args = ["--create", "--lock-wait-timeout=2000", &connection_to(database)];
        let dump = client.scratch_file()?;
        client.dump_to(client.probe("pg_dump", &args)?, &dump, Duration::MAX).map_err(|cause| {
            match cause.contains("version mismatch") {
                true => "pg_dump is older than the server. Put the server's own first on PATH".into(),
                false => cause,
            }
        })?;
        without_keys(&dump, file).map_err(|error| error.to_string())
    }

    fn outline(&self, dump: &mut dyn BufRead) -> io::Result<Outline> {
        let mut outline = Outline::default();
        let mut table = (String::new(), Default::default());
        read(dump, |kind, line| {
            match kind {
                Line::Copy => {
                    let text = String::from_utf8_lossy(&line[b"COPY ".len()..]);
                    let name = text.split(" (").next().unwrap_or_default().trim_end_matches(" FROM stdin;\n");
                    table.0 = name.trim_start_matches("public.").trim().into();
                }
                Line::Row => super::outline::Rows::add(&mut table.1, line),
                Line::EndOfRows => outline.tables.extend([std::mem::take(&mut table)]),
                Line::Command | Line::Setting | Line::Data => {}
                _ if line.starts_with(b"SET ") || line.starts_with(b"SELECT pg_catalog.set_config") => {}
                Line::CreateDatabase | Line::ForOwner | Line::Other => outline.add_to_schema(line),
            }
            Ok(())
        })?;
        Ok(outline)
    }

    fn lock_holder(&self, client: &Client, database: &str) -> Answer<Option<String>> {
        Ok(client.finish(psql(client, database)?.input(LOCK_HOLDER))?.lines().next().map(String::from))
    }

    fn prepare(&self, client: &Client, _: &str, dump: &File) -> Answer<Script> {
        let statements = client.scratch_file()?;
        let create_database = write_script(dump, &statements).map_err(|error| error.to_string())?;
        Ok(Script { statements, create_database, clients: "psql" })
    }

    fn restore(&self, client: &Client, database: &str, exists: bool, script: &Script) -> Answer<()> {
        if !exists {
            ask_server(client, "", database, &script.create_database)?;
        }
        client.feed(psql(client, database)?, &script.statements)
    }

    fn restores_whole(&self) -> bool {
        true
    }

    fn remove(&self, client: &Client, database: &str) -> Answer<()> {
        let name = hex(database.as_bytes());
        let statements = format!(
            "SELECT convert_from('\\x{name}', 'UTF8') AS name \\gset
             SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = :'name' AND state = 'idle';
             SET statement_timeout = '2s'; DROP DATABASE :\"name\";"
        );
        ask_server(client, "", database, &statements).map(drop)
    }
}
