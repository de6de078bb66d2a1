//! One rule's matches at one start, by table.

use super::alphabet::EDGE;
use super::dfa::{DEAD, Dfa};
use super::program::Program;
use super::step::{LONG_GAP, Match, Thread, UNSET};
use super::successor::{Aged, Mode, NO_AGE, Place};
use super::text::{Position, Text};
use super::walk::walk_ascii;

/// A match, by its ages after so many symbols.
pub(super) struct Reached {
    ages: Aged,
    symbols: usize,
}

/// Where a search starts, and when it gives up.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub text: Text<'a>,
    pub place: Place,
    pub start: Position,
    pub max_symbols: usize,
    pub text_ends: bool,
}

impl Attempt<'_> {
    /// Lists the matches, each better or longer than the one before. Returns whether that is all,
    /// which it is not if the text or the allowance ran out first.
    #[inline]
    pub fn run(self, program: &Program, dfa: &mut Dfa, reached: &mut Vec<Reached>) -> bool {
        reached.clear();
        let mut gap = 0;
        let (mut row, mut position, mut symbols) = (dfa.blank(program, self.place), self.start, 0);
        loop {
            // Inside a character the next byte is not ASCII. `DEAD` has no transitions.
            let ahead = self.text.bytes_from(position.offset());
            let taken;
            (row, taken) =
                walk_ascii(dfa.table(), row, &ahead[..ahead.len().min(self.max_symbols - symbols)]);
            (position, symbols) = (position.plus_bytes(taken), symbols + taken);
            if row == DEAD || symbols == self.max_symbols {
                return row == DEAD;
            }
            let at_end = self.text_ends.then_some((EDGE, position));
            let Some((class, next)) = self.text.symbol(&program.alphabet, position).or(at_end)
            else {
                return false;
            };
            let matches;
            (row, matches) = dfa.step(program, row, class);
            (position, symbols) = (next, symbols + 1);
            // Within a long run of invisible characters, each match only repeats the one before.
            let is_invisible = program.alphabet.info(class).invisible;
            gap = if is_invisible && taken == 0 { gap + 1 } else { usize::from(is_invisible) };
            if gap <= usize::from(LONG_GAP) + 1
                || !matches!(self.place.mode, Mode::Anchored { exhaustive: true, .. })
            {
                reached.extend(matches.iter().rev().map(|ages| Reached { ages: *ages, symbols }));
            }
        }
    }

    #[inline]
    pub fn locate(&self, program: &Program, &Reached { ages: found, symbols }: &Reached) -> Match {
        let after = |count: usize| self.text.forward(&program.alphabet, self.start, count);
        let ago = |age: u16| if age == NO_AGE { UNSET } else { after(symbols - usize::from(age)) };
        let value_start =
            if found.value_start == NO_AGE { UNSET } else { after(found.value_start.into()) };
        let thread =
            Thread { state: 0, start: self.start, value_start, value_end: ago(found.value_end) };
        Match { thread, end: ago(found.end) }
    }
}
