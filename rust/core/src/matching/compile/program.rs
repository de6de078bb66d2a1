//! A policy's rules, compiled. Nothing here changes once it is built.

use regex_syntax::hir::ClassUnicode;
use rustc_hash::FxHashSet;

use super::alphabet::{Alphabet, Class, SEVERAL};
use super::columns::Columns;
use super::context::LONG_GAP;
use super::expr::Expr;
use super::nfa::{Nfa, State, StateId};
use super::sets::{SetId, Sets};
use super::{factor, letters, terms};
use crate::fold::{self, is_invisible};
use crate::rule::{ChannelKind, ChannelKinds, Filter, syntax};

const MAX_TAIL_CHARS: usize = 24;

/// The part that a rule plays in its policy.
#[derive(Default)]
pub struct Role {
    /// The position that findings name.
    pub rule: usize,
    pub channels: ChannelKinds,
    /// Whether text waits for the rule.
    pub holds: bool,
    pub filter: Filter,
}

#[derive(Default)]
pub struct CompiledRule {
    pub role: Role,
    pub entry: StateId,
    /// The first state of its required factor.
    pub factor: StateId,
    /// The rule's own states end with its entry, and those of its factor follow up to here.
    pub last_state: StateId,
    /// The most visible characters from the start of a match to where its factor wakes the rule.
    pub factor_reach: usize,
    /// The most of those that the factor itself takes.
    factor_len: usize,
    pub max_len: Option<usize>,
    hold_back: Option<usize>,
    /// Whether it looks at more than it finds: it has a `value` group, or names a table's headers.
    pub takes_context: bool,
    /// Whether a finding is only ever its value, so that the context before it need not wait.
    pub releases_context: bool,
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
}

pub struct Program {
    pub nfa: Nfa,
    pub alphabet: Alphabet,
    /// In the order of their states.
    pub rules: Vec<CompiledRule>,
    /// The bytes before a match that its rule may look at.
    pub context_bytes: usize,
    /// The characters of optional context among those.
    pub lead_in_chars: usize,
    /// The most visible characters in a required factor.
    pub factor_chars: usize,
    /// The most from the start of a match to the end of that.
    pub reach_chars: usize,
    /// How much of the end of bulk text the stream table reads.
    pub tail_chars: usize,
    /// The rules whose matches may begin before that tail without their factor having been seen.
    pub far_reaching: Vec<u32>,
    /// For each kind of channel, the first kind that has the same rules.
    pub same_rules_as: [ChannelKind; 4],
    /// For each set, whether it has nothing but invisible characters.
    pub only_invisible: Vec<bool>,
    /// For each state, whether a thread there tells apart classes that share a column.
    pub awaits_inner_letter: Vec<bool>,
    /// Whether some rule takes context.
    pub takes_context: bool,
    /// The rules that name headers.
    pub with_headers: Vec<u32>,
}

#[derive(Default)]
pub struct ProgramBuilder {
    /// Whether the text may be Markdown, whose marks a required factor then looks past.
    pub has_marks: bool,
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
    pub fn add_boundary(&mut self, pattern: &str) -> Result<(), String> {
        let mut expr = Expr::new(&syntax::parse(pattern)?, &mut self.sets)?;
        if expr.min_len() == 0 {
            let mut anything = ClassUnicode::empty();
            anything.negate();
            expr = Expr::Concat(vec![Expr::Set(self.sets.intern(&anything)), expr]);
        }
        let channels = ChannelKinds::of(&ChannelKind::ALL);
        self.add_expr(expr, Role { channels, ..Role::default() })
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
        let factor = factor::choose(&expr, &self.sets);
        let factor_entry = self.nfa.add_pattern(&factor.expr)?;
        self.rules.push(CompiledRule {
            takes_context: expr.has_value() || role.filter.names_headers(),
            role,
            entry,
            factor: factor_entry,
            last_state: (self.nfa.states.len() - 1) as StateId,
            // An assertion at its end sees one character more.
            factor_reach: factor.reach + 1,
            factor_len: factor.length,
            max_len,
            hold_back: if releases_context { expr.max_len_from_value() } else { max_len },
            releases_context,
            lead_in,
            ..CompiledRule::default()
        });
        Ok(())
    }

