//! A lazy, bounded table of transitions. When it is full it starts again, empty.
//!
//! A state is a list of live threads with their ages. A transition that wakes a
//! rule is never in the table proper, so a scan loop tests for one value only: `UNKNOWN`.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::determinize::{Aged, Determinizer, Mode, Setting, Transition};
use crate::fold::is_mark;
use crate::matching::compile::{
    COLUMNS, Class, LONG_GAP, NO_COLUMN, Program, SKIP_COLUMN, ascii_bytes,
};
use crate::matching::text::{Position, Text};

pub type Row = u16;

/// As a transition: ask `Dfa::step`. As a row: it sends a lane that met one back to work.
pub const UNKNOWN: Row = 0;

/// A row, its description and its entries in the maps.
const STATE_BYTES: usize = 2 * COLUMNS + 96;
const SLOW_TRANSITION_BYTES: usize = 48;

/// One filling of one table. No two are equal, so a row that is kept with its generation is never
/// read in another cache, nor after a roll-over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Generation(u64);

impl Generation {
    pub const NONE: Self = Self(0);
}

impl Default for Generation {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The ages of a state's oldest match and of its oldest finding that holds text back.
#[derive(Clone, Copy, Default)]
pub struct Ages {
    pub oldest: u8,
    pub hold: u8,
}

#[derive(Default)]
pub struct Dfa {
    /// `COLUMNS` entries for each row. Every entry is the number of a row that exists.
    table: Vec<Row>,
    ages: Vec<Ages>,
    states: Vec<(Setting, Range<u32>)>,
    /// The threads of the states and the signals of the slow transitions.
    arena: Vec<Aged>,
    rows_by_hash: FxHashMap<u64, Row>,
    blanks: FxHashMap<Setting, Row>,
    /// Transitions with signals, and those on classes that no column stands for in that state.
    slow: FxHashMap<(Row, Class), (Row, Range<u32>)>,
    determinizer: Determinizer,
    limit: usize,
    pub generation: Generation,
    pub bytes: usize,
    pub rollovers: u64,
}

impl Dfa {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    #[inline]
    pub fn table(&self) -> &[Row] {
        &self.table
    }

    #[inline]
    pub fn next(&self, row: Row, column: u8) -> Row {
        self.table[row as usize * COLUMNS + column as usize]
    }

    /// Follows known transitions over ASCII. Returns the state reached and the bytes taken.
    #[inline]
    pub fn walk_ascii(&self, mut row: Row, bytes: &[u8]) -> (Row, usize) {
        for (taken, byte) in bytes.iter().enumerate() {
            match self.table.get(row as usize * COLUMNS + *byte as usize) {
                Some(&next) if next != UNKNOWN && byte.is_ascii() => row = next,
                _ => return (row, taken),
            }
        }
        (row, bytes.len())
    }

    #[inline]
    pub fn ages(&self, row: Row) -> Ages {
        self.ages[row as usize]
    }

    pub fn mode(&self, row: Row) -> Mode {
        self.states[row as usize].0.mode
    }

    pub fn threads(&self, row: Row) -> &[Aged] {
        slice(&self.arena, &self.states[row as usize].1)
    }

    /// The state without threads at offset `at`. Building it may roll the table over.
    #[inline]
    pub fn blank(&mut self, program: &Program, mode: Mode, text: Text, at: usize) -> Row {
        let alphabet = &program.alphabet;
        let mut setting = Setting { mode, context: text.context(alphabet, Position::at(at)) };
        if alphabet.has_marks && matches!(mode, Mode::Factor(_)) {
            setting.context.is_loose = true;
            if let Some(mark) = text.before(at).bytes().last().filter(|byte| is_mark(*byte)) {
                setting.context = setting.context.after(alphabet, alphabet.class(mark.into()));
            }
        }
        self.blanks.get(&setting).copied().unwrap_or_else(|| self.add_blank(program, setting))
    }

    #[cold]
    fn add_blank(&mut self, program: &Program, setting: Setting) -> Row {
        self.determinizer.threads.clear();
        let row = self.intern(program, setting);
        self.blanks.insert(setting, row);
        row
    }

    /// Makes lanes that meet `UNKNOWN` carry on from `row`.
    pub fn recover_at(&mut self, row: Row) {
        if self.table[0] != row {
            self.table[..COLUMNS].fill(row);
        }
    }

