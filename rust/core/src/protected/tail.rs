//! The last letters and digits of a text, back to where they may be a document's.

use std::collections::VecDeque;

use super::corpus::Corpus;
use crate::symbols::Symbol;

/// Fewer bytes than these are not worth moving the rest for.
const MIN_DISCARD: usize = 128;

#[derive(Clone, Copy)]
struct Place {
    start: usize,
    bytes: u8,
    weight: u8,
}

/// It is looked up only when it is long enough to be a finding, or a hold point is wanted. So bulk
/// text costs one search for most of `min_chars`.
#[derive(Clone, Default)]
pub(super) struct Tail {
    places: VecDeque<Place>,
    /// The symbols, from `first` on.
    bytes: Vec<u8>,
    first: usize,
    weight: usize,
    /// Where all of it is known to end in the corpus.
    ends_at: Option<usize>,
}

impl Tail {
    /// Adds the symbol at `start`. Returns the start of a run that ends with it, if one is long enough.
    #[inline(always)]
    pub fn push(&mut self, corpus: &Corpus, symbol: Symbol, start: usize) -> Option<usize> {
        let (known, weight) = (self.bytes.len(), symbol.kind.weight());
        symbol.append_to(&mut self.bytes);
        let new = &self.bytes[known..];
        self.ends_at =
            self.ends_at.filter(|at| corpus.suffixes.has_at(*at, new)).map(|at| at + new.len());
        self.places.push_back(Place { start, bytes: new.len() as u8, weight });
        self.weight += usize::from(weight);
        if corpus.is_enough(self.weight, self.symbols().len()) { self.run(corpus) } else { None }
    }

    #[inline(never)]
    fn run(&mut self, corpus: &Corpus) -> Option<usize> {
        self.shorten(corpus);
        let start = self.start().filter(|_| corpus.is_enough(self.weight, self.symbols().len()))?;
        // What stays overlaps this run, so a longer one still makes one finding with it.
        while let Some(first) = self.places.front()
            && corpus.is_enough(
                self.weight - usize::from(first.weight),
                self.symbols().len() - usize::from(first.bytes),
            )
        {
            self.pop_front();
        }
        Some(start)
    }

    /// Keeps the longest end that occurs in the corpus.
    pub fn shorten(&mut self, corpus: &Corpus) {
        if self.ends_at.is_none() && !self.places.is_empty() {
            let longest;
            (longest, self.ends_at) = corpus.suffixes.longest_end(self.symbols());
            while self.symbols().len() > longest {
                self.pop_front();
            }
        }
        if self.first >= MIN_DISCARD.max(self.symbols().len()) {
            self.bytes.drain(..std::mem::take(&mut self.first));
        }
    }

    pub fn forget_before(&mut self, offset: usize) {
        while self.start().is_some_and(|start| start < offset) {
            self.pop_front();
        }
    }

    #[inline]
    fn pop_front(&mut self) {
        if let Some(Place { bytes, weight, .. }) = self.places.pop_front() {
            self.first += usize::from(bytes);
            self.weight -= usize::from(weight);
        }
    }

    #[inline]
    pub fn start(&self) -> Option<usize> {
        self.places.front().map(|first| first.start)
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Where each of its symbols starts.
    pub fn starts(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.places.iter().map(|place| place.start)
    }

    /// Whether `other` has the last of its symbols, from the same places, and so finds nothing more.
    pub fn ends_with(&self, other: &Self) -> bool {
        self.places.len() >= other.places.len()
            && self.starts().rev().zip(other.starts().rev()).all(|(own, other)| own == other)
    }

    #[inline]
    pub fn symbols(&self) -> &[u8] {
        &self.bytes[self.first..]
    }
}
