//! `askfirst snapshot`: takes, lists, verifies, restores and prunes snapshots.
//!
//! The restore itself is shared with `askfirst undo`, and is in [`super::undo`].

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::args::{Format, Prune, SnapshotCommand};
use super::output::{print_json, print_table};
use super::undo::put_back;
use super::way_back::UndoMode;
use super::{CliResult, person};
use crate::approval;
use crate::caller::Caller;
use crate::facts::{files, policy_files};
use crate::history::databases;
use crate::history::find::{self, SnapshotOrStep};
use crate::history::prune::{self, Selection};
use crate::history::take::{self, Occasion};
use crate::journal::{self, Event, Record};
use crate::judge::finding::Loss;
use crate::log::{Id, Log, Snapshot, SnapshotKind, Story, Wanted};
use crate::state::Bytes;
use crate::store::{Durability, Store, Taking};
use crate::sys::{paths, process};
use crate::text::units::Size;
use crate::text::{count, escape, escape_path, name_of, shorten};
use crate::undo::course::Course;
use crate::undo::verify;

/// The exit status when the files differ from their snapshot.
const DIFFERENT: u8 = 2;

/// Runs a subcommand of `askfirst snapshot`.
pub fn snapshot(caller: &Caller, command: SnapshotCommand) -> CliResult {
    match command {
        SnapshotCommand::Take { paths } => take(caller, &paths),
        SnapshotCommand::List { format } => list(caller, format),
        SnapshotCommand::Verify { format, id } => verify(caller, &id, format),
        SnapshotCommand::Restore { id, paths } => restore(caller, &id, &paths),
        SnapshotCommand::Prune(options) => prune(caller, &options),
    }
}

fn take(caller: &Caller, paths: &[PathBuf]) -> CliResult {
    let paths = resolve(caller, paths)?;
    let limits = policy_files::here(caller).policy()?.limits;
    if let Some(path) = paths.iter().find(|path| path.symlink_metadata().is_err()) {
        return Err(format!("{} does not exist", escape_path(path)).into());
    }
    let loss = Loss { files: files::all_below(&paths)?, surroundings: paths.clone(), ..Loss::default() };
    let size = Size(loss.files.iter().map(|file| file.room).sum());
    if size > limits.snapshot_size {
        let most = limits.snapshot_size;
        return Err(
            format!("{size} is over the snapshot limit of {most}; a policy can set limits.snapshot_size").into()
        );
    }

    let names: Vec<String> = paths.iter().map(|path| short_path(caller, path)).collect();
    let command = format!("askfirst snapshot take {}", shorten(&names.join(" "), 4000));
    let occasion = Occasion {
        command: command.clone(),
        dir: caller.dir.as_deref().map(paths::physical).unwrap_or_default(),
        workspace: find::workspace_here(caller),
        kind: SnapshotKind::Taken,
        durability: Durability::PowerCut,
        taking: Taking::Copy,
        unconfirmed: false,
        own_work: false,
        step: None,
    };
    let taken = take::take(caller, &[&loss], occasion, &limits)?;
    let record = Record::new(caller, Event::Snapshot, journal::Outcome::Done, command).by_person(caller);
    journal::append(caller, &Record { snapshot: Some(taken.place.id.to_string()), step: Some(taken.step), ..record })?;
    println!("{}", taken.place.id);
    Ok(0)
}

fn list(caller: &Caller, format: Format) -> CliResult {
    // Only one log's paths are in memory at a time.
    let mut listed = BTreeMap::new();
    for log in Log::all(&caller.state)? {
        match log.and_then(|log| Story::read([log], Wanted::SNAPSHOTS)) {
            Ok(story) => {
                listed.extend(story.snapshots.iter().map(|(id, snapshot)| (*id, (as_json(snapshot), as_row(snapshot)))))
            }
            Err(failure) => eprintln!("askfirst: {}", escape(&failure.to_string())),
        }
    }
    if format.json {
        listed.values().rev().try_for_each(|(json, _)| print_json(json))?;
    } else if listed.is_empty() {
        eprintln!("There are no snapshots.");
    } else {
        print_table(
            ["ID", "AGE", "FILES", "SIZE", "WORKSPACE", "COMMAND"],
            listed.into_values().rev().map(|(_, row)| row).collect(),
        );
    }
    Ok(0)
}

fn as_json(snapshot: &Snapshot) -> Value {
    let header = &snapshot.header;
    json!({
        "id": header.id,
        "time": header.id.time(),
        "kind": header.kind,
        "workspace": header.workspace,
        "dir": header.dir,
        "command": header.command,
        "files": snapshot.files().count(),
        "bytes": bytes_in(snapshot),
        "unconfirmed": snapshot.is_unconfirmed(),
        "own_work": header.own_work,
        "run": header.run,
    })
}

fn as_row(snapshot: &Snapshot) -> [String; 6] {
    let header = &snapshot.header;
    let note = if snapshot.is_unconfirmed() { "  (not known to have run)" } else { "" };
    [
        header.id.to_string(),
        header.id.time().age().to_string(),
        snapshot.files().count().to_string(),
        Size(bytes_in(snapshot)).to_string(),
        escape_path(header.workspace.path()),
        shorten(&header.command, 100) + note,
    ]
}

fn bytes_in(snapshot: &Snapshot) -> u64 {
    snapshot.keys().map(|key| key.size).sum()
}

