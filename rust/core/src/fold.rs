//! Folding: the plain spelling in which rules see text.

use std::borrow::Cow;

use regex_automata::util::lazy::Lazy;
use regex_syntax::hir::{Class, ClassUnicode, HirKind};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::decompose_compatible;

/// No character above this has a compatibility form or a letter case.
pub(crate) const LAST_FOLDABLE: char = '\u{2FFFF}';
const HYPHENS: [char; 6] = ['\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2212}', '\u{FE63}'];

/// What decoding puts for something that is not shown. It is invisible, and in no class.
pub(crate) const HIDDEN: char = '\u{FFF4}';
/// What it puts for Markdown's marks: each is read both as absent and as its mark, since `_` may
/// be part of a value. Unicode leaves these code points unassigned and calls them invisible.
pub(crate) const STAND_INS: [(char, u8); 4] =
    [('\u{FFF0}', b'*'), ('\u{FFF1}', b'_'), ('\u{FFF2}', b'`'), ('\u{FFF3}', b'~')];

// Unlike `LazyLock`, `Lazy` waits for no other thread, which a forked child would do for ever.
pub(crate) static INVISIBLE: Lazy<ClassUnicode> =
    Lazy::new(|| builtin_class(r"\p{Default_Ignorable_Code_Point}"));

static DIGITS: Lazy<ClassUnicode> = Lazy::new(|| builtin_class(r"\p{Nd}"));

/// Every visible character that folds, in order, with its plain spelling.
pub(crate) static FOLDS: Lazy<Vec<(char, Box<str>)>> = Lazy::new(|| {
    let foldable = builtin_class(r"[\p{L}\p{Nd}\x{FF01}-\x{FF5E}]");
    let word = builtin_class(r"[\p{L}\p{Nd}\p{M}]");
    let mut folds: Vec<(char, Box<str>)> = Vec::new();
    for original in members(&foldable).take_while(|c| *c <= LAST_FOLDABLE) {
        let mut decomposes = false;
        decompose_compatible(original, |part| decomposes |= part != original);
        if !decomposes || is_invisible(original) || original.nfkc().eq([original]) {
            continue;
        }
        let plain: String = original.nfkc().collect();
        // A letter that became a space or punctuation would move a word boundary.
        if !contains(&word, original) || plain.chars().all(|c| contains(&word, c)) {
            folds.push((original, plain.into()));
        }
    }
    folds.extend(members(&builtin_class(r"[\p{Zs}--[ ]]")).map(|space| (space, " ".into())));
    folds.extend(HYPHENS.map(|hyphen| (hyphen, "-".into())));
    folds.sort_unstable();
    folds
});

/// Parses a class that is written in this crate.
pub(crate) fn builtin_class(pattern: &str) -> ClassUnicode {
    match regex_syntax::parse(pattern).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class,
        _ => unreachable!("{pattern} is not a class"),
    }
}

pub(crate) fn members(class: &ClassUnicode) -> impl Iterator<Item = char> {
    class.iter().flat_map(|range| range.start()..=range.end())
}

pub(crate) fn contains(class: &ClassUnicode, c: char) -> bool {
    let ranges = class.ranges();
    let at = ranges.partition_point(|range| range.end() < c);
    ranges.get(at).is_some_and(|range| range.start() <= c)
}

pub(crate) fn is_invisible(c: char) -> bool {
    !c.is_ascii() && contains(&INVISIBLE, c)
}

/// The ASCII digit of the same value, for a decimal digit of any script.
pub(crate) fn ascii_digit(c: char) -> Option<char> {
    let ranges = DIGITS.ranges();
    let range = ranges.get(ranges.partition_point(|range| range.end() < c));
    let range = range.filter(|it| it.start() <= c)?;
    // Unicode keeps each script's digits together, from zero to nine.
    char::from_digit((c as u32 - range.start() as u32) % 10, 10)
}

#[inline]
pub(crate) fn stand_in(mark: u8) -> Option<char> {
    STAND_INS.iter().find(|(_, own)| *own == mark).map(|(stand_in, _)| *stand_in)
}

#[inline]
pub(crate) fn is_mark(byte: u8) -> bool {
    STAND_INS.iter().fold(false, |any, (_, mark)| any | (*mark == byte))
}

pub(crate) fn is_stand_in(c: char) -> bool {
    (STAND_INS[0].0..=HIDDEN).contains(&c)
}

/// The mark that `c` stands in for.
pub(crate) fn mark_of(c: char) -> Option<char> {
    STAND_INS.iter().find(|(stand_in, _)| *stand_in == c).map(|(_, mark)| char::from(*mark))
}

/// The plain spelling of a visible character, if it has another.
pub(crate) fn plain_form(c: char) -> Option<&'static str> {
    let at = FOLDS.binary_search_by_key(&c, |(original, _)| *original).ok()?;
    Some(&FOLDS[at].1)
}

/// Appends what rules see of `c`.
pub(crate) fn push_folded(folded: &mut String, c: char) {
    if c.is_ascii() {
        folded.push(c);
    } else if let Some(plain) = plain_form(c) {
        folded.push_str(plain);
    } else if !is_invisible(c) {
        folded.push(c);
    }
}

/// The text as rules see it.
pub fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let mut folded = String::with_capacity(text.len());
    text.chars().for_each(|c| push_folded(&mut folded, c));
    Cow::Owned(folded)
}

/// One character that stands for `c` in every letter case.
pub(crate) fn caseless(c: char) -> char {
    fn sole(mut chars: impl ExactSizeIterator<Item = char>) -> Option<char> {
        if chars.len() == 1 { chars.next() } else { None }
    }
    match c {
        _ if c.is_ascii() => c.to_ascii_lowercase(),
        'İ' => 'i',
        _ => sole(sole(c.to_uppercase()).unwrap_or(c).to_lowercase()).unwrap_or(c),
    }
}
