//! Gemini's `generateContent` and `streamGenerateContent`.

use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, index, object, objects, recognised};
use crate::wire::failure::Failure;
use crate::wire::format::{BLANK_LINE, Format, Splitting, Trait, has_any};
use crate::wire::request::{Expected, Route};

pub(super) const FORMAT: Format = Format {
    name: "gemini",
    routes: &[
        ("POST **:generateContent", Route::Inspect),
        ("POST **:streamGenerateContent", Route::Inspect),
        // Generated results, which would pass for a model's name.
        ("GET **/models/**/operations", Route::Refuse("")),
        ("GET **/models/**/operations/**", Route::Refuse("")),
    ],
    passes: &[
        "POST **/models/*:countTokens",
        "POST **/tunedModels/*:countTokens",
        "POST **/endpoints/*:countTokens",
        "POST **/models/*:computeTokens",
        "POST **/models/*:embedContent",
        "POST **/models/*:batchEmbedContents",
        "POST **/publishers/google/models/*embedding*:predict",
    ],
    expects: |request| Expected::stream_if(request.path.ends_with("streamgeneratecontent")),
    read,
    has_content: |response| has_any(response, &["candidates"]),
    ids: &[
        "id",
        "responseId",
        "modelVersion",
        "createTime",
        "thoughtSignature",
        "continuationToken",
        "googleMapsWidgetContextToken",
        "placeId",
        "encodedPolyline",
        "mediaId",
    ],
    prompt_ids: &["mimeType", "google_maps_widget_context_token"],
    keys: "maps route",
    traits: &[
        Trait::EndsWithInput,
        Trait::FinishesRepeatedly,
        Trait::StreamsAsArray,
        Trait::RepeatsErrorsBare,
    ],
    error: ERROR,
    around_error,
    // The Python and Go SDKs raise on a comment, and Go's on a single line feed.
    keep_alive: BLANK_LINE,
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &["candidates.content.parts.text"],
    repeated: &[
        "responseId",
        "modelVersion",
        "createTime",
        "candidates.index",
        "candidates.content.role",
        "candidates.content.parts.thought",
    ],
    checkpoint: Some("candidates.continuationToken"),
    ..Splitting::NEVER
};

/// The Python SDK raises only if `error` is the first key.
const ERROR: &str = r#"{"error":{"code":403,"status":"PERMISSION_DENIED",$details}}"#;

/// Without a finish reason the Python SDK resumes from a checkpoint, whatever the error. Those for
/// JavaScript and Go skip an error event, and raise on bare JSON that no blank line follows.
fn around_error(failure: &Failure) -> [String; 2] {
    let finish = "data: {\"candidates\":[{\"finishReason\":\"OTHER\",\"index\":0}]}\n\n";
    [if failure.is_resumable { finish.into() } else { String::new() }, failure.fill(ERROR) + "\n"]
}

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

/// The reasons as numbers, from 1. After 5, Vertex and the Gemini API number them differently, but
/// none is a success or a length limit.
const NUMBERED: [&str; 5] = ["STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER"];
const NUMBERED_FILTERS: [usize; 6] = [6, 7, 8, 11, 14, 17];
const NUMBERED_FAILURES: [usize; 6] = [9, 10, 12, 13, 15, 16];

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
        read_ending(claims, candidate);
    }
    Ok(())
}

fn read_ending(claims: &mut Claims, candidate: Json) {
    let (reason, token) = (candidate.get("finishReason"), candidate.get("continuationToken"));
    let name = match reason.raw().parse::<usize>() {
        Ok(0) => "".into(),
        Ok(number @ 1..=5) => NUMBERED[number - 1].into(),
        Ok(number) if NUMBERED_FILTERS.contains(&number) => "SAFETY".into(),
        Ok(number) if NUMBERED_FAILURES.contains(&number) => "OTHER".into(),
        _ if claims.is_body && token.is_truthy() && !reason.is_truthy() => "CONTINUATION".into(),
        _ if reason.is_truthy() && !reason.is_string() => "unknown".into(),
        _ => reason.text(),
    };
    if name.is_empty() {
        return claims.checkpoint(token);
    }
    let finish = Finish::among(FINISHES, &name).unwrap_or(Finish::UNKNOWN);
    let last_part = candidate.at("content.parts").items().last();
    let runs_code =
        last_part.is_some_and(|it| has_any(it, &["executableCode", "codeExecutionResult"]));
    match name == "STOP" && runs_code && !claims.is_body {
        true => claims.pause(finish), // it may only end a round
        false => claims.finish_as(finish),
    }
    if name == "CONTINUATION" || token.is_truthy() {
        claims.resumable(token);
    }
}

fn read_part<'a>(claims: &mut Claims<'a>, part: Json<'a>) -> Result<()> {
    let field = if part.get("thought").is_truthy() { Field::REASONING } else { Field::ANSWER };
    claims.text(part.get("text"), field)?;
    let transcript = part.get("audioTranscription");
    let spoken = if transcript.is_object() { transcript.get("text") } else { transcript };
    claims.text(spoken, Field::TRANSCRIPT)?;
    claims.loose_tokens(transcript.get("words"));
    claims.non_text(part.get("inlineData"));
    for returned in part.at("functionResponse.parts").items() {
        claims.non_text(returned.get("inlineData"));
    }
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
