//! Reads where a stopped call is about to connect to.

use std::ffi::OsStr;
use std::io;
use std::mem::offset_of;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::libc;

use super::Thread;

/// The other end of a connection.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Peer {
    Network(SocketAddr),
    Socket(PathBuf),
}

impl Peer {
    /// Reads the bytes of a `sockaddr`.
    fn of(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = u16::from_be_bytes(*rest.first_chunk()?);
        let ip = match u16::from_ne_bytes(*family).into() {
            libc::AF_INET => IpAddr::from(Ipv4Addr::from(*rest[2..].first_chunk::<4>()?)),
            libc::AF_INET6 => Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?).to_canonical(),
            libc::AF_UNIX => {
                return Some(Self::Socket(OsStr::from_bytes(rest.split(|byte| *byte == 0).next()?).into()));
            }
            _ => return None,
        };
        Some(Self::Network(SocketAddr::new(ip, port)))
    }
}

impl Thread {
    /// Reads the `sockaddr` at `address`, which has `length` bytes.
    pub fn peer(self, address: u64, length: usize) -> io::Result<Option<Peer>> {
        let mut bytes = vec![0; length.min(size_of::<libc::sockaddr_storage>())];
        self.read(address, &mut bytes)?;
        Ok(Peer::of(&bytes))
    }

    /// Reads the one that the `msghdr` at `address` names.
    pub fn peer_in_message(self, address: u64) -> io::Result<Option<Peer>> {
        let field = |offset: usize| self.number(address.wrapping_add(offset as u64));
        self.peer(
            field(offset_of!(libc::msghdr, msg_name))?,
            field(offset_of!(libc::msghdr, msg_namelen))? as u32 as usize,
        )
    }

    /// Whether its descriptor `socket` is for datagrams. A resolver connects one to each address, and sends nothing.
    pub fn is_for_datagrams(self, socket: i32) -> bool {
        let protocol = xattr::get_deref(self.in_proc(&format!("fd/{socket}")), "system.sockprotoname");
        protocol.ok().flatten().is_some_and(|name| name.starts_with(b"UDP"))
    }

    /// Whether it has a network of its own, whose addresses mean nothing here.
    pub fn has_other_network(self) -> bool {
        matches!((self.in_proc("ns/net").read_link(), std::fs::read_link("/proc/self/ns/net")), (Ok(its), Ok(ours)) if its != ours)
    }
}

/// Whether `ip` is behind one of the bridges on which this machine has its containers.
pub fn is_behind_bridge(ip: IpAddr) -> bool {
    let number = |address: &nix::sys::socket::SockaddrStorage| match ip {
        IpAddr::V4(_) => Some(u128::from(address.as_sockaddr_in()?.ip().to_bits())),
        IpAddr::V6(_) => Some(address.as_sockaddr_in6()?.ip().to_bits()),
    };
    let wanted = match ip {
        IpAddr::V4(ip) => u128::from(ip.to_bits()),
        IpAddr::V6(ip) => ip.to_bits(),
    };
    nix::ifaddrs::getifaddrs().into_iter().flatten().any(|interface| {
        let network = interface.address.as_ref().and_then(number).zip(interface.netmask.as_ref().and_then(number));
        let is_of_containers = crate::text::listed("docker* podman* cni-podman*", &interface.interface_name)
            || (interface.interface_name.starts_with("br-") && interface.interface_name.len() == "br-".len() + 12);
        is_of_containers && network.is_some_and(|(own, mask)| own & mask == wanted & mask)
    })
}
