//! OpenAI Chat Completions, and the dialects of the servers that imitate it.

use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, index, object, objects, recognised};
use crate::wire::format::{Format, Splitting, Trait, has_any};
use crate::wire::request::{Expected, Route};

pub(super) const FORMAT: Format = Format {
    name: "openai-chat",
    routes: &[
        ("**/threads/**", Route::Refuse("")), // its `messages` are not Anthropic's
        ("POST **/completions", Route::Inspect),
        ("GET **/chat/completions/*", Route::Inspect),
        ("POST **/publishers/mistralai/models/*:rawPredict", Route::Inspect),
        ("POST **/publishers/mistralai/models/*:streamRawPredict", Route::Inspect),
    ],
    passes: &[
        "HEAD /", // clients try the connection with it
        "POST **/embeddings",
        "POST **/moderations",
        "GET **/models",
        "GET **/models/*",
        "GET **/v1/models/*/*", // names such as org/model and gateway/org/model
        "GET **/v1/models/*/*/*",
        "DELETE **/chat/completions/*",
    ],
    expects: |request| {
        Expected::stream_if(request.stream.unwrap_or(request.path.ends_with(":streamrawpredict")))
    },
    read,
    has_content: |chunk| has_any(chunk, &["choices"]),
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
        "routed_experts",
    ],
    prompt_ids: &["tool_call_id"],
    keys: "sglext",
    traits: &[
        Trait::EndsWithInput,
        Trait::CallsEndWithChoice,
        Trait::Echoes,
        Trait::FirstEventIsKept,
    ],
    error: r#"{"error":{$details,"type":"holdback_error","code":"$reason","param":null}}"#,
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &[
        "choices.delta.content",
        "choices.delta.reasoning_content",
        "choices.delta.reasoning",
        "choices.delta.refusal",
        "choices.delta.audio.transcript",
        "choices.delta.content.text",
        "choices.delta.content.thinking.text",
        "choices.delta.reasoning_details.text",
        "choices.delta.reasoning_details.summary",
        "choices.delta.thinking_blocks.thinking",
        "choices.delta.provider_specific_fields.thinking_blocks.thinking",
        "choices.text",
    ],
    repeated: &[
        "id",
        "object",
        "created",
        "model",
        "system_fingerprint",
        "service_tier",
        "provider",
        "obfuscation",
        "p",
        "choices.index",
        "choices.delta.content.type",
        "choices.delta.content.thinking.type",
        "choices.delta.reasoning_details.type",
        "choices.delta.reasoning_details.index",
        "choices.delta.thinking_blocks.type",
        "choices.delta.provider_specific_fields.thinking_blocks.type",
    ],
    once: &[
        "choices.delta.role",
        "choices.delta.channel",
        "choices.delta.audio.id",
        "choices.delta.reasoning_details.id",
        "choices.delta.reasoning_details.format",
    ],
    blanks: &[("usage", "null"), ("choices.finish_reason", "null"), ("choices.logprobs", "null")],
    // Azure sends its prompt filter's results first, in a chunk that the SDK passes over.
    may_open: |event| event.get("choices").exists() && !event.get("object").is(""),
    ..Splitting::NEVER
};

pub(super) const FINISHES: &[(FinishKind, &str)] = &[
    (
        FinishKind::Normal,
        "stop tool_calls function_call eos eos_token stop_sequence end_turn tool_use",
    ),
    (FinishKind::Truncated, "length model_length max_tokens repetition repetition_truncation"),
    (FinishKind::Truncated, "model_context_window_exceeded"),
    (FinishKind::Refused, "content_filter sensitive"),
    (FinishKind::Failed, "error abort network_error insufficient_system_resource"),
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
    "thinking_blocks",
    "provider_metadata",
    "extra_content",
];

fn read<'a>(claims: &mut Claims<'a>, chunk: Json<'a>) -> Result<()> {
    let is_usage = chunk.get("usage").is_object()
        && ["type", "output"].iter().all(|key| !chunk.get(key).exists());
    recognised(
        chunk.get("choices").is_array()
            || chunk.get("object").text().starts_with("chat.completion")
            || is_usage
            || claims.has_started && chunk.get("id").exists() && !chunk.get("type").exists(),
    )?;
    for name in ["obfuscation", "p", "created"] {
        claims.padding(chunk.get(name));
    }
    for (position, choice) in objects(chunk.get("choices"))? {
        claims.choice(index(choice.get("index"), position)?);
        read_choice(claims, choice)?;
    }
    for (key, value) in chunk.members().filter(|(_, value)| value.is_truthy()) {
        match &*key.text() {
            "prompt_token_ids" | "prompt_logprobs" => claims.summary_tokens(value),
            "x_groq" => claims.summary_tokens(value.get("debug")),
            "prompt" => value.items().for_each(|it| claims.summary_tokens(it.get("logprobs"))),
            "sglext" => {
                claims.summary_tokens(value.get("input_ids"));
                claims.summary_tokens(value.get("output_ids"));
            }
            "token" | "completion_probabilities" | "__verbose" => claims.loose_tokens(value),
            _ => {}
        }
    }
    // OpenAI's audio models give no finish reason, but a chunk without `choices` in its place.
    if !chunk.get("choices").exists() && chunk.get("model").text().contains("audio") {
        claims.pause_after_calls();
    }
    if chunk.at("x_groq.error").is_truthy() {
        claims.error();
    }
    Ok(())
}

