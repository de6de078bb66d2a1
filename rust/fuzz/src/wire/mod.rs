//! Provider streams: a client that shares no code with the core, and the oracles built on it.

mod approval;
mod chunks;
mod client;
mod endings;
pub mod event_stream;
pub mod exemptions;
mod joined;
mod metering;
pub mod mutator;
pub mod oracles;
mod readers;
mod run;
mod splitting;
pub mod sse;

pub use run::Setup;
