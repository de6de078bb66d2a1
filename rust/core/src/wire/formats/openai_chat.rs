//! OpenAI Chat Completions, and the dialects of the servers that imitate it.

use super::{Format, SSE_COMMENT, Trait};
use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, Outcome};
use crate::rule::ChannelKind;
use crate::wire::framing::Framing;
use crate::wire::reading::{Field, Novelty, Reading, index, object, objects, recognised};

pub(super) const FORMAT: Format = Format {
    name: "openai-chat",
    framing: Framing::Sse,
    read,
    ids: &[
        "id",
        "model",
        "system_fingerprint",
        "generationId",
        "responseId",
        "providerRequestId",
        "providerResponseId",
        "signature",
        "thought_signature",
    ],
    traits: &[Trait::EndsWithInput, Trait::CallsEndWithChoice, Trait::Echoes],
    error_name: "",
    error: r#"{"error":{$details,"type":"holdback_error","code":"$reason","param":null}}"#,
    keep_alive: SSE_COMMENT,
};

pub(super) const FINISHES: &[(Outcome, &str)] = &[
    (
        Outcome::Normal,
        "stop tool_calls function_call eos eos_token stop_sequence end_turn tool_use",
    ),
    (Outcome::Truncated, "length model_length max_tokens repetition repetition_truncation"),
    (Outcome::Refused, "content_filter"),
    (Outcome::Failed, "error abort insufficient_system_resource"),
];

/// Members of a delta that are not pieces of a text, or are claimed in part.
const WHOLE_IN_DELTA: &[&str] = &[
    "role",
    "channel",
    "content",
    "tool_calls",
    "function_call",
    "audio",
    "images",
    "annotations",
    "executed_tools",
    "reasoning_details",
    "provider_metadata",
    "extra_content",
];

fn read<'a>(reading: &mut Reading<'a>, chunk: Json<'a>) -> Result<()> {
    let is_usage = chunk.get("usage").is_object()
        && ["type", "output"].iter().all(|key| !chunk.get(key).exists());
    recognised(
        chunk.get("choices").is_array()
            || chunk.get("object").text().starts_with("chat.completion")
            || is_usage
            || reading.has_started && chunk.get("id").exists() && !chunk.get("type").exists(),
    )?;
    for name in ["obfuscation", "p", "created"] {
        reading.padding(chunk.get(name));
    }
    for (position, choice) in objects(chunk.get("choices"))? {
        reading.choice(index(choice.get("index"), position)?);
        read_choice(reading, choice)?;
    }
    for path in ["prompt_token_ids", "prompt_logprobs", "x_groq.debug"] {
        reading.summary_tokens(chunk.at(path));
    }
    if chunk.at("x_groq.error").is_truthy() {
        reading.error();
    }
    Ok(())
}

fn read_choice<'a>(reading: &mut Reading<'a>, choice: Json<'a>) -> Result<()> {
    let (delta, message) = (object(choice.get("delta"))?, object(choice.get("message"))?);
    if delta.exists() {
        read_message(reading, delta, Novelty::New)?;
        reading.tokens(delta.get("token_id"));
        reading.tokens(delta.get("token_ids"));
        reading.unknown_fields(delta, WHOLE_IN_DELTA, Field::OTHER)?;
    }
    if reading.is_body {
        read_message(reading, message, Novelty::New)?;
    } else if message.exists() {
        // Perplexity repeats all the text so far, and Writer the delta.
        read_message(reading, message, Novelty::Summary)?;
        reading.unknown_fields(message, WHOLE_IN_DELTA, Field::OTHER.named("message"))?;
    }
    match delta.exists() || message.exists() {
        true => reading.piece(
            choice.get("text"),
            Field::OTHER.named("choice text"),
            (),
            Novelty::Copy,
        )?,
        // Legacy completions.
        false => reading.text(choice.get("text"), Field::ANSWER)?,
    }
    reading.tokens(choice.get("logprobs"));
    reading.tokens(choice.get("token_ids"));
    // The stop sequence that the model wrote, or its token id.
    for stop in [choice.get("stop_reason"), choice.get("matched_stop")] {
        match stop.is_number() {
            true => reading.summary_tokens(stop),
            false => reading.free_form(stop, ChannelKind::Other),
        }
    }
    reading.finish(choice.get("finish_reason"), FINISHES);
    let mut verdicts = choice.get("content_filter_results").members();
    if verdicts.any(|(_, verdict)| verdict.get("filtered").raw() == "true") {
        reading.finish_as(Finish { name: "content_filter", outcome: Outcome::Refused });
    }
    if choice.get("error").is_truthy() {
        reading.error();
    }
    Ok(())
}

fn read_message<'a>(reading: &mut Reading<'a>, message: Json<'a>, novelty: Novelty) -> Result<()> {
    let copy = if novelty == Novelty::New { Novelty::Copy } else { novelty };
    reading.piece(message.get("reasoning_content"), Field::REASONING, (), novelty)?;
    reading.piece(message.get("reasoning"), Field::REASONING.named("short"), (), copy)?;
    for (_, detail) in objects(message.get("reasoning_details"))? {
        reading.piece(detail.get("text"), Field::REASONING.named("details"), (), copy)?;
        reading.piece(detail.get("summary"), Field::REASONING_SUMMARY, (), copy)?;
        reading.opaque(detail.get("data"));
    }
    read_content(reading, message.get("content"), Field::ANSWER, novelty)?;
    reading.piece(message.get("refusal"), Field::REFUSAL, (), novelty)?;
    reading.piece(message.at("audio.transcript"), Field::TRANSCRIPT, (), novelty)?;
    reading.non_text(message.at("audio.data"));
    reading.non_text(message.get("images"));
    for tool in message.get("executed_tools").items() {
        reading.free_form(tool.get("arguments"), ChannelKind::Tool);
    }
    for (position, call) in objects(message.get("tool_calls"))? {
        // A client ignores the indexes in a whole response, and -1 stands for none.
        let is_numbered = !reading.is_body && call.get("index").raw() != "-1";
        let number = if is_numbered { index(call.get("index"), position)? } else { position };
        match novelty == Novelty::New && call.at("function.name").is_truthy() {
            true => reading.call_with_id(number, call, call.get("id")),
            false => reading.call(number, call),
        }
        for function in [object(call.get("function"))?, object(call.get("custom"))?] {
            read_function(reading, function, novelty)?;
        }
    }
    let legacy = object(message.get("function_call"))?;
    if legacy.is_truthy() {
        reading.call("function_call", legacy);
        read_function(reading, legacy, novelty)?;
    }
    Ok(())
}

fn read_function<'a>(
    reading: &mut Reading<'a>,
    function: Json<'a>,
    novelty: Novelty,
) -> Result<()> {
    reading.call_name(function.get("name"));
    reading.piece(function.get("arguments"), Field::ARGUMENTS, (), novelty)?;
    reading.piece(function.get("input"), Field::TOOL_TEXT, (), novelty)
}

/// Content is a string or, from Mistral, a list of parts.
fn read_content<'a>(
    reading: &mut Reading<'a>,
    content: Json<'a>,
    field: Field,
    novelty: Novelty,
) -> Result<()> {
    if !content.is_array() {
        return reading.piece(content, field, (), novelty);
    }
    for (_, part) in objects(content)? {
        reading.piece(part.get("text"), field, (), novelty)?;
        read_content(reading, part.get("thinking"), Field::REASONING, novelty)?;
        reading.non_text(part.get("image_url"));
        reading.unknown_fields(
            part,
            &["type", "thinking", "signature"],
            Field::OTHER.named("content"),
        )?;
    }
    Ok(())
}
