//! One rule's documents, as their letters and digits.

use std::ops::RangeInclusive;

use super::letters::add_document;
use super::suffixes::{PADDING, Suffixes};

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
        let mut text = Vec::with_capacity(size + size / 4);
        text.extend(PADDING);
        for document in documents {
            add_document(document, min_chars, min_chars + SPARE, &mut text);
        }
        if text.len() == PADDING.len() {
            return Ok(None);
        }
        let depth = min_chars * if text.is_ascii() { 1 } else { MAX_BYTES_A_CHAR } + SPARE;
        Ok(Some(Self { suffixes: Suffixes::new(text, depth), min_chars }))
    }

    /// Whether a run of this weight and size is a finding, if a document has it.
    #[inline]
    pub(super) fn is_enough(&self, weight: usize, bytes: usize) -> bool {
        weight >= self.min_chars || bytes >= self.min_chars * MAX_BYTES_A_CHAR
    }
}
