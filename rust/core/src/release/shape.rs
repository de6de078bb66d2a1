//! Redactions in JSON, shaped so that it stays JSON.

use std::ops::Range;
use std::sync::Arc;

use super::edits::{Edits, Redaction};
use crate::decoding::{Structure, Syntax};
use crate::json;
use crate::matching::Text;
use crate::policy::Form;
use crate::reason::Result;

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

    /// What `range` says to a parser, unless it is more than one value, or ends inside an escape.
    pub fn value_at(&self, range: Range<usize>) -> Option<String> {
        let mut pieces = Vec::new();
        self.divide(range.clone(), &Arc::default(), 0, &mut pieces);
        let [piece] = &pieces[..] else { return None };
        let mut escapes = Edits::default();
        for (escape, meaning) in self.structure.escapes(piece.range.clone()) {
            escapes.push(escape.clone(), meaning.to_string());
        }
        let mut value = String::new();
        escapes.render(piece.range.start, self.text.slice(piece.range.clone()), &mut value);
        (!splits_escape(&range, self.structure)).then_some(value)
    }

    /// Turns ordered, disjoint redactions into edits.
    pub fn apply(&self, redactions: impl IntoIterator<Item = Redaction>, edits: &mut Edits) {
        let (mut pieces, mut covered) = (Vec::new(), self.from);
        for Redaction { range, replacement } in redactions {
            let escape = |at: usize| self.structure.escapes(at..at).next().map(|(it, _)| it);
            let start = escape(range.start).map_or(range.start, |it| it.start).max(covered);
            let end = escape(range.end).map_or(range.end, |it| it.end).min(self.text.end());
            // The one before may have taken, with an escape, all of this one but punctuation.
            let is_spent = range.start < start
                && self.structure.zones(start..end).all(|(_, it)| it.syntax == Syntax::Punctuation);
            if start < end && !is_spent {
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

fn splits_escape(range: &Range<usize>, structure: &Structure) -> bool {
    structure.undecided_escape().is_some_and(|start| start < range.end)
        || [range.start, range.end].iter().any(|&at| structure.escapes(at..at).next().is_some())
}

/// `value` as it must be written to take the place of the word at `range`, if it can.
pub(super) fn in_place_of(
    range: Range<usize>,
    value: &Arc<str>,
    structure: &Structure,
) -> Option<Arc<str>> {
    // Its opening bracket may have been taken for that of a list.
    let (_, zone) = structure.zones(range.end - 1..range.end).next()?;
    (!splits_escape(&range, structure)).then(|| escaped(Arc::clone(value), zone.depth))
}

/// Gives each of some ordered, disjoint `items` of a whole text, with the structure around it.
pub(super) fn visit<T>(
    whole: &str,
    form: Form,
    items: impl Iterator<Item = (Range<usize>, T)>,
    mut visit: impl FnMut(T, &Shaper) -> Result<()>,
) -> Result<()> {
    let (mut items, mut structure, mut read_to) = (items.peekable(), form.structure(), 0);
    for text in Text::whole(whole).growing(0) {
        let Some((next, _)) = items.peek() else { break };
        structure.discard_before(next.start.min(structure.undecided_escape().unwrap_or(read_to)));
        structure.read(text, std::mem::replace(&mut read_to, text.end()));
        while let Some((_, item)) = items.next_if(|(range, _)| range.end <= read_to) {
            visit(item, &Shaper { structure: &structure, text, from: 0 })?;
        }
    }
    Ok(())
}

/// The edits for ordered, disjoint redactions of a whole text.
pub(super) fn whole(whole: &str, form: Form, mut waiting: &[Redaction]) -> Edits {
    let mut structure = form.structure();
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
