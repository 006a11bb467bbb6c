//! Finds out what a connection is about. One to a database or a mail server that is not local goes to the guard.
//!
//! No byte is read, and the kernel makes the connection itself, so that any other is as it is without a seal.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::command::Ruling;
use super::supervisor::{Calling, Worker};
use super::{databases, lock};
use crate::approval::request;
use crate::database::{self, Address, EngineKind, Named, Project};
use crate::judge::connections::Connection;
use crate::policy::names;
use crate::sys::environment::Environment;
use crate::sys::prober::Prober;
use crate::sys::proc::{self, servers};
use crate::sys::seal::{self, Peer, Reply};
use crate::text::listed;

/// The project's files are read again after this long, and a port is looked at again.
const KNOWLEDGE_LASTS: Duration = Duration::from_secs(2);
/// No database is on these ports, so nothing is read for them.
const WEB_PORTS: [u16; 4] = [0, 53, 80, 443];
const DEADLINE_FOR_NAME: Duration = Duration::from_secs(3);

/// What a supervisor knows about the connections of its run.
#[derive(Default)]
pub struct Connections {
    project: Option<(Arc<Project>, Instant)>,
    /// Those that were found to need no question, and when.
    local: HashMap<Peer, Instant>,
    /// The servers that have had their yes, by name and by address.
    allowed: HashSet<String>,
    allowed_peers: HashSet<Peer>,
    /// The commands that were refused a server, by their leaders, and how the requests stood by then.
    refused: HashSet<(u32, Peer)>,
    requests_changed: Option<SystemTime>,
}

fn address_of(peer: &Peer) -> Address {
    match peer {
        Peer::Network(peer) => Address { host: peer.ip().to_string(), port: peer.port(), ..Address::default() },
        Peer::Socket(path) => Address { host: path.to_string_lossy().into(), ..Address::default() },
    }
}

fn has_usual_port(peer: &Peer) -> bool {
    match peer {
        Peer::Network(peer) => {
            [names::DATABASE_PORTS, names::MAIL_PORTS].iter().any(|ports| listed(ports, peer.port().to_string()))
        }
        Peer::Socket(path) => listed("*/.s.PGSQL.* *mysql*.sock */cloudsql/*", path.as_os_str().as_encoded_bytes()),
    }
}

/// Whether `ip` is among those that podman and Docker give to a container.
fn is_of_containers(ip: IpAddr) -> bool {
    ip.is_loopback() || listed("10.0.2.* 10.88.* 10.89.* 172.17.* 172.18.* 172.19.*", ip.to_string())
}

/// Lists the addresses that `host` has. A static program cannot ask the system's name service itself.
fn addresses_of(env: &Environment, host: &str) -> Vec<IpAddr> {
    if let Ok(ip) = host.parse::<IpAddr>() {
        return vec![ip.to_canonical()];
    }
    let getent =
        Prober::new(env).tool("getent").map(|getent| getent.args(["ahosts", "--", host]).deadline(DEADLINE_FOR_NAME));
    let lines = String::from_utf8_lossy(&getent.and_then(|getent| getent.stdout()).unwrap_or_default()).into_owned();
    lines.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
}

