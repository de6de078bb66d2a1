//! Making tokens of a prompt's values.

use std::sync::Arc;

use super::audience::{Audience, Target};
use super::edits::{Group, Redaction};
use super::shape::Shaper;
use super::style::Author;
use super::tokens::Tokens;
use crate::matching::Finding;
use crate::policy::{Form, Policy};
use crate::pseudonym::{Known, Provenance, Terms, Vault};
use crate::reason::{Result, contain_panic};
use crate::rule::Origin;

/// Between the strings of a prompt, as an approver reads it.
pub(crate) const SEPARATOR: &str = "\n\u{241E}\n";

pub(crate) struct Making {
    pub(super) vault: Arc<Vault>,
    /// Who wrote the text that is being inspected, and in which turn.
    pub place: (Origin, usize),
    /// For each turn, a digest of the conversation up to its end.
    pub history: Vec<u64>,
    /// The text has passed the rules, and only the vault's values are left to find.
    pub skips_rules: bool,
    known: Known,
}

impl Making {
    pub fn new(vault: Arc<Vault>) -> Self {
        Self {
            vault,
            place: (Origin::User, 0),
            history: Vec::new(),
            skips_rules: false,
            known: Known::default(),
        }
    }

    fn provenance(&self) -> Provenance<'_> {
        Provenance { origin: self.place.0, turn: self.place.1, history: &self.history }
    }

    /// From now on, the values that the vault has are found without their cues. False if it has none.
    pub fn learn(&mut self) -> Result<bool> {
        self.known = self.vault.known()?;
        Ok(!self.known.is_empty())
    }

    /// Where those values are in any reading of `whole`. A finding's `rule` is its entry's number.
    pub fn find_known(&self, policy: &Policy, whole: &str, form: Form) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        if !self.known.is_empty() {
            let vault = self.vault.contents();
            policy.base.find_in_readings(whole, form, &[], &mut found, |text, found| {
                self.known.find(&vault, text, self.provenance(), |range, rule| {
                    found.push(Finding { start: range.start, end: range.end, rule });
                })
            })?;
        }
        Ok(found)
    }

    /// Nothing unless the group is one value, and its rules agree to a token.
    pub(super) fn token(
        &self,
        group: &Group<Author>,
        policy: &Policy,
        shaper: &Shaper,
    ) -> Result<Option<Redaction>> {
        let (terms, is_agreed) = group.terms(policy, &self.vault.contents());
        let value = shaper.value_at(group.range.clone()).filter(|_| !terms.is_empty());
        // Even a value that gets no token here is to be found where it comes again without its cue.
        let token = value.map(|value| self.vault.token(&value, &terms, Some(self.provenance())));
        Ok(token.transpose()?.filter(|_| is_agreed).map(|token| group.with(token)))
    }

    /// An approver has put `replacement`, which may be a token, in the place of `value`.
    pub fn note(&self, replacement: &str, value: &str) -> Result<()> {
        self.vault.place(replacement, value, self.provenance())
    }
}

impl Vault {
    /// An approver's `spans` of `text`, in bytes, with this vault's tokens left out. Under some
    /// `terms` they become tokens, which come back only once they have been committed to a prompt.
    pub fn replacements(
        &self,
        text: &str,
        spans: &[Redaction],
        terms: Option<&Terms>,
    ) -> Result<Vec<Redaction>> {
        contain_panic(|| {
            let (nobody, mut all) = (Audience::of_text(Target::Unknown), Vec::new());
            let tokens =
                Tokens::all(&self.contents(), text, Form::Any, &nobody, 0).unwrap_or_default();
            for Redaction { range, replacement } in spans {
                let mut pieces = tokens.around(range.clone(), |_| true);
                if pieces.len() > 1 {
                    pieces.retain(|it| text[it.clone()].contains(char::is_alphanumeric));
                }
                for range in pieces {
                    // In JSON these are escapes and punctuation, and a value is in one string.
                    let value = &text[range.clone()];
                    let is_value =
                        !value.contains(['\\', '"']) && !value.contains(SEPARATOR.trim());
                    let token = terms.filter(|_| is_value).map(|terms| {
                        self.token(value, &[Arc::new(terms.labelled(replacement))], None)
                    });
                    let replacement =
                        token.transpose()?.map_or_else(|| replacement.clone(), Arc::from);
                    all.push(Redaction { range, replacement });
                }
            }
            Ok(all)
        })
    }
}
