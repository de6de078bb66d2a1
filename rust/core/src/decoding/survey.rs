//! A quick look through bulk text for the places that are worth decoding. It errs by finding more.

use super::cursor::Cursor;
use super::names::{Decoding, Decodings};
use super::spelling::{STARTS, has_spelling};
use super::{escapes, rendering};
use crate::bits::{high_bits, set_bits, with_wide_vectors};
use crate::matching::Text;

const BLOCK: usize = 64;

/// Comparisons, which the compiler makes for a block at once, where a table needs a load a byte.
#[inline(always)]
fn may_start(byte: u8) -> bool {
    (byte == b'\\')
        | (byte.wrapping_sub(b'%') < 2)
        | (byte == b'<')
        | (byte == 0x1B)
        | (byte.wrapping_sub(0xD9) <= 0xE1 - 0xD9)
        | (byte == 0xEA)
        | (byte == 0xF0)
}

/// Gives each offset at which a spelling may start, in this text or once it is decoded. Marks and
/// binary runs are left out, and so is a start that is only completed by the spelling after it.
pub(crate) fn possible_spellings(whole: &str, names: Decodings, mut on_start: impl FnMut(usize)) {
    if names.is_empty() {
        return;
    }
    let (blocks, tail) = whole.as_bytes().as_chunks::<BLOCK>();
    let mut last = [0; BLOCK];
    last[..tail.len()].copy_from_slice(tail);
    let mut look_into = |start: usize, places: u64| {
        for at in set_bits(places).map(|place| start + place) {
            let byte = whole.as_bytes()[at];
            if STARTS[usize::from(byte)] & names.0 != 0 && is_possible(whole, at, byte) {
                on_start(at);
            }
        }
    };
    with_wide_vectors(
        #[inline(always)]
        || {
            for (number, block) in blocks.iter().chain([&last]).enumerate() {
                let mut starts = *block;
                starts
                    .iter_mut()
                    .for_each(|byte| *byte = u8::from(may_start(*byte)).wrapping_neg());
                if let places @ 1.. = high_bits(&starts) {
                    look_into(number * BLOCK, places);
                }
            }
        },
    );
}

fn is_possible(whole: &str, at: usize, first: u8) -> bool {
    let next = whole.as_bytes().get(at + 1).copied().unwrap_or(0);
    let mut cursor = Cursor { text: &whole[at..], length: 1, ends: true };
    match first {
        0x1B => true,
        b'\\' => next == b'u' || escapes::backslash(&mut cursor).is_ok(),
        b'%' => next.is_ascii_hexdigit(),
        b'&' => next == b'#' || escapes::named_entity(&mut cursor).is_ok(),
        b'<' => next == b'!' || rendering::inline_name(&mut cursor).is_ok(),
        0x80.. => cursor.text.chars().next().is_some_and(|c| rendering::digit(c).is_ok()),
        _ => false,
    }
}

/// Whether the text from `start` on has a mark or a tag that a reader may not see.
pub(crate) fn has_mark(text: Text, start: usize) -> bool {
    has_spelling(text, start, Decodings::of(&[Decoding::Markup]), true)
}

/// Whether the text from `start` on, which has no other spellings, has an `_` that opens emphasis.
pub(crate) fn opens_emphasis(text: Text, start: usize) -> bool {
    let is_in_word = |at: usize| rendering::follows_word(text.before(at).as_bytes());
    memchr::memchr_iter(b'_', text.bytes_from(start)).any(|at| !is_in_word(start + at))
}
