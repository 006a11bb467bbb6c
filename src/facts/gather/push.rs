//! What a push would do to each ref of the remote.

use super::Lookup;
use crate::facts::git::Repo;
use crate::facts::git::push::{Force, PushLanding, Update};
use crate::facts::git::refs::Commit;
use crate::facts::places;
use crate::failure::Result;
use crate::sys::paths;
use crate::tools::git::Push;

/// The commits are not listed for a push of more refs than this.
const MOST_LISTED: usize = 64;

/// What a push would do.
#[derive(Default)]
pub struct Pushed {
    /// The remote's name, or its address if it has no name.
    pub remote: String,
    pub urls: Vec<String>,
    /// The full ref that the remote's HEAD points to.
    pub head: Option<String>,
    /// It mirrors or prunes, so it deletes whatever the remote has and we do not.
    pub sweeps: bool,
    /// The repository is scratch, and so is each one that it pushes to.
    pub is_scratch: bool,
    pub refs: Vec<PushedRef>,
    /// The address that commits made here carry. It is looked up only if the remote loses commits.
    pub own_email: Option<String>,
}

/// What a push would do to one ref.
pub struct PushedRef {
    pub update: Update,
    /// The commits that the remote loses. `None` if they were not looked for.
    pub lost: Option<Vec<Commit>>,
    /// The commits that the remote gets, if it has the ref and loses none.
    pub gained: Vec<Commit>,
}

/// Finds out what `push` would do. All its words must be known.
pub fn pushed(look: &Lookup, repo: &Repo, push: &Push) -> Result<Pushed> {
    let landing = repo.landing(push, look.situation.earlier.refs(repo)?)?;
    let is_scratch = |url: &String| {
        let Some(dir) = repo.local_directory(url) else { return false };
        look.has_scratch_history(&if places::is_work_tree(&dir) {
            paths::physical(&places::git_dir(&dir))
        } else {
            dir
        })
    };
    if !landing.urls.is_empty() && landing.urls.iter().all(is_scratch) && look.has_scratch_history(&repo.git_dir) {
        return Ok(Pushed { is_scratch: true, ..Pushed::default() });
    }
    let mut refs = Vec::new();
    for update in &landing.updates {
        refs.push(pushed_ref(repo, &landing, update)?);
    }
    let loses_commits = refs.iter().flat_map(|pushed| &pushed.lost).any(|lost| !lost.is_empty());
    let own_email = if loses_commits { repo.own_email()? } else { None };
    let PushLanding { remote, urls, head, sweeps, .. } = landing;
    Ok(Pushed { remote, urls, head, sweeps, is_scratch: false, refs, own_email })
}

fn pushed_ref(repo: &Repo, landing: &PushLanding, update: &Update) -> Result<PushedRef> {
    let mut pushed = PushedRef { update: update.clone(), lost: None, gained: Vec::new() };
    if landing.updates.len() > MOST_LISTED {
        return Ok(pushed);
    }
    if update.force != Force::No || update.new.is_none() {
        pushed.lost = Some(repo.overwritten(landing, update)?);
    }
    if pushed.lost.as_ref().is_none_or(Vec::is_empty) && update.old.is_some() {
        pushed.gained = repo.only_in(&update.new, &update.old)?;
    }
    Ok(pushed)
}
