//! What may be one escape. It errs towards yes, and knows neither a policy nor a depth.

use std::ops::Range;

const INTRODUCERS: &[u8] = b"\\%&\x1B";
/// How far an escape is sought on either side.
const REACH: usize = 600;
const JSON_LEVELS: usize = 3;
/// Stands for any byte or character that is not ASCII.
const OTHER: u8 = 0x80;

/// Whether `part` of a `finding` lies in an escape that an end of the finding cuts.
pub fn is_in_cut_escape(text: &[u8], part: Range<usize>, finding: Range<usize>) -> bool {
    let starts = (part.start.saturating_sub(REACH)..=part.start).rev();
    starts.filter(|start| INTRODUCERS.contains(&text[*start])).any(|start| {
        let is_cut = |end| [finding.start, finding.end].iter().any(|at| start < *at && *at < end);
        let mut ends = part.end..=text.len().min(part.end + REACH);
        ends.any(|end| is_cut(end) && is_escape(&text[start..end]))
    })
}

fn is_escape(spelling: &[u8]) -> bool {
    (0..=JSON_LEVELS).any(|json_levels| is_escape_in_json(spelling, json_levels))
}

/// The first rounds undo only backslashes, as JSON's own escapes go before all others.
fn is_escape_in_json(spelling: &[u8], mut json_levels: usize) -> bool {
    let mut text = spelling.to_vec();
    loop {
        match text[..] {
            [_] | [0x1B, b'[' | b']' | b'(', ..] => return true,
            _ if text.len() <= 4 && !text.iter().any(u8::is_ascii) => return true,
            _ => {}
        }
        let (mut rest, mut decoded) = (&text[..], Vec::new());
        while let Some(first) = rest.first() {
            let (meaning, length) = first_escape(rest)
                .filter(|_| json_levels == 0 || *first == b'\\')
                .unwrap_or((*first, 1));
            decoded.push(meaning);
            rest = &rest[length..];
        }
        if decoded.len() == text.len() {
            return false;
        }
        (text, json_levels) = (decoded, json_levels.saturating_sub(1));
    }
}

/// The meaning and the length of the escape that `text` starts with.
fn first_escape(text: &[u8]) -> Option<(u8, usize)> {
    let number = |from: usize, radix: u32, most: usize, close: &[u8]| {
        let digits = text[from..].iter().take(most).map_while(|it| char::from(*it).to_digit(radix));
        let end = from + digits.clone().count();
        let code = digits.fold(0, |code, digit| (code * radix + digit).min(OTHER.into()));
        let is_whole = if close.is_empty() { end == from + most } else { end > from };
        let closing = if text[end..].starts_with(close) { close.len() } else { 0 };
        is_whole.then_some((code as u8, end + closing))
    };
    match text {
        [b'%', ..] => number(1, 16, 2, b""),
        [b'&', b'#', b'x' | b'X', ..] => number(3, 16, REACH, b";"),
        [b'&', b'#', ..] => number(2, 10, REACH, b";"),
        [b'&', rest @ ..] => {
            let length = rest.iter().take_while(|it| it.is_ascii_alphanumeric()).count();
            let meaning = match &rest[..length] {
                b"amp" | b"AMP" => b'&',
                b"bsol" => b'\\',
                b"percnt" => b'%',
                b"num" => b'#',
                b"semi" => b';',
                _ => b'"',
            };
            (length > 1 && rest.get(length) == Some(&b';')).then_some((meaning, length + 2))
        }
        [b'\\', b'u', b'{', ..] => number(3, 16, REACH, b"}"),
        [b'\\', b'u', ..] => number(2, 16, 4, b""),
        [b'\\', b'U', ..] => number(2, 16, 8, b""),
        [b'\\', b'x', ..] => number(2, 16, 2, b""),
        [b'\\', b'0'..=b'3', ..] => number(1, 8, 3, b""),
        [b'\\', b'e', ..] => Some((0x1B, 2)),
        [b'\\', b'n' | b'r' | b't' | b'b' | b'f' | b'v' | b'\n', ..] => Some((b'\n', 2)),
        [b'\\', mark, ..] if mark.is_ascii_punctuation() => Some((*mark, 2)),
        _ => None,
    }
}
