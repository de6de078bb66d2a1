//! Following the runs that a text shares with a rule's documents.

use std::ops::Range;

use super::corpus::Corpus;
use super::markup::Markup;
use super::tail::Tail;
use crate::matching::Text;
use crate::symbols::{Symbol, symbols_of};

#[derive(Clone, Default)]
pub(super) struct DocumentMatcher {
    whole: Tail,
    /// The tail without its markup, while that is another.
    shown: Option<Tail>,
    markup: Markup,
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
        let is_hidden = self.markup.hides(symbol);
        if !symbol.kind.is_significant() {
            if symbol.char == '\n' && self.shown.is_some() {
                self.shorten(corpus);
            }
            return;
        }
        if is_hidden && self.shown.is_none() {
            self.shown = Some(self.whole.clone());
        }
        if let Some(start) = self.whole.push(corpus, symbol, place.start) {
            matched(start..place.end);
        }
        if let Some(shown) = self.shown.as_mut().filter(|_| !is_hidden)
            && let Some(start) = shown.push(corpus, symbol, place.start)
        {
            matched(start..place.end);
        }
    }

    fn shorten(&mut self, corpus: &Corpus) {
        self.whole.shorten(corpus);
        self.shown.take_if(|shown| {
            shown.shorten(corpus);
            shown.start() == self.whole.start() && shown.symbols() == self.whole.symbols()
        });
    }

    /// The start of the oldest run in progress.
    pub fn open_from(&self) -> Option<usize> {
        self.shown.iter().chain([&self.whole]).filter_map(Tail::start).min()
    }

    pub fn forget_before(&mut self, offset: usize) {
        self.shown.iter_mut().chain([&mut self.whole]).for_each(|it| it.forget_before(offset));
    }

    /// Whether the two, with the same text since their oldest run in progress, go on alike.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.markup == other.markup
            && self.whole.symbols() == other.whole.symbols()
            && self.shown.as_ref().map(Tail::symbols) == other.shown.as_ref().map(Tail::symbols)
    }
}
