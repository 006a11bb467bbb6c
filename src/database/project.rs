//! Finds the databases that a workspace names: in the environment, in `.env` and Compose files, and in a policy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::compose::{self, Service};
use super::variables::{self, InVariable, Variables, read_variables};
use super::{Address, EngineKind, place};
use crate::policy::files::PolicyFiles;
use crate::policy::{by_name, names};
use crate::sys::environment::Environment;
use crate::sys::paths;
use crate::text::{decode_exactly, escape_path, listed};

/// This many folders of a workspace are searched for files.
const MOST_FOLDERS: usize = 200;
/// A folder with more entries than this holds data, and is not searched.
const MOST_ENTRIES: usize = 500;
const MOST_BYTES: u64 = 1 << 20;

/// An address, and where it stands.
#[derive(Clone)]
pub struct Named {
    pub address: Address,
    /// Such as `DATABASE_URL in .env`.
    pub source: String,
    pub purpose: Purpose,
    /// It is the login that a server's image makes or that a policy gives, and is used for all its databases.
    pub is_admin: bool,
}

/// What the file that names an address is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A program uses it unless it is told otherwise.
    Everyday,
    Deployment,
    /// Tests, or any other environment.
    Other,
}

/// One server that a workspace has databases on.
#[derive(Clone)]
pub struct Server {
    /// The first of its databases.
    pub address: Address,
    pub named: Vec<Named>,
    pub service: Option<Service>,
}

/// All that one workspace names.
#[derive(Default)]
pub struct Project {
    pub named: Vec<Named>,
    /// The SQLite files that exist, among those that everyday variables name.
    pub files: Vec<PathBuf>,
    /// Each sentence says why a file could not be read.
    pub problems: Vec<String>,
    services: Vec<Service>,
    /// Those among `named` that only count if nothing else names their engine.
    without_host: Vec<Named>,
}

/// Returns the text of the file at `path`, if it is a plain one. Reading a pipe could hang.
pub(super) fn text_of_file(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= MOST_BYTES)?;
    Some(decode_exactly(&std::fs::read(path).ok()?))
}

fn variables_of(env: &Environment) -> Variables {
    env.iter().filter_map(|(name, value)| Some((name.to_str()?.into(), value.to_str()?.into()))).collect()
}

/// Reads the `.env` file at `path` for a program that has the variables `env`. One that is absent has none.
pub fn variables_in_file(env: &Environment, path: &Path) -> Option<Variables> {
    let text = if path.exists() { text_of_file(path)? } else { String::new() };
    Some(read_variables(&text, &variables_of(env), &Variables::new()))
}

/// The names in a folder, each with whether that is a folder too.
type Entries = BTreeMap<String, bool>;

/// Lists `dir`, unless it has more than `most` entries.
fn entries(dir: &Path, most: usize) -> Entries {
    let entry =
        |entry: std::fs::DirEntry| Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?.is_dir()));
    paths::list_at_most(dir, most).ok().flatten().unwrap_or_default().into_iter().filter_map(entry).collect()
}

/// Lists the folders of `workspace` that may be a part of its program. `top` has what is right in it.
fn folders(workspace: &Path, top: &Entries) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for (name, _) in
        top.iter().filter(|(name, is_folder)| **is_folder && (!name.starts_with('.') || *name == ".devcontainer"))
    {
        let dir = workspace.join(name);
        if listed(names::FOLDERS_OF_PACKAGES, name) {
            folders.extend(
                entries(&dir, MOST_ENTRIES)
                    .into_iter()
                    .filter(|(_, is_folder)| *is_folder)
                    .map(|(name, _)| dir.join(name)),
            );
        }
        folders.push(dir);
    }
    folders.truncate(MOST_FOLDERS);
    folders
}

