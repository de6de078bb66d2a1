//! JSON's string literals: their ends, their text, and writing them.

use serde_bytes::ByteBuf;

/// WTF-8 with one U+FFFD for each stray surrogate, which is as long.
pub(super) fn without_strays(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks
        .flat_map(|it| [it.valid(), if it.invalid() == [0xED] { "\u{FFFD}" } else { "" }])
        .collect()
}

/// Decodes a string literal to WTF-8.
pub(crate) fn decode_string(literal: &[u8]) -> Option<Vec<u8>> {
    serde_json::from_slice(literal).ok().map(ByteBuf::into_vec)
}

/// `text` as a string literal. Unicode's line separators are escaped, as some clients split on them.
pub(crate) fn quote(text: &str) -> String {
    let literal = serde_json::Value::from(text).to_string();
    if literal.is_ascii() {
        return literal;
    }
    literal
        .replace('\u{85}', r"\u0085")
        .replace('\u{2028}', r"\u2028")
        .replace('\u{2029}', r"\u2029")
}

/// How many bytes come before a quote that is not escaped. Most escapes are of something else, so
/// it looks for quotes alone.
pub(super) fn escaped_len(bytes: &[u8]) -> usize {
    let backslashes = |at: usize| bytes[..at].iter().rev().take_while(|it| **it == b'\\').count();
    memchr::memchr_iter(b'"', bytes).find(|at| backslashes(*at) % 2 == 0).unwrap_or(bytes.len())
}

/// How many bytes come before a quote, a backslash or a control, or if `ascii` any other byte.
#[inline]
pub(crate) fn plain_len(bytes: &[u8], ascii: bool) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let (words, tail) = bytes.as_chunks();
    for (number, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let stops = (equal(b'"') | equal(b'\\') | below(word, b' ') | if ascii { word } else { 0 })
            & (ONES << 7);
        if stops != 0 {
            return 8 * number + stops.trailing_zeros() as usize / 8;
        }
    }
    let is_plain =
        |byte: &&u8| !matches!(**byte, b'"' | b'\\' | ..b' ') && (byte.is_ascii() || !ascii);
    8 * words.len() + tail.iter().take_while(is_plain).count()
}
