//! One Thompson automaton for all of a policy's patterns and terms.

use rustc_hash::FxHashMap;

use super::expr::{Expr, Look};
use super::sets::SetId;

pub type StateId = u32;

pub const OPENING_BYTES: usize = 16;
const MAX_PATTERN_STATES: usize = 20_000;
/// So few optional rounds cost less than the false alarms of a relaxed repeat.
const MAX_COUNTED_ROUNDS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub enum State {
    Char {
        set: SetId,
        next: StateId,
    },
    /// A node of a term trie, with its edges in `Nfa::term_edges`.
    Term {
        edges: Edges,
        exit: Option<StateId>,
    },
    Split {
        preferred: StateId,
        other: StateId,
    },
    Look {
        look: u32,
        next: StateId,
    },
    /// One end of a value group.
    Value {
        opens: bool,
        next: StateId,
    },
    Match,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edges {
    None,
    /// Just one, to the next state. Most nodes are so, and a look in the map would miss the cache.
    Only(char),
    Others,
}

#[derive(Default)]
pub struct Nfa {
    pub states: Vec<State>,
    pub looks: Vec<Look>,
    /// For each state, once `finish` has run: whether a value group lies ahead of it.
    pub may_open_value: Vec<bool>,
    /// By state, as far as any has another than itself: see `relaxed`.
    relaxed: Vec<StateId>,
    /// Keyed by trie node and caseless character.
    pub term_edges: FxHashMap<(StateId, char), StateId>,
    /// How each spelling of a term starts, if that is in ASCII: bytes with bit 5 set, then zeros.
    pub term_openings: Vec<[u8; OPENING_BYTES]>,
}

impl Nfa {
    pub fn add(&mut self, state: State) -> StateId {
        self.states.push(state);
        (self.states.len() - 1) as StateId
    }

    pub fn add_look(&mut self, look: Look, next: StateId) -> StateId {
        self.looks.push(look);
        self.add(State::Look { look: (self.looks.len() - 1) as u32, next })
    }

    /// The node that `c` leads to, which is `target` if there was none.
    pub fn add_term_edge(&mut self, node: StateId, c: char, target: StateId) -> StateId {
        *self.term_edges.entry((node, c)).or_insert_with(|| {
            if let State::Term { edges, .. } = &mut self.states[node as usize] {
                let is_only = *edges == Edges::None && target == node + 1;
                *edges = if is_only { Edges::Only(c) } else { Edges::Others };
            }
            target
        })
    }

    /// The same place in the first optional round of each counted repeat. A thread that is put
    /// back there after every step matches no less, and has no count to multiply a table's states.
    #[inline]
    pub fn relaxed(&self, state: StateId) -> StateId {
        self.relaxed.get(state as usize).copied().unwrap_or(state)
    }

    /// The states from `first` on are so many optional rounds of one repeat, from the last.
    fn relax(&mut self, first: StateId, rounds: u32) {
        let end = self.states.len() as StateId;
        let size = (end - first) / rounds;
        self.relaxed.extend(self.relaxed.len() as StateId..end);
        for state in &mut self.relaxed[first as usize..] {
            *state = end - size + (*state - first) % size;
        }
    }

    /// Completes the automaton once every rule is in it.
    pub fn finish(&mut self) {
        self.may_open_value = self.fixed_point(|state, opens| match *state {
            State::Value { opens: true, .. } => true,
            State::Split { preferred, other } => opens[preferred as usize] || opens[other as usize],
            State::Char { next, .. } | State::Look { next, .. } | State::Value { next, .. } => {
                opens[next as usize]
            }
            State::Term { .. } | State::Match => false,
        });
    }

    /// For each state, a property that `holds` of it given that of its successors.
    pub fn fixed_point(&self, holds: impl Fn(&State, &[bool]) -> bool) -> Vec<bool> {
        let mut all = vec![false; self.states.len()];
        // A state mostly follows its successors, so a further round is needed only for loops.
        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for (id, state) in self.states.iter().enumerate() {
                let own = holds(state, &all);
                is_stable &= std::mem::replace(&mut all[id], own) == own;
            }
        }
        all
    }

    /// Returns the pattern's first state.
    pub fn add_pattern(&mut self, expr: &Expr) -> Result<StateId, String> {
        let mut compiler = Compiler { nfa: self, budget: MAX_PATTERN_STATES };
        let end = compiler.nfa.add(State::Match);
        compiler.compile(expr, end).ok_or_else(|| {
            format!(
                "the pattern has more than {MAX_PATTERN_STATES} parts once its repeats are written out; \
                 lower the counts, use + or *, or use terms"
            )
        })
    }
}

struct Compiler<'a> {
    nfa: &'a mut Nfa,
    budget: usize,
}

impl Compiler<'_> {
    /// Builds `expr` in front of `next`. `None` once the budget is spent.
    fn compile(&mut self, expr: &Expr, next: StateId) -> Option<StateId> {
        self.budget = self.budget.checked_sub(1)?;
        match expr {
            Expr::Set(set) => Some(self.nfa.add(State::Char { set: *set, next })),
            Expr::Accept => Some(self.nfa.add(State::Match)),
            Expr::Look(look) => Some(self.nfa.add_look(*look, next)),
            Expr::Concat(parts) => {
                parts.iter().try_rfold(next, |next, part| self.compile(part, next))
            }
            Expr::Either(parts) => {
                let (last, earlier) = parts.split_last()?;
                let last = self.compile(last, next)?;
                earlier.iter().try_rfold(last, |other, part| {
                    let preferred = self.compile(part, next)?;
                    Some(self.nfa.add(State::Split { preferred, other }))
                })
            }
            Expr::Value(body) => {
                let close = self.nfa.add(State::Value { opens: false, next });
                let next = self.compile(body, close)?;
                Some(self.nfa.add(State::Value { opens: true, next }))
            }
            Expr::Repeat { min, max, greedy, body } => self.repeat(body, *min, *max, *greedy, next),
        }
    }

    fn repeat(
        &mut self,
        body: &Expr,
        min: u32,
        max: Option<u32>,
        greedy: bool,
        exit: StateId,
    ) -> Option<StateId> {
        let again_or_exit = |again| match greedy {
            true => State::Split { preferred: again, other: exit },
            false => State::Split { preferred: exit, other: again },
        };
        let mut next = exit;
        let mut required = min;
        if let Some(max) = max {
            let first = self.nfa.states.len() as StateId;
            for _ in min..max {
                let again = self.compile(body, next)?;
                next = self.nfa.add(again_or_exit(again));
            }
            if max - min > MAX_COUNTED_ROUNDS {
                self.nfa.relax(first, max - min);
            }
        } else {
            // `x*` is built as `(x+)?`, which keeps priorities right when `x` can be empty.
            let loop_back = self.nfa.add(State::Match);
            next = self.compile(body, loop_back)?;
            self.nfa.states[loop_back as usize] = again_or_exit(next);
            match min {
                0 => next = self.nfa.add(again_or_exit(next)),
                _ => required -= 1,
            }
        }
        (0..required).try_fold(next, |next, _| self.compile(body, next))
    }
}
