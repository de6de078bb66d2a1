//! The framings, and finding whole events in each.

use std::borrow::Cow;

use super::envelope::{Envelope, Payload, trim, utf8};
use super::{event_stream, json_array, sse};
use crate::json::ValueEnd;
use crate::reason::{Reason, Result, require};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Framing {
    #[default]
    Sse,
    /// One JSON object a line.
    Lines,
    /// AWS's binary event stream.
    EventStream,
    /// The elements of one JSON array.
    Array,
    /// A whole response as one JSON document.
    Document,
}

fn on_one_line(json: &str) -> Cow<'_, str> {
    match sse::line_len(json.as_bytes()) {
        Some(_) => json.replace(['\r', '\n'], " ").into(),
        None => json.into(),
    }
}

impl Framing {
    pub fn open(self, frame: &[u8], is_first: bool) -> Result<Envelope<'_>> {
        let payload = match self {
            Self::Sse => return sse::open(utf8(frame)?, is_first),
            Self::EventStream => return event_stream::open(frame),
            Self::Array => json_array::payload(utf8(frame)?),
            Self::Lines | Self::Document => match trim(utf8(frame)?) {
                "" => Payload::None,
                json => Payload::Json(json.into()),
            },
        };
        Ok(Envelope { payload, ..Envelope::default() })
    }

    /// `frame`, which `open` has accepted, with another payload.
    pub fn reseal(self, frame: &[u8], payload: &str) -> Vec<u8> {
        match self {
            Self::Sse => sse::reseal(&String::from_utf8_lossy(frame), &on_one_line(payload)).into(),
            Self::EventStream => event_stream::reseal(frame, payload),
            Self::Lines | Self::Array | Self::Document => {
                let start = frame.iter().position(|byte| *byte == b'{').unwrap_or(0);
                [&frame[..start], payload.as_bytes(), &frame[frame.trim_ascii_end().len()..]]
                    .concat()
            }
        }
    }

    /// An error event. `name` is its SSE event name, or empty.
    pub fn error_event(self, name: &str, payload: &str) -> Vec<u8> {
        let line = on_one_line(payload);
        match self {
            Self::Sse if name.is_empty() => format!("data: {line}\n\n").into(),
            Self::Sse => format!("event: {name}\ndata: {line}\n\n").into(),
            Self::Lines => format!("{line}\n").into(),
            Self::Array => format!(",{line}]").into(),
            Self::Document => line.into_owned().into(),
            Self::EventStream => event_stream::exception(payload),
        }
    }
}

/// Finds whole events in chunks that are cut anywhere. It looks at each byte once.
#[derive(Default)]
pub(crate) struct Framer {
    framing: Framing,
    sse: sse::LineState,
    array: json_array::ArrayState,
    /// The start of an event whose end has not come.
    pub partial: Vec<u8>,
}

impl Framer {
    pub fn new(framing: Framing) -> Self {
        Self { framing, ..Self::default() }
    }

    /// Takes the next event from `input`, or keeps all of `input` if that does not complete one.
    /// An event may have `max_event` bytes, of which `max_partial` may be kept between calls.
    pub fn next<'a>(
        &mut self,
        input: &mut &'a [u8],
        max_event: usize,
        max_partial: usize,
    ) -> Result<Option<Cow<'a, [u8]>>> {
        if input.is_empty() {
            return Ok(None);
        }
        let end = match self.framing {
            Framing::Sse => self.sse.find_end(input),
            Framing::Lines => memchr::memchr(b'\n', input).map(|at| at + 1),
            Framing::EventStream => event_stream::find_end(&self.partial, input, max_event)?,
            Framing::Array => self.array.find_end(input)?,
            Framing::Document => None,
        };
        let (taken, rest) = input.split_at(end.unwrap_or(input.len()));
        *input = rest;
        let limit = if end.is_some() { max_event } else { max_event.min(max_partial) };
        require(self.partial.len() + taken.len() <= limit, Reason::TooLarge)?;
        if end.is_some() && self.partial.is_empty() {
            return Ok(Some(taken.into()));
        }
        self.partial.extend_from_slice(taken);
        Ok(end.map(|_| std::mem::take(&mut self.partial).into()))
    }

    /// At the end of the input, takes what is left if it is an event all the same.
    pub fn finish(&mut self) -> Result<Option<Vec<u8>>> {
        let rest = std::mem::take(&mut self.partial);
        let text = String::from_utf8_lossy(&rest);
        let text = trim(&text);
        let is_whole_json =
            || text.starts_with('{') && ValueEnd::default().find(text.as_bytes()).is_some();
        let could_be_cut_short = match self.framing {
            Framing::Array if !matches!(self.array, json_array::ArrayState::Closed) => true,
            _ if rest.is_empty() => return Ok(None),
            Framing::EventStream => true,
            _ if text.is_empty() || is_whole_json() => return Ok(Some(rest)),
            Framing::Sse if sse::is_harmless_without_its_end(text) => return Ok(Some(rest)),
            Framing::Sse => sse::could_start_event(text),
            Framing::Lines | Framing::Array | Framing::Document => text.starts_with('{'),
        };
        Err(if could_be_cut_short { Reason::Incomplete } else { Reason::InvalidEvent })
    }
}
