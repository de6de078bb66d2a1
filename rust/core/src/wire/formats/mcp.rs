//! The Model Context Protocol over Streamable HTTP: JSON-RPC messages, as events or as one body.

use crate::json::Json;
use crate::reason::Result;
use crate::release::Finish;
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, object, recognised};
use crate::wire::format::{Format, Trait, has_any};
use crate::wire::request::{Expected, Request, Route, request_id};

pub(super) const FORMAT: Format = Format {
    name: "mcp",
    routes: &[("GET /.well-known/oauth-*/**", Route::Pass), ("**/mcp", Route::Inspect)],
    passes: &["GET /.well-known/oauth-*"],
    expects,
    read,
    has_content: |message| has_any(message, &["jsonrpc"]),
    ids: &[
        "id",
        "requestId",
        "progressToken",
        "nextCursor",
        "requestState",
        "taskId",
        "elicitationId",
    ],
    prompt_ids: &["cursor", "jsonrpc"],
    keys: "_meta capabilities contents isError jsonrpc level logger messages method params progress \
        prompts protocolVersion resource resources resultType serverInfo task tasks total",
    traits: &[Trait::MessagesStandAlone, Trait::OwnErrorsOnly],
    error_name: "message",
    error: r#"{"jsonrpc":"2.0","id":$id,"error":{"code":-32603,"message":"$message","data":{$details}}}"#,
    ..Format::USUAL
};

fn expects(request: &Request) -> Expected {
    let has = |key| request.body.get(key).exists();
    match request.method {
        "GET" => Expected::Either(None),
        "POST" if has("method") && has("id") => {
            Expected::Either(request_id(request.body.get("id")))
        }
        "POST" if !has("jsonrpc") => Expected::Either(None),
        // A notification, the client's answer to the server, or the end of a session.
        _ => Expected::Nothing,
    }
}

fn read<'a>(claims: &mut Claims<'a>, message: Json<'a>) -> Result<()> {
    let (params, result) = (message.get("params"), object(message.get("result"))?);
    let is_response = has_any(message, &["result", "error"]);
    recognised(message.get("jsonrpc").is("2.0") && is_response != has_any(message, &["method"]))?;
    claims.free_form(message.at("error.data"), ChannelKind::Other);
    if !is_response {
        // A notification, or a request to the client. The server may wait for it, so it is no text
        // that waits for the response.
        claims.free_form(params.get("data"), ChannelKind::Other);
        let blocks = params.get("messages").items().flat_map(|it| blocks(it.get("content")));
        blocks.for_each(|block| claims.non_text(block.get("data")));
        return Ok(());
    }
    claims.request_id(message.get("id"));
    let in_prompt = result.get("messages").items().flat_map(|it| blocks(it.get("content")));
    for block in
        blocks(result.get("content")).chain(result.get("contents").items()).chain(in_prompt)
    {
        for holder in [block, block.get("resource")] {
            claims.piece(holder.get("text"), Field::RESULT, holder.id, Novelty::New)?;
            claims.non_text(holder.get("data"));
            claims.non_text(holder.get("blob"));
        }
    }
    // It repeats the text as data, so it must meet the same rules and scanners.
    match result.get("structuredContent") {
        data if data.is_object() || data.is_array() => {
            claims.text(data, Field::STRUCTURED_RESULT)?
        }
        data if data.is_string() => claims.piece(data, Field::RESULT, data.id, Novelty::New)?,
        data => claims.free_form(data, ChannelKind::Text),
    }
    claims.close_texts();
    match result.get("isError").is_truthy() || !result.exists() {
        true => claims.error(),
        false => claims.finish_as(Finish::UNSTATED),
    }
    claims.terminal();
    Ok(())
}

/// Content is one block, or a list of them.
fn blocks(content: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    content.items().chain([content]).filter(|block| block.is_object())
}
