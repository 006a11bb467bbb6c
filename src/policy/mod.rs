//! Rules, and the judge that applies them to effects and facts. The strictest part wins.

pub mod builtin;
pub mod file;
pub mod finding;
pub mod gate;
mod idle;
pub mod judge;
pub mod layers;
mod minimatch;
pub mod paths;
pub mod rule;
pub mod trust;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::units::{Size, Span};
use file::{Content, Raise, Retire};
use paths::PathSet;
use rule::{Class, Rule, Tool};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    BuiltIn,
    Strict,
    System,
    User,
    Project,
}

/// The name that an enum's value has in files and in JSON.
pub fn name_of(value: &impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|name| name.as_str().map(String::from)).unwrap_or_default()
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
    pub rules: Vec<(Layer, Rule)>,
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
    /// The class of `rule`, which `layer` defines, and the layer that had the last word on it.
    pub fn class_of(&self, rule: &Rule, layer: Layer, program: &str) -> (Class, Layer) {
        if let Some((layer, _)) = self.retirement(rule, program) {
            return (Class::Auto, *layer);
        }
        let raised = self
            .raised
            .iter()
            .filter(|(_, raise)| crate::text::matches(raise.rule.get_ref(), &rule.id) && raise.class > rule.class());
        raised.map(|(layer, raise)| (raise.class, *layer)).max().unwrap_or((rule.class(), layer))
    }

    pub fn retirement(&self, rule: &Rule, program: &str) -> Option<&(Layer, Retire)> {
        let names_rule =
            |retire: &Retire| retire.rule.as_ref().is_some_and(|id| crate::text::matches(id.get_ref(), &rule.id));
        // askfirst's own files stay guarded when the tool that would remove them is not.
        let names_tool = |retire: &Retire| retire.tool.as_deref() == Some(program) && !rule.id.starts_with("askfirst.");
        self.retired.iter().find(|(_, retire)| names_rule(retire) || names_tool(retire))
    }

    /// The entries that can never have an effect, each with the reason.
    pub fn idle_entries(&self) -> Vec<String> {
        [self.idle.clone(), idle::lowering(self)].concat()
    }

    pub fn all_rules(&self) -> impl Iterator<Item = (Layer, &Rule)> {
        let builtin = builtin::files().flat_map(|file| &file.rule).map(|rule| (Layer::BuiltIn, rule));
        builtin.chain(self.rules.iter().map(|(layer, rule)| (*layer, rule)))
    }
}
