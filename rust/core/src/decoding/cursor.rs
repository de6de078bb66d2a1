//! Reading one spelling from a text that may stop in the middle of it.

/// Why a spelling was not read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Miss {
    /// The text means what it says.
    Plain,
    /// More text will tell.
    Undecided,
}

pub(crate) type Read<T> = Result<T, Miss>;

#[inline]
pub(crate) fn plain_unless(condition: bool) -> Read<()> {
    if condition { Ok(()) } else { Err(Miss::Plain) }
}

/// As `ok`, but for a miss that is not certain yet.
#[inline]
pub(super) fn optional<T>(read: Read<T>) -> Read<Option<T>> {
    if let Err(Miss::Undecided) = read { Err(Miss::Undecided) } else { Ok(read.ok()) }
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    /// From the first byte of the spelling.
    pub text: &'a str,
    pub length: usize,
    /// Whether nothing can follow `text`.
    pub ends: bool,
}

impl<'a> Cursor<'a> {
    /// The longest spelling, binary runs apart. It bounds what is held and what is read again.
    const MAX_BYTES: usize = 512;

    /// The next byte, or 0 at the end of the text.
    #[inline]
    pub fn peek(&self) -> Read<u8> {
        plain_unless(self.length < Self::MAX_BYTES)?;
        match self.text.as_bytes().get(self.length) {
            Some(byte) => Ok(*byte),
            None if self.ends => Ok(0),
            None => Err(Miss::Undecided),
        }
    }

    #[inline]
    pub fn take(&mut self) -> Read<u8> {
        let byte = self.peek()?;
        plain_unless(byte != 0)?;
        self.length += 1;
        Ok(byte)
    }

    #[inline]
    pub fn skip(&mut self, wanted: u8) -> Read<bool> {
        let is_next = self.peek()? == wanted;
        self.length += usize::from(is_next);
        Ok(is_next)
    }

    pub fn expect(&mut self, wanted: &str) -> Read<()> {
        wanted.bytes().try_for_each(|byte| plain_unless(self.skip(byte)?))
    }

    #[inline]
    pub fn take_while(&mut self, is_wanted: impl Fn(u8) -> bool) -> Read<&'a [u8]> {
        let start = self.length;
        while matches!(self.peek()?, byte @ 1.. if is_wanted(byte)) {
            self.length += 1;
        }
        Ok(&self.text.as_bytes()[start..self.length])
    }

    /// A number of exactly so many digits.
    pub fn digits(&mut self, count: usize, radix: u32) -> Read<u32> {
        (0..count).try_fold(0, |number: u32, _| {
            let digit = char::from(self.take()?).to_digit(radix).ok_or(Miss::Plain)?;
            Ok(number.saturating_mul(radix).saturating_add(digit))
        })
    }

    /// A number of one digit or more.
    pub fn number(&mut self, radix: u32) -> Read<u32> {
        let count = { *self }.take_while(|byte| char::from(byte).is_digit(radix))?.len();
        self.digits(count.max(1), radix)
    }

    /// What `read` gives, if anything. Otherwise the cursor stays.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<Option<T>> {
        let mut ahead = *self;
        Ok(optional(read(&mut ahead))?.inspect(|_| *self = ahead))
    }
}
