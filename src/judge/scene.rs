//! One call while it is being judged: where to ask about the machine, and the findings so far.
//!
//! [`Scene::judge`] hands each effect of the call to the module for its kind. That module asks [`Scene::facts`] what it
//! must know, picks a rule, and gives the finding to [`Scene::report`].

use super::action::Action;
use super::finding::{Finding, Loss};
use super::{class, cluster, databases, edits, elsewhere, git, network, removal, writes};
use crate::call::Context;
use crate::facts::{CallEffects, Facts, Situation};
use crate::failure::Result;
use crate::policy::Policy;
use crate::policy::builtin::Id;
use crate::tools::Effect;

/// One call, with all that is needed to judge its effects.
pub struct Scene<'a> {
    pub action: &'a Action,
    pub facts: &'a dyn Facts,
    /// What each question to `facts` is about.
    pub situation: Situation<'a>,
    pub findings: Vec<Finding>,
    /// What a snapshot should contain besides the lost content, so that an undo is exact.
    pub way_back: Loss,
    /// What the later calls of the line have to know.
    pub done: CallEffects,
    /// A filter that we cannot follow may spare some of what the call names.
    pub is_filtered: bool,
}

impl<'a> Scene<'a> {
    /// A scene in which nothing has been found yet.
    pub fn new(action: &'a Action, facts: &'a dyn Facts, situation: Situation<'a>) -> Self {
        let is_filtered = action.context().is_filtered;
        Self {
            action,
            facts,
            situation,
            findings: Vec::new(),
            way_back: Loss::default(),
            done: CallEffects::default(),
            is_filtered,
        }
    }

    /// Judges one effect of the call.
    pub fn judge(&mut self, effect: &Effect) -> Result<()> {
        match effect {
            // What a call runs in turn is judged as a call of its own.
            Effect::Change | Effect::Script { .. } | Effect::Run(_) => Ok(()),
            Effect::Remove(removal) if self.context().remote => elsewhere::judge_removal(self, removal),
            Effect::Write(write) if self.context().remote => elsewhere::judge_write(self, write),
            Effect::Copy(copying) if self.context().remote => elsewhere::judge_copy(self, copying),
            Effect::Upload(destination) => elsewhere::judge_upload(self, destination),
            Effect::Remove(removal) => removal::judge(self, removal),
            Effect::Write(write) => writes::judge_write(self, write),
            Effect::Copy(copying) => writes::judge_copy(self, copying),
            Effect::Edit(edit) => edits::judge(self, edit),
            Effect::MakeFolders(paths) => {
                self.done.placed.extend(self.facts.made(&self.situation, paths).placed);
                Ok(())
            }
            Effect::Git(at, change) => git::judge(self, at, change),
            Effect::Cluster(change) => cluster::judge(self, change),
            Effect::Request(request) => network::judge_request(self, request),
            Effect::Sql(statement, server) => databases::judge_statement(self, statement, server),
            Effect::Sqlite(session) => databases::judge_sqlite(self, session),
            Effect::ApiWrite(request) => self.report(Finding::from(Id::GhApiWrite).naming([request.clone()])),
            Effect::Unknown(what) => self.report_unknown([what.display()]),
        }
    }

    /// Where the call acts. After `git -C`, that is not where it runs.
    pub fn context(&self) -> &'a Context {
        self.situation.context
    }

    /// The policy that applies to the call. It fails if a policy file is broken.
    pub fn policy(&self) -> Result<&'a Policy> {
        self.situation.policy_files.policy()
    }

    /// `NAME=value` for each of the listed `variables` that the call has.
    pub fn settings(&self, variables: &str) -> Vec<String> {
        let env = &self.context().env;
        variables.split(' ').filter_map(|name| Some(format!("{name}={}", env.non_empty(name)?.display()))).collect()
    }

    /// Gives `finding` the class that the policy has for its rule.
    pub fn classify(&self, finding: &mut Finding) -> Result<()> {
        let tool = self.action.tool_name();
        (finding.class, finding.layer) = class::of_rule(self.policy()?, &finding.rule, finding.layer, tool.as_deref());
        Ok(())
    }

    /// Classifies a finding and notes it.
    pub fn report(&mut self, finding: impl Into<Finding>) -> Result<()> {
        let mut finding = finding.into();
        self.classify(&mut finding)?;
        finding.is_filtered = self.is_filtered;
        if finding.rule.instead.as_ref().is_some_and(|route| route.contains("{call}")) {
            finding.call = Some(self.action.rendered());
        }
        if self.is_tool_retired()? {
            finding.loss = Loss::default();
        }
        self.findings.push(finding);
        Ok(())
    }

    /// A policy that retires a whole tool wants it left alone, so its calls get no snapshot either.
    pub fn is_tool_retired(&self) -> Result<bool> {
        let tool = self.action.tool_name();
        Ok(self.policy()?.retired.iter().any(|(_, retire)| retire.names_tool(tool.as_deref())))
    }

    /// Reports that what the call does depends on `what`, which cannot be looked at from here.
    pub fn report_unknown(&mut self, what: impl IntoIterator<Item = String>) -> Result<()> {
        let rule = if self.context().remote { Id::ShellElsewhere } else { Id::ShellUnknownOperand };
        self.report(Finding::from(rule).naming(what))
    }

    /// Whether anything found so far stops the call.
    pub fn stops(&self) -> bool {
        self.findings.iter().any(Finding::stops)
    }

    /// Whether anything found so far calls for a snapshot.
    pub fn has_loss(&self) -> bool {
        self.findings.iter().any(|finding| !finding.loss.is_empty())
    }
}
