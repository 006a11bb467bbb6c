//! Where a push lands, and what it overwrites there.
//!
//! This module chooses the remote as git does. `refspecs` then works out which of the remote's refs change.

use std::path::PathBuf;

use super::refs::{Commit, HEADS, Refs, TAGS};
use super::{Repo, lines, refspecs};
use crate::failure::Result;
use crate::sys::paths;
use crate::sys::probe::No;
use crate::tools::git::Push;

/// What git says where it cannot tell who the user is.
const NO_IDENTITY: [No; 3] =
    [No::Saying("identity unknown"), No::Saying("empty ident name"), No::Saying("disallowed characters")];

/// Whether an update may take commits off the remote.
#[derive(Debug, Clone, PartialEq)]
pub enum Force {
    No,
    /// It may only if the remote's ref is at this commit. With `None`, the remote must not have the ref at all.
    Lease(Option<String>),
    Yes,
}

/// A change to one ref of the remote.
#[derive(Debug, Clone)]
pub struct Update {
    /// The full name of the ref on the remote.
    pub name: String,
    /// Where the ref is now, as far as we know.
    pub old: Option<String>,
    /// Where the ref goes. `None` deletes it.
    pub new: Option<String>,
    pub force: Force,
}

/// The remote that a push reaches, and what the push changes there.
#[derive(Debug, Default)]
pub struct PushLanding {
    /// The remote's name, or its URL if the call gives that.
    pub remote: String,
    pub urls: Vec<String>,
    /// Where the remote is, if it is a local directory.
    pub path: Option<PathBuf>,
    /// The full ref that the remote's HEAD points to.
    pub head: Option<String>,
    pub updates: Vec<Update>,
    /// The push mirrors or prunes, so it deletes whatever the remote has and we do not.
    pub sweeps: bool,
}

impl PushLanding {
    /// How the names of the remote's tracking branches start.
    pub(super) fn tracking_prefix(&self) -> String {
        format!("refs/remotes/{}/", self.remote)
    }
}

/// Returns the name of a branch or a tag without `refs/heads/` or `refs/tags/`.
pub fn short(name: &str) -> &str {
    name.strip_prefix(HEADS).or(name.strip_prefix(TAGS)).unwrap_or(name)
}

impl Repo {
    /// Works out where `push` lands. `branch` is the one that HEAD is on, and `local` are the repository's refs.
    pub fn landing(&self, push: &Push, (branch, local): (Option<String>, Refs)) -> Result<PushLanding> {
        let configured = self.configured_remote(branch.as_deref().unwrap_or_default())?;
        let remotes = lines(&self.git(["remote"])?.stdout()?);
        let remote = match (&push.remote, configured, &remotes[..]) {
            (Some(named), _, _) => named.text().into_owned(),
            (None, Some(configured), _) => configured.into(),
            (None, None, [only]) => only.clone(),
            (None, None, _) => "origin".into(),
        };
        let urls = self.push_urls(&remote)?;
        if remotes.is_empty() && push.remote.is_none() && configured.is_none() {
            return Ok(PushLanding::default());
        }
        let path = self.local_directory(&urls[0]);
        let sweeps =
            push.mirror || push.prune || self.boolean_setting(&format!("remote.{remote}.mirror"))? == Some(true);
        let landing = PushLanding { remote, urls, path, sweeps, ..PushLanding::default() };
        refspecs::with_updates(self, push, landing, branch, local)
    }

    /// The remote that the settings choose for a push from `branch`.
    fn configured_remote(&self, branch: &str) -> Result<Option<&str>> {
        let branch = short(branch);
        for key in [&format!("branch.{branch}.pushremote"), "remote.pushdefault", &format!("branch.{branch}.remote")] {
            if let Some(remote) = self.setting(key)? {
                return Ok(Some(remote));
            }
        }
        Ok(None)
    }

    /// The URLs that a push to `remote` reaches. git takes a name that is no remote for a URL.
    fn push_urls(&self, remote: &str) -> Result<Vec<String>> {
        let get_url = self.git(["remote", "get-url", "--push", "--all", "--", remote])?;
        Ok(match get_url.stdout_unless(&[No::Saying("No such remote")])? {
            Some(urls) if !urls.is_empty() => lines(&urls),
            _ => vec![remote.into()],
        })
    }

    /// Returns the directory that `url` names, if it is one.
    pub fn local_directory(&self, url: &str) -> Option<PathBuf> {
        let path = self.root.join(url.strip_prefix("file://").unwrap_or(url));
        if path.is_dir() { Some(paths::physical(&path)) } else { None }
    }

    /// Returns the commits that `update` takes off the remote, as far as they can be read here.
    pub fn overwritten(&self, landing: &PushLanding, update: &Update) -> Result<Vec<Commit>> {
        let tracking_prefix = landing.tracking_prefix();
        let mut survivors = Vec::new();
        for (name, id) in self.refs()? {
            if name.strip_prefix(&tracking_prefix).is_some_and(|branch| branch != short(&update.name)) {
                survivors.push(id);
            }
        }
        survivors.extend(update.new.clone());

        let old = match &update.force {
            Force::Lease(expected) => expected,
            Force::No | Force::Yes => &update.old,
        };
        let is_fetched = match old {
            Some(old) => self.resolve(&format!("{old}^{{commit}}"))?.is_some(),
            None => false,
        };
        // A remote that is a directory can show the commits that we have not fetched.
        if !is_fetched
            && let Some(dir) = &landing.path
            && let Some(remote) = Repo::of(&self.prober, dir)?
        {
            return remote.only_in(old, &survivors);
        }
        self.only_in(old, &survivors)
    }

    /// Returns the address that commits made here carry, or `None` if git has none.
    pub fn own_email(&self) -> Result<Option<String>> {
        let Some(identity) = self.git(["var", "GIT_AUTHOR_IDENT"])?.stdout_unless(&NO_IDENTITY)? else {
            return Ok(None);
        };
        // It reads `NAME <ADDRESS> TIME`.
        Ok(lines(&identity).concat().split(['<', '>']).nth(1).map(String::from))
    }
}
