//! The streaming matcher.
//!
//! Patterns and terms compile to one [`nfa`] over an [`alphabet`] of character classes, and
//! [`step`] moves its threads over one symbol. Two stages use that one step:
//!
//! - [`dfa`] memoises it for all rules at once. Its states know how long ago each thread began,
//!   which is how much text must be held. It hands over a thread that matches or grows old.
//! - [`confirm`] then runs that one rule with real offsets until it has no thread left.
//!
//! [`matcher`] drives both over a stream, and [`lanes`] speeds up the first on bulk text.

mod alphabet;
mod confirm;
mod dfa;
mod expr;
mod lanes;
mod matcher;
mod nfa;
mod nominator;
mod program;
mod sets;
mod step;
mod syntax;
mod terms;
mod text;

pub(crate) use matcher::Matcher;
pub(crate) use program::{Program, ProgramBuilder, Role, nominator_pattern};
pub(crate) use syntax::parse as parse_pattern;
pub(crate) use text::{Text, Window};

/// A rule's match, as byte offsets into the original text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub start: usize,
    pub end: usize,
    /// The rule's position in its policy.
    pub rule: usize,
}
