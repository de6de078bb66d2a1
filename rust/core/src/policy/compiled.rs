//! A compiled, immutable set of rules.

use std::sync::Arc;

use super::external::{self, ExternalEngine};
use crate::decoding::{Decoding, Decodings, Triggers};
use crate::matching::{
    Engine, Finding, Kernel, Matcher, ProgramBuilder, Role, Text, Usage, nominator_pattern,
};
use crate::reason::Result;
use crate::rule::{Action, AllowLists, ChannelKind, ChannelKinds, Filter, Hosts, RuleSpec, Source};

pub(crate) struct Rule {
    pub id: String,
    pub action: Action,
    pub replacement: Arc<str>,
    /// Whether text waits for the rule: it alters the output, or a blocking set needs it.
    pub holds: bool,
    /// Those that it passes links to.
    pub hosts: Hosts,
    pattern: Option<String>,
}

/// A `together` rule.
pub(super) struct RuleSet {
    pub rule: usize,
    pub members: Vec<usize>,
    pub channels: ChannelKinds,
}

/// How a policy's rules read text. The default is the literal reading.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub decodings: Decodings,
    /// How many rules, at the end of the list, are built in. They know JSON.
    pub built_in_rules: usize,
}

pub struct Policy {
    pub(crate) decodings: Decodings,
    pub(crate) triggers: Triggers,
    /// The rules before this position are the policy's own.
    first_built_in: usize,
    pub(crate) rules: Vec<Rule>,
    pub(crate) engine: Engine,
    pub(super) sets: Vec<RuleSet>,
    external_rules: Vec<Role>,
    external: Option<ExternalEngine>,
}

