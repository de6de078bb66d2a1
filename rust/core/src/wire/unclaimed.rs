//! Every string of an event that its format did not claim, inspected whole.

use std::borrow::Cow;

use regex_automata::util::lazy::Lazy;
use rustc_hash::FxHashMap;

use super::claims::Mark;
use super::clean::{CleanTexts, Reading};
use super::format::Format;
use super::framing::{Envelope, Framing, Payload};
use crate::json::{self, Changes, Json};
use crate::reason::{Reason, Result, require};
use crate::release::{Response, Whole};
use crate::rule::ChannelKind;

/// A set of formats, by their places in `Format::all`.
pub(super) type Formats = u32;

/// What a key means.
#[derive(Clone, Copy, Default)]
struct Meaning {
    /// The formats whose schemas have it. In any other it may be text, and is inspected.
    known_to: Formats,
    id_in: Formats,
    is_enum: bool,
    is_untrusted: bool,
    holds_answer: bool,
    holds_response: bool,
}

static KEYS: Lazy<FxHashMap<&str, Meaning>> = Lazy::new(|| {
    let mut keys = FxHashMap::<&str, Meaning>::default();
    let mut note = |names: &[&'static str], set: &dyn Fn(&mut Meaning)| {
        names.iter().for_each(|name| set(keys.entry(name).or_default()));
    };
    let words = |list: &'static str| Vec::from_iter(list.split_ascii_whitespace());
    note(&words(include_str!("known_keys.txt")), &|it| it.known_to = Formats::MAX);
    for format in Format::all() {
        let own = only(format);
        note(&words(format.keys), &|it| it.known_to |= own);
        note(format.ids, &|it| (it.known_to, it.id_in) = (it.known_to | own, it.id_in | own));
    }
    note(ENUMS, &|it| it.is_enum = true);
    note(UNTRUSTED, &|it| it.is_untrusted = true);
    note(ANSWERS, &|it| it.holds_answer = true);
    note(RESPONSES, &|it| it.holds_response = true);
    keys
});

/// The set of this one format.
pub(super) fn only(format: &Format) -> Formats {
    Format::all().position(|it| it.name == format.name).map_or(0, |place| 1 << place)
}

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
    KEYS.get(key).is_some_and(|it| it.known_to == Formats::MAX)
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
    fn of_member(self, key: Meaning, value: Json) -> Self {
        match self {
            Self::ByKey if key.holds_answer => Self::No,
            Self::ByKey if key.holds_response && value.is_object() => Self::ByKey,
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
    pub format: Formats,
    pub clean: &'a mut CleanTexts,
    pub changes: &'a mut Changes,
}

impl Unclaimed<'_> {
    #[inline]
    pub fn inspect(&mut self, node: Json, place: Place, echo: Echo) -> Result<()> {
        match self.marks[node.id as usize] {
            Mark::FreeForm(kind) => inspect_data(node, self.response.whole(kind), self.changes),
            Mark::Quote => self.inspect_string(node, Echo::No),
            Mark::Unclaimed if node.is_string() => self.inspect_string(node, echo),
            Mark::Unclaimed if node.is_object() || node.is_array() => {
                self.inspect_within(node, place, echo)
            }
            Mark::Unclaimed | Mark::Skipped | Mark::Padding => Ok(()),
        }
    }

    fn inspect_within(&mut self, node: Json, place: Place, echo: Echo) -> Result<()> {
        node.items().try_for_each(|item| {
            let is_echo = echo == Echo::No && is_of_request(item);
            self.inspect(item, place, if is_echo { Echo::Maybe } else { echo })
        })?;
        let keys = &*KEYS;
        for (key, value) in node.members() {
            let meaning = keys.get(&*key.text()).copied().unwrap_or_default();
            let is_known = meaning.known_to & self.format != 0;
            if !is_known {
                self.inspect_string(key, echo)?;
            }
            let place = if is_known && !meaning.is_untrusted { place } else { Place::Unknown };
            if place == Place::Unknown || !self.is_exempt(meaning, value) {
                self.inspect(value, place, echo.of_member(meaning, value))?;
            }
        }
        Ok(())
    }

    fn is_exempt(&self, key: Meaning, value: Json) -> bool {
        let is_enum = |text: &str| {
            let has = |case: fn(&u8) -> bool| text.as_bytes().iter().any(case);
            is_constant(text) && !(has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase))
        };
        value.is_string()
            && self.marks[value.id as usize] == Mark::Unclaimed
            && (key.id_in & self.format != 0 || key.is_enum && is_enum(&value.text()))
    }

    fn inspect_string(&mut self, string: Json, echo: Echo) -> Result<()> {
        let reading = Reading::String { is_no_echo: echo == Echo::No };
        let redacted = self.clean.inspect(&string.text(), reading, self.response)?;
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
        let text = &frame[label.clone()];
        let names_json =
            text == envelope.name.as_bytes() && matches!(envelope.payload, Payload::Json(_));
        if !(names_json && is_constant(envelope.name))
            && let Some(redacted) = inspect(&String::from_utf8_lossy(text))?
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
