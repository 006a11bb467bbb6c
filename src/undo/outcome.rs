//! Notes in a hook's snapshot what became of the line that it was taken for.
//!
//! A line may never run, and one that runs may skip a part, as in `test -f x || echo >x`. An undo must not put back
//! what was never lost, over the work that came later. These notes are best effort: without them, `choose` goes by the
//! files as they are at the time of the undo.

use super::compare::Disk;
use super::manifest::{Content, Manifest};
use super::store;
use crate::caller::Caller;
use crate::failure::Result;
use crate::state::Bytes;

/// How much of a snapshot is still in place.
enum InPlace {
    Everything,
    /// The files at these paths.
    Only(Vec<Bytes>),
}

fn in_place(caller: &Caller, manifest: &Manifest) -> Result<InPlace> {
    let mut disk = Disk::default();
    let mut unchanged = Vec::new();
    let mut has_changed = false;
    for entry in &manifest.entries {
        if disk.difference(entry)?.is_some() {
            has_changed = true;
        } else if entry.content != Content::Directory {
            unchanged.push(entry.path.clone());
        }
    }
    for state in &manifest.repos {
        has_changed |= match state.drift(caller)? {
            Some(drift) => !drift.index.is_empty() || !drift.refs.is_empty() || drift.head.is_some(),
            None => true,
        };
    }
    Ok(if has_changed { InPlace::Only(unchanged) } else { InPlace::Everything })
}

/// Replaces the manifest of the snapshot `id` by what `revise` makes of it, if that is anything.
fn revise(caller: &Caller, id: &str, revise: impl FnOnce(Manifest) -> Option<Manifest>) {
    let Some(stored) = store::get(caller, id) else { return };
    if let Some(revised) = stored.read().ok().and_then(revise) {
        let _ = stored.update(caller, |_| revised);
    }
}

/// A shim is about to run a part of the line.
pub fn note_started(caller: &Caller, id: &str) {
    revise(caller, id, |manifest| {
        manifest.unconfirmed.then_some(Manifest { unconfirmed: false, lost_nothing: false, ..manifest })
    });
}

/// The agent reports that the line has ended.
pub fn note_finished(caller: &Caller, id: &str) {
    revise(caller, id, |manifest| match in_place(caller, &manifest) {
        Ok(InPlace::Everything) => Some(Manifest { unconfirmed: true, lost_nothing: true, ..manifest }),
        Ok(InPlace::Only(spared)) => Some(Manifest { unconfirmed: false, lost_nothing: false, spared, ..manifest }),
        Err(_) => Some(Manifest { unconfirmed: false, lost_nothing: false, ..manifest }),
    });
}

/// The agent goes on to its next call. If the files go after this, it is not this line that took them.
pub fn note_passed_over(caller: &Caller, id: &str) {
    revise(caller, id, |manifest| {
        let has_not_run = manifest.unconfirmed && matches!(in_place(caller, &manifest), Ok(InPlace::Everything));
        has_not_run.then_some(Manifest { lost_nothing: true, ..manifest })
    });
}
