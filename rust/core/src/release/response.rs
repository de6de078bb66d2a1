//! One response's channels, and the units of theirs that wait for an approver.

use std::sync::Arc;

use super::approval::{Approvals, ChannelId};
use super::channel::{Channel, Shared};
use super::cutter::Cutter;
use super::edits::{Redaction, in_bytes};
use super::finish::FinishKind;
use super::inspector::{Inspector, Mode};
use super::options::{Options, Truncation};
use super::output::Output;
use super::readers::Edge;
use super::surrogates::Halves;
use super::unit::{Purpose, Unit, UnitKind};
use super::whole::Whole;
use crate::reason::{Reason, Result, require};
use crate::rule::ChannelKind;

const MAX_CHANNELS: usize = 4096;

/// A unit as its approver sees it.
pub struct Pending {
    pub number: u64,
    pub kind: UnitKind,
    pub channel: ChannelKind,
    pub channel_id: usize,
    /// A tool call's name.
    pub tool: Option<String>,
    /// The outgoing text, after redaction and before any token is restored.
    pub text: String,
    /// The sentence before it, if that was in no unit since it repeated another channel.
    pub repeated: String,
    pub sentences: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum CommitError {
    Revoked,
    OutOfOrder,
    BadSpan,
}

pub(crate) struct Response {
    pub options: Arc<Options>,
    pub inspector: Inspector,
    /// Present if the caller wants text. Otherwise edits are kept, for events and their echoes.
    pub output: Option<Output>,
    /// Each with its share of `held_bytes`.
    channels: Vec<(Channel, usize)>,
    approvals: Approvals,
    held_bytes: usize,
}

impl Response {
    pub fn new(options: Arc<Options>, wants_text: bool, is_gated: bool, mode: Mode) -> Self {
        let mut inspector = Inspector::new(mode);
        inspector.redact_blocks = options.unit == Unit::Immediate;
        Self {
            options,
            inspector,
            output: wants_text.then(Output::default),
            channels: Vec::new(),
            approvals: Approvals::new(is_gated),
            held_bytes: 0,
        }
    }

    #[inline]
    pub fn channel(&self, id: ChannelId) -> &Channel {
        &self.channels[id].0
    }

    /// The id that the next channel will get.
    pub fn next_id(&self) -> ChannelId {
        self.channels.len()
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Fails if `more` bytes would be too many to hold.
    #[inline]
    pub fn check_held(&self, more: usize) -> Result<()> {
        require(self.held_bytes + more <= self.options.limits.max_held_bytes, Reason::TooLarge)
    }

    #[inline]
    pub fn is_end_approved(&self) -> bool {
        self.approvals.is_end_approved()
    }

    /// Whether a call's edits depend on the name of its tool.
    pub fn goes_by_tool(&self) -> bool {
        self.inspector.is_restoring() || self.options.policy.names_tools()
    }

    pub fn is_gated(&self) -> bool {
        self.approvals.is_gated()
    }

    /// `is_first` says that the channel belongs to the choice which a text output delivers.
    pub fn open(
        &mut self,
        kind: ChannelKind,
        purpose: Purpose,
        is_first: bool,
    ) -> Result<ChannelId> {
        let id = self.next_id();
        require(id < MAX_CHANNELS, Reason::TooLarge)?;
        let has_vault = self.inspector.is_restoring();
        let cutter = Cutter::new(&self.options, kind, purpose, self.is_gated(), has_vault);
        // Most responses have one or two channels, and there may be many thousands of responses.
        self.channels.reserve_exact(usize::from(id < 4));
        self.channels.push((Channel::new(kind, purpose, is_first, cutter, has_vault), 0));
        Ok(id)
    }

    /// Changes a channel, and brings `held_bytes` up to date.
    #[inline(always)]
    fn update<T>(&mut self, id: ChannelId, f: impl FnOnce(&mut Channel, &mut Shared) -> T) -> T {
        let Self { options, inspector, approvals, output, channels, held_bytes } = self;
        let (channel, share) = &mut channels[id];
        let changed = f(channel, &mut Shared { id, options, inspector, approvals, output });
        channel.tidy();
        let held = channel.held_bytes();
        *held_bytes = *held_bytes + held - std::mem::replace(share, held);
        changed
    }

    #[inline(always)]
    pub fn append(&mut self, id: ChannelId, text: &str) -> Result<()> {
        self.update(
            id,
            #[inline(always)]
            |channel, shared| channel.append(text, shared),
        )
    }

    /// Appends a piece that may have halves of surrogate pairs at its ends, and that may repeat
    /// the latest text of the channel `source`.
    pub fn append_piece(
        &mut self,
        id: ChannelId,
        text: &str,
        halves: Halves,
        source: Option<ChannelId>,
    ) -> Result<()> {
        let source = source.map(|source| (source, self.channel(source).ends()));
        self.update(id, |channel, shared| channel.append_piece(text, halves, source, shared))
    }

    pub fn add_edge(&mut self, id: ChannelId, edge: Edge) -> Result<()> {
        self.update(id, |channel, shared| channel.add_edge(edge, shared))
    }

    pub fn set_key(&mut self, id: ChannelId, key: &str, keys: &[String]) {
        self.channels[id].0.set_key(key, keys);
    }

    pub fn leave(&mut self, id: ChannelId) -> Result<()> {
        self.update(id, Channel::leave)
    }

    /// Completes a channel. `name` is a tool call's.
    pub fn close(&mut self, id: ChannelId, name: &str) -> Result<()> {
        self.update(id, |channel, shared| channel.close(name, shared))
    }

    /// Inspects what stands alone.
    pub fn whole(&mut self, kind: ChannelKind) -> Whole<'_> {
        Whole::new(&self.options.policy, &mut self.inspector, kind)
    }

