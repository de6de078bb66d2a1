//! Whole values, compared whatever their case and however their digits are grouped.

use std::collections::HashSet;

use crate::fold::{caseless, fold};

/// Each character of `value`, and whether it is a space or a hyphen between digits.
pub(crate) fn with_grouping(value: &str) -> impl Iterator<Item = (char, bool)> {
    let is_separator = |c: char| matches!(c, ' ' | '-');
    let mut grouping_ends = 0;
    value.char_indices().map(move |(at, c)| {
        if is_separator(c) && value[..at].ends_with(|c: char| c.is_ascii_digit()) {
            let rest = value[at..].trim_start_matches(is_separator);
            if rest.starts_with(|c: char| c.is_ascii_digit()) {
                grouping_ends = value.len() - rest.len();
            }
        }
        (c, at < grouping_ends)
    })
}

/// The one spelling that stands for all that count as equal to `value`.
pub(crate) fn comparable(value: &str) -> String {
    let value = fold(value);
    with_grouping(value.trim()).filter(|(_, groups)| !groups).map(|(c, _)| caseless(c)).collect()
}

#[derive(Default)]
pub(crate) struct Values(HashSet<String>);

impl Values {
    pub fn new(values: &[impl AsRef<str>]) -> Self {
        Self(values.iter().map(|value| comparable(value.as_ref())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contain(&self, comparable: &str) -> bool {
        self.0.contains(comparable)
    }
}
