//! What findings do to one response.

use std::ops::Range;

use super::edits::{Edits, Merger, Redaction};
use crate::matching::Finding;
use crate::policy::{Policy, Tally};
use crate::reason::{Reason, Result, require};
use crate::rule::{Action, ChannelKind};

#[derive(Default)]
pub(crate) struct Inspector {
    /// Text has left already, so there is nothing to redact it in.
    pub(super) redact_blocks: bool,
    pub tally: Tally,
    /// How many findings there were, counted or not.
    pub findings_seen: u64,
    /// Whether anything in the response was redacted or dropped.
    pub edited: bool,
    /// Whether a finding reached into text that had left.
    pub disclosed: bool,
    /// Empty between uses.
    pub(super) found: Vec<Finding>,
}

/// Where the findings in one text go.
pub(super) struct Work<'a> {
    pub policy: &'a Policy,
    pub inspector: &'a mut Inspector,
    pub kind: ChannelKind,
    /// This part only repeats other text, where its findings are counted.
    pub copied: &'a Range<usize>,
    pub edits: &'a mut Edits,
    /// From here on an approver may still redact the text.
    pub open_to_approvers: usize,
}

impl Work<'_> {
    /// Acts on the findings in `found`: counts them, blocks, or passes them on for redaction.
    pub fn judge(&mut self, merger: &mut Merger) -> Result<()> {
        let (inspector, mut blocked) = (&mut *self.inspector, false);
        for Finding { start, end, rule } in inspector.found.drain(..) {
            inspector.findings_seen += 1;
            if start < self.copied.start || end > self.copied.end {
                blocked |= inspector.tally.count(self.policy, rule, self.kind).is_err();
            }
            match self.policy.rules[rule].action {
                Action::Flag => {}
                Action::Redact if !inspector.redact_blocks => {
                    inspector.edited = true;
                    merger.add(start..end, rule);
                }
                Action::Redact | Action::Block => blocked = true,
            }
        }
        require(!blocked, Reason::Blocked)
    }

    /// Adds the merged findings before `hold` to `redactions`. Returns how far those are complete.
    pub fn settle(
        &self,
        merger: &mut Merger,
        hold: usize,
        redactions: &mut Vec<Redaction>,
    ) -> usize {
        merger.settle(hold, |range, rule| {
            redactions.push(Redaction {
                range,
                replacement: self.policy.rules[rule].replacement.clone(),
            });
        })
    }
}
