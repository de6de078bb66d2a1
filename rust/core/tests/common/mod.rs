//! Seeded random text and policies.

// Each test crate uses a part of this.
#![allow(dead_code)]

use std::sync::Arc;

use holdback_core::{Action, ChannelKind, FilterSpec, Policy, RuleSpec, Source};

const PIECES: &[&str] = &[
    "a", "b", "ab", " ", " ", "the ", "CASE-", "12", "3456", "7", "key=", "\n", "\"", "\\", ".",
    "é", "ﬁ", "中", "１", "\u{200B}", "😀", "night", "jar", "BEGIN", "END", "@", "x.io",
];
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

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    pub fn text(&mut self, most_pieces: usize) -> String {
        (0..=self.below(most_pieces)).map(|_| PIECES[self.below(PIECES.len())]).collect()
    }

    pub fn policy(&mut self) -> Arc<Policy> {
        self.policy_with(Vec::new())
    }

    pub fn policy_with(&mut self, mut terms: Vec<String>) -> Arc<Policy> {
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
            })
            .collect();
        Arc::new(Policy::new(&rules, [8 << 10, 32 << 20][self.below(2)], None).unwrap())
    }
}
