//! One [`step`] of the NFA, and the lazy tables that memoise it: [`dfa`], [`anchored`] and [`moves`].

mod anchored;
mod determinize;
mod dfa;
#[allow(unsafe_code)]
mod lanes;
mod moves;
mod probe;
mod step;

pub use anchored::AnchoredDfa;
pub use determinize::{Goal, Mode, NO_AGE};
pub use dfa::{Ages, Dfa, Generation, Row, UNKNOWN};
pub use lanes::{Lanes, MIN_BLOCK};
pub use moves::Moves;
pub use probe::{Probe, Reached};
pub use step::{Match, Symbol, Thread, UNSET};
