//! Receives the stopped calls of a sealed run, and has each one answered.
//!
//! One thread receives at a time, and answers quick calls itself. Before it does anything slow it starts another to
//! take its place, and it ends with that call. So a copy or a question holds up only its own call, and those that
//! name the same path. A second thread that waits to receive costs time, and spares no caller an EINTR.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::chores::{self, Haste};
use super::connections::Connections;
use super::decide::FileAct;
use super::ledger::Ledger;
use super::lock;
use super::processes::{Processes, SealedProcess};
use super::programs::Programs;
use super::queue::PathQueue;
use super::starts::{KnownFiles, Lists};
use super::trust::Trust;
use super::zones::Zones;
use crate::caller::{Caller, fixed};
use crate::facts::own::Own;
use crate::facts::places::Places;
use crate::facts::policy_files;
use crate::failure;
use crate::history::calls::Deleted;
use crate::history::find;
use crate::log::{Entry, Id, Notes};
use crate::policy::files::PolicyFiles;
use crate::store::{Batch, Store};
use crate::sys::seal::{Listener, Reply, StoppedCall, Supervision, Syscall, Thread, stop_remembering_roots};
use crate::text::{count, redact};

/// The policy is read again after this long.
const POLICY_LASTS: Duration = Duration::from_secs(2);

/// What all the threads of a supervisor share. Whoever takes two locks takes that of a command first.
pub struct Shared {
    pub listener: Listener,
    pub own: Own,
    pub known_files: KnownFiles,
    /// The variables that the run has fixed, with a NUL between them.
    variables: Vec<u8>,
    pub processes: Mutex<Processes>,
    pub zones: Mutex<Zones>,
    pub turns: Mutex<PathQueue>,
    pub ledger: Mutex<Ledger>,
    /// It wakes the thread that does the chores.
    pub work_to_do: Condvar,
    /// Whoever ends changes and steps has this.
    pub settling: Mutex<()>,
    pub store: Store,
    pub batch: Batch,
    /// How much the store has gained since that was last counted.
    pub added_bytes: AtomicU64,
    pub workspace: PathBuf,
    pub connections: Mutex<Connections>,
    /// Whoever asks about a connection has this.
    pub asking: Mutex<()>,
    pub deleted: Mutex<Deleted>,
    pub has_kept: AtomicBool,
    pub refused: AtomicUsize,
}

/// The supervisor of one run.
pub struct Supervisor(Arc<Shared>);

/// One thread of a supervisor.
pub struct Worker<'a> {
    pub shared: &'a Arc<Shared>,
    /// It describes the supervisor, which has the run's own variables.
    pub caller: &'a Caller,
    pub places: Places<'a>,
    pub policy_files: PolicyFiles,
    pub programs: Programs,
    policy_read: Instant,
    is_receiving: bool,
}

/// Who waits in a call.
pub struct Calling<'a> {
    pub stopped: &'a StoppedCall,
    pub thread: Thread,
    pub process: &'a SealedProcess,
}

impl Supervision for Supervisor {
    fn start(listener: Listener, command: u32) -> Result<Self, String> {
        let caller = Caller::current();
        let cannot_keep = |cause: &dyn ToString| {
            format!("it could keep nothing: {}. Free some space in askfirst's state directory", cause.to_string())
        };
        let log =
            find::log_to_write(&caller, &find::workspace_here(&caller)).map_err(|failure| cannot_keep(&failure))?;
        let claimed =
            Notes::of(&caller.state, log.workspace()).map(|notes| notes.tracked_disposable).unwrap_or_default();
        let shared = Arc::new(Shared {
            listener,
            workspace: log.workspace().into(),
            connections: Mutex::default(),
            asking: Mutex::default(),
            own: Own::with_shims(&caller),
            known_files: KnownFiles::find(&caller),
            variables: fixed::among(&caller.env).join("\0".as_ref()).into_encoded_bytes(),
            processes: Mutex::new(Processes::new(command)),
            zones: Mutex::new(Zones::new(claimed)),
            turns: Mutex::default(),
            ledger: Mutex::new(Ledger::new(log).map_err(|error| cannot_keep(&error))?),
            work_to_do: Condvar::new(),
            settling: Mutex::default(),
            batch: Batch::open(&caller.state).map_err(|error| cannot_keep(&error))?,
            store: Store::of(&caller.state),
            added_bytes: AtomicU64::new(0),
            deleted: Mutex::default(),
            has_kept: AtomicBool::new(false),
            refused: AtomicUsize::new(0),
        });
        start_receiver(&shared).map_err(|error| error.to_string())?;
        for work in [chores::go_on, chores::look_after_store] {
            let shared = shared.clone();
            std::thread::Builder::new().spawn(move || work(&shared)).map_err(|error| error.to_string())?;
        }
        Ok(Self(shared))
    }

