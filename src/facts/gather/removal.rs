//! What a removal would take: the targets behind its operands, and what is inside them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Lookup;
use crate::call::Arg;
use crate::facts::Effort;
use crate::facts::content::author;
use crate::facts::content::disposable::{self, Folder};
use crate::facts::files::{self, File};
use crate::facts::gates::{self, Gates};
use crate::facts::git::refs::Commit;
use crate::facts::git::{self, Repo};
use crate::facts::hook_settings::HookSettings;
use crate::facts::own::Own;
use crate::facts::places::{self, Places};
use crate::facts::survey::{Survey, SurveyTarget, Surveyor};
use crate::failure::{Failure, Result};
use crate::gate;
use crate::policy::builtin;
use crate::policy::by_name;
use crate::sys::{paths, proc};
use crate::tools::rm::Removal;

/// Up to this many bytes, keeping files is cheaper than asking git whether it has them.
const MOST_BYTES_FOR_QUICK_SURVEY: u64 = 1 << 20;
/// A hook's settings are looked for among this many files.
const MOST_SEARCHED_FOR_SETTINGS: usize = 4096;

/// What rm's operands stand for.
#[derive(Default)]
pub struct RemovalOperands {
    /// The files and directories that rm would remove.
    pub targets: Vec<SurveyTarget>,
    /// The operands whose paths we cannot tell, as they are shown.
    pub unknown: Vec<String>,
    /// The user's home directory. It is looked up only if a target is a directory.
    pub home: Option<PathBuf>,
    /// The targets that would take askfirst's binary, shims, policy or state with them.
    pub parts_of_askfirst: HashSet<PathBuf>,
}

/// What removing some targets would take.
pub enum Removed {
    /// These mount points lie inside the targets. What is on them may be vast or far away, so nothing was surveyed.
    Mounts(Vec<PathBuf>),
    Contents(Box<RemovedContents>),
}

/// The files of some targets, sorted by whether they exist anywhere else. Disposable files are left out.
#[derive(Default)]
pub struct RemovedContents {
    /// The targets that are neither scratch space nor disposable by their name.
    pub targets: Vec<SurveyTarget>,
    /// What exists nowhere else.
    pub unsaved: Unsaved,
    /// The same, in folders that are probably build output.
    pub build_output: Unsaved,
    /// The same, in the repositories among the scratch space.
    pub in_temp: Unsaved,
    /// The files that git has.
    pub saved: Vec<File>,
    /// The gate.yaml that applies to the files.
    pub gates: Option<Gates>,
    /// The first file that has an agent's hook settings in it. This is best effort: a snapshot has the file anyway.
    pub hook_settings: Option<PathBuf>,
}

/// Files and commits that exist nowhere else.
#[derive(Default)]
pub struct Unsaved {
    pub files: Vec<File>,
    /// The repositories that go as a whole, and have commits that no remote has.
    pub unpushed: Vec<Unpushed>,
    /// The targets that these lie in.
    pub roots: Vec<PathBuf>,
    /// The call's directory with its links resolved, as they are in the paths here.
    pub dir: Option<PathBuf>,
}

impl Unsaved {
    /// Whether there is no file and no commit.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.unpushed.is_empty()
    }
}

/// A repository with commits that no remote has.
pub struct Unpushed {
    /// The top of its work tree.
    pub root: PathBuf,
    pub commits: Vec<Commit>,
    /// Every file in its git directory.
    pub git_files: Vec<File>,
}

/// Looks up each operand of `removal`.
pub fn operands(look: &Lookup, removal: &Removal) -> Result<RemovalOperands> {
    let mut operands = RemovalOperands::default();
    for operand in &removal.targets {
        if is_skipped_by_rm(operand) {
            continue;
        }
        if let Some(path) = look.situation.context.path(operand) {
            let mut targets = targets_at(look, &path, operand)?;
            targets.retain(|target| removal.recursive || !target.is_dir);
            operands.targets.extend(targets);
            continue;
        }
        // A shim has no path for a relative operand when its own directory is gone, and with it everything inside.
        let is_gone =
            look.situation.is_shim && operand.known().is_some_and(|path| Path::new(path).symlink_metadata().is_err());
        if !is_gone && !stays_in_temp(look, operand) {
            operands.unknown.push(operand.display());
        }
    }
    if operands.targets.iter().any(|target| target.is_dir) {
        operands.home = look.places.home().map(PathBuf::from);
    }
    operands.parts_of_askfirst = parts_of_askfirst(look, &operands.targets);
    Ok(operands)
}

