//! What every chunk passes through on its way from a source to a reader. As coroutines, these
//! would cost several times the inspection. They move values; `_gate/live.py` makes every decision.
//!
//! - [`Relay`] awaits the source, and pushes its chunks until there is output or news.
//! - [`ShortCut`] is what `__anext__` returns: a relay's output, or else the attempt's loop.
//! - [`Eager`], with its `Nap`, lets a keep-alive's timer free the reader in the middle of a wait.
//! - [`Drive`] is to a synchronous caller what a task is to the others.
//!
//! The first three hold no mutable borrow while Python runs, since that may call back into them.

mod drive;
mod eager;
mod nap;
mod protocol;
mod relay;
mod short_cut;
mod tasks;

pub use drive::Drive;
pub use eager::Eager;
pub use relay::Relay;
pub use short_cut::ShortCut;
