//! What takes the place of findings that have merged: a token, a mask, or a rule's replacement.

use std::sync::Arc;

use super::edits::{Group, Redaction};
use super::shape::Shaper;
use crate::decoding::as_shown;
use crate::policy::Policy;
use crate::pseudonym::{Known, Terms};
use crate::rule::Mask;

/// For a value that the vault has, where it is in pieces that no one token can stand for.
const KNOWN_LABEL: &str = "[REDACTED]";

/// Who has made a finding. Of two with one span, the earlier here gives the label.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Author {
    OwnRule(usize),
    BuiltInRule(usize),
    /// A spelling of a value that the vault has.
    Known(usize),
}

impl Author {
    pub fn rule(policy: &Policy, number: usize) -> Self {
        if policy.is_built_in(number) { Self::BuiltInRule(number) } else { Self::OwnRule(number) }
    }

    fn rule_number(self) -> Option<usize> {
        if let Self::OwnRule(number) | Self::BuiltInRule(number) = self {
            Some(number)
        } else {
            None
        }
    }
}

impl Group<Author> {
    fn rules(&self) -> impl Iterator<Item = usize> {
        std::iter::once(&self.label).chain(&self.others).filter_map(|it| it.rule_number())
    }

    pub fn with(&self, replacement: impl Into<Arc<str>>) -> Redaction {
        Redaction { range: self.range.clone(), replacement: replacement.into() }
    }

    pub fn labelled(&self, policy: &Policy) -> Redaction {
        match self.rules().next() {
            Some(first) => self.with(Arc::clone(&policy.rule(first).replacement)),
            None => self.with(KNOWN_LABEL),
        }
    }

    /// Only a lone finding has one: of two that overlap, each could show what the other hides.
    pub fn mask(&self, policy: &Policy) -> Option<Mask> {
        policy.rule(self.label.rule_number().filter(|_| self.others.is_empty())?).mask
    }

    pub fn masked(&self, policy: &Policy, shaper: &Shaper) -> Option<Redaction> {
        let (mask, value) = (self.mask(policy)?, shaper.value_at(self.range.clone())?);
        mask.apply(&value, &as_shown(&value)).map(|masked| self.with(masked))
    }

    /// In a text that gets no tokens.
    pub fn redaction(&self, policy: &Policy, shaper: &Shaper) -> Redaction {
        self.masked(policy, shaper).unwrap_or_else(|| self.labelled(policy))
    }

    /// Those of its token. It has none if some rule does not want its value to come back.
    pub fn terms(&self, policy: &Policy, known: Option<&Known>) -> Option<Vec<Arc<Terms>>> {
        let mut terms = match self.label {
            Author::Known(spelling) => known?.terms(spelling).to_vec(),
            _ => Vec::new(),
        };
        for rule in self.rules() {
            terms.push(policy.rule(rule).pseudonym.clone()?);
        }
        Some(terms)
    }
}
