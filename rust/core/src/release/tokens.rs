//! A vault's tokens in one text, and the values that take their places.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::audience::Audience;
use super::edits::Edits;
use super::shape;
use crate::decoding::{Layer, Structure};
use crate::matching::{Finding, Text};
use crate::policy::{Form, Policy};
use crate::pseudonym::{Contents, Finder, Sighting};
use crate::reason::{Reason, Result};

pub(super) struct Token {
    pub range: Range<usize>,
    /// As it is written there. Nothing if the token stays.
    pub value: Option<Arc<str>>,
}

impl Token {
    pub fn new(
        Sighting { range, entry, stands_out }: Sighting,
        audience: &Audience,
        structure: &Structure,
    ) -> Self {
        let is_due = stands_out && audience.may_get(entry, range.clone());
        let value = is_due.then(|| shape::in_place_of(range.clone(), &entry.value, structure));
        Self { range, value: value.flatten() }
    }

    pub fn restored_bytes(&self) -> usize {
        self.value.as_ref().map_or(0, |value| value.len())
    }
}

/// What a finding in the restored text counts for.
pub(super) enum Weight {
    Full,
    /// Only towards a `together` rule that blocks: the value is not to be redacted.
    Member,
    None,
}

/// In order.
#[derive(Default)]
pub(super) struct Tokens(pub VecDeque<Token>);

impl Tokens {
    /// Those of a whole text, as long as their values fit in `room` bytes.
    pub fn all(
        vault: &Contents,
        whole: &str,
        form: Form,
        audience: &Audience,
        mut room: usize,
    ) -> Result<Self> {
        let sightings = Finder::all(vault, whole).into_iter().map(|it| (it.range.clone(), it));
        let mut tokens = VecDeque::new();
        shape::visit(whole, form, sightings, |sighting, shaper| {
            let token = Token::new(sighting, audience, shaper.structure);
            room = room.checked_sub(token.restored_bytes()).ok_or(Reason::TooLarge)?;
            tokens.push_back(token);
            Ok(())
        })?;
        Ok(Self(tokens))
    }

    pub fn restored_bytes(&self) -> usize {
        self.0.iter().map(Token::restored_bytes).sum()
    }

    pub fn touching(&self, range: Range<usize>) -> impl Iterator<Item = &Token> {
        let later = self.0.range(self.0.partition_point(|it| it.range.end <= range.start)..);
        later.take_while(move |it| it.range.start < range.end)
    }

    /// `offset`, or the start of the token that a cut there would split.
    #[inline]
    pub fn floor(&self, offset: usize) -> usize {
        if self.reach_past(offset) { self.split_by(offset).start } else { offset }
    }

    #[inline]
    pub fn reach_past(&self, offset: usize) -> bool {
        self.0.back().is_some_and(|last| offset < last.range.end)
    }

    pub fn split_by(&self, offset: usize) -> Range<usize> {
        self.touching(offset..offset).next().map_or(offset..offset, |it| it.range.clone())
    }

    /// The stretches of `range` around those of its tokens that `count`.
    pub fn around(&self, range: Range<usize>, count: fn(&Token) -> bool) -> Vec<Range<usize>> {
        let (mut stretches, mut start) = (Vec::new(), range.start);
        for token in self.touching(range.clone()).filter(|it| count(it)) {
            stretches.push(start..token.range.start.max(start));
            start = token.range.end.min(range.end);
        }
        stretches.push(start..range.end);
        stretches
    }

    /// Whether a finding is of tokens, with at most punctuation beside them.
    pub fn make_up(&self, found: &Finding, text: Text, count: fn(&Token) -> bool) -> bool {
        let (range, has_word) =
            (found.start..found.end, |it| text.slice(it).contains(char::is_alphanumeric));
        self.touching(range.clone()).any(count)
            && !self.around(range, count).into_iter().any(has_word)
    }

    /// Takes the text up to `end` into `restored`, with each value in its place.
    pub fn restore(&self, text: Text, end: usize, restored: &mut Layer) {
        for Token { range, value } in self.touching(restored.read_to()..end) {
            value.iter().for_each(|value| restored.replace(text, range.clone(), value, false));
        }
        restored.copy(text, end);
    }

    /// Moves a finding in `restored` to where it is in `text`, and says what it counts for.
    pub fn weigh(
        &self,
        found: &mut Finding,
        restored: &Layer,
        text: Text,
        policy: &Policy,
    ) -> Weight {
        Range { start: found.start, end: found.end } = restored.source_of(found.start..found.end);
        if policy.rule(found.rule).judges_restored_text() {
            let is_token = self.make_up(found, text, |it| it.value.is_none());
            return if is_token { Weight::None } else { Weight::Full };
        }
        // Any other finding of a value has been made in the text itself.
        let is_new = self.make_up(found, text, |it| it.value.is_some());
        if is_new && policy.is_in_blocking_set(found.rule) { Weight::Member } else { Weight::None }
    }

    /// Adds the values of the tokens in `range` that no edit has touched.
    pub fn add_values(&self, range: Range<usize>, edits: &mut Edits) {
        for Token { range, value } in self.touching(range) {
            if let Some(value) = value.as_ref().filter(|_| !edits.touch(range.clone())) {
                edits.push(range.clone(), Arc::clone(value));
            }
        }
    }
}
