//! The home directory, the temp roots and the workspace, all as physical paths.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::files;
use crate::caller::Caller;
use crate::failure::Result;
use crate::policy::names;
use crate::sys::paths::physical;
use crate::text::listed;

pub const WORKSPACE: &str = "ASKFIRST_WORKSPACE";

pub fn is_system(path: &Path) -> bool {
    listed(names::SYSTEM_DIRECTORIES, path.as_os_str().as_bytes())
}

/// Whether `dir` has a `.git` with something in it. Sandboxes leave empty ones behind, which git passes over.
pub fn is_work_tree(dir: &Path) -> bool {
    let dot_git = dir.join(".git");
    let may_have = |name: &str| !matches!(files::metadata(&dot_git.join(name)), Ok(None));
    match dot_git.metadata() {
        Ok(metadata) if metadata.is_dir() => may_have("HEAD") || may_have("objects"),
        Ok(metadata) => metadata.len() > 0,
        Err(_) => false,
    }
}

/// The nearest work tree at or above `dir`.
pub fn work_tree(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| is_work_tree(dir))
}

/// The git directory of a work tree, which a linked worktree or a submodule names in a file.
pub fn git_dir(root: &Path) -> PathBuf {
    let usual = root.join(".git");
    let named = std::fs::read(&usual)
        .ok()
        .and_then(|text| Some(root.join(OsStr::from_bytes(text.strip_prefix(b"gitdir:")?.trim_ascii()))));
    named.unwrap_or(usual)
}

/// The directory that a repository's worktrees share. `git_dir` is that of any one of them.
pub fn common_dir(git_dir: &Path) -> PathBuf {
    match std::fs::read(git_dir.join("commondir")) {
        Ok(text) => physical(&git_dir.join(OsStr::from_bytes(text.trim_ascii()))),
        Err(_) => git_dir.into(),
    }
}

/// Every work tree of the repository at `root`.
fn linked_worktrees(root: &Path) -> Result<Vec<PathBuf>> {
    let named_in = |dir: &Path, file: &str| {
        std::fs::read(dir.join(file)).ok().map(|text| physical(&dir.join(OsStr::from_bytes(text.trim_ascii()))))
    };
    let own = git_dir(root);
    let main = named_in(&own, "commondir");
    let linked = files::list(&main.as_ref().unwrap_or(&own).join("worktrees"))?.into_iter();
    let dot_gits = linked.filter_map(move |entry| named_in(&entry.path(), "gitdir")).chain(main);
    Ok(dot_gits.filter(|path| path.ends_with(".git")).filter_map(|path| path.parent().map(Into::into)).collect())
}

/// The places that matter to a command which runs in one directory.
pub struct Places<'a> {
    pub caller: &'a Caller,
    pub cwd: Option<PathBuf>,
    home: OnceCell<Option<PathBuf>>,
    temp_roots: OnceCell<Vec<PathBuf>>,
    workspace: OnceCell<Option<PathBuf>>,
}

impl<'a> Places<'a> {
    pub fn new(caller: &'a Caller, cwd: Option<&Path>) -> Self {
        Self {
            caller,
            cwd: cwd.map(Into::into),
            home: OnceCell::new(),
            temp_roots: OnceCell::new(),
            workspace: OnceCell::new(),
        }
    }

    pub fn here(caller: &'a Caller) -> Self {
        Self::new(caller, caller.dir.as_deref())
    }

    pub fn home(&self) -> Option<&Path> {
        self.home
            .get_or_init(|| {
                self.caller.directories.home.clone().filter(|home| home.is_absolute()).map(|home| physical(&home))
            })
            .as_deref()
    }

    fn temp_roots(&self) -> &[PathBuf] {
        self.temp_roots.get_or_init(|| {
            // No variable may turn a system directory, the home directory or a project into scratch space.
            let named = self
                .caller
                .env
                .get("TMPDIR")
                .map(PathBuf::from)
                .filter(|dir| dir.is_absolute())
                .map(|dir| physical(&dir));
            let named = named.filter(|dir| !is_system(dir) && Some(dir.as_path()) != self.home() && !is_work_tree(dir));
            names::TEMP_ROOTS.split(' ').map(|dir| physical(Path::new(dir))).chain(named).collect()
        })
    }

    pub fn workspace(&self) -> Option<&Path> {
        let find = || {
            let named = self
                .caller
                .env
                .get(WORKSPACE)
                .map(PathBuf::from)
                .filter(|dir| dir.is_absolute())
                .map(|dir| physical(&dir));
            let cwd = || self.cwd.as_deref().map(physical).map(|cwd| work_tree(&cwd).map_or(cwd.clone(), Into::into));
            let usable = |dir: &PathBuf| !self.temp_roots().contains(dir);
            named.filter(usable).or_else(|| cwd().filter(usable))
        };
        self.workspace.get_or_init(find).as_deref()
    }

    /// Whether `path` is in the workspace or one of its linked worktrees.
    pub fn in_workspace(&self, path: &Path) -> bool {
        self.workspace().is_some_and(|workspace| {
            path.starts_with(workspace)
                || linked_worktrees(workspace).is_ok_and(|all| all.iter().any(|linked| path.starts_with(linked)))
        })
    }

    /// Whether `path` is scratch space, with nothing of the user's in it.
    pub fn is_temp(&self, path: &Path) -> bool {
        let overlaps = |other: &Path| path.starts_with(other) || other.starts_with(path);
        let may_overlap_linked = |workspace: &Path| match linked_worktrees(workspace) {
            Ok(all) => all.iter().any(|linked| overlaps(linked)),
            Err(_) => true,
        };
        // Containers set HOME to `/` or `/tmp`, and a workspace may be `/`. Neither claims all of temp.
        let claims = |dir: &Path| !is_system(dir) || !self.temp_roots().iter().any(|root| root.starts_with(dir));
        self.temp_roots().iter().any(|root| path.starts_with(root))
            && !self.home().is_some_and(|home| overlaps(home) && claims(home))
            && !self
                .workspace()
                .is_some_and(|workspace| claims(workspace) && (overlaps(workspace) || may_overlap_linked(workspace)))
    }
}
