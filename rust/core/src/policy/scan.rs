//! All the findings in a whole text, with the `together` sets that they complete.

use super::compiled::Policy;
use super::layers::Form;
use crate::matching::Finding;
use crate::reason::{Result, contain_panic};
use crate::rule::ChannelKind;

impl Policy {
    /// All findings in a whole text, by start. A `together` rule has the span that completes it.
    pub fn scan(&self, text: &str, kind: ChannelKind) -> Result<Vec<Finding>> {
        self.scan_with(kind, |findings| self.find(text, (kind, Form::Any), None, findings))
    }

    /// As `scan`, for a caller that knows that only `nominated` rules match the text as it stands.
    pub fn scan_only(
        &self,
        text: &str,
        kind: ChannelKind,
        nominated: &[usize],
    ) -> Result<Vec<Finding>> {
        self.scan_with(kind, |findings| {
            self.find(text, (kind, Form::Any), Some(nominated), findings)
        })
    }

    /// Puts what `find` adds in order, with the sets that it completes.
    fn scan_with(
        &self,
        kind: ChannelKind,
        find: impl FnOnce(&mut Vec<Finding>) -> Result<()>,
    ) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        contain_panic(|| find(&mut findings))?;
        let order = |found: &Finding| (found.start, found.rule, found.end);
        findings.sort_unstable_by_key(order);
        let first_of = |member: &usize| findings.iter().find(|found| found.rule == *member);
        let completed: Vec<Finding> = (self.sets.iter().filter(|set| set.channels.contains(kind)))
            .filter_map(|set| {
                let firsts: Vec<&Finding> =
                    set.members.iter().map(first_of).collect::<Option<_>>()?;
                Some(Finding { rule: set.rule, ..**firsts.iter().max()? })
            })
            .collect();
        findings.extend(completed);
        findings.sort_by_key(order);
        Ok(findings)
    }
}
