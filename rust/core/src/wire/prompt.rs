//! Which values of a request are text, and how each is read. It goes by the names that providers
//! share, since a prompt may be for any route.

use super::format::{Format, has_any};
use super::turns::{Part, Turns};
use super::unclaimed::is_known_key;
use crate::json::Json;
use crate::rule::ChannelKind;

/// The usual text, whose key says nothing about it.
const PROSE: &[&str] = &[
    "content",
    "text",
    "thinking",
    "system",
    "instructions",
    "prompt",
    "input",
    "output",
    "arguments",
];
/// Where base64 is an image, a sound or a file.
const MEDIA: &[&str] =
    &["data", "bytes", "images", "file_data", "url", "image_url", "audio_url", "blob"];
const MIN_MEDIA_BYTES: usize = 128;
/// Objects and lists of the user's own design.
const FREE_FORM: &[&str] = &[
    "input",
    "args",
    "arguments",
    "response",
    "json",
    "metadata",
    "variables",
    "data",
    "state",
    "forwardedProps",
    "structuredContent",
    "requestMetadata",
    "chat_template_kwargs",
];
/// The same, if the second key stands beside the first: a tool's result, a filled form, an activity.
const FREE_FORM_BESIDE: &[(&str, &str)] = &[
    ("output", "toolCallId"),
    ("rawInput", "toolCallId"),
    ("payload", "interruptId"),
    ("content", "action"),
    ("content", "activityType"),
];
/// What the provider itself is meant to get. Such a key is not its value's context.
const FOR_PROVIDER: &[&str] = &[
    "authorization",
    "authorization_token",
    "authentication",
    "headers",
    "clientRequestToken",
    "nextToken",
    "pageToken",
    "seed",
];
const SCHEMAS: &[&str] = &[
    "parameters",
    "input_schema",
    "inputSchema",
    "output_schema",
    "outputSchema",
    "schema",
    "format",
    "guided_json",
    "parametersJsonSchema",
    "parameters_json_schema",
    "responseSchema",
    "response_schema",
    "responseJsonSchema",
    "response_json_schema",
];
/// An object with one of these can be a schema.
const SCHEMA_MARKS: &[&str] =
    &["type", "properties", "enum", "$ref", "$schema", "anyOf", "oneOf", "allOf"];
/// A setting has fewer digits than this, and a phone number or a card has no fewer.
const MIN_DATA_DIGITS: usize = 9;
/// A list's key is read again with each item, so a longer one is no context for them.
const MAX_LIST_KEY_BYTES: usize = 128;

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// A string, or a key.
    Text,
    /// A string that its reader joins to the one before it.
    NextPart,
    /// A string or a number, after this key.
    Member(Json<'a>),
    /// A value in which any key or number may be text.
    Data,
    /// Rewriting it would change a tool.
    Fixed,
}

pub(super) struct Item<'a> {
    pub node: Json<'a>,
    pub kind: ChannelKind,
    pub role: Role<'a>,
    pub part: Part,
}

/// What the values around one say about it.
#[derive(Clone, Copy)]
struct Place<'a> {
    kind: ChannelKind,
    /// The key of the value, or of the list that it is in.
    key: Option<Json<'a>>,
    is_for_provider: bool,
    is_from_user: bool,
}

/// All that is to be inspected, in order. Unless their `parts_matter`, all count as the user's.
pub(super) fn items(prompt: Json, parts_matter: bool) -> Vec<Item> {
    let (kind, mut items) = (ChannelKind::Text, Items(Vec::new()));
    let place = Place { kind, key: None, is_for_provider: false, is_from_user: false };
    items.value(prompt, "", place);
    if let Some(turns) = parts_matter.then(|| Turns::of(prompt)) {
        items.0.iter_mut().for_each(|item| item.part = turns.part_of(item.node));
    }
    items.0
}

struct Items<'a>(Vec<Item<'a>>);

impl<'a> Items<'a> {
    fn add(&mut self, node: Json<'a>, kind: ChannelKind, role: Role<'a>) {
        self.0.push(Item { node, kind, role, part: Part::USER });
    }

    fn value(&mut self, node: Json<'a>, name: &str, place: Place<'a>) {
        let is_context = |_: &Json| !place.is_for_provider && !PROSE.contains(&name);
        let role = || place.key.filter(is_context).map_or(Role::Text, Role::Member);
        if node.is_string() {
            // A redaction would only break enums, ids and signatures.
            let is_prose = !matches!(name, "role" | "type") && !Format::is_any_id(name);
            if is_prose && !(MEDIA.contains(&name) && is_media(node)) {
                self.add(node, place.kind, role());
            }
        } else if node.is_number() {
            if node.raw().len() >= MIN_DATA_DIGITS && !place.is_for_provider && is_whole(node.raw())
            {
                self.add(node, place.kind, place.key.map_or(Role::Data, Role::Member));
            }
        } else if node.is_array() {
            let key = place.key.filter(|_| name.len() <= MAX_LIST_KEY_BYTES);
            self.list(node, name, Place { key, ..place });
        } else if SCHEMAS.contains(&name) && is_schema(node) {
            self.schema(node);
        } else {
            self.object(node, name, place);
        }
    }

    /// Parts such as `{"type": "text", "text": "…"}` are one text while nothing else comes between.
    fn list(&mut self, list: Json<'a>, name: &str, place: Place<'a>) {
        let (mut last_kind, mut beside_text) = (None, Vec::new());
        for item in list.items() {
            let (known, text) = (self.0.len(), item.get("text").id);
            self.value(item, name, place);
            let is_text = |it: &Item| it.node.id == text && matches!(it.role, Role::Text);
            let Some(at) = self.0[known..].iter().position(is_text) else {
                last_kind = None;
                continue;
            };
            let mut part = self.0.remove(known + at);
            beside_text.extend(self.0.drain(known..));
            let kind = (part.kind, item.get("thought").is_truthy());
            if last_kind.replace(kind) == Some(kind) {
                part.role = Role::NextPart;
            }
            self.0.push(part);
        }
        self.0.append(&mut beside_text);
    }

