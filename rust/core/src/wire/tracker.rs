//! A response's structure across its events: it carries out each event's claims.

use rustc_hash::FxHashMap;

use super::calls::{CallId, Calls};
use super::choices::Choices;
use super::formats::{Format, Trait};
use super::parts::{Part, PartId, Parts, digest};
use super::plan::{Piece, Plan, Tokens};
use super::reading::{Claim, Field, Key, Mark, Novelty, Reading};
use super::tokens::Spelling;
use crate::json::{Document, Json};
use crate::policy::ChannelKind;
use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, Counting, Halves, Outcome, Purpose, Response, split_halves};

#[derive(Default)]
pub(super) struct Tracker {
    pub choices: Choices,
    pub calls: Calls,
    pub parts: Parts,
    channels: FxHashMap<(u32, Option<CallId>, Key), ChannelId>,
    pub verdict: Option<Outcome>,
}

/// One event while its claims are carried out.
pub(super) struct Event<'a, 'r> {
    format: &'a Format,
    tracker: &'a mut Tracker,
    response: &'a mut Response,
    reading: &'a mut Reading<'r>,
    choice: u32,
    call: Option<(Key, CallId)>,
    /// The first channel that this event opened.
    first_new_channel: ChannelId,
    /// The choices that had finished before this event.
    finished: Vec<u32>,
    /// The channels that got text, and the kinds that count as the provider moving on.
    written: Vec<ChannelId>,
    kinds: Vec<(u32, ChannelKind)>,
    /// The new pieces, for copies to be compared with.
    originals: Vec<(Json<'r>, Piece)>,
    pub plan: Plan,
    pub last_part: Option<PartId>,
    pub is_terminal: bool,
}

impl Tracker {
    /// Decides the response, and settles or drops all that is still pending.
    pub fn conclude(&mut self, format: &Format, response: &mut Response) -> Result<()> {
        let outcome = self.choices.outcome();
        response.check_outcome(outcome)?;
        let is_normal = |choice| self.choices.outcome_of(choice) == Outcome::Normal;
        for choice in &self.choices.all {
            for &channel in &choice.channels {
                if !is_normal(choice.number) || !response.channels[channel].is_tool_call() {
                    response.end_channel(channel, self.choices.outcome_of(choice.number))?;
                }
            }
        }
        self.calls.conclude(response, format.has(Trait::CallsEndWithChoice), is_normal)?;
        response.offer_end();
        self.verdict = Some(outcome);
        Ok(())
    }
}

impl<'a, 'r> Event<'a, 'r> {
    pub fn read(
        format: &'a Format,
        tracker: &'a mut Tracker,
        response: &'a mut Response,
        reading: &'a mut Reading<'r>,
    ) -> Result<Self> {
        let claims = std::mem::take(&mut reading.claims);
        let may_resume = format.has(Trait::FinishesRepeatedly)
            && claims.iter().any(|claim| matches!(claim, Claim::Finish(_)));
        let finished =
            tracker.choices.all.iter().filter(|choice| choice.finish.is_some() && !may_resume);
        let mut event = Self {
            finished: finished.map(|choice| choice.number).collect(),
            first_new_channel: response.channels.len(),
            format,
            tracker,
            response,
            reading,
            choice: 0,
            call: None,
            written: Vec::new(),
            kinds: Vec::new(),
            originals: Vec::new(),
            plan: Plan::default(),
            last_part: None,
            is_terminal: false,
        };
        claims.into_iter().try_for_each(|claim| event.carry_out(claim))?;
        event.leave_channels()?;
        Ok(event)
    }

