//! Runs a helper program to its end: without a terminal, under a deadline, leaving no process behind.
//!
//! A [`Probe`] is built up call by call, and then run in one of three ways. [`Probe::stdout`] takes any failure for an
//! error, [`Probe::stdout_unless`] takes some for a [`No`], and [`Probe::finish`] returns the whole [`Exit`].

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, setsid};

use super::environment::Environment;
use super::signals;
use crate::failure::{Failure, Result};
use crate::text::units::Size;

/// Long enough that a busy machine changes no verdict. It only ends a probe that hangs.
const DEADLINE: Duration = Duration::from_secs(20);
const MOST_OUTPUT: usize = 256 << 20;
/// This much is read of what a detached program says about its failure.
const MOST_COMPLAINT: u64 = 500;
/// How long a wait for output lasts before we look again whether the program has ended.
const POLL_MILLISECONDS: u8 = 100;

/// A program that is ready to be run.
pub struct Probe {
    command: Command,
    name: String,
    deadline: Duration,
    input: Vec<u8>,
    answers: Option<ProbeAnswers>,
    growing: Option<Growing>,
}

/// The file that a program writes its output to, and when it is given up on.
struct Growing {
    file: File,
    most_bytes: u64,
    longest_pause: Duration,
    length: u64,
    has_grown: Instant,
}

impl Growing {
    fn check(&mut self) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        if length > self.length {
            (self.length, self.has_grown) = (length, Instant::now());
        }
        if length > self.most_bytes {
            return Err(io::Error::other(format!("wrote more than {}", Size(self.most_bytes))));
        }
        if self.has_grown.elapsed() > self.longest_pause {
            return Err(io::Error::other(format!("wrote nothing for {} s", self.longest_pause.as_secs())));
        }
        Ok(())
    }
}

/// All that a probe's answer depends on, apart from the state of the machine.
#[derive(PartialEq, Eq, Hash)]
struct ProbeQuestion {
    words: Vec<OsString>,
    variables: Vec<(OsString, Option<OsString>)>,
    dir: Option<PathBuf>,
    input: Vec<u8>,
}

/// How earlier probes ended. A clone shares them.
#[derive(Clone, Default)]
pub struct ProbeAnswers(Arc<Mutex<HashMap<ProbeQuestion, Exit>>>);

/// How a program ended. Only one that succeeded has an output, so no caller can take a failure for an empty answer.
#[must_use]
#[derive(Clone)]
pub enum Exit {
    Success(Vec<u8>),
    Failure { status: i32, stderr: String },
}

/// A failure by which a program answers "no". Any other failure means that we got no answer.
#[derive(Clone, Copy)]
pub enum No {
    /// It exits with this status.
    Status(i32),
    /// It exits with this status, and prints no message.
    Silent(i32),
    /// It prints a message that contains this text.
    Saying(&'static str),
}

impl No {
    fn fits(self, status: i32, stderr: &str) -> bool {
        match self {
            Self::Status(expected) => status == expected,
            Self::Silent(expected) => status == expected && stderr.is_empty(),
            Self::Saying(text) => stderr.contains(text),
        }
    }
}

/// Makes a file with no name, which is gone when it is closed.
pub fn scratch_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if let Ok(fd) = nix::sys::memfd::memfd_create("askfirst", nix::sys::memfd::MFdFlags::MFD_CLOEXEC) {
        return Ok(fd.into());
    }
    tempfile::tempfile()
}

impl Probe {
    /// Prepares `program`, which gets the variables `env` and no others.
    pub fn program(env: &Environment, program: impl AsRef<OsStr>) -> Self {
        let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut command = Command::new(program);
        command.env_clear().envs(env.iter()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, name, deadline: DEADLINE, input: Vec::new(), answers: None, growing: None }
    }

