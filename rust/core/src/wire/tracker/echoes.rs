//! Text that repeats other text, and must be edited as that is.

use super::reader::{EventReader, spelling};
use crate::json::{Document, Json};
use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, Purpose, split_halves};
use crate::rule::ChannelKind;
use crate::wire::claims::{Field, Novelty, TextClaim};
use crate::wire::parts::{Part, digest};
use crate::wire::piece::Piece;
use crate::wire::unclaimed::inspect_data;

/// How many of an event's latest pieces a copy is compared with.
const MAX_ORIGINALS: usize = 16;

impl<'r> EventReader<'_, 'r> {
    /// The piece of this event that `node` repeats, under its own node.
    fn repeated(&self, node: Json, is_candidate: impl Fn(&Piece) -> bool) -> Option<Piece> {
        let bytes = spelling(node);
        let (_, piece) =
            self.originals.iter().rev().take(MAX_ORIGINALS).find(|(original, piece)| {
                // An escape is at most six times as long as what it stands for.
                original.span().len() <= 6 * bytes.len() + 2
                    && is_candidate(piece)
                    && spelling(*original) == bytes
            })?;
        Some(Piece { node: node.id, ..piece.clone() })
    }

    /// A copy is edited as its original is. It is a channel too, in case it does not always copy.
    pub(super) fn copy(&mut self, claim: TextClaim<'r>) -> Result<()> {
        let alias = self.repeated(claim.node, |_| true);
        self.new_text(claim, alias.as_ref().map(|original| original.channel))?;
        if let Some(alias) = alias {
            // An approver's redactions are in the original alone, so an echo of the copy lacks them.
            if let Some(part) = self.last_part.filter(|_| self.response.is_gated()) {
                self.tracker.parts.all[part].differs_from.get_or_insert(alias.channel);
            }
            self.originals.pop();
            self.pending.pieces.push(alias);
        }
        Ok(())
    }

    /// Taken for a piece, a snapshot between two deltas would part what a client joins.
    pub(super) fn opening(&mut self, claim: TextClaim<'r>) -> Result<()> {
        let channel = self.existing_channel(claim.field);
        match channel.and_then(|id| self.tracker.parts.get(id, claim.part)) {
            Some(_) => self.echo(TextClaim { novelty: Novelty::Echo, ..claim }),
            None => self.new_text(claim, None),
        }
    }

    pub(super) fn echo(&mut self, claim: TextClaim<'r>) -> Result<()> {
        let TextClaim { field, part, novelty, .. } = claim;
        let channel = self.existing_channel(field);
        if self.repeats_known_text(claim) {
            if let Some(call) = self.call_of(field).filter(|_| channel.is_none()) {
                self.tracker.calls.all[call].is_echo = true;
            }
            return Ok(());
        }
        let own = channel.and_then(|channel| self.tracker.parts.get(channel, part));
        // Without deltas there is no telling whether a running summary grows or goes on.
        let is_running = novelty == Novelty::Summary && !self.finishes;
        require(!is_running || own.is_none_or(|own| own.has_deltas), Reason::InvalidEvent)?;
        let is_first_text = channel.is_none_or(|channel| channel >= self.first_new_channel);
        let is_too_late =
            self.call_of(field).is_some_and(|call| self.tracker.calls.is_closed(call));
        if own.is_some() || is_too_late || novelty == Novelty::Summary && !is_first_text {
            return self.differing_echo(claim, channel);
        }
        self.new_text(claim, None)?;
        if let Some(part) = self.last_part.take() {
            self.tracker.parts.all[part].has_deltas = false;
        }
        Ok(())
    }

    /// A message that was not streamed is a text of its own, and is no part of the answer.
    pub(super) fn snapshot(&mut self, claim: TextClaim<'r>) -> Result<()> {
        if self.repeats_known_text(claim) {
            return Ok(());
        }
        let has_part = |channel: &ChannelId| self.tracker.parts.get(*channel, claim.part).is_some();
        let source = self.existing_channel(claim.field).filter(has_part);
        if source.is_none() && !claim.field.is_tool_call() {
            // It may be the running text after all, under another id and trimmed.
            self.empty_if_inside_an_edit(claim.node.id)?;
        }
        self.differing_echo(claim, source)
    }

    /// A client takes this for its own message, so it must get back the values that it has sent.
    pub(super) fn users_own(&mut self, node: Json<'r>) -> Result<()> {
        if !self.response.inspector.is_restoring() {
            let whole = self.response.whole(ChannelKind::Other);
            return inspect_data(node, whole, &mut self.pending.changes);
        }
        let claim = TextClaim { node, field: Field::RESULT, part: 0, novelty: Novelty::Snapshot };
        self.differing_echo(claim, None)
    }

    /// Ties `node` to the text that it repeats: its own part, this event's delta, or another part.
    fn repeats_known_text(&mut self, TextClaim { node, field, part, novelty }: TextClaim) -> bool {
        let bytes = spelling(node);
        let echoed = digest(0, &bytes);
        // Where a tool's name decides the edits, they are not another tool's.
        let call = self.call_of(field).filter(|_| self.response.goes_by_tool());
        let tool = call.map(|call| self.tracker.calls.all[call].name());
        let is_for_tool = |channel| {
            tool.zip(self.response.channel(channel).tool_name())
                .is_none_or(|(own, other)| own == other)
        };
        let is_echoed = |part: &&Part| {
            part.range.len() == bytes.len() && part.digest == echoed && is_for_tool(part.channel)
        };
        let parts = &self.tracker.parts;
        let own = self.existing_channel(field).and_then(|channel| parts.get(channel, part));
        let own = own.filter(is_echoed);
        // Two tool calls, though, may well be alike, and so may two parts of a whole response.
        let may_have_moved = !self.is_body
            && (matches!(novelty, Novelty::Summary | Novelty::Snapshot) || !field.is_tool_call());
        if own.is_none() && may_have_moved {
            let is_alike = |piece: &Piece| {
                self.response.channel(piece.channel).kind() == field.kind
                    && is_for_tool(piece.channel)
            };
            if let Some(alias) = self.repeated(node, is_alike) {
                self.pending.pieces.push(alias);
                return true;
            }
        }
        // Providers renumber parts in summaries.
        let mut siblings = parts.all.iter().filter(|part| {
            (part.choice, part.field) == (self.choice, field.name)
                && (may_have_moved || part.differs_from.is_some())
        });
        let Some(part) = own.or_else(|| siblings.find(is_echoed)) else { return false };
        self.pending.add_echo(node.id, part);
        true
    }

    /// An echo that differs from `source`, which it should repeat, cannot be edited to match it. It
    /// is approved as a text of its own, and emptied if `source` turns out to be edited.
    fn differing_echo(&mut self, claim: TextClaim, source: Option<ChannelId>) -> Result<()> {
        let TextClaim { node, field, .. } = claim;
        require(self.tracker.verdict.is_none(), Reason::InvalidTail)?;
        let bytes = spelling(node);
        let (text, _) = split_halves(&bytes)?;
        let purpose = if field.is_tool_call() { field.purpose } else { Purpose::Prose };
        let channel = self.response.open(field.kind, purpose, false)?;
        self.response.append(channel, text)?;
        let name = match self.call_of(field) {
            Some(call) => self.tracker.calls.all[call].redacted_name(self.response)?,
            None => String::new(),
        };
        self.response.close(channel, &name)?;
        // Each value of whole JSON is inspected in all the context that it has.
        let stands_alone = purpose == Purpose::Arguments && Document::parse(text).is_ok();
        let part = Part {
            range: 0..text.len(),
            digest: digest(0, &bytes),
            differs_from: source.filter(|_| !stands_alone),
            ..Part::new(channel, self.choice, field.name, 0)
        };
        self.pending.add_echo(node.id, &part);
        self.tracker.parts.add(part)
    }
}
