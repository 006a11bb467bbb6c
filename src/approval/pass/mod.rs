//! Carries a decision on to the shims that the same command meets next, so that a person is asked only once, and the
//! act is kept and recorded only once.
//!
//! A pass is a small file. An entrance calls [`leave()`] for what is still to come, and the shim or the seal that meets it
//! takes the pass with [`take()`]. It counts only for what its [`Words`] say, below its [`Owner`], and until the
//! agent goes on.

mod leave;
mod take;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::call::Arg;
use crate::caller::Caller;
use crate::journal::Authority;
use crate::judge::finding::{Finding, Part};
use crate::log::SnapshotPlace;
use crate::policy::builtin::Id;
use crate::state::membership::Membership;
use crate::state::{self, Bytes};
use crate::sys::proc::Mark;
use crate::text::units::{Span, Time};
use crate::text::{Fingerprint, short_hash};

pub use leave::leave;
#[cfg(target_os = "linux")]
pub use take::is_left_for_file;
pub use take::{Taken, has_outdated_yes, hook_calls_behind, membership_behind, take};

/// The folder of the passes.
pub const FOLDER: &str = "passes";
/// A person may find the agent's prompt only the next morning.
pub const LASTS: Span = Span::days(1);

/// On whose behalf passes are left.
#[derive(Clone, Copy)]
pub enum Leaver<'a> {
    /// The calling process, which is about to run the call.
    Process,
    /// The conversation or the subagent that has called a hook.
    Hook {
        session: &'a str,
        /// The subject is a line that does what the tool does, and that no shell will run.
        is_paraphrase: bool,
    },
}

#[derive(Serialize, Deserialize)]
struct Pass {
    owner: Owner,
    words: Words,
    dir: Option<Bytes>,
    /// The digest of the files that were shown, if nothing that runs earlier could change them.
    shown: Option<String>,
    /// xargs or find runs the call, perhaps many times.
    repeats: bool,
    until: Time,
    /// The agent that has put the question to its user. If that has quit, the answer may have been a no.
    asked_in: Option<Mark>,
    admission: Admission,
    /// The digest of what the snapshot contains for this call. `None` if the call is to be kept and recorded anew.
    kept: Option<String>,
}

/// The process whose descendants may use a pass.
#[derive(Serialize, Deserialize)]
enum Owner {
    /// The shell that runs the line with this digest.
    Line {
        digest: String,
        /// The call ends the line, so the shell may replace itself with it and be no ancestor of the shim.
        is_last: bool,
    },
    Process(Mark),
    /// The agent, whose own tool acts. It is one of these processes, which had started its hook.
    Agent(Vec<Mark>),
    /// A server of the agent's, which is somewhere below one of those.
    Server(Vec<Mark>),
}

/// The words of the call that a pass is for.
#[derive(Serialize, Deserialize)]
enum Words {
    /// All are known. They are stored as a digest, since they may contain a credential.
    Exactly(String),
    /// They have holes, where the line could not be followed.
    Like(Vec<Bytes>),
    /// It has been admitted, and may come again from a wrapper. That may add options, so the same findings do as well.
    Wrapped { words: String, findings: String },
    /// An agent's tool has words of its own for the findings with this digest.
    Meaning(String),
    /// Any, as long as they lose only files whose paths have these hashes. Such a pass is never used up.
    Losing(BTreeSet<String>),
}

impl Words {
    /// The end of a pass's name, by which a shim skips the passes of other commands without reading them.
    fn suffix(&self) -> String {
        match self {
            Self::Exactly(digest) => format!("-{digest}"),
            Self::Like(_) | Self::Wrapped { .. } | Self::Meaning(_) => "-like".into(),
            Self::Losing(_) => "-files".into(),
        }
    }
}

