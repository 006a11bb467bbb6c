//! Whether the database that a call goes to is kept, and whose it is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Lookup;
use crate::call::Arg;
use crate::database::{
    self, DatabasesSeen, EngineKind, Place, Project, Purpose, Server, Session, is_here, is_switched_off,
};
use crate::log::{Id, Notes};
use crate::text::listed;
use crate::tools::login::Login;

/// A local server of the project's.
#[derive(Default)]
pub struct KeptServer {
    /// Its databases, by the name that it has for them. `None` stands for one that cannot be kept.
    pub databases: BTreeMap<String, Option<KeptDatabase>>,
    /// It has no others.
    pub shows_all: bool,
}

/// A database of which a snapshot can be taken.
#[derive(Debug, Clone)]
pub struct KeptDatabase {
    /// Its name in the history.
    pub name: String,
    pub standing: Standing,
}

/// What a database is to the project, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Standing {
    /// It is only on the same server.
    Foreign,
    Named,
    /// The caller's run has made it.
    OwnWork,
}

/// The databases that a project's programs use unless they are told otherwise.
#[derive(Default)]
pub struct EverydayDatabases {
    pub logins: Vec<Login>,
    pub files: Vec<PathBuf>,
}

fn project_in(look: &Lookup, workspace: &Path) -> Project {
    Project::read(&look.caller.env, workspace, look.situation.policy_files)
}

/// Asks the server of `login` for its databases, if that is one of the project's, and is local.
pub fn kept_server(look: &Lookup, login: &Login) -> Option<KeptServer> {
    let (caller, workspace) = (look.caller, look.places.workspace()?);
    let project = project_in(look, workspace);
    if is_switched_off(look.situation.policy_files) || (login.may_be_redirected && has_other_server_in_settings(look)) {
        return None;
    }
    let seen = DatabasesSeen::of(&caller.state, workspace);
    let may_be_it = |server: &Server| {
        let goes_by_address = login.container.is_none() && !login.address.is_socket();
        server.address.kind == login.address.kind && (!goes_by_address || server.address.has_server_of(&login.address))
    };
    for server in project.servers().into_iter().filter(may_be_it) {
        let known = seen.as_ref().and_then(|seen| seen.server(&server.address));
        let Ok(session) = Session::open(&caller.env, &server, known.and_then(|known| known.place.as_ref())) else {
            continue;
        };
        if !leads_to(look, login, &session.place, &server) {
            continue;
        }
        let run: Option<Id> = caller.membership().and_then(|membership| membership.run.parse().ok());
        let is_at_work = || {
            let mut steps = Notes::of(&caller.state, workspace).into_iter().flat_map(|notes| notes.open_steps);
            let mut visitors = seen.iter().flat_map(|seen| &seen.visitors);
            steps.any(|(step, _)| step.run == run && step.is_found_by_checkpoints())
                || visitors.any(|visitor| Some(visitor.run) == run && visitor.step.is_some())
        };
        let describe = |database: &String| {
            let named = server.databases().find(|named| named.address.database == *database);
            let followed = known.and_then(|known| known.databases.get(database));
            // Its dump has failed, though the server had answered.
            if followed.is_some_and(|followed| followed.gap.is_some())
                && known.is_some_and(|known| known.stamp.is_some())
            {
                return None;
            }
            let is_new = known
                .and_then(|known| known.existing_before(&session.listing))
                .is_some_and(|existing| !existing.contains(database));
            let is_own = if is_new { is_at_work() } else { followed.is_some_and(|followed| followed.made_by == run) };
            let standing = match named {
                _ if is_own && run.is_some() => Standing::OwnWork,
                Some(_) => Standing::Named,
                None => Standing::Foreign,
            };
            let new_name = || named.map_or(server.address.of(database).name(), |named| named.address.name());
            Some(KeptDatabase { name: followed.map_or_else(new_name, |followed| followed.name.clone()), standing })
        };
        let mut databases =
            BTreeMap::from_iter(session.listing.databases.iter().map(|name| (name.clone(), describe(name))));
        databases.extend(session.engine.own_databases().split(' ').map(|name| (name.into(), None)));
        return Some(KeptServer { databases, shows_all: session.listing.shows_all });
    }
    None
}

/// Whether `login` is sure to reach `server`, which is at `place`.
fn leads_to(look: &Lookup, login: &Login, place: &Place, server: &Server) -> bool {
    let Some(named) = &login.container else {
        return !login.address.is_socket() || place.is_behind_socket(&look.caller.env, &login.address);
    };
    place.container.as_ref().is_some_and(|container| match (&server.service, named.is_service) {
        (Some(service), true) => service.name == named.name && container.is_of(service),
        (None, true) => false,
        (_, false) => container.name == named.name || (named.name.len() >= 12 && container.id.starts_with(&named.name)),
    })
}

fn has_other_server_in_settings(look: &Lookup) -> bool {
    let client = look.prober.tool("mysql").or_else(|_| look.prober.tool("mariadb"));
    let options = client.and_then(|client| client.args(["--print-defaults"]).stdout());
    let is_other = |option: &str| {
        listed("--host=* --port=* --force*", option) && !listed("*=localhost *=127.0.0.1 *=3306", option)
    };
    options.map_or(true, |options| String::from_utf8_lossy(&options).split_whitespace().any(is_other))
}

/// Lists the databases that a framework's command may go to. `None` if one is of a kind that is never kept.
pub fn everyday(look: &Lookup) -> Option<EverydayDatabases> {
    let (context, workspace) = (look.situation.context, look.places.workspace()?);
    if context.remote && !context.container.as_ref().is_some_and(|container| container.is_service) {
        return None;
    }
    let project = project_in(look, workspace);
    let is_about_database = |name: &&String| {
        let value = context.env.get(name).unwrap_or_default();
        database::is_about_database(name, &value.text())
    };
    let changed = Vec::from_iter(context.env.changes.keys().filter(is_about_database));
    // What the line sets wins over any file.
    let on_line = changed
        .iter()
        .map(|name| Some(((*name).clone(), context.env.get(name).as_ref().and_then(Arg::known)?.to_str()?.into())));
    let on_line = Project::of_variables(&look.caller.env, &on_line.collect::<Option<_>>()?, workspace, "the line");
    let chosen = if changed.is_empty() { &project } else { &on_line };
    let mut logins = Vec::new();
    for named in chosen.named.iter().filter(|named| named.purpose == Purpose::Everyday) {
        match named.address.kind {
            EngineKind::Other if listed("*DATABASE* DB_*", named.source.split(' ').next()?) => return None,
            EngineKind::Other => {}
            _ => logins.push(Login::to(project.seen_from_here(&named.address))),
        }
    }
    logins.retain(|login: &Login| !login.address.database.is_empty() || !is_here(&login.address));
    Some(EverydayDatabases { logins, files: chosen.files.clone() })
}
