//! Runs of base64 or hex that spell text.

use data_encoding::{BASE64_NOPAD, Encoding, HEXLOWER_PERMISSIVE};
use regex_automata::util::lazy::Lazy;

use super::cursor::{Cursor, Miss, Read};
use super::names::{Decoding, Decodings};

const MIN_RUN: usize = 16;

/// Both alphabets, and a last character with bits to spare.
static BASE64: Lazy<Option<Encoding>> = Lazy::new(|| {
    let mut specification = BASE64_NOPAD.specification();
    (specification.translate.from, specification.translate.to) = ("-_".into(), "+/".into());
    specification.check_trailing_bits = false;
    specification.encoding().ok()
});

pub(super) const fn is_in_run(byte: u8, names: Decodings) -> bool {
    let is_base64 = names.0 & Decodings::of(&[Decoding::Base64]).0 != 0;
    byte.is_ascii_alphanumeric() || is_base64 && matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// Reads the run at the cursor, whose first `known` bytes were seen before. Whatever the result,
/// the cursor ends up after the run.
pub(super) fn run(cursor: &mut Cursor, known: usize, names: Decodings) -> Read<String> {
    let bytes = cursor.text.as_bytes();
    let length = known + bytes[known..].iter().take_while(|it| is_in_run(**it, names)).count();
    cursor.length = length;
    let padding = bytes[length..].iter().take(2).take_while(|byte| **byte == b'=').count();
    let wanted = if length < MIN_RUN { 0 } else { (length.next_multiple_of(4) - length).min(2) };
    let may_go_on = length == bytes.len() || padding < wanted && length + padding == bytes.len();
    if may_go_on && !cursor.ends {
        return Err(Miss::Undecided);
    }
    let run = &bytes[..length];
    let spelled = |name, encoding: &Encoding, digits: &[u8]| {
        let is_read = names.has(name) && digits.len() >= MIN_RUN;
        let text = String::from_utf8(is_read.then(|| encoding.decode(digits))?.ok()?).ok()?;
        let is_binary =
            |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\x07' | '\x1B');
        (!text.contains(is_binary)).then_some(text)
    };
    let hex_digits = run.strip_prefix(b"0x").unwrap_or(run);
    let text = spelled(Decoding::Hex, &HEXLOWER_PERMISSIVE, hex_digits).or_else(|| {
        let text = spelled(Decoding::Base64, BASE64.as_ref()?, run)?;
        cursor.length += padding.min(wanted);
        Some(text)
    });
    text.ok_or(Miss::Plain)
}
