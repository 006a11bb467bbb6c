//! The format of a policy file, and mistakes in one.

use std::path::Path;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use toml::Spanned;

use super::paths::{PathSet, Pattern};
use super::rule::{Class, Rule, Tool, one_or_many};
use crate::failure::{Failure, Result};
use crate::text::units::{Size, Span};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct PolicyFile {
    pub version: Option<Spanned<u32>>,
    pub preset: Option<Preset>,
    pub locked: bool,
    pub facts: Facts,
    pub limits: Option<Limits>,
    pub unattended: Unattended,
    pub rule: Vec<Spanned<Rule>>,
    pub tool: Vec<Tool>,
    pub raise: Vec<Raise>,
    pub retire: Vec<Spanned<Retire>>,
    pub content: Vec<Content>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Strict,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Facts {
    pub disposable: Vec<Pattern>,
    pub protected: Vec<Pattern>,
    pub protected_branches: Vec<String>,
    pub local_contexts: Vec<String>,
    pub our_hosts: Vec<String>,
    pub read_only_posts: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub named_files: Option<usize>,
    pub snapshot_size: Option<Size>,
    pub keep_for: Option<Span>,
    pub keep_size: Option<Size>,
    pub journal_size: Option<Size>,
    pub prompt_time: Option<Span>,
    pub approval_time: Option<Span>,
    pub refusals: Option<usize>,
    pub refusals_within: Option<Span>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Unattended {
    pub mode: Option<Mode>,
    pub wait: Option<Span>,
    #[serde(deserialize_with = "one_or_many")]
    pub notify: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Refuse,
    Wait,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Raise {
    pub rule: Spanned<String>,
    pub class: Class,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retire {
    pub rule: Option<Spanned<String>>,
    pub tool: Option<String>,
    pub reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Content {
    pub id: Option<String>,
    pub paths: PathSet,
    #[serde(default)]
    pub except: PathSet,
    pub pattern: LinePattern,
    pub message: String,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct LinePattern(pub Regex);

impl TryFrom<String> for LinePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let built = RegexBuilder::new(&text).multi_line(true).crlf(true).build();
        built
            .map(Self)
            .map_err(|error| format!("bad pattern: {}", error.to_string().lines().last().unwrap_or_default()))
    }
}

impl PolicyFile {
    /// Puts the real directory in place of `~` and of links, at the start of each path.
    pub fn resolve_paths(&mut self, home: Option<&Path>) {
        let in_content =
            self.content.iter_mut().flat_map(|rule| rule.paths.patterns_mut().chain(rule.except.patterns_mut()));
        for pattern in self.facts.disposable.iter_mut().chain(&mut self.facts.protected).chain(in_content) {
            pattern.resolve(home);
        }
    }
}

/// The `command` of each rule that the parser can make out in a broken file.
pub fn salvage_commands(text: &str) -> Vec<String> {
    let (table, _mistakes) = toml::de::DeTable::parse_recoverable(text);
    let rules = table.get_ref().get("rule").and_then(|rules| rules.get_ref().as_array());
    let mut commands = Vec::new();
    for command in rules.into_iter().flatten().filter_map(|rule| rule.get_ref().get("command")) {
        let one_or_many = command.get_ref().as_array().map_or(std::slice::from_ref(command), |many| many);
        commands.extend(one_or_many.iter().filter_map(|command| command.get_ref().as_str()).map(String::from));
    }
    commands
}

pub fn mistake(path: &Path, text: &str, offset: Option<usize>, cause: impl ToString) -> Failure {
    let line = offset.map(|offset| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
    Failure::config(path, line, cause)
}

/// `; did you mean …?`, if one of `known` is near `given`.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&given.to_lowercase(), name), name));
    let nearest = scored.filter(|scored| scored.0 > 0.75).max_by(|first, second| first.0.total_cmp(&second.0));
    nearest.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}

pub fn parse(path: &Path, text: &str) -> Result<PolicyFile> {
    let file: PolicyFile = toml::from_str(text).map_err(|error| {
        let message = error
            .message()
            .replace("unknown field", "unknown key")
            .replace("unknown variant", "unknown value")
            .replace("missing field", "missing key");
        let mut quoted = message.split('`').skip(1).step_by(2);
        let near = quoted
            .next()
            .filter(|_| message.starts_with("unknown"))
            .map(|given| suggestion(given, quoted))
            .filter(|near| !near.is_empty());
        let cause = near.map_or(message.clone(), |near| {
            format!("{}{near}", message.split(", expected").next().unwrap_or_default())
        });
        mistake(path, text, error.span().map(|span| span.start), cause)
    })?;
    let version = file
        .version
        .iter()
        .filter(|version| *version.get_ref() != 1)
        .map(|version| (version.span(), "this askfirst reads only version 1".to_owned()));
    let rules = file.rule.iter().filter_map(|spanned| {
        let rule = spanned.get_ref();
        let is_unnamed = rule.command.is_empty()
            || rule
                .command
                .iter()
                .any(|command| command.split_whitespace().next().is_none_or(|program| program.contains(['*', '/'])));
        let flaw = rule.flaw().or(is_unnamed.then_some("`command` must start with a program's name"))?;
        Some((spanned.span(), format!("rule {}: {flaw}", rule.id)))
    });
    let is_vague = |retire: &Retire| retire.rule.is_some() == retire.tool.is_some() || retire.reason.trim().is_empty();
    let retired = file
        .retire
        .iter()
        .filter(|retire| is_vague(retire.get_ref()))
        .map(|retire| (retire.span(), "`retire` needs a `reason`, and either `rule` or `tool`".to_owned()));
    let first = version.chain(rules).chain(retired).next();
    first.map_or(Ok(file), |(span, cause)| Err(mistake(path, text, Some(span.start), cause)))
}
