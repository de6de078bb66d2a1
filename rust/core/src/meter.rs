//! One session's account, and its turns on an event loop.

use std::collections::BTreeMap;

use crate::budget::{Account, Quota};
use crate::census::Census;
use crate::reason::{Reason, Result, require};
use crate::release::{CommitError, Pending, Redaction, UnitKind};
use crate::rule::{Action, ChannelKind};
use crate::session::Session;

/// The work, in bytes of input, that a response does before other tasks get a turn.
const TURN: isize = 64 * 1024;
/// What a chunk costs besides its length, and what a unit costs.
const CHUNK_COST: isize = 64;
const UNIT_COST: isize = 256;
/// Held text has been inspected, so finishing copies this much of it in a turn.
const HELD_IN_A_TURN: usize = 256 * 1024;

/// What follows the output of a push, a finish or a commit.
pub struct Step {
    /// The unit to review next, and whether it is known to be the last with text.
    pub unit: Option<(Pending, bool)>,
    /// The session's reason, or else one for which its gate must revoke it.
    pub ending: Option<Reason>,
}

/// How often one rule has matched in one kind of channel.
pub struct Count<'a> {
    pub rule: &'a str,
    pub action: Action,
    pub channel: ChannelKind,
    pub findings: u64,
}

/// Charges one session to an account, and paces it.
pub struct Meter {
    pub account: Account,
    /// Text that scanners keep.
    pub retained: usize,
    /// Copies for replay or evidence. `None` once they have not fitted and must be dropped.
    pub copies: Option<usize>,
    /// It reads the same input, and puts off the session's ending by a block until it has read all.
    pub census: Option<Box<Census>>,
    pub is_input_over: bool,
    /// A rule runs outside the core, for a time that no count of bytes predicts.
    is_slow: bool,
    credit: isize,
    in_review: Option<u64>,
    next_unit: Option<Box<Pending>>,
}

impl Meter {
    pub fn new(account: Account, is_slow: bool) -> Self {
        Self {
            account,
            retained: 0,
            copies: Some(0),
            census: None,
            is_input_over: false,
            is_slow,
            credit: TURN,
            in_review: None,
            next_unit: None,
        }
    }

    /// The census, if its counts may yet be wanted.
    fn open_census(&mut self, session: &Session) -> Option<&mut Census> {
        if session.reason().is_some_and(|reason| reason != Reason::Blocked) {
            self.census = None;
        }
        self.census.as_deref_mut()
    }

    /// Gives the census a chunk that the session has had. Text comes as WTF-8.
    pub fn count(&mut self, session: &Session, chunk: &[u8]) {
        self.open_census(session).into_iter().for_each(|census| census.push(chunk));
    }

    /// Likewise, the end of the input.
    pub fn finish_counting(&mut self, session: &Session, finish_reason: Option<&str>) {
        self.open_census(session).into_iter().for_each(|census| census.finish(finish_reason));
    }

    /// Whether the session is blocked, and the census wants the rest of the input.
    #[inline]
    pub fn is_counting(&self, session: &Session) -> bool {
        self.census.as_ref().is_some_and(|census| census.is_open())
            && session.reason() == Some(Reason::Blocked)
            && !self.is_input_over
    }

