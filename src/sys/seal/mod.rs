//! The kernel's side of the seal: seccomp user notification, on Linux.
//!
//! `calls` has the table of system calls that are stopped, and `filter` turns that into the kernel's program. A
//! [`Listener`] receives each stopped call and answers it. [`Thread`] reads the caller's memory and resolves its paths.
//! `launch` starts the three processes of a sealed run, and `front` is the one that the user's shell waits for.

mod calls;
mod filter;
mod front;
mod kin;
mod launch;
mod listener;
mod resolve;
mod thread;

pub use calls::{Follow, Named, Opening, Renaming, Syscall};
pub use kin::{Kin, kin_of};
pub use launch::{Supervision, ask_helper, is_open_elsewhere, launch};
pub use listener::{Listener, Reply, Stopped};
pub use resolve::Resolved;
pub use thread::{Activity, Thread};

use nix::errno::Errno;
use nix::libc;

use super::Sealed;

/// Finds out whether this process is in a sealed run, by a call that only a supervisor answers.
pub fn sealed() -> Option<Sealed> {
    // SAFETY: the kernel rejects these flags before it looks at the path.
    let answer = unsafe { libc::syscall(libc::SYS_unlinkat, -1, std::ptr::null::<u8>(), calls::ARE_YOU_THERE) };
    match Errno::result(answer) {
        Ok(session) => Some(Sealed { session: u32::try_from(session).ok().filter(|session| *session != 0) }),
        // The supervisor is gone.
        Err(Errno::ENOSYS) => Some(Sealed { session: None }),
        Err(_) => None,
    }
}
