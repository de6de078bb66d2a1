//! What may leave. No other module can move a channel's approved offset, or make the `Cleared` that
//! it takes to do so.
//!
//! Every unit that the rules have passed is *offered* here. It is approved at once unless the
//! response is gated; then it waits, in order, until it is committed from outside the core.

use std::collections::VecDeque;
use std::ops::Range;

use super::unit::{Cut, UnitKind};

pub(crate) type ChannelId = usize;

#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub channel: ChannelId,
    pub start: usize,
    pub cut: Cut,
}

impl Offer {
    /// The unit without the punctuation before it.
    pub fn content(&self) -> Range<usize> {
        self.cut.content_start.unwrap_or(self.start)..self.cut.end
    }
}

/// A unit that nobody has to see any more, for its channel's `Progress` to approve.
pub(super) struct Cleared(Offer);

/// How far one channel has come: `approved <= offered`, and neither ever goes back.
#[derive(Default)]
pub(super) struct Progress {
    offered: usize,
    approved: usize,
    /// The units between the two.
    outstanding: usize,
    /// All that was not offered has been deleted.
    is_cut_off: bool,
}

impl Progress {
    #[inline]
    pub fn offered(&self) -> usize {
        self.offered
    }

    #[inline]
    pub fn approved(&self) -> usize {
        self.approved
    }

    #[inline]
    pub fn outstanding(&self) -> usize {
        self.outstanding
    }

    /// Whether the text before `end` has its final form and may leave.
    #[inline]
    pub fn allows(&self, end: usize) -> bool {
        end <= self.approved || self.is_cut_off && self.outstanding == 0
    }

    /// Gives up on the text that was not offered. The caller must delete the range.
    #[must_use]
    pub fn cut_off(&mut self) -> Range<usize> {
        self.is_cut_off = true;
        self.offered..usize::MAX
    }

    #[inline]
    pub fn approve(&mut self, Cleared(unit): Cleared) -> Offer {
        debug_assert_eq!(unit.start, self.approved, "units are approved in order, without gaps");
        (self.approved, self.outstanding) = (unit.cut.end, self.outstanding - 1);
        debug_assert!(self.outstanding > 0 || self.approved == self.offered);
        unit
    }
}

/// The units of one response that wait for a commit. They are numbered in the order of their offers.
#[derive(Default)]
pub(super) struct Approvals {
    is_gated: bool,
    waiting: VecDeque<Offer>,
    /// The number of the oldest waiting unit.
    oldest: u64,
    /// How many of the waiting units the approver has been shown, or has no need to see.
    shown: usize,
    is_end_approved: bool,
}

impl Approvals {
    pub fn new(is_gated: bool) -> Self {
        Self { is_gated, ..Self::default() }
    }

    pub fn is_gated(&self) -> bool {
        self.is_gated
    }

    #[inline]
    pub fn is_end_approved(&self) -> bool {
        self.is_end_approved
    }

    /// Takes a channel's next unit. One that `is_repeat` of another channel's text is judged there.
    #[inline]
    pub fn offer(
        &mut self,
        channel: ChannelId,
        progress: &mut Progress,
        cut: Cut,
        is_repeat: bool,
    ) -> Option<Cleared> {
        debug_assert!(cut.end >= progress.offered && !progress.is_cut_off);
        let unit = Offer { channel, start: std::mem::replace(&mut progress.offered, cut.end), cut };
        progress.outstanding += 1;
        // The two things that need no commit of their own, if nothing waits before them: a repeat,
        // whose event waits for the original, and the commas and brackets after an approved record.
        let trails_record = cut.kind == UnitKind::Punctuation && progress.approved > 0;
        if !self.is_gated || progress.outstanding == 1 && (is_repeat || trails_record) {
            return Some(Cleared(unit));
        }
        self.waiting.push_back(unit);
        None
    }

    /// Takes the ending, after every other unit.
    pub fn offer_end(&mut self) {
        let end = Offer { channel: 0, start: 0, cut: Cut::new(0, UnitKind::End) };
        if self.is_gated { self.waiting.push_back(end) } else { self.is_end_approved = true }
    }

    /// The place of the first unit from `start` on that needs a commit of its own.
    fn next_from(&self, start: usize) -> Option<usize> {
        (start..self.waiting.len()).find(|at| self.waiting[*at].cut.kind != UnitKind::Punctuation)
    }

    /// Each unit that needs a commit, once, with its number.
    #[inline]
    pub fn show_next(&mut self) -> Option<(u64, Offer)> {
        let at = self.next_from(self.shown)?;
        self.shown = at + 1;
        Some((self.oldest + at as u64, self.waiting[at]))
    }

    /// The unit with this number, if it is the oldest and was shown.
    pub fn due(&self, number: u64) -> Option<Offer> {
        let is_due = |at: &usize| *at < self.shown && self.oldest + *at as u64 == number;
        self.next_from(0).filter(is_due).map(|at| self.waiting[at])
    }

    /// Clears that unit, and the punctuation around it.
    pub fn commit(&mut self, number: u64) -> impl Iterator<Item = (ChannelId, Cleared)> {
        let count = self.due(number).map_or(0, |unit| {
            self.is_end_approved = unit.cut.kind == UnitKind::End;
            self.next_from((number - self.oldest) as usize + 1).unwrap_or(self.waiting.len())
        });
        (self.oldest, self.shown) = (self.oldest + count as u64, self.shown.saturating_sub(count));
        let units = self.waiting.drain(..count).filter(|unit| unit.cut.kind != UnitKind::End);
        units.map(|unit| (unit.channel, Cleared(unit)))
    }
}