    /// The session's findings, and after a block those of the census.
    pub fn counts<'a>(&self, session: &'a Session) -> Vec<Count<'a>> {
        let census = self.census.as_deref().filter(|_| session.reason() == Some(Reason::Blocked));
        let mut most = BTreeMap::new();
        for counted in [session].into_iter().chain(census.map(Census::session)) {
            for (rule, counts) in counted.response.inspector.tally.counts() {
                for (kind, count) in counts.into_iter().enumerate().filter(|(_, count)| *count > 0)
                {
                    let findings = most.entry((rule, kind)).or_default();
                    *findings = count.max(*findings);
                }
            }
        }
        let named = |((rule, kind), findings): ((usize, usize), u64)| {
            let rule = session.response.options.policy.rule(rule);
            Count { rule: &rule.id, action: rule.action, channel: ChannelKind::ALL[kind], findings }
        };
        most.into_iter().map(named).collect()
    }

    /// What the session and the census hold.
    #[inline]
    pub fn held_bytes(&self, session: &Session) -> usize {
        session.held_bytes() + self.census.as_ref().map_or(0, |it| it.session().held_bytes())
    }

    /// Pays for a chunk, unless the turn is over or the chunk is work for a thread.
    #[inline]
    pub fn spend_on_chunk(&mut self, session: &Session, bytes: usize) -> bool {
        // Any chunk can complete an answer, which costs a little for each byte that is held.
        let cost = bytes.cast_signed() + CHUNK_COST;
        let is_light = cost + (self.held_bytes(session) / 64).cast_signed() <= TURN
            && (session.takes_text() || !self.is_slow);
        let can_pay = is_light && self.credit > 0;
        self.credit -= if can_pay { cost } else { 0 };
        can_pay
    }

    /// Pays for a unit. False if the turn is over.
    pub fn spend_on_unit(&mut self) -> bool {
        self.credit -= UNIT_COST;
        self.credit > 0
    }

    pub fn start_turn(&mut self) {
        self.credit = TURN;
    }

    /// Whether finishing is work for a thread.
    pub fn is_heavy(&self, session: &Session) -> bool {
        self.is_slow || self.held_bytes(session) > HELD_IN_A_TURN
    }

    /// Whether no more text is to come.
    pub fn is_finished(&self, session: &Session) -> bool {
        self.is_input_over || session.finish_reason().is_some()
    }

    /// Charges a chunk that waits for a thread, unless the session will refuse it unread.
    pub fn reserve(&mut self, session: &Session, bytes: usize) -> Result<()> {
        let limit = session.response.options.limits.max_total_bytes;
        let is_read = session.reason().is_none() && bytes <= limit;
        if is_read { self.charge(session, bytes) } else { Ok(()) }
    }

    #[inline]
    fn charge(&mut self, session: &Session, in_flight: usize) -> Result<()> {
        let Quota { max_held_bytes, max_buffered_bytes, .. } = self.account.quota;
        // A response's own limit counts what the provider sent. The budget counts all memory.
        let held = session.held_bytes() + self.retained;
        let needed = held + in_flight + session.overhead();
        if self.copies.is_some_and(|copies| copies > 0 && held + copies > max_held_bytes) {
            self.copies = None;
        }
        require(held <= max_held_bytes, Reason::TooLarge)?;
        let has_extras = self.copies.is_some_and(|copies| copies > 0) || self.census.is_some();
        if has_extras && self.hold_with_extras(needed) {
            return Ok(());
        }
        self.account.hold(needed, max_buffered_bytes)
    }

    /// Holds the copies and the census beside what is `needed`, and gives up whichever does not fit.
    /// False if neither does, and nothing is held yet.
    fn hold_with_extras(&mut self, needed: usize) -> bool {
        // One response cannot drop another's extras, so half the budget is kept free of them.
        let ceiling = self.account.quota.max_buffered_bytes.div_ceil(2);
        let census = self.census.as_deref().map(Census::session);
        let all =
            (self.copies.unwrap_or(0), census.map_or(0, |it| it.held_bytes() + it.overhead()));
        let kept = [all, (all.0, 0), (0, all.1)].into_iter().find(|(copies, counting)| {
            copies + counting > 0 && self.account.hold(needed + copies + counting, ceiling).is_ok()
        });
        let (copies, counting) = kept.unwrap_or_default();
        if copies < all.0 {
            self.copies = None;
        }
        self.census.iter_mut().filter(|_| counting < all.1).for_each(|census| census.stop());
        kept.is_some()
    }

    /// Approves the unit of the last step.
    pub fn commit(
        &mut self,
        session: &mut Session,
        spans: &[Redaction],
    ) -> Result<(), CommitError> {
        session.commit(self.in_review.take().ok_or(CommitError::OutOfOrder)?, spans)
    }

    /// Call it once the output has been taken, which until then counts as held.
    #[inline]
    pub fn step(&mut self, session: &mut Session) -> Step {
        let charged = self.charge(session, 0);
        if let Some(ending) = session.reason().or(charged.err()) {
            let is_counting = self.is_counting(session);
            if is_counting {
                self.account.return_slot(); // as a gate that enforces would have by now
            }
            return Step { unit: None, ending: (!is_counting).then_some(ending) };
        }
        debug_assert!(self.in_review.is_none(), "nothing is read while a unit is in review");
        let Some(unit) = self.next_unit.take().map(|unit| *unit).or_else(|| session.next_pending())
        else {
            return Step { unit: None, ending: self.is_input_over.then_some(Reason::Incomplete) };
        };
        (self.in_review, self.next_unit) =
            (Some(unit.number), session.next_pending().map(Box::new));
        let is_finished = self.is_finished(session);
        let is_last =
            self.next_unit.as_ref().map_or(is_finished, |next| next.kind == UnitKind::End);
        Step { unit: Some((unit, is_last)), ending: None }
    }
}