    fn object(&mut self, object: Json<'a>, name: &str, mut place: Place<'a>) {
        place.is_from_user |= object.get("role").is("user");
        let is_signed = !place.is_from_user && is_signed_reasoning(object, name);
        let outer = name;
        for (key, value) in object.members() {
            let name = key.text();
            if is_opaque(object, outer, &name, value) {
                continue;
            }
            if !is_name(&name) {
                self.add(key, place.kind, Role::Text);
            }
            let is_reasoning =
                is_signed && matches!(&*name, "thinking" | "text" | "summary" | "content");
            let inner = Place {
                kind: if is_reasoning { ChannelKind::Reasoning } else { place.kind },
                key: Some(key),
                is_for_provider: place.is_for_provider || FOR_PROVIDER.contains(&&*name),
                ..place
            };
            if is_free_form(object, &name, value) {
                self.add(value, inner.kind, Role::Data);
            } else if !(is_signed && name == "data" && value.is_string()) {
                self.value(value, &name, inner);
            }
        }
    }

    fn schema(&mut self, schema: Json<'a>) {
        let kind = ChannelKind::Text;
        if schema.is_string() {
            return self.add(schema, kind, Role::Text);
        }
        schema.items().for_each(|item| self.schema(item));
        for (key, value) in schema.members() {
            let keyword = key.text();
            if !is_name(keyword.trim_start_matches('$')) {
                self.add(key, kind, Role::Fixed);
            }
            match &*keyword {
                "properties" | "patternProperties" | "$defs" | "definitions"
                    if value.is_object() =>
                {
                    for (name, property) in value.members() {
                        self.add(name, kind, Role::Fixed);
                        self.schema(property);
                    }
                }
                "enum" | "const" | "required" | "$ref" => self.add(value, kind, Role::Fixed),
                "default" | "example" | "examples" => self.add(value, kind, Role::Data),
                "type"
                    if value
                        .subtree()
                        .all(|it| it.is_array() || it.is_string() && is_name(&it.text())) => {}
                _ => self.schema(value),
            }
        }
    }
}

/// What its key alone does not show to be no text: media, a token in its holder, a JSON-RPC number.
fn is_opaque(object: Json, outer: &str, name: &str, value: Json) -> bool {
    let is_holder = |holder| outer == holder || object.get("type").is(holder);
    name == "value" && object.get("type").is("data") && is_media(value)
        || value.is_string() && Format::holders_of_id(name).any(is_holder)
        || name == "id" && value.is_number() && object.get("jsonrpc").exists()
}

/// Whether a key is a parameter's name or a token's id, rather than data.
fn is_name(key: &str) -> bool {
    let is_word = key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    is_word || is_known_key(key) || key.len() < MIN_DATA_DIGITS && is_whole(key)
}

fn is_whole(number: &str) -> bool {
    number.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
}

fn is_media(string: Json) -> bool {
    let text = string.text();
    let is_type = |it: &str| {
        it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_/+.=;-".contains(&byte))
    };
    let url = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    let data = url.filter(|(media_type, _)| is_type(media_type)).map_or(&*text, |(_, data)| data);
    let is_digit =
        |byte: u8| byte.is_ascii_alphanumeric() | matches!(byte, b'_' | b'+' | b'/' | b'-');
    let digits = data.trim_end_matches('=');
    digits.len() >= MIN_MEDIA_BYTES && digits.bytes().fold(true, |all, byte| all & is_digit(byte))
}

/// A list under `input` holds messages, unless it is a tool call's.
fn is_free_form(object: Json, name: &str, value: Json) -> bool {
    let is_marked = |&(key, mark): &(&str, &str)| name == key && object.get(mark).exists();
    // A list of typed contents is a message's parts.
    let is_result = name == "result"
        && object.get("type").is("function_result")
        && !(value.is_array() && value.items().all(|item| item.get("type").exists()));
    (FREE_FORM.contains(&name) || is_result || FREE_FORM_BESIDE.iter().any(is_marked))
        && (value.is_object() || value.is_array() && (name != "input" || is_tool_use(object)))
}

fn is_tool_use(object: Json) -> bool {
    has_any(object, &["toolUseId", "toolCallId"]) || object.get("type").text().ends_with("tool_use")
}

/// Bedrock's is one level down, under `json`.
fn is_schema(node: Json) -> bool {
    SCHEMA_MARKS.iter().any(|mark| node.get(mark).exists() || node.get("json").get(mark).exists())
}

/// Reasoning that the provider checks against a signature when it comes back.
fn is_signed_reasoning(object: Json, name: &str) -> bool {
    let signatures = [
        "signature",
        "encrypted_content",
        "thoughtSignature",
        "thought_signature",
        "encryptedValue",
    ];
    let kind = object.get("type").text();
    let is_reasoning = matches!(&*kind, "thinking" | "thought" | "compaction")
        || kind.starts_with("reasoning")
        || name == "reasoningText"
        || object.get("role").is("reasoning")
        || object.get("thought").is_truthy();
    // A UI message keeps it under its provider's name.
    let providers = object.get("providerMetadata").members().map(|(_, it)| it);
    let is_signed = |holder: Json| signatures.iter().any(|key| holder.get(key).is_truthy());
    matches!(&*kind, "redacted_thinking" | "reasoning.encrypted")
        || is_reasoning && providers.chain([object]).any(is_signed)
}
