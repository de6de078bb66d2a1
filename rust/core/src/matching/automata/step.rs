//! Moving one rule's threads over one symbol, in leftmost-first priority order.
//!
//! An invisible character is read both ways, so that folding never removes a detection: first as
//! absent, then as an ordinary character that a class may take or an assertion may see.

use crate::matching::compile::{
    Class, CompiledRule, Context, EDGE, Edges, Look, Program, SetId, State, StateId,
};
use crate::matching::text::Position;

pub const UNSET: Position = Position(u64::MAX);

/// A match in progress. Between steps it waits at a state that needs the next symbol.
#[derive(Clone, Copy, Debug)]
pub struct Thread {
    pub state: StateId,
    pub start: Position,
    pub value_start: Position,
    pub value_end: Position,
}

impl Thread {
    /// Where its finding would start. `UNSET` while it is still in its context.
    #[inline]
    pub fn finding_start(&self, rule: &CompiledRule) -> Position {
        if rule.releases_context { self.value_start } else { self.start }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub thread: Thread,
    pub end: Position,
}

impl Match {
    /// The value group if one took part, otherwise the whole match.
    pub fn value(&self) -> (Position, Position) {
        match self.thread.value_start {
            UNSET => (self.thread.start, self.end),
            start => (start, self.thread.value_end),
        }
    }
}

/// One symbol in its place. `EDGE` is the end of the text.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub context: Context,
    pub class: Class,
    pub start: Position,
    pub end: Position,
}

/// A set of states that empties in constant time.
#[derive(Default)]
struct Visited {
    stamps: Vec<u32>,
    now: u32,
}

impl Visited {
    #[inline]
    fn clear(&mut self, states: usize) {
        if self.now == u32::MAX || self.stamps.is_empty() {
            *self = Self { stamps: vec![0; states], now: 0 };
        }
        self.now += 1;
    }

    #[inline]
    fn insert(&mut self, state: StateId) -> bool {
        std::mem::replace(&mut self.stamps[state as usize], self.now) != self.now
    }
}

/// Working memory for steps, kept so that they do not allocate.
#[derive(Default)]
pub struct Scratch {
    before: Visited,
    after: Visited,
    stack: Vec<Thread>,
    /// The threads that survive the last step.
    pub threads: Vec<Thread>,
    /// The matches that the last step reached, best first.
    pub matches: Vec<Match>,
}

impl Scratch {
    /// Whether a thread of the last step came to this state after the symbol.
    #[inline]
    pub fn has_reached(&self, state: StateId) -> bool {
        self.after.stamps[state as usize] == self.after.now
    }
}

pub struct NfaStep<'a> {
    pub program: &'a Program,
    pub scratch: &'a mut Scratch,
    pub symbol: Symbol,
    /// Whether threads of lower priority than a match live on.
    pub exhaustive: bool,
}

