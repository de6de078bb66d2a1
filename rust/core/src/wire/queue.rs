//! Events waiting, in their order, for their text to be approved.

use std::collections::VecDeque;

use super::framing::{Framing, Payload};
use super::outbox::Outbox;
use super::plan::{Fate, Piece, Plan};
use super::tracker::Tracker;
use crate::growth::reservation;
use crate::json::Document;
use crate::reason::{Reason, Result};
use crate::release::{Outcome, Response};

/// The common events need no allocation.
pub(super) enum Wait {
    Nothing,
    Piece(Piece),
    Plan(Box<Plan>),
}

impl From<Plan> for Wait {
    fn from(mut plan: Plan) -> Self {
        match plan.is_plain() && plan.pieces.len() <= 1 {
            true => plan.pieces.pop().map_or(Self::Nothing, Self::Piece),
            false => Self::Plan(Box::new(plan)),
        }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    bytes: Vec<u8>,
    /// Where the first waiting event starts in `bytes`.
    head: usize,
    events: VecDeque<(usize, Wait)>,
}

impl Queue {
    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.bytes.len() - self.head
    }

    #[inline]
    pub fn push(&mut self, frame: &[u8], wait: Wait) {
        self.bytes.reserve_exact(reservation(self.bytes.len(), self.bytes.capacity(), frame.len()));
        self.bytes.extend_from_slice(frame);
        match (self.events.back_mut(), &wait) {
            // A flood of comments must not cost an entry each.
            (Some((length, Wait::Nothing)), Wait::Nothing) => *length += frame.len(),
            _ => self.events.push_back((frame.len(), wait)),
        }
    }

    /// Gives a line feed that came apart from its carriage return back to its event, if it is here.
    pub fn extend_last(&mut self, rest: &[u8]) -> bool {
        self.events
            .back_mut()
            .map(|(length, _)| *length += rest.len())
            .inspect(|()| self.bytes.extend(rest))
            .is_some()
    }

    /// Sends the events at the front that are ready; with `is_final`, that is all of them.
    #[inline]
    pub fn drain(
        &mut self,
        framing: Framing,
        response: &Response,
        tracker: &Tracker,
        is_final: bool,
        outbox: &mut Outbox,
    ) -> Result<()> {
        let is_ready = |(_, wait): &mut (usize, Wait)| match wait {
            Wait::Nothing => true,
            Wait::Piece(piece) => piece.is_ready(response),
            Wait::Plan(plan) => is_final || plan.is_ready(response, &tracker.calls),
        };
        while let Some((length, wait)) = self.events.pop_front_if(is_ready) {
            let frame = &self.bytes[self.head..self.head + length];
            self.head += length;
            match wait {
                Wait::Nothing => outbox.send(framing, frame),
                Wait::Piece(piece) if !piece.is_edited(response) => {
                    outbox.send(framing, frame);
                    outbox.text_sent = true;
                }
                Wait::Piece(piece) => {
                    send_planned(framing, frame, &Plan::of_piece(piece), response, tracker, outbox)?
                }
                Wait::Plan(plan) => send_planned(framing, frame, &plan, response, tracker, outbox)?,
            }
        }
        self.compact();
        Ok(())
    }

    #[inline]
    fn compact(&mut self) {
        const KEPT_CAPACITY: usize = 4096;
        if self.head > 0 && self.head >= self.held_bytes() {
            self.bytes.drain(..std::mem::take(&mut self.head));
            if self.bytes.capacity() > KEPT_CAPACITY.max(4 * self.bytes.len()) {
                self.bytes.shrink_to(KEPT_CAPACITY);
                self.events.shrink_to(16);
            }
        }
    }
}

fn send_planned(
    framing: Framing,
    frame: &[u8],
    plan: &Plan,
    response: &Response,
    tracker: &Tracker,
    outbox: &mut Outbox,
) -> Result<()> {
    if plan.succeeded.iter().any(|choice| tracker.choices.outcome_of(*choice) != Outcome::Normal) {
        return Ok(());
    }
    match plan.fate(response, &tracker.calls) {
        Fate::Dropped => return Ok(()),
        Fate::Unchanged => outbox.send(framing, frame),
        Fate::Rewritten => {
            let Payload::Json(payload) = framing.open(frame, true)?.payload else {
                return Err(Reason::InvalidEvent);
            };
            let rewritten = plan.rewrite(&Document::parse(&payload)?, response, &tracker.calls);
            let mut resealed = Vec::new();
            framing.reseal(frame, &rewritten, &mut resealed);
            outbox.send(framing, &resealed);
        }
    }
    outbox.text_sent |= !plan.pieces.is_empty();
    Ok(())
}
