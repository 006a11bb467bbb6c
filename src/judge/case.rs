//! One thing that was put to the guard, judged: its verdict, its preview, and what a yes to it would be a yes to.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::finding::{Finding, Loss, Part, Preview};
use super::{Edit, Judge};
use crate::call::{Arg, Call, Context};
use crate::caller::Caller;
use crate::facts::places::Places;
use crate::facts::policy_files::Committed;
use crate::failure::{self, Failure};
use crate::policy::builtin::Id;
use crate::policy::files::PolicyFiles;
use crate::policy::rule::{Class, Reach};
use crate::shell::Script;
use crate::text::mask::mask;
use crate::text::units::Size;
use crate::text::{Fingerprint, escape, short_hash, shorten};

pub enum Subject {
    /// A shim's own call. `feeds_shell`: the line around it pipes its output into a shell.
    Call {
        call: Call,
        feeds_shell: bool,
    },
    Line {
        text: Arg,
        context: Context,
    },
    Edits {
        edits: Vec<Edit>,
        context: Context,
    },
}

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
pub enum Undo {
    Whole,
    /// For the local files and commits, but not for the rest.
    Partial,
    /// Nothing local is lost, so there is nothing to keep.
    None,
    /// A snapshot is needed and cannot be had, for this reason.
    Failed(String),
}

impl Undo {
    pub fn is_promised(&self) -> bool {
        matches!(self, Self::Whole | Self::Partial)
    }
}

pub struct Case<'a> {
    pub caller: &'a Caller,
    pub subject: &'a Subject,
    pub parts: Vec<Part>,
    /// The guard itself failed, so the parts are not all there.
    pub failure: Option<Failure>,
    /// Why no snapshot can be taken.
    pub obstacle: Option<String>,
    pub policy_files: Rc<PolicyFiles>,
    fingerprint: OnceCell<String>,
}

impl Subject {
    pub fn context(&self) -> &Context {
        match self {
            Self::Call { call, .. } => &call.context,
            Self::Line { context, .. } | Self::Edits { context, .. } => context,
        }
    }

    /// Tells this subject from any other that the same agent sends.
    pub fn digest(&self) -> String {
        match self {
            Self::Call { call, .. } => short_hash(call.rendered()),
            Self::Line { text, .. } => short_hash(text.bytes()),
            Self::Edits { edits, .. } => short_hash(format!("{edits:?}")),
        }
    }

    /// For people and records: masked, escaped, and cut to a length.
    pub fn redacted(&self) -> String {
        let text = match self {
            Self::Call { call, .. } => call.rendered(),
            Self::Line { text, .. } => text.display().trim().into(),
            Self::Edits { edits, .. } => {
                format!("edit {}", edits.iter().map(|edit| edit.path.display()).collect::<Vec<_>>().join(" "))
            }
        };
        shorten(&escape(&mask(&shorten(&text, 16_000))), 4000)
    }
}

impl<'a> Case<'a> {
    /// Reads the facts as they are now. `obstacle` is why an earlier try at a snapshot failed.
    pub fn judge(caller: &'a Caller, subject: &'a Subject, obstacle: Option<String>) -> Self {
        let mut judge = Judge::new(caller, matches!(subject, Subject::Call { .. }), obstacle.is_some());
        let outcome = failure::contain(|| match subject {
            Subject::Call { call, feeds_shell } => {
                judge.call(call).and_then(|()| if *feeds_shell { judge.download(call) } else { Ok(()) })
            }
            Subject::Line { text, context } => judge.line(&Script { text: text.bytes(), parameters: &[], context }),
            Subject::Edits { edits, context } => edits.iter().try_for_each(|edit| judge.edit(edit, context)),
        });
        let mut case = Self {
            subject,
            caller,
            policy_files: judge.policy_files(subject.context(), Committed::Never),
            parts: judge.parts,
            failure: caller.descriptors.as_ref().and_then(|descriptors| descriptors.failure()).or(outcome.err()),
            obstacle,
            fingerprint: OnceCell::new(),
        };
        let size = Loss::size(&case.losses());
        if size > 0 && size > case.policy_files.limits().snapshot_size.0 {
            case.obstacle = Some(format!(
                "{} is over the snapshot limit of {}",
                Size(size),
                case.policy_files.limits().snapshot_size
            ));
        }
        case
    }

    pub fn losses(&self) -> Vec<&Loss> {
        let mut losses: Vec<&Loss> = self.parts.iter().flat_map(Part::losses).collect();
        losses.sort_by_key(|loss| std::ptr::from_ref(*loss));
        losses.dedup_by_key(|loss| std::ptr::from_ref(*loss));
        losses
    }

    /// The class that `finding` has in this case.
    pub fn class(&self, finding: &Finding) -> Class {
        if self.obstacle.is_some() { super::class::without_snapshot(finding) } else { finding.class }
    }

    pub fn verdict_of(&self, part: &Part) -> Verdict {
        part.findings.iter().map(|finding| self.class(finding).into()).max().unwrap_or(Verdict::Allow)
    }

