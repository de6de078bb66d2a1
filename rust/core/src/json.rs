//! JSON with the place of every value, so that a document can be edited and otherwise left alone.
//!
//! `serde_json` decides what is valid and decodes strings; this file only indexes valid text.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_bytes::ByteBuf;

use crate::reason::{Reason, Result, require};

const MAX_DEPTH: usize = 128;

/// A value's or key's place in document order.
pub(crate) type NodeId = u32;
pub(crate) const ROOT: NodeId = 0;

#[derive(Clone, Copy, Default)]
struct Node {
    start: u32,
    end: u32,
    /// The first node that is not inside this one.
    after: NodeId,
    /// For a string.
    has_escapes: bool,
}

pub(crate) struct Document<'a> {
    pub text: &'a str,
    /// An object's children are its keys and values in turn.
    nodes: Vec<Node>,
}

/// What to write in place of a node: other JSON, or nothing.
pub(crate) type Changes = BTreeMap<NodeId, Option<String>>;

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        validate(text).and_then(|()| Self::index(text, usize::MAX))
    }

    /// As Python's `json` writes it: with `NaN` and `Infinity`. It may have so many commas and
    /// opening brackets.
    pub fn parse_loosely(text: &'a str, max_marks: usize) -> Result<Self> {
        let finite = |_| validate(&text.replace("NaN", "0.0").replace("Infinity", "0.0"));
        if validate(text).or_else(finite).is_ok() {
            return Self::index(text, max_marks);
        }
        // A start that is too deep is so whatever follows it.
        Self::index(&text[..text.floor_char_boundary(4096)], max_marks)
            .and(Err(Reason::InvalidEvent))
    }

    #[inline]
    fn index(text: &'a str, mut max_marks: usize) -> Result<Self> {
        require(u32::try_from(text.len()).is_ok(), Reason::TooLarge)?;
        let bytes = text.as_bytes();
        let mut nodes: Vec<Node> = Vec::with_capacity(48);
        let mut open: Vec<usize> = Vec::new();
        let mut at = 0;
        while let Some(byte) = bytes.get(at) {
            let (start, mut has_escapes) = (at, false);
            at += 1;
            if matches!(byte, b',' | b'{' | b'[') {
                max_marks = max_marks.checked_sub(1).ok_or(Reason::TooLarge)?;
            }
            match byte {
                b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' => continue,
                b'}' | b']' => {
                    let container = open.pop().ok_or(Reason::InvalidEvent)?;
                    (nodes[container].end, nodes[container].after) =
                        (at as u32, nodes.len() as NodeId);
                    continue;
                }
                b'{' | b'[' => {
                    require(open.len() < MAX_DEPTH, Reason::TooLarge)?;
                    open.push(nodes.len());
                }
                b'"' => {
                    at += plain_len(&bytes[at..], false);
                    has_escapes = bytes.get(at) == Some(&b'\\');
                    at += 1 + if has_escapes { escaped_len(&bytes[at..]) } else { 0 };
                }
                _ => at += bytes[at..].iter().take_while(|byte| continues_scalar(**byte)).count(),
            }
            let after = nodes.len() as NodeId + 1;
            nodes.push(Node { start: start as u32, end: at as u32, after, has_escapes });
        }
        Ok(Self { text, nodes })
    }

    pub fn root(&self) -> Json<'_> {
        self.node(ROOT)
    }

    pub fn node(&self, id: NodeId) -> Json<'_> {
        Json { document: self, id }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn all(&self) -> impl Iterator<Item = Json<'_>> {
        (0..self.nodes.len() as NodeId).map(|id| self.node(id))
    }

    /// Whether some object repeats a key. Two values for it fail, as clients keep either.
    pub fn repeats_keys(&self) -> Result<bool> {
        let (mut members, mut repeats) = (Vec::new(), false);
        for object in self.all().filter(|node| node.is_object()) {
            members.clear();
            members.extend(object.members().map(|(key, value)| (key.text(), value.raw())));
            members.sort_unstable_by(|a, b| (a.0.len(), &a.0).cmp(&(b.0.len(), &b.0)));
            for pair in members.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
                require(pair[0].1 == pair[1].1, Reason::InvalidEvent)?;
                repeats = true;
            }
        }
        Ok(repeats)
    }

    /// The document with other JSON for some keys and scalars, and every other byte as it is.
    pub fn spliced(&self, changes: &Changes) -> String {
        let (mut output, mut copied) = (String::with_capacity(self.text.len()), 0);
        for (id, json) in changes {
            let span = self.node(*id).span();
            output.extend([&self.text[copied..span.start], json.as_deref().unwrap_or("null")]);
            copied = span.end;
        }
        output + &self.text[copied..]
    }

    /// The document with `changes` made. Untouched values keep their spelling.
    pub fn rewritten(&self, changes: &Changes) -> String {
        let mut output = String::with_capacity(self.text.len());
        self.root().write(changes, &mut output);
        output
    }
}

