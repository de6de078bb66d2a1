//! AG-UI, the events from an agent to a front end.

use crate::json::{Document, Json};
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, key, objects, recognised};
use crate::wire::format::{Format, Splitting, Trait, has_any};
use crate::wire::request::Expected;

/// It has no routes: an app chooses its own.
pub(super) const FORMAT: Format = Format {
    name: "ag-ui",
    expects: |_| Expected::Stream,
    read,
    has_content: |event| has_any(event, &["delta", "messages", "rawEvent", "event"]),
    // Clients before 1.0 reject an empty piece of text.
    is_void: Some(|event| {
        event.get("type").text().ends_with("_CONTENT") && event.get("delta").is("")
    }),
    ids: &[
        "id",
        "threadId",
        "runId",
        "parentRunId",
        "subagentRunId",
        "messageId",
        "parentMessageId",
        "toolCallId",
        "entityId",
        "encryptedValue",
    ],
    prompt_ids: &["interruptId"],
    keys: "activityType interrupts messages protocolVersion stepName timestamp toolCallName toolCalls",
    traits: &[Trait::CallsEndWithChoice, Trait::Echoes, Trait::OwnErrorsOnly],
    error: r#"{"type":"RUN_ERROR","code":"$reason",$details}"#,
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &["delta"],
    repeated: &["type", "messageId", "subagentRunId", "role", "name", "timestamp"],
    ..Splitting::NEVER
};

/// An event's type is one of these words, or starts with it and an underscore.
const STEMS: &[&str] = &[
    "RUN",
    "STEP",
    "TEXT",
    "TOOL",
    "REASONING",
    "THINKING",
    "STATE",
    "MESSAGES",
    "ACTIVITY",
    "SUBAGENT",
    "CUSTOM",
    "RAW",
];

fn read<'a>(claims: &mut Claims<'a>, event: Json<'a>) -> Result<()> {
    let (name, delta) = (event.get("type").text(), event.get("delta"));
    let is_known = STEMS.contains(&name.split('_').next().unwrap_or_default());
    recognised(!claims.is_body && (is_known || claims.has_started && !name.is_empty()))?;
    claims.padding(event.get("timestamp"));
    // A chunk without an id continues the one before.
    let [message, call] = ["messageId", "toolCallId"].map(|name| event.get(name));
    let id = |node: Json, last| if node.exists() { key(node.text()) } else { last };
    let (part, call) = (id(message, claims.memo.part), id(call, claims.memo.call));
    if name.starts_with("TEXT_MESSAGE") {
        claims.memo.is_in_message = name != "TEXT_MESSAGE_END";
    }
    match &*name {
        "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK" => {
            claims.memo.part = part;
            claims.piece(delta, Field::ANSWER, part, Novelty::New)?;
        }
        "REASONING_MESSAGE_CONTENT"
        | "REASONING_MESSAGE_CHUNK"
        | "THINKING_TEXT_MESSAGE_CONTENT" => {
            // These had no ids before they were renamed, and each continues the last.
            let part = if name.starts_with("THINKING") { 0 } else { part };
            claims.memo.part = part;
            claims.piece(delta, Field::REASONING, part, Novelty::New)?;
        }
        "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK" => {
            claims.memo.call = call;
            claims.call(call, event);
            claims.call_name(event.get("toolCallName"));
            claims.text(delta, Field::ARGUMENTS)?;
        }
        // Not as a block: a call without arguments would wait for text, and a front end for it.
        "TOOL_CALL_END" | "TOOL_CALL_RESULT" => {
            claims.within_call(call);
            claims.end_call();
            if name == "TOOL_CALL_RESULT" {
                claims.divide();
            }
        }
        "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START" => claims.break_off(),
        // LangGraph's. Outside a message it may be the only place of a model's text.
        "RAW" if !claims.memo.is_in_message => {
            let content = event.at("event.data.chunk.content");
            let texts = content.items().map(|block| block.get("text")).chain([content]);
            texts.filter(|text| text.is_string()).for_each(|text| claims.tokens(text));
        }
        "MESSAGES_SNAPSHOT" => {
            objects(event.get("messages"))?.try_for_each(|(_, it)| read_message(claims, it))?
        }
        "RUN_FINISHED" => {
            claims.finish_as(match event.at("outcome.type").is("cancelled") {
                true => Finish { name: "cancelled", kind: FinishKind::Failed },
                false => Finish::UNSTATED,
            });
            // A request for approval spells the call's arguments.
            event.at("outcome.interrupts").items().for_each(|it| claims.quote(it.get("message")));
            claims.terminal();
        }
        "RUN_ERROR" => claims.error(),
        "STATE_DELTA" => read_patch(claims, delta),
        other => claims.unknown_fields(delta, &[], Field::OTHER.named((other, part)))?,
    }
    for name in ["snapshot", "value", "result", "metadata"] {
        claims.free_form(event.get(name), ChannelKind::Other);
    }
    if name == "CUSTOM" {
        claims.member(&event.get("name").text(), event.get("value"));
    }
    read_patch(claims, event.get("patch"));
    read_content(claims, event.get("content"));
    read_encrypted(claims, event);
    // The framework's own event spells the text again, and at a start it may be ahead of it.
    for raw in [event.get("rawEvent"), event.get("event")] {
        match delta.is_string() || name == "RAW" || name.ends_with("_START") {
            true => claims.loose_tokens(raw),
            false => claims.summary_tokens(raw),
        }
    }
    Ok(())
}

