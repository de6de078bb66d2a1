//! An index's Bloom filter. One word of it answers both questions about a hash, in one read.

/// With four bits set for each entry, the filter then errs on about one hash in 200.
pub(super) const ENTRIES_PER_WORD: usize = 4;

#[inline]
pub(super) fn word_of(hash: u64, words: usize) -> usize {
    ((u128::from(hash) * words as u128) >> 64) as usize
}

#[inline]
fn bits(hash: u64) -> u64 {
    (0..4).fold(0, |bits, number| bits | 1 << (hash >> (6 * number) & 63))
}

/// The bits that say that the hash is a value's.
#[inline]
pub(super) fn value_bits(hash: u64) -> u64 {
    bits(hash)
}

/// Those that say that it is of the first words of a value.
#[inline]
pub(super) fn prefix_bits(hash: u64) -> u64 {
    bits(hash).rotate_left(32)
}
