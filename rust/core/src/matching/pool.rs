//! A pool that never waits.
//!
//! A value leaves its slot while it is in use, so no lock is held for longer than a glance, and a
//! lock is only ever tried. A thread that finds no value, such as the child of a fork whose other
//! threads had them all, makes one. The pool of `regex-automata` would keep a value for each
//! thread, without limit, and take back one that a panic has left half changed.

use try_lock::{Locked, TryLock};

/// The most values that are kept while none is in use.
const SLOTS: usize = 8;

/// All threads try the first slot first, so that one value is the warm one wherever a stream runs.
pub(super) struct Pool<T>([TryLock<Option<Box<T>>>; SLOTS]);

impl<T> Pool<T> {
    pub fn new() -> Self {
        Self([const { TryLock::new(None) }; SLOTS])
    }

    /// Lends a value, a `new` one if none is idle. If `work` panics, the value is dropped.
    #[inline]
    pub fn lend<R>(&self, new: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let idle = self.idle().next().and_then(|mut slot| slot.take());
        let mut value = idle.unwrap_or_else(|| Box::new(new()));
        let result = work(&mut value);
        if let Some(mut slot) = self.slots().find(|slot| slot.is_none()) {
            *slot = Some(value);
        }
        result
    }

    /// The idle values where they are, for a glance at half the cost of lending.
    #[inline(always)]
    pub fn idle(&self) -> impl Iterator<Item = Locked<'_, Option<Box<T>>>> {
        self.slots().filter(|slot| slot.is_some())
    }

    #[inline]
    fn slots(&self) -> impl Iterator<Item = Locked<'_, Option<Box<T>>>> {
        self.0.iter().filter_map(TryLock::try_lock)
    }
}
