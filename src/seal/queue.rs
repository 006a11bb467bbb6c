//! Has the calls that name one path take turns.
//!
//! A call is judged by what is at its path, but takes effect only some time after it is let go. If another call moved
//! a file there in between, it would meet a file that was not kept for it. So that other call waits.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::lock;
use super::supervisor::{Calling, Worker};
use crate::sys::seal::{Activity, Follow, NamedPath, Resolved, Thread};

/// A call that was let go this long ago counts as done, whatever its thread is at.
const MOST_IN_KERNEL: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(200);
/// The turns that are over are forgotten when there are at least this many in the table.
const LEAST_BEFORE_SWEEP: usize = 64;

/// What a call does to its paths.
#[derive(Clone, Copy, PartialEq)]
pub enum PathReach {
    /// It opens a file, or makes a folder or a pipe. Two such calls can run in either order with no loss.
    Content,
    /// It links or removes a name.
    Name,
    /// It moves the name, with all that is below.
    Place,
}

#[derive(Clone, Copy)]
enum Stage {
    BeingJudged,
    /// `user_time` is the thread's, from when it was first seen to be running afterwards.
    LetGo {
        at: Instant,
        user_time: Option<u64>,
    },
}

/// The latest call of one thread.
struct QueuedCall {
    thread: Thread,
    paths: Vec<PathBuf>,
    reach: PathReach,
    stage: Stage,
}

impl QueuedCall {
    fn covers(&self, path: &Path) -> bool {
        let is_moved = |own: &Path| self.reach == PathReach::Place && path.starts_with(own);
        self.paths.iter().any(|own| own.as_os_str() == path.as_os_str() || is_moved(own))
    }

    fn holds_up(&self, later: &QueuedCall) -> bool {
        let both_open = self.reach == PathReach::Content && later.reach == PathReach::Content;
        if both_open && matches!(self.stage, Stage::LetGo { .. }) {
            return false;
        }
        later.paths.iter().any(|path| self.covers(path)) || self.paths.iter().any(|path| later.covers(path))
    }

    /// Whether the call has taken effect, or has failed. The kernel does not tell, so we look at its thread.
    fn is_over(&mut self) -> bool {
        let Stage::LetGo { at, user_time } = &mut self.stage else { return false };
        if at.elapsed() > MOST_IN_KERNEL {
            return true;
        }
        match self.thread.activity() {
            Activity::InStoppedCall => false,
            Activity::Running { user_time: now } => *user_time.get_or_insert(now) != now,
            Activity::Elsewhere => true,
        }
    }
}

/// The calls that may not have taken effect yet, by the id of their thread.
#[derive(Default)]
pub struct PathQueue {
    by_thread: HashMap<u32, QueuedCall>,
    sweep_at: usize,
}

/// What comes of asking for a turn.
enum Asking {
    Granted,
    /// An earlier call has just ended, so the paths must be looked at again.
    LookAgain,
    Wait,
}

impl PathQueue {
    /// Takes note that `thread` makes a new call, so its last one is over.
    pub fn end(&mut self, thread: u32) {
        self.by_thread.remove(&thread);
    }

    /// Takes note that the call of `thread` is about to be answered.
    pub fn let_go(&mut self, thread: u32) {
        if let Some(turn) = self.by_thread.get_mut(&thread) {
            turn.stage = Stage::LetGo { at: Instant::now(), user_time: None };
        }
    }

    /// Lists the paths of the calls that may not have taken effect yet.
    pub fn paths_in_use(&mut self) -> Vec<PathBuf> {
        self.by_thread.retain(|_, turn| !turn.is_over());
        self.by_thread.values().flat_map(|turn| turn.paths.clone()).collect()
    }

    fn ask(&mut self, turn: QueuedCall) -> Asking {
        if let Some((&thread, earlier)) = self.by_thread.iter_mut().find(|(_, earlier)| earlier.holds_up(&turn)) {
            if !earlier.is_over() {
                return Asking::Wait;
            }
            self.end(thread);
            return Asking::LookAgain;
        }
        if self.by_thread.len() >= self.sweep_at {
            self.by_thread.retain(|_, earlier| !earlier.is_over());
            self.sweep_at = LEAST_BEFORE_SWEEP.max(2 * self.by_thread.len());
        }
        self.by_thread.insert(turn.thread.id, turn);
        Asking::Granted
    }
}

impl Worker<'_> {
    /// Resolves the paths of a call, once no earlier call can still change what is there.
    pub fn resolve_in_turn<const N: usize>(
        &mut self,
        calling: &Calling,
        names: [(NamedPath, Follow); N],
        reach: PathReach,
    ) -> io::Result<[Option<Resolved>; N]> {
        loop {
            // The lock is held while we look, so that no turn ends unnoticed.
            let mut turns = lock(&self.shared.turns);
            let mut resolved = [const { None }; N];
            for (index, (named, follow)) in names.into_iter().enumerate() {
                resolved[index] = calling.thread.resolve(named, follow)?;
            }
            let paths = resolved.iter().flatten().map(|found| found.path.clone()).collect();
            let asking = turns.ask(QueuedCall { thread: calling.thread, paths, reach, stage: Stage::BeingJudged });
            drop(turns);
            match asking {
                Asking::Granted => return Ok(resolved),
                Asking::LookAgain => {}
                Asking::Wait => {
                    self.step_aside();
                    std::thread::sleep(PAUSE);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(paths: &[&str], reach: PathReach, stage: Stage) -> QueuedCall {
        QueuedCall {
            thread: Thread { id: 0, process: 0 },
            paths: paths.iter().map(PathBuf::from).collect(),
            reach,
            stage,
        }
    }

    #[test]
    fn a_call_waits_only_for_one_that_can_change_what_it_meets() {
        use PathReach::{Content, Name, Place};
        let let_go = Stage::LetGo { at: Instant::now(), user_time: None };
        let cases = [
            (turn(&["/a", "/b"], Place, let_go), ("/b", Name), true),
            (turn(&["/a", "/b"], Place, let_go), ("/a/inside", Content), true),
            (turn(&["/a", "/b"], Place, let_go), ("/ab", Content), false),
            (turn(&["/a/inside"], Content, let_go), ("/a", Place), true),
            (turn(&["/a/inside"], Name, let_go), ("/a", Name), false),
            (turn(&["/a"], Content, Stage::BeingJudged), ("/a", Content), true),
            (turn(&["/a"], Content, Stage::BeingJudged), ("/b", Content), false),
            (turn(&["/a"], Content, let_go), ("/a", Content), false),
        ];
        for (number, (earlier, (path, reach), waits)) in cases.into_iter().enumerate() {
            assert_eq!(earlier.holds_up(&turn(&[path], reach, Stage::BeingJudged)), waits, "case {number}");
        }
    }
}
