//! Marking the positions at which a fingerprint or an odd character may begin.

use super::fingerprint::{Bytes, Fingerprint, PADDING};
use crate::bits::{high_bits, set_bits};
use crate::fold::is_mark;
use crate::matching::compile::Alphabet;

pub const BLOCK: usize = 4096;
pub const WIDTH: usize = 64;

/// A copy of the text, with room to read past its end.
pub type Block = [u8; BLOCK + 2 * WIDTH];
/// With more marks than fit here, walking every byte is faster.
pub type Positions = [u16; BLOCK / 2];

/// For a character's first three bytes, by their low six bits: the buckets that admit it.
pub type OddTables = [[u8; 64]; 3];

/// A kernel with its tables. It fills the workspace's lists for so many vectors, and returns their
/// lengths. Meanwhile it fetches the next block from memory.
pub type Marker = Box<dyn Fn(&mut Workspace, usize, &[u8]) -> Option<(usize, usize)> + Send + Sync>;
pub type NewMarker = fn(&[Fingerprint], OddTables) -> Marker;

#[repr(C, align(64))]
pub struct Workspace {
    pub block: Block,
    pub spelled: Positions,
    pub odd: Positions,
}

impl Workspace {
    pub fn new() -> Box<Self> {
        Box::new(Self { block: [0; _], spelled: [0; _], odd: [0; _] })
    }

    /// Lists the marks in `1..length` for fingerprints and for odd characters, and counts them.
    pub fn mark(&mut self, marker: &Marker, text: &[u8], length: usize) -> Option<(usize, usize)> {
        let vectors = length.div_ceil(WIDTH);
        let needed = &mut self.block[..(vectors + 1) * WIDTH];
        let (copy, padding) = needed.split_at_mut(needed.len().min(text.len()));
        copy.copy_from_slice(&text[..copy.len()]);
        padding.fill(PADDING);
        let (spelled, odd) = marker(self, vectors, &text[length..])?;
        let within = |marks: &[u16]| {
            marks.iter().rposition(|mark| usize::from(*mark) < length).map_or(0, |last| last + 1)
        };
        Some((within(&self.spelled[..spelled]), within(&self.odd[..odd])))
    }

    /// Adds to so many odd positions each in `1..length` at which a run of Markdown's marks starts
    /// that a reader may not see. Returns their new count.
    pub fn add_markdown(&mut self, mut odd: usize, length: usize) -> Option<usize> {
        let block = &self.block;
        let vectors = block[1..].as_chunks::<WIDTH>().0[..length.div_ceil(WIDTH)].iter();
        for (vector, start) in vectors.zip((1..).step_by(WIDTH)) {
            if vector.iter().fold(0, |any, byte| any | u8::from(is_mark(*byte))) == 0 {
                continue;
            }
            let marks = high_bits(&vector.map(|byte| u8::from(is_mark(byte)) << 7));
            let runs = marks & !(marks << 1 | u64::from(is_mark(block[start - 1])));
            for at in set_bits(runs).map(|place| start + place).take_while(|at| *at < length) {
                let is_in_word =
                    block[at - 1].is_ascii_alphanumeric() && block[at + 1].is_ascii_alphanumeric();
                if !(block[at] == b'_' && is_in_word) {
                    *self.odd[..BLOCK / 16].get_mut(odd)? = at as u16;
                    odd += 1;
                }
            }
        }
        Some(odd)
    }

    /// The starts of both lists as one, in order.
    pub fn merge(&mut self, spelled: usize, odd: usize) -> &[u16] {
        let all = &mut self.spelled[..spelled + odd];
        all[spelled..].copy_from_slice(&self.odd[..odd]);
        if odd > 0 {
            all.sort();
        }
        all
    }
}

/// The first bytes of the scripts that are written most each have a bucket to themselves.
fn odd_bucket(lead: u8) -> u8 {
    1 << match lead {
        0xC2 => 0,
        0xC3..=0xD1 => 1,
        ..0xE0 => 2,
        0xE2 => 3,
        0xE3 => 4,
        0xEF => 5,
        0xF0.. => 6,
        _ => 7,
    }
}

pub fn odd_tables(odd_after: &[Bytes], alphabet: &Alphabet) -> OddTables {
    let mut odd = [[0; 64]; 3];
    let runs = alphabet.runs().filter(|(_, class)| !odd_after[usize::from(*class)].is_empty());
    for c in runs.flat_map(|(run, _)| run.start.max(0x80)..run.end).filter_map(char::from_u32) {
        let mut buffer = [0; 4];
        let bytes = c.encode_utf8(&mut buffer).as_bytes();
        for (table, byte) in odd.iter_mut().zip(bytes) {
            table[usize::from(byte & 0x3F)] |= odd_bucket(bytes[0]);
        }
    }
    let two_bytes_long = (0xC2..0xE0).map(odd_bucket).fold(0, |all, bucket| all | bucket);
    odd[2].iter_mut().for_each(|buckets| *buckets |= two_bytes_long);
    odd
}
