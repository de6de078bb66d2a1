//! Gemini's Interactions API, whose response is a list of steps.

use crate::json::Json;
use crate::reason::{Reason, Result, require};
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, index, object, objects, recognised};
use crate::wire::format::{Format, Splitting, Trait, has_any};
use crate::wire::request::Route;

pub(super) const FORMAT: Format = Format {
    name: "gemini-interactions",
    routes: &[
        ("POST **/interactions", Route::Inspect),
        ("GET **/interactions/*", Route::Inspect),
        ("POST **/interactions/*/cancel", Route::Inspect),
    ],
    passes: &["DELETE **/interactions/*"],
    read,
    has_content: |event| has_any(event, &["delta", "step", "steps", "interaction"]),
    ids: &[
        "id",
        "interaction_id",
        "previous_interaction_id",
        "event_id",
        "call_id",
        "model",
        "created",
        "updated",
        "signature",
        "continuation_token",
        "place_id",
        "media_id",
        "review_id",
        "environment_id",
        "widget_context_token",
    ],
    prompt_ids: &["mime_type"],
    keys: "event_type interaction step steps mime_type places review_snippets input_tokens_by_modality \
        total_cached_tokens total_input_tokens total_output_tokens total_thought_tokens total_tool_use_tokens",
    traits: &[Trait::Echoes],
    error_name: "error",
    error: r#"{"event_type":"error","error":{"code":"$reason",$details}}"#,
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &["delta.text", "delta.content.text"],
    repeated: &["event_type", "index", "delta.type", "delta.content.type"],
    checkpoint: Some("event_id"),
    ..Splitting::NEVER
};

pub(super) const FINISHES: &[(FinishKind, &str)] = &[
    (FinishKind::Normal, "completed requires_action"),
    (FinishKind::Truncated, "incomplete budget_exceeded requires_continuation"),
    (FinishKind::Failed, "failed cancelled"),
];

/// All that an interaction has before its first step.
const BARE: &[&str] = &["id", "status", "model", "agent", "created", "updated"];

fn read<'a>(claims: &mut Claims<'a>, event: Json<'a>) -> Result<()> {
    if claims.is_body {
        let is_bare = event.members().all(|(key, _)| BARE.contains(&&*key.text()));
        let has_steps = (is_bare || event.get("steps").is_array()) && event.get("status").exists();
        recognised(event.get("object").is("interaction") || has_steps)?;
        return read_interaction(claims, event, Novelty::New, true);
    }
    let (name, at) = (event.get("event_type").text(), index(event.get("index"), 0)?);
    let (delta, interaction) = (object(event.get("delta"))?, object(event.get("interaction"))?);
    claims.padding(event.get("event_id"));
    claims.memo.has_opening |= name == "step.start";
    match &*name {
        "step.start" => read_step(claims, event, object(event.get("step"))?, at, Novelty::Opening)?,
        "step.delta" => {
            // A stream that was asked for after `last_event_id` may begin in the middle of a value.
            let may_be_resumed = event.get("event_id").exists();
            require(claims.memo.has_opening || !may_be_resumed, Reason::Incomplete)?;
            read_delta(claims, event, delta, at)?;
        }
        "step.stop" => claims.stop_block(at),
        "interaction.status_update" => claims.checkpoint(event.get("continuation_token")),
        "interaction.created" => read_interaction(claims, interaction, Novelty::Summary, false)?,
        "interaction.completed" => read_interaction(claims, interaction, Novelty::Summary, true)?,
        "error" => claims.error(),
        unknown => {
            recognised(claims.has_started && !unknown.is_empty())?;
            claims.unknown_fields(delta, &["type"], Field::OTHER.named(unknown))?;
        }
    }
    Ok(())
}