fn validate(text: &str) -> Result<()> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(|_| Reason::InvalidEvent)
}

/// A value or key in a document. Looking into what is not there gives a missing value.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    document: &'a Document<'a>,
    pub id: NodeId,
}

impl<'a> Json<'a> {
    fn node(self) -> Node {
        self.document.nodes.get(self.id as usize).copied().unwrap_or_default()
    }

    pub fn span(self) -> Range<usize> {
        self.node().start as usize..self.node().end as usize
    }

    pub fn raw(self) -> &'a str {
        &self.document.text[self.span()]
    }

    fn first_byte(self) -> u8 {
        self.document.text.as_bytes()[self.span()].first().copied().unwrap_or(b'n')
    }

    /// Neither missing nor null.
    pub fn exists(self) -> bool {
        self.first_byte() != b'n'
    }

    /// Not missing, null, false or empty.
    pub fn is_truthy(self) -> bool {
        match self.first_byte() {
            b'n' | b'f' => false,
            b'"' => self.raw().len() > 2,
            b'{' | b'[' => self.children().next().is_some(),
            _ => true,
        }
    }

    pub fn is_object(self) -> bool {
        self.first_byte() == b'{'
    }

    pub fn is_array(self) -> bool {
        self.first_byte() == b'['
    }

    pub fn is_string(self) -> bool {
        self.first_byte() == b'"'
    }

    pub fn is_key(self) -> bool {
        self.is_string()
            && self.document.text[self.span().end..].trim_ascii_start().starts_with(':')
    }

    pub fn is_number(self) -> bool {
        matches!(self.first_byte(), b'-' | b'0'..=b'9')
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let (document, after) = (self.document, self.node().after);
        let inside = move |id: NodeId| (id < after).then(|| document.node(id));
        std::iter::successors(inside(self.id.saturating_add(1)), move |child| {
            inside(child.node().after)
        })
    }

    /// This node and everything in it.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        (self.id..self.node().after).map(move |id| self.document.node(id))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let is_array = self.is_array();
        self.children().take_while(move |_| is_array)
    }

    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let (document, mut key) = (self.document, self.id.saturating_add(1));
        let after = if self.is_object() { self.node().after } else { 0 };
        std::iter::from_fn(move || {
            let member = (key < after).then(|| (document.node(key), document.node(key + 1)))?;
            key = member.1.node().after;
            Some(member)
        })
    }

    pub fn get(self, name: &str) -> Self {
        let found = self.members().find(|(key, _)| key.is(name));
        found.map_or(self.document.node(NodeId::MAX), |(_, value)| value)
    }

    /// Follows keys joined by dots.
    pub fn at(self, path: &str) -> Self {
        path.split('.').fold(self, Self::get)
    }

    /// Whether this is the string `expected`.
    #[inline]
    pub fn is(self, expected: &str) -> bool {
        match self.node().has_escapes {
            true => self.text() == expected,
            false => self.span().len() == expected.len() + 2 && self.unescaped() == Some(expected),
        }
    }

    /// A string's text, with U+FFFD for stray surrogates; a number's digits; otherwise nothing.
    pub fn text(self) -> Cow<'a, str> {
        match self.unescaped() {
            Some(text) => Cow::Borrowed(text),
            None if self.is_string() => {
                let stray = |error: std::string::FromUtf8Error| without_strays(error.as_bytes());
                Cow::Owned(String::from_utf8(self.wtf8().into_owned()).unwrap_or_else(stray))
            }
            None => Cow::Borrowed(if self.is_number() { self.raw() } else { "" }),
        }
    }

    fn unescaped(self) -> Option<&'a str> {
        let body = self.raw().strip_prefix('"')?.strip_suffix('"')?;
        (!self.node().has_escapes).then_some(body)
    }

    /// A string's bytes: UTF-8, in which a stray surrogate is encoded like any code point.
    pub fn wtf8(self) -> Cow<'a, [u8]> {
        match self.unescaped() {
            Some(text) => Cow::Borrowed(text.as_bytes()),
            None => Cow::Owned(decode_string(self.raw().as_bytes()).unwrap_or_default()),
        }
    }

    fn write(self, changes: &Changes, output: &mut String) {
        if let Some(Some(replacement)) = changes.get(&self.id) {
            return output.push_str(replacement);
        }
        if changes.range(self.id + 1..self.node().after).next().is_none() {
            return output.push_str(self.raw());
        }
        let kept = |value: &Self| changes.get(&value.id) != Some(&None);
        // A member that is repeated is changed only where it first stands, so the rest must go.
        let mut seen = BTreeSet::new();
        let members = self.members().filter(|(key, value)| {
            let key = key.text();
            // The length comes first, as it tells most keys apart without reading them.
            seen.insert((key.len(), key, value.raw()))
        });
        let members = members.map(|(key, value)| (Some(key), value));
        let entries = members.chain(self.items().map(|item| (None, item)));
        output.push(self.first_byte().into());
        for (position, (key, value)) in entries.filter(|(_, value)| kept(value)).enumerate() {
            output.push_str(if position == 0 { "" } else { "," });
            if let Some(key) = key {
                key.write(changes, output);
                output.push(':');
            }
            value.write(changes, output);
        }
        output.push(if self.is_object() { '}' } else { ']' });
    }
}

