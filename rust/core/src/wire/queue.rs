//! Events waiting, in their order, for their text to be approved.

use std::collections::VecDeque;

use super::format::Trait;
use super::framing::{Framing, Payload};
use super::outbox::Outbox;
use super::pending::{PendingEvent, Wait};
use super::piece::Piece;
use super::split::Splitter;
use super::tracker::Tracker;
use crate::growth::reservation;
use crate::reason::{Reason, Result, require};
use crate::release::{Response, Unit, Version};

/// So much of a queue's overhead belongs to what any open stream costs, which `max_streams` bounds.
const FREE_OVERHEAD_BYTES: usize = 4096;
/// In a queue this long, events wait for a whole call or answer, and spare capacity adds up.
const LONG_QUEUE: usize = 16;

impl Wait {
    #[inline]
    fn heap_bytes(&self) -> usize {
        if let Self::Event(event) = self { event.heap_bytes() } else { 0 }
    }

    /// Once the verdict has left, an event waits for nothing but its text.
    #[inline]
    fn is_over(&self, response: &Response, tracker: &Tracker, is_flushed: bool) -> bool {
        match self {
            Self::Nothing => true,
            Self::Piece(piece) => piece.is_ready(response),
            Self::Event(event) if is_flushed => event.has_approved_text(response),
            Self::Event(event) => event.is_ready(response, &tracker.calls),
        }
    }

    fn first_piece(&self) -> Option<&Piece> {
        match self {
            Self::Nothing => None,
            Self::Piece(piece) => Some(piece),
            Self::Event(event) => event.pieces.first(),
        }
    }

    fn as_event(&mut self) -> &mut PendingEvent {
        if !matches!(self, Self::Event(_)) {
            *self = Self::Event(Box::new(PendingEvent::of(self.first_piece().cloned())));
        }
        let Self::Event(event) = self else { unreachable!() };
        event
    }

    #[inline(always)]
    fn leave(
        self,
        frame: &[u8],
        splitter: &mut Option<Box<Splitter>>,
        (from, tracker): (&Response, &Tracker),
        to: &mut Outbox,
    ) -> Result<()> {
        match from.options.split_events {
            true => self.send_rest(frame, splitter, (from, tracker), to),
            false => self.send(frame, from, tracker, to),
        }
    }

    /// As `send`, for a response whose events may be split.
    #[inline(never)]
    fn send_rest(
        mut self,
        frame: &[u8],
        splitter: &mut Option<Box<Splitter>>,
        (from, tracker): (&Response, &Tracker),
        to: &mut Outbox,
    ) -> Result<()> {
        let (frame, rest) = splitter.get_or_insert_default().finish_event(frame, from, to);
        if rest.is_some() {
            self.as_event().rest = rest;
        }
        self.send(&frame, from, tracker, to)
    }

    /// The one way out for a provider's event: as it came, rewritten, or not at all.
    #[inline(always)]
    fn send(self, frame: &[u8], from: &Response, tracker: &Tracker, to: &mut Outbox) -> Result<()> {
        let event = match self {
            Self::Event(event) => *event,
            Self::Piece(piece) if piece.is_edited(from) => PendingEvent::of(Some(piece)),
            Self::Piece(_) | Self::Nothing => {
                to.text_sent |= matches!(self, Self::Piece(_));
                to.send(frame);
                return Ok(());
            }
        };
        if !event.is_dropped(&tracker.calls, &tracker.choices) {
            let shape = (to.format, to.framing);
            let written = |version| event.written(frame, shape, version, from, &tracker.calls);
            let outgoing = written(Version::Outgoing)?;
            let unrestored =
                to.unrestored.is_some().then(|| written(Version::Unrestored)).transpose()?;
            to.send_restored(&outgoing, unrestored.as_ref().unwrap_or(&outgoing));
            if event.is_error
                && to.framing == Framing::Sse
                && to.format.has(Trait::RepeatsErrorsBare)
                && let Payload::Json(error) = to.framing.open(&outgoing, true)?.payload
            {
                to.send(&Framing::Lines.error_event("", &error));
            }
            to.text_sent |= !event.pieces.is_empty();
        }
        Ok(())
    }
}

pub(super) struct Queue {
    pub outbox: Outbox,
    /// The verdict has left, and only a harmless tail can follow.
    pub is_flushed: bool,
    bytes: Vec<u8>,
    /// Where the first waiting event starts in `bytes`.
    head: usize,
    events: VecDeque<(usize, Wait)>,
    /// What those entries have on the heap.
    heap_bytes: usize,
    splitter: Option<Box<Splitter>>,
}

impl Queue {
    pub fn new(outbox: Outbox) -> Self {
        let (bytes, head, events, splitter) = Default::default();
        Self { outbox, is_flushed: false, bytes, head, events, heap_bytes: 0, splitter }
    }

    #[inline]
    fn queued_bytes(&self) -> usize {
        self.bytes.len() - self.head
    }

