//! What must hold for any bytes that a provider sends.

use std::sync::Arc;

use holdback_core::{ChannelKind, Policy, Reason, Unit};

use super::approval;
use super::client::{Field, Received};
use super::run::{Run, Setup, has_error_event};
use crate::dice::Dice;
use crate::json::Json;
use crate::marker::{OPEN_ENDED_RULE, Policies};

/// The keys whose strings docs/formats.md exempts in some format.
const EXEMPT: &str = "id model system_fingerprint generationId responseId providerRequestId \
    providerResponseId signature thought_signature data obfuscation p created item_id call_id \
    container_id file_id previous_response_id response_id approval_request_id encrypted_content \
    sequence_number tool_use_id tool_id encrypted_index modelVersion createTime thoughtSignature \
    continuationToken remote_model created_at toolUseId redactedContent";
/// Nothing is exempt below these.
const UNTRUSTED: [&str; 4] = ["error", "parameters", "input_schema", "x_unknown"];
/// Parts of the keys whose values are dropped once anything was edited.
const SUMMARIES: [&str; 9] = [
    "logprobs",
    "token_id",
    "debug",
    "matched_stop",
    "context",
    "output_text",
    "grounding",
    "finishMessage",
    "search_suggestions",
];

struct Case<'a> {
    setup: Setup,
    policies: &'a Policies,
    policy: &'a Arc<Policy>,
    stream: &'a [u8],
    cuts: Vec<usize>,
    /// The stream as a client without a gate would receive it.
    sent: Option<Received>,
}

/// Checks the stream under the literal reading, and under one that decodes.
pub fn check(setup: Setup, stream: &[u8], dice: &mut Dice) {
    if !has_error_event(stream) {
        check_with(Policies::literal(), setup, stream, dice);
        let dice = &mut dice.clone();
        check_with(Policies::decoding(dice), setup, stream, dice);
    }
}

fn check_with(policies: &Policies, setup: Setup, stream: &[u8], dice: &mut Dice) {
    let case = Case {
        setup,
        policies,
        policy: dice.pick(&[&policies.redacting, &policies.blocking, &policies.redacting]),
        stream,
        cuts: dice.cuts(stream.len(), |_| true),
        sent: Received::parse(setup.format.name, setup.expects_body, stream),
    };
    let run = case.run(setup);
    let received = case.receive(&run);
    if std::env::var_os("HOLDBACK_FUZZ_SHOW").is_some() {
        let output = String::from_utf8_lossy(&run.output);
        let (format, reading) = (setup.format.name, policies.name);
        eprintln!("{format} {reading} {:?} {:?}\n{output}", setup.unit, run.reason);
    }
    assert!(run.reason != Reason::Released || case.sent.is_some(), "malformed input was released");
    assert!(run == case.run(Setup { takes_short_cuts: false, ..setup }), "a short cut differs");
    case.check_same_result(&run, &setup.run(case.policy, stream, &[stream.len()]), "other cuts");
    case.check_clean_stream_is_unchanged();
    if setup.unit != Unit::Immediate {
        case.check_marker_is_absent(&received);
    }
    case.check_joined_texts(run.reason, &received);
    approval::check(setup, case.policy, stream, &case.cuts);
    match dice.below(3) {
        0 => case.check_gated(&run),
        1 => case.check_text_delivery(),
        _ => {
            let revoked_at = Some(dice.below(case.cuts.len() + 1));
            case.receive(&case.run(Setup { revoked_at, ..setup }));
        }
    }
}

/// Small limits make the result depend on the cuts, so less can be said.
pub fn check_under_limits(setup: Setup, stream: &[u8], dice: &mut Dice) {
    let cuts = dice.cuts(stream.len(), |_| true);
    if has_error_event(stream) {
        return;
    }
    for policies in [Policies::literal(), Policies::decoding(dice)] {
        let run = setup.run(&policies.redacting, stream, &cuts);
        let is_within = stream.len() <= setup.limits.max_total_bytes;
        assert!(is_within || run.reason != Reason::Released, "too much input was released");
    }
}

