//! Marking 64 positions at a time.
//!
//! Bytes become six-bit codes, so that one instruction looks 64 of them up in a table. A table
//! belongs to one place of eight buckets, and has a bit for each bucket that admits the code there.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::buckets::share_out;
use super::fingerprint::{Bytes, Fingerprint, PLACES};
use super::marks::{EMPTY, Kernel, Positions, Table, WIDTH, Workspace};

const MAX_BUCKETS: usize = 64;
/// The share of positions whose rechecks cost as much as one more bucket.
const BUCKET_WORTH: f32 = 2e-4;

struct Lookups {
    /// By ASCII byte. The last one, DEL, also stands for all that are beyond.
    codes: [[u8; WIDTH]; 2],
    banks: Vec<[Table; PLACES]>,
    odd: [Table; 3],
}

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("popcnt")
}

pub(super) fn kernel(fingerprints: &[Fingerprint], odd: [Table; 3]) -> Kernel {
    assert!(is_available());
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
    let lookups = Lookups { codes, banks, odd };
    // SAFETY: the processor has the instructions.
    Box::new(move |space, vectors, next| unsafe { mark(&lookups, space, vectors, next) })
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

#[inline(always)]
fn load(bytes: &[u8]) -> __m512i {
    let bytes: &[u8; WIDTH] = bytes.first_chunk().unwrap_or(&[0; WIDTH]);
    // SAFETY: any 64 bytes are a vector.
    unsafe { transmute(*bytes) }
}

#[target_feature(enable = "avx512vbmi,avx512vbmi2,popcnt")]
fn mark(
    marker: &Lookups,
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
        let (bytes, codes) = (&space.block[at..at + 2 * WIDTH], &space.codes[at..at + 2 * WIDTH]);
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
fn admitting<const N: usize>(tables: &[Table; N], codes: [__m512i; N]) -> __m512i {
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
        let wide = _mm512_add_epi16(_mm512_cvtepu8_epi16(half), _mm512_set1_epi16(first as i16));
        // SAFETY: a vector is 32 such numbers.
        unsafe { transmute::<__m512i, [u16; WIDTH / 2]>(wide) }
    };
    room[0] = widen(_mm512_castsi512_si256(marked));
    if count > WIDTH / 2 {
        room[1] = widen(_mm512_extracti64x4_epi64::<1>(marked));
    }
    Some(length + count)
}
