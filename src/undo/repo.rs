//! The part of a snapshot that lives in git: index entries, refs and stashes. Taking it writes nothing there.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::manifest::{Ref, RepoState, Staged};
use super::store::{self, Writer};
use crate::facts::git::Repo;
use crate::facts::git::refs::{STASH, Tip};
use crate::facts::git::status::Listing;
use crate::failure::{Failure, Result};
use crate::policy::finding::{RepoLoss, shown};

fn reopen(root: &Path, git_dir: &Path) -> Result<Repo> {
    Repo::reopen(root, git_dir)?
        .ok_or_else(|| Failure::Unreadable { path: root.into(), cause: "it is no repository any more".into() })
}

pub fn capture<'a>(losses: impl Iterator<Item = &'a RepoLoss>, writer: &mut Writer) -> Result<Vec<RepoState>> {
    let mut by_repo: BTreeMap<_, Vec<&RepoLoss>> = BTreeMap::new();
    for loss in losses.filter(|loss| !loss.index.is_empty() || !loss.tips.is_empty()) {
        by_repo.entry((&loss.root, &loss.git_dir)).or_default().push(loss);
    }
    by_repo.into_iter().map(|((root, git_dir), losses)| capture_one(&reopen(root, git_dir)?, &losses, writer)).collect()
}

/// The index entries of `paths`, and the blobs among them that differ from HEAD's.
fn staged(repo: &Repo, paths: &[&Path]) -> Result<(Vec<Staged>, Vec<String>)> {
    if paths.is_empty() {
        return Ok(Default::default());
    }
    let status = repo.status_of(paths, Listing::Tracked)?;
    let changed: HashSet<&Path> = status
        .iter()
        .filter(|entry| entry.is_staged() && !entry.is_submodule)
        .map(|entry| entry.path.as_path())
        .collect();
    let intended: HashSet<&Path> =
        status.iter().filter(|entry| entry.edited == b'A').map(|entry| entry.path.as_path()).collect();
    let (mut entries, mut blobs) = (HashMap::<PathBuf, Vec<String>>::new(), Vec::new());
    for entry in repo.index_of(paths)? {
        blobs.extend(changed.contains(entry.path.as_path()).then(|| entry.id.clone()));
        entries.entry(entry.path).or_default().push(format!("{} {} {}", entry.mode, entry.id, entry.stage));
    }
    let staged = |path: &&Path| Staged {
        path: path.to_path_buf().into(),
        entries: entries.remove(*path).unwrap_or_default(),
        intended: intended.contains(path),
        unsaved: changed.contains(path),
    };
    Ok((paths.iter().map(staged).collect(), blobs))
}

fn capture_one(repo: &Repo, losses: &[&RepoLoss], writer: &mut Writer) -> Result<RepoState> {
    let paths: BTreeSet<&Path> = losses.iter().flat_map(|loss| &loss.index).map(PathBuf::as_path).collect();
    let mut seen = HashSet::new();
    let tips: Vec<&Tip> =
        losses.iter().flat_map(|loss| &loss.tips).filter(|tip| seen.insert((&tip.name, &tip.id))).collect();
    let heads = [repo.base()?].into_iter().chain(losses.iter().filter_map(|loss| loss.destination.clone())).collect();
    let (index, mut wanted) = staged(repo, &Vec::from_iter(paths))?;
    if !tips.is_empty() {
        let survivors =
            repo.refs()?.into_iter().filter(|(name, _)| name != STASH && tips.iter().all(|tip| tip.name != *name));
        wanted.extend(tips.iter().map(|tip| tip.id.clone()).chain(survivors.map(|(_, id)| format!("^{id}"))));
    }
    let mut pack = None;
    if !wanted.is_empty() {
        let draft = writer.draft().map_err(Failure::state)?;
        let git = repo.git([
            "-c",
            "core.bigFileThreshold=4m",
            "pack-objects",
            "--revs",
            "--stdout",
            "-q",
            "--window=0",
            "--threads=1",
        ])?;
        git.input(wanted.join("\n") + "\n")
            .write_to(draft.reopen().map_err(Failure::state)?)
            .deadline(LONG)
            .stdout()?;
        pack = Some(writer.add_draft(draft).map_err(Failure::state)?);
    }
    let refs = tips
        .iter()
        .map(|tip| Ref { name: tip.name.clone(), id: tip.id.clone(), message: tip.message.clone() })
        .collect();
    Ok(RepoState { root: repo.root.clone().into(), git_dir: repo.git_dir.clone().into(), heads, index, refs, pack })
}

/// Packing and unpacking take as long as the commits are large.
const LONG: std::time::Duration = std::time::Duration::from_secs(300);

/// What of a [`RepoState`] is not as it was.
#[derive(Default)]
pub struct Drift<'a> {
    pub index: Vec<&'a Staged>,
    /// With where each points now.
    pub refs: Vec<(&'a Ref, Option<String>)>,
}

/// Commits that were on no branch come back on one.
pub fn ref_name(saved: &Ref) -> String {
    if saved.name == "HEAD" {
        format!("refs/heads/restored/{}", &saved.id[..saved.id.len().min(7)])
    } else {
        saved.name.clone()
    }
}

