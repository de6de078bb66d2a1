//! Decoding: the texts that a reader may make of a text.
//!
//! A [`layer`] undoes one level of some [`spelling`]s in the text of the layer before it, and maps
//! offsets between the two. The spellings are [`escapes`], [`binary`] runs and [`rendering`] marks.
//! The [`structure`] follows JSON, whose own escapes are the first layer. No rule is known here.

mod binary;
mod cursor;
mod escapes;
mod layer;
mod names;
mod rendering;
mod spelling;
mod structure;
mod survey;
mod value;

pub(crate) use cursor::{Cursor, Miss, Read, plain_unless};
pub(crate) use layer::Layer;
pub(crate) use names::MAX_LAYERS;
pub use names::{Decoding, Decodings};
pub(crate) use rendering::MAX_UNDERSCORES;
pub(crate) use spelling::{Triggers, has_spelling, is_drawn_or_hidden};
pub(crate) use structure::{Structure, Syntax};
pub(crate) use survey::{has_mark, opens_emphasis, possible_spellings};
pub(crate) use value::{as_shown, spellings_of};
