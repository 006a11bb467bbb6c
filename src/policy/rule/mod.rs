//! Defines the format of rules and of the descriptions of programs. docs/policy.md explains the keys.
//!
//! The files under rules/ and policy files share it. The build script includes this module too, so it uses nothing else
//! of the crate.

mod harm;
mod programs;

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use harm::{Class, Harm, Reach, Reversibility};
pub use programs::*;

/// What a command destroys. Where that is files, its rule applies only if they have unsaved content.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Destroys {
    /// It destroys the files that its operands name.
    Operands,
    /// It destroys what the last operand contains and the others do not.
    Extras,
    /// It destroys what the database of its tool has. The rule applies whether or not that is kept.
    Database,
}

/// A named kind of harm: which calls cause it, how bad it is, and what to tell people.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Rule {
    pub id: String,
    /// Each pattern is a program and its leading words. There is none in a built-in rule that the judge picks by facts.
    #[serde(default, deserialize_with = "one_or_many")]
    pub command: Vec<String>,
    /// The rule applies only with one of these flags, if any are listed.
    #[serde(default, deserialize_with = "one_or_many")]
    pub flags: Vec<String>,
    /// The rule applies only if a later operand matches one of these, if any are listed.
    #[serde(default, deserialize_with = "one_or_many")]
    pub operands: Vec<String>,
    /// The rule does not apply with one of these flags.
    #[serde(default, deserialize_with = "one_or_many")]
    pub unless: Vec<String>,
    /// The rule does not apply to these commands, which are patterns like those of `command`.
    #[serde(default, deserialize_with = "one_or_many")]
    pub except: Vec<String>,
    /// In place of `command`, the rule is about the MCP tools that have such a server, such a name, and all these arguments.
    pub server: Option<String>,
    pub tool: Option<String>,
    #[serde(default)]
    pub arguments: BTreeMap<String, String>,
    /// The rule does not apply where the tool's [`Target`] is local.
    #[serde(default)]
    pub spares_local: bool,
    pub destroys: Option<Destroys>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_merge: Option<AutoMerge>,

    pub harm: Option<Harm>,
    /// This replaces the class that follows from the harm, and then needs a `reason`.
    pub class: Option<Class>,
    pub reason: Option<String>,

    // These five spell the harm out. A policy may give them in place of `harm`, and the JSON output has them.
    #[serde(default)]
    pub reach: Reach,
    #[serde(default)]
    pub reversibility: Reversibility,
    /// The call is one decision over a whole collection, or over what someone else may own.
    #[serde(default)]
    pub collection: bool,
    /// A verified snapshot makes the loss compensatable.
    #[serde(default)]
    pub snapshot: bool,
    /// The act prevents harm, so its class may be lower than the derived one.
    #[serde(default)]
    pub protective: bool,

    /// This is the first line of the preview.
    pub says: Option<String>,
    /// This tells people why the rule exists.
    pub why: String,
    /// This is a safer command. `{}` stands for what the call is about, and `{call}` for the whole call.
    pub instead: Option<String>,
    /// This is a safer route in words, for where no one command serves the purpose.
    pub advice: Option<String>,
    /// After this date `rules test` reports that the rule is due for review.
    #[serde(default, deserialize_with = "date")]
    pub review: Option<String>,
    #[serde(default)]
    pub examples: Examples,
}

/// Commands that a rule `matches`, and commands that it `passes` over. Tests and `rules test` run them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Examples {
    /// In a built-in rule, these commands bring about the state that the examples assume.
    pub given: Option<String>,
    pub matches: Vec<String>,
    pub passes: Vec<String>,
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        Rule::serialize(self, output)
    }
}

impl<'de> Deserialize<'de> for Rule {
    /// Reads the keys as they are written, and then spells out `harm`.
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut rule = Rule::deserialize(input)?;
        let Some(harm) = rule.harm else { return Ok(rule) };
        let written = rule.spelled_out();
        (rule.reach, rule.reversibility) = harm.spelled_out();
        rule.collection = matches!(harm, Harm::LocalLoss | Harm::GuardedChange | Harm::OutsideLoss);
        rule.snapshot = harm == Harm::KeptLoss;
        rule.protective = harm == Harm::Brake;
        if written != Rule::default().spelled_out() && written != rule.spelled_out() {
            return Err(serde::de::Error::custom(
                "`harm` takes the place of `reach`, `reversibility`, `collection`, `snapshot` and `protective`",
            ));
        }
        Ok(rule)
    }
}

