//! Marking by shifts, but for the vector instructions.
//!
//! A byte is at another place of the fingerprint for each of the positions before it. Its row says
//! which buckets refuse it at each, and is read at an offset that lines those positions up.

use super::buckets::share_out;
use super::fingerprint::{Fingerprint, PLACES};
use super::marks::{Positions, WIDTH, Workspace};
use crate::matching::compile::SYMBOLS;

const BUCKETS: usize = u16::BITS as usize;
/// Bytes read in one step. Their rows reach this many positions further.
pub const STEP: usize = SYMBOLS;

/// The refusals from the last place to the first, with zeros on both sides.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct ByteRow([u16; 32]);

pub struct Rows([ByteRow; 256]);

impl Rows {
    pub fn new(fingerprints: &[Fingerprint]) -> Box<Self> {
        let mut refusing = ByteRow([0; _]);
        refusing.0[STEP..STEP + PLACES].fill(u16::MAX);
        let mut rows = Box::new(Self([refusing; 256]));
        for (number, bucket) in share_out(fingerprints, BUCKETS, 0.0).iter().enumerate() {
            for (place, bytes) in bucket.iter().rev().enumerate() {
                for byte in bytes.iter() {
                    rows.0[usize::from(byte)].0[STEP + place] &= !(1 << number);
                }
            }
        }
        rows
    }

    /// The buckets that refuse the byte at this `offset` of a step, for each fingerprint that ends
    /// in that step and in the next.
    #[inline(always)]
    pub fn lined_up(&self, byte: u8, offset: usize) -> &[u16] {
        &self.0[usize::from(byte)].0[STEP - offset..][..2 * STEP]
    }
}

/// Fills the workspace's lists for so many vectors, and returns their lengths. `marks` gets each
/// vector's offset and bytes, and gives the bits of its fingerprints and of its odd characters.
#[inline(always)]
pub fn list_marks(
    space: &mut Workspace,
    vectors: usize,
    mut marks: impl FnMut(usize, &[u8; 2 * WIDTH]) -> (u64, u64),
) -> Option<(usize, usize)> {
    let (mut spelled, mut odd) = (0, 0);
    for at in (0..vectors).map(|vector| vector * WIDTH) {
        let (spelled_marks, odd_marks) = marks(at, space.block[at..].first_chunk()?);
        spelled = list(spelled_marks, at + 1, &mut space.spelled, spelled)?;
        if odd_marks != 0 {
            odd = list(odd_marks, at + 1, &mut space.odd, odd)?;
        }
    }
    Some((spelled, odd))
}

/// Adds a position for each bit, without a branch for each. Returns the list's new length.
#[inline(always)]
fn list(mut marks: u64, first: usize, positions: &mut Positions, length: usize) -> Option<usize> {
    let count = marks.count_ones() as usize;
    for group in positions.get_mut(length..length + WIDTH)?.as_chunks_mut::<4>().0 {
        for position in group {
            *position = first as u16 + marks.trailing_zeros() as u16;
            marks &= marks.wrapping_sub(1);
        }
        if marks == 0 {
            break;
        }
    }
    Some(length + count)
}
