//! Finds the database that a project's schema tool would connect to.

use std::path::{Path, PathBuf};

use super::ToolWorld;
use super::curl::address::{Address, is_loopback};
use super::login::Login;
use crate::call::flags::{Args, Flag};
use crate::call::{Arg, Context, Input};
use crate::database::{self, Variables, read_variables};
use crate::policy::names;
use crate::text::{decode_exactly, listed};

/// Returns the first host that the call may connect to and that is not this machine. It may have a hole.
pub fn host_elsewhere(args: &Args, context: &Context, world: &dyn ToolWorld) -> Option<String> {
    let mut hosts = Vec::from_iter(args.value("--host").map(|host| host.text().into_owned()));
    match args.value("--url") {
        Some(url) => hosts.extend(host_of(&url.text())),
        None if !hosts.is_empty() => {}
        None if context.cwd.is_none() && !context.is_container => hosts.push("\0".into()),
        None => hosts.extend(configured(args, context, world).iter().filter_map(|url| host_of(url))),
    }
    hosts.into_iter().find(|host| !host.is_empty() && !host.starts_with('/') && !is_loopback(host))
}

/// Returns the login to the one database that the call connects to, if that has an address of this machine.
pub fn login(args: &Args, context: &Context, world: &dyn ToolWorld) -> Option<Login> {
    if context.remote || args.has_any("--host --port --database") || host_elsewhere(args, context, world).is_some() {
        return None;
    }
    let urls = args.value("--url").map_or_else(|| configured(args, context, world), |url| vec![url.text().into()]);
    let addresses: Vec<_> = urls.iter().map(|url| database::Address::parse(url)).collect::<Option<_>>()?;
    let (first, others) = addresses.split_first()?;
    others.iter().all(|other| other.is_same(first)).then(|| Login::to(first.clone()))
}

/// Whether a framework's command goes to the databases of the project's everyday settings, as far as can be told.
pub fn uses_everyday_settings(args: &Args, context: &Context) -> bool {
    let is_development = |value: &Arg| listed("dev* local", value.bytes());
    let is_plain = |flag: &Flag| match (&*flag.name, &flag.value) {
        ("--environment" | "--env", Some(value)) => is_development(value),
        ("--url", url) => *url == context.env.get("DATABASE_URL"),
        (name, _) => listed(names::PLAIN_FRAMEWORK_OPTIONS, name),
    };
    let mut environments = names::ENVIRONMENT_VARIABLES.split(' ').filter_map(|name| context.env.non_empty(name));
    args.flags.iter().all(is_plain) && environments.all(|value| is_development(&value))
}

/// Whether a framework's own settings file names a database that is neither among `logins` nor among `files`.
pub fn has_other_in_settings(logins: &[Login], files: &[PathBuf], context: &Context, world: &dyn ToolWorld) -> bool {
    let is_file = |value: &str| files.iter().any(|file| file.file_name() == Path::new(value).file_name());
    let is_other = |key: &str, value: &str| match key {
        // A new project of alembic's has `driver://user:pass@localhost/dbname` there.
        _ if listed("*<%* *%(* *$* driver:*", value) || value.is_empty() || is_file(value) => false,
        "url" | "sqlalchemy.url" => {
            database::Address::parse(value).is_none_or(|url| !logins.iter().any(|login| login.address.is_same(&url)))
        }
        "host" => !is_loopback(value),
        "port" => !logins.iter().any(|login| value.parse() == Ok(login.address.port)),
        "database" => !logins.iter().any(|login| login.address.database == value),
        _ => false,
    };
    for path in names::FRAMEWORK_SETTINGS.split(' ') {
        let text = world.read(&Input::File(path.into()), context).map(|bytes| decode_exactly(&bytes));
        let mut is_for_development = true;
        for line in text.unwrap_or_default().lines() {
            let Some((key, value)) = line.split_once([':', '=']) else { continue };
            if listed("development default", key) || listed("test production staging", key) {
                is_for_development = listed("development default", key);
            }
            if is_for_development && is_other(key.trim(), value.trim_matches([' ', '"', '\''])) {
                return true;
            }
        }
    }
    false
}

/// Whether a framework's command takes some migrations back, and not all.
pub fn is_rollback(args: &Args) -> bool {
    let has = |table: &str| args.operands.iter().any(|word| listed(table, word.bytes()));
    let is_other_task = |word: &&Arg| listed("db:* migrate:*", word.bytes()) && !listed(names::ROLLBACKS, word.bytes());
    has(names::ROLLBACKS)
        && !has("base *@base *\0*")
        && args.operands.iter().filter(is_other_task).all(|word| word.is("db:migrate"))
}

/// Returns the host of `url`, if that may be a database server's.
fn host_of(url: &str) -> Option<String> {
    if url.starts_with('\0') {
        return Some("\0".into());
    }
    let (scheme, _) = url.split_once("://")?;
    listed(names::DATABASE_SCHEMES, scheme).then(|| Address::parse(url, None).host)
}

/// Returns each URL in the tool's settings, and the value of each variable that those name.
fn configured(args: &Args, context: &Context, world: &dyn ToolWorld) -> Vec<String> {
    let read = |path: Arg| world.read(&Input::File(path), context).ok().map(|bytes| decode_exactly(&bytes));
    let mut paths = Vec::from_iter(args.values_of("--config --schema").cloned());
    if !args.has("--config") {
        paths.extend(names::SCHEMA_SETTINGS.split(' ').map(Arg::from));
    }
    let settings = Vec::from_iter(paths.into_iter().filter_map(read)).join("\n");
    let code = settings.lines().filter(|line| !line.trim_start().starts_with("//"));
    let words = Vec::from_iter(code.flat_map(|line| line.split(|letter: char| " \t\"'`(),;[]!{}".contains(letter))));

    // As with dotenv, the first file that has a variable counts.
    let (mut in_files, environment) = (Variables::new(), context.env.variables());
    let named_files = words.iter().copied().filter(|word| listed(".env* */.env*", word));
    for text in named_files.chain(names::ENV_FILES.split(' ')).filter_map(|path| read(path.into())) {
        for (name, value) in read_variables(&text, &environment, &in_files) {
            in_files.entry(name).or_insert(value);
        }
    }
    let value = |name: &str| match context.env.non_empty(name) {
        Some(value) => Some(value.text().into_owned()),
        None => in_files.get(name).cloned(),
    };
    let named = Vec::from_iter(words.iter().filter_map(|word| value(word.rsplit('.').next()?)));
    let urls = words.iter().map(|word| word.to_string()).chain(named);
    let urls = Vec::from_iter(urls.filter(|url| host_of(url).is_some() || url.starts_with("file:")));
    if urls.is_empty() { names::DATABASE_URL_VARIABLES.split(' ').filter_map(value).collect() } else { urls }
}
