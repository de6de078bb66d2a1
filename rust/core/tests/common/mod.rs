//! Seeded random text and policies.

// Each test crate uses a part of this.
#![allow(dead_code)]

use std::sync::Arc;

use holdback_core::Decoding::*;
use holdback_core::{
    Action, ChannelKind, Decodings, FilterSpec, Policy, Reading, RuleSpec, Source,
};

const PIECES: &[&str] = &[
    "a", "b", "ab", " ", " ", "the ", "CASE-", "12", "3456", "7", "key=", "\n", "\"", "\\", ".",
    "é", "ﬁ", "中", "１", "\u{200B}", "😀", "night", "jar", "BEGIN", "END", "@", "x.io",
];
const SPELLINGS: &[&str] = &[
    "%40",
    "%",
    "2D",
    "%2531",
    "&#64;",
    "&amp;",
    "#55;",
    "\\n",
    "\\u0037",
    "\\-",
    "**",
    "<b>",
    "<",
    "\x1B[1m",
    "٧",
    "[",
    "[\"",
    "\",",
    "{\"a\":",
    "a2V5PWFiY2RlZmdo",
];
pub const DEFAULT_DECODINGS: Decodings =
    Decodings::of(&[Escapes, Percent, Entities, Markup, Ansi, Digits]);
pub const PATTERNS: &[&str] = &[
    "CASE-[0-9]{6}",
    r"\b[a-z]{1,40}@[a-z]+\.io",
    r"key=(?P<value>\S{3,})",
    r"BEGIN[\s\S]{0,300}?END",
    "(ab)*7",
    r"\b\d{5}\b",
    "fi中",
    r"(?:[a-z]{2,9} ){3}12",
    r"(?m)^b+$",
];

/// Under emulation, one case in `HOLDBACK_THINNING` runs.
pub fn thinning() -> usize {
    std::env::var("HOLDBACK_THINNING").map_or(1, |value| value.parse().unwrap())
}

pub fn seeds(count: usize) -> std::ops::Range<u64> {
    0..count.div_ceil(thinning()) as u64
}

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    pub fn text(&mut self, most_pieces: usize) -> String {
        (0..=self.below(most_pieces)).map(|_| PIECES[self.below(PIECES.len())]).collect()
    }

    /// As `text`, with spellings and the beginnings of JSON.
    pub fn spelled_text(&mut self, most_pieces: usize) -> String {
        let count = 1 + self.below(most_pieces);
        let piece = |_| {
            let pieces = [PIECES, SPELLINGS][self.below(2)];
            pieces[self.below(pieces.len())]
        };
        (0..count).map(piece).collect()
    }

    /// As `policy`, but it decodes, and some of its rules may be built in.
    pub fn decoding_policy(&mut self) -> Arc<Policy> {
        let decodings =
            [DEFAULT_DECODINGS, DEFAULT_DECODINGS.with(Base64).with(Hex)][self.below(2)];
        let built_in_rules = self.below(4);
        self.policy_reading(Vec::new(), Reading { decodings, built_in_rules })
    }

    pub fn policy(&mut self) -> Arc<Policy> {
        self.policy_with(Vec::new())
    }

    pub fn policy_with(&mut self, terms: Vec<String>) -> Arc<Policy> {
        self.policy_reading(terms, Reading::default())
    }

    fn policy_reading(&mut self, mut terms: Vec<String>, reading: Reading) -> Arc<Policy> {
        terms.extend(["nightjar".into(), "the ab".into()]);
        let patterns = PATTERNS.iter().map(|pattern| Source::Pattern((*pattern).into()));
        let sources = patterns.chain([Source::Terms(terms)]);
        let rules: Vec<RuleSpec> = (sources.enumerate().filter(|_| self.below(2) == 0))
            .map(|(number, source)| RuleSpec {
                id: number.to_string(),
                source,
                action: if number == 5 { Action::Flag } else { Action::Redact },
                replacement: format!("<{number}>"),
                channels: ChannelKind::ALL.into(),
                filter: FilterSpec::default(),
                exceptions: Default::default(),
                style: Default::default(),
            })
            .collect();
        let cache_bytes = [8 << 10, 32 << 20][self.below(2)];
        Arc::new(Policy::with_reading(&rules, reading, cache_bytes, None).unwrap())
    }
}