impl Rule {
    fn spelled_out(&self) -> (Reach, Reversibility, [bool; 3]) {
        (self.reach, self.reversibility, [self.collection, self.snapshot, self.protective])
    }

    /// Returns the class that follows from the harm, by the tables in docs/policy.md.
    fn derived_class(&self) -> Class {
        if let Some(harm) = self.harm {
            return harm.class();
        }
        let reversibility = match self.reversibility {
            Reversibility::Irreversible if self.snapshot => Reversibility::Compensatable,
            other => other,
        };
        match (self.reach, reversibility) {
            (Reach::Read, _) | (Reach::Control, Reversibility::Reversible) => Class::Auto,
            (Reach::Control, Reversibility::Compensatable) if !self.collection => Class::Auto,
            (Reach::Act, Reversibility::Irreversible) if !self.collection => Class::ConfirmEach,
            _ => Class::ConfirmOnce,
        }
    }

    /// Returns the class that the rule states, or else the derived one.
    pub fn class(&self) -> Class {
        self.class.unwrap_or_else(|| self.derived_class())
    }

    /// Whether one of the rule's commands is for `program`.
    pub fn is_about(&self, program: &str) -> bool {
        self.command.iter().any(|command| names_program(command, program))
    }

    /// Whether it is about MCP tools, and not about a program.
    pub fn is_about_tools(&self) -> bool {
        self.server.is_some() || self.tool.is_some()
    }

    /// Returns why this rule cannot be loaded, if it cannot.
    pub fn flaw(&self) -> Option<&'static str> {
        let has_reason = self.reason.as_ref().is_some_and(|reason| !reason.trim().is_empty());
        if self.class() != self.derived_class() && !has_reason {
            Some("its class departs from what its harm gives, so it needs a `reason`")
        } else if self.class() < self.derived_class() && !self.protective {
            Some("only a `protective` act may have a lower class than its harm gives; that is `harm = \"brake\"`")
        } else if self.why.trim().is_empty() {
            Some("`why` is empty")
        } else if self.snapshot && !self.command.is_empty() && self.destroys.is_none() {
            Some("a snapshot needs `destroys`, to say what to take")
        } else {
            None
        }
    }
}

/// Lets gate.yaml's auto-merge check decide in place of a rule, for the branch that the call's first operand names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct AutoMerge {
    /// The check decides only for a call that has this flag.
    pub flag: String,
    /// The check does not decide for a call with one of these flags, which are separated by spaces.
    pub unless: String,
}

/// One file under rules/.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RuleFile {
    pub tool: Vec<Tool>,
    pub wrapper: Vec<Wrapper>,
    pub writer: Vec<WriterTable>,
    pub client: Vec<Client>,
    pub context_switch: Vec<ContextSwitch>,
    pub rule: Vec<std::sync::Arc<Rule>>,
    /// Only rules/names.toml has these.
    pub names: BTreeMap<String, String>,
}

/// Returns the programs that a command pattern names: the choices in its first word.
pub fn programs(command: &str) -> impl Iterator<Item = &str> {
    command.split_ascii_whitespace().take(1).flat_map(|names| names.split('|'))
}

/// Whether `program` is among the programs that a command pattern names.
pub fn names_program(command: &str, program: &str) -> bool {
    programs(command).any(|name| name == program)
}

/// Reads a key whose value may be one string or a list of strings.
pub fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Either {
        One(String),
        Many(Vec<String>),
    }
    let texts = match Either::deserialize(input)? {
        Either::One(one) => vec![one],
        Either::Many(many) => many,
    };
    // Between the words of a command, a no-break space was pasted by mistake.
    Ok(texts.iter().map(|text| text.replace('\u{a0}', " ")).collect())
}

/// Reads a TOML date, or a string that contains one.
fn date<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let Some(value) = Option::<toml::Value>::deserialize(input)? else { return Ok(None) };
    let datetime = match value {
        toml::Value::Datetime(datetime) => Some(datetime),
        toml::Value::String(text) => text.parse().ok(),
        _ => None,
    };
    match datetime.and_then(|datetime| datetime.date) {
        Some(date) => Ok(Some(date.to_string())),
        None => Err(serde::de::Error::custom("expected a date such as 2027-01-31")),
    }
}
