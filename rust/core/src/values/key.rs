//! A value's key: its words in their plain spelling, with a break between them and none among digits.

use arrayvec::ArrayVec;

use crate::symbols::{Kind, Symbol, symbols_of};

const MAX_KEY_BYTES: usize = 255;
const MIN_WEIGHT: usize = 4;
/// A year is a number of four digits.
const MIN_DIGITS: usize = 5;

pub(crate) const WORD_BREAK: u8 = b' ';
/// In place of a break, where the value itself has a wide gap. Both sort before any letter or digit.
pub(crate) const WIDE_GAP: u8 = 1;

/// The separators since the last letter or digit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gap {
    width: u8,
    follows_return: bool,
}

impl Gap {
    const MAX_NARROW: u8 = 3;
    const MAX_WIDE: u8 = 16;
    /// Before the first word.
    pub const ENDLESS: Self = Self { width: u8::MAX, follows_return: false };

    /// CRLF is one line break.
    #[inline]
    pub fn widen(&mut self, separator: char) {
        let counts = !(self.follows_return && separator == '\n');
        self.width = self.width.saturating_add(counts.into());
        self.follows_return = separator == '\r';
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.width == 0
    }

    /// Any two words of a value may stand so far apart.
    #[inline]
    pub fn is_narrow(self) -> bool {
        self.width <= Self::MAX_NARROW
    }

    /// Only those may, that do so in the value itself.
    #[inline]
    pub fn is_wide(self) -> bool {
        !self.is_narrow() && self.width <= Self::MAX_WIDE
    }
}

/// How a text goes on, from a `<`.
pub(crate) enum BreakTag {
    /// With HTML's line break, of this length. It is one separator, as in a table's cell.
    Whole(usize),
    Undecided,
    Not,
}

impl BreakTag {
    pub fn at(text: &[u8]) -> Self {
        let agrees = |tag: &&str| tag.bytes().zip(text).all(|(a, b)| a.eq_ignore_ascii_case(b));
        match ["<br>", "<br/>", "<br />"].into_iter().find(agrees) {
            Some(tag) if tag.len() <= text.len() => Self::Whole(tag.len()),
            Some(_) => Self::Undecided,
            None => Self::Not,
        }
    }
}

/// A key, or the start of one.
#[derive(Clone, Default)]
pub(crate) struct Key {
    bytes: ArrayVec<u8, MAX_KEY_BYTES>,
    word_start: u8,
}

/// Each of these returns whether there was room.
impl Key {
    #[inline]
    pub fn push(&mut self, c: char) -> bool {
        match c.is_ascii() {
            true => self.bytes.try_push(c as u8).is_ok(),
            false => {
                self.bytes.try_extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()).is_ok()
            }
        }
    }

    /// Letters, in any case, or digits.
    #[inline]
    pub fn push_ascii(&mut self, word: &[u8]) -> bool {
        // Digits have the bit of lower case already.
        word.iter().all(|byte| self.bytes.try_push(byte | 0x20).is_ok())
    }

    #[inline]
    pub fn end_word(&mut self, mark: u8) -> bool {
        let has_room = self.bytes.try_push(mark).is_ok();
        self.word_start = self.bytes.len() as u8;
        has_room
    }
}

impl Key {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn last_word(&self) -> &[u8] {
        &self.bytes[self.word_start.into()..]
    }

    #[inline]
    pub fn has_one_word(&self) -> bool {
        self.word_start == 0
    }
}

/// How many values have no key.
#[derive(Clone, Copy, Default)]
pub struct LeftOut {
    pub too_short: u64,
    pub too_long: u64,
}

/// Gives `add` the value's key, and then, if the value has wide gaps, the key that keeps those.
/// So a value is always found as it was written.
pub(super) fn for_each_key(value: &str, left_out: &mut LeftOut, mut add: impl FnMut(&[u8], bool)) {
    let mut plain = Spelling::default();
    if !plain.read(value, false) {
        left_out.too_long += 1;
    } else if plain.weight < if plain.has_letters { MIN_WEIGHT } else { MIN_DIGITS } {
        left_out.too_short += u64::from(!value.trim().is_empty());
    } else {
        add(plain.key.bytes(), false);
        let mut wide = Spelling::default();
        if plain.has_wide_gap && wide.read(value, true) {
            add(wide.key.bytes(), true);
        }
    }
}

#[derive(Default)]
struct Spelling {
    key: Key,
    /// Of the last word.
    kind: Option<Kind>,
    gap: Gap,
    weight: usize,
    has_letters: bool,
    has_wide_gap: bool,
}

impl Spelling {
    /// Returns whether there was room.
    fn read(&mut self, value: &str, keeps_wide_gaps: bool) -> bool {
        let mut rest = value;
        while let Some(c) = rest.chars().next() {
            let length = match (c == '<').then(|| BreakTag::at(rest.as_bytes())) {
                Some(BreakTag::Whole(length)) => length,
                _ => c.len_utf8(),
            };
            if !symbols_of(c).all(|symbol| self.add(symbol, keeps_wide_gaps)) {
                return false;
            }
            rest = &rest[length..];
        }
        true
    }

    #[inline(always)]
    fn add(&mut self, Symbol { char, kind }: Symbol, keeps_wide_gaps: bool) -> bool {
        let word = self.kind.filter(|_| self.gap.is_empty());
        match kind {
            Kind::Invisible => return true,
            Kind::Accent if word.is_some() => return true,
            Kind::Mark if word.is_some_and(|it| it != Kind::Digit) => return self.key.push(char),
            Kind::Accent | Kind::Mark | Kind::Separator => {
                self.gap.widen(char);
                return true;
            }
            _ => {}
        }
        let (last, gap) = (self.kind.replace(kind), std::mem::take(&mut self.gap));
        self.weight += usize::from(if kind == Kind::Syllable { 3 } else { kind.weight() });
        self.has_letters |= kind != Kind::Digit;
        self.has_wide_gap |= last.is_some() && gap.is_wide();
        let has_room = match (last, kind) {
            (None, _) => true,
            _ if keeps_wide_gaps && gap.is_wide() => self.key.end_word(WIDE_GAP),
            (Some(Kind::Digit), Kind::Digit) => true,
            (Some(Kind::Letter), Kind::Letter) if gap.is_empty() => true,
            _ => self.key.end_word(WORD_BREAK),
        };
        has_room && self.key.push(char)
    }
}
