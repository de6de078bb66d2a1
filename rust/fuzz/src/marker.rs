//! The fixed rules for provider streams and bodies, and the value that they must hide.

use std::sync::{Arc, LazyLock};

use holdback_core::Decoding::{self, *};
use holdback_core::{Action, Decodings, Policy, Reading, RuleSpec, Source};

use crate::dice::Dice;
use crate::rules::redacting;

pub const MARKER: &str = "MARK-42";
/// No text before or after one of these changes what it decodes to.
pub const SPELLED_MARKERS: [&str; 4] = ["MARK%2D42", "MARK&#45;42", r"MARK\-42", r"MARK\u002d42"];
/// None ends in an assertion, so leaving a channel finds nothing that the whole text would not.
const PATTERNS: [&str; 4] = ["MARK-[0-9]{2}", "key=(?P<value>[a-z]{3,})", "😀é|x😀", "7[0-9]{4}"];
/// The one whose value can grow.
pub const OPEN_ENDED_RULE: usize = 1;

pub const DEFAULT_DECODINGS: [Decoding; 6] = [Escapes, Percent, Entities, Markup, Ansi, Digits];

/// The same rules under one reading, with different effects.
pub struct Policies {
    pub name: &'static str,
    pub redacting: Arc<Policy>,
    pub blocking: Arc<Policy>,
    /// Holds the same text back, and then lets every match pass.
    pub lenient: Arc<Policy>,
    pub decodes: bool,
}

impl Policies {
    pub fn literal() -> &'static Self {
        static LITERAL: LazyLock<Policies> =
            LazyLock::new(|| Policies::new("literal", Decodings::default(), 0));
        &LITERAL
    }

    pub fn decoding(dice: &mut Dice) -> &'static Self {
        static ALL: LazyLock<[Policies; 3]> = LazyLock::new(|| {
            let default = Decodings::of(&DEFAULT_DECODINGS);
            [
                Policies::new("own", default, 0),
                Policies::new("built-in", default, PATTERNS.len()),
                Policies::new("mixed with binary", default.with(Base64).with(Hex), 2),
            ]
        });
        &ALL[dice.below(ALL.len())]
    }

    fn new(name: &'static str, decodings: Decodings, built_in_rules: usize) -> Self {
        let policy = |adjust: fn(&mut RuleSpec)| {
            let sources = PATTERNS.map(|pattern| Source::Pattern(pattern.into()));
            let mut rules = Vec::from_iter((0..).zip(sources).map(|(at, it)| redacting(at, it)));
            rules.iter_mut().for_each(adjust);
            let reading = Reading { decodings, built_in_rules };
            Policy::with_reading(&rules, reading, Policy::DEFAULT_CACHE_BYTES, None).unwrap().into()
        };
        Self {
            name,
            redacting: policy(|_| {}),
            blocking: policy(|rule| rule.action = Action::Block),
            lenient: policy(|rule| rule.filter.allow = vec![".".into()]),
            decodes: decodings != Decodings::default(),
        }
    }

    /// Whether `text` has the marker in a spelling that this reading knows.
    pub fn sees_marker_in(&self, text: &str) -> bool {
        text.contains(MARKER) || self.decodes && SPELLED_MARKERS.iter().any(|it| text.contains(it))
    }
}
