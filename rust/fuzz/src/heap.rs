//! A limit on live memory. libFuzzer's own needs a sanitizer, which stable Rust does not have.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct CappedHeap {
    live_bytes: AtomicUsize,
    max_bytes: usize,
}

impl CappedHeap {
    pub const fn new(max_bytes: usize) -> Self {
        Self { live_bytes: AtomicUsize::new(0), max_bytes }
    }
}

// SAFETY: each call goes to the system allocator as it came, or fails, which aborts the target.
unsafe impl GlobalAlloc for CappedHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.live_bytes.load(Relaxed).saturating_add(layout.size()) > self.max_bytes {
            return std::ptr::null_mut();
        }
        self.live_bytes.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.live_bytes.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}
