//! `askfirst audit`.

use std::collections::BTreeSet;

use clap::ValueEnum;
use serde_json::json;

use super::args::Audit;
use super::{Outcome, print_json};
use crate::agents::Agent;
use crate::agents::audit::{self, Row, Status};
use crate::caller::Caller;
use crate::facts::policy_files;
use crate::failure::Failure;
use crate::policy::names;
use crate::policy::rule::{Class, programs};
use crate::sys::process::read_input;
use crate::text::{name_of, redact};

const OPEN: u8 = 2;

/// The examples of every rule that stops a command by itself, here and now.
fn examples(caller: &Caller) -> Result<Vec<String>, Failure> {
    let policy_files = policy_files::here(caller);
    let policy = policy_files.policy()?;
    let mut seen = BTreeSet::new();
    let rules = policy.all_rules().filter(|(_, rule)| !crate::text::listed(names::RULES_NOT_AUDITED, &rule.id));
    let stopped = rules.flat_map(|(layer, rule)| {
        rule.examples.matches.iter().filter(move |example| {
            crate::judge::class::of_rule(policy, rule, layer, programs(example).next().unwrap_or_default()).0
                > Class::Auto
        })
    });
    Ok(stopped.filter(|example| seen.insert(*example)).cloned().collect())
}

pub fn audit(caller: &Caller, options: &Audit) -> Outcome {
    let commands = match &options.commands {
        Some(file) => {
            let text = crate::text::decode(&read_input(file).map_err(|error| Failure::unreadable(file, &error))?);
            text.lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(String::from)
                .collect()
        }
        None => examples(caller)?,
    };
    if commands.is_empty() {
        return Err("there are no commands to check".into());
    }
    let found = || {
        Agent::value_variants()
            .iter()
            .copied()
            .filter(|agent| !audit::files(caller, *agent).is_empty())
            .collect::<Vec<_>>()
    };
    let agents = Some(options.agent.map_or_else(found, |agent| vec![agent]))
        .filter(|agents| !agents.is_empty())
        .unwrap_or(vec![Agent::Claude]);
    let mut rows: Vec<Row> = Vec::new();
    for agent in &agents {
        rows.extend(audit::audit(caller, *agent, &commands, options.commands.is_none())?);
    }
    let open: Vec<&Row> = rows.iter().filter(|row| row.status != Status::Gated).collect();
    if options.suggest {
        let rules: BTreeSet<String> = open
            .iter()
            .filter(|row| row.agent == Agent::Claude)
            .flat_map(|row| audit::suggested_rules(caller, &row.command))
            .collect();
        println!("{:#}", json!({ "permissions": { "ask": rules } }));
        agents
            .iter()
            .filter(|agent| open.iter().any(|row| row.agent == **agent))
            .for_each(|agent| eprintln!("To have askfirst judge each line for {agent}: askfirst hook install {agent}"));
    } else if options.format.json {
        print_json(&json!({ "ok": open.is_empty(), "commands": rows }))?;
    } else {
        rows.iter().for_each(|row| {
            println!(
                "{:9}  {}\n           {}: {}",
                name_of(&row.status),
                redact(&row.command),
                row.agent,
                redact(&row.by)
            )
        });
        println!("{} of {} stand.", rows.len() - open.len(), crate::text::count(rows.len(), "gate"));
    }
    Ok(if open.is_empty() { 0 } else { OPEN })
}
