//! The ASCII bytes that one rule does not tell apart. Most rules need a dozen columns, so that
//! their tables stay in the processor's cache.

use rustc_hash::FxHashSet;

use super::alphabet::{Alphabet, ascii_bytes};
use super::nfa::{Nfa, State};

pub struct Columns {
    /// By byte. Column 0, which is never filled, stands for all beyond ASCII.
    of_byte: [u8; 256],
    pub count: usize,
}

impl Columns {
    /// `states` are the rule's own.
    pub fn new(states: &[State], nfa: &Nfa, alphabet: &Alphabet) -> Self {
        let (mut sets, mut has_terms) = (FxHashSet::default(), false);
        for state in states {
            match *state {
                State::Char { set, .. } => sets.extend([set]),
                State::Look { look, .. } => sets.extend(nfa.looks[look as usize].sets()),
                _ => has_terms |= matches!(state, State::Term { .. }),
            }
        }
        let distinct = (0..0x80u8).map(|byte| alphabet.info(alphabet.class(byte.into())));
        let distinct = distinct.filter(|it| has_terms && it.term_char.is_some());
        let masks = sets.into_iter().map(|set| alphabet.ascii_members(set));
        let mut groups = vec![u128::MAX];
        for mask in masks.chain(distinct.map(|info| info.ascii)) {
            let halves = groups.iter().flat_map(|group| [group & mask, group & !mask]);
            groups = halves.filter(|half| *half != 0).collect();
        }
        let mut of_byte = [0; _];
        for (column, group) in (1..).zip(&groups) {
            ascii_bytes(*group).for_each(|byte| of_byte[usize::from(byte)] = column);
        }
        Self { of_byte, count: 1 + groups.len() }
    }

    #[inline]
    pub fn of(&self, byte: u8) -> usize {
        self.of_byte[usize::from(byte)].into()
    }
}

impl Default for Columns {
    fn default() -> Self {
        Self { of_byte: [0; _], count: 1 }
    }
}
