//! Terms, as a trie inside the automaton: a live term is one thread, however many terms there are.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::compose;

use super::expr::Look;
use super::nfa::{Edges, Nfa, OPENING_BYTES, State, StateId};
use super::sets::{Sets, TERM_WORD, UNSPACED};
use crate::fold::{caseless, fold};

const MAX_TERM_CHARS: usize = 1024;
const MAX_STATES: usize = 7_000_000;
const EMPTY_NODE: State = State::Term { edges: Edges::None, exit: None };

/// Returns the first state and the length of the longest spelling.
pub fn add_terms(
    nfa: &mut Nfa,
    sets: &mut Sets,
    terms: &[String],
) -> Result<(StateId, usize), String> {
    let whole_word =
        Look::OutsideWord { word: sets.intern(&TERM_WORD), unspaced: sets.intern(&UNSPACED) };
    let matched = nfa.add(State::Match);
    let exit = nfa.add_look(whole_word, matched);
    let root = nfa.add(EMPTY_NODE);
    let mut longest = 0;
    for (number, term) in (1..).zip(terms) {
        let term = fold(term).split_whitespace().collect::<Vec<_>>().join(" ");
        if term.is_empty() {
            return Err(format!("term {number} has no visible character; remove it"));
        }
        if term.chars().count() > MAX_TERM_CHARS {
            return Err(format!(
                "term {number} is longer than {MAX_TERM_CHARS} characters; shorten it"
            ));
        }
        longest = longest.max(insert(nfa, root, term.nfd(), exit));
        if !term.is_ascii() {
            // These letters change length with their case.
            let respelled = term.replace(['ß', 'ẞ'], "ss").replace('İ', "I");
            longest = longest.max(insert(nfa, root, respelled.nfd(), exit));
            // Marks may be typed in another order, or half composed.
            insert(nfa, root, term.chars(), exit);
            insert(nfa, root, term.nfc(), exit);
        }
        if nfa.states.len() > MAX_STATES {
            return Err(format!("the terms have more than {MAX_STATES} characters; use fewer"));
        }
    }
    Ok((nfa.add_look(whole_word, root), longest))
}

/// Adds a spelling, with a short cut over each run that composes to one character.
fn insert(
    nfa: &mut Nfa,
    root: StateId,
    spelling: impl Iterator<Item = char>,
    exit: StateId,
) -> usize {
    let mut node = root;
    let mut composing: Option<(StateId, char)> = None;
    let (mut length, mut opening) = (0, [0; OPENING_BYTES]);
    for c in spelling.map(caseless) {
        let parent = node;
        node = child(nfa, parent, c);
        composing = match composing.and_then(|(from, base)| Some((from, compose(base, c)?))) {
            Some((from, composed)) => {
                nfa.add_term_edge(from, caseless(composed), node);
                Some((from, composed))
            }
            None => Some((parent, c)),
        };
        if let Some(byte) = opening.get_mut(length) {
            *byte = u8::try_from(c).unwrap_or(u8::MAX) | 0x20;
        }
        length += 1;
    }
    nfa.term_openings.extend(opening.is_ascii().then_some(opening));
    if let State::Term { exit: slot, .. } = &mut nfa.states[node as usize] {
        *slot = Some(exit);
    }
    length
}

fn child(nfa: &mut Nfa, parent: StateId, c: char) -> StateId {
    let new = nfa.states.len() as StateId;
    match nfa.add_term_edge(parent, c, new) {
        child if child == new => nfa.add(EMPTY_NODE),
        child => child,
    }
}