    /// Takes the answer from `answers` if the same probe has run before, and otherwise leaves it there.
    pub fn remembered_in(self, answers: &ProbeAnswers) -> Self {
        Self { answers: Some(answers.clone()), ..self }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets the name that the program is told it was called by.
    pub fn named(mut self, name: &str) -> Self {
        self.command.arg0(name);
        self
    }

    /// Sets the directory that the program runs in.
    pub fn dir(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    /// Sets one variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Removes the variables `names`.
    pub fn without(mut self, names: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for name in names {
            self.command.env_remove(name);
        }
        self
    }

    /// Sets each variable that has a value, and removes the others.
    pub fn changed<'a>(mut self, changes: impl IntoIterator<Item = (&'a str, Option<&'a OsStr>)>) -> Self {
        for (name, value) in changes {
            match value {
                Some(value) => self.command.env(name, value),
                None => self.command.env_remove(name),
            };
        }
        self
    }

    /// Sets how long the program may run before it is killed.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Gives the program these bytes as its stdin.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Gives the program `file` as its stdin.
    pub fn read_from(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    /// Sends the program's stdout to `file`.
    pub fn write_to(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    /// The same, but the program fails if it writes more than `most_bytes`, or nothing for `longest_pause`.
    pub fn write_at_most(self, file: &File, most_bytes: u64, longest_pause: Duration) -> io::Result<Self> {
        let growing =
            Growing { file: file.try_clone()?, most_bytes, longest_pause, length: 0, has_grown: Instant::now() };
        Ok(Self { growing: Some(growing), ..self }.write_to(file.try_clone()?))
    }

    /// Sets the name by which its failures call it.
    pub fn known_as(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    fn failure(&self, cause: impl ToString) -> Failure {
        Failure::Probe { program: self.name.clone(), cause: cause.to_string() }
    }

    fn spawn(&mut self) -> io::Result<Child> {
        if !self.input.is_empty() {
            let mut file = scratch_file()?;
            let _survive = signals::Scoped::survive_size_limit();
            file.write_all(&self.input)?;
            file.rewind()?;
            self.command.stdin(file);
        }
        // SAFETY: the closure makes only async-signal-safe system calls.
        unsafe {
            self.command.pre_exec(|| {
                setsid()?;
                // A supervisor blocks every signal.
                Ok(SigSet::empty().thread_set_mask()?)
            })
        };
        self.command.spawn()
    }

    /// Runs the program, for a caller that handles each way in which it can end.
    pub fn finish(mut self) -> Result<Exit> {
        let Some(ProbeAnswers(answers)) = self.answers.take() else { return self.run() };
        let question = self.question();
        if let Ok(answers) = answers.lock()
            && let Some(exit) = answers.get(&question)
        {
            return Ok(exit.clone());
        }
        let exit = self.run()?;
        if let Ok(mut answers) = answers.lock() {
            answers.insert(question, exit.clone());
        }
        Ok(exit)
    }

    fn question(&self) -> ProbeQuestion {
        let command = &self.command;
        ProbeQuestion {
            words: [command.get_program()].into_iter().chain(command.get_args()).map(OsString::from).collect(),
            variables: command.get_envs().map(|(name, value)| (name.into(), value.map(OsString::from))).collect(),
            dir: command.get_current_dir().map(PathBuf::from),
            input: self.input.clone(),
        }
    }

    fn run(mut self) -> Result<Exit> {
        let _children = signals::Scoped::keep_children();
        let mut child = self.spawn().map_err(|error| self.failure(format!("did not start: {error}")))?;
        let drained = drain(&mut child, Instant::now() + self.deadline, self.growing.take());
        let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
        let status = child.wait().map_err(|error| self.failure(error))?;
        let [stdout, stderr] = drained.map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => self.failure(format!("gave no answer in {} s", self.deadline.as_secs())),
            _ => self.failure(error),
        })?;
        match status.code() {
            Some(0) => Ok(Exit::Success(stdout)),
            Some(status) => Ok(Exit::Failure { status, stderr: String::from_utf8_lossy(&stderr).trim().into() }),
            None => Err(self.failure(format!("ended by {status}"))),
        }
    }

    /// Returns the output of a probe that has no reason to fail.
    pub fn stdout(self) -> Result<Vec<u8>> {
        Ok(self.stdout_unless(&[])?.unwrap_or_default())
    }

    /// Returns the output, or `None` if the program says no in one of the `expected` ways.
    pub fn stdout_unless(self, expected: &[No]) -> Result<Option<Vec<u8>>> {
        let program = self.name.clone();
        match self.finish()? {
            Exit::Success(stdout) => Ok(Some(stdout)),
            Exit::Failure { status, stderr } if expected.iter().any(|no| no.fits(status, &stderr)) => Ok(None),
            Exit::Failure { status, stderr } => {
                // git may go on with advice after the line that has the cause.
                let line = stderr.lines().rfind(|line| line.starts_with("fatal:")).or(stderr.lines().last());
                let cause = format!("failed with status {status}: {}", line.unwrap_or_default());
                Err(Failure::Probe { program, cause })
            }
        }
    }

    /// Starts the program as nobody's child, and gives it `grace` to finish before we go on without it.
    ///
    /// Whenever it ends, a copy of this process calls `on_end`, with the cause if it has failed.
    pub fn detach(self, grace: Duration, on_end: impl FnOnce(Option<String>)) {
        let _children = signals::Scoped::keep_children();
        let Some(starter) = in_copy(|| {
            let watcher = in_copy(|| {
                super::process::leave_caller();
                on_end(self.run_unwatched().err());
            });
            let deadline = Instant::now() + grace;
            let is_running = |pid| waitpid(pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive);
            while Instant::now() < deadline && watcher.is_some_and(is_running) {
                std::thread::sleep(Duration::from_millis(2));
            }
        }) else {
            return;
        };
        let _ = waitpid(starter, None);
    }

    /// Runs the program for as long as it takes, and leaves alone what it has started. The error says how it failed.
    fn run_unwatched(mut self) -> Result<(), String> {
        let mut run = || -> io::Result<_> {
            let mut stderr = scratch_file()?;
            self.command.stdout(Stdio::null()).stderr(stderr.try_clone()?);
            let status = self.spawn()?.wait()?;
            let mut said = Vec::new();
            stderr.rewind()?;
            stderr.take(MOST_COMPLAINT).read_to_end(&mut said)?;
            Ok((status, said))
        };
        match run() {
            Ok((status, _)) if status.success() => Ok(()),
            Ok((status, said)) => Err(format!("{status}. {}", String::from_utf8_lossy(&said).trim())),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Does `work` in a copy of this process, and returns that copy's id.
fn in_copy(work: impl FnOnce()) -> Option<Pid> {
    // SAFETY: only a supervisor, `watch` and a walk under way have threads that are not scoped, and none calls this.
    match unsafe { fork() }.ok()? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => {
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            // SAFETY: ends the copy without running anything that belongs to the parent.
            unsafe { nix::libc::_exit(0) }
        }
    }
}

/// A program's stdout or stderr.
struct Output {
    /// `None` once it has ended, or if it does not come to us.
    pipe: Option<File>,
    bytes: Vec<u8>,
    /// The last poll found that a read will not block.
    is_ready: bool,
}

impl Output {
    fn new(pipe: Option<impl Into<OwnedFd>>) -> Self {
        Self { pipe: pipe.map(|pipe| File::from(pipe.into())), bytes: Vec::new(), is_ready: false }
    }

    fn read_if_ready(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        if self.is_ready
            && let Some(pipe) = &mut self.pipe
        {
            match pipe.read(buffer)? {
                0 => self.pipe = None,
                length => self.bytes.extend(&buffer[..length]),
            }
        }
        Ok(())
    }
}

/// Waits until one of `outputs` can be read, for no longer than `timeout`, and marks those that can.
fn poll_outputs(outputs: &mut [Output; 2], timeout: PollTimeout) {
    let mut polled = Vec::new();
    let mut marks = Vec::new();
    for Output { pipe, is_ready, .. } in outputs {
        *is_ready = false;
        if let Some(pipe) = pipe {
            polled.push(PollFd::new(File::as_fd(pipe), PollFlags::POLLIN));
            marks.push(is_ready);
        }
    }
    if polled.is_empty() {
        // A program that has closed its outputs is usually about to end.
        std::thread::sleep(Duration::from_micros(50));
        return;
    }
    let _ = poll(&mut polled, timeout);
    for (is_ready, pipe) in marks.into_iter().zip(polled) {
        *is_ready = pipe.any() == Some(true);
    }
}

/// Reads stdout and stderr until the child has ended. Something that it started may keep them open for longer.
fn drain(child: &mut Child, deadline: Instant, mut growing: Option<Growing>) -> io::Result<[Vec<u8>; 2]> {
    let mut outputs = [Output::new(child.stdout.take()), Output::new(child.stderr.take())];
    let mut buffer = vec![0; 1 << 16];
    loop {
        let has_ended = child.try_wait()?.is_some();
        poll_outputs(&mut outputs, if has_ended { PollTimeout::ZERO } else { POLL_MILLISECONDS.into() });
        growing.iter_mut().try_for_each(Growing::check)?;
        if has_ended && !outputs.iter().any(|output| output.is_ready) {
            return Ok(outputs.map(|output| output.bytes));
        }
        for output in &mut outputs {
            output.read_if_ready(&mut buffer)?;
        }
        if outputs.iter().any(|output| output.bytes.len() > MOST_OUTPUT) {
            return Err(io::Error::other("printed too much"));
        }
        if Instant::now() > deadline {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hung_probe_ends_with_all_that_it_started() {
        let dir = tempfile::tempdir().unwrap();
        let probe = Probe::program(&Environment::current(), "/bin/sh")
            .args(["-c", "(sleep 1; echo >late) & sleep 60"])
            .dir(dir.path());
        assert!(probe.deadline(Duration::from_millis(200)).finish().is_err());
        std::thread::sleep(Duration::from_millis(1500));
        assert!(!dir.path().join("late").exists());
    }
}
