//! Finds out whether a server is on this machine. An address does not tell, since a tunnel has a local port too.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::container::{self, Container};
use super::{Address, Answer, EngineKind, Server};
use crate::policy::names;
use crate::sys::environment::Environment;
use crate::sys::proc::servers::{self, Listening, Task};
use crate::sys::proc::{self, Mark};
use crate::text::{Fingerprint, listed};

/// A server gets this many pauses to come to rest after our own visit.
const MOST_PAUSES: usize = 30;
const PAUSE: Duration = Duration::from_micros(200);

/// Where a local server is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The IP address or the socket that it has, inside its container if it has one.
    pub host: String,
    pub port: u16,
    pub container: Option<Container>,
    /// Its main process, or all that may be that. There is none where we cannot see it.
    pub processes: Vec<Mark>,
}

/// What listens on a port of this machine.
enum Holder {
    Nobody,
    /// A server, at this address. It is one of these processes.
    Server(String, Vec<u32>),
    /// One of the hidden processes of a server's user, among which there is a program with this name too.
    ServerOr(String, String),
    Container,
    /// The program with this name.
    Other(String),
}

/// Whether `address` is one of this machine.
pub fn is_here(address: &Address) -> bool {
    let is_own = |ip: IpAddr| ip.is_loopback() || (!ip.is_multicast() && UdpSocket::bind((ip, 0)).is_ok());
    address.is_socket() || address.is_localhost() || address.ip().is_some_and(is_own)
}

/// Returns what listens for `address`. `None` if that is on another machine.
fn holder(env: &Environment, address: &Address) -> Option<Holder> {
    if address.is_socket() {
        let sockets = address.kind.engine().map_or(vec![address.host.clone().into()], |engine| engine.sockets(address));
        let found = sockets.iter().find_map(|path| Some((path.to_str()?, servers::behind_socket(path)?)));
        return Some(found.map_or(Holder::Nobody, |(path, process)| among(path.into(), &[process])));
    }
    if !is_here(address) {
        return None;
    }
    let serves = |socket: &Listening| match address.ip() {
        _ if socket.address.is_unspecified() => true,
        Some(ip) if !ip.is_unspecified() => socket.address == ip,
        _ => socket.address == Ipv4Addr::LOCALHOST || socket.address == Ipv6Addr::LOCALHOST,
    };
    let sockets = servers::listening_on(env, address.port).into_iter().filter(serves);
    // A tunnel may have the port for one kind of address, and a server for the other.
    let holders = sockets.map(|socket| behind(socket, address.port));
    Some(holders.min_by_key(|holder| !matches!(holder, Holder::Other(_))).unwrap_or(Holder::Nobody))
}

