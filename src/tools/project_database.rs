//! Finds the database that a project's schema tool would connect to.

use super::ToolWorld;
use super::curl::address::{Address, is_loopback};
use super::login::Login;
use crate::call::flags::Args;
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
pub fn uses_everyday_settings(args: &Args, context: &Context, world: &dyn ToolWorld) -> bool {
    let is_everyday = |name: &str| context.env.non_empty(name).is_none_or(|value| listed("dev* local", value.bytes()));
    let settings =
        world.read(&Input::File("alembic.ini".into()), context).map(|bytes| decode_exactly(&bytes)).unwrap_or_default();
    // A new project has `driver://user:pass@localhost/dbname` there, which names no server.
    let mut urls = settings.lines().filter_map(|line| Some(line.strip_prefix("sqlalchemy.url")?.split_once('=')?.1));
    let is_not_here = |url: &str| database::Address::parse(url).is_some_and(|address| !address.is_localhost());
    args.flags.iter().all(|flag| !listed(names::OPTIONS_FOR_SETTINGS, &flag.name))
        && names::ENVIRONMENT_VARIABLES.split(' ').all(is_everyday)
        && !urls.any(is_not_here)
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
