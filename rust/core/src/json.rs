//! JSON with the place of every value, so that a document can be edited and otherwise left alone.
//!
//! `serde_json` decides what is valid and decodes strings; this file only indexes valid text.

mod strings;

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::Range;

use arrayvec::ArrayVec;
use rustc_hash::FxBuildHasher;
use serde::de::IgnoredAny;

pub(crate) use self::strings::{decode_string, plain_len, quote};
use self::strings::{escaped_len, without_strays};
use crate::reason::{Reason, Result, require};

const MAX_DEPTH: usize = 128;

/// A value's or key's place in document order.
pub(crate) type NodeId = u32;
pub(crate) const ROOT: NodeId = 0;
const MISSING: NodeId = NodeId::MAX;

struct Node {
    start: u32,
    end: u32,
    /// The first node that is not inside this one.
    after: NodeId,
    /// For a string, its `key_bit`, or all bits if it has escapes. For an object, those of its keys.
    bits: u16,
    first_byte: u8,
    is_read: Cell<bool>,
}

impl Node {
    fn has_escapes(&self) -> bool {
        self.bits == u16::MAX && self.first_byte == b'"'
    }
}

/// Most keys that a format asks for are missing, which this tells without a search.
#[inline]
fn key_bit(key: &[u8]) -> u16 {
    1 << ((key.len() + 5 * usize::from(*key.first().unwrap_or(&0))) % 16)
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
        let mut nodes: Vec<Node> = Vec::with_capacity(if bytes.len() < 640 { 64 } else { 256 });
        // While a container is open, its `after` is the one around it.
        let (mut open, mut depth, mut keys, mut at) = (ROOT, 0, 0, 0);
        while let Some(&first_byte) = bytes.get(at) {
            let (start, mut bits, mut after) = (at as u32, 0, nodes.len() as NodeId + 1);
            at += 1;
            let mut end = at;
            match first_byte {
                b'"' => {
                    (end, bits) = string_end(bytes, at);
                    at = end;
                    // Only a key has a colon after it, though perhaps not at once.
                    match bytes.get(at) {
                        Some(b':') => (keys, at) = (keys | bits, at + 1),
                        Some(b',' | b'}' | b']') => {}
                        _ => keys |= bits,
                    }
                }
                b',' => {
                    max_marks = max_marks.checked_sub(1).ok_or(Reason::TooLarge)?;
                    continue;
                }
                b' ' | b'\t' | b'\r' | b'\n' | b':' => continue,
                b'}' | b']' => {
                    require(depth > 0, Reason::InvalidEvent)?;
                    let container = &mut nodes[open as usize];
                    (open, depth) = (container.after, depth - 1);
                    (container.end, container.after) = (at as u32, after - 1);
                    std::mem::swap(&mut container.bits, &mut keys);
                    continue;
                }
                b'{' | b'[' => {
                    max_marks = max_marks.checked_sub(1).ok_or(Reason::TooLarge)?;
                    require(depth < MAX_DEPTH, Reason::TooLarge)?;
                    (open, after, depth) = (after - 1, open, depth + 1);
                    bits = std::mem::take(&mut keys);
                }
                _ => {
                    at += bytes[at..].iter().take_while(|byte| continues_scalar(**byte)).count();
                    end = at;
                }
            }
            let (end, is_read) = (end as u32, Cell::new(false));
            nodes.push(Node { start, end, after, bits, first_byte, is_read });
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
        for object in self.all().filter(|node| node.is_object() && node.may_repeat_keys()) {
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
    #[inline]
    fn node(self) -> Option<&'a Node> {
        self.document.nodes.get(self.id as usize)
    }

    /// The first node that is not inside this one.
    #[inline]
    pub fn after(self) -> NodeId {
        self.node().map_or(0, |node| node.after)
    }

    #[inline]
    fn has_escapes(self) -> bool {
        self.node().is_some_and(Node::has_escapes)
    }

    /// Whether anyone has asked for more of this value than its type and whether it is empty.
    pub fn is_read(self) -> bool {
        self.node().is_some_and(|node| node.is_read.get())
    }

    /// Every way to a value's text leads through here.
    #[inline]
    pub fn span(self) -> Range<usize> {
        let Some(node) = self.node() else { return 0..0 };
        node.is_read.set(true);
        node.start as usize..node.end as usize
    }

    #[inline]
    pub fn raw(self) -> &'a str {
        &self.document.text[self.span()]
    }

    #[inline]
    fn first_byte(self) -> u8 {
        self.node().map_or(b'n', |node| node.first_byte)
    }

    /// Neither missing nor null.
    pub fn exists(self) -> bool {
        self.first_byte() != b'n'
    }

    /// Not missing, null, false or empty.
    #[inline]
    pub fn is_truthy(self) -> bool {
        self.node().is_some_and(|node| match node.first_byte {
            b'n' | b'f' => false,
            b'"' => node.end - node.start > 2,
            b'{' | b'[' => node.after > self.id + 1,
            _ => true,
        })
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

    /// This node and everything in it.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        (self.id..self.after()).map(move |id| self.document.node(id))
    }

    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> {
        let (document, mut next) = (self.document, self.id.saturating_add(1));
        let after = if self.is_array() { self.after() } else { 0 };
        std::iter::from_fn(move || {
            let item = (next < after).then(|| document.node(next))?;
            next = item.after();
            Some(item)
        })
    }

    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let (document, mut key) = (self.document, self.id.saturating_add(1));
        let after = if self.is_object() { self.after() } else { 0 };
        std::iter::from_fn(move || {
            let member = (key < after).then(|| (document.node(key), document.node(key + 1)))?;
            key = member.1.after();
            Some(member)
        })
    }

    /// False only if no two keys of this object are alike.
    fn may_repeat_keys(self) -> bool {
        let mut seen = ArrayVec::<u32, 64>::new();
        self.members().any(|(key, _)| {
            let hash = FxBuildHasher.hash_one(key.raw()) as u32;
            key.has_escapes() || seen.contains(&hash) || seen.try_push(hash).is_err()
        })
    }

    #[inline(always)]
    pub fn get(self, name: &str) -> Self {
        let may_have =
            |node: &Node| node.first_byte == b'{' && node.bits & key_bit(name.as_bytes()) != 0;
        let id = if self.node().is_some_and(may_have) { self.find(name) } else { MISSING };
        self.document.node(id)
    }

    fn find(self, name: &str) -> NodeId {
        let (Document { text, nodes }, bit) = (self.document, key_bit(name.as_bytes()));
        let (members, mut id) = (&nodes[..self.after() as usize], self.id as usize + 1);
        while let Some([key, value]) = members.get(id..id + 2) {
            let body = key.start as usize + 1..key.end as usize - 1;
            if key.bits == bit && text.as_bytes()[body] == *name.as_bytes()
                || key.has_escapes() && self.document.node(id as NodeId).is(name)
            {
                return id as NodeId + 1;
            }
            id = value.after as usize;
        }
        MISSING
    }

    /// Follows keys joined by dots.
    #[inline(always)]
    pub fn at(mut self, mut path: &str) -> Self {
        while let Some(dot) = path.bytes().position(|byte| byte == b'.') {
            (self, path) = (self.get(&path[..dot]), &path[dot + 1..]);
        }
        self.get(path)
    }

    /// Whether this is the string `expected`.
    #[inline]
    pub fn is(self, expected: &str) -> bool {
        match self.unescaped() {
            Some(text) => text == expected,
            None => self.has_escapes() && self.text() == expected,
        }
    }

    /// A string's text, with U+FFFD for stray surrogates; a number's digits; otherwise nothing.
    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        match self.unescaped() {
            Some(text) => Cow::Borrowed(text),
            None if self.is_string() => Cow::Owned(self.decoded()),
            None => Cow::Borrowed(if self.is_number() { self.raw() } else { "" }),
        }
    }

    fn decoded(self) -> String {
        String::from_utf8(self.wtf8().into_owned())
            .unwrap_or_else(|error| without_strays(error.as_bytes()))
    }

    #[inline]
    fn unescaped(self) -> Option<&'a str> {
        let span = (self.is_string() && !self.has_escapes()).then(|| self.span())?;
        self.document.text.get(span.start + 1..span.end - 1)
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
        if changes.range(self.id + 1..self.after()).next().is_none() {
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

/// The JSON object or list that `text` is, if it is one.
pub(crate) fn as_document(text: &str) -> Option<Document<'_>> {
    text.trim_ascii_start().starts_with(['{', '[']).then(|| Document::parse(text).ok())?
}

