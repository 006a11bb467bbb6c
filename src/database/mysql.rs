//! MySQL and MariaDB, through their client and their dump program.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::outline::{Outline, Rows, each_line};
use super::session::LoginSettings;
use super::{Address, Answer, Client, Engine, Listing, Script};
use crate::text::{listed, matches, short_hash};

const CLIENTS: &str = "mariadb mysql";
const USUAL_SOCKETS: [&str; 3] = ["/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock", "/tmp/mysql.sock"];
/// The server counts each kind of statement as it starts, so one that is still running counts too. With a fixed
/// timestamp, its uptime tells when it was started.
const LIST: &str = "SHOW DATABASES; SHOW GRANTS; SET timestamp = 2147483647; SHOW GLOBAL STATUS WHERE Variable_name RLIKE
    '^(Uptime$|Threads_running|Com_(alter|create|drop|rename|insert|replace|update|delete|truncate|load|commit|xa_commit))'";
/// Without the last two, a dump would leave things out in silence.
const NEEDED_RIGHTS: [&str; 8] = ["SELECT", "INSERT", "CREATE", "ALTER", "DROP", "REFERENCES", "TRIGGER", "EVENT"];
const RIGHTS_FOR_ANY_DEFINER: [&str; 5] =
    ["ALL PRIVILEGES ON *.*", "SUPER", "SET USER", "SET_USER_ID", "SET_ANY_DEFINER"];
/// The dump program cannot be told to give up on a lock.
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub struct Mysql;

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn ask(client: &Client, statements: &str) -> Answer<String> {
    client
        .finish(client.probe(CLIENTS, &["--batch", "--raw", "--skip-column-names", "--binary-mode"])?.input(statements))
}

/// Returns the clients and the dump programs, with the server's own kind first. Each misreads some of the other's SQL.
fn programs(client: &Client) -> Answer<[&'static str; 2]> {
    let is_mariadb = ask(client, "SELECT VERSION()")?.contains("MariaDB");
    Ok(if is_mariadb { [CLIENTS, "mariadb-dump mysqldump"] } else { ["mysql mariadb", "mysqldump"] })
}

/// Adds each `(…)` of an INSERT to `rows`.
fn add_rows(values: &[u8], rows: &mut Rows) {
    let (mut start, mut is_quoted, mut is_escaped) = (0, false, false);
    for (place, byte) in values.iter().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'\'' => is_quoted = !is_quoted,
            b'(' if !is_quoted => start = place,
            b')' if !is_quoted => rows.add(&values[start..place]),
            _ => {}
        }
    }
}

/// Lists the accounts with whose rights the views, triggers and routines in `dump` run.
fn definers(mut dump: &File) -> io::Result<BTreeSet<String>> {
    dump.rewind()?;
    let mut definers = BTreeSet::new();
    each_line(&mut BufReader::new(dump), |line| {
        if (line.starts_with(b"/*!") || line.starts_with(b"CREATE DEFINER="))
            && let Some((_, rest)) = String::from_utf8_lossy(line).split_once("DEFINER=`")
        {
            definers.insert(rest.split('`').take(3).collect());
        }
        Ok(())
    })?;
    Ok(definers)
}

fn is_grant(line: &str) -> bool {
    ["GRANT ", "REVOKE ", "SET DEFAULT ROLE "].iter().any(|word| line.starts_with(word))
}

/// Lists the rights in `database` that the lines of SHOW GRANTS give.
fn rights_in<'a>(database: &str, grants: &'a str) -> Vec<&'a str> {
    let mut rights = Vec::new();
    for (given, rest) in grants.lines().filter_map(|line| line.strip_prefix("GRANT ")?.split_once(" ON ")) {
        let pattern = rest.split_once(".* TO ").map(|(name, _)| name.replace(['`', '\\'], "").replace('%', "*"));
        if pattern.is_some_and(|pattern| matches(&pattern, database)) {
            rights.extend(given.split(", "));
        }
    }
    rights
}

/// Fails if the login could not make all of `dump` again. A restore would find that out only halfway.
fn check_may_restore(client: &Client, database: &str, dump: &File) -> Answer<()> {
    const CURE: &str = "Give a mightier login in a [[database]]";
    let answer = ask(client, "SELECT CURRENT_USER(); SHOW GRANTS")?;
    let rights = rights_in(database, &answer);
    if let Some(right) =
        NEEDED_RIGHTS.iter().find(|right| !rights.contains(right) && !rights.contains(&"ALL PRIVILEGES"))
    {
        return Err(format!("its login lacks the right {right}, and could not restore all of it. {CURE}"));
    }
    let is_mighty = RIGHTS_FOR_ANY_DEFINER.iter().any(|right| answer.contains(right));
    let definers = definers(dump).map_err(|error| error.to_string())?;
    match definers.iter().find(|definer| !is_mighty && answer.lines().next() != Some(definer)) {
        Some(other) => Err(format!("only {other} could restore its views, triggers or routines. {CURE}")),
        None => Ok(()),
    }
}

impl Engine for Mysql {
    fn sockets(&self, address: &Address) -> Vec<PathBuf> {
        if address.host.is_empty() {
            USUAL_SOCKETS.map(PathBuf::from).into()
        } else {
            vec![address.host.clone().into()]
        }
    }

    fn login(&self, address: &Address) -> LoginSettings {
        // An option file could change the login, and leave tables or rows out of a dump.
        let mut args = vec!["--no-defaults".into()];
        let variables = vec![("MYSQL_PWD", Some(address.password.clone()).filter(|password| !password.is_empty()))];
        if address.is_socket() {
            args.extend(["--host=localhost".into(), "--protocol=socket".into(), format!("--socket={}", address.host)]);
        } else {
            args.extend([
                format!("--host={}", address.host),
                "--protocol=tcp".into(),
                format!("--port={}", address.port),
            ]);
        }
        if !address.user.is_empty() {
            args.push(format!("--user={}", address.user));
        }
        args.extend(["--default-character-set=utf8mb4".into(), "--max-allowed-packet=1G".into()]);
        LoginSettings { args, variables }
    }

