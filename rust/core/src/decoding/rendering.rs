//! What a page or a terminal does not show, and the digits of other scripts.

use super::cursor::{Cursor, Miss, Read, plain_unless};
use crate::fold::{ascii_digit, plain_form, stand_in};

/// The elements that do not break a line. Others part the text, as their brackets do.
const INLINE_TAGS: &[&str] = &[
    "a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i",
    "img", "ins", "kbd", "label", "mark", "nobr", "q", "s", "samp", "small", "span", "strike",
    "strong", "sub", "sup", "time", "tt", "u", "var", "wbr",
];

const PACKED_TAGS: [u64; INLINE_TAGS.len()] = {
    let (mut all, mut at) = ([0; _], 0);
    while at < INLINE_TAGS.len() {
        all[at] = packed(INLINE_TAGS[at].as_bytes());
        at += 1;
    }
    all
};

/// So many in a row may be inside a word.
pub(crate) const MAX_UNDERSCORES: usize = 3;

/// The stand-in for a Markdown mark, unless it stands where no renderer would hide it. An `_`
/// at the end of a word is hidden only if it `may_close` an earlier one.
#[inline]
pub(super) fn mark(cursor: &Cursor, mark: u8, behind: &[u8], may_close: bool) -> Read<char> {
    let before = behind.last().copied().unwrap_or(b' ');
    let is_drawn = match mark {
        b'_' if follows_word(behind) => !may_close || precedes_word(*cursor)?,
        b'*' => before.is_ascii_whitespace() && cursor.peek()?.is_ascii_whitespace(),
        b'~' => before != b'~' && cursor.peek()? != b'~',
        _ => false,
    };
    stand_in(mark).filter(|_| !is_drawn).ok_or(Miss::Plain)
}

/// Whether an `_` after this text is at the end of a word, or inside one as in `mcp__read`.
pub(super) fn follows_word(behind: &[u8]) -> bool {
    let mut before = behind.iter().rev().take(MAX_UNDERSCORES);
    before.find(|byte| **byte != b'_').is_some_and(u8::is_ascii_alphanumeric)
}

fn precedes_word(mut cursor: Cursor) -> Read<bool> {
    while cursor.length < MAX_UNDERSCORES && cursor.skip(b'_')? {}
    Ok(cursor.peek()?.is_ascii_alphanumeric())
}

/// An inline tag or a comment, after its `<`.
pub(super) fn tag(cursor: &mut Cursor) -> Read<()> {
    if cursor.skip(b'!')? {
        cursor.expect("--")?;
        while cursor.attempt(|cursor| cursor.expect("-->"))?.is_none() {
            cursor.take()?;
        }
        return Ok(());
    }
    inline_name(cursor)?;
    while cursor.attempt(attribute)?.is_some() {}
    spaces(cursor)?;
    cursor.skip(b'/')?;
    cursor.expect(">")
}

/// The start of an opening or closing inline tag, after its `<`.
pub(super) fn inline_name(cursor: &mut Cursor) -> Read<()> {
    cursor.skip(b'/')?;
    let rest = &cursor.text.as_bytes()[cursor.length..];
    let name = &rest[..rest.iter().take(8).take_while(|byte| byte.is_ascii_alphabetic()).count()];
    cursor.length += name.len();
    if cursor.peek().is_err() {
        let mut known = INLINE_TAGS.iter().map(|known| known.as_bytes());
        let starts_so =
            |known: &[u8]| known.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name));
        return Err(if known.any(starts_so) { Miss::Undecided } else { Miss::Plain });
    }
    plain_unless(PACKED_TAGS.contains(&packed(name)))
}

/// Up to eight letters in lower case, as one number.
const fn packed(letters: &[u8]) -> u64 {
    match letters {
        [first, rest @ ..] => packed(rest) << 8 | (*first | 0x20) as u64,
        [] => 0,
    }
}

fn spaces(cursor: &mut Cursor) -> Read<usize> {
    cursor.take_while(|byte| byte.is_ascii_whitespace()).map(<[u8]>::len)
}

/// As CommonMark has them.
fn attribute(cursor: &mut Cursor) -> Read<()> {
    plain_unless(spaces(cursor)? > 0 && cursor.peek()?.is_ascii_alphabetic())?;
    cursor.take_while(|byte| byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte))?;
    let value = |cursor: &mut Cursor| {
        spaces(cursor)?;
        cursor.expect("=")?;
        spaces(cursor)?;
        let is_bare = |byte: u8| !byte.is_ascii_whitespace() && !b"\"'=<>`".contains(&byte);
        match cursor.take()? {
            quote @ (b'"' | b'\'') => {
                cursor.take_while(|byte| byte != quote)?;
                cursor.take().map(drop)
            }
            first => {
                plain_unless(is_bare(first)).and_then(|()| cursor.take_while(is_bare)).map(drop)
            }
        }
    };
    cursor.attempt(value).map(drop)
}

/// A control sequence, a choice of character set or a hyperlink's bracket, after its escape.
pub(super) fn terminal_code(cursor: &mut Cursor) -> Read<()> {
    match cursor.take()? {
        b'[' => {
            cursor.take_while(|byte| matches!(byte, b'0'..=b'?'))?;
            plain_unless(matches!(cursor.take()?, b'@'..=b'~'))
        }
        b'(' => cursor.expect("B"),
        b']' => {
            cursor.expect("8;")?;
            cursor.take_while(|byte| !byte.is_ascii_control())?;
            if cursor.skip(0x07)? { Ok(()) } else { cursor.expect("\x1B\\") }
        }
        _ => Err(Miss::Plain),
    }
}

/// The ASCII digit of the same value, for a digit that folding leaves alone.
pub(super) fn digit(c: char) -> Read<char> {
    ascii_digit(c).filter(|_| plain_form(c).is_none()).ok_or(Miss::Plain)
}
