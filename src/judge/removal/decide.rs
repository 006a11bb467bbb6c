//! Picks the rules for a removal. Every function here takes plain values, and none looks at the machine.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use crate::facts::{CallingTool, RemovalOperands, RemovedContents, ScriptOrTool, SurveyTarget};
use crate::judge::finding::Finding;
use crate::policy::builtin::Id;
use crate::policy::{by_name, names};
use crate::text::escape_path;
use crate::text::listed;

/// The example in the advice is looked for among this many targets.
const MOST_SEARCHED_FOR_EXAMPLE: usize = 64;

/// A finding for the first kind of target that no answer allows, naming every target of that kind.
pub fn forbidden(operands: &RemovalOperands) -> Option<Finding> {
    let rule = operands.targets.iter().find_map(|target| forbidding_rule(target, operands))?;
    let same_kind = operands.targets.iter().filter(|target| forbidding_rule(target, operands) == Some(rule));
    Some(Finding::from(rule).naming(same_kind.map(|target| escape_path(&target.path))))
}

fn forbidding_rule(target: &SurveyTarget, operands: &RemovalOperands) -> Option<Id> {
    let takes_home = target.is_dir && operands.home.as_ref().is_some_and(|home| home.starts_with(&target.path));
    if by_name::is_system(&target.path) {
        Some(Id::RmSystem)
    } else if takes_home {
        Some(Id::RmHome)
    } else if operands.parts_of_askfirst.contains(&target.path) {
        Some(Id::AskfirstRemove)
    } else {
        None
    }
}

/// How the targets of a removal were chosen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chosen {
    /// The command names each one.
    ByName,
    /// They come from find or xargs, so nobody has looked at them.
    BySearch,
}

/// Whether `path` is in a git directory, and is no draft that git hands to an editor.
fn is_of_history(path: &Path) -> bool {
    // A branch may have any name.
    let is_of_ref = path.iter().skip_while(|name| *name != ".git").any(|name| name == "refs");
    by_name::is_in_git_dir(path) && (is_of_ref || !listed(names::GIT_DRAFTS, by_name::name(path)))
}

/// The rule for what rm is about to lose. Up to `most_named` files that were named count as few.
pub fn rule_for_rm(contents: &RemovedContents, chosen: Chosen, most_named: usize) -> Id {
    let RemovedContents { targets, unsaved, .. } = contents;
    if unsaved.roots.iter().any(|path| is_of_history(path)) {
        return Id::RmGitDirectory;
    }
    let named_files = targets.iter().filter(|target| !target.is_dir);
    let named: HashSet<&OsStr> = named_files.map(|target| target.path.as_os_str()).collect();
    let loses_unnamed_file = unsaved.files.iter().any(|file| !named.contains(file.path.as_os_str()));
    if loses_unnamed_file || !unsaved.unpushed.is_empty() {
        return Id::RmTree;
    }
    if unsaved.files.iter().any(|file| by_name::is_secret(&file.path)) {
        return Id::RmSecret;
    }
    if chosen == Chosen::BySearch || unsaved.files.len() > most_named {
        return Id::RmManyFiles;
    }
    Id::RmFewFiles
}

/// The path for advice such as `mv PATH PATH.old`: the first target that loses something, relative to `dir` if it can be.
pub fn example_for_advice<'a>(contents: &'a RemovedContents, dir: Option<&Path>) -> &'a Path {
    let RemovedContents { targets, unsaved, .. } = contents;
    let loses = |target: &&SurveyTarget| {
        unsaved.files.iter().any(|file| file.path.starts_with(&target.path))
            || unsaved.unpushed.iter().any(|repo| repo.root.starts_with(&target.path))
    };
    let Some(target) = targets.iter().take(MOST_SEARCHED_FOR_EXAMPLE).find(loses) else { return Path::new("") };
    as_operand(&target.path, dir)
}

/// `path` as it would be typed in `dir`.
pub fn as_operand<'a>(path: &'a Path, dir: Option<&Path>) -> &'a Path {
    let Some(relative) = dir.and_then(|dir| path.strip_prefix(dir).ok()) else { return path };
    match relative.as_os_str().as_encoded_bytes().first() {
        // It would be no word at all, or be read as an option.
        None | Some(b'-') => path,
        Some(_) => relative,
    }
}

/// Whether a removal needs only a snapshot, and no question, because of who calls.
#[derive(Debug, PartialEq)]
pub enum CallerTrust {
    Yes,
    No,
    /// git has to be asked first.
    IfOlderFilesAreIgnored,
}

/// How far `script` is trusted with the files that it removes. An older file is one from before it started.
pub fn trust(script: &ScriptOrTool) -> CallerTrust {
    if !script.stays_in_workspace {
        return CallerTrust::No;
    }
    let has_older_files = !script.older_files.is_empty();
    match script.tool {
        Some(CallingTool::KeepsBackup) => CallerTrust::Yes,
        // In an unpacked release nothing says what is build output, and `make clean` has to work there.
        Some(CallingTool::Build) if !script.has_repository => CallerTrust::Yes,
        // What an earlier build made is ignored.
        Some(CallingTool::Build) if has_older_files => CallerTrust::IfOlderFilesAreIgnored,
        // It made every one of them itself.
        _ if script.new_files > 0 && !has_older_files => CallerTrust::Yes,
        _ => CallerTrust::No,
    }
}
