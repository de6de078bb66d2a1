//! Carrying out each event's claims, against the response's structure so far.

mod dispatch;
mod echoes;
mod logprobs;
mod reader;
mod repeat;
mod structure;

pub(super) use reader::EventReader;
pub(super) use repeat::Repeat;
pub(super) use structure::Tracker;
