//! `askfirst changes`, with loop-gate's output, messages and exit codes.

use std::path::PathBuf;

use clap::ValueEnum;

use super::Outcome;
use super::args::Changes;
use crate::call::{Context, Input};
use crate::facts::git::Repo;
use crate::facts::places;
use crate::failure::Failure;
use crate::policy::gate::{self, Action, Flaw, Gate};
use crate::policy::name_of;
use crate::text::escape;
use crate::tools::git::At;

const ESCALATE: u8 = 2;

pub fn changes(options: &Changes) -> Outcome {
    judge(options).or_else(|error| {
        eprintln!("{}", escape(&error.to_string()));
        Ok(1)
    })
}

fn from_git(range: Option<&str>) -> Result<(PathBuf, Vec<String>), Box<dyn std::error::Error>> {
    let repo = Repo::at(&At { context: Context::here(Input::Nothing), options: Vec::new() })?
        .ok_or("--staged and --range need a git repository.")?;
    let commit = |name: &str| {
        repo.commit(&(if name.is_empty() { "HEAD" } else { name }).into())?
            .ok_or_else(|| Box::<dyn std::error::Error>::from(format!("Unknown commit in --range: {name}.")))
    };
    let paths = match range.map(|range| range.split_once("..").ok_or("--range takes A..B or A...B.")).transpose()? {
        None => repo.listed("diff-index", ["--cached", &repo.base()?, "--"])?,
        Some((from, to)) => {
            let (start, end) = (commit(from)?, commit(to.trim_start_matches('.'))?);
            let start = if to.starts_with('.') { repo.merge_base(&start, &end)?.unwrap_or(start) } else { start };
            repo.listed("diff-tree", [&*start, &end])?
        }
    };
    Ok((repo.root.clone(), paths.iter().map(|path| repo.relative(path).to_string_lossy().into()).collect()))
}

fn judge(options: &Changes) -> Outcome {
    let has_paths =
        options.paths.as_ref().is_some_and(|paths| !paths.is_empty()) || options.staged || options.range.is_some();
    let action = options.action.as_ref().filter(|_| has_paths).ok_or("check requires --action and --paths.")?;
    let action = Action::from_str(action, false)
        .map_err(|_| format!("Invalid --action: {action}. Use one of: commit, merge, auto-merge."))?;
    let cwd = std::env::current_dir()?;
    let (root, paths) = match &options.paths {
        Some(list) => {
            let inside = |path: &str| {
                (path.starts_with('/') || path.starts_with("../"))
                    .then(|| Some(places::entry(&cwd.join(path)).strip_prefix(&cwd).ok()?.to_str()?.to_owned()))
                    .flatten()
            };
            let paths: Vec<String> = list
                .split(',')
                .map(str::trim)
                .filter(|path| !path.is_empty())
                .map(|path| inside(path).unwrap_or(path.into()))
                .collect();
            (
                cwd.clone(),
                Some(paths)
                    .filter(|paths| !paths.is_empty())
                    .ok_or("--paths must contain at least one non-empty path.")?,
            )
        }
        None => from_git(options.range.as_deref())?,
    };
    let file = options
        .gate_file
        .clone()
        .unwrap_or_else(|| if root == cwd { gate::FILE.into() } else { root.join(gate::FILE) });
    let bytes = std::fs::read(&file)
        .map_err(|_| format!("Gate config not found: {}. Create it, or name one with --gate-file.", file.display()))?;
    let cause = |failure: Failure| match failure {
        Failure::Config { file: place, cause } => place
            .strip_prefix(&format!("{}:", file.display()))
            .map_or(cause.clone(), |line| format!("line {line}: {cause}")),
        other => other.to_string(),
    };
    let gate = Gate::parse(&file, &bytes).map_err(|flaw| match flaw {
        Flaw::Yaml(failure) => format!("Invalid YAML in {}: {}", file.display(), cause(failure)),
        Flaw::Config(failure) => format!("Invalid gate config at {}: {}", file.display(), cause(failure)),
    })?;
    gate.warnings.iter().for_each(|warning| eprintln!("{}", escape(warning)));
    let decision = gate.check(action, &paths);
    if options.format.json {
        println!("{}", crate::text::escape_json(&serde_json::to_string_pretty(&decision)?));
    } else {
        println!(
            "{} [{}] — {}",
            if decision.allowed { "ALLOWED" } else { "ESCALATE" },
            name_of(&decision.trigger),
            escape(&decision.reason)
        );
    }
    Ok(if decision.allowed { 0 } else { ESCALATE })
}
