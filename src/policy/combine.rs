//! Makes one [`Policy`] of several files, leaving out what a file is not allowed to say.

use toml::Spanned;

use super::file::{self, Mode, PolicyFile};
use super::files::{Settings, Source, Trust};
use super::rule::programs;
use super::{Layer, Policy, builtin, idle};
use crate::failure::Result;
use crate::text::matches;
use crate::text::units::Span;

/// A name in one file that must stand for something in any of them.
struct Reference<'a> {
    source: &'a Source,
    name: Spanned<String>,
}

impl Reference<'_> {
    fn unknown<'k>(&self, what: &str, known: impl IntoIterator<Item = &'k str>) -> crate::failure::Failure {
        let name = self.name.get_ref();
        let cause = format!("{what} `{name}`{}", file::suggestion(name, known));
        file::mistake(&self.source.path, &self.source.text, Some(self.name.span().start), cause)
    }
}

/// The policy that `sources`, from the system's to the project's, add up to.
pub fn combine(sources: &[Source], settings: &Settings) -> Result<Policy> {
    let (mut policy, mut is_locked, mut is_strict) = (Policy::default(), false, settings.is_strict);
    let (mut rule_ids, mut tools) = (Vec::new(), Vec::new());
    for source in sources {
        let mut file = source.parse()?;
        file.resolve_paths(settings.home.as_deref());
        let idle = idle::entries(&file, source.layer);
        policy.idle.extend(idle.iter().map(|entry| format!("{}: {entry}", source.path.display())));

        rule_ids.extend(file.raise.iter().map(|raise| Reference { source, name: raise.rule.clone() }));
        for retire in &file.retire {
            let (rule, tool) = (retire.get_ref().rule.clone(), retire.get_ref().tool.clone());
            rule_ids.extend(rule.map(|name| Reference { source, name }));
            tools.extend(tool.map(|tool| Reference { source, name: Spanned::new(retire.span(), tool) }));
        }

        let barred = match source.trust {
            _ if is_locked => Some("the system policy is locked"),
            Trust::Committed => Some("only the file in the work tree can loosen"),
            Trust::Untrusted => Some("nobody has run `askfirst trust` on this version"),
            Trust::Full => None,
        };
        is_locked |= file.locked && source.layer == Layer::System;
        is_strict |= file.preset.is_some();
        add(&mut policy, source, file, barred);
    }
    // A file may raise or retire a rule of the strict preset without switching that on.
    if is_strict || rule_ids.iter().any(|id| id.name.get_ref().starts_with("strict.")) {
        let preset = Source::strict();
        let file = preset.parse()?;
        rule_ids.retain(|id| !file.rule.iter().any(|rule| matches(id.name.get_ref(), &rule.get_ref().id)));
        if is_strict {
            add(&mut policy, &preset, file, None);
        }
    }
    check_references(&policy, &rule_ids, &tools)?;
    if let Some(wait) = &settings.wait {
        policy.wait = wait.parse::<Span>().ok().filter(|span| !span.0.is_zero());
    }
    Ok(policy)
}

fn check_references(policy: &Policy, rule_ids: &[Reference], tools: &[Reference]) -> Result<()> {
    for tool in tools {
        let name = tool.name.get_ref();
        let commands = policy.rules.iter().flat_map(|(_, rule)| &rule.command);
        if !builtin::knows(name) && !commands.flat_map(|command| programs(command)).any(|program| program == name) {
            return Err(tool.unknown("no rule is about", builtin::programs()));
        }
    }
    for id in rule_ids {
        if !policy.all_rules().any(|(_, rule)| matches(id.name.get_ref(), &rule.id)) {
            return Err(id.unknown("there is no rule", policy.all_rules().map(|(_, rule)| rule.id.as_str())));
        }
    }
    Ok(())
}

