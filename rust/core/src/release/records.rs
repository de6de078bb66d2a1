//! JSON records and tool arguments: inspected on decoded keys and values, valid after redaction.

use std::collections::VecDeque;
use std::ops::Range;

use super::edits::{Edits, Redaction};
use super::inspector::Work;
use super::unit::{Cut, UnitKind};
use super::whole::redacted;
use crate::decoding::{Decoding, Decodings, Layer};
use crate::json::{self, Document, ValueEnd};
use crate::matching::{Text, Window};
use crate::reason::{Reason, Result, require};

/// Splits a channel into lines, the elements of a top-level array, or one lone value.
#[derive(Default)]
pub(super) struct Records {
    pub cuts: VecDeque<Cut>,
    read_to: usize,
    /// The record being read, and its start.
    current: Option<(ValueEnd, usize)>,
    in_array: bool,
    /// A value has ended, and the comma or newline that allows the next has not come.
    needs_separator: bool,
    /// Whether nothing but commas and whitespace has come since the last record.
    follows_record: bool,
}

impl Records {
    pub fn read(&mut self, text: &Window, work: &mut Work) -> Result<()> {
        while let bytes @ [byte, ..] = text.view().from(self.read_to).as_bytes() {
            if let Some((end, _)) = &mut self.current {
                let Some(length) = end.find(bytes) else {
                    self.read_to += bytes.len();
                    break;
                };
                self.read_to += length;
                self.complete(text, work)?;
            } else if self.read_punctuation(*byte)? {
                self.read_to += 1;
                if self.follows_record {
                    self.cuts.pop_back_if(|last| last.kind == UnitKind::Punctuation);
                    self.cuts.push_back(Cut::new(self.read_to, UnitKind::Punctuation));
                }
            } else {
                self.current = Some((ValueEnd::default(), self.read_to));
            }
        }
        Ok(())
    }

    /// Whether `byte` lies between records rather than at the start of one.
    fn read_punctuation(&mut self, byte: u8) -> Result<bool> {
        match byte {
            b'\n' if !self.in_array => self.needs_separator = false,
            b' ' | b'\t' | b'\r' | b'\n' => {}
            b',' if self.in_array && self.needs_separator => self.needs_separator = false,
            // The closing bracket tells the client that the list is whole, so it waits.
            b']' if self.in_array => {
                (self.in_array, self.needs_separator, self.follows_record) = (false, true, false)
            }
            _ if self.needs_separator => return Err(Reason::InvalidEvent),
            b'[' if !self.in_array => (self.in_array, self.follows_record) = (true, false),
            b'{' | b'[' | b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => return Ok(false),
            _ => return Err(Reason::InvalidEvent),
        }
        Ok(true)
    }

    fn complete(&mut self, text: &Window, work: &mut Work) -> Result<()> {
        let Some((_, start)) = self.current.take() else { return Ok(()) };
        inspect(&Document::parse(text.view().slice(start..self.read_to))?, start, work)?;
        let cut = Cut::new(self.read_to, UnitKind::Record);
        self.cuts.push_back(Cut { content_start: Some(start), ..cut });
        (self.needs_separator, self.follows_record) = (true, true);
        Ok(())
    }

    pub fn finish(&mut self, text: &Window, work: &mut Work) -> Result<()> {
        if self.current.as_ref().is_some_and(|(end, _)| end.in_scalar()) && !self.in_array {
            self.complete(text, work)?;
        }
        require(self.current.is_none() && !self.in_array, Reason::Incomplete)?;
        self.cuts.push_back(Cut::new(self.read_to, UnitKind::Punctuation));
        Ok(())
    }
}

/// Inspects the record at `start`.
fn inspect(record: &Document, start: usize, work: &mut Work) -> Result<()> {
    for (leaf, redacted) in work.whole().json(record.root())? {
        work.edits.push(start + leaf.span().start..start + leaf.span().end, redacted);
    }
    Ok(())
}

/// Inspects a string argument that has come apart from its `key`.
pub(super) fn inspect_value(key: &str, text: &str, work: &mut Work) -> Result<()> {
    if let Some(redacted) = work.whole().member(key, &json::quote(text))? {
        work.edits.push(0..text.len(), Document::parse(&redacted)?.root().text());
    }
    Ok(())
}

/// Whether arguments may have been cut short: they are neither empty nor JSON.
pub(super) fn may_be_unfinished(arguments: &str) -> bool {
    !arguments.trim().is_empty() && Document::parse(arguments).is_err()
}

pub(super) fn inspect_arguments(raw: &str, work: &mut Work) -> Result<()> {
    match Document::parse(raw) {
        Ok(arguments) => inspect(&arguments, 0, work),
        // Nothing is repaired, so a redaction blocks. Its escapes are read in any policy.
        Err(Reason::InvalidEvent) => {
            let is_clean = work.whole().text(raw)?.is_none()
                && (!raw.contains('\\') || work.whole().again().text(&unescape(raw))?.is_none());
            require(is_clean, Reason::Blocked)
        }
        Err(reason) => Err(reason),
    }
}

/// Decodes each escape in text that is not JSON.
fn unescape(raw: &str) -> String {
    let mut layer = Layer::default();
    layer.decode(Text::whole(raw), Decodings::of(&[Decoding::Escapes]), &[], true);
    layer.text().from(0).into()
}

/// A record as a scanner should read it: with no escape that JSON does not need.
pub(crate) fn readable(record: &str) -> String {
    let Ok(document) = Document::parse(record) else { return record.to_owned() };
    let strings = document.all().filter(|node| node.is_string());
    splice(record, strings.map(|string| (string.span(), json::quote(&string.text()))))
}

/// Applies ordered, disjoint spans of a `readable` record to the keys and values that they touch.
pub(crate) fn redact_spans(record: &str, spans: &[Redaction]) -> Result<String> {
    let document = Document::parse(record).map_err(|_| Reason::Blocked)?;
    let span_at = |range: Range<usize>| {
        let position = spans.partition_point(|span| span.range.end <= range.start);
        spans.get(position).filter(|span| span.range.start < range.end).map(|_| position)
    };
    let scalars = document.all().filter(|node| !node.is_object() && !node.is_array());
    let mut applied = vec![false; spans.len()];
    let leaves = scalars.filter(|leaf| span_at(leaf.span()).is_some()).map(|leaf| {
        let mut at = leaf.span().start + usize::from(leaf.is_string());
        let text = if leaf.is_string() { leaf.text() } else { leaf.raw().into() };
        let (mut own, mut labelled) = (Vec::<Redaction>::new(), None);
        for (start, c) in text.char_indices() {
            let width = json::quote(c.encode_utf8(&mut [0; 4])).len() - 2;
            let range = start..start + c.len_utf8();
            match (span_at(at..at + width), own.last_mut()) {
                (Some(span), Some(last)) if labelled == Some(span) => last.range.end = range.end,
                (Some(span), _) => {
                    own.push(Redaction { range, ..spans[span].clone() });
                    (labelled, applied[span]) = (Some(span), true);
                }
                (None, _) => {}
            }
            at += width;
        }
        (leaf.span(), json::quote(redacted(&text, &own).as_deref().unwrap_or(&text)))
    });
    let edited = splice(record, leaves);
    // A span of nothing but punctuation cannot be honoured.
    require(!applied.contains(&false), Reason::Blocked).map(|()| edited)
}

fn splice(text: &str, replacements: impl Iterator<Item = (Range<usize>, String)>) -> String {
    let mut edits = Edits::default();
    replacements.for_each(|(range, replacement)| edits.push(range, replacement));
    edits.applied_to(text)
}
