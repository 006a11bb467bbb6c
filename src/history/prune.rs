//! The one collector of garbage. It takes runs, steps and content out of the logs, and then sweeps the store.
//!
//! A log always notes what has gone before the content does, so a kill leaves at worst some files for the next prune.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::retention::{self, Holding, Need, Worth};
use super::{migrate, usage};
use crate::caller::Caller;
use crate::database::{DatabasesSeen, SEEN_ENDING};
use crate::failure::{Failure, Result};
use crate::log::{self, Entry, Id, LAST_SEEN, LastSeen, Log, Pruned, Run, StepKind, Story, Wanted};
use crate::policy::Limits;
use crate::state;
use crate::state::membership::{CONVERSATIONS, Conversation};
use crate::store::{ContentName, Inventory, Key, Store};
use crate::text::escape_path;
use crate::text::units::{Span, Time};

/// Says what a prune removes.
pub enum Selection<'a> {
    PastLimits(&'a Limits),
    /// The runs and the steps with these ids. The id of a snapshot stands for its step.
    These(&'a [Id]),
    All,
}

/// What a prune has removed.
#[derive(Default)]
pub struct PruneReport {
    pub snapshots: usize,
    pub runs: usize,
    pub bytes: u64,
    /// Why no content was removed, if a log that stays could not tell what it needs.
    pub content_stays_because: Option<String>,
}

/// What one log holds on to.
struct Account {
    log: Log,
    /// How long the log was before it was read.
    length: u64,
    needs: Vec<Need>,
    steps: Vec<Id>,
    /// The step of each snapshot, and the steps whose changes it shares.
    snapshots: HashMap<Id, Vec<Id>>,
    /// It tells of changes, on which the account of a run that began earlier depends.
    has_changes: bool,
    last_active: Id,
    is_damaged: bool,
    /// What this prune takes out of it.
    goes: bool,
    gone_steps: HashSet<Id>,
    gone_keys: HashSet<Key>,
}

fn length_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |found| found.len())
}

impl Account {
    fn read(log: Log) -> Result<Self> {
        let length = length_of(&log.path);
        let story = Story::read([log.clone()], Wanted::ALL)?;
        let times = story
            .steps
            .keys()
            .chain(story.prompts.keys())
            .copied()
            .chain(story.changes.last().map(|change| change.time));
        let steps_of = |snapshot: &log::Snapshot| {
            Vec::from_iter(HashSet::<Id>::from_iter(
                snapshot.paths.iter().map(|kept| kept.step).chain([snapshot.header.step]),
            ))
        };
        Ok(Self {
            length,
            needs: retention::needs(&story, log.workspace()),
            steps: story.steps.keys().copied().collect(),
            snapshots: story.snapshots.iter().map(|(id, snapshot)| (*id, steps_of(snapshot))).collect(),
            has_changes: story.changes.iter().any(|change| story.steps[&change.step].step.kind != StepKind::Migrated),
            last_active: times
                .chain(story.stopped)
                .chain(log.run().map(|run| run.id()))
                .max()
                .unwrap_or(log.last_written().into()),
            is_damaged: story.damaged > 0,
            goes: false,
            gone_steps: HashSet::new(),
            gone_keys: HashSet::new(),
            log,
        })
    }

    fn is_run(&self) -> bool {
        self.log.header.run.is_some()
    }

    fn stays(&self, need: &Need) -> bool {
        !self.goes && !self.gone_steps.contains(&need.step) && !self.gone_keys.contains(&need.key)
    }

    fn purge(&mut self, ids: &[Id]) {
        self.goes |= self.log.run().is_some_and(|run| ids.contains(&run.id()));
        self.gone_steps.extend(self.steps.iter().filter(|step| ids.contains(step)));
        self.gone_steps.extend(ids.iter().filter_map(|id| self.snapshots.get(id)).flatten());
    }

    fn expire(&mut self, oldest: Id) {
        if self.is_run() {
            self.goes = self.last_active < oldest;
        } else {
            self.gone_steps.extend(self.steps.iter().filter(|step| **step < oldest));
        }
    }

    /// Writes down what has gone, and counts it.
    fn note_losses(&mut self, removed: &mut PruneReport) -> Result<()> {
        // Somebody may be about to add to a log that has been written lately.
        let is_empty =
            !self.is_run() && !self.is_damaged && self.steps.iter().all(|step| self.gone_steps.contains(step));
        let is_idle = self.log.last_written().age() > Span::days(1);
        let is_gone = |steps: &&Vec<Id>| self.goes || steps.iter().any(|step| self.gone_steps.contains(step));
        removed.snapshots += self.snapshots.values().filter(is_gone).count();
        if self.goes || (is_empty && is_idle) {
            removed.runs += usize::from(self.is_run());
            return fs::remove_file(&self.log.path).map_err(Failure::state);
        }
        let mut notes = Vec::from_iter(self.gone_steps.iter().map(|step| Entry::Pruned(Pruned::Step(*step))));
        if !self.gone_keys.is_empty() {
            notes.push(Entry::Pruned(Pruned::Content(self.gone_keys.iter().copied().collect())));
        }
        if notes.is_empty() { Ok(()) } else { self.log.append(notes) }
    }
}