/// Says how a line or a call was let through.
#[derive(Clone, Serialize, Deserialize)]
pub struct Admission {
    /// It is [`Authority::Rule`] if nobody had to say yes.
    pub authority: Authority,
    /// Whoever said yes was told that there is a way back.
    pub expects_undo: bool,
    /// The snapshot that was taken for it.
    pub snapshot: Option<SnapshotPlace>,
    /// The name under which [`super::unconfirmed`] has the hook's call, if a hook let it through.
    pub hook_call: Option<String>,
    /// The run that it was let through in, which a shim cannot always tell from its environment.
    pub membership: Option<Membership>,
}

fn digest_of_words(words: &[Arg]) -> String {
    let mut digest = Fingerprint::default();
    for word in words {
        digest.add(word.bytes());
    }
    digest.finish()
}

fn digest_of_path(path: &Path) -> String {
    short_hash(path.as_os_str().as_encoded_bytes())
}

/// A digest of the files, staged versions and commits that `parts` lose, whatever the rules that say so.
fn digest_of_lost(parts: &[Part]) -> String {
    let mut lost = BTreeSet::new();
    for finding in parts.iter().flat_map(|part| &part.findings).filter(|finding| !finding.loss.is_empty()) {
        lost.extend(finding.loss.essential().map(|file| file.add_to(&mut Fingerprint::default()).finish()));
        lost.extend(finding.loss.repos.iter().flat_map(|repo| &repo.tips).map(|tip| tip.id.clone()));
        lost.extend(finding.bound.iter().chain(&finding.loss.databases).cloned());
    }
    let mut digest = Fingerprint::default();
    for item in &lost {
        digest.add(item);
    }
    digest.finish()
}

/// A digest of the losses that a person is shown for `part`.
fn digest_of_shown(part: &Part) -> String {
    let mut digest = Fingerprint::default();
    for finding in &part.findings {
        // The hook's question protects the files that it shows. The finding that this adds is no change to them.
        if !finding.loss.is_empty() && finding.rule.id != Id::RefusalHolds.rule().id {
            finding.bind(&mut digest);
        }
    }
    digest.finish()
}

/// A digest of `program`, and of all that a yes to its `findings` is bound to.
fn digest_of_findings(program: &str, findings: Vec<&Finding>) -> String {
    let mut digest = Fingerprint::default();
    digest.add(program);
    for finding in findings {
        finding.bind(&mut digest);
    }
    digest.finish()
}

/// Returns the start of the names of all the files that a hook leaves for `session`.
pub fn prefix(session: &str) -> String {
    short_hash(session) + "-"
}

/// Ends the passes of `session`. The agent or subagent has moved on, so its user's answer has been acted on.
///
/// A live pass is only marked as expired, and is removed the next time. A shim that is still to come can then tell
/// which of the hook's calls it refuses.
pub fn expire(caller: &Caller, session: &str) {
    let prefix = prefix(session);
    for path in caller.state.files(FOLDER).unwrap_or_default() {
        if !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            continue;
        }
        let pass = state::load::<Pass>(&path);
        if fs::remove_file(&path).is_ok()
            && let Some(pass) = pass
            && !pass.until.is_past()
        {
            let _ = state::save(&path, &Pass { until: Time(UNIX_EPOCH), ..pass });
        }
    }
}

/// Lets the passes of `hook_call` outlast the session's next call, since its line goes on in the background.
pub fn let_go_on(caller: &Caller, hook_call: &str) {
    for (number, (path, mut pass)) in caller.state.load_all::<Pass>(FOLDER).into_iter().flatten().enumerate() {
        if matches!(pass.owner, Owner::Line { .. } | Owner::Server(_))
            && pass.admission.hook_call.as_deref() == Some(hook_call)
            && fs::remove_file(&path).is_ok()
        {
            // From now on it counts only below the shell that runs the line.
            if let Owner::Line { is_last, .. } = &mut pass.owner {
                *is_last = false;
            }
            let _ = state::save(
                &path.with_file_name(format!("{}{number}{}", prefix(hook_call), pass.words.suffix())),
                &pass,
            );
        }
    }
}
