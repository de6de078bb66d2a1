//! How buffers of held text grow. Doubling a large one would reserve twice what the budget counts.

const LARGE_BYTES: usize = 1 << 20;

/// What to `reserve_exact` before adding `more` bytes; 0 where doubling will do.
#[inline]
pub(crate) fn reservation(length: usize, capacity: usize, more: usize) -> usize {
    if length >= LARGE_BYTES && length + more > capacity { more.max(length / 8) } else { 0 }
}
