//! What a search asks of a set of values. A list knows each answer. An index may err towards going
//! on, which holds text a little longer and finds nothing more.

use super::index::{Bytes, Index};
use super::key::{Key, LeftOut, WORD_BREAK};
use super::lengths::Lengths;
use super::list::List;

enum Store {
    List(List),
    Index(Index),
}

pub struct ValueSet {
    store: Store,
    lengths: Lengths,
    /// How many distinct values it has.
    pub count: u64,
    pub left_out: LeftOut,
}

/// What is known of a key at the end of a word, or of a group of digits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lookup {
    pub is_value: bool,
    pub has_more_words: bool,
    pub has_more_digits: bool,
}

impl ValueSet {
    pub fn listed(values: &[impl AsRef<str>]) -> Result<Self, String> {
        let (mut lengths, mut left_out) = Default::default();
        let list = List::new(values, &mut lengths, &mut left_out)
            .ok_or("the values take over 4 GiB; make an index of them with `holdback index`")?;
        Ok(Self { count: list.count(), store: Store::List(list), lengths, left_out })
    }

    /// An error names the cause and the way out.
    pub fn open(file: Bytes, key: &[u8]) -> Result<Self, String> {
        let (index, header) = Index::open(file, key)?;
        let (lengths, count, left_out) = (header.lengths, header.values, header.left_out);
        Ok(Self { store: Store::Index(index), lengths, count, left_out })
    }

    /// What tells an index from any other, and shows nothing of its values.
    pub fn digest(&self) -> String {
        let Store::Index(index) = &self.store else { return String::new() };
        data_encoding::HEXLOWER.encode(&index.seal)
    }

    #[inline]
    pub(crate) fn is_unchanged(&self) -> bool {
        if let Store::Index(index) = &self.store { index.is_unchanged() } else { true }
    }

    #[inline(always)]
    pub(crate) fn look_up(&self, key: &Key) -> Lookup {
        let is_number = key.last_word().first().is_some_and(u8::is_ascii_digit);
        let may_grow = is_number && self.lengths.may_grow(key);
        match &self.store {
            Store::Index(index) if self.lengths.may_end(key) => {
                let (is_value, has_more_words) = index.look_up(key.bytes());
                Lookup { is_value, has_more_words, has_more_digits: may_grow }
            }
            Store::Index(_) => Lookup { has_more_digits: may_grow, ..Lookup::default() },
            Store::List(list) if may_grow || self.lengths.may_end(key) => {
                let mut endings = list.endings(key.bytes()).peekable();
                let is_value = endings.next_if(|ending| ending.is_empty()).is_some();
                let next = endings.next().map(|ending| ending[0]);
                let has_more_words = next.is_some_and(|byte| byte <= WORD_BREAK);
                Lookup { is_value, has_more_words, has_more_digits: may_grow && next.is_some() }
            }
            Store::List(_) => Lookup::default(),
        }
    }

    /// Whether a value may start with a key that is inside a word, or ends in a wide gap.
    #[inline(always)]
    pub(crate) fn may_start_with(&self, key: &Key) -> bool {
        let is_in_word = !key.last_word().is_empty();
        if is_in_word && !self.lengths.may_end_or_grow(key) {
            return false;
        }
        match &self.store {
            Store::Index(index) => is_in_word || index.look_up(key.bytes()).1,
            Store::List(list) => list.endings(key.bytes()).next().is_some(),
        }
    }
}
