//! Carries one yes on to the shims that the same command meets next, so that a person is asked only once.

use std::fs;

use serde::{Deserialize, Serialize};

use super::{Asker, Consent};
use crate::call::{Arg, Call, fills};
use crate::case::{Case, Subject};
use crate::facts::caller::{self, Caller};
use crate::facts::places;
use crate::journal::Authority;
use crate::policy::finding::Part;
use crate::state;
use crate::sys::proc;
use crate::text::units::{Span, Time};
use crate::text::{Fingerprint, short_hash};
use crate::undo::manifest::Bytes;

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
    authority: Authority,
    expects_undo: bool,
}

fn digest(words: &[Arg]) -> String {
    words.iter().fold(&mut Fingerprint::default(), |print, word| print.add(word.bytes())).finish()
}

fn population(part: &Part) -> String {
    let mut print = Fingerprint::default();
    part.findings.iter().filter(|finding| !finding.loss.is_empty()).for_each(|finding| finding.bind(&mut print));
    print.finish()
}

fn prefix(session: &str) -> String {
    short_hash(session) + "-"
}

/// Leaves one pass for each stopped part that is yet to meet a shim.
pub fn leave(case: &Case, consent: &Consent, asker: &Asker) {
    for (index, part) in
        case.parts.iter().enumerate().filter(|(_, part)| case.verdict_of(part) > crate::case::Verdict::Allow).take(1024)
    {
        let (holder, name) = match (case.subject, asker) {
            (Subject::Line { text, .. }, Asker::Hook { session, .. }) => (
                Holder::Line {
                    digest: short_hash(text.bytes().trim_ascii()),
                    is_last: case.parts[index + 1..].iter().all(|later| later.is_nested),
                },
                prefix(session),
            ),
            (Subject::Call { .. }, _) if part.is_nested => {
                (Holder::Process(std::process::id()), prefix(&std::process::id().to_string()))
            }
            _ => continue,
        };
        // The shim sees the call that runs this one, where that is git or kubectl.
        let outer = case.parts[..index].iter().rfind(|outer| !outer.is_nested).filter(|outer| {
            part.is_nested
                && matches!(holder, Holder::Line { .. })
                && crate::tools::CORE.contains(&outer.call.program())
        });
        let call = outer.map_or(&part.call, |outer| &outer.call);
        let is_fed = call.context.swept || (part.is_nested && call.context.substituted != crate::call::Input::Nothing);
        let words = if is_fed { vec![Arg::from(call.program()), Arg::unknown()] } else { call.words() };
        let is_exact = words.iter().all(|word| word.known().is_some());
        let is_first = is_exact
            && outer.is_none()
            && case.parts[..index].iter().all(|earlier| earlier.is_guarded && !earlier.changes);
        let pass = Pass {
            holder,
            words: if is_exact {
                Words::Exactly(digest(&words))
            } else {
                Words::Like(words.iter().map(|word| word.bytes().into()).collect())
            },
            dir: call.context.cwd.as_deref().map(|dir| places::physical(dir).into()),
            population: is_first.then(|| population(part)),
            repeats: is_fed,
            until: Time::after(LASTS),
            authority: consent.authority.clone(),
            expects_undo: consent.expects_undo,
        };
        let _ = state::folder(FOLDER).and_then(|folder| state::save(&folder.join(format!("{name}{index}")), &pass));
    }
}

/// The agent has moved on, so whatever its user answered has been acted on.
pub fn void(session: &str) {
    state::remove_starting(FOLDER, &prefix(session));
}

impl Holder {
    /// The process that stands for the holder among our ancestors, if we run under it.
    fn find(&self) -> Option<u32> {
        match self {
            Self::Process(pid) => proc::ancestors().map(|process| process.pid).find(|ancestor| ancestor == pid),
            Self::Line { digest, is_last } => {
                let is_line = |text: &str| short_hash(text.trim_ascii()) == *digest;
                // An agent may wrap the line in a text of its own, as in `source x && eval 'LINE'`.
                let holds = |text: Arg| {
                    is_line(&text.text())
                        || shell_words::split(&text.text()).is_ok_and(|words| words.iter().any(|word| is_line(word)))
                };
                let shell = proc::ancestors().filter(|process| caller::line(process).is_some_and(holds)).last();
                shell
                    .map(|shell| shell.pid)
                    .or_else(|| (*is_last && !Caller::find().has_shell).then(std::os::unix::process::parent_id))
            }
        }
    }
}

impl Pass {
    fn covers(&self, call: &Call, case: &Case) -> bool {
        let same_words = match &self.words {
            Words::Exactly(wanted) => *wanted == digest(&call.words()),
            Words::Like(words) => {
                fills(&words.iter().map(|word| Arg::from(word.path())).collect::<Vec<_>>(), &call.words())
            }
        };
        same_words
            && !self.until.is_past()
            && self.dir.as_ref().is_none_or(|dir| dir.path() == case.dir())
            && self
                .population
                .as_ref()
                .is_none_or(|shown| case.parts.first().is_some_and(|part| *shown == population(part)))
            && (!self.expects_undo || case.obstacle.is_none())
            && self.holder.find().is_some()
    }
}

pub fn take(case: &Case) -> Option<Consent> {
    let Subject::Call { call, .. } = case.subject else { return None };
    let (path, mut pass) = state::load_all::<Pass>(FOLDER)
        .ok()?
        .find(|(path, pass)| pass.covers(call, case) && fs::remove_file(path).is_ok())?;
    // A loop, xargs or find makes many calls of one that was shown. They pass while this run of the line lasts.
    if let (Words::Like(_), Some(pid)) =
        (&pass.words, pass.holder.find().filter(|_| pass.repeats || Caller::find().has_shell))
    {
        pass.holder = Holder::Process(pid);
        let _ = state::save(&path, &pass);
    }
    Some(Consent::new(case, pass.authority, pass.expects_undo))
}
