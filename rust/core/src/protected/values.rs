//! Following each place where a value may have begun, a word at a time.

use std::ops::Range;

use crate::matching::Text;
use crate::reason::{Reason, Result, require};
use crate::symbols::{Kind, Symbol, symbols_of};
use crate::values::{BreakTag, Gap, Key, Lookup, ValueSet, WIDE_GAP, WORD_BREAK};

/// A key has at most 255 starts. Only invisible characters, each read both ways, can make more.
const MAX_CANDIDATES: usize = 1024;

#[derive(Clone, Default)]
struct Candidate {
    start: usize,
    key: Key,
    /// As of the end of the last word.
    lookup: Lookup,
}

impl Candidate {
    fn key(&self) -> &[u8] {
        self.key.bytes()
    }
}

#[derive(Clone)]
pub(super) struct ValueMatcher {
    candidates: Vec<Candidate>,
    /// The kind of the last word, and its end.
    kind: Kind,
    word_end: usize,
    /// Empty while that word may go on.
    gap: Gap,
    /// Whether an invisible character follows it, where it may end or go on.
    may_break: bool,
    /// Where the end of the text starts to spell a `BreakTag`. What follows its `<` is not read yet.
    undecided_tag: Option<usize>,
}

impl ValueMatcher {
    pub fn new() -> Self {
        let (candidates, word_end, may_break, undecided_tag) = Default::default();
        Self {
            candidates,
            kind: Kind::Separator,
            word_end,
            gap: Gap::ENDLESS,
            may_break,
            undecided_tag,
        }
    }

    /// Reads the text from `at` on, and gives `matched` each match, in the order of their ends.
    #[inline]
    pub fn read(
        &mut self,
        set: &ValueSet,
        text: Text,
        (at, ends): (usize, bool),
        matched: &mut impl FnMut(Range<usize>),
    ) -> Result<()> {
        let mut at = self.undecided_tag.take().map_or(at, |start| self.skip_tag(text, start, ends));
        while let Some((&first, rest)) = text.bytes_from(at).split_first() {
            let symbol = Symbol::of_ascii(first);
            if symbol.kind != Kind::Separator {
                // The rest of an ASCII word changes nothing but the keys.
                let more = rest.iter().take_while(|it| Symbol::of_ascii(**it).kind == symbol.kind);
                let word = &text.bytes_from(at)[..1 + more.count()];
                self.begin(set, symbol.kind, at, matched)?;
                self.candidates.retain_mut(|it| it.key.push_ascii(word));
                at += word.len();
                (self.word_end, self.may_break) = (at, false);
            } else if first.is_ascii() {
                self.separate(set, symbol.char, matched);
                at = if first == b'<' { self.skip_tag(text, at, ends) } else { at + 1 };
            } else {
                at = self.read_wide(set, text, at, matched)?;
            }
        }
        if ends {
            self.close_word(set, matched);
        } else if self.gap.is_empty() {
            self.candidates.retain(|it| set.may_start_with(&it.key));
        }
        require(set.is_unchanged(), Reason::ScannerFailed)
    }

    /// Where to go on after the `<` at `start`, which has been counted as a separator.
    #[cold]
    fn skip_tag(&mut self, text: Text, start: usize, ends: bool) -> usize {
        match BreakTag::at(text.bytes_from(start)) {
            BreakTag::Whole(length) => start + length,
            BreakTag::Undecided if !ends => {
                self.undecided_tag = Some(start);
                text.end()
            }
            _ => start + 1,
        }
    }

    /// Reads the character at `start`, which is not ASCII. Returns its end.
    #[inline(never)]
    fn read_wide(
        &mut self,
        set: &ValueSet,
        text: Text,
        start: usize,
        matched: &mut impl FnMut(Range<usize>),
    ) -> Result<usize> {
        let c = text.from(start).chars().next().unwrap_or_default();
        let end = start + c.len_utf8();
        for Symbol { char, kind } in symbols_of(c) {
            let is_in_word = self.gap.is_empty();
            match kind {
                Kind::Invisible => self.may_break = is_in_word,
                Kind::Accent if is_in_word => self.word_end = end,
                Kind::Mark if is_in_word && self.kind != Kind::Digit => self.append(char, end),
                Kind::Separator | Kind::Mark | Kind::Accent => self.separate(set, char, matched),
                Kind::Letter | Kind::Digit | Kind::Unspaced | Kind::Syllable => {
                    self.begin(set, kind, start, matched)?;
                    self.append(char, end);
                }
            }
        }
        Ok(end)
    }

