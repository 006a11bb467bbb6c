//! What the screen is showing, and what each key does to that.
//!
//! The cursor is on a request, and not on a row. If that request goes or changes, the cursor is on none. A question
//! keeps the request that it was asked about, and the answer counts only if the same one is still on the queue.

use std::rc::Rc;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::files::Files;
use super::steps::{Proposal, StepList};
use super::store::Watched;
use super::{PersonsAnswer, ScreenEvent};
use crate::approval::answer::Channel;
use crate::approval::hold::{self, InForce};
use crate::approval::request::Filed;
use crate::caller::Caller;
use crate::facts::policy_files;
use crate::failure::Result;
use crate::history::find;
use crate::log::Run;
use crate::text::shorten;

/// A request that the cursor has come to by itself cannot be approved for this long.
const TIME_TO_NOTICE: Duration = Duration::from_secs(1);
/// A yes that comes sooner after its question was typed ahead or pasted.
const TIME_TO_READ: Duration = Duration::from_millis(300);
/// The detail moves by this many lines.
const PAGE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Requests,
    Feed,
    Runs,
    Timeline,
}

/// What the next key is for.
pub enum ScreenMode {
    Browsing,
    Approving(Rc<Filed>, Instant),
    /// The reason is being typed.
    Rejecting(Rc<Filed>, String),
    Releasing(Vec<InForce>),
    Undoing(Box<Proposal>, Instant),
    /// The code that subscribes a phone is shown.
    Subscribing,
}

/// The state of the screen.
pub struct App<'a> {
    pub caller: &'a Caller,
    pub store: Watched,
    pub tab: Tab,
    pub mode: ScreenMode,
    pub request: Option<Rc<Filed>>,
    /// The cursor came to `request` at this time, if no key has put it there.
    came_by_itself: Option<Instant>,
    pub feed_cursor: usize,
    pub run_cursor: usize,
    /// The timeline, once it has been opened.
    pub steps: Option<StepList>,
    /// It is that of the newest run, and moves on to a later one.
    follows_newest: bool,
    /// These are shown in the place of the tab's list.
    pub files: Option<Files>,
    /// This many lines of the detail are scrolled away.
    pub scroll: usize,
    pub note: String,
    /// The address of the ntfy topic, if there is one.
    pub subscription: Option<String>,
    /// What keeps requests from reaching the phone.
    pub trouble: Option<String>,
    pub is_done: bool,
}

impl<'a> App<'a> {
    pub(super) fn new(caller: &'a Caller, store: Watched, subscription: Option<String>) -> Self {
        Self {
            caller,
            store,
            tab: Tab::Requests,
            mode: if subscription.is_some() { ScreenMode::Subscribing } else { ScreenMode::Browsing },
            request: None,
            came_by_itself: None,
            feed_cursor: 0,
            run_cursor: 0,
            steps: None,
            follows_newest: true,
            files: None,
            scroll: 0,
            note: String::new(),
            subscription,
            trouble: None,
            is_done: false,
        }
    }

    /// Looks at the state directory again, and returns the requests that are new.
    pub fn refresh(&mut self) -> Vec<Rc<Filed>> {
        let was_empty = self.store.requests.is_empty();
        let shown_record =
            if self.feed_cursor > 0 { self.store.feed.get(self.feed_cursor).map(|record| record.time) } else { None };
        let newest_record = self.store.feed.front().map(|record| record.time);
        let arrived = self.store.refresh(self.caller).unwrap_or_else(|failure| {
            self.note = failure.to_string();
            Vec::new()
        });
        self.feed_cursor = self.store.feed.iter().position(|record| Some(record.time) == shown_record).unwrap_or(0);
        if self.tab == Tab::Timeline && matches!(self.mode, ScreenMode::Browsing) && self.files.is_none() {
            self.refresh_timeline(self.store.feed.front().map(|record| record.time) != newest_record);
        }
        if self.request.is_some() && self.position().is_none() {
            self.request = None;
            self.note = "The request under the cursor was answered elsewhere, or has changed.".into();
        } else if was_empty || self.overlooks_waiting_call() {
            self.move_by_itself(0);
        }
        arrived
    }

    fn refresh_timeline(&mut self, new_records: bool) {
        let newest = || find::runs_here(self.caller).ok()?.next().or(self.store.runs.first().cloned());
        let shown = self.steps.as_ref().map(|steps| steps.run.id());
        if let Some(run) = self.follows_newest.then(newest).flatten().filter(|run| Some(run.id()) != shown) {
            self.open_timeline(run);
        } else if let Some(Err(failure)) = self.steps.as_mut().map(|steps| steps.refresh(self.caller, new_records)) {
            self.note = failure.to_string();
        }
    }

    fn open_timeline(&mut self, run: Run) {
        self.show(Tab::Timeline);
        self.steps = StepList::open(self.caller, run).inspect_err(|failure| self.note = failure.to_string()).ok();
    }

    fn show_newest_timeline(&mut self) {
        self.show(Tab::Timeline);
        (self.steps, self.follows_newest) = (None, true);
        self.refresh_timeline(false);
    }

