//! Marking, 64 bytes at a time, the positions at which a fingerprint or an odd character may begin.
//!
//! Bytes become six-bit codes, so that one instruction looks 64 of them up in a table. A table
//! belongs to one place of eight buckets, and has a bit for each bucket that admits the code there.

use super::buckets::share_out;
use super::fingerprint::{Bytes, Fingerprint, PADDING, PLACES};
use crate::matching::alphabet::Alphabet;

pub(in crate::matching) const BLOCK: usize = 4096;
const WIDTH: usize = 64;
const MAX_BUCKETS: usize = 64;
/// The share of positions whose rechecks cost as much as one more bucket.
const BUCKET_WORTH: f32 = 2e-4;

/// A copy of the text, with room to read past its end.
pub(super) type Block = [u8; BLOCK + 2 * WIDTH];
/// With more marks than fit here, walking every byte is faster.
type Positions = [u16; BLOCK / 2];

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Table([u8; WIDTH]);

const EMPTY: Table = Table([0; WIDTH]);

/// Fills the workspace's lists for so many vectors, and returns their lengths. Meanwhile it fetches
/// the next block from memory.
type Kernel = unsafe fn(&Marker, &mut Workspace, usize, &[u8]) -> Option<(usize, usize)>;

pub(super) struct Marker {
    kernel: Kernel,
    /// By ASCII byte. The last one, DEL, also stands for all that are beyond.
    codes: [[u8; WIDTH]; 2],
    banks: Vec<[Table; PLACES]>,
    /// By the low bits of a character's first three bytes.
    odd: [Table; 3],
}

#[repr(C, align(64))]
pub(super) struct Workspace {
    block: Block,
    codes: Block,
    spelled: Positions,
    odd: Positions,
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

/// Letters lose their case, and rare punctuation shares codes.
fn code_of(byte: u8) -> u8 {
    const DISTINCT: &[u8; 60] = b"abcdefghijklmnopqrstuvwxyz0123456789 \n.,-_/:=@+()'\"*#$%&;|\\`";
    match DISTINCT.iter().position(|known| *known == byte.to_ascii_lowercase()) {
        Some(code) => code as u8,
        None if byte >= 0x7F => 60,
        None if byte.is_ascii_control() => 61,
        None if b"<>[]{}".contains(&byte) => 62,
        None => 63,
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
    pub fn new(kernel: Kernel, fingerprints: &[Fingerprint], odd: [Table; 3]) -> Self {
        let codes = [0, 64].map(|half| std::array::from_fn(|low| code_of(half + low as u8)));
        let code = |byte: u8| codes.as_flattened()[usize::from(byte.min(0x7F))];
        let mut sharing = [0; WIDTH];
        (0..0x80).for_each(|byte| sharing[usize::from(code(byte))] |= 1 << byte);
        let as_coded = |bytes: Bytes| {
            let alike = bytes.ascii_members().map(|byte| sharing[usize::from(code(byte))]);
            Bytes { ascii: alike.fold(0, |all, bits| all | bits), ..bytes }
        };
        let coded = Vec::from_iter(fingerprints.iter().map(|it| it.map(as_coded)));
        let buckets = share_out(&coded, MAX_BUCKETS, BUCKET_WORTH);
        let mut banks = vec![[EMPTY; PLACES]; buckets.len().div_ceil(8)];
        for (number, bucket) in buckets.iter().enumerate() {
            for (table, bytes) in banks[number / 8].iter_mut().zip(bucket) {
                for byte in bytes.iter() {
                    table.0[usize::from(code(byte))] |= 1 << (number % 8);
                }
            }
        }
        Self { kernel, codes, banks, odd }
    }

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
        // SAFETY: `kernel()` gives out only what this processor can run.
        let (spelled, odd) = unsafe { (self.kernel)(self, workspace, vectors, &text[length..])? };
        let within = |marks: &'a mut [u16]| {
            let past = marks.iter().rev().take_while(|mark| usize::from(**mark) >= length).count();
            marks.split_at_mut(marks.len() - past).0
        };
        let (spelled, odd) = (&mut workspace.spelled[..spelled], &mut workspace.odd[..odd]);
        Some((&workspace.block, within(spelled), within(odd)))
    }
}

