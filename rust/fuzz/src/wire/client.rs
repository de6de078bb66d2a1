//! What a client makes of a response: its events, and the texts that it joins from them.

use std::collections::BTreeMap;

use super::exemptions::is_among;
use super::readers::{self, Field, Joining, index};
use super::{chunks, event_stream, sse};
use crate::json::{Json, utf16};

#[derive(Debug, Default, PartialEq)]
pub struct Received {
    /// Each payload, with its event's name.
    pub events: Vec<(String, Json)>,
    /// Comments, fields and headers.
    pub labels: Vec<String>,
    /// JSON between Gemini's events, which some of its SDKs read as an error.
    pub bare: Vec<Json>,
    pub is_body: bool,
}

/// By field, and by the indexes of the choice, part or call.
pub type Texts = BTreeMap<(Field, String), Vec<u16>>;
pub type Pieces = BTreeMap<(Field, String), Vec<Vec<u16>>>;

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
        } else if event_stream::is_framing_of(format) {
            for frame in event_stream::parse(bytes)? {
                let name = frame.headers.iter().find(|(name, _)| name == b":event-type");
                let payload = if frame.payload.is_empty() { b"{}" } else { frame.payload };
                let name = lossy(name.map_or(b"", |(_, value)| value));
                let mut payload = Json::parse(str::from_utf8(payload).ok()?)?;
                if format == "bedrock-invoke"
                    && *payload.at("bytes") != Json::Null
                    && name == "chunk"
                {
                    received.labels.extend(chunks::others(&payload));
                    payload = chunks::unwrap(&payload)?;
                }
                received.events.push((name, payload));
                let labels = frame.headers.iter().flat_map(|(name, value)| [name, value]);
                received.labels.extend(labels.map(|label| lossy(label)));
            }
        } else {
            let events;
            (events, received.labels) = sse::parse(str::from_utf8(bytes).ok()?);
            let is_bare = |line: &mut String| {
                format == "gemini" && line.starts_with('{') && Json::parse(line).is_some()
            };
            let bare = received.labels.extract_if(.., is_bare);
            received.bare.extend(bare.filter_map(|line| Json::parse(&line)));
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
        self.payloads().for_each(|event| event.walk(&mut Vec::new(), &mut visit));
    }

    pub fn payloads(&self) -> impl Iterator<Item = &Json> {
        self.events.iter().map(|(_, event)| event).chain(&self.bare)
    }

    /// Whether one of these keys, separated by spaces, has a value.
    pub fn has_key(&self, names: &str) -> bool {
        let mut found = false;
        self.walk(|path, value| {
            found |= value.is_truthy() && path.last().is_some_and(|key| is_among(names, key));
        });
        found
    }

    pub fn texts(&self, format: &str) -> Texts {
        self.joined(format, Joining::AllParts)
    }

    pub fn joined(&self, format: &str, joining: Joining) -> Texts {
        self.pieces(format, joining).into_iter().map(|(key, all)| (key, all.concat())).collect()
    }

    /// The same before they are joined.
    pub fn pieces(&self, format: &str, joining: Joining) -> Pieces {
        let mut texts = Pieces::new();
        readers::read(format, &self.events, self.is_body, joining, &mut |field, place, piece| {
            // Arguments may come as a value, which then stands between the strings around it.
            let is_inline = field == Field::Arguments && piece.units().is_empty();
            let units = if is_inline { &utf16(&piece.to_string()) } else { piece.units() };
            if piece.is_truthy() && !units.is_empty() {
                texts.entry((field, place.into())).or_default().push(units.to_vec());
            }
        });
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
