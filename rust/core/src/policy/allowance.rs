//! Findings that pass for what their whole value is.

use std::collections::HashSet;
use std::sync::Arc;

use super::extended::{Allowance, Policy};
use crate::decoding::spellings_of;
use crate::matching::{Finding, Text};
use crate::rule::{Action, ChannelKind, Origin, comparable, is_sample};

impl Policy {
    pub fn allowing_samples(mut self) -> Self {
        self.allowances.push(Arc::new(Allowance::Samples));
        self
    }

    /// For the answer to a request, in which a rule has found each value, in that part.
    pub(crate) fn allowing_requested(
        &self,
        found: impl Iterator<Item = (usize, String, Origin)>,
    ) -> Self {
        let allowed =
            found.filter(|(rule, _, origin)| self.rule(*rule).exceptions.origins.contains(*origin));
        let values = HashSet::from_iter(allowed.flat_map(|(rule, value, _)| {
            spellings_of(&value).into_iter().map(move |it| (rule, comparable(&it)))
        }));
        let mut policy = self.clone();
        policy
            .allowances
            .extend((!values.is_empty()).then(|| Arc::new(Allowance::Requested(values))));
        policy
    }

    pub(crate) fn allows_values(&self) -> bool {
        !self.allowances.is_empty() || self.parts().any(|part| part.has.allowed_values)
    }

    /// Whether it is one of the values that the policy was extended with.
    pub(crate) fn was_given(&self, value: &str) -> bool {
        self.allowances.iter().any(|allowance| match &**allowance {
            Allowance::Values(values) => values.contain(&comparable(value)),
            _ => false,
        })
    }

    /// Whether a redacting rule's finding stays as it is, and only counts towards a block.
    pub(crate) fn only_counts(&self, found: &Finding, text: Text) -> bool {
        !self.allowances.is_empty()
            && self.is_in_blocking_set(found.rule)
            && self.meanings(found, text).iter().any(|value| self.was_given(value))
    }

    pub(crate) fn drop_allowed(&self, text: Text, kind: ChannelKind, found: &mut Vec<Finding>) {
        #[cfg(feature = "finds-nothing")]
        found.clear();
        if !found.is_empty() && self.allows_values() {
            found.retain(|it| {
                let meanings = self.meanings(it, text);
                !meanings.iter().any(|value| self.allows(it.rule, comparable(value), kind))
            });
        }
    }

    /// A link leads where it does as it is written: to a browser, `\.` is not a dot.
    fn meanings(&self, found: &Finding, text: Text) -> Vec<String> {
        let written = text.slice(found.start..found.end);
        if self.rule(found.rule).finds_links { vec![written.into()] } else { spellings_of(written) }
    }

    fn allows(&self, number: usize, value: String, kind: ChannelKind) -> bool {
        let (rule, found) = (self.rule(number), (number, value));
        rule.exceptions.values.contain(&found.1)
            || self.allowances.iter().any(|allowance| match &**allowance {
                Allowance::Samples => {
                    !(rule.finds_links || rule.has_values || rule.has_documents)
                        && is_sample(&found.1)
                }
                Allowance::Values(values) => {
                    rule.action == Action::Redact
                        && values.contain(&found.1)
                        && !self.is_in_blocking_set(number)
                }
                Allowance::Requested(values) => {
                    kind == ChannelKind::Text && values.contains(&found)
                }
            })
    }
}
