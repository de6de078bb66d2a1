//! Units that wait for approval from outside the core, in order.

use std::collections::VecDeque;
use std::ops::Range;

use super::edits::Edit;
use super::output::{Cut, UnitKind};
use super::response::ChannelId;
use crate::rule::ChannelKind;

/// A unit as its approver sees it.
pub struct Pending {
    pub number: u64,
    pub kind: UnitKind,
    pub channel: ChannelKind,
    pub channel_id: usize,
    /// The outgoing text, after redaction.
    pub text: String,
    pub sentences: usize,
}

/// An approver's own redaction. It comes in characters of `Pending::text`.
#[derive(Clone)]
pub struct Redaction {
    pub range: Range<usize>,
    pub replacement: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum CommitError {
    Revoked,
    OutOfOrder,
    BadSpan,
}

#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub channel: ChannelId,
    pub start: usize,
    pub cut: Cut,
}

#[derive(Default)]
pub(super) struct Ledger {
    waiting: VecDeque<Waiting>,
    /// The number of the oldest waiting unit.
    oldest: u64,
    /// How many of the waiting units the approver has seen.
    shown: usize,
}

impl Ledger {
    pub fn push(&mut self, unit: Waiting) {
        self.waiting.push_back(unit);
    }

    pub fn show_next(&mut self) -> Option<(u64, Waiting)> {
        loop {
            let unit = *self.waiting.get(self.shown)?;
            self.shown += 1;
            if unit.cut.kind != UnitKind::Punctuation {
                return Some((self.oldest + self.shown as u64 - 1, unit));
            }
        }
    }

    /// The oldest unit, if it has this number and was shown.
    pub fn due(&self, number: u64) -> Option<Waiting> {
        self.waiting.front().filter(|_| number == self.oldest && self.shown > 0).copied()
    }

    pub fn pop_if(&mut self, wanted: impl FnOnce(&mut Waiting) -> bool) -> Option<Waiting> {
        let unit = self.waiting.pop_front_if(wanted)?;
        self.oldest += 1;
        self.shown = self.shown.saturating_sub(1);
        Some(unit)
    }
}

/// Turns character spans of `text` into ordered, disjoint byte spans.
pub(super) fn normalise(text: &str, spans: &[Redaction]) -> Result<Vec<Redaction>, CommitError> {
    let offsets: Vec<usize> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    let mut spans = spans.to_vec();
    spans.sort_by_key(|span| (span.range.start, std::cmp::Reverse(span.range.end)));
    let mut merged: Vec<Redaction> = Vec::new();
    for Redaction { range, replacement } in spans {
        if range.is_empty() || range.end >= offsets.len() || replacement.is_empty() {
            return Err(CommitError::BadSpan);
        }
        let range = offsets[range.start]..offsets[range.end];
        match merged.last_mut() {
            Some(last) if range.start < last.range.end => {
                last.range.end = last.range.end.max(range.end)
            }
            _ => merged.push(Redaction { range, replacement }),
        }
    }
    Ok(merged)
}

/// Adds spans of a unit's outgoing text to the edits that produced it from the original at `start`.
pub(super) fn merge_spans(start: usize, edits: &[Edit], spans: &[Redaction]) -> Vec<Edit> {
    let (mut original, mut outgoing) = (start, 0);
    let labels: Vec<Range<usize>> = (edits.iter())
        .map(|edit| {
            let label_start = outgoing + edit.start - original;
            (original, outgoing) = (edit.end, label_start + edit.text.len());
            label_start..outgoing
        })
        .collect();
    // An offset inside a label moves outwards, to that edge of its edit.
    let to_original =
        |offset: usize, is_end: bool| match labels.partition_point(|label| label.start < offset) {
            0 => start + offset,
            after if offset < labels[after - 1].end && !is_end => edits[after - 1].start,
            after => edits[after - 1].end + offset.saturating_sub(labels[after - 1].end),
        };
    let added = spans.iter().map(|span| Edit {
        start: to_original(span.range.start, false),
        end: to_original(span.range.end, true),
        text: span.replacement.as_str().into(),
    });
    let mut all: Vec<Edit> = edits.iter().cloned().chain(added).collect();
    all.sort_by_key(|edit| (edit.start, std::cmp::Reverse(edit.end)));
    all.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    all
}
