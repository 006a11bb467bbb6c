//! Makes one [`Policy`] of several files, leaving out what a file is not allowed to say.
//!
//! Every file may tighten the rules. It may loosen them only if it is trusted and the system's policy is not locked.
//! The names that `[[raise]]` and `[[retire]]` use are checked last, since they may refer to a rule in a later file.

use std::mem::take;

use toml::Spanned;

use super::file::{self, PolicyFile, PolicyMode, Unattended};
use super::files::{PolicySettings, PolicySource, ProjectTrust};
use super::rule::{Tool, programs};
use super::{Layer, Limits, Policy, builtin, idle};
use crate::failure::{Failure, Result};
use crate::text::matches;
use crate::text::units::Span;

/// An unattended call waits this long where a file asks for waiting and gives no time.
const USUAL_WAIT: Span = Span::minutes(10);

/// Returns the policy that `sources`, from the system's to the project's, add up to.
pub fn combine(sources: &[PolicySource], settings: &PolicySettings) -> Result<Policy> {
    let mut policy = Policy::default();
    let mut references = References::default();
    let mut is_locked = false;
    let mut is_strict = settings.is_strict;
    for source in sources {
        let mut file = source.parse()?;
        file.resolve_paths(settings.home.as_deref());
        for entry in idle::entries(&file, source.layer) {
            policy.idle.push(format!("{}: {entry}", source.path.display()));
        }
        references.gather(source, &file);

        let is_bound = is_locked && source.layer != Layer::System;
        let right = if is_bound { Right::OnlyTighten("the system policy is locked") } else { Right::of(source.trust) };
        is_locked |= file.locked && source.layer == Layer::System;
        is_strict |= file.preset.is_some();
        policy.seals_runs |= file.run.seal && source.layer != Layer::Project;
        Addition { policy: &mut policy, source, right }.add(file);
    }
    // A file may raise or retire a rule of the strict preset without switching that on.
    if is_strict || references.rules.iter().any(|id| id.name.get_ref().starts_with("strict.")) {
        let preset = PolicySource::strict();
        let file = preset.parse()?;
        references.rules.retain(|id| !file.rule.iter().any(|rule| matches(id.name.get_ref(), &rule.get_ref().id)));
        if is_strict {
            Addition { policy: &mut policy, source: &preset, right: Right::Loosen }.add(file);
        }
    }
    policy.is_strict = is_strict;
    references.check(&policy)?;
    if let Some(wait) = &settings.wait {
        policy.wait = wait.parse::<Span>().ok().filter(|span| !span.0.is_zero());
    }
    Ok(policy)
}

/// The rule ids and the programs that `[[raise]]` and `[[retire]]` name.
#[derive(Default)]
struct References<'a> {
    rules: Vec<Reference<'a>>,
    tools: Vec<Reference<'a>>,
}

/// A name in one file that must stand for something in any of them.
struct Reference<'a> {
    source: &'a PolicySource,
    name: Spanned<String>,
}

impl<'a> References<'a> {
    fn gather(&mut self, source: &'a PolicySource, file: &PolicyFile) {
        for raise in &file.raise {
            self.rules.push(Reference { source, name: raise.rule.clone() });
        }
        for retire in &file.retire {
            if let Some(id) = &retire.get_ref().rule {
                self.rules.push(Reference { source, name: id.clone() });
            }
            if let Some(tool) = &retire.get_ref().tool {
                self.tools.push(Reference { source, name: Spanned::new(retire.span(), tool.clone()) });
            }
        }
    }

    /// Fails with the first name that stands for nothing in `policy`.
    fn check(&self, policy: &Policy) -> Result<()> {
        for tool in &self.tools {
            let name = tool.name.get_ref();
            let is_of_server = name.starts_with("mcp__");
            if !is_of_server && !builtin::knows(name) && !policy.rules.iter().any(|(_, rule)| rule.is_about(name)) {
                return Err(tool.unknown("no rule is about", builtin::programs()));
            }
        }
        for id in &self.rules {
            if !policy.all_rules().any(|(_, rule)| matches(id.name.get_ref(), &rule.id)) {
                return Err(id.unknown("there is no rule", policy.all_rules().map(|(_, rule)| rule.id.as_str())));
            }
        }
        Ok(())
    }
}

