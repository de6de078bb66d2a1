//! All that searches one reading of a stream: the automaton, and the rules with the user's own data.
//! Each method does as the `Matcher`'s of its name, for both.

use super::compiled::Compiled;
use crate::matching::{Finding, Matcher, Text};
use crate::protected::{Matchers, Protected};
use crate::reason::Result;
use crate::rule::ChannelKind;

#[derive(Clone)]
pub(super) struct Searcher {
    automaton: Matcher,
    own_data: Option<Box<Matchers>>,
}

impl Searcher {
    /// `is_no_echo` says that the text is of channel `other`, and does not repeat the request.
    pub fn new(compiled: &Compiled, kind: ChannelKind, is_no_echo: bool) -> Self {
        let wanted = |it: &Protected| it.reads(kind) || is_no_echo && it.only_skips_echoes();
        let own_data = Matchers::new(&compiled.protected, wanted).map(Box::new);
        Self { automaton: Matcher::new(kind), own_data }
    }

    #[inline(always)]
    pub fn advance(
        &mut self,
        compiled: &Compiled,
        text: Text,
        may_pass: bool,
        found: &mut Vec<Finding>,
    ) -> Result<usize> {
        let mut hold = usize::MAX;
        if let Some(own) = &mut self.own_data {
            hold = own.advance(&compiled.protected, text, may_pass, found)?;
            if compiled.engine.program.rules.is_empty() {
                self.automaton.skip(text);
                return Ok(hold);
            }
        }
        Ok(hold.min(self.automaton.advance(&compiled.engine, text, found)?))
    }

    #[inline(always)]
    pub fn follow_known(&mut self, compiled: &Compiled, text: Text) -> Option<usize> {
        self.own_data.is_none().then(|| self.automaton.follow_known(&compiled.engine, &text))?
    }

    pub fn finish(
        &mut self,
        compiled: &Compiled,
        text: Text,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        self.automaton.finish(&compiled.engine, text, found)?;
        self.own_data.iter_mut().try_for_each(|own| own.finish(&compiled.protected, text, found))
    }

    pub fn preview(
        &mut self,
        compiled: &Compiled,
        text: Text,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        self.automaton.preview(&compiled.engine, text, found)?;
        self.own_data
            .iter()
            .try_for_each(|own| own.clone().finish(&compiled.protected, text, found))
    }

    pub fn break_off(
        &mut self,
        compiled: &Compiled,
        text: Text,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        self.automaton.break_off(&compiled.engine, text, found)?;
        self.own_data.iter_mut().try_for_each(|own| own.break_off(&compiled.protected, text, found))
    }

    #[inline]
    pub fn fork_from(&mut self, parent: &Self) {
        self.automaton.fork_from(&parent.automaton);
        self.own_data.clone_from(&parent.own_data);
    }

    #[inline]
    pub fn scanned(&self) -> usize {
        self.automaton.scanned()
    }

    #[inline]
    pub fn searched_to(&self) -> usize {
        self.automaton.searched_to()
    }

    #[inline]
    pub fn open_from(&self, compiled: &Compiled, text: Text) -> usize {
        self.automaton.open_from(&compiled.engine, text).min(self.own_open_from())
    }

    pub fn retain_from(&self, compiled: &Compiled) -> usize {
        let context = compiled.engine.program.context_bytes;
        self.automaton
            .retain_from(&compiled.engine)
            .min(self.own_open_from().saturating_sub(context))
    }

    #[inline]
    pub fn pinned_from(&self) -> Option<usize> {
        let pinned = self.automaton.pinned_from();
        let Some(own) = &self.own_data else { return pinned };
        Some(pinned.unwrap_or(usize::MAX).min(own.open_from()))
    }

    #[inline]
    fn own_open_from(&self) -> usize {
        self.own_data.as_ref().map_or(usize::MAX, |own| own.open_from())
    }

    /// Whether the two will find the same of the user's data, given the same text since `open_from`.
    #[inline]
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.own_data.iter().zip(&other.own_data).all(|(own, other)| own.agrees_with(other))
    }
}
