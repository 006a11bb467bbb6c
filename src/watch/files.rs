//! Lists the files of a run, a step or a snapshot, and restores one.

use std::path::{Path, PathBuf};

use crate::caller::Caller;
use crate::failure::Result;
use crate::history::find;
use crate::log::{Id, Log, Run, Step};
use crate::report::gaps::name_in;
use crate::text::{escape, name_of};
use crate::undo::diff::Diff;
use crate::undo::wording::{plan, story};
use crate::undo::{UndoError, versions};

/// Some files, each of which can be brought back.
pub struct Files {
    pub title: String,
    /// The run, the step or the snapshot that has them.
    source: Id,
    workspace: PathBuf,
    pub list: Vec<ListedFile>,
    pub cursor: usize,
}

/// One of those files.
pub struct ListedFile {
    pub path: PathBuf,
    pub row: String,
    pub detail: String,
}

impl Files {
    fn of_diff(title: String, source: Id, workspace: &Path, diff: Diff) -> Self {
        let mut list = Vec::new();
        for file in diff.differ.compare_all(&diff.files) {
            let path = file.path.path();
            let row =
                format!("{:7}  {}  +{} -{}", name_of(&file.change), name_in(workspace, path), file.added, file.removed);
            let tables = String::from_iter(story::tables(&file).into_iter().map(|line| line + "\n"));
            let detail =
                file.hidden.map_or(tables + &file.hunks, |why| format!("Its lines are not shown: {}.", name_of(&why)));
            list.push(ListedFile { path: path.into(), row, detail });
        }
        Self { title: escape(&title), source, workspace: workspace.into(), list, cursor: 0 }
    }

    /// Lists what has changed since `run` began.
    pub fn of_run(caller: &Caller, run: &Run) -> Result<Self> {
        Ok(Self::of_diff(
            format!("Changed since run {} began", run.id()),
            run.id(),
            run.workspace(),
            Diff::of_run(caller, run)?,
        ))
    }

    /// Lists what `step` has changed.
    pub fn of_step(caller: &Caller, step: &Step, log: &Log) -> Result<Self> {
        Ok(Self::of_diff(
            format!("Changed by step {}", step.id.short()),
            step.id,
            log.workspace(),
            Diff::of_step(caller, step, log)?,
        ))
    }

    /// Lists the files that the snapshot `id` has, unless that is pruned.
    pub fn of_snapshot(caller: &Caller, id: &str) -> Result<Option<Self>> {
        let Some(unread) = find::snapshot(caller, id)? else { return Ok(None) };
        let Some(snapshot) = unread.read()? else { return Ok(None) };
        let (header, workspace) = (&snapshot.header, snapshot.header.workspace.path());
        let detail = format!("Kept {} ago, before: {}", header.id.time().age(), header.command);
        let listed =
            |path: &Path| ListedFile { path: path.into(), row: name_in(workspace, path), detail: detail.clone() };
        let list = snapshot.files().map(|kept| listed(kept.path.path())).collect();
        Ok(Some(Self {
            title: format!("Kept in snapshot {}", header.id),
            source: header.id,
            workspace: workspace.into(),
            list,
            cursor: 0,
        }))
    }

    /// Brings back the file under the cursor, and says how that went.
    pub fn restore(&self, caller: &Caller) -> Result<String, UndoError> {
        let Some(file) = self.list.get(self.cursor) else { return Ok("There is no file to restore.".into()) };
        let name = name_in(&self.workspace, &file.path);
        let (task, _) = versions::task(caller, &[(file.path.clone(), name.clone())], Some(&self.source.to_string()))?;
        let undo = task.plan(caller)?;
        if undo.is_idle() {
            let left = plan::left_alone(caller, &undo.plan.left, &self.workspace, 1).into_iter().next();
            return Ok(left.unwrap_or(format!("There is no other version of {name} to restore.")));
        }
        let done = undo.carry_out()?;
        let left = plan::left_alone(caller, &done.left, &self.workspace, 1).into_iter().next();
        Ok(done.failure.or(left).unwrap_or(format!("Restored {name}. What it replaced is kept.")))
    }
}
