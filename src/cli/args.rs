//! The command line. Help, completions and the man page all come from here.
//!
//! clap prints the doc comments as help, so they are written for users. A type that is named after a subcommand has
//! that subcommand's options.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::agents::Agent;
use crate::journal::Outcome;
use crate::text::units::{Span, Time};

/// Stops an AI agent from destroying what cannot be brought back, and rewinds what it did.
///
/// Start with `askfirst setup`, and then `askfirst run --seal -- YOUR_AGENT`. Ordinary commands pass through. One that
/// cannot be undone asks you, or is refused with status 126 when nobody is there.
#[derive(Parser)]
#[command(name = "askfirst", version, arg_required_else_help = true, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: CliCommand,
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Give each of your agents its hook, and check that it works
    Setup(Setup),
    /// Start an agent under guard
    ///
    /// It takes a checkpoint of the workspace, and starts the command with the shims first on its PATH.
    Run(RunOptions),
    /// Print the lines that put the shims on PATH, for a profile
    Env {
        /// The shell to write them for; sh also suits bash and zsh
        #[arg(long, value_enum, default_value = "sh")]
        shell: ShellDialect,
    },
    /// Create the shims
    Install(Install),
    /// Remove the shims or, with --all, everything but your data
    Uninstall(Uninstall),
    /// Prove by harmless calls that the guard works here
    ///
    /// It exits with 1 if a shim, a hook or a seal does not work.
    Doctor {
        #[command(flatten)]
        format: Format,
    },
    /// Judge a shell line without running it
    ///
    /// It exits with 0 if the line would run, 2 if it is gated, and 1 on an error.
    Check(Check),
    /// List this workspace's runs, with what was stopped in each
    Runs {
        #[command(flatten)]
        format: Format,
    },
    /// Show what a run or a step has changed
    Diff(DiffOptions),
    /// Take back the newest loss, a step, a turn or a whole run
    Undo(UndoOptions),
    /// Show a run's prompts and steps, or the versions of a path
    History {
        #[command(flatten)]
        format: Format,
        /// Show this run, and not the newest of this workspace
        #[arg(long, value_name = "RUN", conflicts_with = "path")]
        run: Option<String>,
        /// List the versions of this file or folder, which may be gone
        path: Option<PathBuf>,
    },
    /// Bring back a kept version of a file, a folder or a database
    ///
    /// Without --from it takes the newest that differs from what is there.
    Restore {
        /// The files or folders
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Bring back this version instead: an id from `history`, or that of a run for its start
        #[arg(long, value_name = "ID")]
        from: Option<String>,
    },
    /// Take, list, verify, restore and prune snapshots
    #[command(subcommand)]
    Snapshot(SnapshotCommand),
    /// Judge a JSON plan for undoing an action
    ///
    /// It exits with 0 to accept, 1 to accept with a warning, 2 to reject, and 4 if the plan is unreadable.
    Plan {
        #[command(flatten)]
        format: Format,
        /// The plan, or - for stdin
        file: PathBuf,
    },
    /// Show the record of decisions
    Journal(Journal),
    /// Say whether the guard is on, and whether anything needs you
    Status {
        #[command(flatten)]
        format: Format,
    },
    /// Follow the agent live, and answer by key or from a phone
    Watch {
        /// Also send each request through this ntfy server, such as https://ntfy.sh. It asks for the topic
        #[arg(long, value_name = "URL")]
        ntfy: Option<String>,
        /// Also put each request to this shell command: JSON on its stdin; exit 0 approves, 1 rejects
        #[arg(long, value_name = "COMMAND")]
        ask_with: Option<String>,
    },
    /// List the requests that wait for a person
    Pending {
        #[command(flatten)]
        format: Format,
    },
    /// Allow a refused call once; with no id, go through the queue
    Approve {
        /// The id that the refusal printed, or enough of its start
        id: Option<String>,
        /// Judge the call again and run it now, for when the agent has gone
        #[arg(long, requires = "id")]
        run: bool,
    },
    /// Close a request, or all of them
    Reject {
        /// The id that the refusal printed, or enough of its start
        #[arg(required_unless_present = "all")]
        id: Option<String>,
        /// Close every open request, also those that a call waits for
        #[arg(long, conflicts_with = "id")]
        all: bool,
        /// What the agent reads on its next try
        #[arg(long)]
        reason: Option<String>,
    },
    /// Allow a command or a rule in advance, for a while
    ///
    /// A command is allowed in this directory, and a rule in this workspace, a number of times.
    Grant(GrantOptions),
    /// End a grant, or take back an approval that is not used yet
    Revoke {
        /// The id of the grant or the request
        id: String,
    },
    /// Refuse all guarded changes until a person runs `release`
    Hold {
        /// What the agent is told
        #[arg(long)]
        reason: Option<String>,
    },
    /// End every hold
    Release,
    /// Add or remove an agent's hook, or answer a call of it
    Hook(Box<HookOptions>),
    /// Check that an agent's settings gate what they must
    ///
    /// It exits with 2 if they do not.
    Audit(Audit),
    /// List, show and test the rules
    #[command(subcommand)]
    Rules(Rules),
    /// Let this project's policy, as it is now, loosen the rules
    Trust {
        /// Take the trust back
        #[arg(long)]
        revoke: bool,
    },
    /// Check changed paths against gate.yaml
    ///
    /// It exits with 0 if they are allowed, 2 to escalate, and 1 on an error.
    Changes(Changes),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the ids that may follow these words. The completions call this
    #[command(hide = true)]
    CompleteIds { words: Vec<String> },
    /// Judge one call for the supervisor of a sealed run
    #[command(hide = true)]
    SealJudge { question: PathBuf },
    /// Print the manual page
    Man,
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ShellDialect {
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    Fish,
}