impl RepoState {
    /// If HEAD has gone to some other commit since, winding it back would undo later work. So this leaves only what
    /// would otherwise be lost, and gives the commits a new branch. Tells whether it did.
    pub fn adapt(&mut self) -> Result<bool> {
        let Some(repo) = Repo::reopen(self.root.path(), self.git_dir.path())? else { return Ok(false) };
        if self.heads.contains(&repo.base()?) {
            return Ok(false);
        }
        let refs = repo.refs()?;
        self.index.retain(|staged| staged.unsaved && staged.entries.len() == 1);
        self.refs
            .iter_mut()
            .filter(|saved| saved.name != STASH && refs.get(&saved.name).is_some_and(|now| *now != saved.id))
            .for_each(|saved| saved.name = "HEAD".into());
        Ok(true)
    }

    /// `None` if the repository is not there.
    pub fn drift<'a>(&'a self) -> Result<Option<Drift<'a>>> {
        let Some(repo) = Repo::reopen(self.root.path(), self.git_dir.path())? else { return Ok(None) };
        let (now, _) = staged(&repo, &self.index.iter().map(|staged| staged.path.path()).collect::<Vec<_>>())?;
        let (refs, stashes, head) = (repo.refs()?, repo.stashes()?, repo.resolve("HEAD")?);
        let moved = |saved: &'a Ref| {
            let Ref { name, id, .. } = saved;
            let now = if name == STASH {
                stashes.iter().map(|stash| &stash.id).find(|stashed| *stashed == id)
            } else {
                head.as_ref().filter(|head| name == "HEAD" && *head == id).or(refs.get(&ref_name(saved)))
            };
            (now != Some(id)).then(|| (saved, now.cloned()))
        };
        Ok(Some(Drift {
            index: self
                .index
                .iter()
                .zip(&now)
                .filter(|(then, now)| (&then.entries, then.intended) != (&now.entries, now.intended))
                .map(|pair| pair.0)
                .collect(),
            refs: self.refs.iter().filter_map(moved).collect(),
        }))
    }

    /// What a restore would overwrite.
    pub fn overwritten(&self, drift: &Drift) -> RepoLoss {
        let tips = drift.refs.iter().filter_map(|(saved, now)| {
            Some(Tip { name: saved.name.clone(), id: now.clone()?, message: String::new() })
        });
        RepoLoss {
            root: self.root.path().into(),
            git_dir: self.git_dir.path().into(),
            index: drift.index.iter().map(|staged| staged.path.path().into()).collect(),
            tips: tips.collect(),
            destination: None,
        }
    }

    /// Puts the objects back, and checks that every ref would be whole. Nothing that git shows has changed yet.
    pub fn unpack(&self) -> Result<()> {
        let repo = reopen(self.root.path(), self.git_dir.path())?;
        if let Some(path) = self.pack.as_ref().and_then(store::intact) {
            let pack = std::fs::File::open(&path).map_err(|error| Failure::unreadable(&path, &error))?;
            repo.git(["unpack-objects", "-q"])?.read_from(pack).deadline(LONG).stdout()?;
        }
        let tips = self.refs.iter().map(|saved| saved.id.as_str());
        repo.git(["rev-list", "--objects", "--quiet"].into_iter().chain(tips).chain(["--not", "--all"]))?
            .deadline(LONG)
            .stdout()
            .map(drop)
    }

    /// Returns a description of each thing that came back.
    pub fn restore(&self) -> Result<Vec<String>> {
        self.unpack()?;
        let (repo, drift) = (reopen(self.root.path(), self.git_dir.path())?, self.drift()?.unwrap_or_default());
        let mut restored = Vec::new();
        for (saved, _) in drift.refs.iter().rev() {
            let name = ref_name(saved);
            let command = if name == STASH {
                ["stash", "store", "-m", &saved.message, &saved.id]
            } else {
                ["update-ref", "-m", "askfirst undo", &name, &saved.id]
            };
            repo.git(command)?.stdout()?;
            restored.push(if name == STASH {
                format!("stash: {}", saved.message)
            } else {
                format!("{} at {}", name.trim_start_matches("refs/"), &saved.id[..7])
            });
        }
        let no_blob = "0".repeat(repo.base()?.len());
        let mut lines = Vec::new();
        for staged in &drift.index {
            let entries = [format!("0 {no_blob} 0")]
                .into_iter()
                .chain(staged.entries.iter().filter(|_| !staged.intended).cloned());
            lines.extend(entries.flat_map(|entry| {
                [entry.as_bytes(), b"\t", repo.relative(staged.path.path()).as_os_str().as_encoded_bytes(), b"\0"]
                    .concat()
            }));
        }
        if !lines.is_empty() {
            repo.git(["update-index", "-z", "--index-info"])?.input(lines).stdout()?;
            for staged in
                drift.index.iter().filter(|staged| staged.intended && staged.path.path().symlink_metadata().is_ok())
            {
                repo.git(["add", "--force", "--intent-to-add", "--"])?.args([staged.path.path()]).stdout()?;
            }
            restored.extend(
                drift.index.iter().map(|staged| format!("{} (in the index)", shown(repo.relative(staged.path.path())))),
            );
        }
        Ok(restored)
    }
}
