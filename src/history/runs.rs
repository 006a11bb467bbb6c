//! Begins and ends runs.

use std::path::{Path, PathBuf};

use super::checkpoint::{self, Checkpoint, Look};
use super::databases::{self, Moment};
use super::{find, migrate};
use crate::caller::Caller;
use crate::failure::{self, Failure, Result};
use crate::log::{Author, Entry, Id, Log, LogHeader, Run, RunHeader, Step, StepKind, Why};
use crate::state;
use crate::state::membership::{CONVERSATIONS, Conversation, Membership, RUN_ID};
use crate::sys::paths;
use crate::sys::proc::Mark;
use crate::text::short_hash;
use crate::text::units::Time;

/// The conversation that calls a hook.
#[derive(Clone)]
pub struct Speaker {
    pub agent: String,
    /// The agent's own id for the conversation, which its subagents share.
    pub conversation: String,
}

/// What tells us of the steps of a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Guarding {
    Seal,
    Hook,
    /// Only the shims are sure to be there. The calling process stays until the run ends.
    Shims,
}

/// What a run begins with.
#[derive(Clone, Copy)]
pub struct Beginning<'a> {
    pub agent: &'a str,
    pub command: &'a str,
    pub guarding: Guarding,
}

/// Begins a run in the workspace around `dir`. Returns it with the paths that its first checkpoint has left out.
pub fn start(caller: &Caller, dir: &Path, beginning: Beginning) -> Result<(Run, Vec<(PathBuf, Why)>)> {
    failure::contain(|| {
        // The subcommands that read the history say what is wrong.
        let _ = migrate::migrate(caller);
        let workspace = find::workspace_around(caller, dir);
        // What has changed since the last checkpoint is no part of this run.
        let log_of_day = Log::of_day(&caller.state, &workspace)?;
        databases::catch_up(caller, &log_of_day, Moment::Afresh);
        let mut checkpoint = Checkpoint::open(caller, log_of_day)?;
        let gaps = checkpoint.look(Look::Afresh)?;
        let run = create(caller, workspace, beginning)?;
        run.log.append(gaps.iter().map(|(path, why)| Entry::LeftOut { path: path.as_path().into(), why: *why }))?;
        checkpoint.follow(&run.log);
        if beginning.guarding == Guarding::Shims {
            let step = Step::new(StepKind::RestOfRun, Author::Unknown, Some(run.id()), beginning.command.into());
            checkpoint.begin(&run.log, Step { watcher: Mark::of(caller.pid), ..step }, &[]);
        }
        checkpoint.finish()?;
        Ok((run, gaps))
    })
}

/// Describes a run that begins now. Its log is made when something is added.
pub fn create(caller: &Caller, workspace: PathBuf, Beginning { agent, command, guarding }: Beginning) -> Result<Run> {
    let id = std::iter::repeat_with(Id::next)
        .find(|id| Run::get(&caller.state, &id.to_string()).is_none())
        .unwrap_or_else(Id::next);
    let header = RunHeader { id, agent: agent.into(), command: command.into(), sealed: guarding == Guarding::Seal };
    let log = Log::named(&caller.state, id, LogHeader { workspace: workspace.into(), run: Some(header.clone()) })?;
    Ok(Run { header, log })
}

/// Notes that the command of a run without a seal has exited. What changes from now on is somebody else's work.
pub fn end(caller: &Caller, run: &Run) -> Result<()> {
    failure::contain(|| {
        // The run may have been purged meanwhile.
        if Run::get(&caller.state, &run.id().to_string()).is_none() {
            return Ok(());
        }
        databases::catch_up(caller, &run.log, Moment::BetweenSteps);
        let mut checkpoint = Checkpoint::open(caller, run.log.clone())?;
        checkpoint.end_steps(|step| {
            if step.run == Some(run.id()) && step.kind != StepKind::Copy { Some(Author::Unknown) } else { None }
        });
        checkpoint.look(Look::ForChanges)?;
        checkpoint.add(run.log.path.as_path().into(), Entry::Stopped { time: Id::next() });
        checkpoint.finish()
    })
}

/// Makes a hook that is called for `dir` a member of its run, if that has begun.
pub fn join_conversation(caller: &Caller, speaker: &Speaker, dir: &Path) {
    let id = match caller.env.text(RUN_ID) {
        Some(id) => Some(id.to_owned()),
        None => {
            let conversation = Conversation::load(&caller.state, &speaker.conversation);
            conversation.run_in(&paths::physical(dir)).map(|membership| membership.run.clone())
        }
    };
    if let Some(run) = id {
        caller.join(Membership { run, agent: speaker.agent.clone() });
    }
}

/// Subagents call the hook at the same time, and only one of them may begin the run.
fn lock_conversation(caller: &Caller, speaker: &Speaker) -> Result<std::fs::File> {
    let path = caller.state.folder(CONVERSATIONS)?.join(short_hash(&speaker.conversation) + ".lock");
    let lock = state::open(&path).map_err(Failure::state)?;
    checkpoint::lock_in_time(&lock)?;
    Ok(lock)
}

/// Notes the latest prompt of a conversation, for a run that its tool calls may yet begin. Returns the time of the one before.
pub fn remember_prompt(caller: &Caller, speaker: &Speaker, text: &str) -> Result<Option<Time>> {
    let _lock = lock_conversation(caller, speaker)?;
    let mut conversation = Conversation::load(&caller.state, &speaker.conversation);
    let earlier = conversation.prompt.replace((Id::next().time(), text.into()));
    conversation.save(&caller.state, &speaker.conversation)?;
    Ok(earlier.map(|(time, _)| time))
}

/// Begins a run for a conversation that has none in `dir`, just before `command`.
pub fn start_conversation(caller: &Caller, speaker: &Speaker, dir: &Path, command: &str) -> Result<()> {
    if find::own_run(caller).is_some() {
        return Ok(());
    }
    let _lock = lock_conversation(caller, speaker)?;
    // It may go on with a run of an earlier release.
    let _ = migrate::migrate(caller);
    let mut conversation = Conversation::load(&caller.state, &speaker.conversation);
    if let Some(membership) = conversation.run_in(&paths::physical(dir))
        && Run::get(&caller.state, &membership.run).is_some()
    {
        caller.join(membership.clone());
        return Ok(());
    }
    let (run, _) = start(caller, dir, Beginning { agent: &speaker.agent, command, guarding: Guarding::Hook })?;
    run.log.append(conversation.prompt.clone().map(|(time, text)| Entry::Prompt { time: time.into(), text }))?;
    let membership = Membership { run: run.id().to_string(), agent: speaker.agent.clone() };
    caller.join(membership.clone());
    conversation.add(run.workspace().into(), membership);
    conversation.save(&caller.state, &speaker.conversation)
}
