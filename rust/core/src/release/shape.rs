//! Redactions in JSON, shaped so that it stays JSON.

use std::ops::Range;
use std::sync::Arc;

use super::edits::{Edits, Redaction};
use crate::decoding::{Structure, Syntax};
use crate::json;
use crate::matching::Text;

/// What one label replaces.
struct Piece {
    range: Range<usize>,
    label: Arc<str>,
    /// How many JSON strings it is in.
    depth: u8,
    /// The number or word that it is in, which becomes a string.
    scalar: Option<Range<usize>>,
}

pub(super) struct Shaper<'a> {
    pub structure: &'a Structure,
    pub text: Text<'a>,
    /// The text before this offset is final.
    pub from: usize,
}

impl Shaper<'_> {
    /// The last offset up to `hold` that is in no escape, no scalar and none of `waiting`.
    pub fn floor(&self, mut hold: usize, waiting: &[Redaction]) -> usize {
        loop {
            hold = self.structure.split_by(hold).map_or(hold, |split| split.start);
            match waiting.get(waiting.partition_point(|it| it.range.end <= hold)) {
                Some(split) if split.range.start < hold => hold = split.range.start,
                _ => return hold.max(self.from),
            }
        }
    }

    /// Turns ordered, disjoint redactions into edits.
    pub fn apply(&self, redactions: impl IntoIterator<Item = Redaction>, edits: &mut Edits) {
        let (mut pieces, mut covered) = (Vec::new(), self.from);
        for Redaction { range, replacement } in redactions {
            let escape = |at: usize| self.structure.escapes(at..at).next().map(|(it, _)| it);
            let start = escape(range.start).map_or(range.start, |it| it.start).max(covered);
            let end = escape(range.end).map_or(range.end, |it| it.end).min(self.text.end());
            if start < end {
                self.divide(start..end, &replacement, 0, &mut pieces);
                covered = end;
            }
        }
        for run in pieces.chunk_by(|a, b| a.scalar.is_some() && a.scalar == b.scalar) {
            let Piece { range, label, depth, scalar } = &run[0];
            let Some(scalar) = scalar else {
                edits.push(range.clone(), escaped(label.clone(), *depth));
                continue;
            };
            let mut inside = Edits::default();
            run.iter().for_each(|piece| inside.push(piece.range.clone(), piece.label.clone()));
            let mut string = String::new();
            inside.render(scalar.start, self.text.slice(scalar.clone()), &mut string);
            edits.push(scalar.clone(), escaped(json::quote(&string).into(), *depth));
        }
    }

    /// Leaves JSON's punctuation out of a span. One that reaches beyond the JSON, or has nothing
    /// but punctuation, is replaced as text.
    fn divide(&self, span: Range<usize>, label: &Arc<str>, depth: u8, pieces: &mut Vec<Piece>) {
        let piece = |range, scalar| Piece { range, label: label.clone(), depth, scalar };
        let zones = || self.structure.zones(span.clone());
        let (known, mut string_start) = (pieces.len(), span.start);
        if !zones().any(|(_, zone)| zone.depth <= depth && zone.syntax == Syntax::Text) {
            for (extent, zone) in zones().filter(|(_, zone)| zone.depth == depth) {
                let extent = extent.start..extent.end.min(self.text.end());
                let own = extent.start.max(span.start)..extent.end.min(span.end);
                if string_start < own.start {
                    self.divide(string_start..own.start, label, depth + 1, pieces);
                }
                string_start = own.end;
                if zone.syntax == Syntax::Scalar {
                    pieces.push(piece(own, Some(extent).filter(|it| it.start >= self.from)));
                }
            }
            if string_start < span.end {
                self.divide(string_start..span.end, label, depth + 1, pieces);
            }
        }
        if pieces.len() == known {
            pieces.push(piece(span.clone(), None));
        }
        // Text that took in part of a scalar leaves no whole one for its neighbour to quote.
        for at in known.max(1)..pieces.len() {
            let (start, end) = (pieces[at].range.start, pieces[at - 1].range.end);
            let shared = pieces[at - 1].scalar.clone();
            if shared != pieces[at].scalar {
                pieces[at].scalar.take_if(|scalar| scalar.start < end);
                let earlier = pieces[..at].iter_mut().rev();
                let overlapped = shared.filter(|scalar| scalar.end > start);
                earlier
                    .map_while(|it| it.scalar.take_if(|it| Some(&*it) == overlapped.as_ref()))
                    .count();
            }
        }
    }
}

/// `text` as it is written inside so many JSON strings.
fn escaped(text: Arc<str>, depth: u8) -> Arc<str> {
    (0..depth).fold(text, |text, _| {
        let literal = json::quote(&text);
        if literal.len() == text.len() + 2 { text } else { literal[1..literal.len() - 1].into() }
    })
}

/// The edits for ordered, disjoint redactions of a whole text.
pub(super) fn whole(whole: &str, mut structure: Structure, mut waiting: &[Redaction]) -> Edits {
    let (mut edits, mut from, mut read_to) = (Edits::default(), 0, 0);
    for text in Text::whole(whole).growing(0) {
        if waiting.is_empty() {
            break;
        }
        structure.read(text, std::mem::replace(&mut read_to, text.end()));
        let shaper = Shaper { structure: &structure, text, from };
        from = if read_to == whole.len() { read_to } else { shaper.floor(read_to, waiting) };
        let due;
        (due, waiting) = waiting.split_at(waiting.partition_point(|it| it.range.end <= from));
        shaper.apply(due.iter().cloned(), &mut edits);
        structure.discard_before(from);
    }
    edits
}
