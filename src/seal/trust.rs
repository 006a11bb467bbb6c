//! Decides what a process becomes when it starts a program: whether that is judged, how far it is trusted, and whether
//! it begins a new command. Every function here takes plain values.

use crate::policy::agents::AGENTS;
use crate::policy::builtin::CORE;
use crate::policy::names;
use crate::text::listed;

/// How far the supervisor trusts a process.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trust {
    Ordinary,
    /// It is askfirst as a shim, which has judged the program that it becomes.
    Shim,
    /// It is askfirst with a subcommand.
    Askfirst,
    /// askfirst has started it to learn a fact, or to restore something.
    Probe,
    /// It is this one of the four tools, and askfirst has judged it.
    Admitted(&'static str),
    /// It is one of git's own subcommands that are shell scripts.
    GitScript,
}

/// What a process is to the commands of the run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// It has not started the run's program yet.
    Beginning,
    Agent,
    /// It is the run's or the agent's own shell, and each program that it starts is a command.
    TopShell,
    /// It is a shell or a build tool, and all that it starts belongs to its command.
    Runner,
    Other,
}

/// Says whether a process has started a program before, or is still a copy of its parent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProcessOrigin {
    Started,
    Forked,
}

/// A program that is about to start.
#[derive(Debug, Default)]
pub struct Program {
    /// The name that the rules know it by, if they do, and otherwise the one that it was given by.
    pub name: String,
    pub has_rule: bool,
    pub is_askfirst: bool,
    /// It lies in the folder of git's own subcommands.
    pub is_part_of_git: bool,
    pub is_script: bool,
    /// It is an interpreter that is given the script of an agent.
    pub runs_agent: bool,
    pub shell_input: Option<ShellInput>,
}

/// What a shell is given to run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ShellInput {
    Line,
    File,
    Stdin,
}

/// What becomes of a start.
#[derive(Debug, PartialEq)]
pub enum Start {
    GoesOn(Trust),
    /// The guard decides, and the process has this trust if it may go on.
    IsJudged(Trust),
}

/// Says what becomes of the start of `program` by a process that has the trust `before`.
pub fn start(before: Trust, origin: ProcessOrigin, program: &Program) -> Start {
    if program.is_askfirst {
        return Start::GoesOn(if program.name.starts_with("askfirst") { Trust::Askfirst } else { Trust::Shim });
    }
    let is_git = program.name == "git" || program.is_part_of_git;
    let is_probe = is_git || listed(names::DATABASE_PROBES, &program.name);
    let admitted = match CORE.iter().find(|tool| **tool == program.name) {
        // Such a script is a wrapper. What it starts is judged in its turn, and gets the yes by a pass.
        _ if program.is_script && !program.is_part_of_git => Trust::Ordinary,
        Some(tool) => Trust::Admitted(tool),
        None if program.name == "unlink" => Trust::Admitted("rm"),
        None if program.is_part_of_git && program.is_script => Trust::GitScript,
        None if program.is_part_of_git || program.name.starts_with("git-") && program.has_rule => {
            Trust::Admitted("git")
        }
        None => Trust::Ordinary,
    };
    match (before, origin) {
        (Trust::Shim, ProcessOrigin::Started) => Start::GoesOn(admitted),
        (Trust::Shim | Trust::Askfirst, ProcessOrigin::Forked) if is_probe || program.name == "kubectl" => {
            Start::GoesOn(Trust::Probe)
        }
        (Trust::Probe, _) if is_probe => Start::GoesOn(Trust::Probe),
        (Trust::Admitted("git"), _) if is_git => Start::GoesOn(admitted),
        (Trust::GitScript, _) => Start::GoesOn(admitted),
        _ if program.has_rule => Start::IsJudged(admitted),
        _ => Start::GoesOn(Trust::Ordinary),
    }
}

/// Whether `name` is that of an agent's program.
pub fn is_agent(name: &str) -> bool {
    listed(names::AGENT_PROGRAMS, name) || AGENTS.iter().any(|agent| agent.program == name)
}

