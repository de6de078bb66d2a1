//! Determinizing, one transition at a time: threads are stepped with ages in place of positions.

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::step::{NfaStep, Scratch, Symbol, Thread, UNSET};
use crate::matching::compile::{Class, CompiledRule, Context, Program, State, StateId};
use crate::matching::text::Position;
use crate::rule::ChannelKind;

/// Older threads would multiply the states of every other rule by their age.
const MAX_AGE: u16 = 64;
pub const NO_AGE: u16 = u16::MAX;
/// The position that ages are measured back from.
const NOW: u64 = 1 << 20;
/// In place of a state: the rule wakes on its first symbol.
const WAKES_AT_ONCE: StateId = StateId::MAX;
const MAX_OPENINGS_BYTES: usize = 1 << 20;

/// What a state is a state of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Stream(ChannelKind),
    Factor(ChannelKind),
    /// One rule from every start, with no upper bound on its repeats.
    Relaxed(u32),
    /// One rule from one start.
    Anchored {
        rule: u32,
        goal: Goal,
    },
}

/// Which matches an anchored search is after.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Best,
    All,
}

impl Mode {
    fn rules(self, program: &Program) -> Range<u32> {
        match self {
            Self::Stream(_) | Self::Factor(_) => 0..program.rules.len() as u32,
            Self::Relaxed(rule) | Self::Anchored { rule, .. } => rule..rule + 1,
        }
    }

    /// Threads that have one age and no order leave far fewer states.
    fn is_ageless(self) -> bool {
        matches!(self, Self::Factor(_) | Self::Relaxed(_))
    }

    fn entry(self, rule: &CompiledRule, class: Class) -> Option<StateId> {
        match self {
            Self::Stream(kind) | Self::Factor(kind) if !rule.role.channels.contains(kind) => None,
            Self::Factor(_) => Some(rule.factor),
            _ => rule.entry_on(class),
        }
    }
}

/// A thread, or a match, by how many symbols ago its parts began and ended.
///
/// An anchored search knows its start, and ages would give it a state for every length. So there
/// `value_start` counts from the start, and `start` is kept only while a value may still open.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Aged {
    pub rule: u32,
    state: StateId,
    pub start: u16,
    pub value_start: u16,
    pub value_end: u16,
    /// For a match.
    pub end: u16,
}

impl Aged {
    fn new(rule: u32, thread: &Thread, end: Position) -> Self {
        let age = |at: Position| if at == UNSET { NO_AGE } else { (NOW + 1 - at.0) as u16 };
        let [start, value_start, value_end, end] =
            [thread.start, thread.value_start, thread.value_end, end].map(age);
        Self { rule, state: thread.state, start, value_start, value_end, end }
    }

    /// `length` is that of the match before the symbol.
    fn anchored(program: &Program, rule: u32, thread: &Thread, end: Position, length: u16) -> Self {
        let aged = Self::new(rule, &Thread { value_start: UNSET, ..*thread }, end);
        let value_start = match thread.value_start {
            UNSET => NO_AGE,
            Position(now @ NOW..) => length + (now - NOW) as u16,
            Position(earlier) => (NOW - earlier - 1) as u16,
        };
        let start = if program.nfa.may_open_value[thread.state as usize] { length + 1 } else { 1 };
        Self { start, value_start, ..aged }
    }

    fn wake(rule: u32, start: u16) -> Self {
        Self { rule, state: WAKES_AT_ONCE, start, value_start: NO_AGE, value_end: NO_AGE, end: 0 }
    }

    pub fn awaits_inner_letter(&self, program: &Program) -> bool {
        program.awaits_inner_letter[self.state as usize]
    }

    /// In the stream table, how many symbols wait for this thread.
    pub fn hold(&self, program: &Program) -> u16 {
        let holds = program.rules[self.rule as usize].role.holds && self.value_start != NO_AGE;
        if holds { self.value_start } else { 0 }
    }
}

/// All of a state but its threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Setting {
    pub mode: Mode,
    pub context: Context,
}

