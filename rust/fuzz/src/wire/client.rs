//! What a client makes of a response: its events, and the texts that it joins from them.

use std::collections::BTreeMap;

use super::{event_stream, sse};
use crate::json::{Json, utf16};

#[derive(Debug, Default, PartialEq)]
pub struct Received {
    /// Each payload, with its event's name.
    pub events: Vec<(String, Json)>,
    /// Comments, fields and headers.
    pub labels: Vec<String>,
    pub is_body: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Answer,
    Reasoning,
    Arguments,
}

/// By field, and by the indexes of the choice, part or call.
pub type Texts = BTreeMap<(Field, String), Vec<u16>>;

impl Received {
    /// `None` if the framing or a payload is malformed.
    pub fn parse(format: &str, expects_body: bool, bytes: &[u8]) -> Option<Self> {
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let first = lossy(bytes).chars().find(|c| !c.is_ascii_whitespace() && *c != '\u{FEFF}');
        let is_body = first == Some('{') && (expects_body || format != "ollama");
        let mut received = Self { is_body, ..Self::default() };
        if is_body || format == "ollama" || format == "gemini" && first == Some('[') {
            let values = Json::parse_series(str::from_utf8(bytes).ok()?)?;
            received.events.extend(values.into_iter().map(|value| (String::new(), value)));
        } else if format == "bedrock" {
            for frame in event_stream::parse(bytes)? {
                let name = frame.headers.iter().find(|(name, _)| name == b":event-type");
                let payload = if frame.payload.is_empty() { b"{}" } else { frame.payload };
                let payload = Json::parse(str::from_utf8(payload).ok()?)?;
                received.events.push((lossy(name.map_or(b"", |(_, value)| value)), payload));
                let labels = frame.headers.iter().flat_map(|(name, value)| [name, value]);
                received.labels.extend(labels.map(|label| lossy(label)));
            }
        } else {
            let events;
            (events, received.labels) = sse::parse(str::from_utf8(bytes).ok()?);
            for event in events {
                if !["", "[DONE]"].contains(&event.data.trim_ascii()) {
                    received.events.push((event.name, Json::parse(&event.data)?));
                }
            }
        }
        Some(received)
    }

    /// Visits every value, with the keys that lead to it.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&[String], &'a Json)) {
        self.events.iter().for_each(|(_, event)| event.walk(&mut Vec::new(), &mut visit));
    }

    /// Whether a key that contains one of `words` has a value.
    pub fn has_key_with(&self, words: &[&str]) -> bool {
        let mut found = false;
        self.walk(|path, value| {
            found |= value.is_truthy()
                && path.last().is_some_and(|key| words.iter().any(|word| key.contains(word)));
        });
        found
    }

    pub fn texts(&self, format: &str) -> Texts {
        self.pieces(format).into_iter().map(|(key, pieces)| (key, pieces.concat())).collect()
    }

    /// The same before they are joined.
    pub fn pieces(&self, format: &str) -> BTreeMap<(Field, String), Vec<Vec<u16>>> {
        let mut texts = BTreeMap::<_, Vec<_>>::new();
        for (name, event) in self.events.iter().filter(|_| !self.is_body) {
            let add = &mut |field, place: &str, piece: &Json| {
                // Arguments may come as a value, which then stands between the strings around it.
                let is_inline = field == Field::Arguments && piece.units().is_empty();
                let units = if is_inline { &utf16(&piece.to_string()) } else { piece.units() };
                if piece.is_truthy() && !units.is_empty() {
                    texts.entry((field, place.into())).or_default().push(units.to_vec());
                }
            };
            let kind =
                if *event.at("type") == Json::Null { name } else { &event.at("type").text() };
            match format {
                "openai-chat" => read_openai_chat(event, add),
                "openai-responses" => read_openai_responses(kind, event, add),
                "anthropic" => read_anthropic(kind, event, add),
                "gemini" => read_gemini(event, add),
                "ollama" => read_ollama(event, add),
                _ => read_bedrock(name, event, add),
            }
        }
        texts
    }

    /// The same for the fields of the chat format that may copy others.
    pub fn copies(&self, format: &str) -> BTreeMap<(&str, String), Vec<u16>> {
        let mut copies = BTreeMap::<_, Vec<u16>>::new();
        for (_, event) in self.events.iter().filter(|_| format == "openai-chat" && !self.is_body) {
            for (position, choice) in event.at("choices").items().iter().enumerate() {
                let details = choice.at("delta.reasoning_details").items().iter();
                let pieces = (details
                    .flat_map(|it| [("text", it.at("text")), ("summary", it.at("summary"))]))
                .chain([
                    ("reasoning", choice.at("delta.reasoning")),
                    ("choice", choice.at("text")),
                ]);
                for (name, piece) in pieces.filter(|(_, piece)| !piece.units().is_empty()) {
                    let place = index(choice.at("index"), position);
                    copies.entry((name, place)).or_default().extend(piece.units());
                }
            }
        }
        copies
    }
}

