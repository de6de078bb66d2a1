//! One text that a client joins from pieces, on its way through inspection and its release unit.

mod delivery;

use std::ops::Range;

use super::approval::{Approvals, ChannelId, Offer, Progress};
use super::audience::Addressee;
use super::cutter::Cutter;
use super::edits::{self, Edits, Redaction, compose_redactions};
use super::inspector::{Inspector, Work};
use super::options::Options;
use super::output::Output;
use super::readers::Edge;
use super::records;
use super::shape::Shaper;
use super::surrogates::{self, Halves};
use super::unit::{Cut, Purpose, UnitKind};
use crate::matching::Window;
use crate::reason::{Reason, Result, require};
use crate::rule::ChannelKind;

/// Not counted as held, so that a text of exactly the limit passes with some findings in it.
const FREE_BOOKKEEPING_BYTES: usize = 256 * 1024;
const MAX_UNSEEN_BYTES: usize = 4096;

/// Where a channel's units end, and where its text does.
type Ends = (usize, usize);

/// Which form of an approved text is meant.
#[derive(Clone, Copy)]
pub(crate) enum Version {
    Outgoing,
    /// With tokens where the outgoing text has their values.
    Unrestored,
}

/// A channel's place in its response, and what it shares with the others.
pub(super) struct Shared<'a> {
    pub id: ChannelId,
    pub options: &'a Options,
    pub inspector: &'a mut Inspector,
    pub approvals: &'a mut Approvals,
    pub output: &'a mut Option<Output>,
}

pub(crate) struct Channel {
    kind: ChannelKind,
    purpose: Purpose,
    /// Whether the text is part of a text output.
    is_delivered: bool,
    addressee: Addressee,
    window: Window,
    /// The redactions.
    edits: Edits,
    /// If tokens become values here: those edits too, and the redactions, as far as it is approved.
    restored: Option<Box<Edits>>,
    cutter: Cutter,
    progress: Progress,
    /// The first half of a surrogate pair, waiting for the second.
    high_surrogate: Option<u16>,
    /// The latest stretch that repeats another channel without a gap. Its findings count there, and
    /// if it starts the text, approvers see it there.
    copied: Range<usize>,
    /// The channel that it repeats, and how far.
    copied_from: (ChannelId, usize),
    /// Its last sentence, as context for approvers if the channel goes on with text of its own.
    unseen: String,
    is_closed: bool,
}

impl Channel {
    pub(super) fn new(
        kind: ChannelKind,
        purpose: Purpose,
        is_first: bool,
        cutter: Cutter,
        has_vault: bool,
    ) -> Self {
        let is_reader = kind == ChannelKind::Text && purpose != Purpose::Tokens;
        let is_visible = is_reader && purpose != Purpose::Data;
        Self {
            kind,
            purpose,
            is_delivered: is_first && (is_visible || purpose.is_tool_call()),
            addressee: Addressee { is_reader, ..Addressee::default() },
            restored: (has_vault && (is_reader || purpose.is_tool_call())).then(Box::default),
            window: Window::default(),
            edits: Edits::default(),
            cutter,
            progress: Progress::default(),
            high_surrogate: None,
            copied: 0..0,
            copied_from: (0, 0),
            unseen: String::new(),
            is_closed: false,
        }
    }

    pub fn kind(&self) -> ChannelKind {
        self.kind
    }

    pub fn is_tool_call(&self) -> bool {
        self.purpose.is_tool_call()
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.window.end()
    }

    pub(super) fn ends(&self) -> Ends {
        (self.progress.offered(), self.end())
    }

    pub fn tool_name(&self) -> Option<&str> {
        Some(&*self.addressee.tool).filter(|name| !name.is_empty())
    }

    /// Those of text that is not approved yet may be missing from the outgoing version.
    #[inline]
    pub fn edits(&self, version: Version) -> &Edits {
        match (version, &self.restored) {
            (Version::Outgoing, Some(restored)) => restored,
            _ => &self.edits,
        }
    }

