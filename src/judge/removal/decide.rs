//! Picks the rules for a removal. Every function here takes plain values, and none looks at the machine.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::facts::ancestry::Tool;
use crate::facts::survey::{Survey, Target};
use crate::facts::{disposable, places};
use crate::judge::finding::Finding;
use crate::policy::builtin::Id;
use crate::text::escape_path;

/// The example in the advice is looked for among this many targets.
const MOST_SEARCHED_FOR_EXAMPLE: usize = 64;

/// The places, besides the system's directories, that no removal may take.
#[derive(Default)]
pub struct Landmarks {
    /// The user's home directory.
    pub home: Option<PathBuf>,
    /// The targets that would take askfirst's binary, shims, policy or state with them.
    pub parts_of_askfirst: HashSet<PathBuf>,
}

/// A finding for the first kind of target that no answer allows, naming every target of that kind.
pub fn forbidden(targets: &[Target], landmarks: &Landmarks) -> Option<Finding> {
    let rule = targets.iter().find_map(|target| forbidding_rule(target, landmarks))?;
    let same_kind = targets.iter().filter(|target| forbidding_rule(target, landmarks) == Some(rule));
    Some(Finding::from(rule).naming(same_kind.map(|target| escape_path(&target.path))))
}

fn forbidding_rule(target: &Target, landmarks: &Landmarks) -> Option<Id> {
    let takes_home = target.is_dir && landmarks.home.as_ref().is_some_and(|home| home.starts_with(&target.path));
    if places::is_system(&target.path) {
        Some(Id::RmSystem)
    } else if takes_home {
        Some(Id::RmHome)
    } else if landmarks.parts_of_askfirst.contains(&target.path) {
        Some(Id::AskfirstRemove)
    } else {
        None
    }
}

/// Whether `survey` found an unsaved file or an unpushed commit.
pub fn loses_something(survey: &Survey) -> bool {
    !survey.unsaved.is_empty() || !survey.repos.is_empty()
}

/// How the targets of a removal were chosen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chosen {
    /// The command names each one.
    ByName,
    /// They come from find or xargs, so nobody has looked at them.
    BySearch,
}

/// The rule for what rm is about to lose. Up to `most_named` files that were named count as few.
pub fn rule_for_rm(survey: &Survey, targets: &[Target], chosen: Chosen, most_named: usize) -> Id {
    if survey.roots.iter().any(|path| path.iter().any(|name| name == ".git")) {
        return Id::RmGitDirectory;
    }
    let named_files = targets.iter().filter(|target| !target.is_dir);
    let named: HashSet<&OsStr> = named_files.map(|target| target.path.as_os_str()).collect();
    let loses_unnamed_file = survey.unsaved.iter().any(|file| !named.contains(file.path.as_os_str()));
    if loses_unnamed_file || !survey.repos.is_empty() {
        return Id::RmTree;
    }
    if survey.unsaved.iter().any(|file| disposable::is_secret(&file.path)) {
        return Id::RmSecret;
    }
    if chosen == Chosen::BySearch || survey.unsaved.len() > most_named {
        return Id::RmManyFiles;
    }
    Id::RmFewFiles
}

/// The path for advice such as `mv PATH PATH.old`: the first target that loses something, relative to `dir` if it can be.
pub fn example_for_advice<'a>(survey: &Survey, targets: &'a [Target], dir: Option<&Path>) -> &'a Path {
    let loses = |target: &&Target| {
        survey.unsaved.iter().any(|file| file.path.starts_with(&target.path))
            || survey.repos.iter().any(|(root, _)| root.starts_with(&target.path))
    };
    let Some(target) = targets.iter().take(MOST_SEARCHED_FOR_EXAMPLE).find(loses) else { return Path::new("") };
    let Some(relative) = dir.and_then(|dir| target.path.strip_prefix(dir).ok()) else { return &target.path };
    match relative.as_os_str().as_encoded_bytes().first() {
        // It would be no word at all, or be read as an option.
        None | Some(b'-') => &target.path,
        Some(_) => relative,
    }
}

/// A script or a known tool that calls the shim, and the unsaved files that it removes.
pub struct ScriptOrTool {
    /// `None` for a plain script.
    pub tool: Option<Tool>,
    /// All the files lie in the workspace.
    pub stays_in_workspace: bool,
    /// The workspace or the files are under git, which can say what is ignored.
    pub has_repository: bool,
    /// How many of the files were made since it started.
    pub new_files: usize,
    /// The files that were there before it started.
    pub older_files: Vec<PathBuf>,
}

/// Whether a removal needs only a snapshot, and no question, because of who calls.
#[derive(Debug, PartialEq)]
pub enum Trust {
    Yes,
    No,
    /// git has to be asked first.
    IfOlderFilesAreIgnored,
}

