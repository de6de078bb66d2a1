//! One response's channels, and the only path by which their text is approved.

use std::ops::Range;
use std::sync::Arc;

use super::channel::{Channel, Purpose};
use super::edits::Edit;
use super::inspector::{Counting, Inspector};
use super::ledger::{self, CommitError, Ledger, Pending, Redaction, Waiting};
use super::options::{Options, Unit};
use super::outcome::Outcome;
use super::output::{Cut, Item, Output, UnitKind};
use super::records;
use super::surrogates::{self, Halves};
use crate::reason::{Reason, Result, require};
use crate::rule::ChannelKind;

pub(crate) type ChannelId = usize;

const MAX_CHANNELS: usize = 4096;

pub(crate) struct Response {
    pub options: Arc<Options>,
    pub inspector: Inspector,
    pub channels: Vec<Channel>,
    /// Present if the caller wants text. Otherwise edits are kept, for events and their echoes.
    pub output: Option<Output>,
    /// Present if units need approval from outside.
    ledger: Option<Ledger>,
    /// Whether the ending is decided and approved.
    pub end_approved: bool,
    pub held_bytes: usize,
}

impl Response {
    pub fn new(options: Arc<Options>, wants_text: bool, gated: bool) -> Self {
        Self {
            inspector: Inspector {
                redact_blocks: options.unit == Unit::Immediate,
                ..Inspector::default()
            },
            options,
            channels: Vec::new(),
            output: wants_text.then(Output::default),
            ledger: gated.then(Ledger::default),
            end_approved: false,
            held_bytes: 0,
        }
    }

    /// `first_choice` says that the channel belongs to the answer which a text output delivers.
    pub fn open(
        &mut self,
        kind: ChannelKind,
        purpose: Purpose,
        first_choice: bool,
    ) -> Result<ChannelId> {
        require(self.channels.len() < MAX_CHANNELS, Reason::TooLarge)?;
        Ok(self.add_channel(kind, purpose, first_choice))
    }

    /// The one channel of a plain text.
    pub fn open_answer(&mut self) {
        self.add_channel(ChannelKind::Text, Purpose::Answer, true);
    }

    fn add_channel(
        &mut self,
        kind: ChannelKind,
        purpose: Purpose,
        first_choice: bool,
    ) -> ChannelId {
        let mut channel = Channel::new(&self.options, kind, purpose, self.ledger.is_some());
        let is_shown =
            channel.is_tool_call() || kind == ChannelKind::Text && purpose != Purpose::Mirror;
        channel.delivered = first_choice && is_shown;
        // Most responses have one or two channels, and there may be many thousands of responses.
        self.channels.reserve_exact(usize::from(self.channels.len() < 4));
        self.channels.push(channel);
        self.channels.len() - 1
    }

    /// As `Channel::append_if_clean`. The caller delivers the range.
    #[inline(always)]
    pub fn append_if_clean(&mut self, id: ChannelId, text: &str) -> Option<Range<usize>> {
        let channel = self.channels.get_mut(id)?;
        let approved = channel.append_if_clean(text, &self.options)?;
        channel.counted_bytes = channel.counted_bytes + text.len() - approved.len();
        self.held_bytes = self.held_bytes + text.len() - approved.len();
        Some(approved)
    }

    pub fn append(&mut self, id: ChannelId, text: &str) -> Result<()> {
        require(
            self.channels[id].high_surrogate.is_none() || text.is_empty(),
            Reason::InvalidEvent,
        )?;
        self.update(id, |channel, options, inspector| channel.append(text, options, inspector))
    }

    /// Appends a piece that may complete a surrogate pair and may begin another.
    pub fn append_cut(&mut self, id: ChannelId, text: &str, halves: Halves) -> Result<()> {
        if halves.leading_low.is_some() {
            let joined =
                surrogates::join(self.channels[id].high_surrogate.take(), halves.leading_low)?;
            self.append(id, &String::from_iter(joined))?;
        }
        self.append(id, text)?;
        if let Some(high) = halves.trailing_high {
            require(
                self.channels[id].high_surrogate.replace(high).is_none(),
                Reason::InvalidEvent,
            )?;
        }
        Ok(())
    }

    pub fn leave(&mut self, id: ChannelId) -> Result<()> {
        self.update(id, Channel::leave)
    }

    pub fn close(&mut self, id: ChannelId) -> Result<()> {
        self.update(id, Channel::close)
    }

    /// Inspects a string that stands alone. Returns it redacted, or nothing if it passes.
    pub fn inspect(
        &mut self,
        text: &str,
        kind: ChannelKind,
        counting: Counting,
    ) -> Result<Option<String>> {
        self.inspector.whole(&self.options.policy, text, kind, counting)
    }

    /// Fails unless something may still leave after this outcome.
    pub fn check_outcome(&self, outcome: Outcome) -> Result<()> {
        let passes = match outcome {
            Outcome::Normal => true,
            Outcome::Unknown => false,
            Outcome::Truncated if self.options.release_truncated => true,
            _ => self.options.unit != Unit::Answer,
        };
        require(passes, outcome.reason())
    }

    /// Ends a channel as `outcome` demands: all of it, what is settled, or nothing more.
    pub fn end_channel(&mut self, id: ChannelId, outcome: Outcome) -> Result<()> {
        if outcome == Outcome::Normal {
            return self.close(id);
        }
        let keep_settled = outcome == Outcome::Truncated && self.options.release_truncated;
        self.update(id, |channel, options, inspector| {
            channel.stop(options, inspector, keep_settled)
        })?;
        self.channels[id].drop_rest(&mut self.inspector);
        Ok(())
    }

