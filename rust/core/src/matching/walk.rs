//! Walking text through the stream table or the scout table.

use super::alphabet::COLUMNS;
use super::dfa::{Dfa, Row, UNKNOWN};
use super::lanes::{Lanes, MIN_BLOCK};
use super::program::Program;
use super::successor::{Mode, Place};
use super::text::{Position, Text};
use crate::reason::Result;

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

    /// The same, faster on bulk text.
    pub fn run_in_lanes(
        &mut self,
        lanes: &mut Lanes,
        on_wake: &mut impl FnMut(Wake) -> Result<()>,
    ) -> Result<()> {
        while self.text.end() - self.at >= MIN_BLOCK {
            self.run_block(lanes, on_wake)?;
        }
        self.run(on_wake)
    }

    fn run_block(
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
    #[inline]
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
