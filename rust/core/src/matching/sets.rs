//! The sets of characters that a policy's patterns name, each folded and stored once.

use std::sync::LazyLock;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use rustc_hash::FxHashMap;

use crate::fold::{self, FOLDS, builtin_class};

pub(super) type SetId = u32;

pub(super) static WORD: LazyLock<ClassUnicode> = LazyLock::new(|| builtin_class(r"[\p{L}\p{N}_]"));
pub(super) static ASCII_WORD: LazyLock<ClassUnicode> =
    LazyLock::new(|| builtin_class("[0-9A-Za-z_]"));
/// Unlike `WORD`, an accent continues a word and a footnote mark ends it.
pub(super) static TERM_WORD: LazyLock<ClassUnicode> =
    LazyLock::new(|| builtin_class(r"[\p{L}\p{Nd}\p{M}_]"));
/// Scripts that are written without spaces, or that attach particles to a word.
pub(super) static UNSPACED: LazyLock<ClassUnicode> = LazyLock::new(|| {
    builtin_class(concat!(
        r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}",
        r"\p{Myanmar}\p{Tibetan}\p{Yi}\x{30FC}\x{3099}\x{309A}\x{3006}]&&[\p{L}\p{M}\p{N}]]",
    ))
});

#[derive(Default)]
pub(super) struct Sets {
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

pub(super) fn class_of(chars: impl IntoIterator<Item = char>) -> ClassUnicode {
    ClassUnicode::new(chars.into_iter().map(|c| ClassUnicodeRange::new(c, c)))
}

/// Whether the class was written as everything but some characters.
pub(super) fn is_negated(class: &ClassUnicode) -> bool {
    fold::contains(class, char::MAX)
}

/// Adds the plain forms of what the class names. Only ranges that fold from end to end count:
/// `[０-９]` means digits, but `[\x80-\uFFFF]` does not mean ASCII.
fn folded(class: &ClassUnicode) -> ClassUnicode {
    let mut named = class.clone();
    if is_negated(class) {
        named.negate();
    }
    let position = |c: char| FOLDS.binary_search_by_key(&c, |(original, _)| *original).ok();
    let plain_forms = class_of(
        (named.iter().filter(|range| !range.start().is_ascii()))
            .filter_map(|range| Some(&FOLDS[position(range.start())?..=position(range.end())?]))
            .flatten()
            .filter_map(|(_, plain)| plain.parse::<char>().ok()),
    );
    named.union(&plain_forms);
    if is_negated(class) {
        named.negate();
    }
    named
}
