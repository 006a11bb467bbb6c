//! Reads `.env` files, and finds the databases that variables name.

use std::collections::{BTreeMap, BTreeSet};

use super::{Address, EngineKind};
use crate::policy::names;
use crate::text::listed;

/// Variables by name.
pub type Variables = BTreeMap<String, String>;

/// A reference is followed through this many variables.
const MOST_DEPTH: usize = 8;
/// A value may grow to this many bytes.
const MOST_BYTES: usize = 4096;
/// These stand in for a `$` while dotenvy reads a line, since it knows no defaults and only our own environment.
const DOLLAR: &str = "\u{e000}";
const PLAIN_DOLLAR: &str = "\u{e001}";

/// The endings of the variables that each have one part of an address.
const HOST: &str = "HOST HOSTNAME SERVER";
const DATABASE: &str = "DB DATABASE NAME DBNAME DB_NAME";
const USER: &str = "USER USERNAME";
const PASSWORD: &str = "PASSWORD PASS PWD";
const ENGINE: &str = "CONNECTION ENGINE TYPE DIALECT CLIENT DRIVER ADAPTER";

/// Reads the `text` of a `.env` file. A reference is to `environment`, to the file, or else to `base`.
pub fn read_variables(text: &str, environment: &Variables, base: &Variables) -> Variables {
    let written = Variables::from_iter(text.lines().filter_map(read_line));
    let value_of = |name: &String| value(name, &written, [environment, base], &mut Vec::new());
    written.keys().filter_map(|name| Some((name.clone(), value_of(name)?.replace(PLAIN_DOLLAR, "$")))).collect()
}

/// Each line is read alone, so that a mistake in one hides no other.
fn read_line(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=')?;
    let value = value.trim();
    let dollar = if value.starts_with('\'') { PLAIN_DOLLAR } else { DOLLAR };
    let value = value.replace("\\$", PLAIN_DOLLAR).replace('$', dollar);
    let read = |value: &str| dotenvy::from_read_iter(format!("{name}={value}").as_bytes()).next()?.ok();
    // Most other readers take spaces and backslashes without quotes.
    let (name, value) = read(&value).or_else(|| Some((read("")?.0, value.split(" #").next()?.trim().into())))?;
    Some((name, value.replace(DOLLAR, "$")))
}

/// Returns what the file that has `written` gives `name`. `within` are the variables that have led here.
fn value(name: &str, written: &Variables, outer: [&Variables; 2], within: &mut Vec<String>) -> Option<String> {
    if within.len() >= MOST_DEPTH || within.iter().any(|other| other == name) {
        return None;
    }
    let text = written.get(name)?;
    within.push(name.into());
    let [environment, base] = outer;
    let expanded = expand(text, &mut |other| {
        environment.get(other).cloned().or_else(|| value(other, written, outer, within)).or(base.get(other).cloned())
    });
    within.pop();
    Some(expanded)
}

