//! A closer look at each marked position.

use super::buckets::{deal_out, share_out};
use super::fingerprint::{Bytes, Fingerprint, PADDING, PLACES, SYMBOLS};
use super::marks::{BLOCK, Block};
use crate::matching::alphabet::Alphabet;

/// The share of positions whose walks are worth one more bucket.
const BUCKET_WORTH: f32 = 1e-6;
/// So many literals fit in the buckets, and so do any that are not the majority.
const FEW_LITERALS: usize = 512;
const MAX_WEIGHED: usize = 8192;
const BITS_A_LITERAL: usize = 128;
const CASE_BITS: u64 = u64::from_ne_bytes([0x20; 8]);

pub(super) struct Recheck {
    /// For each place and byte, the buckets that admit it.
    buckets: Option<Box<[[u128; 256]; PLACES]>>,
    /// A bit for the hash of each fingerprint that is plain caseless text, as those of terms are.
    literals: Vec<u64>,
    /// A mask for each length that they have.
    literal_masks: Vec<u64>,
    odd_after: Vec<Bytes>,
}

impl Recheck {
    /// Also returns fewer fingerprints that admit all that it keeps.
    pub fn new(fingerprints: Vec<Fingerprint>, odd_after: Vec<Bytes>) -> (Self, Vec<Fingerprint>) {
        let mut literals = Vec::from_iter(fingerprints.iter().filter_map(literal));
        if literals.len() <= FEW_LITERALS.max(fingerprints.len() / 2) {
            literals.clear();
        }
        let (hashed, others): (Vec<_>, Vec<_>) =
            fingerprints.into_iter().partition(|it| !literals.is_empty() && literal(it).is_some());
        let mut outlines = share_out(&deal_out(&others, MAX_WEIGHED), 128, BUCKET_WORTH);
        let mut buckets = None;
        for (number, bucket) in outlines.iter().enumerate() {
            let places = buckets.get_or_insert_with(|| Box::new([[0; 256]; PLACES]));
            for (place, bytes) in places.iter_mut().zip(bucket) {
                bytes.iter().for_each(|byte| place[usize::from(byte)] |= 1 << number);
            }
        }
        let words = (literals.len() * BITS_A_LITERAL / 64).next_power_of_two();
        let mut recheck =
            Self { buckets, literals: vec![0; words], literal_masks: Vec::new(), odd_after };
        for (word, mask) in literals {
            let (index, bits) = recheck.slot(word);
            recheck.literals[index] |= bits;
            if !recheck.literal_masks.contains(&mask) {
                recheck.literal_masks.push(mask);
            }
        }
        outlines.extend(deal_out(&hashed, 8));
        (recheck, outlines)
    }

    /// A word of `literals`, and two of its bits.
    #[inline]
    fn slot(&self, word: u64) -> (usize, u64) {
        let hash = (word ^ word >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let bits = 1 << (hash >> 58) | 1 << (hash >> 52 & 63);
        ((hash >> 32) as usize & (self.literals.len() - 1), bits)
    }

    #[inline]
    fn is_literal(&self, mask: u64, [_, own @ ..]: [u8; PLACES]) -> bool {
        let (index, bits) = self.slot((u64::from_le_bytes(own) | CASE_BITS) & mask);
        self.literals[index] & bits == bits
    }

    #[inline]
    fn may_be_fingerprint(&self, bytes: [u8; PLACES]) -> bool {
        self.buckets.as_deref().is_some_and(|places| is_in_bucket(places, bytes))
            || self.literal_masks.iter().any(|mask| self.is_literal(*mask, bytes))
    }

    /// Moves the marks that may have a fingerprint to the front, and counts them.
    #[inline(never)]
    pub fn keep_spelled(&self, block: &Block, marks: &mut [u16]) -> usize {
        let around = |at: usize| std::array::from_fn(|place| block[(at - 1) % BLOCK + place]);
        match (self.buckets.as_deref(), &*self.literal_masks) {
            (Some(places), []) => keep(marks, |at| is_in_bucket(places, around(at))),
            (None, [mask]) => keep(marks, |at| self.is_literal(*mask, around(at))),
            _ => keep(marks, |at| self.may_be_fingerprint(around(at))),
        }
    }

    /// The same for those that may be a scout's first odd character.
    #[inline(never)]
    pub fn keep_odd(&self, alphabet: &Alphabet, text: &str, marks: &mut [u16]) -> usize {
        let may_follow = |at: usize| {
            text[at..].chars().next().is_some_and(|c| {
                self.odd_after[usize::from(alphabet.class(c))].has(text.as_bytes()[at - 1])
            })
        };
        let following = keep(marks, may_follow);
        keep(&mut marks[..following], |at| {
            self.respelled(alphabet, text, at).is_none_or(|bytes| {
                let mut starts = bytes.windows(PLACES).filter_map(<[u8]>::first_chunk);
                starts.any(|bytes| self.may_be_fingerprint(*bytes))
            })
        })
    }

    /// The bytes around an odd character, if it and those after it all have twins in ASCII, as a
    /// dash or a wide digit has. A scout that includes it then has a fingerprint here.
    fn respelled(&self, alphabet: &Alphabet, text: &str, at: usize) -> Option<[u8; 2 * SYMBOLS]> {
        let mut bytes = [PADDING; _];
        let (before, after) = bytes.split_at_mut(SYMBOLS);
        before.copy_from_slice(text.as_bytes()[..at].last_chunk::<SYMBOLS>()?);
        for (byte, c) in after.iter_mut().zip(text[at..].chars()) {
            let class = alphabet.class(c);
            *byte = match alphabet.info(class).column {
                twin @ ..0x80 => twin,
                _ if self.odd_after[usize::from(class)].is_empty() => break,
                _ => return None,
            };
        }
        Some(bytes)
    }
}

#[inline]
fn is_in_bucket(places: &[[u128; 256]; PLACES], bytes: [u8; PLACES]) -> bool {
    let admitting = places.iter().zip(bytes).map(|(place, byte)| place[usize::from(byte)]);
    admitting.fold(u128::MAX, |all, buckets| all & buckets) != 0
}

#[inline(always)]
fn keep(marks: &mut [u16], passes: impl Fn(usize) -> bool) -> usize {
    let mut kept = 0;
    for next in 0..marks.len() {
        // Without a branch, as it would be guessed wrong.
        let mark = marks[next];
        marks[kept] = mark;
        kept += usize::from(passes(mark.into()));
    }
    kept
}

/// A fingerprint's caseless bytes and their mask, if they say about as much as it does.
fn literal(fingerprint: &Fingerprint) -> Option<(u64, u64)> {
    let caseless = |bytes: &Bytes| {
        let mut all = bytes.ascii_members().map(|byte| byte | 0x20);
        all.next().filter(|first| !bytes.beyond && all.all(|other| other == *first))
    };
    let (mut word, mut mask, mut length) = (0, 0, 0);
    for byte in fingerprint[1..].iter().map_while(caseless) {
        word |= u64::from(byte) << (8 * length);
        mask |= 0xFF << (8 * length);
        length += 1;
    }
    let is_open = |bytes: &Bytes| bytes.beyond;
    (length > 3 && fingerprint[1 + length..].iter().all(is_open)).then_some((word, mask))
}
