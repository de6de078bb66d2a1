//! Amazon Bedrock's Converse and ConverseStream.

use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, index, object, objects, recognised};
use crate::wire::format::{Format, Trait};
use crate::wire::framing::Framing;

pub(super) const FORMAT: Format = Format {
    name: "bedrock",
    framing: Framing::EventStream,
    read,
    ids: &["toolUseId", "signature", "redactedContent"],
    traits: &[Trait::EndsWithInput],
    error_name: "",
    error: "{$details}",
    keep_alive: "",
};

pub(super) const FINISHES: &[(FinishKind, &str)] = &[
    (FinishKind::Normal, "end_turn stop_sequence tool_use"),
    (FinishKind::Truncated, "max_tokens model_context_window_exceeded"),
    (FinishKind::Refused, "guardrail_intervened content_filtered"),
    (FinishKind::Failed, "malformed_model_output malformed_tool_use"),
];

fn read<'a>(claims: &mut Claims<'a>, event: Json<'a>) -> Result<()> {
    let (block, delta) = (index(event.get("contentBlockIndex"), 0)?, object(event.get("delta"))?);
    claims.padding(event.get("p"));
    match claims.name {
        _ if claims.is_body => read_body(claims, event)?,
        "contentBlockStart" => read_block(claims, event, object(event.get("start"))?, block)?,
        "contentBlockDelta" => {
            read_block(claims, event, delta, block)?;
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
    if claims.is_body || claims.name == "messageStop" {
        claims.finish(event.get("stopReason"), FINISHES);
    }
    claims.free_form(event.get("additionalModelResponseFields"), ChannelKind::Other);
    // A guardrail's trace repeats the answer, and what it matched, unmasked.
    for assessment in event.at("trace.guardrail").subtree() {
        claims.remove(assessment.get("modelOutput"));
        claims.remove(assessment.get("match"));
    }
    Ok(())
}

fn read_body<'a>(claims: &mut Claims<'a>, body: Json<'a>) -> Result<()> {
    recognised(body.get("output").is_object())?;
    let finish = Finish::among(FINISHES, &body.get("stopReason").text());
    let is_cut = finish.is_none_or(|finish| finish.kind != FinishKind::Normal);
    let mut blocks = objects(body.at("output.message.content"))?.peekable();
    while let Some((position, block)) = blocks.next() {
        read_block(claims, block, block, position)?;
        if block.get("toolUse").exists() && !(is_cut && blocks.peek().is_none()) {
            claims.end_call();
        }
    }
    Ok(())
}

/// Reads a block, its start or a delta. `holder` is what goes if it is an unfinished call.
fn read_block<'a>(claims: &mut Claims<'a>, holder: Json, block: Json<'a>, at: u32) -> Result<()> {
    for path in ["reasoningContent.text", "reasoningContent.reasoningText.text"] {
        claims.piece(block.at(path), Field::REASONING, at, Novelty::New)?;
    }
    for cited in block.at("citationsContent.content").items().chain([block]) {
        claims.piece(cited.get("text"), Field::ANSWER, at, Novelty::New)?;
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
