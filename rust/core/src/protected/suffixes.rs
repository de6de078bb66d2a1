//! A suffix array that reads backwards: it finds the longest end of a query that occurs in a text.

use std::cmp::Ordering;

use super::radix::{self, KEY_BYTES, Pairs, Sorted};

/// Fewer offsets than these with the same `radix_key` stay in no order, and a search tries each.
const MAX_SCANNED: usize = 48;
/// No query has this byte. With so many before it, any offset has a whole `radix_key`.
pub(super) const PADDING: [u8; KEY_BYTES] = [0; _];

pub(super) struct Suffixes {
    text: Vec<u8>,
    pairs: Pairs,
    /// Offsets, in the order of the bytes before them, the nearest first.
    lists: Vec<Sorted>,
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
    match bytes.last_chunk::<KEY_BYTES>() {
        Some(last) => u64::from_le_bytes(*last),
        None => bytes.iter().fold(0, |key, byte| key >> 8 | u64::from(*byte) << 56),
    }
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
    /// `text` is UTF-8 that starts with the `PADDING`, and is under 4 GiB. No query that occurs in it
    /// will be longer than `depth`.
    #[inline(never)]
    pub fn new(mut text: Vec<u8>, depth: usize) -> Self {
        text.resize((text.len() + PADDING.len()).next_multiple_of(2), 0);
        text.shrink_to_fit();
        let pairs = Pairs::new(&text);
        let mut lists = radix::sort(&text, &pairs);
        lists
            .iter_mut()
            .for_each(|it| sort_large_groups(&text, &mut it.order, depth.max(KEY_BYTES)));
        Self { text, pairs, lists }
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
        let best = self.lists.iter().filter_map(|Sorted { order, starts }| {
            self.best_of(&order[starts[pair] as usize..starts[pair + 1] as usize], query, key)
        });
        best.max().map_or((1, None), |(length, end)| (length, Some(end as usize)))
    }

    /// The length and the end of the longest match, among offsets that are `alike` in their last pair.
    #[inline(always)]
    fn best_of(&self, alike: &[u32], query: &[u8], key: u64) -> Option<(usize, u32)> {
        let before = |offset: &u32| &self.text[..*offset as usize];
        let place = alike.partition_point(|it| radix_key(before(it)) < key);
        let group = alike[place..].iter().take(MAX_SCANNED);
        let around = |place: usize| &alike[place.saturating_sub(1)..alike.len().min(place + 1)];
        let near = match group.take_while(|it| radix_key(before(it)) == key).count() {
            0 => {
                let common = |it| (radix_key(before(it)) ^ key).leading_zeros() as usize / 8;
                return around(place).iter().map(|it| (common(it).min(query.len()), *it)).max();
            }
            MAX_SCANNED => {
                let is_before = |it: &u32| compare_ends(before(it), query).is_lt();
                around(place + alike[place..].partition_point(is_before))
            }
            count => &alike[place..place + count],
        };
        near.iter().map(|it| (common_end(before(it), query), *it)).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_end_is_that_of_a_plain_search() {
        let mut seed = 1u64;
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) as usize % limit
        };
        // Few letters make large groups. The last two alphabets are sorted by their characters.
        for letters in ["ab", "abcdefg", "aя山", "山川", "山川海空"] {
            let letters = Vec::from_iter(letters.chars());
            let mut word =
                |length| String::from_iter((0..length).map(|_| letters[below(letters.len())]));
            for length in [5, 6, 30_000] {
                let text = word(length);
                let suffixes = Suffixes::new([&PADDING, text.as_bytes()].concat(), 80);
                for query in (0..300).map(|number| word(1 + number % 24)) {
                    let starts = || query.char_indices().map(|(at, _)| at).chain([query.len()]);
                    let (length, _) = suffixes.longest_end(query.as_bytes());
                    let found = starts().find(|at| query.len() - at <= length);
                    assert_eq!(found, starts().find(|at| text.contains(&query[*at..])));
                }
            }
        }
    }
}
