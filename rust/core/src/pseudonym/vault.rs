//! The tokens that were made for one scope, with their values.

use std::sync::{Arc, Mutex, PoisonError};

use super::contents::{Contents, Provenance};
use super::known::Known;
use super::terms::Terms;
use super::token::{self, Hasher};
use crate::reason::Result;

pub struct Vault {
    hasher: Hasher,
    /// A response keeps the contents that it began with, and a later prompt changes a copy.
    contents: Mutex<Arc<Contents>>,
    known: Mutex<Known>,
}

impl Vault {
    pub const MIN_KEY_BYTES: usize = 16;

    /// Nothing if the key is too short.
    pub fn new(key: &[u8], scope: &[u8]) -> Option<Self> {
        let hasher = Hasher::new(key, scope).filter(|_| key.len() >= Self::MIN_KEY_BYTES)?;
        Some(Self { hasher, contents: Mutex::default(), known: Mutex::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.contents().is_empty()
    }

    pub(crate) fn contents(&self) -> Arc<Contents> {
        Arc::clone(&self.contents.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// What finds the values that it has by now.
    pub(crate) fn known(&self) -> Result<Known> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.catch_up(&self.contents()).map(|()| known.clone())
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
        entry.note(terms, place);
        Ok(token::in_brackets(body))
    }

    /// Says where a value stood, if `token` was made for it.
    pub(crate) fn place(&self, token: &str, value: &str, place: Provenance) -> Result<()> {
        let body = token.trim_matches(['[', ']']).as_bytes();
        let is_made = self.contents().entries.get(body).is_some_and(|it| *it.value == *value);
        if is_made { self.token(value, &[], Some(place)).map(drop) } else { Ok(()) }
    }
}
