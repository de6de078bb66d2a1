//! Rules that are compiled together, and share their tables.

use std::sync::Arc;

use super::external::{self, ExternalEngine};
use crate::decoding::{Decoding, Decodings, Triggers};
use crate::matching::{Engine, Finding, Matcher, ProgramBuilder, Role, Text, nominator_pattern};
use crate::protected::{Corpus, Data, Protected};
use crate::pseudonym::Terms;
use crate::reason::Result;
use crate::rule::{
    Action, AllowLists, ChannelKind, ChannelKinds, DocumentsSpec, Exceptions, Filter, Hosts, Mask,
    Origin, Origins, RuleSpec, Source,
};

pub(crate) struct Rule {
    pub id: String,
    pub action: Action,
    pub replacement: Arc<str>,
    pub pseudonym: Option<Arc<Terms>>,
    pub mask: Option<Mask>,
    pub exceptions: Exceptions,
    /// Whether text waits for the rule: it alters the output, or a blocking set needs it.
    pub holds: bool,
    pub finds_links: bool,
    pub has_values: bool,
    pub has_documents: bool,
    /// Those that it passes links to.
    pub hosts: Hosts,
    pattern: Option<String>,
}

impl Rule {
    /// Whether it reads the text with its tokens restored, rather than as it came.
    pub fn judges_restored_text(&self) -> bool {
        // Tokens would break a recital into short runs, unless the rule makes one of the whole run.
        let finds_recitals = self.has_documents && self.pseudonym.is_none();
        self.action == Action::Block || self.finds_links || finds_recitals
    }

    fn new(spec: &RuleSpec, holds: bool) -> Result<Self, String> {
        let terms = spec.style.pseudonym.as_ref().map(|it| Terms::new(&spec.id, it)).transpose()?;
        Ok(Self {
            id: spec.id.clone(),
            action: spec.action,
            replacement: spec.replacement.as_str().into(),
            pseudonym: terms.map(Arc::new),
            mask: spec.style.mask,
            exceptions: Exceptions::new(&spec.exceptions)?,
            holds,
            finds_links: spec.filter.allowed_hosts.is_some(),
            has_values: matches!(spec.source, Source::Values(_)),
            has_documents: matches!(spec.source, Source::Documents(_)),
            hosts: Hosts::new(spec.filter.allowed_hosts.as_deref().unwrap_or_default()),
            pattern: if let Source::Pattern(it) = &spec.source { Some(it.clone()) } else { None },
        })
    }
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

/// What some of the rules have, so that a response need not look at each.
pub(super) struct Features {
    pub blocking_rules: bool,
    pub judges_of_restored_text: bool,
    pub allowed_values: bool,
    pub allowed_origins: Origins,
    pub tool_globs: bool,
}

impl Features {
    fn of(rules: &[Rule]) -> Self {
        let any = |has: fn(&Rule) -> bool| rules.iter().any(has);
        Self {
            blocking_rules: any(|rule| rule.action == Action::Block),
            judges_of_restored_text: any(Rule::judges_restored_text),
            allowed_values: any(|rule| !rule.exceptions.values.is_empty()),
            allowed_origins: rules
                .iter()
                .map(|rule| rule.exceptions.origins)
                .fold(Origins::default(), Origins::or),
            tool_globs: any(|rule| rule.exceptions.name_tools()),
        }
    }
}

pub(crate) struct Compiled {
    pub(crate) decodings: Decodings,
    pub(crate) triggers: Triggers,
    /// The number, in its policy, of the first of these rules.
    pub(super) first_rule: usize,
    /// The rules before this number are the policy's own.
    first_built_in: usize,
    rules: Vec<Rule>,
    pub(super) has: Features,
    pub(crate) engine: Engine,
    pub(super) protected: Vec<Protected>,
    /// The rules with `documents_from`, by number, without their other documents.
    pub(super) from_requests: Vec<(usize, RuleSpec)>,
    pub(super) sets: Vec<RuleSet>,
    external_rules: Vec<Role>,
    external: Option<ExternalEngine>,
}

impl Compiled {
    /// The rules are numbered on from the `earlier` ones, which their sets may name.
    pub(super) fn new(
        specs: &[RuleSpec],
        earlier: &[&Self],
        reading: Reading,
        cache_bytes: usize,
        external: Option<ExternalEngine>,
    ) -> Result<Self, String> {
        let first_rule = earlier.last().map_or(0, |last| last.end());
        let mut holds: Vec<bool> = specs.iter().map(|spec| spec.action != Action::Flag).collect();
        for spec in specs {
            let Source::Together(members) = &spec.source else { continue };
            check_set(spec, members, specs, earlier).map_err(|cause| blame(spec, &cause))?;
            let own = members.iter().filter_map(|member| member.checked_sub(first_rule));
            own.for_each(|member| holds[member] |= spec.action == Action::Block);
        }
        Self::build((first_rule, specs), &holds, reading, cache_bytes, external)
    }