impl Project {
    /// Reads what `workspace` names, for a program that has the variables `env`.
    pub fn read(env: &Environment, workspace: &Path, policy_files: &PolicyFiles) -> Self {
        let environment = variables_of(env);
        let mut project = Self::default();
        project.add_variables(env, &environment, workspace, "the environment", Purpose::Everyday);

        let top = entries(workspace, usize::MAX);
        let at_top = project.add_folder(env, &environment, workspace, workspace, &top);
        // The folders of a home directory, or of one that has several repositories, are other projects.
        if env.get("HOME").is_none_or(|home| workspace != home) {
            for dir in folders(workspace, &top).into_iter().filter(|dir| !by_name::is_disposable(dir)) {
                let inside = entries(&dir, MOST_ENTRIES);
                if !inside.contains_key(".git") {
                    project.add_folder(env, &environment, workspace, &dir, &inside);
                }
            }
        }
        for url in policy_files.policy().into_iter().flat_map(|policy| &policy.databases) {
            let url = variables::expand(url, &mut |name| environment.get(name).or(at_top.get(name)).cloned());
            match Address::parse(&url) {
                Some(address) => {
                    let source = "[[database]] in the policy".into();
                    project.named.push(Named { address, source, purpose: Purpose::Everyday, is_admin: true })
                }
                None => project.problems.push("the `url` of a [[database]] in the policy names no server".into()),
            }
        }
        for named in std::mem::take(&mut project.without_host) {
            if project.named.iter().all(|other| other.address.kind != named.address.kind) {
                project.named.push(named);
            }
        }
        project
    }

    /// Reads what `variables` alone name, where `dir` is the working directory.
    pub fn of_variables(env: &Environment, variables: &Variables, dir: &Path, source: &str) -> Self {
        let mut project = Self::default();
        project.add_variables(env, variables, dir, source, Purpose::Everyday);
        project.named.append(&mut project.without_host);
        project
    }

    /// Adds what the files of `dir` name, which has the entries `inside`. Returns the variables of its `.env`.
    fn add_folder(
        &mut self,
        env: &Environment,
        environment: &Variables,
        workspace: &Path,
        dir: &Path,
        inside: &Entries,
    ) -> Variables {
        let shown = |file: &Path| escape_path(file.strip_prefix(workspace).unwrap_or(file));
        let present = |names: &'static str| names.split(' ').filter(|name| inside.contains_key(*name));
        let is_variant = |name: &&str| {
            dir == workspace
                && name.starts_with(".env.")
                && !listed(names::VARIABLE_FILES, name)
                && !listed(names::VARIABLE_TEMPLATES, name)
        };
        let variants = Vec::from_iter(inside.keys().map(String::as_str).filter(is_variant));
        let mut base = Variables::new();
        for name in [Vec::from_iter(present(names::VARIABLE_FILES)), variants.clone()].concat() {
            let Some(text) = text_of_file(&dir.join(name)) else { continue };
            let mut variables = base.clone();
            variables.extend(read_variables(&text, environment, &base));
            let purpose = match name {
                _ if !variants.contains(&name) => Purpose::Everyday,
                _ if listed(names::VARIABLES_FOR_DEPLOYMENT, name) => Purpose::Deployment,
                _ => Purpose::Other,
            };
            self.add_variables(env, &variables, dir, &shown(&dir.join(name)), purpose);
            if name == ".env" {
                base = variables;
            }
        }

        let mut services = Vec::new();
        for file in present(names::COMPOSE_FILES).map(|name| dir.join(name)) {
            let Some(text) = text_of_file(&file) else { continue };
            if !services.is_empty() || EngineKind::named_by(&text).is_some() {
                let variables = base.clone().into_iter().chain(environment.clone()).collect();
                self.problems.extend(
                    compose::read(&file, &text, &variables, &mut services).err().map(|cause| cause.to_string()),
                );
            }
        }
        for service in services {
            let source = format!("the service {} in {}", service.name, shown(&service.file));
            for (place, address) in service.logins().into_iter().enumerate() {
                self.named.push(Named {
                    address,
                    source: source.clone(),
                    purpose: Purpose::Everyday,
                    is_admin: place == 0,
                });
            }
            if service.server().is_some() {
                self.services.push(service);
                continue;
            }
            // In a container, localhost is that container.
            for InVariable { address, .. } in variables::addresses(&service.variables, &|_| "postgres") {
                if !address.is_localhost() && !address.is_socket() {
                    self.add(address, source.clone(), Purpose::Everyday);
                }
            }
        }
        base
    }

