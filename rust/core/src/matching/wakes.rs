//! Where required factors occur in a whole text, kept for a text that differs from it in places.

use std::ops::Range;

use super::compile::Program;
use super::text::Text;

/// With more, searching the other text afresh is no slower.
const MAX_WAKES: usize = 1 << 20;

/// Each is where a factor ends, and its rule.
#[derive(Default)]
pub(crate) struct Wakes(pub(super) Option<Vec<(usize, u32)>>);

impl Wakes {
    pub fn are_known(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(super) fn add(&mut self, at: usize, rule: u32) {
        self.0.take_if(|all| all.len() >= MAX_WAKES);
        self.0.iter_mut().for_each(|all| all.push((at, rule)));
    }

    /// Gives them the offsets of the other text.
    pub fn move_by(&mut self, moved: impl Fn(usize) -> usize) {
        self.0.iter_mut().flatten().for_each(|(at, _)| *at = moved(*at));
    }
}

/// The parts of a text in which a factor could touch a change, joined. A factor that seems to run
/// from one part into the next only wakes its rule for nothing.
pub(super) struct Excerpt {
    pub text: String,
    /// Where each part starts here, and where in the whole text.
    starts: Vec<(usize, usize)>,
}

impl Excerpt {
    /// `changes` are in order.
    pub fn around(
        program: &Program,
        whole: Text,
        changes: impl Iterator<Item = Range<usize>>,
    ) -> Self {
        // A factor's assertions see one character more.
        let (alphabet, margin) = (&program.alphabet, program.factor_chars + 1);
        let mut excerpt = Self { text: String::with_capacity(256), starts: Vec::new() };
        let (mut changes, mut copied) = (changes.peekable(), 0);
        while let Some(mut change) = changes.next() {
            while let Some(near) = changes.next_if(|next| next.start <= change.end + 2 * margin) {
                change.end = near.end;
            }
            let start = whole.back_over(alphabet, copied..change.start.max(copied), margin);
            let limit = changes.peek().map_or(whole.end(), |next| next.start);
            let end = whole.forward_over(alphabet, change.end..limit, margin);
            if start > copied || excerpt.starts.is_empty() {
                excerpt.starts.push((excerpt.text.len(), start));
            }
            excerpt.text += whole.slice(start..end);
            copied = end;
        }
        excerpt
    }

    /// Where the text that ends at `offset` here ends in the whole text.
    pub fn in_whole(&self, offset: usize) -> usize {
        let parts = &self.starts[..self.starts.partition_point(|(start, _)| *start < offset)];
        parts.last().map_or(0, |(start, in_whole)| in_whole + (offset - start))
    }
}
