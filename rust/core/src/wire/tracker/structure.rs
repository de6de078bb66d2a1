//! A response's structure across its events: its choices, tool calls, channels and their parts.

use rustc_hash::FxHashMap;

use crate::reason::Result;
use crate::release::{ChannelId, FinishKind, Response};
use crate::wire::calls::{CallId, Calls};
use crate::wire::choices::Choices;
use crate::wire::claims::Key;
use crate::wire::format::{Format, Trait};
use crate::wire::parts::Parts;

/// A channel's choice, tool call and field.
pub(super) type Address = (u32, Option<CallId>, Key);

#[derive(Default)]
pub(crate) struct Tracker {
    pub choices: Choices,
    pub calls: Calls,
    pub parts: Parts,
    pub(super) channels: FxHashMap<Address, ChannelId>,
    pub verdict: Option<FinishKind>,
}

impl Tracker {
    /// Decides the response, and settles or drops all that is still pending. Only once.
    pub fn conclude(&mut self, format: &Format, response: &mut Response) -> Result<()> {
        if self.verdict.is_some() {
            return Ok(());
        }
        let kind = self.choices.worst_kind();
        response.check_finish(kind)?;
        let is_normal = |choice| self.choices.kind_of(choice) == FinishKind::Normal;
        for choice in &self.choices.all {
            for &channel in &choice.channels {
                if !is_normal(choice.number) || !response.channel(channel).is_tool_call() {
                    response.end_channel(channel, self.choices.kind_of(choice.number))?;
                }
            }
        }
        self.calls.conclude(response, format.has(Trait::CallsEndWithChoice), is_normal)?;
        response.offer_end();
        self.verdict = Some(kind);
        Ok(())
    }
}
