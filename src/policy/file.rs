//! Parses one policy file, and words the mistakes in it. docs/policy.md describes the format.

use std::path::Path;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use toml::Spanned;

use super::names;
use super::paths::{PathSet, Pattern};
use super::rule::{Class, Rule, Tool, one_or_many};
use crate::failure::{Failure, Result};
use crate::text::units::{Size, Span};
use crate::text::{listed, matches};

/// A known word is suggested for a misspelt one if their Jaro-Winkler similarity is above this.
const SIMILAR_ENOUGH: f64 = 0.75;

/// One policy file as it is written. A `Spanned` value knows its place in the text, for messages.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct PolicyFile {
    pub version: Option<Spanned<u32>>,
    /// These files are read before this one, as a part of its layer.
    #[serde(deserialize_with = "one_or_many")]
    pub include: Vec<String>,
    pub preset: Option<Preset>,
    /// In the system's file, this lets the later layers only tighten.
    pub locked: bool,
    pub facts: DeclaredFacts,
    pub limits: Option<WrittenLimits>,
    pub unattended: Unattended,
    pub run: RunSettings,
    pub rule: Vec<Spanned<Rule>>,
    pub tool: Vec<Tool>,
    pub raise: Vec<Raise>,
    pub retire: Vec<Spanned<Retire>>,
    pub content: Vec<WrittenContent>,
    pub database: Vec<WrittenDatabase>,
}

/// A `[[database]]`, which names one that no `.env` or Compose file does.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenDatabase {
    /// It may refer to variables.
    pub url: String,
}

/// The `[run]` table.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RunSettings {
    /// Every run is sealed, unless it is started with `--no-seal`.
    pub seal: bool,
    /// With `false`, askfirst logs in to no database.
    pub keep_databases: Option<bool>,
}

/// A set of rules that is compiled in, and that a file can switch on.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Strict,
}

/// The `[facts]` table, which tells askfirst what it cannot find out by looking.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct DeclaredFacts {
    /// A tool makes these paths again, so losing them costs nothing.
    pub disposable: Vec<Pattern>,
    /// Deleting these paths asks, even if git has them.
    pub protected: Vec<Pattern>,
    pub protected_branches: Vec<String>,
    /// These kubeconfig contexts count as local, if their server is on this machine.
    pub local_contexts: Vec<String>,
    /// Writes to these hosts, and under a seal connections to them, run without a question.
    pub our_hosts: Vec<String>,
    /// A POST to one of these addresses only reads.
    pub read_only_posts: Vec<String>,
}

/// The `[limits]` table. [`super::Limits`] says what each limit means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenLimits {
    pub named_files: Option<usize>,
    pub snapshot_size: Option<Size>,
    pub checkpoint_size: Option<Size>,
    pub checkpoint_time: Option<Span>,
    pub database_time: Option<Span>,
    pub keep_for: Option<Span>,
    pub keep_size: Option<Size>,
    pub journal_size: Option<Size>,
    pub prompt_time: Option<Span>,
    pub approval_time: Option<Span>,
    pub refusals: Option<usize>,
    pub refusals_within: Option<Span>,
}

/// The `[unattended]` table, which says what happens to a question when no person is there.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Unattended {
    pub mode: Option<PolicyMode>,
    pub wait: Option<Span>,
    /// This command is run to tell a person about the request.
    #[serde(deserialize_with = "one_or_many")]
    pub notify: Vec<String>,
}

/// Whether an unattended call is refused at once, or waits for an approval.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PolicyMode {
    Refuse,
    Wait,
}

/// A `[[raise]]`, which gives a stricter class to the rules whose id matches `rule`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Raise {
    pub rule: Spanned<String>,
    pub class: Class,
}

/// A `[[retire]]`, which switches off the rules whose id matches `rule`, or all rules about `tool`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retire {
    pub rule: Option<Spanned<String>>,
    pub tool: Option<String>,
    pub reason: String,
}

/// A `[[content]]` rule, which refuses an added line that matches `pattern` in one of the `paths`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenContent {
    pub id: Option<String>,
    pub paths: PathSet,
    #[serde(default)]
    pub except: PathSet,
    pub pattern: LinePattern,
    pub message: String,
}

/// A regular expression in which `^` and `$` match at the ends of each line.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct LinePattern(pub Regex);

impl TryFrom<String> for LinePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match RegexBuilder::new(&text).multi_line(true).crlf(true).build() {
            Ok(regex) => Ok(Self(regex)),
            Err(error) => Err(format!("bad pattern: {}", error.to_string().lines().last().unwrap_or_default())),
        }
    }
}

impl Retire {
    /// Whether this entry retires `rule` for a call of `program`.
    pub(super) fn applies_to(&self, rule: &Rule, program: Option<&str>) -> bool {
        if self.rule.as_ref().is_some_and(|id| matches(id.get_ref(), &rule.id)) {
            return true;
        }
        // askfirst's own files stay guarded when the tool that would remove them is not.
        self.names_tool(program) && !listed(names::RULES_FOR_ASKFIRST, &rule.id)
    }

    /// Whether this entry retires all rules about the program or the MCP tool `name`.
    pub fn names_tool(&self, name: Option<&str>) -> bool {
        // Agents differ in which of the two they make of a hyphen.
        let plain = |name: &str| name.replace('-', "_");
        self.tool.as_deref().zip(name).is_some_and(|(tool, name)| matches(&plain(tool), plain(name)))
    }