/// Reads every log that has grown since it was among `known`. Returns them with the paths of those that cannot be read.
fn read_all(caller: &Caller, known: Vec<Account>) -> Result<(Vec<Account>, Vec<PathBuf>)> {
    let mut known: HashMap<PathBuf, Account> =
        known.into_iter().map(|account| (account.log.path.clone(), account)).collect();
    let (mut accounts, mut unreadable) = (Vec::new(), Vec::new());
    for path in caller.state.files(log::FOLDER)? {
        match known.remove(&path).filter(|account| account.length == length_of(&path)) {
            Some(account) => accounts.push(account),
            None => match Log::open(path.clone()).and_then(Account::read) {
                Ok(account) => accounts.push(account),
                Err(_) => unreadable.push(path),
            },
        }
    }
    Ok((accounts, unreadable))
}

/// Removes what `selection` names, and then the content that nothing else needs.
pub fn prune(caller: &Caller, selection: &Selection) -> Result<PruneReport> {
    let store = Store::of(&caller.state);
    if let Selection::PastLimits(_) = selection {
        store.tidy();
    }
    // Most of the reading is done before the lock is taken, so that no shim waits for it.
    let (known, _) = read_all(caller, Vec::new())?;
    let inventory = Inventory::take(&store).map_err(Failure::state)?;
    let (mut accounts, mut unreadable) = read_all(caller, known)?;
    let oldest = match selection {
        Selection::PastLimits(limits) => Time::ago(limits.keep_for),
        Selection::These(_) => Time(std::time::UNIX_EPOCH),
        Selection::All => Time::after(Span::days(1)),
    };
    let is_old = |path: &Path| path.metadata().and_then(|found| found.modified()).is_ok_and(|time| Time(time) < oldest);
    unreadable.retain(|path| !is_old(path) || fs::remove_file(path).is_err());
    for account in &mut accounts {
        match selection {
            Selection::PastLimits(_) => account.expire(oldest.into()),
            Selection::These(ids) => account.purge(ids),
            Selection::All => account.goes = true,
        }
        account.goes |= account.is_damaged && is_old(&account.log.path);
    }
    let mut removed = PruneReport::default();
    let doubtful =
        accounts.iter().filter(|account| account.is_damaged && !account.goes).map(|account| &account.log.path);
    if let Some(path) = unreadable.iter().chain(doubtful).next() {
        removed.content_stays_because = Some(format!("the log {} is damaged or cannot be read", escape_path(path)));
    } else if let Selection::PastLimits(limits) = selection {
        let limit = usage::limit(caller.state.writable()?, inventory.sizes.iter().sum(), limits);
        make_room(&mut accounts, &inventory, &keys_last_seen(caller, |_| true)?, limit);
    }
    if let Selection::These(_) = selection {
        purge_copies(&mut accounts, &store);
    }

    // In a sandbox some logs are read-only, and they stay.
    for account in accounts.iter_mut().filter(|account| !crate::sys::paths::is_writable(&account.log.path)) {
        (account.goes, account.gone_steps, account.gone_keys) = Default::default();
    }
    note_gaps(&accounts)?;
    accounts.iter_mut().try_for_each(|account| account.note_losses(&mut removed))?;
    let has_run = |workspace: &Path| {
        accounts.iter().any(|account| account.is_run() && !account.goes && account.log.workspace() == workspace)
    };
    let last_seen = keys_last_seen(caller, |workspace| !unreadable.is_empty() || has_run(workspace))?;
    if removed.content_stays_because.is_none() {
        let (kept, freed) = sweep(inventory, &accounts, last_seen)?;
        removed.bytes = freed;
        if let Selection::PastLimits(limits) = selection {
            let dir = caller.state.writable()?;
            // A store that has to stay over its limit is pruned again when it has grown by a tenth of that.
            usage::note_pruned(dir, kept.min(usage::limit(dir, kept, limits) / 10 * 9));
        }
    }
    migrate::remove_leftovers(caller, &is_old);
    forget_old_conversations(caller, &is_old)?;
    Ok(removed)
}

