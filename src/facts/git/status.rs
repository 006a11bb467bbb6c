//! The state of the work tree and the index, from `git status` and `git ls-files`.
//!
//! A [`PathStatus`] is a path that has changed or is not tracked. An [`Indexed`] is any entry of the index.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::command::{BAD_PATHSPEC, PATHSPEC_VARIABLES};
use super::{Repo, records};
use crate::call::Arg;
use crate::failure::Result;
use crate::sys::probe::Exit;
use crate::sys::signals;
use crate::text::contains;

/// What a file is compared with, to show the lines that it loses.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Baseline {
    #[default]
    Head,
    /// What is staged stays, so it is no loss.
    Index,
}

/// Which of the paths that git does not track a status lists.
#[derive(Clone, Copy, PartialEq)]
pub enum StatusScope {
    /// It lists none of them.
    Tracked,
    /// It lists an untracked folder as one path.
    Folders,
    /// It lists each untracked file.
    Files,
    /// It lists each untracked file, and ignored paths too, by folder.
    Ignored,
}

/// One line of `git status`.
#[derive(Debug)]
pub struct PathStatus {
    pub path: PathBuf,
    /// git's letter for how the index differs from HEAD.
    pub staged: u8,
    /// git's letter for how the file differs from the index.
    pub edited: u8,
    /// The id of the staged blob. It is empty for a conflict, and for a path that is not tracked.
    pub index_id: String,
    pub is_submodule: bool,
}

/// The letter for "no difference".
const UNCHANGED: u8 = b'.';

impl PathStatus {
    /// Whether git does not track it. That includes an ignored path.
    pub fn is_untracked(&self) -> bool {
        matches!(self.staged, b'?' | b'!')
    }

    /// Whether git ignores it.
    pub fn is_ignored(&self) -> bool {
        self.staged == b'!'
    }

    /// Whether it has a conflict that is not resolved.
    pub fn is_conflicted(&self) -> bool {
        self.staged == b'U'
    }

    /// Whether the work tree differs from the index here, in any way.
    pub fn is_edited(&self) -> bool {
        self.edited != UNCHANGED
    }

    /// Whether the index differs from HEAD here, in any way.
    pub fn is_staged(&self) -> bool {
        self.staged != UNCHANGED && !self.is_untracked()
    }

    /// Whether the file is still there, with other bytes or another mode than in the index.
    pub(super) fn is_modified(&self) -> bool {
        self.edited == b'M'
    }

    /// Whether it was only announced, by `git add -N`.
    pub fn is_intended(&self) -> bool {
        self.edited == b'A'
    }

    /// Whether it was removed from the index or from the work tree.
    pub(super) fn is_deleted(&self) -> bool {
        self.staged == b'D' || self.edited == b'D'
    }

    /// Whether the index has a version that HEAD lacks: one that is modified, added or of another type.
    pub(super) fn has_staged_content(&self) -> bool {
        matches!(self.staged, b'M' | b'A' | b'T')
    }
}

/// One entry of the index.
#[derive(Debug)]
pub struct Indexed {
    pub path: PathBuf,
    /// The mode in octal, as git prints it.
    pub mode: String,
    pub id: String,
    /// This is 0, or 1 to 3 for the sides of a conflict.
    pub stage: u8,
    /// The letter that `git ls-files -v` gives it, such as one of [`ASSUMED`] or [`SKIPPED`].
    pub tag: u8,
}

impl Indexed {
    /// Returns `MODE ID STAGE`, which is how the entry is stored, and how `git update-index` reads it.
    pub fn as_stored(&self) -> String {
        format!("{} {} {}", self.mode, self.id, self.stage)
    }
}

/// The tag of an entry that has no mark and no conflict.
pub(super) const NORMAL: u8 = b'H';
/// The tag of an entry that is assumed unchanged.
pub const ASSUMED: &[u8] = b"h";
/// The tags of an entry that is marked skip-worktree.
pub const SKIPPED: &[u8] = b"Ss";

/// The tracked paths that have changed, and those that may have without git noticing.
pub(super) struct StatusReport {
    pub changed: Vec<PathStatus>,
    pub hidden: Vec<Indexed>,
}

const LIST_INDEX: [&str; 5] = ["ls-files", "-z", "--stage", "-v", "--full-name"];
/// How many files have their change time compared. Any further ones count as edited.
const MOST_TIMES_COMPARED: usize = 1000;
/// A question shows this many lines of an edit.
const MOST_CHANGED_LINES: usize = 4;

impl Repo {
    /// Returns the status of the caller's `pathspecs`, or of the whole work tree if there are none.
    pub fn status(&self, pathspecs: &[Arg], listing: StatusScope) -> Result<Vec<PathStatus>> {
        let args = self.status_args(listing)?;
        self.read_status(&self.output_for_pathspecs(args.iter().map(String::as_str), pathspecs)?)
    }