    /// `holds` says for each rule whether text waits for it.
    fn build(
        (first_rule, specs): (usize, &[RuleSpec]),
        holds: &[bool],
        Reading { decodings, built_in_rules }: Reading,
        cache_bytes: usize,
        external: Option<ExternalEngine>,
    ) -> Result<Self, String> {
        let mut builder = ProgramBuilder::default();
        builder.has_marks = decodings.has(Decoding::Markup);
        let (mut rules, mut sets, mut external_rules) = (Vec::new(), Vec::new(), Vec::new());
        let (mut protected, mut from_requests) = (Vec::new(), Vec::new());
        let mut allow_lists = AllowLists::new();
        for ((rule, spec), &holds) in (first_rule..).zip(specs).zip(holds) {
            let channels = ChannelKinds::of(&spec.channels);
            let blamed = |cause: String| blame(spec, &cause);
            let filter = Filter::new(&spec.filter, &mut allow_lists).map_err(blamed)?;
            let role = Role { rule, channels, holds, filter };
            match &spec.source {
                Source::Pattern(source) => builder.add_pattern(source, role).map_err(blamed)?,
                Source::Terms(terms) => builder.add_terms(terms, role).map_err(blamed)?,
                Source::Together(members) => {
                    sets.push(RuleSet { rule, members: members.clone(), channels })
                }
                Source::External if external.is_some() => external_rules.push(role),
                Source::External => return Err(blame(spec, "it has no engine; give one")),
                Source::Values(set) => {
                    protected.push(Protected::new(spec, role, Data::Values(Arc::clone(set))))
                }
                Source::Documents(documents) => {
                    let corpus =
                        Corpus::new(&documents.texts, documents.min_chars).map_err(blamed)?;
                    protected.extend(
                        corpus.map(|it| Protected::new(spec, role, Data::Documents(it.into()))),
                    );
                    if !documents.from.is_empty() {
                        from_requests.push((rule, with_texts(spec, |_| Vec::new())));
                    }
                }
            }
            rules.push(Rule::new(spec, holds).map_err(blamed)?);
        }
        Ok(Self {
            decodings,
            triggers: Triggers::new(decodings),
            first_rule,
            first_built_in: first_rule + rules.len().saturating_sub(built_in_rules),
            has: Features::of(&rules),
            rules,
            engine: Engine::new(builder.build()?, cache_bytes),
            protected,
            from_requests,
            sets,
            external_rules,
            external,
        })
    }

    pub(super) fn first_from_request(&self) -> Option<usize> {
        self.from_requests.first().map(|(rule, _)| *rule)
    }

    /// Each rule with `documents_from` again, alone and under its own number, with its texts of a request.
    pub(super) fn for_request(
        &self,
        documents: &[(Origin, String)],
    ) -> impl Iterator<Item = Result<Self, String>> {
        let reading = Reading { decodings: self.decodings, built_in_rules: 0 };
        let compile = move |(rule, spec): &(usize, RuleSpec)| {
            let spec = with_texts(spec, |from| {
                let own = documents.iter().filter(|(origin, _)| from.contains(origin));
                own.map(|(_, text)| text.clone()).collect()
            });
            let (holds, cache_bytes) = ([self.rule(*rule).holds], self.engine.cache_bytes());
            Self::build((*rule, &[spec]), &holds, reading, cache_bytes, None)
        };
        let is_idle =
            |part: &Result<Self, _>| part.as_ref().is_ok_and(|it| it.protected.is_empty());
        self.from_requests.iter().map(compile).filter(move |part| !is_idle(part))
    }

