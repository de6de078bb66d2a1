//! One event's way in: opened, read by its format, inspected, and queued.

use super::claims::{Claims, Mark, Memo};
use super::format::{Format, Trait, Wrapping};
use super::framing::{Framing, Payload, split_frame, trim, utf8};
use super::outbox::Outbox;
use super::pending::{PendingEvent, Wait};
use super::queue::Queue;
use super::template::Template;
use super::tracker::{EventReader, Repeat, Tracker};
use super::unclaimed::{Echo, Formats, Place, Unclaimed, inspect_labels, only};
use crate::json::{Document, Json};
use crate::reason::{Reason, Result, require};
use crate::release::{FinishKind, Response};

pub(super) struct Intake {
    pub format: &'static Format,
    /// Whether the client expects one JSON document.
    pub expects_body: bool,
    /// Whether an event of the format has been recognised.
    pub has_started: bool,
    pub has_event_ids: bool,
    /// Whether the events end in carriage returns and line feeds.
    pub uses_crlf: bool,
    /// Off only to compare the short cut with the plain path.
    pub learns_templates: bool,
    pub template: Template,
    pub tracker: Tracker,
    pub queue: Queue,
    /// In a binary stream the template is of the JSON alone. These are its frame's headers.
    headers: Vec<u8>,
    wrapping: Option<Wrapping>,
    own_keys: Formats,
    memo: Memo,
    echoes: bool,
    at_start: bool,
}

impl Intake {
    pub fn new(format: &'static Format, expects_body: bool) -> Self {
        let framing = if expects_body { Framing::Document } else { format.framing };
        Self {
            format,
            expects_body,
            has_started: false,
            has_event_ids: false,
            uses_crlf: false,
            learns_templates: true,
            template: Template::default(),
            tracker: Tracker::default(),
            queue: Queue::new(Outbox::new(format, framing)),
            headers: Vec::new(),
            wrapping: None,
            own_keys: only(format),
            memo: Memo::default(),
            echoes: format.has(Trait::Echoes),
            at_start: true,
        }
    }

    #[inline]
    fn enqueue(&mut self, frame: &[u8], wait: Wait, response: &Response) -> Result<()> {
        self.queue.push(frame, wait, response, &self.tracker)
    }

    /// Fails if the stream cannot end here, for want of its completion signal.
    pub fn check_complete(&self) -> Result<()> {
        let ends_with_input = self.format.has(Trait::EndsWithInput) && !self.memo.needs_terminal;
        let is_complete = self.tracker.verdict.is_some() || ends_with_input;
        require(is_complete, self.tracker.choices.worst_kind().max(FinishKind::Unknown).reason())
    }

    /// Takes an event from the start of `input` if it is shaped like the last. Returns its length.
    #[inline]
    pub fn take_familiar(
        &mut self,
        input: &[u8],
        response: &mut Response,
    ) -> Result<Option<usize>> {
        if self.template.repeat.is_none() || self.queue.outbox.framing == Framing::EventStream {
            return Ok(None);
        }
        let Some((length, text)) = self.template.matches(input) else { return Ok(None) };
        require(length <= response.options.limits.max_event_bytes, Reason::TooLarge)?;
        self.repeat(&input[..length], &text, response).map(|()| Some(length))
    }

    /// The same for an event that the framer has cut. Returns whether it was taken.
    pub fn take_familiar_frame(&mut self, frame: &[u8], response: &mut Response) -> Result<bool> {
        if self.template.repeat.is_none() || self.queue.outbox.framing != Framing::EventStream {
            return Ok(self.take_familiar(frame, response)?.is_some());
        }
        let (headers, payload) = split_frame(frame)?;
        if headers != self.headers {
            return Ok(false);
        }
        let unwrapped = self.wrapping.map(|it| (it.unwrap)(utf8(payload)?)).transpose()?;
        let json = unwrapped.as_ref().map_or(payload, String::as_bytes);
        match self.template.matches(json).filter(|(length, _)| *length == json.len()) {
            Some((_, text)) => self.repeat(frame, &text, response).map(|()| true),
            None => Ok(false),
        }
    }

    #[inline]
    fn repeat(&mut self, frame: &[u8], text: &str, response: &mut Response) -> Result<()> {
        let repeat = self.template.repeat.as_ref().ok_or(Reason::ScannerFailed)?;
        let wait = repeat.carry_out(text, self.echoes, &mut self.tracker, response)?;
        self.enqueue(frame, wait, response)
    }

