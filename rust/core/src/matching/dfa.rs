//! The first stage: a lazy, bounded table of steps for all rules at once.
//!
//! A state is the list of live threads with their ages. A rule whose thread matches, or passes
//! `MAX_AGE`, leaves the state and is woken in the second stage. Such a transition is never in
//! the table, so the scan loop tests one value only: `UNKNOWN`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use super::alphabet::{COLUMNS, Class, EDGE, SKIP_COLUMN};
use super::nfa::StateId;
use super::program::Program;
use super::step::{Context, Scratch, Step, Symbol, Thread, UNSET};
use super::text::Position;
use crate::policy::ChannelKind;

pub(super) type Row = u16;

/// As a transition: ask `Dfa::step`. As a row: it sends a lane that met one back to work.
pub(super) const UNKNOWN: Row = 0;

/// Older threads would multiply the states of every other rule by their age.
const MAX_AGE: u8 = 64;
const NO_VALUE: u8 = u8::MAX;
/// The position that ages are measured back from.
const NOW: u64 = 1000;
/// A row, its summary, and its entries in the vector and the map, with their spare capacity.
const STATE_BYTES: usize = 2 * COLUMNS + 160;
const SLOW_TRANSITION_BYTES: usize = 80;

/// Numbers every filling of every table, so that a row is never read in another table.
static GENERATIONS: AtomicU64 = AtomicU64::new(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct AgedThread {
    pub rule: u32,
    state: StateId,
    /// Symbols since the match began.
    pub age: u8,
    /// Symbols since the finding began.
    value_age: u8,
}

impl AgedThread {
    /// How many symbols wait for this thread.
    pub fn hold(&self, program: &Program) -> u8 {
        let holds = program.rules[self.rule as usize].role.holds && self.value_age != NO_VALUE;
        if holds { self.value_age } else { 0 }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    kind: ChannelKind,
    context: Context,
    /// By rule, then by priority, which puts a rule's oldest thread first.
    threads: Box<[AgedThread]>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub age: u8,
    pub hold: u8,
    /// Whether some thread would match if the text ended here.
    pub matches_at_end: bool,
}

/// A rule that the second stage must run, from `age` symbols back.
#[derive(Clone, Copy)]
pub(super) struct Wake {
    pub rule: u32,
    pub age: u8,
}

pub(super) struct Dfa {
    /// `COLUMNS` entries for each row. Every entry is the number of a row that exists.
    table: Vec<Row>,
    summaries: Vec<Summary>,
    keys: Vec<Arc<Key>>,
    rows: FxHashMap<Arc<Key>, Row>,
    /// Transitions that wake a rule, and those on classes without a column.
    slow: FxHashMap<(Row, Class), (Row, Box<[Wake]>)>,
    starts: [Row; 4],
    limit: usize,
    pub generation: u64,
    pub bytes: usize,
    pub rollovers: u64,
}

impl Dfa {
    pub fn new(limit: usize) -> Self {
        Self {
            table: Vec::new(),
            summaries: Vec::new(),
            keys: Vec::new(),
            rows: FxHashMap::default(),
            slow: FxHashMap::default(),
            starts: [UNKNOWN; 4],
            limit,
            generation: GENERATIONS.fetch_add(1, Ordering::Relaxed),
            bytes: 0,
            rollovers: 0,
        }
    }

    #[inline]
    pub fn table(&self) -> &[Row] {
        &self.table
    }

    #[inline]
    pub fn summary(&self, row: Row) -> Summary {
        self.summaries[row as usize]
    }

    pub fn threads(&self, row: Row) -> &[AgedThread] {
        &self.keys[row as usize].threads
    }

    /// The state without threads.
    pub fn blank(&mut self, program: &Program, kind: ChannelKind, context: Context) -> Row {
        let kind = program.same_rules_as[kind as usize];
        let at_start = context == Context::default();
        if at_start && self.starts[kind as usize] != UNKNOWN {
            return self.starts[kind as usize];
        }
        let key = Key { kind, context, threads: Box::default() };
        let row = self.intern(program, key, &mut Scratch::default());
        if at_start {
            self.starts[kind as usize] = row;
        }
        row
    }

    /// The state without threads, if the table has it already.
    pub fn known_blank(
        &self,
        program: &Program,
        kind: ChannelKind,
        context: Context,
    ) -> Option<Row> {
        let kind = program.same_rules_as[kind as usize];
        self.rows.get(&Key { kind, context, threads: Box::default() }).copied()
    }

    /// Makes lanes that meet `UNKNOWN` carry on from `row`.
    pub fn recover_at(&mut self, row: Row) {
        if self.table[0] != row {
            self.table[..COLUMNS].fill(row);
        }
    }

    /// Follows any transition, building it if need be. That may roll the table over.
    pub fn step(
        &mut self,
        program: &Program,
        scratch: &mut Scratch,
        row: Row,
        class: Class,
        wakes: &mut Vec<Wake>,
    ) -> Row {
        let known =
            self.table[row as usize * COLUMNS + program.alphabet.info(class).column as usize];
        if known != UNKNOWN {
            return known;
        }
        if let Some((next, woken)) = self.slow.get(&(row, class)) {
            wakes.extend_from_slice(woken);
            return *next;
        }
        let earlier_wakes = wakes.len();
        let key = successor(program, scratch, &self.keys[row as usize], class, wakes);
        let woken = &wakes[earlier_wakes..];
        let generation = self.generation;
        let next = self.intern(program, key, scratch);
        if generation != self.generation {
            return next;
        }
        let mut columns = program.alphabet.columns(class).peekable();
        let cost = SLOW_TRANSITION_BYTES + size_of_val(woken);
        if woken.is_empty() && columns.peek().is_some() {
            columns.for_each(|column| self.table[row as usize * COLUMNS + column] = next);
        } else if self.bytes + cost <= self.limit {
            self.bytes += cost;
            self.slow.insert((row, class), (next, woken.into()));
        }
        next
    }

    fn intern(&mut self, program: &Program, key: Key, scratch: &mut Scratch) -> Row {
        if let Some(row) = self.rows.get(&key) {
            return *row;
        }
        let cost = STATE_BYTES + size_of_val(&*key.threads);
        if self.bytes + cost > self.limit || self.keys.len() > Row::MAX as usize {
            *self = Self { rollovers: self.rollovers + 1, ..Self::new(self.limit) };
        }
        let summary = summarise(program, scratch, &key);
        let key = Arc::new(key);
        if self.keys.is_empty() {
            self.add_row(Arc::clone(&key), summary);
        }
        let row = self.add_row(Arc::clone(&key), summary);
        self.rows.insert(key, row);
        self.bytes += cost;
        row
    }

    fn add_row(&mut self, key: Arc<Key>, summary: Summary) -> Row {
        let row = self.keys.len() as Row;
        self.keys.push(key);
        self.summaries.push(summary);
        self.table.resize(self.keys.len() * COLUMNS, UNKNOWN);
        self.table[row as usize * COLUMNS + SKIP_COLUMN as usize] = row;
        row
    }
}

/// Steps one rule's threads, leaving the results in `scratch`.
fn step_rule(
    program: &Program,
    scratch: &mut Scratch,
    context: Context,
    class: Class,
    aged: &[AgedThread],
    entry: Option<StateId>,
) {
    let ago = |age: u8| if age == NO_VALUE { UNSET } else { Position(NOW - u64::from(age)) };
    let mut threads = std::mem::take(&mut scratch.spare);
    threads.clear();
    threads.extend(aged.iter().map(|thread| Thread {
        state: thread.state,
        start: ago(thread.age),
        value_start: ago(thread.value_age),
        value_end: UNSET,
    }));
    let symbol = Symbol { context, class, start: Position(NOW), end: Position(NOW + 1) };
    Step { program, scratch, symbol, exhaustive: false }.run(&threads, entry);
    scratch.spare = threads;
}

fn successor(
    program: &Program,
    scratch: &mut Scratch,
    from: &Key,
    class: Class,
    wakes: &mut Vec<Wake>,
) -> Key {
    let age = |start: Position| if start == UNSET { NO_VALUE } else { (NOW + 1 - start.0) as u8 };
    let mut threads = Vec::with_capacity(from.threads.len() + 4);
    let mut rest = &*from.threads;
    for (index, rule) in (0..).zip(&program.rules) {
        let own;
        (own, rest) = rest.split_at(rest.iter().take_while(|thread| thread.rule == index).count());
        let entry = rule.entry_on(class).filter(|_| rule.role.channels.contains(from.kind));
        if own.is_empty() && entry.is_none() {
            continue;
        }
        step_rule(program, scratch, from.context, class, own, entry);
        let too_old = scratch.threads.first().is_some_and(|oldest| age(oldest.start) > MAX_AGE);
        if too_old || !scratch.matches.is_empty() {
            wakes.push(Wake { rule: index, age: own.first().map_or(0, |oldest| oldest.age) + 1 });
            continue;
        }
        threads.extend(scratch.threads.iter().map(|thread| AgedThread {
            rule: index,
            state: thread.state,
            age: age(thread.start),
            value_age: age(rule.finding_start(thread)),
        }));
    }
    Key {
        kind: from.kind,
        context: from.context.after(&program.alphabet, class),
        threads: threads.into(),
    }
}

fn summarise(program: &Program, scratch: &mut Scratch, key: &Key) -> Summary {
    let matches_at_end = key.threads.chunk_by(|a, b| a.rule == b.rule).any(|own| {
        step_rule(program, scratch, key.context, EDGE, own, None);
        !scratch.matches.is_empty()
    });
    Summary {
        age: key.threads.iter().map(|thread| thread.age).max().unwrap_or(0),
        hold: key.threads.iter().map(|thread| thread.hold(program)).max().unwrap_or(0),
        matches_at_end,
    }
}
