//! The tokens that were made for one scope, with their values.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::starts::Starts;
use super::terms::Terms;
use super::token::{self, Hash, Hasher};
use crate::reason::{Reason, Result, require};
use crate::rule::{Argument, Origin, Origins};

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

#[derive(Clone)]
pub(crate) struct Entry {
    pub value: Arc<str>,
    /// Of each rule that has found it. All must agree before it is restored.
    pub terms: Vec<Arc<Terms>>,
    pub(super) origins: Origins,
    /// The answer's policy lets the value pass, wherever it came from.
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

    /// The first turn in which it is replaced: any, unless this very conversation brought it up.
    pub(super) fn known_from(&self, history: &[u64]) -> Option<usize> {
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
    bytes: usize,
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// For an answer that may have some values in any case.
    pub fn allowing(mut self: Arc<Self>, is_allowed: impl Fn(&str) -> bool) -> Arc<Self> {
        let gains = |entry: &Entry| !entry.may_reach_reader() && is_allowed(&entry.value);
        if self.entries.values().any(gains) {
            Arc::make_mut(&mut self).entries.values_mut().for_each(|it| it.is_allowed = gains(it));
        }
        self
    }

    /// A value keeps the kind under which it was first found, so that it has one token.
    fn admit(&mut self, value: &str, hash: Hash, kind: &str) -> Result<(&[u8], &mut Entry)> {
        if !self.tokens.contains_key(&hash) {
            let has_room = self.tokens.len() < MAX_VALUES && self.bytes + value.len() <= MAX_BYTES;
            require(has_room, Reason::TooLarge)?;
            let (body, (terms, origins, first_found)) =
                (token::body(kind, hash), Default::default());
            self.bytes += value.len();
            self.starts.add(&body);
            self.entries.insert(
                body.clone(),
                Entry { value: value.into(), terms, origins, is_allowed: false, first_found },
            );
            self.tokens.insert(hash, body);
        }
        let body = &self.tokens[&hash];
        // Two values never share a token, not even by the rarest chance.
        let entry = self.entries.get_mut(body).filter(|entry| *entry.value == *value);
        entry.map(|entry| (&body[..], entry)).ok_or(Reason::Blocked)
    }
}

pub struct Vault {
    hasher: Hasher,
    /// A response keeps the contents that it began with, and a later prompt changes a copy.
    contents: Mutex<Arc<Contents>>,
}

impl Vault {
    pub const MIN_KEY_BYTES: usize = 16;

    /// Nothing if the key is too short.
    pub fn new(key: &[u8], scope: &[u8]) -> Option<Self> {
        let hasher = Hasher::new(key, scope).filter(|_| key.len() >= Self::MIN_KEY_BYTES)?;
        Some(Self { hasher, contents: Mutex::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.contents().is_empty()
    }

    pub(crate) fn contents(&self) -> Arc<Contents> {
        Arc::clone(&self.contents.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The token for a value that was found under these `terms`. Until the vault has been told
    /// where the value stood, it is neither restored nor looked for.
    pub(crate) fn token(
        &self,
        value: &str,
        terms: &[Arc<Terms>],
        place: Option<Provenance>,
    ) -> Result<String> {
        let (hash, kind) = (self.hasher.hash(value), terms.first().map_or("value", |it| &it.kind));
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        let (body, entry) = Arc::make_mut(&mut contents).admit(value, hash, kind)?;
        for new in terms {
            entry.terms.retain(|old| old.author != new.author);
            entry.terms.push(Arc::clone(new));
        }
        if let Some(Provenance { origin, turn, history }) = place {
            entry.origins = entry.origins.with(origin);
            if entry.known_from(history).is_none_or(|known| known > turn) {
                entry.first_found = Some((turn, history.get(turn).copied().unwrap_or_default()));
            }
        }
        Ok(token::in_brackets(body))
    }

    /// Says where a value stood, if `token` was made for it.
    pub(crate) fn place(&self, token: &str, value: &str, place: Provenance) -> Result<()> {
        let body = token.trim_matches(['[', ']']).as_bytes();
        let is_made = self.contents().entries.get(body).is_some_and(|it| *it.value == *value);
        if is_made { self.token(value, &[], Some(place)).map(drop) } else { Ok(()) }
    }
}
