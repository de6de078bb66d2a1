//! One rule's documents, as their letters and digits.

use std::ops::RangeInclusive;

use super::markup::Markup;
use super::suffixes::{PADDING, Suffixes};
use crate::decoding::{Decoding, Decodings, Layer};
use crate::matching::Text;
use crate::symbols::{Symbol, symbols_of};

const MAX_BYTES: usize = 64 << 20;
const MIN_CHARS: RangeInclusive<usize> = 4..=1000;
/// A Hangul syllable has nine. Only a heap of marks, which weigh nothing, has more than this.
const MAX_BYTES_A_CHAR: usize = 12;
/// A run that is looked up may have one symbol more than it needs at each end.
const SPARE: usize = 8;

pub(crate) struct Corpus {
    pub(super) suffixes: Suffixes,
    min_chars: usize,
}

impl Corpus {
    /// Nothing if no document is long enough to be found.
    pub fn new(documents: &[String], min_chars: usize) -> Result<Option<Self>, String> {
        let size: usize = documents.iter().map(String::len).sum();
        if size > MAX_BYTES {
            return Err(format!("its documents are over {} MiB; make two rules", MAX_BYTES >> 20));
        }
        if !MIN_CHARS.contains(&min_chars) {
            return Err(format!("min_chars must be {} to {}", MIN_CHARS.start(), MIN_CHARS.end()));
        }
        let mut text = Vec::with_capacity(PADDING.len() + size);
        text.extend(PADDING);
        for document in documents {
            let start = text.len();
            match add_symbols(document, &mut text) >= min_chars {
                true => text.push(0),
                false => text.truncate(start),
            }
            add_as_shown(document, min_chars + SPARE, &mut text);
        }
        text.shrink_to_fit();
        let depth = min_chars * if text.is_ascii() { 1 } else { MAX_BYTES_A_CHAR } + SPARE;
        let is_empty = text.len() == PADDING.len();
        Ok((!is_empty).then(|| Self { suffixes: Suffixes::new(text, depth), min_chars }))
    }

    /// Whether a run of this weight and size is a finding, if a document has it.
    #[inline]
    pub(super) fn is_enough(&self, weight: usize, bytes: usize) -> bool {
        weight >= self.min_chars || bytes >= self.min_chars * MAX_BYTES_A_CHAR
    }
}

#[inline(always)]
fn push(symbol: Symbol, text: &mut Vec<u8>) {
    match symbol.char.is_ascii() {
        true => text.push(symbol.char as u8),
        false => text.extend_from_slice(symbol.char.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

/// Returns their weight.
fn add_symbols(document: &str, text: &mut Vec<u8>) -> usize {
    let mut weight = 0;
    for c in document.chars() {
        if c.is_ascii() {
            // Without a branch, which would guess wrong at the end of every word.
            let symbol = Symbol::of_ascii(c as u8);
            let is_kept = usize::from(symbol.kind.is_significant());
            text.push(symbol.char as u8);
            text.truncate(text.len() - 1 + is_kept);
            weight += is_kept;
            continue;
        }
        for symbol in symbols_of(c).filter(|it| it.kind.is_significant()) {
            push(symbol, text);
            weight += usize::from(symbol.kind.weight());
        }
    }
    weight
}

/// Adds the document without its escapes and markup, but only within `reach` of where that differs.
fn add_as_shown(document: &str, reach: usize, text: &mut Vec<u8>) {
    let names = Decodings::of(&[Decoding::Escapes, Decoding::Percent, Decoding::Entities]);
    let (mut layer, mut markup) = (Layer::default(), Markup::default());
    layer.decode(Text::whole(document), names, &[], true);
    let mut escapes = layer.replaced().iter().map(|it| it.decoded.start).peekable();
    // Each byte has the weight of the symbol that starts there.
    let mut shown = Vec::with_capacity(document.len());
    let (mut weights, mut changes) = (Vec::with_capacity(document.len()), Vec::new());
    for (offset, c) in layer.text().from(0).char_indices() {
        let mut is_changed = escapes.next_if(|start| *start <= offset).is_some();
        let mut add = |symbol: Symbol| {
            if markup.hides(symbol) {
                is_changed = true;
            } else if symbol.kind.is_significant() {
                push(symbol, &mut shown);
                weights.push(symbol.kind.weight());
                weights.resize(shown.len(), 0);
            }
        };
        if c.is_ascii() {
            add(Symbol::of_ascii(c as u8))
        } else {
            symbols_of(c).for_each(add)
        }
        if is_changed && changes.last() != Some(&shown.len()) {
            changes.push(shown.len());
        }
    }

    let span = |weights: &mut dyn Iterator<Item = &u8>| {
        let mut sum = 0;
        let near = weights.take(reach * MAX_BYTES_A_CHAR).take_while(|weight| {
            sum += usize::from(**weight);
            sum <= reach
        });
        near.count()
    };
    // Changes that stand this close are in one stretch, so no byte is walked over many times.
    let mut added_to = 0;
    for near in changes.chunk_by(|a, b| b - a <= reach) {
        let (first, last) = (near[0], near[near.len() - 1]);
        let start = first - span(&mut weights[..first].iter().rev());
        let end = last + span(&mut weights[last..].iter());
        if start < added_to {
            text.pop();
        }
        text.extend(&shown[start.max(added_to)..end]);
        text.push(0);
        added_to = end;
    }
}
