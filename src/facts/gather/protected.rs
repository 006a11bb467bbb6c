//! The files that are guarded wherever they lie: those that a policy protects, and those that a refusal has just saved.

use std::path::{Path, PathBuf};

use super::Lookup;
use crate::facts::files::{self, File};
use crate::facts::places;
use crate::facts::survey::Surveyor;
use crate::failure::Result;
use crate::state::protected::Protected;

/// Content that is about to go.
pub enum Going<'a> {
    /// Every file at or below these paths.
    Below(&'a [PathBuf]),
    /// These files, which are known to be unsaved.
    Unsaved(Vec<File>),
}

/// Whether to look at what recent refusals protect.
#[derive(Clone, Copy, PartialEq)]
pub enum Refusals {
    Count,
    Skip,
}

/// The protected files among some that are about to go. None is in both lists.
#[derive(Default)]
pub struct ProtectedFiles {
    pub by_policy: Vec<File>,
    pub by_refusal: Vec<File>,
}

/// The protected files among `going`.
pub fn among(look: &Lookup, going: Going, refusals: Refusals) -> Result<ProtectedFiles> {
    let by_policy = &look.policy()?.protected;
    let mut by_refusal = match refusals {
        Refusals::Count => Protected::load(&look.caller.state)?,
        Refusals::Skip => Protected::default(),
    };
    let mut found = ProtectedFiles::default();
    if by_policy.is_empty() && by_refusal.is_empty() {
        return Ok(found);
    }

    let may_be_saved = matches!(going, Going::Below(_));
    let mut files = match going {
        Going::Below(paths) => {
            let mut files = Vec::new();
            for path in paths.iter().filter(|path| !look.is_closed_by_run(path)) {
                files::walk(path, &mut files, &mut |dir| !look.is_closed_by_run(dir))?;
            }
            files
        }
        Going::Unsaved(files) => files,
    };
    files::sort(&mut files);
    for file in files {
        if !by_policy.is_empty() && by_policy.covers(&file.path, project_of(look, &file.path)) {
            found.by_policy.push(file);
        } else if by_refusal.has_any(file.keys())? {
            found.by_refusal.push(file);
        }
    }
    if may_be_saved && !found.by_refusal.is_empty() {
        // Saving the content ends its protection by a refusal.
        found.by_refusal = still_unsaved(look, found.by_refusal)?;
    }
    Ok(found)
}

/// The directory that a relative pattern for `path` starts from.
fn project_of<'a>(look: &'a Lookup, path: &'a Path) -> Option<&'a Path> {
    match look.places.workspace() {
        Some(workspace) if path.starts_with(workspace) => Some(workspace),
        _ => places::work_tree(path),
    }
}

fn still_unsaved(look: &Lookup, files: Vec<File>) -> Result<Vec<File>> {
    let stored = look.stored()?;
    let surveyor = Surveyor {
        prober: look.prober,
        places: &look.places,
        also_disposable: &|_, _| false,
        effort: crate::facts::Effort::Thorough,
    };
    let mut unsaved = surveyor.unsaved(files)?;
    unsaved.retain(|file| !stored.has(&file.path));
    Ok(unsaved)
}
