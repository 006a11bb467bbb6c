//! The processes of a sealed run. Each start is seen, and a process that has started nothing is like its parent.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::command::{Life, SealedCommand};
use super::trust::{ProcessOrigin, Role, Trust};
use crate::sys::proc;
use crate::sys::seal::{ID_STAYS, Kin, Thread, kin_of};

/// The processes that have ended are forgotten when there are at least this many in the table.
const LEAST_BEFORE_SWEEP: usize = 1024;
const MOST_ANCESTORS: usize = 256;

/// One process, as it is since it last started a program.
#[derive(Clone)]
pub struct SealedProcess {
    pub id: u32,
    pub parent: u32,
    /// It tells this process from a later one with the same id.
    started: u64,
    pub origin: ProcessOrigin,
    pub trust: Trust,
    pub role: Role,
    pub command: Arc<Mutex<SealedCommand>>,
}

/// The table of processes, by id.
pub struct Processes {
    known: HashMap<u32, SealedProcess>,
    /// For each thread that was looked up since `recent_since`, the id of its process.
    recent: HashMap<u32, u32>,
    recent_since: Instant,
    /// The id of the run's first process.
    first: u32,
    sweep_at: usize,
}

impl Processes {
    /// Makes the table of a run whose first process has the id `first`.
    pub fn new(first: u32) -> Self {
        Self {
            known: HashMap::new(),
            recent: HashMap::new(),
            recent_since: Instant::now(),
            first,
            sweep_at: LEAST_BEFORE_SWEEP,
        }
    }

    /// Returns the process of `thread`. `None` if that is gone.
    pub fn of_thread(&mut self, thread: u32) -> Option<SealedProcess> {
        if self.recent_since.elapsed() > ID_STAYS {
            self.recent.clear();
            self.recent_since = Instant::now();
        }
        self.look_up(thread, MOST_ANCESTORS)
    }

    /// Reading /proc is much of what a call costs, so a busy thread is read only now and then.
    fn look_up(&mut self, thread: u32, ancestors_left: usize) -> Option<SealedProcess> {
        if let Some(known) = self.recent.get(&thread).and_then(|id| self.known.get(id)) {
            return Some(known.clone());
        }
        let process = self.find(kin_of(thread)?, ancestors_left);
        self.recent.insert(thread, process.id);
        Some(process)
    }

    fn find(&mut self, kin: Kin, ancestors_left: usize) -> SealedProcess {
        let id = kin.id;
        if let Some(known) = self.known.get_mut(&id).filter(|known| known.started == kin.birth) {
            known.parent = kin.parent;
            return known.clone();
        }
        let is_orphan = kin.parent == std::process::id() || ancestors_left == 0;
        let parent = if is_orphan { None } else { self.look_up(kin.parent, ancestors_left - 1) };
        let process = match parent {
            Some(parent) => SealedProcess {
                id,
                parent: kin.parent,
                started: kin.birth,
                origin: ProcessOrigin::Forked,
                trust: inherited_trust(id, &parent),
                ..parent
            },
            None => self.without_parent(kin),
        };
        self.update(process.clone());
        process
    }

    fn without_parent(&self, kin: Kin) -> SealedProcess {
        let id = kin.id;
        let argv = proc::ancestors(id).next().map(|process| process.argv).unwrap_or_default();
        SealedProcess {
            id,
            parent: kin.parent,
            started: kin.birth,
            origin: ProcessOrigin::Started,
            trust: Trust::Ordinary,
            role: if id == self.first { Role::Beginning } else { Role::Other },
            command: Arc::new(Mutex::new(SealedCommand::new(argv, Life::Run, id))),
        }
    }

    /// Notes what `process` is from now on.
    pub fn update(&mut self, process: SealedProcess) {
        self.known.insert(process.id, process);
        if self.known.len() >= self.sweep_at {
            self.known.retain(|id, _| proc::exists(*id));
            self.sweep_at = LEAST_BEFORE_SWEEP.max(2 * self.known.len());
        }
    }
}

/// The parent may have started another program since it made the child, and then its trust is not the child's.
fn inherited_trust(child: u32, parent: &SealedProcess) -> Trust {
    let program = |id| fs::read_link(Thread { id, process: id }.program()).ok();
    if parent.trust != Trust::Ordinary && program(child) == program(parent.id) { parent.trust } else { Trust::Ordinary }
}
