//! Tests of 64 bytes at once. A bit for each lets a loop visit the few that pass, without a
//! branch for the others.

/// Runs `work` with AVX2 where the processor has it. That reaches only code that is inlined.
#[inline(always)]
pub(crate) fn with_wide_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") {
            // SAFETY: the processor has the instructions.
            return unsafe { wide(work) };
        }
    }
    work()
}

/// The high bit of each byte, the first byte's lowest.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn high_bits(bytes: &[u8; 64]) -> u64 {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
    // SAFETY: every x86-64 processor has SSE2, and the load is of the part's 16 bytes.
    let of = |part: &[u8; 16]| unsafe { _mm_movemask_epi8(_mm_loadu_si128(part.as_ptr().cast())) };
    bytes.as_chunks().0.iter().rfold(0, |bits, part| bits << 16 | of(part) as u64)
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(crate) fn high_bits(bytes: &[u8; 64]) -> u64 {
    const HIGH_BITS: u64 = u64::from_ne_bytes([0x80; 8]);
    /// Multiplying by this gathers the high bits of eight bytes in the top one.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    words.rfold(0, |bits, word| bits << 8 | (word & HIGH_BITS).wrapping_mul(GATHER) >> 56)
}

/// The places of the bits that are set, from the lowest.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(place)
    })
}
