//! A response's structure across its events: its choices, tool calls, channels and their parts.

mod echoes;
mod event;
mod logprobs;

pub(super) use event::Event;
use rustc_hash::FxHashMap;

use super::calls::{CallId, Calls};
use super::choices::Choices;
use super::formats::{Format, Trait};
use super::parts::Parts;
use super::reading::Key;
use crate::reason::Result;
use crate::release::{ChannelId, Outcome, Response};

/// A channel's choice, tool call and field.
type Address = (u32, Option<CallId>, Key);

#[derive(Default)]
pub(super) struct Tracker {
    pub choices: Choices,
    pub calls: Calls,
    pub parts: Parts,
    channels: FxHashMap<Address, ChannelId>,
    pub verdict: Option<Outcome>,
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
