//! Finding a vault's tokens in a growing text, as models write them: in any case, escaped for
//! Markdown, JSON or a URL, and with or without their brackets.

use std::ops::{Bound, Range};

use arrayvec::ArrayVec;

use super::contents::{Contents, Entry};
use super::known::is_distinctive;
use super::starts::{AFTER, ANYWHERE, AT_WORD_START};
use super::token::MAX_CHARS;
use crate::decoding::{Cursor, Miss, Read, plain_unless};
use crate::matching::Text;

/// Markdown's escape, inside two JSON strings.
const MAX_BACKSLASHES: usize = 4;

pub(crate) struct Sighting<'a> {
    pub range: Range<usize>,
    pub entry: &'a Entry,
    /// Whether its value, once restored, would be found again in the next prompt.
    pub stands_out: bool,
}

pub(crate) struct Finder {
    /// The text before this offset is decided.
    read_to: usize,
    /// Which starts count there.
    wanted: u8,
    last_token_end: Option<usize>,
}

impl Default for Finder {
    fn default() -> Self {
        Self { read_to: 0, wanted: ANYWHERE | AT_WORD_START, last_token_end: None }
    }
}

impl Finder {
    /// The tokens in a whole text, in order.
    pub fn all<'a>(vault: &'a Contents, whole: &str) -> Vec<Sighting<'a>> {
        let mut finder = Self::default();
        std::iter::from_fn(|| finder.next(vault, Text::whole(whole), true)).collect()
    }

    #[inline]
    pub fn read_to(&self) -> usize {
        self.read_to
    }

    /// Passes over the new text if nothing in it could start a token.
    #[inline(always)]
    pub fn skip(&mut self, vault: &Contents, text: Text) -> bool {
        let (mut wanted, mut hits) = (self.wanted, 0);
        // Without an early exit, which a small delta would pay for in wrong guesses.
        for byte in text.bytes_from(self.read_to) {
            hits |= vault.starts.first[usize::from(*byte)] & wanted;
            wanted = AFTER[usize::from(*byte)];
        }
        if hits == 0 {
            (self.read_to, self.wanted) = (text.end(), wanted);
        }
        hits == 0
    }

    /// The next token that is certain. If the text `ends`, all of it is decided.
    pub fn next<'a>(
        &mut self,
        vault: &'a Contents,
        text: Text,
        ends: bool,
    ) -> Option<Sighting<'a>> {
        while let bytes @ [byte, ..] = text.bytes_from(self.read_to) {
            let (start, mut step) = (self.read_to, (1, *byte));
            if vault.starts.first[usize::from(*byte)] & self.wanted != 0
                && vault.starts.admit(bytes)
            {
                let cursor = Cursor { text: text.from(start), length: 0, ends };
                let starts_word =
                    self.wanted & AT_WORD_START != 0 && self.last_token_end != Some(start);
                match sighting(vault, cursor, starts_word) {
                    Err(Miss::Undecided) => return None,
                    Ok(found) => {
                        let range = start + found.range.start..start + found.range.end;
                        *self = Self {
                            read_to: range.end,
                            last_token_end: Some(range.end),
                            ..Self::default()
                        };
                        return Some(Sighting { range, ..found });
                    }
                    // A word may start after an escape, though that ends in a letter or a digit.
                    Err(Miss::Plain) => {
                        let mut after = cursor;
                        step = character(&mut after).map_or(step, |(c, _)| (after.length, c));
                    }
                }
            }
            (self.read_to, self.wanted) = (start + step.0, AFTER[usize::from(step.1)]);
        }
        None
    }
}

/// The next character, with its escape undone, and how many backslashes that has.
fn character(cursor: &mut Cursor) -> Read<(u8, usize)> {
    let ascii = |code: u32| code.min(0x80) as u8;
    let escape = |cursor: &mut Cursor| {
        if cursor.skip(b'%')? {
            return Ok((ascii(cursor.digits(2, 16)?), 0));
        }
        let mut backslashes = 0;
        while backslashes < MAX_BACKSLASHES && cursor.skip(b'\\')? {
            backslashes += 1;
        }
        match cursor.take()? {
            b'u' => Ok((ascii(cursor.digits(4, 16)?), backslashes)),
            b'n' | b'r' | b't' => Ok((b' ', backslashes)),
            mark => plain_unless(b"[]_".contains(&mark)).map(|()| (mark, backslashes)),
        }
    };
    let escaped =
        if matches!(cursor.peek()?, b'\\' | b'%') { cursor.attempt(escape)? } else { None };
    escaped.map_or_else(|| cursor.take().map(|byte| (byte, 0)), Ok)
}

