//! Surrogate pairs that are cut between two pieces of a channel.

use crate::reason::{Reason, Result};

/// The halves of cut pairs at the two ends of a piece.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Halves {
    pub leading_low: Option<u16>,
    pub trailing_high: Option<u16>,
}

/// Splits WTF-8 into the text and the halves around it. A stray half elsewhere is invalid.
pub(crate) fn split_halves(mut bytes: &[u8]) -> Result<(&str, Halves)> {
    let unit =
        |second: u8, third: u8| 0xD000 | u16::from(second & 0x3F) << 6 | u16::from(third & 0x3F);
    let mut halves = Halves::default();
    if let [0xED, second @ 0xB0..=0xBF, third, rest @ ..] = bytes {
        (halves.leading_low, bytes) = (Some(unit(*second, *third)), rest);
    }
    if let [rest @ .., 0xED, second @ 0xA0..=0xAF, third] = bytes {
        (halves.trailing_high, bytes) = (Some(unit(*second, *third)), rest);
    }
    Ok((simdutf8::basic::from_utf8(bytes).map_err(|_| Reason::InvalidEvent)?, halves))
}

/// The character that a waiting half and the start of the next piece make, if there is one.
pub(super) fn join(high: Option<u16>, low: Option<u16>) -> Result<Option<char>> {
    char::decode_utf16(high.into_iter().chain(low))
        .next()
        .transpose()
        .map_err(|_| Reason::InvalidEvent)
}
