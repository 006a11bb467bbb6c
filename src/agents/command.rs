//! The command by which an agent starts our hook.

use std::path::{Path, PathBuf};

use super::{AGENTS, Agent, protocol};
use crate::caller::Caller;
use crate::policy::agents::Wiring;
use crate::sys::lookup;
use crate::text;

/// A shared hook tries these in turn. An agent that was not started from a shell may lack the second on its PATH.
const SHARED_PROGRAMS: [&str; 2] = ["askfirst", "~/.local/bin/askfirst"];
const NEVER_FAIL: &str = " || true";
// An installed hook is known by its whole line, so the next two texts must stay as they are.
/// The agent's model reads this where a shared hook finds no askfirst.
pub const MISSING: &str =
    "askfirst: refused: the hook of this project needs askfirst, which is not installed. Ask a person to install it.";
/// It reads this where any other hook finds none.
const GONE: &str = "askfirst: refused: the askfirst that this hook runs is gone. Ask a person to install it.";

/// Says which askfirst a hook starts.
#[derive(Debug, Clone, PartialEq)]
pub enum HookProgram {
    /// It is the one at this path, or of this name on PATH.
    At(String),
    /// It is whichever the user has, so a team can share the hook. Where there is none, the call is blocked.
    Shared,
}

/// `askfirst hook AGENT`, as settings have it.
#[derive(Debug, Clone, PartialEq)]
pub struct HookCommand {
    pub program: HookProgram,
    pub agent: Agent,
}

impl HookCommand {
    /// Makes the command that has `program` answer `agent`.
    pub fn new(program: HookProgram, agent: Agent) -> Self {
        Self { program, agent }
    }

    /// Reads a line of shell, if it is such a command.
    pub fn parse(line: &str) -> Option<Self> {
        let mut shared = AGENTS.iter().map(|agent| Self::new(HookProgram::Shared, *agent));
        if let Some(command) = shared.find(|command| command.line() == line) {
            return Some(command);
        }
        let words = shell_words::split(line).ok()?;
        // One form first looks whether its program is there.
        if let [command, _, program, ..] = &words[..]
            && command == "command"
        {
            let mut commands = AGENTS.iter().map(|agent| Self::new(HookProgram::At(program.clone()), *agent));
            return commands.find(|command| command.line() == line);
        }
        let [program, verb, name]: [String; 3] = words.try_into().ok()?;
        let agent = *AGENTS.iter().find(|agent| agent.name == name)?;
        let is_ours = text::matches("askfirst*", program.rsplit('/').next()?) && verb == "hook";
        if is_ours { Some(Self { program: HookProgram::At(program), agent }) } else { None }
    }

    /// Reads a line of shell, if it is such a command for an event that the agent only reports.
    pub fn parse_report(line: &str) -> Option<Self> {
        let mut shared = AGENTS.iter().map(|agent| Self::new(HookProgram::Shared, *agent));
        shared.find(|command| command.line_for_report() == line).or_else(|| Self::parse(line.strip_suffix(NEVER_FAIL)?))
    }

    /// Writes it as a line that succeeds whatever happens, since a failure would block a prompt or the end of a turn.
    pub fn line_for_report(&self) -> String {
        match &self.program {
            HookProgram::At(program) => self.call_of(program) + NEVER_FAIL,
            HookProgram::Shared => {
                let [usual, other] = SHARED_PROGRAMS;
                format!(
                    "if command -v {usual} >/dev/null; then {usual} hook {0}; else {other} hook {0} 2>/dev/null; fi{NEVER_FAIL}",
                    self.agent
                )
            }
        }
    }

    /// Writes it as a line of shell. It has no `$`, since some agents expand variables in their settings.
    pub fn line(&self) -> String {
        let agent = self.agent;
        let (words, missing) = match &self.program {
            // These agents run the tool if a hook fails with any other status than 2.
            HookProgram::At(program) if matches!(agent.wiring, Wiring::Nested(_)) => {
                (vec![shell_words::quote(program).into_owned()], GONE)
            }
            HookProgram::At(program) => return self.call_of(program),
            HookProgram::Shared => (SHARED_PROGRAMS.map(String::from).into(), MISSING),
        };
        let tries = words.iter().map(|word| format!("command -v {word} >/dev/null && exec {word} hook {agent}; "));
        let tell = protocol::reason_for_block(agent, missing).map(|json| format!("echo '{json}'; "));
        // Every agent takes status 2 for a block.
        format!("{}{}echo '{missing}' >&2; exit 2", String::from_iter(tries), tell.unwrap_or_default())
    }

    /// Writes the mere call of `program`.
    pub fn call_of(&self, program: &str) -> String {
        format!("{} hook {}", shell_words::quote(program), self.agent)
    }

    /// Lists the names of the programs that it tries.
    pub fn programs(&self) -> Vec<&str> {
        match &self.program {
            HookProgram::At(program) => vec![program],
            HookProgram::Shared => SHARED_PROGRAMS.into(),
        }
    }

    /// Returns the file that it would start, if that is askfirst.
    pub fn askfirst(&self, caller: &Caller) -> Option<PathBuf> {
        let program = self.programs().into_iter().find_map(|word| find_program(caller, word))?;
        if lookup::is_askfirst(&program) { Some(program) } else { None }
    }
}

/// Returns the file that a shell would run for the command name `word`.
fn find_program(caller: &Caller, word: &str) -> Option<PathBuf> {
    if !word.contains('/') {
        return lookup::search_path(&caller.env).iter().map(|dir| dir.join(word)).find(|path| lookup::is_program(path));
    }
    let path = match ["~/", "$HOME/", "${HOME}/"].iter().find_map(|prefix| word.strip_prefix(prefix)) {
        Some(rest) => caller.own_home()?.join(rest),
        None => Path::new(word).into(),
    };
    if lookup::is_program(&path) { Some(path) } else { None }
}
