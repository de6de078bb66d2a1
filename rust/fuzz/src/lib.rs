//! What the fuzz targets share. It reaches the core through its public API only.

pub mod bodies;
pub mod decoding;
pub mod dice;
pub mod heap;
pub mod json;
pub mod marker;
pub mod matcher;
pub mod rules;
pub mod text;
pub mod wire;