    pub fn high_surrogate(&self) -> Option<u16> {
        self.high_surrogate
    }

    /// Whether it has had nothing but other channels' text.
    pub fn only_repeats(&self) -> bool {
        self.end() > 0 && self.copied == (0..self.end())
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.is_closed && self.progress.outstanding() == 0
    }

    #[inline]
    pub fn approved(&self) -> usize {
        self.progress.approved()
    }

    /// Whether the text before `end` has its final form and may leave.
    #[inline]
    pub fn allows(&self, end: usize) -> bool {
        self.progress.allows(end)
    }

    /// Whether a text that is cut short here is still a text: not half a call, record or character.
    pub(super) fn may_end_here(&self) -> bool {
        !self.is_tool_call() && !self.cutter.cuts_records() && self.high_surrogate.is_none()
    }

    /// Whether no match is in progress at the end of the text.
    pub(super) fn is_at_rest(&self) -> bool {
        self.high_surrogate.is_none() && self.cutter.is_at_rest(&self.window)
    }

    /// Whether one edit, or the deletion of the tail, lies on both sides of `offset`.
    pub fn is_edited_across(&self, offset: usize) -> bool {
        [&self.edits, self.edits(Version::Outgoing)].iter().any(|it| it.cut_at(offset) != offset)
    }

    pub fn may_be_unfinished(&self) -> bool {
        self.purpose == Purpose::Arguments
            && !self.is_closed
            && records::may_be_unfinished(self.window.view().from(0))
    }

    /// The bytes that wait for release or that a match in progress still needs, and bookkeeping.
    #[inline(always)]
    pub(super) fn held_bytes(&self) -> usize {
        let (pinned_from, waiting) = self.cutter.load();
        let needed_from = pinned_from.min(self.progress.approved());
        let text = if self.is_done() { 0 } else { self.end() - needed_from };
        let units = self.progress.outstanding() * size_of::<Offer>();
        let bookkeeping = self.edits.bytes()
            + self.restored.as_ref().map_or(0, |it| it.bytes())
            + waiting
            + units;
        text + bookkeeping.saturating_sub(FREE_BOOKKEEPING_BYTES)
    }

