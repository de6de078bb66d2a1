//! A policy's rules, compiled, and the automaton caches that its streams share.

use std::sync::OnceLock;

use regex_syntax::hir::ClassUnicode;
use rustc_hash::FxHashSet;

use super::alphabet::{Alphabet, Class, SEVERAL};
use super::anchored::Columns;
use super::expr::Expr;
use super::nfa::{Nfa, State, StateId};
use super::sets::{SetId, Sets};
use super::sieve::Sieve;
use super::step::{LONG_GAP, Thread, UNSET};
use super::text::Position;
use super::{scout, terms};
use crate::fold::{self, is_invisible};
use crate::rule::{ChannelKind, ChannelKinds, Filter, syntax};

const MAX_TAIL_CHARS: usize = 24;

/// The part that a rule plays in its policy.
pub(crate) struct Role {
    /// The position that findings name.
    pub rule: usize,
    pub channels: ChannelKinds,
    /// Whether text waits for the rule.
    pub holds: bool,
    pub filter: Filter,
}

pub(super) struct CompiledRule {
    pub role: Role,
    pub entry: StateId,
    pub scout: StateId,
    /// The rule's own states end with its entry, and those of its scout follow up to here.
    last_state: StateId,
    /// The most visible characters from the start of a match to where its scout wakes the rule.
    pub scout_reach: usize,
    pub max_len: Option<usize>,
    hold_back: Option<usize>,
    releases_context: bool,
    /// Optional context that was left out of the automaton.
    pub lead_in: Vec<(SetId, u32)>,
    /// Whether a match can begin with each class.
    starts_with: Vec<bool>,
    /// Whether a match can contain each class.
    pub contains: Vec<bool>,
    pub columns: Columns,
}

impl CompiledRule {
    #[inline]
    pub fn entry_on(&self, class: Class) -> Option<StateId> {
        self.starts_with[class as usize].then_some(self.entry)
    }

    /// Where the thread's finding would start. `UNSET` while it is still in its context.
    #[inline]
    pub fn finding_start(&self, thread: &Thread) -> Position {
        if self.releases_context { thread.value_start } else { thread.start }
    }
}

pub(crate) struct Program {
    pub(super) nfa: Nfa,
    pub(super) alphabet: Alphabet,
    /// In the order of their states.
    pub(super) rules: Vec<CompiledRule>,
    /// The bytes before a match that its rule may look at.
    pub(super) context_bytes: usize,
    /// How much of the end of bulk text the stream table reads.
    pub(super) tail_chars: usize,
    /// The rules whose matches may begin before that tail without their scout having been seen.
    pub(super) far_reaching: Vec<u32>,
    /// For each kind of channel, the first kind that has the same rules.
    pub(super) same_rules_as: [ChannelKind; 4],
    only_invisible: Vec<bool>,
    sieve: OnceLock<Option<Sieve>>,
}

#[derive(Default)]
pub(crate) struct ProgramBuilder {
    nfa: Nfa,
    sets: Sets,
    rules: Vec<CompiledRule>,
}

impl ProgramBuilder {
    pub fn add_pattern(&mut self, pattern: &str, role: Role) -> Result<(), String> {
        let expr = Expr::new(&syntax::parse(pattern)?, &mut self.sets)?;
        if expr.min_len() == 0 {
            return Err(
                "the pattern can match the empty string; make it need a character, as + does"
                    .into(),
            );
        }
        self.add_expr(expr, role)
    }

    /// Adds a pattern of which only the end of a match counts, and which may therefore be empty.
    pub fn add_boundary(&mut self, pattern: &str, role: Role) -> Result<(), String> {
        let mut expr = Expr::new(&syntax::parse(pattern)?, &mut self.sets)?;
        if expr.min_len() == 0 {
            let mut anything = ClassUnicode::empty();
            anything.negate();
            expr = Expr::Concat(vec![Expr::Set(self.sets.intern(&anything)), expr]);
        }
        self.add_expr(expr, role)
    }

    fn add_expr(&mut self, mut expr: Expr, role: Role) -> Result<(), String> {
        let always_has_value = expr.always_has_value();
        let mut lead_in = Vec::new();
        if always_has_value {
            expr.strip_lead_in(&mut lead_in);
        }
        let max_len = expr.max_len();
        if role.filter.validates() && max_len.is_none() {
            return Err(
                "validate needs a pattern of bounded length; write {m,n} in place of + and *"
                    .into(),
            );
        }
        // A match that fails validation is searched again, and its context may then be a value.
        let releases_context = always_has_value && !role.filter.validates();
        let entry = self.nfa.add_pattern(&expr)?;
        let scout = scout::choose(&expr, &self.sets);
        let scout_entry = self.nfa.add_pattern(&scout.expr)?;
        self.rules.push(CompiledRule {
            role,
            entry,
            scout: scout_entry,
            last_state: (self.nfa.states.len() - 1) as StateId,
            // An assertion at its end sees one character more.
            scout_reach: scout.reach + 1,
            max_len,
            hold_back: if releases_context { expr.max_len_from_value() } else { max_len },
            releases_context,
            lead_in,
            starts_with: Vec::new(),
            contains: Vec::new(),
            columns: Columns::default(),
        });
        Ok(())
    }

