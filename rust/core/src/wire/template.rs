//! A short cut for an event that is shaped like the one before.
//!
//! If an event held one piece of text and was otherwise clean, then an event with the same bytes
//! around another piece and other padding means the same. Comparing bytes replaces parsing.

use std::borrow::Cow;
use std::ops::Range;

use super::parts::PartId;
use crate::json::{self, Document, Json, NodeId, ROOT, plain_len};
use crate::release::ChannelId;

/// Larger events are rare, and would be a second copy to keep.
const MAX_BYTES: usize = 2048;

#[derive(Clone, Copy)]
enum Hole {
    Text,
    Padding,
    Counter,
    Spaces,
}

/// Where the text of a matching event goes.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub node: NodeId,
    pub channel: ChannelId,
    pub part: PartId,
}

#[derive(Default)]
pub(super) struct Template {
    /// The event without its holes.
    bytes: Vec<u8>,
    /// Each hole, and its place in `bytes`.
    holes: Vec<(usize, Hole)>,
    pub target: Option<Target>,
}

impl Template {
    /// `document` was parsed from `frame`, and `padding` are nodes of it.
    pub fn learn(&mut self, frame: &[u8], document: &Document, padding: &[Json], target: Target) {
        let (payload, text) = (document.text, document.node(target.node));
        let offset = (payload.as_ptr() as usize).wrapping_sub(frame.as_ptr() as usize);
        // An event that ends in a carriage return may not have ended, and joined lines are a copy.
        let is_whole = frame.ends_with(b"\n") && offset < frame.len();
        if frame.len() > MAX_BYTES || !is_whole || !text.is_string() {
            return;
        }
        let inside = |string: Json| string.span().start + 1..string.span().end - 1;
        let mut holes: Vec<(Range<usize>, Hole)> = vec![(inside(text), Hole::Text)];
        holes.extend(padding.iter().map(|&node| match node {
            _ if node.id == ROOT => {
                let brace = node.span().end - 1;
                (payload[..brace].trim_end_matches(' ').len()..brace, Hole::Spaces)
            }
            _ if node.is_string() => (inside(node), Hole::Padding),
            _ => (node.span(), Hole::Counter),
        }));
        holes.sort_unstable_by_key(|(range, _)| range.start);
        self.bytes.clear();
        self.holes.clear();
        let mut copied = 0;
        for (range, hole) in holes {
            self.bytes.extend(&frame[copied..offset + range.start]);
            self.holes.push((self.bytes.len(), hole));
            copied = offset + range.end;
        }
        self.bytes.extend(&frame[copied..]);
        self.target = Some(target);
    }

    /// If `input` starts with such an event, its length and its text.
    #[inline]
    pub fn matches<'a>(&self, input: &'a [u8]) -> Option<(usize, Cow<'a, str>)> {
        let (mut rest, mut compared, mut text) = (input, 0, None);
        for &(place, hole) in &self.holes {
            rest = rest.strip_prefix(&self.bytes[compared..place])?;
            compared = place;
            let length = match hole {
                Hole::Text => {
                    let (length, has_escapes) = string_len(rest)?;
                    text =
                        Some((&input[input.len() - rest.len() - 1..][..length + 2], has_escapes));
                    length
                }
                Hole::Padding => plain_len(rest, true),
                Hole::Spaces => rest.iter().take_while(|byte| **byte == b' ').count(),
                Hole::Counter => match rest {
                    [b'0', ..] => 1,
                    [b'1'..=b'9', ..] => {
                        rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
                    }
                    _ => return None,
                },
            };
            rest = &rest[length..];
        }
        rest = rest.strip_prefix(&self.bytes[compared..])?;
        Some((input.len() - rest.len(), decode(text?)?))
    }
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
