//! What a vault holds: each token's value, where that has stood, and who may get it back.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::starts::Starts;
use super::terms::Terms;
use super::token::{self, Hash};
use crate::reason::{Reason, Result, require};
use crate::rule::{Argument, Origin, Origins, comparable};

const MAX_VALUES: usize = 10_000;
const MAX_BYTES: usize = 1 << 20;

/// Where in a prompt a value stands.
#[derive(Clone, Copy)]
pub(crate) struct Provenance<'a> {
    pub origin: Origin,
    pub turn: usize,
    /// For each turn, a digest of the conversation up to its end.
    pub history: &'a [u64],
}

impl Provenance<'_> {
    /// Whether it is the opening system prompt, or a tool's definition.
    fn is_preamble(self) -> bool {
        (self.origin, self.turn) == (Origin::System, 0)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Entry {
    pub value: Arc<str>,
    /// Of each rule that has found it. All must agree before it is restored.
    pub terms: Vec<Arc<Terms>>,
    origins: Origins,
    is_in_preamble: bool,
    /// The reader may have the value in any case, wherever it came from.
    is_allowed: bool,
    /// The number and the digest of the turn in which it was first found.
    first_found: Option<(usize, u64)>,
}

impl Entry {
    pub fn may_reach_reader(&self) -> bool {
        let agreed = self.terms.iter().fold(self.origins, |left, it| left.and(it.restore_from));
        self.is_allowed || !agreed.is_empty()
    }

    pub fn may_reach(&self, argument: Argument) -> bool {
        self.may_reach_reader() && self.terms.iter().all(|it| it.restore_to.name(argument))
    }

    /// It has been found under these `terms`, and stood in that `place`.
    pub(super) fn note(&mut self, terms: &[Arc<Terms>], place: Option<Provenance>) {
        for new in terms {
            self.terms.retain(|old| old.author != new.author);
            self.terms.push(Arc::clone(new));
        }
        let Some(place @ Provenance { origin, turn, history }) = place else { return };
        self.origins = self.origins.with(origin);
        self.is_in_preamble |= place.is_preamble();
        if self.known_from(history).is_none_or(|known| known > turn) {
            self.first_found = Some((turn, history.get(turn).copied().unwrap_or_default()));
        }
    }

    /// A user must not be able to strike words from the system prompt, by giving them a cue.
    pub(super) fn is_looked_for(&self, place: Provenance) -> bool {
        self.known_from(place.history).is_some_and(|turn| turn <= place.turn)
            && (self.is_in_preamble || !place.is_preamble())
    }

    /// The first turn in which it is replaced: any, unless this very conversation brought it up.
    fn known_from(&self, history: &[u64]) -> Option<usize> {
        self.first_found
            .map(|(turn, digest)| if history.get(turn) == Some(&digest) { turn } else { 0 })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Contents {
    /// By token, without its brackets.
    pub(super) entries: BTreeMap<Vec<u8>, Entry>,
    pub(super) starts: Starts,
    tokens: BTreeMap<Hash, Vec<u8>>,
    /// In the order in which they were made, which numbers their entries.
    pub(super) made: Vec<Vec<u8>>,
    bytes: usize,
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn numbered(&self, number: usize) -> &Entry {
        &self.entries[&self.made[number]]
    }

    /// For an answer. Its reader may also have what `is_allowed`, and their own values as a tool or
    /// the system prompt has spelled them.
    pub fn allowing(mut self: Arc<Self>, is_allowed: impl Fn(&str) -> bool) -> Arc<Self> {
        if self.entries.values().all(Entry::may_reach_reader) {
            return self;
        }
        let own = self.entries.values().filter(|entry| entry.may_reach_reader());
        let own = HashSet::<String>::from_iter(own.map(|entry| comparable(&entry.value)));
        let gains = |entry: &Entry| {
            !entry.may_reach_reader()
                && (own.contains(&comparable(&entry.value)) || is_allowed(&entry.value))
        };
        if self.entries.values().any(gains) {
            Arc::make_mut(&mut self).entries.values_mut().for_each(|it| it.is_allowed = gains(it));
        }
        self
    }

    /// A value keeps the kind under which it was first found, so that it has one token.
    pub(super) fn admit(
        &mut self,
        value: &str,
        hash: Hash,
        kind: &str,
    ) -> Result<(&[u8], &mut Entry)> {
        if !self.tokens.contains_key(&hash) {
            let has_room = self.tokens.len() < MAX_VALUES && self.bytes + value.len() <= MAX_BYTES;
            require(has_room, Reason::TooLarge)?;
            let body = token::body(kind, hash);
            self.bytes += value.len();
            self.starts.add(&body);
            self.entries.insert(body.clone(), Entry { value: value.into(), ..Entry::default() });
            self.made.push(body.clone());
            self.tokens.insert(hash, body);
        }
        let body = &self.tokens[&hash];
        // Two values never share a token, not even by the rarest chance.
        let entry = self.entries.get_mut(body).filter(|entry| *entry.value == *value);
        entry.map(|entry| (&body[..], entry)).ok_or(Reason::Blocked)
    }
}
