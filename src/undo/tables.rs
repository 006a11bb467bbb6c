//! Reads the tables of both sides of a diff, for a database on a server or in a SQLite file.

use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::file_diff::{ChangedFile, Differ};
use crate::database::{Address, Answer, Outline, sqlite};
use crate::history::contents::on_disk;
use crate::log::{AtPath, Data, Version};

impl Differ {
    /// Returns both sides of `file`, if it is a database. `others` are the files that have changed with it.
    pub(super) fn outlines(&self, file: &ChangedFile, others: &[ChangedFile]) -> Option<Answer<[Outline; 2]>> {
        let path = file.path.path();
        let [old, new] = match Address::of_name(path) {
            Some(address) => [&file.before, &file.after].map(|at_path| self.outline_of_dump(&address, at_path)),
            None => {
                let database = sqlite::database_of(path);
                let wal = sqlite::wal_of(database);
                let has_changed = |path: &Path| others.iter().any(|other| other.path.path() == path);
                if path != database && (path != wal || has_changed(database)) {
                    return None;
                }
                let main = sides(database, file, others)?;
                main.iter().flatten().find(|version| self.starts_as_database(version))?;
                let wal = sides(&wal, file, others).unwrap_or_default();
                [0, 1].map(|side| self.outline_of_sqlite(&main[side], &wal[side]))
            }
        };
        Some(old.and_then(|old| Ok([old, new?])))
    }

    fn outline_of_dump(&self, address: &Address, at_path: &AtPath) -> Answer<Outline> {
        let (Some(version), Some(engine)) = (at_path, address.kind.engine()) else { return Ok(Outline::default()) };
        let key = version.key().ok_or("it was not kept")?;
        let dump = self.contents.store.copy_into(key, &self.scratch);
        dump.and_then(|dump| engine.outline(&mut BufReader::new(dump))).map_err(|error| error.to_string())
    }

    fn starts_as_database(&self, version: &Version) -> bool {
        let mut start = [0; 16];
        match version.data() {
            Some(Data::Stored(key)) => self.contents.store.read_start(*key, &mut start),
            Some(Data::OnDisk(path)) => drop(File::open(path).and_then(|mut file| file.read_exact(&mut start))),
            _ => {}
        }
        sqlite::starts_as_database(&start)
    }

    fn outline_of_sqlite(&self, main: &AtPath, wal: &AtPath) -> Answer<Outline> {
        if main.is_none() {
            return Ok(Outline::default());
        }
        let copy = || -> std::io::Result<_> {
            let dir = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
            let database = dir.path().join("copy");
            for (path, version) in [(sqlite::wal_of(&database), wal), (database, main)] {
                if let Some(version) = version {
                    self.contents.write_to(version, &File::create(path)?)?;
                }
            }
            Ok(dir)
        };
        let dir = copy().map_err(|error| error.to_string())?;
        sqlite::outline(&self.prober, &dir.path().join("copy"))
    }
}

/// Returns what was at `path` before and after the change of `file`, if that is known.
fn sides(path: &Path, file: &ChangedFile, others: &[ChangedFile]) -> Option<[AtPath; 2]> {
    if let Some(changed) = others.iter().chain([file]).find(|other| other.path.path() == path) {
        return Some([changed.before.clone(), changed.after.clone()]);
    }
    let then = file.after.as_ref().or(file.before.as_ref())?.modified;
    let unchanged = on_disk(path).filter(|now| now.modified <= then)?;
    Some([Some(unchanged.clone()), Some(unchanged)])
}
