//! The Model Context Protocol over Streamable HTTP: JSON-RPC messages, as events or as one body.

use crate::json::{Document, Json};
use crate::reason::Result;
use crate::release::Finish;
use crate::rule::ChannelKind;
use crate::wire::claims::{Claims, Field, Novelty, object, recognised};
use crate::wire::format::{Format, Trait, has_any};
use crate::wire::request::{Expected, NO_REQUEST, Request, Route, request_id};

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
    prompt_ids: &["params.cursor", "jsonrpc"],
    keys: "_meta capabilities contents isError jsonrpc level logger messages method params progress \
        prompts protocolVersion resource resources resultType serverInfo task tasks total",
    traits: &[Trait::MessagesStandAlone, Trait::OwnErrorsOnly],
    error_name: "message",
    error: r#"{"jsonrpc":"2.0","id":$id,"error":{"code":-32603,"message":"$message","data":{$details}}}"#,
    ..Format::USUAL
};

const NESTED: &str =
    "content contents messages prompts resource resources resourceTemplates result tools";

fn expects(request: &Request) -> Expected {
    let has = |key| request.body.get(key).exists();
    let id = request_id(request.body.get("id"));
    match request.method {
        "GET" => Expected::Either(Some(NO_REQUEST.into())),
        "POST" if has("method") && has("id") => Expected::Either(id),
        "POST" if !has("jsonrpc") => Expected::Either(None),
        // A notification, or the client's answer to the server.
        "POST" => Expected::Nothing(id),
        _ => Expected::Nothing(None),
    }
}

fn read<'a>(claims: &mut Claims<'a>, message: Json<'a>) -> Result<()> {
    let (params, result) = (message.get("params"), object(message.get("result"))?);
    let is_response = has_any(message, &["result", "error"]);
    recognised(message.get("jsonrpc").is("2.0") && is_response != has_any(message, &["method"]))?;
    claims.free_form(message.at("error.data"), ChannelKind::Other);
    // A log's line.
    claims.free_form(params.get("data"), ChannelKind::Other);
    read_data(claims, if is_response { result } else { params });
    if !is_response {
        // A notification, or a request to the client. The server may wait for it, so it is no text
        // that waits for the response.
        return Ok(());
    }
    claims.request_id(message.get("id"));
    // A task that has finished holds its tool's result.
    for result in [result, result.get("result")] {
        read_text(claims, result)?;
    }
    claims.close_texts();
    match result.get("isError").is_truthy() || !result.exists() {
        true => claims.error(),
        false => claims.finish_as(Finish::UNSTATED),
    }
    claims.terminal();
    Ok(())
}

/// Media, and values of the server's own design, however deep the protocol nests their holders.
fn read_data(claims: &mut Claims, holder: Json) {
    let meta = holder.get("_meta");
    match meta.get("progressToken").exists() {
        // After its key it could be taken for a secret.
        true => meta
            .members()
            .filter(|(key, _)| !key.is("progressToken"))
            .for_each(|(_, value)| claims.free_form(value, ChannelKind::Other)),
        false => claims.free_form(meta, ChannelKind::Other),
    }
    claims.free_form(holder.get("structuredContent"), ChannelKind::Text);
    claims.free_form(holder.get("input"), ChannelKind::Other);
    if ["image", "audio"].iter().any(|kind| holder.get("type").is(kind)) {
        claims.non_text(holder.get("data"));
    }
    claims.non_text(holder.get("blob"));
    let nested = NESTED.split(' ').map(|key| holder.get(key));
    let requests = holder.get("inputRequests").members().map(|(_, it)| it.get("params"));
    nested.chain(requests).flat_map(blocks).for_each(|it| read_data(claims, it));
}

fn read_text<'a>(claims: &mut Claims<'a>, result: Json<'a>) -> Result<()> {
    let in_prompt = result.get("messages").items().flat_map(|it| blocks(it.get("content")));
    let all = blocks(result.get("content")).chain(result.get("contents").items()).chain(in_prompt);
    let texts = all.flat_map(|block| [block.get("text"), block.at("resource.text")]);
    // Servers write a list as one block for each item, and joined items would spell false values.
    let is_list = !result.get("content").exists()
        || result.get("structuredContent").members().any(|(_, value)| value.is_array());
    let is_item = |text: Json| Document::parse(&text.text()).is_ok();
    let mut last = None;
    for text in texts.filter(|text| text.exists()) {
        match last.replace(text) {
            Some(last) if is_list || is_item(last) && is_item(text) => claims.divide(),
            Some(last) => claims.divide_at_findings([last, text]),
            None => claims.divide(),
        }
        claims.piece(text, Field::RESULT, text.id, Novelty::New)?;
    }
    claims.divide();
    // It repeats the text as data, so it must meet the same rules and scanners.
    match result.get("structuredContent") {
        data if data.is_object() || data.is_array() => {
            claims.text(data, Field::STRUCTURED_RESULT.named(data.id))
        }
        data if data.is_string() => claims.piece(data, Field::RESULT, data.id, Novelty::New),
        _ => Ok(()),
    }
}

/// Content is one block, or a list of them.
fn blocks(content: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    content.items().chain([content]).filter(|block| block.is_object())
}