    fn end_command(&self, was_last: bool) -> String {
        chores::settle(&self.0, &Caller::current(), if was_last { Haste::RunIsOver } else { Haste::LogIsNeeded });
        // Only the timeline would miss it.
        let _ = lock(&self.0.ledger).log.append([Entry::Stopped { time: Id::next() }]);
        let mut summary = String::new();
        if self.0.has_kept.load(Ordering::Relaxed) {
            summary += "askfirst: kept the files that this run changed or deleted. To see them: askfirst diff\n";
        }
        match self.0.refused.load(Ordering::Relaxed) {
            0 => {}
            refused => {
                summary +=
                    &format!("askfirst: the seal refused {}. To see which: askfirst runs\n", count(refused, "call"))
            }
        }
        summary
    }

    fn finish(self) {
        chores::settle(&self.0, &Caller::current(), Haste::RunIsOver);
        if self.0.added_bytes.load(Ordering::Relaxed) > 0 {
            chores::count_added(&self.0);
        }
    }
}

fn start_receiver(shared: &Arc<Shared>) -> io::Result<()> {
    let shared = shared.clone();
    std::thread::Builder::new().spawn(move || Worker::new(&shared, &Caller::current()).receive()).map(drop)
}

impl<'a> Worker<'a> {
    fn new(shared: &'a Arc<Shared>, caller: &'a Caller) -> Self {
        let places = Places::here(caller);
        let policy_files = policy_files::here(caller);
        Self {
            shared,
            caller,
            places,
            policy_files,
            programs: Programs::default(),
            policy_read: Instant::now(),
            is_receiving: true,
        }
    }

    fn receive(mut self) {
        while self.is_receiving
            && let Some(stopped) = self.shared.listener.receive()
        {
            if self.policy_read.elapsed() > POLICY_LASTS {
                (self.policy_files, self.policy_read) = (policy_files::here(self.caller), Instant::now());
            }
            lock(&self.shared.turns).end(stopped.thread);
            // What a bug keeps us from judging is refused.
            let reply = failure::contain(|| Ok(self.answer(&stopped))).unwrap_or(Reply::Refuse);
            lock(&self.shared.turns).let_go(stopped.thread);
            self.shared.listener.answer(&stopped, reply);
        }
    }

    /// Has another thread receive the next calls, since this one is about to take long.
    pub fn step_aside(&mut self) {
        if self.is_receiving && start_receiver(self.shared).is_ok() {
            self.is_receiving = false;
        }
    }

