//! Finding the user's own data in a growing text: exact [`values`] and recited [`documents`].
//!
//! A rule's documents are a [`corpus`] of their [`letters`], in which a [`tail`] of the text is looked up, both as it
//! stands and without its [`markup`]. Each of a stream's readings has its own [`matchers`].

mod corpus;
mod documents;
mod letters;
mod markup;
mod matchers;
mod overlaps;
mod radix;
mod suffixes;
mod tail;
mod values;

pub(crate) use corpus::Corpus;
pub(crate) use matchers::{Data, Matchers, Protected};
