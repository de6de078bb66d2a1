//! What a gate's responses may take together: stream slots and bytes.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::reason::{Reason, Result, require};

/// The sums of all open accounts. Only an `Account` changes them, from any thread.
#[derive(Default)]
pub struct Budget {
    streams: AtomicUsize,
    bytes: AtomicUsize,
}

impl Budget {
    pub fn open_streams(&self) -> usize {
        self.streams.load(Relaxed)
    }

    pub fn buffered_bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}

/// Moves a holder's `share` of `total` to `wanted`. Only growth can fail, by passing `ceiling`.
#[inline]
fn resize(total: &AtomicUsize, share: &mut usize, wanted: usize, ceiling: usize) -> Result<()> {
    if wanted != *share {
        let resized = |total: usize| {
            debug_assert!(*share <= total, "a share is part of the total");
            let total = (total - *share).saturating_add(wanted);
            (wanted < *share || total <= ceiling).then_some(total)
        };
        total.fetch_update(Relaxed, Relaxed, resized).map_err(|_| Reason::Overloaded)?;
        *share = wanted;
    }
    Ok(())
}

/// An account's own limits, since gates that share a budget may differ. Exactly at one passes.
#[derive(Clone, Copy)]
pub struct Quota {
    pub max_streams: usize,
    pub max_buffered_bytes: usize,
    pub max_held_bytes: usize,
}

/// One holder's share of a budget. A refusal changes nothing, and dropping it returns the share.
pub struct Account {
    budget: Arc<Budget>,
    pub(crate) quota: Quota,
    slots: usize,
    bytes: usize,
}

impl Account {
    pub fn new(budget: Arc<Budget>, quota: Quota) -> Self {
        Self { budget, quota, slots: 0, bytes: 0 }
    }

    /// Takes a stream's slot.
    pub fn admit(&mut self) -> Result<()> {
        debug_assert_eq!(self.slots, 0, "an account is admitted once");
        resize(&self.budget.streams, &mut self.slots, 1, self.quota.max_streams)
    }

    pub fn add(&mut self, bytes: usize) -> Result<()> {
        let wanted = self.bytes.saturating_add(bytes);
        require(wanted <= self.quota.max_held_bytes, Reason::TooLarge)?;
        self.hold(wanted, self.quota.max_buffered_bytes)
    }

    pub fn remove(&mut self, bytes: usize) {
        debug_assert!(bytes <= self.bytes, "only what was added is removed");
        let shrunk = self.hold(self.bytes.saturating_sub(bytes), 0);
        debug_assert!(shrunk.is_ok());
    }

    /// Returns the slot and the bytes.
    pub fn clear(&mut self) {
        self.remove(self.bytes);
        self.return_slot();
    }

    pub(crate) fn return_slot(&mut self) {
        let shrunk = resize(&self.budget.streams, &mut self.slots, 0, 0);
        debug_assert!(shrunk.is_ok());
    }

    #[inline]
    pub(crate) fn hold(&mut self, bytes: usize, ceiling: usize) -> Result<()> {
        resize(&self.budget.bytes, &mut self.bytes, bytes, ceiling)
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.clear();
    }
}
