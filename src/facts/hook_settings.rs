//! Recognises the agents' settings that make our hook run.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::input;
use crate::caller::Caller;
use crate::policy::agents::{AGENTS, Agent};
use crate::policy::by_name;
use crate::sys::paths::{entry, physical};
use crate::text;

/// Whether the file at `path` has the words of our hook's command.
pub fn names_hook(path: &Path) -> bool {
    let Ok(settings) = input::small_file(path) else { return false };
    text::contains(&settings, b"askfirst") && text::contains(&settings, b" hook ")
}

/// Answers questions about any number of paths.
pub struct HookSettings<'c> {
    caller: &'c Caller,
    /// The user's file of each agent, where it really is. It may be a link into somebody's dotfiles.
    real_files: OnceCell<Vec<(&'static Agent, PathBuf)>>,
}

impl<'c> HookSettings<'c> {
    /// Looks at nothing yet.
    pub fn new(caller: &'c Caller) -> Self {
        Self { caller, real_files: OnceCell::new() }
    }

    /// Whether `path` is an agent's settings file or plugin that calls our hook.
    pub fn calls_hook(&self, path: &Path) -> bool {
        if !text::listed("*.json askfirst.js", by_name::name(path)) {
            return false;
        }
        let is_in_folder = AGENTS.iter().any(|agent| self.is_in_folder_of(agent, path));
        (is_in_folder || self.agent_with_real_file(path).is_some()) && names_hook(path)
    }

    /// Whether the folder `dir` has an agent's settings that call our hook.
    pub fn are_in(&self, dir: &Path) -> bool {
        let files = AGENTS.iter().flat_map(|agent| agent.other_project_files.iter().chain([&agent.user_file]));
        // The folder may be the agent's own, or the one in that which has the hooks.
        let names: BTreeSet<&str> = files.flat_map(|file| [file, file.rsplit('/').next().unwrap_or(file)]).collect();
        names.iter().any(|name| self.calls_hook(&dir.join(name)))
            || self.real_files().iter().any(|(_, file)| file.starts_with(dir) && self.calls_hook(file))
    }

    /// Returns the agent whose settings are at `path`, if any.
    pub fn agent_at(&self, path: &Path) -> Option<&'static Agent> {
        let name = by_name::name(path);
        if !text::listed("*.json", name) {
            return None;
        }
        let dir = path.parent()?;
        let is_its_folder = |agent: &&Agent| {
            dir.ends_with(agent.project_folder()) || agent.user_folder(self.caller).as_deref() == Some(dir)
        };
        let by_folder = if text::listed("settings*", name) { AGENTS.iter().find(is_its_folder) } else { None };
        by_folder.or_else(|| self.agent_with_real_file(path))
    }

    /// Whether writing `path` could switch our hook off.
    pub fn decides_hook(&self, path: &Path) -> bool {
        if self.calls_hook(path) {
            return true;
        }
        // Any of an agent's settings files can switch off the hooks of the others.
        let Some(agent) = self.agent_at(path) else { return false };
        agent.user_folder(self.caller).is_some_and(|dir| self.calls_hook(&dir.join(agent.user_file)))
            || self.calls_hook(&path.with_file_name("settings.json"))
    }

    /// Whether `path` is below a folder that has settings of `agent`: a project's, the user's or an administrator's.
    fn is_in_folder_of(&self, agent: &Agent, path: &Path) -> bool {
        // A tree may have many JSON files, so a folder's links are resolved only if its name is in the path.
        let is_below = |dir: &Path| {
            path.iter().any(|name| Some(name) == dir.file_name()) && physical(path).starts_with(physical(dir))
        };
        path.ancestors().any(|dir| dir.ends_with(agent.project_folder()) || dir.ends_with(agent.folder))
            || agent.user_folder(self.caller).is_some_and(|dir| is_below(&dir))
            || agent.managed_files.iter().filter_map(|file| Path::new(file).parent()).any(is_below)
    }

    fn agent_with_real_file(&self, path: &Path) -> Option<&'static Agent> {
        let is_path = |file: &PathBuf| file.file_name() == path.file_name() && *file == entry(path);
        self.real_files().iter().find(|(_, file)| is_path(file)).map(|(agent, _)| *agent)
    }

    fn real_files(&self) -> &[(&'static Agent, PathBuf)] {
        let real_file =
            |agent: &'static Agent| Some((agent, physical(&agent.user_folder(self.caller)?.join(agent.user_file))));
        self.real_files.get_or_init(|| AGENTS.iter().filter_map(real_file).collect())
    }
}
