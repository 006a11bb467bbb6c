//! Rules that go by a command's words and flags: those of the other tools, and those that a policy adds.

use std::path::PathBuf;

use super::Scene;
use super::finding::Finding;
use crate::call::Arg;
use crate::call::flags::Args;
use crate::facts::files;
use crate::facts::survey::Target as Doomed;
use crate::failure::Result;
use crate::policy::rule::{Destroys, Rule, Target, programs};
use crate::policy::{Layer, builtin, names};
use crate::sys::paths;
use crate::tools::curl::address::{Address, is_loopback};
use crate::tools::{Reading, declared};

impl Scene<'_> {
    pub(super) fn declared(&mut self, reading: &Reading) -> Result<()> {
        let program = if self.call.program().starts_with("git-") { "git" } else { self.call.program() };
        let is_core = builtin::CORE.contains(&program);
        for args in &reading.commands {
            let own = builtin::about(program)
                .take_while(|_| !is_core)
                .flat_map(|file| &file.rule)
                .map(|rule| (Layer::BuiltIn, rule));
            let added = match self.policy_files.have_rule_about(program).then(|| self.policy()) {
                Some(Ok(policy)) => &policy.rules[..],
                // A broken policy may have had a rule about this. A plain read still runs, so that it can be repaired.
                Some(Err(failure)) if !(is_core && reading.effects.is_empty()) => {
                    return Err(failure);
                }
                _ => &[],
            };
            // The built-in rules of one tool go from the specific to the general.
            let first = own.filter(|(_, rule)| declared::applies(rule, program, args).is_some()).take(1);
            for (layer, rule) in first.chain(added.iter().map(|(layer, rule)| (*layer, rule))) {
                if let Some(operands) = declared::applies(rule, program, args) {
                    self.apply(rule, layer, args, operands)?;
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, rule: &std::sync::Arc<Rule>, layer: Layer, args: &Args, operands: &[Arg]) -> Result<()> {
        let program = self.call.program();
        let described = self.policy()?.tools.iter().find(|tool| programs(&tool.name).any(|name| name == program));
        let target = builtin::tool(program)
            .or(described)
            .and_then(|tool| tool.target)
            .or((program == "kubectl").then_some(Target::Cluster));
        let settings = names::ACCOUNT_VARIABLES
            .split(' ')
            .filter_map(|name| Some(format!("{name}={}", self.context.env.filled(name)?.display())));
        let mut finding = Finding { standing: settings.collect(), ..Finding::new(rule, layer) };
        let is_local = match target {
            Some(Target::Cluster) => {
                let cluster = self.which_cluster(args)?;
                finding.target = super::cluster::target(&cluster);
                cluster.is_local
            }
            Some(Target::Host) => declared::host_is_local(args, self.context),
            Some(Target::Endpoint) => {
                !self.context.remote
                    && args.value("--url").is_some_and(|url| is_loopback(&Address::parse(&url.text(), None).host))
            }
            None => false,
        };
        if (rule.spares_local && is_local)
            || (rule.auto_merge.as_ref().is_some_and(|auto| args.has(&auto.flag) && !args.has_any(&auto.unless))
                && self.auto_merge(operands)?)
        {
            return Ok(());
        }
        // A rule that asks by spelling shows, and is bound to, what the facts said about the same call.
        if let Some(known) = self.findings.iter().find(|known| !known.asks() && !known.target.is_empty()) {
            (finding.target, finding.names) = (known.target.clone(), known.names.clone());
            (finding.commits, finding.bound) = (known.commits.clone(), known.bound.clone());
        }
        finding.subject = operands.first().map(|operand| crate::text::quote(operand.bytes()));
        match rule.destroys.and_then(|destroys| self.doomed(destroys, operands).transpose()).transpose()? {
            Some(paths) => self.remove(Doomed::each_at(paths)?, |_, _, _| Ok(finding)),
            None => self.report(finding.naming(operands.iter().map(Arg::display))),
        }
    }

    /// The local paths that a command destroys. `None` where they are elsewhere or unknown.
    fn doomed(&self, destroys: Destroys, operands: &[Arg]) -> Result<Option<Vec<PathBuf>>> {
        let is_remote = |operand: &Arg| {
            operand.bytes().split(|&byte| byte == b'/').next().is_some_and(|first| first.contains(&b':'))
        };
        let local = |operand: &Arg| {
            self.context
                .path(operand)
                .filter(|_| destroys == Destroys::Operands || !is_remote(operand))
                .map(|path| paths::physical(&path))
        };
        let Some((last, sources)) = operands.split_last().filter(|_| destroys == Destroys::Extras) else {
            return Ok(operands.iter().map(local).collect());
        };
        let Some(destination) = local(last) else { return Ok(None) };
        // Without a slash at its end, a source is copied as a folder inside the destination.
        let copy_of = |source: &Arg| {
            if source.bytes().ends_with(b"/") || source.basename() == b"." {
                destination.clone()
            } else {
                destination.join(String::from_utf8_lossy(source.basename()).as_ref())
            }
        };
        let is_supplied = |path: &PathBuf| {
            sources.iter().any(|source| {
                local(source).zip(path.strip_prefix(copy_of(source)).ok()).is_some_and(|(from, inside)| {
                    inside.as_os_str().is_empty() || from.join(inside).symlink_metadata().is_ok()
                })
            })
        };
        let found = files::all_below(&sources.iter().map(copy_of).collect::<Vec<_>>())?;
        Ok(Some(found.into_iter().map(|file| file.path).filter(|path| !is_supplied(path)).collect()))
    }
}
