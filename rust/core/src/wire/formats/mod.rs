//! What each provider's events mean. A format is one file here and one line in `FORMATS`.

mod anthropic;
mod bedrock;
mod gemini;
mod ollama;
mod openai_chat;
mod openai_responses;

use super::format::Format;
use crate::release::Finish;

const FORMATS: [&Format; 6] = [
    &openai_chat::FORMAT,
    &openai_responses::FORMAT,
    &anthropic::FORMAT,
    &gemini::FORMAT,
    &ollama::FORMAT,
    &bedrock::FORMAT,
];

impl Format {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FORMATS.into_iter()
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
