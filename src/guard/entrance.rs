//! What the guard needs of an entrance, and the entrance for a call that runs as soon as it is admitted.

use std::path::Path;

use crate::approval::pass::Leaver;
use crate::approval::{Consent, WaysToAsk};
use crate::caller::Caller;
use crate::facts::ancestry::Ancestry;
use crate::facts::content::author::is_made_since;
use crate::failure::Result;
use crate::history::take::{NewSnapshot, Occasion};
use crate::journal::{self, Record};
use crate::judge::case::{Case, Subject};
use crate::log::{Id, nanoseconds};
use crate::report::Style;
use crate::store::Taking;

/// The things that one way into the guard can do, and another cannot.
pub trait Entrance {
    /// Takes note of `case`, before anything is decided about it.
    fn arrive(&self, _case: &Case) {}

    /// Says how a person can be asked about `case`.
    fn ways_to_ask(&self, case: &Case) -> WaysToAsk;

    /// Begins the step of the history for `case`, which is about to run, if it is up to this entrance to.
    fn begin_step(&self, _case: &Case) -> Option<Id> {
        None
    }

    /// Adds what it knows to the `usual` occasion of a snapshot for `case`.
    fn occasion(&self, case: &Case, consent: Option<&Consent>, usual: Occasion) -> Occasion;

    /// Puts `case` into the journal, where `ran` says that it has run. Returns a name for it, if that is not sure yet.
    fn record(
        &self,
        case: &Case,
        consent: Option<&Consent>,
        ran: Record,
        kept: Option<&NewSnapshot>,
    ) -> Result<Option<String>>;

    /// Says on whose behalf it leaves passes.
    fn leaver(&self) -> Leaver<'_>;

    /// Returns the style of its refusals.
    fn style(&self, caller: &Caller) -> Style;
}

/// A shim, a seal, or a person's `approve --run`.
pub struct Direct;

impl Entrance for Direct {
    fn ways_to_ask(&self, case: &Case) -> WaysToAsk {
        WaysToAsk {
            on_terminal: true,
            wait: case.policy_files.policy().ok().and_then(|policy| policy.wait),
            in_agent: false,
        }
    }

    fn occasion(&self, case: &Case, consent: Option<&Consent>, usual: Occasion) -> Occasion {
        let is_rm = matches!(case.subject, Subject::Call { call, .. } if call.program() == "rm");
        // Under a seal it is the supervisor that keeps a link.
        let may_link = is_rm && case.caller.is_this_process() && !crate::sys::is_sealed();
        let taking = if may_link { Taking::Link } else { Taking::Copy };
        Occasion { taking, own_work: consent.is_none() && is_made_by_caller(case), ..usual }
    }

    fn record(&self, case: &Case, _: Option<&Consent>, ran: Record, _: Option<&NewSnapshot>) -> Result<Option<String>> {
        journal::append(case.caller, &ran)?;
        Ok(None)
    }

    fn leaver(&self) -> Leaver<'_> {
        Leaver::Process
    }

    fn style(&self, caller: &Caller) -> Style {
        Style::for_stderr(caller)
    }
}

/// Whether all that is lost was made by the script or the build tool that calls the shim.
fn is_made_by_caller(case: &Case) -> bool {
    let Some(started) = Ancestry::find(case.caller).script_started else { return false };
    // A rewritten file looks new, but a directory that goes with it shows its age.
    let is_older_directory =
        |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir()) && !is_made_since(path, started);
    case.losses().iter().all(|loss| {
        loss.repos.is_empty()
            && loss.databases.is_empty()
            && loss.essential().all(|file| file.identity.born >= nanoseconds(started))
            && !loss.surroundings.iter().any(|path| is_older_directory(path))
    })
}
