//! Walking text through the stream table or the factor table.

use super::automata::{Dfa, Lanes, MIN_BLOCK, Mode, Row, UNKNOWN};
use super::compile::{Class, Program, SYMBOLS};
use super::prefilter::{BLOCK, Prefilter, Workspace};
use super::text::Text;
use crate::bits::with_wide_vectors;
use crate::fold::is_mark;
use crate::reason::Result;

/// Once the prefilter has lost the time of so many bytes against lanes, it is left out for a while.
const MAX_EXCESS_COST: usize = 64 << 10;
const BACK_OFF_BYTES: usize = 256 << 10;

/// Working memory for skipping through bulk text.
#[derive(Default)]
pub(super) struct Skips {
    workspace: Option<Box<Workspace>>,
    lanes: Lanes,
    excess_cost: usize,
    /// How much more text goes by lanes before the prefilter is tried again.
    unfiltered_bytes: usize,
    pub prefiltered_blocks: u64,
}

/// A rule to search exactly. Its oldest thread began `age` symbols before offset `at`.
#[derive(Clone, Copy)]
pub(super) struct Wake {
    pub rule: u32,
    pub age: usize,
    pub at: usize,
}

pub(super) struct Walk<'a, F> {
    pub program: &'a Program,
    pub dfa: &'a mut Dfa,
    pub text: Text<'a>,
    /// The state after the text before `at`.
    pub row: Row,
    pub at: usize,
    pub on_wake: F,
}

impl<F: FnMut(Wake) -> Result<()>> Walk<'_, F> {
    /// Walks to the end of the text.
    #[inline]
    pub fn run(&mut self) -> Result<()> {
        loop {
            let (row, taken) = self.dfa.walk_ascii(self.row, self.text.bytes_from(self.at));
            (self.row, self.at) = (row, self.at + taken);
            if self.at == self.text.end() {
                return Ok(());
            }
            self.step_char()?;
        }
    }

    /// The same for factors in bulk text: by prefilter, or in lanes where that stops too often.
    pub fn run_in_bulk(&mut self, prefilter: &Prefilter, skips: &mut Skips) -> Result<()> {
        while self.text.end() - self.at >= MIN_BLOCK {
            let text = self.text.from(self.at);
            if skips.unfiltered_bytes > 0 {
                let start = self.at;
                self.run_in_lanes(&mut skips.lanes)?;
                skips.unfiltered_bytes = skips.unfiltered_bytes.saturating_sub(self.at - start);
                continue;
            }
            let length = text.floor_char_boundary(BLOCK);
            let Skips { workspace, excess_cost, .. } = skips;
            match prefilter.stops(self.program, text, length, workspace, excess_cost) {
                Some(stops) => {
                    skips.prefiltered_blocks += 1;
                    self.run_from_stops(stops, length)?;
                }
                None => self.run_in_lanes(&mut skips.lanes)?,
            }
            if skips.excess_cost > MAX_EXCESS_COST {
                (skips.excess_cost, skips.unfiltered_bytes) = (MAX_EXCESS_COST, BACK_OFF_BYTES);
            }
        }
        self.run()
    }

    /// Walks from each of the prefilter's stops in the next `length` bytes until no thread is left.
    fn run_from_stops(&mut self, stops: &[u16], length: usize) -> Result<()> {
        let (start, end, mode) = (self.at, self.at + length, self.dfa.mode(self.row));
        debug_assert!(stops.is_sorted() && stops.iter().all(|stop| usize::from(*stop) < length));
        // The prefilter says nothing of a block's first position.
        let offsets = [0].into_iter().chain(stops.iter().copied().map(usize::from)).chain([length]);
        for stop in offsets.map(|offset| start + offset) {
            if stop < self.at {
                continue;
            }
            if stop > self.at {
                self.skip_to(mode, stop);
            }
            while self.at < end && (self.at <= stop || self.dfa.ages(self.row).oldest > 0) {
                self.step_char()?;
            }
        }
        Ok(())
    }

    /// Goes on to `stop`; or to the ASCII before it, if an odd character or a mark may lie just ahead.
    #[inline]
    fn skip_to(&mut self, mode: Mode, stop: usize) {
        let ahead = self.text.bytes_from(stop);
        let mut at = stop;
        let has_marks = self.program.alphabet.has_marks;
        let is_odd = |byte: &u8| !byte.is_ascii() | (has_marks & is_mark(*byte));
        let has_odd = |next: &[u8]| next.iter().fold(false, |any, byte| any | is_odd(byte));
        if ahead.first_chunk::<SYMBOLS>().map_or_else(|| has_odd(ahead), |next| has_odd(next)) {
            let behind = self.text.slice(self.at..stop).bytes().rev().take(SYMBOLS - 1);
            at -= behind.take_while(u8::is_ascii).count();
        }
        (self.row, self.at) = (self.dfa.blank(self.program, mode, self.text, at), at);
    }

    fn run_in_lanes(&mut self, lanes: &mut Lanes) -> Result<()> {
        with_wide_vectors(
            #[inline(always)]
            || self.follow_lanes(lanes),
        )
    }

    #[inline(always)]
    fn follow_lanes(&mut self, lanes: &mut Lanes) -> Result<()> {
        let (start, generation) = (self.at, self.dfa.generation);
        let text = self.text.from(start);
        // Any state will do as a guess, since a state forgets all but the last few characters.
        let length = lanes.speculate(self.dfa, &self.program.alphabet, self.row, text);
        while self.at - start < length {
            self.step_char()?;
            if let Some((reached, row)) =
                lanes.skip(self.at - start, self.row).filter(|_| generation == self.dfa.generation)
            {
                (self.at, self.row) = (start + text.ceil_char_boundary(reached), row);
            }
        }
        Ok(())
    }

    /// Takes one character, whatever it is and whatever it wakes.
    #[inline(always)]
    pub fn step_char(&mut self) -> Result<()> {
        let Some(c) = self.text.from(self.at).chars().next() else { return Ok(()) };
        self.at += c.len_utf8();
        match self.dfa.next(self.row, self.program.alphabet.column(c)) {
            UNKNOWN => self.step_slowly(c),
            next => {
                self.row = next;
                Ok(())
            }
        }
    }

    #[inline(never)]
    fn step_slowly(&mut self, c: char) -> Result<()> {
        let symbols = || self.program.alphabet.symbols(c);
        let mut with_rest = symbols().zip((0..symbols().count()).rev());
        with_rest.try_for_each(|(class, rest)| self.step_symbol(class, rest))
    }

    /// Takes one symbol, which lies `rest` symbols before `at`. `EDGE` is the end of the text.
    #[inline]
    pub fn step_symbol(&mut self, class: Class, rest: usize) -> Result<()> {
        let (row, woken) = self.dfa.step(self.program, self.row, class);
        self.row = row;
        woken.iter().try_for_each(|it| {
            (self.on_wake)(Wake { rule: it.rule, age: usize::from(it.start) + rest, at: self.at })
        })
    }
}