/// Reads one message of a snapshot.
fn read_message<'a>(claims: &mut Claims<'a>, message: Json<'a>) -> Result<()> {
    let (content, part) = (message.get("content"), key(message.get("id").text()));
    match &*message.get("role").text() {
        "assistant" => claims.piece(content, Field::ANSWER, part, Novelty::Snapshot)?,
        "reasoning" => claims.piece(content, Field::REASONING, part, Novelty::Snapshot)?,
        "user" => {
            let texts = content.items().map(|part| part.get("text")).chain([content]);
            texts.filter(|text| text.is_string()).for_each(|text| claims.users_own(text));
            read_content(claims, content);
        }
        _ => read_content(claims, content),
    }
    read_encrypted(claims, message);
    for (_, call) in objects(message.get("toolCalls"))? {
        read_encrypted(claims, call);
        claims.about_call(key(call.get("id").text()), call);
        claims.free_form(call.at("function.name"), ChannelKind::Tool);
        claims.piece(call.at("function.arguments"), Field::ARGUMENTS, (), Novelty::Snapshot)?;
    }
    Ok(())
}

/// A JSON Patch, in which a value's key is the last name in its path.
fn read_patch<'a>(claims: &mut Claims<'a>, patch: Json<'a>) {
    if !patch.is_array() || !patch.items().all(Json::is_object) {
        return claims.free_form(patch, ChannelKind::Other);
    }
    for operation in patch.items() {
        operation.members().for_each(|(_, value)| claims.free_form(value, ChannelKind::Other));
        let path = operation.get("path").text();
        let name = path.rsplit('/').find(|name| name.contains(char::is_alphabetic));
        claims.member(name.unwrap_or("value"), operation.get("value"));
    }
}

/// Pydantic AI puts plain JSON here, with a provider's own members beside its signature.
fn read_encrypted(claims: &mut Claims, holder: Json) {
    let value = holder.get("encryptedValue");
    let text = value.text();
    let Ok(document) = Document::parse(&text) else { return };
    let members = || document.root().subtree().flat_map(Json::members);
    let is_label = |(key, value): (Json, Json)| match &*key.text() {
        "pydantic_ai" | "provider_details" => value.is_object(),
        "provider_name" | "canonical_system" => value.is_string(),
        key => value.is_string() && Format::is_any_id(key),
    };
    if !members().all(is_label) {
        claims.free_form(value, ChannelKind::Reasoning);
    }
    if members().any(|(key, _)| key.is("raw_content") || key.is("logprobs")) {
        claims.quote(value);
    }
}

/// The content of a result, an activity or a user's message.
fn read_content(claims: &mut Claims, content: Json) {
    if content.is_object() {
        claims.free_form(content, ChannelKind::Other);
    }
    for part in content.items() {
        let is_inline = part.at("source.type").is("data");
        claims.non_text(if is_inline { part.at("source.value") } else { part.get("data") });
    }
}
