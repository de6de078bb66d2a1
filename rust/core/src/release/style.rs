//! What takes the place of findings that have merged: a token, a mask, or a rule's replacement.

use std::sync::Arc;

use super::edits::{Group, Redaction};
use super::shape::Shaper;
use crate::decoding::as_shown;
use crate::policy::Policy;
use crate::pseudonym::{Contents, Terms};
use crate::rule::Mask;

/// For a value that the vault has, where it is in pieces that no one token can stand for.
const KNOWN_LABEL: &str = "[REDACTED]";

/// Who has made a finding. Of two with one span, the earlier here gives the label.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Author {
    OwnRule(usize),
    BuiltInRule(usize),
    /// A value that the vault has.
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

    /// Those of the rules that want a token, and whether no other rule stands in the way.
    pub fn terms(&self, policy: &Policy, vault: &Contents) -> (Vec<Arc<Terms>>, bool) {
        let mut terms = match self.label {
            Author::Known(number) => vault.numbered(number).terms.clone(),
            _ => Vec::new(),
        };
        terms.extend(self.rules().filter_map(|rule| policy.rule(rule).pseudonym.clone()));
        let objects = |rule: &usize| policy.rule(*rule).pseudonym.is_none();
        // The packs find a phone number inside an IBAN, and a key again after its name.
        let is_one_value =
            self.is_nested && matches!(self.label, Author::BuiltInRule(rule) if !objects(&rule));
        let is_agreed =
            self.rules().filter(objects).all(|rule| is_one_value && policy.is_built_in(rule));
        (terms, is_agreed)
    }
}
