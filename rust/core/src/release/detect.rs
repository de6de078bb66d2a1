//! A channel's detectors: how far its running text is settled, and with which edits.

use std::collections::BTreeSet;

use super::edits::{Merger, Redaction};
use super::inspector::Work;
use super::shape::Shaper;
use crate::decoding::Structure;
use crate::matching::{Finding, Window};
use crate::policy::{Form, Input, Policy, Readings, add_joined};
use crate::reason::{Reason, Result, require};
use crate::rule::ChannelKind;

/// What parts two blocks of a channel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Edge {
    /// Nothing: it is a boundary where a rule needs one.
    Block,
    /// A tool call, past which a complete finding does not grow.
    ToolCall,
}

/// Reads a growing text. It adds findings to the inspector's, and gives a *hold point*: the offset
/// before which no further finding of its that holds text back can start.
enum Detector {
    /// The policy's patterns and terms.
    Automaton(Readings),
    /// The rules of an engine that needs the whole text, and the edges in that so far.
    WholeText(Vec<(usize, Edge)>),
}

impl Detector {
    /// Reads the new text, and returns the hold point.
    #[inline(always)]
    fn advance(&mut self, on: Input, is_plain: bool, found: &mut Vec<Finding>) -> Result<usize> {
        match self {
            Self::Automaton(it) => it.advance(on, is_plain, found),
            Self::WholeText(_) => Ok(0),
        }
    }

    /// Adds the findings as they stand if the text ends here. Unless it `ends`, it may still go on.
    fn finish(&mut self, on: Input, work: &mut Work, ends: bool) -> Result<()> {
        let found = &mut work.inspector.found;
        match self {
            Self::Automaton(it) if ends => it.finish(on, found),
            Self::Automaton(it) => it.preview(on, found),
            Self::WholeText(edges) => {
                find_external(on, work.kind, edges).map(|findings| found.extend(findings))
            }
        }
    }

    /// The start of a long match in progress, which pins the text even if none is held.
    #[inline]
    fn pinned_from(&self) -> Option<usize> {
        if let Self::Automaton(it) = self { it.pinned_from() } else { None }
    }

    #[inline]
    fn bytes(&self) -> usize {
        if let Self::Automaton(it) = self { it.bytes() } else { 0 }
    }

    /// The offset before which the text is not needed again.
    fn retain_from(&self, policy: &Policy) -> usize {
        if let Self::Automaton(it) = self { it.retain_from(policy) } else { 0 }
    }
}

/// Searches the text between tool calls, and then all of it.
fn find_external(on: Input, kind: ChannelKind, edges: &[(usize, Edge)]) -> Result<Vec<Finding>> {
    let search = |start: usize, end: usize| {
        let inside = edges.iter().filter(|(at, _)| (start + 1..end).contains(at));
        let (inside, mut found) = (Vec::from_iter(inside.map(|(at, _)| at - start)), Vec::new());
        on.policy.find_external(
            on.text.slice(start..end),
            (kind, Form::Any),
            &inside,
            &mut found,
        )?;
        Ok(Vec::from_iter(found.into_iter().map(|it| it.moved_by(start))))
    };
    let (mut found, mut start, end) = (Vec::new(), 0, on.text.end());
    for &(call, _) in edges.iter().filter(|(at, edge)| *edge == Edge::ToolCall && *at < end) {
        found.extend(search(std::mem::replace(&mut start, call), call)?);
    }
    found.extend(search(start, end)?);
    if start > 0 {
        add_joined(&mut found, search(0, end)?);
    }
    Ok(found)
}

/// The default has no detector and settles nothing: it is for text that is inspected as JSON.
#[derive(Default)]
pub(super) struct Detectors {
    all: Vec<Detector>,
    read_to: usize,
    structure: Structure,
    merger: Merger,
    /// Merged redactions that wait for the end of the escape or the number that they touch.
    unshaped: Vec<Redaction>,
    /// The text and its edits are final up to here.
    settled: usize,
    pinned_from: Option<usize>,
    /// What the detectors, the structure and the redactions that wait take.
    bytes: usize,
    last_edge: Option<(usize, Edge)>,
    /// Where the channel was last left, and settled as if it ended.
    left_at: usize,
    /// The findings acted on then, which a detector may report again.
    previewed: BTreeSet<Finding>,
}

impl Detectors {
    pub fn new(policy: &Policy, kind: ChannelKind) -> Self {
        let mut all = vec![Detector::Automaton(Readings::new(kind))];
        all.extend(policy.whole_text_rule().map(|_| Detector::WholeText(Vec::new())));
        Self { all, ..Self::default() }
    }

    #[inline]
    pub fn settled(&self) -> usize {
        self.settled
    }

    pub fn structure(&self) -> &Structure {
        &self.structure
    }

