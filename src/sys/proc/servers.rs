//! The processes behind a port or a socket, and whether they have run.

use std::net::IpAddr;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::sys::socket::{getsockopt, sockopt};

use crate::sys::environment::Environment;

/// A socket that listens for TCP connections.
pub struct Listening {
    pub address: IpAddr,
    pub processes: Vec<u32>,
    /// We may not see which process has it, so `processes` are all those of its owner.
    pub is_guess: bool,
}

/// A thread or a process, with the number of times that it has been run.
#[derive(PartialEq)]
pub struct Task {
    pub id: u32,
    pub title: String,
    pub runs: u64,
    pub is_running: bool,
}

/// Returns the process that listens on the Unix socket at `path`. Nothing is sent to it.
pub fn behind_socket(path: &Path) -> Option<u32> {
    let stream = UnixStream::connect(path).ok()?;
    #[cfg(target_os = "linux")]
    let pid = getsockopt(&stream, sockopt::PeerCredentials).ok()?.pid();
    #[cfg(target_os = "macos")]
    let pid = getsockopt(&stream, sockopt::LocalPeerPid).ok()?;
    pid.try_into().ok()
}

/// Lists the sockets that listen on `port`.
#[cfg(target_os = "linux")]
pub fn listening_on(_: &Environment, port: u16) -> Vec<Listening> {
    use std::io::BufRead;
    const LISTEN: &str = "0A";
    let mut found = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(std::fs::File::open) {
        for line in std::io::BufReader::new(table).lines().skip(1).map_while(Result::ok) {
            let fields = Vec::from_iter(line.split_ascii_whitespace());
            // The listening sockets come first.
            let [_, local, _, LISTEN, _, _, _, owner, _, inode, ..] = fields[..] else { break };
            if let Some(address) = local.strip_suffix(&format!(":{port:04X}")).and_then(address_in_table) {
                found.push(with_processes(address, owner.parse().unwrap_or(u32::MAX), inode));
            }
        }
    }
    found
}

/// The kernel prints an address as numbers of four bytes each.
#[cfg(target_os = "linux")]
fn address_in_table(text: &str) -> Option<IpAddr> {
    let mut bytes = Vec::new();
    for start in (0..text.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(text.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => Some(four.into()),
        Err(_) => Some(IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical()),
    }
}

#[cfg(target_os = "linux")]
fn with_processes(address: IpAddr, owner: u32, inode: &str) -> Listening {
    use std::os::unix::fs::MetadataExt;
    let link = std::path::PathBuf::from(format!("socket:[{inode}]"));
    let (mut holders, mut hidden) = (Vec::new(), Vec::new());
    for id in super::all_ids() {
        let dir = std::path::PathBuf::from(format!("/proc/{id}"));
        let descriptors = crate::sys::paths::list(&dir.join("fd")).unwrap_or_default();
        let targets = Vec::from_iter(descriptors.iter().flat_map(|entry| entry.path().read_link()));
        if targets.contains(&link) {
            holders.push(id);
        } else if targets.is_empty() && dir.metadata().is_ok_and(|found| found.uid() == owner) {
            hidden.push(id);
        }
    }
    Listening { address, is_guess: holders.is_empty(), processes: if holders.is_empty() { hidden } else { holders } }
}

/// Lists the sockets of our own user that listen on `port`.
#[cfg(target_os = "macos")]
pub fn listening_on(env: &Environment, port: u16) -> Vec<Listening> {
    let lsof = crate::sys::probe::Probe::program(env, "/usr/sbin/lsof");
    let fields = lsof.args(["-nP", "-sTCP:LISTEN", "-Fpn", &format!("-iTCP:{port}")]).stdout().unwrap_or_default();
    let mut found = Vec::new();
    let mut process = None;
    for line in String::from_utf8_lossy(&fields).lines() {
        process = line.strip_prefix('p').and_then(|id| id.parse().ok()).or(process);
        if let Some((host, _)) = line.strip_prefix('n').and_then(|name| name.rsplit_once(':')) {
            let address = host.trim_matches(['[', ']']).parse().unwrap_or(std::net::Ipv4Addr::UNSPECIFIED.into());
            found.push(Listening { address, processes: Vec::from_iter(process), is_guess: false });
        }
    }
    found
}

/// Lists the threads and the children of the process `pid`. `None` where the system does not tell.
pub fn tasks_of(pid: u32) -> Option<Vec<Task>> {
    let mut tasks = Vec::new();
    for thread in crate::sys::paths::list(Path::new(&format!("/proc/{pid}/task"))).ok()? {
        tasks.extend(task_at(&thread.path(), "comm"));
    }
    for child in std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?.split_ascii_whitespace() {
        tasks.extend(task_at(&Path::new("/proc").join(child), "cmdline"));
    }
    Some(tasks)
}

/// Reads the task whose folder is `dir`, unless that has ended.
fn task_at(dir: &Path, file_with_title: &str) -> Option<Task> {
    let status = std::fs::read_to_string(dir.join("status")).ok()?;
    let counts = status.lines().filter_map(|line| line.split_once("ctxt_switches:")?.1.trim().parse::<u64>().ok());
    Some(Task {
        id: dir.file_name()?.to_str()?.parse().ok()?,
        title: String::from_utf8_lossy(&std::fs::read(dir.join(file_with_title)).ok()?).into(),
        runs: counts.sum(),
        is_running: !status.contains("State:\tS"),
    })
}

/// Whether the process `pid` is in a container, as far as that shows in its ids.
pub fn is_in_container(pid: u32) -> bool {
    let mut ids = super::ids_in_namespaces(pid);
    ids.dedup();
    ids.len() > 1
}

/// Whether the process `pid` runs in one of podman's containers.
#[cfg(target_os = "linux")]
pub fn is_below_podman(pid: u32) -> bool {
    super::ancestors(pid).any(|ancestor| super::name(ancestor.pid) == "conmon")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_sockets_are_found() {
        let own = std::process::id();
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let found = listening_on(&Environment::current(), socket.local_addr().unwrap().port());
        assert_eq!((found.len(), found[0].address.to_string()), (1, "127.0.0.1".into()));
        assert!(found[0].processes.contains(&own));

        let dir = tempfile::tempdir().unwrap();
        let _socket = std::os::unix::net::UnixListener::bind(dir.path().join("socket")).unwrap();
        assert_eq!(behind_socket(&dir.path().join("socket")), Some(own));
    }
}
