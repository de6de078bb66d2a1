//! The first bytes of every scout, for the sieve.
//!
//! A fingerprint spells a scout in ASCII. A scout that is spelled otherwise has an *odd* character
//! among its first symbols: one beyond ASCII that is invisible, or that one of them accepts.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::alphabet::{Alphabet, Class, SEVERAL, ascii_bytes};
use crate::matching::expr::Look;
use crate::matching::nfa::{State, StateId};
use crate::matching::program::Program;
use crate::matching::sets::SetId;
use crate::matching::step::{Context, holds};

/// The most symbols in a fingerprint.
pub(in crate::matching) const SYMBOLS: usize = 8;
/// Read past the end of the text. No UTF-8 has it.
pub(super) const PADDING: u8 = 0xFF;
/// A pattern with more ways to begin gets shorter fingerprints.
const MAX_STEPS: usize = 4096;
/// A set with more characters beyond ASCII would make whole scripts odd, so it ends a fingerprint.
pub(in crate::matching) const MAX_ODD_CHARS: usize = 512;

/// A set of bytes, which has all those beyond ASCII or none of them.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Bytes {
    pub ascii: u128,
    pub beyond: bool,
}

impl Bytes {
    pub const ANY: Self = Self { ascii: u128::MAX, beyond: true };

    #[inline]
    pub fn has(self, byte: u8) -> bool {
        self.ascii.checked_shr(byte.into()).map_or(self.beyond, |bits| bits & 1 != 0)
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn or(self, other: Self) -> Self {
        Self { ascii: self.ascii | other.ascii, beyond: self.beyond || other.beyond }
    }

    pub fn and(self, other: Self) -> Self {
        Self { ascii: self.ascii & other.ascii, beyond: self.beyond && other.beyond }
    }

    fn add(&mut self, other: Self) {
        *self = self.or(other);
    }

    pub fn ascii_members(self) -> impl Iterator<Item = u8> {
        ascii_bytes(self.ascii)
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        self.ascii_members().chain((0x80..=0xFF).filter(move |_| self.beyond))
    }
}

fn ascii_where(test: impl Fn(u8) -> bool) -> u128 {
    (0..0x80).filter(|byte| test(*byte)).fold(0, |bits, byte| bits | 1 << byte)
}

/// The byte before a scout, and then its own.
pub(super) type Fingerprint = [Bytes; PLACES];
pub(super) const PLACES: usize = 1 + SYMBOLS;

pub(super) struct Fingerprints {
    pub of_patterns: Vec<Fingerprint>,
    pub of_terms: Vec<Fingerprint>,
    /// For each class, the bytes after which it can be a scout's first odd character.
    pub odd_after: Vec<Bytes>,
}

impl Fingerprints {
    pub fn of(program: &Program) -> Self {
        let (alphabet, mut tracer) = (&program.alphabet, Tracer::new(program));
        let (mut of_patterns, mut of_terms, mut seen) =
            (Vec::new(), Vec::new(), FxHashSet::default());
        for rule in &program.rules {
            if !(1..=SYMBOLS).rev().any(|symbols| tracer.trace(rule.scout, symbols)) {
                let odd_after = vec![Bytes::ANY; alphabet.classes.len()];
                return Self { of_patterns: vec![[Bytes::ANY; _]], of_terms, odd_after };
            }
            // Terms are their own scout, and a trie has no path twice.
            match rule.scout == rule.entry {
                true => of_terms.append(&mut tracer.found),
                false => of_patterns.extend(tracer.found.drain(..).filter(|it| seen.insert(*it))),
            }
        }
        let odd_after = (0..).zip(&alphabet.classes).map(|(class, info)| {
            let of_term = info.term_char.and_then(|c| tracer.before_chars.get(&c));
            let of_sets = (tracer.before_sets.iter())
                .filter_map(|(set, before)| alphabet.contains(*set, class).then_some(before));
            let mut before = if class == SEVERAL { Bytes::ANY } else { Bytes::default() };
            let inside = info.invisible.then_some(&tracer.inside);
            of_sets.chain(of_term).chain(inside).for_each(|bytes| before.add(*bytes));
            before
        });
        Self { of_patterns, of_terms, odd_after: odd_after.collect() }
    }
}

/// A way into a scout. Of its assertions only a first and a last count, which admits no less.
#[derive(Clone, Copy)]
struct Path {
    state: StateId,
    bytes: Fingerprint,
    symbols: usize,
    /// The assertion since the last symbol.
    look: Option<u32>,
}

impl Path {
    fn at(self, state: StateId) -> Self {
        Self { state, ..self }
    }

    /// What can come before its next symbol.
    fn last(&self) -> Bytes {
        if self.symbols == 0 { Bytes::ANY } else { self.bytes[self.symbols] }
    }
}

struct Tracer<'a> {
    program: &'a Program,
    /// By node.
    term_edges: Vec<(StateId, char, StateId)>,
    /// Each set's ASCII members, and whether it has too many others.
    sets: FxHashMap<SetId, (u128, bool)>,
    neighbours: FxHashMap<(u32, u128, Side), Bytes>,
    class_sizes: Vec<usize>,
    /// The bytes that come before each set and each character of a term.
    before_sets: FxHashMap<SetId, Bytes>,
    before_chars: FxHashMap<char, Bytes>,
    /// The bytes of a fingerprint that another symbol follows.
    inside: Bytes,
    found: Vec<Fingerprint>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Before,
    After,
}