    fn add_variables(&mut self, env: &Environment, variables: &Variables, dir: &Path, origin: &str, purpose: Purpose) {
        for InVariable { variable, address, lacks_host } in
            variables::addresses(variables, &|port| place::engine_on(env, port))
        {
            let source = format!("{variable} in {origin}");
            if !lacks_host {
                self.add(address, source, purpose);
            } else if !address.database.is_empty() {
                self.without_host.push(Named { address, source, purpose, is_admin: false });
            }
        }
        if purpose == Purpose::Everyday {
            self.files.extend(super::sqlite::named_by(variables, dir));
        }
    }

    fn add(&mut self, address: Address, source: String, purpose: Purpose) {
        if self.named.iter().all(|known| known.address != address) {
            self.named.push(Named { address, source, purpose, is_admin: false });
        }
    }

    /// Returns `address` as it is from this machine. A container knows another by the name of its service.
    pub fn seen_from_here(&self, address: &Address) -> Address {
        let is_it =
            |service: &&Service| service.name == address.host || service.container_name.as_ref() == Some(&address.host);
        match self.services.iter().filter(is_it).find_map(Service::server) {
            Some(Address { kind, host, port, .. }) => Address { kind, host, port, ..address.clone() },
            None if address.is_localhost() && address.ip().is_none() => {
                Address { host: "localhost".into(), ..address.clone() }
            }
            None => address.clone(),
        }
    }

    /// Groups the PostgreSQL and MySQL databases by their servers, wherever those are.
    pub fn servers(&self) -> Vec<Server> {
        let mut servers: Vec<Server> = Vec::new();
        for named in self
            .named
            .iter()
            .filter(|named| named.address.kind != EngineKind::Other && named.purpose != Purpose::Deployment)
        {
            let named = Named { address: self.seen_from_here(&named.address), ..named.clone() };
            match servers.iter_mut().find(|server| server.address.has_server_of(&named.address)) {
                Some(server) => server.named.push(named),
                None => {
                    let is_it =
                        |service: &&Service| service.server().is_some_and(|own| own.has_server_of(&named.address));
                    let service = self.services.iter().find(is_it).cloned();
                    servers.push(Server { address: named.address.clone(), named: vec![named], service });
                }
            }
        }
        servers.retain(|server| server.databases().next().is_some());
        servers
    }
}

impl Server {
    /// Describes the server of `address`, where nothing else is known of that.
    pub fn of(address: Address) -> Self {
        let named =
            Named { address: address.clone(), source: "the history".into(), purpose: Purpose::Other, is_admin: false };
        Self { address, named: vec![named], service: None }
    }

    /// Whether it may be on this machine, by its address alone.
    pub fn may_be_local(&self) -> bool {
        self.service.is_some() || place::is_here(&self.address)
    }

    /// Lists its databases, each as it is first named.
    pub fn databases(&self) -> impl Iterator<Item = &Named> {
        self.named.iter().enumerate().filter_map(|(place, named)| {
            let is_repeated =
                self.named[..place].iter().any(|earlier| earlier.address.database == named.address.database);
            if is_repeated || named.address.database.is_empty() { None } else { Some(named) }
        })
    }

    /// Lists one login for each user and password, and whether it may do anything. Such a one comes first.
    pub(super) fn logins(&self) -> Vec<(&Address, bool)> {
        let mut logins: Vec<(&Address, bool)> = Vec::new();
        let (admins, others): (Vec<_>, Vec<_>) = self.named.iter().partition(|named| named.is_admin);
        for Named { address, is_admin, .. } in admins.into_iter().chain(others) {
            if !logins.iter().any(|(known, _)| (&known.user, &known.password) == (&address.user, &address.password)) {
                logins.push((address, *is_admin));
            }
        }
        logins
    }
}