    /// Shows the plan for taking back the step under the cursor.
    fn propose(&mut self, and_later: bool) {
        match self
            .steps
            .as_ref()
            .and_then(StepList::step)
            .map(|step| Proposal::new(self.caller, step.clone(), and_later))
        {
            Some(Ok(proposal)) => (self.mode, self.scroll) = (ScreenMode::Undoing(proposal.into(), Instant::now()), 0),
            Some(Err(error)) => self.note = error.to_string(),
            None => {}
        }
    }

    /// Whether a call waits, while the cursor rests on a request that nobody waits for and that no key has chosen.
    fn overlooks_waiting_call(&self) -> bool {
        let waits = |filed: &Rc<Filed>| self.store.is_waited_for(filed);
        let is_idle =
            matches!(self.mode, ScreenMode::Browsing | ScreenMode::Subscribing) && self.came_by_itself.is_some();
        is_idle && self.store.requests.first().is_some_and(waits) && !self.request.as_ref().is_some_and(waits)
    }

    /// Returns the row of the request under the cursor.
    pub fn position(&self) -> Option<usize> {
        let chosen = &self.request.as_ref()?.request;
        self.store.requests.iter().position(|filed| filed.request.time == chosen.time && filed.request.id == chosen.id)
    }

    fn move_by_itself(&mut self, row: usize) {
        self.request = self.store.requests.get(row).cloned();
        (self.came_by_itself, self.scroll) = (Some(Instant::now()), 0);
    }

    pub(super) fn handle(&mut self, event: ScreenEvent) {
        match event {
            ScreenEvent::Key(key) => self.press(key),
            ScreenEvent::Answered(filed, answer, channel) => self.answer(&filed, answer, channel),
            ScreenEvent::Connection(trouble) => self.trouble = trouble,
            ScreenEvent::Note(note) => self.note = note,
            ScreenEvent::Quit => self.is_done = true,
            ScreenEvent::Resized | ScreenEvent::Changed => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
            self.is_done |= key.code == KeyCode::Char('c');
            return;
        }
        self.note.clear();
        match (std::mem::replace(&mut self.mode, ScreenMode::Browsing), key.code) {
            (ScreenMode::Browsing, code) => self.browse(code),
            (ScreenMode::Approving(filed, asked), KeyCode::Char('y')) if asked.elapsed() >= TIME_TO_READ => {
                self.answer(&filed, PersonsAnswer::Yes, Channel::Screen)
            }
            (ScreenMode::Approving(..), KeyCode::Char('y')) => {
                self.note = "That yes came before the question, so nothing is approved.".into()
            }
            (ScreenMode::Undoing(proposal, asked), KeyCode::Char('y')) if asked.elapsed() >= TIME_TO_READ => {
                self.note = proposal.carry_out(self.caller).unwrap_or_else(|error| error.to_string());
            }
            (
                mode @ ScreenMode::Undoing(..),
                code @ (KeyCode::Char(' ' | 'b') | KeyCode::PageDown | KeyCode::PageUp),
            ) => {
                self.browse(code);
                self.mode = mode;
            }
            (ScreenMode::Rejecting(filed, reason), KeyCode::Enter) => {
                let reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
                self.answer(&filed, PersonsAnswer::No(reason), Channel::Screen);
            }
            (ScreenMode::Rejecting(..), KeyCode::Esc) => {}
            (ScreenMode::Rejecting(filed, mut reason), code) => {
                match code {
                    KeyCode::Char(letter) => reason.push(letter),
                    KeyCode::Backspace => drop(reason.pop()),
                    _ => {}
                }
                self.mode = ScreenMode::Rejecting(filed, reason);
            }
            (ScreenMode::Releasing(shown), KeyCode::Char('y')) => {
                self.tell(hold::release(self.caller, &shown), "Released.")
            }
            _ => {}
        }
    }

