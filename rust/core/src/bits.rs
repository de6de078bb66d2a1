//! A bit for each of 64 bytes, to visit the few that pass a test without a branch for the others.

/// The high bit of each byte, the first byte's lowest.
#[inline(always)]
pub(crate) fn high_bits(bytes: &[u8; 64]) -> u64 {
    const HIGH_BITS: u64 = u64::from_ne_bytes([0x80; 8]);
    /// Multiplying by this gathers the high bits of eight bytes in the top one.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    words.rfold(0, |bits, word| bits << 8 | (word & HIGH_BITS).wrapping_mul(GATHER) >> 56)
}

/// Their places, from the lowest.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(place)
    })
}