fn sighting<'a>(vault: &'a Contents, cursor: Cursor, starts_word: bool) -> Read<Sighting<'a>> {
    let (range, entry) = token(vault, cursor)?;
    // A bracket may be the next token's.
    let goes_on = |next: (u8, usize)| next.0.is_ascii_alphanumeric() || next.0 == b'[';
    let mut after = Cursor { length: range.end, ..cursor };
    let stands_out = is_distinctive(&entry.value)
        || (starts_word || range.start > 0) && !after.attempt(character)?.is_some_and(goes_on);
    Ok(Sighting { range, entry, stands_out })
}

/// The token at the cursor. Its brackets are part of it only as a pair.
fn token<'a>(vault: &'a Contents, mut cursor: Cursor) -> Read<(Range<usize>, &'a Entry)> {
    let mut inside = cursor;
    let opening = Some(character(&mut inside)?).filter(|(c, _)| *c == b'[');
    let Some((_, backslashes)) = opening else {
        return body(vault, &mut cursor).map(|entry| (0..cursor.length, entry));
    };
    let bare_start = inside.length;
    let entry = body(vault, &mut inside)?;
    let bare = bare_start..inside.length;
    let range = match inside.attempt(character)? {
        Some((b']', 0)) if is_link_text(inside)? => bare,
        // A backslash that the closing bracket lacks is the text's own, as in `CORP\[user_…]`.
        Some((b']', own)) => {
            let is_code = cursor.text.as_bytes()[backslashes] == b'u';
            backslashes - backslashes.min(own.max(usize::from(is_code)))..inside.length
        }
        _ => bare,
    };
    Ok((range, entry))
}

/// Whether a Markdown link's address comes next, so that the brackets before it are the link's.
fn is_link_text(cursor: Cursor) -> Read<bool> {
    let rest = &cursor.text.as_bytes()[cursor.length..];
    let mut starts = [&b"(mailto:"[..], b"(tel:", b"(http"].into_iter();
    match starts.find(|start| start.iter().zip(rest).all(|(a, b)| a == b)) {
        Some(start) if rest.len() < start.len() && !cursor.ends => Err(Miss::Undecided),
        start => Ok(start.is_some_and(|start| rest.starts_with(start))),
    }
}

/// Reads a token without its brackets, after which no letter or digit may follow.
fn body<'a>(vault: &'a Contents, cursor: &mut Cursor) -> Read<&'a Entry> {
    let (mut word, mut ends) =
        (ArrayVec::<u8, { MAX_CHARS + 1 }>::new(), ArrayVec::<usize, { MAX_CHARS + 1 }>::new());
    let mut may_grow = false;
    while !word.is_full() {
        match character(cursor) {
            Ok((c, _)) if c.is_ascii_alphanumeric() || c == b'_' => {
                word.push(c.to_ascii_lowercase())
            }
            other => {
                may_grow = other == Err(Miss::Undecided);
                break;
            }
        }
        ends.push(cursor.length);
    }
    let word = &word[..];
    let mut later = vault.entries.range::<[u8], _>((Bound::Included(word), Bound::Unbounded));
    if may_grow && later.next().is_some_and(|(token, _)| token.starts_with(word)) {
        return Err(Miss::Undecided);
    }
    let mut earlier = vault.entries.range::<[u8], _>((Bound::Unbounded, Bound::Included(word)));
    let (token, entry) = earlier.next_back().ok_or(Miss::Plain)?;
    plain_unless(matches!(word.strip_prefix(&token[..]), Some([] | [b'_', ..])))?;
    cursor.length = ends[token.len() - 1];
    Ok(entry)
}
