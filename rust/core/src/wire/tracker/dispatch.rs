//! Takes one event's claims in turn, each to the code that carries it out.

use super::reader::{EventReader, Steps};
use super::repeat::may_repeat;
use super::structure::Tracker;
use crate::json::{self, Json, NodeId};
use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, Edge, Finish, FinishKind, Response, Target};
use crate::rule::ChannelKind;
use crate::wire::claims::{CallEnd, Claim, Claims, Key, Novelty};
use crate::wire::format::{Format, Trait};
use crate::wire::pending::{PendingEvent, Quote, Source};
use crate::wire::request::request_id;

impl<'a, 'r> EventReader<'a, 'r> {
    pub fn read(
        format: &'a Format,
        tracker: &'a mut Tracker,
        response: &'a mut Response,
        claims: &mut Claims<'r>,
    ) -> Result<Self> {
        let finishes = claims.all.iter().any(|claim| matches!(claim, Claim::Finish(_)));
        let may_resume = finishes && format.has(Trait::FinishesRepeatedly);
        let finished =
            tracker.choices.all.iter().filter(|choice| choice.finish.is_some() && !may_resume);
        let mut event = Self {
            finished: finished.map(|choice| choice.number).collect(),
            first_new_channel: response.next_id(),
            format,
            tracker,
            response,
            is_body: claims.is_body,
            finishes,
            choice: 0,
            call: None,
            written: Vec::new(),
            kinds: Vec::new(),
            originals: Vec::new(),
            pending: PendingEvent::default(),
            last_part: None,
            steps: claims.all.iter().all(may_repeat).then(Steps::new),
            is_terminal: false,
        };
        claims.all.drain(..).try_for_each(|claim| event.carry_out(claim))?;
        event.leave_channels()?;
        for &number in event.pending.succeeded.iter().filter(|_| !event.written.is_empty()) {
            event.tracker.choices.get(number)?.has_text_in_success = true;
        }
        Ok(event)
    }

    fn carry_out(&mut self, claim: Claim<'r>) -> Result<()> {
        match claim {
            Claim::Choice(number) => {
                (self.choice, self.call) = (self.tracker.choices.get(number)?.number, None);
                self.originals.clear();
            }
            Claim::Text(claim) => match claim.novelty {
                Novelty::New => self.new_text(claim, None)?,
                Novelty::Opening => self.opening(claim)?,
                Novelty::Copy => self.copy(claim)?,
                Novelty::Echo | Novelty::Summary => self.echo(claim)?,
                Novelty::Snapshot => self.snapshot(claim)?,
            },
            Claim::Call { key, node, opens, id } => self.enter_call(key, node, opens, id)?,
            Claim::CallName(node) => {
                self.call.map_or(Ok(()), |(_, id)| self.tracker.calls.name(id, &node.text()))?
            }
            Claim::Key(field, path) => {
                let channel = self.channel(field)?;
                self.response.set_key(channel, &path.key, &path.keys);
            }
            Claim::Number { path, node, holder } => {
                let tool = self.call.map_or("", |(_, id)| self.tracker.calls.all[id].name());
                let whole = self.response.whole(ChannelKind::Tool);
                let mut whole = whole.for_target(Target::tool(tool, &path.keys));
                if let Some(string) = whole.member(&path.key, node.raw())? {
                    // A value's key is the node before it.
                    let member =
                        [(node.id - 1, Some(json::quote(holder))), (node.id, Some(string))];
                    self.pending.changes.extend(member);
                }
            }
            Claim::Member(key, node) => {
                let json = self.response.whole(ChannelKind::Other).member(&key, node.raw())?;
                self.pending.changes.extend(json.map(|json| (node.id, Some(json))));
            }
            Claim::UsersOwn(node) => self.users_own(node)?,
            Claim::EndCall(end) => {
                let Some((key, id)) = self.call else { return Ok(()) };
                if end == CallEnd::Unnumbered {
                    self.tracker.calls.free_key(self.choice, key);
                }
                self.tracker.calls.end(id, end == CallEnd::OfBlock, self.response)?;
            }
            Claim::Tokens(node, spelling) => self.tokens(node, spelling)?,
            Claim::Quote(node) => self.pending.quotes.push(Quote { node, source: Source::Any }),
            Claim::Checkpoint(node) => {
                self.tracker.has_checkpoint = true;
                self.empty_if_inside_an_edit(node)?;
            }
            Claim::Resumable { has_token } => {
                // The client would go back to the checkpoint, where a match may have been in progress.
                require(has_token || !self.tracker.has_checkpoint, Reason::Truncated)?;
                self.tracker.is_resumable |= has_token;
            }
            Claim::RequestId(id) if self.tracker.request_id.is_none() => {
                self.tracker.request_id = request_id(id)
            }
            Claim::RequestId(_) => {}
            Claim::Divide(blocks) => self.divide(blocks)?,
            Claim::BreakOff => self.break_off_text()?,
            Claim::CloseTexts => {
                let choice = self.tracker.choices.get(self.choice)?;
                choice.unsettled.drain(..).try_for_each(|id| self.response.close(id, ""))?;
            }
            Claim::Remove(node) => drop(self.pending.changes.insert(node, None)),
            Claim::NonText => require(self.response.options.allow_non_text, Reason::NonText)?,
            Claim::Finish(finish) => {
                self.tracker.choices.finish(self.choice, finish)?;
                let is_success = finish.kind == FinishKind::Normal;
                self.pending.succeeded.extend(is_success.then_some(self.choice));
                self.pending.waits_for_verdict = true;
            }
            Claim::MayFinishOnce => self.tracker.choices.may_finish_once = true,
            Claim::Pause(finish) => self.tracker.choices.get(self.choice)?.pause = Some(finish),
            Claim::PauseAfterCalls => {
                for choice in &mut self.tracker.choices.all {
                    if choice.unsettled.is_empty() && self.tracker.calls.are_whole(choice.number) {
                        choice.pause = Some(Finish::UNSTATED);
                    }
                }
            }
            Claim::Terminal => self.is_terminal = true,
            Claim::Error => (self.tracker.choices.has_failed, self.is_terminal) = (true, true),
        }
        Ok(())
    }

