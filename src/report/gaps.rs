//! Words what a checkpoint has left out.

use std::collections::BTreeMap;
use std::path::Path;

use crate::database;
use crate::log::Why;
use crate::text::{count, escape_path};

/// A line names this many paths.
const MOST_NAMED: usize = 3;

/// Returns one line for each reason among `gaps`, with the first of its paths.
pub fn lines<'a>(gaps: impl Iterator<Item = (&'a Path, Why)>, workspace: &Path) -> Vec<String> {
    let mut by_reason: BTreeMap<Why, Vec<&Path>> = BTreeMap::new();
    for (path, why) in gaps {
        by_reason.entry(why).or_default().push(path);
    }
    let mut lines = Vec::new();
    for (why, paths) in by_reason {
        let names: Vec<String> = paths.iter().take(MOST_NAMED).map(|path| name_in(workspace, path)).collect();
        let more =
            if paths.len() > MOST_NAMED { format!(" and {} more", paths.len() - MOST_NAMED) } else { String::new() };
        lines.push(format!("{}{more} ({})", names.join(", "), reason(why)));
    }
    lines
}

/// Returns `path` for printing, from the top of `workspace` if it lies below that.
pub fn name_in(workspace: &Path, path: &Path) -> String {
    match path.strip_prefix(workspace) {
        Ok(relative) if !relative.as_os_str().is_empty() => escape_path(relative),
        _ => escape_path(path),
    }
}

/// Says how many files and databases `paths` are, as in "2 files and 1 database".
pub fn count_paths<'a>(paths: impl Iterator<Item = &'a Path>) -> String {
    let (databases, files): (Vec<_>, Vec<_>) = paths.partition(|path| database::is_name(path));
    match (files.len(), databases.len()) {
        (files, 0) => count(files, "file"),
        (0, databases) => count(databases, "database"),
        (files, databases) => format!("{} and {}", count(files, "file"), count(databases, "database")),
    }
}

fn reason(why: Why) -> &'static str {
    match why {
        Why::Disposable => "a tool makes it again",
        Why::Internal => "git's or askfirst's own",
        Why::NoProject => "a system directory, and no project",
        Why::HiddenInHome => "hidden folders of the home directory",
        Why::TooLarge => "larger than half of limits.checkpoint_size",
        Why::TooManyFiles => "too many files",
        Why::OverSize => "past limits.checkpoint_size",
        Why::OverTime => "past limits.checkpoint_time",
        Why::NotNeeded => "nothing had destroyed it",
        Why::MovedIn => "moved here from a place that is not covered",
        Why::NotSeen => "changed while askfirst was not there",
        Why::Overtaken => "changed again before it was looked at",
        Why::Unreadable => "could not be read",
    }
}
