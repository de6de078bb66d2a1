//! A request's body, and the words in which a format describes its routes and what a client waits for.

use crate::json::{Document, Json};
use crate::reason::{Reason, Result, require};

const MAX_COMMAS_AND_BRACKETS: usize = 1_000_000;
pub(super) const BOM: char = '\u{FEFF}';
/// A longer id is not repeated in an error.
const MAX_ID_BYTES: usize = 1024;
/// In place of an id, for a stream on which a client only listens.
pub(super) const NO_REQUEST: &str = "null";

#[derive(Clone, Copy)]
pub enum Route {
    Inspect,
    Pass,
    /// With any explanation, in which `{name}` stands for the route's wildcard of that name.
    Refuse(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expected {
    Stream,
    Body,
    /// The server chooses. An error belongs in a successful reply, under this id if there is one.
    Either(Option<Box<str>>),
    /// A status, and no body. With an id, the request is the answer for which a server waits.
    Nothing(Option<Box<str>>),
}

impl Expected {
    pub(super) fn stream_if(is_stream: bool) -> Self {
        if is_stream { Self::Stream } else { Self::Body }
    }
}

pub(super) struct Request<'a> {
    pub method: &'a str,
    /// In lower case, without a final slash.
    pub path: &'a str,
    /// The body's `stream` member, or else the query's.
    pub stream: Option<bool>,
    pub body: Json<'a>,
}

/// The JSON of a request's id.
pub(super) fn request_id(id: Json) -> Option<Box<str>> {
    ((id.is_string() || id.is_number()) && id.raw().len() <= MAX_ID_BYTES).then(|| id.raw().into())
}

/// Nothing if the body is not JSON.
pub(super) fn parse(body: &[u8]) -> Result<Option<Document<'_>>> {
    let Ok(text) = simdutf8::basic::from_utf8(body) else { return Ok(None) };
    match Document::parse_loosely(text.strip_prefix(BOM).unwrap_or(text), MAX_COMMAS_AND_BRACKETS) {
        Err(Reason::InvalidEvent) => Ok(None),
        Err(reason) => Err(reason),
        Ok(document) => {
            require(!document.repeats_keys()?, Reason::InvalidEvent).map(|()| Some(document))
        }
    }
}