/// In one word, as every skip of the prefilter ends by looking its setting up.
impl Hash for Setting {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mode = match self.mode {
            Mode::Stream(kind) | Mode::Factor(kind) => kind as u64,
            Mode::Relaxed(rule) => rule.into(),
            Mode::Anchored { rule, goal } => u64::from(rule) << 2 | goal as u64,
        };
        hasher.write_u64(
            mode << 24 | u64::from(self.context.gap) << 16 | u64::from(self.context.last),
        );
    }
}

/// A transition to compute, but for the threads that take it.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    pub program: &'a Program,
    pub setting: Setting,
    pub class: Class,
}

/// The results of a transition, and the memory to compute them in.
#[derive(Default)]
pub struct Determinizer {
    /// By rule, then by priority, which puts a rule's oldest thread first.
    pub threads: Vec<Aged>,
    /// The matches of an anchored rule; otherwise the rules to wake.
    pub signals: Vec<Aged>,
    openings: Openings,
    stepper: Stepper,
}

/// The threads that start on a class. They are the same in every state, and cost most to compute.
#[derive(Default)]
struct Openings {
    by_class: FxHashMap<(Setting, Class), Box<[Aged]>>,
    bytes: usize,
}

impl Openings {
    fn on(&mut self, on: Transition, stepper: &mut Stepper) -> &[Aged] {
        if self.bytes > MAX_OPENINGS_BYTES {
            *self = Self::default();
        }
        self.by_class.entry((on.setting, on.class)).or_insert_with(|| {
            let mut opened = Vec::new();
            on.setting.mode.rules(on.program).for_each(|rule| stepper.open(on, rule, &mut opened));
            self.bytes += 64 + size_of_val(&*opened);
            opened.into()
        })
    }
}

impl Determinizer {
    pub fn compute_anchored(&mut self, on: Transition, threads: &[Aged]) {
        let Transition { program, setting, class } = on;
        self.threads.clear();
        self.signals.clear();
        let Mode::Anchored { rule, .. } = setting.mode else { return };
        let entry = program.rules[rule as usize].entry_on(class).filter(|_| threads.is_empty());
        let scratch = self.stepper.step(on, threads, entry);
        let length = threads.iter().map(|thread| thread.start).max().unwrap_or(0);
        let aged = |thread, end| Aged::anchored(program, rule, thread, end, length);
        self.threads.extend(scratch.threads.iter().map(|thread| aged(thread, UNSET)));
        self.signals.extend(scratch.matches.iter().map(|found| aged(&found.thread, found.end)));
    }

    pub fn compute(&mut self, on: Transition, threads: &[Aged]) {
        self.threads.clear();
        self.signals.clear();
        let mut openings = self.openings.on(on, &mut self.stepper);
        for own in threads.chunk_by(|a, b| a.rule == b.rule).filter(|own| may_survive(on, own)) {
            let mut take_while = |is_taken: &dyn Fn(u32) -> bool| {
                let taken;
                (taken, openings) =
                    openings.split_at(openings.iter().take_while(|it| is_taken(it.rule)).count());
                taken
            };
            self.threads.extend(take_while(&|rule| rule < own[0].rule));
            let opened = take_while(&|rule| rule == own[0].rule);
            self.stepper.advance(on, own, opened, &mut self.threads);
        }
        self.threads.extend(openings);
        self.signals.extend(self.threads.extract_if(.., |thread| thread.state == WAKES_AT_ONCE));
        debug_assert!(self.threads.is_sorted_by_key(|thread| (thread.rule, Reverse(thread.start))));
        debug_assert!(self.threads.iter().all(|thread| (1..=MAX_AGE).contains(&thread.start)));
    }
}

/// ASCII bytes on which an anchored state has the same transition as on `class`. As it starts no
/// new thread, they are all that its threads do not tell apart.
pub fn ascii_alike(program: &Program, threads: &[Aged], class: Class) -> u128 {
    let (alphabet, info) = (&program.alphabet, program.alphabet.info(class));
    if threads.is_empty() || info.invisible {
        return info.ascii;
    }
    let alike_to = |thread: &Aged| match program.nfa.states[thread.state as usize] {
        State::Char { set, .. } if alphabet.contains(set, class) => alphabet.ascii_members(set),
        State::Char { set, .. } => !alphabet.ascii_members(set),
        _ => info.ascii,
    };
    threads.iter().map(alike_to).fold(info.ascii_alike_from_ahead, |all, alike| all & alike)
}

