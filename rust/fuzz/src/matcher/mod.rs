//! Generated rules and texts, and a naive reference that shares no code with the core.

pub mod generate;
mod letters;
pub mod oracles;
pub mod pattern;
pub mod reference;
pub mod rule;
mod search;
