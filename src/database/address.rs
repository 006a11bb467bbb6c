//! Where a database is, and who logs in to it.

use std::net::IpAddr;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::policy::names;
use crate::text::listed;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The kind of server that an address is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum EngineKind {
    Postgres,
    Mysql,
    /// Any other database, or a mail server.
    #[default]
    Other,
}

/// The parts of a database's URL. One that is not given is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub kind: EngineKind,
    /// A name, an IP address, or the path of a Unix socket. If it is empty, it is the engine's usual socket.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    pub database: String,
}

/// Whether `path` is no path, but the name that a database has in the history.
pub fn is_name(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.starts_with(b"postgres://") || bytes.starts_with(b"mysql://")
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

impl EngineKind {
    /// Returns the kind of server that `word` speaks of, with its usual port.
    pub fn named_by(word: &str) -> Option<(Self, u16)> {
        let word = word.to_lowercase();
        if listed(names::POSTGRES_NAMES, &word) {
            return Some((Self::Postgres, 5432));
        }
        if listed(names::MYSQL_NAMES, &word) {
            return Some((Self::Mysql, 3306));
        }
        let mut others = names::OTHER_SERVERS.split(' ').filter_map(|entry| entry.split_once(':'));
        let (_, port) = others.find(|(name, _)| word.split(['_', '+']).any(|part| part == *name))?;
        Some((Self::Other, port.parse().ok()?))
    }
}

impl Address {
    /// Makes the address of the usual socket of the engine that `word` speaks of.
    pub fn of_engine(word: &str) -> Option<Self> {
        EngineKind::named_by(word).map(|(kind, port)| Self { kind, port, ..Self::default() })
    }

    /// Reads a URL, or settings such as `host=… dbname=…`. Returns `None` if `text` names no server.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let text = text.strip_prefix("jdbc:").or(text.strip_prefix("r2dbc:")).unwrap_or(text);
        // Go's driver for MySQL.
        if let Some((login, rest)) = text.trim_start_matches("mysql://").rsplit_once("@tcp(") {
            return Self::parse(&format!("mysql://{login}@{}", rest.replacen(')', "", 1)));
        }
        match text.split_once("://") {
            Some((scheme, rest)) if !scheme.contains(['=', ' ']) => Self::of_engine(scheme)?.with_url(rest),
            _ => Self::of_settings(text),
        }
    }

    /// Returns it as the `rest` of a URL after its scheme changes it. People seldom encode a password, so that may have
    /// any of a URL's own signs in it.
    pub fn with_url(self, rest: &str) -> Option<Self> {
        let starts_query = |at: &usize| match rest[*at..].split_once('@') {
            Some((settings, _)) if listed("*user=* *password=*", settings) => true,
            Some((settings, _)) => settings.contains('=') && rest[..*at].rsplit('@').next().is_some_and(has_path),
            None => true,
        };
        let query = rest.match_indices(['?', ';', '&']).map(|(at, _)| at).find(starts_query).unwrap_or(rest.len());
        let (login, place) = rest[..query].rsplit_once('@').unwrap_or(("", &rest[..query]));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (server, database) = place.split_once('/').unwrap_or((place, ""));
        let (host, port) =
            if server.ends_with(']') { (server, "") } else { server.rsplit_once(':').unwrap_or((server, "")) };
        let host = host.trim_matches(['[', ']']);
        let parts = [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
        let parts = parts.into_iter().filter(|(_, value)| !value.is_empty());
        let settings = rest[query..].split(['?', '&', ';']).filter_map(|setting| setting.split_once('='));
        self.with_settings(parts.chain(settings).map(|(key, value)| (key, decoded(value))))
    }

    /// Reads the settings of libpq, of PHP's PDO, or of .NET.
    fn of_settings(text: &str) -> Option<Self> {
        let lower = text.to_lowercase();
        if !listed("*dbname=* *;*database=* *database=*;*", &lower) {
            return None;
        }
        let (driver, text) = text.split_once(':').filter(|(driver, _)| !driver.contains('=')).unwrap_or(("", text));
        let engine = match driver {
            "" if lower.contains("dbname=") || lower.contains("host=") || lower.contains("port=5432") => "postgres",
            "" if lower.contains("uid=") || lower.contains("port=3306") => "mysql",
            "" => "sqlserver",
            driver => driver,
        };
        Self::of_engine(engine)?.with_settings_in(text)
    }

    /// Returns it as `text` changes it, which has settings such as `port=5433`.
    pub fn with_settings_in(self, text: &str) -> Option<Self> {
        let words = if text.contains(';') {
            text.split(';').map(String::from).collect()
        } else {
            shell_words::split(text).ok()?
        };
        let settings = words.iter().filter_map(|word| word.split_once('='));
        self.with_settings(settings.map(|(key, value)| (key, value.trim().to_owned())))
    }

    fn with_settings<'a>(mut self, settings: impl Iterator<Item = (&'a str, String)>) -> Option<Self> {
        let mut instead_of_host = None;
        for (key, value) in settings {
            match key.trim().to_lowercase().as_str() {
                "host" | "server" => self.host = value,
                "hostaddr" | "socket" | "unix_socket" | "service" => instead_of_host = Some(value),
                "port" => self.port = value.parse().ok()?,
                "user" | "username" | "user id" | "uid" => self.user = value,
                "password" | "pwd" => self.password = value,
                "dbname" | "database" => self.database = value,
                _ => {}
            }
        }
        self.host = instead_of_host.unwrap_or(self.host);
        // A mistyped URL may have its password in one of these, which are shown.
        let is_plain = self.ip().is_some() || self.is_socket() || self.host.contains(',') || !self.host.contains(':');
        (is_plain && !self.host.contains('@') && !self.database.contains(['=', '@'])).then_some(self)
    }

    /// Reads the `name` that a database has in the history.
    pub fn of_name(name: &Path) -> Option<Self> {
        Self::parse(name.to_str()?)
    }

    /// Returns its URL without the password, which is its name in the history.
    pub fn name(&self) -> String {
        let encoded = |text| utf8_percent_encode(text, ENCODED).to_string();
        let scheme = if self.kind == EngineKind::Mysql { "mysql" } else { "postgres" };
        let user = if self.user.is_empty() { String::new() } else { encoded(&self.user) + "@" };
        let host =
            if self.ip().is_some_and(|ip| ip.is_ipv6()) { format!("[{}]", self.host) } else { encoded(&self.host) };
        format!("{scheme}://{user}{host}:{}/{}", self.port, encoded(&self.database))
    }

    /// Returns the address of another `database` on its server.
    pub fn of(&self, database: &str) -> Self {
        Self { database: database.into(), ..self.clone() }
    }

    pub fn is_socket(&self) -> bool {
        self.host.is_empty() || self.host.starts_with('/')
    }

    pub fn ip(&self) -> Option<IpAddr> {
        Some(self.host.parse::<IpAddr>().ok()?.to_canonical())
    }

    /// Whether its host is one of the usual ways to say "this machine".
    pub fn is_localhost(&self) -> bool {
        listed("localhost *.localhost 127.0.0.1 ::1 0.0.0.0 host.docker.internal", self.host.to_lowercase())
    }

    /// Whether `other` leads to the same server, as far as the words tell.
    pub fn has_server_of(&self, other: &Self) -> bool {
        (self.kind, self.port) == (other.kind, other.port)
            && (self.host == other.host || (self.is_localhost() && other.is_localhost()))
    }

    /// Whether `other` leads to the same database, whoever logs in.
    pub fn is_same(&self, other: &Self) -> bool {
        self.has_server_of(other) && self.database == other.database
    }
}