/// A quick test that spares most rules their step.
#[inline]
fn may_survive(Transition { program, setting, class }: Transition, own: &[Aged]) -> bool {
    setting.context.may_skip(&program.alphabet, class)
        || own.iter().any(|thread| match program.nfa.states[thread.state as usize] {
            State::Char { set, .. } => program.alphabet.contains(set, class),
            _ => true,
        })
}

#[derive(Default)]
struct Stepper {
    scratch: Scratch,
    input: Vec<Thread>,
}

impl Stepper {
    fn step(&mut self, on: Transition, own: &[Aged], entry: Option<StateId>) -> &Scratch {
        let Transition { program, setting, class } = on;
        let ago = |age: u16| if age == NO_AGE { UNSET } else { Position(NOW - u64::from(age)) };
        let is_anchored = matches!(setting.mode, Mode::Anchored { .. });
        self.input.clear();
        self.input.extend(own.iter().map(|thread| Thread {
            state: thread.state,
            start: ago(thread.start),
            // One further back, so that it cannot be taken for a value that opens on this symbol.
            value_start: ago(thread.value_start.saturating_add(is_anchored.into())),
            value_end: ago(thread.value_end),
        }));
        let symbol = Symbol {
            context: setting.context,
            class,
            start: Position(NOW),
            end: Position(NOW + 1),
        };
        let exhaustive = matches!(setting.mode, Mode::Anchored { goal: Goal::All, .. });
        NfaStep { program, scratch: &mut self.scratch, symbol, exhaustive }.run(&self.input, entry);
        &self.scratch
    }

    /// Adds the threads of a rule that start on the symbol, or one that says that it wakes.
    fn open(&mut self, on: Transition, rule: u32, output: &mut Vec<Aged>) {
        if let Some(entry) = on.setting.mode.entry(&on.program.rules[rule as usize], on.class) {
            self.step(on, &[], Some(entry));
            self.collect(on, Aged::wake(rule, 1), &[], output);
        }
    }

    /// The same for a rule that has its `own` threads, which come before those that have `opened`.
    fn advance(&mut self, on: Transition, own: &[Aged], opened: &[Aged], output: &mut Vec<Aged>) {
        self.step(on, own, None);
        self.collect(on, Aged::wake(own[0].rule, own[0].start + 1), opened, output);
    }

    /// Adds the threads of the last step and then those `opened`, or just `wake`.
    fn collect(&self, on: Transition, wake: Aged, opened: &[Aged], output: &mut Vec<Aged>) {
        let (Scratch { threads, matches, .. }, mode) = (&self.scratch, on.setting.mode);
        if !matches.is_empty() || opened.first().is_some_and(|it| it.state == WAKES_AT_ONCE) {
            return output.push(wake);
        }
        let (first, rule) = (output.len(), &on.program.rules[wake.rule as usize]);
        let ageless = |state| Aged { state, start: 1, ..wake };
        let aged = |thread: &Thread| {
            let value_start = thread.finding_start(rule);
            Aged::new(wake.rule, &Thread { value_start, value_end: UNSET, ..*thread }, UNSET)
        };
        match mode {
            Mode::Factor(_) => output.extend(threads.iter().map(|it| ageless(it.state))),
            Mode::Relaxed(_) => {
                output.extend(threads.iter().map(|it| ageless(on.program.nfa.relaxed(it.state))));
            }
            _ => output.extend(threads.iter().map(aged)),
        }
        if output.get(first).is_some_and(|oldest| oldest.start > MAX_AGE) {
            output.truncate(first);
            return output.push(wake);
        }
        output.extend(opened.iter().filter(|new| !self.scratch.has_reached(new.state)));
        if mode.is_ageless() {
            output[first..].sort_unstable_by_key(|thread| thread.state);
            let mut last = None;
            output
                .extract_if(first.., |it| last.replace(it.state) == Some(it.state))
                .for_each(drop);
        }
    }
}
