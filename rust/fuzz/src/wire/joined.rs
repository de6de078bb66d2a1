//! What must hold for the texts that a client joins.

use std::collections::BTreeSet;

use holdback_core::{ChannelKind, Reason, Truncation, Unit};

use super::client::Received;
use super::exemptions::is_among;
use super::oracles::Case;
use super::readers::{Field, Joining, index};
use super::run::{Run, has_error_event};
use crate::json::{Json, utf16};
use crate::marker::OPEN_ENDED_RULE;

impl Case<'_> {
    /// Guarantees 1 and 2, on the texts that a client joins.
    pub fn check_joined_texts(&self, run: &Run, received: &Received) {
        let (format, unit) = (self.setup.format.name, self.setup.unit);
        let Some(sent) = self.sent.as_ref().filter(|_| unit != Unit::Record) else { return };
        let (originals, texts) = (sent.pieces(format, Joining::AllParts), received.texts(format));
        for (key, pieces) in originals.iter().filter(|(key, _)| key.0 != Field::Arguments) {
            let original = &pieces.concat();
            if format == "openai-responses" && (originals.len() > 1 || !only_echoes(sent, original))
            {
                continue;
            }
            if format == "openai-chat" && !deltas_come_first(sent, key) {
                continue;
            }
            if format == "gemini-interactions" && has_early_summary(sent) {
                continue;
            }
            let Ok(original) = String::from_utf16(original) else { continue };
            let redacted = self.policies.redacting.redact(&original, ChannelKind::Text).unwrap();
            let expected = utf16(&redacted.unwrap_or(original));
            let text = texts.get(key).map_or(&[][..], Vec::as_slice);
            // MCP's blocks may also be read joined, which finds more.
            let has_neighbour = format == "mcp" && originals.len() > 1;
            if text != expected && (has_neighbour || self.may_depend_on_edges(sent, pieces)) {
                continue;
            }
            if self.releases_all(run, sent) {
                assert!(text == expected, "the released {key:?} is not the redacted text");
            } else if unit != Unit::Immediate && originals.len() == 1 && has_one_channel(sent) {
                assert!(
                    expected.starts_with(text) || self.completes_before_failing(),
                    "the {key:?} that left is no prefix of it"
                );
                let may_go_on = ["MARK-", "MARK-4"].iter().any(|it| text.ends_with(&utf16(it)));
                assert!(
                    text != expected
                        || !may_go_on
                        || has_other_choice(sent)
                        || self.completes_before_failing(),
                    "the unfinished {key:?} left with the start of a value"
                );
            }
        }
    }

    /// Whether the ending is one with which every text leaves whole.
    fn releases_all(&self, run: &Run, sent: &Received) -> bool {
        let is_poll = || {
            let status = |event: &Json| event.at("status").text();
            sent.is_body
                && sent.events.iter().any(|(_, it)| is_among("in_progress queued", &status(it)))
        };
        let is_whole = match run.reason {
            Reason::Released => return true,
            Reason::Truncated => self.setup.release_truncated == Truncation::All && !is_poll(),
            Reason::UpstreamError => self.setup.format.name == "mcp",
            _ => false,
        };
        is_whole && !has_error_event(&run.output) && !self.has_text_after_its_ending(sent)
    }

    /// What follows a provider's own failure is not read.
    fn has_text_after_its_ending(&self, sent: &Received) -> bool {
        let (format, steps) = (self.setup.format.name, self.run_byte_by_byte().steps);
        let open = steps.iter().take_while(|(.., reason)| reason.is_none()).count();
        let read = &self.stream[..self.stream.len().min(open + 1)];
        Received::parse(format, self.setup.expects_body, read)
            .is_none_or(|read| read.texts(format) != sent.texts(format))
    }

    /// Whether the result may be another if a block starts at one of the pieces. JSON can start
    /// there, a number that has left cannot be quoted, and a value does not grow past a tool call.
    fn may_depend_on_edges(&self, sent: &Received, pieces: &[Vec<u16>]) -> bool {
        let is_interrupted = !has_one_channel(sent) || self.setup.format.name == "ag-ui";
        (1..pieces.len()).any(|edge| {
            let [before, after] =
                [&pieces[..edge], &pieces[edge..]].map(|it| String::from_utf16_lossy(&it.concat()));
            let ends_in_value = || {
                let found = self.policies.redacting.scan(&before, ChannelKind::Text).unwrap();
                found.iter().any(|it| it.rule == OPEN_ENDED_RULE && it.end == before.len())
            };
            after.trim_ascii_start().starts_with(['{', '['])
                || is_interrupted && (before.contains(['{', '[']) || ends_in_value())
        })
    }

    /// Text after the completion signal is no part of the text that was released.
    fn completes_before_failing(&self) -> bool {
        self.run_byte_by_byte().steps.iter().any(|(.., reason)| *reason == Some(Reason::Released))
    }

    fn run_byte_by_byte(&self) -> Run {
        self.setup.run(self.policy, self.stream, &Vec::from_iter(1..=self.stream.len()))
    }
}

/// In the Responses format, a part's text that no delta carried is new text of the same channel.
fn only_echoes(sent: &Received, text: &[u16]) -> bool {
    let (mut only_echoes, mut deltas_seen) = (true, 0);
    sent.walk(|path, value| match path.last().map(String::as_str) {
        Some("delta") => deltas_seen += value.units().len(),
        Some("text") if value.is_truthy() => {
            only_echoes &= value.units() == text && deltas_seen == text.len()
        }
        _ => {}
    });
    only_echoes && deltas_seen == text.len()
}

/// In the chat format, so is the text of a `message` that precedes its channel's first delta.
fn deltas_come_first(sent: &Received, key: &(Field, String)) -> bool {
    let has_message = |(_, event): &(String, Json)| {
        event.at("choices").items().iter().any(|choice| choice.at("message").is_truthy())
    };
    sent.events.iter().position(has_message).is_none_or(|first| {
        let so_far = Received { events: sent.events[..=first].into(), ..Received::default() };
        so_far.texts("openai-chat").contains_key(key)
    })
}

/// One choice may then end well, and leave whole, though the response does not.
fn has_other_choice(sent: &Received) -> bool {
    let lists = sent.payloads().flat_map(|event| [event.at("choices"), event.at("candidates")]);
    let choices = lists.flat_map(|list| list.items().iter().enumerate());
    BTreeSet::from_iter(choices.map(|(at, choice)| index(choice.at("index"), at))).len() > 1
}

/// Otherwise a channel may be left, and settled before its text is whole.
fn has_one_channel(sent: &Received) -> bool {
    let others = "eason hink hought ool all Code efusal ranscript item REASON THINK TOOL arguments";
    let mut has_other = false;
    sent.walk(|path, value| {
        let key = path.last().filter(|key| !key.ends_with("eason")).map_or("", String::as_str);
        let name = if key == "type" { &value.text() } else { key };
        has_other |= others.split(' ').any(|other| name.contains(other));
    });
    !has_other
}

/// In an interaction, so is the text of a summary that precedes the steps' own events.
pub fn has_early_summary(stream: &Received) -> bool {
    let is_step = |event: &Json| event.at("event_type").text().starts_with("step.");
    let mut events = stream.events.iter().map(|(_, event)| event);
    events.any(|event| event.at("interaction.steps").is_truthy()) && events.any(is_step)
}
