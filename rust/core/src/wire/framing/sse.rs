//! Server-sent events, by the WHATWG rules, except that invalid UTF-8 is an error.

use std::borrow::Cow;
use std::ops::Range;

use super::envelope::{BYTE_ORDER_MARK, Envelope, Payload};
use crate::reason::{Reason, Result};

const DONE: &str = "[DONE]";

/// Finds the blank line that ends an event.
#[derive(Default)]
pub(super) struct LineState {
    in_line: bool,
    /// The last chunk ended in a carriage return, at the end of a line or of a whole event.
    after_return: Option<Ended>,
}

#[derive(PartialEq)]
enum Ended {
    Line,
    Event,
}

impl LineState {
    pub fn find_end(&mut self, input: &[u8]) -> Option<usize> {
        let mut at = match self.after_return.take().filter(|_| input.starts_with(b"\n")) {
            // The event has gone on without its last byte, which now follows as a blank one.
            Some(Ended::Event) => return Some(1),
            Some(Ended::Line) => 1,
            None => 0,
        };
        while at < input.len() {
            let Some(length) = line_len(&input[at..]) else {
                self.in_line = true;
                break;
            };
            let is_blank = !std::mem::take(&mut self.in_line) && length == 0;
            at += length;
            match input[at..] {
                [b'\r', b'\n', ..] => at += 1,
                [b'\r'] => {
                    self.after_return = Some(if is_blank { Ended::Event } else { Ended::Line })
                }
                _ => {}
            }
            at += 1;
            if is_blank {
                return Some(at);
            }
        }
        None
    }
}

/// Half of all lines are blank, which is not worth a search.
#[inline]
pub(super) fn line_len(bytes: &[u8]) -> Option<usize> {
    match bytes.first()? {
        b'\n' | b'\r' => Some(0),
        _ => memchr::memchr2(b'\n', b'\r', bytes),
    }
}

pub(super) struct Line<'a> {
    pub name: &'a str,
    pub value: &'a str,
    /// The line in its event, without its end.
    line: Range<usize>,
}

pub(super) fn fields(event: &str, is_first: bool) -> impl Iterator<Item = Line<'_>> {
    let mut start =
        if is_first && event.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len_utf8() } else { 0 };
    std::iter::from_fn(move || {
        start +=
            event.as_bytes()[start..].iter().position(|byte| !matches!(byte, b'\n' | b'\r'))?;
        let rest = &event[start..];
        let text = &rest[..line_len(rest.as_bytes()).unwrap_or(rest.len())];
        let (name, value) = match text.bytes().position(|byte| byte == b':') {
            Some(colon) => (&text[..colon], &text[colon + 1..]),
            None => (text, ""),
        };
        start += text.len();
        Some(Line {
            name,
            value: value.strip_prefix(' ').unwrap_or(value),
            line: start - text.len()..start,
        })
    })
}

pub(super) fn add_line<'a>(data: &mut Option<Cow<'a, str>>, line: &'a str) {
    match data {
        Some(data) => data.to_mut().extend(["\n", line]),
        None => *data = Some(line.into()),
    }
}

pub(super) fn open(event: &str, is_first: bool) -> Result<Envelope<'_>> {
    let mut envelope = Envelope::default();
    if event.starts_with('{') {
        return Ok(Envelope { payload: Payload::Bare(event), ..envelope });
    }
    let mut data = None;
    for Line { name, value, line } in fields(event, is_first) {
        let mut label = line.end - value.len()..line.end;
        match name {
            "data" => {
                add_line(&mut data, value);
                continue;
            }
            "event" => envelope.name = value,
            "id" => envelope.has_id = true,
            "" | "retry" => {}
            // Older llama.cpp servers report a failure in a field that conforming clients ignore.
            "error" => return Err(Reason::UpstreamError),
            _ => (envelope.has_unknown_field, label) = (true, line),
        }
        envelope.labels.push(label);
    }
    envelope.payload = match data {
        Some(data) if data.trim_ascii() == DONE => Payload::Sentinel,
        Some(data) if !data.trim_ascii().is_empty() => Payload::Json(data),
        _ => Payload::None,
    };
    Ok(envelope)
}

/// Keeps every line but those of the data, which becomes one.
pub(super) fn reseal(event: &str, payload: &str) -> String {
    let mut output = String::with_capacity(event.len() + payload.len());
    let (mut copied, mut payload) = (0, Some(payload));
    for Line { line, .. } in fields(event, true).filter(|field| field.name == "data") {
        let before = &event[copied..line.start];
        match payload.take() {
            Some(payload) => output.extend([before, "data: ", payload]),
            None => output += before.trim_end_matches(['\r', '\n']),
        }
        copied = line.end;
    }
    output + &event[copied..]
}

/// Whether an event that lacks its blank line is just the sentinel.
pub(super) fn is_harmless_without_its_end(event: &str) -> bool {
    fields(event, false).all(|field| field.name == "data" && field.value == DONE)
}

pub(super) fn could_start_event(text: &str) -> bool {
    ["data", "event", "id", "retry", ":", "{"]
        .iter()
        .any(|start| text.starts_with(start) || start.starts_with(text))
}
