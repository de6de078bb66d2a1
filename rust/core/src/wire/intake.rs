//! One event's way in: opened, read by its format, inspected, and queued.

use std::borrow::Cow;

use super::Wire;
use super::formats::Trait;
use super::framing::{Envelope, Framing, Payload, trim};
use super::leftovers::{Leftovers, Place, is_constant};
use super::parts::digest;
use super::plan::{Piece, Plan};
use super::queue::Wait;
use super::reading::Reading;
use super::skeleton::Target;
use super::tracker::Event;
use crate::json::{Document, Json};
use crate::reason::{Reason, Result, require};
use crate::release::{Counting, Halves, Outcome, Response};
use crate::rule::ChannelKind;

impl Wire {
    /// Takes an event from the start of `input` if it is shaped like the last. Returns its length.
    #[inline]
    pub(super) fn take_familiar(
        &mut self,
        input: &[u8],
        response: &mut Response,
    ) -> Result<Option<usize>> {
        let Some(Target { node, channel, part }) = self.skeleton.target else { return Ok(None) };
        let Some((length, text)) = self.skeleton.matches(input) else { return Ok(None) };
        require(length <= response.options.limits.max_event_bytes, Reason::TooLarge)?;
        let part = &mut self.tracker.parts.all[part];
        let range = part.range.end..part.range.end + text.len();
        part.range.end = range.end;
        if self.echoes {
            part.digest = digest(part.digest, text.as_bytes());
        }
        if response.output.is_some() || response.append_if_clean(channel, &text).is_none() {
            response.append(channel, &text)?;
        }
        self.enqueue(
            &input[..length],
            Wait::Piece(Piece { node, channel, range, halves: Halves::default() }),
            response,
        )?;
        Ok(Some(length))
    }

    pub(super) fn take_event(&mut self, frame: &[u8], response: &mut Response) -> Result<()> {
        if frame == b"\n" && self.queue.extend_last(frame) {
            return self.check_held(response, 0);
        }
        let is_first = std::mem::take(&mut self.at_start);
        let envelope = self.framing.open(frame, is_first)?;
        require(
            self.has_started
                || !envelope.has_unknown_field
                || matches!(envelope.payload, Payload::Json(_)),
            Reason::InvalidEvent,
        )?;
        self.has_event_ids |= envelope.has_id;
        self.skeleton.target = None;
        let findings_before = response.inspector.findings_seen;
        let sealed = self.inspect_labels(frame, &envelope, response)?;
        let payload = match &envelope.payload {
            Payload::None => return self.enqueue(&sealed, Wait::Nothing, response),
            Payload::Bare(body) => return self.take_bare_error(body, response),
            Payload::Sentinel => {
                require(
                    self.tracker.verdict.is_some() || self.format.has(Trait::EndsWithInput),
                    self.unfinished(),
                )?;
                return self.enqueue_ending(&sealed, Plan::default(), response);
            }
            Payload::Json(payload) => payload,
        };
        let document = Document::parse(payload)?;
        let root = document.root();
        require(root.is_object() && !document.is_ambiguous(), Reason::InvalidEvent)?;
        let is_body = self.framing == Framing::Document;
        if is_body && !self.expects_body && is_error_body(root) {
            return self.take_bare_error(payload, response);
        }
        let mut reading = Reading::new(envelope.name, is_body, self.has_started, document.len());
        let is_error = envelope.is_error
            || envelope.name == "error"
            || reports_error(root)
            || is_body && is_error_body(root);
        if !is_error || has_content(root) {
            (self.format.read)(&mut reading, root)?;
        }
        if is_error {
            reading.quote(root.at("error.failed_generation"));
            reading.error();
        }
        self.has_started = true;
        let labels_are_clean = findings_before == response.inspector.findings_seen;
        let Event { mut plan, last_part, is_terminal, .. } =
            Event::read(self.format, &mut self.tracker, response, &mut reading)?;
        let findings_before = response.inspector.findings_seen;
        let place = if is_error && !has_content(root) { Place::Unknown } else { Place::Schema };
        Leftovers {
            response,
            marks: &reading.marks,
            ids: self.format.ids,
            changes: &mut plan.changes,
        }
        .inspect(root, place)?;
        if is_terminal || is_body {
            return self.enqueue_ending(&sealed, plan, response);
        }
        self.check_tail()?;
        let is_clean = labels_are_clean && findings_before == response.inspector.findings_seen;
        if let ([piece], Some(part)) = (&plan.pieces[..], last_part)
            && is_clean
            && plan.is_plain()
            && piece.halves == Halves::default()
            && !is_first
            && self.learns_shapes
            && matches!(self.framing, Framing::Sse | Framing::Lines)
        {
            let target = Target { node: piece.node, channel: piece.channel, part };
            self.skeleton.learn(
                frame,
                payload,
                document.node(piece.node),
                &reading.padding,
                target,
            );
        }
        self.enqueue(&sealed, plan.into(), response)
    }

