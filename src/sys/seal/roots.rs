//! Tells whether a thread has our root, and so our mounts, since a mount belongs to one namespace.
//!
//! To ask /proc at each call would be a fifth of what the call costs. So the answer is remembered for a moment. That stops
//! for good once any process of the run changes its root.

use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use rustix::fs::CWD;

use super::resolve::mount_and_inode;
use super::thread::Thread;
use crate::sys::lock;

/// The kernel hands out all other ids before it uses one again, which takes longer than this.
pub const ID_STAYS: Duration = Duration::from_millis(20);

/// The threads that were seen to have our root.
struct Recent {
    threads: Vec<u32>,
    since: Instant,
}

/// It is `None` once a root may have changed.
static RECENT: LazyLock<Mutex<Option<Recent>>> =
    LazyLock::new(|| Mutex::new(Some(Recent { threads: Vec::new(), since: Instant::now() })));
static OUR_ROOT: LazyLock<Option<(u64, u64)>> = LazyLock::new(|| mount_and_inode(CWD, Path::new("/")));

/// Takes note that a process is about to change its root or its namespace.
pub fn stop_remembering_roots() {
    *lock(&RECENT) = None;
}

impl Thread {
    pub(super) fn has_our_root(self) -> bool {
        let look = || OUR_ROOT.is_some() && mount_and_inode(CWD, &self.in_proc("root")) == *OUR_ROOT;
        let mut recent = lock(&RECENT);
        let Some(recent) = recent.as_mut() else { return look() };
        if recent.since.elapsed() > ID_STAYS {
            *recent = Recent { threads: Vec::new(), since: Instant::now() };
        }
        if !recent.threads.contains(&self.id) && look() {
            recent.threads.push(self.id);
        }
        recent.threads.contains(&self.id)
    }
}
