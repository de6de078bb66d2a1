//! Ollama's `/api/chat` and `/api/generate`.

use crate::json::Json;
use crate::reason::Result;
use crate::release::{Finish, FinishKind};
use crate::wire::claims::{Claims, Field, object, objects, recognised};
use crate::wire::format::{Format, Splitting, has_any};
use crate::wire::framing::Framing;
use crate::wire::request::{Expected, Route};

pub(super) const FORMAT: Format = Format {
    name: "ollama",
    routes: &[("POST **/api/chat", Route::Inspect), ("POST **/api/generate", Route::Inspect)],
    passes: &[
        "POST **/api/embed",
        "POST **/api/show",
        "GET **/api/tags",
        "GET **/api/ps",
        "GET **/api/version",
    ],
    expects: |request| Expected::stream_if(request.stream.unwrap_or(true)),
    framing: Framing::Lines,
    read,
    has_content: |line| {
        has_any(line, &["done", "thinking", "response"]) || line.get("message").is_object()
    },
    ids: &["id", "model", "remote_model"],
    error: r#"{"error":"$message",$details}"#,
    // A blank line crashes the SDK, but the next line may start with spaces.
    keep_alive: " ",
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &["message.content", "message.thinking", "response", "thinking"],
    repeated: &["model", "remote_model", "remote_host", "created_at", "message.role"],
    blanks: &[("done", "false"), ("message.content", r#""""#), ("response", r#""""#)],
    ..Splitting::NEVER
};

const FINISHES: &[(FinishKind, &str)] =
    &[(FinishKind::Normal, "stop load unload"), (FinishKind::Truncated, "length")];

fn read<'a>(claims: &mut Claims<'a>, line: Json<'a>) -> Result<()> {
    recognised(matches!(line.get("done").raw(), "true" | "false"))?;
    let message = object(line.get("message"))?;
    claims.padding(line.get("created_at"));
    claims.text(line.get("thinking"), Field::REASONING)?;
    claims.text(line.get("response"), Field::ANSWER)?;
    claims.text(message.get("thinking"), Field::REASONING)?;
    claims.text(message.get("content"), Field::ANSWER)?;
    claims.non_text(line.get("image"));
    claims.non_text(message.get("images"));
    for (_, call) in objects(message.get("tool_calls"))? {
        claims.call((), call);
        claims.call_name(call.at("function.name"));
        claims.text(call.at("function.arguments"), Field::ARGUMENTS)?;
        claims.end_unnumbered_call();
    }
    claims.unknown_fields(message, &["role", "tool_calls"], Field::OTHER)?;
    claims.tokens(line.get("logprobs"));
    claims.summary_tokens(line.get("context"));
    if line.get("done").is_truthy() {
        claims.finish(line.get("done_reason"), FINISHES);
        // So Ollama ends a stream whose runner has gone, which no option takes for completion.
        if !claims.is_body && !line.get("done_reason").is_truthy() {
            claims.finish_as(Finish::UNKNOWN);
        }
        claims.terminal();
    } else if claims.is_body {
        claims.finish_as(Finish::UNKNOWN);
    }
    Ok(())
}