fn behind(Listening { address, mut processes, is_guess }: Listening, port: u16) -> Holder {
    let host = match address {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.to_string(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.to_string(),
        address => address.to_string(),
    };
    if !is_guess {
        return among(host, &processes);
    }
    // A program that passes a port on has that among its arguments.
    let is_listed = |table: &str, id: u32| listed(table, proc::name(id));
    let passes_it_on = |id: &u32| {
        let words = proc::ancestors(*id).next().map(|process| process.argv.join(" ".as_ref())).unwrap_or_default();
        (is_listed(names::TUNNELS, *id) || is_listed(names::CONTAINER_FORWARDERS, *id))
            && words.to_string_lossy().split(|sign: char| !sign.is_ascii_digit()).any(|word| word.parse() == Ok(port))
    };
    if let Some(id) = processes.iter().copied().find(passes_it_on) {
        return among(host, &[id]);
    }
    let is_known = |id: &u32| is_listed(names::LOCAL_SERVERS, *id) || is_listed(names::CONTAINER_FORWARDERS, *id);
    let stranger = processes.iter().find(|id| !is_known(id) && !is_listed(names::BESIDE_SERVERS, **id)).copied();
    processes.retain(is_known);
    match (among(host, &processes), stranger) {
        (Holder::Server(host, _), Some(id)) => Holder::ServerOr(host, proc::name(id)),
        (holder, _) => holder,
    }
}

/// Tells what `processes` are, which listen at `host`.
fn among(host: String, processes: &[u32]) -> Holder {
    let names = Vec::from_iter(processes.iter().map(|id| proc::name(*id)));
    let is_main_server = |id: &u32| {
        let parent = proc::stat(*id).map(|stat| stat.parent);
        listed(names::LOCAL_SERVERS, proc::name(*id))
            && parent.is_none_or(|parent| proc::name(parent) != proc::name(*id))
    };
    let servers = Vec::from_iter(processes.iter().copied().filter(is_main_server));
    if !servers.is_empty() {
        Holder::Server(host, servers)
    } else if names.iter().any(|name| listed(names::CONTAINER_FORWARDERS, name)) {
        Holder::Container
    } else {
        Holder::Other(names.into_iter().rfind(|name| !name.is_empty()).unwrap_or("another user's program".into()))
    }
}

/// Names the program that listens for `address` on this machine, if that is no server, and so may pass it on.
pub fn tunnel_at(env: &Environment, address: &Address) -> Option<String> {
    let outside = match holder(env, address)? {
        Holder::Nobody | Holder::Server(..) | Holder::ServerOr(..) => return None,
        Holder::Container => None,
        Holder::Other(name) => Some(name),
    };
    // Colima and Lima have ssh listen for a container.
    match container::find(env, |container| container.inner_port(address.port).is_some()) {
        Some(container) => {
            let programs = container.programs(env);
            let is_server = programs.iter().any(|name| listed(names::LOCAL_SERVERS, name));
            programs.into_iter().find(|name| !is_server && listed(names::TUNNELS, name))
        }
        None => outside,
    }
}

/// PostgreSQL's titles end in the job, or else in a client's user, database and address.
fn is_housekeeping(title: &str) -> bool {
    let job = title.rsplit(": ").next().unwrap_or_default().trim_matches(['\0', ' ', '\n']);
    !job.contains(['(', '[']) && listed(names::HOUSEKEEPING, job.replace(' ', "-"))
}

/// Names the engine of a database of which only the host is known, and perhaps its `port`.
pub(super) fn engine_on(env: &Environment, port: Option<u16>) -> &'static str {
    let listening = |port| servers::listening_on(env, port).into_iter().flat_map(|socket| socket.processes);
    let is_mysql = match port {
        Some(port) if port.to_string().contains("543") => false,
        Some(port) if port.to_string().contains("330") => true,
        Some(port) => listening(port).any(|id| listed(names::MYSQL_NAMES, proc::name(id))),
        None => listening(5432).next().is_none() && listening(3306).next().is_some(),
    };
    if is_mysql { "mysql" } else { "postgres" }
}