    /// For a string that could undo an edit of the text that is running now, or spell its tail.
    pub(super) fn empty_if_inside_an_edit(&mut self, node: NodeId) -> Result<()> {
        for &id in &self.tracker.choices.get(self.choice)?.unsettled {
            let source = Source::Point(id, self.response.channel(id).end());
            self.pending.quotes.push(Quote { node, source });
        }
        Ok(())
    }

    fn enter_call(&mut self, key: Key, node: NodeId, opens: bool, id: Option<Key>) -> Result<()> {
        self.call = self.tracker.calls.find(self.choice, key, id).map(|call| (key, call));
        if self.call.is_none() && opens {
            // Earlier claims have not found the call, and would in the next event.
            self.steps = None;
            self.note_text(ChannelKind::Tool)?;
            self.move_on()?;
            self.break_off_text()?;
            self.call = Some((key, self.tracker.calls.open(self.choice, key, id)?));
        }
        self.pending.calls.extend(self.call.map(|(_, call)| (call, node)));
        Ok(())
    }

    fn divide(&mut self, blocks: Option<[Json; 2]>) -> Result<()> {
        if blocks.map_or(Ok(true), |blocks| self.has_finding_at_edge(blocks))? {
            let choice = self.tracker.choices.get(self.choice)?;
            let is_text = |id: &&ChannelId| !self.response.channel(**id).is_tool_call();
            choice.divided = choice.channels.iter().filter(is_text).copied().collect();
        }
        Ok(())
    }

    /// Whether the last letter or digit of one block, or the first of the next, is redacted alone.
    fn has_finding_at_edge(&mut self, blocks: [Json; 2]) -> Result<bool> {
        let [before, after] = blocks.map(Json::text);
        let tail = &before[before.rfind(char::is_alphanumeric).unwrap_or(0)..];
        let head = after.split_inclusive(char::is_alphanumeric).next().unwrap_or_default();
        let mut alone = self.response.whole(ChannelKind::Text).again();
        Ok(alone.text(&before)?.is_some_and(|left| !left.ends_with(tail))
            || alone.text(&after)?.is_some_and(|left| !left.starts_with(head)))
    }

    /// A tool call or a message begins, so the choice's running texts have an edge.
    fn break_off_text(&mut self) -> Result<()> {
        for &channel in &self.tracker.choices.get(self.choice)?.channels {
            if !self.response.channel(channel).is_tool_call() {
                self.response.add_edge(channel, Edge::ToolCall)?;
            }
        }
        Ok(())
    }

    /// Settles the channels that the provider has moved on from, so that they do not stall the queue.
    fn leave_channels(&mut self) -> Result<()> {
        self.written.sort_unstable();
        for &(choice, kind) in &self.kinds {
            let is_left = |id: &mut ChannelId| {
                let channel = self.response.channel(*id);
                (channel.kind() != kind || channel.only_repeats())
                    && self.written.binary_search(id).is_err()
            };
            let left: Vec<ChannelId> =
                self.tracker.choices.get(choice)?.unsettled.extract_if(.., is_left).collect();
            left.into_iter().try_for_each(|channel| self.response.leave(channel))?;
        }
        Ok(())
    }
}
