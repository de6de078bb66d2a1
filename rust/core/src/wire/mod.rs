//! A provider's bytes in, the same bytes out once their text is approved.
//!
//! `framing` cuts events, a `formats` file says what their fields are (`reading`), the `tracker`
//! feeds the text to channels and makes a `plan`, and the `queue` holds each event until its plan
//! allows it to leave.

mod calls;
mod choices;
mod formats;
mod framing;
mod intake;
mod leftovers;
mod outbox;
mod parts;
mod plan;
mod queue;
mod reading;
mod skeleton;
mod tokens;
mod tracker;

pub use formats::Format;
use formats::Trait;
pub(crate) use formats::any_finish;
use framing::{Framer, Framing};
pub use framing::{SseDecoder, SseEvent};
use outbox::Outbox;
use queue::{Queue, Wait};
use skeleton::Skeleton;
use tracker::Tracker;

use crate::json;
use crate::reason::{Reason, Result, require};
use crate::release::{Finish, Outcome, Response, Unit};

const FAILURE_MESSAGE: &str = "The response could not be released.";

pub(crate) struct Wire {
    format: &'static Format,
    echoes: bool,
    /// Whether the client expects one JSON document.
    expects_body: bool,
    /// The framing of the output. It is the input's, once the first bytes have shown that.
    framing: Framing,
    framer: Option<Framer>,
    /// Whitespace that came before those bytes.
    preamble: Vec<u8>,
    at_start: bool,
    has_started: bool,
    has_event_ids: bool,
    /// Off only to compare the short cut with the plain path.
    pub learns_shapes: bool,
    skeleton: Skeleton,
    tracker: Tracker,
    queue: Queue,
    outbox: Outbox,
    /// The verdict has left, and only a harmless tail can follow.
    is_flushed: bool,
}

impl Wire {
    pub fn new(format: &'static Format, expects_body: bool) -> Self {
        Self {
            format,
            echoes: format.has(Trait::Echoes),
            expects_body,
            framing: if expects_body { Framing::Document } else { format.framing },
            framer: None,
            preamble: Vec::new(),
            at_start: true,
            has_started: false,
            has_event_ids: false,
            learns_shapes: true,
            skeleton: Skeleton::default(),
            tracker: Tracker::default(),
            queue: Queue::default(),
            outbox: Outbox::default(),
            is_flushed: false,
        }
    }

    #[inline]
    pub fn push(&mut self, mut input: &[u8], response: &mut Response) -> Result<()> {
        if self.framer.is_none() && !self.choose_framing(input, response)? {
            return Ok(());
        }
        while !input.is_empty() {
            if self.partial_bytes() == 0
                && let Some(length) = self.take_familiar(input, response)?
            {
                input = &input[length..];
                continue;
            }
            let limits = response.options.limits;
            let room = limits
                .max_held_bytes
                .saturating_sub(self.queue.held_bytes().max(response.held_bytes));
            let Some(framer) = &mut self.framer else { break };
            let Some(frame) = framer.next(&mut input, limits.max_event_bytes, room)? else { break };
            if self.take_familiar(&frame, response)?.is_none() {
                self.take_event(&frame, response)?;
            }
        }
        Ok(())
    }

    /// Picks the framing by the first byte that is not whitespace, if `input` has it.
    #[cold]
    fn choose_framing(&mut self, input: &[u8], response: &mut Response) -> Result<bool> {
        let Some(first) = input
            .iter()
            .find(|byte| !byte.is_ascii_whitespace() && !"\u{FEFF}".as_bytes().contains(byte))
        else {
            require(
                self.preamble.len() + input.len() <= response.options.limits.max_event_bytes,
                Reason::TooLarge,
            )?;
            self.check_held(response, input.len())?;
            self.preamble.extend(input);
            return Ok(false);
        };
        self.framing = match first {
            b'{' if self.expects_body || self.format.framing != Framing::Lines => Framing::Document,
            b'[' if self.format.has(Trait::StreamsAsArray) => Framing::Array,
            _ => self.format.framing,
        };
        self.framer = Some(Framer::new(self.framing));
        let preamble = std::mem::take(&mut self.preamble);
        self.push(&preamble, response).map(|()| true)
    }

    /// The input has ended.
    pub fn finish(&mut self, response: &mut Response) -> Result<()> {
        match self.framer.as_mut().map_or(Ok(None), Framer::finish) {
            Ok(Some(last)) => self.take_event(&last, response)?,
            Ok(None) => {}
            Err(_) if self.tracker.verdict.is_some() => return Err(Reason::InvalidTail),
            Err(reason) => return Err(reason),
        }
        if self.tracker.verdict.is_none() {
            require(self.format.has(Trait::EndsWithInput), self.unfinished())?;
            self.tracker.conclude(self.format, response)?;
        }
        Ok(())
    }

