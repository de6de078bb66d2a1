//! AWS's binary event stream: lengths, their CRC, headers, a payload, and a CRC of it all.

use std::ops::Range;

use super::envelope::{Envelope, Payload, utf8};
use crate::reason::{Reason, Result, require};

const PRELUDE: usize = 12;
const CRC: usize = 4;
const STRING_HEADER: u8 = 7;

fn number(bytes: &[u8], range: Range<usize>) -> Result<usize> {
    let digits = bytes.get(range).ok_or(Reason::InvalidEvent)?;
    Ok(digits.iter().fold(0, |value, byte| value << 8 | usize::from(*byte)))
}

fn check_crc(bytes: &[u8]) -> Result<()> {
    let (covered, crc) = bytes.split_last_chunk().ok_or(Reason::InvalidEvent)?;
    require(crc32fast::hash(covered) == u32::from_be_bytes(*crc), Reason::InvalidEvent)
}

pub(super) fn find_end(partial: &[u8], input: &[u8], max_event: usize) -> Result<Option<usize>> {
    if partial.len() + input.len() < PRELUDE {
        return Ok(None);
    }
    let mut prelude = [0; PRELUDE];
    prelude.iter_mut().zip(partial.iter().chain(input)).for_each(|(slot, byte)| *slot = *byte);
    check_crc(&prelude)?;
    let (total, headers) = (number(&prelude, 0..4)?, number(&prelude, 4..8)?);
    require(total.checked_sub(PRELUDE + CRC) >= Some(headers), Reason::InvalidEvent)?;
    require(total <= max_event, Reason::TooLarge)?;
    Ok(Some(total - partial.len()).filter(|missing| *missing <= input.len()))
}

/// The headers and the payload of a whole frame, if it is intact.
pub(crate) fn split(frame: &[u8]) -> Result<(&[u8], &[u8])> {
    check_crc(frame)?;
    Ok(frame[PRELUDE..frame.len() - CRC].split_at(number(frame, 4..8)?))
}

pub(super) fn open(frame: &[u8]) -> Result<Envelope<'_>> {
    check_crc(frame)?;
    let headers = &frame[..PRELUDE + number(frame, 4..8)?];
    let text = |range: Range<usize>| utf8(headers.get(range).ok_or(Reason::InvalidEvent)?);
    let mut envelope = Envelope::default();
    let (mut message_type, mut event_type) = (None, None);
    let set_once =
        |slot: &mut Option<_>, to| require(slot.replace(to).is_none(), Reason::InvalidEvent);
    let mut at = PRELUDE;
    while at < headers.len() {
        let name = at + 1..at + 1 + number(headers, at..at + 1)?;
        let value_type = number(headers, name.end..name.end + 1)?;
        at = name.end + 1;
        let value =
            match [0, 0, 1, 2, 4, 8, 0, 0, 8, 16].get(value_type).ok_or(Reason::InvalidEvent)? {
                _ if matches!(value_type, 6 | 7) => at + 2..at + 2 + number(headers, at..at + 2)?,
                length => at..at + length,
            };
        at = value.end;
        require(at <= headers.len(), Reason::InvalidEvent)?;
        match text(name.clone())? {
            ":message-type" => set_once(&mut message_type, text(value)?)?,
            ":event-type" => set_once(&mut event_type, text(value)?)?,
            ":content-type" if text(value.clone())? == "application/json" => {}
            _ => envelope.labels.extend([name, value]),
        }
    }
    envelope.name = event_type.unwrap_or("");
    envelope.is_error = message_type.ok_or(Reason::InvalidEvent)? != "event";
    let json = utf8(&frame[headers.len()..frame.len() - CRC])?;
    envelope.payload = Payload::Json(if json.is_empty() { "{}" } else { json }.into());
    Ok(envelope)
}

fn seal(headers: &[u8], payload: &str) -> Vec<u8> {
    let with_crc = |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
    let lengths = [PRELUDE + headers.len() + payload.len() + CRC, headers.len()];
    let prelude = with_crc(lengths.map(|length| (length as u32).to_be_bytes()).concat());
    with_crc([&prelude, headers, payload.as_bytes()].concat())
}

pub(super) fn reseal(frame: &[u8], payload: &str) -> Vec<u8> {
    seal(&frame[PRELUDE..PRELUDE + number(frame, 4..8).unwrap_or(0)], payload)
}

pub(super) fn exception(payload: &str) -> Vec<u8> {
    let mut headers = Vec::new();
    for (name, value) in [
        (":message-type", "exception"),
        (":exception-type", "modelStreamErrorException"),
        (":content-type", "application/json"),
    ] {
        headers.push(name.len() as u8);
        headers.extend(name.bytes().chain([STRING_HEADER]));
        headers.extend((value.len() as u16).to_be_bytes().into_iter().chain(value.bytes()));
    }
    seal(&headers, payload)
}
