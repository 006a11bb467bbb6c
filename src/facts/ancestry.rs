//! Who called a shim.

use std::time::SystemTime;

use crate::call::Arg;
use crate::call::flags::{Habit, Syntax};
use crate::caller::Caller;
use crate::policy::names;
use crate::sys::proc::Process;
use crate::text::listed;
use crate::tools::shells::{self, Source};

/// Set by `askfirst run`: the process that it became.
pub const RUN: &str = "ASKFIRST_RUN";
/// Each interpreter's names, and its options that take a value. `--module` names what it runs, and `--code` is code.
const INTERPRETERS: [(&str, &str); 2] = [
    (names::PYTHON_INTERPRETERS, "-m|--module= -c|--code= -W= -X= --check-hash-based-pycs="),
    (
        names::JAVASCRIPT_INTERPRETERS,
        "-e|--eval|-p|--print|--code= -r|--require= --import= --loader= --experimental-loader= -C|--conditions=",
    ),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tool {
    Build,
    KeepsBackup,
}

#[derive(Default)]
pub struct Ancestry {
    /// The nearest ancestor that is not a shell, if we know it.
    pub tool: Option<Tool>,
    /// When the outermost of the script files right above us started.
    pub script_started: Option<SystemTime>,
    /// The `-c` text of each shell up to there, nearest first.
    pub lines: Vec<Arg>,
    pub has_shell: bool,
}

fn words(process: &Process) -> Vec<Arg> {
    process.argv.iter().map(Arg::from).collect()
}

fn is_shell(process: &Process) -> bool {
    // A login shell's name starts with a dash.
    let program = Arg::from(&process.argv[0]);
    let name = program.basename();
    listed(names::SHELLS, name.strip_prefix(b"-").unwrap_or(name))
}

pub fn line(process: &Process) -> Option<Arg> {
    if let Source::Text(text, _) = shells::source(&words(process)[1..]) {
        is_shell(process).then(|| text.clone())
    } else {
        None
    }
}

impl Ancestry {
    pub fn find(caller: &Caller) -> Self {
        let mut ancestry = Self::default();
        // What started `askfirst run` is the person's, and lends the agent no trust.
        let (run, mut child) = (caller.env.text(RUN).and_then(|pid| pid.parse().ok()), caller.pid);
        for process in caller.ancestors().take_while(|process| Some(std::mem::replace(&mut child, process.pid)) != run)
        {
            if !is_shell(&process) {
                ancestry.tool = tool(&words(&process));
                // A recipe is a script too.
                ancestry.script_started =
                    process.started().filter(|_| ancestry.tool == Some(Tool::Build)).or(ancestry.script_started);
                break;
            }
            ancestry.has_shell = true;
            ancestry.lines.extend(line(&process));
            if ancestry.lines.is_empty() && matches!(shells::source(&words(&process)[1..]), Source::File(_)) {
                ancestry.script_started = process.started();
            }
        }
        ancestry
    }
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

fn tool(argv: &[Arg]) -> Option<Tool> {
    // npm rewrites its command line to one word, such as `npm run clean`.
    let program = interpreted(argv)
        .unwrap_or_else(|| argv[0].text().strip_prefix("npm ").map_or_else(|| argv[0].clone(), |_| "npm".into()));
    let runs_any_command = argv[0].bytes().starts_with(b"npm exec");
    let kinds = [(names::BUILD_TOOLS, Tool::Build), (names::BACKUP_KEEPERS, Tool::KeepsBackup)];
    kinds.into_iter().find(|kind| listed(kind.0, program.basename()) && !runs_any_command).map(|kind| kind.1)
}