    fn browse(&mut self, code: KeyCode) {
        let on_request = if self.tab == Tab::Requests { self.request.clone() } else { None };
        match (code, on_request) {
            (KeyCode::Char('q'), _) => self.is_done = true,
            (KeyCode::Char('1'), _) => self.show(Tab::Requests),
            (KeyCode::Char('2'), _) => self.show(Tab::Feed),
            (KeyCode::Char('3'), _) => self.show(Tab::Runs),
            (KeyCode::Char('4'), _) => self.show_newest_timeline(),
            (KeyCode::Tab, _) => match self.tab {
                Tab::Requests => self.show(Tab::Feed),
                Tab::Feed => self.show(Tab::Runs),
                Tab::Runs => self.show_newest_timeline(),
                Tab::Timeline => self.show(Tab::Requests),
            },
            (KeyCode::Char('t'), _) if self.tab == Tab::Runs && self.run_cursor < self.store.runs.len() => {
                self.follows_newest = false;
                self.open_timeline(self.store.runs[self.run_cursor].clone());
            }
            (KeyCode::Char(key @ ('u' | 't')), _) if self.tab == Tab::Timeline && self.files.is_none() => {
                self.propose(key == 't')
            }
            (KeyCode::Down | KeyCode::Char('j'), _) => self.step(1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.step(-1),
            (KeyCode::Home | KeyCode::Char('g'), _) => self.step(isize::MIN),
            (KeyCode::End | KeyCode::Char('G'), _) => self.step(isize::MAX),
            (KeyCode::PageDown | KeyCode::Char(' '), _) => self.scroll += PAGE,
            (KeyCode::PageUp | KeyCode::Char('b'), _) => self.scroll = self.scroll.saturating_sub(PAGE),
            (KeyCode::Char('a'), Some(_))
                if self.came_by_itself.is_some_and(|time| time.elapsed() < TIME_TO_NOTICE) =>
            {
                self.note = "This request has only just come. Read it, and press a again.".into();
            }
            (KeyCode::Char('a'), Some(filed)) => self.mode = ScreenMode::Approving(filed, Instant::now()),
            (KeyCode::Char('x'), Some(filed)) => self.mode = ScreenMode::Rejecting(filed, String::new()),
            (KeyCode::Char('h'), _) if self.store.holds.is_empty() => {
                self.tell(hold::start(self.caller, None), "On hold: askfirst lets no change through.")
            }
            (KeyCode::Char('h'), _) => self.mode = ScreenMode::Releasing(hold::all(self.caller)),
            (KeyCode::Char('p'), _) if self.subscription.is_some() => self.mode = ScreenMode::Subscribing,
            (KeyCode::Char('r'), _) if self.files.is_some() => {
                self.note = self
                    .files
                    .iter()
                    .map(|files| files.restore(self.caller).unwrap_or_else(|error| error.to_string()))
                    .collect()
            }
            (KeyCode::Enter | KeyCode::Char('r'), _) if self.files.is_none() => self.open_files(),
            (KeyCode::Esc, _) => self.show(self.tab),
            _ => {}
        }
    }

    fn show(&mut self, tab: Tab) {
        (self.tab, self.files, self.scroll) = (tab, None, 0);
    }

    fn step(&mut self, rows: isize) {
        let moved = |cursor: usize, length: usize| cursor.saturating_add_signed(rows).min(length.saturating_sub(1));
        self.scroll = 0;
        match (&mut self.files, self.tab) {
            (Some(files), _) => files.cursor = moved(files.cursor, files.list.len()),
            (None, Tab::Feed) => self.feed_cursor = moved(self.feed_cursor, self.store.feed.len()),
            (None, Tab::Runs) => self.run_cursor = moved(self.run_cursor, self.store.runs.len()),
            (None, Tab::Timeline) => self.steps.iter_mut().for_each(|steps| steps.move_by(rows)),
            (None, Tab::Requests) => {
                let row = match self.position() {
                    None if rows == 1 => 0,
                    row => moved(row.unwrap_or(0), self.store.requests.len()),
                };
                (self.request, self.came_by_itself) = (self.store.requests.get(row).cloned(), None);
            }
        }
    }

    fn open_files(&mut self) {
        let snapshot = self.store.feed.get(self.feed_cursor).and_then(|record| record.snapshot.as_ref());
        let step = self.steps.as_ref().and_then(StepList::step);
        let opened = match (self.tab, snapshot, self.store.runs.get(self.run_cursor), step) {
            (Tab::Feed, Some(id), ..) => Files::of_snapshot(self.caller, id),
            (Tab::Feed, None, ..) => Ok(None),
            (Tab::Runs, _, Some(run), _) => Files::of_run(self.caller, run).map(Some),
            (Tab::Timeline, .., Some((step, log))) => Files::of_step(self.caller, step, log).map(Some),
            _ => return,
        };
        match opened {
            Ok(Some(files)) => (self.files, self.scroll) = (Some(files), 0),
            Ok(None) => self.note = "Nothing was kept for this, or it has been pruned.".into(),
            Err(failure) => self.note = failure.to_string(),
        }
    }

    fn answer(&mut self, filed: &Filed, answer: PersonsAnswer, channel: Channel) {
        let command = shorten(&filed.request.command, 40);
        if !filed.is_current() {
            self.note = format!("Nothing was answered: this was closed or has changed: {command}");
            return;
        }
        let lasts = policy_files::here(self.caller).limits().approval_time;
        match answer {
            PersonsAnswer::Yes if filed.has_waiting_call() => self.tell(
                filed.approve(self.caller, channel, lasts),
                &format!("Approved, and the call goes on: {command}"),
            ),
            PersonsAnswer::Yes => self
                .tell(filed.approve(self.caller, channel, lasts), &format!("Approved for the next {lasts}: {command}")),
            PersonsAnswer::No(reason) => {
                self.tell(filed.reject(self.caller, channel, reason), &format!("Rejected: {command}"))
            }
        }
        if self.request.as_ref().is_some_and(|chosen| chosen.request.id == filed.request.id) {
            match self.position() {
                Some(row) if channel == Channel::Screen => self.move_by_itself(row + 1),
                _ => self.request = None,
            }
        }
    }

    fn tell(&mut self, outcome: Result<()>, success: &str) {
        self.note = outcome.map_or_else(|failure| failure.to_string(), |()| success.into());
    }
}
