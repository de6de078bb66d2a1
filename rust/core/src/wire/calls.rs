//! Tool calls: each is held until its own end, and dropped whole if that never comes.

use rustc_hash::FxHashMap;

use super::claims::Key;
use crate::json::ValueEnd;
use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, Purpose, Response};
use crate::rule::ChannelKind;

pub(super) type CallId = usize;

const MAX_CALLS: usize = 2048;
const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Open,
    /// It has ended, but may have been cut short. More text, or the verdict, will tell.
    Doubtful,
    Closed,
    Dropped,
}

/// How far a call's arguments have come.
#[derive(Default)]
enum Arguments {
    #[default]
    Empty,
    Unfinished(ValueEnd),
    /// One object, and nothing after it.
    Whole,
    Irregular,
}

#[derive(Default)]
pub(super) struct Call {
    pub choice: u32,
    pub channels: Vec<ChannelId>,
    /// It repeats another call, under another position.
    pub is_echo: bool,
    stage: Stage,
    /// The provider's id for it.
    id: Option<Key>,
    arguments: Arguments,
    name: String,
    name_is_joined: bool,
    /// It has had another name since it ended.
    is_renamed: bool,
}

#[derive(Default)]
pub(super) struct Calls {
    pub all: Vec<Call>,
    ids: FxHashMap<(u32, Key), CallId>,
    doubtful: Vec<CallId>,
}

impl Calls {
    /// The call under `key`. Some servers give every call one index: there another `id` starts
    /// another call, unless it interrupts the arguments, which a client would go on joining.
    pub fn find(&self, choice: u32, key: Key, id: Option<Key>) -> Option<CallId> {
        self.ids.get(&(choice, key)).copied().filter(|found| {
            let call = &self.all[*found];
            id.zip(call.id).is_none_or(|(new, old)| new == old)
                || !matches!(call.arguments, Arguments::Empty | Arguments::Whole)
        })
    }

    pub fn open(&mut self, choice: u32, key: Key, id: Option<Key>) -> Result<CallId> {
        require(self.all.len() < MAX_CALLS, Reason::TooLarge)?;
        self.ids.insert((choice, key), self.all.len());
        self.all.push(Call { choice, id, ..Call::default() });
        Ok(self.all.len() - 1)
    }

    pub fn free_key(&mut self, choice: u32, key: Key) {
        self.ids.remove(&(choice, key));
    }

    /// Adds a piece of the name. Providers also repeat all of it.
    pub fn name(&mut self, id: CallId, piece: &str) -> Result<()> {
        let call = &mut self.all[id];
        call.is_renamed |= call.name != piece && call.stage != Stage::Open;
        if call.name != piece && call.stage == Stage::Open {
            require(call.name.len() + piece.len() <= MAX_NAME_BYTES, Reason::TooLarge)?;
            call.name_is_joined = !call.name.is_empty();
            call.name += piece;
        }
        Ok(())
    }

    /// With `may_be_cut`, the end comes even if the model was stopped before any arguments.
    pub fn end(&mut self, id: CallId, may_be_cut: bool, response: &mut Response) -> Result<()> {
        let call = &mut self.all[id];
        if call.stage != Stage::Open {
            return Ok(());
        }
        let is_doubtful = may_be_cut && matches!(call.arguments, Arguments::Empty)
            || call.channels.iter().any(|channel| response.channel(*channel).may_be_unfinished());
        if !is_doubtful {
            return call.close(response);
        }
        call.stage = Stage::Doubtful;
        self.doubtful.push(id);
        Ok(())
    }

    /// Closes the calls of `choice` that have ended in doubt.
    pub fn trust(&mut self, choice: u32, response: &mut Response) -> Result<()> {
        let trusted: Vec<_> =
            self.doubtful.extract_if(.., |id| self.all[*id].choice == choice).collect();
        trusted.into_iter().try_for_each(|id| self.all[id].close(response))
    }

    /// Decides every call that is still waiting. `is_normal` says how each choice finished.
    pub fn conclude(
        &mut self,
        response: &mut Response,
        end_with_choice: bool,
        is_normal: impl Fn(u32) -> bool,
    ) -> Result<()> {
        let waits = |call: &&mut Call| matches!(call.stage, Stage::Open | Stage::Doubtful);
        for call in self.all.iter_mut().filter(waits) {
            if is_normal(call.choice) {
                require(end_with_choice || call.stage == Stage::Doubtful, Reason::Incomplete)?;
                call.close(response)?;
            } else {
                call.stage = Stage::Dropped;
            }
        }
        Ok(())
    }

    /// Whether `choice` has calls, and the arguments of each are one whole object.
    pub fn are_whole(&self, choice: u32) -> bool {
        let mut calls = self.all.iter().filter(|call| call.choice == choice).peekable();
        calls.peek().is_some() && calls.all(|call| matches!(call.arguments, Arguments::Whole))
    }

    pub fn any_dropped(&self) -> bool {
        self.all.iter().any(|call| call.stage == Stage::Dropped)
    }

    pub fn is_closed(&self, id: CallId) -> bool {
        self.all[id].stage == Stage::Closed
    }

    pub fn is_dropped(&self, id: CallId) -> bool {
        self.all[id].stage == Stage::Dropped
    }

    pub fn is_decided(&self, id: CallId, response: &Response) -> bool {
        let is_approved =
            || self.all[id].channels.iter().all(|channel| response.channel(*channel).is_done());
        self.is_dropped(id) || self.is_closed(id) && is_approved()
    }
}

impl Call {
    /// Empty if there is no telling which tool a client will run.
    pub fn name(&self) -> &str {
        if self.is_renamed { "" } else { &self.name }
    }

    pub fn follow_arguments(&mut self, piece: &str) {
        let is_blank = piece.trim_ascii().is_empty();
        match &mut self.arguments {
            Arguments::Unfinished(end) => match end.find(piece.as_bytes()) {
                Some(length) if piece[length..].trim_ascii().is_empty() => {
                    self.arguments = Arguments::Whole
                }
                Some(_) => self.arguments = Arguments::Irregular,
                None => {}
            },
            _ if is_blank => {}
            Arguments::Empty if piece.trim_ascii_start().starts_with('{') => {
                self.arguments = Arguments::Unfinished(ValueEnd::default());
                self.follow_arguments(piece.trim_ascii_start());
            }
            _ => self.arguments = Arguments::Irregular,
        }
    }

    /// The name as an approver may see it. One that came in pieces cannot be redacted.
    pub fn redacted_name(&self, response: &mut Response) -> Result<String> {
        let redacted = response.whole(ChannelKind::Tool).again().text(self.name())?;
        require(redacted.is_none() || !self.name_is_joined, Reason::Blocked)?;
        Ok(redacted.unwrap_or_else(|| self.name().into()))
    }

    fn close(&mut self, response: &mut Response) -> Result<()> {
        self.stage = Stage::Closed;
        let name = self.redacted_name(response)?;
        // A call without arguments is still a unit to approve and deliver.
        if self.channels.is_empty() && !self.is_echo && !self.name.is_empty() {
            let empty = response.open(ChannelKind::Tool, Purpose::Arguments, self.choice == 0)?;
            self.channels.push(empty);
        }
        for &channel in &self.channels {
            response.close(channel, &name)?;
        }
        Ok(())
    }
}