fn read_interaction<'a>(
    claims: &mut Claims<'a>,
    interaction: Json<'a>,
    novelty: Novelty,
    is_last: bool,
) -> Result<()> {
    let (status, steps) = (interaction.get("status"), interaction.get("steps"));
    let (is_normal, count) =
        (status.is("completed") || status.is("requires_action"), steps.items().count());
    for (at, step) in objects(steps)? {
        read_step(claims, step, step, at, novelty)?;
        if is_call(step) && (is_normal || at as usize + 1 < count) {
            claims.end_call();
        }
    }
    claims.quote(interaction.get("output_text"));
    // An earlier version of the API had these in the place of steps.
    recognised(!interaction.get("outputs").is_truthy())?;
    if !is_last {
        claims.checkpoint(interaction.get("continuation_token"));
        return Ok(());
    }
    match claims.is_body && (status.is("in_progress") || status.is("queued")) {
        true if count == 0 => claims.finish_as(Finish { name: "queued", kind: FinishKind::Normal }),
        true => claims.finish_as(Finish::IN_PROGRESS),
        false => claims.finish(status, FINISHES),
    }
    if interaction.get("continuation_token").is_truthy() {
        claims.resumable(interaction.get("continuation_token"));
    }
    claims.terminal();
    Ok(())
}

fn is_call(step: Json) -> bool {
    step.get("type").text().ends_with("_call")
}

/// `holder` is what goes if the step is an unfinished call.
fn read_step<'a>(
    claims: &mut Claims<'a>,
    holder: Json,
    step: Json<'a>,
    at: u32,
    novelty: Novelty,
) -> Result<()> {
    let lists = [("summary", Field::REASONING_SUMMARY), ("content", Field::ANSWER)];
    let is_input = step.get("type").text().ends_with("_input");
    for (name, field) in lists.into_iter().filter(|_| !is_input) {
        // A delta continues the last content of its step.
        let last = step.get(name).items().count().saturating_sub(1);
        for (number, content) in objects(step.get(name))? {
            read_content(claims, content, field, (at, last - number as usize), novelty)?;
        }
    }
    read_tool(claims, holder, step, at, novelty)
}

fn read_delta<'a>(claims: &mut Claims<'a>, event: Json, delta: Json<'a>, at: u32) -> Result<()> {
    read_content(claims, delta, Field::ANSWER, (at, 0), Novelty::New)?;
    let summary = object(delta.get("content"))?;
    read_content(claims, summary, Field::REASONING_SUMMARY, (at, 0), Novelty::New)?;
    claims.within_call(at);
    read_tool(claims, event, delta, at, Novelty::New)?;
    if delta.get("result").is_string() {
        claims.text(delta.get("result"), Field::OTHER.named(("result", at)))?;
    }
    let whole = ["type", "signature", "content", "annotations", "result", "name", "server_name"];
    claims.unknown_fields(delta, &whole, Field::OTHER)
}

fn read_content<'a>(
    claims: &mut Claims<'a>,
    content: Json<'a>,
    field: Field,
    part: (u32, usize),
    novelty: Novelty,
) -> Result<()> {
    claims.piece(content.get("text"), field, part, novelty)?;
    claims.non_text(content.get("data"));
    let annotations = content.get("annotations");
    // A transcript's timings spell it word by word.
    if annotations.items().any(|it| it.get("text").exists()) {
        claims.loose_tokens(annotations);
    }
    Ok(())
}

/// Reads a call or a result, in a step or in a delta.
fn read_tool<'a>(
    claims: &mut Claims<'a>,
    holder: Json,
    step: Json<'a>,
    at: u32,
    novelty: Novelty,
) -> Result<()> {
    let (arguments, result) = (step.get("arguments"), step.get("result"));
    if is_call(step) || arguments.exists() {
        claims.call(at, holder);
        claims.call_name(step.get("name"));
        // An object is never a piece: each appearance is all of it.
        let is_whole = !arguments.is_string() && novelty != Novelty::Summary;
        claims.piece(
            arguments,
            Field::ARGUMENTS,
            (),
            if is_whole { Novelty::Echo } else { novelty },
        )?;
    }
    for item in result.items() {
        claims.non_text(item.get("data"));
        claims.quote(item.get("search_suggestions"));
    }
    let is_records = step.get("type").is("function_result")
        && result.items().any(|item| !item.get("type").exists());
    if result.is_object() || is_records {
        claims.free_form(result, ChannelKind::Other);
    }
    Ok(())
}