    fn own_databases(&self) -> &'static str {
        "information_schema performance_schema mysql sys"
    }

    fn list(&self, client: &Client) -> Answer<Listing> {
        let answer = ask(client, LIST)?;
        let (grants, rest): (Vec<_>, Vec<_>) = answer.lines().partition(|line| is_grant(line));
        let databases = rest.iter().filter(|line| !line.contains('\t') && !listed(self.own_databases(), line));
        let started = rest.iter().find(|line| line.starts_with("Uptime\t")).unwrap_or(&"");
        Ok(Listing {
            databases: databases.map(|line| line.to_string()).collect(),
            shows_all: rest.contains(&"mysql"),
            stamp: short_hash(&answer),
            viewpoint: short_hash(grants.concat() + started),
        })
    }

    fn dump(&self, client: &Client, database: &str, file: &File) -> Answer<()> {
        let whole = [
            "--single-transaction",
            "--routines",
            "--events",
            "--hex-blob",
            "--no-tablespaces",
            "--skip-comments",
            "--skip-add-locks",
        ];
        // Each of these is known to MySQL's program alone.
        let optional = ["--loose-set-gtid-purged=OFF", "--loose-column-statistics=0"];
        let probe = client.probe(programs(client)?[1], &[&whole[..], &optional].concat())?;
        client.dump_to(probe.args(["--databases", "--", database]), file, LONGEST_PAUSE)?;
        check_may_restore(client, database, file)
    }

    fn outline(&self, dump: &mut dyn BufRead) -> io::Result<Outline> {
        let mut outline = Outline::default();
        let mut table = String::new();
        let mut is_in_rows = false;
        each_line(dump, |line| {
            // MariaDB gives each row of an INSERT a line of its own.
            if is_in_rows || line.starts_with(b"INSERT INTO `") {
                let start = if is_in_rows { Some(0) } else { memchr::memmem::find(line, b" VALUES") };
                add_rows(&line[start.unwrap_or(0)..], outline.tables.entry(table.clone()).or_default());
                is_in_rows = !line.ends_with(b";\n");
                return Ok(());
            }
            let text = String::from_utf8_lossy(line);
            if let Some(name) = text.strip_prefix("CREATE TABLE `") {
                table = name.trim_end_matches("` (\n").into();
                outline.tables.insert(table.clone(), Rows::default());
            }
            let is_setting =
                listed("SET LOCK UNLOCK DROP USE DELIMITER /*M!* /*!4*", text.split(' ').next().unwrap_or_default());
            if !is_setting && !listed("/*!*SET*=* /*!*DROP*", text.as_bytes()) {
                let words = text.split(' ').filter(|word| !word.starts_with("AUTO_INCREMENT="));
                outline.add_to_schema(Vec::from_iter(words).join(" ").as_bytes());
            }
            Ok(())
        })?;
        Ok(outline)
    }

    fn lock_holder(&self, client: &Client, database: &str) -> Answer<Option<String>> {
        let entered = format!("USE {}; SET lock_wait_timeout = 1;", quoted(database));
        let tables = ask(client, &format!("{entered} SHOW FULL TABLES WHERE Table_type = 'BASE TABLE'"))?;
        let locks =
            Vec::from_iter(tables.lines().filter_map(|line| Some(quoted(line.rsplit_once('\t')?.0) + " WRITE")));
        match ask(client, &format!("{entered} LOCK TABLES {}", locks.join(", "))) {
            Err(cause) if !locks.is_empty() && cause.contains("ERROR 1205") => {}
            _ => return Ok(None),
        }
        // Only some logins may see which sessions have a transaction.
        let others = format!(
            "{entered} SELECT CONCAT(user, ' (connection ', id, ')') FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND"
        );
        let mut holders =
            ask(client, &format!("{others} id IN (SELECT trx_mysql_thread_id FROM information_schema.innodb_trx)"))
                .unwrap_or_default();
        if holders.is_empty() {
            holders = ask(client, &format!("{others} db = DATABASE()"))?;
        }
        let holders = Vec::from_iter(holders.lines().take(5)).join(" or ");
        Ok(Some(if holders.is_empty() { "another user's session".into() } else { holders }))
    }

    fn prepare(&self, client: &Client, database: &str, mut dump: &File) -> Answer<Script> {
        let (name, mut statements) = (quoted(database), client.scratch_file()?);
        // A login that may not create it must not drop it. Idle connections go on with the new one.
        writeln!(statements, "SET lock_wait_timeout = 1; CREATE DATABASE IF NOT EXISTS {name}; DROP DATABASE {name};")
            .and_then(|()| dump.rewind())
            .and_then(|()| io::copy(&mut dump, &mut statements))
            .map_err(|error| error.to_string())?;
        Ok(Script { statements, create_database: String::new(), clients: programs(client)?[0] })
    }

    fn restore(&self, client: &Client, _: &str, _: bool, script: &Script) -> Answer<()> {
        client.feed(client.probe(script.clients, &["--batch", "--binary-mode", "--comments"])?, &script.statements)
    }

    fn restores_whole(&self) -> bool {
        false
    }

    fn remove(&self, client: &Client, database: &str) -> Answer<()> {
        ask(client, &format!("SET lock_wait_timeout = 1; DROP DATABASE {}", quoted(database))).map(drop)
    }
}
