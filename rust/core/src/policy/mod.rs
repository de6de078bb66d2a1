//! A compiled, immutable set of rules, and what one response has matched of it.

mod compiled;
mod duplicates;
mod external;
mod layers;
mod members;
mod readings;
mod regions;
mod scan;
mod tally;
mod whole;

pub use compiled::{Policy, Reading};
pub(crate) use duplicates::add_joined;
pub use external::{ExternalEngine, ExternalMatch};
pub(crate) use layers::Form;
pub(crate) use readings::{Input, Readings};
pub(crate) use tally::Tally;
