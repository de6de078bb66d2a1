//! The retained end of a stream, addressed by offsets from the stream's start.

use std::ops::Range;

use super::compile::{Alphabet, Class, Context, LONG_GAP, SEVERAL};
use crate::growth::reservation;

/// A place between two symbols: a byte offset, and how many of the symbols that the character
/// there folds to are behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub u64);

impl Position {
    const PART_BITS: u32 = 5;

    #[inline]
    pub fn at(offset: usize) -> Self {
        Self((offset as u64) << Self::PART_BITS)
    }

    #[inline]
    pub fn offset(self) -> usize {
        (self.0 >> Self::PART_BITS) as usize
    }

    #[inline]
    pub fn plus_bytes(self, bytes: usize) -> Self {
        Self(self.0 + Self::at(bytes).0)
    }

    #[inline]
    fn part(self) -> usize {
        (self.0 & ((1 << Self::PART_BITS) - 1)) as usize
    }
}

/// Text whose first byte is at offset `base` of its stream.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    text: &'a str,
    base: usize,
}

impl<'a> Text<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self { text, base: 0 }
    }

    #[inline]
    pub fn start(self) -> usize {
        self.base
    }

    #[inline]
    pub fn end(self) -> usize {
        self.base + self.text.len()
    }

    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> &'a str {
        &self.text[range.start - self.base..range.end - self.base]
    }

    #[inline]
    pub fn from(self, start: usize) -> &'a str {
        &self.text[start - self.base..]
    }

    #[inline]
    pub fn before(self, end: usize) -> &'a str {
        &self.text[..end - self.base]
    }

    #[inline]
    pub fn bytes_from(self, start: usize) -> &'a [u8] {
        &self.text.as_bytes()[start - self.base..]
    }

    /// The byte before `position` and those from there to `end`, if there are such.
    #[inline]
    pub fn bytes_around(self, position: Position, end: usize) -> Option<&'a [u8]> {
        let start = position.offset().checked_sub(self.base + 1)?;
        self.text.as_bytes().get(start..end.checked_sub(self.base)?)
    }

    pub fn up_to(self, end: usize) -> Self {
        Self { text: self.before(end), ..self }
    }

    /// The text as a stream would bring it after `from`, a slice at a time. So what is kept for each
    /// spelling in it can be counted, or dropped, on the way.
    pub fn growing(self, from: usize) -> impl Iterator<Item = Self> {
        const SLICE_BYTES: usize = 64 * 1024;
        let slices = (self.end() - from).div_ceil(SLICE_BYTES);
        (1..=slices).map(move |count| self.up_to(self.floor(from + count * SLICE_BYTES)))
    }

    /// The start of the character at `offset`, or the nearer end of the text.
    #[inline]
    pub fn floor(self, offset: usize) -> usize {
        self.base + self.text.floor_char_boundary(offset.saturating_sub(self.base))
    }

    /// The end of the character that `offset` is inside of, or of the text.
    #[inline]
    pub fn ceil(self, offset: usize) -> usize {
        self.base + self.text.ceil_char_boundary(offset - self.base)
    }

    /// The position `symbols` further on, or the end of the text.
    #[inline]
    pub fn forward(self, alphabet: &Alphabet, start: Position, symbols: usize) -> Position {
        if self.bytes_from(start.offset()).get(..symbols).is_some_and(<[u8]>::is_ascii) {
            return start.plus_bytes(symbols);
        }
        (0..symbols).fold(start, |at, _| self.symbol(alphabet, at).map_or(at, |(_, next)| next))
    }

    /// Goes back from the end of `range` over `count` visible characters, or, after the first, up
    /// to one that is not `passable`.
    pub fn back_visible(
        self,
        alphabet: &Alphabet,
        range: Range<usize>,
        mut count: usize,
        passable: impl Fn(Class) -> bool,
    ) -> usize {
        // ASCII first: none of it is invisible, and most is passed over without being decoded.
        let recent = &self.slice(range.clone()).as_bytes()[range.len().saturating_sub(count)..];
        let classes = alphabet.ascii_classes();
        let stops = |byte: &u8| classes.get(usize::from(*byte)).is_none_or(|it| !passable(*it));
        let mut start =
            range.end - recent.len() + recent.iter().rposition(stops).map_or(0, |at| at + 1);
        count -= range.end - start;
        for c in self.slice(range.start..start).chars().rev() {
            let class = alphabet.class(c);
            if count == 0 || start < range.end && !passable(class) {
                break;
            }
            start -= c.len_utf8();
            count -= usize::from(!alphabet.info(class).invisible);
        }
        start
    }

    /// Goes back from the end of `range` over `count` characters that no reading hides.
    pub fn back_over(
        self,
        alphabet: &Alphabet,
        mut range: Range<usize>,
        mut count: usize,
    ) -> usize {
        while count > 0 && !range.is_empty() {
            let start = self.floor(range.end.saturating_sub(count)).max(range.start);
            count = count.saturating_sub(alphabet.count_shown(self.slice(start..range.end)));
            range.end = start;
        }
        range.end
    }

    /// The same from the start of `range` on.
    pub fn forward_over(
        self,
        alphabet: &Alphabet,
        mut range: Range<usize>,
        mut count: usize,
    ) -> usize {
        while count > 0 && !range.is_empty() {
            let end = self.ceil(range.start + count).min(range.end);
            count = count.saturating_sub(alphabet.count_shown(self.slice(range.start..end)));
            range.start = end;
        }
        range.start
    }

    /// The symbol at `position`, and the position after it.
    #[inline(always)]
    pub fn symbol(self, alphabet: &Alphabet, position: Position) -> Option<(Class, Position)> {
        match *self.bytes_from(position.offset()).first()? {
            byte @ ..0x80 => Some((alphabet.class(byte.into()), position.plus_bytes(1))),
            _ => self.wide_symbol(alphabet, position),
        }
    }

    fn wide_symbol(self, alphabet: &Alphabet, position: Position) -> Option<(Class, Position)> {
        let offset = position.offset();
        let c = self.from(offset).chars().next()?;
        let next_char = Position::at(offset + c.len_utf8());
        match alphabet.class(c) {
            SEVERAL => {
                let mut rest = alphabet.symbols(c).skip(position.part());
                let class = rest.next()?;
                Some((class, rest.next().map_or(next_char, |_| Position(position.0 + 1))))
            }
            class => Some((class, next_char)),
        }
    }

    /// The offset of `position`, rounded up to a whole character.
    pub fn round_up(self, position: Position) -> usize {
        match position.part() {
            0 => position.offset(),
            _ => self.base + self.text.ceil_char_boundary(position.offset() - self.base + 1),
        }
    }

    /// The start of the character that lies `symbols` before `end`.
    #[inline]
    pub fn back(self, alphabet: &Alphabet, end: usize, symbols: usize) -> usize {
        let before = &self.text.as_bytes()[..end - self.base];
        match before.len() >= symbols && before[before.len() - symbols..].is_ascii() {
            true => end - symbols,
            false => self.back_slowly(alphabet, end, symbols),
        }
    }

    #[inline(never)]
    fn back_slowly(self, alphabet: &Alphabet, end: usize, symbols: usize) -> usize {
        let before = self.before(end);
        let mut passed = 0;
        let start = before.char_indices().rev().find(|(_, c)| {
            passed += if alphabet.class(*c) == SEVERAL { alphabet.symbols(*c).count() } else { 1 };
            passed >= symbols
        });
        self.base + start.map_or(0, |(at, _)| at)
    }

    /// What assertions at `position` see behind them.
    pub fn context(self, alphabet: &Alphabet, position: Position) -> Context {
        let before = self.before(position.offset());
        if let Some(byte) =
            before.bytes().last().filter(|byte| byte.is_ascii() && position.part() == 0)
        {
            return Context::default().after(alphabet, alphabet.class(byte.into()));
        }
        let recent = before.char_indices().rev().take(LONG_GAP.into());
        let mut start = before.len();
        for (at, c) in recent {
            start = at;
            if !alphabet.info(alphabet.class(c)).invisible {
                break;
            }
        }
        let split = self.from(position.offset()).chars().take(usize::from(position.part() > 0));
        (before[start..].chars().flat_map(|c| alphabet.symbols(c)))
            .chain(split.flat_map(|c| alphabet.symbols(c)).take(position.part()))
            .fold(Context::default(), |context, class| context.after(alphabet, class))
    }
}

