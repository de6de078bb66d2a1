//! The core against the reference, on a whole text and on a stream.

use std::sync::Arc;

use holdback_core::{ChannelKind, Options, Policy, Reason, Unit};

use super::letters::INVISIBLE;
use super::reference;
use super::rule::Rule;
use crate::dice::Dice;
use crate::text::{Streamed, stream};

/// A shorter text cannot use up the allowance for rescanning.
const MIN_TOO_LARGE: usize = 1000;

pub fn check(rules: &[Rule], policy: &Arc<Policy>, text: &str, dice: &mut Dice) {
    let is_excused = |reason| reason == Reason::TooLarge && text.len() >= MIN_TOO_LARGE;
    let findings = match policy.scan(text, ChannelKind::Text) {
        Err(reason) if is_excused(reason) => return,
        scanned => scanned.unwrap(),
    };
    if !text.contains(INVISIBLE) || rules.iter().all(|rule| rule.knows_invisible) {
        let expected = reference::scan(rules, text);
        let shared = findings.iter().zip(&expected).take_while(|(a, b)| a == b).count();
        assert_eq!(findings.get(shared), expected.get(shared), "scan: {rules:#?} {text:?}");
    }
    let every_rule = Vec::from_iter(0..rules.len());
    match policy.scan_only(text, ChannelKind::Text, &every_rule) {
        Err(reason) if is_excused(reason) => {}
        confirmed => assert!(confirmed.unwrap() == findings, "scan_only: {rules:#?} {text:?}"),
    }

    let (result, is_blocked) = reference::result(rules, text, &findings);
    let unit = dice.pick(&[Unit::Prefix, Unit::Prefix, Unit::Sentence, Unit::Answer]);
    let options = Arc::new(Options::new(Arc::clone(policy), unit).unwrap());
    let cuts = dice.cuts(text.len(), |at| text.is_char_boundary(at));
    let Streamed { sent, progress, reason, .. } = stream(&options, text, &cuts);
    let case = || format!("{unit:?} {rules:#?} {text:?} cut at {cuts:?} gave {reason:?} {sent:?}");
    assert!(result.starts_with(&sent), "an early byte: {}", case());
    match reason {
        _ if is_excused(reason) => return,
        Reason::Released => assert!(!is_blocked && sent == result, "another result: {}", case()),
        _ => assert!(is_blocked && reason == Reason::Blocked, "another ending: {}", case()),
    }
    assert!(unit != Unit::Answer || !is_blocked || sent.is_empty(), "part left: {}", case());

    if unit == Unit::Prefix && !is_blocked {
        let ends = Vec::from_iter((1..=text.len()).filter(|at| text.is_char_boundary(*at)));
        let single = stream(&options, text, &ends);
        let due = cuts.iter().map(|cut| single.progress[ends.partition_point(|end| end < cut)]);
        assert!(is_excused(single.reason) || due.eq(progress), "another hold point: {}", case());
    }
}
