//! Where several readings find a value, it is one finding.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

use crate::decoding::Layer;
use crate::matching::Finding;

/// Gives the escape that a cut at an offset of the original would split.
type SplitEscape<'a> = &'a dyn Fn(usize) -> Option<Range<usize>>;

/// Overlapping findings of one rule.
#[derive(Clone)]
struct Group {
    all: Finding,
    latest_start: usize,
    earliest_end: usize,
}

impl Group {
    /// All that they cover, but for part of an escape that one of them reads as an escape: the
    /// literal reading of `\njo@x.io` has an `n` too many.
    fn finding(&self, split_escape: SplitEscape) -> Finding {
        let Finding { mut start, mut end, rule } = self.all;
        while let Some(escape) = split_escape(start).filter(|it| it.end <= self.latest_start) {
            start = escape.end;
        }
        let is_spare = |it: &Range<usize>| it.start >= self.earliest_end && it.start > start;
        while let Some(escape) = split_escape(end).filter(is_spare) {
            end = escape.start;
        }
        Finding { start, end, rule }
    }
}

/// The escape, of any layer, that a cut at `offset` of the original would split.
pub(super) fn split_escape(layers: &[&Layer], offset: usize) -> Option<Range<usize>> {
    let (first, deeper) = layers.split_first()?;
    match first.split_by(offset) {
        Some((spelling, is_escape)) => is_escape.then_some(spelling),
        None => split_escape(deeper, first.decoded_at(offset)).map(|it| first.source_of(it)),
    }
}

#[derive(Clone, Default)]
pub(super) struct Duplicates {
    waiting: BinaryHeap<Reverse<Finding>>,
    /// For each rule at most one, which a later finding may still join.
    open: Vec<Group>,
}

impl Duplicates {
    /// Joins findings that are all there are.
    pub fn join(escapes: SplitEscape, findings: Vec<Finding>, found: &mut Vec<Finding>) {
        let waiting = findings.into_iter().map(Reverse).collect();
        Self { waiting, open: Vec::new() }.settle(usize::MAX, escapes, found);
    }

    pub fn add(&mut self, finding: Finding) {
        self.waiting.push(Reverse(finding));
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.open.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.waiting.len() * size_of::<Finding>()
    }

    /// Given that no further finding starts before `bound`, adds those that are complete to
    /// `found`. Returns where the first of those that are left starts.
    pub fn settle(
        &mut self,
        bound: usize,
        escapes: SplitEscape,
        found: &mut Vec<Finding>,
    ) -> usize {
        while let Some(&Reverse(next)) = self.waiting.peek().filter(|next| next.0.start < bound) {
            self.waiting.pop();
            let alone = Group { all: next, latest_start: next.start, earliest_end: next.end };
            match self.open.iter_mut().find(|group| group.all.rule == next.rule) {
                Some(group) if next.start < group.all.end => {
                    group.all.end = group.all.end.max(next.end);
                    group.earliest_end = group.earliest_end.min(next.end);
                    group.latest_start = next.start;
                }
                Some(group) => found.push(std::mem::replace(group, alone).finding(escapes)),
                None => self.open.push(alone),
            }
        }
        let complete = self.open.extract_if(.., |group| group.all.end <= bound);
        found.extend(complete.map(|group| group.finding(escapes)));
        let next = self.waiting.peek().map_or(usize::MAX, |next| next.0.start);
        self.open.iter().map(|group| group.all.start).fold(next, usize::min)
    }
}

/// The findings of several searches of one text, with those of a rule that overlap joined.
pub(super) fn one_each(findings: Vec<Finding>) -> Vec<Finding> {
    let mut found = Vec::new();
    Duplicates::join(&|_| None, findings, &mut found);
    found
}

/// A finding in the last of `layers`, in the offsets of the original.
pub(super) fn in_original(layers: &[&Layer], found: Finding) -> Finding {
    let range = layers.iter().rfold(found.start..found.end, |range, layer| layer.source_of(range));
    Finding { start: range.start, end: range.end, ..found }
}

/// Adds to the findings of some `parts` those of their `joined` text that none of the same rule
/// overlaps. So a value that is cut is found, and one that is whole does not grow.
pub(crate) fn add_joined(parts: &mut Vec<Finding>, joined: impl IntoIterator<Item = Finding>) {
    let known = BTreeSet::from_iter(parts.iter().map(|it| (it.rule, it.end, it.start)));
    parts.extend(joined.into_iter().filter(|new| {
        let next = known.range((new.rule, new.start + 1, 0)..).next();
        next.is_none_or(|(rule, _, start)| *rule != new.rule || *start >= new.end)
    }));
}