    /// The reason for a stream that stops before its completion signal.
    fn unfinished(&self) -> Reason {
        self.tracker.choices.outcome().max(Outcome::Unknown).reason()
    }

    #[inline]
    fn enqueue(&mut self, frame: &[u8], wait: Wait, response: &Response) -> Result<()> {
        if response.output.is_some() {
            return self.check_held(response, 0);
        }
        // What waited for this event's text leaves first, and makes room.
        self.drain(response)?;
        let is_free = self.queue.held_bytes() == 0 && self.may_stream(response);
        match &wait {
            Wait::Piece(piece)
                if is_free && piece.is_ready(response) && !piece.is_edited(response) =>
            {
                self.outbox.send(self.framing, frame);
                self.outbox.text_sent = true;
            }
            // What is in the queue now cannot leave, and so neither can this.
            _ if !is_free => {
                let queued = self.queue.held_bytes() + frame.len();
                require(queued <= response.options.limits.max_held_bytes, Reason::TooLarge)?;
                self.queue.push(frame, wait);
            }
            _ => {
                self.queue.push(frame, wait);
                self.drain(response)?;
            }
        }
        self.check_held(response, 0)
    }

    #[inline]
    fn may_stream(&self, response: &Response) -> bool {
        self.is_flushed
            || response.options.unit != Unit::Answer && self.framing != Framing::Document
    }

    /// Sends the events that are ready.
    #[inline]
    pub fn drain(&mut self, response: &Response) -> Result<()> {
        if self.queue.held_bytes() == 0 || !self.may_stream(response) {
            return Ok(());
        }
        self.queue.drain(self.framing, response, &self.tracker, self.is_flushed, &mut self.outbox)
    }

    /// Sends everything that waited for the verdict.
    pub fn flush(&mut self, response: &Response) -> Result<()> {
        self.is_flushed = true;
        self.drain(response)
    }

    /// Drops all that waits. With `error`, ends the output with the format's error event.
    pub fn abandon(&mut self, error: Option<(Reason, Option<&str>, bool)>) {
        (self.queue, self.skeleton, self.framer, self.preamble) = Default::default();
        let Some((reason, attempt_id, retract)) = error else { return };
        let attempt_id = attempt_id.map_or("null".into(), json::quote);
        let details = format!(
            r#""message":"{FAILURE_MESSAGE}","reason":"{}","attempt_id":{attempt_id},"retract":{retract}"#,
            reason.code()
        );
        let template = self
            .format
            .error
            .replace("$message", FAILURE_MESSAGE)
            .replace("$reason", reason.code());
        // Bytes that began like a document and were not one leave a client still expecting a stream.
        if self.framing == Framing::Document && !self.expects_body && !self.has_started {
            self.framing = self.format.framing;
        }
        let event = self
            .framing
            .error_event(self.format.error_name, &template.replace("$details", &details));
        self.outbox.send(self.framing, &event);
    }

    #[inline]
    fn check_held(&self, response: &Response, more: usize) -> Result<()> {
        require(
            self.held_bytes(response) + more <= response.options.limits.max_held_bytes,
            Reason::TooLarge,
        )
    }

    #[inline]
    fn partial_bytes(&self) -> usize {
        self.framer.as_ref().map_or(self.preamble.len(), |framer| framer.partial.len())
    }

    /// A channel's waiting text is also in the waiting events, so it counts once.
    #[inline]
    pub fn held_bytes(&self, response: &Response) -> usize {
        self.queue.held_bytes().max(response.held_bytes) + self.partial_bytes()
    }

    pub fn keep_alive(&self) -> &'static str {
        match self.framing {
            _ if self.framer.is_none() || self.is_flushed => "",
            // It may yet prove to be an error body, which leaves as an event.
            Framing::Document if !self.expects_body => "",
            Framing::Document | Framing::Array => " ",
            // OpenAI's SDK takes a blank line after an event id for an empty event.
            _ if self.has_event_ids => self.format.keep_alive.strip_suffix('\n').unwrap_or(""),
            _ => self.format.keep_alive,
        }
    }

    #[inline]
    pub fn verdict(&self) -> Option<Outcome> {
        self.tracker.verdict
    }

    pub fn finish_reason(&self) -> Option<Finish> {
        self.tracker.choices.worst_finish()
    }

    pub fn text_sent(&self) -> bool {
        self.outbox.text_sent
    }

    #[inline]
    pub fn take_output<T>(&mut self, receive: impl FnOnce(&[u8]) -> T) -> T {
        self.outbox.take(receive)
    }
}
