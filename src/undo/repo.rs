//! Compares the part of a snapshot that lives in git with the repository as it is now, and puts it back.

use std::io::Seek;
use std::path::Path;

use crate::caller::Caller;
use crate::facts::git::refs::{STASH, Tip};
use crate::facts::git::{LONG_DEADLINE, Repo};
use crate::failure::{Failure, Result};
use crate::history::capture::{self, reopen};
use crate::judge::finding::RepoLoss;
use crate::log::{ConfigSection, Head, Ref, RepoState, Staged};
use crate::state::Bytes;
use crate::store::{Key, Store};
use crate::sys::probe::{Exit, No};
use crate::text::escape_path;

/// The reflog's note on every ref that a restore moves.
const REASON: &str = "askfirst undo";

/// The parts of a [`RepoState`] that are not as they were.
#[derive(Default)]
pub struct Drift<'a> {
    pub index: Vec<&'a Staged>,
    pub refs: Vec<DriftedRef<'a>>,
    pub head: Option<&'a Head>,
    /// The refs that the command made, and that have not moved since.
    pub created: Vec<&'a Ref>,
    pub config: Vec<&'a ConfigSection>,
}

/// Describes one thing that comes back in git.
pub struct InGit {
    pub text: String,
    pub is_in_index: bool,
}

/// A saved ref that points elsewhere now, or is gone.
pub struct DriftedRef<'a> {
    pub saved: &'a Ref,
    /// The id that it points at now, or `None` if it is gone.
    pub now: Option<String>,
}

/// Returns the name that a saved ref comes back under. Commits that were on no branch come back on one.
pub fn ref_name(saved: &Ref) -> String {
    if saved.name == "HEAD" { new_branch_for(saved) } else { saved.name.clone() }
}

fn new_branch_for(saved: &Ref) -> String {
    format!("refs/heads/restored/{}", short_id(&saved.id))
}

fn short_id(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}

/// Whether `name` is one of the refs, such as `CHERRY_PICK_HEAD`, that mark an operation under way.
fn marks_operation(name: &str) -> bool {
    name != "HEAD" && !name.starts_with("refs/")
}

fn tip(name: &str, id: &str) -> Tip {
    Tip { name: name.into(), id: id.into(), message: String::new() }
}

impl RepoState {
    /// Makes a state that has only some `index` entries. `pack` has their blobs, if git may not.
    pub fn of_index(root: Bytes, git_dir: Bytes, index: Vec<Staged>, pack: Option<Key>) -> Self {
        Self {
            root,
            git_dir,
            heads: Vec::new(),
            index,
            refs: Vec::new(),
            pack,
            base: None,
            head: None,
            created: Vec::new(),
            config: Vec::new(),
        }
    }

    fn open(&self, caller: &Caller) -> Result<Option<Repo>> {
        Repo::reopen(caller, self.root.path(), self.git_dir.path())
    }

    /// Tells whether HEAD is at a commit that it was at neither before the command nor after it.
    pub fn has_moved_on(&self, caller: &Caller) -> Result<bool> {
        let Some(repo) = self.open(caller)? else { return Ok(false) };
        // `checkout --orphan` leaves HEAD at no commit, which is no later work.
        if self.head.is_some() && repo.resolve("HEAD")?.is_none() {
            return Ok(false);
        }
        Ok(!self.heads.contains(&repo.base()?))
    }

    /// Leaves only what would otherwise be lost, so that later work stays. The commits get a new branch.
    pub fn keep_only_unsaved(&mut self, caller: &Caller) -> Result<()> {
        let refs = reopen(caller, self.root.path(), self.git_dir.path())?.refs()?;
        self.index.retain(|staged| staged.unsaved && staged.entries.len() == 1);
        self.refs.retain(|saved| !marks_operation(&saved.name));
        for saved in &mut self.refs {
            if saved.name != STASH && refs.get(&saved.name).is_some_and(|now| *now != saved.id) {
                saved.name = new_branch_for(saved);
            }
        }
        self.head = None;
        self.created.clear();
        // A branch that is still there keeps the settings that it has now.
        self.config.retain(|section| !refs.contains_key(&section.name.replacen("branch.", "refs/heads/", 1)));
        Ok(())
    }

    /// If its linked worktree is gone, aims it at the repository that the worktree belonged to, which has the refs.
    /// Staged content has no place there.
    pub fn leave_removed_worktree(&mut self, caller: &Caller) -> Result<()> {
        let of_worktrees = self.git_dir.path().parent().filter(|dir| dir.ends_with("worktrees"));
        let Some(shared) = of_worktrees.and_then(Path::parent).map(Bytes::from) else { return Ok(()) };
        if self.index.iter().any(|staged| staged.unsaved) || self.open(caller)?.is_some() {
            return Ok(());
        }
        (self.root, self.git_dir) = (shared.clone(), shared);
        self.keep_only_unsaved(caller)
    }

