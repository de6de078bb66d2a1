//! One pass that rules out most of a woken rule's starts, before any is searched exactly.
//!
//! It follows the rule from every start at once, with its repeats relaxed. That table has no ages
//! and no counts, so it is small where the exact search's would be large.

use std::cell::Cell;
use std::ops::Range;

use super::automata::{Dfa, Mode, UNKNOWN};
use super::compile::Program;
use super::text::Text;
use super::walk::Walk;
use crate::reason::Result;

/// A relaxed repeat may never end, so it is followed no further than this past the last start.
const MAX_OVERRUN: usize = 256;

/// Passes over the `starts` up to the first stretch in which a match may begin, and returns that.
/// If there is none, it is empty and lies after them all.
pub(super) fn sweep(
    program: &Program,
    dfa: &mut Dfa,
    text: Text,
    rule: u32,
    starts: Range<usize>,
) -> Result<Range<usize>> {
    let (end, may_match) = (text.floor(starts.end + MAX_OVERRUN), Cell::new(false));
    let on_wake = |_| {
        may_match.set(true);
        Ok(())
    };
    let row = dfa.blank(program, Mode::Relaxed(rule), text, starts.start);
    let mut walk = Walk { program, dfa, text, row, at: starts.start, on_wake };
    let mut ruled_out = starts.start;
    while ruled_out < starts.end && walk.at < end && !may_match.get() {
        // The table's own transitions first, which is all that most bytes need.
        for &byte in text.slice(walk.at..end).as_bytes() {
            let next = if byte.is_ascii() { walk.dfa.next(walk.row, byte) } else { UNKNOWN };
            if next == UNKNOWN {
                walk.step_char()?;
            } else {
                (walk.row, walk.at) = (next, walk.at + 1);
            }
            if walk.dfa.ages(walk.row).oldest == 0 && !may_match.get() {
                ruled_out = walk.at;
            }
            if next == UNKNOWN || ruled_out >= starts.end {
                break;
            }
        }
    }
    Ok(ruled_out..walk.at)
}
