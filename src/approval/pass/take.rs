//! Finds the pass that was left for a shim's call, and uses it up.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Admission, FOLDER, Owner, Pass, Words};
use super::{digest_of_findings, digest_of_lost, digest_of_path, digest_of_shown, digest_of_words};
use crate::approval::Consent;
use crate::call::{Arg, Call, fills};
use crate::caller::Caller;
use crate::facts::ancestry::{self, Ancestry};
use crate::history::find;
use crate::journal::Authority;
use crate::judge::case::{Case, Subject, Verdict};
use crate::judge::finding::{Finding, Loss};
use crate::state;
use crate::state::membership::Membership;
use crate::sys::proc::Mark;
use crate::text::short_hash;

/// A pass that a shim has taken.
pub struct Taken {
    pub admission: Admission,
    /// The yes that came with the pass, if there was one.
    pub consent: Option<Consent>,
    kept: Option<String>,
    is_for_files: bool,
}

impl Taken {
    /// Tells whether the snapshot and the record that go with the pass say all that there is to say about `case`.
    pub fn is_enough_for(&self, case: &Case, consent: Option<&Consent>) -> bool {
        let needs_snapshot = !case.losses().is_empty() && case.obstacle.is_none();
        if needs_snapshot && self.admission.snapshot.as_ref().and_then(find::snapshot_at).is_none() {
            return false;
        }
        if consent.is_some_and(|consent| consent.authority != self.admission.authority) {
            return false;
        }
        self.is_for_files || self.kept == Some(digest_of_lost(&case.parts))
    }
}

/// Uses up the pass for a shim's call, if there is one.
pub fn take(case: &Case) -> Option<Taken> {
    let mut candidates = left_for(case);
    candidates.retain(|candidate| candidate.pass.still_counts(case));
    // A call that needs a yes prefers a pass with one. Any other call leaves those to the calls that need them.
    candidates.sort_by_key(|StoredPass { pass, .. }| {
        (pass.has_yes() != (case.verdict() == Verdict::Ask), matches!(pass.words, Words::Losing(_)))
    });
    let StoredPass { path, mut pass } = candidates.into_iter().find(|candidate| candidate.use_up(case.caller))?;

    // A loop, xargs or find makes many calls of one that was shown. They pass while this run of the line lasts.
    if matches!(pass.words, Words::Like(_))
        && let Some(pid) = pass.owner.find_among_ancestors(case.caller)
        && (pass.repeats || Ancestry::find(case.caller).has_shell)
        && let (Some(mark), Some(name), Ok(folder)) =
            (Mark::of(pid), path.file_name(), case.caller.state.folder(FOLDER))
    {
        pass.owner = Owner::Process(mark);
        let _ = state::save(&folder.join(name), &pass);
    }

    let mut consent = None;
    if pass.has_yes() {
        consent = Some(Consent::new(case, pass.admission.authority.clone(), pass.admission.expects_undo));
    }
    let is_for_files = matches!(pass.words, Words::Losing(_));
    Some(Taken { admission: pass.admission, consent, kept: pass.kept, is_for_files })
}

/// Whether any pass names the file at `path`. A yes that comes by it says nothing about other files.
#[cfg(target_os = "linux")]
pub fn is_left_for_file(caller: &Caller, path: &Path) -> bool {
    let mut passes = caller.state.load_all::<Pass>(FOLDER).into_iter().flatten();
    passes.any(|(_, pass)| {
        !pass.until.is_past() && matches!(pass.words, Words::Losing(paths) if paths.contains(&digest_of_path(path)))
    })
}

/// Whether a yes was left for this call, and was given for other files than it would lose by now.
pub fn has_outdated_yes(case: &Case) -> bool {
    let is_outdated = |pass: &Pass| pass.has_yes() && !pass.until.is_past() && !pass.has_same_files(case);
    left_for(case).iter().any(|found| is_outdated(&found.pass))
}

/// Returns the names of the hook's calls whose line has led to this call of a shim.
pub fn hook_calls_behind(case: &Case) -> Vec<String> {
    left_for(case).into_iter().filter_map(|found| found.pass.admission.hook_call).collect()
}

/// Returns the run in which a hook has let through the line that has led to this call of a shim.
pub fn membership_behind(case: &Case) -> Option<Membership> {
    left_for(case).into_iter().find_map(|found| found.pass.admission.membership)
}

/// A pass, and the file that it was read from.
struct StoredPass {
    path: PathBuf,
    pass: Pass,
}

impl StoredPass {
    /// Tells whether the pass is the caller's. Of several that try, only one gets a pass for a call.
    fn use_up(&self, caller: &Caller) -> bool {
        if matches!(self.pass.words, Words::Losing(_)) {
            return true;
        }
        match fs::remove_file(&self.path) {
            Ok(()) => true,
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            // In a sandbox the hook's folder is read-only, so the use is noted where we can write.
            Err(_) => {
                let name = short_hash([self.path.as_os_str().as_encoded_bytes(), &state::encode(&self.pass)].concat());
                caller
                    .state
                    .folder(FOLDER)
                    .is_ok_and(|folder| fs::File::create_new(folder.join(name + ".used")).is_ok())
            }
        }
    }
}

