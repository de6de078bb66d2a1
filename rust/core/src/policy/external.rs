//! Rules that an engine outside the core matches, on whole texts only.

use std::ops::Range;

use crate::fold::{fold, push_folded};
use crate::matching::{Finding, Role};
use crate::reason::{Reason, Result};

/// Offsets count characters.
pub struct ExternalMatch {
    pub whole: Range<usize>,
    pub value: Range<usize>,
}

/// Lists the matches of one rule in a text.
pub type ExternalEngine = Box<dyn Fn(usize, &str) -> Result<Vec<ExternalMatch>> + Send + Sync>;

/// Searches the folded text, and the original too, so that folding removes no detection.
pub(super) fn find(engine: &ExternalEngine, role: &Role, text: &str) -> Result<Vec<Finding>> {
    let mut findings = find_in(engine, role, text, push_folded)?;
    if fold(text) != text {
        findings.extend(find_in(engine, role, text, String::push)?);
        findings.sort_unstable();
        findings.dedup();
    }
    Ok(findings)
}

fn find_in(
    engine: &ExternalEngine,
    &Role { rule, ref filter, .. }: &Role,
    text: &str,
    spell: fn(&mut String, char),
) -> Result<Vec<Finding>> {
    let mut spelled = String::with_capacity(text.len());
    let mut origins = Vec::new();
    for (offset, c) in text.char_indices() {
        let before = spelled.len();
        spell(&mut spelled, c);
        origins.extend(spelled[before..].chars().map(|_| offset));
    }
    let original = |range: Range<usize>| {
        let origins = origins.get(range)?;
        Some(*origins.first()?..text.ceil_char_boundary(origins.last()? + 1))
    };
    let mut findings = Vec::new();
    for found in engine(rule, &spelled)?.into_iter().filter(|found| !found.value.is_empty()) {
        let (whole, span) =
            original(found.whole).zip(original(found.value)).ok_or(Reason::ScannerFailed)?;
        let value = &text[span.clone()];
        if filter.is_valid(&fold(value)) && !filter.discards(value, || fold(&text[whole])) {
            findings.push(Finding { start: span.start, end: span.end, rule });
        }
    }
    Ok(findings)
}
