//! The engine of holdback: no I/O, no clock, no Python.
//!
//! Dependencies point one way:
//! `meter` → `budget` and `census` → `session` → `wire` → `release` → `policy` → `pseudonym`,
//! `protected` and `tables` → `decoding` → `matching` → `rule` → `values`.

#![deny(unsafe_code)]
#![warn(clippy::undocumented_unsafe_blocks)]

#[allow(unsafe_code)]
mod bits;
mod budget;
mod census;
mod decoding;
mod fold;
mod growth;
mod json;
mod matching;
mod meter;
mod policy;
mod protected;
mod pseudonym;
mod reason;
mod release;
mod rule;
mod session;
mod symbols;
mod tables;
mod validate;
mod values;
mod wire;

pub use budget::{Account, Budget, Quota};
pub use census::Census;
pub use decoding::{Decoding, Decodings};
pub use fold::fold;
#[doc(hidden)]
pub use matching::Kernel;
pub use matching::{Finding, Usage};
pub use meter::{Count, Meter, Step};
pub use policy::{ExternalEngine, ExternalMatch, Policy, Reading};
pub use pseudonym::{Terms, Vault};
pub use reason::Reason;
pub use release::{
    CommitError, Item, Limits, Options, Pending, Redaction, Truncation, Unit, UnitKind,
    compose_redactions, in_bytes,
};
pub use rule::{
    Action, ChannelKind, DocumentsSpec, ExceptionsSpec, FilterSpec, Mask, Origin, PseudonymSpec,
    RuleSpec, Source, Style,
};
pub use session::{Delivery, Session};
#[doc(hidden)]
pub use validate::names as validator_names;
pub use values::{Bytes, IndexWriter, LeftOut, ValueSet};
pub use wire::{Body, Expected, Format, Outline, RequestLine, Route, SseDecoder, SseEvent};

/// Whether this is the build that drops every finding, which only the benchmarks' check may load.
pub const FINDS_NOTHING: bool = cfg!(feature = "finds-nothing");
