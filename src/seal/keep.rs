//! Keeps what is at a path and logs that, before the call that changes it goes on.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use super::command::{Life, Ruling};
use super::decide::{self, FileAct, Guards, Keeping, Provenance, Touching, Zone};
use super::ledger::{NewChange, Prior};
use super::lock;
use super::supervisor::{Calling, Worker};
use super::trust::Trust;
use crate::approval::hold;
use crate::facts::files::{self, File};
use crate::journal::{self, Authority, Event, Outcome, Record};
use crate::judge::touches::Concern;
use crate::log::{Data, Entry, Id, SnapshotHeader, Version, Why};
use crate::policy::names;
use crate::state::protected::Protected;
use crate::store::Key;
use crate::sys::disk;
use crate::sys::seal::Reply;
use crate::text::units::Size;
use crate::text::{escape_path, redact};

/// A copy of more bytes than this is slow work.
const MOST_FOR_QUICK_COPY: u64 = 256 << 10;
const MOST_MISSED: usize = 100;
/// The model is told of this many deleted files by name.
const MOST_TOLD: usize = 6;

/// What a call does to one path.
#[derive(Clone, Copy)]
pub struct PathCall<'a> {
    pub path: &'a Path,
    pub metadata: Option<&'a Metadata>,
    pub act: FileAct,
    pub zone: Zone,
    /// Where the bytes come from that it puts there, if they are those of another file.
    pub brings: Option<Provenance>,
}

/// A socket or a device cannot be made again.
pub fn can_be_kept(metadata: &Metadata) -> bool {
    metadata.is_file() || metadata.is_symlink() || metadata.is_dir() || metadata.file_type().is_fifo()
}

