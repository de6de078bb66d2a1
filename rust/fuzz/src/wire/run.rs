//! One stream through one session, with the checks that hold after every chunk.

use std::sync::Arc;

use holdback_core::{Delivery, Format, Limits, Options, Policy, Reason, Session, Truncation, Unit};

use super::client::Received;
use super::sse;
use crate::dice::{Dice, ranges};
use crate::json::Json;

/// In the error event, and in no input that the targets run.
pub const ATTEMPT_ID: &str = "attempt-3f9c1e7b52d84a60";

#[derive(Clone, Copy)]
pub struct Setup {
    pub format: &'static Format,
    pub unit: Unit,
    pub expects_body: bool,
    pub release_truncated: Truncation,
    pub lenient_endings: bool,
    pub allow_non_text: bool,
    pub split_events: bool,
    pub limits: Limits,
    pub gives_text: bool,
    pub is_gated: bool,
    pub takes_short_cuts: bool,
    /// The chunk before which the session is revoked.
    pub revoked_at: Option<usize>,
}

#[derive(PartialEq)]
pub struct Run {
    pub output: Vec<u8>,
    /// After each chunk: the length of the output, the held bytes and the reason.
    pub steps: Vec<(usize, usize, Option<Reason>)>,
    pub reason: Reason,
}

impl Setup {
    pub fn new(dice: &mut Dice) -> Self {
        use Truncation::*;
        use Unit::*;
        // The digit 0 is the first format, so that seeds keep theirs when one is added.
        let formats = Vec::from_iter(Format::all());
        let format = formats[dice.below(256).abs_diff(b'0'.into()) % formats.len()];
        let unit = dice.pick(&[Prefix, Sentence, Answer, Record, Immediate, Prefix]);
        let (expects_body, endings) = (dice.one_in(8), dice.below(8));
        Self {
            format,
            unit,
            // No client of the AI SDK's stream asks for one.
            expects_body: expects_body && format.name != "ai-sdk",
            release_truncated: [Withhold, Settled, All, Settled][endings % 4],
            lenient_endings: endings >= 4,
            allow_non_text: dice.one_in(8),
            split_events: false,
            limits: Limits::default(),
            gives_text: false,
            is_gated: false,
            takes_short_cuts: true,
            revoked_at: None,
        }
    }

    pub fn session(&self, policy: &Arc<Policy>) -> Session {
        let mut options = Options::new(Arc::clone(policy), self.unit).unwrap();
        options.release_truncated = self.release_truncated;
        options.lenient_endings = self.lenient_endings;
        options.allow_non_text = self.allow_non_text;
        options.split_events = self.split_events;
        options.limits = self.limits;
        options.set_max_sentence_chars(24).unwrap();
        let delivery = match self.gives_text {
            true => Delivery::WireToText(self.format),
            false => Delivery::Wire { format: self.format, body: self.expects_body },
        };
        let mut session = Session::new(options.into(), delivery, self.is_gated, Some(ATTEMPT_ID));
        if !self.takes_short_cuts {
            session.disable_short_cuts();
        }
        session
    }

    pub fn run(&self, policy: &Arc<Policy>, stream: &[u8], cuts: &[usize]) -> Run {
        let mut session = self.session(policy);
        let (mut output, mut steps, mut has_failed) = (Vec::new(), Vec::new(), false);
        for (number, chunk) in ranges(cuts).map(Some).chain([None]).enumerate() {
            let (sent, reason_before) = (output.len(), session.reason());
            if self.revoked_at == Some(number) {
                session.revoke(Reason::Cancelled, false);
            }
            match chunk {
                Some(chunk) => session.push_bytes(&stream[chunk]),
                None => session.finish(None),
            }
            while let Some(unit) = session.next_pending() {
                session.commit(unit.number, &[]).unwrap();
            }
            session.take_bytes(|bytes| output.extend(bytes));
            session.take_text(|text| output.extend(text.bytes()));
            let (released, reason) = (&output[sent..], session.reason());
            assert!(
                !has_failed || released.is_empty() && reason == reason_before,
                "something followed a failure"
            );
            assert!(
                self.unit != Unit::Answer
                    || reason.is_some()
                    || released.is_empty()
                    || self.has_only_notifications(&output),
                "part of an answer left before its verdict"
            );
            assert!(
                self.gives_text || session.held_bytes() <= self.limits.max_held_bytes,
                "more is held than the limit"
            );
            has_failed |= reason.is_some_and(|reason| !may_be_providers_ending(reason))
                || reason.is_some() && has_error_event(released);
            steps.push((output.len(), session.held_bytes(), reason));
        }
        // An MCP client connects again after the last event id, which an error would prevent.
        let may_reconnect = || {
            self.format.name == "mcp"
                && session.reason() == Some(Reason::Incomplete)
                && sse::parse(&String::from_utf8_lossy(stream))
                    .1
                    .iter()
                    .any(|it| it == "id" || it.starts_with("id:"))
        };
        assert!(
            self.gives_text || has_failed == has_error_event(&output) || may_reconnect(),
            "a failure has no error event"
        );
        Run { output, steps, reason: session.reason().expect("the input ended without a reason") }
    }

    /// An MCP server's notifications and requests are no part of its answer.
    fn has_only_notifications(&self, output: &[u8]) -> bool {
        let is_response =
            |message: &Json| ["result", "error"].iter().any(|key| *message.at(key) != Json::Null);
        self.format.name == "mcp"
            && Received::parse("mcp", self.expects_body, output)
                .is_some_and(|it| !it.events.iter().any(|(_, message)| is_response(message)))
    }
}

fn may_be_providers_ending(reason: Reason) -> bool {
    matches!(reason, Reason::Released | Reason::Truncated | Reason::Refused | Reason::UpstreamError)
}

pub fn has_error_event(output: &[u8]) -> bool {
    String::from_utf8_lossy(output).contains(ATTEMPT_ID)
}