impl NfaStep<'_> {
    /// Moves `threads`, then a new thread from `entry`, leaving the results in the scratch.
    #[inline]
    pub fn run(mut self, threads: &[Thread], entry: Option<StateId>) {
        let states = self.program.nfa.states.len();
        self.scratch.before.clear(states);
        self.scratch.after.clear(states);
        self.scratch.threads.clear();
        self.scratch.matches.clear();
        let invisible = self.symbol.context.may_skip(&self.program.alphabet, self.symbol.class);
        for &thread in threads {
            if invisible && self.scratch.after.insert(thread.state) {
                self.scratch.threads.push(thread);
            }
            self.reach_symbol(thread);
            if self.is_cut() {
                return;
            }
        }
        if let Some(state) = entry {
            let start = self.symbol.start;
            self.reach_symbol(Thread { state, start, value_start: UNSET, value_end: UNSET });
        }
    }

    #[inline]
    fn is_cut(&self) -> bool {
        !self.scratch.matches.is_empty() && !self.exhaustive
    }

    /// Follows empty transitions up to the symbol, now that it is known, and over it.
    #[inline]
    fn reach_symbol(&mut self, thread: Thread) {
        if let State::Char { .. } = self.program.nfa.states[thread.state as usize] {
            self.take_symbol(thread);
        } else {
            self.follow::<false>(thread);
        }
    }

    #[inline]
    fn take_symbol(&mut self, thread: Thread) {
        let Program { nfa, alphabet, .. } = self.program;
        let info = alphabet.info(self.symbol.class);
        let next = match nfa.states[thread.state as usize] {
            State::Char { set, next } if alphabet.contains(set, self.symbol.class) => {
                // Taking an invisible character first would leave a counted value one short.
                let leads = info.invisible && thread.start == self.symbol.start;
                Some(next).filter(|_| !leads || self.may_lead_with_invisible(&thread, set))
            }
            State::Term { edges: Edges::Only(c), .. } => {
                (info.term_char == Some(c)).then_some(thread.state + 1)
            }
            State::Term { .. } => {
                info.term_char.and_then(|c| nfa.term_edges.get(&(thread.state, c)).copied())
            }
            _ => None,
        };
        if let Some(state) = next {
            self.follow::<true>(Thread { state, ..thread });
        }
    }

    /// A match may begin with an invisible character as context, or if it asks for just those.
    fn may_lead_with_invisible(&self, thread: &Thread, set: SetId) -> bool {
        let Program { rules, only_invisible, .. } = self.program;
        let rule = &rules[rules.partition_point(|rule| rule.last_state < thread.state)];
        thread.state > rule.entry
            || only_invisible[set as usize]
            || thread.finding_start(rule) == UNSET
    }

    /// Follows empty transitions, depth first, before the symbol or `AFTER` it.
    fn follow<const AFTER: bool>(&mut self, mut thread: Thread) {
        let floor = self.scratch.stack.len();
        let here = if AFTER { self.symbol.end } else { self.symbol.start };
        loop {
            let visited = if AFTER { &mut self.scratch.after } else { &mut self.scratch.before };
            let next = match self.program.nfa.states[thread.state as usize] {
                _ if !visited.insert(thread.state) => None,
                State::Split { preferred, other } => {
                    self.scratch.stack.push(Thread { state: other, ..thread });
                    Some(preferred)
                }
                State::Value { opens, next } => {
                    *(if opens { &mut thread.value_start } else { &mut thread.value_end }) = here;
                    Some(next)
                }
                State::Look { look, next } => self.test::<AFTER>(look, thread).then_some(next),
                State::Char { .. } => {
                    self.arrive::<AFTER>(thread);
                    None
                }
                State::Term { edges, exit } => {
                    if edges != Edges::None {
                        self.arrive::<AFTER>(thread);
                    }
                    exit
                }
                State::Match => {
                    self.scratch.matches.push(Match { thread, end: here });
                    None
                }
            };
            if self.is_cut() {
                return self.scratch.stack.truncate(floor);
            }
            match next {
                Some(state) => thread.state = state,
                None if self.scratch.stack.len() == floor => return,
                None => thread = self.scratch.stack.pop().unwrap_or(thread),
            }
        }
    }

    #[inline]
    fn arrive<const AFTER: bool>(&mut self, thread: Thread) {
        if AFTER { self.scratch.threads.push(thread) } else { self.take_symbol(thread) }
    }

    /// Whether the thread passes an assertion now. One that needs the next symbol waits for it.
    fn test<const AFTER: bool>(&mut self, look: u32, thread: Thread) -> bool {
        let alphabet = &self.program.alphabet;
        let look = self.program.nfa.looks[look as usize];
        let Symbol { context, class, .. } = self.symbol;
        if !AFTER {
            return context.satisfies(alphabet, look, class);
        }
        if let Look::Behind(_) = look {
            return context.after(alphabet, class).satisfies(alphabet, look, EDGE);
        }
        self.scratch.threads.push(thread);
        false
    }
}
