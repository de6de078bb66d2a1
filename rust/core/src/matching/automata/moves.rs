//! Steps of the NFA, memoised for a search that goes thread by thread.
//!
//! Such threads have starts of any age, so they make no state of a table. But which thread becomes
//! which depends on their NFA states alone, and that is what is kept here.

use rustc_hash::FxHashMap;

use super::step::{Match, NfaStep, Scratch, Symbol, Thread, UNSET};
use crate::matching::compile::{Program, StateId};
use crate::matching::text::Position;

const MAX_BYTES: usize = 1 << 20;
/// What a step takes besides its key and its moves.
const STEP_BYTES: usize = 96;

/// Stand-ins for the positions around the symbol. Smaller ones number the threads before the step.
const BEFORE: Position = Position(u32::MAX as u64);
const AFTER: Position = Position(BEFORE.0 + 1);

/// A step with stand-ins for positions. A value's end is `UNSET` where the step leaves it alone.
struct Step {
    threads: Box<[Thread]>,
    best: Option<Match>,
}

#[derive(Default)]
pub struct Moves {
    /// By the symbol, the entry and the threads' states.
    steps: FxHashMap<Box<[u32]>, Step>,
    bytes: usize,
    key: Vec<u32>,
    scratch: Scratch,
    spare: Vec<Thread>,
}

impl Moves {
    /// Moves `threads`, then a new thread from `entry`. Returns the best match that they reach.
    pub fn step(
        &mut self,
        program: &Program,
        threads: &mut Vec<Thread>,
        entry: Option<StateId>,
        symbol: Symbol,
    ) -> Option<Match> {
        let Symbol { context, class, .. } = symbol;
        self.key.clear();
        self.key.extend([u32::from(context.last) << 16 | u32::from(class), context.gap.into()]);
        self.key.push(entry.unwrap_or(StateId::MAX));
        self.key.extend(threads.iter().map(|thread| thread.state));
        let step = match self.steps.get(&*self.key) {
            Some(step) => step,
            None => {
                let step = self.compute(program, threads, entry, symbol);
                self.steps.entry(self.key[..].into()).or_insert(step)
            }
        };
        let place = |stand_in: Position, kept: Position| match stand_in {
            BEFORE => symbol.start,
            AFTER => symbol.end,
            _ => kept,
        };
        let new = Thread { state: 0, start: symbol.start, value_start: UNSET, value_end: UNSET };
        let moved = |to: &Thread| {
            let from = threads.get(to.start.0 as usize).unwrap_or(&new);
            let value_start = place(to.value_start, from.value_start);
            let value_end = place(to.value_end, from.value_end);
            Thread { state: to.state, start: from.start, value_start, value_end }
        };
        let best =
            step.best.map(|it| Match { thread: moved(&it.thread), end: place(it.end, UNSET) });
        self.spare.clear();
        self.spare.extend(step.threads.iter().map(moved));
        std::mem::swap(threads, &mut self.spare);
        best
    }

    #[inline(never)]
    fn compute(
        &mut self,
        program: &Program,
        threads: &[Thread],
        entry: Option<StateId>,
        symbol: Symbol,
    ) -> Step {
        let numbered = (0..).map(Position).zip(threads).map(|(start, &Thread { state, .. })| {
            Thread { state, start, value_start: UNSET, value_end: UNSET }
        });
        self.spare.clear();
        self.spare.extend(numbered);
        let (scratch, symbol) = (&mut self.scratch, Symbol { start: BEFORE, end: AFTER, ..symbol });
        NfaStep { program, scratch, symbol, exhaustive: false }.run(&self.spare, entry);
        let cost = STEP_BYTES + size_of_val(&*self.key) + size_of_val(&*scratch.threads);
        if self.bytes + cost > MAX_BYTES {
            self.steps.clear();
            self.bytes = 0;
        }
        self.bytes += cost;
        Step { threads: scratch.threads[..].into(), best: scratch.matches.first().copied() }
    }
}
