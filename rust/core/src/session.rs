//! One response from its first byte to its reason code. Failure is final.

use std::sync::Arc;

use crate::policy::Counts;
use crate::pseudonym::Vault;
use crate::reason::{Reason, Result, contain_panic, require};
use crate::release::{
    CommitError, Finish, FinishKind, Halves, Item, Mode, Options, Pending, Purpose, Redaction,
    Response, Truncation, Unit, split_halves,
};
use crate::rule::ChannelKind;
use crate::wire::{Body, Checked, Format, Wire, any_finish};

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
    /// A prompt or an error body in one chunk, and its approved form out.
    Document(Body),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// The provider's ending has left. On the wire, a harmless tail may follow it.
    Ended(Reason),
    Failed(Reason),
}

pub struct Session {
    pub(crate) response: Response,
    wire: Option<Box<Wire>>,
    document: Option<Box<Checked>>,
    phase: Phase,
    /// How a source of plain text finished.
    text_finish: Option<Finish>,
    /// No more input is read.
    is_deaf: bool,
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
        Self::with_vault(options, delivery, gated, attempt_id, None)
    }

    /// A prompt's values go into the `vault`, and an answer's tokens are restored from it.
    pub fn with_vault(
        options: Arc<Options>,
        delivery: Delivery,
        gated: bool,
        attempt_id: Option<&str>,
        vault: Option<Arc<Vault>>,
    ) -> Self {
        let mode = vault.map_or(Mode::Plain, |vault| match delivery {
            Delivery::Document(Body::Prompt | Body::Text) => Mode::making(vault),
            _ => Mode::restoring(vault, &options.policy),
        });
        let wants_text = matches!(delivery, Delivery::Text | Delivery::WireToText(_));
        let (mut response, mut document) = (Response::new(options, wants_text, gated, mode), None);
        let wire = match delivery {
            Delivery::Text => None,
            Delivery::Document(body) => {
                document = Some(Box::new(Checked::new(body)));
                None
            }
            Delivery::WireToText(format) => Some(Box::new(Wire::new(format, false))),
            Delivery::Wire { format, body } => Some(Box::new(Wire::new(format, body))),
        };
        if matches!(delivery, Delivery::Text) {
            let answer = response.open(ChannelKind::Text, Purpose::Answer, true);
            debug_assert_eq!(answer, Ok(0), "plain text has this one channel");
        }
        let awaits_request = response.options.policy.awaits_request().is_some();
        let mut session = Self {
            response,
            wire,
            document,
            phase: Phase::Open,
            text_finish: None,
            is_deaf: false,
            attempt_id: attempt_id.map(Box::from),
            retract: false,
            owes_verdict: false,
            bytes_inspected: 0,
            bytes_released: 0,
        };
        if awaits_request {
            session.step(|_| Err(Reason::ScannerFailed));
        }
        session
    }

    /// Names the request that this answers, by the JSON of its id, for a format whose errors must.
    pub fn set_request_id(&mut self, id: &str) {
        self.wire.iter_mut().for_each(|wire| wire.set_request_id(id));
    }

    #[inline]
    pub fn takes_text(&self) -> bool {
        self.wire.is_none() && self.document.is_none()
    }

    #[inline]
    pub fn gives_text(&self) -> bool {
        self.response.output.is_some()
    }

    /// Every change goes through here, so that a failure or a panic in it ends the session for good.
    /// The ending leaves only afterwards: a late error or late text in one chunk can still stop it.
    #[inline(always)]
    fn step(&mut self, change: impl FnOnce(&mut Self) -> Result<()>) {
        let stepped = contain_panic(|| match change(self) {
            Ok(()) if !self.response.is_end_approved() => Ok(()),
            changed => self.end(changed),
        });
        if let Err(reason) = stepped {
            self.fail(reason, false);
        }
    }

    #[inline(always)]
    pub fn push_text(&mut self, mut text: &str) {
        self.read_delta(text.len(), |response| {
            while text.len() > SLICE_BYTES {
                let slice;
                (slice, text) = text.split_at(text.floor_char_boundary(SLICE_BYTES));
                response.append_piece(0, slice, Halves::default(), None)?;
                response.check_held(0)?;
            }
            response.append(0, text).and_then(|()| response.check_held(0))
        });
    }

    /// Takes a delta that may have halves of surrogate pairs at its ends, as `json.loads` can give.
    pub fn push_wtf8(&mut self, delta: &[u8]) {
        // The character that two halves make counts once, with the second.
        let split = split_halves(delta);
        let length = split.map_or(0, |(text, ends)| text.len() + ends.leading_low.map_or(0, |_| 4));
        self.read_delta(length, |response| {
            let (text, halves) = split?;
            response.append_piece(0, text, halves, None).and_then(|()| response.check_held(0))
        });
    }

    #[inline(always)]
    fn read_delta(&mut self, length: usize, append: impl FnOnce(&mut Response) -> Result<()>) {
        if self.is_deaf {
            return;
        }
        self.step(|session| {
            require(session.takes_text(), Reason::InvalidEvent)?;
            require(length <= session.response.options.limits.max_event_bytes, Reason::TooLarge)?;
            session.count_input(length)?;
            if session.response.options.unit == Unit::Answer {
                session.response.check_held(length)?;
            }
            append(&mut session.response)
        });
    }

    #[inline]
    pub fn push_bytes(&mut self, chunk: &[u8]) {
        if !self.is_deaf {
            self.step(|session| {
                if session.document.is_some() {
                    return session.read_document(chunk);
                }
                session.count_input(chunk.len())?;
                let wire = session.wire.as_mut().ok_or(Reason::InvalidEvent)?;
                wire.push(chunk, &mut session.response)?;
                // Only now, so that an event which a later one of the chunk settles stays whole.
                match session.response.options.split_events {
                    true => wire.drain(&session.response),
                    false => Ok(()),
                }
            });
        }
    }

    /// A document has no completion signal but its own end. Only its text counts as input.
    #[cold]
    fn read_document(&mut self, body: &[u8]) -> Result<()> {
        let document = self.document.as_mut().ok_or(Reason::InvalidEvent)?;
        self.is_deaf = true;
        document.inspect(body, &mut self.response, &mut self.bytes_inspected)?;
        self.text_finish = Some(any_finish("stop"));
        self.response.offer_end();
        Ok(())
    }

    /// The input has ended. `finish_reason` is that of a source of plain text, if it gave one.
    pub fn finish(&mut self, finish_reason: Option<&str>) {
        if !std::mem::replace(&mut self.is_deaf, true) {
            self.step(|session| match &mut session.wire {
                Some(wire) => wire.finish(&mut session.response),
                None if session.document.is_some() => Err(Reason::Incomplete),
                None => session.finish_text(finish_reason),
            });
        }
    }

    #[inline]
    fn count_input(&mut self, length: usize) -> Result<()> {
        let limit = self.response.options.limits.max_total_bytes;
        require(self.bytes_inspected + length <= limit, Reason::TooLarge)?;
        self.bytes_inspected += length;
        Ok(())
    }

    fn finish_text(&mut self, finish_reason: Option<&str>) -> Result<()> {
        let finish = *self.text_finish.insert(match finish_reason.ok_or(Reason::Incomplete)? {
            "" if self.response.options.lenient_endings => Finish::UNSTATED,
            name => any_finish(name),
        });
        self.response.check_finish(finish.kind)?;
        self.response.end_channel(0, finish.kind)?;
        self.response.offer_end();
        Ok(())
    }

    /// Releases the ending, if there is one and it is approved.
    fn end(&mut self, changed: Result<()>) -> Result<()> {
        let verdict = self.wire.as_ref().and_then(|wire| wire.verdict());
        match changed {
            // The provider's own failure is the ending, and what follows it is of no account.
            Err(_) if verdict.is_some_and(|kind| kind != FinishKind::Normal) => self.is_deaf = true,
            _ => changed?,
        }
        if let Some(kind) = verdict.or(self.text_finish.map(|finish| finish.kind))
            && self.response.is_end_approved()
            && self.phase == Phase::Open
        {
            self.wire.as_mut().map_or(Ok(()), |wire| wire.flush(&self.response))?;
            self.document.as_mut().map_or(Ok(()), |it| it.flush(&mut self.response))?;
            self.phase = Phase::Ended(kind.reason());
        }
        Ok(())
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
        self.document.iter_mut().for_each(|document| document.abandon());
        if let Some(wire) = &mut self.wire {
            wire.abandon();
            if self.response.output.is_none() {
                wire.send_error(reason, self.attempt_id.as_deref(), self.retract);
            }
        }
    }

    /// Each unit that waits for `commit`, once, in order.
    pub fn next_pending(&mut self) -> Option<Pending> {
        let pending = contain_panic(|| Ok(self.response.next_pending()));
        pending.inspect_err(|reason| self.fail(*reason, false)).ok()?
    }

    /// Approves the oldest waiting unit, with the approver's own redactions.
    pub fn commit(&mut self, number: u64, redactions: &[Redaction]) -> Result<(), CommitError> {
        if self.phase != Phase::Open {
            return Err(CommitError::Revoked);
        }
        let mut misuse = Ok(());
        let committed = contain_panic(|| {
            misuse = self.response.commit(number, redactions)?;
            self.wire.as_mut().map_or(Ok(()), |wire| wire.drain(&self.response))
        });
        match committed {
            Ok(()) => self.step(|_| Ok(())),
            Err(reason) => self.fail(reason, false),
        }
        misuse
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
        let Some(wire) = &mut self.wire else {
            let released = self.document.as_mut().map(|it| it.take_output()).unwrap_or_default();
            self.bytes_released += released.len();
            return receive(released.as_bytes());
        };
        wire.take_output(|released| {
            self.bytes_released += released.len();
            receive(released)
        })
    }

    /// Whether `take_unrestored` has, from now on, a copy of the output with no token restored.
    pub fn copy_unrestored(&mut self, copies: bool) {
        match (&mut self.response.output, &mut self.wire) {
            (Some(output), _) => output.unrestored = copies.then(String::new),
            (None, wire) => wire.iter_mut().for_each(|wire| wire.copy_unrestored(copies)),
        }
    }

    /// That copy of what was handed over since the last call.
    pub fn take_unrestored(&mut self) -> Vec<u8> {
        let is_withholding = self.is_withholding();
        let copy = match &mut self.response.output {
            Some(_) if is_withholding => None,
            Some(output) => output.unrestored.as_mut().map(|it| std::mem::take(it).into_bytes()),
            None => self.wire.as_mut().and_then(|wire| wire.take_unrestored()),
        };
        copy.unwrap_or_default()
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

    /// Takes the plain path for every event, to test the short cut against.
    #[doc(hidden)]
    pub fn disable_short_cuts(&mut self) {
        self.wire.iter_mut().for_each(|wire| wire.disable_short_cuts());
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
            Phase::Ended(Reason::Truncated) => {
                self.response.options.release_truncated == Truncation::Withhold
            }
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
            None => self.wire.as_ref().map_or(self.bytes_released > 0, |wire| wire.text_sent()),
        }
    }

    pub fn finish_reason(&self) -> Option<&'static str> {
        let finish = self.wire.as_ref().map_or(self.text_finish, |wire| wire.finish_reason());
        finish.map(|finish| finish.name)
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        if self.phase != Phase::Open {
            return 0;
        }
        let (response, wire) = (&self.response, self.wire.as_ref());
        let approved = response.output.as_ref().map_or(0, |output| output.text.len());
        approved + wire.map_or(response.held_bytes(), |wire| wire.held_bytes(response))
    }

    /// The memory that waiting events take beside `held_bytes`.
    #[inline]
    pub(crate) fn overhead(&self) -> usize {
        let wire = self.wire.as_ref().filter(|_| self.phase == Phase::Open);
        wire.map_or(0, |wire| wire.overhead(&self.response))
    }

    pub fn bytes_inspected(&self) -> usize {
        self.bytes_inspected
    }

    pub fn bytes_released(&self) -> usize {
        self.bytes_released
    }

    pub fn finding_counts(&self) -> impl Iterator<Item = (&str, u64)> {
        let Response { options, inspector, .. } = &self.response;
        let total = |(rule, counts): (usize, Counts)| {
            (options.policy.rule(rule).id.as_str(), counts.iter().sum())
        };
        inspector.tally.counts().map(total)
    }
}
