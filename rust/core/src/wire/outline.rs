//! Reads a request as far as routing needs it.

use super::format::Format;
use super::request::{Expected, Request, parse};
use crate::json::Document;
use crate::reason::{Result, contain_panic};

/// The parts of a request beside its body.
pub struct RequestLine<'a> {
    pub method: &'a str,
    /// Decoded.
    pub path: &'a str,
    /// Whether the query has `stream=true`.
    pub asks_for_stream: bool,
}

pub struct Outline {
    pub is_json: bool,
    pub expected: Expected,
}

impl Outline {
    /// Fails if readers may differ on the body, or it is too large.
    pub fn of(format: Option<&Format>, line: RequestLine, body: &[u8]) -> Result<Self> {
        contain_panic(|| {
            let (parsed, nothing) = (parse(body)?, Document::parse("null")?);
            let body = parsed.as_ref().unwrap_or(&nothing).root();
            let stream = Some(body.get("stream")).filter(|it| it.exists());
            let stream = stream.map(|it| it.is_truthy() && it.raw().parse() != Ok(0.0));
            let request = Request {
                method: line.method,
                path: &line.path.trim_end_matches('/').to_lowercase(),
                stream: stream.or(line.asks_for_stream.then_some(true)),
                body,
            };
            let expected = (format.unwrap_or(&Format::USUAL).expects)(&request);
            Ok(Self { is_json: parsed.is_some(), expected })
        })
    }
}
