//! A response's structure across its events: its choices, tool calls, channels and their parts.

use rustc_hash::FxHashMap;

use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, FinishKind, Response, Version};
use crate::wire::calls::{CallId, Calls};
use crate::wire::choices::Choices;
use crate::wire::claims::Key;
use crate::wire::clean::CleanTexts;
use crate::wire::format::{Format, Trait};
use crate::wire::parts::Parts;

/// A channel's choice, tool call and field.
pub(super) type Address = (u32, Option<CallId>, Key);

#[derive(Default)]
pub(crate) struct Tracker {
    pub choices: Choices,
    pub calls: Calls,
    pub parts: Parts,
    pub clean: CleanTexts,
    pub(super) channels: FxHashMap<Address, ChannelId>,
    pub verdict: Option<FinishKind>,
    /// An event had a token with which a client resumes after a failure.
    pub has_checkpoint: bool,
    /// The ending invites the client to ask for the rest.
    pub is_resumable: bool,
    /// The JSON of the id of the request that the response answers.
    pub request_id: Option<Box<str>>,
}

impl Tracker {
    /// At the end of a stream in which only choice 0 has finished, the others end as it did: if the
    /// provider is known to finish once, or if they have no tail that this would release.
    pub fn share_lone_finish(&mut self, response: &Response) {
        let Some(finish) = self.choices.lone_finish() else { return };
        let has_no_tail =
            |id: &ChannelId| !response.channel(*id).is_tool_call() && response.is_at_rest(*id);
        for choice in &mut self.choices.all {
            if self.choices.may_finish_once || choice.channels.iter().all(has_no_tail) {
                choice.finish = Some(finish);
            }
        }
    }

    /// Decides the response, and settles or drops all that is still pending. Only once.
    pub fn conclude(&mut self, format: &Format, response: &mut Response) -> Result<()> {
        if self.verdict.is_some() {
            return Ok(());
        }
        let kind = self.choices.worst_kind();
        if !(self.choices.has_failed && format.has(Trait::MessagesStandAlone)) {
            response.check_finish(kind)?;
        }
        require(!(self.has_checkpoint && self.choices.has_failed), Reason::UpstreamError)?;
        // The rest would be judged without this text, and joined to it without the tail.
        let will_be_joined = self.is_resumable && kind != FinishKind::Normal;
        let channels = || self.choices.all.iter().flat_map(|choice| &choice.channels);
        let is_at_rest =
            |id: &ChannelId| response.channel(*id).is_tool_call() || response.is_at_rest(*id);
        let may_be_joined = || !response.needs_earlier_text() && channels().all(is_at_rest);
        require(!will_be_joined || may_be_joined(), kind.reason())?;
        let is_normal = |choice| self.choices.kind_of(choice) == FinishKind::Normal;
        for choice in &self.choices.all {
            require(is_normal(choice.number) || !choice.has_text_after_success, kind.reason())?;
            for &channel in &choice.channels {
                if !is_normal(choice.number) || !response.channel(channel).is_tool_call() {
                    response.end_channel(channel, self.choices.kind_of(choice.number))?;
                }
            }
        }
        self.calls.conclude(response, format.has(Trait::CallsEndWithChoice), is_normal)?;
        let is_cut = |id: &ChannelId| {
            let channel = response.channel(*id);
            !channel.is_tool_call()
                && channel.edits(Version::Unrestored).touch(channel.end()..usize::MAX)
        };
        let loses_text = || channels().any(is_cut) || self.calls.any_dropped();
        require(!will_be_joined || !loses_text(), kind.reason())?;
        response.offer_end();
        self.verdict = Some(kind);
        Ok(())
    }
}
