//! Reads a request as far as routing needs it.

use super::format::Format;
use super::request::{Expected, Request, parse};
use crate::json::{Document, Json};
use crate::reason::{Result, contain_panic};

const MAX_MODEL_BYTES: usize = 1024;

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
    /// The body's `model`, for audit records.
    pub model: Option<String>,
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
            let is_name = |it: &Json| it.is_string() && it.raw().len() <= MAX_MODEL_BYTES;
            let model = Some(body.get("model")).filter(is_name).map(|it| it.text().into_owned());
            Ok(Self { is_json: parsed.is_some(), expected, model })
        })
    }
}
