//! A channel's detectors: how far its running text is settled, and with which edits.

use std::collections::BTreeSet;

use super::edits::Merger;
use super::inspector::Work;
use crate::matching::{Finding, Matcher, Window};
use crate::policy::Policy;
use crate::reason::{Reason, Result, require};
use crate::rule::ChannelKind;

/// Reads a growing text. It adds findings to the inspector's, and gives a *hold point*: the offset
/// before which no further finding of its that holds text back can start.
enum Detector {
    /// The policy's patterns and terms.
    Automaton(Matcher),
    /// The rules of an engine that needs the whole text.
    WholeText,
}

impl Detector {
    /// Reads the new text, and returns the hold point.
    #[inline(always)]
    fn advance(&mut self, text: &Window, work: &mut Work) -> Result<usize> {
        match self {
            Self::Automaton(it) => {
                it.advance(&work.policy.engine, text.view(), &mut work.inspector.found)
            }
            Self::WholeText => Ok(0),
        }
    }

    /// Adds the findings as they stand if the text ends here. Unless it `ends`, it may still go on.
    fn finish(&mut self, text: &Window, work: &mut Work, ends: bool) -> Result<()> {
        let (policy, found) = (work.policy, &mut work.inspector.found);
        match self {
            Self::Automaton(it) if ends => it.finish(&policy.engine, text.view(), found),
            Self::Automaton(it) => it.preview(&policy.engine, text.view(), found),
            Self::WholeText => policy.find_external(text.view().from(0), work.kind, found),
        }
    }

    /// The start of a long match in progress, which pins the text even if none is held.
    #[inline]
    fn pinned_from(&self) -> Option<usize> {
        if let Self::Automaton(it) = self { it.pinned_from() } else { None }
    }

    /// The offset before which the text is not needed again.
    fn retain_from(&self, policy: &Policy) -> usize {
        if let Self::Automaton(it) = self { it.retain_from(&policy.engine) } else { 0 }
    }
}

/// The default has no detector and settles nothing: it is for text that is inspected as JSON.
#[derive(Default)]
pub(super) struct Detectors {
    all: Vec<Detector>,
    merger: Merger,
    /// The text and its edits are final up to here.
    settled: usize,
    pinned_from: Option<usize>,
    /// Where the channel was last left, and settled as if it ended.
    left_at: usize,
    /// The findings acted on then, which a detector may report again.
    previewed: BTreeSet<Finding>,
}

impl Detectors {
    pub fn new(policy: &Policy, kind: ChannelKind) -> Self {
        let mut all = vec![Detector::Automaton(Matcher::new(kind))];
        all.extend(policy.whole_text_rule().map(|_| Detector::WholeText));
        Self { all, ..Self::default() }
    }

    #[inline]
    pub fn settled(&self) -> usize {
        self.settled
    }

    /// The earliest hold point wins.
    #[inline(always)]
    pub fn advance(&mut self, text: &Window, work: &mut Work) -> Result<()> {
        debug_assert!(!self.all.is_empty() && work.inspector.found.is_empty());
        let (mut hold, mut pinned) = (text.end(), None);
        for detector in &mut self.all {
            hold = hold.min(detector.advance(text, work)?);
            if let Some(own) = detector.pinned_from() {
                pinned = Some(own.min(pinned.unwrap_or(own)));
            }
        }
        self.pinned_from = pinned;
        self.settle(work, hold)
    }

    /// Settles everything as if the text ended. Unless it `ends`, the context is kept.
    pub fn finish(&mut self, text: &Window, work: &mut Work, ends: bool) -> Result<()> {
        self.all.iter_mut().try_for_each(|detector| detector.finish(text, work, ends))?;
        let previewed = if ends { Vec::new() } else { work.inspector.found.clone() };
        self.settle(work, text.end())?;
        self.previewed.extend(previewed);
        self.left_at = text.end();
        Ok(())
    }

    #[inline(always)]
    fn settle(&mut self, work: &mut Work, mut hold: usize) -> Result<()> {
        if !work.inspector.found.is_empty() || !self.merger.is_idle() {
            hold = self.judge(work, hold)?;
        }
        self.settled = self.settled.max(hold);
        Ok(())
    }

    #[cold]
    fn judge(&mut self, work: &mut Work, hold: usize) -> Result<usize> {
        let found = &mut work.inspector.found;
        found.retain(|finding| !self.previewed.contains(finding));
        let holding = found.iter().filter(|finding| work.policy.rules[finding.rule].holds);
        let earliest = holding.map(|finding| finding.start).min().unwrap_or(usize::MAX);
        // Text that was released when the channel was left cannot be redacted any more.
        let reaches_back = earliest < self.left_at;
        debug_assert!(reaches_back || earliest >= self.settled, "a finding before a hold point");
        work.inspector.disclosed |= reaches_back;
        work.judge(&mut self.merger)?;
        require(!reaches_back, Reason::Blocked).map(|()| work.settle(&mut self.merger, hold))
    }

    #[inline]
    pub fn pinned_from(&self) -> Option<usize> {
        self.pinned_from
    }

    pub fn retain_from(&self, policy: &Policy) -> usize {
        self.all.iter().map(|detector| detector.retain_from(policy)).fold(usize::MAX, usize::min)
    }

    #[inline]
    pub fn waiting_bytes(&self) -> usize {
        self.merger.bytes()
    }
}