pub(super) fn kernel() -> Option<Kernel> {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_available() {
        return Some(avx512::mark);
    }
    None
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Marker, PLACES, Positions, WIDTH, Workspace};

    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("popcnt")
    }

    #[inline(always)]
    fn load(bytes: &[u8]) -> __m512i {
        let bytes: &[u8; WIDTH] = bytes.first_chunk().unwrap_or(&[0; WIDTH]);
        // SAFETY: any 64 bytes are a vector.
        unsafe { transmute(*bytes) }
    }

    #[target_feature(enable = "avx512vbmi,avx512vbmi2,popcnt")]
    pub fn mark(
        marker: &Marker,
        space: &mut Workspace,
        vectors: usize,
        next: &[u8],
    ) -> Option<(usize, usize)> {
        let [low, high] = [load(&marker.codes[0]), load(&marker.codes[1])];
        let blocks = space.block.as_chunks::<WIDTH>().0.iter().take(vectors + 1);
        for (bytes, codes) in blocks.zip(space.codes.as_chunks_mut::<WIDTH>().0) {
            let ascii = _mm512_min_epu8(load(bytes), _mm512_set1_epi8(0x7F));
            // SAFETY: a vector is 64 bytes.
            *codes = unsafe {
                transmute::<__m512i, [u8; WIDTH]>(_mm512_permutex2var_epi8(low, ascii, high))
            };
        }
        let (mut spelled, mut odd) = (0, 0);
        for at in (0..vectors).map(|vector| vector * WIDTH) {
            _mm_prefetch::<_MM_HINT_T0>(next.as_ptr().wrapping_add(at).cast());
            let (bytes, codes) =
                (&space.block[at..at + 2 * WIDTH], &space.codes[at..at + 2 * WIDTH]);
            let codes: [_; PLACES] = std::array::from_fn(|place| load(&codes[place..]));
            let mut standing = _mm512_setzero_si512();
            for bank in &marker.banks {
                standing = _mm512_or_si512(standing, admitting(bank, codes));
            }
            let marks = _mm512_test_epi8_mask(standing, standing);
            spelled = list(marks, at + 1, &mut space.spelled, spelled)?;

            let bytes = [load(&bytes[1..]), load(&bytes[2..]), load(&bytes[3..])];
            let leads = _mm512_cmpge_epu8_mask(bytes[0], _mm512_set1_epi8(0xC0u8 as i8));
            let standing = admitting(&marker.odd, bytes);
            let marks = _mm512_mask_test_epi8_mask(leads, standing, standing);
            odd = list(marks, at + 1, &mut space.odd, odd)?;
        }
        Some((spelled, odd))
    }

    /// For each of 64 positions, the buckets that admit it at every place.
    #[inline]
    #[target_feature(enable = "avx512vbmi")]
    fn admitting<const N: usize>(tables: &[super::Table; N], codes: [__m512i; N]) -> __m512i {
        let mut buckets = _mm512_set1_epi8(-1);
        for (table, codes) in tables.iter().zip(codes) {
            buckets = _mm512_and_si512(buckets, _mm512_permutexvar_epi8(codes, load(&table.0)));
        }
        buckets
    }

    /// Adds a position for each bit, without a branch for each. Returns the list's new length.
    #[inline]
    #[target_feature(enable = "avx512vbmi2,popcnt")]
    fn list(marks: u64, first: usize, positions: &mut Positions, length: usize) -> Option<usize> {
        let count = marks.count_ones() as usize;
        let places: [u8; WIDTH] = std::array::from_fn(|place| place as u8);
        let marked = _mm512_maskz_compress_epi8(marks, load(&places));
        let room = positions.get_mut(length..length + WIDTH)?.as_chunks_mut().0;
        let widen = |half| {
            let wide =
                _mm512_add_epi16(_mm512_cvtepu8_epi16(half), _mm512_set1_epi16(first as i16));
            // SAFETY: a vector is 32 such numbers.
            unsafe { transmute::<__m512i, [u16; WIDTH / 2]>(wide) }
        };
        room[0] = widen(_mm512_castsi512_si256(marked));
        if count > WIDTH / 2 {
            room[1] = widen(_mm512_extracti64x4_epi64::<1>(marked));
        }
        Some(length + count)
    }
}