/// Returns the role of a process that had the role `before` and starts `program`, and whether that begins a command.
pub fn role(before: Role, origin: ProcessOrigin, program: &Program) -> (Role, bool) {
    let name = program.name.as_str();
    // A script's first line may have env look for its interpreter.
    let is_interpreter = || listed(names::JAVASCRIPT_INTERPRETERS, name) || listed(names::PYTHON_INTERPRETERS, name);
    if origin == ProcessOrigin::Started && is_interpreter() && program.shell_input.is_none() && before == Role::Agent {
        return (before, false);
    }
    let role = match program.shell_input {
        _ if is_agent(name) || program.runs_agent => Role::Agent,
        Some(ShellInput::Line | ShellInput::Stdin) if before == Role::Beginning => Role::TopShell,
        // Some agents type each line into one shell.
        Some(ShellInput::Stdin) if before == Role::Agent => Role::TopShell,
        Some(_) => Role::Runner,
        None if listed(names::BUILD_TOOLS, name) || program.is_script => Role::Runner,
        None if origin == ProcessOrigin::Started && is_interpreter() && before == Role::Runner => Role::Runner,
        None => Role::Other,
    };
    // An agent that we do not know by name shows itself by having a shell run a line.
    let is_line_of_program = before == Role::Other && program.shell_input == Some(ShellInput::Line);
    (
        role,
        role == Role::Agent || is_line_of_program || matches!(before, Role::Beginning | Role::Agent | Role::TopShell),
    )
}

#[cfg(test)]
mod tests {
    use super::ProcessOrigin::{Forked, Started};
    use super::Start::{GoesOn, IsJudged};
    use super::Trust::*;
    use super::*;

    fn program(name: &str) -> Program {
        let has_rule = listed("git* rm unlink terraform", name);
        Program { name: name.into(), has_rule, ..Program::default() }
    }

    #[test]
    fn a_program_with_a_rule_is_judged_once() {
        let helper = |name, is_script| Program { is_part_of_git: true, is_script, ..program(name) };
        for (before, origin, program, expected) in [
            (Ordinary, Forked, program("ls"), GoesOn(Ordinary)),
            (Ordinary, Forked, program("rm"), IsJudged(Admitted("rm"))),
            (Ordinary, Forked, program("unlink"), IsJudged(Admitted("rm"))),
            (Ordinary, Forked, program("terraform"), IsJudged(Ordinary)),
            (Ordinary, Forked, Program { is_askfirst: true, ..program("rm") }, GoesOn(Shim)),
            (Shim, Started, program("rm"), GoesOn(Admitted("rm"))),
            (Shim, Started, Program { is_script: true, ..program("rm") }, GoesOn(Ordinary)),
            (Admitted("rm"), Started, program("rm"), IsJudged(Admitted("rm"))),
            (Shim, Forked, program("git"), GoesOn(Probe)),
            (Shim, Forked, program("sh"), GoesOn(Ordinary)),
            (Askfirst, Started, program("rm"), IsJudged(Admitted("rm"))),
            (Admitted("git"), Forked, helper("git-remote-http", false), GoesOn(Admitted("git"))),
            (Admitted("git"), Forked, helper("git-submodule", true), GoesOn(GitScript)),
            (Admitted("git"), Forked, program("pre-commit"), GoesOn(Ordinary)),
            (Admitted("git"), Forked, program("rm"), IsJudged(Admitted("rm"))),
            (GitScript, Forked, program("rm"), GoesOn(Admitted("rm"))),
            (GitScript, Forked, program("vi"), GoesOn(Ordinary)),
        ] {
            assert_eq!(start(before, origin, &program), expected, "{before:?} starts {program:?}");
        }
    }

    #[test]
    fn each_line_of_an_agent_is_one_command() {
        let shell = |input| Program { shell_input: Some(input), ..program("bash") };
        for (before, origin, program, expected) in [
            (Role::Beginning, Started, shell(ShellInput::Line), (Role::TopShell, true)),
            (Role::Beginning, Started, shell(ShellInput::File), (Role::Runner, true)),
            (Role::Beginning, Started, program("codex"), (Role::Agent, true)),
            (Role::Agent, Started, program("node"), (Role::Agent, false)),
            (Role::Agent, Forked, shell(ShellInput::Line), (Role::Runner, true)),
            (Role::TopShell, Forked, program("python3"), (Role::Other, true)),
            (Role::Runner, Forked, program("make"), (Role::Runner, false)),
            (Role::Runner, Forked, shell(ShellInput::Line), (Role::Runner, false)),
            (Role::Runner, Forked, program("claude"), (Role::Agent, true)),
            (Role::Other, Forked, shell(ShellInput::Line), (Role::Runner, true)),
            (Role::Other, Forked, program("cc1"), (Role::Other, false)),
        ] {
            assert_eq!(role(before, origin, &program), expected, "{before:?} starts {program:?}");
        }
    }
}
