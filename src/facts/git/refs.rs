//! Refs and stashes, and the commits that only they hold.

use std::collections::BTreeMap;

use super::{Repo, lines};
use crate::call::Arg;
use crate::failure::Result;
use crate::sys::probe::No;
use crate::tools::git::{Expiry, RefMove};

#[derive(Debug, Clone)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub email: String,
    pub subject: String,
}

/// A ref or a stash entry, as it is now.
#[derive(Debug, Clone)]
pub struct Tip {
    pub name: String,
    pub id: String,
    /// A stash's description.
    pub message: String,
}

#[derive(Debug, Clone, Default)]
pub struct Dropped {
    pub tips: Vec<Tip>,
    pub commits: Vec<Commit>,
}

pub const STASH: &str = "refs/stash";

/// How `rev-parse -q --verify` says that a name stands for nothing. The messages are for `@{upstream}` and `@{push}`.
pub(super) const NO_SUCH_NAME: [No; 12] = [
    No::Status(1),
    No::Silent(128),
    No::Saying("is outside repository"),
    No::Saying("no such branch"),
    No::Saying("HEAD does not point to a branch"),
    No::Saying("no upstream configured"),
    No::Saying("not stored as a remote-tracking branch"),
    No::Saying("has no remote for pushing"),
    No::Saying("has no local tracking branch"),
    No::Saying("push refspecs for"),
    No::Saying("push has no destination"),
    No::Saying("cannot resolve 'simple' push"),
];

/// The last line of an answer, if there was one.
fn last_line(answer: Option<Vec<u8>>) -> Option<String> {
    lines(&answer?).pop()
}

