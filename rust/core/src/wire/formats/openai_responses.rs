//! OpenAI Responses, where a text appears as deltas and then in up to four echoes.

use crate::json::Json;
use crate::reason::{Reason, Result, require};
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, index, object, objects, recognised};
use crate::wire::failure::Failure;
use crate::wire::format::{Format, Numbering, Splitting, Trait, has_any};
use crate::wire::request::Route;

pub(super) const FORMAT: Format = Format {
    name: "openai-responses",
    routes: &[
        ("POST **/responses", Route::Inspect),
        ("POST **/responses/compact", Route::Inspect),
        ("GET **/responses/*", Route::Inspect),
        ("POST **/responses/*/cancel", Route::Inspect),
    ],
    passes: &["POST **/responses/input_tokens", "DELETE **/responses/*"],
    read,
    has_content: |event| {
        has_any(event, &["output", "output_index", "delta", "item", "part"])
            || event.at("response.output").is_truthy()
    },
    ids: &[
        "id",
        "item_id",
        "call_id",
        "caller_id",
        "container_id",
        "file_id",
        "video_id",
        "previous_response_id",
        "response_id",
        "approval_request_id",
        "model",
        "encrypted_content",
        "fingerprint",
        "signature",
    ],
    prompt_ids: &["program.fingerprint"],
    traits: &[Trait::Echoes],
    error_name: "error",
    // The SDK raises on the nested form only; the flat one is what the API documents.
    error: concat!(
        r#"{"type":"error","code":"$reason","message":"$message","param":null,"sequence_number":0,"#,
        r#""error":{$details,"type":"holdback_error","code":"$reason","param":null}}"#,
    ),
    around_error: |failure| [String::new(), failed_event(failure)],
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &["delta"],
    repeated: &[
        "type",
        "id",
        "model",
        "response_id",
        "item_id",
        "output_index",
        "content_index",
        "summary_index",
        "sequence_number",
        "obfuscation",
    ],
    blanks: &[("logprobs", "[]")],
    numbering: Some(Numbering { key: "sequence_number", resumes }),
    may_open: |event| event.get("type").text().starts_with("response."),
    ..Splitting::NEVER
};

/// Only a background response can be streamed again, and one that begins in the middle is such.
fn resumes(first: Json) -> bool {
    match first.get("response") {
        response if response.exists() => response.get("background").is_truthy(),
        _ => !matches!(first.get("sequence_number").raw(), "" | "0" | "null"),
    }
}

