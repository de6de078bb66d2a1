//! Amazon Bedrock's Converse and ConverseStream.

use super::{Format, Trait};
use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, Outcome};
use crate::rule::ChannelKind;
use crate::wire::framing::Framing;
use crate::wire::reading::{Field, Novelty, Reading, index, object, objects, recognised};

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

pub(super) const FINISHES: &[(Outcome, &str)] = &[
    (Outcome::Normal, "end_turn stop_sequence tool_use"),
    (Outcome::Truncated, "max_tokens model_context_window_exceeded"),
    (Outcome::Refused, "guardrail_intervened content_filtered"),
    (Outcome::Failed, "malformed_model_output malformed_tool_use"),
];

fn read<'a>(reading: &mut Reading<'a>, event: Json<'a>) -> Result<()> {
    let (block, delta) = (index(event.get("contentBlockIndex"), 0)?, object(event.get("delta"))?);
    reading.padding(event.get("p"));
    match reading.name {
        _ if reading.is_body => read_body(reading, event)?,
        "contentBlockStart" => read_block(reading, event, object(event.get("start"))?, block)?,
        "contentBlockDelta" => {
            read_block(reading, event, delta, block)?;
            reading.unknown_fields(
                delta,
                &["reasoningContent", "toolUse", "toolResult", "citation"],
                Field::OTHER,
            )?;
        }
        "contentBlockStop" => reading.stop_block(block),
        "messageStart" | "messageStop" | "metadata" => {}
        unknown => {
            recognised(reading.has_started)?;
            reading.unknown_fields(delta, &[], Field::OTHER.named(unknown))?;
        }
    }
    if reading.is_body || reading.name == "messageStop" {
        reading.finish(event.get("stopReason"), FINISHES);
    }
    reading.free_form(event.get("additionalModelResponseFields"), ChannelKind::Other);
    // A guardrail's trace repeats the answer, and what it matched, unmasked.
    for assessment in event.at("trace.guardrail").subtree() {
        reading.remove(assessment.get("modelOutput"));
        reading.remove(assessment.get("match"));
    }
    Ok(())
}

fn read_body<'a>(reading: &mut Reading<'a>, body: Json<'a>) -> Result<()> {
    recognised(body.get("output").is_object())?;
    let finish = Finish::among(FINISHES, &body.get("stopReason").text());
    let is_cut = finish.is_none_or(|finish| finish.outcome != Outcome::Normal);
    let mut blocks = objects(body.at("output.message.content"))?.peekable();
    while let Some((position, block)) = blocks.next() {
        read_block(reading, block, block, position)?;
        if block.get("toolUse").exists() && !(is_cut && blocks.peek().is_none()) {
            reading.end_call();
        }
    }
    Ok(())
}

/// Reads a block, its start or a delta. `holder` is what goes if it is an unfinished call.
fn read_block<'a>(
    reading: &mut Reading<'a>,
    holder: Json,
    block: Json<'a>,
    position: u32,
) -> Result<()> {
    for path in ["reasoningContent.text", "reasoningContent.reasoningText.text"] {
        reading.piece(block.at(path), Field::REASONING, position, Novelty::New)?;
    }
    for cited in block.at("citationsContent.content").items().chain([block]) {
        reading.piece(cited.get("text"), Field::ANSWER, position, Novelty::New)?;
    }
    let results = block.get("toolResult");
    for content in results.items().chain(results.get("content").items()).chain([block]) {
        reading.free_form(content.get("json"), ChannelKind::Other);
        for medium in ["image", "audio", "video"] {
            reading.non_text(content.get(medium));
        }
    }
    let call = object(block.get("toolUse"))?;
    if call.exists() {
        reading.call(position, holder);
        reading.call_name(call.get("name"));
        reading.text(call.get("input"), Field::ARGUMENTS)?;
    }
    Ok(())
}