impl Policy {
    pub const DEFAULT_CACHE_BYTES: usize = 32 << 20;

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
        Reading { decodings, built_in_rules }: Reading,
        cache_bytes: usize,
        external: Option<ExternalEngine>,
    ) -> Result<Self, String> {
        let mut holds: Vec<bool> = specs.iter().map(|spec| spec.action != Action::Flag).collect();
        for spec in specs {
            let Source::Together(members) = &spec.source else { continue };
            check_set(spec, members, specs).map_err(|cause| blame(spec, cause))?;
            members.iter().for_each(|member| holds[*member] |= spec.action == Action::Block);
        }
        let mut builder = ProgramBuilder::default();
        builder.has_marks = decodings.has(Decoding::Markup);
        let (mut rules, mut sets, mut external_rules) = (Vec::new(), Vec::new(), Vec::new());
        let mut allow_lists = AllowLists::new();
        for (rule, spec) in specs.iter().enumerate() {
            let channels = ChannelKinds::of(&spec.channels);
            let blamed = |cause: String| blame(spec, &cause);
            let filter = Filter::new(&spec.filter, &mut allow_lists).map_err(blamed)?;
            let role = Role { rule, channels, holds: holds[rule], filter };
            let (id, replacement) = (spec.id.clone(), spec.replacement.as_str().into());
            let mut pattern = None;
            match &spec.source {
                Source::Pattern(source) => {
                    builder.add_pattern(source, role).map_err(blamed)?;
                    pattern = Some(source.clone());
                }
                Source::Terms(terms) => builder.add_terms(terms, role).map_err(blamed)?,
                Source::Together(members) => {
                    sets.push(RuleSet { rule, members: members.clone(), channels })
                }
                Source::External if external.is_some() => external_rules.push(role),
                Source::External => return Err(blame(spec, "it has no engine; give one")),
            }
            let (action, hosts) = (spec.action, Hosts::new(&spec.filter.allowed_hosts));
            rules.push(Rule { id, action, replacement, holds: holds[rule], hosts, pattern });
        }
        let engine = Engine::new(builder.build()?, cache_bytes);
        let policy = Self {
            decodings,
            triggers: Triggers::new(decodings),
            first_built_in: rules.len().saturating_sub(built_in_rules),
            rules,
            engine,
            sets,
            external_rules,
            external,
        };
        for spec in specs.iter().filter(|spec| spec.action == Action::Redact) {
            policy.check_replacement(spec).map_err(|cause| blame(spec, &cause))?;
        }
        Ok(policy)
    }

    fn check_replacement(&self, spec: &RuleSpec) -> Result<(), String> {
        if spec.replacement.is_empty() {
            return Err("the replacement is empty; give a label such as \"[removed]\"".into());
        }
        if self.rules.iter().all(|rule| rule.action != Action::Block) {
            return Ok(());
        }
        let mut findings = Vec::new();
        for kind in &spec.channels {
            Matcher::new(*kind)
                .finish(&self.engine, Text::whole(&spec.replacement), &mut findings)
                .and_then(|()| self.ask_external(&spec.replacement, *kind, &mut findings))
                .map_err(|_| "the replacement cannot be checked; shorten it")?;
        }
        let mut matching = findings.iter().map(|found| &self.rules[found.rule]);
        match matching.find(|rule| rule.action == Action::Block) {
            Some(rule) => Err(format!(
                "blocking rule '{}' matches its replacement; choose another (for a pack's rule, in an override)",
                rule.id
            )),
            None => Ok(()),
        }
    }

    /// Adds what the other engine finds in one reading.
    pub(super) fn ask_external(
        &self,
        text: &str,
        kind: ChannelKind,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        let Some(external) = &self.external else { return Ok(()) };
        for role in self.external_rules.iter().filter(|role| role.channels.contains(kind)) {
            found.extend(external::find(external, role, text)?);
        }
        Ok(())
    }

    pub(super) fn is_built_in(&self, rule: usize) -> bool {
        rule >= self.first_built_in
    }

    pub(super) fn has_built_in_rules(&self) -> bool {
        self.first_built_in < self.rules.len()
    }

    pub(super) fn has_own_rules(&self) -> bool {
        self.first_built_in > 0
    }

    /// Whether JSON's values, read one by one, can have findings that its text has not.
    pub(crate) fn reads_values_apart(&self) -> bool {
        self.has_own_rules() || !self.decodings.has(Decoding::Escapes)
    }

    /// A rule that can only be matched on a whole text, if there is one.
    #[inline]
    pub(crate) fn whole_text_rule(&self) -> Option<&Rule> {
        self.external_rules.first().map(|external| &self.rules[external.rule])
    }

    /// The most characters that a rule can hold back; `None` if there is no bound.
    pub fn hold_back(&self, rule: usize) -> Option<usize> {
        let is_external = self.external_rules.iter().any(|external| external.rule == rule);
        self.engine.program.hold_back(rule).filter(|_| !is_external)
    }

    /// A pattern for another engine that matches folded text wherever the rule can, if there is one.
    pub fn nominator_pattern(&self, rule: usize) -> Option<String> {
        nominator_pattern(self.rules.get(rule)?.pattern.as_deref()?)
    }

    pub fn cache_usage(&self) -> Usage {
        self.engine.usage()
    }

    /// For tests: replaces the prefilter's kernel, which is otherwise the best one.
    #[doc(hidden)]
    pub fn set_kernel(&mut self, kernel: Kernel) {
        self.engine.set_kernel(kernel);
    }
}

fn blame(spec: &RuleSpec, cause: &str) -> String {
    format!("rule '{}': {cause}", spec.id)
}

fn check_set(set: &RuleSpec, members: &[usize], specs: &[RuleSpec]) -> Result<(), &'static str> {
    let is_plain = |member: &usize| {
        specs.get(*member).is_some_and(|spec| !matches!(spec.source, Source::Together(_)))
    };
    if set.action == Action::Redact {
        Err("a together rule cannot redact; set its action to block or flag")
    } else if members.is_empty() || !members.iter().all(is_plain) {
        Err("together does not nest; list rules that have a pattern or terms")
    } else {
        Ok(())
    }
}