/// The passes that were left for a shim's call, whether or not they still count.
fn left_for(case: &Case) -> Vec<StoredPass> {
    let (Subject::Call { call, .. } | Subject::Touch { call, .. }) = case.subject else { return Vec::new() };
    let paths = case.caller.state.files(FOLDER).unwrap_or_default();
    if paths.is_empty() {
        return Vec::new();
    }
    let kinds =
        [Words::Exactly(digest_of_words(&call.words())), Words::Like(Vec::new()), Words::Losing(BTreeSet::new())];
    let suffixes = kinds.map(|words| words.suffix());
    let mut found = Vec::new();
    for path in paths {
        if suffixes.iter().any(|suffix| path.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes()))
            && let Some(pass) = state::load::<Pass>(&path)
        {
            if pass.is_for(call, case) {
                found.push(StoredPass { path, pass });
            } else if matches!(&pass.owner, Owner::Process(mark) if mark.id_here().is_none()) {
                // Most programs are no wrappers, and end without using their pass.
                let _ = fs::remove_file(path);
            }
        }
    }
    found
}

impl Pass {
    fn has_yes(&self) -> bool {
        self.admission.authority != Authority::Rule
    }

    /// Whether it was left for `call`, whatever has changed since.
    fn is_for(&self, call: &Call, case: &Case) -> bool {
        let has_same_words = match &self.words {
            Words::Losing(paths) => return self.lets_lose(paths, call, case),
            _ if matches!(case.subject, Subject::Touch { .. }) => false,
            Words::Exactly(digest) => *digest == digest_of_words(&call.words()),
            Words::Like(words) => {
                let pattern: Vec<Arg> = words.iter().map(|word| Arg::from(word.path())).collect();
                fills(&pattern, &call.words())
            }
            Words::Wrapped { words, findings } => {
                *words == digest_of_words(&call.words())
                    || *findings == digest_of_findings(call.program(), case.findings())
            }
            Words::Meaning(findings) => *findings == digest_of_findings(call.program(), case.findings()),
        };
        has_same_words
            && self.dir.as_ref().is_none_or(|dir| dir.path() == case.dir())
            && self.owner.find_among_ancestors(case.caller).is_some()
    }

    /// Whether `case` loses only files among `paths`, on behalf of the owner.
    fn lets_lose(&self, paths: &BTreeSet<String>, call: &Call, case: &Case) -> bool {
        let is_listed = |path: &Path| paths.contains(&digest_of_path(path));
        let is_covered = |finding: &&Finding| {
            let Loss { files, repos, .. } = &finding.loss;
            !files.is_empty() && repos.is_empty() && finding.loss.essential().all(|file| is_listed(&file.path))
        };
        match (case.subject, &self.owner) {
            // The seal knows the words of the command that the process belongs to, even if its shell is gone.
            (Subject::Touch { touch, .. }, Owner::Line { digest, .. }) => {
                is_listed(&touch.path) && call.args().iter().any(|word| contains_line(&word.text(), digest))
            }
            (Subject::Touch { touch, .. }, owner) => {
                is_listed(&touch.path) && owner.find_among_ancestors(case.caller).is_some()
            }
            (_, Owner::Process(_) | Owner::Server(_)) => {
                let findings = case.findings();
                !findings.is_empty()
                    && findings.iter().all(is_covered)
                    && self.owner.find_among_ancestors(case.caller).is_some()
            }
            _ => false,
        }
    }

    /// Whether what was shown when it was left is still true of `case`.
    fn has_same_files(&self, case: &Case) -> bool {
        let is_shown = |shown: &String| case.parts.first().is_some_and(|part| *shown == digest_of_shown(part));
        self.shown.as_ref().is_none_or(is_shown)
    }

    fn still_counts(&self, case: &Case) -> bool {
        let has_lost_its_undo = self.admission.expects_undo && case.obstacle.is_some();
        let has_agent_quit = self.asked_in.as_ref().is_some_and(Mark::has_ended);
        self.has_same_files(case) && !self.until.is_past() && !has_agent_quit && !has_lost_its_undo
    }
}

impl Owner {
    /// The id of the ancestor of `caller` that is this owner, or that stands in for it.
    fn find_among_ancestors(&self, caller: &Caller) -> Option<u32> {
        match self {
            // A wrapper, or a launcher such as uv, may replace itself with the program that it starts.
            Self::Process(mark) => {
                mark.id_here().filter(|pid| *pid == caller.pid || caller.ancestors().any(|process| process.pid == *pid))
            }
            Self::Agent(marks) => {
                marks.iter().filter_map(Mark::id_here).find(|pid| [caller.pid, caller.parent].contains(pid))
            }
            Self::Server(marks) => {
                let pids = Vec::from_iter(marks.iter().filter_map(Mark::id_here));
                caller.ancestors().map(|process| process.pid).find(|pid| pids.contains(pid))
            }
            Self::Line { digest, is_last } => {
                let shells = caller
                    .ancestors()
                    .filter(|process| ancestry::line(process).is_some_and(|text| contains_line(&text.text(), digest)));
                if let Some(outermost) = shells.last() {
                    return Some(outermost.pid);
                }
                let has_replaced_shell = *is_last && !Ancestry::find(caller).has_shell;
                if has_replaced_shell { Some(caller.parent) } else { None }
            }
        }
    }
}

/// Whether `text` is the line with this digest, or has it as one word, as in `source x && eval 'LINE'`.
fn contains_line(text: &str, digest: &str) -> bool {
    let is_line = |text: &str| short_hash(text.trim_ascii()) == digest;
    is_line(text) || shell_words::split(text).is_ok_and(|words| words.iter().any(|word| is_line(word)))
}
