//! A suffix array that reads backwards: it finds the longest end of a query that occurs in a text.

use std::cmp::Ordering;

/// A radix sort, whose time is linear, orders by so many bytes. Few places are still alike then.
const RADIX_BYTES: usize = 12;
/// No query has this byte. The text starts with enough of them to read a whole radix key anywhere.
pub(super) const PADDING: [u8; 16] = [0; _];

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

impl Suffixes {
    /// `text` starts with the `PADDING`, ends with a zero, and is under 4 GiB. No query that
    /// occurs in it will be longer than `depth`.
    pub fn new(text: Vec<u8>, depth: usize) -> Self {
        let pairs = Pairs::new(&text);
        // Of the pair before each offset. The text is read as a ring, closed by its zeros.
        let mut numbers = vec![0; 2];
        numbers.extend(text[..text.len() - 1].windows(2).map(|it| pairs.number(it) as u16));
        let mut starts = vec![0u32; pairs.bytes * pairs.bytes + 1];
        numbers.iter().for_each(|number| starts[usize::from(*number) + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);

        // If offsets are in the order of the n bytes before them, those two further on need only
        // be dealt out by their own pair to be in the order of n + 2.
        let length = text.len() as u32;
        let (mut order, mut next) = (Vec::from_iter(0..length), vec![0; text.len()]);
        for _ in 0..RADIX_BYTES / 2 {
            let mut places = starts.clone();
            for offset in
                order.iter().map(|it| if it + 2 < length { it + 2 } else { it + 2 - length })
            {
                let place = &mut places[usize::from(numbers[offset as usize])];
                next[*place as usize] = offset;
                *place += 1;
            }
            std::mem::swap(&mut order, &mut next);
        }

        let before =
            |offset: &u32, bytes| &text[(*offset as usize).saturating_sub(bytes)..*offset as usize];
        let radix_key = |offset: &u32| text[..*offset as usize].last_chunk::<RADIX_BYTES>();
        for alike in order.chunk_by_mut(|a, b| radix_key(a) == radix_key(b)) {
            if alike.len() > 1 {
                alike.sort_unstable_by(|a, b| compare_ends(before(a, depth), before(b, depth)));
            }
        }
        Self { text, order, pairs, starts }
    }

    #[inline]
    pub fn has_at(&self, offset: usize, bytes: &[u8]) -> bool {
        let own = self.text.get(offset..offset + bytes.len());
        own.is_some_and(|own| own.iter().eq(bytes))
    }

    /// The length of the longest end of `query` that occurs, and, if it is known, where one ends.
    pub fn longest_end(&self, query: &[u8]) -> (usize, Option<usize>) {
        let known = query.iter().rev().take_while(|byte| self.pairs.occurs(**byte)).count();
        let query = &query[query.len() - known..];
        let Some(pair) = query.last_chunk::<2>() else { return (known, None) };
        let pair = self.pairs.number(pair);
        let alike = &self.order[self.starts[pair] as usize..self.starts[pair + 1] as usize];
        let before = |offset: &u32| &self.text[..*offset as usize];
        let place = alike.partition_point(|it| compare_ends(before(it), query).is_lt());
        let neighbours = alike[place.saturating_sub(1)..].iter().take(2);
        let matches = neighbours.map(|it| (common_end(before(it), query), Some(*it as usize)));
        matches.max().unwrap_or((1, None))
    }
}