    /// Offers the ending, after every other unit.
    pub fn offer_end(&mut self) {
        match &mut self.ledger {
            Some(ledger) => {
                ledger.push(Waiting { channel: 0, start: 0, cut: Cut::new(0, UnitKind::End) })
            }
            None => self.end_approved = true,
        }
    }

    /// Frees all text. Nothing can be released afterwards.
    pub fn discard(&mut self) {
        (self.channels, self.ledger, self.held_bytes, self.end_approved) = Default::default();
    }

    /// Changes a channel, then offers the units that are due, even those before a failure.
    #[inline]
    fn update(
        &mut self,
        id: ChannelId,
        change: impl FnOnce(&mut Channel, &Options, &mut Inspector) -> Result<()>,
    ) -> Result<()> {
        let changed = change(&mut self.channels[id], &self.options, &mut self.inspector);
        let channel = &mut self.channels[id];
        // In `immediate` the piece that reveals a finding is the one piece that can be kept back.
        let is_due = changed.is_ok() || self.options.unit != Unit::Immediate;
        while let Some(cut) = channel.next_cut(&self.options).filter(|_| is_due) {
            let start = std::mem::replace(&mut channel.offered, cut.end);
            let unit = Waiting { channel: id, start, cut };
            let needs_approval = channel.purpose != Purpose::Mirror
                && (cut.kind != UnitKind::Punctuation || channel.outstanding > 0);
            match &mut self.ledger {
                Some(ledger) if needs_approval => {
                    channel.outstanding += 1;
                    ledger.push(unit);
                }
                _ => approve(channel, unit, &mut self.output),
            }
        }
        self.recount(id);
        changed
    }

    /// Brings `held_bytes` up to date with a channel that has changed.
    #[inline]
    fn recount(&mut self, id: ChannelId) {
        let channel = &mut self.channels[id];
        channel.tidy();
        let held = channel.held_bytes();
        self.held_bytes =
            self.held_bytes + held - std::mem::replace(&mut channel.counted_bytes, held);
    }

    pub fn next_pending(&mut self) -> Option<Pending> {
        let (number, unit) = self.ledger.as_mut()?.show_next()?;
        let channel = self.channels.get(unit.channel).filter(|_| unit.cut.kind != UnitKind::End);
        Some(Pending {
            number,
            kind: unit.cut.kind,
            channel: channel.map_or(ChannelKind::Text, |channel| channel.kind),
            channel_id: unit.channel,
            text: channel.map(|channel| shown_text(channel, unit)).unwrap_or_default(),
            sentences: unit.cut.sentences,
        })
    }

    /// Approves the oldest unit. The inner error is the response's: its spans cannot be honoured.
    pub fn commit(
        &mut self,
        number: u64,
        spans: &[Redaction],
    ) -> std::result::Result<Result<()>, CommitError> {
        let unit = self
            .ledger
            .as_ref()
            .and_then(|ledger| ledger.due(number))
            .ok_or(CommitError::OutOfOrder)?;
        if !spans.is_empty() {
            let channel =
                self.channels.get_mut(unit.channel).filter(|_| unit.cut.kind != UnitKind::End);
            let channel = channel.ok_or(CommitError::BadSpan)?;
            let shown = shown_text(channel, unit);
            if let Err(reason) = redact(channel, unit, &shown, &ledger::normalise(&shown, spans)?) {
                return Ok(Err(reason));
            }
            self.inspector.edited = true;
        }
        let mut is_first = true;
        while let Some(unit) = self.ledger.as_mut().and_then(|ledger| {
            ledger.pop_if(|unit| {
                std::mem::take(&mut is_first) || unit.cut.kind == UnitKind::Punctuation
            })
        }) {
            if unit.cut.kind == UnitKind::End {
                self.end_approved = true;
                break;
            }
            self.channels[unit.channel].outstanding -= 1;
            approve(&mut self.channels[unit.channel], unit, &mut self.output);
            self.recount(unit.channel);
        }
        Ok(Ok(()))
    }
}

#[inline]
fn approve(channel: &mut Channel, unit: Waiting, output: &mut Option<Output>) {
    channel.approved = unit.cut.end;
    if output.is_some() {
        channel.edits.discard_before(unit.start);
    }
    let Some(output) = output.as_mut().filter(|_| channel.delivered) else { return };
    match (&mut output.items, unit.cut.kind) {
        (None, UnitKind::ToolCall) | (Some(_), UnitKind::Punctuation) => {}
        (None, _) => channel.render(unit.start..unit.cut.end, &mut output.text),
        (Some(items), kind) => {
            items.push(Item { kind, name: channel.name.clone(), text: content(channel, unit) })
        }
    }
}

fn content(channel: &Channel, unit: Waiting) -> String {
    let mut text = String::new();
    channel.render(unit.cut.content_start.unwrap_or(unit.start)..unit.cut.end, &mut text);
    text
}

fn is_json(channel: &Channel, unit: Waiting) -> bool {
    unit.cut.kind == UnitKind::Record || channel.purpose == Purpose::Arguments
}

fn shown_text(channel: &Channel, unit: Waiting) -> String {
    let text = content(channel, unit);
    if is_json(channel, unit) { records::readable(&text) } else { text }
}

fn redact(channel: &mut Channel, unit: Waiting, shown: &str, spans: &[Redaction]) -> Result<()> {
    let range = unit.cut.content_start.unwrap_or(unit.start)..unit.cut.end;
    let edits = match is_json(channel, unit) {
        true => vec![Edit {
            start: range.start,
            end: range.end,
            text: records::redact_spans(shown, spans)?.into(),
        }],
        false => {
            let edits = Vec::from_iter(channel.edits.touching(range.clone()).cloned());
            ledger::merge_spans(range.start, &edits, spans)
        }
    };
    channel.edits.replace(range, edits);
    Ok(())
}
