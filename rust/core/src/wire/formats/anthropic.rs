//! Anthropic Messages.

use super::{Format, SSE_COMMENT};
use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, Outcome};
use crate::wire::framing::Framing;
use crate::wire::reading::{Field, Novelty, Reading, index, object, objects, recognised};

pub(super) const FORMAT: Format = Format {
    name: "anthropic",
    framing: Framing::Sse,
    read,
    ids: &[
        "id",
        "model",
        "tool_use_id",
        "tool_id",
        "file_id",
        "signature",
        "encrypted_content",
        "encrypted_index",
    ],
    traits: &[],
    error_name: "error",
    error: r#"{"type":"error","error":{"type":"api_error",$details}}"#,
    keep_alive: SSE_COMMENT,
};

pub(super) const FINISHES: &[(Outcome, &str)] = &[
    (Outcome::Normal, "end_turn stop_sequence tool_use pause_turn compaction"),
    (Outcome::Truncated, "max_tokens model_context_window_exceeded"),
    (Outcome::Refused, "refusal"),
    (Outcome::Failed, "schema_enforcement_failed server_timeout"),
];

fn read<'a>(reading: &mut Reading<'a>, event: Json<'a>) -> Result<()> {
    let name =
        if event.get("type").exists() { event.get("type").text() } else { reading.name.into() };
    let (block, delta) = (index(event.get("index"), 0)?, object(event.get("delta"))?);
    reading.padding(event);
    match &*name {
        "message" if reading.is_body => read_message(reading, event)?,
        _ if reading.is_body => recognised(false)?,
        "message_start" => read_message(reading, object(event.get("message"))?)?,
        "content_block_start" => {
            read_block(reading, event, object(event.get("content_block"))?, block)?
        }
        "content_block_delta" => {
            read_text(reading, delta, block)?;
            match delta.get("partial_json").exists() {
                true => reading.call(block, event),
                false => reading.within_call(block),
            }
            reading.text(delta.get("partial_json"), Field::ARGUMENTS)?;
            reading.unknown_fields(
                delta,
                &["type", "signature", "citation", "encrypted_content"],
                Field::OTHER,
            )?;
        }
        "content_block_stop" => reading.stop_block(block),
        "message_delta" => reading.finish(delta.get("stop_reason"), FINISHES),
        "message_stop" => reading.terminal(),
        "ping" | "vertex_event" => {}
        unknown => {
            recognised(reading.has_started && !unknown.is_empty())?;
            reading.unknown_fields(delta, &["type"], Field::OTHER.named(unknown))?;
        }
    }
    Ok(())
}

fn read_message<'a>(reading: &mut Reading<'a>, message: Json<'a>) -> Result<()> {
    let stop_reason = message.get("stop_reason");
    let is_cut = Finish::among(FINISHES, &stop_reason.text())
        .is_some_and(|finish| finish.outcome != Outcome::Normal);
    let mut blocks = objects(message.get("content"))?.peekable();
    while let Some((position, block)) = blocks.next() {
        read_block(reading, block, block, position)?;
        if is_call(block) && !(is_cut && blocks.peek().is_none()) {
            reading.end_call();
        }
    }
    reading.finish(stop_reason, FINISHES);
    Ok(())
}

fn is_call(block: Json) -> bool {
    block.get("type").text().ends_with("tool_use")
}

/// `holder` is what goes if the block is an unfinished call.
fn read_block<'a>(
    reading: &mut Reading<'a>,
    holder: Json,
    block: Json<'a>,
    position: u32,
) -> Result<()> {
    read_text(reading, block, position)?;
    if is_call(block) {
        reading.call(position, holder);
        reading.call_name(block.get("name"));
        reading.text(block.get("input"), Field::ARGUMENTS.named("input"))?;
    }
    if block.get("type").is("redacted_thinking") {
        reading.opaque(block.get("data"));
    }
    let results = block.get("content").subtree().chain([block.get("source")]);
    for source in results.filter(|node| node.get("media_type").text().starts_with("image/")) {
        reading.non_text(source.get("data"));
    }
    Ok(())
}

fn read_text<'a>(reading: &mut Reading<'a>, holder: Json<'a>, block: u32) -> Result<()> {
    reading.piece(holder.get("thinking"), Field::REASONING, block, Novelty::New)?;
    reading.piece(holder.get("text"), Field::ANSWER, block, Novelty::New)
}