fn verify(caller: &Caller, id: &str, format: Format) -> CliResult {
    let (snapshot, _) = read(caller, id)?;
    let (id, found) = (snapshot.header.id, verify::verify(caller, &snapshot)?);
    if format.json {
        let differences = found
            .iter()
            .map(|(difference, path)| json!({ "path": Bytes::from(path.clone()), "difference": difference }));
        print_json(&json!({ "id": id, "same": found.is_empty(), "differences": Vec::from_iter(differences) }))?;
    } else if found.is_empty() {
        println!("Same as in snapshot {id}: {}.", count(snapshot.files().count(), "file"));
    } else {
        for (difference, path) in &found {
            println!("{:9} {}", name_of(difference), short_path(caller, path));
        }
    }
    Ok(if found.is_empty() { 0 } else { DIFFERENT })
}

fn restore(caller: &Caller, id: &str, paths: &[PathBuf]) -> CliResult {
    let (snapshot, log) = read(caller, id)?;
    let paths = resolve(caller, paths)?;
    for path in &paths {
        if !snapshot.paths.iter().any(|kept| kept.path.path().starts_with(path)) {
            return Err(format!("snapshot {} does not contain {}", snapshot.header.id, escape_path(path)).into());
        }
    }
    put_back(caller, vec![(snapshot, log)], &paths, UndoMode::CarryOut)
}

fn prune(caller: &Caller, options: &Prune) -> CliResult {
    let ids = options.ids.iter().map(|id| id_to_purge(caller, id)).collect::<Result<Vec<Id>, _>>()?;
    if options.all || !ids.is_empty() {
        person::keep_from_agents(caller, "destroy snapshots")?;
    }
    if options.routine || options.only_tidy {
        process::lower_priority();
    }
    if options.only_tidy {
        Store::of(&caller.state).tidy();
        return Ok(0);
    }
    // One project's policy does not get to say how long another's snapshots last.
    let limits = policy_files::without_project(caller).policy()?.limits;
    let selection = match ids.is_empty() {
        _ if options.all => Selection::All,
        true => Selection::PastLimits(&limits),
        false => Selection::These(&ids),
    };
    let pruned = prune::prune(caller, &selection)?;
    approval::sweep(caller)?;

    let mut removed = count(pruned.snapshots, "snapshot");
    if pruned.runs > 0 {
        removed += &format!(" and {},", count(pruned.runs, "run"));
    }
    let detail = format!("Removed {removed} and freed {}.", Size(pruned.bytes));
    if pruned.snapshots + pruned.runs > 0 {
        let command = format!("askfirst snapshot prune {}", options.ids.join(" "));
        let record = Record::new(caller, Event::Prune, journal::Outcome::Done, command.trim_end());
        journal::append(caller, &Record { detail: Some(detail.clone()), ..record })?;
    }
    println!("{detail}");
    match pruned.content_stays_because {
        Some(cause) => Err(format!("no content was removed, because {cause}").into()),
        None => Ok(0),
    }
}

fn no_such(id: &str) -> String {
    format!("no single snapshot has the id {id}; `askfirst snapshot list` shows them")
}

/// Returns the id of the snapshot, the run or the step that `typed` names.
fn id_to_purge(caller: &Caller, typed: &str) -> Result<Id, Box<dyn Error>> {
    // `history PATH` names a step by its run and its number, and the start of that run by 0.
    if let Some((run, number)) = typed.split_once('.')
        && let (Some(run), Ok(number)) = (find::run(caller, run)?, number.parse::<usize>())
    {
        let steps = Course::numbered_steps(&Story::read([run.log.clone()], Wanted::OUTLINE)?, &run.log);
        return Ok(if number == 0 { run.id() } else { *steps.get(number).ok_or(no_such(typed))? });
    }
    match (find::snapshot_or_step(caller, typed)?, find::run(caller, typed)?) {
        (Some(SnapshotOrStep::Snapshot(unread)), _) => Ok(unread.header.id),
        (_, Some(run)) => Ok(run.id()),
        (Some(SnapshotOrStep::Step(step, _)), None) => Ok(step.id),
        (None, None) => Err(no_such(typed).into()),
    }
}

/// Reads the one snapshot that `id` names.
fn read(caller: &Caller, id: &str) -> Result<(Snapshot, Log), Box<dyn Error>> {
    let unread = find::snapshot(caller, id)?.ok_or_else(|| no_such(id))?;
    Ok((unread.read()?.ok_or_else(|| no_such(id))?, unread.log))
}

/// Returns `path` for printing. It is relative if it is below the caller's directory.
pub fn short_path(caller: &Caller, path: &Path) -> String {
    if let Ok(cwd) = caller.current_dir()
        && let Ok(relative) = path.strip_prefix(cwd)
        && !relative.as_os_str().is_empty()
    {
        return escape_path(relative);
    }
    escape_path(path)
}

/// Makes `named` absolute. A symbolic link at the end of a path is followed only if a slash comes after it. A
/// database's URL becomes its name in the history.
pub fn resolve(caller: &Caller, named: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let mut resolved = Vec::new();
    for path in named {
        if let Some(name) = databases::name_for(caller, path) {
            resolved.push(name);
            continue;
        }
        let path = caller.absolute(path)?;
        let has_slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        resolved.push(if has_slash { paths::physical(&path) } else { paths::entry(&path) });
    }
    Ok(resolved)
}
