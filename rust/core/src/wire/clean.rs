//! A short cut for the strings that one response repeats, such as its settings and its sources.
//!
//! A string in which the rules have found nothing is remembered by a keyed hash, and is not searched
//! again in the same way.

use std::hash::{BuildHasher, RandomState};

use rustc_hash::FxHashSet;

use crate::reason::Result;
use crate::release::Response;
use crate::rule::ChannelKind;

/// As many as a table of 256 places holds. Then it starts afresh.
const MAX_TEXTS: usize = 224;

/// How a text is searched.
#[derive(Clone, Copy, Hash)]
pub(super) enum Reading {
    /// As an unclaimed string.
    String { is_no_echo: bool },
    /// As a token of a text of this kind, whose findings are counted there.
    Token(ChannelKind),
}

#[derive(Default)]
pub(super) struct CleanTexts {
    /// Only to compare the short cut with the plain path.
    pub is_disabled: bool,
    /// Secret, so that nobody can write two texts with one hash.
    key: RandomState,
    hashes: FxHashSet<u64>,
}

impl CleanTexts {
    /// The redacted form of `text`, or nothing if it passes as it is.
    pub fn inspect(
        &mut self,
        text: &str,
        reading: Reading,
        response: &mut Response,
    ) -> Result<Option<String>> {
        let hash = self.key.hash_one((reading, text));
        if self.hashes.contains(&hash) {
            return Ok(None);
        }
        let findings_before = response.inspector.findings_seen;
        let redacted = match reading {
            Reading::String { is_no_echo } => {
                response.whole(ChannelKind::Other).no_echo(is_no_echo).string(text)?
            }
            Reading::Token(kind) => response.whole(kind).again().text(text)?,
        };
        let is_clean = redacted.is_none() && findings_before == response.inspector.findings_seen;
        if is_clean && !self.is_disabled {
            match self.hashes.len() {
                0 => self.hashes.reserve(MAX_TEXTS / 8),
                MAX_TEXTS => self.hashes.clear(),
                _ => {}
            }
            self.hashes.insert(hash);
        }
        Ok(redacted)
    }
}
