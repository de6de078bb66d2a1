//! When text may leave: channels, release units, redaction and approval. It knows no wire format.
//!
//! A [`channel`] runs its [`detect`]ors over new text, and its [`cutter`] divides what they have
//! settled into [`unit`]s. The [`response`] takes each unit to [`approval`], which alone lets it go.
//! With a vault, the [`restorer`] follows the [`tokens`], which become values only after that.

mod approval;
mod audience;
mod channel;
mod cutter;
mod detect;
mod edits;
mod finish;
mod inspector;
mod making;
mod options;
mod output;
mod parts;
mod readers;
mod records;
mod response;
mod restorer;
mod sentences;
mod shape;
mod style;
mod surrogates;
mod tokens;
mod unit;
mod whole;

pub(crate) use approval::ChannelId;
pub(crate) use audience::Target;
pub(crate) use channel::Version;
pub(crate) use edits::Edits;
pub use edits::{Redaction, compose_redactions, in_bytes};
pub(crate) use finish::{Finish, FinishKind};
pub(crate) use inspector::{Inspector, Mode};
pub(crate) use making::SEPARATOR;
pub use options::{Limits, Options, Truncation};
pub use output::Item;
pub(crate) use readers::Edge;
pub(crate) use records::{readable, redact_spans};
pub(crate) use response::Response;
pub use response::{CommitError, Pending};
pub(crate) use surrogates::{Halves, split_halves};
pub(crate) use unit::Purpose;
pub use unit::{Unit, UnitKind};
pub(crate) use whole::{Whole, redacted};
