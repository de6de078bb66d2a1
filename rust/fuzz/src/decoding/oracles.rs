//! What docs/decoding.md promises of any text.

use std::collections::BTreeMap;
use std::sync::Arc;

use holdback_core::{
    Action, ChannelKind, Decoding, Finding, Options, Policy, Reading, Reason, RuleSpec, Unit,
};

use super::encoders::{in_json, spelled};
use super::escapes::is_in_cut_escape;
use super::generate::{Rules, VALUE};
use crate::dice::Dice;
use crate::json::Json;
use crate::text::{Streamed, stream};

const KIND: ChannelKind = ChannelKind::Text;
/// A shorter text cannot use up the allowance for rescanning.
const MIN_TOO_LARGE: usize = 1000;
/// In no generated text.
const STOP: &str = "\u{26D4}";

pub struct Subject {
    rules: Rules,
    policy: Arc<Policy>,
    literal: Policy,
    /// It writes `STOP` where the policy blocks.
    twin: Option<Policy>,
}

impl Subject {
    /// Nothing if a blocking rule matches a replacement.
    pub fn new(rules: Rules, cache_bytes: usize) -> Option<Self> {
        let build = |specs: &[RuleSpec], reading| match Policy::with_reading(
            specs,
            reading,
            cache_bytes,
            None,
        ) {
            Err(error) if error.contains("matches its replacement") => None,
            built => Some(built.unwrap_or_else(|error| panic!("{error}: {rules:?}"))),
        };
        let policy = Arc::new(build(&rules.specs, rules.reading)?);
        let (mut specs, mut blocks) = (rules.specs.clone(), false);
        for spec in specs.iter_mut().filter(|spec| spec.action == Action::Block) {
            (spec.action, spec.replacement, blocks) = (Action::Redact, STOP.into(), true);
        }
        let twin = if blocks { build(&specs, rules.reading) } else { None };
        Some(Self { literal: build(&rules.specs, Reading::default())?, policy, twin, rules })
    }

    pub fn text(&self, dice: &mut Dice) -> String {
        self.rules.text(dice)
    }

    pub fn check(&self, text: &str, dice: &mut Dice) {
        if !text.contains(STOP)
            && let Err(reason) = self.try_check(text, dice)
        {
            let is_excused = reason == Reason::TooLarge && text.len() >= MIN_TOO_LARGE;
            assert!(is_excused, "{reason:?}: {:?}{text:?}", self.rules);
        }
    }

    fn try_check(&self, text: &str, dice: &mut Dice) -> Result<(), Reason> {
        let findings = self.policy.scan(text, KIND)?;
        let result = self.twin.as_ref().unwrap_or(&self.policy).redact(text, KIND)?;
        let result = result.as_deref().unwrap_or(text);
        self.check_nothing_is_lost(text, &self.literal.scan(text, KIND)?, &findings);
        self.check_json_stays_json(text, &findings, result);
        let may_cut = |at| text.is_char_boundary(at);
        let singly = Vec::from_iter((1..=text.len()).filter(|at| may_cut(*at)));
        self.check_stream(text, (Unit::Prefix, &singly), &findings, result)?;
        for unit in [Unit::Prefix, Unit::Sentence, Unit::Answer] {
            self.check_stream(text, (unit, &dice.cuts(text.len(), may_cut)), &findings, result)?;
        }
        Ok(())
    }

    fn check_stream(
        &self,
        text: &str,
        (unit, cuts): (Unit, &[usize]),
        findings: &[Finding],
        result: &str,
    ) -> Result<(), Reason> {
        let options = Options::new(Arc::clone(&self.policy), unit).unwrap();
        let Streamed { sent, reason, counts, .. } = stream(&options.into(), text, cuts);
        let case = || {
            let (rules, got) =
                (&self.rules, format!("{unit:?} gave {reason:?} {sent:?} {counts:?}"));
            format!("{rules:?}{text:?} cut at {cuts:?}\n{got}\nnot {result:?} {findings:?}")
        };
        let specs = Vec::from_iter(findings.iter().map(|found| &self.rules.specs[found.rule]));
        assert!(result.starts_with(&sent) && !sent.contains(STOP), "an early byte: {}", case());
        if reason == Reason::TooLarge {
            return Err(reason);
        }
        if specs.iter().any(|spec| spec.action == Action::Block) {
            assert!(reason == Reason::Blocked, "another ending: {}", case());
            assert!(unit != Unit::Answer || sent.is_empty(), "part left: {}", case());
            return Ok(());
        }
        assert!(reason == Reason::Released && sent == result, "another result: {}", case());
        let mut expected = BTreeMap::new();
        specs.iter().for_each(|spec| *expected.entry(spec.id.clone()).or_default() += 1);
        assert!(counts == expected, "other counts: {}", case());
        Ok(())
    }