fn read_choice<'a>(claims: &mut Claims<'a>, choice: Json<'a>) -> Result<()> {
    let (delta, message) = (object(choice.get("delta"))?, object(choice.get("message"))?);
    if delta.exists() {
        read_message(claims, delta, Novelty::New)?;
        claims.tokens(delta.get("token_id"));
        claims.tokens(delta.get("token_ids"));
        claims.unknown_fields(delta, WHOLE_IN_DELTA, Field::OTHER)?;
        let audio = delta.get("audio");
        if audio.get("expires_at").exists() && !has_any(audio, &["transcript", "data"]) {
            claims.pause(Finish::UNSTATED);
        }
    }
    if claims.is_body {
        read_message(claims, message, Novelty::New)?;
    } else if message.exists() {
        // Perplexity repeats all the text so far, and Writer the delta.
        read_message(claims, message, Novelty::Summary)?;
        claims.unknown_fields(message, WHOLE_IN_DELTA, Field::OTHER.named("message"))?;
    }
    let text = choice.get("text");
    match delta.exists() || message.exists() {
        true => claims.piece(text, Field::OTHER.named("choice text"), (), Novelty::Copy)?,
        // Legacy completions.
        false => claims.text(text, Field::ANSWER)?,
    }
    for (key, value) in choice.members().filter(|(_, value)| value.is_truthy()) {
        match &*key.text() {
            "logprobs" | "token_ids" => claims.tokens(value),
            "top_logprobs" => claims.alternatives(value),
            "prompt_token_ids" | "prompt_logprobs" => claims.summary_tokens(value),
            "raw_output" | "response_token_ids" | "meta_info" => claims.loose_tokens(value),
            _ => {}
        }
    }
    // The stop sequence that the model wrote, or its token id.
    for stop in [choice.get("stop_reason"), choice.get("matched_stop")] {
        match stop.is_number() {
            true => claims.summary_tokens(stop),
            false => claims.free_form(stop, ChannelKind::Other),
        }
    }
    claims.finish(choice.get("finish_reason"), FINISHES);
    // LiteLLM finishes only choice 0. Its finish is known by having this member first.
    if choice.members().next().is_some_and(|(key, it)| key.is("finish_reason") && it.is_truthy()) {
        claims.may_finish_once();
    }
    let mut verdicts = choice.get("content_filter_results").members();
    if verdicts.any(|(_, verdict)| verdict.get("filtered").raw() == "true") {
        claims.finish_as(Finish { name: "content_filter", kind: FinishKind::Refused });
    }
    if choice.get("error").is_truthy() {
        claims.error();
    }
    Ok(())
}

fn read_message<'a>(claims: &mut Claims<'a>, message: Json<'a>, novelty: Novelty) -> Result<()> {
    let copy = if novelty == Novelty::New { Novelty::Copy } else { novelty };
    claims.piece(message.get("reasoning_content"), Field::REASONING, (), novelty)?;
    claims.piece(message.get("reasoning"), Field::REASONING.named("short"), (), copy)?;
    for (_, detail) in objects(message.get("reasoning_details"))? {
        claims.piece(detail.get("text"), Field::REASONING.named("details"), (), copy)?;
        claims.piece(detail.get("summary"), Field::REASONING_SUMMARY, (), copy)?;
        claims.opaque(detail.get("data"));
    }
    // LiteLLM's, for Anthropic's signed reasoning. It may send them twice.
    for path in ["thinking_blocks", "provider_specific_fields.thinking_blocks"] {
        for block in message.at(path).items() {
            claims.piece(block.get("thinking"), Field::REASONING.named(path), (), copy)?;
            claims.opaque(block.get("signature"));
            claims.opaque(block.get("data"));
        }
    }
    read_content(claims, message.get("content"), Field::ANSWER, novelty)?;
    claims.piece(message.get("refusal"), Field::REFUSAL, (), novelty)?;
    claims.piece(message.at("audio.transcript"), Field::TRANSCRIPT, (), novelty)?;
    claims.non_text(message.at("audio.data"));
    claims.non_text(message.get("images"));
    for tool in message.get("executed_tools").items() {
        claims.free_form(tool.get("arguments"), ChannelKind::Tool);
    }
    for (position, call) in objects(message.get("tool_calls"))? {
        // A client ignores the indexes in a whole response, and -1 stands for none.
        let is_numbered = !claims.is_body && call.get("index").raw() != "-1";
        let number = if is_numbered { index(call.get("index"), position)? } else { position };
        match novelty == Novelty::New && call.at("function.name").is_truthy() {
            true => claims.call_with_id(number, call, call.get("id")),
            false => claims.call(number, call),
        }
        for function in [object(call.get("function"))?, object(call.get("custom"))?] {
            read_function(claims, function, novelty)?;
        }
    }
    let legacy = object(message.get("function_call"))?;
    if legacy.is_truthy() {
        claims.call("function_call", legacy);
        read_function(claims, legacy, novelty)?;
    }
    Ok(())
}

fn read_function<'a>(claims: &mut Claims<'a>, function: Json<'a>, novelty: Novelty) -> Result<()> {
    claims.call_name(function.get("name"));
    claims.piece(function.get("arguments"), Field::ARGUMENTS, (), novelty)?;
    claims.piece(function.get("input"), Field::TOOL_TEXT, (), novelty)
}

/// Content is a string or, from Mistral, a list of parts.
fn read_content<'a>(
    claims: &mut Claims<'a>,
    content: Json<'a>,
    field: Field,
    novelty: Novelty,
) -> Result<()> {
    if !content.is_array() {
        return claims.piece(content, field, (), novelty);
    }
    for (_, part) in objects(content)? {
        claims.piece(part.get("text"), field, (), novelty)?;
        read_content(claims, part.get("thinking"), Field::REASONING, novelty)?;
        claims.non_text(part.get("image_url"));
        let whole = ["type", "thinking", "signature"];
        claims.unknown_fields(part, &whole, Field::OTHER.named("content"))?;
    }
    Ok(())
}
