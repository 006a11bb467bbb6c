//! The files that askfirst consists of, and the agents' settings that make it run.
//!
//! [`Own`] lists the first kind. [`is_hook_settings`] and [`decides_hook`] recognise the second.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{input, policy_files};
use crate::caller::Caller;
use crate::policy::agents::{AGENTS, Agent};
use crate::policy::{builtin, by_name};
use crate::sys::paths::{entry, physical};
use crate::sys::{lookup, process};
use crate::text;

/// The policy file that applies to every user.
pub const SYSTEM_POLICY: &str = "/etc/askfirst/policy.toml";
/// The file that puts the shims on the PATH of every login shell.
pub const PROFILE_SNIPPET: &str = "/etc/profile.d/askfirst.sh";

/// Returns the path of the caller's own policy file, whether or not it exists.
pub fn user_policy(caller: &Caller) -> Option<PathBuf> {
    Some(caller.directories.config.as_ref()?.join("askfirst/policy.toml"))
}

/// Returns the directory where `install` puts the shims and shell snippets by default.
pub fn data_dir(caller: &Caller) -> Option<PathBuf> {
    Some(caller.directories.data.as_ref()?.join("askfirst"))
}

/// The paths of the binary, the shims, the policy and the state.
pub struct Own(Vec<PathBuf>);

impl Own {
    /// Lists the paths, apart from the shims on PATH, since finding those takes a read in each directory.
    pub fn find(caller: &Caller) -> Self {
        let mut named = vec![PathBuf::from(PROFILE_SNIPPET)];
        named.extend(Path::new(SYSTEM_POLICY).parent().map(PathBuf::from));
        if let Some(policy) = user_policy(caller) {
            named.extend(policy.parent().map(PathBuf::from));
        }
        let policy = policy_files::without_project(caller);
        named.extend(policy.sources.into_iter().filter(|source| source.is_included).map(|source| source.path));
        named.extend(data_dir(caller));
        named.extend(caller.state.all().iter().cloned());
        let mut own = Self(Vec::from_iter(process::own_program()));
        own.add(named);
        own
    }

    /// Lists all the paths.
    pub fn with_shims(caller: &Caller) -> Self {
        let mut own = Self::find(caller);
        own.add(shims_on_path(caller));
        own
    }

    fn add(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            self.0.push(entry(&path));
            if path.is_symlink() {
                self.0.push(physical(&path));
            }
        }
    }

    /// Whether writing at `path` changes askfirst.
    pub fn contains(&self, path: &Path) -> bool {
        self.0.iter().any(|own| path.starts_with(own)) || is_link_to_askfirst(path)
    }

    /// Whether `path`, which has no link in it, is a part of askfirst.
    #[cfg(target_os = "linux")]
    pub fn has(&self, path: &Path) -> bool {
        self.0.iter().any(|own| is_at_or_below(path, own))
    }

    /// Whether a part of askfirst is, or would be, below `dir`.
    #[cfg(target_os = "linux")]
    pub fn is_below(&self, dir: &Path) -> bool {
        self.0.iter().any(|own| is_at_or_below(own, dir))
    }

    /// Whether removing `path` takes a part of askfirst along.
    pub fn goes_with(&self, path: &Path) -> bool {
        self.contains(path) || self.0.iter().any(|own| own.starts_with(path) && own.symlink_metadata().is_ok())
    }
}

/// A seal asks this for every call, and most paths differ in their bytes, which is quicker to see.
#[cfg(target_os = "linux")]
fn is_at_or_below(path: &Path, top: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(top.as_os_str().as_encoded_bytes()) && path.starts_with(top)
}

fn shims_on_path(caller: &Caller) -> Vec<PathBuf> {
    let mut shims = Vec::new();
    for dir in lookup::search_path(&caller.env) {
        for name in builtin::CORE.iter().chain(&["askfirst"]) {
            let path = dir.join(name);
            if path.is_absolute() && lookup::is_askfirst(&path) {
                shims.push(path);
            }
        }
    }
    shims
}

fn is_link_to_askfirst(path: &Path) -> bool {
    path.is_symlink() && physical(path).ends_with("askfirst") && lookup::is_askfirst(path)
}

/// Whether `path` is an agent's settings file or plugin that calls our hook.
pub fn is_hook_settings(caller: &Caller, path: &Path) -> bool {
    if !text::listed("*.json askfirst.js", by_name::name(path)) {
        return false;
    }
    if !AGENTS.iter().any(|agent| is_in_folder_of(caller, agent, path)) {
        return false;
    }
    let Ok(settings) = input::small_file(path) else { return false };
    text::contains(&settings, b"askfirst") && text::contains(&settings, b" hook ")
}

/// Whether `path` is below a folder that has settings of `agent`: a project's, the user's or an administrator's.
fn is_in_folder_of(caller: &Caller, agent: &Agent, path: &Path) -> bool {
    // A tree may have many JSON files, so a folder's links are resolved only if its name is in the path.
    let is_below =
        |dir: &Path| path.iter().any(|name| Some(name) == dir.file_name()) && physical(path).starts_with(physical(dir));
    path.ancestors().any(|dir| dir.ends_with(agent.project_folder()) || dir.ends_with(agent.folder))
        || agent.user_folder(caller).is_some_and(|dir| is_below(&dir))
        || agent.managed_files.iter().filter_map(|file| Path::new(file).parent()).any(is_below)
}

/// Whether the folder `dir` has an agent's settings that call our hook.
pub fn has_hook_settings(caller: &Caller, dir: &Path) -> bool {
    let files = AGENTS.iter().flat_map(|agent| agent.other_project_files.iter().chain([&agent.user_file]));
    // The folder may be the agent's own, or the one in that which has the hooks.
    let names: BTreeSet<&str> = files.flat_map(|file| [file, file.rsplit('/').next().unwrap_or(file)]).collect();
    names.iter().any(|name| is_hook_settings(caller, &dir.join(name)))
}

/// Returns the agent whose settings are at `path`, if any.
pub fn agent_with_settings_at(caller: &Caller, path: &Path) -> Option<&'static Agent> {
    if !text::listed("settings*.json", by_name::name(path)) {
        return None;
    }
    let dir = path.parent()?;
    AGENTS
        .iter()
        .find(|agent| dir.ends_with(agent.project_folder()) || agent.user_folder(caller).as_deref() == Some(dir))
}

/// Whether writing `path` could switch our hook off.
pub fn decides_hook(caller: &Caller, path: &Path) -> bool {
    if is_hook_settings(caller, path) {
        return true;
    }
    // Any of an agent's settings files can switch off the hooks of the others.
    let Some(agent) = agent_with_settings_at(caller, path) else { return false };
    agent.user_folder(caller).is_some_and(|dir| is_hook_settings(caller, &dir.join(agent.user_file)))
        || is_hook_settings(caller, &path.with_file_name("settings.json"))
}
