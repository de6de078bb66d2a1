//! How far a channel's running text is settled, and with which edits.

use std::collections::BTreeSet;

use super::audience::Audience;
use super::edits::{Merger, Redaction};
use super::inspector::Work;
use super::readers::{Edge, Readers};
use super::restorer::Restorer;
use super::shape::Shaper;
use super::style::Author;
use super::tokens::Tokens;
use super::unit::Purpose;
use crate::decoding::Structure;
use crate::matching::{Finding, Window};
use crate::policy::Policy;
use crate::reason::Result;
use crate::rule::ChannelKind;

/// The default reads and settles nothing: it is for text that is inspected as JSON.
#[derive(Default)]
pub(super) struct Detectors {
    readers: Readers,
    /// Present if the response has a vault.
    restorer: Option<Box<Restorer>>,
    merger: Merger<Author>,
    /// Merged redactions that wait for the end of the escape or the number that they touch.
    unshaped: Vec<Redaction>,
    /// The text and its edits are final up to here.
    settled: usize,
    /// Where the channel was last left, and settled as if it ended.
    left_at: usize,
    /// The findings acted on then, which a detector may report again.
    previewed: BTreeSet<Finding>,
}

impl Detectors {
    pub fn new(policy: &Policy, kind: ChannelKind, purpose: Purpose, has_vault: bool) -> Self {
        // A field that streams is the model's own text, unlike tokens, which may be a prompt's.
        let is_no_echo = kind == ChannelKind::Other && purpose == Purpose::Prose;
        let restorer = has_vault.then(|| Box::new(Restorer::new(policy, kind)));
        Self {
            readers: Readers::new(policy, kind, is_no_echo, has_vault),
            restorer,
            ..Self::default()
        }
    }

    #[inline]
    pub fn settled(&self) -> usize {
        self.settled
    }

    /// The offset before which each token is known.
    pub fn decided(&self, text: &Window) -> usize {
        self.restorer.as_ref().map_or(text.end(), |it| it.decided())
    }

    pub fn structure(&self) -> &Structure {
        &self.readers.structure
    }

    pub fn tokens(&self) -> Option<&Tokens> {
        self.restorer.as_ref().map(|it| &it.tokens)
    }

    #[inline(always)]
    pub fn advance(&mut self, window: &Window, work: &mut Work) -> Result<()> {
        debug_assert!(work.inspector.found.is_empty());
        let text = window.view();
        let mut hold = self.readers.advance(text, work.policy, &mut work.inspector.found)?;
        if let Some(restorer) = &mut self.restorer {
            hold = restorer.advance(text, &self.readers.structure, hold, work)?;
            self.readers.bytes += restorer.bytes;
        }
        if work.inspector.found.is_empty() && self.merger.is_idle() && self.structure().is_blank() {
            self.settled = self.settled.max(hold);
            return Ok(());
        }
        self.settle(window, work, Some(hold))
    }

    /// One block ends where the text so far does.
    pub fn add_edge(&mut self, text: &Window, work: &mut Work, edge: Edge) -> Result<()> {
        if self.readers.is_empty() {
            return Ok(());
        }
        self.readers.add_edge(text.view(), edge, &mut work.inspector.found)?;
        if let Some(restorer) = &mut self.restorer {
            restorer.add_edge(text.view(), &self.readers.structure, edge, work)?;
        }
        self.settle(text, work, Some(self.settled))
    }

    /// Gives up on a token that has begun, so that its text can leave before it is settled.
    pub fn decide(&mut self, text: &Window, work: &mut Work) -> Result<()> {
        let Some(restorer) = &mut self.restorer else { return Ok(()) };
        restorer.read(text.view(), &self.readers.structure, true, work)?;
        self.settle(text, work, Some(self.settled))
    }

    /// Settles everything as if the text ended. Unless it `ends`, the context is kept.
    pub fn finish(&mut self, text: &Window, work: &mut Work, ends: bool) -> Result<()> {
        self.readers.finish(text.view(), ends, &mut work.inspector.found)?;
        if let Some(restorer) = &mut self.restorer {
            restorer.finish(text.view(), &self.readers.structure, ends, work)?;
        }
        let previewed = if ends { Vec::new() } else { work.inspector.found.clone() };
        self.settle(text, work, None)?;
        self.previewed.extend(previewed);
        self.left_at = text.end();
        Ok(())
    }

    /// Acts on the findings, and makes edits of those before `hold`. Without one, of all.
    #[inline(never)]
    fn settle(&mut self, text: &Window, work: &mut Work, hold: Option<usize>) -> Result<()> {
        if !work.inspector.found.is_empty() {
            self.judge(text, work)?;
        }
        let shaper =
            Shaper { structure: &self.readers.structure, text: text.view(), from: self.settled };
        let merged = self.merger.settle(hold.unwrap_or(text.end()), |group| {
            self.unshaped.push(group.redaction(work.policy, &shaper));
        });
        self.settled = hold.map_or(text.end(), |_| self.floor(&shaper, merged));
        let due = self.unshaped.partition_point(|it| it.range.end <= self.settled);
        shaper.apply(self.unshaped.drain(..due), work.edits);
        let restoring = self.restorer.as_ref().map_or(0, |it| it.bytes);
        let waiting = self.merger.bytes() + size_of_val(&*self.unshaped) + restoring;
        self.readers.measure(self.settled.min(work.open_to_approvers), waiting);
        Ok(())
    }

    /// The last offset up to `hold` that splits neither what is to be shaped nor a token.
    fn floor(&self, shaper: &Shaper, mut hold: usize) -> usize {
        loop {
            let shaped = shaper.floor(hold, &self.unshaped);
            hold = self.tokens().map_or(shaped, |tokens| tokens.floor(shaped).max(shaper.from));
            if hold == shaped {
                return hold;
            }
        }
    }

    #[cold]
    fn judge(&mut self, text: &Window, work: &mut Work) -> Result<()> {
        let found = &mut work.inspector.found;
        found.retain(|finding| !self.previewed.contains(finding));
        work.policy.drop_allowed(text.view(), work.kind, found);
        Audience::of_text(work.addressee.target()).drop_spared(work.policy, found);
        let holding = found.iter().filter(|finding| work.policy.rule(finding.rule).holds);
        let earliest = holding.map(|finding| finding.start).min().unwrap_or(usize::MAX);
        // Text that was released when the channel was left cannot be redacted any more.
        let reaches_back = earliest < self.left_at;
        debug_assert!(reaches_back || earliest >= self.settled, "a finding before a hold point");
        work.inspector.disclosed |= reaches_back;
        work.inspector.judge(
            work.policy,
            (work.kind, text.view()),
            work.copied,
            &mut self.merger,
        )?;
        work.inspector.block_if(reaches_back)
    }

    /// Whether all the text is settled, and none of it is context for what may follow.
    pub fn is_at_rest(&self, text: &Window) -> bool {
        self.readers.is_at_rest(text.view())
            && self.settled == text.end()
            && self.restorer.as_ref().is_none_or(|it| it.is_at_rest())
    }

    #[inline]
    pub fn pinned_from(&self) -> Option<usize> {
        self.readers.pinned_from
    }

    pub fn retain_from(&self) -> usize {
        let restoring = self.restorer.as_ref().map_or(usize::MAX, |it| it.retain_from());
        self.readers.retain_from().min(restoring)
    }

    #[inline]
    pub fn waiting_bytes(&self) -> usize {
        self.readers.bytes
    }
}
