//! Who called a shim.

use std::time::SystemTime;

use crate::call::Arg;
use crate::policy::builtin;
use crate::sys::proc::{self, Process};
use crate::text::listed;
use crate::tools::flags::{Habit, Syntax};
use crate::tools::shells::{self, Source};

/// Set by `askfirst run`: the process that it became.
pub const RUN: &str = "ASKFIRST_RUN";
const BUILD_TOOLS: &str = "make gmake bmake ninja samu npm npm-cli.js pnpm pnpm.*js yarn yarn.js yarn-*.cjs";
const BACKUP_KEEPERS: &str = "pre-commit pre_commit pre-commit-*.pyz lint-staged lint-staged.js prek";
/// Each interpreter's names, and its options that take a value. `--module` names what it runs, and `--code` is code.
const INTERPRETERS: [(&str, &str); 2] = [
    ("python python2* python3* Python pypy*", "-m|--module= -c|--code= -W= -X= --check-hash-based-pycs="),
    (
        "node nodejs bun",
        "-e|--eval|-p|--print|--code= -r|--require= --import= --loader= --experimental-loader= -C|--conditions=",
    ),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tool {
    Build,
    KeepsBackup,
}

#[derive(Default)]
pub struct Caller {
    /// The nearest ancestor that is not a shell, if we know it.
    pub tool: Option<Tool>,
    /// When the outermost of the script files right above us started.
    pub script_started: Option<SystemTime>,
    /// The `-c` text of each shell up to there, nearest first.
    pub lines: Vec<Arg>,
    pub has_shell: bool,
}

fn is_shell(process: &Process) -> bool {
    // A login shell's name starts with a dash.
    let name = process.argv[0].basename();
    listed(builtin::SHELLS, name.strip_prefix(b"-").unwrap_or(name))
}

pub fn line(process: &Process) -> Option<Arg> {
    if let Source::Text(text, _) = shells::source(&process.argv[1..]) {
        is_shell(process).then(|| text.clone())
    } else {
        None
    }
}

impl Caller {
    pub fn find() -> Self {
        let mut caller = Self::default();
        // What started `askfirst run` is the person's, and lends the agent no trust.
        let (run, mut child) = (std::env::var(RUN).ok().and_then(|pid| pid.parse().ok()), std::process::id());
        for process in proc::ancestors().take_while(|process| Some(std::mem::replace(&mut child, process.pid)) != run) {
            if !is_shell(&process) {
                caller.tool = tool(&process.argv);
                // A recipe is a script too.
                caller.script_started =
                    process.started().filter(|_| caller.tool == Some(Tool::Build)).or(caller.script_started);
                break;
            }
            caller.has_shell = true;
            caller.lines.extend(line(&process));
            if caller.lines.is_empty() && matches!(shells::source(&process.argv[1..]), Source::File(_)) {
                caller.script_started = process.started();
            }
        }
        caller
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
    let kinds = [(BUILD_TOOLS, Tool::Build), (BACKUP_KEEPERS, Tool::KeepsBackup)];
    kinds.into_iter().find(|kind| listed(kind.0, program.basename()) && !runs_any_command).map(|kind| kind.1)
}
