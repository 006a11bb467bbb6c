//! Other processes, and mounts. Linux tells of them in /proc, and macOS through libproc and sysctl.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", test))]
mod procargs;
pub mod servers;

use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;

const MOST_ANCESTORS: usize = 64;

/// A process that is running.
pub struct Process {
    pub pid: u32,
    /// Its command line, which has at least one word.
    pub argv: Vec<OsString>,
    stat: Stat,
}

impl Process {
    /// Returns the earliest time that a file made by this process can carry.
    pub fn started(&self) -> Option<SystemTime> {
        self.stat.started()
    }
}

/// Tells a process from any other, also from a later one with its id, and also from inside a pid namespace.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Mark {
    /// Its id in each pid namespace that it is in.
    ids: Vec<u32>,
    start_ticks: u64,
}

impl Mark {
    /// Returns the mark of the process `pid`, unless that is gone.
    pub fn of(pid: u32) -> Option<Self> {
        Some(Self { ids: ids_in_namespaces(pid), start_ticks: stat(pid)?.start_ticks })
    }

    /// Returns our id for the process, if that is still running.
    pub fn id_here(&self) -> Option<u32> {
        self.ids.iter().copied().find(|id| stat(*id).is_some_and(|stat| stat.start_ticks == self.start_ticks))
    }

    /// Whether the process is known to have ended. From inside a sandbox with ids of its own, that cannot be told.
    pub fn has_ended(&self) -> bool {
        let sees_older_process = stat(1).is_some_and(|first| first.start_ticks <= self.start_ticks);
        sees_older_process && self.id_here().is_none()
    }
}

/// Returns the process `first`, its parent, and so on. Each is read only when it is asked for.
pub fn ancestors(first: u32) -> impl Iterator<Item = Process> {
    let mut next = first;
    let read_next = move || {
        let process = Process { pid: next, stat: stat(next)?, argv: arguments(next)? };
        next = process.stat.parent;
        Some(process)
    };
    std::iter::from_fn(read_next).take(MOST_ANCESTORS)
}

/// Whether some process that we may look at was started with `variable`, which is `NAME=VALUE`.
pub fn is_any_started_with(variable: &OsString) -> bool {
    all_ids().into_iter().any(|id| variables(id).contains(variable))
}

/// Returns the processes that our own ancestors have started in `dir` at `moment` or later, and that are still running.
///
/// An orphan counts, since init has taken it in, and so does all below the agent, which may have a server start it.
/// What a person starts from another shell does not.
pub fn started_in(dir: &Path, moment: SystemTime) -> Vec<Mark> {
    let own: Vec<u32> = ancestors(std::process::id()).map(|process| process.pid).collect();
    // The system counts the start of a process in ticks, and rounds down.
    let moment = moment - std::time::Duration::from_millis(30);
    let is_new = |id: u32| stat(id).and_then(|stat| stat.started()).is_some_and(|time| time >= moment);
    let agent =
        own.iter().copied().find(|id| !["askfirst", "sh", "bash", "dash", "zsh"].iter().any(|it| name(*id) == *it));
    let is_of_ours = |id: u32| {
        ancestors(id).find(|process| !is_new(process.pid)).is_none_or(|older| own.contains(&older.pid))
            || ancestors(id).any(|process| Some(process.pid) == agent)
    };
    let is_there = |id: u32| {
        let variables = variables(id);
        let mut dirs = variables.iter().filter_map(|variable| variable.to_str()?.strip_prefix("PWD="));
        dirs.any(|theirs| Path::new(theirs).starts_with(dir))
    };
    let is_left_running =
        |id: &u32| is_new(*id) && !own.contains(id) && name(*id) != "askfirst" && is_of_ours(*id) && is_there(*id);
    all_ids().into_iter().filter(is_left_running).filter_map(Mark::of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_process_and_its_parent_are_found() {
        let found = Vec::from_iter(ancestors(std::process::id()).take(2));
        assert_eq!(found[0].argv, Vec::from_iter(std::env::args_os()));
        assert!(found[0].started().is_some_and(|time| time < SystemTime::now()));
        assert_eq!(stat(found[0].pid).map(|stat| stat.parent), Some(std::os::unix::process::parent_id()));
        let mut path = OsString::from("PATH=");
        path.extend(std::env::var_os("PATH"));
        assert!(is_any_started_with(&path) && !is_any_started_with(&"NO=such variable".into()));
    }

    #[test]
    fn the_mounts_are_found() {
        assert!(mount_points().contains(&"/dev".into()));
    }
}