    pub fn verdict(&self) -> Verdict {
        let strictest = self.parts.iter().map(|part| self.verdict_of(part)).max().unwrap_or(Verdict::Allow);
        if self.failure.is_some() { Verdict::Deny } else { strictest }
    }

    pub fn stopped_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| self.verdict_of(part) > Verdict::Allow)
    }

    /// The findings that decide the verdict, each once. Where it runs, those that call for a snapshot.
    pub fn findings(&self) -> Vec<&Finding> {
        let (verdict, mut seen) = (self.verdict(), std::collections::HashSet::new());
        let all = self.parts.iter().flat_map(|part| &part.findings).filter(|finding| seen.insert(Rc::as_ptr(finding)));
        let decides = |finding: &&Finding| {
            Verdict::from(self.class(finding)) == verdict && (verdict > Verdict::Allow || !finding.loss.is_empty())
        };
        let mut findings: Vec<&Finding> = all.map(Rc::as_ref).filter(decides).collect();
        // Refusing a call protects its own files, and that must not make its next try another request.
        let is_repeat = |finding: &&Finding| finding.rule.id == Id::RefusalHolds.rule().id;
        if !findings.iter().all(is_repeat) {
            findings.retain(|finding| !is_repeat(finding));
        }
        findings
    }

    pub fn preview(&self, finding: &Finding, most: usize) -> Preview {
        Preview { class: self.class(finding), ..finding.preview(most) }
    }

    /// With at most `most` names in each.
    pub fn previews(&self, most: usize) -> Vec<Preview> {
        self.findings().into_iter().take(1000).map(|finding| self.preview(finding, most)).collect()
    }

    pub fn undo(&self) -> Undo {
        let is_covered = |part: &Part| {
            part.losses().next().is_some()
                && part.findings.iter().all(|finding| {
                    !finding.loss.is_partial
                        && (finding.rule.reach != Reach::Act || !finding.asks() || !finding.loss.is_empty())
                })
        };
        match &self.obstacle {
            _ if !self.stopped_parts().any(|part| part.losses().next().is_some())
                && self.verdict() > Verdict::Allow =>
            {
                Undo::None
            }
            _ if self.losses().is_empty() => Undo::None,
            Some(obstacle) => Undo::Failed(obstacle.clone()),
            None if self.stopped_parts().all(is_covered) => Undo::Whole,
            None => Undo::Partial,
        }
    }

    pub fn dir(&self) -> PathBuf {
        self.subject.context().cwd.as_deref().map(Into::into).unwrap_or_default()
    }

    pub fn workspace(&self) -> PathBuf {
        // `cd` and `git -C` lead to another.
        let acts_in = self.parts.iter().find(|part| !part.findings.is_empty()).and_then(|part| part.dir.as_deref());
        Places::new(self.caller, acts_in.or(self.subject.context().cwd.as_deref()))
            .workspace()
            .map_or_else(|| self.dir(), Into::into)
    }

    /// Starts a fingerprint with the call. A line of one command is the same call as a shim sees.
    fn bind_call(&self) -> Fingerprint {
        let mut print = Fingerprint::default();
        match (self.subject, self.parts.first()) {
            (Subject::Call { call, .. }, _) => call.bind(&mut print),
            (Subject::Line { .. }, Some(only))
                if self.parts.len() == 1 && only.call.argv().iter().all(|word| word.known().is_some()) =>
            {
                only.call.bind(&mut print)
            }
            (Subject::Line { text, .. }, _) => {
                _ = print.add(text.bytes()).add(self.dir().as_os_str().as_encoded_bytes())
            }
            (Subject::Edits { edits, .. }, _) => edits.iter().for_each(|edit| _ = print.add(format!("{edit:?}"))),
        }
        print
    }

    /// The same for every try of one call with one input, whatever the files are like by then.
    pub fn key(&self) -> String {
        let mut print = self.bind_call();
        self.findings().iter().flat_map(|finding| &finding.inputs).for_each(|digest| _ = print.add(digest));
        print.finish()[..16].into()
    }

    /// Changes with anything that a person was shown, or that stands behind it.
    pub fn fingerprint(&self) -> String {
        let compute = || {
            let mut print = self.bind_call();
            self.findings().iter().for_each(|finding| finding.bind(&mut print));
            print.finish()
        };
        self.fingerprint.get_or_init(compute).clone()
    }

    /// What a standing approval covers: the calls that are stopped and their targets, but not today's files.
    pub fn standing(&self) -> String {
        let mut print = Fingerprint::default();
        let stopped: Vec<&Part> = self.stopped_parts().collect();
        for part in if stopped.is_empty() { self.parts.iter().take(1).collect() } else { stopped } {
            part.call.bind(&mut print);
            let targets = part.findings.iter().flat_map(|finding| [&finding.target, &finding.standing]);
            targets.filter(|target| !target.is_empty()).for_each(|target| _ = print.add(target));
        }
        print.finish()
    }
}