/// Where the string ends whose text begins at `start`, and its `Node::bits`.
#[inline]
fn string_end(bytes: &[u8], start: usize) -> (usize, u16) {
    let rest = &bytes[start..];
    let length = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
    match rest.get(length) {
        Some(b'\\') => (start + length + escaped_len(&rest[length..]) + 1, u16::MAX),
        _ => (start + length + 1, key_bit(&rest[..length])),
    }
}

fn continues_scalar(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'a'..=b'z' | b'A'..=b'Z')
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

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Some are spellings of one text, and some share a `key_bit`.
    const STRINGS: [&str; 12] =
        ["", "a", r"\u0061", "ab", "ac", "q", r"a\n", r"a\u000a", r"\\", r#"\"\\n"#, r"\t\/", "é"];

    fn below(seed: &mut u64, limit: usize) -> usize {
        *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (*seed >> 33) as usize % limit
    }

    /// Random JSON. Members have different values, so a key that `repeats` makes it ambiguous.
    fn write(seed: &mut u64, depth: usize, repeats: &mut bool) -> String {
        let string = |seed: &mut u64| format!("\"{}\"", STRINGS[below(seed, STRINGS.len())]);
        let space = |seed: &mut u64| ["", "", " ", "\n"][below(seed, 4)];
        match below(seed, if depth == 0 { 2 } else { 5 }) {
            0 => string(seed),
            1 => ["0", "-1.5e+3", "null", "true", "false"][below(seed, 5)].into(),
            2 => {
                let items = (0..below(seed, 3)).map(|_| write(seed, depth - 1, repeats));
                format!("[{}]", Vec::from_iter(items).join(","))
            }
            _ => {
                let (mut keys, mut members) = (BTreeSet::new(), Vec::new());
                for number in 0..below(seed, 4) {
                    let (key, value) = (string(seed), write(seed, depth - 1, repeats));
                    *repeats |= !keys.insert(serde_json::from_str::<String>(&key).unwrap());
                    members.push(format!("{key}{}:{}[{number},{value}]", space(seed), space(seed)));
                }
                format!("{{{}{}}}", members.join(","), space(seed))
            }
        }
    }

    fn compare(ours: Json, expected: &Value) {
        assert_eq!(&serde_json::from_str::<Value>(ours.raw()).unwrap(), expected);
        assert_eq!(ours.items().count(), expected.as_array().map_or(0, Vec::len));
        ours.items().zip(0..).for_each(|(item, at)| compare(item, &expected[at]));
        for literal in STRINGS {
            let text: String = serde_json::from_str(&format!("\"{literal}\"")).unwrap();
            assert_eq!(ours.is(&text), expected.as_str() == Some(&text));
            match expected.get(&text) {
                Some(member) => compare(ours.get(&text), member),
                None => assert!(!ours.get(&text).exists()),
            }
        }
    }

    #[test]
    fn the_index_agrees_with_serde_json() {
        let mut ambiguous = 0;
        for mut seed in 0..5000 {
            let mut repeats = false;
            let text = write(&mut seed, 3, &mut repeats);
            let document = Document::parse(&text).unwrap();
            assert_eq!(document.repeats_keys().is_err(), repeats, "{text}");
            match repeats {
                true => ambiguous += 1,
                false => compare(document.root(), &serde_json::from_str(&text).unwrap()),
            }
        }
        assert!((200..2500).contains(&ambiguous), "{ambiguous}");
    }

    #[test]
    fn a_repeated_key_is_found_after_many_others() {
        let members = String::from_iter((0..200).map(|number| format!("\"k{number}\":0,")));
        assert!(
            Document::parse(&format!("{{{members}\"k199\":1}}")).unwrap().repeats_keys().is_err()
        );
    }
}
