//! A policy: compiled rules, which it may share with others, and what one request has added.

use std::collections::HashSet;
use std::sync::Arc;

use super::compiled::{Compiled, Reading, Rule, RuleSet};
use super::external::ExternalEngine;
use super::layers::Form;
use crate::json::Json;
use crate::matching::{Finding, Kernel, Text, Usage};
use crate::protected::Protected;
use crate::reason::{Reason, Result, require};
use crate::rule::{Action, ChannelKind, Origin, RuleSpec, Values};

/// Each extension that has rules is one more pass over every text.
const MAX_EXTENSIONS: usize = 64;

pub(super) enum Allowance {
    Samples,
    /// For the rules that redact.
    Values(Values),
    /// What each rule has found in the request, for the answer's text.
    Requested(HashSet<(usize, String)>),
}

#[derive(Clone)]
pub struct Policy {
    pub(crate) base: Arc<Compiled>,
    /// Their rules are numbered on from those before them.
    added: Vec<Arc<Compiled>>,
    /// Rules of those parts again, each with its documents of one request.
    pub(super) requested: Vec<Arc<Compiled>>,
    /// A rule that needs such documents, and has not been given them.
    pub(super) awaiting: Option<usize>,
    pub(super) allowances: Vec<Arc<Allowance>>,
}

impl Policy {
    pub const DEFAULT_CACHE_BYTES: usize = 64 << 20;

    /// An error names the rule, the cause and the way out.
    pub fn new(
        specs: &[RuleSpec],
        cache_bytes: usize,
        external: Option<ExternalEngine>,
    ) -> Result<Self, String> {
        Self::with_reading(specs, Reading::default(), cache_bytes, external)
    }

    pub fn with_reading(
        specs: &[RuleSpec],
        reading: Reading,
        cache_bytes: usize,
        external: Option<ExternalEngine>,
    ) -> Result<Self, String> {
        let base = Arc::new(Compiled::new(specs, &[], reading, cache_bytes, external)?);
        let (awaiting, (added, requested, allowances)) =
            (base.first_from_request(), Default::default());
        let policy = Self { base, added, requested, awaiting, allowances };
        policy.check_replacements(specs).map(|()| policy)
    }

    /// This policy with further rules, and with values that no rule redacts. It shares the tables.
    pub fn extended(
        &self,
        specs: &[RuleSpec],
        external: Option<ExternalEngine>,
        allow_values: &[impl AsRef<str>],
    ) -> Result<Self, String> {
        if self.added.len().max(self.allowances.len()) >= MAX_EXTENSIONS {
            return Err(format!(
                "the policy has been extended {MAX_EXTENSIONS} times; extend the first one for each request"
            ));
        }
        let mut policy = self.clone();
        if !specs.is_empty() {
            let reading = Reading { decodings: self.base.decodings, built_in_rules: 0 };
            let earlier = Vec::from_iter(self.numbered_parts().map(|part| &**part));
            let cache_bytes = self.base.engine.cache_bytes();
            let part = Compiled::new(specs, &earlier, reading, cache_bytes, external)?;
            part.engine.prepare();
            policy.awaiting = self.awaiting.or(part.first_from_request());
            policy.added.push(Arc::new(part));
            policy.check_replacements(specs)?;
        }
        if !allow_values.is_empty() {
            policy.allowances.push(Arc::new(Allowance::Values(Values::new(allow_values))));
        }
        Ok(policy)
    }

    /// Builds the tables that are otherwise built on first use, which can take seconds.
    pub fn prepare(&self) {
        self.base.engine.prepare();
    }

    fn check_replacements(&self, specs: &[RuleSpec]) -> Result<(), String> {
        let mut redacting = specs.iter().filter(|spec| spec.action == Action::Redact);
        redacting
            .try_for_each(|spec| self.parts().try_for_each(|part| part.check_replacement(spec)))
    }

    #[inline]
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Arc<Compiled>> {
        self.numbered_parts().chain(&self.requested)
    }

    #[inline]
    pub(super) fn numbered_parts(&self) -> impl Iterator<Item = &Arc<Compiled>> {
        std::iter::once(&self.base).chain(&self.added)
    }

