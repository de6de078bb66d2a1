//! What must hold for any bytes that a provider sends.

use std::sync::Arc;

use holdback_core::{Policy, Reason, Truncation, Unit};

use super::client::Received;
use super::exemptions::Exemptions;
use super::readers::{Field, Joining};
use super::run::{Run, Setup, has_error_event};
use super::{approval, endings};
use crate::dice::Dice;
use crate::json::Json;
use crate::marker::Policies;

pub(super) struct Case<'a> {
    pub setup: Setup,
    pub policies: &'a Policies,
    pub policy: &'a Arc<Policy>,
    pub stream: &'a [u8],
    pub cuts: Vec<usize>,
    /// The stream as a client without a gate would receive it.
    pub sent: Option<Received>,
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
    case.check_joined_texts(&run, &received);
    case.check_error_is_seen(&run, &received);
    if setup.lenient_endings || setup.release_truncated != Truncation::Withhold {
        case.check_ending_options(&run);
    }
    approval::check(setup, case.policy, stream, &case.cuts);
    match dice.below(3) {
        0 => case.check_gated(&run),
        1 => case.check_text_delivery(),
        _ => {
            let revoked_at = Some(dice.below(case.cuts.len() + 1));
            case.receive(&case.run(Setup { revoked_at, ..setup }));
        }
    }
    case.check_census(&run);
    case.check_splitting();
}

/// Small limits make the result depend on the cuts, so less can be said.
pub fn check_under_limits(setup: Setup, stream: &[u8], dice: &mut Dice) {
    let cuts = dice.cuts(stream.len(), |_| true);
    if has_error_event(stream) {
        return;
    }
    for policies in [Policies::literal(), Policies::decoding(dice)] {
        let setup = Setup { split_events: dice.one_in(2), ..setup };
        let run = setup.run(&policies.redacting, stream, &cuts);
        let is_within = stream.len() <= setup.limits.max_total_bytes;
        assert!(is_within || run.reason != Reason::Released, "too much input was released");
    }
}

impl Case<'_> {
    pub fn run(&self, setup: Setup) -> Run {
        setup.run(self.policy, self.stream, &self.cuts)
    }

    pub fn receive(&self, run: &Run) -> Received {
        Received::parse(self.setup.format.name, self.setup.expects_body, &run.output)
            .unwrap_or_else(|| panic!("malformed output: {}", run.output.escape_ascii()))
    }

    /// How much precedes an error event depends on when the failure is seen.
    fn check_same_result(&self, one: &Run, other: &Run, cause: &str) {
        assert_eq!(one.reason, other.reason, "the reason changes with {cause}");
        let [mut ours, mut theirs] =
            [one, other].map(|run| endings::before_error(self.receive(run).events));
        if has_error_event(&one.output) || has_error_event(&other.output) {
            let shared = ours.len().min(theirs.len());
            ours.truncate(shared);
            theirs.truncate(shared);
        }
        let has_same_bytes = one.reason != Reason::Released || one.output == other.output;
        assert!(ours == theirs && has_same_bytes, "the output changes with {cause}");
    }

    /// An event that waits for a commit may learn of a later edit, and then loses its summaries.
    fn check_gated(&self, ungated: &Run) {
        let run = self.run(Setup { is_gated: true, ..self.setup });
        if !self.receive(ungated).has_key(Exemptions::of(self.setup.format.name).summaries) {
            return self.check_same_result(ungated, &run, "a gate");
        }
        assert_eq!(ungated.reason, run.reason, "the reason changes with a gate");
        let received = self.receive(&run);
        if self.setup.unit != Unit::Immediate {
            self.check_marker_is_absent(&received);
        }
        self.check_joined_texts(&run, &received);
    }

    fn check_clean_stream_is_unchanged(&self) {
        let run = self.setup.run(&self.policies.lenient, self.stream, &self.cuts);
        let has_trace = || self.sent.as_ref().is_some_and(|sent| sent.has_key("guardrail"));
        assert!(
            run.reason != Reason::Released || run.output == self.stream || has_trace(),
            "a clean stream was changed to {}",
            run.output.escape_ascii()
        );
    }

    pub fn check_marker_is_absent(&self, received: &Received) {
        let format = self.setup.format.name;
        let has_marker = |text: &str| self.policies.sees_marker_in(text);
        assert!(!received.labels.iter().any(|label| has_marker(label)), "marker in a label");
        for event in received.payloads() {
            event.walk(&mut Vec::new(), &mut |path, value| {
                let key = path.last().map_or("", String::as_str);
                assert!(!has_marker(key), "marker in the key {path:?}");
                let is_exempt =
                    || Exemptions::of(format).covers(event, path) || self.setup.allow_non_text;
                assert!(!has_marker(&value.text()) || is_exempt(), "marker in {path:?}");
            });
        }
        let texts = [Joining::AllParts, Joining::EachPart].map(|it| received.joined(format, it));
        for ((field, place), units) in texts.into_iter().flatten() {
            let mut text = String::from_utf16_lossy(&units);
            if field == Field::Arguments
                || field == Field::Answer && self.setup.unit == Unit::Record
            {
                text = Json::parse(&text).map_or(text, |decoded| decoded.to_string());
            }
            assert!(!has_marker(&text), "marker in the joined {field:?} {place}");
        }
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
