//! Replacements in a text, and how overlapping ones merge.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;
use std::sync::Arc;

/// A span of a text, and what takes its place.
#[derive(Clone)]
pub struct Redaction {
    pub range: Range<usize>,
    pub replacement: Arc<str>,
}

impl Redaction {
    /// In two, if one of the ordered `cuts` is inside it, so that later parts get no replacement.
    pub(super) fn written_once(mut self, cuts: &[usize]) -> impl Iterator<Item = Self> {
        let next = cuts.get(cuts.partition_point(|cut| *cut <= self.range.start));
        let rest = next.filter(|cut| **cut < self.range.end).map(|&cut| Self {
            range: cut..std::mem::replace(&mut self.range.end, cut),
            replacement: "".into(),
        });
        std::iter::once(self).chain(rest)
    }

    /// What lies in `part` of some ordered, disjoint redactions, by offsets into that.
    pub(crate) fn within(all: &[Self], part: Range<usize>) -> Vec<Self> {
        let later = &all[all.partition_point(|it| it.range.end <= part.start)..];
        let inside = later.iter().take_while(|it| it.range.start < part.end && !part.is_empty());
        let moved = |at: usize| at.clamp(part.start, part.end) - part.start;
        inside
            .map(|it| Self { range: moved(it.range.start)..moved(it.range.end), ..it.clone() })
            .collect()
    }
}

/// Disjoint redactions, by their ends. Offsets count bytes.
#[derive(Default)]
pub(crate) struct Edits(BTreeMap<usize, Redaction>);

impl Edits {
    pub(super) fn push(&mut self, range: Range<usize>, replacement: impl Into<Arc<str>>) {
        debug_assert!(!range.is_empty() && !self.touch(range.clone()), "edits are disjoint");
        self.0.insert(range.end, Redaction { range, replacement: replacement.into() });
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The map's nodes may be half empty.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        2 * self.0.len() * size_of::<(usize, Redaction)>()
    }

    pub fn touching(&self, range: Range<usize>) -> impl Iterator<Item = &Redaction> {
        let later = self.0.range(range.start + 1..).map(|(_, edit)| edit);
        later.take_while(move |edit| edit.range.start < range.end)
    }

    #[inline]
    pub fn touch(&self, range: Range<usize>) -> bool {
        !self.is_empty() && self.touching(range).next().is_some()
    }

    /// `offset`, or the end of the edit that a cut there would split.
    pub(super) fn cut_at(&self, offset: usize) -> usize {
        self.touching(offset..offset).next().map_or(offset, |edit| edit.range.end)
    }

    /// Appends `original`, which starts at `start`, as edited. A replacement goes where its edit
    /// starts, so the pieces of a text render to the pieces of its result.
    #[cold]
    pub fn render(&self, start: usize, original: &str, output: &mut String) {
        let (mut rest, end) = (original, start + original.len());
        for Redaction { range, replacement } in self.touching(start..end) {
            if range.start >= start {
                output.push_str(rest.get(..range.start - (end - rest.len())).unwrap_or(""));
                output.push_str(replacement);
            }
            rest = original.get(range.end - start..).unwrap_or("");
        }
        output.push_str(rest);
    }

    pub fn applied_to(&self, whole: &str) -> String {
        let mut output = String::new();
        self.render(0, whole, &mut output);
        output
    }

    /// Takes out the edits that touch `range`.
    pub(super) fn remove(&mut self, range: Range<usize>) -> Vec<Redaction> {
        let ends = Vec::from_iter(self.touching(range).map(|edit| edit.range.end));
        ends.iter().filter_map(|end| self.0.remove(end)).collect()
    }

    /// Forgets the edits that end by `offset`.
    #[cold]
    pub(super) fn discard_before(&mut self, offset: usize) {
        while let Some(spent) = self.0.first_entry().filter(|first| *first.key() <= offset) {
            spent.remove();
        }
    }
}

/// Spans that overlap, with the label of the one that starts first, then the longest, then the
/// lowest label.
pub(super) struct Group<L> {
    pub range: Range<usize>,
    pub label: L,
    /// The labels of the other spans.
    pub others: BTreeSet<L>,
    /// Whether they are all inside the first.
    pub is_nested: bool,
}

