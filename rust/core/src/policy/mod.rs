//! A compiled, immutable set of rules, and what one response has matched of it.

mod compiled;
mod external;
mod tally;

pub use compiled::Policy;
pub use external::{ExternalEngine, ExternalMatch};
pub(crate) use tally::Tally;
