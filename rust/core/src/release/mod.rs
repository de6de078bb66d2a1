//! When text may leave: channels, release units, redaction and approval. It knows no wire format.
//!
//! A [`channel`] runs its [`detect`]ors over new text, and its [`cutter`] divides what they have
//! settled into [`unit`]s. The [`response`] takes each unit to [`approval`], which alone lets it go.

mod approval;
mod channel;
mod cutter;
mod detect;
mod edits;
mod finish;
mod inspector;
mod options;
mod output;
mod parts;
mod records;
mod response;
mod sentences;
mod shape;
mod surrogates;
mod unit;
mod whole;

pub(crate) use approval::ChannelId;
pub(crate) use channel::Channel;
pub(crate) use detect::Edge;
pub use edits::{Redaction, compose_redactions};
pub(crate) use finish::{Finish, FinishKind};
pub use options::{Limits, Options, Truncation};
pub use output::Item;
pub(crate) use records::{readable, redact_spans};
pub(crate) use response::Response;
pub use response::{CommitError, Pending};
pub(crate) use surrogates::{Halves, split_halves};
pub(crate) use unit::Purpose;
pub use unit::{Unit, UnitKind};
pub(crate) use whole::{Whole, redacted};
