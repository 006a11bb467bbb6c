//! Judges a call by the rules that go by its words and flags: those in `rules/`, and those that a policy adds.

use std::sync::Arc;

use super::finding::Finding;
use super::scene::Scene;
use super::{cluster, databases, elsewhere, gates, removal};
use crate::call::Arg;
use crate::call::Call;
use crate::call::flags::Args;
use crate::failure::Result;
use crate::policy::files::PolicyFiles;
use crate::policy::rule::{Destroys, Rule, Target, Tool, names_program};
use crate::policy::{Layer, builtin, names};
use crate::text::mask::mask;
use crate::text::quote;
use crate::tools::pattern::Line;
use crate::tools::{Reading, declared, project_database};

/// Reports each rule that one of the commands in `reading` matches.
pub fn judge(scene: &mut Scene, call: &Call, reading: &Reading) -> Result<()> {
    let program = if call.program().starts_with("git-") { "git" } else { call.program() };
    let built_in = builtin::tool(program);
    let aliases = built_in.map_or("", |tool| &tool.aliases);
    for args in &reading.commands {
        if let Some((rule, operands)) = built_in_rule(Line { program, args, aliases }) {
            apply(scene, rule, Layer::BuiltIn, built_in, args, operands)?;
        }
    }
    if reading.commands.is_empty() {
        return Ok(());
    }

    let added = added_rules(scene, program, reading)?;
    if added.is_empty() {
        return Ok(());
    }
    // A policy's own description of a program holds for its own rules, even if askfirst has come to know the program.
    let described =
        if builtin::reader(program).is_none() { description(scene.situation.policy_files, program) } else { None };
    let own_reading = match described {
        Some(_) if built_in.is_some() => Some(declared::read(call, described, scene.facts.for_tools())?),
        _ => None,
    };
    let tool = described.or(built_in);
    for args in &own_reading.as_ref().unwrap_or(reading).commands {
        let line = Line { program, args, aliases: tool.map_or("", |tool| &tool.aliases) };
        for (layer, rule) in added {
            if let Some(operands) = line.under(rule) {
                apply(scene, rule, *layer, tool, args, operands)?;
            }
        }
    }
    Ok(())
}

/// How a policy says that `program` reads its arguments, if one does.
pub fn description<'p>(policy_files: &'p PolicyFiles, program: &str) -> Option<&'p Tool> {
    policy_files.policy().ok()?.tools.iter().find(|tool| names_program(&tool.name, program))
}

/// The first built-in rule that matches, and its operands. A tool's rules go from the specific to the general.
fn built_in_rule<'a>(line: Line<'a>) -> Option<(&'static Arc<Rule>, &'a [Arg])> {
    // The rules of the four shadowed tools go by effects, not by words.
    if builtin::CORE.contains(&line.program) {
        return None;
    }
    let mut rules = builtin::about(line.program).flat_map(|file| &file.rule);
    rules.find_map(|rule| Some((rule, line.under(rule)?)))
}

/// The rules of the policy files, if any of them is about `program`.
fn added_rules<'a>(scene: &Scene<'a>, program: &str, reading: &Reading) -> Result<&'a [(Layer, Arc<Rule>)]> {
    if !scene.situation.policy_files.have_rule_about(program) {
        return Ok(&[]);
    }
    let is_plain_read = builtin::CORE.contains(&program) && reading.effects.is_empty();
    match scene.policy() {
        Ok(policy) => Ok(&policy.rules),
        // A plain read runs under a broken policy, so that the policy can be repaired.
        Err(_) if is_plain_read => Ok(&[]),
        Err(failure) => Err(failure),
    }
}

