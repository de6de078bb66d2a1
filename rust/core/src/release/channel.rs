//! One text that a client joins from pieces, on its way through inspection and its release unit.
//!
//! `approved <= offered <= end`. Text before `offered` has passed the rules and belongs to a whole
//! unit; text before `approved` may leave.

use std::ops::Range;

use super::edits::{Edit, Edits};
use super::inspector::{Counting, Inspector};
use super::ledger::Waiting;
use super::options::{Options, Unit};
use super::output::{Cut, UnitKind};
use super::prose::{Prose, Work};
use super::records::{self, Records};
use super::sentences::Sentences;
use crate::matching::Window;
use crate::reason::{Reason, Result, require};
use crate::rule::ChannelKind;

/// Not counted as held, so that a text of exactly the limit passes with some findings in it.
const FREE_BOOKKEEPING_BYTES: usize = 256 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The answer itself, which is JSON in the `record` unit.
    Answer,
    /// Other running text.
    Prose,
    /// Another channel's text again, as a copy or as tokens. Only the rules see it.
    Mirror,
    /// A tool call's JSON.
    Arguments,
    /// A tool call's code or other free text.
    ToolText,
}

enum Cutter {
    Immediate,
    Prefix,
    Sentence,
    /// One unit, once the channel is closed.
    Whole,
    Records(Box<Records>),
    Arguments,
}

pub(crate) struct Channel {
    pub kind: ChannelKind,
    pub purpose: Purpose,
    /// Whether the text is part of a text output.
    pub(super) delivered: bool,
    /// A tool call's name.
    pub name: String,
    pub edits: Edits,
    pub window: Window,
    prose: Prose,
    cutter: Cutter,
    sentences: Option<Box<Sentences>>,
    /// The first half of a surrogate pair, waiting for the second.
    pub high_surrogate: Option<u16>,
    pub(super) offered: usize,
    pub approved: usize,
    /// Whether all that is settled is due, without waiting for its unit to fill.
    flushing: bool,
    pub closed: bool,
    /// Units that are offered and not yet approved.
    pub(super) outstanding: usize,
    /// The channel's share of its response's held bytes.
    pub(super) counted_bytes: usize,
}

impl Channel {
    pub(super) fn new(options: &Options, kind: ChannelKind, purpose: Purpose, gated: bool) -> Self {
        let cutter = match (purpose, options.unit) {
            (Purpose::Arguments, _) => Cutter::Arguments,
            (Purpose::ToolText, _) | (_, Unit::Answer) => Cutter::Whole,
            (_, Unit::Immediate) => Cutter::Immediate,
            (Purpose::Mirror, _) | (_, Unit::Prefix) => Cutter::Prefix,
            (Purpose::Answer, Unit::Record) => Cutter::Records(Box::default()),
            (_, Unit::Record | Unit::Sentence) => Cutter::Sentence,
        };
        let is_running_text = matches!(purpose, Purpose::Answer | Purpose::Prose);
        let counts_sentences = gated && is_running_text && !matches!(cutter, Cutter::Records(_));
        let counting =
            if purpose == Purpose::Mirror { Counting::Repeated } else { Counting::Counted };
        Self {
            kind,
            purpose,
            delivered: false,
            name: String::new(),
            edits: Edits::default(),
            window: Window::default(),
            prose: Prose::new(kind, counting),
            sentences: (counts_sentences || matches!(cutter, Cutter::Sentence)).then(Box::default),
            cutter,
            high_surrogate: None,
            offered: 0,
            approved: 0,
            flushing: false,
            closed: false,
            outstanding: 0,
            counted_bytes: 0,
        }
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.window.end()
    }

    pub fn is_done(&self) -> bool {
        self.closed && self.outstanding == 0
    }

    pub fn is_tool_call(&self) -> bool {
        matches!(self.purpose, Purpose::Arguments | Purpose::ToolText)
    }

    pub fn may_be_unfinished(&self) -> bool {
        self.purpose == Purpose::Arguments
            && !self.closed
            && records::may_be_unfinished(self.window.view().from(0))
    }

