//! The state of the work tree and the index.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{BAD_PATHSPEC, Repo, records};
use crate::call::Arg;
use crate::failure::Result;
use crate::sys::probe::{Exit, Probe};

/// With more paths than this, one look at everything is quicker than matching each.
const MOST_PATHSPECS: usize = 64;

/// How much of what git does not track to list.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    Tracked,
    Folders,
    Files,
    /// Ignored ones too, by folder.
    Ignored,
}

#[derive(Debug)]
pub struct PathStatus {
    pub path: PathBuf,
    /// git's two letters: the index against HEAD, and the file against the index.
    pub staged: u8,
    pub edited: u8,
    pub index_id: String,
    pub is_submodule: bool,
}

impl PathStatus {
    pub fn is_untracked(&self) -> bool {
        matches!(self.staged, b'?' | b'!')
    }

    pub fn is_ignored(&self) -> bool {
        self.staged == b'!'
    }

    pub fn is_conflicted(&self) -> bool {
        self.staged == b'U'
    }

    pub fn is_edited(&self) -> bool {
        self.edited != b'.'
    }

    pub fn is_staged(&self) -> bool {
        self.staged != b'.' && !self.is_untracked()
    }
}

#[derive(Debug)]
pub struct Indexed {
    pub path: PathBuf,
    pub mode: String,
    pub id: String,
    pub stage: u8,
    /// `H` normally; in lower case if assumed unchanged, `S` if left out of the work tree.
    pub tag: u8,
}

/// The tag of an entry that is assumed unchanged.
pub const ASSUMED: &[u8] = b"h";
/// The tags of an entry that is marked skip-worktree.
pub const SKIPPED: &[u8] = b"Ss";

const LIST_INDEX: [&str; 5] = ["ls-files", "-z", "--stage", "-v", "--full-name"];

impl Repo {
    fn status_args(&self, listing: Listing) -> Result<Vec<String>> {
        let untracked: &[&str] = match listing {
            Listing::Tracked => &["-uno"],
            Listing::Folders => &["-unormal"],
            Listing::Files => &["-uall"],
            Listing::Ignored => &["-uall", "--ignored=matching"],
        };
        // Looking into a submodule would run its filters, so each gets a probe of its own.
        let args = ["status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty"];
        Ok(self.unfiltered()?.into_iter().chain(args.iter().chain(untracked).map(|&arg| arg.into())).collect())
    }

    fn entries(&self, output: &[u8]) -> Result<Vec<PathStatus>> {
        let entry = |record: &[u8]| {
            let count = match record[0] {
                b'1' => 9,
                b'u' => 11,
                b'?' | b'!' => 2,
                _ => return None,
            };
            let fields: Vec<&[u8]> = record.splitn(count, |&byte| byte == b' ').collect();
            let [staged, edited] = match record[0] {
                b'1' => fields.get(1).copied()?.try_into().ok()?,
                other => [other.to_ascii_uppercase(); 2],
            };
            let index_id =
                fields.get(7).filter(|_| count == 9).map(|id| String::from_utf8_lossy(id).into()).unwrap_or_default();
            let is_submodule = count > 2 && fields.get(2)?.starts_with(b"S");
            Some(PathStatus { path: self.path(fields.last()?), staged, edited, index_id, is_submodule })
        };
        let mut entries: Vec<PathStatus> = records(output, 0).filter_map(entry).collect();
        if entries.iter().any(|entry| entry.edited == b'M') && !self.unfiltered()?.is_empty() {
            let untouched = self.untouched(
                &entries
                    .iter()
                    .filter(|entry| entry.edited == b'M')
                    .map(|entry| entry.path.as_path())
                    .collect::<Vec<_>>(),
            )?;
            entries.iter_mut().filter(|entry| untouched.contains(&entry.path)).for_each(|entry| entry.edited = b'.');
            entries.retain(|entry| entry.is_edited() || entry.is_staged());
        }
        Ok(entries)
    }

    /// The files that still have the change time which the index noted. With its filter switched off, git takes
    /// such a file for edited whenever it has to compare the bytes.
    fn untouched(&self, paths: &[&Path]) -> Result<HashSet<PathBuf>> {
        let listing = self.on_paths(["ls-files", "-z", "--debug"], paths)?.stdout()?;
        let is_noted = |path: &&&Path| {
            let noted =
                path.symlink_metadata().map(|found| format!("\0  ctime: {}:{}\n", found.ctime(), found.ctime_nsec()));
            noted.is_ok_and(|noted| {
                !noted.ends_with(":0\n")
                    && crate::text::contains(
                        &listing,
                        &[self.relative(path).as_os_str().as_encoded_bytes(), noted.as_bytes()].concat(),
                    )
            })
        };
        Ok(paths.iter().take(1000).filter(is_noted).map(|path| path.to_path_buf()).collect())
    }

