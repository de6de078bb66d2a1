//! A stream that is one JSON array. An event is an element with the punctuation before it.

use super::envelope::{Payload, trim};
use crate::json::ValueEnd;
use crate::reason::{Reason, Result};

#[derive(Default)]
pub(super) enum ArrayState {
    #[default]
    BeforeArray,
    BeforeElement,
    InElement(ValueEnd),
    AfterElement,
    Closed,
}

impl ArrayState {
    pub fn find_end(&mut self, input: &[u8]) -> Result<Option<usize>> {
        let mut at = 0;
        while let Some(byte) = input.get(at) {
            match (&mut *self, byte) {
                (Self::InElement(element), _) => {
                    let end = element.find(&input[at..]).map(|length| at + length);
                    if end.is_some() {
                        *self = Self::AfterElement;
                    }
                    return Ok(end);
                }
                (Self::BeforeElement, b'{') => {
                    *self = Self::InElement(ValueEnd::default());
                    continue;
                }
                (Self::BeforeArray, b'[') | (Self::AfterElement, b',') => {
                    *self = Self::BeforeElement
                }
                (Self::AfterElement, b']') => {
                    *self = Self::Closed;
                    return Ok(Some(at + 1));
                }
                // The framing was chosen on seeing nothing but a byte order mark before the bracket.
                (Self::BeforeArray, _) | (_, b' ' | b'\t' | b'\r' | b'\n') => {}
                _ => return Err(Reason::InvalidEvent),
            }
            at += 1;
        }
        Ok(None)
    }
}

pub(super) fn payload(frame: &str) -> Payload<'_> {
    match frame.find('{') {
        Some(start) => Payload::Json(frame[start..].trim_ascii_end().into()),
        None if trim(frame).is_empty() => Payload::None,
        None => Payload::Sentinel,
    }
}
