//! Follows a vault's tokens through a running text, and has it judged with their values in place.

use std::collections::VecDeque;

use super::audience::Audience;
use super::inspector::Work;
use super::readers::{Edge, Readers};
use super::tokens::{Token, Tokens};
use crate::decoding::{Layer, Structure};
use crate::matching::{Finding, Text};
use crate::policy::Policy;
use crate::pseudonym::Finder;
use crate::reason::Result;
use crate::rule::ChannelKind;

/// A shorter restored text is not worth trimming.
const MIN_TRIMMED: usize = 2048;

/// The text as its reader will have it, for the rules that judge that.
struct Restored {
    text: Layer,
    readers: Readers,
    /// The edges of blocks that it has yet to reach.
    edges: VecDeque<(usize, Edge)>,
    found: Vec<Finding>,
    trim_at: usize,
}

pub(super) struct Restorer {
    pub tokens: Tokens,
    pub bytes: usize,
    finder: Finder,
    /// Findings that reach into what may yet prove to be a token.
    deferred: Vec<Finding>,
    restored: Option<Box<Restored>>,
}

impl Restorer {
    pub fn new(policy: &Policy, kind: ChannelKind) -> Self {
        let may_restore = matches!(kind, ChannelKind::Text | ChannelKind::Tool);
        let restored = (may_restore && policy.judges_restored_text()).then(|| {
            let (readers, (text, edges, found)) =
                (Readers::new(policy, kind, false, true), Default::default());
            Box::new(Restored { text, readers, edges, found, trim_at: MIN_TRIMMED })
        });
        let (tokens, bytes, finder, deferred) = Default::default();
        Self { tokens, bytes, finder, deferred, restored }
    }

    /// The offset before which each token is known.
    pub fn decided(&self) -> usize {
        self.finder.read_to()
    }

    /// Reads the new text, after the rules have done so and have given `hold`. Returns the hold point.
    #[inline(always)]
    pub fn advance(
        &mut self,
        text: Text,
        structure: &Structure,
        hold: usize,
        work: &mut Work,
    ) -> Result<usize> {
        let is_idle =
            work.inspector.found.is_empty() && self.deferred.is_empty() && self.restored.is_none();
        let is_plain = is_idle && self.finder.skip(work.inspector.vault_contents(), text);
        let own = if is_plain { hold } else { self.read(text, structure, false, work)? };
        Ok(self.tokens.floor(hold.min(own)))
    }

    pub fn add_edge(
        &mut self,
        text: Text,
        structure: &Structure,
        edge: Edge,
        work: &mut Work,
    ) -> Result<()> {
        self.restored.iter_mut().for_each(|it| it.edges.push_back((text.end(), edge)));
        self.read(text, structure, false, work).map(drop)
    }

    /// As `Readers::finish`, and after it.
    pub fn finish(
        &mut self,
        text: Text,
        structure: &Structure,
        ends: bool,
        work: &mut Work,
    ) -> Result<()> {
        self.read(text, structure, true, work)?;
        let Some(restored) = &mut self.restored else { return Ok(()) };
        restored.readers.finish(restored.text.text(), ends, &mut restored.found)?;
        restored.report(&self.tokens, text, work)
    }

    /// Leaves in the inspector those findings that count, and returns the hold point. With
    /// `decides`, what is no token by now is none.
    #[inline(never)]
    pub fn read(
        &mut self,
        text: Text,
        structure: &Structure,
        decides: bool,
        work: &mut Work,
    ) -> Result<usize> {
        while let Some(sighting) = self.finder.next(work.inspector.vault_contents(), text, decides)
        {
            let token =
                Token::new(sighting, &Audience::of_text(work.addressee.target()), structure);
            work.inspector.charge_restored(token.restored_bytes())?;
            while self.tokens.0.pop_front_if(|it| it.range.end <= text.start()).is_some() {}
            self.tokens.0.push_back(token);
        }
        let mut hold = self.decided();
        if !work.inspector.found.is_empty() || !self.deferred.is_empty() {
            hold = self.sift(text, work);
        }
        self.bytes = self.tokens.0.len() * size_of::<Token>();
        if let Some(restored) = &mut self.restored {
            hold = hold.min(restored.read(&self.tokens, text, self.finder.read_to(), work)?);
            self.bytes += restored.readers.bytes;
        }
        Ok(hold)
    }

    /// Takes out the findings that are tokens, or may be. Returns where the text waits for those.
    #[cold]
    fn sift(&mut self, text: Text, work: &mut Work) -> usize {
        let (found, decided) = (&mut work.inspector.found, self.decided());
        if self.restored.is_some() {
            found.retain(|it| !work.policy.rule(it.rule).judges_restored_text());
        }
        found.append(&mut self.deferred);
        self.deferred.extend(found.extract_if(.., |it| it.end > decided));
        found.retain(|it| !self.tokens.make_up(it, text, |_| true));
        let holding = self.deferred.iter().filter(|it| work.policy.rule(it.rule).holds);
        holding.map(|it| it.start).fold(decided, usize::min)
    }

    pub fn is_at_rest(&self) -> bool {
        self.restored.as_ref().is_none_or(|it| it.readers.is_at_rest(it.text.text()))
    }

    /// The offset before which the text is not needed again.
    pub fn retain_from(&self) -> usize {
        let judged = self.restored.as_ref().map_or(usize::MAX, |it| it.retain_from());
        self.deferred.iter().map(|it| it.start).fold(self.decided().min(judged), usize::min)
    }
}

impl Restored {
    /// Reads on to the offset `end` of the `source`, and returns the hold point in that.
    fn read(
        &mut self,
        tokens: &Tokens,
        source: Text,
        end: usize,
        work: &mut Work,
    ) -> Result<usize> {
        let hold = loop {
            let edge = self.edges.pop_front_if(|(at, _)| *at <= end);
            tokens.restore(source, edge.map_or(end, |(at, _)| at), &mut self.text);
            let hold = self.readers.advance(self.text.text(), work.policy, &mut self.found)?;
            let Some((_, edge)) = edge else { break self.text.source_start(hold) };
            self.readers.add_edge(self.text.text(), edge, &mut self.found)?;
        };
        self.report(tokens, source, work)?;
        if self.text.bytes() > self.trim_at {
            self.text.discard_before(self.retain_from(), 0);
            self.trim_at = MIN_TRIMMED.max(2 * self.text.bytes());
        }
        self.readers.measure(self.text.text().end(), self.text.bytes());
        Ok(hold)
    }

    fn report(&mut self, tokens: &Tokens, source: Text, work: &mut Work) -> Result<()> {
        if self.found.is_empty() {
            return Ok(());
        }
        work.policy.drop_allowed(self.text.text(), work.kind, &mut self.found);
        let (found, audience) =
            (std::mem::take(&mut self.found), Audience::of_text(work.addressee.target()));
        let found = work.whole().weigh(found, tokens, &self.text, source, &audience)?;
        work.inspector.found.extend(found);
        Ok(())
    }

    /// In the source.
    fn retain_from(&self) -> usize {
        self.text.source_start(self.readers.retain_from().min(self.text.text().end()))
    }
}
