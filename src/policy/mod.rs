//! Rules, and the judge that applies them to effects and facts. The strictest part wins.

pub mod builtin;
pub mod combine;
pub mod file;
pub mod files;
mod idle;
pub mod names;
pub mod paths;
pub mod rule;
pub mod trust;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::text::name_of;
use crate::text::units::{Size, Span};
use file::{Content, Raise, Retire};
use paths::PathSet;
use rule::{Rule, Tool};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    BuiltIn,
    Strict,
    System,
    User,
    Project,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&name_of(self))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub named_files: usize,
    pub snapshot_size: Size,
    pub keep_for: Span,
    pub keep_size: Size,
    pub journal_size: Size,
    pub prompt_time: Span,
    pub approval_time: Span,
    pub refusals: usize,
    pub refusals_within: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            named_files: 10,
            snapshot_size: Size(256 << 20),
            keep_for: Span::days(14),
            keep_size: Size(2 << 30),
            journal_size: Size(8 << 20),
            prompt_time: Span::minutes(2),
            approval_time: Span::minutes(15),
            refusals: 20,
            refusals_within: Span::minutes(10),
        }
    }
}

/// All layers together, less what a layer was not allowed to say.
#[derive(Default)]
pub struct Policy {
    pub rules: Vec<(Layer, Arc<Rule>)>,
    pub tools: Vec<Tool>,
    pub content: Vec<(Layer, Content)>,
    pub raised: Vec<(Layer, Raise)>,
    pub retired: Vec<(Layer, Retire)>,
    pub disposable: PathSet,
    pub protected: PathSet,
    pub protected_branches: Vec<String>,
    pub local_contexts: Vec<String>,
    pub our_hosts: Vec<String>,
    pub read_only_posts: Vec<String>,
    pub limits: Limits,
    /// How long an unattended call waits for a person. `None` refuses at once.
    pub wait: Option<Span>,
    pub notify: Vec<String>,
    /// What was left out, and why.
    pub ignored: Vec<String>,
    /// The entries that can never have an effect, and why.
    idle: Vec<String>,
}

impl Policy {
    /// The entry that retires `rule`, or all rules about `program`, and its layer.
    pub fn retirement(&self, rule: &Rule, program: &str) -> Option<&(Layer, Retire)> {
        let names_rule =
            |retire: &Retire| retire.rule.as_ref().is_some_and(|id| crate::text::matches(id.get_ref(), &rule.id));
        // askfirst's own files stay guarded when the tool that would remove them is not.
        let names_tool = |retire: &Retire| {
            retire.tool.as_deref() == Some(program) && !crate::text::listed(names::RULES_FOR_ASKFIRST, &rule.id)
        };
        self.retired.iter().find(|(_, retire)| names_rule(retire) || names_tool(retire))
    }

    /// The entries that can never have an effect, each with the reason.
    pub fn idle_entries(&self) -> Vec<String> {
        [self.idle.clone(), idle::lowering(self)].concat()
    }

    pub fn all_rules(&self) -> impl Iterator<Item = (Layer, &Arc<Rule>)> {
        let builtin = builtin::files().flat_map(|file| &file.rule).map(|rule| (Layer::BuiltIn, rule));
        builtin.chain(self.rules.iter().map(|(layer, rule)| (*layer, rule)))
    }
}
