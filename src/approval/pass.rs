//! Carries a decision on to the shims that the same command meets next, so that a person is asked only once, and the
//! act is kept and recorded only once.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::{Asker, Consent};
use crate::call::{Arg, Call, fills};
use crate::caller::Caller;
use crate::facts::ancestry::{self, Ancestry};
use crate::journal::Authority;
use crate::judge::case::{Case, Subject, Verdict};
use crate::judge::finding::{Finding, Part};
use crate::policy::builtin::{self, Id};
use crate::state::{self, Bytes};
use crate::sys::paths;
use crate::text::units::{Span, Time};
use crate::text::{Fingerprint, short_hash};
use crate::undo::store;

pub const FOLDER: &str = "passes";
/// Long enough for a person to read the agent's prompt.
pub const LASTS: Span = Span::minutes(5);

#[derive(Serialize, Deserialize)]
enum Holder {
    /// The shell that runs the line with this digest. `is_last`: it replaces itself with this call, and is not seen.
    Line { digest: String, is_last: bool },
    /// What this process runs.
    Process(u32),
}

#[derive(Serialize, Deserialize)]
enum Words {
    /// As a digest, since they may hold a credential.
    Exactly(String),
    /// With holes, where the line could not be followed.
    Like(Vec<Bytes>),
}

