//! Finding the values that a vault has, where they come without the cue that a rule needs.

use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::terms::Terms;
use super::vault::{Contents, Provenance};
use crate::reason::{Reason, Result, require};
use crate::rule::{Origin, with_grouping};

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

struct Spelling {
    text: String,
    from_turn: usize,
    is_systems: bool,
    terms: Vec<Arc<Terms>>,
}

pub(crate) struct Known {
    automaton: AhoCorasick,
    spellings: Vec<Spelling>,
}

impl Known {
    /// `history` is that of the prompt that is to be searched.
    pub fn new(vault: &Contents, history: &[u64]) -> Result<Self> {
        let mut spellings = Vec::new();
        for entry in vault.entries.values() {
            let (value, Some(from_turn)) = (&*entry.value, entry.known_from(history)) else {
                continue;
            };
            let mut texts = vec![value.to_owned()];
            if is_distinctive(value) {
                texts.push(
                    with_grouping(value).filter(|(_, groups)| !groups).map(|it| it.0).collect(),
                );
                // The automaton ignores the case of ASCII only.
                if !value.is_ascii() {
                    texts.extend([value.to_lowercase(), value.to_uppercase()]);
                }
            }
            texts.dedup();
            spellings.extend(texts.into_iter().map(|text| Spelling {
                text,
                from_turn,
                is_systems: entry.origins.contains(Origin::System),
                terms: entry.terms.clone(),
            }));
        }
        let is_small = spellings.iter().map(|it| it.text.len()).sum::<usize>() <= MAX_DFA_BYTES;
        let kind = if is_small { AhoCorasickKind::DFA } else { AhoCorasickKind::ContiguousNFA };
        let automaton = (AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(kind)))
            .build(spellings.iter().map(|it| &it.text));
        Ok(Self { automaton: automaton.or(Err(Reason::TooLarge))?, spellings })
    }

    pub fn terms(&self, spelling: usize) -> &[Arc<Terms>] {
        &self.spellings[spelling].terms
    }

    /// Gives each place in one reading of a text, with the number of the spelling there.
    pub fn find(
        &self,
        text: &str,
        place: Provenance,
        mut on_match: impl FnMut(Range<usize>, usize),
    ) -> Result<()> {
        let is_inside_word = |at: usize| {
            at > 0
                && text
                    .as_bytes()
                    .get(at - 1..=at)
                    .is_some_and(|it| it.iter().all(u8::is_ascii_alphanumeric))
        };
        // Or else a user could strike words from the system prompt, by giving them a cue.
        let is_preamble = (place.origin, place.turn) == (Origin::System, 0);
        for (count, found) in self.automaton.find_overlapping_iter(text).enumerate() {
            require(count < MATCHES_A_BYTE * text.len() + MATCH_ALLOWANCE, Reason::TooLarge)?;
            let (range, spelling) = (found.range(), &self.spellings[found.pattern()]);
            let is_word = || !is_inside_word(range.start) && !is_inside_word(range.end);
            let stands_out =
                is_distinctive(&spelling.text) || text[range.clone()] == spelling.text && is_word();
            if stands_out
                && spelling.from_turn <= place.turn
                && (spelling.is_systems || !is_preamble)
            {
                on_match(range, found.pattern().as_usize());
            }
        }
        Ok(())
    }
}