    /// Returns the status at and below `paths`. Untracked paths elsewhere, such as folders above them, may be in it.
    pub fn status_of(&self, paths: &[&Path], listing: StatusScope) -> Result<Vec<PathStatus>> {
        let args = self.status_args(listing)?;
        let mut entries = self.read_status(&self.output_for_paths(args.iter().map(String::as_str), paths)?)?;
        let wanted: HashSet<&Path> = paths.iter().copied().collect();
        entries.retain(|entry| entry.is_untracked() || entry.path.ancestors().any(|path| wanted.contains(path)));
        Ok(entries)
    }

    /// The status, and the entries with one of `tags`, whose edits it hides. Both probes run at once.
    pub(super) fn status_and_hidden(&self, pathspecs: &[Arg], tags: &[u8]) -> Result<StatusReport> {
        let list_index = self.with_pathspecs(LIST_INDEX, pathspecs)?;
        // Without this, the probe that ends first would put the caller's setting back under the other.
        let _children = signals::Scoped::keep_children();
        std::thread::scope(|scope| {
            let helper = scope.spawn(|| list_index.stdout_unless(&BAD_PATHSPEC));
            let changed = self.status(pathspecs, StatusScope::Tracked);
            let listing = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?.unwrap_or_default();
            let tagged = records(&listing, 0).filter(|record| tags.contains(&record[0]));
            Ok(StatusReport {
                changed: changed?,
                hidden: tagged.filter_map(|record| self.parse_indexed(record)).collect(),
            })
        })
    }

    pub(super) fn status_args(&self, listing: StatusScope) -> Result<Vec<String>> {
        let untracked: &[&str] = match listing {
            StatusScope::Tracked => &["-uno"],
            StatusScope::Folders => &["-unormal"],
            StatusScope::Files => &["-uall"],
            StatusScope::Ignored => &["-uall", "--ignored=matching"],
        };
        let mut args = self.options_without_filters()?;
        // Looking into a submodule would run its filters, so each gets a probe of its own.
        args.extend(["status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty"].map(String::from));
        args.extend(untracked.iter().copied().map(String::from));
        Ok(args)
    }

    pub(super) fn read_status(&self, output: &[u8]) -> Result<Vec<PathStatus>> {
        let mut entries: Vec<PathStatus> = records(output, 0).filter_map(|record| self.parse_status(record)).collect();
        let modified: Vec<&Path> =
            entries.iter().filter(|entry| entry.is_modified()).map(|entry| entry.path.as_path()).collect();
        if modified.is_empty() || self.options_without_filters()?.is_empty() {
            return Ok(entries);
        }
        // With its filter switched off, git takes a file for modified whenever it has to compare the bytes.
        let untouched = self.untouched(&modified)?;
        for entry in &mut entries {
            if untouched.contains(&entry.path) {
                entry.edited = UNCHANGED;
            }
        }
        entries.retain(|entry| entry.is_edited() || entry.is_staged());
        Ok(entries)
    }

    /// Reads one record of `git status --porcelain=v2`. Its first byte gives its kind, and its last field is the path.
    fn parse_status(&self, record: &[u8]) -> Option<PathStatus> {
        let split = |count| -> Vec<&[u8]> { record.splitn(count, |&byte| byte == b' ').collect() };
        match record[0] {
            // 1 LETTERS SUBMODULE MODE MODE MODE HEAD_ID INDEX_ID PATH
            b'1' => {
                let [_, &[staged, edited], submodule, _, _, _, _, index_id, path] = split(9)[..] else { return None };
                let index_id = String::from_utf8_lossy(index_id).into();
                let is_submodule = submodule.starts_with(b"S");
                Some(PathStatus { path: self.path(path), staged, edited, index_id, is_submodule })
            }
            // u LETTERS SUBMODULE MODE MODE MODE MODE ID ID ID PATH
            b'u' => {
                let [_, _, submodule, .., path] = split(11)[..] else { return None };
                let path = self.path(path);
                let is_submodule = submodule.starts_with(b"S");
                Some(PathStatus { path, staged: b'U', edited: b'U', index_id: String::new(), is_submodule })
            }
            kind @ (b'?' | b'!') => {
                let path = self.path(split(2).last()?);
                Some(PathStatus { path, staged: kind, edited: kind, index_id: String::new(), is_submodule: false })
            }
            _ => None,
        }
    }

    /// The files among `paths` that still have the change time which the index recorded.
    fn untouched(&self, paths: &[&Path]) -> Result<HashSet<PathBuf>> {
        let listing = self.output_for_paths(["ls-files", "-z", "--debug"], paths)?;
        let mut untouched = HashSet::new();
        for path in paths.iter().take(MOST_TIMES_COMPARED) {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            // A time in whole seconds would miss an edit within the same second.
            if metadata.ctime_nsec() == 0 {
                continue;
            }
            let time = format!("\0  ctime: {}:{}\n", metadata.ctime(), metadata.ctime_nsec());
            if contains(&listing, &[self.relative(path).as_os_str().as_bytes(), time.as_bytes()].concat()) {
                untouched.insert(path.to_path_buf());
            }
        }
        Ok(untouched)
    }

