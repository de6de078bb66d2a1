//! What assertions see of the text behind them.

use super::alphabet::{Alphabet, Class, EDGE};
use super::expr::{Look, Neighbour};

/// After this many invisible characters in a row every assertion holds, so that the context of a
/// position is always within a few characters of it.
pub const LONG_GAP: u8 = 4;

/// What lies behind a position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// The last visible symbol.
    pub last: Class,
    /// The invisible characters since.
    pub gap: u8,
    /// Whether Markdown's marks may be invisible too. The factor table reads them so, and thereby
    /// wakes a rule wherever their stand-ins would.
    pub is_loose: bool,
}

impl Context {
    #[inline]
    pub fn after(self, alphabet: &Alphabet, class: Class) -> Self {
        let info = alphabet.info(class);
        match (info.invisible, self.gap + 1) {
            // Whatever holds after the mark, or without it, holds after a long gap.
            _ if self.is_loose && info.is_mark => Self { last: EDGE, gap: LONG_GAP, ..self },
            (false, _) => Self { last: info.seen_from_ahead, gap: 0, ..self },
            (true, LONG_GAP..) => Self { last: EDGE, gap: LONG_GAP, ..self },
            (true, gap) => Self { gap, ..self },
        }
    }

    /// Whether a thread may pass over a symbol of this class.
    #[inline]
    pub fn may_skip(self, alphabet: &Alphabet, class: Class) -> bool {
        let info = alphabet.info(class);
        info.invisible || self.is_loose && info.is_mark
    }

    /// The ASCII bytes after which this is the context.
    #[inline]
    pub fn ascii_alike(self, alphabet: &Alphabet) -> u128 {
        if self.gap == 0 { alphabet.info(self.last).ascii_alike_from_ahead } else { 0 }
    }

    /// Whether an assertion holds between this and the `next` symbol.
    #[inline]
    pub fn satisfies(self, alphabet: &Alphabet, look: Look, next: Class) -> bool {
        let has = |set, class| alphabet.contains(set, class);
        let accepts = |test: Neighbour, class| {
            (if class == EDGE { test.edge } else { has(test.set, class) }) != test.negated
        };
        let after = |last| match look {
            Look::Behind(test) => accepts(test, last),
            Look::Ahead(test) => accepts(test, next),
            Look::NotBoundary { word } => has(word, last) == has(word, next),
            Look::Boundary { word, unspaced } => {
                has(word, last) != has(word, next) || has(unspaced, last) || has(unspaced, next)
            }
            Look::OutsideWord { word, unspaced } => {
                !has(word, last) || !has(word, next) || has(unspaced, last) || has(unspaced, next)
            }
        };
        after(self.last)
            || self.gap > 0 && (self.gap == LONG_GAP || after(alphabet.zero_width_space))
    }
}
