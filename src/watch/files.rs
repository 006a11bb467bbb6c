//! Lists the files of a run or of a snapshot, and restores one. It has askfirst's own subcommands do the work.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::caller::Caller;
use crate::state::Bytes;
use crate::state::run::Run;
use crate::sys::probe::{Exit, Probe};
use crate::text::{escape, escape_path};
use crate::undo::store;

const DEADLINE: Duration = Duration::from_secs(300);

/// Some files, each of which can be brought back.
pub struct Files {
    pub title: String,
    /// This is the id of the run or the snapshot.
    source: String,
    workspace: PathBuf,
    pub list: Vec<Listed>,
    pub cursor: usize,
}

/// One of those files.
pub struct Listed {
    pub path: PathBuf,
    pub row: String,
    pub detail: String,
}

/// What we need of `diff --json`.
#[derive(Deserialize)]
struct Diff {
    files: Vec<FileDiff>,
}

#[derive(Deserialize)]
struct FileDiff {
    path: Bytes,
    change: String,
    hidden: Option<String>,
    added: usize,
    removed: usize,
    hunks: String,
}

/// Runs a subcommand in `dir`, and returns its output or its complaint.
fn askfirst(caller: &Caller, dir: &Path, words: &[&std::ffi::OsStr]) -> Result<Vec<u8>, String> {
    let program = crate::sys::process::own_program().map_err(|error| error.to_string())?;
    let dir = dir.ancestors().find(|dir| dir.is_dir()).unwrap_or(dir);
    match Probe::program(&caller.env, program).named("askfirst").dir(dir).args(words).deadline(DEADLINE).finish() {
        Ok(Exit::Success(output)) => Ok(output),
        Ok(Exit::Failure { stderr, .. }) => Err(stderr.trim().into()),
        Err(failure) => Err(failure.to_string()),
    }
}

fn name_in(workspace: &Path, path: &Path) -> String {
    escape_path(path.strip_prefix(workspace).unwrap_or(path))
}

impl Files {
    /// Lists what has changed since `run` began.
    pub fn of_run(caller: &Caller, run: &Run) -> Result<Self, String> {
        let (id, workspace) = (&run.header.id, run.header.workspace.path());
        let output = askfirst(caller, workspace, &["diff".as_ref(), "--json".as_ref(), id.as_ref()])?;
        let diff: Diff = serde_json::from_slice(&output).map_err(|error| error.to_string())?;
        let mut list = Vec::new();
        for file in diff.files {
            let path = file.path.path();
            let row = format!("{:7}  {}  +{} -{}", file.change, name_in(workspace, path), file.added, file.removed);
            let detail = file.hidden.map_or(file.hunks, |why| format!("Its lines are not shown: {why}."));
            list.push(Listed { path: path.into(), row, detail });
        }
        Ok(Self {
            title: escape(&format!("Changed since run {id} began")),
            source: id.clone(),
            workspace: workspace.into(),
            list,
            cursor: 0,
        })
    }

    /// Lists the files that the snapshot `id` has.
    pub fn of_snapshot(caller: &Caller, id: &str) -> Result<Self, String> {
        let manifest = store::manifest(caller, id).ok_or("That snapshot is pruned or damaged.")?;
        let workspace = manifest.workspace.path();
        let detail = format!("Kept {} ago, before: {}", manifest.time.age(), manifest.command);
        let paths = manifest.entries.iter().filter(|entry| entry.has_content()).map(|entry| entry.path.path());
        let list = paths
            .map(|path| Listed { path: path.into(), row: name_in(workspace, path), detail: detail.clone() })
            .collect();
        Ok(Self {
            title: escape(&format!("Kept in snapshot {id}")),
            source: id.into(),
            workspace: workspace.into(),
            list,
            cursor: 0,
        })
    }

    /// Brings back the file under the cursor, and says how that went.
    pub fn restore(&self, caller: &Caller) -> String {
        let Some(file) = self.list.get(self.cursor) else { return "There is no file to restore.".into() };
        let words = ["restore".as_ref(), "--from".as_ref(), self.source.as_ref(), file.path.as_os_str()];
        match askfirst(caller, &self.workspace, &words) {
            Ok(_) => format!("Restored {}. What it replaced is kept.", name_in(&self.workspace, &file.path)),
            Err(complaint) => complaint,
        }
    }
}
