//! Compares two versions of one file, line by line.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::caller::Caller;
use crate::database::{self, TableChange};
use crate::history::contents::Contents;
use crate::log::{AtPath, Author, Content, Data, Version};
use crate::policy::by_name;
use crate::state::Bytes;
use crate::sys::prober::Prober;
use crate::text::decode_exactly;
use crate::text::mask::mask;

/// After this long on one file, the diff is still right, but may be longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);
/// The lines of a larger file are not shown.
const MOST_BYTES: u64 = 8 << 20;

/// One file with what it was, what it has become, and who has changed it.
pub struct ChangedFile {
    pub path: Bytes,
    pub before: AtPath,
    pub after: AtPath,
    pub by: Author,
    /// Others have changed it as well as the agent.
    pub is_shared: bool,
    /// It is too large to keep, and has only got another name.
    pub is_moved: bool,
}

/// How one file has changed.
#[derive(Serialize)]
pub struct FileDiff {
    pub path: Bytes,
    pub change: FileFate,
    pub by: Author,
    /// Why its lines are not shown.
    pub hidden: Option<Hidden>,
    pub added: usize,
    pub removed: usize,
    /// The old and the new mode in octal, if they differ.
    pub modes: Option<[String; 2]>,
    /// The hunks of a unified diff. They are empty if only the mode, the encoding or the line ends differ.
    pub hunks: String,
    /// For a database, the tables whose rows differ. Its hunks are those of its schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tables: Option<Vec<TableChange>>,
    /// Why a database's tables are not shown.
    #[serde(skip)]
    pub lacks_tables: Option<String>,
    #[serde(skip)]
    pub is_shared: bool,
}

/// What has become of a file.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileFate {
    Added,
    Removed,
    Changed,
}

/// Why the lines of a file are not shown.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hidden {
    Secret,
    Binary,
    Large,
    Unreadable,
    Folder,
}

impl ChangedFile {
    pub fn fate(&self) -> FileFate {
        let has_content = |at_path: &AtPath| at_path.as_ref().is_some_and(|version| !version.is_folder());
        let is_of_folders = !has_content(&self.before) && !has_content(&self.after);
        let is_there = |at_path: &AtPath| if is_of_folders { at_path.is_some() } else { has_content(at_path) };
        match (is_there(&self.before), is_there(&self.after)) {
            (true, true) => FileFate::Changed,
            (true, false) => FileFate::Removed,
            (false, _) => FileFate::Added,
        }
    }

    /// Whether there neither was nor is anything but a folder.
    pub fn is_folder(&self) -> bool {
        [&self.before, &self.after].into_iter().flatten().all(|version| version.is_folder())
    }
}

/// Reads both sides of a diff.
pub struct Differ {
    pub contents: Contents,
    /// The versions of secret files, which stay hidden under any name.
    pub secrets: Vec<Version>,
    pub(super) prober: Prober,
    /// A private folder with room for a dump.
    pub(super) scratch: PathBuf,
}

impl Differ {
    /// Makes one that knows of no secret.
    pub(super) fn plain(caller: &Caller) -> Self {
        let scratch = caller.state.writable().map_or_else(|_| std::env::temp_dir(), PathBuf::from);
        Self { contents: Contents::open(caller), secrets: Vec::new(), prober: Prober::new(&caller.env), scratch }
    }

    /// Compares each of `files`, and a database by its tables.
    pub fn compare_all<'a>(&'a self, files: &'a [ChangedFile]) -> impl Iterator<Item = FileDiff> {
        files.iter().map(|file| {
            let mut diff = self.compare(file);
            if diff.hidden.is_none_or(|why| matches!(why, Hidden::Secret | Hidden::Folder)) || file.is_moved {
                return diff;
            }
            match self.outlines(file, files) {
                Some(Ok([old, new])) => {
                    diff.add_lines(&mask(&old.schema), &mask(&new.schema));
                    (diff.hidden, diff.tables) = (None, Some(new.changes_since(&old)));
                }
                Some(Err(cause)) => diff.lacks_tables = Some(cause),
                None => {}
            }
            diff
        })
    }

    /// Compares the lines of `file`.
    pub fn compare(&self, file: &ChangedFile) -> FileDiff {
        let modes = file.before.as_ref().zip(file.after.as_ref()).filter(|(old, new)| {
            old.data().is_some() == new.data().is_some() && !old.has_mode_of(new) && !new.is_left_out()
        });
        let mut diff = FileDiff {
            path: file.path.clone(),
            change: file.fate(),
            by: file.by,
            hidden: None,
            added: 0,
            removed: 0,
            modes: modes.map(|(old, new)| [old.mode, new.mode].map(|mode| format!("{mode:o}"))),
            hunks: String::new(),
            tables: None,
            lacks_tables: None,
            is_shared: file.is_shared,
        };
        let is_only_of_mode = file
            .before
            .as_ref()
            .zip(file.after.as_ref())
            .is_some_and(|(old, new)| old.data() == Some(&Data::StartOfNext) && old.looks_like(new));
        let texts = [&file.before, &file.after].map(|at_path| self.text(file.path.path(), at_path));
        match texts {
            _ if is_only_of_mode => {}
            _ if file.is_folder() => diff.hidden = Some(Hidden::Folder),
            _ if file.is_moved => diff.hidden = Some(Hidden::Large),
            [Ok(old), Ok(new)] => diff.add_lines(&old, &new),
            [Err(hidden), _] | [_, Err(hidden)] => diff.hidden = Some(hidden),
        }
        diff
    }

    fn text(&self, path: &Path, at_path: &AtPath) -> Result<String, Hidden> {
        let Some(version) = at_path else { return Ok(String::new()) };
        // A dump has the rows, which are nobody's business here.
        if database::is_name(path) {
            return Err(Hidden::Binary);
        }
        if by_name::is_secret(path) {
            return Err(Hidden::Secret);
        }
        match &version.content {
            Content::File { .. } => self.text_of_file(version),
            Content::Link(target) => Ok(format!("a link to {}\n", target.path().display())),
            Content::Folder | Content::Pipe => Ok(String::new()),
            Content::LeftOut(_) => Err(Hidden::Unreadable),
        }
    }

    fn text_of_file(&self, version: &Version) -> Result<String, Hidden> {
        let bytes = match self.contents.bytes(version, MOST_BYTES) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::FileTooLarge => return Err(Hidden::Large),
            Err(_) => return Err(Hidden::Unreadable),
        };
        let is_or_copies = |secret: &Version| {
            (secret.identity == version.identity && secret.identity.inode != 0)
                || self.contents.are_same(secret, version)
        };
        if !bytes.is_empty() && self.secrets.iter().any(is_or_copies) {
            return Err(Hidden::Secret);
        }
        let text = decode_exactly(&bytes);
        if text.contains('\0') { Err(Hidden::Binary) } else { Ok(text) }
    }
}

impl FileDiff {
    fn add_lines(&mut self, old: &str, new: &str) {
        let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
        for change in diff.iter_all_changes() {
            match change.tag() {
                ChangeTag::Insert => self.added += 1,
                ChangeTag::Delete => self.removed += 1,
                ChangeTag::Equal => {}
            }
        }
        self.hunks = diff.unified_diff().to_string();
    }
}
