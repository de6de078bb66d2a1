//! The decoder of server-sent events alone, for callers who want the events and no gate.

use std::ops::Range;

use super::envelope::utf8;
use super::framer::{Framer, Framing};
use super::sse::{Line, add_line, fields, line_len};
use crate::reason::{Reason, Result, contain_panic, require};
use crate::release::Limits;

pub struct SseEvent<'a> {
    pub event: &'a str,
    pub data: &'a str,
    /// The last event id; it lasts from event to event.
    pub id: &'a str,
    /// The last reconnection time, in milliseconds.
    pub retry: Option<u64>,
}

/// The decoder alone. After an error, every call repeats it.
#[derive(Default)]
pub struct SseDecoder {
    framer: Framer,
    limits: Limits,
    total_bytes: usize,
    is_first: bool,
    id: String,
    retry: Option<u64>,
    failure: Option<Reason>,
}

impl SseDecoder {
    pub fn new(limits: Limits) -> Self {
        Self { limits, is_first: true, ..Self::default() }
    }

    pub fn push(&mut self, chunk: &[u8], on_event: impl FnMut(SseEvent)) -> Result<()> {
        self.failure =
            self.failure.or_else(|| contain_panic(|| self.decode(chunk, on_event)).err());
        self.failure.map_or(Ok(()), Err)
    }

    /// Discards an event that lacks its blank line.
    pub fn finish(&mut self) -> Result<()> {
        self.framer = Framer::new(Framing::Sse);
        self.failure.map_or(Ok(()), Err)
    }

    fn decode(&mut self, mut chunk: &[u8], mut on_event: impl FnMut(SseEvent)) -> Result<()> {
        let Limits { max_event_bytes, max_total_bytes, max_held_bytes } = self.limits;
        self.total_bytes += chunk.len();
        require(self.total_bytes <= max_total_bytes, Reason::TooLarge)?;
        loop {
            if self.framer.partial.is_empty()
                && let Some((length, name, data)) = usual_event(chunk)
            {
                require(length <= max_event_bytes, Reason::TooLarge)?;
                let frame = utf8(&chunk[..length])?;
                on_event(self.event(&frame[name], &frame[data]));
                (chunk, self.is_first) = (&chunk[length..], false);
                continue;
            }
            let Some(frame) = self.framer.next(&mut chunk, max_event_bytes, max_held_bytes)? else {
                return Ok(());
            };
            let (mut event, mut data) = ("", None);
            for Line { name, value, .. } in
                fields(utf8(&frame)?, std::mem::take(&mut self.is_first))
            {
                match name {
                    "data" => add_line(&mut data, value),
                    "event" => event = value,
                    "id" if !value.contains('\0') => value.clone_into(&mut self.id),
                    "retry" if !value.starts_with('+') => {
                        self.retry = value.parse().ok().or(self.retry)
                    }
                    _ => {}
                }
            }
            if let Some(data) = &data {
                on_event(self.event(event, data));
            }
        }
    }

    #[inline]
    fn event<'a>(&'a self, name: &'a str, data: &'a str) -> SseEvent<'a> {
        let event = if name.is_empty() { "message" } else { name };
        SseEvent { event, data, id: &self.id, retry: self.retry }
    }
}

/// The short cut for the usual event: perhaps a name, then one line of data. If `input` starts
/// with one, its length and where those two are.
#[inline]
fn usual_event(input: &[u8]) -> Option<(usize, Range<usize>, Range<usize>)> {
    let after_line_end = |at: usize| match input[at..] {
        [b'\n', ..] => Some(at + 1),
        [b'\r', b'\n', ..] => Some(at + 2),
        _ => None,
    };
    let value = |line: usize, opening: &[u8]| {
        let length = line_len(input[line..].strip_prefix(opening)?)?;
        let value = line + opening.len()..line + opening.len() + length;
        Some((after_line_end(value.end)?, value))
    };
    let (data_line, name) = value(0, b"event: ").unwrap_or_default();
    let (blank_line, data) = value(data_line, b"data: ")?;
    Some((after_line_end(blank_line)?, name, data))
}
