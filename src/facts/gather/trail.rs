//! Collects the consequences of a git command while it is being followed.

use std::path::{Path, PathBuf};

use super::Lookup;
use super::consequence::{Cause, Consequence, GitOutcome, LostContent, Repository};
use super::way_back::WayBack;
use crate::call::Arg;
use crate::facts::ancestry::{Ancestry, CallingTool};
use crate::facts::git::Repo;
use crate::facts::git::discard::Discarded;
use crate::facts::survey::SurveyTarget;
use crate::facts::{Baseline, SoFar};
use crate::failure::Result;

/// What has been found so far about one change of git's.
pub struct Trail<'l, 's, 'c> {
    pub look: &'l Lookup<'s, 'c>,
    pub outcome: GitOutcome,
    so_far: SoFar,
}

impl<'l, 's, 'c> Trail<'l, 's, 'c> {
    /// Starts a trail after other effects of the same call, which came to `so_far`.
    pub fn new(look: &'l Lookup<'s, 'c>, so_far: SoFar) -> Self {
        Self { look, outcome: GitOutcome::default(), so_far }
    }

    /// Whether the call may have lost something by now, so that a way back is worth its probes.
    pub fn has_loss(&self) -> bool {
        self.so_far == SoFar::SomethingLost
    }

    /// What the command changes without losing it.
    pub fn way_back(&mut self) -> &mut WayBack {
        &mut self.outcome.way_back
    }

    /// Notes consequences that lose nothing local.
    pub fn note(&mut self, consequences: impl IntoIterator<Item = Consequence>) -> Result<()> {
        self.outcome.consequences.extend(consequences);
        Ok(())
    }

    /// Notes that what the command does depends on `words`, which are not known.
    pub fn unknown<'w>(&mut self, words: impl IntoIterator<Item = &'w Arg>) -> Result<()> {
        self.note([Consequence::Unknown(words.into_iter().map(Arg::display).collect())])
    }

    /// Notes a consequence that loses something.
    pub fn loses(&mut self, consequence: Consequence) -> Result<()> {
        self.so_far = SoFar::SomethingLost;
        self.note([consequence])
    }

    /// Notes that the command removes whatever is at `paths`.
    pub fn removes(&mut self, cause: Cause, repo: &Repo, paths: Vec<PathBuf>) -> Result<()> {
        let targets = SurveyTarget::each_at(paths)?;
        if targets.is_empty() {
            return Ok(());
        }
        self.loses(Consequence::RemovesTrees(cause, self.describe(repo), targets))
    }

    /// Notes that the command overwrites `discarded`.
    pub fn discards(&mut self, cause: Cause, repo: &Repo, discarded: Discarded) -> Result<()> {
        match self.lost_content(cause, repo, discarded)? {
            Some(lost) => self.loses(Consequence::Discards(cause, self.describe(repo), lost)),
            None => Ok(()),
        }
    }

    /// The same, for files that an earlier consequence may have named already.
    pub fn also_discards(&mut self, cause: Cause, repo: &Repo, discarded: Discarded) -> Result<()> {
        let Some(lost) = self.lost_content(cause, repo, discarded)? else { return Ok(()) };
        self.loses(Consequence::Discards(cause, self.describe(repo), LostContent { may_repeat: true, ..lost }))
    }

    /// Adds all that `discarded` touches to the way back, and returns what the line has not saved by then.
    fn lost_content(&mut self, cause: Cause, repo: &Repo, discarded: Discarded) -> Result<Option<LostContent>> {
        let Discarded { mut files, mut staged, touched, baseline } = discarded;
        if cause == Cause::Unstage {
            self.way_back().keep_entries(repo, touched);
        } else {
            self.way_back().keep_files_and_entries(repo, touched);
        }

        // The stash that is dropped is the very one that saved these files.
        if cause != Cause::StashDrop && !(files.is_empty() && staged.is_empty()) {
            let mut stored = self.look.stored()?;
            staged.retain(|path| !stored.has_outside_index(path));
            if baseline == Baseline::Head {
                stored.staged.clear();
            }
            files.retain(|file| !stored.has(&file.path));
        }
        if files.is_empty() && staged.is_empty() {
            return Ok(None);
        }

        let mut staged_ids = Vec::new();
        if !staged.is_empty() {
            let paths: Vec<&Path> = staged.iter().map(PathBuf::as_path).collect();
            staged_ids = repo.index_of(&paths)?.into_iter().map(|entry| entry.id).collect();
        }
        Ok(Some(LostContent { files, staged, staged_ids, baseline, may_repeat: false }))
    }

    /// What the judge needs to know about `repo`.
    pub fn describe(&self, repo: &Repo) -> Repository {
        let Lookup { places, situation, caller, .. } = self.look;
        Repository {
            root: repo.root.clone(),
            git_dir: repo.git_dir.clone(),
            at: repo.at.clone(),
            scratch_since: self.look.scratch_since(&repo.root),
            has_scratch_history: self.look.has_scratch_history(&repo.git_dir),
            caller_keeps_backup: situation.is_shim
                && places.in_workspace(&repo.root)
                && Ancestry::find(caller).tool == Some(CallingTool::KeepsBackup),
        }
    }
}
