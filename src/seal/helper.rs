//! Takes a stopped call to the guard, in a process of its own.
//!
//! A verdict starts probes, may wait for a person, and may crash. So the supervisor writes a [`HelperQuestion`] and starts
//! `askfirst seal-judge`, which is [`judge`]. That has the caller's stdin and stderr, and answers by its exit status.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::command::Ruling;
use super::lock;
use super::starts::Lists;
use super::supervisor::{Calling, Worker};
use crate::approval::pass;
use crate::call::{Arg, Call, Input, Unreadable};
use crate::caller::{Caller, Descriptors};
use crate::facts::Machine;
use crate::failure::Failure;
use crate::guard::{self, Decision, Direct};
use crate::judge::case::Subject;
use crate::judge::connections::{self, Connection};
use crate::judge::touches::{Concern, Touch};
use crate::shim::{self, REFUSED};
use crate::state::Bytes;
use crate::sys::environment::Environment;
use crate::sys::seal;

/// The exit status for a yes that does not hold for the command's other files, or for other programs' connections.
const ONLY_THIS_ONCE: u8 = 10;

/// The process that a verdict is for, and what it wants to do.
#[derive(Serialize, Deserialize)]
struct HelperQuestion {
    pid: u32,
    parent: u32,
    dir: Option<Bytes>,
    /// Each is `NAME=VALUE`.
    variables: Vec<Bytes>,
    /// The program that it starts or that connects, or else the command that it belongs to.
    argv: Vec<Bytes>,
    deed: HelperDeed,
}

#[derive(Serialize, Deserialize)]
enum HelperDeed {
    Start,
    Touch(StoredTouch),
    Connect(Connection),
}

/// A [`Touch`] whose path survives JSON, whatever bytes it has.
#[derive(Serialize, Deserialize)]
struct StoredTouch {
    path: Bytes,
    concern: Concern,
    cause: Option<String>,
}

fn stored(texts: &[OsString]) -> Vec<Bytes> {
    texts.iter().map(|text| text.as_bytes().into()).collect()
}

impl Worker<'_> {
    /// Has the guard decide about the start of the program `name`.
    pub fn judge_start(&mut self, calling: &Calling, name: &str, lists: Lists) -> io::Result<Ruling> {
        self.step_aside();
        let mut argv = vec![OsString::from(name)];
        argv.extend(calling.thread.strings(lists.argv, usize::MAX)?.into_iter().skip(1));
        let variables = calling.thread.strings(lists.variables, usize::MAX)?;
        Ok(self.put(calling, &argv, &variables, HelperDeed::Start))
    }

    /// Has the guard decide about what a call does to `path`.
    pub fn judge_touch(&mut self, calling: &Calling, path: &Path, concern: Concern, cause: Option<String>) -> Ruling {
        self.step_aside();
        let argv = lock(&calling.process.command).unwrapped_argv();
        let variables = crate::sys::proc::variables(calling.process.id);
        self.put(
            calling,
            &argv,
            &variables,
            HelperDeed::Touch(StoredTouch { path: path.to_owned().into(), concern, cause }),
        )
    }

    /// Has the guard decide about `connection`.
    pub fn judge_connection(&self, calling: &Calling, connection: Connection) -> Ruling {
        let argv =
            crate::sys::proc::ancestors(calling.process.id).next().map(|process| process.argv).unwrap_or_default();
        self.put(calling, &argv, &crate::sys::proc::variables(calling.process.id), HelperDeed::Connect(connection))
    }

    fn put(&self, calling: &Calling, argv: &[OsString], variables: &[OsString], deed: HelperDeed) -> Ruling {
        let dir = match deed {
            HelperDeed::Touch(_) => lock(&calling.process.command).dir.clone(),
            HelperDeed::Start | HelperDeed::Connect(_) => calling.thread.directory().ok(),
        };
        let (pid, parent) = (calling.process.id, calling.process.parent);
        let question = HelperQuestion {
            pid,
            parent,
            dir: dir.map(Into::into),
            variables: stored(variables),
            argv: stored(argv),
            deed,
        };
        let is_wanted = || self.shared.listener.is_waiting(calling.stopped);
        let status = seal::ask_helper(
            "seal-judge",
            &serde_json::to_vec(&question).unwrap_or_default(),
            calling.thread,
            is_wanted,
        );
        match status {
            Ok(Some(0)) => return Ruling::Allowed,
            Ok(Some(status)) if status == i32::from(ONLY_THIS_ONCE) => return Ruling::AllowedOnce,
            Ok(Some(status)) if status == i32::from(REFUSED) => {}
            _ if is_wanted() => calling
                .thread
                .tell("askfirst: refused: the seal could not finish judging this, so it did not happen.\n"),
            _ => {}
        }
        self.shared.refused.fetch_add(1, Ordering::Relaxed);
        Ruling::Refused
    }
}