    pub fn add_terms(&mut self, terms: &[String], role: Role) -> Result<(), String> {
        let (entry, longest) = terms::add_terms(&mut self.nfa, &mut self.sets, terms)?;
        self.rules.push(CompiledRule {
            role,
            entry,
            factor: entry,
            last_state: entry,
            factor_reach: longest + 1,
            factor_len: longest,
            max_len: Some(longest),
            hold_back: Some(longest),
            ..CompiledRule::default()
        });
        Ok(())
    }

    pub fn build(self) -> Result<Program, String> {
        let Self { has_marks, mut nfa, sets, mut rules } = self;
        nfa.finish();
        let entries = rules.iter().flat_map(|rule| [rule.entry, rule.factor]);
        let inner_letters = letters::inner_letters(&sets.classes, &nfa, entries);
        let alphabet = match rules.is_empty() {
            true => Alphabet::empty(has_marks)?,
            false => Alphabet::new(&sets.classes, &inner_letters, &nfa, has_marks)?,
        };
        let mut first_state = 0;
        for rule in &mut rules {
            rule.starts_with = first_classes(&nfa, &alphabet, rule.entry);
            let states = &nfa.states[first_state..=rule.entry as usize];
            rule.contains = contained_classes(states, &alphabet);
            rule.columns = Columns::new(states, &nfa, &alphabet);
            first_state = rule.last_state as usize + 1;
        }
        let lead_in = |rule: &CompiledRule| rule.lead_in.iter().map(|(_, len)| *len as usize).sum();
        let lead_in_chars = rules.iter().map(lead_in).max().unwrap_or(0);
        let rules_of = |kind| rules.iter().map(move |rule| rule.role.channels.contains(kind));
        let same_rules_as = ChannelKind::ALL.map(|kind| {
            let alike = |other: &ChannelKind| rules_of(*other).eq(rules_of(kind));
            ChannelKind::ALL.into_iter().find(alike).unwrap_or(kind)
        });
        let reaches = rules.iter().map(|rule| rule.factor_reach);
        let reaches_far = |rule: &u32| rules[*rule as usize].factor_reach > MAX_TAIL_CHARS;
        let names_headers = |rule: &u32| rules[*rule as usize].role.filter.names_headers();
        let only_invisible = sets.classes.iter().map(|set| fold::members(set).all(is_invisible));
        Ok(Program {
            awaits_inner_letter: letters::awaits_inner_letter(&nfa, &inner_letters),
            nfa,
            alphabet,
            tail_chars: reaches.filter(|reach| *reach <= MAX_TAIL_CHARS).max().unwrap_or(1),
            far_reaching: (0..rules.len() as u32).filter(reaches_far).collect(),
            reach_chars: rules.iter().map(|rule| rule.factor_reach).max().unwrap_or(0),
            factor_chars: rules.iter().map(|rule| rule.factor_len).max().unwrap_or(0),
            takes_context: rules.iter().any(|rule| rule.takes_context),
            with_headers: (0..rules.len() as u32).filter(names_headers).collect(),
            rules,
            context_bytes: 4 * (lead_in_chars + usize::from(LONG_GAP)),
            lead_in_chars,
            same_rules_as,
            only_invisible: only_invisible.collect(),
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
                let term_char = alphabet.info(class).term_char;
                term_char.is_some_and(|c| nfa.term_edges.contains_key(&(state, c)))
            }),
            State::Split { preferred, other } => stack.extend([preferred, other]),
            State::Look { next, .. } | State::Value { next, .. } => stack.push(next),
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
    /// Where a rule of the policy is among these, if it is a pattern or terms.
    #[inline]
    pub fn index_of(&self, rule: usize) -> Option<u32> {
        self.rules.binary_search_by_key(&rule, |it| it.role.rule).ok().map(|index| index as u32)
    }

    /// The most characters that a rule can hold back; `None` if there is no bound.
    pub fn hold_back(&self, rule: usize) -> Option<usize> {
        let compiled = self.index_of(rule).map(|index| &self.rules[index as usize]);
        compiled.filter(|it| it.role.holds).map_or(Some(0), |it| it.hold_back)
    }
}
