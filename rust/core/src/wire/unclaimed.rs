//! Every string of an event that its format did not claim, inspected whole.

use std::borrow::Cow;

use regex_automata::util::lazy::Lazy;
use rustc_hash::FxHashSet;

use super::claims::Mark;
use super::format::Format;
use super::framing::{Envelope, Framing, Payload};
use crate::json::{self, Changes, Json};
use crate::reason::{Reason, Result, require};
use crate::release::{Response, Whole};
use crate::rule::ChannelKind;

/// The keys of the providers' schemas. Any other key may be text, and is inspected.
static KNOWN_KEYS: Lazy<FxHashSet<&str>> =
    Lazy::new(|| include_str!("known_keys.txt").split_ascii_whitespace().collect());

/// Each format's name, with each key that only it knows.
static OWN_KEYS: Lazy<FxHashSet<(&str, &str)>> = Lazy::new(|| {
    let keys = |format: &'static Format| {
        let keys = format.keys.split_ascii_whitespace().chain(format.ids.iter().copied());
        keys.map(|key| (format.name, key))
    };
    Format::all().flat_map(keys).collect()
});

/// Keys whose strings are exempt if they look like the name of a constant, in one letter case.
const ENUMS: &[&str] = &[
    "type",
    "event_type",
    "object",
    "role",
    "status",
    "finish_reason",
    "native_finish_reason",
    "finishReason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "reason",
    "service_tier",
    "channel",
    "phase",
    "severity",
    "modality",
    "kind",
    "language",
    "toolType",
    "effort",
    "verbosity",
    "truncation",
    "tool_choice",
];

/// Below these keys, names such as `id` and `type` mean whatever their writer likes.
const UNTRUSTED: &[&str] =
    &["error", "detail", "metadata", "parameters", "input_schema", "schema", "output_schema"];

/// The members of an event that hold an answer or an error, where others may echo the request.
const ANSWERS: &[&str] = &[
    "choices",
    "candidates",
    "content",
    "content_block",
    "delta",
    "message",
    "output",
    "item",
    "part",
    "annotation",
    "error",
    "errorText",
];
/// Those that hold a whole response, with such members of its own.
const RESPONSES: &[&str] = &["response", "interaction"];

pub(super) fn is_known_key(key: &str) -> bool {
    KNOWN_KEYS.contains(key)
}

pub(super) fn is_constant(text: &str) -> bool {
    text.len() <= 64
        && text.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'.'))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Under known keys only, where ids and enums are exempt.
    Schema,
    Unknown,
}

/// Whether a value may repeat the request, which rules on documents then leave alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Echo {
    /// It is an event or a response, of which each member is judged by its key.
    ByKey,
    Maybe,
    No,
}

impl Echo {
    fn of_member(self, key: &str, value: Json) -> Self {
        match self {
            Self::ByKey if ANSWERS.contains(&key) => Self::No,
            Self::ByKey if RESPONSES.contains(&key) && value.is_object() => Self::ByKey,
            Self::ByKey => Self::Maybe,
            own => own,
        }
    }
}

fn is_of_request(message: Json) -> bool {
    let role = message.get("role");
    role.exists() && ["user", "system", "developer"].iter().any(|name| role.is(name))
}

pub(super) struct Unclaimed<'a> {
    pub response: &'a mut Response,
    pub marks: &'a [Mark],
    pub format: &'a Format,
    pub changes: &'a mut Changes,
}

impl Unclaimed<'_> {
    pub fn inspect(&mut self, node: Json, place: Place, echo: Echo) -> Result<()> {
        match self.marks[node.id as usize] {
            Mark::Skipped => return Ok(()),
            Mark::FreeForm(kind) => {
                return inspect_data(node, self.response.whole(kind), self.changes);
            }
            Mark::Unclaimed if node.is_string() => return self.inspect_string(node, echo),
            Mark::Quote => return self.inspect_string(node, Echo::No),
            Mark::Unclaimed => {}
        }
        node.items().try_for_each(|item| {
            let is_echo = echo == Echo::No && is_of_request(item);
            self.inspect(item, place, if is_echo { Echo::Maybe } else { echo })
        })?;
        for (key, value) in node.members() {
            let name = key.text();
            let is_known = is_known_key(&name) || OWN_KEYS.contains(&(self.format.name, &name));
            if !is_known {
                self.inspect_string(key, echo)?;
            }
            let echo = echo.of_member(&name, value);
            match place {
                Place::Schema if !is_known || UNTRUSTED.contains(&&*name) => {
                    self.inspect(value, Place::Unknown, echo)?
                }
                Place::Schema if self.is_exempt(&name, value) => {}
                _ => self.inspect(value, place, echo)?,
            }
        }
        Ok(())
    }

    fn is_exempt(&self, key: &str, value: Json) -> bool {
        let has_one_case =
            |text: &str| !text.contains(char::is_lowercase) || !text.contains(char::is_uppercase);
        let is_enum =
            || ENUMS.contains(&key) && is_constant(&value.text()) && has_one_case(&value.text());
        value.is_string()
            && self.marks[value.id as usize] == Mark::Unclaimed
            && (self.format.ids.contains(&key) || is_enum())
    }

    fn inspect_string(&mut self, string: Json, echo: Echo) -> Result<()> {
        let whole = self.response.whole(ChannelKind::Other);
        let redacted = whole.no_echo(echo == Echo::No).string(&string.text())?;
        self.changes.extend(redacted.map(|redacted| (string.id, Some(json::quote(&redacted)))));
        Ok(())
    }
}

/// Inspects a value of somebody's own design, in which any key or number may be text.
pub(super) fn inspect_data(data: Json, mut whole: Whole, changes: &mut Changes) -> Result<()> {
    if data.is_string() {
        let redacted = whole.string(&data.text())?;
        changes.extend(redacted.map(|redacted| (data.id, Some(json::quote(&redacted)))));
        return Ok(());
    }
    changes.extend(whole.json(data)?.into_iter().map(|(leaf, json)| (leaf.id, Some(json))));
    Ok(())
}

/// Returns the frame with its comments and fields redacted. Binary headers cannot be.
pub(super) fn inspect_labels<'a>(
    frame: &'a [u8],
    framing: Framing,
    envelope: &Envelope,
    response: &mut Response,
) -> Result<Cow<'a, [u8]>> {
    let mut inspect = |text: &str| response.whole(ChannelKind::Other).text(text);
    if framing == Framing::EventStream && !is_constant(envelope.name) {
        require(inspect(envelope.name)?.is_none(), Reason::Blocked)?;
    }
    let (mut edited, mut copied) = (Vec::new(), 0);
    for label in &envelope.labels {
        let text = String::from_utf8_lossy(&frame[label.clone()]);
        let names_json = text == envelope.name && matches!(envelope.payload, Payload::Json(_));
        if !(names_json && is_constant(&text))
            && let Some(redacted) = inspect(&text)?
        {
            // Redacting an unknown field could give its line a meaning.
            require(framing == Framing::Sse && !envelope.has_unknown_field, Reason::Blocked)?;
            edited.extend(&frame[copied..label.start]);
            edited.extend(redacted.replace(['\r', '\n'], " ").bytes());
            copied = label.end;
        }
    }
    Ok(if copied == 0 { frame.into() } else { [&edited, &frame[copied..]].concat().into() })
}
