//! The UI message stream of Vercel's AI SDK, which `useChat` reads.

use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, recognised};
use crate::wire::format::{Format, Splitting, Trait, has_any};
use crate::wire::request::Expected;

/// It has no routes: an app chooses its own, and the usual `/api/chat` is Ollama's.
pub(super) const FORMAT: Format = Format {
    name: "ai-sdk",
    expects: |_| Expected::Stream,
    read,
    has_content: |chunk| has_any(chunk, &["delta", "inputTextDelta", "input", "errorText"]),
    ids: &["id", "messageId", "toolCallId", "approvalId", "sourceId", "signature"],
    prompt_ids: &["mediaType", "itemId", "redactedData", "reasoningEncryptedContent"],
    keys: "dynamic errorText inputTextDelta mediaType preliminary providerExecuted toolName transient",
    traits: &[Trait::EndsWithInput, Trait::CallsEndWithChoice, Trait::Echoes, Trait::OwnErrorsOnly],
    // The client rejects a chunk with other members, so the details are a data part before it.
    error: r#"{"type":"error","errorText":"$message"}"#,
    around_error: |failure| {
        let details = r#"{"type":"data-holdback","data":{$details},"transient":true}"#;
        [format!("data: {}\n\n", failure.fill(details)), String::new()]
    },
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting =
    Splitting { texts: &["delta"], repeated: &["type", "id"], ..Splitting::NEVER };

pub(super) const FINISHES: &[(FinishKind, &str)] = &[
    (FinishKind::Normal, "stop tool-calls"),
    (FinishKind::Truncated, "length"),
    (FinishKind::Refused, "content-filter"),
    (FinishKind::Failed, "error"),
];

/// The chunks that may open a stream, by the word before their first hyphen.
const STEMS: &[&str] = &["start", "finish", "text", "reasoning", "tool", "data", "source", "file"];

fn read<'a>(claims: &mut Claims<'a>, chunk: Json<'a>) -> Result<()> {
    let name = chunk.get("type").text();
    let is_known = STEMS.contains(&name.split('-').next().unwrap_or_default())
        || matches!(&*name, "abort" | "error" | "message-metadata");
    recognised(!claims.is_body && (is_known || claims.has_started && !name.is_empty()))?;
    for constant in ["type", "finishReason"].map(|key| chunk.get(key)) {
        if is_constant(&constant.text()) {
            claims.opaque(constant);
        }
    }
    // Each step may number its parts and its calls afresh.
    let [part, call] = ["id", "toolCallId"].map(|key| (claims.memo.part, chunk.get(key).text()));
    match &*name {
        "text-delta" => claims.piece(chunk.get("delta"), Field::ANSWER, part, Novelty::New)?,
        "reasoning-delta" => {
            claims.piece(chunk.get("delta"), Field::REASONING, part, Novelty::New)?
        }
        "tool-input-start" | "tool-input-delta" | "tool-input-available" | "tool-input-error" => {
            read_call(claims, chunk, call)?
        }
        "finish-step" => {
            claims.memo.part += 1;
            claims.divide();
        }
        "finish" => match chunk.get("finishReason") {
            // The model gave no reason, which only `lenient_endings` accepts.
            reason if reason.is("unknown") || reason.is("other") => {}
            reason if reason.exists() => claims.finish(reason, FINISHES),
            _ => claims.finish_as(Finish::UNSTATED),
        },
        "abort" | "error" => claims.error(),
        other => {
            if chunk.get("toolCallId").exists() {
                claims.within_call(call);
            }
            claims.unknown_fields(chunk.get("delta"), &[], Field::OTHER.named((other, part)))?;
        }
    }
    for name in ["data", "output", "messageMetadata"] {
        claims.free_form(chunk.get(name), ChannelKind::Other);
    }
    if name.starts_with("data-") {
        claims.free_form(chunk.get("id"), ChannelKind::Other); // the app chooses it
    }
    if name.ends_with("file") && chunk.get("url").text().starts_with("data:") {
        claims.non_text(chunk.get("url"));
    }
    // A provider's own members, which are what they are in its format.
    for (key, value) in chunk.get("providerMetadata").subtree().flat_map(Json::members) {
        match &*key.text() {
            "logprobs" => claims.loose_tokens(value),
            "raw_content" => claims.summary_tokens(value),
            key if Format::is_any_id(key) => claims.opaque(value),
            _ => {}
        }
    }
    Ok(())
}

/// This protocol's constants have hyphens. The name of a data part is the app's own.
fn is_constant(text: &str) -> bool {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    is_plain && text.len() <= 32 && !text.starts_with("data-")
}

fn read_call<'a>(
    claims: &mut Claims<'a>,
    chunk: Json<'a>,
    call: impl std::hash::Hash,
) -> Result<()> {
    claims.call(call, chunk);
    claims.call_name(chunk.get("toolName"));
    claims.text(chunk.get("inputTextDelta"), Field::ARGUMENTS)?;
    match chunk.get("input") {
        input if input.is_string() || input.is_object() || input.is_array() => {
            claims.piece(input, Field::ARGUMENTS, (), Novelty::Echo)?
        }
        input => claims.free_form(input, ChannelKind::Tool),
    }
    // An error about the input quotes it.
    claims.quote(chunk.get("errorText"));
    if ["available", "error"].iter().any(|end| chunk.get("type").text().ends_with(end)) {
        claims.end_call();
    }
    Ok(())
}
