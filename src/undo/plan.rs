//! Judges an undo plan. A plan is data: nothing in it is ever run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{compare, store};
use crate::caller::Caller;
use crate::facts::files;
use crate::sys::paths;
use crate::text::escape_path;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Accept,
    AcceptWithWarning,
    Reject,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[serde(
        rename = "file_write",
        alias = "file_delete",
        alias = "file_move",
        alias = "dir_change",
        alias = "config_change"
    )]
    File,
    #[serde(
        rename = "external_message",
        alias = "deploy",
        alias = "api_call",
        alias = "payment",
        alias = "publish",
        alias = "delete_remote"
    )]
    Irreversible,
    GitPush,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Risk {
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    BuiltinRestore,
    Commands,
    Compensation,
    None,
}

#[derive(Serialize)]
pub struct Judged {
    pub verdict: Verdict,
    pub reasons: Vec<String>,
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

fn texts(value: &Value) -> Vec<&str> {
    value.as_array().map_or_else(|| Vec::from_iter(text(value)), |items| items.iter().filter_map(text).collect())
}

fn choice<T: DeserializeOwned>(name: &str, value: Option<&str>) -> Result<T, String> {
    let value = value.ok_or_else(|| format!("{name} is missing"))?;
    serde_json::from_value(value.to_lowercase().into())
        .map_err(|_| format!("{name} `{value}` is not one that askfirst knows"))
}

pub fn judge(caller: &Caller, plan: &Value) -> Judged {
    let kind = if plan["undo"]["kind"].is_null() { Some("none") } else { text(&plan["undo"]["kind"]) };
    let mut found: Vec<(Verdict, String)> = match (
        choice("action.type", text(&plan["action"]["type"])),
        choice("risk", text(&plan["risk"])),
        choice("undo.kind", kind),
    ) {
        (Ok(action), Ok(risk), Ok(kind)) => check(caller, plan, action, risk, kind),
        (action, risk, kind) => [action.err(), risk.err(), kind.err()]
            .into_iter()
            .flatten()
            .map(|reason| (Verdict::Reject, reason))
            .collect(),
    };
    if text(&plan["action"]["description"]).is_none() {
        found.push((Verdict::AcceptWithWarning, "action.description is missing".into()));
    }
    let verdict = found.iter().map(|reason| reason.0).max().unwrap_or(Verdict::Accept);
    found.retain(|reason| reason.0 > Verdict::Accept || verdict < Verdict::Reject);
    Judged { verdict, reasons: found.into_iter().map(|reason| reason.1).collect() }
}

fn check(caller: &Caller, plan: &Value, action: Action, risk: Risk, kind: Kind) -> Vec<(Verdict, String)> {
    let (has_steps, has_check) = (
        plan["undo"]["steps"].is_array() && !texts(&plan["undo"]["steps"]).is_empty(),
        text(&plan["verify"]["check"]).is_some(),
    );
    let is_file_at_risk = action == Action::File && risk != Risk::Low;
    let rules = [
        (
            action == Action::Irreversible && kind != Kind::Compensation,
            Verdict::Reject,
            "this act cannot be taken back, so undo.kind must be `compensation`",
        ),
        (
            action == Action::GitPush && !matches!(kind, Kind::Commands | Kind::Compensation),
            Verdict::Reject,
            "a push needs `commands` or `compensation`",
        ),
        (
            is_file_at_risk && !matches!(kind, Kind::BuiltinRestore | Kind::Commands),
            Verdict::Reject,
            "a file action at medium risk or more needs `builtin_restore` or `commands`",
        ),
        (
            matches!(kind, Kind::Commands | Kind::Compensation) && !has_steps,
            Verdict::Reject,
            "undo.steps lists no step",
        ),
        (
            kind == Kind::Commands && !has_check,
            Verdict::Reject,
            "`commands` needs verify.check, to tell whether the undo worked",
        ),
        (
            action == Action::File && !is_file_at_risk && kind == Kind::None,
            Verdict::AcceptWithWarning,
            "there is no undo; the risk is said to be low",
        ),
        (
            kind == Kind::BuiltinRestore && risk == Risk::Critical && !has_check,
            Verdict::AcceptWithWarning,
            "a critical action should have verify.check",
        ),
        (kind == Kind::Commands, Verdict::Accept, "it has steps that undo the action, and a check"),
        (kind == Kind::Compensation, Verdict::Accept, "it has steps that make up for the action"),
    ];
    let mut found: Vec<_> = rules.into_iter().filter(|rule| rule.0).map(|rule| (rule.1, rule.2.to_owned())).collect();
    if kind == Kind::BuiltinRestore && action == Action::File {
        found.push(coverage(caller, plan).map_or_else(
            |reason| (Verdict::Reject, reason),
            |id| (Verdict::Accept, format!("snapshot {id} is intact and covers every target")),
        ));
    }
    found
}

/// The id of the snapshot, if it is intact and has every file that the targets hold now.
fn coverage(caller: &Caller, plan: &Value) -> Result<String, String> {
    let id = text(&plan["undo"]["snapshot"]).ok_or("`builtin_restore` needs undo.snapshot")?;
    let manifest = store::find(caller, id)
        .map_err(|failure| failure.to_string())?
        .ok_or(format!("there is no snapshot {id}"))?
        .read()
        .map_err(|flaw| format!("snapshot {id} {flaw}"))?;
    if let Some(path) = compare::damaged(caller, &manifest).first() {
        return Err(format!("snapshot {id} is damaged: the backup of {}", escape_path(path)));
    }
    let targets = [&plan["action"]["targets"], &plan["action"]["target"]]
        .into_iter()
        .map(texts)
        .find(|targets| !targets.is_empty())
        .ok_or("`builtin_restore` needs action.target or action.targets")?;
    let known: HashSet<&Path> = manifest.entries.iter().map(|entry| entry.path.path()).collect();
    for target in targets {
        let path: PathBuf = paths::entry(&caller.absolute(target).map_err(|error| error.to_string())?);
        let now = files::all_below([&path]).map_err(|failure| failure.to_string())?;
        let is_there = known.iter().any(|known| known.starts_with(&path));
        if let Some(missing) = now
            .iter()
            .map(|file| &file.path)
            .find(|path| !known.contains(path.as_path()))
            .or((!is_there).then_some(&path))
        {
            return Err(format!("snapshot {id} does not cover {}", escape_path(missing)));
        }
    }
    Ok(manifest.id)
}
