//! `askfirst journal`.

use std::io::Write;

use super::args::Journal;
use super::{Outcome, print_json, print_table};
use crate::approval::request;
use crate::journal::summary::Summary;
use crate::journal::{self, Authority, Record};
use crate::policy::name_of;
use crate::state;
use crate::text::{count, escape, matches, shorten};

pub fn journal(options: &Journal) -> Outcome {
    let (records, damaged) = journal::read(|record| {
        options.since.is_none_or(|since| record.time >= since)
            && options.until.is_none_or(|until| record.time <= until)
            && (options.verdict.is_empty() || options.verdict.contains(&record.verdict))
            && options
                .rule
                .as_ref()
                .is_none_or(|rule| record.preview.iter().any(|preview| matches(rule, &preview.rule)))
    })?;
    if damaged > 0 {
        eprintln!("askfirst: skipped {} in the journal", count(damaged, "damaged line"));
    }
    match (options.summary, options.format.json) {
        (true, true) => return print_json(&Summary::of(&records)),
        (false, true) => records.iter().try_for_each(|record| std::io::stdout().write_all(&state::encode(record)))?,
        _ if records.is_empty() => println!("Nothing is recorded."),
        (true, false) => summary(&records),
        (false, false) => {
            print_table(["TIME (UTC)", "EVENT", "VERDICT", "RULE", "COMMAND"], records.iter().map(row).collect())
        }
    }
    Ok(0)
}

fn row(record: &Record) -> [String; 5] {
    let note = match (&record.authority, &record.detail) {
        (Some(Authority::Approval { id, by }), _) => format!("  (approval {id} by {by})"),
        (Some(Authority::Grant { id, by }), _) => format!("  (grant {id} by {by})"),
        (_, Some(detail)) if record.event != journal::Event::Refusal || record.rule.is_none() => {
            format!("  ({detail})")
        }
        _ => String::new(),
    };
    let time = record.time.to_string().replace('T', " ").replace('Z', "");
    [
        time,
        name_of(&record.event),
        name_of(&record.verdict),
        record.rule.clone().unwrap_or("-".into()),
        shorten(&record.command, 100) + &note,
    ]
}

fn section(title: &str, lines: Vec<String>) {
    println!("\n{title}: {}", if lines.is_empty() { "nothing".into() } else { lines.len().to_string() });
    lines.iter().for_each(|line| println!("  {}", escape(line)));
}

fn summary(records: &[Record]) {
    let (summary, pending) = (Summary::of(records), request::pending().unwrap_or_default());
    let ends = records.first().zip(records.last());
    ends.iter()
        .for_each(|(first, last)| println!("{} from {} to {}", count(records.len(), "record"), first.time, last.time));
    crate::approval::hold::all().for_each(|(_, hold)| println!("On hold since {}: {}", hold.time, escape(&hold.cause)));
    let stopped = summary.stopped.iter().map(|call| {
        format!("{}x {}  [{}]", call.times, shorten(&call.command, 100), call.rule.as_deref().unwrap_or("no rule"))
    });
    section("Stopped", stopped.collect());
    let taken = summary.snapshotted.iter().map(|taken| {
        format!(
            "{}  {}{}",
            taken.snapshot,
            shorten(&taken.command, 100),
            if taken.restored { "  (restored)" } else { "" }
        )
    });
    section("Snapshotted", taken.collect());
    let undone = summary.stopped.iter().filter(|call| call.left_undone).map(|call| {
        let open = call.request.as_ref().filter(|id| pending.iter().any(|filed| filed.request.id == **id));
        format!(
            "{}  in {}  ({})",
            shorten(&call.command, 100),
            call.dir,
            open.map_or(name_of(&call.verdict), |id| format!("askfirst approve {id}"))
        )
    });
    section("Left undone", undone.collect());
    if !summary.always_approved.is_empty() {
        let rules = summary.always_approved.iter().map(|rule| format!("{}  approved {} times", rule.rule, rule.times));
        section("Approved every time, so candidates to retire", rules.collect());
    }
}