/// Whether `operand`, which has a hole, is a path that the line has computed in temp, such as `/tmp/job-$id`.
fn stays_in_temp(look: &Lookup, operand: &Arg) -> bool {
    let text = operand.text();
    let Some((start, rest)) = text.split_once('\0') else { return false };
    let Some((dir, name)) = start.rsplit_once('/') else { return false };
    if !dir.starts_with('/') || rest.split(['/', '\0']).any(|name| name == "..") {
        return false;
    }
    let dir = paths::physical_by_steps(Path::new(dir));
    let start = [dir.as_os_str().as_encoded_bytes(), b"/", name.as_bytes()].concat();
    let may_be = |path: &Path| path.as_os_str().as_encoded_bytes().starts_with(&start);
    // With an empty value it would be the folder itself.
    let is_all_of_temp = name.is_empty() && look.places.is_temp_root(&dir);
    let state = look.caller.state.existing();
    let mut what_matters = [look.places.home(), look.places.workspace()].into_iter().flatten().chain(state);
    !is_all_of_temp && look.places.is_temp(&dir.join(format!("{name}_"))) && !what_matters.any(may_be)
}

/// rm does nothing with an empty operand, or with one that ends in `.` or `..`.
fn is_skipped_by_rm(operand: &Arg) -> bool {
    let last_name = operand.bytes().rsplit(|&byte| byte == b'/').find(|name| !name.is_empty());
    operand.bytes().is_empty() || matches!(last_name, Some(b"." | b".."))
}

/// What is at `path`, which `operand` names, together with what an earlier part of the line moves there.
fn targets_at(look: &Lookup, path: &Path, operand: &Arg) -> Result<Vec<SurveyTarget>> {
    let without_slash: PathBuf = path.components().collect();
    // A seal's helper cannot follow the caller into a directory that is closed.
    let is_closed = |dir: &Path| dir.is_dir() && files::metadata(&dir.join(".")).is_err();
    let is_out_of_reach = || {
        let starts_in_closed = !operand.bytes().starts_with(b"/") && look.caller.dir.as_deref().is_some_and(is_closed);
        starts_in_closed || operand.known().is_some_and(|given| files::metadata(given.as_ref()).is_err())
    };
    let exists = match files::metadata(&without_slash) {
        Ok(found) => found.is_some(),
        // rm runs as we do, so what we cannot reach by its own spelling it cannot remove.
        Err(_) if look.situation.is_shim && is_out_of_reach() => return Ok(Vec::new()),
        Err(failure) => return Err(failure),
    };
    if !exists && look.situation.earlier.placements.count() == 0 {
        return Ok(Vec::new());
    }
    // With a slash at its end, a link stands for the directory that it points to.
    let follows_link =
        operand.bytes().ends_with(b"/") && files::is_directory(path)? && !by_name::is_system(&without_slash);
    let path = if follows_link { paths::physical(path) } else { paths::entry(&without_slash) };
    SurveyTarget::each_at(look.situation.earlier.placements.moved_into(&path).into_iter().chain([path]))
}

/// The targets that would take a part of askfirst with them. It looks only if one of them could.
fn parts_of_askfirst(look: &Lookup, targets: &[SurveyTarget]) -> HashSet<PathBuf> {
    if !targets.iter().any(may_be_part_of_askfirst) {
        return HashSet::new();
    }
    let own = if targets.iter().any(may_be_shim) { Own::with_shims(look.caller) } else { Own::find(look.caller) };
    let ours = targets.iter().filter(|target| own.goes_with(&target.path));
    ours.map(|target| target.path.clone()).collect()
}

fn may_be_part_of_askfirst(target: &SurveyTarget) -> bool {
    target.is_dir || !by_name::is_disposable_file(&target.path) || target.path.iter().any(|name| name == "askfirst")
}

fn may_be_shim(target: &SurveyTarget) -> bool {
    let has_name = |program: &&str| target.path.ends_with(program);
    target.is_dir || builtin::CORE.iter().any(has_name) || has_name(&"askfirst")
}

/// Finds out what removing `targets` would take.
pub fn removed(look: &Lookup, targets: Vec<SurveyTarget>) -> Result<Removed> {
    let mounts = mounts_below(&targets);
    if !mounts.is_empty() {
        return Ok(Removed::Mounts(mounts));
    }
    Ok(Removed::Contents(Box::new(contents(look, targets)?)))
}

/// The mount points that lie inside one of `targets`.
fn mounts_below(targets: &[SurveyTarget]) -> Vec<PathBuf> {
    if !targets.iter().any(|target| target.is_dir) {
        return Vec::new();
    }
    let mut mounts = proc::mount_points();
    mounts.retain(|mount| targets.iter().any(|target| mount.starts_with(&target.path) && *mount != target.path));
    mounts
}

