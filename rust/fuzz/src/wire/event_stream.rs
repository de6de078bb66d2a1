//! Writing, repairing and reading AWS's binary event stream.

use super::chunks;

const PRELUDE: usize = 12;
const CRC: usize = 4;

pub struct Frame<'a> {
    /// Names and values, whatever their types.
    pub headers: Vec<(&'a [u8], &'a [u8])>,
    pub payload: &'a [u8],
}

pub fn is_framing_of(format: &str) -> bool {
    matches!(format, "bedrock" | "bedrock-invoke")
}

/// A frame for each line of the form `name[<tab>raw headers]{payload`. A name that starts with `!`
/// is an exception's. Input that starts as a frame or a whole body does is left as it is.
pub fn from_lines(format: &str, lines: &[u8]) -> Vec<u8> {
    if matches!(lines.first(), Some(0 | b'{')) {
        return lines.into();
    }
    let lines = if format == "bedrock-invoke" { &chunks::wrap(lines) } else { lines };
    let mut stream = Vec::new();
    for line in lines.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
        let split = |bytes: &[u8], at: u8| bytes.iter().take_while(|byte| **byte != at).count();
        let (head, payload) = line.split_at(split(line, b'{'));
        let (name, raw_headers) = head.split_at(split(head, b'\t'));
        let mut headers = match name.strip_prefix(b"!") {
            Some(name) => [header(":message-type", b"exception"), header(":exception-type", name)],
            None => [header(":message-type", b"event"), header(":event-type", name)],
        }
        .concat();
        headers.extend(raw_headers.iter().skip(1));
        stream.extend(((PRELUDE + headers.len() + payload.len() + CRC) as u32).to_be_bytes());
        stream.extend((headers.len() as u32).to_be_bytes());
        stream.extend([&[0; CRC], &headers[..], payload, &[0; CRC]].concat());
    }
    repair_checksums(&mut stream);
    stream
}

fn header(name: &str, value: &[u8]) -> Vec<u8> {
    [&[name.len() as u8], name.as_bytes(), &[7], &(value.len() as u16).to_be_bytes(), value]
        .concat()
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number * 256 + usize::from(*byte))
}

/// Makes each checksum right, as far as the lengths lead from frame to frame.
pub fn repair_checksums(mut stream: &mut [u8]) {
    let repair = |bytes: &mut [u8]| {
        let (covered, crc) = bytes.split_at_mut(bytes.len() - CRC);
        crc.copy_from_slice(&crc32fast::hash(covered).to_be_bytes());
    };
    while let Some(prelude) = stream.get_mut(..PRELUDE) {
        repair(prelude);
        let length = number(&prelude[..4]).max(PRELUDE + CRC);
        let Some(frame) = stream.split_off_mut(..length) else { return };
        repair(frame);
    }
}

/// `None` if any length or checksum is wrong.
pub fn parse(mut stream: &[u8]) -> Option<Vec<Frame<'_>>> {
    let mut repaired = stream.to_vec();
    repair_checksums(&mut repaired);
    (repaired == stream).then_some(())?;
    let mut frames = Vec::new();
    while !stream.is_empty() {
        let frame = stream.split_off(..number(stream.get(..4)?))?;
        let mut payload = frame.get(PRELUDE..frame.len().checked_sub(CRC)?)?;
        let (mut rest, mut headers) = (payload.split_off(..number(&frame[4..8]))?, Vec::new());
        while let Some(&name_length) = rest.split_off_first() {
            let name = rest.split_off(..usize::from(name_length))?;
            let length = match rest.split_off_first()? {
                0 | 1 => 0,
                2 => 1,
                3 => 2,
                4 => 4,
                5 | 8 => 8,
                6 | 7 => number(rest.split_off(..2)?),
                9 => 16,
                _ => return None,
            };
            headers.push((name, rest.split_off(..length)?));
        }
        frames.push(Frame { headers, payload });
    }
    Some(frames)
}
