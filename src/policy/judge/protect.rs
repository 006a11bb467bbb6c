//! Content that is guarded wherever it lies: what a policy protects, and what a recent refusal did.

use std::path::{Path, PathBuf};

use super::Scene;
use crate::approval::protected::Protected;
use crate::facts::files::{self, File};
use crate::facts::survey::Surveyor;
use crate::failure::Result;
use crate::policy::builtin::Id;
use crate::policy::finding::Finding;

impl Scene<'_> {
    /// Reports what is protected at or below `paths`, which are about to go.
    pub(super) fn protect(&mut self, paths: &[PathBuf]) -> Result<()> {
        let policy = self.policy()?;
        let held = if self.asks() { Protected::default() } else { Protected::load() };
        if policy.protected.is_empty() && held.is_empty() {
            return Ok(());
        }
        let mut all = files::all_below(paths)?;
        files::sort(&mut all);
        let is_protected = |file: &mut File| {
            let project = |path: &Path| crate::facts::places::work_tree(path).map(PathBuf::from);
            !policy.protected.is_empty()
                && policy.protected.covers(
                    &file.path,
                    self.places
                        .workspace()
                        .filter(|workspace| file.path.starts_with(workspace))
                        .map(PathBuf::from)
                        .or_else(|| project(&file.path))
                        .as_deref(),
                )
        };
        let protected: Vec<File> = all.extract_if(.., is_protected).collect();
        all.retain(|file| held.holds(file.identity));
        // Saving the content, as the refusal suggested, ends its protection.
        let mut refused = Surveyor { places: &self.places, also_disposable: &|_| false, quick: false, unlinks: false }
            .unsaved(all)?;
        if !refused.is_empty() {
            let stored = self.earlier.stored()?;
            refused.retain(|file| !stored.holds(&file.path, true));
        }
        for (id, files) in [(Id::PolicyProtectedPath, protected), (Id::RefusalHolds, refused)] {
            if !files.is_empty() {
                self.report(Finding::from(id).losing(files, self.places.cwd.as_deref()))?;
            }
        }
        Ok(())
    }
}