    /// A channel's waiting text is also in the waiting events, so it counts once.
    #[inline]
    pub fn held_bytes(&self, response: &Response) -> usize {
        self.queued_bytes().max(response.held_bytes())
    }

    /// The memory that `held_bytes` leaves out: the second copy of the text, and each event's entry.
    #[inline]
    pub fn overhead(&self, response: &Response) -> usize {
        let entries = self.events.capacity() * size_of::<(usize, Wait)>() + self.heap_bytes;
        (self.queued_bytes().min(response.held_bytes()) + entries)
            .saturating_sub(FREE_OVERHEAD_BYTES)
    }

    /// Fails if `more` bytes would be too many to hold.
    #[inline]
    pub fn check_room(&self, more: usize, response: &Response) -> Result<()> {
        let limit = response.options.limits.max_held_bytes;
        require(self.held_bytes(response) + more <= limit, Reason::TooLarge)
    }

    #[inline]
    fn may_stream(&self, response: &Response) -> bool {
        let is_one_answer = response.options.unit == Unit::Answer
            && !self.outbox.format.has(Trait::MessagesStandAlone);
        self.is_flushed || !is_one_answer && self.outbox.framing != Framing::Document
    }

    #[inline]
    pub fn push(
        &mut self,
        frame: &[u8],
        mut wait: Wait,
        response: &Response,
        tracker: &Tracker,
    ) -> Result<()> {
        if response.output.is_some() {
            return self.check_room(0, response);
        }
        // What waited for this event's text leaves first, and makes room.
        self.send_ready(response, tracker)?;
        let is_first = self.events.is_empty() && self.may_stream(response);
        if is_first && wait.is_over(response, tracker, self.is_flushed) {
            wait.leave(frame, &mut self.splitter, (response, tracker), &mut self.outbox)?;
            return self.check_room(0, response);
        }
        // It is queued before its size is checked: a provider's own failure leaves whatever its size.
        self.bytes.reserve_exact(reservation(self.bytes.len(), self.bytes.capacity(), frame.len()));
        self.bytes.extend_from_slice(frame);
        if let Wait::Event(event) = &mut wait {
            if self.events.len() >= LONG_QUEUE {
                event.compact();
            }
            self.heap_bytes += event.heap_bytes();
        }
        match (self.events.back_mut(), &wait) {
            // A flood of comments must not cost an entry each.
            (Some((length, Wait::Nothing)), Wait::Nothing) => *length += frame.len(),
            _ => self.events.push_back((frame.len(), wait)),
        }
        self.check_room(0, response)
    }

    /// Gives a line feed that came apart from its carriage return back to its event, if it is here.
    pub fn extend_last(&mut self, rest: &[u8]) -> bool {
        let Some((length, _)) = self.events.back_mut() else { return false };
        *length += rest.len();
        self.bytes.extend(rest);
        true
    }

    /// Sends all that may leave: whole events, and with `split_events` the start of the next.
    pub fn drain(&mut self, response: &Response, tracker: &Tracker) -> Result<()> {
        self.send_ready(response, tracker)?;
        // With the ending approved, everything is about to leave.
        let splits = response.options.split_events && !response.is_end_approved();
        if splits
            && self.may_stream(response)
            && let Some((length, wait)) = self.events.front_mut()
            && wait.first_piece().is_some_and(|piece| piece.approved_len(response) > 0)
        {
            let frame = &self.bytes[self.head..self.head + *length];
            let splitter = self.splitter.get_or_insert_default();
            splitter.send_start(frame, wait.as_event(), response, &mut self.outbox)?;
        }
        Ok(())
    }

    /// Sends the events at the front that are ready.
    #[inline]
    fn send_ready(&mut self, response: &Response, tracker: &Tracker) -> Result<()> {
        const KEPT_CAPACITY: usize = 4096;
        if self.events.is_empty() || !self.may_stream(response) {
            return Ok(());
        }
        while let Some((length, wait)) =
            self.events.pop_front_if(|(_, wait)| wait.is_over(response, tracker, self.is_flushed))
        {
            let frame = &self.bytes[self.head..self.head + length];
            self.head += length;
            // Splitting may have given an entry a heap part that was never counted.
            self.heap_bytes = self.heap_bytes.saturating_sub(wait.heap_bytes());
            wait.leave(frame, &mut self.splitter, (response, tracker), &mut self.outbox)?;
        }
        debug_assert!(!self.is_flushed || self.events.is_empty(), "an event outlasts the verdict");
        if self.head > 0 && self.head >= self.queued_bytes() {
            self.bytes.drain(..std::mem::take(&mut self.head));
            if self.bytes.capacity() > KEPT_CAPACITY.max(4 * self.bytes.len()) {
                self.bytes.shrink_to(KEPT_CAPACITY);
                self.events.shrink_to(16);
            }
        }
        Ok(())
    }

    /// Drops all that waits.
    pub fn clear(&mut self) {
        (self.bytes, self.head, self.events, self.heap_bytes, self.splitter) = Default::default();
    }
}
