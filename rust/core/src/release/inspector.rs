//! What findings do to one response.

use super::edits::{Edits, Merger};
use crate::matching::Finding;
use crate::policy::{Policy, Tally};
use crate::reason::{Reason, Result, require};
use crate::rule::{Action, ChannelKind};

/// Whether findings are news, or repeat text that is counted where it first appears.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Counting {
    Counted,
    Repeated,
}

#[derive(Default)]
pub(crate) struct Inspector {
    /// Text has left already, so there is nothing to redact it in.
    pub redact_blocks: bool,
    pub tally: Tally,
    /// How many findings there were, counted or not.
    pub findings_seen: u64,
    /// Whether anything in the response was redacted or dropped.
    pub edited: bool,
    /// Whether a finding reached into text that had left.
    pub disclosed: bool,
    /// Empty between uses.
    pub found: Vec<Finding>,
}

impl Inspector {
    /// Acts on the findings in `found`: counts them, blocks, or passes them on for redaction.
    pub fn judge(
        &mut self,
        policy: &Policy,
        kind: ChannelKind,
        counting: Counting,
        merger: &mut Merger,
    ) -> Result<()> {
        let mut blocked = false;
        for finding in self.found.drain(..) {
            self.findings_seen += 1;
            if counting == Counting::Counted {
                blocked |= self.tally.count(policy, finding.rule, kind).is_err();
            }
            match policy.rules[finding.rule].action {
                Action::Flag => {}
                Action::Redact if !self.redact_blocks => {
                    self.edited = true;
                    merger.add(finding);
                }
                Action::Redact | Action::Block => blocked = true,
            }
        }
        require(!blocked, Reason::Blocked)
    }

    /// Inspects a whole text. Returns it redacted, or nothing if it passes as it is.
    pub fn whole(
        &mut self,
        policy: &Policy,
        text: &str,
        kind: ChannelKind,
        counting: Counting,
    ) -> Result<Option<String>> {
        if text.is_empty() {
            return Ok(None);
        }
        policy.find(text, kind, &mut self.found)?;
        if self.found.is_empty() {
            return Ok(None);
        }
        let (mut merger, mut edits, mut redacted) =
            (Merger::default(), Edits::default(), String::new());
        self.judge(policy, kind, counting, &mut merger)?;
        merger.settle(text.len(), policy, &mut edits);
        Ok((!edits.is_empty()).then(|| {
            edits.render(0, text, &mut redacted);
            redacted
        }))
    }

    /// Inspects a whole text that cannot be edited, so that a redaction blocks.
    pub fn unalterable(&mut self, policy: &Policy, text: &str, kind: ChannelKind) -> Result<()> {
        require(self.whole(policy, text, kind, Counting::Counted)?.is_none(), Reason::Blocked)
    }
}

impl Policy {
    /// The approved form of a whole text, or nothing if that is the text itself.
    pub fn redact(&self, text: &str, kind: ChannelKind) -> Result<Option<String>> {
        Inspector::default().whole(self, text, kind, Counting::Counted)
    }
}
