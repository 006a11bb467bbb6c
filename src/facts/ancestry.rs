//! Who called a shim: the shells right above it, and the program above those.
//!
//! [`Ancestry::find`] goes up through the caller's ancestors for as long as they are shells, and then looks whether the
//! next one is a [`CallingTool`] that we know.

use std::time::SystemTime;

use crate::call::Arg;
use crate::call::flags::{Habit, Syntax};
use crate::caller::Caller;
use crate::policy::names;
use crate::sys::proc::Process;
use crate::text::listed;
use crate::tools::shells::{self, ShellSource};

/// The variable in which `askfirst run` leaves the id of the process that it started with.
pub const RUN: &str = "ASKFIRST_RUN";
/// Each interpreter's names, and its options that take a value. `--module` names what it runs, and `--code` is code.
const INTERPRETERS: [(&str, &str); 2] = [
    (names::PYTHON_INTERPRETERS, "-m|--module= -c|--code= -W= -X= --check-hash-based-pycs="),
    (
        names::JAVASCRIPT_INTERPRETERS,
        "-e|--eval|-p|--print|--code= -r|--require= --import= --loader= --experimental-loader= -C|--conditions=",
    ),
];

/// A kind of program that is trusted with more than an agent is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallingTool {
    /// It runs recipes, as make and npm do.
    Build,
    /// It keeps its own backup of what it discards, as pre-commit does.
    KeepsBackup,
}

/// What the caller's ancestors are, up to the first one that is not a shell.
#[derive(Default)]
pub struct Ancestry {
    /// The nearest ancestor that is not a shell, if we know it.
    pub tool: Option<CallingTool>,
    /// When the outermost of the script files right above the caller started. A build tool counts as one.
    pub script_started: Option<SystemTime>,
    /// The `-c` text of each shell, nearest first.
    pub lines: Vec<Arg>,
    /// The caller's parent is a shell.
    pub has_shell: bool,
}

impl Ancestry {
    /// Looks at the ancestors of `caller`.
    pub fn find(caller: &Caller) -> Self {
        let run: Option<u32> = caller.env.text(RUN).and_then(|pid| pid.parse().ok());
        let mut ancestry = Self::default();
        let mut child = caller.pid;
        for process in caller.ancestors() {
            // What started `askfirst run` is the person's, and lends the agent no trust.
            if run == Some(child) {
                break;
            }
            if !is_shell(&process) {
                ancestry.add_program(&process);
                break;
            }
            ancestry.add_shell(&process);
            child = process.pid;
        }
        ancestry
    }

    fn add_shell(&mut self, shell: &Process) {
        self.has_shell = true;
        match shells::source(&words(shell)[1..]) {
            ShellSource::Text(text, _) => self.lines.push(text.clone()),
            ShellSource::File(_) if self.lines.is_empty() => self.script_started = shell.started(),
            _ => {}
        }
    }

    fn add_program(&mut self, program: &Process) {
        self.tool = tool(&words(program));
        // A recipe is a script too.
        if self.tool == Some(CallingTool::Build)
            && let Some(started) = program.started()
        {
            self.script_started = Some(started);
        }
    }
}

/// Returns the `-c` text of `process`, if it is a shell that has one.
pub fn line(process: &Process) -> Option<Arg> {
    if !is_shell(process) {
        return None;
    }
    match shells::source(&words(process)[1..]) {
        ShellSource::Text(text, _) => Some(text.clone()),
        _ => None,
    }
}

fn words(process: &Process) -> Vec<Arg> {
    process.argv.iter().map(Arg::from).collect()
}

fn is_shell(process: &Process) -> bool {
    let program = Arg::from(&process.argv[0]);
    let name = program.basename();
    // A login shell's name starts with a dash.
    listed(names::SHELLS, name.strip_prefix(b"-").unwrap_or(name))
}

fn tool(argv: &[Arg]) -> Option<CallingTool> {
    // `npm exec` runs any command, and not a recipe of the project.
    if argv[0].bytes().starts_with(b"npm exec") {
        return None;
    }
    let program = program(argv);
    if listed(names::BUILD_TOOLS, program.basename()) {
        Some(CallingTool::Build)
    } else if listed(names::BACKUP_KEEPERS, program.basename()) {
        Some(CallingTool::KeepsBackup)
    } else {
        None
    }
}

/// The name by which a person would know the process that has `argv`.
fn program(argv: &[Arg]) -> Arg {
    if let Some(script) = interpreted(argv) {
        return script;
    }
    // npm rewrites its command line to one word, such as `npm run clean`.
    if argv[0].bytes().starts_with(b"npm ") { "npm".into() } else { argv[0].clone() }
}

/// The script or the module that `argv` has an interpreter run.
fn interpreted(argv: &[Arg]) -> Option<Arg> {
    let (_, options) = INTERPRETERS.iter().find(|(names, _)| listed(names, argv[0].basename()))?;
    let args = Syntax { options: &[options], habits: &[Habit::StopsAtOperand] }.read(&argv[1..]);
    match args.flags.iter().find(|flag| flag.name == "--module" || flag.name == "--code") {
        Some(flag) if flag.name == "--module" => flag.value.clone(),
        Some(_) => None,
        None => args.operands.first().cloned(),
    }
}
