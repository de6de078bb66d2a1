//! The parts of a channel, such as content blocks, remembered by length and digest so that an echo
//! of one is recognised without keeping its text.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use regex_automata::util::lazy::Lazy;
use rustc_hash::FxHashMap;

use super::claims::Key;
use crate::reason::{Reason, Result, require};
use crate::release::ChannelId;

pub(super) type PartId = usize;

const MAX_PARTS: usize = 4096;
const PRIME: u64 = (1 << 61) - 1;

/// Secret, so that nobody can write two texts with one digest.
static BASE: Lazy<u64> = Lazy::new(|| RandomState::new().hash_one(0u8) % PRIME);

/// Extends a polynomial hash; the result does not depend on how the text was cut.
#[inline]
pub(super) fn digest(so_far: u64, bytes: &[u8]) -> u64 {
    let base = u128::from(*BASE);
    bytes.iter().fold(so_far, |digest, byte| {
        let product = u128::from(digest) * base;
        let sum = (product as u64 & PRIME) + (product >> 61) as u64 + u64::from(*byte) + 1;
        (sum & PRIME) + (sum >> 61)
    })
}

pub(super) struct Part {
    pub channel: ChannelId,
    pub choice: u32,
    /// The name of the channel's field, which the channels of several tool calls share.
    pub field: Key,
    pub range: Range<usize>,
    pub digest: u64,
    /// False if its text first came in an echo.
    pub has_deltas: bool,
    /// The channel that the part repeats, or should have, if it cannot be edited to match.
    pub differs_from: Option<ChannelId>,
}

impl Part {
    pub fn new(channel: ChannelId, choice: u32, field: Key, start: usize) -> Self {
        let range = start..start;
        Self { channel, choice, field, range, digest: 0, has_deltas: true, differs_from: None }
    }
}

#[derive(Default)]
pub(super) struct Parts {
    pub all: Vec<Part>,
    ids: FxHashMap<(ChannelId, Key), PartId>,
}

impl Parts {
    pub fn get(&self, channel: ChannelId, key: Key) -> Option<&Part> {
        self.ids.get(&(channel, key)).map(|id| &self.all[*id])
    }

    pub fn add(&mut self, part: Part) -> Result<()> {
        require(self.all.len() < MAX_PARTS, Reason::TooLarge)?;
        self.all.push(part);
        Ok(())
    }

    /// The part that `new`, an empty part at the end of its channel, starts or continues.
    pub fn continued(&mut self, key: Key, new: Part) -> Result<PartId> {
        let end = new.range.end;
        let id = *self.ids.entry((new.channel, key)).or_insert(self.all.len());
        if id == self.all.len() {
            self.add(new)?;
        }
        // A client joins interleaved parts in another order than the one that was inspected.
        require(self.all[id].range.end == end, Reason::InvalidEvent).map(|()| id)
    }
}
