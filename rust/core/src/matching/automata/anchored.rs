//! The lazy, bounded table of anchored searches. When it is full it starts again, empty.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::determinize::{Aged, Determinizer, Goal, Mode, Setting, Transition, ascii_alike};
use super::dfa::{slice, store};
use crate::matching::compile::{Class, Context, Program, ascii_bytes};

/// A state's description and its entry in the map.
const STATE_BYTES: usize = 80;
const OTHER_TRANSITION_BYTES: usize = 24;
const GOALS: usize = Goal::All as usize + 1;

/// A state: where its row starts in the table, and what a search must know on reaching it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Entry(u32);

impl Entry {
    const KNOWN: u32 = 1 << 31;
    const HAS_MATCHES: u32 = 1 << 30;
    const IS_FINAL: u32 = 1 << 29;
    const MAX_ROW: u32 = Self::IS_FINAL - 1;
    const DEAD: Self = Self(Self::KNOWN | Self::IS_FINAL);

    #[inline]
    pub fn is_known(self) -> bool {
        self.0 & Self::KNOWN != 0
    }

    /// Known, with threads left and no match.
    #[inline]
    pub fn is_plain(self) -> bool {
        self.0 & !Self::MAX_ROW == Self::KNOWN
    }

    #[inline]
    pub fn has_matches(self) -> bool {
        self.0 & Self::HAS_MATCHES != 0
    }

    /// No thread is left.
    #[inline]
    pub fn is_final(self) -> bool {
        self.0 & Self::IS_FINAL != 0
    }

    #[inline]
    fn row(self) -> usize {
        (self.0 & Self::MAX_ROW) as usize
    }
}

struct AnchoredState {
    setting: Setting,
    threads: Range<u32>,
    /// Those that the symbol before it completed, best first.
    matches: Range<u32>,
}

#[derive(Default)]
pub struct AnchoredDfa {
    /// A row has its rule's columns. Column 0 holds the number of its state, and so is not known.
    rows: Vec<Entry>,
    states: Vec<AnchoredState>,
    arena: Vec<Aged>,
    by_hash: FxHashMap<u64, Entry>,
    /// Transitions on classes without a byte in ASCII.
    others: FxHashMap<(Entry, Class), Entry>,
    /// For each rule and goal, a row that leads from the byte before to the first state.
    origins: Vec<Entry>,
    determinizer: Determinizer,
    limit: usize,
    pub bytes: usize,
    pub rollovers: u64,
}

