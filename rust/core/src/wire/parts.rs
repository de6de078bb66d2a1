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

/// The first powers of a base. It is secret, so that nobody can write two texts with one digest.
static POWERS: Lazy<[u64; 9]> = Lazy::new(|| {
    let (base, mut power) = (RandomState::new().hash_one(0u8) % PRIME, 1);
    [(); _].map(|()| {
        let next = reduce(u128::from(power) * u128::from(base));
        std::mem::replace(&mut power, next)
    })
});

#[inline]
fn reduce(number: u128) -> u64 {
    let sum = (number as u64 & PRIME) + (number >> 61) as u64;
    let sum = (sum & PRIME) + (sum >> 61);
    if sum >= PRIME { sum - PRIME } else { sum }
}

/// Extends a polynomial hash; the result does not depend on how the text was cut.
#[inline]
pub(super) fn digest(so_far: u64, bytes: &[u8]) -> u64 {
    let powers = &*POWERS;
    // The products of one block do not wait for each other.
    let add_block = |digest: u64, block: &[u8]| {
        let terms = block.iter().rev().zip(powers);
        let terms = terms.map(|(byte, power)| (u128::from(*byte) + 1) * u128::from(*power));
        reduce(u128::from(digest) * u128::from(powers[block.len()]) + terms.sum::<u128>())
    };
    let (blocks, tail) = bytes.as_chunks::<8>();
    add_block(blocks.iter().fold(so_far, |digest, block| add_block(digest, block)), tail)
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
