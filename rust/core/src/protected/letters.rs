//! A document's letters and digits, as it is written and as a page shows it.

use std::ops::Range;

use super::markup::{Markup, Piece};
use crate::decoding::{Decoding, Decodings, Layer};
use crate::matching::Text;
use crate::symbols::{Kind, Symbol, symbols_of};

const ESCAPES: Decodings =
    Decodings::of(&[Decoding::Escapes, Decoding::Percent, Decoding::Entities]);

/// For each ASCII byte: its plain spelling, `OPENER`, or zero if it is neither.
static ASCII: [u8; 256] = {
    let (mut table, mut byte) = ([OPENER; _], 0u8);
    while byte.is_ascii() {
        if byte.is_ascii_alphanumeric() {
            table[byte as usize] = byte.to_ascii_lowercase();
        } else if !Markup::is_opener(byte as char) {
            table[byte as usize] = 0;
        }
        byte += 1;
    }
    table
};
/// Also for the bytes that are not ASCII.
const OPENER: u8 = 0xFF;

/// Some of the letters that a page may not show. It has none if it only marks an escape.
struct Change {
    letters: Range<usize>,
    is_number: bool,
}

#[derive(Default)]
struct Letters {
    bytes: Vec<u8>,
    weight: usize,
    markup: Markup,
    changes: Vec<Change>,
}

impl Letters {
    /// An escape has been undone at each of the `escapes`.
    fn of(text: &str, escapes: impl Iterator<Item = usize>) -> Self {
        let (mut letters, mut start) = (Self::default(), 0);
        letters.bytes.reserve(text.len());
        for escape in escapes {
            letters.read(&text[std::mem::replace(&mut start, escape)..escape]);
            let at = letters.bytes.len();
            letters.changes.push(Change { letters: at..at, is_number: false });
        }
        letters.read(&text[start..]);
        letters
    }

    fn read(&mut self, mut text: &str) {
        while let Some(c) = text.chars().next() {
            if self.markup.is_idle() && c.is_ascii() && !Markup::is_opener(c) {
                text = &text[self.read_plain(text.as_bytes())..];
            } else {
                symbols_of(c).for_each(|symbol| self.add(symbol));
                text = &text[c.len_utf8()..];
            }
        }
    }

    /// Reads some ASCII that starts no markup, with no branch to guess wrong at the end of each word.
    fn read_plain(&mut self, text: &[u8]) -> usize {
        let (mut kept, mut length, mut read) = ([0; 128], 0, 0);
        for plain in text.iter().take(kept.len()).map(|byte| ASCII[usize::from(*byte)]) {
            if plain == OPENER {
                break;
            }
            kept[length % kept.len()] = plain;
            (length, read) = (length + usize::from(plain != 0), read + 1);
        }
        self.bytes.extend_from_slice(&kept[..length]);
        self.weight += length;
        read
    }

    #[inline(always)]
    fn add(&mut self, symbol: Symbol) {
        let (piece, start) = (self.markup.read(symbol), self.bytes.len());
        if symbol.kind.is_significant() {
            symbol.append_to(&mut self.bytes);
            self.weight += usize::from(symbol.kind.weight());
        }
        match (piece, self.changes.last_mut()) {
            (Piece::None, _) => {}
            _ if self.markup.is_bracketed() && symbol.kind != Kind::Digit => {}
            (Piece::Same, Some(last)) if !last.letters.is_empty() && last.letters.end == start => {
                last.letters.end = self.bytes.len()
            }
            _ => {
                let is_number = self.markup.is_in_number() || self.markup.is_bracketed();
                self.changes.push(Change { letters: start..self.bytes.len(), is_number });
            }
        }
    }

    /// Adds to `corpus` the letters without the changes that are `removed`, as far as they are within
    /// `reach` of one that `is_new`. Any other run of that length is there already.
    fn add_without(
        &self,
        removed: fn(&Change) -> bool,
        is_new: fn(&Change) -> bool,
        reach: usize,
        corpus: &mut Vec<u8>,
    ) {
        let (mut shown, mut places, mut copied) = (Vec::new(), Vec::new(), 0);
        if !self.changes.iter().any(is_new) {
            return;
        }
        shown.reserve(self.bytes.len());
        for change in self.changes.iter().filter(|it| removed(it)) {
            shown.extend_from_slice(&self.bytes[copied..change.letters.start]);
            copied = change.letters.end;
            places.extend(is_new(change).then_some(shown.len()));
        }
        shown.extend_from_slice(&self.bytes[copied..]);
        let shown = simdutf8::basic::from_utf8(&shown).expect("letters are whole characters");
        let mut added_to = 0;
        for near in places.chunk_by(|a, b| b - a <= reach) {
            let (first, last) = (near[0], near[near.len() - 1]);
            let start = first - bytes_within(shown[..first].chars().rev(), reach);
            let end = last + bytes_within(shown[last..].chars(), reach);
            if start < added_to {
                corpus.pop();
            }
            corpus.extend_from_slice(&shown.as_bytes()[start.max(added_to)..end]);
            corpus.push(0);
            added_to = end;
        }
    }
}

/// The size of the first of these letters, up to a weight of `reach`.
fn bytes_within(letters: impl Iterator<Item = char>, reach: usize) -> usize {
    let mut weight = 0;
    // Marks weigh nothing, so a heap of them needs a bound of its own.
    let near = letters.take(4 * reach).take_while(|c| {
        weight += if c.is_ascii() {
            1
        } else {
            symbols_of(*c).map(|it| usize::from(it.kind.weight())).sum()
        };
        weight <= reach
    });
    near.map(char::len_utf8).sum()
}

/// Adds to `corpus` each spelling of the document in which a run of `min_chars` is to be found, with
/// a zero after each. A run that is looked up weighs `reach` at most.
pub(super) fn add_document(document: &str, min_chars: usize, reach: usize, corpus: &mut Vec<u8>) {
    let written = Letters::of(document, std::iter::empty());
    if written.weight >= min_chars {
        corpus.extend_from_slice(&written.bytes);
        corpus.push(0);
    }
    let mut layer = Layer::default();
    // Without terminal codes, the search for escapes is a faster one.
    let has_codes = memchr::memchr(0x1B, document.as_bytes()).is_some();
    let names = if has_codes { ESCAPES.with(Decoding::Ansi) } else { ESCAPES };
    layer.decode(Text::whole(document), names, &[], true);
    let letters = match layer.replaced() {
        [] => written,
        escapes => Letters::of(layer.text().from(0), escapes.iter().map(|it| it.decoded.start)),
    };
    if letters.weight >= min_chars {
        // A number may be the text's own, so it is both kept and left out.
        letters.add_without(|it| !it.is_number, |it| !it.is_number, reach, corpus);
        letters.add_without(|_| true, |it| it.is_number, reach, corpus);
    }
}
