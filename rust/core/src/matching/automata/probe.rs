//! One rule's matches at one start, by table.

use super::anchored::{AnchoredDfa, Entry};
use super::determinize::{Aged, Goal, NO_AGE};
use super::step::{Match, Thread, UNSET};
use crate::matching::compile::{Context, EDGE, LONG_GAP, Program};
use crate::matching::text::{Position, Text};

/// A match, by its ages after so many symbols.
pub struct Reached {
    ages: Aged,
    symbols: usize,
}

impl Reached {
    /// As a search's first match: whether none can end earlier, not even one that it cut off.
    pub fn ends_before_last_symbol(&self) -> bool {
        self.ages.end > 0
    }
}

/// Where a search starts, and when it gives up.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub text: Text<'a>,
    pub rule: u32,
    pub goal: Goal,
    pub context: Context,
    pub start: Position,
    pub max_symbols: usize,
    pub text_ends: bool,
}

impl Probe<'_> {
    /// Lists the matches, each better or longer than the one before. Returns the offset that it
    /// has come to, or nothing if the text or the allowance ran out before the list was complete.
    #[inline(always)]
    pub fn run(
        self,
        program: &Program,
        table: &mut AnchoredDfa,
        reached: &mut Vec<Reached>,
    ) -> Option<usize> {
        reached.clear();
        let columns = &program.rules[self.rule as usize].columns;
        let mut entry = table.start(program, self.rule, self.goal, self.context);
        let (mut position, mut symbols, mut gap) = (self.start, 0, 0);
        loop {
            // Inside a character the next byte is not ASCII, and so has no known transition.
            let ahead = self.text.bytes_from(position.offset());
            let ahead = &ahead[..ahead.len().min(self.max_symbols - symbols)];
            let mut taken = 0;
            for byte in ahead {
                let next = table.next(entry, columns.of(*byte));
                if !next.is_plain() {
                    if !next.is_known() {
                        break;
                    }
                    note(table, next, symbols + taken + 1, reached);
                    if next.is_final() {
                        return Some(position.offset() + taken);
                    }
                }
                (entry, taken) = (next, taken + 1);
            }
            (position, symbols) = (position.plus_bytes(taken), symbols + taken);
            let at_end = self.text_ends.then_some((EDGE, position));
            let symbol = self.text.symbol(&program.alphabet, position).or(at_end);
            let (class, next) = symbol.filter(|_| symbols < self.max_symbols)?;
            entry = table.step(program, self.rule, entry, class);
            (position, symbols) = (next, symbols + 1);
            // Within a long run of invisible characters, each match only repeats the one before.
            let is_invisible = program.alphabet.info(class).invisible;
            gap = if is_invisible && taken == 0 { gap + 1 } else { usize::from(is_invisible) };
            if gap <= usize::from(LONG_GAP) + 1 || self.goal != Goal::All {
                note(table, entry, symbols, reached);
            }
            if entry.is_final() {
                return Some(position.offset());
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

#[inline]
fn note(table: &AnchoredDfa, entry: Entry, symbols: usize, reached: &mut Vec<Reached>) {
    if entry.has_matches() {
        reached.extend(table.matches(entry).iter().rev().map(|&ages| Reached { ages, symbols }));
    }
}