impl Place {
    /// Finds `server`. The error says why it is not local.
    pub fn find(env: &Environment, server: &Server) -> Answer<Self> {
        let address = &server.address;
        let marks = |ids: &[u32]| ids.iter().copied().filter_map(Mark::of).collect();
        let is_server = |name: &str| {
            listed(names::LOCAL_SERVERS, name)
                && EngineKind::named_by(name).is_some_and(|(kind, _)| kind == address.kind)
        };
        let holder = match holder(env, address) {
            // PostgreSQL has its port in the name of its socket, and that shows the process.
            Some(Holder::ServerOr(host, other)) if address.kind == EngineKind::Postgres => {
                match holder(env, &Address { host: String::new(), ..address.clone() }) {
                    Some(Holder::Server(_, processes)) => Some(Holder::Server(host, processes)),
                    _ => Some(Holder::ServerOr(host, other)),
                }
            }
            Some(Holder::Server(_, ids)) if !ids.iter().any(|id| is_server(&proc::name(*id))) => {
                Some(Holder::Other(ids.first().map(|id| proc::name(*id)).unwrap_or_default()))
            }
            holder => holder,
        };
        if let Some(Holder::Server(host, processes)) = holder {
            // A container may share this machine's network.
            let is_around = |container: &Container| matches!(processes[..], [id] if proc::ancestors(id).any(|process| process.pid == container.process));
            let is_in_container = processes.iter().any(|id| servers::is_in_container(*id)) && !address.is_socket();
            let container = if is_in_container { container::find(env, is_around) } else { None };
            return Ok(Self { host, port: address.port, container, processes: marks(&processes) });
        }
        let container = match (&holder, &server.service) {
            (None, None) => return Err("it is not on this machine".into()),
            (None, Some(service)) => container::find(env, |container| container.is_of(service)),
            (Some(Holder::Nobody), _) if cfg!(target_os = "linux") || address.is_socket() => None,
            (Some(_), _) => container::find(env, |container| container.inner_port(address.port).is_some()),
        };
        let Some(container) = container else {
            return Err(match holder {
                Some(Holder::Other(name)) => format!("{name} listens for it, so it may be on another machine"),
                Some(Holder::ServerOr(_, name)) => {
                    format!("another user's {name} may be what listens for it. Name its Unix socket in a [[database]]")
                }
                Some(Holder::Container) => {
                    "neither docker nor podman shows its container. See that `docker ps` works".into()
                }
                _ => "its server is not running. Start it".into(),
            });
        };
        if !container.programs(env).iter().any(|name| is_server(name)) {
            return Err(format!("its server does not run in the container {}, which listens for it", container.name));
        }
        let mut below = vec![container.process];
        below.extend(servers::tasks_of(container.process).into_iter().flatten().map(|task| task.id));
        let main = Vec::from_iter(below.into_iter().find(|id| is_server(&proc::name(*id))));
        // A service that publishes no port is named by the one inside already.
        let port =
            if holder.is_some() { container.inner_port(address.port).unwrap_or(address.port) } else { address.port };
        Ok(Self { host: Ipv4Addr::LOCALHOST.to_string(), port, container: Some(container), processes: marks(&main) })
    }

    /// Whether the server that was found here still is. While that lives, nothing else can have its port.
    pub fn still_holds(&self) -> bool {
        !self.processes.iter().any(Mark::has_ended) && (self.container.is_some() || !self.processes.is_empty())
    }

    /// Whether it is the server behind the Unix socket of `address`.
    pub fn is_behind_socket(&self, env: &Environment, address: &Address) -> bool {
        // Only PostgreSQL has its port in the name of its socket, by which several can be told apart.
        let is_certain =
            self.processes.len() == 1 || (address.kind == EngineKind::Postgres && address.port == self.port);
        let is_ours = |id: &u32| self.processes.iter().any(|mark| mark.id_here() == Some(*id));
        is_certain
            && matches!(holder(env, address), Some(Holder::Server(_, processes)) if processes.iter().all(is_ours))
    }

    /// Returns a digest that stays the same while the server does nothing for any client. That costs no login.
    pub fn activity(&self) -> Option<String> {
        let mut print = Fingerprint::default();
        for process in &self.processes {
            let tasks = servers::tasks_of(process.id_here()?)?;
            for Task { id, runs, is_running, .. } in tasks.iter().filter(|task| !is_housekeeping(&task.title)) {
                if *is_running || *runs == 0 {
                    return None;
                }
                print.add(id.to_le_bytes()).add(runs.to_le_bytes());
            }
        }
        if self.processes.is_empty() { None } else { Some(print.finish()) }
    }

    /// The same, once the server has got over our own visit.
    pub fn activity_at_rest(&self) -> Option<String> {
        let mut earlier = self.activity();
        for _ in 0..MOST_PAUSES {
            std::thread::sleep(PAUSE);
            let now = self.activity();
            if self.processes.is_empty() || (now.is_some() && now == earlier) {
                return now;
            }
            earlier = now;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::is_housekeeping;

    #[test]
    fn a_client_is_no_housekeeping_whatever_its_names() {
        for title in ["postgres: 15/main: autovacuum launcher \0\0", "postgres: logger ", "ib_io_rd-1\n"] {
            assert!(is_housekeeping(title), "{title}");
        }
        for title in ["postgres: dev blogger 127.0.0.1(5000) idle", "postgres: ib_dev launcher [local] idle"] {
            assert!(!is_housekeeping(title), "{title}");
        }
    }
}
