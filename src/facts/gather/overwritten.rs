//! Collects the files that one effect overwrites, and sorts them by how much their loss matters.
//!
//! `writes.rs` and `copies.rs` each tell a [`OverwriteCollector`] which paths they reach, and it makes the answer.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::Lookup;
use super::removal::{self, Unsaved};
use crate::facts::Effort;
use crate::facts::files::{self, File};
use crate::facts::gates::Gates;
use crate::facts::hook_settings::HookSettings;
use crate::facts::own::Own;
use crate::facts::placements::{PathFate, Placed};
use crate::facts::survey::{Survey, SurveyTarget, Surveyor};
use crate::failure::Result;
use crate::gate;
use crate::policy::{builtin, names};
use crate::sys::paths;
use crate::text::listed;

/// What a write, a copy or an edit would change.
#[derive(Default)]
pub struct Written {
    /// The disks and memory that it writes to.
    pub devices: Vec<PathBuf>,
    /// The files of askfirst's, or of a hook's settings, that it changes or moves away.
    pub parts_of_askfirst: Vec<PathBuf>,
    /// The home directory and the system's folders, if it changes the mode or the owner of all that is in them.
    pub whole_trees: Vec<PathBuf>,
    /// Every file whose content it changes, saved or not.
    pub changed: Vec<File>,
    /// Those among them whose content exists nowhere else. The line has not overwritten them before.
    pub unsaved: Unsaved,
    /// Those that deserve a snapshot but no question, such as build output, or a file that the line has just copied.
    pub minor: Vec<File>,
    /// The other paths that change, with which an undo is exact.
    pub surroundings: Vec<PathBuf>,
    /// The gate.yaml that applies to the files.
    pub gates: Option<Gates>,
    /// What it puts where, which matters to the later calls of the line.
    pub placed: Vec<Placed>,
}

/// What a new content takes the place of.
#[derive(Clone, Copy, PartialEq)]
pub enum Replaces {
    /// The bytes of the file that a path leads to, and so under each of that file's names.
    Content,
    /// One entry of a directory, which may be a link.
    Name,
}

/// Whether the program itself sees to it that the old content survives.
#[derive(Clone, Copy, PartialEq)]
pub enum OldContent {
    Goes,
    Survives,
}

/// Makes a [`Written`].
pub struct OverwriteCollector<'l, 's, 'c> {
    pub look: &'l Lookup<'s, 'c>,
    pub written: Written,
    /// The paths that are written to, as they are given.
    reached: Vec<PathBuf>,
    /// The files whose only copy may be going.
    at_risk: Vec<File>,
    /// The files whose content has another copy, as far as we can tell.
    with_copy: Vec<File>,
    /// The files that have a hard link which was not found.
    with_hidden_names: Vec<File>,
}

impl<'l, 's, 'c> OverwriteCollector<'l, 's, 'c> {
    /// Starts with nothing written.
    pub fn new(look: &'l Lookup<'s, 'c>) -> Self {
        Self {
            look,
            written: Written::default(),
            reached: Vec::new(),
            at_risk: Vec::new(),
            with_copy: Vec::new(),
            with_hidden_names: Vec::new(),
        }
    }

    /// Notes that `path` is written to, whether or not anything is lost there.
    pub fn reach(&mut self, path: &Path) {
        self.reached.push(path.into());
    }

    /// Notes that whatever is at `path` by then is replaced.
    pub fn replace(&mut self, path: &Path, replaces: Replaces, old_content: OldContent) -> Result<()> {
        // A test has seen to it that nothing is there. The snapshot is for the case that we have misread the line.
        let is_tested = self.look.situation.earlier.has_tested_absent(path);
        let old_content = if is_tested { OldContent::Survives } else { old_content };
        let path = if replaces == Replaces::Content { paths::physical(path) } else { paths::entry(path) };
        for origin in self.look.situation.earlier.placements.origins(&path) {
            let Some(file) = File::at(&origin.path)? else { continue };
            if origin.fate == PathFate::CopiedThere || file.size == 0 {
                continue;
            }
            // A link has no content of its own.
            if origin.fate != PathFate::OnlyThere || old_content == OldContent::Survives || file.is_link {
                self.with_copy.push(file);
            } else if replaces == Replaces::Content {
                self.add_under_each_name(file);
            } else {
                self.at_risk.push(file);
            }
        }
        if !files::is_directory(&path)? {
            self.written.surroundings.push(path);
        }
        Ok(())
    }

