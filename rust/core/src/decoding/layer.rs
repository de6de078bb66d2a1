//! One level of decoding: a text made from a source, and the way between their offsets.

use std::ops::Range;

use super::names::Decodings;
use super::spelling::{Next, Search};
use super::structure::Structure;
use crate::fold::HIDDEN;
use crate::matching::{Text, Window};

/// A spelling in the source, and what stands for it in the layer.
#[derive(Clone)]
pub(crate) struct Replaced {
    pub source: Range<usize>,
    pub decoded: Range<usize>,
    is_escape: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Layer {
    text: Window,
    /// In order. Before the first that there ever was, offsets are the source's.
    replaced: Vec<Replaced>,
    /// The source is decoded up to here; what follows is undecided.
    read_to: usize,
    /// How much of that need not be read again.
    known: usize,
    meaning: String,
    /// Whether an `_` may have opened emphasis, also before the layer last started.
    in_emphasis: bool,
}

impl Layer {
    /// For a source that follows one in which an `_` may, or may not, have opened emphasis.
    pub fn new(in_emphasis: bool) -> Self {
        Self { in_emphasis, ..Self::default() }
    }

    /// Makes room for so many more bytes of source.
    pub fn reserve(&mut self, bytes: usize) {
        // A stand-in is longer than its mark.
        self.text.reserve(bytes + bytes / 8 + 16);
    }

    /// Begins as a copy of this part of the source.
    pub fn start(&mut self, source: Text, range: Range<usize>) {
        self.text.restart(range.start, source.slice(range.clone()));
        self.replaced.clear();
        (self.read_to, self.known) = (range.end, 0);
    }

    #[inline]
    pub fn text(&self) -> Text<'_> {
        self.text.view()
    }

    #[inline]
    pub fn read_to(&self) -> usize {
        self.read_to
    }

    #[inline]
    pub fn replaced(&self) -> &[Replaced] {
        &self.replaced
    }

    #[inline]
    pub fn in_emphasis(&self) -> bool {
        self.in_emphasis
    }

    /// Frees all that it has, until it starts again.
    pub fn free(&mut self) {
        *self = Self::new(self.in_emphasis);
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.replaced)
    }

    /// Decodes what is decided of the new source, and puts an invisible character at each of the
    /// `edges` in it. Returns how many of those are done.
    pub fn decode(&mut self, source: Text, names: Decodings, edges: &[usize], ends: bool) -> usize {
        let mut done = 0;
        loop {
            let search = Search { text: source, names, ends, in_emphasis: self.in_emphasis };
            self.meaning.clear();
            let next = search.next(self.read_to, self.known, &mut self.meaning);
            let (plain_to, known) = match next {
                Next::Nothing => (source.end(), 0),
                Next::Undecided { start, known } => (start, known),
                Next::Spelling { start, .. } => (start, 0),
            };
            for &edge in edges[done..].iter().take_while(|edge| **edge <= plain_to) {
                let at = edge.max(self.read_to);
                self.replace(source, at..at, HIDDEN.encode_utf8(&mut [0; 4]), false);
                done += 1;
            }
            self.known = known;
            let Next::Spelling { start, end, is_escape } = next else {
                self.copy(source, plain_to);
                return done;
            };
            self.in_emphasis |= source.bytes_from(start)[0] == b'_';
            let meaning = std::mem::take(&mut self.meaning);
            self.replace(source, start..end, &meaning, is_escape);
            self.meaning = meaning;
        }
    }

    /// Decodes the escapes that `structure` has found in the new source's JSON strings.
    pub fn decode_json(&mut self, source: Text, structure: &Structure) {
        let decided = structure.undecided_escape().unwrap_or(source.end());
        for (range, meaning) in structure.escapes(self.read_to..decided) {
            self.replace(source, range.clone(), meaning.encode_utf8(&mut [0; 4]), true);
        }
        self.copy(source, decided);
    }

    /// Takes the source as it is, up to `end`.
    #[inline]
    pub fn copy(&mut self, source: Text, end: usize) {
        if end > self.read_to {
            self.text.push(source.slice(self.read_to..end));
            self.read_to = end;
        }
    }

    /// Takes the source up to `range`, and then `meaning` in place of that.
    #[inline]
    pub fn replace(&mut self, source: Text, range: Range<usize>, meaning: &str, is_escape: bool) {
        self.copy(source, range.start);
        let decoded = self.text.end()..self.text.end() + meaning.len();
        self.text.push(meaning);
        self.read_to = range.end;
        self.replaced.push(Replaced { source: range, decoded, is_escape });
    }

    /// The last replacement whose `side` starts before `offset`.
    #[inline]
    fn last_before(&self, offset: usize, side: fn(&Replaced) -> usize) -> Option<&Replaced> {
        match self.replaced.last() {
            Some(last) if side(last) < offset => Some(last),
            _ => self.replaced[..self.replaced.partition_point(|it| side(it) < offset)].last(),
        }
    }

    /// Where in the source a span starts that starts at `offset` here.
    #[inline]
    pub fn source_start(&self, offset: usize) -> usize {
        match self.last_before(offset, |it| it.decoded.start) {
            Some(last) if offset < last.decoded.end => last.source.start,
            Some(last) => last.source.end + (offset - last.decoded.end),
            None => offset,
        }
    }

    /// The part of the source that spells `range`.
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        let end = match self.last_before(range.end, |it| it.decoded.start) {
            Some(last) => last.source.end + range.end.saturating_sub(last.decoded.end),
            None => range.end,
        };
        self.source_start(range.start)..end
    }

    /// Where the source's `offset` is here. From inside a spelling, that is after it.
    pub fn decoded_at(&self, offset: usize) -> usize {
        let last = self.last_before(offset, |it| it.source.start);
        last.map_or(offset, |last| last.decoded.end + offset.saturating_sub(last.source.end))
    }

    /// The spelling that a cut at the source's `offset` would split, and whether it is an escape.
    pub fn split_by(&self, offset: usize) -> Option<(Range<usize>, bool)> {
        let last = self.last_before(offset, |it| it.source.start)?;
        (offset < last.source.end).then(|| (last.source.clone(), last.is_escape))
    }

    /// The end of the last replacement that is not of a mark, the only spelling of one byte.
    pub fn last_change(&self) -> Option<usize> {
        let is_change = |it: &&Replaced| it.source.len() != 1;
        self.replaced.iter().rfind(is_change).map(|it| it.decoded.end)
    }

    /// How much of the end of the text is just as in the source.
    pub fn plain_tail(&self) -> usize {
        self.replaced.last().map_or(usize::MAX, |last| self.text.end() - last.decoded.end)
    }

    /// Where the source's `offset` is here. From inside a spelling, that is before it.
    #[inline]
    pub fn start_of(&self, offset: usize) -> usize {
        let start = self.split_by(offset).map_or(offset, |(spelling, _)| spelling.start);
        self.decoded_at(start.min(self.read_to))
    }

    /// Frees what lies more than `context` bytes before `start_of(offset)`, and returns that.
    pub fn discard_before(&mut self, offset: usize, context: usize) -> usize {
        let kept = self.start_of(offset);
        self.text.discard_before(kept.saturating_sub(context));
        // The last of those before it stays, as later offsets are counted from there.
        let spent = self.replaced.partition_point(|it| it.decoded.end < kept).saturating_sub(1);
        if spent > self.replaced.len() / 2 {
            self.replaced.drain(..spent);
            self.replaced.shrink_to(2 * self.replaced.len().max(16));
        }
        kept
    }
}
