//! rm, and everything else that removes whole files and trees.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Scene;
use super::finding::Finding;
use crate::call::Arg;
use crate::caller::Caller;
use crate::facts::ancestry::{Ancestry, Tool};
use crate::facts::files::{self, File};
use crate::facts::git::Repo;
use crate::facts::own::{self, Own};
use crate::facts::survey::{Survey, Surveyor, Target};
use crate::facts::{disposable, places};
use crate::failure::Result;
use crate::policy::builtin::{self, Id};
use crate::sys::{paths, proc};
use crate::text::escape_path;
use crate::tools::rm::Removal;

impl Scene<'_> {
    pub(super) fn removal(&mut self, removal: &Removal) -> Result<()> {
        let (mut targets, mut unknown) = (Vec::new(), Vec::new());
        for arg in &removal.targets {
            let last = arg.bytes().rsplit(|&byte| byte == b'/').find(|name| !name.is_empty());
            match self.context.path(arg) {
                // rm skips these.
                _ if matches!(last, Some(b"." | b"..")) || arg.bytes().is_empty() => {}
                Some(path) => targets
                    .extend(self.targets(&path, arg)?.into_iter().filter(|target| removal.recursive || !target.is_dir)),
                // Our own directory is gone, and so is everything in it.
                None if self.is_shim && arg.known().is_some_and(|path| Path::new(path).symlink_metadata().is_err()) => {
                }
                None => unknown.push(arg.display()),
            }
        }
        if self.is_forbidden(&targets)? {
            return Ok(());
        }
        if !unknown.is_empty() {
            self.unknown(unknown)?;
        }
        self.remove(targets, |scene, survey, targets| scene.by_kind(survey, targets, removal.swept))
    }

    fn targets(&self, path: &Path, arg: &Arg) -> Result<Vec<Target>> {
        let bare: PathBuf = path.components().collect();
        let exists = match files::metadata(&bare) {
            Ok(found) => found.is_some(),
            // rm runs as we do, so what we cannot reach by its own spelling it cannot remove.
            Err(_) if self.is_shim && arg.known().is_some_and(|given| files::metadata(given.as_ref()).is_err()) => {
                return Ok(Vec::new());
            }
            Err(failure) => return Err(failure),
        };
        if !exists && !self.earlier.has_moves() {
            return Ok(Vec::new());
        }
        // With a slash at its end, a link stands for the directory that it points to.
        let path = if arg.bytes().ends_with(b"/") && files::is_directory(path)? && !places::is_system(&bare) {
            paths::physical(path)
        } else {
            paths::entry(&bare)
        };
        Target::each_at(self.earlier.moved_into(&path).into_iter().chain([path]))
    }

    /// Reports the targets that no answer allows.
    fn is_forbidden(&mut self, targets: &[Target]) -> Result<bool> {
        let name =
            |target: &Target| target.path.file_name().and_then(OsStr::to_str).map(String::from).unwrap_or_default();
        let may_be_ours = |target: &&Target| {
            target.is_dir || !disposable::is_file(&target.path) || target.path.iter().any(|name| name == "askfirst")
        };
        let with_shims = targets
            .iter()
            .any(|target| target.is_dir || builtin::CORE.contains(&&*name(target)) || name(target) == "askfirst");
        let own = targets.iter().any(|target| may_be_ours(&target)).then(|| Own::find(self.caller, with_shims));
        let rule = |target: &Target| match &target.path {
            path if places::is_system(path) => Some(Id::RmSystem),
            path if target.is_dir && self.places.home().is_some_and(|home| home.starts_with(path)) => Some(Id::RmHome),
            path => own.as_ref().is_some_and(|own| own.goes_with(path)).then_some(Id::AskfirstRemove),
        };
        let Some(id) = targets.iter().find_map(rule) else { return Ok(false) };
        let names: Vec<String> =
            targets.iter().filter(|target| rule(target) == Some(id)).map(|target| escape_path(&target.path)).collect();
        self.report(Finding::from(id).naming(names))?;
        Ok(self.asks())
    }

    /// Judges the removal of `targets`. `choose` picks the rule for their unsaved content.
    pub(super) fn remove(
        &mut self,
        targets: Vec<Target>,

        choose: impl FnOnce(&Self, &Survey, &[Target]) -> Result<Finding>,
    ) -> Result<()> {
        if targets.is_empty() {
            return Ok(());
        }
        let policy = self.policy()?;
        if targets.iter().any(|target| target.is_dir) {
            let is_below =
                |mount: &PathBuf| targets.iter().any(|target| mount.starts_with(&target.path) && *mount != target.path);
            let mounts: Vec<String> =
                proc::mount_points().into_iter().filter(is_below).map(|mount| escape_path(&mount)).collect();
            if !mounts.is_empty() {
                // What lies on the mount may be vast or far away, so it is not walked.
                return self.report(Finding::from(Id::RmMount).naming(mounts));
            }
        }
        let paths: Vec<PathBuf> = targets.iter().map(|target| target.path.clone()).collect();
        let is_name_enough = |target: &Target| !target.is_dir && disposable::is_file(&target.path);
        let is_cached_repo = |target: &Target| {
            target.is_dir
                && places::is_work_tree(&target.path)
                && target.path.parent().is_some_and(|dir| {
                    disposable::enclosing(dir, true, &self.places) == Some(disposable::Folder::Cache)
                })
        };
        let is_scratch = |target: &Target| self.places.is_temp(&target.path) || is_cached_repo(target);
        let (temp, targets): (Vec<Target>, _) =
            targets.into_iter().filter(|target| !is_name_enough(target)).partition(is_scratch);
        let temp_repos: Vec<Target> =
            temp.into_iter().filter(|target| target.is_dir && places::is_work_tree(&target.path)).collect();

        let first = File::each_at(targets.iter().take(policy.limits.named_files).map(|target| &target.path))?;
        let size: u64 = first.iter().map(|file| file.size).sum();
        let is_small = targets.len() <= policy.limits.named_files && size <= policy.limits.snapshot_size.0.min(1 << 20);
        let is_plain = |target: &Target| !target.is_dir && !disposable::is_secret(&target.path);
        let quick = !self.is_thorough
            && !self.context.swept
            && is_small
            && policy.raised.is_empty()
            && targets.iter().all(is_plain);
        let also_disposable =
            |path: &Path| !policy.disposable.is_empty() && policy.disposable.covers(path, self.places.workspace());
        let surveyor = Surveyor { places: &self.places, also_disposable: &also_disposable, quick };
        let (mut survey, in_temp) =
            (surveyor.survey(&targets)?, Surveyor { quick: false, ..surveyor }.survey(&temp_repos)?);
        if !survey.unsaved.is_empty() {
            let stored = self.earlier.stored(self.caller)?;
            let goes_whole = |path: &Path| {
                targets.iter().any(|target| places::work_tree(path).is_some_and(|root| root.starts_with(&target.path)))
            };
            survey.saved.extend(
                survey.unsaved.extract_if(.., |file| stored.holds(&file.path, true) && !goes_whole(&file.path)),
            );
        }

        let hook_settings = survey
            .unsaved
            .iter()
            .chain(&survey.saved)
            .take(4096)
            .find(|file| own::is_hook_settings(&file.path))
            .map(|file| escape_path(&file.path));
        let denied = self.denied_by_gate(survey.unsaved.iter().chain(&survey.saved), quick)?;
        let output =
            Survey { unsaved: std::mem::take(&mut survey.output), kept: survey.kept.clone(), ..Survey::default() };
        let chosen = (!survey.unsaved.is_empty() || !survey.repos.is_empty())
            .then(|| choose(self, &survey, &targets))
            .transpose()?;
        self.report_loss(chosen, survey)?;
        self.report_loss((!output.unsaved.is_empty()).then(|| Id::RmBuildOutput.into()), output)?;
        self.report_loss(
            (!in_temp.unsaved.is_empty() || !in_temp.repos.is_empty()).then(|| Id::RmTempRepository.into()),
            in_temp,
        )?;
        denied
            .into_iter()
            .chain(hook_settings.map(|name| Finding::from(Id::AskfirstEdit).naming([name])))
            .try_for_each(|finding| self.report(finding))?;
        self.protect(&paths)
    }

    fn report_loss(&mut self, finding: Option<Finding>, survey: Survey) -> Result<()> {
        let Some(finding) = finding else { return Ok(()) };
        let mut finding = finding.losing(survey.unsaved, self.places.cwd.as_deref().map(paths::physical).as_deref());
        finding.loss.around = survey.kept;
        for (root, dropped) in survey.repos {
            finding.loss.unnamed.extend(files::all_below([&paths::physical(&places::git_dir(&root))])?);
            finding.commits.extend(dropped.commits);
        }
        self.report(finding)
    }

    /// The rule for what rm is about to lose.
    fn by_kind(&self, survey: &Survey, targets: &[Target], swept: bool) -> Result<Finding> {
        let named: HashSet<&OsStr> =
            targets.iter().filter(|target| !target.is_dir).map(|target| target.path.as_os_str()).collect();
        let holds_loss = |target: &&Target| {
            survey
                .unsaved
                .iter()
                .map(|file| &file.path)
                .chain(survey.repos.iter().map(|repo| &repo.0))
                .any(|path| path.starts_with(&target.path))
        };
        let id = if survey.kept.iter().any(|path| path.iter().any(|name| name == ".git")) {
            Id::RmGitDirectory
        } else if !survey.repos.is_empty() || survey.unsaved.iter().any(|file| !named.contains(file.path.as_os_str())) {
            Id::RmTree
        } else if survey.unsaved.iter().any(|file| disposable::is_secret(&file.path)) {
            Id::RmSecret
        } else if swept || survey.unsaved.len() > self.policy()?.limits.named_files {
            Id::RmManyFiles
        } else {
            Id::RmFewFiles
        };
        if id != Id::RmFewFiles
            && self
                .is_trusted(&survey.unsaved, &survey.repos.iter().map(|repo| repo.0.join(".git")).collect::<Vec<_>>())?
        {
            return Ok(Id::CallerTrusted.into());
        }
        let first =
            targets.iter().take(64).find(holds_loss).map(|target| target.path.as_path()).unwrap_or(Path::new(""));
        let relative = self
            .places
            .cwd
            .as_deref()
            .and_then(|cwd| first.strip_prefix(cwd).ok())
            .filter(|path| !path.as_os_str().is_empty() && !path.as_os_str().as_encoded_bytes().starts_with(b"-"));
        Ok(Finding::from(id).about(relative.unwrap_or(first).as_os_str().as_encoded_bytes()))
    }

    /// Whether whoever called the shim may lose `files`, and the directories `git_dirs`, with only a snapshot.
    pub(super) fn is_trusted(&self, files: &[File], git_dirs: &[PathBuf]) -> Result<bool> {
        if !self.is_shim {
            return Ok(false);
        }
        let ancestry = Ancestry::find(self.caller);
        if ancestry.tool.is_none() && ancestry.script_started.is_none() {
            return Ok(false);
        }
        let inner = files::all_below(git_dirs)?;
        let all = || files.iter().chain(&inner);
        if !all().all(|file| self.places.in_workspace(&file.path)) {
            return Ok(false);
        }
        let started = ancestry.script_started.map(files::nanoseconds).unwrap_or(u64::MAX);
        let older: Vec<&Path> =
            all().filter(|file| file.identity.born < started).map(|file| file.path.as_path()).collect();
        let root = self
            .places
            .workspace()
            .and_then(places::work_tree)
            .or_else(|| older.iter().find_map(|path| places::work_tree(path.parent()?)));
        Ok(match (ancestry.tool, root) {
            (Some(Tool::KeepsBackup), _) | (Some(Tool::Build), None) => true,
            _ if older.is_empty() => !files.is_empty() || !inner.is_empty(),
            (Some(Tool::Build), Some(_)) => all_ignored(self.caller, &older)?,
            _ => false,
        })
    }
}

/// Whether each of `paths` is ignored by the nearest repository above it, or by one around that.
fn all_ignored(caller: &Caller, paths: &[&Path]) -> Result<bool> {
    let mut rest = paths.to_vec();
    let mut root = None;
    while let Some(first) = rest.first() {
        let above: &Path = root.filter(|root: &&Path| first.starts_with(root)).unwrap_or(first);
        let Some((next, repo)) =
            above.parent().and_then(places::work_tree).map(|next| Ok((next, Repo::of(caller, next)?))).transpose()?
        else {
            return Ok(false);
        };
        let inside: Vec<&Path> = rest.iter().copied().filter(|path| path.starts_with(next)).collect();
        let ignored = repo.map(|repo| repo.ignored(&inside)).transpose()?.flatten().unwrap_or_default();
        rest.retain(|path| !ignored.contains(*path));
        root = Some(next);
    }
    Ok(true)
}