fn contents(look: &Lookup, all_targets: Vec<SurveyTarget>) -> Result<RemovedContents> {
    let places = &*look.places;
    let mut targets = Vec::new();
    let mut scratch_repos = Vec::new();
    for target in all_targets {
        if !target.is_dir && by_name::is_disposable_file(&target.path) {
            continue;
        }
        if !is_scratch(places, &target) {
            targets.push(target);
        } else if is_repository(&target) {
            scratch_repos.push(target);
        }
    }

    let policy = look.policy()?;
    let effort = effort_for(look, &targets)?;
    let also_disposable = |path: &Path, is_dir: bool| {
        (!policy.disposable.is_empty() && policy.disposable.covers(path, places.workspace()))
            || (is_dir && look.is_closed_by_run(path))
    };
    let thorough =
        Surveyor { prober: look.prober, places, also_disposable: &also_disposable, effort: Effort::Thorough };
    let mut survey = Surveyor { effort, ..thorough }.survey(&targets)?;
    let in_temp = thorough.survey(&scratch_repos)?;
    count_earlier_saves(look, &targets, &mut survey)?;

    let going = || survey.unsaved.iter().chain(&survey.saved);
    let settings = HookSettings::new(look.caller);
    let hook_settings = going().take(MOST_SEARCHED_FOR_SETTINGS).find(|file| settings.calls_hook(&file.path));
    let hook_settings = hook_settings.map(|file| file.path.clone());
    let gates = gates_over(look, going().next(), effort)?;
    let output =
        Survey { unsaved: std::mem::take(&mut survey.output), roots: survey.roots.clone(), ..Survey::default() };
    Ok(RemovedContents {
        targets,
        saved: std::mem::take(&mut survey.saved),
        unsaved: lost(look, survey)?,
        build_output: lost(look, output)?,
        in_temp: lost(look, in_temp)?,
        gates,
        hook_settings,
    })
}

fn is_repository(target: &SurveyTarget) -> bool {
    target.is_dir && places::is_work_tree(&target.path)
}

/// Whether `target` lies under temp, or is a clone inside a cache.
fn is_scratch(places: &Places, target: &SurveyTarget) -> bool {
    let is_cache = |dir: &Path| disposable::enclosing(dir, true, places) == Some(Folder::Cache);
    places.is_temp(&target.path) || (is_repository(target) && target.path.parent().is_some_and(is_cache))
}

/// A quick look is enough for a few small files that were named, since those get no question either way.
pub fn effort_for(look: &Lookup, targets: &[SurveyTarget]) -> Result<Effort> {
    let policy = look.policy()?;
    if look.situation.effort == Effort::Thorough || look.situation.context.from_search || !policy.raised.is_empty() {
        return Ok(Effort::Thorough);
    }
    if targets.len() > policy.limits.named_files {
        return Ok(Effort::Thorough);
    }
    if targets.iter().any(|target| target.is_dir || by_name::is_secret(&target.path)) {
        return Ok(Effort::Thorough);
    }
    let files = File::each_at(targets.iter().map(|target| &target.path))?;
    let size: u64 = files.iter().map(|file| file.size).sum();
    let is_small = size <= policy.limits.snapshot_size.0.min(MOST_BYTES_FOR_QUICK_SURVEY);
    Ok(if is_small { Effort::Quick } else { Effort::Thorough })
}

/// Counts as saved what an earlier part of the line puts into git, unless that repository goes too.
pub fn count_earlier_saves(look: &Lookup, targets: &[SurveyTarget], survey: &mut Survey) -> Result<()> {
    if survey.unsaved.is_empty() {
        return Ok(());
    }
    let stored = look.stored()?;
    let loses_its_repository = |path: &Path| match places::work_tree(path) {
        Some(root) => targets.iter().any(|target| root.starts_with(&target.path)),
        None => false,
    };
    let saved = survey.unsaved.extract_if(.., |file| stored.has(&file.path) && !loses_its_repository(&file.path));
    survey.saved.extend(saved);
    Ok(())
}

/// The gates of the work tree that `file` lies in. A quick look asks git only if its index has a gate.yaml.
pub fn gates_over(look: &Lookup, file: Option<&File>, effort: Effort) -> Result<Option<Gates>> {
    let Some(root) = file.and_then(|file| places::work_tree(file.path.parent()?)) else { return Ok(None) };
    if effort == Effort::Quick && !git::may_track(root, Path::new(gate::FILE)) {
        return gates::read(root, None);
    }
    match Repo::of(look.prober, root).and_then(|repo| gates::read(root, repo.as_ref())) {
        Err(Failure::Probe { .. }) if author::is_made_by_run(look.caller, &root.join(".git")) => {
            gates::read(root, None)
        }
        outcome => outcome,
    }
}

/// The unsaved part of `survey`, with all that a snapshot of it needs.
fn lost(look: &Lookup, survey: Survey) -> Result<Unsaved> {
    let mut lost = Unsaved { files: survey.unsaved, roots: survey.roots, ..Unsaved::default() };
    for (root, unpushed) in survey.repos {
        let git_files = files::all_below([&paths::physical(&places::git_dir(&root))])?;
        lost.unpushed.push(Unpushed { root, commits: unpushed.commits, git_files });
    }
    if !lost.is_empty() {
        lost.dir = look.places.cwd.as_deref().map(paths::physical);
    }
    Ok(lost)
}