/// Replaces `$NAME`, `${NAME}` and `${NAME:-default}` in `text`. A `$` before an unknown word stays, as in a password.
pub(super) fn expand(text: &str, value_of: &mut dyn FnMut(&str) -> Option<String>) -> String {
    let end_of_name = |text: &str| text.find(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_');
    let mut expanded = String::new();
    let mut rest = text;
    while expanded.len() + rest.len() < MOST_BYTES {
        let Some((before, after)) = rest.split_once('$') else { break };
        expanded += before;
        let Some(length) = length_of_braces(after) else {
            let name;
            (name, rest) = after.split_at(end_of_name(after).unwrap_or(after.len()));
            expanded += &value_of(name).unwrap_or(format!("${name}"));
            continue;
        };
        let inside = &after[1..length - 1];
        let (name, operation) = inside.split_at(end_of_name(inside).unwrap_or(inside.len()));
        let value = value_of(name).filter(|value| !value.is_empty() || !operation.starts_with(':'));
        let default = operation.trim_start_matches(':').strip_prefix(['-', '=']).unwrap_or_default();
        expanded += &value.unwrap_or_else(|| expand(default, value_of));
        rest = &after[length..];
    }
    expanded + rest
}

/// Returns the length of the `{…}` that `text` starts with.
fn length_of_braces(text: &str) -> Option<usize> {
    let mut depth = 1;
    for (place, sign) in text.strip_prefix('{')?.char_indices() {
        depth += i32::from(sign == '{') - i32::from(sign == '}');
        if depth == 0 {
            return Some(place + 2);
        }
    }
    None
}

/// Whether the variable `name`, which has `value`, may say which database a program uses.
pub fn is_about_database(name: &str, value: &str) -> bool {
    listed(names::VARIABLES_ABOUT_DATABASES, name)
        || value.starts_with("sqlite")
        || Address::parse(value).is_some_and(|address| address.kind != EngineKind::Other)
}

/// An address, and the variable that names it.
pub(super) struct InVariable {
    pub variable: String,
    pub address: Address,
    /// No variable gives its host, so its parts may only be there for a Compose file to use.
    pub lacks_host: bool,
}

/// Finds the addresses in `variables`. `engine_on` names the engine for a port, where they do not.
pub(super) fn addresses(variables: &Variables, engine_on: &dyn Fn(Option<u16>) -> &'static str) -> Vec<InVariable> {
    let part = |prefix: &str, endings: &str| {
        let mut values = endings.split(' ').filter_map(|ending| variables.get(&format!("{prefix}{ending}")));
        values.find(|value| !value.is_empty()).cloned()
    };
    let mut found = Vec::new();
    for (variable, value) in variables {
        let Some(mut address) = Address::parse(value) else { continue };
        let prefix = variable.strip_suffix("URL").unwrap_or(variable);
        if address.password.is_empty() {
            address.password = part(prefix, PASSWORD).unwrap_or_default();
        }
        if address.user.is_empty() {
            address.user = part(prefix, USER).unwrap_or_default();
        }
        found.push(InVariable { variable: variable.clone(), address, lacks_host: false });
    }
    // The one that most programs read gives a database its name.
    found.sort_by_key(|found| found.variable != "DATABASE_URL");

    let mut prefixes = BTreeSet::new();
    for ending in HOST.split(' ').chain(DATABASE.split(' ')) {
        prefixes.extend(variables.keys().filter_map(|name| name.strip_suffix(ending)));
    }
    for prefix in prefixes {
        let (host, database) = (part(prefix, HOST), part(prefix, DATABASE));
        let port = part(prefix, "PORT").and_then(|port| port.parse().ok());
        let is_about_database = listed("DB_ *_DB_ DATABASE_ *_DATABASE_ SQL_", prefix);
        let usual = match part(prefix, ENGINE) {
            Some(engine) if is_about_database => Address::of_engine(&engine),
            _ if is_about_database && host.is_some() && EngineKind::named_by(prefix).is_none() => {
                Address::of_engine(engine_on(port))
            }
            _ => Address::of_engine(prefix),
        };
        let Some(usual) = usual.filter(|usual| host.is_some() || usual.kind != EngineKind::Other) else { continue };
        let variable = format!("{prefix}{}", if host.is_some() { "HOST" } else { "*" });
        let lacks_host = host.is_none();
        let address = Address {
            host: host.unwrap_or(if prefix == "PG" { String::new() } else { "localhost".into() }),
            port: port.unwrap_or(usual.port),
            user: part(prefix, USER).unwrap_or_default(),
            password: part(prefix, PASSWORD).unwrap_or_default(),
            database: database.unwrap_or_default(),
            ..usual
        };
        // A URL in the place of a part has been found above, and may have a password in it.
        if !address.host.contains("://") && !address.database.contains("://") {
            found.push(InVariable { variable, address, lacks_host });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named_in(text: &str) -> Vec<(String, String)> {
        let environment = Variables::from([("SECRET".into(), "pw".into())]);
        let variables = read_variables(text, &environment, &Variables::new());
        let found = addresses(&variables, &|_| "postgres").into_iter();
        found.map(|found| (found.address.name(), found.address.password)).collect()
    }

    #[test]
    fn a_file_is_read_as_people_write_it() {
        let url = "postgres://dev:pw@localhost/shop";
        for text in [
            format!("DATABASE_URL={url}"),
            format!("export DATABASE_URL='{url}' # the local one"),
            format!("NAME=My Shop's\n  DATABASE_URL = \"{url}\"\n#DATABASE_URL=postgres://prod/shop"),
            format!("KEY=\"-----BEGIN\nabc=\n-----END\"\nDATABASE_URL={url}"),
            "DB_LOGIN=dev\nDATABASE_URL=postgres://$DB_LOGIN:${SECRET}@${HOST:-${OTHER-localhost}}/shop".into(),
            "DATABASE_URL=\"postgres://dev:pw@localhost/${LATER}\"\nLATER=${LATER:-shop}".into(),
            "DB_CONNECTION=pgsql\nDB_HOST=localhost\nDB_DATABASE=shop\nDB_USERNAME=dev\nDB_PASSWORD=pw".into(),
            "DB_HOST=localhost\nDB_NAME=shop\nDB_USER=dev\nDB_PASS=pw".into(),
            "POSTGRES_DB=shop\nPOSTGRES_USER=dev\nPOSTGRES_PASSWORD=pw\nAPP_NAME=shop".into(),
            "PGHOST=localhost\nPGDATABASE=shop\nPGUSER=dev\nPGPASSWORD=pw".into(),
            "DS_URL=jdbc:postgresql://localhost/shop\nDS_USERNAME=dev\nDS_PASSWORD=pw".into(),
        ] {
            assert_eq!(named_in(&text), [("postgres://dev@localhost:5432/shop".into(), "pw".into())], "{text}");
        }
    }

    #[test]
    fn a_dollar_in_a_password_stays() {
        for (written, password) in
            [("pa$$word", "pa$$word"), ("'a$SECRET'", "a$SECRET"), ("\"a\\$SECRET\"", "a$SECRET")]
        {
            assert_eq!(named_in(&format!("MYSQL_DATABASE=a\nMYSQL_PASSWORD={written}"))[0].1, password);
        }
    }

    #[test]
    fn variables_that_are_left_over_beside_sqlite_name_nothing() {
        assert_eq!(named_in("DB_CONNECTION=sqlite\nDB_HOST=127.0.0.1\nDB_PORT=3306\nDB_DATABASE=laravel"), []);
    }
}