    /// Fails unless something may still leave after such a finish.
    pub fn check_finish(&self, finish: FinishKind) -> Result<()> {
        let passes = match finish {
            FinishKind::Normal | FinishKind::Ongoing => true,
            FinishKind::Unknown => false,
            FinishKind::Truncated if self.options.release_truncated != Truncation::Withhold => true,
            _ => self.options.unit != Unit::Answer,
        };
        require(passes, finish.reason())
    }

    /// Ends a channel as `finish` demands: all of it, what is settled, or nothing more.
    pub fn end_channel(&mut self, id: ChannelId, finish: FinishKind) -> Result<()> {
        let Options { release_truncated, unit, .. } = *self.options;
        let keep_settled = match (finish, release_truncated) {
            (FinishKind::Normal, _) => return self.close(id, ""),
            (FinishKind::Truncated, Truncation::All) if self.channel(id).may_end_here() => {
                return self.close(id, "");
            }
            (FinishKind::Ongoing, Truncation::Withhold) => unit != Unit::Answer,
            (FinishKind::Ongoing | FinishKind::Truncated, wanted) => wanted != Truncation::Withhold,
            _ => false,
        };
        self.update(id, |channel, shared| channel.stop(keep_settled, shared))
    }

    /// Whether no match is in progress at the end of the channel's text.
    pub fn is_at_rest(&self, id: ChannelId) -> bool {
        self.channel(id).is_at_rest()
    }

    /// Whether a scanner or a `together` rule would judge more text by what has come so far.
    pub fn needs_earlier_text(&self) -> bool {
        self.is_gated() || self.inspector.tally.has_begun_a_set(&self.options.policy)
    }

    /// Offers the ending, after every other unit.
    pub fn offer_end(&mut self) {
        self.approvals.offer_end();
    }

    /// Frees all text. Nothing can be released afterwards.
    pub fn discard(&mut self) {
        (self.channels, self.held_bytes) = Default::default();
        self.approvals = Approvals::new(true);
    }

    #[inline]
    pub fn next_pending(&mut self) -> Option<Pending> {
        let (number, unit) = self.approvals.show_next()?;
        let (channel, text, repeated) = match unit.cut.kind {
            UnitKind::End => (ChannelKind::Text, String::new(), String::new()),
            _ => self.update(unit.channel, |it, _| (it.kind(), it.shown(unit), it.take_unseen())),
        };
        let (kind, sentences) = (unit.cut.kind, unit.cut.sentences);
        let tool = (kind == UnitKind::ToolCall).then(|| self.channel(unit.channel).tool_name());
        let tool = tool.flatten().map(String::from);
        Some(Pending {
            number,
            kind,
            channel,
            channel_id: unit.channel,
            tool,
            text,
            repeated,
            sentences,
        })
    }

    /// Approves the oldest unit, with redactions in characters of its `Pending::text`. It fails if
    /// they cannot be honoured; the inner error is the caller's mistake, and changes nothing.
    pub fn commit(&mut self, number: u64, spans: &[Redaction]) -> Result<Result<(), CommitError>> {
        let Some(unit) = self.approvals.due(number) else {
            return Ok(Err(CommitError::OutOfOrder));
        };
        if !spans.is_empty() {
            let is_text = unit.cut.kind != UnitKind::End;
            let shown =
                if is_text { self.channel(unit.channel).shown(unit) } else { String::new() };
            let Some(spans) = in_bytes(&shown, spans) else { return Ok(Err(CommitError::BadSpan)) };
            self.update(unit.channel, |channel, _| channel.redact(unit, &shown, &spans))?;
            self.inspector.edited = true;
        }
        for (id, unit) in Vec::from_iter(self.approvals.commit(number)) {
            self.update(id, |channel, shared| channel.deliver(unit, shared));
        }
        Ok(Ok(()))
    }
}