impl Words {
    /// The end of a pass's name, by which a shim skips the passes of other commands without reading them.
    fn suffix(&self) -> String {
        match self {
            Self::Exactly(digest) => format!("-{digest}"),
            Self::Like(_) => "-like".into(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Pass {
    holder: Holder,
    words: Words,
    dir: Option<Bytes>,
    /// The files that were shown, where nothing that runs before could change them.
    population: Option<String>,
    /// xargs or find runs it.
    repeats: bool,
    until: Time,
    #[serde(flatten)]
    admission: Admission,
    /// The digest of what the snapshot holds for this call. `None` if the call is to be kept and recorded anew.
    kept: Option<String>,
}

/// How a line or a call was let through.
#[derive(Clone, Serialize, Deserialize)]
pub struct Admission {
    /// [`Authority::Rule`] is nobody's yes.
    pub authority: Authority,
    pub expects_undo: bool,
    pub snapshot: Option<String>,
    /// The name of the hook's call, which is yet to be confirmed.
    pub call: Option<String>,
}

/// A pass that a shim has taken.
pub struct Passed {
    pub admission: Admission,
    pub consent: Option<Consent>,
    kept: Option<String>,
}

impl Passed {
    /// Whether the snapshot and the record that go with the pass say all that there is to say about `case`.
    pub fn is_enough_for(&self, case: &Case, consent: Option<&Consent>) -> bool {
        let is_kept = case.losses().is_empty()
            || case.obstacle.is_some()
            || self.admission.snapshot.as_deref().and_then(|id| store::get(case.caller, id)).is_some();
        is_kept
            && consent.is_none_or(|consent| consent.authority == self.admission.authority)
            && self.kept == Some(lost_content(&case.parts))
    }
}

/// A digest of the files, staged versions and commits that `parts` lose, whatever the rules that say so.
fn lost_content(parts: &[Part]) -> String {
    let mut lost = BTreeSet::new();
    for finding in parts.iter().flat_map(|part| &part.findings).filter(|finding| !finding.loss.is_empty()) {
        lost.extend(finding.loss.essential().map(|file| format!("{file:?}")));
        lost.extend(finding.loss.repos.iter().flat_map(|repo| &repo.tips).map(|tip| tip.id.clone()));
        lost.extend(finding.bound.iter().cloned());
    }
    lost.iter().fold(&mut Fingerprint::default(), |print, item| print.add(item)).finish()
}

fn digest(words: &[Arg]) -> String {
    words.iter().fold(&mut Fingerprint::default(), |print, word| print.add(word.bytes())).finish()
}

fn population(part: &Part) -> String {
    let mut print = Fingerprint::default();
    // The hook's question has protected the files since it showed them.
    let is_shown = |finding: &&Rc<Finding>| !finding.loss.is_empty() && finding.rule.id != Id::RefusalHolds.rule().id;
    part.findings.iter().filter(is_shown).for_each(|finding| finding.bind(&mut print));
    print.finish()
}

/// The start of the names of all that a hook leaves for `session`.
pub fn prefix(session: &str) -> String {
    short_hash(session) + "-"
}

/// Leaves one pass for each part that is stopped or loses something, and is yet to meet a shim.
pub fn leave(case: &Case, admission: &Admission, asker: &Asker) {
    let is_stopped = |part: &Part| case.verdict_of(part) > Verdict::Allow;
    let parts = case.parts.iter().enumerate().filter(|(_, part)| is_stopped(part) || part.losses().next().is_some());
    for (index, part) in parts.take(1024) {
        let (holder, name) = match (case.subject, asker) {
            (Subject::Line { text, .. }, Asker::Hook { session, .. }) => (
                Holder::Line {
                    digest: short_hash(text.bytes().trim_ascii()),
                    is_last: case.parts[index + 1..].iter().all(|later| later.is_nested),
                },
                prefix(session),
            ),
            (Subject::Call { .. }, _) if part.is_nested => {
                (Holder::Process(case.caller.pid), prefix(&case.caller.pid.to_string()))
            }
            _ => continue,
        };
        // The shim sees the call that runs this one, where that is git or kubectl.
        let outer = case.parts[..index].iter().rfind(|outer| !outer.is_nested).filter(|outer| {
            part.is_nested && matches!(holder, Holder::Line { .. }) && builtin::CORE.contains(&outer.call.program())
        });
        let call = outer.map_or(&part.call, |outer| &outer.call);
        let is_fed = call.context.swept || (part.is_nested && call.context.substituted != crate::call::Input::Nothing);
        let words = if is_fed { vec![Arg::from(call.program()), Arg::unknown()] } else { call.words() };
        let is_exact = words.iter().all(|word| word.known().is_some());
        let is_first = is_exact
            && outer.is_none()
            && case.parts[..index].iter().all(|earlier| earlier.is_guarded && !earlier.changes);
        // Where an earlier part may have moved HEAD or changed the index, the snapshot no longer makes the undo exact.
        let is_stale = part.losses().any(|loss| !loss.repos.is_empty())
            && case.parts[..index].iter().any(|earlier| earlier.changes && earlier.call.program() == "git")
            && outer.is_none();
        let authority = if is_stopped(part) { admission.authority.clone() } else { Authority::Rule };
        let pass = Pass {
            holder,
            words: if is_exact {
                Words::Exactly(digest(&words))
            } else {
                Words::Like(words.iter().map(|word| word.bytes().into()).collect())
            },
            dir: call.context.cwd.as_deref().map(|dir| paths::physical(dir).into()),
            population: is_first.then(|| population(part)),
            repeats: is_fed,
            until: Time::after(LASTS),
            admission: Admission { authority, ..admission.clone() },
            kept: (!is_stale && (is_exact || part.losses().next().is_some()))
                .then(|| lost_content(std::slice::from_ref(part))),
        };
        let name = format!("{name}{index}{}", pass.words.suffix());
        let _ = case.caller.state.folder(FOLDER).and_then(|folder| state::save(&folder.join(name), &pass));
    }
}

/// The agent or subagent `session` has moved on, so whatever its user answered has been acted on.
///
/// A pass first only runs out, so that a shim that is still to come can tell which of the hook's calls it refuses.
pub fn void(caller: &Caller, session: &str) {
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

impl Holder {
    /// The process that stands for the holder among our ancestors, if we run under it.
    fn find(&self, caller: &Caller) -> Option<u32> {
        match self {
            Self::Process(pid) => caller.ancestors().map(|process| process.pid).find(|ancestor| ancestor == pid),
            Self::Line { digest, is_last } => {
                let is_line = |text: &str| short_hash(text.trim_ascii()) == *digest;
                // An agent may wrap the line in a text of its own, as in `source x && eval 'LINE'`.
                let holds = |text: Arg| {
                    is_line(&text.text())
                        || shell_words::split(&text.text()).is_ok_and(|words| words.iter().any(|word| is_line(word)))
                };
                let shell = caller.ancestors().filter(|process| ancestry::line(process).is_some_and(holds)).last();
                shell
                    .map(|shell| shell.pid)
                    .or_else(|| (*is_last && !Ancestry::find(caller).has_shell).then_some(caller.parent))
            }
        }
    }
}

impl Pass {
    /// Whether it was left for `call`, whatever has changed since.
    fn is_for(&self, call: &Call, case: &Case) -> bool {
        let same_words = match &self.words {
            Words::Exactly(wanted) => *wanted == digest(&call.words()),
            Words::Like(words) => {
                fills(&words.iter().map(|word| Arg::from(word.path())).collect::<Vec<_>>(), &call.words())
            }
        };
        same_words
            && self.dir.as_ref().is_none_or(|dir| dir.path() == case.dir())
            && self.holder.find(case.caller).is_some()
    }

    /// Whether what was shown when it was left is still true of `case`.
    fn still_counts(&self, case: &Case) -> bool {
        let has_same_files = match &self.population {
            Some(shown) => case.parts.first().is_some_and(|part| *shown == population(part)),
            None => true,
        };
        has_same_files && !self.until.is_past() && (!self.admission.expects_undo || case.obstacle.is_none())
    }
}

/// The passes that were left for a shim's call, each with its path.
fn left_for(case: &Case) -> Vec<(PathBuf, Pass)> {
    let Subject::Call { call, .. } = case.subject else { return Vec::new() };
    let paths = case.caller.state.files(FOLDER).unwrap_or_default();
    if paths.is_empty() {
        return Vec::new();
    }
    let suffixes = [Words::Exactly(digest(&call.words())).suffix(), Words::Like(Vec::new()).suffix()];
    let mut passes = Vec::new();
    for path in paths {
        if suffixes.iter().any(|suffix| path.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes()))
            && let Some(pass) = state::load::<Pass>(&path)
            && pass.is_for(call, case)
        {
            passes.push((path, pass));
        }
    }
    passes
}

/// The names of the hook's calls whose line has led to this call of a shim.
pub fn hook_calls_behind(case: &Case) -> Vec<String> {
    left_for(case).into_iter().filter_map(|(_, pass)| pass.admission.call).collect()
}

/// Uses up the pass for a shim's call, if there is one. It takes one with a yes only if it needs that.
pub fn take(case: &Case) -> Option<Passed> {
    let mut passes = left_for(case);
    passes.retain(|(_, pass)| pass.still_counts(case));
    passes.sort_by_key(|(_, pass)| (pass.admission.authority == Authority::Rule) == (case.verdict() == Verdict::Ask));
    let (path, mut pass) = passes.into_iter().find(|(path, _)| fs::remove_file(path).is_ok())?;
    // A loop, xargs or find makes many calls of one that was shown. They pass while this run of the line lasts.
    if let (Words::Like(_), Some(pid)) =
        (&pass.words, pass.holder.find(case.caller).filter(|_| pass.repeats || Ancestry::find(case.caller).has_shell))
    {
        pass.holder = Holder::Process(pid);
        let _ = state::save(&path, &pass);
    }
    let Admission { authority, expects_undo, .. } = pass.admission.clone();
    let consent = (authority != Authority::Rule).then(|| Consent::new(case, authority, expects_undo));
    Some(Passed { admission: pass.admission, consent, kept: pass.kept })
}
