//! The openings of a long list of terms, hashed. They would fill every bucket.

use super::fingerprint::{Bytes, Fingerprint};
use crate::fold::is_mark;
use crate::matching::compile::{OPENING_BYTES, SYMBOLS};

const BITS_A_KEY: usize = 128;
/// Setting them makes letters caseless.
const CASE_BITS: u128 = u128::from_ne_bytes([0x20; _]);

/// A set of runs of caseless bytes, in which others are seldom found.
struct Prefixes {
    words: Vec<u64>,
    /// One for each length.
    masks: Vec<u128>,
}

impl Prefixes {
    /// A key has its bytes with their case bits set, and then zeros.
    fn of(keys: &[u128]) -> Self {
        let words = vec![0; (keys.len() * BITS_A_KEY / 64).next_power_of_two()];
        let mut prefixes = Self { words, masks: Vec::new() };
        for &key in keys {
            let (index, bits) = prefixes.slot(key);
            prefixes.words[index] |= bits;
            let mask = u128::MAX >> (key.leading_zeros() / 8 * 8);
            if !prefixes.masks.contains(&mask) {
                prefixes.masks.push(mask);
            }
        }
        prefixes
    }

    /// A word, and two of its bits.
    #[inline]
    fn slot(&self, key: u128) -> (usize, u64) {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        let word = key as u64 ^ ((key >> 64) as u64).wrapping_mul(ODD);
        let hash = (word ^ word >> 29).wrapping_mul(ODD);
        let bits = 1 << (hash >> 58) | 1 << (hash >> 52 & 63);
        ((hash >> 32) as usize & (self.words.len() - 1), bits)
    }

    #[inline]
    fn may_have(&self, key: u128) -> bool {
        let (index, bits) = self.slot(key);
        self.words[index] & bits == bits
    }

    #[inline]
    fn may_start(&self, bytes: u128) -> bool {
        self.masks.iter().fold(false, |found, mask| found | self.may_have(bytes & mask))
    }
}

pub struct Literals {
    fingerprints: Prefixes,
    /// Terms of ordinary words need these too, as their first eight bytes are all over a text.
    openings: Prefixes,
}

impl Literals {
    pub fn new(fingerprints: &[Fingerprint], openings: &[[u8; OPENING_BYTES]]) -> Self {
        let opening = |bytes: &[u8; _]| u128::from_le_bytes(*bytes);
        Self {
            fingerprints: Prefixes::of(&Vec::from_iter(fingerprints.iter().filter_map(key_of))),
            openings: Prefixes::of(&Vec::from_iter(openings.iter().map(opening))),
        }
    }

    #[inline]
    pub fn may_have_fingerprint(&self, bytes: [u8; SYMBOLS]) -> bool {
        let bytes = u128::from(u64::from_le_bytes(bytes) | CASE_BITS as u64);
        match *self.fingerprints.masks {
            [mask] => self.fingerprints.may_have(bytes & mask),
            _ => self.fingerprints.may_start(bytes),
        }
    }

    /// Only ASCII can be ruled out, and only without marks, which a reader may not see.
    #[inline]
    pub fn may_have_opening(&self, bytes: [u8; OPENING_BYTES]) -> bool {
        let is_odd = |any, byte: &u8| any | !byte.is_ascii() | is_mark(*byte);
        bytes.iter().fold(false, is_odd)
            || self.openings.may_start(u128::from_le_bytes(bytes) | CASE_BITS)
    }
}

/// A fingerprint's caseless bytes, if they say about as much as it does.
pub fn key_of(fingerprint: &Fingerprint) -> Option<u128> {
    let caseless = |bytes: &Bytes| {
        let mut all = bytes.ascii_members().map(|byte| byte | 0x20);
        all.next().filter(|first| !bytes.beyond && all.all(|other| other == *first))
    };
    let (mut key, mut length) = (0, 0);
    for byte in fingerprint[1..].iter().map_while(caseless) {
        key |= u128::from(byte) << (8 * length);
        length += 1;
    }
    (length > 3 && fingerprint[1 + length..].iter().all(|bytes| bytes.beyond)).then_some(key)
}
