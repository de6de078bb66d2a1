//! What each provider's events mean. A format is one file here and one line in `FORMATS`.

mod anthropic;
mod bedrock;
mod gemini;
mod ollama;
mod openai_chat;
mod openai_responses;

use super::framing::Framing;
use super::reading::Reading;
use crate::json::Json;
use crate::reason::Result;
use crate::release::Finish;

const FORMATS: [&Format; 6] = [
    &openai_chat::FORMAT,
    &openai_responses::FORMAT,
    &anthropic::FORMAT,
    &gemini::FORMAT,
    &ollama::FORMAT,
    &bedrock::FORMAT,
];

pub struct Format {
    pub name: &'static str,
    pub(super) framing: Framing,
    /// Claims the fields of one event, or of a whole body.
    pub(super) read: for<'a> fn(&mut Reading<'a>, Json<'a>) -> Result<()>,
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

const SSE_COMMENT: &str = ": keep-alive\n\n";

impl Format {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FORMATS.into_iter()
    }

    pub(super) fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }
}

/// The meaning of a finish reason of any provider, for sources of plain text.
pub(crate) fn any_finish(name: &str) -> Finish {
    let known = [
        openai_chat::FINISHES,
        anthropic::FINISHES,
        gemini::FINISHES,
        bedrock::FINISHES,
        openai_responses::FINISHES,
    ];
    known.iter().find_map(|known| Finish::among(known, name)).unwrap_or(Finish::UNKNOWN)
}
