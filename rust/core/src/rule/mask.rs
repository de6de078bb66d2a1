//! A replacement that shows the ends of a value.

use super::values::with_grouping;

#[derive(Clone, Copy)]
pub struct Mask {
    pub keep_first: usize,
    pub keep_last: usize,
    pub char: char,
}

impl Mask {
    /// Nothing if it would show over half of the value, as it is `written` or as it is `shown`.
    pub(crate) fn apply(&self, written: &str, shown: &str) -> Option<String> {
        let length_of = |value: &str| with_grouping(value).filter(|(_, groups)| !groups).count();
        let kept = self.keep_first.saturating_add(self.keep_last);
        if kept > length_of(written).min(length_of(shown)) / 2 {
            return None;
        }
        // In a number, anything else is a spelling. In a password, `%41` or `*` may be itself.
        let is_number = with_grouping(shown).all(|(c, groups)| groups || c.is_ascii_digit());
        let value = if is_number && !shown.is_empty() { shown } else { written };
        let (hidden, mut places) = (self.keep_first..length_of(value) - self.keep_last, 0..);
        let mask = |(c, groups): (char, bool)| {
            let is_hidden = !groups && places.next().is_some_and(|place| hidden.contains(&place));
            if is_hidden { self.char } else { c }
        };
        Some(with_grouping(value).map(mask).collect())
    }
}
