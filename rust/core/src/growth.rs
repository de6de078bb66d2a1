//! Keeping what waiting text takes of the heap close to what the budget counts.

const LARGE_BYTES: usize = 1 << 20;
/// What an allocator adds to each block, about.
pub(crate) const BLOCK_BYTES: usize = 16;

/// What a vector takes of the heap.
pub(crate) fn allocated<T>(items: &Vec<T>) -> usize {
    if items.capacity() == 0 { 0 } else { items.capacity() * size_of::<T>() + BLOCK_BYTES }
}

/// Moves the items to a block of their own size. Shrinking in place leaves gaps that nothing fills.
pub(crate) fn compact<T>(items: &mut Vec<T>) {
    if items.capacity() > items.len() {
        let mut roomy = std::mem::replace(items, Vec::with_capacity(items.len()));
        items.append(&mut roomy);
    }
}

/// What to `reserve_exact` before adding `more` bytes; 0 where doubling will do. Doubling a large
/// buffer would reserve twice its size.
#[inline]
pub(crate) fn reservation(length: usize, capacity: usize, more: usize) -> usize {
    if length >= LARGE_BYTES && length + more > capacity { more.max(length / 8) } else { 0 }
}
