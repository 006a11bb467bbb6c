//! The paths that git writes when it applies commits one by one, or bisects them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::refs::NO_SUCH_NAME;
use super::{Repo, known, lines, records};
use crate::call::Arg;
use crate::facts::{files, input};
use crate::failure::{Failure, Result};
use crate::sys::probe::No;
use crate::tools::git::Direction;

const MOST_COMMITS: &str = "--max-count=2000";

#[derive(Default)]
pub struct Replayed {
    /// The paths that get content.
    pub written: Vec<PathBuf>,
    /// The paths that are expected to be there, and are changed or removed.
    pub replaced: Vec<PathBuf>,
}

impl Replayed {
    /// Whether a file that is to be replaced is missing. git follows it to its new name, if it has one.
    pub fn may_follow_rename(&self) -> Result<bool> {
        for path in &self.replaced {
            if files::metadata(path)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The commits among which a bisection picks the next one to check out.
pub struct Bisection {
    pub bad: Arg,
    /// From each good commit to the bad one.
    pub range: Vec<Arg>,
}

fn is_missing_object(failure: &Failure) -> bool {
    let Failure::Probe { cause, .. } = failure else { return false };
    ["promisor remote", "unable to read tree", "lazy fetching disabled"].iter().any(|words| cause.contains(words))
}

impl Repo {
    /// What the commits that `revisions` name do to the files. A merge or a stash is compared with its first parent.
    /// `None` where a partial clone has not fetched their trees.
    pub fn replayed(&self, revisions: &[Arg], direction: Direction) -> Result<Option<Replayed>> {
        let mut names = Vec::new();
        for revision in revisions {
            match revision.bytes() {
                b"-" => names.push("@{-1}".into()),
                [b'-', b'.', b'.', rest @ ..] => names.push(Arg::new([b"@{-1}..", rest].concat())),
                // git would read it as an option.
                [b'-', ..] => {}
                _ => names.push(revision.clone()),
            }
        }
        let names = known(&names);
        if names.is_empty() || self.is_bare() {
            return Ok(Some(Replayed::default()));
        }
        // `--max-count` cancels a `--no-walk` before it. A range is walked in any case.
        let log = self
            .git(["-c", "log.diffMerges=first-parent", "-c", "log.showRoot=true", "log", MOST_COMMITS, "--no-walk"])?
            .args(["--ignore-missing", "--format=", "--no-color", "-m", "-z", "--name-status", "--no-renames"])
            .args(["--no-ext-diff", "--no-textconv", "--ignore-submodules"]);
        let mut no_commit = Vec::from(NO_SUCH_NAME);
        no_commit.extend([No::Saying("only has"), No::Saying("is empty"), No::Saying("not a commit")]);
        let output = match log.args(names).args(["--"]).stdout_unless(&no_commit) {
            Ok(output) => output.unwrap_or_default(),
            Err(failure) if is_missing_object(&failure) && self.is_partial_clone()? => return Ok(None),
            Err(failure) => return Err(failure),
        };

        let (added, removed) = match direction {
            Direction::Forward => (b"A", b"D"),
            Direction::Backward => (b"D", b"A"),
        };
        let (mut written, mut replaced) = (BTreeSet::new(), BTreeSet::new());
        let fields: Vec<&[u8]> = records(&output, 0).collect();
        for [letter, path] in fields.as_chunks().0 {
            if !letter.ends_with(removed) {
                written.insert(self.path(path));
            }
            if !letter.ends_with(added) {
                replaced.insert(self.path(path));
            }
        }
        Ok(Some(Replayed { written: Vec::from_iter(written), replaced: Vec::from_iter(replaced) }))
    }

    /// The lines of a file in which git keeps the state of a bisection.
    fn bisect_state(&self, name: &str) -> Result<Vec<String>> {
        Ok(lines(&input::settings_file(&self.git_dir.join(name))?.unwrap_or_default()))
    }

    /// The branch or commit that `git bisect reset` goes back to.
    pub fn bisect_origin(&self) -> Result<Option<Arg>> {
        Ok(self.bisect_state("BISECT_START")?.pop().map(Arg::from))
    }

    /// The bisection after `git bisect VERB REVISIONS`. `None` while no commit is good, as git checks out nothing.
    pub fn bisection(&self, verb: &Arg, revisions: &[Arg]) -> Result<Option<Bisection>> {
        let mut bad = Arg::from("HEAD");
        let mut good: Vec<Arg> = Vec::new();
        if verb.is("start") {
            let Some((first, rest)) = revisions.split_first() else { return Ok(None) };
            bad = first.clone();
            // The first word that is no commit starts the paths.
            for name in rest {
                let Some(commit) = self.commit(name)? else { break };
                good.push(commit.into());
            }
        } else {
            let terms = self.bisect_state("BISECT_TERMS")?;
            let (bad_term, good_term) = match &terms[..] {
                [bad_term, good_term] => (bad_term.as_str(), good_term.as_str()),
                _ if verb.is("new") || verb.is("old") => ("new", "old"),
                _ => ("bad", "good"),
            };
            for (name, id) in self.refs()? {
                let Some(mark) = name.strip_prefix("refs/bisect/") else { continue };
                if mark == bad_term {
                    bad = id.into();
                } else if mark.starts_with(&format!("{good_term}-")) {
                    good.push(id.into());
                }
            }
            let marked = if revisions.is_empty() { vec!["HEAD".into()] } else { revisions.to_vec() };
            if verb.is(bad_term) {
                bad = marked[0].clone();
            } else if verb.is(good_term) {
                good.extend(marked);
            }
        }
        if good.is_empty() {
            return Ok(None);
        }
        let range = good.iter().map(|good| Arg::new([good.bytes(), b"..", bad.bytes()].concat())).collect();
        Ok(Some(Bisection { bad, range }))
    }
}