/// Reports `rule`, which `args` match, unless the facts make an exception.
fn apply(
    scene: &mut Scene,
    rule: &Arc<Rule>,
    layer: Layer,
    tool: Option<&Tool>,
    args: &Args,
    operands: &[Arg],
) -> Result<()> {
    // A broken policy may have raised the rule, so nothing is spared under one.
    scene.policy()?;
    let destination = destination(scene, tool, args)?;
    if rule.spares_local && destination.is_local {
        return Ok(());
    }
    if is_auto_merge(rule, args) {
        let branch = operands.first().cloned().unwrap_or("HEAD".into());
        if let Some(change) = scene.facts.proposed(&scene.situation, &branch)? {
            // Where a gate.yaml applies, it has the say in place of the rule.
            return gates::judge(scene, change);
        }
    }

    let mut finding = Finding::new(rule, layer);
    finding.destination = destination.shown;
    finding.scope = scene.settings(names::ACCOUNT_VARIABLES).concat();
    finding.example = operands.first().map(|operand| quote(operand.bytes()));
    // A rule that asks by spelling shows, and is bound to, what the facts said about the same call.
    if let Some(known) = scene.findings.iter().find(|known| !known.stops() && !known.destination.is_empty()) {
        finding.destination = known.destination.clone();
        finding.names = known.names.clone();
        finding.commits = known.commits.clone();
        finding.bound = known.bound.clone();
    }

    if rule.destroys == Some(Destroys::Extras) && operands.last().is_some_and(elsewhere::is_scratch_on_host) {
        return Ok(());
    }
    if let Some(destroys @ (Destroys::Operands | Destroys::Extras)) = rule.destroys
        && let Some(targets) = scene.facts.destroyed(&scene.situation, destroys, operands)?
    {
        scene.is_filtered |= args.has_any(names::FILTERING_OPTIONS);
        return removal::judge_targets(scene, targets, |_, _| Ok(finding));
    }
    let first = args.operands.len() - operands.len();
    let finding = finding.naming((first..args.operands.len()).map(|index| shown_operand(args, index)));
    if rule.destroys == Some(Destroys::Database) {
        databases::judge_command(scene, finding, tool, args)
    } else {
        scene.report(finding)
    }
}

/// The word after an option that we do not know may be its value, and that a password.
fn shown_operand(args: &Args, index: usize) -> String {
    let word = args.operands[index].display();
    let option = args.flags.iter().rfind(|flag| flag.operands_before == index && args.doubtful.contains(&index));
    let together = option.map(|option| format!(" {} {word}", option.name));
    if together.is_some_and(|together| mask(&together) != together) { "***".into() } else { word }
}

fn is_auto_merge(rule: &Rule, args: &Args) -> bool {
    rule.auto_merge.as_ref().is_some_and(|auto| args.has(&auto.flag) && !args.has_any(&auto.unless))
}

/// The server that a command acts on.
#[derive(Default)]
struct Destination {
    is_local: bool,
    /// How it is named to people, if it is.
    shown: String,
}

fn destination(scene: &Scene, tool: Option<&Tool>, args: &Args) -> Result<Destination> {
    let target = if scene.action.program() == Some("kubectl") {
        Some(Target::Cluster)
    } else {
        tool.and_then(|tool| tool.target)
    };
    if target == Some(Target::ProjectDatabase) {
        let host = project_database::host_elsewhere(args, scene.context(), scene.facts.for_tools());
        let login = project_database::login(args, scene.context(), scene.facts.for_tools());
        let tunnel = login.and_then(|login| scene.facts.tunnel(&login)).map(|program| format!("by way of {program}"));
        let shown = host.map(|host| format!("on {}", Arg::from(host).display())).or(tunnel);
        return Ok(Destination { is_local: shown.is_none(), shown: shown.unwrap_or_default() });
    }
    if target != Some(Target::Cluster) {
        let is_local = target.is_some_and(|target| declared::is_local(target, args, scene.context()));
        return Ok(Destination { is_local, ..Destination::default() });
    }
    let mut cluster = scene.facts.cluster(&scene.situation, args)?;
    if cluster.is_local
        && let Some(other_reading) = args.without_doubtful_flags()
    {
        cluster = scene.facts.cluster(&scene.situation, &other_reading)?;
    }
    Ok(Destination { is_local: cluster.is_local, shown: cluster::describe(&cluster) })
}
