//! Which rules have matched in one response, across all of its channels.

use std::collections::BTreeMap;

use super::extended::Policy;
use crate::reason::{Reason, Result, require};
use crate::rule::{Action, ChannelKind, ChannelKinds};

#[derive(Default)]
pub(crate) struct Tally {
    seen: BTreeMap<usize, (u64, ChannelKinds)>,
}

impl Tally {
    /// Counts a finding, and fails if it completes a blocking set.
    pub fn count(&mut self, policy: &Policy, rule: usize, kind: ChannelKind) -> Result<()> {
        let (count, kinds) = self.seen.entry(rule).or_default();
        *count += 1;
        if kinds.contains(kind) {
            return Ok(());
        }
        *kinds = kinds.with(kind);
        for set in policy.sets().filter(|set| set.members.contains(&rule)) {
            let occurs = |member| {
                self.seen.get(member).is_some_and(|(_, kinds)| kinds.overlaps(set.channels))
            };
            if set.members.iter().all(occurs) {
                self.seen.insert(set.rule, (1, set.channels));
                require(policy.rule(set.rule).action != Action::Block, Reason::Blocked)?;
            }
        }
        Ok(())
    }

    /// Whether a member of some `together` set has matched.
    pub fn has_begun_a_set(&self, policy: &Policy) -> bool {
        policy.sets().flat_map(|set| &set.members).any(|rule| self.seen.contains_key(rule))
    }

    pub fn counts(&self) -> impl Iterator<Item = (usize, u64)> {
        self.seen.iter().map(|(rule, (count, _))| (*rule, *count))
    }
}