    pub fn add_terms(&mut self, terms: &[String], role: Role) -> Result<(), String> {
        let (entry, longest) = terms::add_terms(&mut self.nfa, &mut self.sets, terms)?;
        self.rules.push(CompiledRule {
            role,
            entry,
            scout: entry,
            last_state: entry,
            scout_reach: longest + 1,
            max_len: Some(longest),
            hold_back: Some(longest),
            releases_context: false,
            lead_in: Vec::new(),
            starts_with: Vec::new(),
            contains: Vec::new(),
            columns: Columns::default(),
        });
        Ok(())
    }

    pub fn build(self) -> Result<Program, String> {
        let Self { mut nfa, sets, mut rules } = self;
        nfa.finish();
        let alphabet = Alphabet::new(&sets.classes, &nfa)?;
        let mut first_state = 0;
        for rule in &mut rules {
            rule.starts_with = first_classes(&nfa, &alphabet, rule.entry);
            let states = &nfa.states[first_state..=rule.entry as usize];
            rule.contains = contained_classes(states, &alphabet);
            rule.columns = Columns::new(states, &nfa, &alphabet);
            first_state = rule.last_state as usize + 1;
        }
        let lead_in = |rule: &CompiledRule| rule.lead_in.iter().map(|(_, len)| *len as usize).sum();
        let context_chars = rules.iter().map(lead_in).max().unwrap_or(0) + usize::from(LONG_GAP);
        let same_rules_as = ChannelKind::ALL.map(|kind| {
            let alike = |other: &ChannelKind| {
                rules
                    .iter()
                    .all(|r| r.role.channels.contains(kind) == r.role.channels.contains(*other))
            };
            ChannelKind::ALL.into_iter().find(alike).unwrap_or(kind)
        });
        let reaches = rules.iter().map(|rule| rule.scout_reach);
        Ok(Program {
            nfa,
            alphabet,
            tail_chars: reaches.clone().filter(|reach| *reach <= MAX_TAIL_CHARS).max().unwrap_or(1),
            far_reaching: (0..)
                .zip(reaches)
                .filter(|(_, reach)| *reach > MAX_TAIL_CHARS)
                .map(|(rule, _)| rule)
                .collect(),
            rules,
            context_bytes: 4 * context_chars,
            same_rules_as,
            only_invisible: sets
                .classes
                .iter()
                .map(|set| fold::members(set).all(is_invisible))
                .collect(),
            sieve: OnceLock::new(),
        })
    }
}

/// The classes that a match can begin with, taking every assertion to hold.
fn first_classes(nfa: &Nfa, alphabet: &Alphabet, entry: StateId) -> Vec<bool> {
    let mut first = vec![false; alphabet.classes.len()];
    let mut seen = FxHashSet::default();
    let mut stack = vec![entry];
    while let Some(state) = stack.pop() {
        let mut mark = |takes: &dyn Fn(Class) -> bool| {
            first.iter_mut().enumerate().for_each(|(class, first)| *first |= takes(class as Class));
        };
        match nfa.states[state as usize] {
            _ if !seen.insert(state) => {}
            State::Char { set, .. } => mark(&|class| alphabet.contains(set, class)),
            State::Term { .. } => mark(&|class| {
                alphabet
                    .info(class)
                    .term_char
                    .is_some_and(|c| nfa.term_edges.contains_key(&(state, c)))
            }),
            State::Split { preferred, other } => stack.extend([preferred, other]),
            State::Look { next, .. } | State::OpenValue { next } | State::CloseValue { next } => {
                stack.push(next);
            }
            State::Match => {}
        }
    }
    first
}

/// The classes that a match may contain. Any match may have invisible characters and ligatures.
fn contained_classes(states: &[State], alphabet: &Alphabet) -> Vec<bool> {
    let set_of =
        |state: &State| if let State::Char { set, .. } = state { Some(*set) } else { None };
    let has_terms = states.iter().any(|state| matches!(state, State::Term { .. }));
    let mut contained = alphabet.classes_in(states.iter().filter_map(set_of));
    for (contained, info) in contained.iter_mut().zip(&alphabet.classes) {
        *contained |= info.invisible || has_terms && info.term_char.is_some();
    }
    contained[usize::from(SEVERAL)] = true;
    contained
}

impl Program {
    /// It is built on first use, as a policy that only sees small deltas needs none.
    pub(super) fn sieve(&self) -> Option<&Sieve> {
        self.sieve.get_or_init(|| Sieve::new(self)).as_ref()
    }

    /// The most characters that a rule can hold back; `None` if there is no bound.
    pub fn hold_back(&self, rule: usize) -> Option<usize> {
        let compiled = self.rules.iter().find(|compiled| compiled.role.rule == rule);
        compiled
            .filter(|compiled| compiled.role.holds)
            .map_or(Some(0), |compiled| compiled.hold_back)
    }

    /// A match may begin with an invisible character as context, or if it asks for just those.
    pub(super) fn may_lead_with_invisible(&self, thread: &Thread, set: SetId) -> bool {
        let rule = &self.rules[self.rules.partition_point(|rule| rule.last_state < thread.state)];
        thread.state > rule.entry
            || self.only_invisible[set as usize]
            || rule.finding_start(thread) == UNSET
    }
}