impl Reference<'_> {
    fn unknown<'k>(&self, complaint: &str, known: impl IntoIterator<Item = &'k str>) -> Failure {
        let name = self.name.get_ref();
        let cause = format!("{complaint} `{name}`{}", file::suggestion(name, known));
        file::mistake(&self.source.path, &self.source.text, Some(self.name.span().start), cause)
    }
}

/// What one file may do to the rules.
#[derive(Clone, Copy)]
enum Right {
    /// It may loosen them as well as tighten them.
    Loosen,
    /// It may only tighten them, for this reason.
    OnlyTighten(&'static str),
}

impl Right {
    fn of(trust: ProjectTrust) -> Self {
        match trust {
            ProjectTrust::Full => Self::Loosen,
            ProjectTrust::Committed => Self::OnlyTighten("only the file in the work tree can loosen"),
            ProjectTrust::Untrusted => Self::OnlyTighten("nobody has run `askfirst trust` on this version"),
        }
    }
}

/// Adds one file to the policy.
struct Addition<'a> {
    policy: &'a mut Policy,
    source: &'a PolicySource,
    right: Right,
}

impl Addition<'_> {
    fn add(&mut self, mut file: PolicyFile) {
        self.add_tightening(&mut file);
        self.add_notify(take(&mut file.unattended.notify));
        self.add_loosening(&mut file);
        self.add_tools(file.tool);
        self.add_waiting(&file.unattended);
    }

    /// Moves the entries that any file may have into the policy.
    fn add_tightening(&mut self, file: &mut PolicyFile) {
        let layer = self.source.layer;
        for rule in file.rule.drain(..).map(Spanned::into_inner) {
            // The two versions of a project's file mostly have the same rules, and each rule should ask only once.
            let is_repeated = self.source.trust == ProjectTrust::Committed
                && self.policy.rules.iter().any(|(_, known)| **known == rule);
            if !is_repeated {
                self.policy.rules.push((layer, rule.into()));
            }
        }
        self.policy.raised.extend(file.raise.drain(..).map(|raise| (layer, raise)));
        self.policy.content.extend(file.content.drain(..).map(|content| (layer, content)));
        self.policy.databases.extend(file.database.drain(..).map(|database| database.url));
        self.policy.protected.add(take(&mut file.facts.protected));
        for branch in &file.facts.protected_branches {
            self.policy.protected_branches.push(branch.trim_start_matches("refs/heads/").into());
        }
    }

    fn add_notify(&mut self, command: Vec<String>) {
        if command.is_empty() {
            return;
        }
        if self.source.layer == Layer::Project {
            self.ignore("notify", "only the system's or the user's policy may name a command to run");
        } else {
            self.policy.notify = command;
        }
    }

    /// Moves the entries that loosen the rules into the policy, if the file has the right to.
    fn add_loosening(&mut self, file: &mut PolicyFile) {
        let facts = &mut file.facts;
        if !facts.disposable.is_empty() && self.permit("facts.disposable") {
            self.policy.disposable.add(take(&mut facts.disposable));
        }
        if !facts.local_contexts.is_empty() && self.permit("facts.local_contexts") {
            self.policy.local_contexts.append(&mut facts.local_contexts);
        }
        if !facts.our_hosts.is_empty() && self.permit("facts.our_hosts") {
            self.policy.our_hosts.append(&mut facts.our_hosts);
        }
        if !facts.read_only_posts.is_empty() && self.permit("facts.read_only_posts") {
            self.policy.read_only_posts.append(&mut facts.read_only_posts);
        }
        if let Some(given) = &file.limits
            && self.permit("limits")
        {
            self.policy.limits = overridden(self.policy.limits, given);
        }
        if let Some(keeps) = file.run.keep_databases
            && self.permit("run.keep_databases")
        {
            self.policy.keeps_no_database = !keeps;
        }
        if !file.retire.is_empty() && self.permit("retire") {
            let layer = self.source.layer;
            self.policy.retired.extend(file.retire.drain(..).map(|retire| (layer, retire.into_inner())));
        }
    }

    /// How a program is read decides whether rules about it apply, so describing an earlier layer's program loosens.
    fn add_tools(&mut self, mut tools: Vec<Tool>) {
        if tools.iter().any(|tool| self.has_earlier_rules(tool)) && !self.permit("tool") {
            tools.retain(|tool| !self.has_earlier_rules(tool));
        }
        self.policy.tools.extend(tools);
    }

    /// Whether an earlier layer has a rule about one of the programs that `tool` describes.
    fn has_earlier_rules(&self, tool: &Tool) -> bool {
        let mut earlier = self.policy.rules.iter().filter(|(layer, _)| *layer < self.source.layer);
        earlier.any(|(_, rule)| programs(&tool.name).any(|program| rule.is_about(program)))
    }

    /// The user's file may set the waiting even under a lock. A project's file needs the right to loosen.
    fn add_waiting(&mut self, unattended: &Unattended) {
        if unattended.mode.is_none() && unattended.wait.is_none() {
            return;
        }
        if self.source.layer == Layer::Project && !self.permit("unattended") {
            return;
        }
        self.policy.wait = match unattended.mode {
            Some(PolicyMode::Refuse) => None,
            Some(PolicyMode::Wait) | None => Some(unattended.wait.unwrap_or(USUAL_WAIT)),
        };
    }

    /// Tells whether the file may loosen the rules with `key`. If it may not, this records that the key was ignored.
    fn permit(&mut self, key: &str) -> bool {
        match self.right {
            Right::Loosen => true,
            Right::OnlyTighten(reason) => {
                self.ignore(key, reason);
                false
            }
        }
    }

    fn ignore(&mut self, key: &str, reason: &str) {
        self.policy.ignored.push(format!("{}: {key} ignored: {reason}", self.source.path.display()));
    }
}