    /// Returns the entries that the caller's `pathspecs` match, or the whole index if there are none.
    pub fn index(&self, pathspecs: &[Arg]) -> Result<Vec<Indexed>> {
        Ok(self.read_index(&self.output_for_pathspecs(LIST_INDEX, pathspecs)?))
    }

    /// Returns the entries at and below `paths`. If there are many paths, it returns all the others too.
    pub fn index_of(&self, paths: &[&Path]) -> Result<Vec<Indexed>> {
        Ok(self.read_index(&self.output_for_paths(LIST_INDEX, paths)?))
    }

    pub(super) fn read_index(&self, listing: &[u8]) -> Vec<Indexed> {
        records(listing, 0).filter_map(|record| self.parse_indexed(record)).collect()
    }

    /// Reads `TAG MODE ID STAGE`, a tab and the path.
    pub(super) fn parse_indexed(&self, record: &[u8]) -> Option<Indexed> {
        let tab = record.iter().position(|&byte| byte == b'\t')?;
        let fields: Vec<&str> = str::from_utf8(&record[..tab]).ok()?.split(' ').collect();
        let [tag, mode, id, stage] = fields[..] else { return None };
        Some(Indexed {
            path: self.path(&record[tab + 1..]),
            mode: mode.into(),
            id: id.into(),
            stage: stage.parse().ok()?,
            tag: tag.bytes().next()?,
        })
    }

    /// Returns the ignored ones among `paths`, or `None` if git will not say, as for a path in a submodule.
    pub fn ignored(&self, paths: &[&Path]) -> Result<Option<HashSet<PathBuf>>> {
        // check-ignore cannot take paths literally, so `./` keeps it from reading a colon as pathspec magic.
        let mut input = Vec::new();
        for path in paths {
            input.extend([b"./", self.relative(path).as_os_str().as_bytes(), b"\0"].concat());
        }
        let check = self.git(["check-ignore", "-z", "--stdin"])?.without(PATHSPEC_VARIABLES).input(input);
        let output = match check.finish()? {
            Exit::Success(output) => output,
            Exit::Failure { status: 1, .. } => Vec::new(),
            Exit::Failure { .. } => return Ok(None),
        };
        Ok(Some(records(&output, 0).map(|path| self.path(path.strip_prefix(b"./").unwrap_or(path))).collect()))
    }

    /// Compares `paths` with `baseline`, and returns the result in the `format` that these options give.
    fn diff_with(&self, baseline: Baseline, format: &[&str], paths: &[&Path]) -> Result<Vec<u8>> {
        let options = self.options_without_filters()?;
        let (command, other_side) = match baseline {
            Baseline::Head => ("diff-index", self.base()?),
            Baseline::Index => ("diff-files", "--ours".into()),
        };
        let mut args: Vec<&str> = options.iter().map(String::as_str).collect();
        args.extend([command, &other_side]);
        args.extend(["--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules"]);
        args.extend(format);
        self.output_for_paths(args, paths)
    }

    /// Returns the first lines in which the file at `path` differs from `baseline`, each with its sign.
    pub fn first_changed_lines(&self, baseline: Baseline, path: &Path) -> Result<Vec<String>> {
        let diff = self.diff_with(baseline, &["--unified=0"], &[path])?;
        let hunks = records(&diff, b'\n').skip_while(|line| !line.starts_with(b"@@"));
        let changed = hunks.map(<[u8]>::trim_ascii_end).filter(|line| matches!(line, [b'+' | b'-', _, ..]));
        Ok(changed.take(MOST_CHANGED_LINES).map(|line| String::from_utf8_lossy(line).into()).collect())
    }

    /// Returns the added and removed lines, such as `+3 -1`, for each of `paths` that differs from `baseline`.
    pub fn line_counts(&self, baseline: Baseline, paths: &[&Path]) -> Result<HashMap<PathBuf, String>> {
        let mut counts = HashMap::new();
        for record in records(&self.diff_with(baseline, &["-z", "--numstat"], paths)?, 0) {
            let fields: Vec<&[u8]> = record.splitn(3, |&byte| byte == b'\t').collect();
            if let [added, removed, path] = fields[..] {
                counts.insert(self.path(path), signed_counts(added, removed));
            }
        }
        Ok(counts)
    }
}

/// Writes `+3 -1`. It leaves out a zero, and the dash that git gives for a binary file.
fn signed_counts(added: &[u8], removed: &[u8]) -> String {
    let mut parts = Vec::new();
    for (sign, count) in [('+', added), ('-', removed)] {
        if !matches!(count, b"0" | b"-") {
            parts.push(format!("{sign}{}", String::from_utf8_lossy(count)));
        }
    }
    parts.join(" ")
}
