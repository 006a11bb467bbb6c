//! Whether git holds a file's bytes, under any name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::status::{Indexed, Listing};
use super::{Repo, lines, records};
use crate::facts::files::File;
use crate::failure::Result;
use crate::sys::probe::No;

/// Content that only older commits hold counts as unsaved, which errs on the safe side.
const MOST_COMMITS: &str = "--max-count=2000";
/// git maps a file whole to hash it.
const MOST_BYTES: u64 = 16 << 20;
const FIRST_BATCH: usize = 256;

impl Repo {
    /// The paths among `files` that are saved. If the repository does not `survive`, only its commits count.
    pub fn saved(&self, files: &[&File], survives: bool) -> Result<HashSet<PathBuf>> {
        let top = common_ancestor(files);
        let paths: Vec<&Path> =
            if files.len() <= 64 { files.iter().map(|file| file.path.as_path()).collect() } else { vec![top] };
        let index = self.index_of(&paths)?;
        let mut saved: HashSet<PathBuf> =
            index.iter().filter(|entry| entry.tag == b'H').map(|entry| entry.path.clone()).collect();
        if !saved.is_empty() {
            let status = self.status_of(&paths, Listing::Tracked)?;
            status
                .iter()
                .filter(|entry| entry.is_edited() || !survives)
                .for_each(|entry| _ = saved.remove(&entry.path));
        }
        let unchanged: Vec<&Indexed> = index.iter().filter(|entry| saved.contains(&entry.path)).collect();
        for path in self.filtered(&unchanged)? {
            saved.remove(&path);
        }
        let rest: Vec<&File> =
            files.iter().copied().filter(|file| saved.is_empty() || !saved.contains(&file.path)).collect();
        saved.extend(self.copies(&rest, &|_| survives)?);
        Ok(saved)
    }

    /// The paths among `files` whose bytes a commit or a surviving index entry holds. Once a batch has an unsaved
    /// file the verdict stands, so the rest are not read and count as unsaved.
    pub fn copies(&self, mut files: &[&File], survives: &dyn Fn(&Indexed) -> bool) -> Result<HashSet<PathBuf>> {
        let mut copies = HashSet::new();
        while !files.is_empty() {
            let (batch, rest) = files.split_at(files.len().min(FIRST_BATCH.max(8 * copies.len())));
            // An empty file has only its name, and a link's bytes are not what git would read.
            let readable: Vec<&File> =
                batch.iter().copied().filter(|file| !file.is_link && (1..=MOST_BYTES).contains(&file.size)).collect();
            let ids = self.hash(&readable)?;
            let held = self.held(&ids, survives)?;
            let before = copies.len();
            copies.extend(
                readable.iter().zip(&ids).filter(|(_, id)| held.contains(*id)).map(|(file, _)| file.path.clone()),
            );
            let others: Vec<&File> = batch.iter().copied().filter(|file| !copies.contains(&file.path)).collect();
            copies.extend(self.in_lfs(&others)?);
            files = if copies.len() - before == batch.len() { rest } else { &[] };
        }
        Ok(copies)
    }

    /// The blob id of each file. If one cannot be read there are none, so all of them count as unsaved.
    pub fn hash(&self, files: &[&File]) -> Result<Vec<String>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let quoted = |file: &&File| {
            let escaped = file.path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}"));
            format!("\"{}\"\n", escaped.collect::<String>())
        };
        let input: String = files.iter().map(quoted).collect();
        let hash = self.git(["hash-object", "--no-filters", "--stdin-paths"])?.input(input);
        Ok(lines(&hash.stdout_unless(&[No::Saying("could not open")])?.unwrap_or_default()))
    }

    /// The blobs among `ids` that a commit or a surviving index entry holds.
    pub fn held(&self, ids: &[String], survives: &dyn Fn(&Indexed) -> bool) -> Result<HashSet<String>> {
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        let answers =
            lines(&self.git(["cat-file", "--batch-check=%(objectname)"])?.input(ids.join("\n") + "\n").stdout()?);
        let mut sought: HashSet<String> = answers.into_iter().filter(|answer| !answer.contains(' ')).collect();
        let mut held = HashSet::new();
        if !sought.is_empty() {
            held.extend(
                self.index(&[])?.iter().filter(|entry| survives(entry)).filter_map(|entry| sought.take(&entry.id)),
            );
        }
        if !sought.is_empty() {
            // git can make the result of a merge again, conflict markers and all.
            let merging =
                self.index(&[])?.iter().any(|entry| entry.stage > 0) || self.git_dir.join("MERGE_HEAD").exists();
            let mut tips: Vec<String> = self.stashes()?.into_iter().map(|stash| stash.id).collect();
            tips.extend(["MERGE_HEAD", "AUTO_MERGE"].into_iter().filter(|_| merging).map(String::from));
            let walk = self.git([
                "rev-list",
                "--ignore-missing",
                "--objects",
                "--no-object-names",
                MOST_COMMITS,
                "--all",
                "--stdin",
            ])?;
            let reachable = walk.input(tips.iter().map(|tip| format!("{tip}\n")).collect::<String>()).stdout()?;
            held.extend(records(&reachable, b'\n').filter_map(|id| sought.take(str::from_utf8(id).ok()?)));
        }
        Ok(held)
    }
}

/// The deepest directory above all of `files`, which are in order.
fn common_ancestor<'a>(files: &[&'a File]) -> &'a Path {
    let ends = files.first().zip(files.last());
    ends.and_then(|(first, last)| first.path.ancestors().find(|dir| last.path.starts_with(dir)))
        .unwrap_or(Path::new("/"))
}
