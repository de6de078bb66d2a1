//! The kernel for AVX2.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::fingerprint::Fingerprint;
use super::marks::{Marker, NewMarker, OddTables, WIDTH, Workspace};
use super::shifts::{Rows, STEP, list_marks};

/// Nothing on a processor that lacks the instructions.
pub fn kernel() -> Option<NewMarker> {
    let is_available = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt");
    is_available.then_some(new_marker)
}

fn new_marker(fingerprints: &[Fingerprint], odd: OddTables) -> Marker {
    let rows = Rows::new(fingerprints);
    // SAFETY: only `kernel` hands this function out, on a processor that has the instructions.
    Box::new(move |space, vectors, next| unsafe { mark(&rows, &odd, space, vectors, next) })
}

#[target_feature(enable = "avx2,bmi1,popcnt")]
fn mark(
    rows: &Rows,
    odd_tables: &OddTables,
    space: &mut Workspace,
    vectors: usize,
    next: &[u8],
) -> Option<(usize, usize)> {
    let mut carried = _mm_setzero_si128();
    // SAFETY: this function has AVX2.
    unsafe { refusals(rows, space.block.first_chunk()?, &mut carried) };
    list_marks(space, vectors, |at, bytes| {
        _mm_prefetch::<_MM_HINT_T0>(next.as_ptr().wrapping_add(at).cast());
        let mut marks = 0;
        for (number, pair) in
            bytes[STEP..STEP + WIDTH].as_chunks::<STEP>().0.chunks_exact(2).enumerate()
        {
            // SAFETY: this function has AVX2.
            let (first, second) = unsafe {
                (refusals(rows, &pair[0], &mut carried), refusals(rows, &pair[1], &mut carried))
            };
            // Packing saturates, so only a word of all ones becomes a byte of all ones.
            let by_all = _mm_cmpeq_epi8(_mm_packs_epi16(first, second), _mm_set1_epi8(-1));
            let refused = _mm_movemask_epi8(by_all) as u16;
            marks |= u64::from(!refused) << (2 * STEP * number);
        }
        (marks, odd_marks(odd_tables, bytes))
    })
}

/// The buckets that refuse each of the eight fingerprints which end in `bytes`.
///
/// # Safety
///
/// The processor has AVX2. With `target_feature`, this could not be made to inline.
#[inline(always)]
unsafe fn refusals(rows: &Rows, bytes: &[u8; STEP], carried: &mut __m128i) -> __m128i {
    // SAFETY: by this function's contract, and since each load lies within its row.
    unsafe {
        let mut refusing = _mm256_setzero_si256();
        for (offset, byte) in bytes.iter().enumerate() {
            let lined_up = rows.lined_up(*byte, offset);
            refusing = _mm256_or_si256(refusing, _mm256_loadu_si256(lined_up.as_ptr().cast()));
        }
        let earlier = std::mem::replace(carried, _mm256_extracti128_si256::<1>(refusing));
        _mm_or_si128(earlier, _mm256_castsi256_si128(refusing))
    }
}

/// A bit for each of `bytes[1..=WIDTH]` that starts a character which the tables admit.
#[inline]
#[target_feature(enable = "avx2")]
fn odd_marks(tables: &OddTables, bytes: &[u8; 2 * WIDTH]) -> u64 {
    // SAFETY: the slice has the 32 bytes that are read, and the load needs no alignment.
    let load = |at: usize| unsafe { _mm256_loadu_si256(bytes[at..at + 32].as_ptr().cast()) };
    if _mm256_movemask_epi8(_mm256_or_si256(load(1), load(33))) == 0 {
        return 0;
    }
    let mut marks = 0;
    for half in [0, 32] {
        let first = load(half + 1);
        let leads = _mm256_and_si256(first, _mm256_add_epi8(first, first));
        let mut admitting = _mm256_set1_epi8(-1);
        for (place, table) in tables.iter().enumerate() {
            admitting = _mm256_and_si256(admitting, look_up(table, load(half + 1 + place)));
        }
        let refused = _mm256_cmpeq_epi8(admitting, _mm256_setzero_si256());
        marks |=
            u64::from(_mm256_movemask_epi8(_mm256_andnot_si256(refused, leads)) as u32) << half;
    }
    marks
}

/// By each byte's low six bits. A shuffle takes four, and the other two choose among its results.
#[inline]
#[target_feature(enable = "avx2")]
fn look_up(table: &[u8; 64], bytes: __m256i) -> __m256i {
    // SAFETY: 64 bytes are four vectors.
    let quarters = unsafe { transmute::<[u8; 64], [__m128i; 4]>(*table) };
    let low = _mm256_and_si256(bytes, _mm256_set1_epi8(0x0F));
    let quarter = |at: usize| _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(quarters[at]), low);
    let (fifth, sixth) = (_mm256_slli_epi16::<3>(bytes), _mm256_slli_epi16::<2>(bytes));
    _mm256_blendv_epi8(
        _mm256_blendv_epi8(quarter(0), quarter(1), fifth),
        _mm256_blendv_epi8(quarter(2), quarter(3), fifth),
        sixth,
    )
}
