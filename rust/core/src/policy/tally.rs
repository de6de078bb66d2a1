//! Which rules have matched in one response, and in which kinds of channel.

use std::collections::BTreeMap;

use super::extended::Policy;
use crate::reason::{Reason, Result, require};
use crate::rule::{Action, ChannelKind};

/// A count for each of `ChannelKind::ALL`.
pub type Counts = [u64; ChannelKind::ALL.len()];

#[derive(Default)]
pub(crate) struct Tally {
    seen: BTreeMap<usize, Counts>,
}

impl Tally {
    /// Counts a finding, and fails if it completes a blocking set. A set counts once, in the channel
    /// that completes it.
    pub fn count(&mut self, policy: &Policy, rule: usize, kind: ChannelKind) -> Result<()> {
        let count = &mut self.seen.entry(rule).or_default()[kind as usize];
        *count += 1;
        if *count > 1 {
            return Ok(());
        }
        let mut blocks = false;
        for set in policy.sets().filter(|set| set.members.contains(&rule)) {
            let occurs = |member| {
                let mut kinds =
                    ChannelKind::ALL.into_iter().filter(|it| set.channels.contains(*it));
                self.seen.get(member).is_some_and(|counts| kinds.any(|it| counts[it as usize] > 0))
            };
            if set.members.iter().all(occurs) {
                let once = || ChannelKind::ALL.map(|it| u64::from(it == kind));
                self.seen.entry(set.rule).or_insert_with(once);
                blocks |= policy.rule(set.rule).action == Action::Block;
            }
        }
        require(!blocks, Reason::Blocked)
    }

    /// Whether a member of some `together` set has matched.
    pub fn has_begun_a_set(&self, policy: &Policy) -> bool {
        policy.sets().flat_map(|set| &set.members).any(|rule| self.seen.contains_key(rule))
    }

    pub fn counts(&self) -> impl Iterator<Item = (usize, Counts)> {
        self.seen.iter().map(|(rule, counts)| (*rule, *counts))
    }
}
