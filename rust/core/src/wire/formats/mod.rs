//! What each provider's events mean. A format is one file here and one line in `FORMATS`.

mod ag_ui;
mod ai_sdk;
mod anthropic;
mod bedrock;
mod bedrock_invoke;
mod gemini;
mod gemini_interactions;
mod mcp;
mod ollama;
mod openai_chat;
mod openai_responses;

use regex_automata::util::lazy::Lazy;
use rustc_hash::FxHashSet;

use super::format::Format;
use crate::release::Finish;

const FORMATS: [&Format; 11] = [
    &openai_chat::FORMAT,
    &openai_responses::FORMAT,
    &anthropic::FORMAT,
    &gemini::FORMAT,
    &ollama::FORMAT,
    &bedrock::FORMAT,
    &bedrock_invoke::FORMAT,
    &gemini_interactions::FORMAT,
    &ai_sdk::FORMAT,
    &ag_ui::FORMAT,
    &mcp::FORMAT,
];

impl Format {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FORMATS.into_iter()
    }

    /// Whether some format has ids or signatures under this key, wherever it stands.
    pub(super) fn is_any_id(key: &str) -> bool {
        static IDS: Lazy<FxHashSet<&str>> = Lazy::new(|| {
            // A word such as `created` may as well be the user's own.
            let is_distinctive = |key: &&&str| !key.bytes().all(|byte| byte.is_ascii_lowercase());
            let of =
                |it: &&'static Format| it.ids.iter().filter(is_distinctive).chain(it.prompt_ids);
            FORMATS.iter().flat_map(of).copied().chain(["id", "model", "signature"]).collect()
        });
        IDS.contains(key)
    }

    /// The objects in which this key has an id, though elsewhere it has text.
    pub(super) fn holders_of_id(key: &str) -> impl Iterator<Item = &'static str> {
        static PLACES: Lazy<Vec<(&str, &str)>> = Lazy::new(|| {
            FORMATS
                .iter()
                .flat_map(|it| it.prompt_ids)
                .filter_map(|it| it.split_once('.'))
                .collect()
        });
        PLACES.iter().filter(move |(_, own)| *own == key).map(|(holder, _)| *holder)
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
        gemini_interactions::FINISHES,
        ai_sdk::FINISHES,
    ];
    known.iter().find_map(|known| Finish::among(known, name)).unwrap_or(Finish::UNKNOWN)
}