/// The one merging of overlaps, for rules and approvers alike.
pub(super) struct Merger<L> {
    waiting: BinaryHeap<Reverse<(usize, Reverse<usize>, L)>>,
    /// A later span may still join it.
    open: Option<Group<L>>,
}

impl<L: Ord> Default for Merger<L> {
    fn default() -> Self {
        Self { waiting: BinaryHeap::new(), open: None }
    }
}

impl<L: Ord + Copy> Merger<L> {
    pub fn add(&mut self, span: Range<usize>, label: L) {
        self.waiting.push(Reverse((span.start, Reverse(span.end), label)));
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.waiting.len() * size_of::<(usize, usize, L)>()
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.open.is_none()
    }

    /// Given that no further span starts before `hold`, completes the groups that it can, in order.
    /// Returns the offset up to which they are final.
    pub fn settle(&mut self, hold: usize, mut complete: impl FnMut(Group<L>)) -> usize {
        while let Some(&Reverse((start, Reverse(end), label))) =
            self.waiting.peek().filter(|next| next.0.0 < hold)
        {
            self.waiting.pop();
            match &mut self.open {
                Some(group) if start < group.range.end => {
                    group.is_nested &= end <= group.range.end;
                    group.range.end = group.range.end.max(end);
                    group.others.insert(label);
                }
                open => {
                    let alone = Group {
                        range: start..end,
                        label,
                        others: BTreeSet::new(),
                        is_nested: true,
                    };
                    open.replace(alone).into_iter().for_each(&mut complete);
                }
            }
        }
        self.open.take_if(|group| group.range.end <= hold).into_iter().for_each(complete);
        self.open.as_ref().map_or(hold, |group| group.range.start)
    }
}

/// Ordered, disjoint redactions of an original text that cover both lists. `earlier` is such a list
/// for the text from `start` on; `later` refers to its result, which `length` measures.
pub fn compose_redactions(
    start: usize,
    earlier: &[Redaction],
    later: &[Redaction],
    length: fn(&str) -> usize,
) -> Vec<Redaction> {
    merged(earlier, &in_original(start, earlier, later, length))
}

/// The `later` of `compose_redactions`, by offsets into the original text.
pub(super) fn in_original(
    start: usize,
    earlier: &[Redaction],
    later: &[Redaction],
    length: fn(&str) -> usize,
) -> Vec<Redaction> {
    let (mut original, mut redacted) = (start, 0);
    let labels = Vec::from_iter(earlier.iter().map(|Redaction { range, replacement }| {
        let label_start = redacted + range.start - original;
        (original, redacted) = (range.end, label_start + length(replacement));
        label_start..redacted
    }));
    // An offset inside a label moves outwards, to that edge of the span that the label replaced.
    let to_original =
        |offset: usize, is_end: bool| match labels.partition_point(|label| label.start < offset) {
            0 => start + offset,
            after if offset < labels[after - 1].end && !is_end => earlier[after - 1].range.start,
            after => earlier[after - 1].range.end + offset.saturating_sub(labels[after - 1].end),
        };
    let moved = |it: &Range<usize>| to_original(it.start, false)..to_original(it.end, true);
    later.iter().map(|it| Redaction { range: moved(&it.range), ..it.clone() }).collect()
}

pub(super) fn merged(earlier: &[Redaction], later: &[Redaction]) -> Vec<Redaction> {
    let (mut merger, mut all) = (Merger::default(), Vec::new());
    for (label, span) in earlier.iter().chain(later).map(|it| it.range.clone()).enumerate() {
        merger.add(span, label);
    }
    merger.settle(usize::MAX, |Group { range, label, .. }| {
        let first = earlier.get(label).unwrap_or_else(|| &later[label - earlier.len()]);
        all.push(Redaction { range, ..first.clone() });
    });
    all
}

/// Turns spans of characters into spans of bytes, unless one is empty, unlabelled or outside `text`.
pub fn in_bytes(text: &str, spans: &[Redaction]) -> Option<Vec<Redaction>> {
    let offsets = Vec::from_iter(text.char_indices().map(|(at, _)| at).chain([text.len()]));
    let convert = |span: &Redaction| {
        let range = *offsets.get(span.range.start)?..*offsets.get(span.range.end)?;
        (!range.is_empty() && !span.replacement.is_empty())
            .then(|| Redaction { range, ..span.clone() })
    };
    spans.iter().map(convert).collect()
}
