//! An index file, version 1. Numbers are little-endian and of 8 bytes.
//!
//! | Bytes | Hold |
//! |---|---|
//! | 16 | `holdback index\r\n` |
//! | 8 | The version |
//! | 16 | A salt |
//! | 16 | A check of the user's key |
//! | 40 | Counts: values, too short, too long, words of the filter, hashes |
//! | 32 | The lengths that words have |
//! | 8 | The CRC-32 of all but the last 24 bytes of this header, and of the rest of the file |
//! | 16 | The HMAC of the header so far |
//! | The rest | The Bloom filter's words, then the values' hashes in rising order |

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use siphasher::sip::SipHasher13;

use super::key::LeftOut;
use super::lengths::Lengths;

const MAGIC: &[u8; 16] = b"holdback index\r\n";
const VERSION: u64 = 1;
pub(super) const HEADER_BYTES: usize = 152;
pub(super) const SEAL_START: usize = HEADER_BYTES - 16;
const CHECKSUM_START: usize = SEAL_START - 8;
const COUNTS_START: usize = 56;
const MIN_KEY_BYTES: usize = 16;

const BUILD_AGAIN: &str = "build it again with `holdback index`";

/// What is derived from the user's key for one file.
pub(super) struct Secrets {
    salt: [u8; 16],
    mac: Hmac<Sha256>,
}

impl Secrets {
    pub fn new(key: &[u8], salt: [u8; 16]) -> Result<Self, String> {
        let mac = Hmac::<Sha256>::new_from_slice(key).ok().filter(|_| key.len() >= MIN_KEY_BYTES);
        let mac = mac.ok_or(format!("the index key must have {MIN_KEY_BYTES} bytes or more"))?;
        Ok(Self { salt, mac: mac.chain_update(b"holdback index 1\0").chain_update(salt) })
    }

    fn derive(&self, purpose: &[u8], message: &[u8]) -> [u8; 16] {
        let mac = self.mac.clone().chain_update(purpose).chain_update(message);
        let digest = mac.finalize().into_bytes();
        std::array::from_fn(|at| digest[at])
    }

    pub fn hasher(&self) -> SipHasher13 {
        SipHasher13::new_with_key(&self.derive(b"hash\0", &[]))
    }

    fn key_check(&self) -> [u8; 16] {
        self.derive(b"check\0", &[])
    }

    fn seal(&self, file: &[u8]) -> [u8; 16] {
        self.derive(b"seal\0", &file[..SEAL_START])
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Header {
    pub values: u64,
    pub left_out: LeftOut,
    pub filter_words: u64,
    pub hashes: u64,
    pub lengths: Lengths,
}

fn checksum(file: &[u8]) -> [u8; 8] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&file[..CHECKSUM_START]);
    crc.update(&file[HEADER_BYTES..]);
    u64::from(crc.finalize()).to_le_bytes()
}

impl Header {
    /// Fills in the start of a `file` whose rest is complete.
    pub fn write(&self, secrets: &Secrets, file: &mut [u8]) {
        let LeftOut { too_short, too_long } = self.left_out;
        let counts = [self.values, too_short, too_long, self.filter_words, self.hashes];
        let mut fields =
            [&MAGIC[..], &VERSION.to_le_bytes(), &secrets.salt, &secrets.key_check()].concat();
        fields.extend(counts.iter().chain(&self.lengths.0).flat_map(|it| it.to_le_bytes()));
        file[..CHECKSUM_START].copy_from_slice(&fields);
        let checksum = checksum(file);
        file[CHECKSUM_START..SEAL_START].copy_from_slice(&checksum);
        let seal = secrets.seal(file);
        file[SEAL_START..HEADER_BYTES].copy_from_slice(&seal);
    }

    /// Checks all of the file, since a damaged part would let its values pass.
    pub fn read(file: &[u8], key: &[u8]) -> Result<(Self, Secrets), String> {
        let cut_off = || format!("it is cut off; copy it whole, or {BUILD_AGAIN}");
        let damaged = || format!("it is damaged; {BUILD_AGAIN}");
        if !file.iter().zip(MAGIC).all(|(own, expected)| own == expected) {
            return Err("it is not an index; make one with `holdback index`".into());
        }
        let number = |at: usize| {
            let bytes = file.get(at..).and_then(<[u8]>::first_chunk);
            bytes.map(|bytes| u64::from_le_bytes(*bytes)).ok_or_else(cut_off)
        };
        if number(MAGIC.len())? != VERSION {
            return Err(format!(
                "its format is not version {VERSION}; upgrade holdback, or {BUILD_AGAIN}"
            ));
        }
        let header = file.first_chunk::<HEADER_BYTES>().ok_or_else(cut_off)?;
        let secrets = Secrets::new(key, std::array::from_fn(|at| header[24 + at]))?;
        if header[40..COUNTS_START] != secrets.key_check() {
            return Err(format!("it was built with another key; use that one, or {BUILD_AGAIN}"));
        }
        if header[SEAL_START..] != secrets.seal(header) {
            return Err(damaged());
        }
        let numbers = header[COUNTS_START..].as_chunks().0;
        let [values, too_short, too_long, filter_words, hashes, lengths @ ..] =
            std::array::from_fn::<_, 9, _>(|at| u64::from_le_bytes(numbers[at]));
        let size = 8 * (u128::from(filter_words) + u128::from(hashes));
        let rest = (file.len() - HEADER_BYTES) as u128;
        if rest < size {
            return Err(cut_off());
        }
        if rest > size || filter_words == 0 || header[CHECKSUM_START..SEAL_START] != checksum(file)
        {
            return Err(damaged());
        }
        let (left_out, lengths) = (LeftOut { too_short, too_long }, Lengths(lengths));
        Ok((Self { values, left_out, filter_words, hashes, lengths }, secrets))
    }
}
