//! A provider's bytes in, the same bytes out once their text is approved.
//!
//! The [`stream`] is cut into events by its [`framing`], and each goes through [`intake`]: a file in
//! [`formats`] makes [`claims`] on its fields, the [`tracker`] feeds their text to channels, and what
//! is [`unclaimed`] is inspected whole. The event is then [`pending`] in the [`queue`].

mod body;
mod calls;
mod choices;
mod claims;
mod clean;
mod documents;
mod failure;
mod format;
mod formats;
mod framing;
mod intake;
mod outbox;
mod outline;
mod parts;
mod pending;
mod piece;
mod prompt;
mod queue;
mod request;
mod split;
mod stream;
mod template;
mod tracker;
mod turns;
mod unclaimed;
mod values;

pub use body::Body;
pub(crate) use body::Checked;
pub use format::Format;
pub(crate) use formats::any_finish;
pub use framing::{SseDecoder, SseEvent};
pub use outline::{Outline, RequestLine};
pub use request::{Expected, Route};
pub(crate) use stream::Wire;