    /// What it takes to inspect the text.
    #[inline(always)]
    fn parts<'a>(&'a mut self, shared: &'a mut Shared) -> (&'a mut Cutter, &'a Window, Work<'a>) {
        let (kind, copied) = (self.kind, &self.copied);
        let (policy, inspector) = (&*shared.options.policy, &mut *shared.inspector);
        let is_gated = shared.approvals.is_gated();
        let open_to_approvers = if is_gated { self.progress.approved() } else { usize::MAX };
        let addressee = &self.addressee;
        let work = Work {
            policy,
            inspector,
            kind,
            addressee,
            copied,
            edits: &mut self.edits,
            open_to_approvers,
        };
        (&mut self.cutter, &self.window, work)
    }

    /// Inspects, and then offers the units that are due, even those before a failure.
    #[inline(never)]
    fn step(
        &mut self,
        shared: &mut Shared,
        read: impl FnOnce(&mut Cutter, &Window, &mut Work) -> Result<()>,
    ) -> Result<()> {
        let (cutter, text, mut work) = self.parts(shared);
        let read = read(cutter, text, &mut work);
        // In `immediate` the piece that reveals a finding is the one piece that can be kept back.
        while (read.is_ok() || !self.cutter.is_immediate())
            && let Some(cut) = self.cutter.next(self.progress.offered(), &self.window, &self.edits)
        {
            self.offer(cut, shared);
        }
        read
    }

    #[inline(always)]
    fn offer(&mut self, cut: Cut, shared: &mut Shared) {
        debug_assert!(cut.end <= self.end() && self.edits.cut_at(cut.end) == cut.end);
        let start = self.progress.offered();
        let is_repeat = (1..=self.copied.end).contains(&cut.end) && self.copied.start == 0;
        if let Some(unit) = shared.approvals.offer(shared.id, &mut self.progress, cut, is_repeat) {
            if is_repeat && shared.approvals.is_gated() && self.purpose != Purpose::Tokens {
                if cut.sentences > 0 || self.unseen.len() > MAX_UNSEEN_BYTES {
                    self.unseen.clear();
                }
                let text = self.window.view().slice(start..cut.end);
                self.edits.render(start, text, &mut self.unseen);
            }
            self.deliver(unit, shared);
        }
    }

    #[inline(always)]
    pub(super) fn append(&mut self, text: &str, shared: &mut Shared) -> Result<()> {
        let is_open = !self.is_closed && (self.high_surrogate.is_none() || text.is_empty());
        require(is_open, Reason::InvalidEvent)?;
        let options = shared.options;
        if self.window.is_crowded(text.len()) {
            let needed_from = self.progress.approved().min(self.cutter.retain_from(options));
            self.window.discard_before(needed_from);
            self.window.reserve(text.len());
        }
        self.window.push(text);
        if !self.cutter.cuts_where_settled() {
            return self.step(shared, |cutter, text, work| cutter.advance(text, work, options));
        }
        // The usual case has at most one unit, and a small delta cannot afford the loop.
        let (cutter, text, mut work) = self.parts(shared);
        let settled = cutter.settle(text, &mut work)?;
        if settled > self.progress.offered() {
            self.offer(Cut::new(settled, UnitKind::Prose), shared);
        }
        Ok(())
    }

    /// Appends a piece that may complete a surrogate pair and may begin another. If it repeats
    /// the latest piece of another channel, `source` is that channel's id and `Channel::ends`.
    pub(super) fn append_piece(
        &mut self,
        text: &str,
        halves: Halves,
        source: Option<(ChannelId, Ends)>,
        shared: &mut Shared,
    ) -> Result<()> {
        let high = self.high_surrogate.take_if(|_| halves.leading_low.is_some());
        let joined = surrogates::join(high, halves.leading_low)?.map(|c| format!("{c}{text}"));
        let text = joined.as_deref().unwrap_or(text);
        let (start, end) = (self.end(), self.end() + text.len());
        if let Some((id, (offered, to))) = source {
            // With a piece left out, or from two sources, a copy spells a text that is new. Only
            // the `other` copy of the whole delta goes from the reasoning to the answer.
            let follows = self.copied_from == (id, to.saturating_sub(text.len()))
                || self.copied_from.0 != id && self.kind == ChannelKind::Other;
            let from = if follows && self.copied.end == start { self.copied.start } else { start };
            (self.copied, self.copied_from) = (from..end, (id, to));
            if from == 0 {
                // Its events wait for both channels, so it must not lag behind the other.
                self.cutter.hurry_to(end.saturating_sub(to - offered));
            }
        } else if self.purpose == Purpose::Tokens {
            self.copied = 0..end;
        }
        self.append(text, shared)?;
        let waiting = halves.trailing_high.and_then(|high| self.high_surrogate.replace(high));
        require(waiting.is_none(), Reason::InvalidEvent)
    }

    /// One block ends where the text so far does.
    pub(super) fn add_edge(&mut self, edge: Edge, shared: &mut Shared) -> Result<()> {
        if self.is_closed || self.high_surrogate.is_some() {
            return Ok(());
        }
        self.step(shared, |cutter, text, work| cutter.add_edge(text, work, edge))
    }

    /// The text is the value of `key` in a call's arguments, to which the `keys` lead.
    pub(super) fn set_key(&mut self, key: &str, keys: &[String]) {
        if self.end() == 0 {
            self.addressee.keys = keys.into();
            self.cutter.set_key(key);
        }
    }

    /// The provider has moved on to text of another kind: what waits here must not stall it.
    pub(super) fn leave(&mut self, shared: &mut Shared) -> Result<()> {
        if self.is_closed { Ok(()) } else { self.step(shared, Cutter::leave) }
    }

    /// The text is complete. `name` is a tool call's.
    pub(super) fn close(&mut self, name: &str, shared: &mut Shared) -> Result<()> {
        if !self.is_closed {
            require(self.high_surrogate.is_none(), Reason::InvalidEvent)?;
            self.addressee.tool = name.into();
            self.step(shared, Cutter::finish)?;
            debug_assert_eq!(
                self.progress.offered(),
                self.end(),
                "a complete text is offered whole"
            );
            self.is_closed = true;
        }
        Ok(())
    }

    /// The text stops short. With `keep_settled`, its unfinished unit is due as far as it is
    /// settled. The rest is deleted, so that the events around it can leave without it.
    pub(super) fn stop(&mut self, keep_settled: bool, shared: &mut Shared) -> Result<()> {
        if self.cutter.is_immediate() {
            // The tail has left, so all that can be done is to find out what it was.
            let high = self.high_surrogate.take();
            self.close("", shared)?;
            self.high_surrogate = high;
        } else if !std::mem::replace(&mut self.is_closed, true) {
            self.cutter.stop(keep_settled && !self.is_tool_call());
            self.step(shared, |_, _, _| Ok(()))?;
        }
        if self.progress.offered() < self.end() || self.high_surrogate.is_some() {
            let rest = self.progress.cut_off();
            self.edits.remove(rest.clone());
            self.restored.iter_mut().for_each(|restored| restored.push(rest.clone(), ""));
            self.edits.push(rest, "");
            shared.inspector.edited = true;
        }
        Ok(())
    }

    /// Frees the text once all of it is decided.
    #[inline]
    pub(super) fn tidy(&mut self) {
        if self.is_done() {
            self.window.clear();
            self.unseen = String::new();
        }
    }

    fn is_json(&self, unit: Offer) -> bool {
        unit.cut.kind == UnitKind::Record || self.purpose == Purpose::Arguments
    }

    /// A unit as its approver sees it.
    pub(super) fn shown(&self, unit: Offer) -> String {
        let text = self.content(unit, Version::Unrestored);
        if self.is_json(unit) { records::readable(&text) } else { text }
    }

    pub(super) fn take_unseen(&mut self) -> String {
        std::mem::take(&mut self.unseen)
    }

    /// Adds an approver's redactions, in bytes of what it was `shown`, to a unit that waits.
    pub(super) fn redact(&mut self, unit: Offer, shown: &str, spans: &[Redaction]) -> Result<()> {
        debug_assert!(unit.start >= self.progress.approved(), "approved text is final");
        let (range, own) = (unit.content(), self.edits.remove(unit.content()));
        if self.is_json(unit) {
            let spans = compose_redactions(0, &[], spans, str::len);
            self.edits.push(range, records::redact_spans(shown, &spans)?);
        } else {
            let later = edits::merged(&[], &edits::in_original(range.start, &own, spans, str::len));
            let mut unshaped = Vec::new();
            for mut edit in edits::merged(&own, &later) {
                let next = later.get(later.partition_point(|it| it.range.end <= edit.range.start));
                match next.filter(|it| it.range.start < edit.range.end) {
                    None => self.edits.push(edit.range, edit.replacement),
                    Some(first) => {
                        // A rule's label may have been shaped already, and may quote a number.
                        if edit.replacement.contains(['"', '\\'])
                            && !self.cutter.structure().is_blank()
                        {
                            edit.replacement = first.replacement.clone();
                        }
                        unshaped.push(edit);
                    }
                }
            }
            let (structure, text) = (self.cutter.structure(), self.window.view().up_to(range.end));
            Shaper { structure, text, from: range.start }.apply(unshaped, &mut self.edits);
        }
        Ok(())
    }
}
