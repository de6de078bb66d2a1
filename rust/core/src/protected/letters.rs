//! A document's letters and digits, as it is written and as a page shows it.

use std::ops::Range;

use super::markup::{Markup, Piece};
use crate::decoding::{Decoding, Decodings, Layer};
use crate::matching::Text;
use crate::symbols::{Kind, Symbol, symbols_of, weight_if_plain};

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

/// Some of the letters that a page may not show.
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
    fn of(text: &str) -> Self {
        let mut letters = Self { bytes: Vec::with_capacity(text.len()), ..Self::default() };
        letters.read(text);
        letters
    }

    fn read(&mut self, mut text: &str) {
        while let Some(c) = text.chars().next() {
            let read = match self.markup.is_idle() && !Markup::is_opener(c) {
                true if c.is_ascii() => self.read_ascii(text.as_bytes()),
                true => self.read_wide(text),
                false => 0,
            };
            if read == 0 {
                symbols_of(c).for_each(|symbol| self.add(symbol));
            }
            text = &text[read.max(c.len_utf8())..];
        }
    }

    /// Reads some letters of three bytes that are their own plain spelling, as most of Japanese is.
    fn read_wide(&mut self, text: &str) -> usize {
        let weights = text.as_bytes().as_chunks().0.iter().map_while(weight_if_plain);
        let (count, weight) =
            weights.fold((0, 0), |(count, sum), it| (count + 1, sum + usize::from(it)));
        self.bytes.extend_from_slice(&text.as_bytes()[..3 * count]);
        self.weight += weight;
        3 * count
    }

    /// Reads some ASCII that starts no markup, with no branch to guess wrong at the end of each word.
    fn read_ascii(&mut self, text: &[u8]) -> usize {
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
            (Piece::Same, Some(last)) if last.letters.end == start => {
                last.letters.end = self.bytes.len()
            }
            _ => {
                let is_number = self.markup.is_in_number() || self.markup.is_bracketed();
                self.changes.push(Change { letters: start..self.bytes.len(), is_number });
            }
        }
    }

    fn add_whole(&self, corpus: &mut Vec<u8>) {
        corpus.extend_from_slice(&self.bytes);
        corpus.push(0);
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
            places.extend(is_new(change).then_some(shown.len()..shown.len()));
        }
        shown.extend_from_slice(&self.bytes[copied..]);
        let shown = simdutf8::basic::from_utf8(&shown).expect("letters are whole characters");
        for stretch in stretches(shown, &places, reach) {
            corpus.extend_from_slice(shown[stretch].as_bytes());
            corpus.push(0);
        }
    }
}

/// The disjoint parts of a text that take in its `places`, with letters of weight `reach` around each.
fn stretches(text: &str, places: &[Range<usize>], reach: usize) -> Vec<Range<usize>> {
    let mut stretches = Vec::<Range<usize>>::new();
    for (number, place) in places.iter().enumerate() {
        // Neither walk passes a neighbour, whose own goes further. So the time is linear.
        let floor = stretches.last().map_or(0, |last| last.end);
        let ceiling = places.get(number + 1).map_or(text.len(), |next| next.start);
        let start = place.start - bytes_within(text[floor..place.start].chars().rev(), reach);
        let end = place.end + bytes_within(text[place.end..ceiling].chars(), reach);
        match stretches.last_mut().filter(|_| start == floor) {
            Some(last) => last.end = end,
            None => stretches.push(start..end),
        }
    }
    stretches
}

/// The size of the first of these characters, up to a weight of `reach`.
fn bytes_within(chars: impl Iterator<Item = char>, reach: usize) -> usize {
    let mut weight = 0;
    let near = chars.take_while(|c| {
        weight += match c.is_ascii() {
            true => usize::from(c.is_ascii_alphanumeric()),
            false => symbols_of(*c).map(|it| usize::from(it.kind.weight())).sum(),
        };
        weight <= reach
    });
    near.map(char::len_utf8).sum()
}

/// Adds to `corpus` each spelling of the document in which a run of `min_chars` is to be found, with
/// a zero after each. A run that is looked up weighs `reach` at most.
pub(super) fn add_document(document: &str, min_chars: usize, reach: usize, corpus: &mut Vec<u8>) {
    // Without terminal codes, the search for escapes is a faster one.
    let has_codes = memchr::memchr(0x1B, document.as_bytes()).is_some();
    let names = if has_codes { ESCAPES.with(Decoding::Ansi) } else { ESCAPES };
    let mut layer = Layer::default();
    layer.decode(Text::whole(document), names, &[], true);
    let letters = Letters::of(layer.text().from(0));
    if letters.weight >= min_chars {
        letters.add_whole(corpus);
        // A number may be the text's own, so it is both kept and left out.
        letters.add_without(|it| !it.is_number, |it| !it.is_number, reach, corpus);
        letters.add_without(|_| true, |it| it.is_number, reach, corpus);
    }
    // An escape such as `\(` has no letter either way.
    let has_letters = |it: &Range<usize>| document[it.clone()].contains(char::is_alphanumeric);
    let escapes = layer.replaced().iter().map(|it| it.source.clone()).filter(has_letters);
    let escapes = Vec::from_iter(escapes);
    for stretch in stretches(document, &escapes, reach) {
        let written = Letters::of(&document[stretch]);
        if written.weight >= min_chars {
            written.add_whole(corpus);
        }
    }
}
