//! Finds and reads the policy files that apply in a directory.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::includes::IncludeCollector;
use super::{git, own, places};
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::policy::files::{self, PROJECT_FILE, PolicyFiles, PolicySettings, PolicySource, ProjectTrust};
use crate::policy::{Layer, trust};
use crate::sys::prober::Prober;
use crate::sys::{paths, process};

/// How hard to look for the committed version of a project's file, which takes a process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Committed {
    /// Only the files on disk count.
    Never,
    /// Only if the work tree or the index has the file.
    IfLikely,
    Always,
}

/// The files that apply to the caller's own directory, as they are on disk.
pub fn here(caller: &Caller) -> PolicyFiles {
    on_disk(caller, caller.dir.as_deref())
}

/// The system's and the user's files alone.
pub fn without_project(caller: &Caller) -> PolicyFiles {
    read_all(caller, &[])
}

/// The files that apply in `dir`: the system's, the user's, and those at the top of its work tree and of the workspace.
pub fn on_disk(caller: &Caller, dir: Option<&Path>) -> PolicyFiles {
    read_all(caller, &project_roots(caller, dir))
}

/// The files `on_disk` for `dir`, and the projects' files as HEAD has them. So an edit to one loosens nothing.
pub fn with_committed(
    caller: &Caller,
    prober: &Prober,
    dir: Option<&Path>,
    when: Committed,
    on_disk: Rc<PolicyFiles>,
) -> Rc<PolicyFiles> {
    let mut files = on_disk;
    for root in project_roots(caller, dir) {
        match read_committed(caller, prober, root, when, &files.sources) {
            Ok(sources) if sources.is_empty() => {}
            Ok(sources) => {
                let more = files.with(Ok(sources));
                // A committed file that is broken could never be repaired if it refused every commit.
                if more.policy().is_ok() {
                    files = Rc::new(more);
                }
            }
            Err(failure) => files = Rc::new(files.with(Err(failure))),
        }
    }
    files
}

/// The top of the work tree around `dir`, and the workspace of the run.
fn project_roots<'a>(caller: &'a Caller, dir: Option<&'a Path>) -> Vec<&'a Path> {
    let mut roots = Vec::from_iter(dir.map(|dir| places::work_tree(dir).unwrap_or(dir)));
    roots.extend(caller.env.get(places::WORKSPACE).map(Path::new));
    roots.dedup();
    roots
}

fn read_all(caller: &Caller, roots: &[&Path]) -> PolicyFiles {
    let settings = PolicySettings {
        home: caller.directories.home.clone(),
        is_strict: caller.env.get(files::STRICT).is_some(),
        wait: caller.env.text(files::WAIT).map(String::from),
    };
    let mut wanted = vec![(Layer::System, PathBuf::from(own::SYSTEM_POLICY))];
    wanted.extend(own::user_policy(caller).map(|path| (Layer::User, path)));
    wanted.extend(roots.iter().map(|root| (Layer::Project, root.join(PROJECT_FILE))));

    let mut collector = IncludeCollector::new(caller.directories.home.as_deref());
    let mut unreadable = None;
    for (layer, path) in wanted {
        let reader = |path: &Path| read(caller, layer, path);
        let outcome = match reader(&path) {
            Ok(Some(source)) => collector.add(source, &reader),
            other => other.map(drop),
        };
        unreadable = outcome.err().or(unreadable);
    }
    PolicyFiles::new(collector.sources, unreadable, settings)
}

fn read(caller: &Caller, layer: Layer, path: &Path) -> Result<Option<PolicySource>> {
    let metadata = match paths::present(path.metadata(), path) {
        Ok(Some(metadata)) => metadata,
        Ok(None) => return Ok(None),
        // Another user's home, as after `su`, is not where our policy is.
        Err(_) if layer != Layer::System && path.symlink_metadata().is_err() => return Ok(None),
        Err(failure) => return Err(failure),
    };
    let others_can_write = metadata.mode() & 0o002 != 0 || ![0, process::user_id()].contains(&metadata.uid());
    if !metadata.is_file() {
        return Err(Failure::config(path, None, "a policy must be a file"));
    }
    if others_can_write && layer != Layer::Project {
        return Err(Failure::config(
            path,
            None,
            "a policy must belong to root or you, and not be writable by everybody",
        ));
    }
    let bytes = std::fs::read(path).map_err(|error| Failure::unreadable(path, &error))?;
    let is_trusted = layer != Layer::Project || trust::is_trusted(&caller.state, &paths::entry(path), &bytes);
    Ok(Some(PolicySource::new(
        layer,
        if is_trusted { ProjectTrust::Full } else { ProjectTrust::Untrusted },
        path,
        bytes,
    )))
}

/// The project's files as HEAD has them, where they differ from the ones on disk and those are not trusted.
fn read_committed(
    caller: &Caller,
    prober: &Prober,
    root: &Path,
    when: Committed,
    on_disk: &[PolicySource],
) -> Result<Vec<PolicySource>> {
    let path = root.join(PROJECT_FILE);
    let is_wanted = if on_disk.iter().any(|source| source.path == path) {
        on_disk.iter().any(|source| source.trust == ProjectTrust::Untrusted)
    } else {
        when == Committed::Always || git::may_track_dot_file(root, PROJECT_FILE)
    };
    if !is_wanted || !places::is_work_tree(root) {
        return Ok(Vec::new());
    }
    let committed = |path: &Path, name: &str| {
        let bytes = git::changes::committed_in(prober, root, name)?;
        Ok(bytes.map(|bytes| PolicySource::new(Layer::Project, ProjectTrust::Committed, path, bytes)))
    };
    let read_included = |path: &Path| match path.strip_prefix(paths::physical(root)) {
        Ok(name) => committed(path, &name.to_string_lossy()),
        Err(_) => read(caller, Layer::Project, path),
    };
    let Some(source) = committed(&path, PROJECT_FILE)? else { return Ok(Vec::new()) };
    let mut collector = IncludeCollector::new(caller.directories.home.as_deref());
    match collector.add(source, &read_included) {
        // HEAD may lack an included file, such as one in a submodule.
        Ok(()) | Err(Failure::Config { .. }) => {}
        Err(failure) => return Err(failure),
    }
    let is_replaced = |old: &PolicySource| {
        on_disk.iter().any(|new| new.path == old.path && (new.trust == ProjectTrust::Full || new.bytes == old.bytes))
    };
    Ok(collector.sources.into_iter().filter(|source| !is_replaced(source)).collect())
}
