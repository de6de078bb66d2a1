//! Ollama's `/api/chat` and `/api/generate`.

use super::Format;
use crate::json::Json;
use crate::reason::Result;
use crate::release::Outcome;
use crate::wire::framing::Framing;
use crate::wire::reading::{Field, Reading, object, objects, recognised};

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

const FINISHES: &[(Outcome, &str)] =
    &[(Outcome::Normal, "stop load unload"), (Outcome::Truncated, "length")];

fn read<'a>(reading: &mut Reading<'a>, line: Json<'a>) -> Result<()> {
    recognised(matches!(line.get("done").raw(), "true" | "false"))?;
    let message = object(line.get("message"))?;
    reading.padding(line.get("created_at"));
    reading.text(line.get("thinking"), Field::REASONING)?;
    reading.text(line.get("response"), Field::ANSWER)?;
    reading.text(message.get("thinking"), Field::REASONING)?;
    reading.text(message.get("content"), Field::ANSWER)?;
    reading.non_text(line.get("image"));
    reading.non_text(message.get("images"));
    for (_, call) in objects(message.get("tool_calls"))? {
        reading.call((), call);
        reading.call_name(call.at("function.name"));
        reading.text(call.at("function.arguments"), Field::ARGUMENTS)?;
        reading.end_unnumbered_call();
    }
    reading.unknown_fields(message, &["role", "tool_calls"], Field::OTHER)?;
    reading.tokens(line.get("logprobs"));
    reading.summary_tokens(line.get("context"));
    if line.get("done").is_truthy() {
        reading.finish(line.get("done_reason"), FINISHES);
        reading.terminal();
    }
    Ok(())
}
