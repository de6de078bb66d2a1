//! An event, taken out of its framing.

use std::borrow::Cow;
use std::ops::Range;

use crate::reason::{Reason, Result};

pub(super) const BYTE_ORDER_MARK: char = '\u{FEFF}';

#[derive(Default)]
pub(crate) enum Payload<'a> {
    #[default]
    None,
    Json(Cow<'a, str>),
    /// JSON where an event should be.
    Bare(&'a str),
    /// `[DONE]`, or the bracket that closes an array.
    Sentinel,
}

#[derive(Default)]
pub(crate) struct Envelope<'a> {
    pub name: &'a str,
    pub payload: Payload<'a>,
    /// Where the event has text outside its payload: comments, fields and headers.
    pub labels: Vec<Range<usize>>,
    pub is_error: bool,
    pub has_id: bool,
    pub has_unknown_field: bool,
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Reason::InvalidEvent)
}

pub(crate) fn trim(text: &str) -> &str {
    text.trim_start_matches(BYTE_ORDER_MARK).trim_ascii()
}