impl Case<'_> {
    fn run(&self, setup: Setup) -> Run {
        setup.run(self.policy, self.stream, &self.cuts)
    }

    fn receive(&self, run: &Run) -> Received {
        Received::parse(self.setup.format.name, self.setup.expects_body, &run.output)
            .unwrap_or_else(|| panic!("malformed output: {}", run.output.escape_ascii()))
    }

    /// How much precedes an error event depends on when the failure is seen.
    fn check_same_result(&self, one: &Run, other: &Run, cause: &str) {
        assert_eq!(one.reason, other.reason, "the reason changes with {cause}");
        let [mut ours, mut theirs] = [one, other].map(|run| self.receive(run).events);
        if has_error_event(&one.output) || has_error_event(&other.output) {
            let shared = ours.len().min(theirs.len()).saturating_sub(1);
            ours.truncate(shared);
            theirs.truncate(shared);
        }
        let has_same_bytes = one.reason != Reason::Released || one.output == other.output;
        assert!(ours == theirs && has_same_bytes, "the output changes with {cause}");
    }

    /// An event that waits for a commit may learn of a later edit, and then loses its summaries.
    fn check_gated(&self, ungated: &Run) {
        let run = self.run(Setup { is_gated: true, ..self.setup });
        if !self.receive(ungated).has_key_with(&SUMMARIES) {
            return self.check_same_result(ungated, &run, "a gate");
        }
        assert_eq!(ungated.reason, run.reason, "the reason changes with a gate");
        let received = self.receive(&run);
        if self.setup.unit != Unit::Immediate {
            self.check_marker_is_absent(&received);
        }
        self.check_joined_texts(run.reason, &received);
    }

    fn check_clean_stream_is_unchanged(&self) {
        let run = self.setup.run(&self.policies.lenient, self.stream, &self.cuts);
        let has_trace = || self.sent.as_ref().is_some_and(|sent| sent.has_key_with(&["guardrail"]));
        assert!(
            run.reason != Reason::Released || run.output == self.stream || has_trace(),
            "a clean stream was changed to {}",
            run.output.escape_ascii()
        );
    }

    fn check_marker_is_absent(&self, received: &Received) {
        let has_marker = |text: &str| self.policies.sees_marker_in(text);
        assert!(!received.labels.iter().any(|label| has_marker(label)), "marker in a label");
        received.walk(|path, value| {
            let key = path.last().map_or("", String::as_str);
            assert!(!has_marker(key), "marker in the key {path:?}");
            let is_exempt = || {
                EXEMPT.split(' ').any(|exempt| exempt == key)
                    && !path.iter().any(|key| UNTRUSTED.contains(&key.as_str()))
                    || self.setup.allow_non_text
            };
            assert!(!has_marker(&value.text()) || is_exempt(), "marker in {path:?}");
        });
        for ((field, place), units) in received.texts(self.setup.format.name) {
            let mut text = String::from_utf16_lossy(&units);
            if field == Field::Arguments
                || field == Field::Answer && self.setup.unit == Unit::Record
            {
                text = Json::parse(&text).map_or(text, |decoded| decoded.to_string());
            }
            assert!(!has_marker(&text), "marker in the joined {field:?} {place}");
        }
    }

    /// Guarantees 1 and 2, on the texts that a client joins.
    fn check_joined_texts(&self, reason: Reason, received: &Received) {
        let (format, unit) = (self.setup.format.name, self.setup.unit);
        let Some(sent) = self.sent.as_ref().filter(|_| unit != Unit::Record) else { return };
        let (originals, texts) = (sent.pieces(format), received.texts(format));
        for (key, pieces) in originals.iter().filter(|(key, _)| key.0 != Field::Arguments) {
            let original = &pieces.concat();
            if format == "openai-responses" && (originals.len() > 1 || !only_echoes(sent, original))
            {
                continue;
            }
            if format == "openai-chat" && !deltas_come_first(sent, key) {
                continue;
            }
            let Ok(original) = String::from_utf16(original) else { continue };
            let redacted = self.policies.redacting.redact(&original, ChannelKind::Text).unwrap();
            let expected = crate::json::utf16(&redacted.unwrap_or(original));
            let text = texts.get(key).map_or(&[][..], Vec::as_slice);
            if text != expected && self.may_depend_on_edges(sent, pieces) {
                continue;
            }
            if reason == Reason::Released {
                assert!(text == expected, "the released {key:?} is not the redacted text");
            } else if unit != Unit::Immediate && originals.len() == 1 && has_one_channel(sent) {
                assert!(
                    expected.starts_with(text) || self.completes_before_failing(),
                    "the {key:?} that left is no prefix of it"
                );
            }
        }
    }

    /// Whether the result may be another if a block starts at one of the pieces. JSON can start
    /// there, a number that has left cannot be quoted, and a value does not grow past a tool call.
    fn may_depend_on_edges(&self, sent: &Received, pieces: &[Vec<u16>]) -> bool {
        let is_interrupted = !has_one_channel(sent);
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
        let run = self.setup.run(self.policy, self.stream, &Vec::from_iter(1..=self.stream.len()));
        run.steps.iter().any(|(.., reason)| *reason == Some(Reason::Released))
    }

    fn check_text_delivery(&self) {
        let setup = Setup { gives_text: true, ..self.setup };
        let run = self.run(setup);
        assert!(run == self.run(Setup { takes_short_cuts: false, ..setup }), "a short cut differs");
        assert!(
            setup.unit == Unit::Immediate
                || !self.policies.sees_marker_in(&String::from_utf8_lossy(&run.output)),
            "marker in the delivered text"
        );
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

/// Otherwise a channel may be left, and settled before its text is whole.
fn has_one_channel(sent: &Received) -> bool {
    let others = ["eason", "hink", "hought", "ool", "all", "Code", "efusal", "ranscript", "item"];
    let mut has_other = false;
    sent.walk(|path, value| {
        let key = path.last().filter(|key| !key.ends_with("eason")).map_or("", String::as_str);
        let name = if key == "type" { &value.text() } else { key };
        has_other |= others.iter().any(|other| name.contains(other));
    });
    !has_other
}
