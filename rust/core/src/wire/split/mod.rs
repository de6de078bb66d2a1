//! `split_events`: the approved start of the first waiting event's text leaves in an event of its own.
//!
//! Such a *start* has that text and only what the format's `Splitting` names. The provider's own event
//! then waits as any other does, and leaves with the rest of the text and all else that it has.

mod front;
mod numbering;
mod splitter;
mod stencil;

pub(super) use splitter::Splitter;