impl AnchoredDfa {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit.min(Entry::MAX_ROW as usize), ..Self::default() }
    }

    #[inline]
    pub fn next(&self, entry: Entry, column: usize) -> Entry {
        self.rows[entry.row() + column]
    }

    #[inline]
    pub fn matches(&self, entry: Entry) -> &[Aged] {
        slice(&self.arena, &self.state(entry).matches)
    }

    #[inline]
    fn state(&self, entry: Entry) -> &AnchoredState {
        &self.states[self.rows[entry.row()].0 as usize]
    }

    #[inline]
    fn origin(&self, rule: u32, goal: Goal) -> Option<Entry> {
        self.origins.get(slot(rule, goal)).copied().filter(|origin| origin.is_known())
    }

    /// Counts the bytes, after the first, at which it is known that no match starts.
    #[inline]
    pub fn dead_starts(&self, program: &Program, rule: u32, bytes: &[u8]) -> usize {
        let Some(origin) = self.origin(rule, Goal::Best) else { return 0 };
        let rule = &program.rules[rule as usize];
        let is_dead = |pair: &&[u8]| {
            let start = self.next(origin, rule.columns.of(pair[0]));
            pair[1].is_ascii() && rule.entry_on(program.alphabet.class(pair[1].into())).is_none()
                || start.is_known() && self.next(start, rule.columns.of(pair[1])) == Entry::DEAD
        };
        bytes.windows(2).take_while(is_dead).count()
    }

    /// The first state of a search. Building it may roll the table over.
    #[inline(always)]
    pub fn start(&mut self, program: &Program, rule: u32, goal: Goal, context: Context) -> Entry {
        let byte_before = context.ascii_alike(&program.alphabet).trailing_zeros() as u8;
        let column = program.rules[rule as usize].columns.of(byte_before);
        match self.origin(rule, goal).map(|origin| self.next(origin, column)) {
            Some(start) if start.is_known() => start,
            _ => self.add_start(program, rule, goal, context),
        }
    }

    #[inline(never)]
    fn add_start(&mut self, program: &Program, rule: u32, goal: Goal, context: Context) -> Entry {
        self.determinizer.threads.clear();
        self.determinizer.signals.clear();
        let columns = &program.rules[rule as usize].columns;
        let start =
            self.intern(Setting { mode: Mode::Anchored { rule, goal }, context }, columns.count);
        let origin = self.origin(rule, goal).unwrap_or_else(|| self.add_row(columns.count));
        self.origins.resize(GOALS * program.rules.len(), Entry::default());
        self.origins[slot(rule, goal)] = origin;
        ascii_bytes(context.ascii_alike(&program.alphabet))
            .for_each(|byte| self.rows[origin.row() + columns.of(byte)] = start);
        start
    }

    /// Follows any transition. Building it may roll the table over.
    #[inline(never)]
    pub fn step(&mut self, program: &Program, rule: u32, from: Entry, class: Class) -> Entry {
        let columns = &program.rules[rule as usize].columns;
        let column = columns.of(program.alphabet.info(class).column);
        let known = match column {
            0 => self.others.get(&(from, class)).copied().unwrap_or_default(),
            _ => self.next(from, column),
        };
        if known.is_known() {
            return known;
        }
        let (setting, rollovers) = (self.state(from).setting, self.rollovers);
        let threads = slice(&self.arena, &self.state(from).threads);
        let alike = ascii_alike(program, threads, class);
        self.determinizer.compute_anchored(Transition { program, setting, class }, threads);
        let context = setting.context.after(&program.alphabet, class);
        let next =
            match (self.determinizer.threads.is_empty(), self.determinizer.signals.is_empty()) {
                (true, true) => Entry::DEAD,
                (is_final, has_no_match) => Entry(
                    self.intern(Setting { context, ..setting }, columns.count).0
                        | if is_final { Entry::IS_FINAL } else { 0 }
                        | if has_no_match { 0 } else { Entry::HAS_MATCHES },
                ),
            };
        if rollovers == self.rollovers {
            ascii_bytes(alike).for_each(|byte| self.rows[from.row() + columns.of(byte)] = next);
            if column == 0 && self.bytes + OTHER_TRANSITION_BYTES <= self.limit {
                self.bytes += OTHER_TRANSITION_BYTES;
                self.others.insert((from, class), next);
            }
        }
        next
    }

    /// The state with the determinizer's threads and matches.
    fn intern(&mut self, setting: Setting, width: usize) -> Entry {
        let Determinizer { threads, signals, .. } = &self.determinizer;
        let hash = FxBuildHasher.hash_one((setting, threads, signals));
        let is_same = |entry: &&Entry| {
            let state = self.state(**entry);
            state.setting == setting
                && slice(&self.arena, &state.threads) == threads
                && slice(&self.arena, &state.matches) == signals
        };
        if let Some(entry) = self.by_hash.get(&hash).filter(is_same) {
            return *entry;
        }
        let cost = STATE_BYTES + size_of::<Aged>() * (threads.len() + signals.len());
        // Its row, and perhaps an origin's.
        if self.bytes + cost + 2 * width * size_of::<Entry>() > self.limit {
            *self = Self {
                determinizer: std::mem::take(&mut self.determinizer),
                rollovers: self.rollovers + 1,
                ..Self::new(self.limit)
            };
        }
        let entry = self.add_row(width);
        self.rows[entry.row()] = Entry(self.states.len() as u32);
        let threads = store(&mut self.arena, &self.determinizer.threads);
        let matches = store(&mut self.arena, &self.determinizer.signals);
        self.states.push(AnchoredState { setting, threads, matches });
        self.by_hash.insert(hash, entry);
        self.bytes += cost;
        entry
    }

    fn add_row(&mut self, width: usize) -> Entry {
        let entry = Entry(Entry::KNOWN | self.rows.len() as u32);
        self.rows.resize(self.rows.len() + width, Entry::default());
        self.bytes += width * size_of::<Entry>();
        entry
    }
}

#[inline]
fn slot(rule: u32, goal: Goal) -> usize {
    GOALS * rule as usize + goal as usize
}
