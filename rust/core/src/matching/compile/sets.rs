//! The sets of characters that a policy's patterns name, each folded and stored once.

use regex_automata::util::lazy::Lazy;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use rustc_hash::FxHashMap;

use crate::fold::{self, FOLDS, builtin_class};

pub type SetId = u32;

pub static WORD: Lazy<ClassUnicode> = Lazy::new(|| builtin_class(r"[\p{L}\p{N}_]"));
pub static ASCII_WORD: Lazy<ClassUnicode> = Lazy::new(|| builtin_class("[0-9A-Za-z_]"));
/// Unlike `WORD`, an accent continues a word and a footnote mark ends it.
pub static TERM_WORD: Lazy<ClassUnicode> = Lazy::new(|| builtin_class(r"[\p{L}\p{Nd}\p{M}_]"));
/// Scripts that are written without spaces, or that attach particles to a word.
pub static UNSPACED: Lazy<ClassUnicode> = Lazy::new(|| {
    builtin_class(concat!(
        r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}",
        r"\p{Myanmar}\p{Tibetan}\p{Yi}\x{30FC}\x{3099}\x{309A}\x{3006}]&&[\p{L}\p{M}\p{N}]]",
    ))
});

#[derive(Default)]
pub struct Sets {
    pub classes: Vec<ClassUnicode>,
    ids: FxHashMap<Vec<(char, char)>, SetId>,
}

impl Sets {
    pub fn intern(&mut self, class: &ClassUnicode) -> SetId {
        let key = class.iter().map(|range| (range.start(), range.end())).collect();
        *self.ids.entry(key).or_insert_with(|| {
            self.classes.push(folded(class));
            (self.classes.len() - 1) as SetId
        })
    }

    pub fn single(&mut self, c: char) -> SetId {
        self.intern(&class_of([c]))
    }
}

pub fn class_of(chars: impl IntoIterator<Item = char>) -> ClassUnicode {
    ClassUnicode::new(chars.into_iter().map(|c| ClassUnicodeRange::new(c, c)))
}

/// Whether the class was written as everything but some characters.
pub fn is_negated(class: &ClassUnicode) -> bool {
    fold::contains(class, char::MAX)
}

/// Adds the plain forms of what the class names on purpose: `[０-９]` means digits too, but neither
/// `[\x80-\uFFFF]` nor `\p{Lo}`, which has `ª`, means ASCII.
fn folded(class: &ClassUnicode) -> ClassUnicode {
    const FEW_RANGES: usize = 16;
    let mut named = class.clone();
    if is_negated(class) {
        named.negate();
    }
    let wide = || named.iter().filter(|range| !range.end().is_ascii());
    let is_property = wide().count() > FEW_RANGES;
    // Only `\s` brings Ogham's space. `[\S ]` leaves a no-break space out, and not the plain one.
    let has_all_spaces = fold::contains(&named, '\u{1680}');
    let position = |c: u32| FOLDS.partition_point(|(original, _)| u32::from(*original) < c);
    let plain_forms = class_of(
        (wide().map(|range| {
            (range, &FOLDS[position(range.start().into())..position(u32::from(range.end()) + 1)])
        }))
        .filter(|(range, folds)| 2 * folds.len() > range.len())
        .flat_map(|(_, folds)| folds)
        .filter_map(|(_, plain)| plain.parse::<char>().ok())
        .filter(|plain| !is_property || !plain.is_ascii())
        .filter(|plain| !has_all_spaces || *plain != ' '),
    );
    named.union(&plain_forms);
    if is_negated(class) {
        named.negate();
    }
    named
}
