//! A program, and the caches that its streams share.

use super::automata::Dfa;
use super::compile::Program;
use super::confirm::Memory;
use super::pool::Pool;
use super::prefilter::{Kernel, Prefilter};
use super::walk::Skips;

/// All that a search changes. What is in it decides speed, never a result.
pub(super) struct Cache {
    pub stream: Dfa,
    pub bulk: Bulk,
    pub exact: Memory,
}

pub(super) struct Bulk {
    pub factors: Dfa,
    pub skips: Skips,
}

/// Of the caches that are not in use.
#[derive(Default)]
pub struct Usage {
    pub largest_bytes: usize,
    pub rollovers: u64,
    /// The blocks of text that the prefilter has spared a full walk.
    pub prefiltered_blocks: u64,
}

pub(crate) struct Engine {
    pub program: Program,
    pub(super) prefilter: Prefilter,
    pub(super) caches: Pool<Cache>,
    cache_bytes: usize,
}

impl Engine {
    pub fn new(program: Program, cache_bytes: usize) -> Self {
        let prefilter = Prefilter::new(Kernel::available()[0]);
        Self { program, prefilter, caches: Pool::new(), cache_bytes }
    }

    /// Builds what the first texts would otherwise wait for.
    pub fn prepare(&self) {
        self.prefilter.prepare(&self.program);
        self.program.rules.iter().for_each(|rule| rule.role.filter.prepare());
    }

    pub fn cache_bytes(&self) -> usize {
        self.cache_bytes
    }

    pub fn set_kernel(&mut self, kernel: Kernel) {
        self.prefilter = Prefilter::new(kernel);
    }

    #[inline]
    pub(super) fn with_cache<R>(&self, work: impl FnOnce(&mut Cache) -> R) -> R {
        let new = || Cache {
            stream: Dfa::new(self.cache_bytes / 8 * 5),
            bulk: Bulk { factors: Dfa::new(self.cache_bytes / 8 * 2), skips: Skips::default() },
            exact: Memory::new(self.cache_bytes / 8),
        };
        self.caches.lend(new, work)
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for slot in self.caches.idle() {
            let Some(Cache { stream, bulk: Bulk { factors, skips }, exact }) = slot.as_deref()
            else {
                continue;
            };
            let tables = [stream, factors, &exact.relaxed];
            let bytes = tables.iter().map(|it| it.bytes).sum::<usize>() + exact.anchored.bytes;
            usage.largest_bytes = usage.largest_bytes.max(bytes);
            usage.rollovers +=
                tables.iter().map(|it| it.rollovers).sum::<u64>() + exact.anchored.rollovers;
            usage.prefiltered_blocks += skips.prefiltered_blocks;
        }
        usage
    }
}