/// Judges the question in the file at `path`, for the supervisor that `ours` describes. Returns the exit status.
pub fn judge(ours: &Caller, path: &Path) -> io::Result<u8> {
    let question: HelperQuestion = serde_json::from_slice(&std::fs::read(path)?)?;
    let caller = &Caller {
        dir: question.dir.as_ref().map(|dir| dir.path().into()),
        env: variables_for_judging(&ours.env, &question.variables),
        pid: question.pid,
        parent: question.parent,
        descriptors: Some(Box::new(CallersStdin::default())),
        ..Caller::current()
    };
    let words = question.argv.iter().map(|word| Arg::from(word.path())).collect();
    let call = Call::new(words, caller.context(Input::Ours)).ok_or(io::ErrorKind::InvalidInput)?;
    let subject = match question.deed {
        HelperDeed::Connect(connection)
            if !crate::sys::proc::servers::is_below_podman(question.pid)
                && connections::has_been_judged(&Machine::new(caller), &call, &connection).unwrap_or(false) =>
        {
            return Ok(ONLY_THIS_ONCE);
        }
        HelperDeed::Connect(connection) => Subject::Connection { call, connection },
        HelperDeed::Touch(StoredTouch { path, concern, cause }) => {
            Subject::Touch { call, touch: Touch { path: path.path().into(), concern, cause } }
        }
        HelperDeed::Start => {
            Subject::Call { feeds_shell: call.program() == "curl" && shim::line_feeds_shell(caller, &call), call }
        }
    };
    let is_for_one_file = matches!(&subject, Subject::Touch { touch, .. }
        if touch.concern == Concern::Guarded || pass::is_left_for_file(caller, &touch.path));
    match guard::admit(caller, &subject, &Direct, None) {
        Decision::Run if is_for_one_file => Ok(ONLY_THIS_ONCE),
        Decision::Run => Ok(0),
        Decision::Refuse(message) | Decision::LetAgentAsk(message) => {
            caller.tell(&message);
            Ok(REFUSED)
        }
    }
}

/// The caller's variables, but with the run's own settings whatever it has done to those. Probes are not sealed, so
/// it does not get to choose what they load or run either.
fn variables_for_judging(ours: &Environment, theirs: &[Bytes]) -> Environment {
    let is_ours = |name: &OsStr| crate::text::listed("ASKFIRST_* PATH LD_* TMPDIR", name.as_bytes());
    let theirs = Environment::parse(&Vec::from_iter(theirs.iter().map(|variable| variable.path().into())));
    let theirs = theirs.iter().filter(|(name, _)| !is_ours(name));
    let ours = ours.iter().filter(|(name, _)| is_ours(name));
    ours.chain(theirs).map(|(name, value)| (name.into(), value.into())).collect()
}

/// The caller's stdin. Unlike a shim, the helper cannot put a file in the place of a pipe.
#[derive(Default)]
struct CallersStdin {
    had_input: Cell<bool>,
}

impl Descriptors for CallersStdin {
    fn open(&self, number: i32) -> Result<Box<dyn Read>, Unreadable> {
        if number != 0 {
            return Err(Unreadable::Unknown);
        }
        let stdin = shim::open_inherited(number)?;
        let kind = stdin.metadata().map_err(|_| Unreadable::Unknown)?.file_type();
        self.had_input.set(!kind.is_char_device());
        let reader = if kind.is_file() {
            shim::peek(stdin)
        } else if kind.is_fifo() {
            seal::peek_into_pipe(&stdin)
        } else if kind.is_char_device() {
            // It is /dev/null, or has no statements either.
            return Ok(Box::new(io::empty()));
        } else {
            return Err(Unreadable::Unknown);
        };
        reader.map_err(|_| Unreadable::Unknown)
    }

    fn had_input(&self) -> bool {
        self.had_input.get()
    }

    fn failure(&self) -> Option<Failure> {
        None
    }
}