impl Repo {
    /// The object that `name` stands for.
    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        if name.starts_with('-') || name.contains('\0') {
            return Ok(None);
        }
        Ok(last_line(self.git(["rev-parse", "-q", "--verify", name])?.stdout_unless(&NO_SUCH_NAME)?))
    }

    /// The commit that checkout would take `name` for, a branch that only a remote has included.
    pub fn commit(&self, name: &Arg) -> Result<Option<String>> {
        if let Some(raw) = name.known().filter(|raw| raw.to_str().is_none()) {
            return Ok(last_line(self.git(["rev-parse", "-q", "--verify"])?.args([raw]).stdout_unless(&NO_SUCH_NAME)?));
        }
        let name = if name.is("-") { "@{-1}".into() } else { name.text() };
        // After `:/text` a suffix would be more text.
        let found =
            self.resolve(&if name.starts_with(':') { name.to_string() } else { format!("{name}^{{commit}}") })?;
        if found.is_some() {
            return Ok(found);
        }
        if let Some((left, right)) = name.split_once("...") {
            let [left, right] = [left, right].map(|side| if side.is_empty() { "HEAD" } else { side });
            return self.merge_base(left, right);
        }
        let on_remote = |full: &str| {
            full.strip_prefix("refs/remotes/")
                .and_then(|rest| rest.split_once('/'))
                .is_some_and(|parts| parts.1 == name)
        };
        Ok(self.refs()?.into_iter().find(|(full, _)| on_remote(full)).map(|found| found.1))
    }

    pub fn merge_base(&self, first: &str, second: &str) -> Result<Option<String>> {
        let unrelated = [No::Silent(1), No::Saying("Not a valid object name"), No::Saying("Not a valid commit name")];
        Ok(last_line(self.git(["merge-base", "--", first, second])?.stdout_unless(&unrelated)?))
    }

    pub fn full_name(&self, name: &str) -> Result<Option<String>> {
        let git = self.git(["rev-parse", "-q", "--verify", "--symbolic-full-name", name])?;
        Ok(last_line(git.stdout_unless(&NO_SUCH_NAME)?))
    }

    /// What the symbolic ref `name` points to.
    pub fn symbolic(&self, name: &str) -> Result<Option<String>> {
        Ok(last_line(
            self.git(["symbolic-ref", "-q", name])?.stdout_unless(&[No::Silent(1), No::Saying("No such ref")])?,
        ))
    }

    /// Every ref that is not symbolic, by name.
    pub fn refs(&self) -> Result<BTreeMap<String, String>> {
        let output = self.git(["for-each-ref", "--format=%(refname) %(objectname) %(symref)"])?.stdout()?;
        let entry = |line: &String| line.strip_suffix(' ')?.split_once(' ').map(|(name, id)| (name.into(), id.into()));
        Ok(lines(&output).iter().filter_map(entry).collect())
    }

    /// Newest first.
    pub fn stashes(&self) -> Result<Vec<Tip>> {
        let output = self
            .git(["log", "--walk-reflogs", "--ignore-missing", "--no-color", "--format=%H %gs", STASH, "--"])?
            .stdout()?;
        let tip = |line: &String| {
            line.split_once(' ').map(|(id, message)| Tip { name: STASH.into(), id: id.into(), message: message.into() })
        };
        Ok(lines(&output).iter().filter_map(tip).collect())
    }

    /// The commits that `tips` hold and `survivors` do not, newest first.
    pub fn only_in<'a, 'b>(
        &self,
        tips: impl IntoIterator<Item = &'a String>,
        survivors: impl IntoIterator<Item = &'b String>,
    ) -> Result<Vec<Commit>> {
        let mut input: String = tips.into_iter().map(|tip| format!("{tip}\n")).collect();
        if input.is_empty() {
            return Ok(Vec::new());
        }
        input.extend(survivors.into_iter().map(|survivor| format!("^{survivor}\n")));
        let walk = self.git([
            "rev-list",
            "--ignore-missing",
            "--max-count=10000",
            "--format=%H%x00%an%x00%ae%x00%s",
            "--stdin",
        ])?;
        let commit = |line: &String| {
            let [id, author, email, subject] =
                line.splitn(4, '\0').map(String::from).collect::<Vec<_>>().try_into().ok()?;
            Some(Commit { id, author, email, subject })
        };
        Ok(lines(&walk.input(input).stdout()?).iter().filter_map(commit).collect())
    }

    fn dropping<'a>(&self, tips: Vec<Tip>, survivors: impl IntoIterator<Item = &'a String>) -> Result<Option<Dropped>> {
        let commits = self.only_in(tips.iter().map(|tip| &tip.id), survivors)?;
        Ok((!commits.is_empty()).then_some(Dropped { tips, commits }))
    }

    /// The refs, with HEAD if it is on no branch.
    pub fn holders(&self) -> Result<BTreeMap<String, String>> {
        let mut refs = self.refs()?;
        if self.symbolic("HEAD")?.is_none() {
            refs.extend(self.resolve("HEAD")?.map(|id| ("HEAD".into(), id)));
        }
        Ok(refs)
    }

    /// The commits that no ref holds after `moves`. `kept` are commits that get a ref before then.
    pub fn after_moves(&self, moves: &[RefMove], kept: &[String]) -> Result<Dropped> {
        let mut refs = self.holders()?;
        let (mut tips, mut survivors) = (Vec::new(), kept.to_vec());
        for RefMove { name, to } in moves {
            let branch = if name.is("HEAD") { self.symbolic("HEAD")? } else { None };
            let mut name = branch.unwrap_or_else(|| name.text().into());
            if let Some(relative) =
                name.strip_prefix("refs/heads/").filter(|short| short.contains("@{") || *short == "-")
            {
                let spelled = if relative == "-" { "@{-1}" } else { relative };
                name = self.full_name(spelled)?.unwrap_or(name);
            }
            let target = to.as_ref().map(|to| self.commit(to)).transpose()?;
            // git refuses a target that it cannot find.
            if target != Some(None) {
                tips.extend(refs.remove(&name).map(|id| Tip { name, id, message: String::new() }));
                survivors.extend(target.flatten());
            }
        }
        let commits = self.only_in(tips.iter().map(|tip| &tip.id), refs.values().chain(&survivors))?;
        Ok(Dropped { tips, commits })
    }

    /// The stash entries that go with `which`, or with all of them, and that nothing else holds.
    pub fn dropped_stashes(&self, which: Option<&Arg>) -> Result<Option<Dropped>> {
        let mut rest = self.stashes()?;
        let number = which.and_then(|name| name.text().rsplit('{').next()?.trim_end_matches('}').parse::<usize>().ok());
        let tips = match number {
            Some(number) => rest.drain(number.min(rest.len())..number.saturating_add(1).min(rest.len())).collect(),
            None => std::mem::take(&mut rest),
        };
        let mut refs = self.holders()?;
        refs.remove(STASH);
        let dropped = self.dropping(tips, refs.values().chain(rest.iter().map(|tip| &tip.id)))?;
        Ok(dropped.map(|mut dropped| {
            // A stash is two or three commits, and one name.
            dropped.commits.retain(|commit| dropped.tips.iter().any(|tip| tip.id == commit.id));
            dropped
        }))
    }

    /// The commits and stashes that would go with the whole repository.
    pub fn unpushed(&self) -> Result<Option<Dropped>> {
        let (remote, own): (BTreeMap<_, _>, _) =
            self.holders()?.into_iter().partition(|(name, _)| name.starts_with("refs/remotes/"));
        // Tags come with a clone, and so only commits of one's own count there.
        let (tags, own): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|(name, _)| name.starts_with("refs/tags/") && !remote.is_empty());
        let tips: Vec<Tip> =
            own.into_iter().map(|(name, id)| Tip { name, id, message: String::new() }).chain(self.stashes()?).collect();
        let pushed_tags = tags.iter().map(|tag| &tag.1).filter(|_| tips.iter().all(|tip| tip.name == "HEAD"));
        let mut commits = self.only_in(tips.iter().map(|tip| &tip.id), remote.values().chain(pushed_tags))?;
        if commits.is_empty() {
            let email = self.own_email()?;
            commits = self.only_in(tags.iter().map(|tag| &tag.1), remote.values())?;
            commits.retain(|commit| email.as_ref().is_none_or(|email| commit.email == *email));
        }
        Ok((!commits.is_empty()).then_some(Dropped { tips, commits }))
    }

    /// Whether `expiry` leaves no time to notice a mistake.
    pub fn is_immediate(&self, expiry: &Expiry) -> Result<bool> {
        let configured = |keys: &[&str]| {
            keys.iter()
                .map(|key| Ok(self.setting(key)?.map(Arg::from)))
                .filter_map(Result::transpose)
                .collect::<Result<Vec<_>>>()
        };
        let reflog = ["gc.reflogexpire", "gc.reflogexpireunreachable"];
        let dates = match expiry {
            Expiry::Reflog { dates, .. } if dates.is_empty() => configured(&reflog)?,
            Expiry::Reflog { dates, .. } => dates.clone(),
            Expiry::Gc(Some(date)) => [vec![date.clone()], configured(&reflog)?].concat(),
            Expiry::Gc(None) => [configured(&["gc.pruneexpire"])?, configured(&reflog)?].concat(),
            Expiry::Prune(date) => vec![date.clone()],
            Expiry::Repack => {
                let unreachable =
                    self.git(["fsck", "--unreachable", "--connectivity-only", "--no-progress"])?.stdout()?;
                return Ok(crate::text::contains(&unreachable, b"unreachable commit"));
            }
        };
        for date in dates {
            // git reads the date, since it knows many spellings. What is less than an hour back counts as now.
            let setting = format!("askfirst.date={}", date.text().replace('\0', "now"));
            let read = self.git(["-c", &setting, "config", "--type=expiry-date", "askfirst.date"])?;
            let read = last_line(read.stdout_unless(&[No::Saying("is not a valid timestamp")])?);
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            if read
                .and_then(|seconds| seconds.parse::<u64>().ok())
                .is_some_and(|seconds| seconds > now.saturating_sub(3000))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
