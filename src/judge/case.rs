//! One subject after it has been judged: its verdict, its previews, and whether it could be undone.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::calls::Judge;
use super::finding::{Finding, Loss, Part, Preview};
pub use super::subject::Subject;
use super::{class, fingerprints};
use crate::caller::Caller;
use crate::facts::{Committed, Effort, Facts, Machine};
use crate::failure::{self, Failure, Result};
use crate::policy::builtin::Id;
use crate::policy::files::PolicyFiles;
use crate::policy::rule::{Class, Reach};
use crate::shell::Script;
use crate::text::units::Size;

/// At most this many findings are shown or recorded.
const MOST_PREVIEWS: usize = 1000;

/// What may become of a call or a line. They are in order, from the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

impl From<Class> for Verdict {
    fn from(class: Class) -> Self {
        match class {
            Class::Auto => Self::Allow,
            Class::ConfirmOnce | Class::ConfirmEach => Self::Ask,
            Class::Deny => Self::Deny,
        }
    }
}

/// Whether there would be a way back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UndoPromise {
    Whole,
    /// For the local files and commits, but not for the rest.
    Partial,
    /// Nothing local is lost, so there is nothing to keep.
    None,
    /// A snapshot is needed and cannot be had, for this reason.
    Failed(String),
}

impl UndoPromise {
    /// Whether the person is told that a snapshot will be taken.
    pub fn is_promised(&self) -> bool {
        matches!(self, Self::Whole | Self::Partial)
    }
}

/// A subject, and all that the judge found about it.
pub struct Case<'a> {
    pub caller: &'a Caller,
    pub subject: &'a Subject,
    /// One for each call, in the order in which they would run.
    pub parts: Vec<Part>,
    /// The guard itself failed, so the parts are not all there.
    pub failure: Option<Failure>,
    /// It runs code that we cannot read, which may change any file.
    pub runs_unread_code: bool,
    /// Why no snapshot can be taken.
    pub obstacle: Option<String>,
    /// The policy files of the subject's directory.
    pub policy_files: Rc<PolicyFiles>,
    pub(super) facts: Box<dyn Facts + 'a>,
    fingerprint: OnceCell<String>,
    act: OnceCell<String>,
}

impl<'a> Case<'a> {
    /// Judges `subject` on the machine as it is now. `obstacle` is why an earlier try at a snapshot failed.
    pub fn judge(caller: &'a Caller, subject: &'a Subject, obstacle: Option<String>) -> Self {
        let facts = Box::new(Machine::new(caller));
        let mut judge = Judge::new(&*facts, if obstacle.is_some() { Effort::Thorough } else { Effort::Quick });
        let outcome = failure::contain(|| judge_subject(&mut judge, subject));
        let runs_unread_code = judge.runs_unread_code();
        let parts = judge.into_parts();
        let input_failure = caller.descriptors.as_ref().and_then(|descriptors| descriptors.failure());
        let mut case = Self {
            caller,
            subject,
            parts,
            failure: input_failure.or(outcome.err()),
            runs_unread_code,
            obstacle,
            policy_files: facts.policy_files(subject.context().cwd.as_deref(), Committed::Never),
            facts,
            fingerprint: OnceCell::new(),
            act: OnceCell::new(),
        };
        if let Some(obstacle) = case.over_snapshot_limit() {
            case.obstacle = Some(obstacle);
        }
        case
    }

    /// Says so if what is lost would not fit into a snapshot.
    fn over_snapshot_limit(&self) -> Option<String> {
        let size = self.facts.snapshot_size(&Loss::essential_files(&self.losses()));
        // Most calls lose nothing, and need not pay for parsing the policy.
        if size == 0 {
            return None;
        }
        let limit = self.policy_files.limits().snapshot_size;
        if size > limit.0 { Some(format!("{} is over the snapshot limit of {limit}", Size(size))) } else { None }
    }

    /// All that a snapshot should contain. A call that the line makes several times counts once.
    pub fn losses(&self) -> Vec<&Loss> {
        let mut seen = HashSet::new();
        self.parts.iter().flat_map(Part::losses).filter(|loss| seen.insert(std::ptr::from_ref(*loss))).collect()
    }

    /// Whether nothing that it does can change anything.
    pub fn only_reads(&self) -> bool {
        !self.runs_unread_code && self.failure.is_none() && self.parts.iter().all(|part| !part.changes)
    }

    /// Whether it may change something elsewhere that no rule stops, so that only a record will tell of it.
    pub fn acts_unseen(&self) -> bool {
        matches!(self.subject, Subject::Invocation(_))
            && self.parts.first().is_some_and(|part| !part.findings.is_empty())
    }

    /// The class that `finding` has in this case.
    pub fn class(&self, finding: &Finding) -> Class {
        if self.obstacle.is_some() { class::without_snapshot(finding) } else { finding.class }
    }

    /// The verdict that `part` would get by itself.
    pub fn verdict_of(&self, part: &Part) -> Verdict {
        part.findings.iter().map(|finding| self.class(finding).into()).max().unwrap_or(Verdict::Allow)
    }

