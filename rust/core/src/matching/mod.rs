//! The streaming matcher.
//!
//! Patterns and terms compile to one [`nfa`] over an [`alphabet`] of character classes, and
//! [`step`] moves its threads over one symbol. Everything else memoises that one step, in lazy
//! tables that [`successor`] fills. The first two are [`dfa`]s:
//!
//! - The *stream* table runs all rules at once. Its states know how long ago each thread began,
//!   which is how much text must be held. It wakes a rule whose thread matches or grows old.
//! - The *scout* table looks only for a short piece that each match must contain ([`scout`]). It
//!   has far fewer states, so it reads bulk text ([`walk`]), all but a chunk's tail: from the
//!   places at which the [`sieve`] stops, or else in [`lanes`].
//! - A woken rule is searched exactly ([`confirm`]): start by start in the [`anchored`] table, and
//!   thread by thread where a match is long or still open.
//!
//! [`matcher`] drives them over a stream.

mod alphabet;
mod anchored;
mod confirm;
mod dfa;
mod engine;
mod expr;
mod lanes;
mod matcher;
mod nfa;
mod nominator;
mod program;
mod scout;
mod sets;
mod sieve;
mod step;
mod successor;
mod terms;
mod text;
mod walk;

pub(crate) use engine::Engine;
pub(crate) use matcher::Matcher;
pub(crate) use nominator::nominator_pattern;
pub(crate) use program::{ProgramBuilder, Role};
pub(crate) use text::{Text, Window};

/// A rule's match, as byte offsets into the original text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub start: usize,
    pub end: usize,
    /// The rule's position in its policy.
    pub rule: usize,
}