    fn part_with(&self, rule: usize) -> &Compiled {
        self.added.iter().rfind(|part| part.first_rule <= rule).unwrap_or(&self.base)
    }

    pub(crate) fn rule(&self, number: usize) -> &Rule {
        self.part_with(number).rule(number)
    }

    pub(crate) fn is_built_in(&self, rule: usize) -> bool {
        self.part_with(rule).is_built_in(rule)
    }

    pub(super) fn sets(&self) -> impl Iterator<Item = &RuleSet> {
        self.parts().flat_map(|part| &part.sets)
    }

    pub(crate) fn is_in_blocking_set(&self, rule: usize) -> bool {
        self.sets()
            .any(|set| self.rule(set.rule).action == Action::Block && set.members.contains(&rule))
    }

    /// Whether some rule has to see the text with its tokens restored.
    pub(crate) fn judges_restored_text(&self) -> bool {
        self.parts().any(|part| part.has.judges_of_restored_text)
    }

    pub(crate) fn names_tools(&self) -> bool {
        self.parts().any(|part| part.has.tool_globs)
    }

    /// Whether some rule lets a request's values come back, or protects its texts.
    pub fn reads_requests(&self) -> bool {
        self.parts()
            .any(|part| !part.has.allowed_origins.is_empty() || !part.from_requests.is_empty())
    }

    pub(crate) fn allows_from(&self, origin: Origin) -> bool {
        self.parts().any(|part| part.has.allowed_origins.contains(origin))
    }

    /// Whether JSON's values, read one by one, can have findings that its text has not.
    pub(crate) fn reads_values_apart(&self) -> bool {
        self.parts().any(|part| part.reads_values_apart())
    }

    /// A rule that can only be matched on a whole text, if there is one.
    pub(crate) fn whole_text_rule(&self) -> Option<&Rule> {
        self.parts().find_map(|part| part.whole_text_rule())
    }

    /// The findings in a whole text, in no order and without `together` rules. `nominated`, if
    /// given, has all the rules that the literal reading can match.
    pub(crate) fn find(
        &self,
        whole: &str,
        kind: ChannelKind,
        nominated: Option<&[usize]>,
    ) -> Result<Vec<Finding>> {
        require(self.awaiting.is_none(), Reason::ScannerFailed)?;
        let mut found = Vec::new();
        self.parts()
            .try_for_each(|part| part.find(whole, (kind, Form::Any), nominated, &mut found))?;
        self.drop_allowed(Text::whole(whole), kind, &mut found);
        Ok(found)
    }

    /// What a text of channel `other` that is no echo has beside the findings of `find`.
    pub(crate) fn find_recitals(&self, whole: &str) -> Result<Vec<Finding>> {
        let (wanted, mut found) = (Protected::only_skips_echoes, Vec::new());
        self.parts()
            .try_for_each(|part| part.find_own_data(whole, Form::Any, wanted, &mut found))?;
        self.drop_allowed(Text::whole(whole), ChannelKind::Other, &mut found);
        Ok(found)
    }

    /// The findings in `value`, by offsets into its own text.
    pub(crate) fn find_in_json(&self, value: Json, kind: ChannelKind) -> Result<Vec<Finding>> {
        require(self.awaiting.is_none(), Reason::ScannerFailed)?;
        let mut found = Vec::new();
        self.parts().try_for_each(|part| part.find_in_json(value, kind, &mut found))?;
        self.drop_allowed(Text::whole(value.raw()), kind, &mut found);
        Ok(found)
    }

    /// The most characters that a rule can hold back; `None` if there is no bound.
    pub fn hold_back(&self, rule: usize) -> Option<usize> {
        self.part_with(rule).hold_back(rule)
    }

    /// A pattern for another engine that matches folded text wherever the rule can, if there is one.
    pub fn nominator_pattern(&self, rule: usize) -> Option<String> {
        self.base.nominator_pattern(rule)
    }

    pub fn cache_usage(&self) -> Usage {
        self.base.engine.usage()
    }

    /// For tests: replaces the prefilter's kernel, which is otherwise the best one.
    #[doc(hidden)]
    pub fn set_kernel(&mut self, kernel: Kernel) {
        Arc::get_mut(&mut self.base).into_iter().for_each(|base| base.engine.set_kernel(kernel));
    }
}
