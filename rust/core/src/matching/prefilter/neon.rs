//! The kernel for NEON, which every ARM64 processor has.

use std::arch::aarch64::*;

use super::fingerprint::Fingerprint;
use super::marks::{Marker, OddTables, WIDTH, Workspace};
use super::shifts::{Rows, STEP, list_marks};

const VECTOR: usize = size_of::<uint8x16_t>();

pub fn new_marker(fingerprints: &[Fingerprint], odd: OddTables) -> Marker {
    let rows = Rows::new(fingerprints);
    // SAFETY: this module is compiled only for targets that have NEON.
    Box::new(move |space, vectors, _| unsafe { mark(&rows, &odd, space, vectors) })
}

#[target_feature(enable = "neon")]
fn mark(
    rows: &Rows,
    odd: &OddTables,
    space: &mut Workspace,
    vectors: usize,
) -> Option<(usize, usize)> {
    let mut carried = vdupq_n_u16(0);
    refused(rows, space.block.first_chunk()?, &mut carried);
    list_marks(space, vectors, |_, bytes| {
        let steps = bytes[STEP..].as_chunks::<STEP>().0;
        let refused = [0, 2, 4, 6].map(|at| {
            let first = refused(rows, &steps[at], &mut carried);
            vcombine_u8(first, refused(rows, &steps[at + 1], &mut carried))
        });
        (!bits(refused), odd_marks(odd, bytes))
    })
}

/// All ones for each of the eight fingerprints which end in `bytes` that every bucket refuses.
#[inline]
#[target_feature(enable = "neon")]
fn refused(rows: &Rows, bytes: &[u8; STEP], carried: &mut uint16x8_t) -> uint8x8_t {
    let mut refusing = std::mem::replace(carried, vdupq_n_u16(0));
    for (offset, byte) in bytes.iter().enumerate() {
        // SAFETY: the slice has the two vectors that are read.
        let lined_up = unsafe { vld1q_u16_x2(rows.lined_up(*byte, offset).as_ptr()) };
        (refusing, *carried) = (vorrq_u16(refusing, lined_up.0), vorrq_u16(*carried, lined_up.1));
    }
    vmovn_u16(vceqq_u16(refusing, vdupq_n_u16(u16::MAX)))
}

/// A bit for each of `bytes[1..=WIDTH]` that starts a character which the tables admit.
#[inline]
#[target_feature(enable = "neon")]
fn odd_marks(tables: &OddTables, bytes: &[u8; 2 * WIDTH]) -> u64 {
    if bytes[1..=WIDTH].is_ascii() {
        return 0;
    }
    bits([0, 1, 2, 3].map(|quarter| {
        let at = 1 + VECTOR * quarter;
        let mut admitting = vcgeq_u8(load(&bytes[at..]), vdupq_n_u8(0xC0));
        for (place, table) in tables.iter().enumerate() {
            let low_bits = vandq_u8(load(&bytes[at + place..]), vdupq_n_u8(0x3F));
            // SAFETY: the table has the four vectors that are read.
            let table = unsafe { vld1q_u8_x4(table.as_ptr()) };
            admitting = vandq_u8(admitting, vqtbl4q_u8(table, low_bits));
        }
        vtstq_u8(admitting, admitting)
    }))
}

/// A bit for each byte that is all ones, the first byte's lowest.
#[inline]
#[target_feature(enable = "neon")]
fn bits(vectors: [uint8x16_t; 4]) -> u64 {
    let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
    let [a, b, c, d] = vectors.map(|vector| vandq_u8(vector, weights));
    let nibbles = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
    vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(nibbles, nibbles)))
}

#[inline]
#[target_feature(enable = "neon")]
fn load(bytes: &[u8]) -> uint8x16_t {
    // SAFETY: the slice has the bytes that are read.
    unsafe { vld1q_u8(bytes[..VECTOR].as_ptr()) }
}