impl Worker<'_> {
    /// Answers the connection of the descriptor `socket` to `peer`.
    pub fn connect(&mut self, calling: &Calling, socket: i32, peer: Option<Peer>) -> Reply {
        let Some(peer) = peer else { return Reply::GoOn };
        let address = address_of(&peer);
        let is_plain = match &peer {
            Peer::Network(peer) => WEB_PORTS.contains(&peer.port()) || calling.thread.is_for_datagrams(socket),
            Peer::Socket(_) => !has_usual_port(&peer),
        };
        if is_plain || lock(&self.shared.connections).allowed_peers.contains(&peer) {
            return Reply::GoOn;
        }
        // A container's addresses mean nothing here, and what starts one has had the databases looked at.
        let is_in_container =
            || address.ip().map_or_else(|| servers::is_below_podman(calling.process.id), is_of_containers);
        if calling.thread.has_other_network() && is_in_container() {
            return Reply::GoOn;
        }
        let project = self.project();
        let mut named = self.named_by_process(calling);
        named.extend(
            project
                .named
                .iter()
                .map(|named| Named { address: project.seen_from_here(&named.address), ..named.clone() }),
        );
        named.retain(|named| named.address.port == address.port);
        if named.is_empty() && !has_usual_port(&peer) {
            return Reply::GoOn;
        }

        let is_known =
            lock(&self.shared.connections).local.get(&peer).is_some_and(|time| time.elapsed() < KNOWLEDGE_LASTS);
        if !is_known {
            self.step_aside();
            if let Some(connection) = self.if_not_local(&peer, &named) {
                return self.ask_to_connect(calling, peer, connection);
            }
        }
        if address.is_socket() || named.iter().any(|named| named.address.kind != EngineKind::Other) {
            databases::note_visit(self, calling);
        }
        Reply::GoOn
    }

    /// Returns what the workspace names, as it was read a moment ago.
    pub fn project(&self) -> Arc<Project> {
        let mut known = lock(&self.shared.connections);
        if let Some((project, _)) = known.project.as_ref().filter(|(_, time)| time.elapsed() < KNOWLEDGE_LASTS) {
            return project.clone();
        }
        let project = Arc::new(Project::read(&self.caller.env, &self.shared.workspace, &self.policy_files));
        known.project.insert((project, Instant::now())).0.clone()
    }

    /// Lists the addresses that the calling process has, and the run has not: in its arguments and its variables.
    fn named_by_process(&self, calling: &Calling) -> Vec<Named> {
        let (ours, mut variables) = (&self.caller.env, database::Variables::new());
        let theirs = Environment::parse(&proc::variables(calling.process.id));
        let from_files = Vec::from_iter(self.project().named.iter().map(|named| named.address.clone()));
        for (name, value) in
            theirs.iter().filter(|(name, value)| name.to_str().is_some_and(|name| ours.get(name) != Some(value)))
        {
            variables.insert(name.to_string_lossy().into(), value.to_string_lossy().into());
        }
        let argv = proc::ancestors(calling.process.id).next().map(|process| process.argv).unwrap_or_default();
        for (place, word) in argv.iter().enumerate().skip(1) {
            let word = word.to_string_lossy();
            let value = match word.split_once('=') {
                Some((option, value)) if option.starts_with('-') => value,
                _ => &word,
            };
            variables.insert(format!("argument {place}"), value.into());
        }
        let mut named = Project::of_variables(ours, &variables, &self.shared.workspace, "its own command").named;
        // A program may have loaded it from a file for its children.
        named.retain(|named| !from_files.contains(&named.address));
        named
    }

    /// Describes the connection to `peer`, unless that is local, or is no database. `named` are the addresses with its port.
    fn if_not_local(&self, peer: &Peer, named: &[Named]) -> Option<Connection> {
        let (env, address) = (&self.caller.env, address_of(peer));
        let is_here = database::is_here(&address);
        let mut tunnel = None;
        if is_here {
            tunnel = database::tunnel_at(env, &address);
            let listening = servers::listening_on(env, address.port);
            let is_of_run = |id: &u32| proc::ancestors(*id).any(|ancestor| ancestor.pid == std::process::id());
            // A test may start a server of its own, in any language.
            let is_own_server =
                listening.iter().any(|socket| !socket.is_guess && socket.processes.iter().all(is_of_run));
            let is_harmless = |program: &String| is_own_server && !listed(names::TUNNELS, program);
            if tunnel.as_ref().is_none_or(is_harmless) {
                // What starts to listen later may be a tunnel.
                if !listening.is_empty() {
                    lock(&self.shared.connections).local.insert(peer.clone(), Instant::now());
                }
                return None;
            }
        } else if address.ip().is_some_and(seal::is_behind_bridge) {
            return None;
        }
        let leads_there = |host: &str| address.ip().is_some_and(|ip| addresses_of(env, host).contains(&ip));
        let found = named
            .iter()
            .find(|named| if is_here { database::is_here(&named.address) } else { leads_there(&named.address.host) });
        if found.is_none() && !has_usual_port(peer) {
            lock(&self.shared.connections).local.insert(peer.clone(), Instant::now());
            return None;
        }
        let ours = self.policy_files.policy().into_iter().flat_map(|policy| &policy.our_hosts);
        let mut ours = ours
            .filter_map(|entry| entry.rsplit("://").next()?.split([':', '/']).next())
            .filter(|host| !host.contains('*'));
        let host = match found {
            _ if is_here && !address.is_socket() => "localhost",
            Some(named) => &named.address.host,
            None => ours.find(|host| leads_there(host)).unwrap_or(&address.host),
        };
        let source = found.map(|named| named.source.clone());
        Some(Connection {
            host: host.to_lowercase(),
            address: address.host.clone(),
            port: address.port,
            source,
            tunnel,
        })
    }

    /// Has the guard decide about `connection`, unless it has done so.
    fn ask_to_connect(&mut self, calling: &Calling, peer: Peer, connection: Connection) -> Reply {
        let shared = self.shared;
        // A pool makes many at once, and one question is enough.
        let _one_at_a_time = lock(&shared.asking);
        let attempt = (lock(&calling.process.command).leader, peer.clone());
        let requests_changed = || self.caller.state.folder(request::FOLDER).ok()?.metadata().ok()?.modified().ok();
        let mut known = lock(&shared.connections);
        // A program tries again and again, and only a person's answer can change the outcome.
        if known.requests_changed != requests_changed() {
            known.refused.clear();
        }
        if known.allowed.contains(&connection.server()) {
            known.allowed_peers.insert(peer);
            return Reply::GoOn;
        }
        if known.refused.contains(&attempt) {
            return Reply::Refuse;
        }
        drop(known);
        let ruling = self.judge_connection(calling, connection.clone());
        let mut known = lock(&shared.connections);
        match ruling {
            Ruling::Allowed => drop(known.allowed.insert(connection.server())),
            Ruling::AllowedOnce => {}
            Ruling::Refused => {
                known.refused.insert(attempt);
                known.requests_changed = requests_changed();
                return Reply::Refuse;
            }
        }
        Reply::GoOn
    }
}