    /// Compares the saved state with the repository. Returns `None` if the repository is not there.
    pub fn drift(&self, caller: &Caller) -> Result<Option<Drift<'_>>> {
        let Some(repo) = self.open(caller)? else { return Ok(None) };
        let mut drift = Drift { refs: self.moved_refs(&repo)?, ..Drift::default() };

        let paths: Vec<_> = self.index.iter().map(|staged| staged.path.path()).collect();
        for (then, now) in self.index.iter().zip(capture::index(&repo, &paths)?.staged) {
            if !then.is_like(&now) {
                drift.index.push(then);
            }
        }
        if self.head.is_some() && self.head != capture::head(&repo)? {
            drift.head = self.head.as_ref();
        }
        for created in &self.created {
            if repo.resolve(&created.name)?.as_ref() == Some(&created.id) {
                drift.created.push(created);
            }
        }
        let sections = capture::sections(&repo, self.config.iter().map(|section| &section.name))?;
        drift.config = self.config.iter().filter(|section| !sections.contains(section)).collect();
        Ok(Some(drift))
    }

    fn moved_refs(&self, repo: &Repo) -> Result<Vec<DriftedRef<'_>>> {
        if self.refs.is_empty() {
            return Ok(Vec::new());
        }
        let refs = repo.refs()?;
        let stashes = repo.stashes()?;
        let head = repo.resolve("HEAD")?;
        let mut moved = Vec::new();
        for saved in &self.refs {
            let now = match saved.name.as_str() {
                STASH => stashes.iter().find(|stash| stash.id == saved.id).map(|stash| stash.id.clone()),
                "HEAD" if head.as_ref() == Some(&saved.id) => continue,
                name if marks_operation(name) => repo.resolve(name)?,
                _ => refs.get(&ref_name(saved)).cloned(),
            };
            if now.as_ref() != Some(&saved.id) {
                moved.push(DriftedRef { saved, now });
            }
        }
        Ok(moved)
    }

    /// Describes what a restore would overwrite, so that a snapshot can keep it.
    pub fn overwritten(&self, drift: &Drift) -> RepoLoss {
        let mut loss = RepoLoss {
            root: self.root.path().into(),
            git_dir: self.git_dir.path().into(),
            index: drift.index.iter().map(|staged| staged.path.path().into()).collect(),
            tips: drift.created.iter().map(|created| tip(&created.name, &created.id)).collect(),
            moves_head: drift.head.is_some(),
            sections: drift.config.iter().map(|section| section.name.clone()).collect(),
            ..RepoLoss::default()
        };
        for DriftedRef { saved, now } in &drift.refs {
            match now {
                Some(id) => loss.tips.push(tip(&ref_name(saved), id)),
                None if saved.name.starts_with("refs/heads/") => loss.created.push(tip(&saved.name, &saved.id)),
                None => {}
            }
        }
        loss
    }

    /// Puts the objects back, and checks that every ref would be whole. Nothing that git shows has changed yet.
    pub fn unpack(&self, caller: &Caller) -> Result<()> {
        let repo = reopen(caller, self.root.path(), self.git_dir.path())?;
        for pack in [self.pack, self.base] {
            if let Some(pack) = pack {
                unpack(caller, &repo, pack)?;
            }
            if self.is_whole(&repo)? {
                return Ok(());
            }
        }
        let cause = "the history that its commits build on is no longer there; fetch it, and try again".into();
        Err(Failure::Unreadable { path: self.git_dir.path().into(), cause })
    }

    fn is_whole(&self, repo: &Repo) -> Result<bool> {
        let tips = self.refs.iter().map(|saved| &saved.id);
        let walk = repo.git(["rev-list", "--objects", "--quiet"])?.args(tips).args(["--not", "--all"]);
        Ok(matches!(walk.deadline(LONG_DEADLINE).finish()?, Exit::Success(_)))
    }

    /// Returns a description of each thing that putting `drift` back changes.
    pub fn describe(&self, drift: &Drift) -> Vec<InGit> {
        let mut lines = Vec::new();
        match drift.head {
            Some(Head::Branch(name)) => lines.push(format!("HEAD on {}", name.trim_start_matches("refs/heads/"))),
            Some(Head::Detached(id)) => lines.push(format!("HEAD at {}", short_id(id))),
            None => {}
        }
        for DriftedRef { saved, .. } in drift.refs.iter().rev() {
            if saved.name == STASH {
                lines.push(format!("stash: {}", saved.message));
            } else if saved.name != "HEAD" || drift.head != Some(&Head::Detached(saved.id.clone())) {
                lines.push(format!("{} at {}", ref_name(saved).trim_start_matches("refs/"), short_id(&saved.id)));
            }
        }
        lines.extend(drift.config.iter().map(|section| format!("the settings of {}", section.name)));
        let mut all = Vec::from_iter(lines.into_iter().map(|text| InGit { text, is_in_index: false }));
        for path in drift.index.iter().map(|staged| staged.path.path()) {
            let text = format!("{} (in the index)", escape_path(path.strip_prefix(self.root.path()).unwrap_or(path)));
            all.push(InGit { text, is_in_index: true });
        }
        all
    }

    /// Puts back all that has drifted, and returns a description of each thing that came back.
    pub fn restore(&self, caller: &Caller) -> Result<Vec<InGit>> {
        self.unpack(caller)?;
        let repo = reopen(caller, self.root.path(), self.git_dir.path())?;
        let before = self.drift(caller)?.unwrap_or_default();
        // First, because commits that were on no branch need none once HEAD is back at them.
        if let Some(head) = before.head {
            restore_head(&repo, head)?;
        }
        let drift = self.drift(caller)?.unwrap_or_default();
        for moved in drift.refs.iter().rev() {
            restore_ref(&repo, moved.saved)?;
        }
        let branch = repo.symbolic("HEAD")?;
        for created in drift.created.iter().filter(|created| branch.as_ref() != Some(&created.name)) {
            repo.git(["update-ref", "-d", &created.name, &created.id])?.stdout()?;
        }
        for section in &drift.config {
            restore_section(&repo, section)?;
        }
        restore_index(&repo, &drift.index)?;
        Ok(self.describe(&Drift { head: before.head, ..drift }))
    }
}

