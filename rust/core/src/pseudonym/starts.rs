//! How a vault's tokens begin, so that most text is passed over with one look at each byte.

/// A byte that may start a token anywhere, and a letter that may at the start of a word.
pub(super) const ANYWHERE: u8 = 1;
pub(super) const AT_WORD_START: u8 = 2;

#[derive(Clone)]
pub(super) struct Starts {
    pub first: [u8; 256],
    /// For each first letter, a bit for each second character.
    second: [u64; 32],
}

impl Default for Starts {
    fn default() -> Self {
        let first =
            std::array::from_fn(|byte| if b"[\\%".contains(&(byte as u8)) { ANYWHERE } else { 0 });
        Self { first, second: [0; 32] }
    }
}

impl Starts {
    pub fn add(&mut self, body: &[u8]) {
        for case in [u8::to_ascii_lowercase, u8::to_ascii_uppercase] {
            self.first[usize::from(case(&body[0]))] = AT_WORD_START;
            self.second[usize::from(body[0] % 32)] |= 1 << (case(&body[1]) % 64);
        }
    }

    /// False only if no token starts with these bytes.
    #[inline]
    pub fn admit(&self, bytes: &[u8]) -> bool {
        match *bytes {
            [first, second, ..]
                if first.is_ascii_alphabetic() && !matches!(second, b'\\' | b'%') =>
            {
                self.second[usize::from(first % 32)] >> (second % 64) & 1 == 1
            }
            _ => true,
        }
    }
}

/// Which starts count after each byte.
pub(super) static AFTER: [u8; 256] = {
    let (mut table, mut byte) = ([ANYWHERE; 256], 0);
    while byte < table.len() {
        table[byte] |= if (byte as u8).is_ascii_alphanumeric() { 0 } else { AT_WORD_START };
        byte += 1;
    }
    table
};
