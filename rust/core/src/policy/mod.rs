//! Immutable sets of compiled rules, and what one response has matched of them.

mod allowance;
mod cells;
mod compiled;
mod duplicates;
mod extended;
mod external;
mod layers;
mod members;
mod readings;
mod regions;
mod requested;
mod scan;
mod searcher;
mod stream;
mod table;
mod tally;
mod whole;

pub(crate) use compiled::Compiled;
pub use compiled::Reading;
pub(crate) use duplicates::add_joined;
pub use extended::Policy;
pub use external::{ExternalEngine, ExternalMatch};
pub(crate) use layers::Form;
pub(crate) use readings::Input;
pub(crate) use stream::Stream;
pub(crate) use tally::{Counts, Tally};
