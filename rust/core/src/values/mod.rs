//! Sets of exact values: a [`list`] in memory, or an [`index`] of keyed hashes in a file.
//!
//! Both hold each value's [`key`], and answer the same questions about a key that is growing.

mod bloom;
mod header;
mod index;
mod key;
mod lengths;
mod list;
mod set;
mod writer;

pub use index::Bytes;
pub use key::LeftOut;
pub(crate) use key::{BreakTag, Gap, Key, WIDE_GAP, WORD_BREAK};
pub(crate) use set::Lookup;
pub use set::ValueSet;
pub use writer::IndexWriter;
