//! Finds the files that an agent reads its settings from.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Agent;
use crate::caller::Caller;
use crate::facts::places;
use crate::policy::by_name;
use crate::sys::{lookup, paths};
use crate::text::matches;

/// Whose settings a file has.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// They are an administrator's.
    Managed,
    Project,
    User,
}

/// Returns the user's file that our hook for `agent` goes into, whether or not that exists.
pub fn of_user(caller: &Caller, agent: Agent) -> Option<PathBuf> {
    Some(agent.user_folder(caller)?.join(agent.user_file))
}

/// Returns the project's file that our hook for `agent` goes into, whether or not that exists.
pub fn of_project(caller: &Caller, agent: Agent) -> Option<PathBuf> {
    Some(project(caller, agent)?.join(agent.project_file))
}

/// The project is the current directory if that has the agent's folder, and otherwise the top of the work tree.
fn project(caller: &Caller, agent: Agent) -> Option<&Path> {
    let cwd = caller.dir.as_deref()?;
    if cwd.join(agent.project_folder()).is_dir() { Some(cwd) } else { Some(places::work_tree(cwd).unwrap_or(cwd)) }
}

/// Returns the settings files of `agent` that exist, strongest first.
pub fn all(caller: &Caller, agent: Agent) -> Vec<(Scope, PathBuf)> {
    let mut patterns = Vec::from_iter(agent.managed_files.iter().map(|file| (Scope::Managed, PathBuf::from(file))));
    if let Some(project) = project(caller, agent) {
        let names = agent.other_project_files.iter().chain([&agent.project_file]);
        patterns.extend(names.map(|name| (Scope::Project, project.join(name))));
    }
    if let Some(folder) = agent.user_folder(caller) {
        let names = agent.other_user_files.iter().chain([&agent.user_file]);
        patterns.extend(names.map(|name| (Scope::User, folder.join(name))));
    }
    let mut files: Vec<(Scope, PathBuf)> = Vec::new();
    for (scope, pattern) in patterns {
        for path in existing(&pattern) {
            // In the home directory, the project's file is the user's.
            files.retain(|(_, known)| *known != path);
            files.push((scope, path));
        }
    }
    files
}

/// Lists the files that `pattern` names, which may have a `*` in its last name. Of those, the later name is stronger.
fn existing(pattern: &Path) -> Vec<PathBuf> {
    let name = String::from_utf8_lossy(by_name::name(pattern));
    if !name.contains('*') {
        return if pattern.exists() { vec![pattern.into()] } else { Vec::new() };
    }
    let entries = paths::list(pattern.parent().unwrap_or(pattern)).unwrap_or_default();
    let mut found = Vec::from_iter(entries.iter().map(|entry| entry.path()));
    found.retain(|path| matches(&name, by_name::name(path)));
    found.sort_by(|first, second| second.cmp(first));
    found
}

/// Whether the caller has `agent`: its program is on PATH, or it has made its folder.
pub fn is_installed(caller: &Caller, agent: Agent) -> bool {
    lookup::real_tool(&caller.env, agent.program).is_some() || agent.user_folder(caller).is_some_and(|dir| dir.is_dir())
}