    pub fn take_event(&mut self, frame: &[u8], response: &mut Response) -> Result<()> {
        if frame == b"\n" && self.queue.extend_last(frame) {
            return self.queue.check_room(0, response);
        }
        let (is_first, framing) = (std::mem::take(&mut self.at_start), self.queue.outbox.framing);
        let envelope = framing.open(frame, is_first)?;
        let is_foreign =
            envelope.has_unknown_field && !matches!(envelope.payload, Payload::Json(_));
        require(self.has_started || !is_foreign, Reason::InvalidEvent)?;
        self.has_event_ids |= envelope.has_id;
        self.uses_crlf |= frame.ends_with(b"\r\n") || frame.ends_with(b"\r");
        // A comment changes nothing that the template rests on.
        self.template.repeat.take_if(|_| !matches!(envelope.payload, Payload::None));
        let findings_before = response.inspector.findings_seen;
        let sealed = inspect_labels(frame, framing, &envelope, response)?;
        let payload = match &envelope.payload {
            Payload::None => return self.enqueue(&sealed, Wait::Nothing, response),
            Payload::Bare(body) => return self.take_bare_error(body, response),
            Payload::Sentinel => {
                self.tracker.share_lone_finish(response);
                if !response.options.lenient_endings {
                    self.check_complete()?;
                }
                return self.enqueue_ending(&sealed, PendingEvent::default(), response);
            }
            Payload::Json(payload) => payload,
        };
        let wrapping = self.format.wrapping_of(envelope.name);
        let unwrapped = wrapping.map(|it| (it.unwrap)(payload)).transpose()?;
        let document = Document::parse(unwrapped.as_deref().unwrap_or(payload))?;
        let (root, repeats_keys) = (document.root(), document.repeats_keys()?);
        require(root.is_object(), Reason::InvalidEvent)?;
        let is_body = framing == Framing::Document;
        if is_body && !self.expects_body && self.is_error_body(root) {
            return self.take_bare_error(payload, response);
        }
        let mut claims =
            Claims::new(envelope.name, is_body, self.has_started, self.memo, document.len());
        let is_error = envelope.is_error
            || envelope.name == "error"
            || reports_error(root)
            || is_body && self.is_error_body(root);
        // Gateways put their pings into any format.
        let is_ping = !is_body && (envelope.name == "ping" || root.get("type").is("ping"));
        let is_read = !(is_error || is_ping) || (self.format.has_content)(root);
        if is_read {
            (self.format.read)(&mut claims, root)?;
        }
        if is_error {
            require(is_read || !self.format.has(Trait::OwnErrorsOnly), Reason::UpstreamError)?;
            claims.quote(root.at("error.failed_generation"));
            claims.error();
        }
        (self.has_started, self.memo) = (self.has_started || is_read || is_error, claims.memo);
        let labels_are_clean = findings_before == response.inspector.findings_seen;
        let read = EventReader::read(self.format, &mut self.tracker, response, &mut claims)?;
        let (repeat, EventReader { mut pending, is_terminal, .. }) = (read.repeat(), read);
        let findings_before = response.inspector.findings_seen;
        let place = if is_read { Place::Schema } else { Place::Unknown };
        let echo = if is_error && !is_read { Echo::No } else { Echo::ByKey };
        let (marks, format, changes) = (&claims.marks, self.own_keys, &mut pending.changes);
        let clean = &mut self.tracker.clean;
        Unclaimed { response, marks, format, clean, changes }.inspect(root, place, echo)?;
        pending.is_error = is_error;
        if is_terminal || is_body {
            return self.enqueue_ending(&sealed, pending, response);
        }
        self.check_tail()?;
        let is_clean = labels_are_clean && findings_before == response.inspector.findings_seen;
        // A template's events skip all of the above, so this one must have needed none of it.
        if let Some(repeat) = repeat
            && is_clean
            && pending.changes.is_empty()
            && !(is_first || repeats_keys)
            && self.learns_templates
        {
            self.learn(frame, wrapping, &document, marks, repeat)?;
        }
        self.enqueue(&sealed, pending.into(), response)
    }

    fn learn(
        &mut self,
        frame: &[u8],
        wrapping: Option<Wrapping>,
        document: &Document,
        marks: &[Mark],
        repeat: Repeat,
    ) -> Result<()> {
        match self.queue.outbox.framing {
            Framing::EventStream => {
                split_frame(frame)?.0.clone_into(&mut self.headers);
                self.wrapping = wrapping;
                self.template.learn(document.text.as_bytes(), document, marks, repeat);
            }
            // An event that ends in a carriage return may not have ended.
            Framing::Sse | Framing::Lines if frame.ends_with(b"\n") => {
                self.template.learn(frame, document, marks, repeat);
            }
            _ => {}
        }
        Ok(())
    }

    /// Queues an event that completes the response, or that follows its completion.
    fn enqueue_ending(
        &mut self,
        frame: &[u8],
        mut pending: PendingEvent,
        response: &mut Response,
    ) -> Result<()> {
        self.check_tail()?;
        require(self.has_started, Reason::Incomplete)?;
        if response.options.lenient_endings && self.tracker.verdict.is_none() {
            self.tracker.choices.finish_unstated()?;
        }
        self.tracker.conclude(self.format, response)?;
        pending.waits_for_verdict = true;
        // The event that carries the bad news must pass, whatever else it says.
        if self.tracker.verdict != Some(FinishKind::Normal) {
            pending.succeeded.clear();
        }
        self.enqueue(frame, pending.into(), response)
    }

    /// An error or a filter's verdict wins even after the completion signal.
    fn check_tail(&self) -> Result<()> {
        let kind = self.tracker.choices.worst_kind();
        let reason = if kind == FinishKind::Unknown { Reason::InvalidTail } else { kind.reason() };
        let was_normal = self.tracker.verdict == Some(FinishKind::Normal);
        require(!was_normal || kind == FinishKind::Normal, reason)
    }

    fn is_error_body(&self, root: Json) -> bool {
        let has_message = root.get("detail").exists()
            || ["message", "Message"].iter().any(|key| root.get(key).is_string());
        (reports_error(root) || has_message) && !(self.format.has_content)(root)
    }

    /// Frames an error body as the event on which the client's SDK raises.
    fn take_bare_error(&mut self, body: &str, response: &mut Response) -> Result<()> {
        let document = Document::parse(trim(body))?;
        let root = document.root();
        require(self.is_error_body(root), Reason::InvalidEvent)?;
        let framing = self.format.framing;
        self.queue.outbox.framing = framing;
        let payload = match reports_error(root) || framing == Framing::EventStream {
            true => root.raw().to_owned(),
            false => format!(r#"{{"error":{}}}"#, root.raw()),
        };
        self.take_event(&framing.error_event(self.format.error_name, &payload), response)
    }
}

fn reports_error(root: Json) -> bool {
    root.get("error").is_truthy() || root.get("type").is("error")
}
