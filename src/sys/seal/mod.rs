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
mod naming;
mod pipes;
mod resolve;
mod roots;
mod sockets;
mod thread;

pub use calls::{Follow, NamedPath, Opening, Renaming, Syscall};
pub use kin::{Kin, kin_of};
pub use launch::{Supervision, ask_helper, launch};
pub use listener::{Listener, Reply, StoppedCall};
pub use pipes::peek_into_pipe;
pub use resolve::Resolved;
pub use roots::{ID_STAYS, stop_remembering_roots};
pub use sockets::{Peer, is_behind_bridge};
pub use thread::{Activity, Thread};

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::libc;

/// What a supervisor answers fits into this many bytes.
const MOST_RESPONSE_BYTES: usize = 32 << 10;

/// Makes the call with `flags` that only a supervisor answers. That reads `bytes`, and its response replaces them.
fn call_supervisor(flags: i32, mut bytes: Vec<u8>) -> Result<Vec<u8>, Errno> {
    bytes.reserve(MOST_RESPONSE_BYTES);
    // SAFETY: the kernel rejects these flags before it looks at the rest. A supervisor fills in as many bytes as it
    // returns, and no more than it is offered.
    unsafe {
        let length = Errno::result(libc::syscall(libc::SYS_unlinkat, bytes.capacity(), bytes.as_mut_ptr(), flags))?;
        bytes.set_len(bytes.capacity().min(length as usize));
    }
    Ok(bytes)
}

/// Returns the variables of the sealed run that this process is in.
pub fn variables_of_seal() -> Option<Vec<OsString>> {
    let bytes = match call_supervisor(calls::ARE_YOU_THERE, Vec::new()) {
        // The supervisor is gone.
        Err(Errno::ENOSYS) => Vec::new(),
        outcome => outcome.ok()?,
    };
    Some(bytes.split(|&byte| byte == 0).map(|variable| OsStr::from_bytes(variable).into()).collect())
}

/// Hands `message`, which has no NUL, to the supervisor of this process, and returns its response if there is one.
pub fn tell_supervisor(message: &[u8]) -> Option<Vec<u8>> {
    call_supervisor(calls::MESSAGE, [message, b"\0"].concat()).ok()
}
