//! Which lengths the words of a set have. Most words of a text are turned down by these alone.

use super::key::{Key, WORD_BREAK};

/// A bit for each length in bytes, the last for all that are longer. There is one such word for
/// letters and one for digits, at the start of a key and later in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Lengths(pub [u64; 4]);

impl Lengths {
    pub fn add(&mut self, key: &[u8]) {
        for (number, word) in key.split(|byte| *byte <= WORD_BREAK).enumerate() {
            self.0[Self::place(number == 0, word)] |= 1 << word.len().min(63);
        }
    }

    #[inline]
    fn place(is_first: bool, word: &[u8]) -> usize {
        2 * usize::from(is_first) + usize::from(word.first().is_some_and(u8::is_ascii_digit))
    }

    /// The bits from that of the key's last word on.
    #[inline]
    fn at(&self, key: &Key) -> u64 {
        let word = key.last_word();
        self.0[Self::place(key.has_one_word(), word)] >> word.len().min(63)
    }

    #[inline]
    pub fn may_end(&self, key: &Key) -> bool {
        self.at(key) & 1 != 0
    }

    #[inline]
    pub fn may_grow(&self, key: &Key) -> bool {
        self.at(key) > u64::from(key.last_word().len() < 63)
    }

    #[inline]
    pub fn may_end_or_grow(&self, key: &Key) -> bool {
        self.at(key) != 0
    }
}