    fn carry_out(&mut self, claim: Claim<'r>) -> Result<()> {
        match claim {
            Claim::Choice(number) => {
                (self.choice, self.call) = (self.tracker.choices.get(number)?.number, None);
                self.originals.clear();
            }
            Claim::Text { node, field, part, novelty: Novelty::New } => {
                self.new_text(node, field, part)?
            }
            Claim::Text { node, field, part, novelty: Novelty::Copy } => {
                self.copy(node, field, part)?
            }
            Claim::Text { node, field, part, novelty } => self.echo(node, field, part, novelty)?,
            Claim::Call { key, node, opens } => {
                let known_calls = self.tracker.calls.all.len();
                self.call = self.tracker.calls.find(self.choice, key, opens)?.map(|id| (key, id));
                self.plan.calls.extend(self.call.map(|(_, id)| (id, node)));
                if self.tracker.calls.all.len() > known_calls {
                    self.note_text(ChannelKind::Tool)?;
                }
            }
            Claim::CallName(node) => {
                self.call.map_or(Ok(()), |(_, id)| self.tracker.calls.name(id, &node.text()))?
            }
            Claim::EndCall { frees_key } => {
                let Some((key, id)) = self.call else { return Ok(()) };
                if frees_key {
                    self.tracker.calls.free_key(self.choice, key);
                }
                self.tracker.calls.end(id, self.response)?;
            }
            Claim::Tokens { node, streamed } => self.tokens(node, streamed)?,
            Claim::Quote(node) => self.plan.quotes.push(node),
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

    /// The event adds text of `kind` to the current choice.
    fn note_text(&mut self, kind: ChannelKind) -> Result<()> {
        require(self.tracker.verdict.is_none(), Reason::InvalidTail)?;
        self.tracker.choices.get(self.choice)?;
        if kind != ChannelKind::Other && !self.kinds.contains(&(self.choice, kind)) {
            require(!self.finished.contains(&self.choice), Reason::InvalidTail)?;
            self.kinds.push((self.choice, kind));
        }
        Ok(())
    }

    fn address(&self, field: Field) -> (u32, Option<CallId>, Key) {
        (self.choice, self.call.filter(|_| field.is_tool_call()).map(|(_, id)| id), field.name)
    }

    fn channel(&mut self, field: Field) -> Result<ChannelId> {
        let address = self.address(field);
        if let Some(id) = self.tracker.channels.get(&address) {
            return Ok(*id);
        }
        let call = address.1.map(|id| (self.tracker.calls.is_closed(id), id));
        require(
            call.map_or(!field.is_tool_call(), |(is_closed, _)| !is_closed),
            Reason::InvalidEvent,
        )?;
        let id = self.response.open(field.kind, field.purpose, self.choice == 0)?;
        self.tracker.channels.insert(address, id);
        self.tracker.choices.get(self.choice)?.channels.push(id);
        if let Some((_, call)) = call {
            self.tracker.calls.all[call].channels.push(id);
        }
        Ok(id)
    }

    fn append(
        &mut self,
        node: Json,
        channel: ChannelId,
        text: &str,
        halves: Halves,
    ) -> Result<Piece> {
        let start = self.response.channels[channel].end();
        self.response.append_cut(channel, text, halves)?;
        let unsettled = &mut self.tracker.choices.get(self.choice)?.unsettled;
        if !unsettled.contains(&channel) && !self.response.channels[channel].is_tool_call() {
            unsettled.push(channel);
        }
        self.written.push(channel);
        Ok(Piece {
            node: node.id,
            channel,
            range: start..self.response.channels[channel].end(),
            halves,
        })
    }

    fn new_text(&mut self, node: Json<'r>, field: Field, part: Key) -> Result<()> {
        self.note_text(field.kind)?;
        let bytes = spelling(node);
        let (text, halves) = split_halves(&bytes)?;
        let channel = self.channel(field)?;
        let end = self.response.channels[channel].end();
        let empty =
            Part { channel, choice: self.choice, field: field.name, range: end..end, digest: 0 };
        let part_id = self.tracker.parts.continued(part, empty)?;
        let high = self.response.channels[channel].high_surrogate;
        let piece = self.append(node, channel, text, halves)?;
        let part = &mut self.tracker.parts.all[part_id];
        part.range.end = piece.range.end;
        if self.format.has(Trait::Echoes) {
            let joined = String::from_utf16_lossy(&Vec::from_iter(
                high.into_iter().chain(halves.leading_low),
            ));
            part.digest = digest(digest(part.digest, joined.as_bytes()), text.as_bytes());
        }
        self.last_part = Some(part_id);
        self.originals.push((node, piece.clone()));
        self.plan.pieces.push(piece);
        Ok(())
    }

    /// The piece of this event that `node` repeats, under its own node.
    fn repeated(&self, node: Json) -> Option<Piece> {
        let mut recent = self.originals.iter().rev().take(8);
        let (_, original) =
            recent.find(|(original, _)| original.is_string() && original.wtf8() == node.wtf8())?;
        Some(Piece { node: node.id, ..original.clone() })
    }

    /// A copy is edited as its original is. It is a channel too, in case it does not always copy.
    fn copy(&mut self, node: Json<'r>, field: Field, part: Key) -> Result<()> {
        let Some(alias) = self.repeated(node) else { return self.new_text(node, field, part) };
        let kind = self.response.channels[alias.channel].kind;
        let mirror = Field { kind, purpose: Purpose::Mirror, ..field };
        self.new_text(node, if kind == field.kind { mirror } else { mirror.named(kind) }, part)?;
        self.originals.pop();
        self.plan.pieces.push(alias);
        Ok(())
    }

    fn echo(&mut self, node: Json<'r>, field: Field, part: Key, novelty: Novelty) -> Result<()> {
        let bytes = spelling(node);
        let echoed = digest(0, &bytes);
        let is_echoed = |part: &&Part| part.range.len() == bytes.len() && part.digest == echoed;
        let channel = self.tracker.channels.get(&self.address(field)).copied();
        let own = channel.and_then(|channel| self.tracker.parts.get(channel, part));
        // Providers renumber parts in summaries. Two tool calls, though, may well be alike.
        let may_have_moved =
            !self.reading.is_body && (novelty == Novelty::Summary || !field.is_tool_call());
        let siblings = self
            .tracker
            .parts
            .all
            .iter()
            .filter(|part| (part.choice, part.field) == (self.choice, field.name));
        if let Some(part) =
            own.into_iter().chain(siblings.take_while(|_| may_have_moved)).find(is_echoed)
        {
            let (halves, range) = (Halves::default(), part.range.clone());
            self.plan.pieces.push(Piece { node: node.id, channel: part.channel, range, halves });
            if let Some((_, call)) = self.call.filter(|_| field.is_tool_call() && channel.is_none())
            {
                self.tracker.calls.all[call].is_echo = true;
            }
            return Ok(());
        }
        if let Some(alias) = self.repeated(node) {
            self.plan.pieces.push(alias);
            return Ok(());
        }
        let is_first_text = channel.is_none_or(|channel| channel >= self.first_new_channel);
        let call_is_over =
            self.address(field).1.is_some_and(|call| self.tracker.calls.is_closed(call));
        let is_too_late = call_is_over || self.tracker.verdict.is_some();
        if own.is_none() && (novelty == Novelty::Echo || is_first_text) && !is_too_late {
            return self.new_text(node, field, part);
        }
        self.unmatched_echo(node, field)
    }

    /// An echo that differs from what it should repeat cannot be edited to match it.
    fn unmatched_echo(&mut self, node: Json<'r>, field: Field) -> Result<()> {
        let bytes = spelling(node);
        let text = String::from_utf8_lossy(&bytes);
        if field.purpose == Purpose::Arguments && Document::parse(&text).is_ok() {
            let channel = self.response.open(field.kind, field.purpose, false)?;
            let piece = self.append(node, channel, split_halves(&bytes)?.0, Halves::default())?;
            self.plan.pieces.push(piece);
            return self.response.close(channel);
        }
        self.reading.marks[node.id as usize] = Mark::FreeForm(field.kind);
        self.plan.quotes.push(node.id);
        self.plan.waits_for_verdict = true;
        Ok(())
    }

    /// Chosen tokens are channels of their own, since they can come before their text or without it.
    fn tokens(&mut self, node: Json, streamed: bool) -> Result<()> {
        let Spelling { chosen, chosen_bytes, mut others } = Spelling::of(node);
        let own_kind =
            self.kinds.iter().rfind(|(choice, _)| *choice == self.choice).map(|(_, kind)| *kind);
        let kind = own_kind.unwrap_or(ChannelKind::Text);
        let mut tokens = Tokens {
            node: node.id,
            spelled: Vec::new(),
            is_summary: !streamed || own_kind.is_none(),
        };
        let spellings = [chosen, String::from_utf8_lossy(&chosen_bytes).into_owned()];
        for (source, text) in spellings.into_iter().enumerate().filter(|(_, text)| !text.is_empty())
        {
            if streamed && self.tracker.verdict.is_none() {
                let mirror = Field {
                    kind,
                    purpose: Purpose::Mirror,
                    ..Field::OTHER.named(("tokens", source, kind))
                };
                let channel = self.channel(mirror)?;
                tokens.spelled.push(self.append(node, channel, &text, Halves::default())?);
            } else {
                others.push(text);
            }
        }
        for text in &others {
            if self.response.inspect(text, kind, Counting::Repeated)?.is_some() {
                tokens.is_summary = true;
            }
        }
        self.plan.tokens.push(tokens);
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
fn spelling(node: Json<'_>) -> std::borrow::Cow<'_, [u8]> {
    if node.is_string() { node.wtf8() } else { node.raw().as_bytes().into() }
}
