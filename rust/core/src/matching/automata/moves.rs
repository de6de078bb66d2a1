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

/// What a step makes of one thread.
#[derive(Clone, Copy)]
struct Move {
    /// Which of those before the step. The new one is the last.
    from: u32,
    to: StateId,
    value_start: Option<Side>,
    value_end: Option<Side>,
}

/// Of the symbol.
#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

struct Step {
    moves: Box<[Move]>,
    /// The best match, and where it ends.
    best: Option<(Move, Side)>,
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
        let at = |side| match side {
            Side::Before => symbol.start,
            Side::After => symbol.end,
        };
        threads.push(Thread {
            state: 0,
            start: symbol.start,
            value_start: UNSET,
            value_end: UNSET,
        });
        let moved = |it: &Move| {
            let mut thread = Thread { state: it.to, ..threads[it.from as usize] };
            if it.value_start.is_some() | it.value_end.is_some() {
                thread.value_start = it.value_start.map_or(thread.value_start, at);
                thread.value_end = it.value_end.map_or(thread.value_end, at);
            }
            thread
        };
        let best = step.best.map(|(it, end)| Match { thread: moved(&it), end: at(end) });
        self.spare.clear();
        self.spare.extend(step.moves.iter().map(moved));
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
        let side = |at: Position| if at == BEFORE { Side::Before } else { Side::After };
        let changed = |at: Position| (at != UNSET).then(|| side(at));
        let to_move = |it: &Thread| Move {
            from: it.start.0.min(threads.len() as u64) as u32,
            to: it.state,
            value_start: changed(it.value_start),
            value_end: changed(it.value_end),
        };
        let moves: Box<[Move]> = scratch.threads.iter().map(to_move).collect();
        let best = scratch.matches.first().map(|it| (to_move(&it.thread), side(it.end)));
        let cost = STEP_BYTES + size_of_val(&*self.key) + size_of_val(&*moves);
        if self.bytes + cost > MAX_BYTES {
            self.steps.clear();
            self.bytes = 0;
        }
        self.bytes += cost;
        Step { moves, best }
    }
}