    /// The bytes that wait for release or that a match in progress still needs, and bookkeeping.
    #[inline]
    pub(super) fn held_bytes(&self) -> usize {
        let (sentence_pin, sentence_bytes) =
            self.sentences.as_ref().map_or((None, 0), |found| (found.pinned_from(), found.bytes()));
        let pins = [self.prose.matcher.pinned_from(), sentence_pin];
        let needed_from = pins.into_iter().flatten().fold(self.approved, usize::min);
        let text = if self.is_done() { 0 } else { self.end().saturating_sub(needed_from) };
        let units = self.outstanding * size_of::<Waiting>();
        let bookkeeping = self.edits.bytes() + self.prose.waiting_bytes() + sentence_bytes + units;
        text + bookkeeping.saturating_sub(FREE_BOOKKEEPING_BYTES)
    }

    #[inline]
    pub(super) fn append(
        &mut self,
        text: &str,
        options: &Options,
        inspector: &mut Inspector,
    ) -> Result<()> {
        require(!self.closed, Reason::InvalidEvent)?;
        self.make_room(text.len(), options);
        self.window.push(text);
        self.flushing = false;
        if let Some(sentences) = &mut self.sentences {
            sentences.read(self.window.view(), options.sentence_boundary.as_ref())?;
        }
        let mut work = Work {
            policy: &options.policy,
            inspector,
            text: self.window.view(),
            edits: &mut self.edits,
        };
        match &mut self.cutter {
            Cutter::Arguments => Ok(()),
            Cutter::Records(records) => records.read(&mut work, self.kind),
            _ => self.prose.advance(work),
        }
    }

    /// The short cut in `prefix` for a delta in which nothing is found: `append`, `next_cut` and
    /// approval in one. Returns what it approves, which has no edit; or changes nothing.
    #[inline]
    pub(super) fn append_if_clean(
        &mut self,
        text: &str,
        options: &Options,
    ) -> Option<Range<usize>> {
        let is_simple = matches!(self.cutter, Cutter::Prefix)
            && self.sentences.is_none()
            && !self.closed
            && self.high_surrogate.is_none();
        if !is_simple {
            return None;
        }
        self.make_room(text.len(), options);
        let held = self.prose.advance_if_clean(&options.policy, text)?;
        self.window.push(text);
        let hold = self.prose.matcher.hold_point(&options.policy.engine, self.window.view(), held);
        let approved = self.approved..self.approved.max(hold);
        (self.prose.settled, self.offered, self.approved) =
            (approved.end, approved.end, approved.end);
        Some(approved)
    }

    #[inline]
    fn make_room(&mut self, more: usize, options: &Options) {
        if self.window.is_crowded(more) {
            self.discard_spent_text(options);
            self.window.reserve(more);
        }
    }

    #[inline(never)]
    fn discard_spent_text(&mut self, options: &Options) {
        let for_rules = match self.cutter {
            Cutter::Records(_) => usize::MAX,
            _ => self.prose.matcher.retain_from(&options.policy.engine),
        };
        let boundary = options.sentence_boundary.as_ref();
        let for_sentences =
            self.sentences.as_ref().map_or(usize::MAX, |sentences| sentences.retain_from(boundary));
        self.window.discard_before(self.approved.min(for_rules).min(for_sentences));
    }

    /// The provider has moved on to text of another kind: what waits here must not stall it.
    pub(super) fn leave(&mut self, options: &Options, inspector: &mut Inspector) -> Result<()> {
        if self.closed || !matches!(self.cutter, Cutter::Prefix | Cutter::Sentence) {
            return Ok(());
        }
        self.flushing = true;
        self.prose.leave(Work {
            policy: &options.policy,
            inspector,
            text: self.window.view(),
            edits: &mut self.edits,
        })
    }