/// Whether `text` reads as `host/database` or `host:port/database`, and not as the start of a login.
fn has_path(text: &str) -> bool {
    text.split_once('/').is_some_and(|(server, _)| {
        server.ends_with(']') || server.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok())
    })
}

/// Leaves out the password.
impl std::fmt::Debug for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_frameworks_dialect_is_read() {
        let (postgres, mysql) = ("postgres://dev@localhost:5432/shop", "mysql://dev@localhost:3306/shop");
        for (text, name, password) in [
            ("postgres://dev:pw@localhost/shop", postgres, "pw"),
            ("postgresql://dev:pw@localhost:5432/shop?schema=public&connection_limit=1", postgres, "pw"),
            ("postgresql+psycopg://dev:p%40w@localhost/shop", postgres, "p@w"),
            ("postgis://dev:p@w#/?;x@localhost/shop", postgres, "p@w#/?;x"),
            ("ecto://dev:pw@localhost/shop", postgres, "pw"),
            ("jdbc:postgresql://localhost/shop?user=dev&password=p@w", postgres, "p@w"),
            ("jdbc:postgresql://localhost:5432?dbname=shop&user=dev&password=p@w/x", postgres, "p@w/x"),
            ("postgres://dev@localhost/shop&password=pw", postgres, "pw"),
            ("postgres://dev:a&b@localhost/shop", postgres, "a&b"),
            ("host=localhost user=dev password='p w' dbname=shop sslmode=disable", postgres, "p w"),
            ("Host=localhost;Database=shop;Username=dev;Password=pw", postgres, "pw"),
            ("pgsql:host=localhost;dbname=shop;user=dev", postgres, ""),
            ("mysql2://dev:pw@localhost/shop?pool=5", mysql, "pw"),
            ("mariadb+mariadbconnector://dev:pw@localhost/shop", mysql, "pw"),
            ("dev:pw@tcp(localhost:3306)/shop?parseTime=true", mysql, "pw"),
            ("Server=localhost;Port=3306;Database=shop;Uid=dev;Pwd=pw;", mysql, "pw"),
            ("postgres://dev@[::1]/my%20shop", "postgres://dev@[::1]:5432/my%20shop", ""),
            ("postgres:///shop", "postgres://:5432/shop", ""),
            ("postgres://dev@/shop?host=/run/pg&port=5433", "postgres://dev@%2Frun%2Fpg:5433/shop", ""),
            ("postgres://localhost/shop?hostaddr=192.0.2.1", "postgres://192.0.2.1:5432/shop", ""),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((address.name().as_str(), address.password.as_str()), (name, password), "{text}");
            assert_eq!(Address::parse(name), Some(Address { password: String::new(), ..address }), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_address() {
        for text in [
            "https://example.com/postgres",
            "file:./dev.db",
            "sqlite:///a.db",
            "a=b",
            "postgres://db:PORT/a",
            "postgres://dev:pw%40localhost:5432/a",
        ] {
            assert_eq!(Address::parse(text), None, "{text}");
        }
    }
}
