//! The letters and digits of a text, in the one spelling in which values and documents are compared.
//!
//! An index stores hashes of this spelling, so a change here needs a new version of that format.

use once_cell::race::OnceBox;
use regex_automata::util::lazy::Lazy;
use regex_syntax::hir::ClassUnicode;
use unicode_normalization::UnicodeNormalization;

use crate::fold::{ascii_digit, builtin_class, contains, is_invisible, plain_form};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Letter,
    Digit,
    /// A character of a script without spaces. Any of them may begin or end a word.
    Unspaced,
    /// The start of a Hangul syllable. Korean has spaces, but joins its particles to a name.
    Syllable,
    /// It belongs to the letter before it, as a kana's voicing mark or a Hangul vowel does.
    Mark,
    /// An accent on its own. Capitals and quick typing drop them, so they are not compared.
    Accent,
    Invisible,
    Separator,
}

impl Kind {
    /// Whether it is compared.
    #[inline]
    pub fn is_significant(self) -> bool {
        !matches!(self, Self::Accent | Self::Invisible | Self::Separator)
    }

    /// How many letters it counts for.
    #[inline]
    pub fn weight(self) -> u8 {
        match self {
            Self::Letter | Self::Digit | Self::Syllable => 1,
            Self::Unspaced => 3,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Symbol {
    pub char: char,
    pub kind: Kind,
}

impl Symbol {
    /// Appends its UTF-8.
    #[inline(always)]
    pub fn append_to(self, bytes: &mut Vec<u8>) {
        let mut own = [0; 4];
        match *self.char.encode_utf8(&mut own).as_bytes() {
            [byte] => bytes.push(byte),
            [a, b, c] => bytes.extend([a, b, c]),
            ref other => bytes.extend(other),
        }
    }

    #[inline(always)]
    pub fn of_ascii(byte: u8) -> Self {
        static KINDS: [Kind; 256] = {
            let (mut kinds, mut byte) = ([Kind::Separator; _], 0u8);
            while byte.is_ascii() {
                if byte.is_ascii_alphabetic() {
                    kinds[byte as usize] = Kind::Letter;
                } else if byte.is_ascii_digit() {
                    kinds[byte as usize] = Kind::Digit;
                }
                byte += 1;
            }
            kinds
        };
        Self { char: byte.to_ascii_lowercase().into(), kind: KINDS[usize::from(byte)] }
    }
}

/// No letter has more parts than a Hangul syllable or the ligature `ffi`.
type Symbols = [Option<Symbol>; 3];

/// Filled on first use, 256 characters at a time. `OnceBox` waits for no other thread.
static PAGES: [OnceBox<[Symbols; 256]>; 0x200] = [const { OnceBox::new() }; _];

/// With the vowel points of Hebrew and Arabic, and the stroke that only stretches an Arabic word.
static ACCENTS: Lazy<ClassUnicode> =
    Lazy::new(|| builtin_class(r"[\x{300}-\x{36F}\x{640}[\p{Mn}&&[\x{591}-\x{6FF}]]]"));
static MARKS: Lazy<ClassUnicode> =
    Lazy::new(|| builtin_class(r"[\p{Mn}\p{Mc}\x{1160}-\x{11FF}\x{D7B0}-\x{D7FF}]"));
static HANGUL: Lazy<ClassUnicode> = Lazy::new(|| builtin_class(r"\p{Hangul}"));
static UNSPACED: Lazy<ClassUnicode> = Lazy::new(|| {
    builtin_class(
        r"[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Bopomofo}\p{Yi}]",
    )
});

/// The symbols that `c` is spelled with: one, as a rule.
#[inline(always)]
pub(crate) fn symbols_of(c: char) -> impl Iterator<Item = Symbol> {
    let (page, place) = (c as usize >> 8, c as usize & 0xFF);
    let symbols = match (c, PAGES.get(page)) {
        ('\0'..='\x7F', _) => [Some(Symbol::of_ascii(c as u8)), None, None],
        ('\u{4E00}'..='\u{9FFF}', _) => {
            [Some(Symbol { char: c, kind: Kind::Unspaced }), None, None]
        }
        (_, Some(cell)) => cell.get_or_init(|| fill(page))[place],
        (_, None) => spell(c),
    };
    symbols.into_iter().map_while(|symbol| symbol)
}

/// The weight of the character that these three bytes are, if it is a letter and its own symbol.
#[inline]
pub(crate) fn weight_if_plain(&[a, b, c]: &[u8; 3]) -> Option<u8> {
    static WEIGHTS: [OnceBox<[u8; 64]>; 1024] = [const { OnceBox::new() }; _];
    let weight = |c: char| {
        let mut symbols = symbols_of(c);
        symbols
            .next()
            .filter(|it| it.char == c && symbols.next().is_none())
            .map(|it| it.kind.weight())
    };
    let row =
        Some(usize::from(a & 0x0F) << 6 | usize::from(b & 0x3F)).filter(|_| a & 0xF0 == 0xE0)?;
    let at = |place: usize| char::from_u32((row << 6 | place) as u32).and_then(weight).unwrap_or(0);
    let weights = WEIGHTS[row].get_or_init(|| Box::new(std::array::from_fn(at)));
    Some(weights[usize::from(c & 0x3F)]).filter(|weight| *weight > 0)
}

#[cold]
fn fill(page: usize) -> Box<[Symbols; 256]> {
    let at = |place| char::from_u32((page << 8 | place) as u32).map_or([None; _], spell);
    Box::new(std::array::from_fn(at))
}

fn spell(c: char) -> Symbols {
    let mut own = [0; 4];
    let plain = plain_form(c).unwrap_or(c.encode_utf8(&mut own));
    // By way of capitals, so that `ß` is `ss` and a final sigma is a sigma.
    let lower = plain.nfd().flat_map(char::to_lowercase);
    let lower = lower.flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    let mut parts = lower.flat_map(as_typed).flatten().map(classify);
    let first = parts.next();
    // A sign such as `≠` is one separator, whatever it decomposes to.
    let has_more = first.is_some_and(|it| it.kind.is_significant());
    let mut rest = parts.filter(|it| has_more && it.kind.is_significant());
    [first, rest.next(), rest.next()]
}

/// How a letter that does not decompose is written on a keyboard that lacks it.
fn as_typed(c: char) -> [Option<char>; 2] {
    match c {
        'æ' => [Some('a'), Some('e')],
        'œ' => [Some('o'), Some('e')],
        'đ' | 'ð' => [Some('d'), None],
        'ħ' => [Some('h'), None],
        'ł' => [Some('l'), None],
        'ø' => [Some('o'), None],
        // Persian's forms of two Arabic letters.
        'ی' => [Some('ي'), None],
        'ک' => [Some('ك'), None],
        _ => [Some(c), None],
    }
}

fn classify(c: char) -> Symbol {
    if let Some(digit) = ascii_digit(c) {
        return Symbol { char: digit, kind: Kind::Digit };
    }
    let kind = match c {
        _ if is_invisible(c) => Kind::Invisible,
        _ if contains(&ACCENTS, c) => Kind::Accent,
        // Apostrophes, which Unicode calls letters.
        '\u{2B9}'..='\u{2BF}' => Kind::Separator,
        _ if contains(&MARKS, c) => Kind::Mark,
        _ if !c.is_alphabetic() => Kind::Separator,
        _ if contains(&UNSPACED, c) => Kind::Unspaced,
        _ if contains(&HANGUL, c) => Kind::Syllable,
        _ => Kind::Letter,
    };
    Symbol { char: c, kind }
}
