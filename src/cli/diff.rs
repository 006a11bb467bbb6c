//! `askfirst diff`: shows what has changed since a run began, or what one step has changed.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::args::DiffOptions;
use super::output::print_json;
use super::runs::{LeftOut, heading, named_or_newest};
use super::{CliResult, snapshots};
use crate::caller::Caller;
use crate::history::find;
use crate::log::{Author, Log, Run, Step};
use crate::report::Style;
use crate::report::gaps::{self, name_in};
use crate::state::Bytes;
use crate::text::{count, escape, name_of, shorten};
use crate::undo::diff::Diff;
use crate::undo::file_diff::{FileDiff, FileFate, Hidden};
use crate::undo::wording::{plan, story};

/// A list of what cannot be shown or put back has at most this many lines.
const MOST_LISTED: usize = 20;

/// What a diff is of.
enum Compared {
    Run(Run),
    Step(Step, Log),
}

/// Prints the changes in the form that `options` ask for.
pub fn diff(caller: &Caller, options: &DiffOptions) -> CliResult {
    let (compared, paths) = compared_and_paths(caller, &options.run_or_paths)?;
    let (mut diff, workspace, title) = match &compared {
        Compared::Run(run) => (Diff::of_run(caller, run)?, run.workspace(), heading(run)),
        Compared::Step(step, log) => {
            let title =
                format!("Step {}, {} ago: {}", step.id.short(), step.id.time().age(), shorten(&step.command, 200));
            (Diff::of_step(caller, step, log)?, log.workspace(), escape(title.trim_end_matches([':', ' '])))
        }
    };
    if !paths.is_empty() {
        narrow(&mut diff, &paths)?;
    }
    let files = diff.differ.compare_all(&diff.files);
    if options.format.json {
        let as_asked = |file| if options.stat { FileDiff { hunks: String::new(), ..file } } else { file };
        return print_as_json(&compared, workspace, &diff, files.map(as_asked).collect());
    }

    let style = Style::for_stdout(caller);
    let out = &mut BufWriter::new(io::stdout().lock());
    writeln!(out, "{title}")?;
    let (mut added, mut removed) = (0, 0);
    for file in files {
        let name = name_in(workspace, file.path.path());
        if options.stat {
            write_stat(out, &file, &name, style)?
        } else {
            write_diff(out, &file, &name, style)?
        }
        (added, removed) = (added + file.added, removed + file.removed);
    }
    writeln!(
        out,
        "{} changed, {} added, {removed} removed",
        gaps::count_paths(diff.files.iter().map(|file| file.path.path())),
        count(added, "line")
    )?;
    for moved in &diff.refs {
        writeln!(out, "{}", plan::moved_ref(moved, workspace))?;
    }
    let left_out = gaps::lines(diff.left_out.iter().map(|(path, why)| (path.as_path(), *why)), workspace);
    let limits = plan::left_alone(caller, &diff.beyond, workspace, MOST_LISTED).into_iter();
    for line in limits
        .chain(left_out.iter().map(|line| format!("Not covered: {line}")))
        .chain(diff.doubts.iter().map(|doubt| escape(doubt)))
    {
        writeln!(out, "{}", style.warn(&line))?;
    }
    out.flush()?;
    Ok(0)
}

/// The first word is a run or a step if it names one, and no file has that name.
fn compared_and_paths(caller: &Caller, words: &[PathBuf]) -> Result<(Compared, Vec<PathBuf>), Box<dyn Error>> {
    if let Some((first, rest)) = words.split_first()
        && caller.absolute(first)?.symlink_metadata().is_err()
        && let Some(id) = first.to_str()
    {
        if let Some(run) = find::run(caller, id)? {
            return Ok((Compared::Run(run), snapshots::resolve(caller, rest)?));
        }
        if let Some((step, log)) = find::step(caller, id)? {
            return Ok((Compared::Step(step, log), snapshots::resolve(caller, rest)?));
        }
    }
    Ok((Compared::Run(named_or_newest(caller, None)?), snapshots::resolve(caller, words)?))
}

