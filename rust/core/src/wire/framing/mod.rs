//! Cutting bytes into events, and taking an event's payload out and putting another in.

mod envelope;
mod event_stream;
mod framer;
mod json_array;
mod sse;
mod sse_decoder;

pub(super) use envelope::{Envelope, Payload, trim, utf8};
pub(super) use event_stream::split as split_frame;
pub(super) use framer::{Framer, Framing};
pub use sse_decoder::{SseDecoder, SseEvent};
