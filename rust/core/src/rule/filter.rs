//! The tests that can turn a match down. All but the hosts see folded text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::hosts::Hosts;
use super::patterns::{AllowLists, Patterns};
use crate::fold::{fold, is_stand_in};
use crate::validate;

const LONG_PATTERN_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub struct FilterSpec {
    /// Patterns that discard a match when found in its value.
    pub allow: Vec<String>,
    /// Patterns that discard a match when found in it, context included.
    pub allow_match: Vec<String>,
    /// For a rule that finds links: discards a URL at one of these hosts.
    pub allowed_hosts: Option<Vec<String>>,
    pub min_entropy: Option<f64>,
    pub validate: Option<String>,
    /// Patterns that waive `validate` when found in a match, context included.
    pub validate_unless: Vec<String>,
    /// Patterns for the labels of a table that these tests need to see before a cell.
    pub headers: Vec<String>,
    /// Whether all these patterns are known to compile, as a built-in pack's are.
    pub is_tested: bool,
}

#[derive(Default)]
pub(crate) struct Filter {
    allow: List,
    /// Such as a list of a thousand words: slow to start, so it is asked last.
    allow_long: List,
    allow_match: List,
    hosts: Option<Hosts>,
    min_entropy: Option<f64>,
    validator: Option<fn(&str) -> bool>,
    validate_unless: List,
    headers: List,
}

type List = Option<Arc<Patterns>>;

impl Filter {
    pub fn new<'a>(spec: &'a FilterSpec, lists: &mut AllowLists<'a>) -> Result<Self, String> {
        let validator = |name: &String| {
            validate::by_name(name).ok_or_else(|| {
                format!("unknown validator '{name}'; use one of {}", validate::names().join(", "))
            })
        };
        let (long, short) = spec.allow.iter().partition(|it| it.len() > LONG_PATTERN_BYTES);
        let mut list = |key: &str, sources| {
            Patterns::new(sources, spec.is_tested, lists).map_err(|cause| format!("{key}: {cause}"))
        };
        Ok(Self {
            allow: list("allow", short)?,
            allow_long: list("allow", long)?,
            allow_match: list("allow_match", spec.allow_match.iter().collect())?,
            hosts: spec.allowed_hosts.as_deref().map(Hosts::new),
            min_entropy: spec.min_entropy,
            validator: spec.validate.as_ref().map(validator).transpose()?,
            validate_unless: list("validate_unless", spec.validate_unless.iter().collect())?,
            headers: list("headers", spec.headers.iter().collect())?,
        })
    }

    /// Compiles the lists that have not been asked yet.
    pub fn prepare(&self) {
        let Self { allow, allow_long, allow_match, validate_unless, headers, .. } = self;
        for list in [allow, allow_long, allow_match, validate_unless, headers].into_iter().flatten()
        {
            list.compiled();
        }
    }

    /// Whether it turns no match down.
    pub fn is_empty(&self) -> bool {
        [&self.allow, &self.allow_long, &self.allow_match].iter().all(|list| list.is_none())
            && self.hosts.is_none()
            && self.min_entropy.is_none()
            && !self.validates()
    }

    pub fn names_headers(&self) -> bool {
        self.headers.is_some()
    }

    pub fn names_header(&self, label: &str) -> bool {
        self.headers.as_ref().is_some_and(|headers| headers.occur_in(label) != Some(false))
    }

    pub fn validates(&self) -> bool {
        self.validator.is_some()
    }

    pub fn is_valid<'a>(&self, value: &str, whole_match: impl FnOnce() -> Cow<'a, str>) -> bool {
        self.validator.is_none_or(|is_valid| is_valid(value))
            || self
                .validate_unless
                .as_ref()
                .is_some_and(|label| label.occur_in(&whole_match()) != Some(false))
    }

    /// `original` is the value before folding.
    pub fn discards<'a>(&self, original: &str, whole_match: impl FnOnce() -> Cow<'a, str>) -> bool {
        let value = &*fold(original);
        self.min_entropy.is_some_and(|min| entropy(value) < min)
            || self.hosts.as_ref().is_some_and(|hosts| is_listed(hosts, original))
            || self.allow.as_ref().is_some_and(|allow| allow.occur_in(value) == Some(true))
            || self
                .allow_match
                .as_ref()
                .is_some_and(|allow| allow.occur_in(&whole_match()) == Some(true))
            || self.allow_long.as_ref().is_some_and(|allow| allow.occur_in(value) == Some(true))
    }
}

/// A decoded link is judged without its markup. It may also end there, before a word such as the
/// footnote in `https://example.com<sup>1`.
fn is_listed(hosts: &Hosts, url: &str) -> bool {
    let Some((link, word)) = url.rsplit_once(is_stand_in) else { return hosts.allow(url) };
    let allow = |url: &str| hosts.allow(&url.replace(is_stand_in, ""));
    allow(url) || word.chars().all(char::is_alphanumeric) && allow(link)
}

/// Shannon entropy in bits a character.
fn entropy(value: &str) -> f64 {
    let mut ascii = [0u32; 128];
    let mut others = BTreeMap::<char, u32>::new();
    for c in value.chars() {
        *ascii.get_mut(c as usize).unwrap_or_else(|| others.entry(c).or_default()) += 1;
    }
    let length = value.chars().count() as f64;
    let counts = ascii.iter().chain(others.values()).filter(|count| **count > 0);
    counts.map(|count| f64::from(*count) / length).map(|share| -share * share.log2()).sum()
}
