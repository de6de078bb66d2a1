//! What findings do to one response.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use super::audience::Addressee;
use super::edits::{Edits, Merger};
use super::making::Making;
use super::style::Author;
use crate::matching::{Finding, Text};
use crate::policy::{Policy, Tally};
use crate::pseudonym::{Contents, Vault};
use crate::reason::{Reason, Result, require};
use crate::rule::{Action, ChannelKind};

/// A short token can stand for a long value, any number of times.
const MAX_RESTORED_BYTES: usize = 32 << 20;

static NO_TOKENS: LazyLock<Contents> = LazyLock::new(Contents::default);

/// What is done with values, beside replacing them.
#[derive(Default)]
pub(crate) enum Mode {
    #[default]
    Plain,
    /// An answer's tokens become values, as the vault has them when the first text comes.
    Restoring(Arc<Vault>, Arc<Policy>, OnceLock<Arc<Contents>>),
    /// A prompt's values become tokens.
    Making(Box<Making>),
    /// Nothing is replaced. Each finding is noted, as its rule and its text.
    Listing(Vec<(usize, String)>),
}

impl Mode {
    pub fn restoring(vault: Arc<Vault>, policy: &Arc<Policy>) -> Self {
        Self::Restoring(vault, Arc::clone(policy), OnceLock::new())
    }

    pub fn making(vault: Arc<Vault>) -> Self {
        Self::Making(Box::new(Making::new(vault)))
    }
}

#[derive(Default)]
pub(crate) struct Inspector {
    /// Text has left already, so there is nothing to redact it in.
    pub(super) redact_blocks: bool,
    /// Findings are only counted. Nothing may leave such a response; see `Census`.
    pub is_census: bool,
    pub mode: Mode,
    pub tally: Tally,
    /// How many findings there were, counted or not.
    pub findings_seen: u64,
    /// Whether anything in the response was redacted, restored or dropped.
    pub edited: bool,
    /// Whether a finding reached into text that had left.
    pub disclosed: bool,
    /// Empty between uses.
    pub(super) found: Vec<Finding>,
    restored_bytes: usize,
}

/// Where the findings in one text go.
pub(super) struct Work<'a> {
    pub policy: &'a Policy,
    pub inspector: &'a mut Inspector,
    pub kind: ChannelKind,
    pub addressee: &'a Addressee,
    /// This part only repeats other text, where its findings are counted.
    pub copied: &'a Range<usize>,
    pub edits: &'a mut Edits,
    /// From here on an approver may still redact the text.
    pub open_to_approvers: usize,
}

impl Inspector {
    pub fn new(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    pub fn is_restoring(&self) -> bool {
        matches!(self.mode, Mode::Restoring(..))
    }

    /// The tokens that may be restored.
    #[inline]
    pub(super) fn vault_contents(&self) -> &Contents {
        match &self.mode {
            Mode::Restoring(vault, policy, contents) => {
                contents.get_or_init(|| vault.contents().allowing(|value| policy.was_given(value)))
            }
            _ => &NO_TOKENS,
        }
    }

    pub(super) fn room_to_restore(&self) -> usize {
        MAX_RESTORED_BYTES - self.restored_bytes
    }

    pub(super) fn charge_restored(&mut self, bytes: usize) -> Result<()> {
        require(bytes <= self.room_to_restore(), Reason::TooLarge)?;
        self.restored_bytes += bytes;
        Ok(())
    }

    /// Acts on the findings in `found`: counts those outside the part that is `copied`, and blocks,
    /// or passes them on for redaction.
    pub(super) fn judge(
        &mut self,
        policy: &Policy,
        (kind, text): (ChannelKind, Text),
        copied: &Range<usize>,
        merger: &mut Merger<Author>,
    ) -> Result<()> {
        let mut blocked = false;
        for finding @ Finding { start, end, rule } in self.found.drain(..) {
            self.findings_seen += 1;
            if start < copied.start || end > copied.end {
                blocked |= self.tally.count(policy, rule, kind).is_err();
            }
            match policy.rule(rule).action {
                _ if self.is_census => {}
                Action::Flag => {}
                Action::Redact if policy.only_counts(&finding, text) => {}
                Action::Redact if !self.redact_blocks => {
                    self.edited = true;
                    merger.add(start..end, Author::rule(policy, rule));
                }
                Action::Redact | Action::Block => blocked = true,
            }
        }
        self.block_if(blocked)
    }

    pub(super) fn block_if(&self, is_blocked: bool) -> Result<()> {
        require(!is_blocked || self.is_census, Reason::Blocked)
    }
}
