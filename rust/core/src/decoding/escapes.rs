//! Backslash escapes, percent-encoding and HTML entities. Each reader starts after the first byte.

use html_escape::NAMED_ENTITIES;

use super::cursor::{Cursor, Miss, Read, plain_unless};
use crate::fold::HIDDEN;

/// No entity's name is as long.
const MAX_NAME: usize = 32;

pub(super) fn backslash(cursor: &mut Cursor) -> Read<char> {
    Ok(match cursor.take()? {
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'b' => '\x08',
        b'f' => '\x0C',
        b'e' => '\x1B',
        // A string literal goes on in the next line.
        b'\n' => HIDDEN,
        b'u' if cursor.skip(b'{')? => {
            let code = cursor.number(16)?;
            cursor.expect("}").and_then(|()| character(code))?
        }
        b'u' => utf16(cursor)?,
        b'U' => character(cursor.digits(8, 16)?)?,
        b'x' => utf8_or_latin1(cursor, "\\x", 2, 16)?,
        b'0'..=b'3' => {
            cursor.length -= 1;
            utf8_or_latin1(cursor, "\\", 3, 8)?
        }
        mark => plain_unless(mark.is_ascii_punctuation()).map(|()| mark.into())?,
    })
}

pub(super) fn percent(cursor: &mut Cursor) -> Read<char> {
    let first = cursor.digits(2, 16)?;
    utf8(cursor, first, "%", 2, 16)
}

/// It starts after the `#`.
pub(super) fn numeric_entity(cursor: &mut Cursor) -> Read<char> {
    let radix = if cursor.skip(b'x')? || cursor.skip(b'X')? { 16 } else { 10 };
    let c = character(cursor.number(radix)?)?;
    // Browsers do not insist on the semicolon.
    cursor.skip(b';').map(|_| c)
}

pub(super) fn named_entity(cursor: &mut Cursor) -> Read<&'static str> {
    let rest = &cursor.text.as_bytes()[1..];
    let name =
        &rest[..rest.iter().take(MAX_NAME).take_while(|it| it.is_ascii_alphanumeric()).count()];
    cursor.length += name.len();
    plain_unless(matches!(cursor.peek(), Ok(b';') | Err(Miss::Undecided)))?;
    let next = NAMED_ENTITIES.partition_point(|(known, _)| *known < name);
    let starts_so = NAMED_ENTITIES.get(next).filter(|(known, _)| known.starts_with(name));
    let (known, meaning) = starts_so.ok_or(Miss::Plain)?;
    cursor.take()?;
    plain_unless(*known == name).map(|()| *meaning)
}

fn character(code: u32) -> Read<char> {
    char::from_u32(code).ok_or(Miss::Plain)
}

/// Half of a surrogate pair reads as U+FFFD.
fn utf16(cursor: &mut Cursor) -> Read<char> {
    let first = cursor.digits(4, 16)?;
    let second = |cursor: &mut Cursor| {
        plain_unless((0xD800..0xDC00).contains(&first))?;
        cursor.expect("\\u")?;
        let units = [first as u16, cursor.digits(4, 16)? as u16];
        char::decode_utf16(units).next().and_then(Result::ok).ok_or(Miss::Plain)
    };
    Ok(cursor.attempt(second)?.or(char::from_u32(first)).unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Such an escape is a byte in some languages and a character in others.
fn utf8_or_latin1(cursor: &mut Cursor, prefix: &str, digits: usize, radix: u32) -> Read<char> {
    let first = cursor.digits(digits, radix)?;
    cursor
        .attempt(|cursor| utf8(cursor, first, prefix, digits, radix))?
        .map_or(character(first), Ok)
}

/// The character that starts with the byte `first`, whose other bytes are each a prefix and digits.
fn utf8(cursor: &mut Cursor, first: u32, prefix: &str, digits: usize, radix: u32) -> Read<char> {
    let (mut bytes, mut length) = ([first as u8, 0, 0, 0], 1);
    loop {
        match str::from_utf8(&bytes[..length]) {
            Ok(text) => return text.chars().next().ok_or(Miss::Plain),
            Err(error) => plain_unless(error.error_len().is_none())?,
        }
        cursor.expect(prefix)?;
        bytes[length] = u8::try_from(cursor.digits(digits, radix)?).or(Err(Miss::Plain))?;
        length += 1;
    }
}
