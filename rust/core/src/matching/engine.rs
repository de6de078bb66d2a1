//! A program, and the caches that its streams share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::confirm::Memory;
use super::dfa::Dfa;
use super::program::Program;
use super::walk::Bulk;

/// Streams share the first cache. The others exist only for threads that find it busy.
const CACHES: usize = 8;

pub(super) struct Cache {
    pub stream: Dfa,
    pub scouts: Dfa,
    pub bulk: Bulk,
    pub exact: Memory,
}

pub(crate) struct Engine {
    pub program: Program,
    caches: Vec<Mutex<Cache>>,
}

impl Engine {
    pub fn new(program: Program, cache_bytes: usize) -> Self {
        let new_cache = || Cache {
            stream: Dfa::new(cache_bytes / 8 * 5),
            scouts: Dfa::new(cache_bytes / 8 * 2),
            exact: Memory::new(cache_bytes / 8),
            bulk: Bulk::default(),
        };
        Self { program, caches: (0..CACHES).map(|_| Mutex::new(new_cache())).collect() }
    }

    #[inline]
    pub(super) fn cache(&self) -> MutexGuard<'_, Cache> {
        let free = self.caches.iter().find_map(|cache| cache.try_lock().ok());
        free.unwrap_or_else(|| self.caches[0].lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The bytes in the largest cache, and how often caches have rolled over.
    pub fn cache_usage(&self) -> (usize, u64) {
        self.caches.iter().fold((0, 0), |(largest, rollovers), cache| {
            let Cache { stream, scouts, exact: Memory { anchored, .. }, .. } =
                &*cache.lock().unwrap_or_else(PoisonError::into_inner);
            (
                largest.max(stream.bytes + scouts.bytes + anchored.bytes),
                rollovers + stream.rollovers + scouts.rollovers + anchored.rollovers,
            )
        })
    }
}