    /// The earliest hold point wins.
    #[inline(always)]
    pub fn advance(&mut self, window: &Window, work: &mut Work) -> Result<()> {
        debug_assert!(!self.all.is_empty() && work.inspector.found.is_empty());
        let (text, from) = (window.view(), std::mem::replace(&mut self.read_to, window.end()));
        let is_plain = !work.policy.triggers.occur_in(text.bytes_from(from));
        if !(is_plain && self.structure.is_dormant()) {
            self.structure.read(text, from);
        }
        let on = Input { policy: work.policy, text, structure: &self.structure };
        let (mut hold, mut pinned, mut bytes) = (text.end(), None, 0);
        for detector in &mut self.all {
            hold = hold.min(detector.advance(on, is_plain, &mut work.inspector.found)?);
            if let Some(own) = detector.pinned_from() {
                pinned = Some(own.min(pinned.unwrap_or(own)));
            }
            bytes += detector.bytes();
        }
        (self.pinned_from, self.bytes) = (pinned, bytes);
        if work.inspector.found.is_empty() && self.merger.is_idle() && self.structure.is_blank() {
            self.settled = self.settled.max(hold);
            return Ok(());
        }
        self.settle(window, work, Some(hold))
    }

    /// One block ends where the text so far does.
    pub fn add_edge(&mut self, text: &Window, work: &mut Work, edge: Edge) -> Result<()> {
        let new = (text.end(), edge);
        if self.all.is_empty() || text.end() == 0 || self.last_edge >= Some(new) {
            return Ok(());
        }
        let is_first_here = self.last_edge.replace(new).is_none_or(|(at, _)| at < text.end());
        self.structure.start_block();
        let on = Input { policy: work.policy, text: text.view(), structure: &self.structure };
        for detector in &mut self.all {
            match detector {
                Detector::WholeText(edges) => {
                    edges.pop_if(|_| !is_first_here);
                    edges.push(new);
                }
                Detector::Automaton(readings) => {
                    if is_first_here {
                        readings.add_edge(work.policy);
                    }
                    if edge == Edge::ToolCall {
                        readings.break_off(on, &mut work.inspector.found)?;
                    }
                }
            }
        }
        self.settle(text, work, Some(self.settled))
    }

    /// Settles everything as if the text ended. Unless it `ends`, the context is kept.
    pub fn finish(&mut self, text: &Window, work: &mut Work, ends: bool) -> Result<()> {
        if ends {
            self.structure.finish();
        }
        let on = Input { policy: work.policy, text: text.view(), structure: &self.structure };
        self.all.iter_mut().try_for_each(|detector| detector.finish(on, work, ends))?;
        let previewed = if ends { Vec::new() } else { work.inspector.found.clone() };
        self.settle(text, work, None)?;
        self.previewed.extend(previewed);
        self.left_at = text.end();
        Ok(())
    }

    /// Acts on the findings, and makes edits of those before `hold`. Without one, of all.
    #[inline(never)]
    fn settle(&mut self, text: &Window, work: &mut Work, hold: Option<usize>) -> Result<()> {
        if !work.inspector.found.is_empty() {
            self.judge(work)?;
        }
        let shaper = Shaper { structure: &self.structure, text: text.view(), from: self.settled };
        let merged = work.settle(&mut self.merger, hold.unwrap_or(text.end()), &mut self.unshaped);
        self.settled = hold.map_or(text.end(), |_| shaper.floor(merged, &self.unshaped));
        let due = self.unshaped.partition_point(|it| it.range.end <= self.settled);
        shaper.apply(self.unshaped.drain(..due), work.edits);
        let undecided = self.structure.undecided_escape().unwrap_or(usize::MAX);
        self.structure.discard_before(self.settled.min(undecided).min(work.open_to_approvers));
        let waiting = self.merger.bytes() + size_of_val(&*self.unshaped);
        self.bytes = self.all.iter().map(Detector::bytes).sum::<usize>() + waiting;
        self.bytes += self.structure.bytes();
        Ok(())
    }

    #[cold]
    fn judge(&mut self, work: &mut Work) -> Result<()> {
        let found = &mut work.inspector.found;
        found.retain(|finding| !self.previewed.contains(finding));
        let holding = found.iter().filter(|finding| work.policy.rules[finding.rule].holds);
        let earliest = holding.map(|finding| finding.start).min().unwrap_or(usize::MAX);
        // Text that was released when the channel was left cannot be redacted any more.
        let reaches_back = earliest < self.left_at;
        debug_assert!(reaches_back || earliest >= self.settled, "a finding before a hold point");
        work.inspector.disclosed |= reaches_back;
        work.judge(&mut self.merger)?;
        require(!reaches_back, Reason::Blocked)
    }

    /// Whether all the text is settled, and none of it is context for what may follow.
    pub fn is_at_rest(&self, text: &Window, policy: &Policy) -> bool {
        let on = Input { policy, text: text.view(), structure: &self.structure };
        matches!(&self.all[..], [Detector::Automaton(readings)] if readings.is_at_rest(on))
            && self.settled == text.end()
            && self.structure.is_dormant()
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
        self.bytes
    }
}
