//! Rules that an engine outside the core matches, on whole texts only.

use std::ops::Range;

use crate::fold::{fold, is_stand_in, mark_of, push_folded};
use crate::matching::{Finding, Role};
use crate::reason::{Reason, Result};

/// Offsets count characters.
pub struct ExternalMatch {
    pub whole: Range<usize>,
    pub value: Range<usize>,
}

/// Lists the matches of one rule in a text.
pub type ExternalEngine = Box<dyn Fn(usize, &str) -> Result<Vec<ExternalMatch>> + Send + Sync>;

/// Searches the folded text, and the original too, so that folding removes no detection. The other
/// engine cannot read a stand-in both ways, so it also gets the text with each `_` still there.
pub(super) fn find(engine: &ExternalEngine, role: &Role, text: &str) -> Result<Vec<Finding>> {
    let mut findings = find_in(engine, role, text, push_folded)?;
    if fold(text) != text {
        findings.extend(find_in(engine, role, text, push_original)?);
        if text.contains(|c| mark_of(c) == Some('_')) {
            findings.extend(find_in(engine, role, text, push_with_underscores)?);
        }
        findings.sort_unstable();
        findings.dedup();
    }
    Ok(findings)
}

/// A stand-in is a boundary here.
fn push_original(spelled: &mut String, c: char) {
    spelled.push(if is_stand_in(c) { '*' } else { c });
}

fn push_with_underscores(spelled: &mut String, c: char) {
    push_folded(spelled, mark_of(c).filter(|mark| *mark == '_').unwrap_or(c));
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
        let from_first = text[span.clone()].trim_start_matches(is_stand_in);
        let (start, value) =
            (span.end - from_first.len(), from_first.trim_end_matches(is_stand_in));
        if !value.is_empty()
            && filter.is_valid(&fold(value))
            && !filter.discards(value, || fold(&text[whole]))
        {
            findings.push(Finding { start, end: start + value.len(), rule });
        }
    }
    Ok(findings)
}
