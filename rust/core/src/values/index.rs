//! Looking keys up in an index file, where it lies.

use siphasher::sip::SipHasher13;

use super::bloom;
use super::header::{HEADER_BYTES, Header, SEAL_START};

/// A file's contents, such as a mapping of it.
pub type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

pub(super) struct Index {
    file: Bytes,
    hasher: SipHasher13,
    filter_words: usize,
    /// As it was when the file was checked. It differs for any other contents.
    pub seal: [u8; 16],
}

impl Index {
    pub fn open(file: Bytes, key: &[u8]) -> Result<(Self, Header), String> {
        let (header, secrets) = Header::read((*file).as_ref(), key)?;
        let seal = std::array::from_fn(|at| (*file).as_ref()[SEAL_START + at]);
        let filter_words = header.filter_words as usize;
        Ok((Self { file, hasher: secrets.hasher(), filter_words, seal }, header))
    }

    /// False once another index has been written over the mapped file, where nothing would be found.
    #[inline]
    pub fn is_unchanged(&self) -> bool {
        (*self.file).as_ref()[SEAL_START..HEADER_BYTES] == self.seal
    }

    /// Whether the key is a value's, and whether it may be the first words of one.
    #[inline]
    pub fn look_up(&self, key: &[u8]) -> (bool, bool) {
        let (hash, words) = (self.hasher.hash(key), &(*self.file).as_ref()[HEADER_BYTES..]);
        let (filter, hashes) = words.as_chunks().0.split_at(self.filter_words);
        let word = u64::from_le_bytes(filter[bloom::word_of(hash, filter.len())]);
        let has = |bits: u64| word & bits == bits;
        (has(bloom::value_bits(hash)) && contains(hashes, hash), has(bloom::prefix_bits(hash)))
    }
}

/// Hashes are spread evenly, so the search starts where this one should be, and reads few pages.
#[cold]
fn contains(hashes: &[[u8; 8]], hash: u64) -> bool {
    let (guess, mut reach) = (bloom::word_of(hash, hashes.len()), 256);
    loop {
        let (start, end) = (guess.saturating_sub(reach), hashes.len().min(guess + reach));
        let near = &hashes[start..end];
        match near.binary_search_by_key(&hash, |bytes| u64::from_le_bytes(*bytes)) {
            Err(0) if start > 0 => {}
            Err(at) if at == near.len() && end < hashes.len() => {}
            found => return found.is_ok(),
        }
        reach *= 4;
    }
}