/// Returns the content that each workspace was last seen with. Those that `is_wanted` rejects are forgotten.
fn keys_last_seen(caller: &Caller, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<Key>> {
    let mut keys = Vec::new();
    for path in caller.state.files(LAST_SEEN)? {
        let seen: Option<(_, Vec<Key>)> = match path.extension() {
            None => LastSeen::load(&path).map(|last| (last.notes.workspace.clone(), last.keys().collect())),
            Some(ending) if ending == SEEN_ENDING => {
                state::load::<DatabasesSeen>(&path).map(|seen| (seen.workspace.clone(), seen.keys().collect()))
            }
            Some(_) => None,
        };
        // The next checkpoint replaces a damaged one.
        if let Some((workspace, needed)) = seen
            && (is_wanted(workspace.path()) || fs::remove_file(&path).is_err())
        {
            keys.extend(needed);
        }
    }
    Ok(keys)
}

/// What one [`Holding`] stands for, in the account with this number.
enum Held {
    Content(usize, Key),
    Run(usize),
    Step(usize, Id),
    Workspaces,
}

/// Lets as much go as it takes for the rest to fit into `limit`.
fn make_room(accounts: &mut [Account], inventory: &Inventory, last_seen: &[Key], limit: u64) {
    if inventory.sizes.iter().sum::<u64>() <= limit {
        return;
    }
    let files = |keys: &[Key]| Vec::from_iter(keys.iter().flat_map(|key| inventory.files_of(*key)));
    let holding = |worth, time: Id, keys: &[Key]| Holding {
        worth,
        time,
        is_recent: time.time().age() < Span::days(1),
        files: files(keys),
    };
    let mut holdings = vec![(Held::Workspaces, holding(Worth::First, Id::next(), last_seen))];
    for (number, account) in accounts.iter().enumerate() {
        let mut worths: HashMap<Key, (Worth, Id)> = HashMap::new();
        let mut by_step: BTreeMap<Id, Vec<Key>> = BTreeMap::new();
        for need in account.needs.iter().filter(|need| account.stays(need)) {
            let worth = worths.entry(need.key).or_insert((need.worth, need.step));
            *worth = (need.worth, need.step).max(*worth);
            if need.worth == Worth::First {
                by_step.entry(need.step).or_default().push(need.key);
            }
        }
        for (key, (worth, step)) in worths.into_iter().filter(|(_, (worth, _))| *worth != Worth::First) {
            let time = if worth == Worth::Middle { step } else { account.last_active };
            holdings.push((Held::Content(number, key), holding(worth, time, &[key])));
        }
        if !account.is_run() {
            holdings.extend(
                by_step.iter().map(|(step, keys)| (Held::Step(number, *step), holding(Worth::First, *step, keys))),
            );
        } else if !account.goes {
            holdings.push((
                Held::Run(number),
                holding(Worth::First, account.last_active, &Vec::from_iter(by_step.into_values().flatten())),
            ));
        }
    }
    let (held, holdings): (Vec<Held>, Vec<Holding>) = holdings.into_iter().unzip();
    for place in retention::choose(&holdings, &inventory.sizes, limit) {
        match held[place] {
            Held::Content(number, key) => drop(accounts[number].gone_keys.insert(key)),
            Held::Step(number, step) => drop(accounts[number].gone_steps.insert(step)),
            Held::Run(number) => accounts[number].goes = true,
            Held::Workspaces => {}
        }
    }
}

/// What a purged step has found is also what the step before it had left, and that copy goes too.
fn purge_copies(accounts: &mut [Account], store: &Store) {
    let name = |need: &Need| store.hashed(need.key).unwrap_or(need.key.name);
    let purged: HashSet<ContentName> = accounts
        .iter()
        .flat_map(|account| account.needs.iter().filter(|need| !account.stays(need)).map(name))
        .collect();
    for account in accounts {
        let mut copies: HashSet<Key> = account
            .needs
            .iter()
            .filter(|need| need.is_after && purged.contains(&name(need)))
            .map(|need| need.key)
            .collect();
        for need in account.needs.iter().filter(|need| !need.is_after && account.stays(need)) {
            copies.remove(&need.key);
        }
        account.gone_keys.extend(copies);
    }
}

/// Tells each run that stays if another log loses a part of what has happened since it began.
fn note_gaps(accounts: &[Account]) -> Result<()> {
    let losing = Vec::from_iter(accounts.iter().filter(|account| account.has_changes && account.goes));
    for run in accounts.iter().filter(|account| !account.goes).filter_map(|account| account.log.run()) {
        if losing.iter().any(|other| other.log.workspace() == run.workspace() && other.last_active > run.id()) {
            run.log.append([Entry::Pruned(Pruned::OtherLog)])?;
        }
    }
    Ok(())
}

/// Removes the content that nothing needs. Returns how many bytes stay, and how many have gone.
fn sweep(inventory: Inventory, accounts: &[Account], last_seen: Vec<Key>) -> Result<(u64, u64)> {
    let mut staying: HashSet<Key> = last_seen.into_iter().collect();
    let mut released = HashSet::new();
    for account in accounts {
        for need in &account.needs {
            if account.stays(need) {
                staying.insert(need.key)
            } else {
                released.insert(need.key.name)
            };
        }
    }
    let needed: HashSet<usize> = staying.into_iter().flat_map(|key| inventory.files_of(key)).collect();
    let kept = needed.iter().map(|file| inventory.sizes[*file]).sum();
    Ok((kept, inventory.sweep(needed, &released).map_err(Failure::state)?))
}

/// Removes the files of old conversations that have no run left.
fn forget_old_conversations(caller: &Caller, is_old: &dyn Fn(&Path) -> bool) -> Result<()> {
    for path in caller.state.files(CONVERSATIONS)?.into_iter().filter(|path| is_old(path)) {
        let has_run =
            |conversation: Conversation| conversation.run_ids().any(|id| Run::get(&caller.state, id).is_some());
        if !state::load(&path).is_some_and(has_run) {
            // The next prune tries again.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
