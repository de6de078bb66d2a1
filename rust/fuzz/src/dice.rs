//! Choices made by the fuzzer's bytes, and by a generator seeded with them once they run out.

#[derive(Clone)]
pub struct Dice<'a> {
    bytes: &'a [u8],
    state: u64,
}

impl<'a> Dice<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, state: crc32fast::hash(bytes).into() }
    }

    pub fn seeded(seed: u64) -> Self {
        Self { bytes: &[], state: seed }
    }

    /// The first line of `input` as dice, and the rest.
    pub fn from_first_line(input: &'a [u8]) -> (Self, &'a [u8]) {
        let end = input.iter().position(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        (Self::new(&input[..end]), &input[end..])
    }

    pub fn below(&mut self, limit: usize) -> usize {
        if limit <= 256
            && let Some(byte) = self.bytes.split_off_first()
        {
            return usize::from(*byte) % limit;
        }
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// The ends of the chunks of an input, which are cut only where `may_cut`.
    pub fn cuts(&mut self, length: usize, may_cut: impl Fn(usize) -> bool) -> Vec<usize> {
        let long = length.max(6000);
        let sizes = self.pick(&[[90; 2], [1, 1], [3, 12], [2, 700], [400, long], [40, 6000]]);
        let mut dice = Dice::seeded(self.below(256) as u64);
        let (mut ends, mut end) = (Vec::new(), 0);
        while end < length {
            let most = dice.pick(&sizes);
            end = length.min(end + 1 + dice.below(most));
            ends.extend(may_cut(end).then_some(end));
        }
        ends
    }
}

/// The ranges between `cuts`.
pub fn ranges(cuts: &[usize]) -> impl Iterator<Item = std::ops::Range<usize>> {
    [0].iter().chain(cuts).zip(cuts).map(|(start, end)| *start..*end)
}
