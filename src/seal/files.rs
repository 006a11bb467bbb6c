//! Answers the calls that make, open, remove or link a file. Each finds its path, and hands it to `keep`.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::command::Life;
use super::decide::{FileAct, Provenance, Zone};
use super::keep::{PathCall, can_be_kept};
use super::lock;
use super::queue::PathReach;
use super::supervisor::{Calling, Worker};
use super::trust::Trust;
use crate::facts::files;
use crate::history::checkpoint;
use crate::judge::touches::Concern;
use crate::log::Identity;
use crate::sys::seal::{Follow, NamedPath, Opening, Reply, Resolved};

impl Worker<'_> {
    /// Answers an open.
    pub fn open(&mut self, calling: &Calling, named: NamedPath, opening: Opening) -> io::Result<Reply> {
        let (act, follow) = match opening {
            Opening::Reads => return Ok(Reply::GoOn),
            Opening::OnlyCreates(follow) => (None, follow),
            Opening::Appends(follow) => (Some(FileAct::Append), follow),
            Opening::Writes(follow) => (Some(FileAct::Change), follow),
            Opening::Truncates(follow) => (Some(FileAct::Truncate), follow),
        };
        let [Some(Resolved { path, metadata })] =
            self.resolve_in_turn(calling, [(named, follow)], PathReach::Content)?
        else {
            return Ok(Reply::GoOn);
        };
        Ok(match (metadata, act) {
            _ if self.shared.own.has(&path) => self.ask_about(calling, &path, Concern::OwnFile, None),
            (None, _) => self.touch(calling, &path, None, FileAct::Create),
            (Some(metadata), Some(act)) if metadata.is_file() => self.write(calling, &path, &metadata, act),
            _ => Reply::GoOn,
        })
    }

    /// Answers a call that does `act` to a file, unless it gives it a `length` that it has already or a greater one.
    pub fn overwrite(
        &mut self,
        calling: &Calling,
        named: NamedPath,
        act: FileAct,
        length: Option<u64>,
    ) -> io::Result<Reply> {
        if named.address.is_none() && !calling.thread.can_write_to(named.dir) {
            return Ok(Reply::GoOn);
        }
        let [resolved] = self.resolve_in_turn(calling, [(named, Follow::Yes)], PathReach::Content)?;
        let Some(Resolved { path, metadata: Some(metadata) }) = resolved else { return Ok(Reply::GoOn) };
        if self.shared.own.has(&path) {
            return Ok(self.ask_about(calling, &path, Concern::OwnFile, None));
        }
        let act = match length {
            _ if !metadata.is_file() => return Ok(Reply::GoOn),
            Some(length) if length >= metadata.len() => FileAct::Append,
            _ => act,
        };
        Ok(self.write(calling, &path, &metadata, act))
    }

    /// Answers a write to the file at `path`. If that is a hard link which the run has made, the original changes too.
    fn write(&mut self, calling: &Calling, path: &Path, metadata: &Metadata, act: FileAct) -> Reply {
        if let Some(original) = self.original_of(path, metadata)
            && self.touch(calling, &original, Some(metadata), act) == Reply::Refuse
        {
            return Reply::Refuse;
        }
        self.touch(calling, path, Some(metadata), act)
    }

    /// Returns the file's first name, if `path` is a later one that the run has made, and the first is still there.
    fn original_of(&self, path: &Path, metadata: &Metadata) -> Option<PathBuf> {
        if metadata.is_dir() || metadata.nlink() < 2 {
            return None;
        }
        let first = lock(&self.shared.zones).first_name(Identity::of(metadata))?;
        let is_still_there = Identity::of(&files::metadata(&first).ok()??) == Identity::of(metadata);
        if is_still_there && first != path { Some(first) } else { None }
    }

    /// Answers the removal of a file or of an empty folder.
    pub fn remove(&mut self, calling: &Calling, named: NamedPath) -> io::Result<Reply> {
        let [resolved] = self.resolve_in_turn(calling, [(named, Follow::No)], PathReach::Name)?;
        let Some(Resolved { path, metadata: Some(metadata) }) = resolved else { return Ok(Reply::GoOn) };
        if self.shared.own.has(&path) || (metadata.is_symlink() && self.shared.own.is_below(&path)) {
            return Ok(self.ask_about(calling, &path, Concern::OwnFile, None));
        }
        Ok(self.touch(calling, &path, Some(&metadata), FileAct::Delete))
    }

    /// Answers the making of a folder or a pipe.
    pub fn make(&mut self, calling: &Calling, named: NamedPath) -> io::Result<Reply> {
        let [Some(Resolved { path, metadata: None })] =
            self.resolve_in_turn(calling, [(named, Follow::No)], PathReach::Content)?
        else {
            return Ok(Reply::GoOn);
        };
        if self.zone(calling, &path, true) == Zone::Passing || self.shared.own.has(&path) || path.ends_with(".git") {
            return Ok(Reply::GoOn);
        }
        Ok(self.touch(calling, &path, None, FileAct::Create))
    }

    /// Answers the making of a link at `at`. A hard link would be another way to write to the file that it is `of`.
    pub fn link(&mut self, calling: &Calling, at: NamedPath, of: Option<NamedPath>) -> io::Result<Reply> {
        let (at, original) = match of {
            Some(of) => self.resolve_in_turn(calling, [(at, Follow::No), (of, Follow::Yes)], PathReach::Name)?.into(),
            None => {
                let [at] = self.resolve_in_turn(calling, [(at, Follow::No)], PathReach::Name)?;
                (at, None)
            }
        };
        let Some(Resolved { path, metadata: None }) = at else { return Ok(Reply::GoOn) };
        if self.shared.own.has(&path) || self.shared.own.is_below(&path) {
            return Ok(self.ask_about(calling, &path, Concern::OwnFile, None));
        }
        let Some(Resolved { path: original, metadata: Some(metadata) }) = original else {
            return Ok(self.touch(calling, &path, None, FileAct::Create));
        };
        if self.shared.own.has(&original) {
            return Ok(self.ask_about(calling, &original, Concern::OwnFile, None));
        }
        if self.is_logged(calling, &original, Some(&metadata), FileAct::Change).is_some()
            && !lock(&self.shared.zones).note_link(Identity::of(&metadata), &original)
        {
            self.note_missed(calling, "it has linked too many files for the supervisor to follow".into());
        }
        // The new name has the bytes of the old, and may outlast that.
        let brings = Some(if lock(&self.shared.ledger).looks_new(&metadata) {
            Provenance::SameRun
        } else {
            Provenance::Earlier
        });
        if let Some(zone) = self.is_logged(calling, &path, None, FileAct::Create) {
            self.keep(calling, PathCall { path: &path, metadata: None, act: FileAct::Create, zone, brings });
        }
        Ok(Reply::GoOn)
    }

    /// Answers a change of mode.
    pub fn change_mode(&mut self, calling: &Calling, named: NamedPath) -> io::Result<Reply> {
        let [resolved] = self.resolve_in_turn(calling, [(named, Follow::Yes)], PathReach::Content)?;
        Ok(match resolved {
            Some(Resolved { path, .. }) if self.shared.own.has(&path) => {
                self.ask_about(calling, &path, Concern::OwnFile, None)
            }
            Some(Resolved { path, metadata: Some(metadata) }) => {
                self.write(calling, &path, &metadata, FileAct::ChangeMode)
            }
            _ => Reply::GoOn,
        })
    }

    /// Answers a call that does `act` to `path`, which has `metadata` if anything is there.
    fn touch(&mut self, calling: &Calling, path: &Path, metadata: Option<&Metadata>, act: FileAct) -> Reply {
        let Some(zone) = self.is_logged(calling, path, metadata, act) else { return Reply::GoOn };
        match self.keep(calling, PathCall { path, metadata, act, zone, brings: None }) {
            Some(_) => Reply::GoOn,
            None => Reply::Refuse,
        }
    }

    /// Returns the zone of `path`, if doing `act` to it is a change to log.
    pub fn is_logged(
        &mut self,
        calling: &Calling,
        path: &Path,
        metadata: Option<&Metadata>,
        act: FileAct,
    ) -> Option<Zone> {
        let is_git = matches!(calling.process.trust, Trust::Admitted("git") | Trust::GitScript);
        if let Some(git_dir) = self.git_dir_around(path, is_git) {
            if is_git && !self.removes_other_repository(calling, &git_dir, metadata, act) {
                self.note_git_at_work(calling, &git_dir);
                return None;
            }
            if metadata.is_none() && !path.starts_with(git_dir.join("hooks")) {
                return None;
            }
        }
        if metadata.is_none() && self.is_agent_setting_itself_up(calling, path) {
            return None;
        }
        let zone = self.zone(calling, path, metadata.is_some_and(Metadata::is_dir));
        if zone == Zone::Passing || metadata.is_some_and(|metadata| !can_be_kept(metadata)) { None } else { Some(zone) }
    }

    /// Whether the agent makes `path` in its own folder, and no tool call has told it to.
    fn is_agent_setting_itself_up(&self, calling: &Calling, path: &Path) -> bool {
        let is_agent = lock(&calling.process.command).life == Life::Agent;
        is_agent
            && self.places.inside_agent_folder(path).is_some()
            && !lock(&self.shared.ledger).steps.is_being_edited(path)
    }

    /// Whether git deletes an older repository inside its work tree, as `git clean -ff` does.
    fn removes_other_repository(
        &self,
        calling: &Calling,
        git_dir: &Path,
        metadata: Option<&Metadata>,
        act: FileAct,
    ) -> bool {
        let is_inside = |top: PathBuf| git_dir.parent().is_some_and(|root| root != top && root.starts_with(top));
        act == FileAct::Delete
            && metadata.is_some_and(|metadata| !lock(&self.shared.ledger).looks_new(metadata))
            && calling.thread.directory().is_ok_and(is_inside)
    }

    /// What git does in its own directory is logged as changes of the index and the refs, once it has come to rest.
    fn note_git_at_work(&mut self, calling: &Calling, git_dir: &Path) {
        if !git_dir.parent().is_some_and(|root| self.places.in_workspace(root)) {
            return;
        }
        let step = self.step_of(calling, git_dir);
        let mut ledger = lock(&self.shared.ledger);
        if ledger.git_step.is_none() {
            let log = ledger.log.clone();
            drop(ledger);
            self.step_aside();
            // What others have staged or committed so far is not this step's. If this fails, it will look so.
            let _ = checkpoint::catch_up_with_git(self.caller, &log, None);
            ledger = lock(&self.shared.ledger);
        }
        ledger.git_step = Some((step, Instant::now()));
    }
}