/// Adds one file. If it is `barred` from loosening, only what tightens counts.
fn add(policy: &mut Policy, source: &Source, file: PolicyFile, barred: Option<&str>) {
    let (layer, facts, unattended) = (source.layer, file.facts, file.unattended);
    for rule in file.rule.into_iter().map(toml::Spanned::into_inner) {
        // The two versions of a project's file mostly have the same rules, and each is to ask once.
        if !(source.trust == Trust::Committed && policy.rules.iter().any(|(_, known)| **known == rule)) {
            policy.rules.push((layer, rule.into()));
        }
    }
    policy.raised.extend(file.raise.into_iter().map(|raise| (layer, raise)));
    policy.content.extend(file.content.into_iter().map(|content| (layer, content)));
    policy.protected.add(facts.protected);
    let branches = facts.protected_branches.iter().map(|name| name.trim_start_matches("refs/heads/").to_owned());
    policy.protected_branches.extend(branches);
    // How a program is read decides whether an earlier layer's rules about it apply.
    let is_theirs = |name: &str| {
        policy.rules.iter().any(|(other, rule)| {
            *other < layer && rule.command.iter().any(|command| programs(command).any(|program| program == name))
        })
    };
    let (tools, barred_tools): (Vec<_>, Vec<_>) =
        file.tool.into_iter().partition(|tool| barred.is_none() || !programs(&tool.name).any(is_theirs));
    policy.tools.extend(tools);

    let mut ignore =
        |what: &str, why: &str| policy.ignored.push(format!("{}: {what} ignored: {why}", source.path.display()));
    match (layer, unattended.notify) {
        (_, notify) if notify.is_empty() => {}
        (Layer::Project, _) => ignore("notify", "only the system's or the user's policy may name a command to run"),
        (_, notify) => policy.notify = notify,
    }
    let sets_waiting = unattended.mode.is_some() || unattended.wait.is_some();
    if sets_waiting && (barred.is_none() || layer != Layer::Project) {
        policy.wait = (unattended.mode != Some(Mode::Refuse)).then(|| unattended.wait.unwrap_or(Span::minutes(10)));
    }
    if let Some(why) = barred {
        let loosening = [
            ("facts.disposable", facts.disposable.len()),
            ("facts.local_contexts", facts.local_contexts.len()),
            ("facts.our_hosts", facts.our_hosts.len()),
            ("facts.read_only_posts", facts.read_only_posts.len()),
            ("limits", usize::from(file.limits.is_some())),
            ("retire", file.retire.len()),
            ("tool", barred_tools.len()),
            ("unattended", usize::from(sets_waiting && layer == Layer::Project)),
        ];
        return loosening.iter().filter(|entry| entry.1 > 0).for_each(|entry| ignore(entry.0, why));
    }
    policy.disposable.add(facts.disposable);
    policy.local_contexts.extend(facts.local_contexts);
    policy.our_hosts.extend(facts.our_hosts);
    policy.read_only_posts.extend(facts.read_only_posts);
    policy.retired.extend(file.retire.into_iter().map(|retire| (layer, retire.into_inner())));
    if let Some(given) = file.limits {
        macro_rules! take {
            ($($name:ident)*) => { $(policy.limits.$name = given.$name.unwrap_or(policy.limits.$name);)* };
        }
        take!(named_files snapshot_size keep_for keep_size journal_size prompt_time approval_time refusals refusals_within);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn combined(system: &str, user: &str) -> Policy {
        let source = |layer, text: &str| Source::new(layer, Trust::Full, Path::new("policy.toml"), text.into());
        combine(&[source(Layer::System, system), source(Layer::User, user)], &Settings::default()).unwrap()
    }

    #[test]
    fn a_locked_system_policy_keeps_the_user_from_loosening() {
        let user = "retire = [{rule = 'rm.tree', reason = 'r'}]\nraise = [{rule = 'rm.few-files', class = 'deny'}]\nlimits.named_files = 99";
        let (open, locked) = (combined("", user), combined("locked = true", user));
        assert_eq!((open.retired.len(), open.raised.len(), open.limits.named_files), (1, 1, 99));
        assert_eq!((locked.retired.len(), locked.raised.len(), locked.limits.named_files), (0, 1, 10));
        assert_eq!(locked.ignored.len(), 2);
    }
}
