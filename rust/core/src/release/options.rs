//! Settings that any number of responses share.

use std::sync::Arc;

use super::unit::Unit;
use crate::matching::{Engine, ProgramBuilder};
use crate::policy::Policy;

const BOUNDARY_CACHE_BYTES: usize = 1 << 20;

/// Exactly at a limit passes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_event_bytes: usize,
    pub max_total_bytes: usize,
    pub max_held_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_event_bytes: 8 << 20, max_total_bytes: 128 << 20, max_held_bytes: 64 << 20 }
    }
}

/// What leaves when a length limit ends a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truncation {
    /// Nothing more.
    Withhold,
    Settled,
    /// All the text, though its tail may be the start of a value.
    All,
}

#[derive(Clone)]
pub struct Options {
    pub(crate) policy: Arc<Policy>,
    pub(crate) unit: Unit,
    pub(crate) sentence_boundary: Option<Arc<Engine>>,
    pub limits: Limits,
    pub(super) max_sentence_chars: usize,
    pub release_truncated: Truncation,
    /// A completion signal needs no finish reason, and text may follow one.
    pub lenient_endings: bool,
    pub allow_non_text: bool,
    /// An event's approved start leaves at once, in an event of its own.
    pub split_events: bool,
}

impl Options {
    /// Fails if a rule needs more context than the unit gives.
    pub fn new(policy: Arc<Policy>, unit: Unit) -> Result<Self, String> {
        check_fit(&policy, unit)?;
        Ok(Self {
            policy,
            unit,
            sentence_boundary: None,
            limits: Limits::default(),
            max_sentence_chars: 480,
            release_truncated: Truncation::Withhold,
            lenient_endings: false,
            allow_non_text: false,
            split_events: false,
        })
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The same settings for another policy. Fails as `new` does.
    pub fn with_policy(&self, policy: Arc<Policy>) -> Result<Self, String> {
        check_fit(&policy, self.unit).map(|()| Self { policy, ..self.clone() })
    }

    pub fn set_max_sentence_chars(&mut self, chars: isize) -> Result<(), &'static str> {
        self.max_sentence_chars = chars.unsigned_abs();
        if chars < 1 { Err("max_sentence_chars must be at least 1") } else { Ok(()) }
    }

    /// Ends sentences where matches of `pattern` end.
    pub fn set_sentence_boundary(&mut self, pattern: &str) -> Result<(), String> {
        let mut builder = ProgramBuilder::default();
        builder.add_boundary(pattern).map_err(|cause| format!("sentence_boundary: {cause}"))?;
        let engine = Engine::new(builder.build()?, BOUNDARY_CACHE_BYTES);
        engine.prepare();
        self.sentence_boundary = Some(engine.into());
        Ok(())
    }
}

fn check_fit(policy: &Policy, unit: Unit) -> Result<(), String> {
    let Some(rule) = policy.whole_text_rule().filter(|_| unit != Unit::Answer) else {
        return Ok(());
    };
    Err(format!("rule '{}': engine = \"regex\" needs the whole text; use the answer unit", rule.id))
}
