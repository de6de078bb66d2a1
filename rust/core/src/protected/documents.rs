//! Following the runs that a text shares with a rule's documents.

use std::ops::Range;

use super::corpus::Corpus;
use super::markup::{Markup, Piece};
use super::tail::Tail;
use crate::matching::Text;
use crate::symbols::{Kind, Symbol, symbols_of};

/// Of the tails that leave out some markup, so many of the longest are kept.
const MAX_OTHERS: usize = 4;

#[derive(Clone, Default)]
pub(super) struct DocumentMatcher {
    whole: Tail,
    /// Those that have left out a piece of markup.
    others: Vec<Tail>,
    /// Those that leave out the piece that is being read.
    waiting: Vec<Tail>,
    markup: Markup,
    /// The last symbol of the last run, which an accent may follow.
    last_matched: Range<usize>,
}

impl DocumentMatcher {
    /// Reads the text from `at` on, and gives `matched` each run, in the order of their ends.
    pub fn read(
        &mut self,
        corpus: &Corpus,
        text: Text,
        at: usize,
        matched: &mut impl FnMut(Range<usize>),
    ) {
        for (offset, c) in text.from(at).char_indices() {
            let place = at + offset..at + offset + c.len_utf8();
            if c.is_ascii() {
                self.step(corpus, Symbol::of_ascii(c as u8), place, matched);
            } else {
                symbols_of(c).for_each(|it| self.step(corpus, it, place.clone(), matched));
            }
        }
        self.shorten(corpus);
    }

    #[inline(always)]
    fn step(
        &mut self,
        corpus: &Corpus,
        symbol: Symbol,
        place: Range<usize>,
        matched: &mut impl FnMut(Range<usize>),
    ) {
        let piece = self.markup.read(symbol);
        if !symbol.kind.is_significant() {
            let last = &mut self.last_matched;
            if symbol.kind == Kind::Accent && last.end == place.start && last.start < last.end {
                last.end = place.end;
                matched(last.clone());
            } else if symbol.char == '\n' && !self.others.is_empty() {
                self.shorten(corpus);
            }
            return;
        }
        if piece == Piece::New {
            self.fork(corpus);
        } else if piece == Piece::None && !self.waiting.is_empty() {
            self.others.append(&mut self.waiting);
        }
        let mut start = self.whole.push(corpus, symbol, place.start);
        for tail in &mut self.others {
            start = start.into_iter().chain(tail.push(corpus, symbol, place.start)).min();
        }
        if let Some(start) = start {
            matched(start..place.end);
            self.last_matched = place;
        }
    }

    /// A piece of markup starts. Each tail goes on both with it and without it.
    #[inline(never)]
    fn fork(&mut self, corpus: &Corpus) {
        self.others.append(&mut self.waiting);
        self.shorten(corpus);
        self.others.sort_unstable_by(|a, b| {
            b.weight().cmp(&a.weight()).then_with(|| b.starts().cmp(a.starts()))
        });
        self.others.truncate(MAX_OTHERS);
        let all = self.others.iter().chain([&self.whole]);
        self.waiting.extend(all.filter(|tail| tail.start().is_some()).cloned());
    }

    /// Cuts each tail to what is a document's, and drops those that are the end of another.
    fn shorten(&mut self, corpus: &Corpus) {
        self.whole.shorten(corpus);
        self.others.iter_mut().for_each(|tail| tail.shorten(corpus));
        for at in (0..self.others.len()).rev() {
            let (before, own, after) =
                (&self.others[..at], &self.others[at], &self.others[at + 1..]);
            if self.whole.ends_with(own) || before.iter().chain(after).any(|it| it.ends_with(own)) {
                self.others.swap_remove(at);
            }
        }
    }

    fn tails(&self) -> impl Iterator<Item = &Tail> {
        [&self.whole].into_iter().chain(&self.others).chain(&self.waiting)
    }

    /// The start of the oldest run in progress.
    pub fn open_from(&self) -> Option<usize> {
        self.tails().filter_map(Tail::start).min()
    }

    pub fn forget_before(&mut self, offset: usize) {
        let all = [&mut self.whole].into_iter().chain(&mut self.others).chain(&mut self.waiting);
        all.for_each(|tail| tail.forget_before(offset));
        self.last_matched = 0..0;
    }

    /// Whether the two, with the same text since their oldest run in progress, go on alike.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (self.markup, self.waiting.len()) == (other.markup, other.waiting.len())
            && self.tails().map(Tail::symbols).eq(other.tails().map(Tail::symbols))
    }
}
