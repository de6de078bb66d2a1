//! One text's progress through all the rules that have values or documents.

use std::ops::Range;
use std::sync::Arc;

use super::corpus::Corpus;
use super::documents::DocumentMatcher;
use super::overlaps::Overlaps;
use super::values::ValueMatcher;
use crate::fold::fold;
use crate::matching::{Finding, Role, Text};
use crate::reason::{Reason, Result};
use crate::rule::{Action, ChannelKind, RuleSpec};
use crate::values::ValueSet;

pub(crate) enum Data {
    Values(Arc<ValueSet>),
    Documents(Box<Corpus>),
}

/// A rule that has the user's own data.
pub(crate) struct Protected {
    pub role: Role,
    data: Data,
    /// Whether any match blocks, however it ends.
    blocks_at_once: bool,
}

impl Protected {
    pub fn new(spec: &RuleSpec, role: Role, data: Data) -> Self {
        let blocks_at_once = spec.action == Action::Block && role.filter.is_empty();
        Self { role, data, blocks_at_once }
    }

    pub fn has_documents(&self) -> bool {
        matches!(self.data, Data::Documents(_))
    }

    pub fn reads(&self, kind: ChannelKind) -> bool {
        self.role.channels.contains(kind)
    }

    /// Whether it skips channel `other` only because that may echo the request. So it does read
    /// what is known to be no echo, such as a citation or a field of the model's that has no name here.
    pub fn only_skips_echoes(&self) -> bool {
        self.has_documents() && self.reads(ChannelKind::Text) && !self.reads(ChannelKind::Other)
    }

    fn keeps(&self, text: Text, span: &Range<usize>) -> bool {
        let (filter, value) = (&self.role.filter, text.slice(span.clone()));
        filter.is_empty() || !filter.discards(value, || fold(value))
    }
}

#[derive(Clone)]
enum State {
    Values(ValueMatcher),
    Documents(DocumentMatcher),
}

#[derive(Clone)]
struct RuleMatcher {
    /// Its rule's place among the `Protected`.
    place: usize,
    state: State,
    overlaps: Overlaps,
}

impl RuleMatcher {
    /// Returns the start of the oldest match in progress.
    #[inline]
    fn read(
        &mut self,
        rule: &Protected,
        text: Text,
        at: usize,
        ends: bool,
    ) -> Result<Option<usize>> {
        match (&mut self.state, &rule.data) {
            (State::Values(matcher), Data::Values(set)) => {
                // Each value is judged alone, so that an allowed one does not cover its neighbour.
                let matched = &mut |span| {
                    if rule.keeps(text, &span) {
                        self.overlaps.add(span);
                    }
                };
                matcher.read(set, text, (at, ends), matched)?;
                Ok(matcher.open_from())
            }
            (State::Documents(matcher), Data::Documents(corpus)) => {
                matcher.read(corpus, text, at, &mut |span| self.overlaps.add(span));
                Ok(matcher.open_from())
            }
            _ => Err(Reason::ScannerFailed),
        }
    }

    /// Adds the findings that end by `bound`.
    #[cold]
    fn report(&mut self, rule: &Protected, text: Text, bound: usize, found: &mut Vec<Finding>) {
        let kept =
            self.overlaps.settle(bound).filter(|it| !rule.has_documents() || rule.keeps(text, it));
        found.extend(kept.map(|Range { start, end }| Finding { start, end, rule: rule.role.rule }));
    }
}

/// The caller keeps the text, from `open_from` on, and shows it again as it grows.
#[derive(Clone)]
pub(crate) struct Matchers {
    all: Vec<RuleMatcher>,
    scanned: usize,
    open: usize,
}

impl Matchers {
    /// For the `rules` that are `wanted`, if there are any.
    pub fn new(rules: &[Protected], wanted: impl Fn(&Protected) -> bool) -> Option<Self> {
        let own = rules.iter().enumerate().filter(|(_, rule)| wanted(rule));
        let all = Vec::from_iter(own.map(|(place, rule)| {
            let state = match rule.data {
                Data::Values(_) => State::Values(ValueMatcher::new()),
                Data::Documents(_) => State::Documents(DocumentMatcher::default()),
            };
            RuleMatcher { place, state, overlaps: Overlaps::default() }
        }));
        (!all.is_empty()).then_some(Self { all, scanned: 0, open: 0 })
    }

    /// As `Matcher::advance`. If a finding `may_pass`, it is not reported before it is complete.
    #[inline(never)]
    pub fn advance(
        &mut self,
        rules: &[Protected],
        text: Text,
        may_pass: bool,
        found: &mut Vec<Finding>,
    ) -> Result<usize> {
        let (at, mut hold) = (std::mem::replace(&mut self.scanned, text.end()), text.end());
        self.open = text.end();
        for matcher in &mut self.all {
            let rule = &rules[matcher.place];
            let mut open = matcher.read(rule, text, at, false)?.unwrap_or(text.end());
            if !matcher.overlaps.is_empty() {
                let is_final = rule.blocks_at_once && !may_pass;
                matcher.report(rule, text, if is_final { usize::MAX } else { open }, found);
                open = matcher.overlaps.start().map_or(open, |start| start.min(open));
            }
            self.open = self.open.min(open);
            hold = if rule.role.holds { hold.min(open) } else { hold };
        }
        Ok(hold)
    }

    /// Reads the new text and adds the findings as they stand if the text ends there.
    pub fn finish(
        &mut self,
        rules: &[Protected],
        text: Text,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        let at = std::mem::replace(&mut self.scanned, text.end());
        self.open = text.end();
        self.all.iter_mut().try_for_each(|matcher| {
            let rule = &rules[matcher.place];
            matcher.read(rule, text, at, true)?;
            matcher.report(rule, text, usize::MAX, found);
            Ok(())
        })
    }

    /// Adds what `finish` would of the text that it has read, as final: each of those rules goes on
    /// after its last finding.
    pub fn break_off(
        &mut self,
        rules: &[Protected],
        text: Text,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        for matcher in &mut self.all {
            let (rule, mut ended) = (&rules[matcher.place], matcher.clone());
            ended.read(rule, text, text.end(), true)?;
            let Some(end) = ended.overlaps.end() else { continue };
            ended.report(rule, text, usize::MAX, found);
            matcher.overlaps = Overlaps::default();
            match &mut matcher.state {
                State::Values(it) => it.forget_before(end),
                State::Documents(it) => it.forget_before(end),
            }
        }
        Ok(())
    }

    /// The offset before which no further finding can start.
    #[inline]
    pub fn open_from(&self) -> usize {
        self.open
    }

    /// Whether the two, with the same text since `open_from`, will find the same.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let agree = |(own, other): (&RuleMatcher, &RuleMatcher)| match (&own.state, &other.state) {
            _ if !own.overlaps.is_empty() || !other.overlaps.is_empty() => false,
            (State::Values(own), State::Values(other)) => own.agrees_with(other),
            (State::Documents(own), State::Documents(other)) => own.agrees_with(other),
            _ => false,
        };
        self.all.iter().zip(&other.all).all(agree)
    }
}