    /// Follows any transition and returns its signals. Building it may roll the table over.
    #[inline]
    pub fn step(&mut self, program: &Program, row: Row, class: Class) -> (Row, &[Aged]) {
        match self.next(row, program.alphabet.info(class).column) {
            UNKNOWN => match self.slow.get(&(row, class)).cloned() {
                Some((next, signals)) => (next, slice(&self.arena, &signals)),
                None => (self.build(program, row, class), &self.determinizer.signals),
            },
            next => (next, &[]),
        }
    }

    #[inline(never)]
    fn build(&mut self, program: &Program, row: Row, class: Class) -> Row {
        let (setting, threads) = self.states[row as usize].clone();
        self.determinizer
            .compute(Transition { program, setting, class }, slice(&self.arena, &threads));
        let has_column = match program.alphabet.info(class) {
            info if info.column == NO_COLUMN => false,
            info if info.shares_column => {
                !self.threads(row).iter().any(|thread| thread.awaits_inner_letter(program))
            }
            _ => true,
        };
        let generation = self.generation;
        let context = setting.context.after(&program.alphabet, class);
        let next = self.intern(program, Setting { context, ..setting });
        let (signals, info) = (&self.determinizer.signals, program.alphabet.info(class));
        let cost = SLOW_TRANSITION_BYTES + size_of_val(&**signals);
        if generation != self.generation {
            // `row` is gone.
        } else if signals.is_empty() && has_column {
            let entries = &mut self.table[row as usize * COLUMNS..];
            ascii_bytes(info.ascii)
                .chain([info.column])
                .for_each(|column| entries[column as usize] = next);
        } else if self.bytes + cost <= self.limit {
            self.bytes += cost;
            self.slow.insert((row, class), (next, store(&mut self.arena, signals)));
        }
        next
    }

    /// The row for the determinizer's threads.
    fn intern(&mut self, program: &Program, setting: Setting) -> Row {
        let hash = FxBuildHasher.hash_one((setting, &self.determinizer.threads));
        let is_same = |row: &&Row| {
            self.states[**row as usize].0 == setting
                && self.threads(**row) == self.determinizer.threads
        };
        if let Some(row) = self.rows_by_hash.get(&hash).filter(is_same) {
            return *row;
        }
        let cost = STATE_BYTES + size_of_val(&*self.determinizer.threads);
        if self.bytes + cost > self.limit || self.states.len() > Row::MAX as usize {
            self.roll_over();
        }
        if self.states.is_empty() {
            self.add_row(setting, 0..0, Ages::default());
        }
        let threads = &self.determinizer.threads;
        let oldest = threads.iter().map(|thread| thread.start).max().unwrap_or(0) as u8;
        let hold = threads.iter().map(|thread| thread.hold(program)).max().unwrap_or(0) as u8;
        // After a mark a factor may start that the prefilter does not expect, so a walk goes on.
        let oldest =
            oldest.max(u8::from(setting.context.is_loose && setting.context.gap == LONG_GAP));
        let threads = store(&mut self.arena, threads);
        let row = self.add_row(setting, threads, Ages { oldest, hold });
        self.rows_by_hash.insert(hash, row);
        self.bytes += cost;
        debug_assert!(self.bytes <= self.limit || row == 1, "only a first state may be too large");
        row
    }

    fn add_row(&mut self, setting: Setting, threads: Range<u32>, ages: Ages) -> Row {
        debug_assert!(self.states.len() <= Row::MAX.into());
        let row = self.states.len() as Row;
        self.states.push((setting, threads));
        self.ages.push(ages);
        self.table.extend([UNKNOWN; COLUMNS]);
        self.table[row as usize * COLUMNS + SKIP_COLUMN as usize] = row;
        row
    }

    fn roll_over(&mut self) {
        self.table.clear();
        self.ages.clear();
        self.states.clear();
        self.arena.clear();
        self.rows_by_hash.clear();
        self.blanks.clear();
        self.slow.clear();
        self.generation = Generation::default();
        (self.bytes, self.rollovers) = (0, self.rollovers + 1);
    }
}

#[inline]
pub fn slice<'a>(arena: &'a [Aged], range: &Range<u32>) -> &'a [Aged] {
    &arena[range.start as usize..range.end as usize]
}

pub fn store(arena: &mut Vec<Aged>, items: &[Aged]) -> Range<u32> {
    arena.extend_from_slice(items);
    (arena.len() - items.len()) as u32..arena.len() as u32
}
