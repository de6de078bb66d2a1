//! Finding the values that a vault has, where they come without the cue that a rule needs.

use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::contents::{Contents, Provenance};
use crate::reason::{Reason, Result, require};
use crate::rule::with_grouping;

/// A shorter value, such as `Ann`, would turn up inside many words.
const MIN_DISTINCTIVE_BYTES: usize = 6;
/// Values that are inside each other can all match at each byte.
const MATCHES_A_BYTE: usize = 4;
const MATCH_ALLOWANCE: usize = 1024;
/// Up to this size the faster automaton is also quick to build.
const MAX_DFA_BYTES: usize = 2048;

/// Whether it is looked for inside words too, and in other spellings.
pub(super) fn is_distinctive(value: &str) -> bool {
    value.len() >= MIN_DISTINCTIVE_BYTES
}

fn spellings(value: &str) -> Vec<String> {
    let mut texts = vec![value.to_owned()];
    if is_distinctive(value) {
        texts.push(with_grouping(value).filter(|(_, groups)| !groups).map(|it| it.0).collect());
        // The automaton ignores the case of ASCII only.
        if !value.is_ascii() {
            texts.extend([value.to_lowercase(), value.to_uppercase()]);
        }
    }
    texts.dedup();
    texts
}

/// Finds the values of a range of entries.
struct Block {
    entries: Range<usize>,
    automaton: AhoCorasick,
    /// For each pattern, the number of its entry.
    numbers: Vec<usize>,
}

impl Block {
    fn new(vault: &Contents, entries: Range<usize>) -> Result<Self> {
        let spelled = |number| {
            spellings(&vault.numbered(number).value).into_iter().map(move |it| (number, it))
        };
        let (numbers, texts): (Vec<_>, Vec<_>) = entries.clone().flat_map(spelled).unzip();
        let is_small = texts.iter().map(String::len).sum::<usize>() <= MAX_DFA_BYTES;
        let kind = if is_small { AhoCorasickKind::DFA } else { AhoCorasickKind::ContiguousNFA };
        let automaton =
            AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(kind)).build(texts);
        Ok(Self { entries, automaton: automaton.or(Err(Reason::TooLarge))?, numbers })
    }
}

/// Each block is over twice as large as the next, so a vault that grows a value at a time has few
/// of them, and builds each value into few.
#[derive(Clone, Default)]
pub(crate) struct Known(Vec<Arc<Block>>);

impl Known {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn catch_up(&mut self, vault: &Contents) -> Result<()> {
        let mut new = self.0.last().map_or(0, |last| last.entries.end)..vault.made.len();
        while let Some(smaller) = self.0.pop_if(|last| last.entries.len() <= 2 * new.len()) {
            new.start = smaller.entries.start;
        }
        if !new.is_empty() {
            self.0.push(Arc::new(Block::new(vault, new)?));
        }
        Ok(())
    }

    /// Gives each place in one reading of a text, with the number of the entry whose value is there.
    pub fn find(
        &self,
        vault: &Contents,
        text: &str,
        place: Provenance,
        mut on_match: impl FnMut(Range<usize>, usize),
    ) -> Result<()> {
        let is_inside_word = |at: usize| {
            let around = text.as_bytes().get(at.wrapping_sub(1)..at + 1);
            around.is_some_and(|it| it.iter().all(u8::is_ascii_alphanumeric))
        };
        let matches = self.0.iter().flat_map(|block| {
            let found = block.automaton.find_overlapping_iter(text);
            found.map(|it| (it.range(), block.numbers[it.pattern()]))
        });
        for (count, (range, number)) in matches.enumerate() {
            require(count < MATCHES_A_BYTE * text.len() + MATCH_ALLOWANCE, Reason::TooLarge)?;
            let (entry, written) = (vault.numbered(number), &text[range.clone()]);
            let is_word = !is_inside_word(range.start) && !is_inside_word(range.end);
            if (is_distinctive(written) || is_word && *written == *entry.value)
                && entry.is_looked_for(place)
            {
                on_match(range, number);
            }
        }
        Ok(())
    }
}
