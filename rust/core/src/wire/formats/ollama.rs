//! Ollama's `/api/chat` and `/api/generate`.

use crate::json::Json;
use crate::reason::Result;
use crate::release::FinishKind;
use crate::wire::claims::{Claims, Field, object, objects, recognised};
use crate::wire::format::Format;
use crate::wire::framing::Framing;

pub(super) const FORMAT: Format = Format {
    name: "ollama",
    framing: Framing::Lines,
    read,
    ids: &["id", "model", "remote_model"],
    traits: &[],
    error_name: "",
    error: r#"{"error":"$message",$details}"#,
    // A blank line crashes the SDK, but the next line may start with spaces.
    keep_alive: " ",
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
        claims.terminal();
    }
    Ok(())
}