type Add<'a> = &'a mut dyn FnMut(Field, &str, &Json);

fn index(node: &Json, default: usize) -> String {
    if let Json::Word(number) = node { number.clone() } else { default.to_string() }
}

fn read_openai_chat(event: &Json, add: Add) {
    for (position, choice) in event.at("choices").items().iter().enumerate() {
        let (place, delta) = (index(choice.at("index"), position), choice.at("delta"));
        add(Field::Reasoning, &place, delta.at("reasoning_content"));
        read_content(delta.at("content"), Field::Answer, &place, add);
        if [delta, choice.at("message")] == [&Json::Null; 2] {
            add(Field::Answer, &place, choice.at("text"));
        }
        for (position, call) in delta.at("tool_calls").items().iter().enumerate() {
            let number = index(call.at("index"), position).replace("-1", &position.to_string());
            add(Field::Arguments, &format!("{place}/{number}"), call.at("function.arguments"));
        }
    }
}

fn read_content(content: &Json, field: Field, place: &str, add: Add) {
    add(field, place, content);
    for part in content.items() {
        add(field, place, part.at("text"));
        read_content(part.at("thinking"), Field::Reasoning, place, add);
    }
}

fn read_openai_responses(kind: &str, event: &Json, add: Add) {
    let field = match kind {
        "response.output_text.delta" => Field::Answer,
        "response.reasoning_text.delta" => Field::Reasoning,
        "response.function_call_arguments.delta" => Field::Arguments,
        _ => return,
    };
    let keys = ["output_index", "content_index", "summary_index", "command_index"];
    add(field, &keys.map(|key| index(event.at(key), 0)).join("/"), event.at("delta"));
}

fn read_anthropic(kind: &str, event: &Json, add: Add) {
    let blocks = match kind {
        "message_start" => event.at("message.content").items(),
        "content_block_start" => std::slice::from_ref(event.at("content_block")),
        "content_block_delta" => {
            add(Field::Arguments, &index(event.at("index"), 0), event.at("delta.partial_json"));
            std::slice::from_ref(event.at("delta"))
        }
        _ => return,
    };
    for block in blocks {
        add(Field::Reasoning, "0", block.at("thinking"));
        add(Field::Answer, "0", block.at("text"));
    }
}

fn read_gemini(event: &Json, add: Add) {
    for (position, candidate) in event.at("candidates").items().iter().enumerate() {
        for part in candidate.at("content.parts").items() {
            let field =
                if part.at("thought").is_truthy() { Field::Reasoning } else { Field::Answer };
            add(field, &index(candidate.at("index"), position), part.at("text"));
        }
    }
}

fn read_ollama(event: &Json, add: Add) {
    add(Field::Reasoning, "0", event.at("thinking"));
    add(Field::Reasoning, "0", event.at("message.thinking"));
    add(Field::Answer, "0", event.at("response"));
    add(Field::Answer, "0", event.at("message.content"));
}

fn read_bedrock(name: &str, event: &Json, add: Add) {
    let block = match name {
        "contentBlockStart" => event.at("start"),
        "contentBlockDelta" => event.at("delta"),
        _ => return,
    };
    add(Field::Reasoning, "0", block.at("reasoningContent.text"));
    add(Field::Reasoning, "0", block.at("reasoningContent.reasoningText.text"));
    for holder in block.at("citationsContent.content").items().iter().chain([block]) {
        add(Field::Answer, "0", holder.at("text"));
    }
    add(Field::Arguments, &index(event.at("contentBlockIndex"), 0), block.at("toolUse.input"));
}
