//! Tool calls: each is held until its own end, and dropped whole if that never comes.

use rustc_hash::FxHashMap;

use super::reading::Key;
use crate::policy::ChannelKind;
use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, Counting, Purpose, Response};

pub(super) type CallId = usize;

const MAX_CALLS: usize = 2048;
const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// It has ended, but its arguments are not JSON. Only the verdict tells if they were cut short.
    Doubtful,
    Closed,
    Dropped,
}

pub(super) struct Call {
    pub choice: u32,
    pub channels: Vec<ChannelId>,
    /// It repeats another call, under another position.
    pub is_echo: bool,
    state: State,
    name: String,
    name_is_joined: bool,
}

#[derive(Default)]
pub(super) struct Calls {
    pub all: Vec<Call>,
    ids: FxHashMap<(u32, Key), CallId>,
}

impl Calls {
    pub fn find(&mut self, choice: u32, key: Key, opens: bool) -> Result<Option<CallId>> {
        if opens && !self.ids.contains_key(&(choice, key)) {
            require(self.all.len() < MAX_CALLS, Reason::TooLarge)?;
            self.ids.insert((choice, key), self.all.len());
            let (channels, name) = Default::default();
            self.all.push(Call {
                choice,
                channels,
                is_echo: false,
                state: State::Open,
                name,
                name_is_joined: false,
            });
        }
        Ok(self.ids.get(&(choice, key)).copied())
    }

    pub fn free_key(&mut self, choice: u32, key: Key) {
        self.ids.remove(&(choice, key));
    }

    /// Adds a piece of the name. Providers also repeat all of it.
    pub fn name(&mut self, id: CallId, piece: &str) -> Result<()> {
        let call = &mut self.all[id];
        if call.name != piece && call.state == State::Open {
            require(call.name.len() + piece.len() <= MAX_NAME_BYTES, Reason::TooLarge)?;
            call.name_is_joined = !call.name.is_empty();
            call.name += piece;
        }
        Ok(())
    }

    pub fn end(&mut self, id: CallId, response: &mut Response) -> Result<()> {
        let call = &mut self.all[id];
        if call.state != State::Open {
            return Ok(());
        }
        call.state = State::Doubtful;
        let is_doubtful =
            call.channels.iter().any(|channel| response.channels[*channel].may_be_unfinished());
        if is_doubtful { Ok(()) } else { call.close(response) }
    }

    /// Decides every call that is still waiting. `is_normal` says how each choice finished.
    pub fn conclude(
        &mut self,
        response: &mut Response,
        end_with_choice: bool,
        is_normal: impl Fn(u32) -> bool,
    ) -> Result<()> {
        for call in
            self.all.iter_mut().filter(|call| matches!(call.state, State::Open | State::Doubtful))
        {
            if is_normal(call.choice) {
                require(end_with_choice || call.state == State::Doubtful, Reason::Incomplete)?;
                call.close(response)?;
            } else {
                call.state = State::Dropped;
            }
        }
        Ok(())
    }

    pub fn is_closed(&self, id: CallId) -> bool {
        self.all[id].state == State::Closed
    }

    pub fn is_dropped(&self, id: CallId) -> bool {
        self.all[id].state == State::Dropped
    }

    pub fn is_decided(&self, id: CallId, response: &Response) -> bool {
        let is_approved =
            || self.all[id].channels.iter().all(|channel| response.channels[*channel].is_done());
        self.is_dropped(id) || self.is_closed(id) && is_approved()
    }
}

impl Call {
    fn close(&mut self, response: &mut Response) -> Result<()> {
        self.state = State::Closed;
        let redacted_name = response.inspect(&self.name, ChannelKind::Tool, Counting::Repeated)?;
        require(redacted_name.is_none() || !self.name_is_joined, Reason::Blocked)?;
        // A call without arguments is still a unit to approve and deliver.
        if self.channels.is_empty() && !self.is_echo && !self.name.is_empty() {
            self.channels.push(response.open(
                ChannelKind::Tool,
                Purpose::Arguments,
                self.choice == 0,
            )?);
        }
        for &channel in &self.channels {
            response.channels[channel]
                .name
                .clone_from(redacted_name.as_ref().unwrap_or(&self.name));
            response.close(channel)?;
        }
        Ok(())
    }
}
