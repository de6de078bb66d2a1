//! Speculative scanning of bulk text in interleaved lanes.
//!
//! One walk through the table waits for each load before the next. Eight walks over eight parts of
//! a block overlap those waits. Each starts from a guessed state and records its states; the real
//! walk skips ahead only from a place where its own state equals the record, so a wrong guess
//! costs time and never changes a result.

use super::dfa::{Dfa, Row, UNKNOWN};
use crate::bits::{high_bits, set_bits};
use crate::matching::compile::{Alphabet, COLUMNS, NO_COLUMN, SKIP_COLUMN};

const LANES: usize = 8;
/// Shorter text is walked in one lane.
pub const MIN_BLOCK: usize = 96;

/// The bytes that `translate` takes at a time.
const GROUP: usize = 64;
/// The states that `known_prefix` tests at a time. The record has room for as many more.
const CHUNK: usize = 64;
const LONGEST_LANE: usize = 1056;

// `run` reads the table unchecked, so whatever `translate` writes must be a column.
const _: () =
    assert!(SKIP_COLUMN == 0x80 && SKIP_COLUMN < NO_COLUMN && (NO_COLUMN as usize) < COLUMNS);

type Run = unsafe fn(&[Row], Row, &[u8], &mut [Row]);

const fn sized<const LANE: usize>() -> (usize, Run) {
    // Bytes after the last whole group would reach `run` untranslated, and lead out of the table.
    const { assert!((LANES * LANE).is_multiple_of(GROUP)) };
    (LANE, run::<LANE>)
}

/// By lane length, which is a constant so that a lane needs no register for its address. No length
/// is a power of two, so that the lanes fall into different cache sets.
const RUNS: [(usize, Run); 12] = [
    sized::<24>(),
    sized::<40>(),
    sized::<56>(),
    sized::<80>(),
    sized::<112>(),
    sized::<160>(),
    sized::<224>(),
    sized::<312>(),
    sized::<432>(),
    sized::<600>(),
    sized::<816>(),
    sized::<LONGEST_LANE>(),
];

#[derive(Default)]
pub struct Lanes {
    columns: Vec<u8>,
    /// The state after each byte of the block.
    record: Vec<Row>,
    lane_len: usize,
}

impl Lanes {
    /// Runs the lanes over the start of `text`, and returns how far.
    #[inline(always)]
    pub fn speculate(
        &mut self,
        dfa: &mut Dfa,
        alphabet: &Alphabet,
        guess: Row,
        text: &str,
    ) -> usize {
        let length = text.len().min(LANES * LONGEST_LANE);
        let (lane_len, run) = RUNS[RUNS.partition_point(|(lane, _)| LANES * lane < length)];
        self.lane_len = lane_len;
        self.record.resize(LANES * LONGEST_LANE + CHUNK, UNKNOWN);
        let mut columns = &text.as_bytes()[..length];
        if length < LANES * lane_len || !columns.is_ascii() {
            self.columns.clear();
            self.columns.extend(columns);
            self.columns.resize(LANES * lane_len, SKIP_COLUMN);
            translate(alphabet, text, &mut self.columns);
            columns = &self.columns;
        }
        dfa.recover_at(guess);
        // SAFETY: ASCII bytes and translated columns are below `COLUMNS`, as asserted above, and
        // `Dfa` keeps every entry of its table the number of one of its rows.
        unsafe { run(dfa.table(), guess, columns, &mut self.record) };
        length
    }

    /// If the record has `row` just before `at`, the furthest place it vouches for, with its state.
    /// That place may be inside a character, whose transition is then included, or past the text.
    #[inline(always)]
    pub fn skip(&self, at: usize, row: Row) -> Option<(usize, Row)> {
        if at > LANES * self.lane_len || self.record[at - 1] != row {
            return None;
        }
        let lane_end = at.next_multiple_of(self.lane_len);
        let end = at + known_prefix(&self.record[at..], lane_end - at);
        Some((end, self.record[end - 1]))
    }
}

/// Turns a copy of the start of `text` into columns, one for each byte so that offsets stay as they are.
#[inline(always)]
fn translate(alphabet: &Alphabet, text: &str, columns: &mut [u8]) {
    let bytes = text.as_bytes();
    for (number, group) in columns.as_chunks_mut().0.iter_mut().enumerate() {
        let beyond_ascii = high_bits(group);
        if beyond_ascii == 0 {
            continue;
        }
        let mut leads = beyond_ascii & high_bits(&group.map(|byte| byte << 1));
        let of_two = leads & !high_bits(&group.map(|byte| byte << 2));
        let of_three = leads & high_bits(&group.map(|byte| u8::from(byte >> 4 == 0xE) << 7));
        group.iter_mut().for_each(|byte| *byte = SKIP_COLUMN.min(*byte));
        let start = GROUP * number;
        // A loop for each length has no branch to guess, and a window no bounds to check.
        if let Some(window) = bytes.get(start..).and_then(<[u8]>::first_chunk::<{ GROUP + 2 }>) {
            let low = |at: usize| u16::from(window[at] & 0x3F);
            for at in set_bits(of_three) {
                let code = u16::from(window[at]) << 12 | low(at + 1) << 6 | low(at + 2);
                group[at] = alphabet.basic_plane_column(code);
            }
            for at in set_bits(of_two) {
                group[at] = alphabet.basic_plane_column(low(at) << 6 | low(at + 1));
            }
            leads &= !(of_two | of_three);
        }
        for at in set_bits(leads) {
            group[at] =
                text[start + at..].chars().next().map_or(SKIP_COLUMN, |c| alphabet.column(c));
        }
    }
}

/// How many states come before the first `UNKNOWN`, up to `limit`.
#[inline(always)]
fn known_prefix(record: &[Row], limit: usize) -> usize {
    for (number, chunk) in record.as_chunks::<CHUNK>().0[..limit.div_ceil(CHUNK)].iter().enumerate()
    {
        // Without an early exit inside a chunk, this compiles to vector comparisons.
        if chunk.iter().fold(false, |any, row| any | (*row == UNKNOWN)) {
            let unknown = high_bits(&chunk.map(|row| u8::from(row == UNKNOWN) << 7));
            return limit.min(CHUNK * number + unknown.trailing_zeros() as usize);
        }
    }
    limit
}

/// # Safety
///
/// Every byte of `columns` is below `COLUMNS`, and every entry of `table` is a row of `table`.
#[inline(never)]
unsafe fn run<const LANE: usize>(table: &[Row], guess: Row, columns: &[u8], record: &mut [Row]) {
    assert!((guess as usize + 1) * COLUMNS <= table.len());
    let (columns, record) = (&columns[..LANES * LANE], &mut record[..LANES * LANE]);
    let mut rows = [usize::from(guess); LANES];
    // As a constant this becomes two instructions instead of one multiplication.
    let row_length = std::hint::black_box(COLUMNS);
    for step in 0..LANE {
        for (lane, row) in rows.iter_mut().enumerate() {
            let at = lane * LANE + step;
            let entry = *row * row_length + usize::from(columns[at]);
            debug_assert!(usize::from(columns[at]) < COLUMNS && entry < table.len());
            // SAFETY: by this function's contract, the row and the column exist.
            record[at] = unsafe { *table.get_unchecked(entry) };
            *row = record[at].into();
        }
    }
}
