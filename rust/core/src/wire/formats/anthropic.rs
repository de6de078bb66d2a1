//! Anthropic Messages.

use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::wire::claims::{Claims, Field, Novelty, index, object, objects, recognised};
use crate::wire::format::{Format, Splitting, has_any};
use crate::wire::request::Route;

pub(super) const FORMAT: Format = Format {
    name: "anthropic",
    routes: &[
        ("POST **/messages", Route::Inspect),
        ("POST **/publishers/anthropic/models/count-tokens:rawPredict", Route::Pass),
        ("POST **/publishers/anthropic/models/*:rawPredict", Route::Inspect),
        ("POST **/publishers/anthropic/models/*:streamRawPredict", Route::Inspect),
    ],
    passes: &["POST **/messages/count_tokens"],
    read,
    has_content,
    ids: IDS,
    prompt_ids: &[
        "media_type",
        "previous_message_id",
        "resumption.token",
        "fallback_credit_token.token",
    ],
    error_name: "error",
    error: r#"{"type":"error","error":{"type":"api_error",$details}}"#,
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &["delta.text", "delta.thinking"],
    repeated: &["type", "index", "delta.type"],
    ..Splitting::NEVER
};

pub(super) const IDS: &[&str] = &[
    "id",
    "model",
    "tool_use_id",
    "tool_id",
    "file_id",
    "signature",
    "encrypted_content",
    "encrypted_index",
    "encrypted_stdout",
    "fallback_credit_token",
];

pub(super) const FINISHES: &[(FinishKind, &str)] = &[
    (FinishKind::Normal, "end_turn stop_sequence tool_use pause_turn compaction"),
    (FinishKind::Truncated, "max_tokens model_context_window_exceeded"),
    (FinishKind::Refused, "refusal"),
    (FinishKind::Failed, "schema_enforcement_failed server_timeout"),
];

pub(super) fn has_content(event: Json) -> bool {
    has_any(event, &["content", "content_block", "delta"]) || event.get("message").is_object()
}

pub(super) fn read<'a>(claims: &mut Claims<'a>, event: Json<'a>) -> Result<()> {
    let kind = event.get("type");
    let name = if kind.exists() { kind.text() } else { claims.name.into() };
    let (block, delta) = (index(event.get("index"), 0)?, object(event.get("delta"))?);
    match &*name {
        "message" if claims.is_body => read_message(claims, event)?,
        _ if claims.is_body => recognised(false)?,
        "message_start" => read_message(claims, object(event.get("message"))?)?,
        "content_block_start" => {
            read_block(claims, event, object(event.get("content_block"))?, block)?
        }
        "content_block_delta" => {
            read_text(claims, delta, block)?;
            match delta.get("partial_json").exists() {
                true => claims.call(block, event),
                false => claims.within_call(block),
            }
            claims.text(delta.get("partial_json"), Field::ARGUMENTS)?;
            let whole = ["type", "signature", "citation", "encrypted_content"];
            claims.unknown_fields(delta, &whole, Field::OTHER)?;
        }
        "content_block_stop" => claims.stop_block(block),
        "message_delta" => finish(claims, delta),
        "message_stop" => claims.terminal(),
        "ping" | "vertex_event" => {}
        unknown => {
            recognised(claims.has_started && !unknown.is_empty())?;
            claims.unknown_fields(delta, &["type"], Field::OTHER.named(unknown))?;
        }
    }
    claims.loose_tokens(event.get("raw_output")); // Fireworks'
    Ok(())
}

fn finish(claims: &mut Claims, ending: Json) {
    claims.finish(ending.get("stop_reason"), FINISHES);
    let (details, unfinished) = (ending.get("stop_details"), ending.get("incomplete_content"));
    let restarts_block = details.at("resumption.type").is("available_on_other_model")
        || unfinished.items().any(|block| block.get("text").is_truthy())
        || unfinished.is_truthy() && !ending.get("content").is_truthy();
    match restarts_block {
        true => claims.opaque(details.at("resumption.token")),
        false => claims.resumable(details.at("resumption.token")),
    }
    // Another model is given the refused text as a prefill, and writes on.
    if details.get("fallback_has_prefill_claim").is_truthy() {
        claims.resumable(details.get("fallback_credit_token"));
    }
}

fn read_message<'a>(claims: &mut Claims<'a>, message: Json<'a>) -> Result<()> {
    let is_cut = Finish::among(FINISHES, &message.get("stop_reason").text())
        .is_some_and(|finish| finish.kind != FinishKind::Normal);
    let mut blocks = objects(message.get("content"))?.peekable();
    while let Some((position, block)) = blocks.next() {
        read_block(claims, block, block, position)?;
        if is_call(block) && !(is_cut && blocks.peek().is_none()) {
            claims.end_call();
        }
    }
    let whole = message.get("content").items().count() as u32;
    for (position, block) in objects(message.get("incomplete_content"))? {
        read_block(claims, block, block, whole + position)?;
        claims.text(block.get("partial_json"), Field::ARGUMENTS)?;
    }
    finish(claims, message);
    Ok(())
}

fn is_call(block: Json) -> bool {
    block.get("type").text().ends_with("tool_use")
}

/// `holder` is what goes if the block is an unfinished call.
fn read_block<'a>(claims: &mut Claims<'a>, holder: Json, block: Json<'a>, at: u32) -> Result<()> {
    read_text(claims, block, at)?;
    if is_call(block) {
        claims.call(at, holder);
        claims.call_name(block.get("name"));
        claims.text(block.get("input"), Field::ARGUMENTS.named("input"))?;
    }
    if block.get("type").is("redacted_thinking") {
        claims.opaque(block.get("data"));
    }
    let results = block.get("content").subtree().chain([block.get("source")]);
    for source in results.filter(|node| node.get("media_type").text().starts_with("image/")) {
        claims.non_text(source.get("data"));
    }
    Ok(())
}

fn read_text<'a>(claims: &mut Claims<'a>, holder: Json<'a>, block: u32) -> Result<()> {
    claims.piece(holder.get("thinking"), Field::REASONING, block, Novelty::New)?;
    claims.piece(holder.get("text"), Field::ANSWER, block, Novelty::New)
}