    /// The strictest verdict among the parts. If the guard itself failed, it is to deny.
    pub fn verdict(&self) -> Verdict {
        if self.failure.is_some() {
            return Verdict::Deny;
        }
        self.parts.iter().map(|part| self.verdict_of(part)).max().unwrap_or(Verdict::Allow)
    }

    /// The parts that would not run unasked.
    pub fn stopped_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| self.verdict_of(part) > Verdict::Allow)
    }

    /// The findings that decide the verdict, each once. Where the subject runs, those that call for a snapshot.
    pub fn findings(&self) -> Vec<&Finding> {
        let verdict = self.verdict();
        let mut seen = HashSet::new();
        let mut findings: Vec<&Finding> = Vec::new();
        for finding in self.parts.iter().flat_map(|part| &part.findings) {
            let decides = Verdict::from(self.class(finding)) == verdict;
            let is_worth_telling = verdict > Verdict::Allow || !finding.loss.is_empty();
            if decides && is_worth_telling && seen.insert(Rc::as_ptr(finding)) {
                findings.push(finding);
            }
        }
        // Refusing a call protects its own files, and that must not make its next try another request.
        let is_by_refusal = |finding: &&Finding| finding.rule.id == Id::RefusalHolds.rule().id;
        if !findings.iter().all(is_by_refusal) {
            findings.retain(|finding| !is_by_refusal(finding));
        }
        findings
    }

    /// How `finding` is shown in this case, with at most `most_names` names.
    pub fn preview(&self, finding: &Finding, most_names: usize) -> Preview {
        Preview { class: self.class(finding), ..Preview::of(finding, most_names) }
    }

    /// How the findings that decide the verdict are shown, with at most `most_names` names in each.
    pub fn previews(&self, most_names: usize) -> Vec<Preview> {
        self.findings().into_iter().take(MOST_PREVIEWS).map(|finding| self.preview(finding, most_names)).collect()
    }

    /// How much of what the subject does a snapshot would take back. Where it is stopped, the stopped parts count.
    pub fn undo(&self) -> UndoPromise {
        let loses_something_local = if self.verdict() == Verdict::Allow {
            self.parts.iter().any(Part::has_loss)
        } else {
            self.stopped_parts().any(Part::has_loss)
        };
        if !loses_something_local {
            return UndoPromise::None;
        }
        if let Some(obstacle) = &self.obstacle {
            return UndoPromise::Failed(obstacle.clone());
        }
        if self.stopped_parts().all(can_be_undone_whole) { UndoPromise::Whole } else { UndoPromise::Partial }
    }

    /// The directory that the subject starts in. It is empty if that is not known.
    pub fn dir(&self) -> PathBuf {
        self.subject.context().cwd.as_deref().map(PathBuf::from).unwrap_or_default()
    }

    /// The workspace of the first call that has a finding. After `cd` or `git -C`, that need not be the caller's.
    pub fn workspace(&self) -> PathBuf {
        let first_found = self.parts.iter().find(|part| !part.findings.is_empty());
        let acts_in = first_found.and_then(|part| part.dir.as_deref());
        self.facts.workspace(acts_in.or(self.subject.context().cwd.as_deref())).unwrap_or_else(|| self.dir())
    }

    /// Names a request. It is the same for every try of one call with one input, whatever the files are like by then.
    pub fn key(&self) -> String {
        fingerprints::of_request(self)
    }

    /// What an approval is bound to. It changes with anything that the person was shown, or that stands behind that.
    pub fn fingerprint(&self) -> String {
        self.fingerprint.get_or_init(|| fingerprints::of_approval(self)).clone()
    }

    /// What an approval is bound to as well: the same things, by whichever line or spelling they are reached.
    pub fn act(&self) -> String {
        self.act.get_or_init(|| super::act::of(self)).clone()
    }

    /// What a grant is bound to: the calls that are stopped and where they land, but not today's files.
    pub fn covered_by_grant(&self) -> String {
        fingerprints::of_grant(self)
    }
}

fn judge_subject(judge: &mut Judge, subject: &Subject) -> Result<()> {
    match subject {
        Subject::Call { call, feeds_shell } => {
            judge.shim_call(call)?;
            if *feeds_shell { judge.download_to_shell(call) } else { Ok(()) }
        }
        Subject::Touch { call, touch } => judge.touch(call, touch),
        Subject::Connection { call, connection } => judge.connection(call, connection),
        Subject::Line { text, context } => judge.line(&Script { text: text.bytes(), parameters: &[], context }),
        Subject::Edits { edits, context } => edits.iter().try_for_each(|edit| judge.edit(edit, context)),
        Subject::Invocation(invocation) => judge.invocation(invocation),
    }
}

/// Whether a snapshot makes up for every harm that `part` is stopped for.
fn can_be_undone_whole(part: &Part) -> bool {
    let is_beyond_snapshot = |finding: &Rc<Finding>| {
        let harms_elsewhere = finding.rule.reach == Reach::Act && finding.stops() && finding.loss.is_empty();
        harms_elsewhere || finding.loss.is_partial
    };
    part.has_loss() && !part.findings.iter().any(is_beyond_snapshot)
}
