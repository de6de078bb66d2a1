//! Spellings and JSON: encoders that share no code with the core, and the oracles built on them.

pub mod encoders;
mod escapes;
pub mod generate;
pub mod oracles;
