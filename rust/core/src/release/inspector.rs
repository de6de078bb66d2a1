//! What findings do to one response.

use std::ops::Range;

use super::edits::{Edits, Merger};
use crate::matching::Finding;
use crate::policy::{Policy, Tally};
use crate::reason::{Reason, Result, contain_panic, require};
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

    /// Turns the findings before `hold` into edits. Returns how far the text is now final.
    pub fn settle(&mut self, merger: &mut Merger, hold: usize) -> usize {
        let rules = &self.policy.rules;
        merger.settle(hold, |span, rule| self.edits.push(span, rules[rule].replacement.clone()))
    }
}

impl Inspector {
    /// Inspects a whole text. Returns it redacted, or nothing if it passes as it is.
    pub(super) fn whole(
        &mut self,
        policy: &Policy,
        whole: &str,
        kind: ChannelKind,
        copied: Range<usize>,
    ) -> Result<Option<String>> {
        debug_assert!(self.found.is_empty());
        if !whole.is_empty() {
            policy.find(whole, kind, &mut self.found)?;
        }
        if self.found.is_empty() {
            return Ok(None);
        }
        let (merger, edits) = &mut Default::default();
        let mut work = Work { policy, inspector: self, kind, copied: &copied, edits };
        work.judge(merger)?;
        work.settle(merger, whole.len());
        Ok((!edits.is_empty()).then(|| edits.applied_to(whole)))
    }
}

impl Policy {
    /// The approved form of a whole text, or nothing if that is the text itself.
    pub fn redact(&self, text: &str, kind: ChannelKind) -> Result<Option<String>> {
        contain_panic(|| Inspector::default().whole(self, text, kind, 0..0))
    }
}