    /// The text is complete.
    pub(super) fn close(&mut self, options: &Options, inspector: &mut Inspector) -> Result<()> {
        if self.closed {
            return Ok(());
        }
        require(self.high_surrogate.is_none(), Reason::InvalidEvent)?;
        let mut work = Work {
            policy: &options.policy,
            inspector,
            text: self.window.view(),
            edits: &mut self.edits,
        };
        match &mut self.cutter {
            Cutter::Arguments => {
                records::inspect_arguments(&mut work)?;
                self.prose.settled = self.window.end();
            }
            Cutter::Records(records) => records.finish(&mut work, self.kind)?,
            _ => self.prose.finish(work)?,
        }
        (self.closed, self.flushing) = (true, true);
        Ok(())
    }

    /// The text stops short. With `keep_settled`, its unfinished unit is due as far as it is settled.
    pub(super) fn stop(
        &mut self,
        options: &Options,
        inspector: &mut Inspector,
        keep_settled: bool,
    ) -> Result<()> {
        if matches!(self.cutter, Cutter::Immediate) {
            // The tail has left, so all that can be done is to find out what it was.
            self.high_surrogate = None;
            return self.close(options, inspector);
        }
        self.flushing = keep_settled && !self.closed && !self.is_tool_call();
        self.closed = true;
        Ok(())
    }

    /// Deletes all that was not offered, so that the events around it can leave without it.
    pub(super) fn drop_rest(&mut self, inspector: &mut Inspector) {
        if self.offered < self.end() || self.high_surrogate.is_some() {
            let rest = self.offered..usize::MAX;
            self.edits.replace(
                rest.clone(),
                vec![Edit { start: rest.start, end: rest.end, text: "".into() }],
            );
            inspector.edited = true;
        }
    }

    /// Frees the text once all of it is decided.
    #[inline]
    pub(super) fn tidy(&mut self) {
        if self.is_done() {
            self.window.clear();
        }
    }

    /// Whether `range` has its final form and may leave.
    #[inline]
    pub fn allows(&self, range: &Range<usize>) -> bool {
        range.end <= self.approved || self.is_done()
    }

    /// The next unit after `offered` that the rules have approved.
    #[inline]
    pub(super) fn next_cut(&mut self, options: &Options) -> Option<Cut> {
        let end = match &mut self.cutter {
            Cutter::Prefix => self.prose.settled,
            Cutter::Immediate => self.window.end(),
            Cutter::Records(records) => return records.cuts.pop_front(),
            Cutter::Sentence => self.sentence_end(options.max_sentence_chars)?,
            Cutter::Whole | Cutter::Arguments if !std::mem::take(&mut self.flushing) => {
                return None;
            }
            Cutter::Whole | Cutter::Arguments => match self.is_tool_call() {
                true => return Some(Cut::new(self.prose.settled, UnitKind::ToolCall)),
                false => self.prose.settled,
            },
        };
        let mut cut = Cut::new(end, UnitKind::Prose);
        if let Some(sentences) = &mut self.sentences {
            cut.sentences =
                sentences.ends.drain(..sentences.ends.partition_point(|at| *at <= end)).count();
        }
        (end > self.offered).then_some(cut)
    }

    fn sentence_end(&mut self, max_chars: usize) -> Option<usize> {
        let (start, settled) = (self.offered, self.prose.settled);
        let sentences = self.sentences.as_mut().filter(|_| start < settled)?;
        while sentences
            .ends
            .pop_front_if(|end| *end <= start || self.edits.across(*end).is_some())
            .is_some()
        {}
        match (sentences.forced_end(self.window.view(), start, max_chars), sentences.ends.front()) {
            (Some(forced), _) => {
                let forced = forced.min(settled);
                Some(self.edits.across(forced).map_or(forced, |edit| edit.end))
            }
            (None, Some(&end)) if end <= settled => Some(end),
            _ => self.flushing.then_some(settled),
        }
    }

    /// Appends the outgoing form of `range`.
    #[inline]
    pub(super) fn render(&self, range: Range<usize>, output: &mut String) {
        self.edits.render(range.start, self.window.view().slice(range), output);
    }
}