impl<'a> Tracer<'a> {
    fn new(program: &'a Program) -> Self {
        let edges = program.nfa.term_edges.iter();
        let mut term_edges = Vec::from_iter(edges.map(|(&(node, c), &next)| (node, c, next)));
        term_edges.sort_unstable();
        let mut class_sizes = vec![0; program.alphabet.classes.len()];
        for (codes, class) in program.alphabet.runs() {
            class_sizes[usize::from(class)] += (codes.start..codes.end.min(0x1_0000)).len();
        }
        let (sets, neighbours, before_sets, before_chars, inside, found) = Default::default();
        Self {
            program,
            term_edges,
            sets,
            neighbours,
            class_sizes,
            before_sets,
            before_chars,
            inside,
            found,
        }
    }

    /// Adds a scout's fingerprints of up to `most` symbols. False if they are too many.
    fn trace(&mut self, entry: StateId, most: usize) -> bool {
        let mut steps = 0;
        let mut paths = vec![Path { state: entry, bytes: [Bytes::ANY; _], symbols: 0, look: None }];
        while let Some(mut path) = paths.pop() {
            let to = move |state| path.at(state);
            match self.program.nfa.states[path.state as usize] {
                _ if path.symbols == most => self.found.push(path.bytes),
                _ if steps > MAX_STEPS => {
                    self.found.clear();
                    return false;
                }
                State::Split { preferred, other } => {
                    steps += 1;
                    paths.extend([to(other), to(preferred)]);
                }
                State::OpenValue { next } | State::CloseValue { next } => paths.push(to(next)),
                State::Look { look, next } => paths.push(Path { look: Some(look), ..to(next) }),
                State::Char { set, next } => match self.members(set) {
                    (_, true) if path.symbols > 0 => self.found.push(path.bytes),
                    (ascii, _) => {
                        self.before_sets.entry(set).or_default().add(path.last());
                        paths.extend(self.extend(to(next), ascii));
                    }
                },
                State::Term { exit, .. } => {
                    paths.extend(exit.map(to));
                    let first = self.term_edges.partition_point(|edge| edge.0 < path.state);
                    let count = self.term_edges[first..].partition_point(|e| e.0 == path.state);
                    for edge in (first..first + count).rev() {
                        let (_, c, next) = self.term_edges[edge];
                        let cases = [c, c.to_ascii_uppercase()].into_iter().filter(char::is_ascii);
                        self.before_chars.entry(c).or_default().add(path.last());
                        paths.extend(self.extend(
                            to(next),
                            cases.map(|c| 1 << c as u8).fold(0, |a, b: u128| a | b),
                        ));
                    }
                }
                State::Match => {
                    if let Some(look) = path.look {
                        let last = path.bytes[path.symbols].ascii;
                        path.bytes[path.symbols + 1] = self.neighbours(look, last, Side::After);
                    }
                    self.found.push(path.bytes);
                }
            }
        }
        true
    }

    /// The path with one more symbol, if ASCII can spell that.
    fn extend(&mut self, mut path: Path, ascii: u128) -> Option<Path> {
        match (path.look.take(), path.symbols) {
            (Some(look), 0) => path.bytes[0] = self.neighbours(look, ascii, Side::Before),
            (None, 0) => {}
            _ => self.inside.add(path.last()),
        }
        path.symbols += 1;
        path.bytes[path.symbols] = Bytes { ascii, beyond: false };
        (ascii != 0).then_some(path)
    }

    fn members(&mut self, set: SetId) -> (u128, bool) {
        let alphabet = &self.program.alphabet;
        *self.sets.entry(set).or_insert_with(|| {
            let sizes = (0..).zip(&self.class_sizes);
            let size: usize =
                sizes.filter(|(class, _)| alphabet.contains(set, *class)).map(|(_, n)| n).sum();
            (alphabet.ascii_members(set), size > MAX_ODD_CHARS)
        })
    }

    /// The bytes that an assertion may accept on one side of any of `ascii`.
    fn neighbours(&mut self, look: u32, ascii: u128, side: Side) -> Bytes {
        let Program { alphabet, nfa, .. } = self.program;
        *self.neighbours.entry((look, ascii, side)).or_insert_with(|| {
            let look: Look = nfa.looks[look as usize];
            let between = |first, second| {
                let context = Context::default().after(alphabet, class_of(alphabet, first));
                holds(alphabet, look, context, class_of(alphabet, second))
            };
            let accepts = |other| {
                ascii_bytes(ascii).any(|own| match side {
                    Side::Before => between(other, own),
                    Side::After => between(own, other),
                })
            };
            Bytes { ascii: ascii_where(accepts), beyond: true }
        })
    }
}

fn class_of(alphabet: &Alphabet, byte: u8) -> Class {
    alphabet.class(byte.into())
}