    pub(crate) fn rule(&self, number: usize) -> &Rule {
        &self.rules[number - self.first_rule]
    }

    /// The number after that of its last rule.
    fn end(&self) -> usize {
        self.first_rule + self.rules.len()
    }

    pub(super) fn check_replacement(&self, spec: &RuleSpec) -> Result<(), String> {
        if spec.replacement.is_empty() {
            return Err(blame(
                spec,
                "the replacement is empty; give a label such as \"[removed]\"",
            ));
        }
        let mut findings = Vec::new();
        for kind in spec.channels.iter().filter(|_| self.has.blocking_rules) {
            // Not by values or documents: a customer called Stripe must not keep a policy from loading.
            Matcher::new(*kind)
                .finish(&self.engine, Text::whole(&spec.replacement), &mut findings)
                .and_then(|()| self.ask_external(&spec.replacement, *kind, &mut findings))
                .map_err(|_| blame(spec, "the replacement cannot be checked; shorten it"))?;
        }
        let mut matching = findings.iter().map(|found| self.rule(found.rule));
        let Some(Rule { id, .. }) = matching.find(|rule| rule.action == Action::Block) else {
            return Ok(());
        };
        let way_out = "choose another (for a pack's rule, in an override)";
        Err(blame(spec, &format!("blocking rule '{id}' matches its replacement; {way_out}")))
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
        self.first_built_in < self.end()
    }

    pub(super) fn has_own_rules(&self) -> bool {
        self.first_built_in > self.first_rule
    }

    pub(super) fn reads_values_apart(&self) -> bool {
        self.has_own_rules() || !self.decodings.has(Decoding::Escapes)
    }

    pub(crate) fn whole_text_rule(&self) -> Option<&Rule> {
        self.external_rules.first().map(|external| self.rule(external.rule))
    }

    pub(super) fn hold_back(&self, rule: usize) -> Option<usize> {
        let roles = self.external_rules.iter().chain(self.protected.iter().map(|it| &it.role));
        let mut unbounded = roles.map(|it| it.rule).chain(self.from_requests.iter().map(|it| it.0));
        self.engine.program.hold_back(rule).filter(|_| !unbounded.any(|own| own == rule))
    }

    pub(super) fn nominator_pattern(&self, rule: usize) -> Option<String> {
        nominator_pattern(self.rules.get(rule)?.pattern.as_deref()?)
    }
}

fn blame(spec: &RuleSpec, cause: &str) -> String {
    format!("rule '{}': {cause}", spec.id)
}

/// A document rule with other texts, which may depend on its `documents_from`.
fn with_texts(spec: &RuleSpec, texts: impl FnOnce(&[Origin]) -> Vec<String>) -> RuleSpec {
    let mut spec = spec.clone();
    if let Source::Documents(DocumentsSpec { texts: own, from, .. }) = &mut spec.source {
        *own = texts(from);
    }
    spec
}

fn check_set(
    set: &RuleSpec,
    members: &[usize],
    specs: &[RuleSpec],
    earlier: &[&Compiled],
) -> Result<(), String> {
    let first_rule = earlier.last().map_or(0, |last| last.end());
    let is_plain = |member: &usize| match member.checked_sub(first_rule) {
        Some(own) => specs.get(own).is_some_and(|it| !matches!(it.source, Source::Together(_))),
        None => earlier.iter().flat_map(|part| &part.sets).all(|it| it.rule != *member),
    };
    let earlier_rule =
        |member: &usize| earlier.iter().find(|it| *member < it.end()).map(|it| it.rule(*member));
    let lets_text_go = members.iter().filter_map(earlier_rule).find(|rule| !rule.holds);
    if set.action == Action::Redact {
        Err("a together rule cannot redact; set its action to block or flag".into())
    } else if members.is_empty() || !members.iter().all(is_plain) {
        Err("together does not nest; list rules that have a pattern or terms".into())
    } else if let Some(Rule { id, .. }) = lets_text_go.filter(|_| set.action == Action::Block) {
        Err(format!(
            "its member '{id}' only flags, so text does not wait for it; put this rule in the policy that has that one"
        ))
    } else {
        Ok(())
    }
}
