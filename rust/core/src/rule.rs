//! What a rule is made of. Matching and everything above it share these.

mod exceptions;
mod filter;
mod hosts;
mod mask;
mod origin;
mod patterns;
mod samples;
pub(crate) mod syntax;
mod tools;
mod values;

use std::sync::Arc;

pub(crate) use exceptions::Exceptions;
pub use exceptions::ExceptionsSpec;
pub(crate) use filter::Filter;
pub use filter::FilterSpec;
pub(crate) use hosts::Hosts;
pub use mask::Mask;
pub use origin::Origin;
pub(crate) use origin::Origins;
pub(crate) use patterns::AllowLists;
pub(crate) use samples::is_sample;
use strum::{EnumString, IntoStaticStr};
pub(crate) use tools::{Argument, ToolGlobs};
pub(crate) use values::{Values, comparable, with_grouping};

use crate::values::ValueSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Block,
    Redact,
    Flag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ChannelKind {
    Text,
    Reasoning,
    Tool,
    Other,
}

impl ChannelKind {
    pub const ALL: [Self; 4] = [Self::Text, Self::Reasoning, Self::Tool, Self::Other];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ChannelKinds(u8);

impl ChannelKinds {
    pub fn of(kinds: &[ChannelKind]) -> Self {
        kinds.iter().copied().fold(Self::default(), Self::with)
    }

    pub fn with(self, kind: ChannelKind) -> Self {
        Self(self.0 | 1 << kind as u8)
    }

    pub fn contains(self, kind: ChannelKind) -> bool {
        self.0 & 1 << kind as u8 != 0
    }
}

#[derive(Clone)]
pub enum Source {
    Pattern(String),
    Terms(Vec<String>),
    /// The positions of the member rules.
    Together(Vec<usize>),
    /// Matched by the policy's `ExternalEngine`.
    External,
    Values(Arc<ValueSet>),
    Documents(DocumentsSpec),
}

#[derive(Clone)]
pub struct DocumentsSpec {
    pub texts: Vec<String>,
    /// The parts of each request that are documents too.
    pub from: Vec<Origin>,
    pub min_chars: usize,
}

#[derive(Clone)]
pub struct PseudonymSpec {
    pub restore_to: Vec<String>,
    pub restore_from: Vec<Origin>,
}

/// What takes a value's place, where it can, before the rule's replacement does.
#[derive(Clone, Default)]
pub struct Style {
    pub pseudonym: Option<PseudonymSpec>,
    pub mask: Option<Mask>,
}

#[derive(Clone)]
pub struct RuleSpec {
    pub id: String,
    pub source: Source,
    pub action: Action,
    pub replacement: String,
    pub channels: Vec<ChannelKind>,
    pub filter: FilterSpec,
    pub exceptions: ExceptionsSpec,
    pub style: Style,
}
