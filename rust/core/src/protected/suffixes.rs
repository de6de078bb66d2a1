//! A suffix array that reads backwards: it finds the longest end of a query that occurs in a text.

use std::cmp::Ordering;

/// A radix sort, whose time is linear, orders by so many bytes.
const RADIX_BYTES: usize = 8;
/// Fewer offsets than these that are still alike stay in no order, and a search tries each.
const MAX_SCANNED: usize = 96;
const BATCH: usize = 256;
/// No query has this byte. The text starts with enough of them to read a whole radix key anywhere.
pub(super) const PADDING: [u8; RADIX_BYTES] = [0; _];

pub(super) struct Suffixes {
    text: Vec<u8>,
    /// Every offset, in the order of the bytes before it, the nearest first.
    order: Vec<u32>,
    pairs: Pairs,
    /// Where in `order` the offsets after each pair start.
    starts: Vec<u32>,
}

/// Numbers the pairs of those bytes that occur, in order.
struct Pairs {
    ranks: [u8; 256],
    bytes: usize,
}

impl Pairs {
    fn new(text: &[u8]) -> Self {
        let (mut ranks, mut bytes) = ([0; 256], 0);
        text.iter().for_each(|byte| ranks[usize::from(*byte)] = 1);
        for rank in ranks.iter_mut().filter(|occurs| **occurs != 0) {
            (*rank, bytes) = (bytes as u8, bytes + 1);
        }
        Self { ranks, bytes }
    }

    fn occurs(&self, byte: u8) -> bool {
        self.ranks[usize::from(byte)] != 0
    }

    #[inline]
    fn number(&self, pair: &[u8]) -> usize {
        let rank = |byte: u8| usize::from(self.ranks[usize::from(byte)]);
        rank(pair[1]) * self.bytes + rank(pair[0])
    }
}

/// How many bytes at their ends the two have in common.
#[inline]
fn common_end(a: &[u8], b: &[u8]) -> usize {
    let mut common = 0;
    for (a, b) in a.as_rchunks().1.iter().rev().zip(b.as_rchunks().1.iter().rev()) {
        match u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b) {
            0 => common += 8,
            difference => return common + difference.leading_zeros() as usize / 8,
        }
    }
    let rest = a[..a.len() - common].iter().rev().zip(b[..b.len() - common].iter().rev());
    common + rest.take_while(|(a, b)| a == b).count()
}

#[inline]
fn compare_ends(a: &[u8], b: &[u8]) -> Ordering {
    let common = common_end(a, b);
    a[..a.len() - common].last().cmp(&b[..b.len() - common].last())
}

/// The last bytes, as a number that sorts as `compare_ends` does.
#[inline]
fn radix_key(bytes: &[u8]) -> u64 {
    match bytes.last_chunk::<RADIX_BYTES>() {
        Some(last) => u64::from_le_bytes(*last),
        None => bytes.iter().fold(0, |key, byte| key >> 8 | u64::from(*byte) << 56),
    }
}

/// Every offset of a text, in the order of its `radix_key`. `numbers` has the pair before each.
fn radix_sort(numbers: &[u16], starts: &[u32]) -> Vec<u32> {
    let length = numbers.len() as u32;
    let (mut order, mut next) = (Vec::from_iter(0..length), vec![0; numbers.len()]);
    // If offsets are in the order of the n bytes before them, those two further on need only be
    // dealt out by their own pair to be in the order of n + 2.
    let further = |offset: &u32| if offset + 2 < length { offset + 2 } else { offset + 2 - length };
    for _ in 0..RADIX_BYTES / 2 {
        let mut free = starts.to_vec();
        // In three loops, since in one each step would wait for the cache miss of the last.
        for offsets in order.chunks(BATCH) {
            let places = &mut [0u32; BATCH][..offsets.len()];
            for (place, offset) in places.iter_mut().zip(offsets) {
                *place = numbers[further(offset) as usize].into();
            }
            for place in places.iter_mut() {
                let free = &mut free[*place as usize];
                (*place, *free) = (*free, *free + 1);
            }
            for (place, offset) in places.iter().zip(offsets) {
                next[*place as usize] = further(offset);
            }
        }
        std::mem::swap(&mut order, &mut next);
    }
    order
}