/// A pack that is gone or damaged is passed over, since the repository may have its objects all the same.
fn unpack(caller: &Caller, repo: &Repo, pack: Key) -> Result<()> {
    let mut file = tempfile::tempfile_in(&repo.git_dir).map_err(|error| Failure::unreadable(&repo.git_dir, &error))?;
    if Store::of(&caller.state).write_to(pack, &file).and_then(|()| file.rewind()).is_err() {
        return Ok(());
    }
    repo.git(["unpack-objects", "-q"])?.read_from(file).deadline(LONG_DEADLINE).stdout()?;
    Ok(())
}

fn restore_head(repo: &Repo, head: &Head) -> Result<()> {
    let git = match head {
        Head::Branch(name) => repo.git(["symbolic-ref", "-m", REASON, "HEAD", name])?,
        Head::Detached(id) => repo.git(["update-ref", "--no-deref", "-m", REASON, "HEAD", id])?,
    };
    git.stdout().map(drop)
}

fn restore_ref(repo: &Repo, saved: &Ref) -> Result<()> {
    let git = match ref_name(saved).as_str() {
        STASH => repo.git(["stash", "store", "-m", &saved.message, &saved.id])?,
        name => repo.git(["update-ref", "-m", REASON, name, &saved.id])?,
    };
    git.stdout().map(drop)
}

fn restore_section(repo: &Repo, section: &ConfigSection) -> Result<()> {
    let remove = repo.git(["config", "--local", "--remove-section", "--", &section.name])?;
    remove.stdout_unless(&[No::Saying("no such section")])?;
    for (key, value) in &section.settings {
        repo.git(["config", "--local", "--add", "--", key, value])?.stdout()?;
    }
    Ok(())
}

fn restore_index(repo: &Repo, index: &[&Staged]) -> Result<()> {
    if index.is_empty() {
        return Ok(());
    }
    // Mode 0 takes every stage of a path out of the index.
    let removal = format!("0 {} 0", "0".repeat(repo.base()?.len()));
    let mut input = Vec::new();
    for staged in index {
        let name = repo.relative(staged.path.path()).as_os_str().as_encoded_bytes();
        input.extend([removal.as_bytes(), b"\t", name, b"\0"].concat());
        if !staged.intended {
            for entry in &staged.entries {
                input.extend([entry.as_bytes(), b"\t", name, b"\0"].concat());
            }
        }
    }
    repo.git(["update-index", "-z", "--index-info"])?.input(input).stdout()?;
    for staged in index {
        let path = staged.path.path();
        if staged.intended && path.symlink_metadata().is_ok() {
            repo.git(["add", "--force", "--intent-to-add", "--"])?.args([path]).stdout()?;
        }
    }
    Ok(())
}
