//! Sorting a text's offsets by the eight bytes before each, the nearest first, in linear time.

pub(super) const KEY_BYTES: usize = 8;
const BATCH: usize = 256;

/// Numbers the pairs of those bytes that occur in a text, in order.
pub(super) struct Pairs {
    ranks: [u8; 256],
    bytes: usize,
}

impl Pairs {
    pub fn new(text: &[u8]) -> Self {
        let (mut ranks, mut bytes) = ([0; 256], 0);
        text.iter().for_each(|byte| ranks[usize::from(*byte)] = 1);
        for rank in ranks.iter_mut().filter(|occurs| **occurs != 0) {
            (*rank, bytes) = (bytes as u8, bytes + 1);
        }
        Self { ranks, bytes }
    }

    /// For any byte but zero.
    pub fn occurs(&self, byte: u8) -> bool {
        self.ranks[usize::from(byte)] != 0
    }

    #[inline]
    pub fn number(&self, pair: &[u8]) -> usize {
        let rank = |byte: u8| usize::from(self.ranks[usize::from(byte)]);
        rank(pair[1]) * self.bytes + rank(pair[0])
    }

    fn count(&self) -> usize {
        self.bytes * self.bytes
    }
}

pub(super) struct Sorted {
    pub order: Vec<u32>,
    /// Where in `order` the offsets after each pair start.
    pub starts: Vec<u32>,
}

/// Where the items with each digit start, once they are in order.
fn starts_of(digits: impl Iterator<Item = usize>, base: usize) -> Vec<u32> {
    let mut starts = vec![0u32; base + 1];
    digits.for_each(|digit| starts[digit + 1] += 1);
    (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    starts
}

/// Deals `offsets` out into `sorted` by a digit, and keeps the order of those with the same one.
#[inline]
fn deal(offsets: &[u32], digit: impl Fn(usize) -> usize, starts: &[u32], sorted: &mut [u32]) {
    let mut free = starts.to_vec();
    // In three loops, since in one each step would wait for the cache miss of the last.
    for offsets in offsets.chunks(BATCH) {
        let places = &mut [0u32; BATCH][..offsets.len()];
        places.iter_mut().zip(offsets).for_each(|(place, it)| *place = digit(*it as usize) as u32);
        for place in places.iter_mut() {
            let free = &mut free[*place as usize];
            (*place, *free) = (*free, *free + 1);
        }
        places.iter().zip(offsets).for_each(|(place, it)| sorted[*place as usize] = *it);
    }
}

/// Lists that between them have each offset at which a character of `text` ends. It is UTF-8 of an
/// even length, with `KEY_BYTES` zeros at both ends.
pub(super) fn sort(text: &[u8], pairs: &Pairs) -> Vec<Sorted> {
    let is_inside = |byte: &u8| byte & 0xC0 == 0x80;
    if text.iter().filter(|byte| is_inside(byte)).count() < text.len() / 2 {
        return sort_by_halves(text, pairs).into();
    }
    let (mut order, mut count) = (vec![0; text.len()], 0);
    for (offset, byte) in text.iter().enumerate().skip(KEY_BYTES) {
        order[count] = offset as u32;
        count += usize::from(!is_inside(byte));
    }
    order.truncate(count);
    let (mut next, mut starts) = (vec![0; count], Vec::new());
    for back in (2..KEY_BYTES + 1).rev().step_by(2) {
        let digit = |offset: usize| pairs.number(&text[offset - back..][..2]);
        starts = starts_of(order.iter().map(|it| digit(*it as usize)), pairs.count());
        deal(&order, digit, &starts, &mut next);
        std::mem::swap(&mut order, &mut next);
    }
    order.shrink_to_fit();
    vec![Sorted { order, starts }]
}

/// The even offsets, and the odd ones, which take only one more round. For text of small characters.
fn sort_by_halves(text: &[u8], pairs: &Pairs) -> [Sorted; 2] {
    let numbers = Vec::from_iter(text.chunks_exact(2).map(|pair| pairs.number(pair) as u16));
    let mut even = Vec::from_iter((KEY_BYTES as u32 / 2..numbers.len() as u32).map(|it| 2 * it));
    let mut odd = vec![0; even.len()];
    // The zeros at the ends give every round the same counts.
    let starts = starts_of(numbers[..even.len()].iter().map(|it| usize::from(*it)), pairs.count());
    for back in (1..KEY_BYTES / 2 + 1).rev() {
        deal(&even, |offset| numbers[offset / 2 - back].into(), &starts, &mut odd);
        std::mem::swap(&mut even, &mut odd);
    }
    // In that order, the offsets one further on lack only the order of their own last byte.
    let odd_pairs = text[KEY_BYTES - 1..].chunks_exact(2).map(|pair| pairs.number(pair));
    let odd_starts = starts_of(odd_pairs, pairs.count());
    let last_pair = |offset: usize| pairs.number(&text[offset - 1..][..2]);
    deal(&even, last_pair, &odd_starts, &mut odd);
    odd.iter_mut().for_each(|offset| *offset += 1);
    [Sorted { order: even, starts }, Sorted { order: odd, starts: odd_starts }]
}
