//! What is known of one provider's format. The files in `formats` each fill one in.

use super::claims::Claims;
use super::framing::Framing;
use crate::json::Json;
use crate::reason::Result;

pub struct Format {
    pub name: &'static str,
    pub(super) framing: Framing,
    /// Claims the fields of one event, or of a whole body.
    pub(super) read: for<'a> fn(&mut Claims<'a>, Json<'a>) -> Result<()>,
    /// Keys whose strings are ids or signatures, and so exempt.
    pub(super) ids: &'static [&'static str],
    pub(super) traits: &'static [Trait],
    /// The SSE name of the event on which the format's official SDK raises.
    pub(super) error_name: &'static str,
    /// That event's payload. `$details` stands for the members that every format's error has.
    pub(super) error: &'static str,
    /// What the SDK ignores between two events.
    pub(super) keep_alive: &'static str,
}

#[derive(PartialEq, Eq)]
pub(super) enum Trait {
    /// Once every choice has finished, the end of the input completes the response.
    EndsWithInput,
    /// A tool call has no end of its own.
    CallsEndWithChoice,
    /// Events repeat earlier text.
    Echoes,
    /// An event with text may repeat the finish reason of the one before.
    FinishesRepeatedly,
    /// The events may also come as the elements of one JSON array.
    StreamsAsArray,
}

pub(super) const SSE_COMMENT: &str = ": keep-alive\n\n";

impl Format {
    pub(super) fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }
}
