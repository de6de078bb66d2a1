//! Amazon Bedrock's Converse and ConverseStream.

use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, index, object, objects, recognised};
use crate::wire::format::{Format, Splitting, Trait, has_any};
use crate::wire::framing::Framing;
use crate::wire::request::{Expected, Route};

pub(super) const FORMAT: Format = Format {
    name: "bedrock",
    routes: &[
        ("POST **/model/**/converse", Route::Inspect),
        ("POST **/model/**/converse-stream", Route::Inspect),
    ],
    passes: &["POST **/model/*/count-tokens", "POST **/model/arn:*/*/count-tokens"],
    expects: |request| Expected::stream_if(request.path.ends_with("-stream")),
    framing: Framing::EventStream,
    read: |claims, event| read(claims, claims.name, [event; 2], |block| block),
    has_content: |event| has_any(event, &["output", "delta", "start"]),
    ids: IDS,
    traits: &[Trait::EndsWithInput],
    keep_alive: "",
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &["delta.text", "delta.reasoningContent.text"],
    repeated: &["contentBlockIndex", "p"],
    ..Splitting::NEVER
};

pub(super) const IDS: &[&str] = &["toolUseId", "signature", "redactedContent"];

pub(super) const FINISHES: &[(FinishKind, &str)] = &[
    (FinishKind::Normal, "end_turn stop_sequence tool_use"),
    (FinishKind::Truncated, "max_tokens model_context_window_exceeded"),
    (FinishKind::Refused, "guardrail_intervened content_filtered"),
    (FinishKind::Failed, "malformed_model_output malformed_tool_use"),
];

/// `holder` is `event`, or what wraps it. `part_of` says which part of its channel the text of a
/// streamed block is.
pub(super) fn read<'a>(
    claims: &mut Claims<'a>,
    name: &str,
    [holder, event]: [Json<'a>; 2],
    part_of: fn(u32) -> u32,
) -> Result<()> {
    let (block, delta) = (index(event.get("contentBlockIndex"), 0)?, object(event.get("delta"))?);
    claims.padding(event.get("p"));
    let at = (block, part_of(block));
    match name {
        _ if claims.is_body => read_body(claims, event)?,
        "contentBlockStart" => read_block(claims, holder, object(event.get("start"))?, at)?,
        "contentBlockDelta" => {
            read_block(claims, holder, delta, at)?;
            let whole = ["reasoningContent", "toolUse", "toolResult", "citation"];
            claims.unknown_fields(delta, &whole, Field::OTHER)?;
        }
        "contentBlockStop" => claims.stop_block(block),
        "messageStart" | "messageStop" | "metadata" => {}
        unknown => {
            recognised(claims.has_started)?;
            claims.unknown_fields(delta, &[], Field::OTHER.named(unknown))?;
        }
    }
    if claims.is_body || name == "messageStop" {
        claims.finish(event.get("stopReason"), FINISHES);
    }
    claims.free_form(event.get("additionalModelResponseFields"), ChannelKind::Other);
    read_trace(claims, event.get("trace"));
    Ok(())
}

/// A guardrail's trace repeats the answer, and what it matched, unmasked.
pub(super) fn read_trace(claims: &mut Claims, trace: Json) {
    for assessment in trace.get("guardrail").subtree() {
        claims.remove(assessment.get("modelOutput"));
        claims.remove(assessment.get("match"));
    }
}

fn read_body<'a>(claims: &mut Claims<'a>, body: Json<'a>) -> Result<()> {
    recognised(body.get("output").is_object())?;
    let finish = Finish::among(FINISHES, &body.get("stopReason").text());
    let is_cut = finish.is_some_and(|finish| finish.kind != FinishKind::Normal);
    let mut blocks = objects(body.at("output.message.content"))?.peekable();
    while let Some((position, block)) = blocks.next() {
        read_block(claims, block, block, (position, position))?;
        if block.get("toolUse").exists() && !(is_cut && blocks.peek().is_none()) {
            claims.end_call();
        }
    }
    Ok(())
}

/// Reads a block, its start or a delta. `holder` is what goes if it is an unfinished call.
fn read_block<'a>(
    claims: &mut Claims<'a>,
    holder: Json,
    block: Json<'a>,
    (at, part): (u32, u32),
) -> Result<()> {
    for path in ["reasoningContent.text", "reasoningContent.reasoningText.text"] {
        claims.piece(block.at(path), Field::REASONING, part, Novelty::New)?;
    }
    for cited in block.at("citationsContent.content").items().chain([block]) {
        claims.piece(cited.get("text"), Field::ANSWER, part, Novelty::New)?;
    }
    let results = block.get("toolResult");
    for content in results.items().chain(results.get("content").items()).chain([block]) {
        claims.free_form(content.get("json"), ChannelKind::Other);
        for medium in ["image", "audio", "video"] {
            claims.non_text(content.get(medium));
        }
    }
    let call = object(block.get("toolUse"))?;
    if call.exists() {
        claims.call(at, holder);
        claims.call_name(call.get("name"));
        claims.text(call.get("input"), Field::ARGUMENTS)?;
    }
    Ok(())
}