    fn answer(&mut self, stopped: &StoppedCall) -> Reply {
        let Some(process) = lock(&self.shared.processes).of_thread(stopped.thread) else { return Reply::Refuse };
        let calling =
            &Calling { stopped, thread: Thread { id: stopped.thread, process: process.id }, process: &process };
        let is_askfirst = matches!(process.trust, Trust::Shim | Trust::Askfirst | Trust::Probe);
        if !matches!(stopped.call, Syscall::Start { .. } | Syscall::Connect { .. }) {
            lock(&process.command).dir.get_or_insert_with(|| calling.thread.directory().unwrap_or_default());
        }
        let outcome = match stopped.call {
            Syscall::AreYouThere { address, room } => {
                let variables = &self.shared.variables;
                Ok(Reply::Value(calling.thread.write(address, &variables[..room.min(variables.len())]) as u32))
            }
            Syscall::ChangeRoot => {
                stop_remembering_roots();
                Ok(Reply::GoOn)
            }
            Syscall::Foreign => Ok(self.end_foreign_program(calling)),
            Syscall::Start { program, argv, variables } => self.start(calling, program, Lists { argv, variables }),
            Syscall::Message { address, room } if is_askfirst => self.respond(calling, address, room),
            Syscall::Message { .. } => Ok(Reply::GoOn),
            _ if is_askfirst => Ok(Reply::GoOn),
            Syscall::Connect { socket, address, length } => {
                calling.thread.peer(address, length).map(|peer| self.connect(calling, socket, peer))
            }
            Syscall::ConnectWithMessage(socket, address) => {
                calling.thread.peer_in_message(address).map(|peer| self.connect(calling, socket, peer))
            }
            Syscall::Open(named, opening) => self.open(calling, named, opening),
            Syscall::OpenWithHow(named, how) => {
                calling.thread.read_how(named, how).and_then(|(named, opening)| self.open(calling, named, opening))
            }
            Syscall::Resize(named, length) => self.overwrite(calling, named, FileAct::Truncate, Some(length)),
            Syscall::Erase(named) => self.overwrite(calling, named, FileAct::Truncate, None),
            Syscall::Overwrite(named) => self.overwrite(calling, named, FileAct::Change, None),
            Syscall::Remove(named) => self.remove(calling, named),
            Syscall::Rename { from, to, renaming } => self.rename(calling, from, to, renaming),
            Syscall::Link { at, of } => self.link(calling, at, of),
            Syscall::Make(named) => self.make(calling, named),
            Syscall::ChangeMode(named) => self.change_mode(calling, named),
        };
        outcome.unwrap_or_else(|error| self.answer_unread(calling, &error))
    }

    /// Answers the message at `address`, where there is `room` for the response.
    fn respond(&mut self, calling: &Calling, address: u64, room: usize) -> io::Result<Reply> {
        self.step_aside();
        let message = serde_json::from_slice(calling.thread.string(address)?.as_encoded_bytes())?;
        let response = serde_json::to_vec(&chores::respond(self.shared, self.caller, message))?;
        Ok(Reply::Value(calling.thread.write(address, &response[..room.min(response.len())]) as u32))
    }

    /// Answers a call whose path we could not read or follow.
    fn answer_unread(&mut self, calling: &Calling, error: &io::Error) -> Reply {
        use nix::errno::Errno;
        match error.raw_os_error().map(Errno::from_raw) {
            // The kernel finds the same fault.
            Some(Errno::EFAULT | Errno::E2BIG | Errno::ESRCH) => Reply::GoOn,
            // Either the process keeps its memory secret, as ssh-agent does, or it may not enter a folder on the way.
            Some(Errno::EPERM | Errno::EACCES) => {
                if calling.thread.directory().is_err() {
                    let name = crate::sys::proc::name(calling.process.id);
                    self.note_missed(calling, format!("{name} keeps its memory secret, so what it did was not seen"));
                }
                Reply::GoOn
            }
            // The kernel names no open file that is this deep. It was judged when it was opened.
            Some(Errno::ENAMETOOLONG) => Reply::GoOn,
            _ => {
                self.step_aside();
                self.shared.refused.fetch_add(1, Ordering::Relaxed);
                calling.thread.tell(&format!(
                    "askfirst: refused: the seal cannot tell which file this is about: {}\n",
                    redact(error)
                ));
                Reply::Refuse
            }
        }
    }

    fn end_foreign_program(&mut self, calling: &Calling) -> Reply {
        self.step_aside();
        self.shared.refused.fetch_add(1, Ordering::Relaxed);
        calling.thread.tell("askfirst: refused: a 32-bit program cannot run sealed.\n");
        calling.thread.kill();
        Reply::Refuse
    }
}
