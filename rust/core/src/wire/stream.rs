//! One response's bytes: cut into events on the way in, and ended on the way out.

use super::failure::Failure;
use super::format::{BLANK_LINE, Format, Trait};
use super::framing::{Framer, Framing};
use super::intake::Intake;
use super::request::NO_REQUEST;
use crate::reason::{Reason, Result, require};
use crate::release::{Finish, FinishKind, Response};

pub(crate) struct Wire {
    /// Present once the first bytes have shown the framing.
    framer: Option<Framer>,
    /// Whitespace that came before those bytes.
    preamble: Vec<u8>,
    intake: Intake,
    /// The stream answers no request, and so has no ending of its own.
    is_standalone: bool,
}

impl Wire {
    pub fn new(format: &'static Format, expects_body: bool) -> Self {
        let intake = Intake::new(format, expects_body);
        Self { framer: None, preamble: Vec::new(), intake, is_standalone: false }
    }

    pub fn set_request_id(&mut self, id: &str) {
        self.is_standalone = id == NO_REQUEST;
        self.intake.tracker.request_id = (!self.is_standalone).then(|| id.into());
    }

    pub fn disable_short_cuts(&mut self) {
        (self.intake.learns_templates, self.intake.tracker.clean.is_disabled) = (false, true);
    }

    #[inline]
    pub fn push(&mut self, mut input: &[u8], response: &mut Response) -> Result<()> {
        let Self { framer: Some(framer), intake, .. } = self else {
            return self.choose_framing(input, response);
        };
        while !input.is_empty() {
            if framer.partial.is_empty()
                && let Some(length) = intake.take_familiar(input, response)?
            {
                input = &input[length..];
                continue;
            }
            let limits = response.options.limits;
            let room = limits.max_held_bytes.saturating_sub(intake.queue.held_bytes(response));
            let Some(frame) = framer.next(&mut input, limits.max_event_bytes, room)? else { break };
            if !intake.take_familiar_frame(&frame, response)? {
                intake.take_event(&frame, response)?;
            }
        }
        Ok(())
    }

    /// Picks the framing by the first byte that is not whitespace, if `input` has it, and reads on.
    #[cold]
    fn choose_framing(&mut self, input: &[u8], response: &mut Response) -> Result<()> {
        let Intake { format, expects_body, queue, .. } = &mut self.intake;
        let is_blank =
            |byte: &&u8| byte.is_ascii_whitespace() || "\u{FEFF}".as_bytes().contains(byte);
        queue.outbox.framing = match input.iter().find(|byte| !is_blank(byte)) {
            Some(b'{') if *expects_body || format.framing != Framing::Lines => Framing::Document,
            Some(b'[') if format.has(Trait::StreamsAsArray) => Framing::Array,
            Some(_) => format.framing,
            None => {
                let blank_bytes = self.preamble.len() + input.len();
                require(blank_bytes <= response.options.limits.max_event_bytes, Reason::TooLarge)?;
                queue.check_room(blank_bytes, response)?;
                self.preamble.extend(input);
                return Ok(());
            }
        };
        self.framer = Some(Framer::new(queue.outbox.framing));
        let preamble = std::mem::take(&mut self.preamble);
        self.push(&preamble, response).and_then(|()| self.push(input, response))
    }

    /// The input has ended.
    pub fn finish(&mut self, response: &mut Response) -> Result<()> {
        match self.framer.as_mut().map_or(Ok(None), Framer::finish) {
            Ok(Some(last)) => self.intake.take_event(&last, response)?,
            Ok(None) => {}
            Err(_) if self.verdict().is_some() => return Err(Reason::InvalidTail),
            Err(reason) => return Err(reason),
        }
        self.intake.check_complete()?;
        self.intake.tracker.conclude(self.intake.format, response)
    }

    /// Sends the events that are ready.
    pub fn drain(&mut self, response: &Response) -> Result<()> {
        self.intake.queue.drain(response, &self.intake.tracker)
    }

    /// Sends everything that waited for the verdict.
    pub fn flush(&mut self, response: &Response) -> Result<()> {
        debug_assert!(response.is_end_approved());
        self.intake.queue.is_flushed = true;
        self.drain(response)
    }

