//! Prompts and error bodies, which a session takes in one chunk.

pub mod generate;
pub mod oracles;
