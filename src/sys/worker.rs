//! Runs work in a child process, so that this process can still answer whatever happens to the work.

use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, alarm, fork};

use super::signals;

/// Signals that do not end a process, and so do not end the work.
const HARMLESS: [Signal; 6] =
    [Signal::SIGCONT, Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU, Signal::SIGURG, Signal::SIGWINCH];

/// Why the work did not come to its end.
#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    #[error("it was ended by {0}")]
    Signal(Signal),
    #[error("it took longer than {} s", .0.as_secs())]
    TooSlow(Duration),
    #[error("its process was lost: {0}")]
    Lost(#[from] nix::Error),
}

/// Runs `work` in a copy of this process and returns its exit status. Call it before any thread is started.
///
/// Every signal stays blocked afterwards, so that none can cut off the caller's answer.
pub fn run(deadline: Duration, work: impl FnOnce() -> u8) -> Result<u8, Interruption> {
    let _children = signals::Scoped::keep_children();
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    // SAFETY: there is no other thread, so the child may go on as a whole process.
    match unsafe { fork() }? {
        ForkResult::Child => {
            let _ = mask.thread_set_mask();
            let status = work();
            // SAFETY: ends the copy without running anything that belongs to the parent.
            unsafe { nix::libc::_exit(status.into()) }
        }
        ForkResult::Parent { child } => wait_for(child, deadline),
    }
}

fn wait_for(child: Pid, deadline: Duration) -> Result<u8, Interruption> {
    alarm::set(u32::try_from(deadline.as_secs()).unwrap_or(u32::MAX));
    let awaited: SigSet = Signal::iterator().filter(|signal| !HARMLESS.contains(signal)).collect();
    let interruption = loop {
        match awaited.wait()? {
            Signal::SIGCHLD => match waitpid(child, Some(WaitPidFlag::WNOHANG))? {
                WaitStatus::Exited(_, status) => return Ok(status as u8),
                WaitStatus::Signaled(_, signal, _) => return Err(Interruption::Signal(signal)),
                _ => {}
            },
            Signal::SIGALRM => break Interruption::TooSlow(deadline),
            signal => break Interruption::Signal(signal),
        }
    };
    let _ = kill(child, Signal::SIGKILL);
    Err(interruption)
}
