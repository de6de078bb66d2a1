//! One [`step`] of the NFA, and the lazy tables that memoise it: [`dfa`] and [`anchored`].

mod anchored;
mod determinize;
mod dfa;
#[allow(unsafe_code)]
mod lanes;
mod probe;
mod step;

pub use anchored::AnchoredDfa;
pub use determinize::{Goal, Mode, NO_AGE};
pub use dfa::{Ages, Dfa, Generation, Row, UNKNOWN};
pub use lanes::{Lanes, MIN_BLOCK};
pub use probe::{Probe, Reached};
pub use step::{Match, NfaStep, Scratch, Symbol, Thread, UNSET};