/// Owns the retained end of a stream.
#[derive(Clone, Default)]
pub(crate) struct Window {
    text: String,
    base: usize,
}

impl Window {
    /// Smaller prefixes are not worth moving the rest for.
    const MIN_DISCARD: usize = 256;

    #[inline]
    pub fn view(&self) -> Text<'_> {
        Text { text: &self.text, base: self.base }
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.view().end()
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// The bytes that it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// Has nothing but `text`, from offset `base` on.
    #[inline]
    pub fn restart(&mut self, base: usize, text: &str) {
        self.text.clear();
        self.text.push_str(text);
        self.base = base;
    }

    /// Whether to discard before adding `more` bytes; it is, only when the buffer would grow.
    #[inline]
    pub fn is_crowded(&self, more: usize) -> bool {
        self.text.len() + more > self.text.capacity() && self.text.len() >= Self::MIN_DISCARD
    }

    pub fn reserve(&mut self, more: usize) {
        self.text.reserve_exact(reservation(self.text.len(), self.text.capacity(), more));
    }

    /// Frees all the text.
    pub fn clear(&mut self) {
        *self = Self { text: String::new(), base: self.end() };
    }

    /// Frees what lies before `offset`, if that is enough to keep the cost of moving linear.
    pub fn discard_before(&mut self, offset: usize) {
        let length = self.text.floor_char_boundary(offset.saturating_sub(self.base));
        if length >= self.text.len() / 2 {
            self.text.drain(..length);
            self.base += length;
            self.text.shrink_to(2 * self.text.len().max(Self::MIN_DISCARD));
        }
    }
}
