//! The morning report: what was stopped, what was snapshotted, and what is left undone.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::{Event, Outcome, Record};

/// A rule is a candidate to retire only after this many approvals.
const LEAST_APPROVALS: usize = 5;

#[derive(Serialize)]
pub struct Stopped {
    pub command: String,
    pub dir: String,
    pub rule: Option<String>,
    pub times: usize,
    pub verdict: Outcome,
    pub request: Option<String>,
    /// It has not run since it was last stopped.
    pub left_undone: bool,
}

#[derive(Serialize)]
pub struct Snapshotted {
    pub snapshot: String,
    pub command: String,
    pub restored: bool,
}

#[derive(Serialize)]
pub struct AlwaysApproved {
    pub rule: String,
    pub times: usize,
}

#[derive(Serialize)]
pub struct Summary {
    pub stopped: Vec<Stopped>,
    pub snapshotted: Vec<Snapshotted>,
    pub always_approved: Vec<AlwaysApproved>,
}

impl Summary {
    pub fn of(records: &[Record]) -> Self {
        let (mut stopped, mut places) = (Vec::<Stopped>::new(), HashMap::new());
        let mut answers: BTreeMap<&str, Option<usize>> = BTreeMap::new();
        for record in records {
            let key = (&record.command, &record.dir);
            if record.event == Event::Refusal {
                let (command, dir, rule) = (record.command.clone(), record.dir.clone(), record.rule.clone());
                let index = *places.entry(key).or_insert(stopped.len());
                let times = stopped.get(index).map_or(1, |earlier| earlier.times + 1);
                let was_rejected = stopped.get(index).is_some_and(|earlier| earlier.verdict == Outcome::Rejected)
                    && record.request.is_none();
                let verdict = if was_rejected { Outcome::Rejected } else { record.verdict };
                let entry =
                    Stopped { command, dir, rule, times, verdict, request: record.request.clone(), left_undone: true };
                if index < stopped.len() { stopped[index] = entry } else { stopped.push(entry) }
            } else if let Some(&index) = places.get(&key) {
                stopped[index].left_undone &= record.verdict != Outcome::Ran;
                if record.event == Event::Answer {
                    stopped[index].verdict = record.verdict;
                }
            }
            let rules: HashSet<&str> = record
                .preview
                .iter()
                .filter(|_| record.event == Event::Answer)
                .map(|preview| preview.rule.as_str())
                .collect();
            for rule in rules {
                let count = answers.entry(rule).or_insert(Some(0));
                *count = count.filter(|_| record.verdict == Outcome::Approved).map(|count| count + 1);
            }
        }
        let restores =
            records.iter().filter(|record| record.event == Event::Restore && record.verdict == Outcome::Done);
        let restored: HashSet<&str> = restores.filter_map(|record| record.snapshot.as_deref()).collect();
        let snapshotted = records.iter().filter(|record| record.event != Event::Restore).filter_map(|record| {
            let snapshot = record.snapshot.clone()?;
            Some(Snapshotted { restored: restored.contains(&*snapshot), snapshot, command: record.command.clone() })
        });
        let always = answers.into_iter().filter_map(|(rule, times)| {
            Some(AlwaysApproved { rule: rule.into(), times: times.filter(|&times| times >= LEAST_APPROVALS)? })
        });
        Self { stopped, snapshotted: snapshotted.collect(), always_approved: always.collect() }
    }
}
