//! Walking text through the stream table or the scout table.

use super::alphabet::COLUMNS;
use super::dfa::{Dfa, Row, UNKNOWN};
use super::lanes::{Lanes, MIN_BLOCK};
use super::program::Program;
use super::sieve::{BLOCK, SYMBOLS, Stops};
use super::successor::{Mode, Place};
use super::text::{Position, Text};
use crate::reason::Result;

/// Working memory for bulk text.
#[derive(Default)]
pub(super) struct Bulk {
    stops: Stops,
    lanes: Lanes,
}

/// A rule to search exactly. Its oldest thread began `age` symbols before offset `at`.
#[derive(Clone, Copy)]
pub(super) struct Wake {
    pub rule: u32,
    pub age: usize,
    pub at: usize,
}

pub(super) struct Walk<'a> {
    pub program: &'a Program,
    pub dfa: &'a mut Dfa,
    pub text: Text<'a>,
    /// The state after the text before `at`.
    pub row: Row,
    pub at: usize,
}

impl<'a> Walk<'a> {
    /// Starts at `at` with no thread.
    pub fn new(
        program: &'a Program,
        dfa: &'a mut Dfa,
        mode: Mode,
        text: Text<'a>,
        at: usize,
    ) -> Self {
        let row = dfa.blank(
            program,
            Place { mode, context: text.context(&program.alphabet, Position::at(at)) },
        );
        Self { program, dfa, text, row, at }
    }

    /// Walks to the end of the text.
    #[inline]
    pub fn run(&mut self, on_wake: &mut impl FnMut(Wake) -> Result<()>) -> Result<()> {
        loop {
            let (row, taken) =
                walk_ascii(self.dfa.table(), self.row, self.text.bytes_from(self.at));
            (self.row, self.at) = (row, self.at + taken);
            if self.at == self.text.end() {
                return Ok(());
            }
            self.step_char(on_wake)?;
        }
    }

    /// The same for scouts, faster on bulk text: by sieve, or in lanes where that stops too often.
    pub fn run_in_bulk(
        &mut self,
        Bulk { stops, lanes }: &mut Bulk,
        on_wake: &mut impl FnMut(Wake) -> Result<()>,
    ) -> Result<()> {
        while self.text.end() - self.at >= MIN_BLOCK {
            let text = self.text.from(self.at);
            let length = text.floor_char_boundary(BLOCK);
            match self.program.sieve().and_then(|it| it.sift(self.program, text, length, stops)) {
                Some(stops) => self.run_from_stops(stops, length, on_wake)?,
                None => self.run_in_lanes(lanes, on_wake)?,
            }
        }
        self.run(on_wake)
    }

    /// Walks from each of the sieve's stops in the next `length` bytes until no thread is left.
    fn run_from_stops(
        &mut self,
        stops: &[u16],
        length: usize,
        on_wake: &mut impl FnMut(Wake) -> Result<()>,
    ) -> Result<()> {
        let (start, end, mode) = (self.at, self.at + length, self.dfa.mode(self.row));
        // The sieve says nothing of a block's first position.
        let offsets = [0].into_iter().chain(stops.iter().copied().map(usize::from)).chain([length]);
        for stop in offsets.map(|offset| start + offset) {
            if stop < self.at {
                continue;
            }
            if stop > self.at {
                self.skip_to(mode, stop);
            }
            while self.at < end && (self.at <= stop || self.dfa.ages(self.row).oldest > 0) {
                self.step_char(on_wake)?;
            }
        }
        Ok(())
    }

    /// Goes on to `stop`; or to the ASCII before it, if an odd character may lie just ahead.
    #[inline]
    fn skip_to(&mut self, mode: Mode, stop: usize) {
        let ahead = self.text.bytes_from(stop);
        let mut at = stop;
        if !ahead.first_chunk::<SYMBOLS>().map_or_else(|| ahead.is_ascii(), |next| next.is_ascii())
        {
            let behind = self.text.slice(self.at..stop).bytes().rev().take(SYMBOLS - 1);
            at -= behind.take_while(u8::is_ascii).count();
        }
        let context = self.text.context(&self.program.alphabet, Position::at(at));
        (self.row, self.at) = (self.dfa.blank(self.program, Place { mode, context }), at);
    }

    fn run_in_lanes(
        &mut self,
        lanes: &mut Lanes,
        on_wake: &mut impl FnMut(Wake) -> Result<()>,
    ) -> Result<()> {
        let (start, generation) = (self.at, self.dfa.generation);
        let text = self.text.from(start);
        // Any state will do as a guess, since a state forgets all but the last few characters.
        let length = lanes.speculate(self.dfa, &self.program.alphabet, self.row, text);
        while self.at - start < length {
            self.step_char(on_wake)?;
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
    fn step_char(&mut self, on_wake: &mut impl FnMut(Wake) -> Result<()>) -> Result<()> {
        let Some(c) = self.text.from(self.at).chars().next() else { return Ok(()) };
        self.at += c.len_utf8();
        match self.dfa.next(self.row, self.program.alphabet.column(c)) {
            UNKNOWN => self.step_slowly(c, on_wake),
            next => {
                self.row = next;
                Ok(())
            }
        }
    }

    #[inline(never)]
    fn step_slowly(&mut self, c: char, on_wake: &mut impl FnMut(Wake) -> Result<()>) -> Result<()> {
        let mut symbols_left = self.program.alphabet.symbols(c).count();
        for class in self.program.alphabet.symbols(c) {
            let (row, woken) = self.dfa.step(self.program, self.row, class);
            (self.row, symbols_left) = (row, symbols_left - 1);
            for rule in woken {
                on_wake(Wake {
                    rule: rule.rule,
                    age: usize::from(rule.start) + symbols_left,
                    at: self.at,
                })?;
            }
        }
        Ok(())
    }
}

/// Follows known transitions over ASCII. Returns the state reached and the bytes taken.
#[inline]
pub(super) fn walk_ascii(table: &[Row], mut row: Row, bytes: &[u8]) -> (Row, usize) {
    for (taken, byte) in bytes.iter().enumerate() {
        match table.get(row as usize * COLUMNS + *byte as usize) {
            Some(&next) if next != UNKNOWN && byte.is_ascii() => row = next,
            _ => return (row, taken),
        }
    }
    (row, bytes.len())
}
