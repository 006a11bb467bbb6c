//! Loads the rules: those that are built in, and what the policy files add to them.
//!
//! `rule` is the format of a rule and `file` that of a policy file. `builtin` has the rules that are compiled in.
//! `files` keeps the policy files of one directory unparsed until a call needs them, and `combine` then makes one
//! [`Policy`] of them. `agents` is the table of coding agents. Applying the rules is the job of `judge`.

pub mod agents;
pub mod builtin;
pub mod by_name;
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
use file::{Raise, Retire, WrittenContent};
use paths::PathSet;
use rule::{Rule, Tool};

/// Where a rule or a setting comes from. The order is from the most general layer to the most specific.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    BuiltIn,
    /// It comes from the strict preset.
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

/// The numbers that `[limits]` can change.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// rm may name this many unsaved files without a question.
    pub named_files: usize,
    /// One snapshot may be this large.
    pub snapshot_size: Size,
    /// One checkpoint may store this much, and a file of half that size.
    pub checkpoint_size: Size,
    /// A checkpoint starts on no further file after this long.
    pub checkpoint_time: Span,
    /// The dumps before or after one step may take this long.
    pub database_time: Span,
    /// Snapshots and runs are kept this long.
    pub keep_for: Span,
    /// All snapshots together may be this large.
    pub keep_size: Size,
    pub journal_size: Size,
    /// A question on the terminal waits this long for its answer.
    pub prompt_time: Span,
    /// An approval can be used for this long.
    pub approval_time: Span,
    /// This many refusals of one call, within `refusals_within`, start a hold. Zero never does.
    pub refusals: usize,
    pub refusals_within: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            named_files: 10,
            snapshot_size: Size(2 << 30),
            checkpoint_size: Size(128 << 20),
            checkpoint_time: Span(std::time::Duration::from_secs(1)),
            database_time: Span(std::time::Duration::from_secs(20)),
            keep_for: Span::days(14),
            keep_size: Size(10 << 30),
            journal_size: Size(8 << 20),
            prompt_time: Span::minutes(2),
            approval_time: Span::minutes(15),
            refusals: 20,
            refusals_within: Span::minutes(10),
        }
    }
}

/// All policy files together, without what a file was not allowed to say.
///
/// Most fields are the key of the same name in a [`file::PolicyFile`].
#[derive(Default)]
pub struct Policy {
    /// These are the files' own rules. [`Policy::all_rules`] adds the built-in ones.
    pub rules: Vec<(Layer, Arc<Rule>)>,
    pub tools: Vec<Tool>,
    pub content: Vec<(Layer, WrittenContent)>,
    pub raised: Vec<(Layer, Raise)>,
    pub retired: Vec<(Layer, Retire)>,
    pub disposable: PathSet,
    pub protected: PathSet,
    pub protected_branches: Vec<String>,
    pub local_contexts: Vec<String>,
    pub our_hosts: Vec<String>,
    pub read_only_posts: Vec<String>,
    /// The `url` of each `[[database]]`.
    pub databases: Vec<String>,
    pub keeps_no_database: bool,
    pub limits: Limits,
    /// A run is sealed by default.
    pub seals_runs: bool,
    /// The strict preset is on.
    pub is_strict: bool,
    /// An unattended call waits this long for a person. With `None` it is refused at once.
    pub wait: Option<Span>,
    pub notify: Vec<String>,
    /// Each sentence names a key that was left out, and says why.
    pub ignored: Vec<String>,
    /// Each sentence names an entry that can never have an effect, and says why.
    idle: Vec<String>,
}

impl Policy {
    /// Returns the entry that retires `rule`, or all rules about `program`, and its layer.
    pub fn retirement(&self, rule: &Rule, program: Option<&str>) -> Option<&(Layer, Retire)> {
        self.retired.iter().find(|(_, retire)| retire.applies_to(rule, program))
    }

    /// Returns the entries that can never have an effect, each with the reason.
    pub fn idle_entries(&self) -> Vec<String> {
        [self.idle.clone(), idle::lowering(self)].concat()
    }

    /// Returns the built-in rules and then the files' own. This unpacks every built-in file.
    pub fn all_rules(&self) -> impl Iterator<Item = (Layer, &Arc<Rule>)> {
        let builtin = builtin::files().flat_map(|file| &file.rule).map(|rule| (Layer::BuiltIn, rule));
        builtin.chain(self.rules.iter().map(|(layer, rule)| (*layer, rule)))
    }
}
