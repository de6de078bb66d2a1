//! Gemini's `generateContent` and `streamGenerateContent`.

use super::{Format, Trait};
use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, Outcome};
use crate::rule::ChannelKind;
use crate::wire::framing::Framing;
use crate::wire::reading::{Field, Reading, index, object, objects, recognised};

pub(super) const FORMAT: Format = Format {
    name: "gemini",
    framing: Framing::Sse,
    read,
    ids: &[
        "id",
        "responseId",
        "modelVersion",
        "createTime",
        "thoughtSignature",
        "continuationToken",
    ],
    traits: &[Trait::EndsWithInput, Trait::FinishesRepeatedly, Trait::StreamsAsArray],
    error_name: "",
    // The SDK raises only if `error` is the first key.
    error: r#"{"error":{"code":403,"status":"PERMISSION_DENIED",$details}}"#,
    // The SDK raises on a comment.
    keep_alive: "\n",
};

pub(super) const FINISHES: &[(Outcome, &str)] = &[
    (Outcome::Normal, "STOP"),
    (Outcome::Truncated, "MAX_TOKENS CONTINUATION"),
    (
        Outcome::Refused,
        "SAFETY BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR ESCALATION RECITATION LANGUAGE",
    ),
    (
        Outcome::Refused,
        "IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION PUP_LIMITED_DISABLED",
    ),
    (
        Outcome::Failed,
        "MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS MALFORMED_RESPONSE",
    ),
    (Outcome::Failed, "MISSING_THOUGHT_SIGNATURE NO_IMAGE OTHER IMAGE_OTHER"),
];

/// Members of a part that arrive whole, or are claimed in part.
const WHOLE_IN_PART: &[&str] = &[
    "thoughtSignature",
    "functionCall",
    "functionResponse",
    "executableCode",
    "codeExecutionResult",
    "toolCall",
    "toolResponse",
    "fileData",
    "audioTranscription",
];

fn read<'a>(reading: &mut Reading<'a>, response: Json<'a>) -> Result<()> {
    recognised(
        ["candidates", "promptFeedback", "usageMetadata"]
            .iter()
            .any(|key| response.get(key).exists())
            || reading.has_started && response.get("responseId").exists(),
    )?;
    for count in response.get("usageMetadata").subtree().filter(|node| node.is_number()) {
        reading.padding(count);
    }
    if response.at("promptFeedback.blockReason").is_truthy() {
        reading.finish_as(Finish { name: "blockReason", outcome: Outcome::Refused });
    }
    for (position, candidate) in objects(response.get("candidates"))? {
        reading.choice(index(candidate.get("index"), position)?);
        for (_, part) in objects(object(candidate.get("content"))?.get("parts"))? {
            read_part(reading, part)?;
        }
        for support in candidate.at("groundingMetadata.groundingSupports").items() {
            reading.quote(support.at("segment.text"));
        }
        // These repeat the search queries as HTML, in links and in base64.
        for name in ["renderedContent", "sdkBlob"] {
            reading.quote(candidate.at("groundingMetadata.searchEntryPoint").get(name));
        }
        reading.quote(candidate.get("finishMessage"));
        reading.tokens(candidate.get("logprobsResult"));
        reading.finish(candidate.get("finishReason"), FINISHES);
    }
    Ok(())
}

fn read_part<'a>(reading: &mut Reading<'a>, part: Json<'a>) -> Result<()> {
    reading.text(
        part.get("text"),
        if part.get("thought").is_truthy() { Field::REASONING } else { Field::ANSWER },
    )?;
    let transcript = part.get("audioTranscription");
    reading.text(
        if transcript.is_object() { transcript.get("text") } else { transcript },
        Field::TRANSCRIPT,
    )?;
    reading.non_text(part.get("inlineData"));
    reading.quote(part.at("toolResponse.response.search_suggestions"));
    reading.free_form(part.at("toolResponse.response"), ChannelKind::Other);
    reading.free_form(part.at("functionResponse.response"), ChannelKind::Other);
    for name in ["functionCall", "toolCall", "executableCode"] {
        let call = object(part.get(name))?;
        if !call.exists() {
            continue;
        }
        reading.call(name, part);
        reading.call_name(call.get("name"));
        reading.text(call.get("args"), Field::ARGUMENTS)?;
        reading.text(call.get("code"), Field::TOOL_TEXT)?;
        for (_, argument) in objects(call.get("partialArgs"))? {
            reading.text(
                argument.get("stringValue"),
                Field::TOOL_TEXT.named(argument.get("jsonPath").text()),
            )?;
            reading.free_form(argument.get("jsonPath"), ChannelKind::Tool);
            reading.free_form(argument.get("numberValue"), ChannelKind::Tool);
        }
        if !call.get("willContinue").is_truthy() {
            reading.end_unnumbered_call();
        }
    }
    reading.unknown_fields(part, WHOLE_IN_PART, Field::OTHER)
}
