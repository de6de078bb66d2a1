//! All the findings in a whole text, with the `together` sets that they complete.

use super::extended::Policy;
use crate::matching::Finding;
use crate::reason::{Result, contain_panic};
use crate::rule::ChannelKind;

impl Policy {
    /// All findings in a whole text, by start. A `together` rule has the span that completes it.
    pub fn scan(&self, text: &str, kind: ChannelKind) -> Result<Vec<Finding>> {
        self.scan_with(text, kind, None)
    }

    /// As `scan`, for a caller that knows that only `nominated` rules match the text as it stands.
    pub fn scan_only(
        &self,
        text: &str,
        kind: ChannelKind,
        nominated: &[usize],
    ) -> Result<Vec<Finding>> {
        self.scan_with(text, kind, Some(nominated))
    }

    fn scan_with(
        &self,
        text: &str,
        kind: ChannelKind,
        nominated: Option<&[usize]>,
    ) -> Result<Vec<Finding>> {
        let mut findings = contain_panic(|| self.find(text, kind, nominated))?;
        let order =
            |found: &Finding| (found.start, self.is_built_in(found.rule), found.rule, found.end);
        findings.sort_unstable_by_key(order);
        let first_of = |member: &usize| findings.iter().find(|found| found.rule == *member);
        let completed: Vec<Finding> = (self.sets().filter(|set| set.channels.contains(kind)))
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
