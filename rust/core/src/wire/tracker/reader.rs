//! One event's text on its way to channels, and what the event must wait for as a result.

use std::borrow::Cow;

use arrayvec::ArrayVec;

use super::structure::{Address, Tracker};
use crate::json::{Json, NodeId};
use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, Edge, FinishKind, Halves, Response, split_halves};
use crate::rule::ChannelKind;
use crate::wire::calls::CallId;
use crate::wire::claims::{Field, Key, TextClaim};
use crate::wire::format::{Format, Trait};
use crate::wire::parts::{Part, PartId, digest};
use crate::wire::pending::PendingEvent;
use crate::wire::piece::Piece;

/// Where one string of the event goes.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub node: NodeId,
    pub channel: ChannelId,
    pub part: PartId,
    /// The channel whose piece it copies.
    pub source: Option<ChannelId>,
    pub call: Option<CallId>,
}

pub(super) type Steps = ArrayVec<Step, 4>;

/// What rules and scanners read between two texts that share a channel. No event carries it.
const DIVIDER: &str = "\n\n";

pub(crate) struct EventReader<'a, 'r> {
    pub(super) format: &'a Format,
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
    pub(super) finished: Vec<u32>,
    /// The channels that got text, and the kinds that count as the provider moving on.
    pub(super) written: Vec<ChannelId>,
    pub(super) kinds: Vec<(u32, ChannelKind)>,
    /// The new pieces, for copies to be compared with.
    pub(super) originals: Vec<(Json<'r>, Piece)>,
    pub pending: PendingEvent,
    /// The part that the last piece went to.
    pub(super) last_part: Option<PartId>,
    /// Where its pieces went, if that is all that an event of the same shape would do.
    pub(super) steps: Option<Steps>,
    pub is_terminal: bool,
}

impl<'r> EventReader<'_, 'r> {
    /// The model writes on, so the calls that have ended were not cut short.
    pub(super) fn move_on(&mut self) -> Result<()> {
        if self.finishes { Ok(()) } else { self.tracker.calls.trust(self.choice, self.response) }
    }

    /// The event adds text of `kind` to the current choice.
    pub(super) fn note_text(&mut self, kind: ChannelKind) -> Result<()> {
        require(self.tracker.verdict.is_none(), Reason::InvalidTail)?;
        let choices = &mut self.tracker.choices;
        let is_of_another = choices.may_finish_once && choices.lone_finish().is_some();
        let choice = choices.get(self.choice)?;
        choice.has_text_after_success |= choice.has_text_in_success;
        if kind != ChannelKind::Other && !self.kinds.contains(&(self.choice, kind)) {
            choice.pause = None;
            if self.finished.contains(&self.choice) && !is_of_another {
                require(self.response.options.lenient_endings, Reason::InvalidTail)?;
                choice.finish.take_if(|finish| finish.kind == FinishKind::Normal);
            }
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
        let is_open = |call| !self.tracker.calls.is_closed(call);
        require(call.map_or(!field.is_tool_call(), is_open), Reason::InvalidEvent)?;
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
        source: Option<ChannelId>,
    ) -> Result<Piece> {
        let start = self.response.channel(channel).end();
        self.response.append_piece(channel, text, halves, source)?;
        let unsettled = &mut self.tracker.choices.get(self.choice)?.unsettled;
        if !self.response.channel(channel).is_tool_call() && !unsettled.contains(&channel) {
            unsettled.push(channel);
        }
        self.written.push(channel);
        let range = start..self.response.channel(channel).end();
        Ok(Piece { node: node.id, channel, range, halves })
    }

    /// `source` is the channel whose piece in this event the text repeats, if any.
    pub(super) fn new_text(
        &mut self,
        claim: TextClaim<'r>,
        source: Option<ChannelId>,
    ) -> Result<()> {
        let TextClaim { node, field, part, .. } = claim;
        self.note_text(field.kind)?;
        let bytes = spelling(node);
        let (text, halves) = split_halves(&bytes)?;
        let channel = self.channel(field)?;
        let divided = &mut self.tracker.choices.get(self.choice)?.divided;
        if let Some(at) = divided.iter().position(|id| *id == channel)
            && self.tracker.parts.get(channel, part).is_none()
        {
            divided.swap_remove(at);
            self.response.append(channel, DIVIDER)?;
        }
        let end = self.response.channel(channel).end();
        let empty = Part::new(channel, self.choice, field.name, end);
        let part_id = self.tracker.parts.continued(part, empty)?;
        // Another part, another string of this event, or text after something else.
        let is_new_block = self.tracker.parts.all[part_id].range.is_empty()
            || self.written.iter().rev().any(|id| *id == channel)
            || !self.tracker.choices.get(self.choice)?.unsettled.contains(&channel);
        if is_new_block && end > 0 && source.is_none() && !field.is_tool_call() {
            self.response.add_edge(channel, Edge::Block)?;
        }
        let high = self.response.channel(channel).high_surrogate();
        let piece = self.append(node, channel, text, halves, source)?;
        let part = &mut self.tracker.parts.all[part_id];
        part.range.end = piece.range.end;
        if self.format.has(Trait::Echoes) {
            let pair = Vec::from_iter(high.into_iter().chain(halves.leading_low));
            let joined = String::from_utf16_lossy(&pair);
            part.digest = digest(digest(part.digest, joined.as_bytes()), text.as_bytes());
        }
        let call = self.call_of(field);
        let step = Step { node: node.id, channel, part: part_id, source, call };
        self.steps.take_if(|steps| halves != Halves::default() || steps.try_push(step).is_err());
        if let Some(call) = call {
            self.tracker.calls.all[call].follow_arguments(text);
        }
        if field.kind != ChannelKind::Other
            && let Some(awaited) = self.tracker.choices.get(self.choice)?.awaited_piece.take()
        {
            awaited.get_or_init(|| piece.clone());
        }
        self.last_part = Some(part_id);
        self.originals.push((node, piece.clone()));
        self.pending.pieces.push(piece);
        Ok(())
    }
}

/// What a value adds to its channel: a string's text, or an object's JSON.
pub(super) fn spelling(node: Json<'_>) -> Cow<'_, [u8]> {
    if node.is_string() { node.wtf8() } else { node.raw().as_bytes().into() }
}
