//! The files that askfirst consists of.

use std::path::{Path, PathBuf};

use crate::caller::Caller;
use crate::policy::{builtin, names};
use crate::sys::lookup;
use crate::sys::paths::{entry, physical};
use crate::text;

pub const SYSTEM_POLICY: &str = "/etc/askfirst/policy.toml";
pub const PROFILE_SNIPPET: &str = "/etc/profile.d/askfirst.sh";

pub fn user_policy(caller: &Caller) -> Option<PathBuf> {
    Some(caller.directories.config.clone()?.join("askfirst/policy.toml"))
}

/// Where `install` puts the shims and shell snippets by default.
pub fn data_dir(caller: &Caller) -> Option<PathBuf> {
    Some(caller.directories.data.clone()?.join("askfirst"))
}

/// The binary, the shims, the policy and the state.
pub struct Own(Vec<PathBuf>);

impl Own {
    /// `shims` are looked for only where a target could be one, since that takes a read for each directory of PATH.
    pub fn find(caller: &Caller, with_shims: bool) -> Self {
        let policies = [Some(SYSTEM_POLICY.into()), user_policy(caller)]
            .into_iter()
            .flatten()
            .filter_map(|file: PathBuf| Some(file.parent()?.into()));
        let mut paths: Vec<PathBuf> = policies
            .chain(data_dir(caller))
            .chain(caller.state.all().to_vec())
            .chain([PROFILE_SNIPPET.into()])
            .collect();
        if with_shims {
            let names = builtin::CORE.iter().chain(&["askfirst"]);
            let candidates =
                names.flat_map(|name| lookup::search_path(&caller.env).into_iter().map(move |dir| dir.join(name)));
            paths.extend(candidates.filter(|path| path.is_absolute() && lookup::is_askfirst(path)));
        }
        let both =
            |path: &PathBuf| if path.is_symlink() { vec![entry(path), physical(path)] } else { vec![entry(path)] };
        Self(paths.iter().flat_map(both).chain(std::env::current_exe()).collect())
    }

    /// Whether writing at `path` changes askfirst.
    pub fn holds(&self, path: &Path) -> bool {
        self.0.iter().any(|own| path.starts_with(own))
            || (path.is_symlink() && physical(path).ends_with("askfirst") && lookup::is_askfirst(path))
    }

    /// Whether removing `path` takes a part of askfirst along.
    pub fn goes_with(&self, path: &Path) -> bool {
        self.holds(path) || self.0.iter().any(|own| own.starts_with(path) && own.symlink_metadata().is_ok())
    }
}

/// Whether `path` is an agent's settings file that calls our hook.
pub fn is_hook_settings(path: &Path) -> bool {
    let in_agent_folder = path.iter().any(|part| text::listed(names::AGENT_FOLDERS, part.as_encoded_bytes()));
    in_agent_folder
        && path.extension().is_some_and(|extension| extension == "json")
        && super::input::small_file(path)
            .is_ok_and(|bytes| text::contains(&bytes, b"askfirst") && text::contains(&bytes, b" hook "))
}

/// Whether writing `path` could switch our hook off, as any of Claude Code's settings files can.
pub fn decides_hook(caller: &Caller, path: &Path) -> bool {
    let is_claudes = [".claude/settings.json", ".claude/settings.local.json"].iter().any(|name| path.ends_with(name));
    let others = || {
        let usual = caller.directories.home.as_ref().map(|home| home.join(".claude"));
        let dir = caller.env.filled("CLAUDE_CONFIG_DIR").map(PathBuf::from).or(usual);
        dir.map(|dir| dir.join("settings.json")).into_iter().chain([path.with_file_name("settings.json")])
    };
    is_hook_settings(path) || (is_claudes && others().any(|other| is_hook_settings(&other)))
}