    fn append(&mut self, c: char, end: usize) {
        self.candidates.retain_mut(|it| it.key.push(c));
        (self.word_end, self.may_break) = (end, false);
    }

    /// Makes ready for a letter or digit, which starts a word or goes on with the last.
    #[inline(always)]
    fn begin(
        &mut self,
        set: &ValueSet,
        kind: Kind,
        start: usize,
        matched: &mut impl FnMut(Range<usize>),
    ) -> Result<()> {
        if !self.gap.is_empty() {
            self.open_word(kind, start);
        } else if kind != self.kind || self.may_break || !matches!(kind, Kind::Letter | Kind::Digit)
        {
            return self.break_word(set, kind, start, matched);
        }
        Ok(())
    }

    #[inline(always)]
    fn separate(&mut self, set: &ValueSet, c: char, matched: &mut impl FnMut(Range<usize>)) {
        self.close_word(set, matched);
        let was_narrow = self.gap.is_narrow();
        self.gap.widen(c);
        if self.gap.is_wide() && was_narrow {
            self.candidates.retain_mut(|Candidate { key, lookup, .. }| {
                lookup.has_more_words && key.end_word(WIDE_GAP) && set.may_start_with(key)
            });
        } else if !self.gap.is_narrow() && !self.gap.is_wide() {
            self.candidates.clear();
        }
    }

    /// Ends the last word, unless a separator has.
    #[inline(always)]
    fn close_word(&mut self, set: &ValueSet, matched: &mut impl FnMut(Range<usize>)) {
        if self.gap.is_empty() {
            self.candidates.retain_mut(|Candidate { start, key, lookup }| {
                *lookup = set.look_up(key);
                if lookup.is_value {
                    matched(*start..self.word_end);
                }
                lookup.has_more_words || lookup.has_more_digits
            });
        }
    }

    #[inline(always)]
    fn open_word(&mut self, kind: Kind, start: usize) {
        let is_next_group = (self.kind, kind) == (Kind::Digit, Kind::Digit);
        if self.gap.is_narrow() {
            self.candidates.retain_mut(|Candidate { key, lookup, .. }| match is_next_group {
                true => lookup.has_more_digits,
                false => lookup.has_more_words && key.end_word(WORD_BREAK),
            });
        }
        self.candidates.push(Candidate { start, ..Candidate::default() });
        (self.kind, self.gap) = (kind, Gap::default());
    }

    /// One word follows another with no separator. Between letters, they are also read as one.
    #[inline(never)]
    fn break_word(
        &mut self,
        set: &ValueSet,
        kind: Kind,
        start: usize,
        matched: &mut impl FnMut(Range<usize>),
    ) -> Result<()> {
        let may_join = (self.kind, kind) == (Kind::Letter, Kind::Letter);
        let joined = self.candidates.iter().filter(|it| may_join && set.may_start_with(&it.key));
        let mut joined = Vec::from_iter(joined.cloned());
        self.close_word(set, matched);
        self.open_word(kind, start);
        self.candidates.append(&mut joined);
        require(self.candidates.len() <= MAX_CANDIDATES, Reason::TooLarge)
    }

    /// The start of the oldest match in progress.
    #[inline]
    pub fn open_from(&self) -> Option<usize> {
        self.candidates.iter().map(|it| it.start).chain(self.undecided_tag.map(|at| at + 1)).min()
    }

    pub fn forget_before(&mut self, offset: usize) {
        self.candidates.retain(|it| it.start >= offset);
    }

    /// Whether the two, with the same text since their oldest match in progress, go on alike.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let word = |it: &Self| it.gap.is_empty().then_some((it.kind, it.may_break));
        word(self) == word(other)
            && self.undecided_tag.is_some() == other.undecided_tag.is_some()
            && self
                .candidates
                .iter()
                .map(Candidate::key)
                .eq(other.candidates.iter().map(Candidate::key))
    }
}