/// WTF-8 with one U+FFFD for each stray surrogate, which is as long.
fn without_strays(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks
        .flat_map(|it| [it.valid(), if it.invalid() == [0xED] { "\u{FFFD}" } else { "" }])
        .collect()
}

/// Decodes a string literal to WTF-8.
pub(crate) fn decode_string(literal: &[u8]) -> Option<Vec<u8>> {
    serde_json::from_slice(literal).ok().map(ByteBuf::into_vec)
}

/// The JSON object or list that `text` is, if it is one.
pub(crate) fn as_document(text: &str) -> Option<Document<'_>> {
    text.trim_ascii_start().starts_with(['{', '[']).then(|| Document::parse(text).ok())?
}

/// `text` as a string literal. Unicode's line separators are escaped, as some clients split on them.
pub(crate) fn quote(text: &str) -> String {
    let literal = serde_json::Value::from(text).to_string();
    if literal.is_ascii() {
        return literal;
    }
    literal
        .replace('\u{85}', r"\u0085")
        .replace('\u{2028}', r"\u2028")
        .replace('\u{2029}', r"\u2029")
}

/// How many bytes come before a quote that is not escaped. Most escapes are of something else, so
/// it looks for quotes alone.
fn escaped_len(bytes: &[u8]) -> usize {
    let backslashes = |at: usize| bytes[..at].iter().rev().take_while(|it| **it == b'\\').count();
    memchr::memchr_iter(b'"', bytes).find(|at| backslashes(*at) % 2 == 0).unwrap_or(bytes.len())
}

fn continues_scalar(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}

/// How many bytes come before a quote, a backslash or a control, or if `ascii` any other byte.
#[inline]
pub(crate) fn plain_len(bytes: &[u8], ascii: bool) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let (words, tail) = bytes.as_chunks();
    for (number, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let stops = (equal(b'"') | equal(b'\\') | below(word, b' ') | if ascii { word } else { 0 })
            & (ONES << 7);
        if stops != 0 {
            return 8 * number + stops.trailing_zeros() as usize / 8;
        }
    }
    let is_plain =
        |byte: &&u8| !matches!(**byte, b'"' | b'\\' | ..b' ') && (byte.is_ascii() || !ascii);
    8 * words.len() + tail.iter().take_while(is_plain).count()
}

/// Finds where a value ends while it arrives in pieces. It does not validate.
#[derive(Default)]
pub(crate) struct ValueEnd {
    started: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl ValueEnd {
    /// Whether the value so far is a number or a word, which ends with the input.
    pub fn in_scalar(&self) -> bool {
        self.started && self.depth == 0 && !self.in_string
    }

    /// How many of `bytes` complete the value, if they do. The first call starts at the value.
    pub fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            if self.in_scalar() {
                if continues_scalar(byte) {
                    continue;
                }
                return Some(at);
            }
            self.started = true;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.escaped = byte == b'\\',
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if self.in_scalar() && matches!(byte, b'"' | b'}' | b']') {
                return Some(at + 1);
            }
        }
        None
    }
}