    fn add_under_each_name(&mut self, file: File) {
        let searched: Vec<&Path> = self.look.places.workspace().into_iter().chain(file.path.parent()).collect();
        let names = files::hard_links(&file, &searched);
        self.written.surroundings.extend(names.iter().map(|name| name.path.clone()));
        if (names.len() as u64) < file.names {
            self.with_hidden_names.push(file);
        }
        self.at_risk.extend(names);
    }

    /// Sorts the files that are replaced, and returns the answer.
    pub fn finish(mut self) -> Result<Written> {
        self.find_forbidden();
        files::sort(&mut self.at_risk);
        files::sort(&mut self.with_copy);
        self.written.changed.extend(self.at_risk.iter().chain(&self.with_copy).cloned());
        self.written.gates = gates_over(self.look, &self.written.changed)?;

        let earlier = self.look.situation.earlier;
        self.at_risk.retain(|file| !earlier.has_overwritten(&file.path));
        let mut at_risk = survey(self.look, &self.at_risk)?;
        if at_risk.unsaved.is_empty() && !self.with_hidden_names.is_empty() {
            // A name that was not found may be one that matters, however disposable the known ones are.
            at_risk.output.extend(unsaved_anywhere(self.look, self.with_hidden_names)?);
        }
        self.written.minor.extend(at_risk.output);

        // These need no snapshot, so they must not be the reason why there cannot be one.
        let room = self.look.situation.policy_files.limits().snapshot_size.0 / 2;
        let fits = self.with_copy.iter().map(|file| file.room).sum::<u64>() <= room;
        if fits && self.look.situation.effort == Effort::Quick {
            self.written.minor.extend(survey(self.look, &self.with_copy)?.unsaved);
        }
        let dir = self.look.places.cwd.as_deref().map(paths::physical);
        Ok(Written { unsaved: Unsaved { files: at_risk.unsaved, dir, ..Unsaved::default() }, ..self.written })
    }

    /// Finds the devices and the parts of askfirst among the paths that are written to.
    fn find_forbidden(&mut self) {
        let caller = self.look.caller;
        let may_be_shim = |path: &PathBuf| builtin::CORE.iter().any(|name| path.ends_with(name));
        let own = if self.reached.iter().any(may_be_shim) { Own::with_shims(caller) } else { Own::find(caller) };
        let settings = HookSettings::new(caller);
        for given in &self.reached {
            let path = paths::physical(given);
            if is_device(&path) {
                self.written.devices.push(given.clone());
            } else if own.contains(&path) || own.contains(&paths::entry(given)) || settings.decides_hook(given) {
                self.written.parts_of_askfirst.push(path);
            }
        }
    }
}

fn is_device(path: &Path) -> bool {
    listed(names::RAW_DEVICES, path.as_os_str().as_encoded_bytes())
        || path.metadata().is_ok_and(|found| found.file_type().is_block_device())
}

/// The gates over `changed`. A change to gate.yaml alone meets none, so that a broken one can be repaired.
fn gates_over(look: &Lookup, changed: &[File]) -> Result<Option<Gates>> {
    removal::gates_over(look, changed.iter().find(|file| !file.path.ends_with(gate::FILE)), Effort::Quick)
}

/// Tells the unsaved ones among `files` from those that git has, that the line saves, or that are disposable.
pub fn survey(look: &Lookup, files: &[File]) -> Result<Survey> {
    if files.is_empty() {
        return Ok(Survey::default());
    }
    let (policy, places) = (look.policy()?, &*look.places);
    let targets: Vec<SurveyTarget> =
        files.iter().map(|file| SurveyTarget { path: file.path.clone(), is_dir: false }).collect();
    let may_be_many = look.situation.earlier.overwritten().len() + files.len() > policy.limits.named_files;
    let effort = if may_be_many { Effort::Thorough } else { removal::effort_for(look, &targets)? };
    let also_disposable = |path: &Path, _| places.is_temp(path) || policy.disposable.covers(path, places.workspace());
    let surveyor = Surveyor { prober: look.prober, places, also_disposable: &also_disposable, effort };
    let mut survey = surveyor.survey(&targets)?;
    removal::count_earlier_saves(look, &targets, &mut survey)?;
    Ok(survey)
}

fn unsaved_anywhere(look: &Lookup, files: Vec<File>) -> Result<Vec<File>> {
    let effort = look.situation.effort;
    Surveyor { prober: look.prober, places: &look.places, also_disposable: &|_, _| false, effort }.unsaved(files)
}