    /// Queues an event that completes the response, or that follows its completion.
    fn enqueue_ending(
        &mut self,
        frame: &[u8],
        mut plan: Plan,
        response: &mut Response,
    ) -> Result<()> {
        self.check_tail()?;
        if self.tracker.verdict.is_none() {
            require(self.has_started, Reason::Incomplete)?;
            self.tracker.conclude(self.format, response)?;
        }
        plan.waits_for_verdict = true;
        // The event that carries the bad news must pass, whatever else it says.
        if self.tracker.verdict != Some(Outcome::Normal) {
            plan.succeeded.clear();
        }
        self.enqueue(frame, plan.into(), response)
    }

    /// An error or a filter's verdict wins even after the completion signal.
    fn check_tail(&self) -> Result<()> {
        let outcome = self.tracker.choices.outcome();
        require(
            self.tracker.verdict != Some(Outcome::Normal) || outcome == Outcome::Normal,
            match outcome {
                Outcome::Unknown => Reason::InvalidTail,
                _ => outcome.reason(),
            },
        )
    }

    /// Frames an error body as the event on which the client's SDK raises.
    fn take_bare_error(&mut self, body: &str, response: &mut Response) -> Result<()> {
        let document = Document::parse(trim(body))?;
        let root = document.root();
        require(is_error_body(root), Reason::InvalidEvent)?;
        self.framing = self.format.framing;
        let payload = match reports_error(root) || self.framing == Framing::EventStream {
            true => root.raw().to_owned(),
            false => format!(r#"{{"error":{}}}"#, root.raw()),
        };
        self.take_event(&self.framing.error_event(self.format.error_name, &payload), response)
    }

    /// Returns the frame with its comments and fields redacted. Binary headers cannot be.
    fn inspect_labels<'a>(
        &self,
        frame: &'a [u8],
        envelope: &Envelope,
        response: &mut Response,
    ) -> Result<Cow<'a, [u8]>> {
        let (mut redacted_frame, mut copied) = (Vec::new(), 0);
        if self.framing == Framing::EventStream && !is_constant(envelope.name) {
            response.inspector.unalterable(
                &response.options.policy,
                envelope.name,
                ChannelKind::Other,
            )?;
        }
        for label in &envelope.labels {
            let text = String::from_utf8_lossy(&frame[label.clone()]);
            let names_event = text == envelope.name
                && is_constant(&text)
                && matches!(envelope.payload, Payload::Json(_));
            let Some(redacted) = response.inspect(
                if names_event { "" } else { &text },
                ChannelKind::Other,
                Counting::Counted,
            )?
            else {
                continue;
            };
            // Redacting an unknown field could give its line a meaning.
            require(self.framing == Framing::Sse && !envelope.has_unknown_field, Reason::Blocked)?;
            redacted_frame.extend(&frame[copied..label.start]);
            redacted_frame.extend(redacted.replace(['\r', '\n'], " ").bytes());
            copied = label.end;
        }
        Ok(if copied == 0 {
            frame.into()
        } else {
            [&redacted_frame, &frame[copied..]].concat().into()
        })
    }
}

fn reports_error(root: Json) -> bool {
    root.get("error").is_truthy() || root.get("type").is("error")
}

/// An error that has such a field is read like any event, so its text stays in its channel.
fn has_content(root: Json) -> bool {
    let holders = ["message", "content_block", "start", "item", "part"];
    ["choices", "candidates", "output", "content", "done", "delta"]
        .iter()
        .any(|key| root.get(key).exists())
        || holders.iter().any(|key| root.get(key).is_object())
        || root.get("response").is_string()
}

fn is_error_body(root: Json) -> bool {
    let has_message = root.get("detail").exists()
        || ["message", "Message"].iter().any(|key| root.get(key).is_string());
    !has_content(root) && (reports_error(root) || has_message)
}