/// Codex ignores an `error` event, and calls again unless this one follows with a code that it knows.
fn failed_event(failure: &Failure) -> String {
    let code = if failure.is_fault() { "server_error" } else { "invalid_prompt" };
    let error = failure.fill(&format!(r#"{{"code":"{code}",$details}}"#));
    let response =
        format!(r#"{{"object":"response","status":"failed","output":[],"error":{error}}}"#);
    let event =
        format!(r#"{{"type":"response.failed","sequence_number":1,"response":{response}}}"#);
    format!("event: response.failed\ndata: {event}\n\n")
}

pub(super) const FINISHES: &[(FinishKind, &str)] = &[
    (FinishKind::Normal, "completed"),
    (
        FinishKind::Truncated,
        "incomplete max_output_tokens max_tokens max_messages reasoning_deadline_exceeded steered",
    ),
    (FinishKind::Refused, "content_filter"),
    (FinishKind::Failed, "failed cancelled"),
];

/// The stem of a pair of `.delta` and `.done` events, its channel, and the echo's key.
const STEMS: &[(&str, Field, &str)] = &[
    ("output_text", Field::ANSWER, "text"),
    ("refusal", Field::REFUSAL, "refusal"),
    ("reasoning_text", Field::REASONING, "text"),
    ("reasoning", Field::REASONING, "text"),
    ("reasoning_summary_text", Field::REASONING_SUMMARY, "text"),
    ("audio.transcript", Field::TRANSCRIPT, "transcript"),
    ("function_call_arguments", Field::ARGUMENTS, "arguments"),
    ("mcp_call_arguments", Field::ARGUMENTS, "arguments"),
    ("custom_tool_call_input", Field::TOOL_TEXT, "input"),
    ("code_interpreter_call_code", Field::TOOL_TEXT, "code"),
    ("shell_call_command", Field::TOOL_TEXT, "command"),
];

fn read<'a>(claims: &mut Claims<'a>, event: Json<'a>) -> Result<()> {
    if claims.is_body {
        return read_body(claims, event);
    }
    let kind = event.get("type");
    let name = if kind.exists() { kind.text() } else { claims.name.into() };
    let is_known = name.starts_with("response.") || name == "keepalive";
    recognised(is_known || claims.has_started && !name.is_empty())?;
    let (stem, stage) = name.trim_start_matches("response.").rsplit_once('.').unwrap_or(("", ""));
    claims.padding(event.get("obfuscation"));
    claims.padding(event.get("sequence_number"));
    claims.non_text(event.get("partial_image_b64"));
    let item = index(event.get("output_index"), 0)?;
    let within = ["content_index", "summary_index", "command_index"].map(|key| event.get(key));
    let part = (item, within.into_iter().try_fold(0, |found, node| index(node, found))?);
    // A stream that was asked for `starting_after` some event may begin in the middle of a value.
    let is_first = matches!(event.get("sequence_number").raw(), "" | "0" | "null");
    let opens = name.ends_with("item.added") || name.ends_with("part.added");
    claims.memo.has_opening |=
        is_first && name != "keepalive" || event.get("response").exists() || opens;
    require(claims.memo.has_opening || stage != "delta", Reason::Incomplete)?;
    let novelty = match stage {
        "delta" => Novelty::New,
        "done" => Novelty::Echo,
        _ => Novelty::Opening,
    };
    match STEMS.iter().find(|(known, ..)| *known == stem) {
        Some(&(_, mut field, echo)) => {
            if field.is_tool_call() {
                claims.call(item, event);
                field = if part.1 == 0 { field } else { field.named(part.1) };
            }
            let text = event.get(if stage == "delta" { "delta" } else { echo });
            claims.piece(text, field, part, novelty)?;
        }
        None if stem == "audio" => claims.non_text(event.get("delta")),
        None if stem == "output_item" => {
            let is_done = stage == "done" && !event.at("item.status").is("incomplete");
            read_item(claims, event, event.get("item"), item, novelty, is_done)?;
        }
        None => {
            if event.get("output_index").exists() {
                claims.within_call(item);
            }
            read_part(claims, object(event.get("part"))?, part, novelty)?;
            claims.unknown_fields(event.get("delta"), &[], Field::OTHER.named((stem, part)))?;
        }
    }
    match stage {
        "delta" => claims.tokens(event.get("logprobs")),
        _ => claims.summary_tokens(event.get("logprobs")),
    }
    let response = object(event.get("response"))?;
    let ending = name
        .strip_prefix("response.")
        .filter(|name| ["completed", "incomplete", "failed"].contains(name));
    read_response(claims, response, Novelty::Summary, ending == Some("completed"))?;
    if let Some(ending) = ending {
        finish(claims, response, ending);
    }
    Ok(())
}

fn read_body<'a>(claims: &mut Claims<'a>, response: Json<'a>) -> Result<()> {
    let is_compaction = response.get("object").is("response.compaction");
    recognised(is_compaction || response.get("object").is("response"))?;
    let status = if is_compaction { "completed".into() } else { response.get("status").text() };
    read_response(claims, response, Novelty::New, status == "completed")?;
    match &*status {
        // A background response has nothing to release yet.
        "queued" | "in_progress" if !response.get("output").is_truthy() => {
            claims.finish_as(Finish { name: "queued", kind: FinishKind::Normal });
        }
        "in_progress" => claims.finish_as(Finish::IN_PROGRESS),
        "" => {}
        status => finish(claims, response, status),
    }
    Ok(())
}

/// The ending, the status and its details should agree. If they do not, the worst counts.
fn finish(claims: &mut Claims, response: Json, ending: &str) {
    claims.finish_as(Finish::among(FINISHES, ending).unwrap_or(Finish::UNKNOWN));
    claims.finish(response.get("status"), FINISHES);
    claims.finish(response.at("incomplete_details.reason"), FINISHES);
    claims.terminal();
}

fn read_response<'a>(
    claims: &mut Claims<'a>,
    response: Json<'a>,
    novelty: Novelty,
    is_complete: bool,
) -> Result<()> {
    claims.quote(response.get("output_text"));
    // vLLM's raw messages, with their token ids.
    claims.summary_tokens(response.get("output_messages"));
    claims.summary_tokens(response.get("input_messages"));
    claims.free_form(response.get("metadata"), ChannelKind::Other);
    objects(response.get("output"))?.try_for_each(|(position, item)| {
        let is_done = is_complete || item.get("status").is("completed");
        read_item(claims, item, item, position, novelty, is_done)
    })
}

/// `holder` is what goes if the item is an unfinished call.
fn read_item<'a>(
    claims: &mut Claims<'a>,
    holder: Json,
    item: Json<'a>,
    position: u32,
    novelty: Novelty,
    is_done: bool,
) -> Result<()> {
    let kind = object(item)?.get("type").text();
    if matches!(&*kind, "message" | "agent_message" | "reasoning") {
        for (number, part) in objects(item.get("summary"))?.chain(objects(item.get("content"))?) {
            read_part(claims, part, (position, number), novelty)?;
        }
    }
    if kind == "video_read_call_output" {
        claims.non_text(item.at("output.audio"));
        claims.non_text(item.at("output.frames"));
    }
    if !kind.ends_with("_call") && !matches!(&*kind, "mcp_approval_request" | "program") {
        return Ok(());
    }
    claims.call(position, holder);
    claims.call_name(item.get("name"));
    claims.piece(item.get("input"), Field::TOOL_TEXT, (position, 0u32), novelty)?;
    claims.piece(item.get("code"), Field::TOOL_TEXT, (position, 0u32), novelty)?;
    // An object is never a piece: each appearance is all of it.
    let whole = if novelty == Novelty::Summary { novelty } else { Novelty::Echo };
    let arguments = item.get("arguments");
    let novelty = if arguments.is_string() { novelty } else { whole };
    claims.piece(arguments, Field::ARGUMENTS, (position, 0u32), novelty)?;
    let names = ["action", "actions", "operation", "queries"];
    for name in names.into_iter().filter(|name| !item.get(name).is_string()) {
        claims.piece(item.get(name), Field::ARGUMENTS.named(name), (), whole)?;
    }
    if kind == "image_generation_call" {
        claims.non_text(item.get("result"));
    }
    for url in item.get("outputs").items().map(|output| output.get("url")) {
        if url.text().starts_with("data:") {
            claims.non_text(url);
        }
    }
    if is_done {
        claims.end_call();
    }
    Ok(())
}

fn read_part<'a>(
    claims: &mut Claims<'a>,
    part: Json<'a>,
    key: (u32, u32),
    novelty: Novelty,
) -> Result<()> {
    let field = match &*part.get("type").text() {
        "summary_text" => Field::REASONING_SUMMARY,
        "reasoning_text" | "reasoning" => Field::REASONING,
        _ => Field::ANSWER,
    };
    claims.piece(part.get("text"), field, key, novelty)?;
    claims.piece(part.get("refusal"), Field::REFUSAL, key, novelty)?;
    claims.summary_tokens(part.get("logprobs"));
    Ok(())
}
