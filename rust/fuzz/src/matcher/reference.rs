//! What a policy finds in a whole text and what may leave of it, as docs/policies.md says.

use holdback_core::{Action, ChannelKind, Finding, Source};

use super::letters::Folded;
use super::rule::Rule;
use super::search::{Match, Search};

/// By start, then in policy order.
pub fn scan(rules: &[Rule], text: &str) -> Vec<Finding> {
    let (folded, mut findings) = (Folded::new(text), Vec::new());
    let applies = |(_, rule): &(usize, &Rule)| rule.spec.channels.contains(&ChannelKind::Text);
    for (number, rule) in rules.iter().enumerate().filter(applies) {
        findings.extend(find(number, rule, &folded));
    }
    for (number, rule) in rules.iter().enumerate().filter(applies) {
        let Source::Together(members) = &rule.spec.source else { continue };
        let first_of =
            |member: &usize| findings.iter().find(|found| found.rule == *member).copied();
        let firsts: Option<Vec<Finding>> = members.iter().map(first_of).collect();
        let last = firsts.and_then(|firsts| firsts.into_iter().max());
        findings.extend(last.map(|last| Finding { rule: number, ..last }));
    }
    findings.sort_by_key(|found| (found.start, found.rule, found.end));
    findings
}

fn find(number: usize, rule: &Rule, text: &Folded) -> Vec<Finding> {
    let Some(pattern) = &rule.pattern else { return Vec::new() };
    let (filter, mut search) = (&rule.spec.filter, Search::new(pattern, text));
    let value = |found: &Match| -> String {
        text.symbols[found.value.clone()].iter().map(|symbol| symbol.letter).collect()
    };
    let (mut findings, mut start) = (Vec::new(), 0);
    while start < text.symbols.len() {
        let matches = search.matches_at(start, filter.validate.is_some());
        let candidates = matches.iter().filter(|found| found.end <= matches[0].end);
        let valid = candidates.filter(|found| filter.validate.is_none() || luhn(&value(found)));
        let Some(found) = valid.max_by_key(|found| found.end) else {
            start += 1;
            continue;
        };
        if !filter.allow.iter().any(|literal| value(found).contains(literal)) {
            let (first, last) =
                (&text.symbols[found.value.start], &text.symbols[found.value.end - 1]);
            findings.push(Finding {
                start: first.origin.start,
                end: last.origin.end,
                rule: number,
            });
        }
        start = found.value.end;
    }
    findings
}

/// From 2 to 64 digits among ASCII separators.
pub fn luhn(value: &str) -> bool {
    let digits = Vec::from_iter(value.chars().rev().filter_map(|c| c.to_digit(10)));
    let weighted = digits.iter().zip([1, 2].iter().cycle()).map(|(digit, weight)| digit * weight);
    value.chars().all(|c| c.is_ascii() && !c.is_alphabetic())
        && (2..=64).contains(&digits.len())
        && weighted.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}

/// The most that may ever be sent, and whether the text is blocked.
pub fn result(rules: &[Rule], text: &str, findings: &[Finding]) -> (String, bool) {
    let with =
        |action| findings.iter().filter(move |found| rules[found.rule].spec.action == action);
    let blocked_at = with(Action::Block).map(|found| found.start).min();
    let stop = blocked_at.unwrap_or(text.len());
    let mut redactions = Vec::from_iter(with(Action::Redact).filter(|found| found.start < stop));
    redactions.sort_by_key(|found| (found.start, std::cmp::Reverse(found.end), found.rule));
    let (mut result, mut position) = (String::new(), 0);
    for found in redactions {
        if found.start >= position {
            result += &text[position..found.start];
            result += &rules[found.rule].spec.replacement;
        }
        position = position.max(found.end);
    }
    (result + text.get(position..stop).unwrap_or(""), blocked_at.is_some())
}
