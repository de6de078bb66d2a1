//! One rule's matches, of which those that overlap are one finding.

use std::ops::Range;

/// Disjoint and in order.
#[derive(Clone, Default)]
pub(super) struct Overlaps(Vec<Range<usize>>);

impl Overlaps {
    /// No earlier match ends after this one.
    pub fn add(&mut self, mut new: Range<usize>) {
        while let Some(last) = self.0.pop_if(|last| last.end > new.start) {
            new.start = new.start.min(last.start);
        }
        self.0.push(new);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn start(&self) -> Option<usize> {
        self.0.first().map(|first| first.start)
    }

    pub fn end(&self) -> Option<usize> {
        self.0.last().map(|last| last.end)
    }

    /// Takes out those that no match from `open` on can join.
    pub fn settle(&mut self, open: usize) -> impl Iterator<Item = Range<usize>> {
        self.0.drain(..self.0.partition_point(|it| it.end <= open))
    }
}
