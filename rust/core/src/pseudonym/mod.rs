//! Pseudonyms: tokens that stand for a prompt's values, and the way back.
//!
//! A [`vault`] makes each [`token`] under some [`terms`], and remembers it. The [`finder`] reads
//! tokens in a model's text, and [`known`] reads their values in a prompt.

mod contents;
mod finder;
mod known;
mod starts;
mod terms;
mod token;
mod vault;

pub(crate) use contents::{Contents, Entry, Provenance};
pub(crate) use finder::{Finder, Sighting};
pub(crate) use known::Known;
pub use terms::Terms;
pub use vault::Vault;