    /// Decoding adds findings and removes none.
    fn check_nothing_is_lost(&self, text: &str, literal: &[Finding], findings: &[Finding]) {
        let Rules { specs, reading, .. } = &self.rules;
        let may_have_json_escape = reading.decodings.has(Decoding::Escapes)
            && text.split_once(['{', '[']).is_some_and(|(_, rest)| rest.contains('\\'));
        let is_exempt = |rule: usize| {
            may_have_json_escape && rule >= specs.len() - reading.built_in_rules
                || matches!(specs[rule].source, holdback_core::Source::Together(_))
        };
        for lost in literal.iter().filter(|found| !is_exempt(found.rule)) {
            let own = findings.iter().filter(|it| it.rule == lost.rule && it.end > lost.start);
            let own = own.map(|it| it.start..it.end).take_while(|it| it.start < lost.end);
            let mut covered_to = lost.start;
            for next in own.chain(std::iter::once(lost.end..lost.end)) {
                let gap = covered_to..next.start;
                assert!(
                    gap.is_empty() || is_in_cut_escape(text.as_bytes(), gap, lost.start..lost.end),
                    "{lost:?} is uncovered: {:?}{text:?} has {findings:?}",
                    self.rules
                );
                covered_to = covered_to.max(next.end);
            }
        }
    }

    fn check_json_stays_json(&self, text: &str, findings: &[Finding], result: &str) {
        let Some(original) = Json::parse_followed(text) else { return };
        let is_content = content_of(text);
        let json = text.len() - text.trim_ascii_start().len()..text.trim_ascii_end().len();
        let is_shaped = |found: &Finding| {
            self.rules.specs[found.rule].action == Action::Flag
                || is_content[found.start..found.end].contains(&true)
                    && json.start <= found.start
                    && found.end <= json.end
        };
        assert!(
            !findings.iter().all(is_shaped)
                || Json::parse_strictly(result).is_some_and(|it| original.has_shape_of(&it, 0)),
            "JSON is broken: {:?}{text:?} gave {result:?} for {findings:?}",
            self.rules
        );
    }
}

/// For each byte of valid JSON, whether it is inside a key or a value.
fn content_of(json: &str) -> Vec<bool> {
    let (mut in_string, mut is_escaped) = (false, false);
    let is_content = |byte: u8| {
        let is_quote = byte == b'"' && !is_escaped;
        (in_string, is_escaped) = (in_string != is_quote, byte == b'\\' && !is_escaped);
        !is_quote && (in_string || !b"{}[],: \t\r\n".contains(&byte))
    };
    json.bytes().map(is_content).collect()
}

/// A value is replaced, with all of its spelling and nothing else, at every stated depth.
pub fn check_value_is_hidden(subject: &Subject, texts: usize, dice: &mut Dice) {
    let decodings = subject.rules.reading.decodings;
    let subject = Subject::new(Rules::for_value(decodings, dice), 1 << 20).unwrap();
    for _ in 0..texts {
        let (before, after) =
            dice.pick(&[("", ""), ("See ", ", then"), ("Hi,\n", "\n"), ("?a=", "#")]);
        let values = [spelled(VALUE, decodings, dice), subject.rules.specs[0].replacement.clone()];
        let mut pair = values.map(|value| [before, &value, after].concat());
        for _ in 0..if decodings.has(Decoding::Escapes) { dice.below(4) } else { 0 } {
            let (open, close) =
                dice.pick(&[("[\"", "\"]"), ("{\"a\": \"", "\"}"), ("{\"", "\":1}")]);
            let is_ascii = dice.one_in(2);
            pair = pair.map(|inner| [open, &in_json(&inner, is_ascii), close].concat());
        }
        let [text, expected] = pair;
        let result = subject.policy.redact(&text, KIND);
        assert!(
            result == Ok(Some(expected)),
            "not hidden: {:?}{text:?} gave {result:?}",
            subject.rules
        );
        if text.len() < MIN_TOO_LARGE {
            subject.check(&text, dice);
        }
    }
}