impl Worker<'_> {
    /// Returns the step to which it belongs that the caller changes `path`.
    pub fn step_of(&self, calling: &Calling, path: &Path) -> Id {
        let mut command = lock(&calling.process.command);
        command.note_call();
        let steps = &mut lock(&self.shared.ledger).steps;
        let bookkeeping = self.hidden_folder(path).and_then(|folder| steps.of_bookkeeping(&mut command, path, folder));
        let step = bookkeeping.unwrap_or_else(|| steps.of(&mut command, path));
        self.shared.work_to_do.notify_one();
        step
    }

    /// Returns one program's hidden folder in the home directory, if `path` is that or lies in it.
    fn hidden_folder<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let home = self.places.home()?;
        let inside = path.strip_prefix(home).ok()?;
        let is_work = self.places.workspace().is_some_and(|workspace| workspace != home && path.starts_with(workspace));
        if is_work || !inside.as_os_str().as_encoded_bytes().starts_with(b".") {
            return None;
        }
        let shared = names::FOLDERS_OF_PROGRAMS.split(' ').find(|shared| inside.starts_with(shared));
        let parent = shared.map_or(home.into(), |shared| home.join(shared));
        path.ancestors().find(|folder| folder.parent() == Some(&parent))
    }

    /// Logs `call`. Returns where the bytes come from that are there, or `None` if the call is refused.
    pub fn keep(&mut self, calling: &Calling, call: PathCall) -> Option<Provenance> {
        let PathCall { path, metadata, act, zone, brings } = call;
        let step = self.step_of(calling, path);
        let is_agent = lock(&calling.process.command).life == Life::Agent;
        let leaves = |found: Provenance| {
            brings.unwrap_or(match act {
                FileAct::Create => Provenance::SameStep,
                // Each of an agent's writes may be another edit.
                FileAct::Change | FileAct::Truncate if !is_agent => Provenance::SameStep,
                _ => found,
            })
        };
        let mut ledger = lock(&self.shared.ledger);
        let (provenance, key) = match ledger.prior(step, path, metadata, act) {
            Prior::New { provenance, key } => (provenance, key),
            Prior::Covered(provenance) => {
                if metadata.is_none() || brings.is_some() {
                    ledger.note_replacement(path, leaves(provenance));
                }
                let has_only_opened = ledger.changes.get(path.as_os_str()).is_some_and(|open| open.has_only_opened);
                drop(ledger);
                let is_refused = has_only_opened && act.destroys() && !self.may_destroy_opened(calling, call);
                return if is_refused { None } else { Some(provenance) };
            }
        };
        let (kept_so_far, has_snapshot) =
            ledger.steps.open.get(&step).map_or((0, false), |open| (open.kept_bytes, open.snapshot.is_some()));
        drop(ledger);

        let is_admitted = matches!(calling.process.trust, Trust::Admitted("git" | "rm" | "curl"));
        let touching = Touching { act, zone, provenance, is_admitted, size: metadata.map_or(0, disk::room_taken) };
        let file = metadata.and_then(|metadata| File::new(path.into(), metadata));
        // An empty folder is no loss by itself if it is new, as a lock is.
        let is_loss =
            decide::is_loss(touching) && (file.is_some() || has_snapshot || provenance == Provenance::Earlier);
        if let (Some(file), true) = (&file, is_loss)
            && !self.may_lose(calling, file, touching)
        {
            return None;
        }
        let keeping = decide::keeping(touching, kept_so_far, &self.policy_files.limits());
        let is_large = touching.size > crate::store::MOST_WHOLE;
        let wants_copy = zone != Zone::Output && act != FileAct::ChangeMode && !(act == FileAct::Append && is_large);
        let log = |worker: &mut Self, keeping| -> io::Result<()> {
            let version = match metadata {
                Some(metadata) => Version::at(path, metadata, || worker.store_bytes(path, metadata, keeping, key))?,
                None => None,
            };
            let change =
                NewChange { step, path, version, metadata, provenance: leaves(provenance), is_loss, wants_copy };
            let header = lock(&worker.shared.ledger).begin(change, act)?;
            header.iter().for_each(|header| worker.record(header, Event::Snapshot, None));
            Ok(())
        };
        let cause = match keeping {
            Keeping::TooLarge if key.is_none() => format!(
                "{} is over the snapshot limit of {}",
                Size(kept_so_far + touching.size),
                self.policy_files.limits().snapshot_size
            ),
            _ => match log(self, keeping) {
                Ok(()) => {
                    self.count(calling, step, path, touching, is_loss && file.is_some());
                    return Some(provenance);
                }
                // Somebody else has removed it meanwhile.
                Err(_) if matches!(files::metadata(path), Ok(None)) => return Some(provenance),
                Err(error) => error.to_string(),
            },
        };
        let needs_yes = is_loss && file.is_some() && act != FileAct::Append && !self.is_saved(path);
        if act == FileAct::MoveAway
            || (needs_yes && self.ask_about(calling, path, Concern::CannotKeep, Some(cause)) == Reply::Refuse)
        {
            return None;
        }
        // A way back then names the file. With a full disk not even that may work.
        let _ = log(self, if act == FileAct::Append { Keeping::Length } else { Keeping::TooLarge });
        Some(provenance)
    }

    /// `key` has the bytes, if they have been kept before and no prune has taken them since.
    fn store_bytes(
        &mut self,
        path: &Path,
        metadata: &Metadata,
        keeping: Keeping,
        key: Option<Key>,
    ) -> io::Result<Data> {
        let shared = self.shared;
        if let Some(key) = key.filter(|key| shared.store.has(*key)) {
            // A call that was to remove the file has failed, and has left its link in the store.
            return shared.batch.detach(key).map(|()| Data::Stored(key));
        }
        Ok(match keeping {
            Keeping::Nothing => Data::NotKept(Why::NotNeeded),
            Keeping::Length => Data::StartOfNext,
            Keeping::TooLarge => Data::NotKept(Why::TooLarge),
            Keeping::Bytes(taking) => {
                let mut before_copy = || {
                    if metadata.len() > MOST_FOR_QUICK_COPY {
                        self.step_aside();
                    }
                };
                let key = shared.batch.add(path, metadata, taking, &mut before_copy)?;
                shared.added_bytes.fetch_add(disk::room_taken(metadata), Ordering::Relaxed);
                Data::Stored(key)
            }
        })
    }

    fn count(&self, calling: &Calling, step: Id, path: &Path, touching: Touching, has_lost_file: bool) {
        // The model is told only of what its commands delete, and not of what the agent's own process does.
        let is_by_command = lock(&calling.process.command).life != Life::Agent;
        let mut ledger = lock(&self.shared.ledger);
        let Some(open) = ledger.steps.open.get_mut(&step) else { return };
        if touching.counts() && !touching.act.spares_bytes() {
            open.kept_bytes += touching.size;
        }
        self.shared.has_kept.fetch_or(has_lost_file, Ordering::Relaxed);
        if let (true, FileAct::Delete, Provenance::Earlier, Some(snapshot)) =
            (has_lost_file, touching.act, touching.provenance, open.snapshot)
            && is_by_command
            && !is_housekeeping(calling, path)
        {
            let mut deleted = lock(&self.shared.deleted);
            deleted.count += 1;
            if deleted.paths.len() < MOST_TOLD {
                deleted.paths.push(path.into());
            }
            if deleted.snapshots.len() < MOST_TOLD && !deleted.snapshots.contains(&snapshot) {
                deleted.snapshots.push(snapshot);
            }
        }
    }

    /// Whether `call` may destroy a file that was kept when its step opened it.
    fn may_destroy_opened(&mut self, calling: &Calling, PathCall { path, metadata, act, zone, .. }: PathCall) -> bool {
        let Some(file) = metadata.and_then(|metadata| File::new(path.into(), metadata)) else { return true };
        let touching = Touching { act, zone, provenance: Provenance::Earlier, is_admitted: false, size: file.room };
        self.may_lose(calling, &file, touching)
    }

    /// Whether the call may lose `file`. It asks the guard if anything protects that.
    fn may_lose(&mut self, calling: &Calling, file: &File, touching: Touching) -> bool {
        let guards = self.guards(calling, file, touching);
        let concern = decide::concern(touching, guards, &self.policy_files.limits());
        let is_refused =
            concern.is_some_and(|concern| self.ask_about(calling, &file.path, concern, None) == Reply::Refuse);
        // If the caller is gone, what we have read may be another's.
        !is_refused && self.shared.listener.is_waiting(calling.stopped)
    }

    fn guards(&mut self, calling: &Calling, file: &File, touching: Touching) -> Guards {
        let workspace = self.places.workspace();
        let is_here =
            |held: &Path| workspace.is_some_and(|workspace| workspace.starts_with(held)) || file.path.starts_with(held);
        let is_on_hold = hold::all(self.caller)
            .iter()
            .any(|found| found.hold.workspace.as_ref().is_none_or(|held| is_here(held.path())));
        let is_protected_by_policy = match self.policy_files.policy() {
            Ok(policy) => !policy.protected.is_empty() && policy.protected.covers(&file.path, workspace),
            // The guard refuses with the cause. Repairing the policy must stay possible, though.
            Err(_) => !self.policy_files.is_of_project(&file.path),
        };
        let by_refusal = Protected::load(&self.caller.state).and_then(|mut protected| protected.has_any(file.keys()));
        let counts = touching.act == FileAct::Delete
            && touching.zone == Zone::Outside
            && touching.provenance == Provenance::Earlier
            && !is_housekeeping(calling, &file.path)
            && !self.is_saved(&file.path);
        let mut command = lock(&calling.process.command);
        command.deleted_outside += usize::from(counts);
        Guards {
            is_on_hold,
            is_protected_by_policy,
            is_protected_by_refusal: by_refusal.unwrap_or(true),
            is_edit_tool: command.life == Life::Agent,
            deleted_outside: if counts { command.deleted_outside } else { 0 },
        }
    }

    /// Has the guard decide about `path`. One answer holds for the rest of the command, unless it is a yes for one file.
    pub fn ask_about(&mut self, calling: &Calling, path: &Path, concern: Concern, cause: Option<String>) -> Reply {
        let mut command = lock(&calling.process.command);
        command.note_call();
        let known = command.answers.get(&concern).copied();
        drop(command);
        let answer = known.unwrap_or_else(|| self.judge_touch(calling, path, concern, cause));
        if answer != Ruling::AllowedOnce {
            lock(&calling.process.command).answers.insert(concern, answer);
        }
        if answer == Ruling::Refused { Reply::Refuse } else { Reply::GoOn }
    }

    /// Logs, once for each step, something that the caller may have lost.
    pub fn note_missed(&self, calling: &Calling, text: String) {
        let (step, text) = (self.step_of(calling, Path::new("")), redact(text));
        let mut ledger = lock(&self.shared.ledger);
        let workspace = ledger.log.header.workspace.clone();
        let Some(open) = ledger.steps.open.get_mut(&step) else { return };
        if open.missed.len() < MOST_MISSED && open.missed.insert(text.clone()) {
            let header =
                SnapshotHeader::new(&open.step, crate::log::SnapshotKind::Before, workspace, open.dir.as_path().into());
            // The journal has it too.
            let _ = ledger.add(step, [Entry::Missed { step, text: text.clone() }]);
            drop(ledger);
            self.record(&header, Event::Gap, Some(text));
        }
    }

    /// Adds a record about the step of `header` to the journal. What is kept does not depend on that.
    fn record(&self, header: &SnapshotHeader, event: Event, detail: Option<String>) {
        let record = Record {
            dir: escape_path(header.dir.path()),
            authority: Some(Authority::Rule),
            snapshot: if event == Event::Snapshot { Some(header.id.to_string()) } else { None },
            step: Some(header.step),
            detail,
            rotate_at: Some(self.policy_files.limits().journal_size),
            ..Record::new(self.caller, event, Outcome::Ran, header.command.clone())
        };
        let _ = journal::append(self.caller, &record);
    }
}

/// Whether the caller is a server that tidies its own data folder, which is the one that it works in.
fn is_housekeeping(calling: &Calling, path: &Path) -> bool {
    let Ok(dir) = calling.thread.directory() else { return false };
    path.starts_with(&dir) && names::DATA_FOLDER_MARKS.split(' ').any(|mark| dir.join(mark).exists())
}