/// Returns `limits` with those that a file has `given` in their place.
fn overridden(limits: Limits, given: &file::WrittenLimits) -> Limits {
    Limits {
        named_files: given.named_files.unwrap_or(limits.named_files),
        snapshot_size: given.snapshot_size.unwrap_or(limits.snapshot_size),
        checkpoint_size: given.checkpoint_size.unwrap_or(limits.checkpoint_size),
        checkpoint_time: given.checkpoint_time.unwrap_or(limits.checkpoint_time),
        database_time: given.database_time.unwrap_or(limits.database_time),
        keep_for: given.keep_for.unwrap_or(limits.keep_for),
        keep_size: given.keep_size.unwrap_or(limits.keep_size),
        journal_size: given.journal_size.unwrap_or(limits.journal_size),
        prompt_time: given.prompt_time.unwrap_or(limits.prompt_time),
        approval_time: given.approval_time.unwrap_or(limits.approval_time),
        refusals: given.refusals.unwrap_or(limits.refusals),
        refusals_within: given.refusals_within.unwrap_or(limits.refusals_within),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn combined(system: &str, user: &str) -> Policy {
        let source =
            |layer, text: &str| PolicySource::new(layer, ProjectTrust::Full, Path::new("policy.toml"), text.into());
        combine(&[source(Layer::System, system), source(Layer::User, user)], &PolicySettings::default()).unwrap()
    }

    #[test]
    fn a_lock_in_an_included_file_does_not_bind_the_system_policy_itself() {
        let system =
            |text: &str| PolicySource::new(Layer::System, ProjectTrust::Full, Path::new("policy.toml"), text.into());
        let policy = combine(&[system("locked = true"), system("limits.named_files = 3")], &PolicySettings::default());
        assert_eq!(policy.unwrap().limits.named_files, 3);
    }

    #[test]
    fn a_locked_system_policy_keeps_the_user_from_loosening() {
        let user = "retire = [{rule = 'rm.tree', reason = 'r'}]\nraise = [{rule = 'rm.few-files', class = 'deny'}]\nlimits.named_files = 99";
        let open = combined("", user);
        let locked = combined("locked = true", user);
        assert_eq!((open.retired.len(), open.raised.len(), open.limits.named_files), (1, 1, 99));
        assert_eq!((locked.retired.len(), locked.raised.len(), locked.limits.named_files), (0, 1, 10));
        assert_eq!(locked.ignored.len(), 2);
    }
}