    /// Drops all that waits.
    pub fn abandon(&mut self) {
        (self.intake.template, self.framer, self.preamble) = Default::default();
        self.intake.queue.clear();
    }

    /// Where nothing is held between two messages, a client may just connect again for the rest.
    fn will_be_reopened(&self, reason: Reason) -> bool {
        let Intake { format, has_event_ids, queue, tracker, .. } = &self.intake;
        let is_expected = match reason {
            Reason::Incomplete | Reason::UpstreamError => self.is_standalone || *has_event_ids,
            Reason::Timeout => self.is_standalone,
            _ => false,
        };
        is_expected
            && format.has(Trait::MessagesStandAlone)
            && queue.outbox.framing == Framing::Sse
            && tracker.verdict.is_none()
    }

    /// Ends the output with the format's error event.
    pub fn send_error(&mut self, reason: Reason, attempt_id: Option<&str>, retract: bool) {
        if self.will_be_reopened(reason) {
            return;
        }
        let Intake { format, expects_body, has_started, uses_crlf, queue, tracker, .. } =
            &mut self.intake;
        // After events without text, a client also asks again with the token that it came with.
        let may_retry = *has_started && queue.outbox.has_sent_no_text();
        let is_resumable = tracker.has_checkpoint || tracker.is_resumable || may_retry;
        let request_id = tracker.request_id.as_deref();
        let failure = Failure { reason, attempt_id, retract, request_id, is_resumable };
        // Bytes that began like a document and were not one leave a client still expecting a stream.
        if queue.outbox.framing == Framing::Document && !*expects_body && !*has_started {
            queue.outbox.framing = format.framing;
        }
        let mut error =
            queue.outbox.framing.error_event(format.error_name, &failure.fill(format.error));
        if queue.outbox.framing == Framing::Sse {
            let [before, after] = (format.around_error)(&failure);
            let events = [&before, &*String::from_utf8_lossy(&error), &after].concat();
            error = events.replace(BLANK_LINE, blank_line(format, *uses_crlf)).into();
        }
        queue.outbox.send(&error);
    }

    #[inline]
    pub fn held_bytes(&self, response: &Response) -> usize {
        let partial = self.framer.as_ref().map_or(&self.preamble, |framer| &framer.partial);
        self.intake.queue.held_bytes(response) + partial.len()
    }

    #[inline]
    pub fn overhead(&self, response: &Response) -> usize {
        self.intake.queue.overhead(response)
    }

    pub fn keep_alive(&self) -> &'static str {
        let Intake { format, expects_body, has_event_ids, uses_crlf, queue, .. } = &self.intake;
        match queue.outbox.framing {
            _ if self.framer.is_none() || queue.is_flushed => "",
            // It may yet prove to be an error body, which leaves as an event.
            Framing::Document if !expects_body => "",
            Framing::Document | Framing::Array => " ",
            _ if format.keep_alive == BLANK_LINE => blank_line(format, *uses_crlf),
            // OpenAI's SDK takes a blank line after an event id for an empty event.
            _ if *has_event_ids => format.keep_alive.strip_suffix('\n').unwrap_or(""),
            _ => format.keep_alive,
        }
    }

    #[inline]
    pub fn verdict(&self) -> Option<FinishKind> {
        self.intake.tracker.verdict
    }

    pub fn finish_reason(&self) -> Option<Finish> {
        self.intake.tracker.choices.worst_finish()
    }

    pub fn text_sent(&self) -> bool {
        self.intake.queue.outbox.text_sent
    }

    pub fn copy_unrestored(&mut self, copies: bool) {
        self.intake.queue.outbox.unrestored = copies.then(Vec::new);
    }

    pub fn take_unrestored(&mut self) -> Option<Vec<u8>> {
        self.intake.queue.outbox.unrestored.as_mut().map(std::mem::take)
    }

    #[inline]
    pub fn take_output<T>(&mut self, receive: impl FnOnce(&[u8]) -> T) -> T {
        self.intake.queue.outbox.take(receive)
    }
}

/// Where blank lines are the keep-alive, an SDK cuts the stream wrongly if it mixes two kinds.
fn blank_line(format: &Format, uses_crlf: bool) -> &'static str {
    if uses_crlf && format.keep_alive == BLANK_LINE { "\r\n\r\n" } else { BLANK_LINE }
}
