//! Carrying out one event's claims: its text goes to channels, and the rest into its plan.

use std::borrow::Cow;

use super::{Address, Tracker};
use crate::json::{Json, NodeId};
use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, Halves, Outcome, Purpose, Response, split_halves};
use crate::rule::ChannelKind;
use crate::wire::calls::CallId;
use crate::wire::formats::{Format, Trait};
use crate::wire::parts::{Part, PartId, digest};
use crate::wire::plan::{Piece, Plan, Quote};
use crate::wire::reading::{CallEnd, Claim, Field, Key, Novelty, Reading};

pub(in crate::wire) struct Event<'a, 'r> {
    format: &'a Format,
    pub(super) tracker: &'a mut Tracker,
    pub(super) response: &'a mut Response,
    pub(super) is_body: bool,
    /// Whether the event gives a finish reason.
    pub(super) finishes: bool,
    pub(super) choice: u32,
    pub(super) call: Option<(Key, CallId)>,
    /// The first channel that this event opened.
    pub(super) first_new_channel: ChannelId,
    /// The choices that had finished before this event.
    finished: Vec<u32>,
    /// The channels that got text, and the kinds that count as the provider moving on.
    written: Vec<ChannelId>,
    pub(super) kinds: Vec<(u32, ChannelKind)>,
    /// The new pieces, for copies to be compared with.
    pub(super) originals: Vec<(Json<'r>, Piece)>,
    pub plan: Plan,
    /// The part that the last piece went to, if an event of the same shape would continue it.
    pub last_part: Option<PartId>,
    pub is_terminal: bool,
}

impl<'a, 'r> Event<'a, 'r> {
    pub fn read(
        format: &'a Format,
        tracker: &'a mut Tracker,
        response: &'a mut Response,
        reading: &mut Reading<'r>,
    ) -> Result<Self> {
        let finishes = reading.claims.iter().any(|claim| matches!(claim, Claim::Finish(_)));
        let may_resume = finishes && format.has(Trait::FinishesRepeatedly);
        let finished =
            tracker.choices.all.iter().filter(|choice| choice.finish.is_some() && !may_resume);
        let mut event = Self {
            finished: finished.map(|choice| choice.number).collect(),
            first_new_channel: response.channels.len(),
            format,
            tracker,
            response,
            is_body: reading.is_body,
            finishes,
            choice: 0,
            call: None,
            written: Vec::new(),
            kinds: Vec::new(),
            originals: Vec::new(),
            plan: Plan::default(),
            last_part: None,
            is_terminal: false,
        };
        reading.claims.drain(..).try_for_each(|claim| event.carry_out(claim))?;
        event.leave_channels()?;
        Ok(event)
    }

    fn carry_out(&mut self, claim: Claim<'r>) -> Result<()> {
        match claim {
            Claim::Choice(number) => {
                (self.choice, self.call) = (self.tracker.choices.get(number)?.number, None);
                self.originals.clear();
            }
            Claim::Text { node, field, part, novelty } => match novelty {
                Novelty::New => self.new_text(node, field, part)?,
                Novelty::Opening => self.opening(node, field, part)?,
                Novelty::Copy => self.copy(node, field, part)?,
                Novelty::Echo | Novelty::Summary => self.echo(node, field, part, novelty)?,
            },
            Claim::Call { key, node, opens, id } => self.enter_call(key, node, opens, id)?,
            Claim::CallName(node) => {
                self.call.map_or(Ok(()), |(_, id)| self.tracker.calls.name(id, &node.text()))?
            }
            Claim::EndCall(end) => {
                let Some((key, id)) = self.call else { return Ok(()) };
                if end == CallEnd::Unnumbered {
                    self.tracker.calls.free_key(self.choice, key);
                }
                self.tracker.calls.end(id, end == CallEnd::OfBlock, self.response)?;
            }
            Claim::Tokens { node, streamed } => self.tokens(node, streamed)?,
            Claim::Quote(node) => self.plan.quotes.push(Quote { node, source: None }),
            Claim::Remove(node) => drop(self.plan.changes.insert(node, None)),
            Claim::NonText => require(self.response.options.allow_non_text, Reason::NonText)?,
            Claim::Finish(finish) => {
                self.tracker.choices.finish(self.choice, finish)?;
                self.plan
                    .succeeded
                    .extend((finish.outcome == Outcome::Normal).then_some(self.choice));
                self.plan.waits_for_verdict = true;
            }
            Claim::Terminal => self.is_terminal = true,
            Claim::Error => (self.tracker.choices.has_failed, self.is_terminal) = (true, true),
        }
        Ok(())
    }

    fn enter_call(&mut self, key: Key, node: NodeId, opens: bool, id: Option<Key>) -> Result<()> {
        self.call = self.tracker.calls.find(self.choice, key, id).map(|call| (key, call));
        if self.call.is_none() && opens {
            self.note_text(ChannelKind::Tool)?;
            self.move_on()?;
            self.call = Some((key, self.tracker.calls.open(self.choice, key, id)?));
        }
        self.plan.calls.extend(self.call.map(|(_, call)| (call, node)));
        Ok(())
    }

