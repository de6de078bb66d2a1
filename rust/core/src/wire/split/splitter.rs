//! One response's splitting, from event to event.

use std::borrow::Cow;

use super::front::Front;
use super::numbering::{events, shifted, with_json};
use crate::json::Json;
use crate::reason::Result;
use crate::release::{Response, Version};
use crate::wire::format::{Format, Trait};
use crate::wire::framing::Framing;
use crate::wire::outbox::Outbox;
use crate::wire::pending::{PendingEvent, Rest};

#[derive(Default)]
pub(crate) struct Splitter {
    /// Whether a client may ask for the stream again from any event. The first event tells.
    is_resumable: Option<bool>,
    /// Present once the first waiting event has been read, and empty if that stays whole.
    front: Option<Option<Front>>,
    /// How many starts have left.
    starts: u64,
}

impl Splitter {
    /// Sends what is approved of the first waiting event, and has not left.
    pub fn send_start(
        &mut self,
        frame: &[u8],
        event: &PendingEvent,
        response: &Response,
        to: &mut Outbox,
    ) -> Result<()> {
        if self.front.is_none() {
            self.front = Some(self.read(frame, event, response, (to.format, to.framing)));
        }
        let Some(Some(front)) = &self.front else { return Ok(()) };
        let Some(end) = front.next_end(to.format, response) else { return Ok(()) };
        let start = |version| {
            let start = front.start(frame, end, (version, response))?;
            Ok(self.renumbered(start.into(), to))
        };
        let outgoing = start(Version::Outgoing)?;
        let unrestored = to.unrestored.is_some().then(|| start(Version::Unrestored)).transpose()?;
        to.send_restored(&outgoing, unrestored.as_ref().unwrap_or(&outgoing));
        to.text_sent = true;
        self.starts += 1;
        self.front.iter_mut().flatten().for_each(|front| front.advance(end));
        Ok(())
    }

    fn read(
        &mut self,
        frame: &[u8],
        event: &PendingEvent,
        response: &Response,
        (format, framing): (&Format, Framing),
    ) -> Option<Front> {
        let is_first = self.is_resumable.is_none();
        let is_wanted = |root: Json| !self.may_be_resumed(format, root);
        let front = Front::read(frame, (format, framing), event, response, is_wanted)?;
        let is_lacking = is_first && front.stencil.omits && format.has(Trait::FirstEventIsKept);
        (!is_lacking).then_some(front)
    }

    fn may_be_resumed(&mut self, format: &Format, event: Json) -> bool {
        if !(format.splitting.may_open)(event) {
            return self.is_resumable.unwrap_or(false);
        }
        let numbering = format.splitting.numbering.as_ref();
        *self.is_resumable.get_or_insert_with(|| numbering.is_some_and(|it| (it.resumes)(event)))
    }

    fn renumbered<'a>(&self, frames: Cow<'a, [u8]>, to: &Outbox) -> Cow<'a, [u8]> {
        match to.format.splitting.numbering.as_ref().filter(|_| self.starts > 0) {
            Some(numbering) => shifted(&frames, to.framing, numbering.key, self.starts).into(),
            None => frames,
        }
    }

    /// The first waiting event leaves. Returns its frame, and its changes if a start has left.
    pub fn finish_event<'a>(
        &mut self,
        frame: &'a [u8],
        response: &Response,
        to: &Outbox,
    ) -> (Cow<'a, [u8]>, Option<Box<Rest>>) {
        if self.is_resumable.is_none() {
            let mut read = |event: &[u8]| {
                with_json(event, to.framing, |it| Some(self.may_be_resumed(to.format, it.root())))
            };
            match to.framing {
                Framing::Sse => events(frame, to.framing).find_map(|event| read(&event)),
                _ => read(frame),
            };
        }
        let front = self.front.take().flatten().filter(Front::has_begun);
        let rest = front.map(|front| {
            let unrestored = to.unrestored.is_some().then_some(Version::Unrestored);
            Box::new(Rest {
                outgoing: front.rest((Version::Outgoing, response)),
                unrestored: unrestored.map(|it| front.rest((it, response))).unwrap_or_default(),
            })
        });
        // If it was to open the array, its start has done so.
        let frame = match frame.iter().position(|byte| *byte == b'{') {
            Some(at) if rest.is_some() && to.framing == Framing::Array => {
                [b",", &frame[at..]].concat().into()
            }
            _ => frame.into(),
        };
        (self.renumbered(frame, to), rest)
    }
}
