//! A token's format, version 1: `[kind_hash]`. Providers store histories with tokens in them, so
//! the same key, scope and value must give the same token in every release.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const DOMAIN: &[u8] = b"holdback pseudonym 1\0";
/// Crockford's, which has no two characters that look alike.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const HASH_CHARS: usize = 10;
const MAX_KIND_CHARS: usize = 24;
/// Without the brackets.
pub(super) const MAX_CHARS: usize = MAX_KIND_CHARS + 1 + HASH_CHARS;

pub(super) type Hash = [u8; HASH_CHARS];

pub(super) struct Hasher(Hmac<Sha256>);

impl Hasher {
    pub fn new(key: &[u8], scope: &[u8]) -> Option<Self> {
        let mac = Hmac::new_from_slice(key).ok()?.chain_update(DOMAIN);
        Some(Self(mac.chain_update((scope.len() as u64).to_be_bytes()).chain_update(scope)))
    }

    /// The first 50 bits of the value's HMAC.
    pub fn hash(&self, value: &str) -> Hash {
        let digest = self.0.clone().chain_update(value).finalize().into_bytes();
        let bits = u64::from_be_bytes(std::array::from_fn(|at| digest[at]));
        std::array::from_fn(|at| ALPHABET[(bits >> (59 - 5 * at)) as usize % ALPHABET.len()])
    }
}

/// What tells a model the sort of a value: `email` for the rule `pii.email`.
pub(super) fn kind_of(id: &str) -> String {
    let name = id.rsplit(['.', ':']).next().unwrap_or(id).to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined = Vec::from_iter(words).join("_");
    let kind = joined.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    match kind[..kind.len().min(MAX_KIND_CHARS)].trim_end_matches('_') {
        "" => "value".into(),
        kind => kind.into(),
    }
}

/// A token without its brackets.
pub(super) fn body(kind: &str, hash: Hash) -> Vec<u8> {
    [kind.as_bytes(), b"_", &hash].concat()
}

pub(super) fn in_brackets(body: &[u8]) -> String {
    format!("[{}]", String::from_utf8_lossy(body))
}