/// Leaves only the changes at and below `paths`. A path that neither is nor was there is a mistake.
fn narrow(diff: &mut Diff, paths: &[PathBuf]) -> Result<(), String> {
    let is_chosen = |path: &Path| paths.iter().any(|chosen| path.starts_with(chosen));
    diff.files.retain(|file| is_chosen(file.path.path()));
    diff.beyond.retain(|path, _| is_chosen(path));
    diff.left_out.retain(|(path, _)| is_chosen(path) || paths.iter().any(|chosen| chosen.starts_with(path)));
    diff.refs.clear();
    for path in paths {
        let mut changed =
            diff.files.iter().map(|file| file.path.path()).chain(diff.beyond.keys().map(PathBuf::as_path));
        if !changed.any(|other| other.starts_with(path)) && path.symlink_metadata().is_err() {
            let name = path.file_name().unwrap_or_default().display();
            return Err(format!("{name} names no single run or step, and no file that is or was here"));
        }
    }
    Ok(())
}

fn print_as_json(compared: &Compared, workspace: &Path, diff: &Diff, files: Vec<FileDiff>) -> CliResult {
    let (run, step) = match compared {
        Compared::Run(run) => (Some(run.id()), None),
        Compared::Step(step, _) => (step.run, Some(step.id)),
    };
    let beyond =
        diff.beyond.iter().map(|(path, left)| json!({ "path": Bytes::from(path.clone()), "why": left.obstacle }));
    let left_out = diff.left_out.iter().map(|(path, why)| LeftOut { path: path.clone().into(), why: *why });
    print_json(&json!({
        "run": run,
        "step": step,
        "workspace": Bytes::from(workspace),
        "files": files,
        "refs": diff.refs,
        "beyond": Vec::from_iter(beyond),
        "left_out": Vec::from_iter(left_out),
        "doubts": diff.doubts,
    }))?;
    Ok(0)
}

/// What is said about a file in place of its lines, or besides them.
fn notes(file: &FileDiff) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some([old, new]) = &file.modes {
        notes.push(format!("mode {old} to {new}"));
    }
    match file.hidden {
        _ if file.tables.is_some() => {}
        _ if file.lacks_tables.is_some() => {}
        Some(Hidden::Secret) => notes.push("secret, not shown".into()),
        Some(Hidden::Binary) => notes.push("binary".into()),
        Some(Hidden::Large) => notes.push("over 8 MiB, not shown".into()),
        Some(Hidden::Folder) => notes.push("a folder".into()),
        Some(Hidden::Unreadable) => notes.push("cannot be read".into()),
        None if !file.hunks.is_empty() || file.modes.is_some() => {}
        None if file.change == FileFate::Changed => notes.push("only the encoding or the line ends".into()),
        None => notes.push("empty".into()),
    }
    notes.extend(file.lacks_tables.iter().map(|cause| format!("its tables are not shown: {}", escape(cause))));
    match file.by {
        Author::Other => notes.push("not by the agent".into()),
        Author::Agent | Author::Unknown if file.is_shared => notes.push("not only by the agent".into()),
        Author::Agent | Author::Unknown => {}
    }
    notes
}

fn write_stat(out: &mut impl Write, file: &FileDiff, name: &str, style: Style) -> io::Result<()> {
    let mut details = Vec::new();
    if file.added > 0 {
        details.push(style.good(&format!("+{}", file.added)));
    }
    if file.removed > 0 {
        details.push(style.removed(&format!("-{}", file.removed)));
    }
    details.extend(notes(file).iter().map(|note| format!("({note})")));
    writeln!(out, "  {:7}  {name}  {}", name_of(&file.change), details.join(" "))?;
    story::tables(file).iter().try_for_each(|line| writeln!(out, "           {line}"))
}

fn write_diff(out: &mut impl Write, file: &FileDiff, name: &str, style: Style) -> io::Result<()> {
    let notes = notes(file);
    if !notes.is_empty() || file.tables.is_some() {
        let kind = if file.tables.is_some() || file.lacks_tables.is_some() { "Database" } else { "File" };
        writeln!(
            out,
            "{}",
            style.bold(format!("{kind} {name} {}: {}", name_of(&file.change), notes.join("; ")).trim_end())
        )?;
    }
    story::tables(file).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
    if file.hunks.is_empty() {
        return Ok(());
    }
    let name = name.trim_start_matches('/');
    let old = if file.change == FileFate::Added { "/dev/null".into() } else { format!("a/{name}") };
    let new = if file.change == FileFate::Removed { "/dev/null".into() } else { format!("b/{name}") };
    writeln!(out, "{}\n{}", style.bold(&format!("--- {old}")), style.bold(&format!("+++ {new}")))?;
    for line in file.hunks.lines() {
        let line = Vec::from_iter(line.split('\t').map(escape)).join("\t");
        writeln!(out, "{}", style.diff_line(&line))?;
    }
    Ok(())
}
