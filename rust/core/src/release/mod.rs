//! When text may leave: channels, release units, redaction and approval. It knows no wire format.

mod channel;
mod edits;
mod inspector;
mod ledger;
mod options;
mod outcome;
mod output;
mod prose;
mod records;
mod response;
mod sentences;
mod surrogates;

pub(crate) use channel::{Channel, Purpose};
pub(crate) use inspector::Counting;
pub use ledger::{CommitError, Pending, Redaction};
pub use options::{Limits, Options, Unit};
pub(crate) use outcome::{Finish, Outcome};
pub(crate) use output::Output;
pub use output::{Item, UnitKind};
pub(crate) use response::{ChannelId, Response};
pub(crate) use surrogates::{Halves, split_halves};
