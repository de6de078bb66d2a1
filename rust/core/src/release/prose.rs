//! Rules over running text: how far it is settled, and with which edits.

use std::collections::BTreeSet;

use super::edits::{Edits, Merger};
use super::inspector::{Counting, Inspector};
use crate::matching::{Finding, Matcher, Text};
use crate::policy::Policy;
use crate::reason::{Reason, Result};
use crate::rule::ChannelKind;

/// What a step of `Prose` works on.
pub(super) struct Work<'a> {
    pub policy: &'a Policy,
    pub inspector: &'a mut Inspector,
    pub text: Text<'a>,
    pub edits: &'a mut Edits,
}

pub(super) struct Prose {
    pub matcher: Matcher,
    kind: ChannelKind,
    counting: Counting,
    merger: Merger,
    /// The text and its edits are final up to here.
    pub settled: usize,
    /// Where the channel was last left, and settled as if it ended.
    left_at: usize,
    /// The findings acted on then, which the matcher may report again.
    previewed: BTreeSet<Finding>,
}

impl Prose {
    pub fn new(kind: ChannelKind, counting: Counting) -> Self {
        let (merger, previewed) = Default::default();
        Self {
            matcher: Matcher::new(kind),
            kind,
            counting,
            merger,
            settled: 0,
            left_at: 0,
            previewed,
        }
    }

    #[inline]
    pub fn advance(&mut self, work: Work) -> Result<()> {
        let hold =
            self.matcher.advance(&work.policy.engine, work.text, &mut work.inspector.found)?;
        let hold = if work.policy.whole_text_rule().is_some() { 0 } else { hold };
        self.settle(work, hold)
    }

    #[inline]
    pub fn waiting_bytes(&self) -> usize {
        self.merger.bytes()
    }

    /// As `Matcher::advance_if_clean`, when no finding is waiting either.
    #[inline]
    pub fn advance_if_clean(&mut self, policy: &Policy, delta: &str) -> Option<usize> {
        self.merger.is_idle().then(|| self.matcher.advance_if_clean(&policy.engine, delta))?
    }

    /// Settles everything as if the text ended, but keeps the context in case it goes on.
    pub fn leave(&mut self, work: Work) -> Result<()> {
        let end = work.text.end();
        self.matcher.preview_finish(&work.policy.engine, work.text, &mut work.inspector.found)?;
        let previewed = work.inspector.found.clone();
        self.settle(work, end)?;
        self.previewed.extend(previewed);
        self.left_at = end;
        Ok(())
    }

    pub fn finish(&mut self, work: Work) -> Result<()> {
        let end = work.text.end();
        self.matcher.finish(&work.policy.engine, work.text, &mut work.inspector.found)?;
        if work.policy.whole_text_rule().is_some() {
            work.policy.find_external(work.text.from(0), self.kind, &mut work.inspector.found)?;
        }
        self.settle(work, end)
    }

    #[inline]
    fn settle(&mut self, work: Work, hold: usize) -> Result<()> {
        if !work.inspector.found.is_empty() {
            self.judge(work.policy, work.inspector)?;
        }
        self.settled = self.settled.max(self.merger.settle(hold, work.policy, work.edits));
        Ok(())
    }

    fn judge(&mut self, policy: &Policy, inspector: &mut Inspector) -> Result<()> {
        inspector.found.retain(|found| !self.previewed.contains(found));
        let reaches_back =
            |found: &Finding| found.start < self.left_at && policy.rules[found.rule].holds;
        inspector.disclosed |= inspector.found.iter().any(reaches_back);
        inspector.judge(policy, self.kind, self.counting, &mut self.merger)?;
        if inspector.disclosed { Err(Reason::Blocked) } else { Ok(()) }
    }
}
