//! Every string of an event that its format did not claim, inspected whole.

use std::borrow::Cow;

use regex_automata::util::lazy::Lazy;
use rustc_hash::FxHashSet;

use super::claims::Mark;
use super::framing::{Envelope, Framing, Payload};
use crate::json::{self, Changes, Document, Json};
use crate::reason::{Reason, Result, require};
use crate::release::Response;
use crate::rule::ChannelKind;

/// The keys of the providers' schemas. Any other key may be text, and is inspected.
static KNOWN_KEYS: Lazy<FxHashSet<&str>> =
    Lazy::new(|| include_str!("known_keys.txt").split_ascii_whitespace().collect());

/// Keys whose strings are exempt if they look like the name of a constant, in one letter case.
const ENUMS: &[&str] = &[
    "type",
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

pub(super) fn is_known_key(key: &str) -> bool {
    KNOWN_KEYS.contains(key)
}

fn is_constant(text: &str) -> bool {
    text.len() <= 64
        && text.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'.'))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Under known keys only, where ids and enums are exempt.
    Schema,
    Unknown,
    FreeForm(ChannelKind),
}

pub(super) struct Unclaimed<'a> {
    pub response: &'a mut Response,
    pub marks: &'a [Mark],
    pub ids: &'a [&'a str],
    pub changes: &'a mut Changes,
}

impl Unclaimed<'_> {
    pub fn inspect(&mut self, node: Json, place: Place) -> Result<()> {
        let place = match self.marks[node.id as usize] {
            Mark::Skipped => return Ok(()),
            Mark::FreeForm(kind) => Place::FreeForm(kind),
            Mark::Unclaimed => place,
        };
        let is_free_form = matches!(place, Place::FreeForm(_));
        if node.is_string() || node.is_number() && is_free_form {
            return self.inspect_leaf(node, place);
        }
        node.items().try_for_each(|item| self.inspect(item, place))?;
        for (key, value) in node.members() {
            let name = key.text();
            let is_known = !is_free_form && is_known_key(&name);
            if !is_known {
                self.inspect_leaf(key, place)?;
            }
            match place {
                Place::Schema if !is_known || UNTRUSTED.contains(&&*name) => {
                    self.inspect(value, Place::Unknown)?
                }
                Place::Schema if self.is_exempt(&name, value) => {}
                _ => self.inspect(value, place)?,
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
            && (self.ids.contains(&key) || is_enum())
    }

    fn inspect_leaf(&mut self, leaf: Json, place: Place) -> Result<()> {
        let kind = if let Place::FreeForm(kind) = place { kind } else { ChannelKind::Other };
        let text = leaf.text();
        let has_escapes = text.starts_with(['{', '[']) && text.contains('\\');
        let redacted = match has_escapes.then(|| Document::parse(&text)) {
            Some(Ok(document)) => self.inspect_json(&document, kind)?,
            _ => self.response.inspect(&text, kind)?,
        };
        self.changes.extend(redacted.map(|redacted| (leaf.id, Some(json::quote(&redacted)))));
        Ok(())
    }

    /// A string that holds JSON, such as a tool's output, is read both decoded and as it stands.
    fn inspect_json(&mut self, document: &Document, kind: ChannelKind) -> Result<Option<String>> {
        let mut changes = Changes::new();
        for leaf in document.all().filter(|node| node.is_string() || node.is_number()) {
            let redacted = self.response.inspect(&leaf.text(), kind)?;
            changes.extend(redacted.map(|redacted| (leaf.id, Some(json::quote(&redacted)))));
        }
        let text = document.rewritten(&changes);
        let redacted = self.response.inspect_again(&text, kind)?;
        Ok(redacted.or((!changes.is_empty()).then_some(text)))
    }
}

/// Returns the frame with its comments and fields redacted. Binary headers cannot be.
pub(super) fn inspect_labels<'a>(
    frame: &'a [u8],
    framing: Framing,
    envelope: &Envelope,
    response: &mut Response,
) -> Result<Cow<'a, [u8]>> {
    let mut inspect = |text: &str| response.inspect(text, ChannelKind::Other);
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
