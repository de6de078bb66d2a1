//! A short cut for an event that is shaped like the one before.
//!
//! If an event held one piece of text and was otherwise clean, then it would have meant the same with
//! another piece, and with other values wherever nobody has read them: ids, counters and padding.
//! Those are the template's holes, and comparing the bytes around them replaces parsing.

use std::borrow::Cow;

use super::claims::Mark;
use super::tracker::Repeat;
use crate::json::{self, Document, Json, plain_len};

/// Larger events are rare, and would be a second copy to keep.
const MAX_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Filling {
    Text,
    /// A string that is not empty, since formats look at that.
    Unread,
    Padding,
    Number,
    /// Before the closing brace, where Anthropic pads.
    Spaces,
}

/// A value's place in the template. That of a string is without its quotes.
#[derive(Clone, Copy)]
struct Hole {
    start: u16,
    end: u16,
    filling: Filling,
}

#[derive(Default)]
pub(super) struct Template {
    /// The event without its text.
    bytes: Vec<u8>,
    holes: Vec<Hole>,
    /// What a matching event does. Without it there is no template.
    pub repeat: Option<Repeat>,
}

impl Template {
    /// `event` has been read and inspected as `document`, whose nodes have these `marks`.
    pub fn learn(&mut self, event: &[u8], document: &Document, marks: &[Mark], repeat: Repeat) {
        let offset = (document.text.as_ptr() as usize).wrapping_sub(event.as_ptr() as usize);
        // Joined lines are a copy.
        if event.len() > MAX_BYTES || offset >= event.len() {
            return;
        }
        self.bytes.clear();
        self.bytes.reserve_exact(event.len());
        self.holes.clear();
        let (mut copied, mut fixed_until) = (0, 0);
        let mut add = |start: usize, end: usize, filling| {
            let place = |at: usize| (self.bytes.len() + offset + at - copied) as u16;
            let kept = if filling == Filling::Text { start } else { end };
            self.holes.push(Hole { start: place(start), end: place(kept), filling });
            if filling == Filling::Text {
                self.bytes.extend(&event[copied..offset + start]);
                copied = offset + end;
            }
        };
        for (node, mark) in document.all().zip(marks) {
            let filling = match mark {
                _ if node.id < fixed_until => continue,
                _ if repeat.has_text_at(node.id) => Filling::Text,
                _ if node.is_read() && *mark != Mark::Padding => {
                    fixed_until = node.after();
                    continue;
                }
                _ if node.is_number() => Filling::Number,
                Mark::Padding => Filling::Padding,
                _ if is_unread_string(node) => Filling::Unread,
                _ => continue,
            };
            let (span, quote) = (node.span(), usize::from(node.is_string()));
            add(span.start + quote, span.end - quote, filling);
        }
        let before_brace = &document.text[..document.root().span().end - 1];
        add(before_brace.trim_end_matches(' ').len(), before_brace.len(), Filling::Spaces);
        self.bytes.extend(&event[copied..]);
        let texts = self.holes.iter().filter(|hole| hole.filling == Filling::Text).count();
        self.repeat = (texts == repeat.texts()).then_some(repeat);
    }

    /// If `input` starts with such an event, its length and its text.
    #[inline]
    pub fn matches<'a>(&self, input: &'a [u8]) -> Option<(usize, Cow<'a, str>)> {
        // `rest` stands at `place` in the template, and is the same as it up to `alike`.
        let (mut rest, mut place, mut text) = (input, 0, None);
        let mut alike = common_len(&self.bytes, input);
        for &Hole { start, end, filling } in &self.holes {
            let (start, end) = (usize::from(start), usize::from(end));
            if alike > end && filling != Filling::Text {
                continue;
            }
            if alike < start {
                return None;
            }
            let before = &rest[start - place..];
            let length = match filling {
                Filling::Text => {
                    let (length, has_escapes) = string_len(before)?;
                    let literal = &input[input.len() - before.len() - 1..][..length + 2];
                    if text.replace((literal, has_escapes)).is_some_and(|it| it.0 != literal) {
                        return None;
                    }
                    length
                }
                Filling::Unread => Some(plain_len(before, true)).filter(|length| *length > 0)?,
                Filling::Padding => plain_len(before, true),
                Filling::Number => number_len(before)?,
                Filling::Spaces => before.iter().take_while(|byte| **byte == b' ').count(),
            };
            (rest, place) = (&before[length..], end);
            alike = end + common_len(&self.bytes[end..], rest);
        }
        let length = input.len() - rest.len() + alike - place;
        if alike == self.bytes.len() { Some((length, decode(text?)?)) } else { None }
    }
}

fn is_unread_string(node: Json) -> bool {
    node.is_string() && node.is_truthy() && !node.is_key()
}

/// How many bytes the two have alike at their start.
#[inline]
fn common_len(one: &[u8], other: &[u8]) -> usize {
    let mut length = 0;
    for (one, other) in one.as_chunks().0.iter().zip(other.as_chunks().0) {
        match u128::from_le_bytes(*one) ^ u128::from_le_bytes(*other) {
            0 => length += 16,
            unlike => return length + unlike.trailing_zeros() as usize / 8,
        }
    }
    length + one[length..].iter().zip(&other[length..]).take_while(|(a, b)| a == b).count()
}

/// The length of a number that has no sign or exponent.
#[inline]
fn number_len(bytes: &[u8]) -> Option<usize> {
    let digits = |from: usize| {
        Some(from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count())
            .filter(|end| *end > from)
    };
    let whole = if bytes.starts_with(b"0") { 1 } else { digits(0)? };
    if bytes.get(whole) == Some(&b'.') { digits(whole + 1) } else { Some(whole) }
}

/// The length of a string's body, if it is not empty, and whether it has escapes.
#[inline]
fn string_len(bytes: &[u8]) -> Option<(usize, bool)> {
    let (mut length, mut has_escapes) = (0, false);
    loop {
        length += plain_len(bytes.get(length..)?, false);
        match bytes.get(length)? {
            b'"' if length > 0 => return Some((length, has_escapes)),
            b'\\' => (length, has_escapes) = (length + 2, true),
            _ => return None,
        }
    }
}

/// A string literal's text, unless it is invalid or has half of a surrogate pair.
#[inline]
fn decode((literal, has_escapes): (&[u8], bool)) -> Option<Cow<'_, str>> {
    match has_escapes {
        false => str::from_utf8(&literal[1..literal.len() - 1]).ok().map(Cow::Borrowed),
        true => String::from_utf8(json::decode_string(literal)?).ok().map(Cow::Owned),
    }
}
