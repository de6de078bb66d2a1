//! Amazon Bedrock's InvokeModel and its stream, whose chunks wrap each model's own events: Anthropic's
//! for Claude, and Converse's for Nova.

use data_encoding::BASE64;

use super::{anthropic, bedrock};
use crate::json::{self, Changes, Document, Json};
use crate::reason::{Reason, Result};
use crate::release::{Finish, FinishKind};
use crate::wire::claims::{Claims, index, recognised};
use crate::wire::format::{Format, Splitting, Trait, Wrapping, has_any};
use crate::wire::framing::Framing;
use crate::wire::request::Route;

pub(super) const FORMAT: Format = Format {
    name: "bedrock-invoke",
    routes: &[
        ("POST **/model/**amazon.titan-embed*/invoke", Route::Pass),
        ("POST **/model/**amazon.nova-*-embeddings*/invoke", Route::Pass),
        ("POST **/model/**cohere.embed*/invoke", Route::Pass),
        ("POST **/model/**amazon.nova-canvas*/invoke", Route::Refuse("")),
        ("POST **/model/**anthropic.*/invoke", Route::Inspect),
        ("POST **/model/**anthropic.*/invoke-with-response-stream", Route::Inspect),
        ("POST **/model/**amazon.nova*/invoke", Route::Inspect),
        ("POST **/model/**amazon.nova*/invoke-with-response-stream", Route::Inspect),
        ("POST **/model/arn:*/{vendor}.{model}/invoke*", OTHER_FAMILY),
        ("POST **/model/{vendor}.{model}/invoke*", OTHER_FAMILY),
        // A profile or a provisioned model does not name its family. Its events will show it.
        ("POST **/model/**/invoke", Route::Inspect),
        ("POST **/model/**/invoke-with-response-stream", Route::Inspect),
    ],
    expects: bedrock::FORMAT.expects,
    framing: Framing::EventStream,
    wrapping: Some(Wrapping { name: "chunk", unwrap, rewrap }),
    read,
    has_content: |event| {
        anthropic::has_content(event) || has_any(event, &["output"]) || is_nova(event)
    },
    ids: &IDS,
    keys: "messageStart contentBlockStart contentBlockDelta contentBlockStop messageStop",
    traits: &[Trait::EndsWithInput],
    keep_alive: "",
    splitting: SPLITTING,
    ..Format::USUAL
};

const SPLITTING: Splitting = Splitting {
    texts: &[
        "delta.text",
        "delta.thinking",
        "contentBlockDelta.delta.text",
        "contentBlockDelta.delta.reasoningContent.text",
    ],
    repeated: &["type", "index", "delta.type", "contentBlockDelta.contentBlockIndex"],
    ..Splitting::NEVER
};

const OTHER_FAMILY: Route = Route::Refuse(
    "holdback reads only Claude and Nova on InvokeModel, so it refuses {vendor}.{model}. \
    Converse works for any model.",
);

const IDS: [&str; anthropic::IDS.len() + bedrock::IDS.len()] = {
    let mut ids = [""; _];
    let (first, second) = ids.split_at_mut(anthropic::IDS.len());
    first.copy_from_slice(anthropic::IDS);
    second.copy_from_slice(bedrock::IDS);
    ids
};

const NOVA_EVENTS: &[&str] = &[
    "messageStart",
    "contentBlockStart",
    "contentBlockDelta",
    "contentBlockStop",
    "messageStop",
    "metadata",
];

fn unwrap(outer: &str) -> Result<String> {
    let document = Document::parse(outer)?;
    // Nothing but padding may stand beside the event, since nothing else is inspected.
    let is_plain =
        |(key, value): (Json, Json)| value.is_string() && (key.is("bytes") || key.is("p"));
    recognised(document.root().members().all(is_plain) && !document.repeats_keys()?)?;
    let bytes = BASE64.decode(document.root().get("bytes").text().as_bytes());
    bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok()).ok_or(Reason::InvalidEvent)
}

fn rewrap(outer: &str, inner: &str) -> Result<String> {
    let (document, bytes) =
        (Document::parse(outer)?, json::quote(&BASE64.encode(inner.as_bytes())));
    Ok(document.spliced(&Changes::from([(document.root().get("bytes").id, Some(bytes))])))
}

fn is_nova(event: Json) -> bool {
    has_any(event, NOVA_EVENTS)
}

fn read<'a>(claims: &mut Claims<'a>, event: Json<'a>) -> Result<()> {
    recognised(claims.is_body || claims.name == "chunk")?;
    if event.get("type").exists() {
        claims.memo.needs_terminal = !claims.is_body;
        anthropic::read(claims, event)?;
    } else if claims.is_body {
        bedrock::read(claims, "", [event; 2], |block| block)?;
    } else {
        read_nova(claims, event)?;
    }
    bedrock::read_trace(claims, event.get("amazon-bedrock-trace"));
    let is_last = claims.is_body || event.get("amazon-bedrock-invocationMetrics").exists();
    if is_last && event.get("amazon-bedrock-guardrailAction").is("INTERVENED") {
        claims.finish_as(Finish { name: "guardrail_intervened", kind: FinishKind::Refused });
    }
    Ok(())
}

fn read_nova<'a>(claims: &mut Claims<'a>, event: Json<'a>) -> Result<()> {
    recognised(is_nova(event))?;
    for (name, inner) in event.members().filter(|(name, _)| !name.text().starts_with("amazon-")) {
        // Each token may be a block of its own, so text is one part, as long as blocks come in order.
        if inner.at("delta.text").is_truthy() || inner.at("delta.reasoningContent").is_truthy() {
            let block = index(inner.get("contentBlockIndex"), 0)?.into();
            recognised(std::mem::replace(&mut claims.memo.part, block) <= block)?;
        }
        bedrock::read(claims, &name.text(), [event, inner], |_| 0)?;
    }
    Ok(())
}
