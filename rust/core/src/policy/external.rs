//! Rules that an engine outside the core matches, on whole texts only.

use std::ops::Range;

use crate::fold::{fold, push_folded};
use crate::matching::Finding;
use crate::reason::{Reason, Result};
use crate::rule::{ChannelKinds, Filter};

/// Offsets count characters.
pub struct ExternalMatch {
    pub whole: Range<usize>,
    pub value: Range<usize>,
}

/// Lists the matches of one rule in a text.
pub type ExternalEngine = Box<dyn Fn(usize, &str) -> Result<Vec<ExternalMatch>> + Send + Sync>;

pub(super) struct ExternalRule {
    pub rule: usize,
    pub channels: ChannelKinds,
    pub filter: Filter,
}

impl ExternalRule {
    /// Searches the folded text, and the original too, so that folding removes no detection.
    pub fn find(
        &self,
        engine: &ExternalEngine,
        text: &str,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let mut own = self.find_in(engine, text, push_folded)?;
        if fold(text) != text {
            own.extend(self.find_in(engine, text, String::push)?);
            own.sort_unstable();
            own.dedup();
        }
        findings.append(&mut own);
        Ok(())
    }

    fn find_in(
        &self,
        engine: &ExternalEngine,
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
        let original = |range: Range<usize>| match origins.get(range) {
            Some(origins @ [first, ..]) => {
                let last = origins[origins.len() - 1];
                Ok(*first..last + text[last..].chars().next().map_or(0, char::len_utf8))
            }
            _ => Err(Reason::ScannerFailed),
        };
        let mut findings = Vec::new();
        for found in
            engine(self.rule, &spelled)?.into_iter().filter(|found| !found.value.is_empty())
        {
            let (whole, span) = (original(found.whole)?, original(found.value)?);
            let value = &text[span.clone()];
            if self.filter.is_valid(&fold(value))
                && !self.filter.discards(value, || fold(&text[whole]))
            {
                findings.push(Finding { start: span.start, end: span.end, rule: self.rule });
            }
        }
        Ok(findings)
    }
}