#[derive(Args, Clone, Copy)]
pub struct Whose {
    /// Use this project's settings instead of yours. A hook there is the whole team's
    #[arg(long)]
    pub project: bool,
}

#[derive(Args)]
pub struct Setup {
    /// Set up these, and not the agents that it finds
    #[arg(value_name = "AGENT")]
    pub agents: Vec<Agent>,
    #[command(flatten)]
    pub whose: Whose,
    /// Do not ask before the changes
    #[arg(long, short)]
    pub yes: bool,
    /// Only show the changes
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Uninstall {
    /// The directory that `install --dir` was given
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// Also remove your agents' hooks and the program. Snapshots, the journal and your policy stay
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct RunOptions {
    /// Pause a gated call this long for a person's answer, instead of refusing at once
    #[arg(long, value_name = "DURATION")]
    pub wait: Option<Span>,
    /// Also ask by spelling: every push, hard reset, forced clean, recursive rm and HTTP write
    #[arg(long)]
    pub strict: bool,
    /// Keep every file before any program of the run destroys it, and judge guarded tools by any path. Linux only;
    /// sudo does not work inside
    #[arg(long)]
    pub seal: bool,
    /// Do not seal the run, although a policy makes that the default
    #[arg(long, conflicts_with = "seal")]
    pub no_seal: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Install {
    /// More programs to shim, separated by commas, or `all`. Only those that exist get a shim
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    pub tools: Vec<String>,
    /// Put the shims here instead of ~/.local/share/askfirst/shims
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// Also write the snippet that keeps the shims on PATH in every login shell under `run`
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = crate::facts::own::PROFILE_SNIPPET)]
    pub profile_d: Option<PathBuf>,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub format: Format,
    /// Name everything that is touched, not only the first 20
    #[arg(long)]
    pub all: bool,
    /// The line, or - to read it from stdin. Several words are taken as one command's arguments. An MCP tool's call is written as mcp__SERVER__TOOL JSON
    #[arg(required = true, trailing_var_arg = true)]
    pub line: Vec<OsString>,
}

#[derive(Args)]
#[command(override_usage = "askfirst diff [OPTIONS] [RUN | STEP] [PATH]...")]
pub struct DiffOptions {
    #[command(flatten)]
    pub format: Format,
    /// Name the files and count their lines, without showing those
    #[arg(long)]
    pub stat: bool,
    /// A run or a step, by default the newest run; then the paths to show, by default all
    #[arg(value_name = "RUN_OR_PATH")]
    pub run_or_paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct UndoOptions {
    /// A step from `history`, or a snapshot. Enough of the id's end will do
    #[arg(group = "what")]
    pub id: Option<String>,
    /// Take back this step, and all that the agent has done since
    #[arg(long, value_name = "STEP", group = "what")]
    pub to: Option<String>,
    /// Take back what the agent has done since the latest prompt that changed something
    #[arg(long, group = "what")]
    pub turn: bool,
    /// Take back all that the agent has done in a run, by default the newest. Commits and refs stay
    #[arg(long, value_name = "RUN", group = "what")]
    pub run: Option<Option<String>>,
    /// With --run: take back everybody's changes since the run began
    #[arg(long, requires = "run", conflicts_with_all = ["id", "to", "turn", "since"])]
    pub all: bool,
    /// Restore everything that was lost here since then: 10m, 2h, or a UTC time
    #[arg(long, group = "what")]
    pub since: Option<Time>,
    /// Only show what it would do
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Subcommand)]
pub enum SnapshotCommand {
    /// Keep a copy of files and directories, and print its id
    Take {
        /// What to keep
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// List the snapshots, newest first
    List {
        #[command(flatten)]
        format: Format,
    },
    /// Name what has changed, vanished or appeared since (exit 0 same, 2 different)
    Verify {
        #[command(flatten)]
        format: Format,
        /// The snapshot
        id: String,
    },
    /// Put a snapshot back, or some paths of it
    Restore {
        /// The snapshot
        id: String,
        /// Only what is at or below these
        paths: Vec<PathBuf>,
    },
    /// Remove the snapshots and runs that are past the limits, or purge the ones named
    Prune(Prune),
}

#[derive(Args)]
pub struct Prune {
    /// Snapshots, steps or runs to destroy now, with all content that no other one has
    pub ids: Vec<String>,
    /// Destroy every snapshot and every run
    #[arg(long, conflicts_with = "ids")]
    pub all: bool,
    /// Started by a shim: give way to other work
    #[arg(long, hide = true)]
    pub routine: bool,
    /// Started by a shim: only hash and compress
    #[arg(long, hide = true)]
    pub only_tidy: bool,
}

#[derive(Args)]
pub struct Journal {
    #[command(flatten)]
    pub format: Format,
    /// What was stopped, what was snapshotted, and what is left undone
    #[arg(long)]
    pub summary: bool,
    /// From this time on: 10m, 2h, a date, or a UTC time
    #[arg(long)]
    pub since: Option<Time>,
    /// Up to this time
    #[arg(long)]
    pub until: Option<Time>,
    /// Only these verdicts, separated by commas
    #[arg(long, value_enum, value_delimiter = ',')]
    pub verdict: Vec<Outcome>,
    /// Only this rule; * stands for any text
    #[arg(long)]
    pub rule: Option<String>,
    /// Only one run, by default this workspace's newest
    #[arg(long, value_name = "RUN")]
    pub run: Option<Option<String>>,
    /// Only what happened in this workspace
    #[arg(long)]
    pub here: bool,
}

#[derive(Args)]
pub struct GrantOptions {
    /// Show the grants and their use
    #[arg(long, conflicts_with_all = ["max", "lasts", "command", "rule"])]
    pub list: bool,
    #[command(flatten)]
    pub format: Format,
    /// How many calls it allows
    #[arg(long, value_name = "N", required_unless_present = "list", value_parser = clap::value_parser!(u32).range(1..))]
    pub max: Option<u32>,
    /// How long it lasts
    #[arg(long = "for", value_name = "DURATION", required_unless_present = "list")]
    pub lasts: Option<Span>,
    /// Allow whatever only this rule stops in this workspace, in the place of one command
    #[arg(long, value_name = "ID", conflicts_with = "command")]
    pub rule: Option<String>,
    /// The command, exactly as it will be called
    #[arg(required_unless_present_any = ["list", "rule"], trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct HookOptions {
    /// The agent whose call is on stdin
    #[arg(required = true)]
    pub agent: Option<Agent>,
    #[command(subcommand)]
    pub action: Option<HookAction>,
}

#[derive(Subcommand)]
pub enum HookAction {
    /// Add the hook to an agent's settings
    Install {
        agent: Agent,
        #[command(flatten)]
        whose: Whose,
    },
    /// Take the hook out of an agent's settings, or out of every agent's
    Uninstall {
        agent: Option<Agent>,
        #[command(flatten)]
        whose: Whose,
    },
}

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    pub format: Format,
    /// An agent, which may be given several times; by default each one that has settings here
    #[arg(long = "agent", value_name = "AGENT")]
    pub agents: Vec<Agent>,
    /// The commands that must be gated, one to a line; by default the rules' own examples
    #[arg(long, value_name = "FILE")]
    pub commands: Option<PathBuf>,
    /// Print the permission rules that are missing
    #[arg(long)]
    pub suggest: bool,
}

#[derive(Subcommand)]
pub enum Rules {
    /// List every rule with its class and layer
    List {
        #[command(flatten)]
        format: Format,
    },
    /// Show one rule in full
    Show {
        #[command(flatten)]
        format: Format,
        /// The rule, as a refusal names it
        id: String,
    },
    /// Check the policy files, run their rules' examples, and report rules past review
    Test,
}

#[derive(Args)]
pub struct Changes {
    #[command(flatten)]
    pub format: Format,
    /// commit, merge or auto-merge
    #[arg(long)]
    pub action: Option<String>,
    /// The changed paths, separated by commas
    #[arg(long, group = "source", allow_hyphen_values = true)]
    pub paths: Option<String>,
    /// Take the paths that are staged
    #[arg(long, group = "source")]
    pub staged: bool,
    /// Take the paths that differ in a range of commits
    #[arg(long, group = "source", value_name = "A..B")]
    pub range: Option<String>,
    /// The gate file
    #[arg(long, value_name = "FILE")]
    pub gate_file: Option<PathBuf>,
}