    /// The model writes on, so the calls that have ended were not cut short.
    fn move_on(&mut self) -> Result<()> {
        if self.finishes { Ok(()) } else { self.tracker.calls.trust(self.choice, self.response) }
    }

    /// The event adds text of `kind` to the current choice.
    fn note_text(&mut self, kind: ChannelKind) -> Result<()> {
        require(self.tracker.verdict.is_none(), Reason::InvalidTail)?;
        self.tracker.choices.get(self.choice)?;
        if kind != ChannelKind::Other && !self.kinds.contains(&(self.choice, kind)) {
            require(!self.finished.contains(&self.choice), Reason::InvalidTail)?;
            self.kinds.push((self.choice, kind));
            if kind != ChannelKind::Tool {
                self.move_on()?;
            }
        }
        Ok(())
    }

    /// The tool call that `field` belongs to.
    pub(super) fn call_of(&self, field: Field) -> Option<CallId> {
        self.call.filter(|_| field.is_tool_call()).map(|(_, call)| call)
    }

    fn address(&self, field: Field) -> Address {
        (self.choice, self.call_of(field), field.name)
    }

    pub(super) fn existing_channel(&self, field: Field) -> Option<ChannelId> {
        self.tracker.channels.get(&self.address(field)).copied()
    }

    pub(super) fn channel(&mut self, field: Field) -> Result<ChannelId> {
        if let Some(id) = self.existing_channel(field) {
            return Ok(id);
        }
        let call = self.call_of(field);
        require(
            call.map_or(!field.is_tool_call(), |call| !self.tracker.calls.is_closed(call)),
            Reason::InvalidEvent,
        )?;
        let id = self.response.open(field.kind, field.purpose, self.choice == 0)?;
        self.tracker.channels.insert(self.address(field), id);
        self.tracker.choices.get(self.choice)?.channels.push(id);
        if let Some(call) = call {
            self.tracker.calls.all[call].channels.push(id);
        }
        Ok(id)
    }

    pub(super) fn append(
        &mut self,
        node: Json,
        channel: ChannelId,
        text: &str,
        halves: Halves,
    ) -> Result<Piece> {
        let start = self.response.channels[channel].end();
        self.response.append_cut(channel, text, halves)?;
        let unsettled = &mut self.tracker.choices.get(self.choice)?.unsettled;
        if !self.response.channels[channel].is_tool_call() && !unsettled.contains(&channel) {
            unsettled.push(channel);
        }
        self.written.push(channel);
        let range = start..self.response.channels[channel].end();
        Ok(Piece { node: node.id, channel, range, halves })
    }

    pub(super) fn new_text(&mut self, node: Json<'r>, field: Field, part: Key) -> Result<()> {
        self.note_text(field.kind)?;
        let bytes = spelling(node);
        let (text, halves) = split_halves(&bytes)?;
        let channel = self.channel(field)?;
        let end = self.response.channels[channel].end();
        let empty = Part::new(channel, self.choice, field.name, end);
        let part_id = self.tracker.parts.continued(part, empty)?;
        let high = self.response.channels[channel].high_surrogate;
        let piece = self.append(node, channel, text, halves)?;
        let part = &mut self.tracker.parts.all[part_id];
        part.range.end = piece.range.end;
        if self.format.has(Trait::Echoes) {
            let pair = Vec::from_iter(high.into_iter().chain(halves.leading_low));
            let joined = String::from_utf16_lossy(&pair);
            part.digest = digest(digest(part.digest, joined.as_bytes()), text.as_bytes());
        }
        if let Some(call) = self.call_of(field) {
            self.tracker.calls.all[call].follow_arguments(text);
        }
        if field.kind != ChannelKind::Other
            && let Some(awaited) = self.tracker.choices.get(self.choice)?.awaited_piece.take()
        {
            awaited.get_or_init(|| piece.clone());
        }
        self.last_part = Some(part_id);
        self.originals.push((node, piece.clone()));
        self.plan.pieces.push(piece);
        Ok(())
    }

    /// Settles the channels that the provider has moved on from, so that they do not stall the queue.
    fn leave_channels(&mut self) -> Result<()> {
        self.written.sort_unstable();
        for &(choice, kind) in &self.kinds {
            let is_left = |id: &mut ChannelId| {
                let channel = &self.response.channels[*id];
                (channel.kind != kind || channel.purpose == Purpose::Mirror)
                    && self.written.binary_search(id).is_err()
            };
            let left: Vec<ChannelId> =
                self.tracker.choices.get(choice)?.unsettled.extract_if(.., is_left).collect();
            left.into_iter().try_for_each(|channel| self.response.leave(channel))?;
        }
        Ok(())
    }
}

/// What a value adds to its channel: a string's text, or an object's JSON.
pub(super) fn spelling(node: Json<'_>) -> Cow<'_, [u8]> {
    if node.is_string() { node.wtf8() } else { node.raw().as_bytes().into() }
}
