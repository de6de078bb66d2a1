//! One response from its first byte to its reason code. Failure is final.

use std::sync::Arc;

use crate::reason::{Reason, Result, require};
use crate::release::{
    CommitError, Finish, Item, Options, Outcome, Output, Pending, Redaction, Response, Unit,
};
use crate::wire::{Format, Wire, any_finish};

/// A large delta is taken in slices, so that the limit on held text is checked as it grows.
const SLICE_BYTES: usize = 64 * 1024;
/// An output buffer up to this size is kept from call to call.
const KEPT_CAPACITY: usize = 2048;

/// What goes in and what comes out.
#[derive(Clone, Copy)]
pub enum Delivery {
    Text,
    /// A provider's bytes in, the first choice's visible text out.
    WireToText(&'static Format),
    /// With `body`, the client expects one JSON document.
    Wire {
        format: &'static Format,
        body: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// The provider's ending has left. On the wire, a harmless tail may follow it.
    Ended(Reason),
    Failed(Reason),
}

pub struct Session {
    response: Response,
    wire: Option<Box<Wire>>,
    phase: Phase,
    /// How a source of plain text finished.
    text_finish: Option<Finish>,
    /// No more input is read.
    is_deaf: bool,
    takes_short_cuts: bool,
    attempt_id: Option<Box<str>>,
    retract: bool,
    /// Text that has left still waits for an outside verdict, so any failure retracts it.
    pub owes_verdict: bool,
    bytes_inspected: usize,
    bytes_released: usize,
}

impl Session {
    /// A `gated` session releases text only through `commit`.
    pub fn new(
        options: Arc<Options>,
        delivery: Delivery,
        gated: bool,
        attempt_id: Option<&str>,
    ) -> Self {
        let mut response =
            Response::new(options, !matches!(delivery, Delivery::Wire { .. }), gated);
        let wire = match delivery {
            Delivery::Text => None,
            Delivery::WireToText(format) => Some(Box::new(Wire::new(format, false))),
            Delivery::Wire { format, body } => Some(Box::new(Wire::new(format, body))),
        };
        if wire.is_none() {
            response.open_answer();
        }
        Self {
            response,
            wire,
            phase: Phase::Open,
            text_finish: None,
            is_deaf: false,
            takes_short_cuts: true,
            attempt_id: attempt_id.map(Box::from),
            retract: false,
            owes_verdict: false,
            bytes_inspected: 0,
            bytes_released: 0,
        }
    }

    #[inline]
    pub fn takes_text(&self) -> bool {
        self.wire.is_none()
    }

    #[inline]
    pub fn gives_text(&self) -> bool {
        self.response.output.is_some()
    }

    /// The short cut for a small delta in which nothing is found: `push_text` and `take_text` in
    /// one, without a copy. Returns the released text and whether that is just `text`; or changes
    /// nothing, and the caller takes the plain path.
    #[inline]
    pub fn relay_if_clean(&mut self, text: &str) -> Option<(&str, bool)> {
        let Response { options, output, held_bytes, .. } = &self.response;
        let is_simple = self.takes_short_cuts
            && !self.is_deaf
            && self.takes_text()
            && output.as_ref().is_some_and(Output::is_idle);
        let fits = text.len() <= options.limits.max_event_bytes
            && self.bytes_inspected + text.len() <= options.limits.max_total_bytes
            && held_bytes + text.len() <= options.limits.max_held_bytes;
        let was_holding = *held_bytes > 0;
        let released = (is_simple && fits).then(|| self.response.append_if_clean(0, text))??;
        self.bytes_inspected += text.len();
        self.bytes_released += released.len();
        let is_whole = !was_holding && released.len() == text.len();
        Some((self.response.channels[0].window.view().slice(released), is_whole))
    }

    pub fn push_text(&mut self, text: &str) {
        if !self.is_deaf {
            let result = self.read_text(text);
            self.follow_up(result);
        }
    }

    #[inline]
    fn read_text(&mut self, mut text: &str) -> Result<()> {
        let limits = self.response.options.limits;
        require(self.takes_text(), Reason::InvalidEvent)?;
        require(text.len() <= limits.max_event_bytes, Reason::TooLarge)?;
        self.count_input(text.len())?;
        let holds_all = self.response.options.unit == Unit::Answer;
        require(
            !holds_all || self.response.held_bytes + text.len() <= limits.max_held_bytes,
            Reason::TooLarge,
        )?;
        while !text.is_empty() {
            let slice;
            (slice, text) = text.split_at(text.floor_char_boundary(SLICE_BYTES));
            self.response.append(0, slice)?;
            require(self.response.held_bytes <= limits.max_held_bytes, Reason::TooLarge)?;
        }
        Ok(())
    }

    #[inline]
    pub fn push_bytes(&mut self, chunk: &[u8]) {
        if !self.is_deaf {
            let result = self.count_input(chunk.len()).and_then(|()| match &mut self.wire {
                Some(wire) => wire.push(chunk, &mut self.response),
                None => Err(Reason::InvalidEvent),
            });
            self.follow_up(result);
        }
    }

    #[inline]
    fn count_input(&mut self, length: usize) -> Result<()> {
        require(
            self.bytes_inspected + length <= self.response.options.limits.max_total_bytes,
            Reason::TooLarge,
        )?;
        self.bytes_inspected += length;
        Ok(())
    }

    /// Notes that the text so far stops in the middle of a character, so that it cannot be complete.
    pub fn expect_more_text(&mut self) {
        if let Some(channel) = self.response.channels.first_mut() {
            channel.high_surrogate = Some(0xD800);
        }
    }

    /// The input has ended. `finish_reason` is that of a source of plain text, if it gave one.
    pub fn finish(&mut self, finish_reason: Option<&str>) {
        if std::mem::replace(&mut self.is_deaf, true) {
            return;
        }
        let result = match &mut self.wire {
            Some(wire) => wire.finish(&mut self.response),
            None => self.finish_text(finish_reason),
        };
        self.follow_up(result);
    }

    fn finish_text(&mut self, finish_reason: Option<&str>) -> Result<()> {
        let finish = *self.text_finish.insert(any_finish(finish_reason.ok_or(Reason::Incomplete)?));
        self.response.check_outcome(finish.outcome)?;
        self.response.end_channel(0, finish.outcome)?;
        self.response.offer_end();
        Ok(())
    }

    /// Releases the ending once it is approved. Waiting for the end of a chunk lets a late error
    /// or late text in that chunk still stop it.
    #[inline]
    fn follow_up(&mut self, result: Result<()>) {
        if result.is_err() || self.response.end_approved {
            self.end(result);
        }
    }

    fn end(&mut self, result: Result<()>) {
        let verdict = self.wire.as_ref().and_then(|wire| wire.verdict());
        match result {
            // The provider's own failure is the ending, and what follows it is of no account.
            Err(_) if verdict.is_some_and(|outcome| outcome != Outcome::Normal) => {
                self.is_deaf = true
            }
            Err(reason) => return self.fail(reason, false),
            Ok(()) => {}
        }
        let Some(outcome) = verdict.or(self.text_finish.map(|finish| finish.outcome)) else {
            return;
        };
        if self.response.end_approved && self.phase == Phase::Open {
            match self.wire.as_mut().map_or(Ok(()), |wire| wire.flush(&self.response)) {
                Ok(()) => self.phase = Phase::Ended(outcome.reason()),
                Err(reason) => self.fail(reason, false),
            }
        }
    }

    /// Ends an open session from outside. `retract` counts only if text was sent.
    pub fn revoke(&mut self, reason: Reason, retract: bool) {
        if self.phase == Phase::Open {
            self.fail(reason, retract);
        }
    }

    #[cold]
    fn fail(&mut self, reason: Reason, retract: bool) {
        let unit = self.response.options.unit;
        if let Some(output) = self.response.output.as_mut().filter(|_| unit == Unit::Answer) {
            output.clear();
        }
        let is_disclosed = self.response.inspector.disclosed
            || unit == Unit::Immediate && reason == Reason::Blocked;
        self.retract = (retract || is_disclosed || self.owes_verdict) && self.text_sent();
        (self.phase, self.is_deaf) = (Phase::Failed(reason), true);
        self.response.discard();
        if let Some(wire) = &mut self.wire {
            let error = (reason, self.attempt_id.as_deref(), self.retract);
            wire.abandon(self.response.output.is_none().then_some(error));
        }
    }

    /// Each unit that waits for `commit`, once, in order.
    pub fn next_pending(&mut self) -> Option<Pending> {
        self.response.next_pending()
    }

    /// Approves the oldest waiting unit, with the approver's own redactions.
    pub fn commit(
        &mut self,
        number: u64,
        redactions: &[Redaction],
    ) -> std::result::Result<(), CommitError> {
        if self.phase != Phase::Open {
            return Err(CommitError::Revoked);
        }
        let committed = self.response.commit(number, redactions)?;
        match committed
            .and_then(|()| self.wire.as_mut().map_or(Ok(()), |wire| wire.drain(&self.response)))
        {
            Ok(()) => self.follow_up(Ok(())),
            Err(reason) => self.fail(reason, false),
        }
        Ok(())
    }

    /// In `answer`, approved text waits for the ending.
    #[inline]
    fn is_withholding(&self) -> bool {
        self.phase == Phase::Open && self.response.options.unit == Unit::Answer
    }

    /// Hands over the text that was released since the last call.
    #[inline]
    pub fn take_text<T>(&mut self, receive: impl FnOnce(&str) -> T) -> T {
        let is_withholding = self.is_withholding();
        let Some(output) = self.response.output.as_mut().filter(|_| !is_withholding) else {
            return receive("");
        };
        let received = receive(&output.text);
        self.bytes_released += output.text.len();
        output.text.clear();
        if output.text.capacity() > KEPT_CAPACITY {
            output.text = String::new();
        }
        received
    }

    /// Hands over the bytes that were released since the last call.
    #[inline]
    pub fn take_bytes<T>(&mut self, receive: impl FnOnce(&[u8]) -> T) -> T {
        let Some(wire) = &mut self.wire else { return receive(&[]) };
        wire.take_output(|released| {
            self.bytes_released += released.len();
            receive(released)
        })
    }

    /// From now on, text output goes to `take_items` unit by unit.
    pub fn collect_items(&mut self) {
        if let Some(output) = &mut self.response.output {
            output.items.get_or_insert_default();
        }
    }

    pub fn take_items(&mut self) -> Vec<Item> {
        let is_withholding = self.is_withholding();
        let items = self.response.output.as_mut().and_then(|output| output.items.as_mut());
        let items = items.filter(|_| !is_withholding).map(std::mem::take).unwrap_or_default();
        self.bytes_released += items.iter().map(|item| item.text.len()).sum::<usize>();
        items
    }

    /// Takes the plain path for every delta and event, to test the short cuts against.
    #[doc(hidden)]
    pub fn disable_short_cuts(&mut self) {
        self.takes_short_cuts = false;
        self.wire.iter_mut().for_each(|wire| wire.learns_shapes = false);
    }

    pub fn keep_alive(&self) -> &'static str {
        self.wire.as_ref().filter(|_| !self.gives_text()).map_or("", |wire| wire.keep_alive())
    }

    #[inline]
    pub fn reason(&self) -> Option<Reason> {
        match self.phase {
            Phase::Open => None,
            Phase::Ended(reason) | Phase::Failed(reason) => Some(reason),
        }
    }

    /// Whether the response ended short of what the caller asked to have released.
    #[inline]
    pub fn is_withheld(&self) -> bool {
        match self.phase {
            Phase::Open | Phase::Ended(Reason::Released) => false,
            Phase::Ended(Reason::Truncated) => !self.response.options.release_truncated,
            Phase::Ended(_) | Phase::Failed(_) => true,
        }
    }

    /// Whether text that was sent should leave the screen.
    pub fn retract(&self) -> bool {
        self.retract
    }

    pub fn text_sent(&self) -> bool {
        match &self.response.output {
            Some(output) => self.bytes_released > 0 || !self.is_withholding() && !output.is_empty(),
            None => self.wire.as_ref().is_some_and(|wire| wire.text_sent()),
        }
    }

    pub fn finish_reason(&self) -> Option<&'static str> {
        self.wire
            .as_ref()
            .map_or(self.text_finish, |wire| wire.finish_reason())
            .map(|finish| finish.name)
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        if self.phase != Phase::Open {
            return 0;
        }
        let approved = self.response.output.as_ref().map_or(0, |output| output.text.len());
        approved
            + self
                .wire
                .as_ref()
                .map_or(self.response.held_bytes, |wire| wire.held_bytes(&self.response))
    }

    pub fn bytes_inspected(&self) -> usize {
        self.bytes_inspected
    }

    pub fn bytes_released(&self) -> usize {
        self.bytes_released
    }

    pub fn finding_counts(&self) -> impl Iterator<Item = (&str, u64)> {
        let rules = &self.response.options.policy.rules;
        self.response.inspector.tally.counts().map(|(rule, count)| (rules[rule].id.as_str(), count))
    }
}
