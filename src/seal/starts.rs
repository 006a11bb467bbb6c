//! Answers the calls that start a program: it finds out which program that is, and acts on what `trust` decides.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::command::{Life, Ruling, SealedCommand};
use super::lock;
use super::processes::SealedProcess;
use super::programs::{ProgramKind, Runnable};
use super::supervisor::{Calling, Worker};
use super::trust::{self, ProcessOrigin, Program, Role, ShellInput, Start, Trust};
use crate::call::Arg;
use crate::caller::Caller;
use crate::policy::{builtin, names};
use crate::sys::proc::servers::is_below_podman;
use crate::sys::seal::{NamedPath, Reply};
use crate::sys::{lookup, process};
use crate::text::{escape_path, listed};
use crate::tools::shells::{self, ShellSource};

/// Of a program that is not judged, this many arguments are read.
const MOST_WORDS: usize = 12;
const SET_USER_ID: u32 = 0o4000;

/// The files that are known whatever they are called: askfirst itself, and the four tools.
pub struct KnownFiles {
    askfirst: Option<(u64, u64)>,
    tools: Vec<(&'static str, PathBuf, (u64, u64))>,
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

impl KnownFiles {
    /// Looks the files up.
    pub fn find(caller: &Caller) -> Self {
        let tool = |name: &'static str| {
            let path = lookup::real_tool(&caller.env, name)?.canonicalize().ok()?;
            // BusyBox is every tool at once.
            if path.ends_with(name) {
                Some((name, path.parent()?.into(), identity(&path.metadata().ok()?)))
            } else {
                None
            }
        };
        let askfirst = Path::new("/proc/self/exe").metadata().ok().as_ref().map(identity);
        Self { askfirst, tools: builtin::CORE.into_iter().filter_map(tool).collect() }
    }

    /// The tool that `path` is a hard link to. One in the tool's own folder is another name of a program for many tools.
    fn tool_at(&self, path: &Path, metadata: &Metadata) -> Option<&'static str> {
        let is_link = |dir: &Path, theirs| theirs == identity(metadata) && path.parent() != Some(dir);
        self.tools.iter().find(|(_, dir, theirs)| is_link(dir, *theirs)).map(|(name, ..)| *name)
    }
}

/// Where a start has its arguments and its variables.
#[derive(Clone, Copy)]
pub struct Lists {
    pub argv: u64,
    pub variables: u64,
}

