//! What a request keeps of its call, so that a person can run that when the agent has gone.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::call::{Arg, Call, Context, Input};
use crate::caller::Caller;
use crate::judge::act;
use crate::judge::case::{Case, Subject, Verdict};
use crate::policy::names;
use crate::state::Bytes;
use crate::sys::process;
use crate::text::listed;
use crate::text::mask::mask;

/// A call with more bytes than this is not kept.
const MOST_BYTES: usize = 64 << 10;
/// With one of these words, a tool reads stdin.
const READS_STDIN: &str = "- @- *=- -f- /dev/stdin /dev/fd/* --stdin";
/// These read stdin only when a word says so. Any other program may do so unasked.
const SAYS_WHEN_IT_READS: &str = "rm git kubectl curl";

/// The gated call of a request, or why it was not kept.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rerun {
    Kept(Kept),
    NotKept(WhyNotKept),
}

/// A call, with the variables that choose what it acts on and those that its line has set.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kept {
    words: Vec<Bytes>,
    dir: Bytes,
    pub variables: BTreeMap<String, String>,
}

/// Why a call was not kept.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum WhyNotKept {
    #[error("its input was not kept")]
    Stdin,
    #[error("it has a credential in it, which was masked and not kept")]
    Credential,
    #[error("its line has several gated calls")]
    Several,
    #[error("it is no whole command by itself")]
    NoCommand,
    #[error("only the agent can call its tools")]
    Tool,
    #[error("it is too long to keep")]
    TooLong,
}

/// The variables that choose an account, a server or a cluster.
fn target_variables<'a>() -> impl Iterator<Item = &'a str> {
    names::ACCOUNT_VARIABLES.split(' ').chain(names::DATABASE_VARIABLES.split(' ')).chain(["KUBECONFIG"])
}

impl Rerun {
    /// Keeps the gated call of `case`, if it can be run again as it was meant.
    pub(super) fn of(case: &Case) -> Self {
        match keep(case) {
            Ok(kept) => Self::Kept(kept),
            Err(why) => Self::NotKept(why),
        }
    }
}

fn keep(case: &Case) -> Result<Kept, WhyNotKept> {
    let call = gated_call(case)?;
    let context = &call.context;
    let feeds_shell = matches!(case.subject, Subject::Call { feeds_shell: true, .. })
        || case.findings().iter().any(|finding| finding.rule.id == crate::policy::builtin::Id::ShellDownload.rule().id);
    if may_need_input(case.caller, call) {
        return Err(WhyNotKept::Stdin);
    }
    if feeds_shell {
        return Err(WhyNotKept::NoCommand);
    }

    let mut variables = BTreeMap::new();
    for name in target_variables().chain(context.env.changes.keys().map(String::as_str)) {
        if let Some(value) = context.env.get(name) {
            variables.insert(
                name.to_owned(),
                value.known().and_then(|value| value.to_str()).ok_or(WhyNotKept::NoCommand)?.to_owned(),
            );
        }
    }
    let text = format!("{} {}", settings(&variables), call.rendered());
    if text.len() > MOST_BYTES {
        return Err(WhyNotKept::TooLong);
    }
    if mask(&text) != text {
        return Err(WhyNotKept::Credential);
    }
    let words = call.argv().iter().map(|word| Some(PathBuf::from(word.known()?).into())).collect::<Option<_>>();
    let dir = context.cwd.as_deref().ok_or(WhyNotKept::NoCommand)?.to_owned().into();
    Ok(Kept { words: words.ok_or(WhyNotKept::NoCommand)?, dir, variables })
}

fn may_need_input(caller: &Caller, call: &Call) -> bool {
    let had_input = caller.descriptors.as_ref().is_some_and(|descriptors| descriptors.had_input());
    if had_input || call.args().iter().any(|word| listed(READS_STDIN, word.bytes())) {
        return true;
    }
    match call.context.stdin {
        Input::Nothing => false,
        Input::Ours => !listed(SAYS_WHEN_IT_READS, call.program()) && process::may_have_input().unwrap_or(true),
        _ => true,
    }
}

/// Returns the one call that is stopped. Where it needs a launcher such as ssh, that is the launcher's call.
fn gated_call<'c>(case: &'c Case<'_>) -> Result<&'c Call, WhyNotKept> {
    match case.subject {
        Subject::Call { call, .. } => return Ok(call),
        Subject::Touch { .. } | Subject::Connection { .. } | Subject::Edits { .. } => {
            return Err(WhyNotKept::NoCommand);
        }
        Subject::Invocation(_) => return Err(WhyNotKept::Tool),
        Subject::Line { .. } => {}
    }
    let mut parts = Vec::new();
    for (index, part) in case.parts.iter().enumerate() {
        if case.verdict_of(part) > Verdict::Allow {
            parts.push(act::launchers(&case.parts, index).last().unwrap_or(part));
        }
    }
    parts.dedup_by(|later, earlier| std::ptr::eq(*later, *earlier));
    if let [only] = parts[..] { only.action.call().ok_or(WhyNotKept::NoCommand) } else { Err(WhyNotKept::Several) }
}

/// Returns `variables` as a shell would set them.
pub fn settings(variables: &BTreeMap<String, String>) -> String {
    let each = variables.iter().map(|(name, value)| format!("{name}={}", crate::text::quote(value.as_bytes())));
    each.collect::<Vec<_>>().join(" ")
}

impl Kept {
    /// Returns the call as `caller` would make it, with the kept variables in the place of the caller's own.
    pub fn call(&self, caller: &Caller) -> Option<Call> {
        let mut context = Context { cwd: Some(self.dir.path().into()), ..caller.context(Input::Nothing) };
        for name in target_variables() {
            context.env.set(name, None);
        }
        for (name, value) in &self.variables {
            context.env.set(name, Some(value.into()));
        }
        Call::new(self.words.iter().map(|word| Arg::from(word.path())).collect(), context)
    }
}
