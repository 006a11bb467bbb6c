//! Finds the version that one path should go back to.

use std::path::Path;
use std::time::SystemTime;

use super::{Manner, Obstacle, Planner, Wish};
use crate::log::{AtPath, Change, Changed, Content, Data, Id, Version, Why, nanoseconds, not_seen};
use crate::store::MOST_WHOLE;

/// One change of the path.
struct Edge {
    step: Id,
    time: Id,
    before: AtPath,
    after: AtPath,
}

impl Edge {
    /// Whether it has changed nothing but the mode.
    fn is_of_mode(&self) -> bool {
        let (Some(before), Some(after)) = (&self.before, &self.after) else { return false };
        before.seems_same(after)
            && (before.data().is_none() || before.data() == after.data() || before.data() == Some(&Data::StartOfNext))
    }

    /// Whether it has left a folder that no checkpoint has entered.
    fn is_unlogged(&self) -> bool {
        self.after
            .as_ref()
            .is_some_and(|after| matches!(after.content, Content::LeftOut(Why::TooManyFiles | Why::OverTime)))
    }
}

impl Planner<'_> {
    fn is_same(&self, one: &AtPath, other: &AtPath) -> bool {
        match (one, other) {
            (Some(one), Some(other)) => self.disk.are_same(one, other),
            _ => one == other,
        }
    }

    /// Adds the wish for one path, which has had `changes`. They are given oldest first.
    pub(super) fn take_back_path(&mut self, changes: Vec<Change>) {
        let mut edges = Vec::new();
        let mut name = None;
        for Change { step, time, what } in changes {
            if let Changed::Path { path, before, after } = what {
                edges.push(Edge { step, time, before, after });
                name = Some(path);
            }
        }
        let (Some(name), Some(first)) = (name, edges.first()) else { return };
        let (path, since, first_step) =
            (name.path(), first.time, if first.before.is_some() { Some(first.step) } else { None });
        let is_unlogged = edges.iter().any(Edge::is_unlogged);
        let now = self.view.at(path);
        if now.as_ref().is_some_and(|now| now.is_left_out()) {
            return self.leave(path, Obstacle::Unreadable, None);
        }

        let mut state = now.clone();
        while let Some(edge) = edges.last() {
            if self.has_left(edge, &state) {
                state = edges.pop().and_then(|edge| self.version_before(edge, state));
            } else if let Some(place) = edges.iter().position(|edge| self.is_same(&edge.before, &state)) {
                // It has been taken back that far already, though not with what somebody else had done in between.
                if edges[place..].windows(2).any(|pair| !self.is_same(&pair[0].after, &pair[1].before)) {
                    self.overwritten.insert(path.into());
                }
                edges.truncate(place);
            } else if !crate::database::is_name(path)
                && let Some(merged) = self.merged(edge, &state)
            {
                self.plan.merged.insert(path.into());
                state = Some(merged);
                edges.pop();
            } else {
                // What the agent has done to that version still goes.
                self.leave(path, Obstacle::ChangedSince, first_step);
                break;
            }
        }
        match self.target(path, &now, state) {
            Ok(Some(target)) => drop(self.wishes.insert(name, Wish { now, target, since, is_unlogged })),
            Ok(None) => drop(self.in_place.insert(name)),
            Err(obstacle) => self.leave(path, obstacle, None),
        }
    }

    /// Whether `state` counts as what `edge` has left, so that it can simply be taken back.
    fn has_left(&self, edge: &Edge, state: &AtPath) -> bool {
        let is_folder = state.as_ref().is_some_and(|state| state.is_folder());
        self.manner == Manner::Forced
            || edge.after == not_seen()
            || edge.is_of_mode()
            || (edge.is_unlogged() && is_folder)
            || self.is_same(&edge.after, state)
    }

    /// Returns what was there before `edge`, where `state` has come of it.
    fn version_before(&self, edge: Edge, state: AtPath) -> AtPath {
        let is_only_of_mode = edge.is_of_mode()
            && (self.manner == Manner::Sparing || edge.before.as_ref()?.data() == Some(&Data::StartOfNext));
        let is_as_left = self.is_same(&edge.after, &state);
        let Edge { before, after, .. } = edge;
        let mut before = before?;
        let Some(state) = state else {
            return if is_only_of_mode && self.manner == Manner::Sparing { None } else { Some(before) };
        };
        let is_same_kind = std::mem::discriminant(&before.content) == std::mem::discriminant(&state.content);
        let has_later_mode = after.is_some_and(|after| !after.is_left_out() && after.mode != state.mode);
        if self.manner == Manner::Sparing && is_same_kind && has_later_mode {
            before.mode = state.mode;
        }
        if is_only_of_mode {
            return Some(if is_same_kind { Version { mode: before.mode, ..*state }.into() } else { state });
        }
        if let (Some(Data::StartOfNext), Some(data)) = (before.data(), state.data())
            && (is_as_left
                || before.looks_like(&state)
                || (before.identity == state.identity
                    && before.size() <= state.size()
                    && self.manner == Manner::Sparing))
        {
            before.set_data(data.clone());
        }
        Some(before)
    }

    /// Returns `state` without the edits of `edge`, if those do not overlap the later ones.
    fn merged(&self, edge: &Edge, state: &AtPath) -> Option<Box<Version>> {
        let (before, after, state) = (edge.before.as_ref()?, edge.after.as_ref()?, state.as_ref()?);
        let mode = if state.mode == after.mode { before.mode } else { state.mode };
        let content = self.disk.merge(after, state, before)?;
        Some(Version { content, mode, modified: now(), has_other_names: false, ..*state.clone() }.into())
    }

    /// Returns what to write at `path` to get from `now` to `wanted`, or `None` if nothing has to be.
    fn target(&self, path: &Path, now: &AtPath, wanted: AtPath) -> Result<Option<AtPath>, Obstacle> {
        let Some(mut wanted) = wanted else { return Ok(if now.is_some() { Some(None) } else { None }) };
        if let Some(now) = now.as_ref().filter(|now| self.disk.are_same(now, &wanted)) {
            return Ok(if now.has_mode_of(&wanted) {
                None
            } else {
                Some(Some(Version { mode: wanted.mode, ..*now.clone() }.into()))
            });
        }
        match wanted.why_not_kept() {
            // Somebody has taken it away again.
            Some(Why::MovedIn) if now.is_none() => return Ok(None),
            Some(Why::MovedIn) => return Err(Obstacle::MovedIn),
            Some(_) if path.ends_with(".git") => return Err(Obstacle::RepositoryGone),
            Some(_) => return Err(Obstacle::NotKept),
            None if wanted.data() == Some(&Data::StartOfNext) => return Err(Obstacle::NotKept),
            None if !self.disk.is_intact(&wanted) => return Err(Obstacle::CopyGone),
            None => {}
        }
        // A build tool would take a source file with its old time for one that it has built already.
        if self.manner == Manner::Sparing
            && now.is_some()
            && path.is_absolute()
            && wanted.key().is_some_and(|key| key.size <= MOST_WHOLE)
        {
            wanted.modified = self::now();
        }
        Ok(Some(Some(wanted)))
    }
}

fn now() -> (i64, i64) {
    let now = nanoseconds(SystemTime::now());
    ((now / 1_000_000_000) as i64, (now % 1_000_000_000) as i64)
}