/// How far `caller` is trusted with the files that it removes.
pub fn trust(caller: &ScriptOrTool) -> Trust {
    if !caller.stays_in_workspace {
        return Trust::No;
    }
    let has_older_files = !caller.older_files.is_empty();
    match caller.tool {
        Some(Tool::KeepsBackup) => Trust::Yes,
        Some(Tool::Build) if !caller.has_repository => Trust::Yes,
        Some(Tool::Build) if has_older_files => Trust::IfOlderFilesAreIgnored,
        _ if caller.new_files > 0 && !has_older_files => Trust::Yes,
        _ => Trust::No,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::files::File;

    /// Made-up targets. One that ends in a slash is a directory.
    fn targets(paths: &str) -> Vec<Target> {
        let target = |path: &str| Target { path: Path::new(path).components().collect(), is_dir: path.ends_with('/') };
        paths.split(' ').map(target).collect()
    }

    /// A made-up survey, which finds the files `unsaved` in `targets`.
    fn survey(targets: &[Target], unsaved: &str) -> Survey {
        Survey {
            unsaved: unsaved.split(' ').map(|path| File { path: path.into(), ..File::default() }).collect(),
            roots: targets.iter().map(|target| target.path.clone()).collect(),
            ..Survey::default()
        }
    }

    #[test]
    fn the_system_the_home_directory_and_askfirst_are_forbidden() {
        let landmarks =
            Landmarks { home: Some("/data/users/me".into()), parts_of_askfirst: ["/p/shims".into()].into() };
        for (paths, expected) in [
            ("/p/src/ /data/users/me/notes /data/users/me2/", None),
            ("/etc/ /p/src/ /usr/", Some(("rm.system", "/etc /usr"))),
            ("/data/users/me/", Some(("rm.home", "/data/users/me"))),
            ("/data/users/ /etc/", Some(("rm.home", "/data/users"))),
            ("/p/src/ /p/shims/", Some(("askfirst.remove", "/p/shims"))),
        ] {
            let found =
                forbidden(&targets(paths), &landmarks).map(|found| (found.rule.id.clone(), found.names.join(" ")));
            assert_eq!(found, expected.map(|(rule, names)| (rule.into(), names.into())), "{paths}");
        }
    }

    #[test]
    fn the_rule_follows_from_what_is_lost_and_how_it_was_chosen() {
        for (paths, unsaved, chosen, expected) in [
            ("/p/a /p/b", "/p/a /p/b", Chosen::ByName, Id::RmFewFiles),
            ("/p/a /p/b /p/c", "/p/a /p/b /p/c", Chosen::ByName, Id::RmManyFiles),
            ("/p/a /p/b /p/c /p/saved/", "/p/a", Chosen::ByName, Id::RmFewFiles),
            ("/p/a", "/p/a", Chosen::BySearch, Id::RmManyFiles),
            ("/p/.env", "/p/.env", Chosen::ByName, Id::RmSecret),
            ("/p/data/", "/p/data/a", Chosen::ByName, Id::RmTree),
            ("/p/.env /p/data/", "/p/.env /p/data/a", Chosen::ByName, Id::RmTree),
            ("/p/.git/HEAD", "/p/.git/HEAD", Chosen::ByName, Id::RmGitDirectory),
        ] {
            let targets = targets(paths);
            let rule = rule_for_rm(&survey(&targets, unsaved), &targets, chosen, 2);
            assert_eq!(rule.rule().id, expected.rule().id, "{paths}");
        }
    }

    #[test]
    fn the_advice_names_a_target_that_loses_something_in_a_form_that_can_be_typed() {
        for (paths, unsaved, expected) in [
            ("/p/saved/ /p/data/", "/p/data/a", "data"),
            ("/p/-rf", "/p/-rf", "/p/-rf"),
            ("/p/", "/p/a", "/p"),
            ("/other/a", "/other/a", "/other/a"),
        ] {
            let targets = targets(paths);
            let example = example_for_advice(&survey(&targets, unsaved), &targets, Some(Path::new("/p")));
            assert_eq!(example, Path::new(expected));
        }
    }

    #[test]
    fn a_script_is_trusted_with_its_own_files_and_a_build_tool_with_ignored_ones() {
        let (build, backup) = (Some(Tool::Build), Some(Tool::KeepsBackup));
        // The tool, whether it stays in the workspace, whether that has a repository, and its new and older files.
        for (row, expected) in [
            ((None, true, true, 2, 0), Trust::Yes),
            ((None, true, true, 2, 1), Trust::No),
            ((None, true, false, 0, 1), Trust::No),
            ((None, true, true, 0, 0), Trust::No),
            ((None, false, true, 2, 0), Trust::No),
            ((build, true, true, 2, 0), Trust::Yes),
            ((build, true, true, 2, 1), Trust::IfOlderFilesAreIgnored),
            ((build, true, false, 0, 1), Trust::Yes),
            ((backup, true, true, 0, 1), Trust::Yes),
            ((backup, false, true, 0, 1), Trust::No),
        ] {
            let (tool, stays_in_workspace, has_repository, new_files, older) = row;
            let older_files = vec![PathBuf::from("/p/old"); older];
            let caller = ScriptOrTool { tool, stays_in_workspace, has_repository, new_files, older_files };
            assert_eq!(trust(&caller), expected, "{row:?}");
        }
    }
}
