//! Making an index file.

use siphasher::sip::SipHasher13;

use super::bloom;
use super::header::{HEADER_BYTES, Header, Secrets};
use super::key::{LeftOut, WIDE_GAP, WORD_BREAK, for_each_key};

const MAX_VALUES: usize = 200_000_000;
/// Values of very many words get a fuller filter, not a larger file.
const MAX_WORDS_PER_VALUE: usize = 3;

pub struct IndexWriter {
    secrets: Secrets,
    hasher: SipHasher13,
    header: Header,
    values: Vec<u64>,
    /// Of the keys that keep a value's wide gaps.
    variants: Vec<u64>,
    prefixes: Vec<u64>,
}

impl IndexWriter {
    pub fn new(key: &[u8], salt: [u8; 16]) -> Result<Self, String> {
        let secrets = Secrets::new(key, salt)?;
        let (header, values, variants, prefixes) = Default::default();
        Ok(Self { hasher: secrets.hasher(), secrets, header, values, variants, prefixes })
    }

    pub fn add(&mut self, value: &str) -> Result<(), String> {
        if self.values.len() == MAX_VALUES {
            return Err(format!("an index takes {MAX_VALUES} values; make two, with a rule each"));
        }
        let Header { left_out, lengths, .. } = &mut self.header;
        for_each_key(value, left_out, |key, is_wide| {
            lengths.add(key);
            if is_wide { &mut self.variants } else { &mut self.values }.push(self.hasher.hash(key));
            for (at, mark) in key.iter().enumerate().filter(|(_, byte)| **byte <= WORD_BREAK) {
                self.prefixes.push(self.hasher.hash(&key[..at]));
                if *mark == WIDE_GAP {
                    self.prefixes.push(self.hasher.hash(&key[..=at]));
                }
            }
        });
        Ok(())
    }

    pub fn left_out(&self) -> LeftOut {
        self.header.left_out
    }

    /// The file, and how many distinct values it has. The writer is left empty.
    pub fn finish(&mut self) -> (Vec<u8>, u64) {
        let distinct = |hashes: &mut Vec<u64>| {
            hashes.sort_unstable();
            hashes.dedup();
            std::mem::take(hashes)
        };
        let (mut hashes, prefixes) = (distinct(&mut self.values), distinct(&mut self.prefixes));
        let values = hashes.len();
        hashes.append(&mut self.variants);
        let hashes = distinct(&mut hashes);

        let wanted = (hashes.len() + prefixes.len()).div_ceil(bloom::ENTRIES_PER_WORD);
        let room = (MAX_WORDS_PER_VALUE * values).saturating_sub(hashes.len() + HEADER_BYTES / 8);
        let filter_words = wanted.min(room.max(values)).max(1);
        let mut file = vec![0; HEADER_BYTES + 8 * (filter_words + hashes.len())];
        let (filter, stored) = file[HEADER_BYTES..].as_chunks_mut().0.split_at_mut(filter_words);
        let mut set = |hash: u64, bits: u64| {
            let word = &mut filter[bloom::word_of(hash, filter_words)];
            *word = (u64::from_le_bytes(*word) | bits).to_le_bytes();
        };
        prefixes.iter().for_each(|&hash| set(hash, bloom::prefix_bits(hash)));
        hashes.iter().for_each(|&hash| set(hash, bloom::value_bits(hash)));
        stored.iter_mut().zip(&hashes).for_each(|(bytes, hash)| *bytes = hash.to_le_bytes());

        let [values, filter_words, hashes] =
            [values, filter_words, hashes.len()].map(|it| it as u64);
        let header = Header { values, filter_words, hashes, ..std::mem::take(&mut self.header) };
        header.write(&self.secrets, &mut file);
        (file, values)
    }
}