impl Worker<'_> {
    /// Answers the start of the program `named`.
    pub fn start(&mut self, calling: &Calling, named: NamedPath, lists: Lists) -> io::Result<Reply> {
        let Some(runnable) = self.programs.find(calling.thread, named)? else { return Ok(Reply::GoOn) };
        let Runnable { path, given_name, metadata, .. } = &*runnable;
        // Most starts need no arguments, and reading each takes two system calls.
        let words = || calling.thread.strings(lists.argv, MOST_WORDS);
        let mut program = self.identify(&runnable, &words)?;
        let before = calling.process;
        if program.name.starts_with("git")
            && matches!(before.trust, Trust::Admitted("git") | Trust::GitScript | Trust::Probe)
        {
            program.is_part_of_git =
                is_in_exec_path(&calling.thread.strings(lists.variables, usize::MAX)?, given_name, path);
        }
        let trust = match trust::start(before.trust, before.origin, &program) {
            Start::GoesOn(trust) => trust,
            // Its address means nothing here. podman's line has been judged, and a connection to elsewhere asks.
            Start::IsJudged(trust) if listed(names::DATABASE_CLIENTS, &program.name) && is_below_podman(before.id) => {
                trust
            }
            Start::IsJudged(trust) => match self.judge_start(calling, &program.name, lists)? {
                Ruling::Refused => return Ok(Reply::Refuse),
                // The guard has not kept a file that it could not see, such as /dev/fd/3/name.
                Ruling::Allowed if trust == Trust::Admitted("rm") && names_unseen_file(calling, lists)? => {
                    Trust::Ordinary
                }
                Ruling::Allowed | Ruling::AllowedOnce => trust,
            },
        };
        if metadata.mode() & SET_USER_ID != 0 && metadata.uid() != process::user_id() {
            self.step_aside();
            let name = escape_path(Path::new(&given_name));
            calling.thread.tell(&format!(
                "askfirst: {name} cannot become another user in a sealed run. A person can run it outside.\n"
            ));
        }

        let (role, begins_command) = trust::role(before.role, before.origin, &program);
        let mut command = before.command.clone();
        if begins_command {
            let life = match role {
                Role::Agent => Life::Agent,
                Role::TopShell if program.shell_input == Some(ShellInput::Stdin) => Life::Shell,
                _ if before.role == Role::Beginning && role != Role::Runner => Life::Run,
                _ => Life::Line,
            };
            let mut new = SealedCommand::new(words()?, life, before.id);
            if !program.is_askfirst || trust == Trust::Shim {
                lock(&self.shared.ledger).steps.claim(&mut new);
            }
            command = Arc::new(Mutex::new(new));
        }
        let mut process = before.clone();
        process.restart(trust, role, command);
        lock(&self.shared.processes).update(process.clone());
        // What these run in a container connects from outside the seal.
        if trust == Trust::Ordinary && listed("docker podman docker-compose podman-compose", &program.name) {
            super::databases::note_visit(self, &Calling { process: &process, ..*calling });
        }
        Ok(Reply::GoOn)
    }

    fn identify(&self, runnable: &Runnable, words: &dyn Fn() -> io::Result<Vec<OsString>>) -> io::Result<Program> {
        let (Runnable { path, given_name, metadata, .. }, head) = (runnable, runnable.head);
        let known = &self.shared.known_files;
        if known.askfirst == Some(identity(metadata)) || head == ProgramKind::Askfirst {
            let words = words()?;
            let first_word = words.first().and_then(|word| Path::new(word).file_name()).unwrap_or_default();
            // It goes by its first word, as `main` does.
            let name = if first_word.is_empty() { "askfirst".into() } else { first_word.to_string_lossy().into() };
            return Ok(Program { name, is_askfirst: true, ..Program::default() });
        }
        let is_script = head == ProgramKind::Script;
        let mut names = vec![given_name.as_os_str(), path.file_name().unwrap_or_default()];
        names.extend(known.tool_at(path, metadata).map(OsStr::new));
        names.dedup();
        let names: Vec<&str> = names.into_iter().filter_map(OsStr::to_str).collect();
        let with_rule = names.iter().find(|name| builtin::is_judged(name) || self.policy_files.have_rule_about(name));
        let name = with_rule.or(names.first()).copied().unwrap_or_default().to_owned();
        let shell_input = if listed(names::SHELLS, &name) { Some(shell_input(&words()?)) } else { None };
        let runs_agent = listed(names::JAVASCRIPT_INTERPRETERS, &name) && names_script_of_agent(&words()?);
        Ok(Program { name, has_rule: with_rule.is_some(), is_script, runs_agent, shell_input, ..Program::default() })
    }
}

impl SealedProcess {
    /// Makes it what it is once its new program has started.
    fn restart(&mut self, trust: Trust, role: Role, command: Arc<Mutex<SealedCommand>>) {
        (self.origin, self.trust, self.role, self.command) = (ProcessOrigin::Started, trust, role, command);
    }
}

fn names_script_of_agent(words: &[OsString]) -> bool {
    let Some(script) = words.iter().skip(1).find(|word| !word.as_bytes().starts_with(b"-")).map(Path::new) else {
        return false;
    };
    let is_in_package = script
        .parent()
        .is_some_and(|dir| dir.iter().rev().take(3).any(|name| listed(names::AGENT_PACKAGES, name.as_bytes())));
    is_in_package || script.file_name().and_then(OsStr::to_str).is_some_and(trust::is_agent)
}

fn names_unseen_file(calling: &Calling, lists: Lists) -> io::Result<bool> {
    let words = calling.thread.strings(lists.argv, usize::MAX)?;
    Ok(words.iter().skip(1).any(|word| calling.thread.reads_differently(word)))
}

fn shell_input(words: &[OsString]) -> ShellInput {
    let args: Vec<Arg> = words.iter().skip(1).map(Arg::from).collect();
    match shells::source(&args) {
        ShellSource::Text(..) => ShellInput::Line,
        ShellSource::File(_) => ShellInput::File,
        _ => ShellInput::Stdin,
    }
}

/// git tells its children where its own subcommands are. Some of those are links to a file elsewhere.
fn is_in_exec_path(variables: &[OsString], given_name: &OsStr, path: &Path) -> bool {
    let Some(dir) = variables.iter().find_map(|variable| variable.as_bytes().strip_prefix(b"GIT_EXEC_PATH=")) else {
        return false;
    };
    Path::new(OsStr::from_bytes(dir)).join(given_name).canonicalize().is_ok_and(|real| real == path)
}
