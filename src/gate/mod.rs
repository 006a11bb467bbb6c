//! gate.yaml: which changed paths need a person. The file, checks and reasons are those of loop-gate.

mod minimatch;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};
use crate::text::{plain_spaces, yaml};
use minimatch::Minimatch;

pub const FILE: &str = "gate.yaml";

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Action {
    Commit,
    Merge,
    AutoMerge,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    Ok,
    Denylist,
    FileCount,
    NotAllowlisted,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub allowed: bool,
    pub trigger: Trigger,
    pub reason: String,
    pub matched_paths: Vec<String>,
}

/// Other keys are ignored, so that other tools can share the file.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    version: serde_json::Value,
    denylist: Vec<serde_json::Value>,
    max_files: Option<serde_json::Value>,
    auto_merge_allowlist: Option<Vec<serde_json::Value>>,
}

pub struct Gate {
    denylist: Vec<Minimatch>,
    most_files: Option<f64>,
    allowlist: Vec<Minimatch>,
    /// What looks like a mistake, though loop-gate takes it.
    pub warnings: Vec<String>,
}

pub enum Flaw {
    Yaml(Failure),
    Config(Failure),
}

const KEYS: [&str; 4] = ["version", "denylist", "maxFiles", "autoMergeAllowlist"];

/// The keys that are near one of ours, and the globs that no path from git can match.
fn warnings(file: &serde_json::Value) -> Vec<String> {
    let mut warnings = Vec::new();
    let is_near = |key: &str, known: &str| strsim::levenshtein(&key.to_lowercase(), &known.to_lowercase()) <= 2;
    for key in file.as_object().into_iter().flat_map(|fields| fields.keys()).filter(|key| !KEYS.contains(&key.as_str()))
    {
        if let Some(known) = KEYS.iter().find(|known| is_near(key, known)) {
            warnings.push(format!("the key `{key}` is ignored; did you mean `{known}`?"));
        }
    }
    let lists = [&file["denylist"], &file["autoMergeAllowlist"]].into_iter().filter_map(|list| list.as_array());
    for glob in lists.flatten().filter_map(|glob| glob.as_str()) {
        if glob.starts_with("./") || glob.starts_with('/') || glob.ends_with('/') {
            warnings.push(format!("`{glob}` matches no file; write it like `secrets/**`"));
        }
    }
    warnings
}

/// Whether `bytes` are meant for us. Other tools have a gate.yaml too.
pub fn is_ours(bytes: &[u8]) -> bool {
    let text = crate::text::decode(bytes).to_lowercase();
    KEYS[1..].iter().any(|key| text.contains(&key.to_lowercase()))
}

impl Gate {
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Flaw> {
        let whole = yaml::parse::<serde_json::Value>(path, bytes).map_err(Flaw::Yaml)?;
        let fields: Fields = yaml::parse(path, bytes).map_err(Flaw::Config)?;
        let flaw = |key: &str, cause: &str| {
            let line = crate::text::decode(bytes).lines().position(|line| line.trim_start().starts_with(key));
            Flaw::Config(Failure::config(path, line.map(|index| index + 1), format!("`{key}` must be {cause}")))
        };
        let globs = |key: &str, list: &[serde_json::Value]| {
            list.iter()
                .map(|glob| glob.as_str().map(Minimatch::new).ok_or_else(|| flaw(key, "a list of strings")))
                .collect::<Result<Vec<_>, _>>()
        };
        if fields.version.as_f64() != Some(1.0) {
            return Err(flaw("version", "the number 1"));
        }
        Ok(Self {
            warnings: warnings(&whole).iter().map(|warning| format!("{}: {warning}", path.display())).collect(),
            denylist: globs("denylist", &fields.denylist)?,
            most_files: fields
                .max_files
                .map(|most| most.as_f64().ok_or_else(|| flaw("maxFiles", "a number")))
                .transpose()?,
            allowlist: globs("autoMergeAllowlist", &fields.auto_merge_allowlist.unwrap_or_default())?,
        })
    }

    pub fn denies(&self, path: &str) -> bool {
        let path = plain_spaces(&normalise(path));
        self.denylist.iter().any(|glob| glob.matches(&path))
    }

    pub fn check(&self, action: Action, paths: &[String]) -> Decision {
        let escalate = |trigger, cause: String, matched_paths| Decision {
            allowed: false,
            trigger,
            reason: format!("{cause}. Escalating for human review."),
            matched_paths,
        };
        let those = |keep: &dyn Fn(&str) -> bool| paths.iter().filter(|path| keep(path)).cloned().collect::<Vec<_>>();
        let denied = those(&|path| self.denies(path));
        let unlisted = those(&|path| {
            action == Action::AutoMerge
                && !self.allowlist.iter().any(|glob| glob.matches(&plain_spaces(&normalise(path))))
        });
        if !denied.is_empty() {
            escalate(
                Trigger::Denylist,
                format!("{} path(s) match the denylist: {}", denied.len(), denied.join(", ")),
                denied,
            )
        } else if let Some(most) = self.most_files.filter(|&most| paths.len() as f64 > most) {
            escalate(
                Trigger::FileCount,
                format!("{} changed file(s) exceeds the max-files threshold ({most})", paths.len()),
                paths.into(),
            )
        } else if !unlisted.is_empty() {
            escalate(
                Trigger::NotAllowlisted,
                format!("{} path(s) are not on the auto-merge allowlist: {}", unlisted.len(), unlisted.join(", ")),
                unlisted,
            )
        } else {
            Decision {
                allowed: true,
                trigger: Trigger::Ok,
                reason: "Within policy — cleared to proceed.".into(),
                matched_paths: Vec::new(),
            }
        }
    }
}

/// Without `.`, doubled slashes and any `..` that can be resolved.
pub fn normalise(path: &str) -> String {
    let mut names: Vec<&str> = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name == ".." && names.last().is_some_and(|last| *last != "..") { _ = names.pop() } else { names.push(name) }
    }
    let slash = |is_there: bool| if is_there { "/" } else { "" };
    format!("{}{}{}", slash(path.starts_with('/')), names.join("/"), slash(path.ends_with('/') && !names.is_empty()))
}
