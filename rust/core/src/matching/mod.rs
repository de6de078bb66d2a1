//! The streaming matcher. `docs/matcher.md` derives it from the naive algorithm.
//!
//! From the bottom up: [`compile`] turns rules into an immutable program. [`automata`] step its
//! threads, and memoise the steps in lazy tables. The [`prefilter`] finds the places in bulk text
//! that are worth a step. [`walk`] takes [`text`] through the tables, which wake rules, and
//! [`confirm`] searches those exactly, where a [`sweep`] leaves a doubt.
//! An [`engine`] is a program with a [`pool`] of such tables,
//! and a [`matcher`] is one stream's progress through it.

mod automata;
mod compile;
mod confirm;
mod engine;
mod label;
mod matcher;
mod pool;
mod prefilter;
mod sweep;
mod text;
mod walk;

pub(crate) use compile::{ProgramBuilder, Role, nominator_pattern};
pub use confirm::Finding;
pub(crate) use engine::Engine;
pub use engine::Usage;
pub(crate) use label::{COLON, rules_cued_by, rules_naming};
pub(crate) use matcher::Matcher;
pub use prefilter::Kernel;
pub(crate) use text::{Text, Window};