    fn is_complete(&self) -> bool {
        let names_exactly_one = self.rule.is_some() != self.tool.is_some();
        names_exactly_one && !self.reason.trim().is_empty()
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

/// Returns what the TOML `text` has under `include`, without the work of checking the rest.
pub fn includes(text: &str) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Includes {
        #[serde(default, deserialize_with = "one_or_many")]
        include: Vec<String>,
    }
    toml::from_str::<Includes>(text).ok().map(|file| file.include)
}

/// Returns the `command` of each rule that the parser can make out in a broken file.
pub fn salvage_commands(text: &str) -> Vec<String> {
    let (table, _mistakes) = toml::de::DeTable::parse_recoverable(text);
    let Some(rules) = table.get_ref().get("rule").and_then(|rules| rules.get_ref().as_array()) else {
        return Vec::new();
    };
    let mut commands = Vec::new();
    for rule in rules {
        let Some(command) = rule.get_ref().get("command") else { continue };
        let values = match command.get_ref().as_array() {
            Some(many) => &many[..],
            None => std::slice::from_ref(command),
        };
        commands.extend(values.iter().filter_map(|value| value.get_ref().as_str()).map(String::from));
    }
    commands
}

/// Returns the failure for a mistake at the byte `offset` of `text`, which was read from `path`.
pub fn mistake(path: &Path, text: &str, offset: Option<usize>, cause: impl ToString) -> Failure {
    let line = offset.map(|offset| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
    Failure::config(path, line, cause)
}

/// Returns `; did you mean …?` if one of `known` is like `given`, and otherwise an empty string.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&given, name), name));
    match scored.max_by(|(first, _), (second, _)| first.total_cmp(second)) {
        Some((similarity, name)) if similarity > SIMILAR_ENOUGH => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}

/// Parses and checks `text`, which was read from `path`. It fails with the first mistake.
pub fn parse(path: &Path, text: &str) -> Result<PolicyFile> {
    let file: PolicyFile = toml::from_str(text)
        .map_err(|error| mistake(path, text, error.span().map(|span| span.start), reword(error.message())))?;
    let mistake_at = |offset: usize, cause: &str| mistake(path, text, Some(offset), cause);
    if let Some(version) = &file.version
        && *version.get_ref() != 1
    {
        return Err(mistake_at(version.span().start, "this askfirst reads only version 1"));
    }
    for rule in &file.rule {
        if let Some(flaw) = flaw_of(rule.get_ref()).map(String::from).or_else(|| word_in_unless(rule.get_ref())) {
            return Err(mistake_at(rule.span().start, &format!("rule {}: {flaw}", rule.get_ref().id)));
        }
    }
    for retire in &file.retire {
        if !retire.get_ref().is_complete() {
            return Err(mistake_at(retire.span().start, "`retire` needs a `reason`, and either `rule` or `tool`"));
        }
    }
    Ok(file)
}

/// Puts serde's message into TOML's words. A suggestion, if there is one, replaces the list of expected names.
fn reword(message: &str) -> String {
    let message = message
        .replace("unknown field", "unknown key")
        .replace("unknown variant", "unknown value")
        .replace("missing field", "missing key");
    if !message.starts_with("unknown") {
        return message;
    }
    // The first name in backquotes is the unknown one, and the others are those that were expected.
    let mut names = message.split('`').skip(1).step_by(2);
    let Some(given) = names.next() else { return message };
    let suggestion = suggestion(given, names);
    if suggestion.is_empty() {
        return message;
    }
    format!("{}{suggestion}", message.split(", expected").next().unwrap_or_default())
}

/// Returns why `rule` cannot stand in a policy. Unlike a built-in rule, it must name its program or its tool.
fn flaw_of(rule: &Rule) -> Option<&'static str> {
    if let Some(flaw) = rule.flaw() {
        return Some(flaw);
    }
    if rule.is_about_tools() {
        let has_words =
            [&rule.command, &rule.flags, &rule.operands, &rule.unless, &rule.except].iter().any(|key| !key.is_empty());
        let is_about_files = rule.destroys.is_some() || rule.snapshot;
        return (has_words || is_about_files)
            .then_some("a rule with `server` or `tool` can match only `arguments` besides");
    }
    if !rule.arguments.is_empty() {
        return Some("`arguments` needs `server` or `tool`");
    }
    if rule.command.is_empty() || !rule.command.iter().all(|command| starts_with_program(command)) {
        return Some("`command` must start with a program's name");
    }
    None
}

/// Says how to write a word in the `unless` of `rule`, if there is one. It would match in any position, even as a name.
fn word_in_unless(rule: &Rule) -> Option<String> {
    let word = rule.unless.iter().find(|condition| !condition.starts_with('-'))?;
    let plain = rule.command.first()?.split_whitespace().take_while(|word| !word.starts_with(['<', '-', '*']));
    let start = Vec::from_iter(plain).join(" ");
    Some(format!("`unless` takes only flags. Give `{word}` its place in the command: except = \"{start} {word}\""))
}

fn starts_with_program(command: &str) -> bool {
    command.split_whitespace().next().is_some_and(|program| !program.contains(['*', '/']))
}
