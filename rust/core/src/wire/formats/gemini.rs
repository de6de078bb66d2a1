//! Gemini's `generateContent` and `streamGenerateContent`.

use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, index, object, objects, recognised};
use crate::wire::format::{Format, Trait};
use crate::wire::framing::Framing;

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

pub(super) const FINISHES: &[(FinishKind, &str)] = &[
    (FinishKind::Normal, "STOP"),
    (FinishKind::Truncated, "MAX_TOKENS CONTINUATION"),
    (
        FinishKind::Refused,
        "SAFETY BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR ESCALATION RECITATION LANGUAGE",
    ),
    (
        FinishKind::Refused,
        "IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION PUP_LIMITED_DISABLED",
    ),
    (
        FinishKind::Failed,
        "MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS MALFORMED_RESPONSE",
    ),
    (FinishKind::Failed, "MISSING_THOUGHT_SIGNATURE NO_IMAGE OTHER IMAGE_OTHER"),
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

fn read<'a>(claims: &mut Claims<'a>, response: Json<'a>) -> Result<()> {
    let has = |key| response.get(key).exists();
    let has_content = ["candidates", "promptFeedback", "usageMetadata"].into_iter().any(has);
    recognised(has_content || claims.has_started && has("responseId"))?;
    for count in response.get("usageMetadata").subtree().filter(|node| node.is_number()) {
        claims.padding(count);
    }
    if response.at("promptFeedback.blockReason").is_truthy() {
        claims.finish_as(Finish { name: "blockReason", kind: FinishKind::Refused });
    }
    for (position, candidate) in objects(response.get("candidates"))? {
        claims.choice(index(candidate.get("index"), position)?);
        for (_, part) in objects(object(candidate.get("content"))?.get("parts"))? {
            read_part(claims, part)?;
        }
        for support in candidate.at("groundingMetadata.groundingSupports").items() {
            claims.quote(support.at("segment.text"));
        }
        // These repeat the search queries as HTML, in links and in base64.
        for name in ["renderedContent", "sdkBlob"] {
            claims.quote(candidate.at("groundingMetadata.searchEntryPoint").get(name));
        }
        claims.quote(candidate.get("finishMessage"));
        claims.tokens(candidate.get("logprobsResult"));
        claims.finish(candidate.get("finishReason"), FINISHES);
    }
    Ok(())
}

fn read_part<'a>(claims: &mut Claims<'a>, part: Json<'a>) -> Result<()> {
    let field = if part.get("thought").is_truthy() { Field::REASONING } else { Field::ANSWER };
    claims.text(part.get("text"), field)?;
    let transcript = part.get("audioTranscription");
    let spoken = if transcript.is_object() { transcript.get("text") } else { transcript };
    claims.text(spoken, Field::TRANSCRIPT)?;
    claims.non_text(part.get("inlineData"));
    claims.quote(part.at("toolResponse.response.search_suggestions"));
    claims.free_form(part.at("toolResponse.response"), ChannelKind::Other);
    claims.free_form(part.at("functionResponse.response"), ChannelKind::Other);
    for name in ["functionCall", "toolCall", "executableCode"] {
        let call = object(part.get(name))?;
        if !call.exists() {
            continue;
        }
        claims.call(name, part);
        claims.call_name(call.get("name"));
        claims.text(call.get("args"), Field::ARGUMENTS)?;
        claims.text(call.get("code"), Field::TOOL_TEXT)?;
        for (_, argument) in objects(call.get("partialArgs"))? {
            claims.argument(argument, ["jsonPath", "stringValue", "numberValue"])?;
        }
        if !call.get("willContinue").is_truthy() {
            claims.end_unnumbered_call();
        }
    }
    claims.unknown_fields(part, WHOLE_IN_PART, Field::OTHER)
}