/// Sorts to `depth` each group with one `radix_key` that has `MAX_SCANNED` offsets or more.
fn sort_large_groups(text: &[u8], order: &mut [u32], depth: usize) {
    let before = |offset: &u32| &text[(*offset as usize).saturating_sub(depth)..*offset as usize];
    // Such a group takes in two neighbouring probes.
    let (mut probe, stride) = (0, MAX_SCANNED / 2);
    while let Some(next) = order.get(probe + stride) {
        let key = radix_key(before(next));
        let is_alike = |offset: &&u32| radix_key(before(offset)) == key;
        if !is_alike(&&order[probe]) {
            probe += stride;
            continue;
        }
        let start = probe - order[..probe].iter().rev().take_while(is_alike).count();
        probe += order[probe..].iter().take_while(is_alike).count();
        if probe - start >= MAX_SCANNED {
            order[start..probe].sort_unstable_by(|a, b| compare_ends(before(a), before(b)));
        }
    }
}

impl Suffixes {
    /// `text` starts with the `PADDING`, ends with a zero, and is under 4 GiB. No query that
    /// occurs in it will be longer than `depth`.
    #[inline(never)]
    pub fn new(text: Vec<u8>, depth: usize) -> Self {
        let pairs = Pairs::new(&text);
        // The text is read as a ring, which its zeros close.
        let mut numbers = Vec::with_capacity(text.len());
        numbers.extend([0; 2]);
        numbers.extend(text[..text.len() - 1].windows(2).map(|it| pairs.number(it) as u16));
        let mut starts = vec![0u32; pairs.bytes * pairs.bytes + 1];
        numbers.iter().for_each(|number| starts[usize::from(*number) + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut order = radix_sort(&numbers, &starts);
        sort_large_groups(&text, &mut order, depth.max(RADIX_BYTES));
        Self { text, order, pairs, starts }
    }

    #[inline]
    pub fn has_at(&self, offset: usize, bytes: &[u8]) -> bool {
        let own = self.text.get(offset..offset + bytes.len());
        own.is_some_and(|own| own.iter().eq(bytes))
    }

    /// The length of the longest end of `query` that occurs, and, if it is known, where one ends.
    pub fn longest_end(&self, query: &[u8]) -> (usize, Option<usize>) {
        let known = match *query {
            [.., a, b] if self.pairs.occurs(a) && self.pairs.occurs(b) => [a, b],
            [.., last] => return (self.pairs.occurs(last).into(), None),
            [] => return (0, None),
        };
        let (pair, key) = (self.pairs.number(&known), radix_key(query));
        let alike = &self.order[self.starts[pair] as usize..self.starts[pair + 1] as usize];
        let before = |offset: &u32| &self.text[..*offset as usize];
        let place = alike.partition_point(|it| radix_key(before(it)) < key);
        let group = alike[place..].iter().take(MAX_SCANNED);
        let around = |place: usize| &alike[place.saturating_sub(1)..alike.len().min(place + 1)];
        let best = match group.take_while(|it| radix_key(before(it)) == key).count() {
            0 => {
                let common = |it| (radix_key(before(it)) ^ key).leading_zeros() as usize / 8;
                around(place).iter().map(|it| (common(it).min(query.len()), *it)).max()
            }
            count => {
                let is_before = |it: &u32| compare_ends(before(it), query).is_lt();
                let near = match count {
                    MAX_SCANNED => around(place + alike[place..].partition_point(is_before)),
                    _ => &alike[place..place + count],
                };
                near.iter().map(|it| (common_end(before(it), query), *it)).max()
            }
        };
        best.map_or((1, None), |(length, end)| (length, Some(end as usize)))
    }
}
