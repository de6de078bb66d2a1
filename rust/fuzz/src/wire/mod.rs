//! Provider streams: a client that shares no code with the core, and the oracles built on it.

mod approval;
mod client;
pub mod event_stream;
pub mod mutator;
pub mod oracles;
mod run;
pub mod sse;

pub use run::Setup;
