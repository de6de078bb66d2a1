//! What the fuzz targets share. It reaches the core through its public API only.

pub mod dice;
pub mod heap;
pub mod matcher;
pub mod rules;
pub mod text;
pub mod wire;
