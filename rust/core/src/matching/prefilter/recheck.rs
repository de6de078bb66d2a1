//! A closer look at each marked position.

use super::buckets::{deal_out, share_out};
use super::fingerprint::{Bytes, Fingerprint, Fingerprints, PADDING, PLACES};
use super::literals::{Literals, key_of};
use super::marks::{BLOCK, Block};
use crate::matching::compile::{Alphabet, Nfa, SYMBOLS};

/// The share of positions whose walks are worth one more bucket.
const BUCKET_WORTH: f32 = 1e-6;
/// Up to so many terms fit in the buckets.
const FEW_TERMS: usize = 256;
const MAX_WEIGHED: usize = 8192;

pub struct Recheck {
    /// For each place and byte, the buckets that admit it.
    buckets: Option<Box<[[u128; 256]; PLACES]>>,
    literals: Option<Literals>,
    odd_after: Vec<Bytes>,
}

impl Recheck {
    /// Also returns fewer fingerprints that admit all that it keeps.
    pub fn new(fingerprints: Fingerprints, nfa: &Nfa) -> (Self, Vec<Fingerprint>) {
        let Fingerprints { of_patterns: mut others, of_terms: mut hashed, odd_after } =
            fingerprints;
        let are_few = hashed.len() <= FEW_TERMS;
        others.extend(hashed.extract_if(.., |it| are_few || key_of(it).is_none()));
        let mut outlines = share_out(&deal_out(&others, MAX_WEIGHED), 128, BUCKET_WORTH);
        let mut buckets = None;
        for (number, bucket) in outlines.iter().enumerate() {
            let places = buckets.get_or_insert_with(|| Box::new([[0; 256]; PLACES]));
            for (place, bytes) in places.iter_mut().zip(bucket) {
                bytes.iter().for_each(|byte| place[usize::from(byte)] |= 1 << number);
            }
        }
        let literals = (!hashed.is_empty()).then(|| Literals::new(&hashed, &nfa.term_openings));
        outlines.extend(deal_out(&hashed, 8));
        (Self { buckets, literals, odd_after }, outlines)
    }

    pub fn has_many_terms(&self) -> bool {
        self.literals.is_some()
    }

    #[inline]
    pub fn is_in_bucket(&self, bytes: [u8; PLACES]) -> bool {
        self.buckets.as_deref().is_some_and(|places| {
            let admitting = places.iter().zip(bytes).map(|(place, byte)| place[usize::from(byte)]);
            admitting.fold(u128::MAX, |all, buckets| all & buckets) != 0
        })
    }

    #[inline]
    fn may_be_fingerprint(&self, bytes @ [_, own @ ..]: [u8; PLACES]) -> bool {
        self.is_in_bucket(bytes)
            | self.literals.as_ref().is_some_and(|literals| literals.may_have_fingerprint(own))
    }

    /// Moves the marks that may have a fingerprint to the front, and counts them.
    #[inline(never)]
    pub fn keep_spelled(&self, block: &Block, marks: &mut [u16]) -> usize {
        let is_in_bucket = |at| self.is_in_bucket(read(block, at - 1));
        let Some(literals) = &self.literals else { return keep(marks, is_in_bucket) };
        let kept = match self.buckets {
            None => keep(marks, |at| literals.may_have_fingerprint(read(block, at))),
            Some(_) => keep(marks, |at| self.may_be_fingerprint(read(block, at - 1))),
        };
        keep(&mut marks[..kept], |at| is_in_bucket(at) | literals.may_have_opening(read(block, at)))
    }

    /// The same for those that may be a factor's first odd character.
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
    /// dash or a wide digit has. A factor that includes it then has a fingerprint here.
    fn respelled(&self, alphabet: &Alphabet, text: &str, at: usize) -> Option<[u8; 2 * SYMBOLS]> {
        let mut bytes = [PADDING; _];
        let (before, after) = bytes.split_at_mut(SYMBOLS);
        before.copy_from_slice(text.as_bytes()[..at].last_chunk::<SYMBOLS>()?);
        for (byte, c) in after.iter_mut().zip(text[at..].chars()) {
            let class = alphabet.class(c);
            *byte = match alphabet.info(class).column {
                _ if alphabet.info(class).is_mark => return None,
                twin @ ..0x80 => twin,
                _ if self.odd_after[usize::from(class)].is_empty() => break,
                _ => return None,
            };
        }
        Some(bytes)
    }
}

#[inline]
pub fn read<const N: usize>(block: &Block, at: usize) -> [u8; N] {
    std::array::from_fn(|place| block[at % BLOCK + place])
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
