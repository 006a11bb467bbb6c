//! The one path that every entrance takes: judge, ask, snapshot, record.

use crate::approval::{self, Asker, Consent, Stop, hold, pass};
use crate::case::{Case, Subject, Verdict};
use crate::cli::wording;
use crate::failure::{self, Result};
use crate::journal::{self, Authority, Event, Outcome, Record};
use crate::undo;

pub enum Decision {
    Run,
    /// With this message.
    Refuse(String),
    /// The agent is to ask its own user, with this message.
    LetAgentAsk(String),
}

pub fn admit(subject: &Subject, asker: &Asker) -> Decision {
    failure::contain(|| Ok(decide(subject, asker)))
        .unwrap_or_else(|failure| Decision::Refuse(wording::failed(&subject.shown(), &failure)))
}

fn decide(subject: &Subject, asker: &Asker) -> Decision {
    let (mut obstacle, mut given) = (None, None::<Consent>);
    // Every wait for a person, and a snapshot that fails, leads back here: the facts are read again.
    loop {
        let case = Case::judge(subject, obstacle.clone());
        let refuse = |stop| Decision::Refuse(approval::refuse(&case, stop, asker));
        if let Some(hold) = hold::over(&case) {
            return refuse(Stop::Held(hold));
        }
        let consent = match (case.verdict(), &case.failure) {
            (_, Some(failure)) => return refuse(Stop::Failed(failure.clone())),
            (Verdict::Deny, _) => return refuse(Stop::Denied),
            (Verdict::Allow, _) if case.losses().is_empty() => return Decision::Run,
            (Verdict::Allow, _) => None,
            (Verdict::Ask, _) => match given.take().filter(|consent| consent.covers(&case)) {
                Some(consent) => Some(consent),
                None => match approval::seek(&case, asker) {
                    Ok(consent) if consent.took_time => {
                        given = Some(consent);
                        continue;
                    }
                    Ok(consent) => Some(consent),
                    Err(stop) => return refuse(stop),
                },
            },
        };
        let snapshot = match snapshot(&case, consent.as_ref()) {
            Ok(id) => id,
            Err(failure) => {
                (obstacle, given) = (
                    Some(failure.to_string().replace("cannot write askfirst's state", "the snapshot failed")),
                    consent,
                );
                continue;
            }
        };
        return match record(&case, consent, snapshot, asker) {
            Ok(decision) => decision,
            Err(failure) => refuse(Stop::Failed(failure)),
        };
    }
}

fn snapshot(case: &Case, consent: Option<&Consent>) -> Result<Option<String>> {
    let losses = case.losses();
    let origin = || undo::Origin {
        command: case.subject.shown(),
        dir: case.dir(),
        workspace: case.workspace(),
        kind: undo::Kind::Before,
        // Whoever agreed to the loss was promised a way back. Syncing every small rm would cost too much.
        durability: if consent.is_some() { undo::Durability::PowerCut } else { undo::Durability::Kill },
        unconfirmed: false,
        own_work: false,
    };
    (case.obstacle.is_none() && !losses.is_empty())
        .then(|| undo::take(&losses, origin(), &case.layers.limits()))
        .transpose()
}

/// An act that cannot be recorded does not run.
fn record(case: &Case, consent: Option<Consent>, snapshot: Option<String>, asker: &Asker) -> Result<Decision> {
    let authority = consent.as_ref().map_or(Authority::Rule, |consent| consent.authority.clone());
    let agent_asks = authority == Authority::AgentPrompt && matches!(asker, Asker::Hook { .. });
    let (event, outcome) = match &snapshot {
        _ if agent_asks => (Event::Prompt, Outcome::Asked),
        Some(_) => (Event::Snapshot, Outcome::Ran),
        None => (Event::Run, Outcome::Ran),
    };
    journal::append(&Record { authority: Some(authority), snapshot, ..Record::of(case, event, outcome) })?;
    if let Some(consent) = consent {
        pass::leave(case, &consent, asker);
        if !agent_asks {
            approval::settle(&case.key());
        }
    }
    Ok(if agent_asks { Decision::LetAgentAsk(wording::question_for_agent(case)) } else { Decision::Run })
}