    /// The output of a probe on the caller's pathspecs. If git rejects them, it will reject the real call too.
    pub(super) fn on_pathspecs<'a>(&self, args: impl IntoIterator<Item = &'a str>, paths: &[Arg]) -> Result<Vec<u8>> {
        Ok(self.with_pathspecs(args, paths)?.stdout_unless(&BAD_PATHSPEC)?.unwrap_or_default())
    }

    fn on_paths<'a>(&self, args: impl IntoIterator<Item = &'a str>, paths: &[&Path]) -> Result<Probe> {
        let few =
            paths.iter().filter(|_| paths.len() <= MOST_PATHSPECS).map(|path| Path::new(".").join(self.relative(path)));
        Ok(self.git(args)?.args(["--"]).args(few))
    }

    pub fn status(&self, pathspecs: &[Arg], listing: Listing) -> Result<Vec<PathStatus>> {
        self.entries(&self.on_pathspecs(self.status_args(listing)?.iter().map(String::as_str), pathspecs)?)
    }

    /// The entries at or below `paths`, and untracked folders above them.
    pub fn status_of(&self, paths: &[&Path], listing: Listing) -> Result<Vec<PathStatus>> {
        let mut entries =
            self.entries(&self.on_paths(self.status_args(listing)?.iter().map(String::as_str), paths)?.stdout()?)?;
        let wanted: HashSet<&Path> = paths.iter().copied().collect();
        entries.retain(|entry| entry.is_untracked() || entry.path.ancestors().any(|path| wanted.contains(path)));
        Ok(entries)
    }

    fn indexed(&self, output: &[u8], keep: impl Fn(&[u8]) -> bool) -> Vec<Indexed> {
        let entry = |record: &[u8]| {
            let (fields, path) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
            let [tag, mode, id, stage] = str::from_utf8(fields).ok()?.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Indexed {
                path: self.path(&path[1..]),
                mode: mode.into(),
                id: id.into(),
                stage: stage.parse().ok()?,
                tag: tag.bytes().next()?,
            })
        };
        records(output, 0).filter(|record| keep(record)).filter_map(entry).collect()
    }

    pub fn index(&self, pathspecs: &[Arg]) -> Result<Vec<Indexed>> {
        Ok(self.indexed(&self.on_pathspecs(LIST_INDEX, pathspecs)?, |_| true))
    }

    /// Holds at least the entries of `paths`.
    pub fn index_of(&self, paths: &[&Path]) -> Result<Vec<Indexed>> {
        Ok(self.indexed(&self.on_paths(LIST_INDEX, paths)?.stdout()?, |_| true))
    }

    /// The status, and the files with one of `tags`, whose edits it hides. Both probes run at once.
    pub fn status_and_hidden(&self, pathspecs: &[Arg], tags: &[u8]) -> Result<(Vec<PathStatus>, Vec<Indexed>)> {
        let listing = self.with_pathspecs(LIST_INDEX, pathspecs)?;
        let _children = crate::sys::signals::Scoped::keep_children();
        let (status, listed) = std::thread::scope(|scope| {
            let listed = scope.spawn(|| listing.stdout_unless(&BAD_PATHSPEC));
            (self.status(pathspecs, Listing::Tracked), listed.join())
        });
        let listed = listed.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((status?, self.indexed(&listed.unwrap_or_default(), |record| tags.contains(&record[0]))))
    }

    /// The ignored ones among `paths`. `None` if git will not say, as for a path in a submodule.
    pub fn ignored(&self, paths: &[&Path]) -> Result<Option<HashSet<PathBuf>>> {
        let input: Vec<u8> = paths
            .iter()
            .flat_map(|path| [b"./", self.relative(path).as_os_str().as_encoded_bytes(), b"\0"].concat())
            .collect();
        let check = self.git(["check-ignore", "-z", "--stdin"])?.without(super::PATHSPECS).input(input);
        let output = match check.finish()? {
            Exit::Success(output) => output,
            Exit::Failure { status: 1, .. } => Vec::new(),
            Exit::Failure { .. } => return Ok(None),
        };
        Ok(Some(records(&output, 0).map(|path| self.path(path.strip_prefix(b"./").unwrap_or(path))).collect()))
    }

    /// `+3 -1` for each of `paths` that differs from HEAD.
    pub fn line_counts(&self, paths: &[&Path]) -> Result<HashMap<PathBuf, String>> {
        let (options, base) = (self.unfiltered()?, self.base()?);
        let args = [
            "diff-index",
            "-z",
            "--numstat",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
            "--ignore-submodules",
            &base,
        ];
        let output = self.on_paths(options.iter().map(String::as_str).chain(args), paths)?.stdout()?;
        let counts = |record: &[u8]| {
            let [added, removed, path] = record.splitn(3, |&byte| byte == b'\t').collect::<Vec<_>>()[..] else {
                return None;
            };
            let parts = [('+', added), ('-', removed)].into_iter().filter(|part| !matches!(part.1, b"0" | b"-"));
            let parts: Vec<String> =
                parts.map(|(sign, count)| format!("{sign}{}", String::from_utf8_lossy(count))).collect();
            Some((self.path(path), parts.join(" ")))
        };
        Ok(records(&output, 0).filter_map(counts).collect())
    }
}
