//! Where sentences end.

use std::collections::VecDeque;
use std::ops::Range;

use crate::matching::{Engine, Matcher, Window};
use crate::reason::Result;
use crate::rule::ChannelKind;

#[derive(Default)]
pub(super) struct Sentences {
    /// Ends that are certain and not yet used, in order.
    pub ends: VecDeque<usize>,
    /// For a boundary pattern of the user's.
    custom: Option<Matcher>,
    read_to: usize,
    max_chars: usize,
    /// A stretch from the current sentence's start, and its length in characters.
    counted: (Range<usize>, usize),
    /// The word so far has a slash or a dot before a letter, so `?` and `!` may be part of a URL.
    in_address: bool,
    /// The last character, closing quotes aside, ends a sentence if whitespace follows.
    after_stop: bool,
}

impl Sentences {
    pub fn new(max_chars: usize) -> Self {
        Self { max_chars, ..Self::default() }
    }

    pub fn read(&mut self, text: &Window, custom: Option<&Engine>) -> Result<()> {
        if let Some(engine) = custom {
            let mut found = Vec::new();
            let matcher = self.custom.get_or_insert_with(|| Matcher::new(ChannelKind::Text));
            matcher.advance(engine, text.view(), &mut found)?;
            self.ends.extend(found.iter().map(|boundary| boundary.end));
            return Ok(());
        }
        for c in text.view().from(self.read_to).chars() {
            self.read_to += c.len_utf8();
            if self.ends_sentence(c) {
                self.ends.push_back(self.read_to);
            }
        }
        Ok(())
    }

    fn ends_sentence(&mut self, c: char) -> bool {
        let ends = match c {
            '\n' | '。' | '｡' | '！' | '？' => true,
            '!' | '?' => !self.in_address,
            _ => self.after_stop && c.is_whitespace(),
        };
        let continues_address = self.in_address && !c.is_whitespace();
        self.in_address =
            !ends && (continues_address || c == '/' || self.after_stop && c.is_ascii_alphabetic());
        let closes = matches!(c, '"' | '\'' | '”' | '’' | ')' | '*');
        self.after_stop = !ends && (matches!(c, '.' | '!' | '?') || self.after_stop && closes);
        ends
    }

    /// Uses up the ends up to `offset`, and counts them.
    pub fn take_to(&mut self, offset: usize) -> usize {
        self.ends.drain(..self.ends.partition_point(|end| *end <= offset)).count()
    }

    /// Where the sentence at `start` has `max_chars`, if it has by its end.
    pub fn forced_end(&mut self, text: &Window, start: usize) -> Option<usize> {
        let end = self.ends.front().map_or(text.end(), |end| *end);
        let (counted, chars) = &mut self.counted;
        if counted.start != start || counted.end > end {
            (*counted, *chars) = (start..start, 0);
        }
        for c in text.view().slice(counted.end..end).chars().take(self.max_chars - *chars) {
            (counted.end, *chars) = (counted.end + c.len_utf8(), *chars + 1);
        }
        (*chars == self.max_chars).then_some(counted.end)
    }

    /// The start of a long match of the user's pattern that is in progress.
    pub fn pinned_from(&self) -> Option<usize> {
        self.custom.as_ref()?.pinned_from()
    }

    pub fn bytes(&self) -> usize {
        self.ends.len() * size_of::<usize>()
    }

    /// The offset before which the text is not needed again.
    pub fn retain_from(&self, custom: Option<&Engine>) -> usize {
        let custom = self.custom.as_ref().zip(custom);
        custom.map_or(self.read_to, |(matcher, engine)| matcher.retain_from(engine))
    }
}
