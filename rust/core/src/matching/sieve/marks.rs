//! Marking the positions at which a fingerprint or an odd character may begin.

use super::fingerprint::{Bytes, Fingerprint, PADDING};
use crate::matching::alphabet::Alphabet;

pub(in crate::matching) const BLOCK: usize = 4096;
pub(super) const WIDTH: usize = 64;

/// A copy of the text, with room to read past its end.
pub(super) type Block = [u8; BLOCK + 2 * WIDTH];
/// With more marks than fit here, walking every byte is faster.
pub(super) type Positions = [u16; BLOCK / 2];

/// For each six-bit code, a bit for each of eight buckets that admits it.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Table(pub [u8; WIDTH]);

pub(super) const EMPTY: Table = Table([0; WIDTH]);

/// Fills the workspace's lists for so many vectors, and returns their lengths. Meanwhile it fetches
/// the next block from memory.
pub(super) type Kernel =
    Box<dyn Fn(&mut Workspace, usize, &[u8]) -> Option<(usize, usize)> + Send + Sync>;
pub(super) type MakeKernel = fn(&[Fingerprint], [Table; 3]) -> Kernel;

pub(super) struct Marker(pub Kernel);

#[repr(C, align(64))]
pub(super) struct Workspace {
    pub block: Block,
    pub codes: Block,
    pub spelled: Positions,
    pub odd: Positions,
}

impl Workspace {
    pub fn new() -> Box<Self> {
        Box::new(Self { block: [0; _], codes: [0; _], spelled: [0; _], odd: [0; _] })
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

/// By the low bits of a character's first three bytes.
pub(super) fn odd_tables(odd_after: &[Bytes], alphabet: &Alphabet) -> [Table; 3] {
    let mut odd = [EMPTY; 3];
    let runs = alphabet.runs().filter(|(_, class)| !odd_after[usize::from(*class)].is_empty());
    for c in runs.flat_map(|(run, _)| run.start.max(0x80)..run.end).filter_map(char::from_u32) {
        let mut buffer = [0; 4];
        let bytes = c.encode_utf8(&mut buffer).as_bytes();
        for (table, byte) in odd.iter_mut().zip(bytes) {
            table.0[usize::from(byte & 0x3F)] |= odd_bucket(bytes[0]);
        }
    }
    let two_bytes_long = (0xC2..0xE0).map(odd_bucket).fold(0, |all, bucket| all | bucket);
    odd[2].0.iter_mut().for_each(|buckets| *buckets |= two_bytes_long);
    odd
}

impl Marker {
    /// The text, and its marks in `1..length` for fingerprints and for odd characters.
    pub fn mark<'a>(
        &self,
        text: &[u8],
        length: usize,
        workspace: &'a mut Workspace,
    ) -> Option<(&'a Block, &'a mut [u16], &'a mut [u16])> {
        let vectors = length.div_ceil(WIDTH);
        let needed = &mut workspace.block[..(vectors + 1) * WIDTH];
        let (copy, padding) = needed.split_at_mut(needed.len().min(text.len()));
        copy.copy_from_slice(&text[..copy.len()]);
        padding.fill(PADDING);
        let (spelled, odd) = self.0(workspace, vectors, &text[length..])?;
        let within = |marks: &'a mut [u16]| {
            let past = marks.iter().rev().take_while(|mark| usize::from(**mark) >= length).count();
            marks.split_at_mut(marks.len() - past).0
        };
        let (spelled, odd) = (&mut workspace.spelled[..spelled], &mut workspace.odd[..odd]);
        Some((&workspace.block, within(spelled), within(odd)))
    }
}
