//! The first bytes of every required factor, for the prefilter.
//!
//! A fingerprint spells a factor in ASCII. One that is spelled otherwise has an *odd* character
//! among its first symbols: one beyond ASCII that is invisible, or that one of them accepts.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::compile::{
    Alphabet, Class, Context, MAX_ODD_CHARS, Program, SEVERAL, SYMBOLS, SetId, State, StateId,
    ascii_bytes,
};

/// Read past the end of the text. No UTF-8 has it.
pub const PADDING: u8 = 0xFF;
/// A pattern with more ways to begin gets shorter fingerprints.
const MAX_STEPS: usize = 4096;

/// A set of bytes, which has all those beyond ASCII or none of them.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Bytes {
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

/// The byte before a factor, and then its own.
pub type Fingerprint = [Bytes; PLACES];
pub const PLACES: usize = 1 + SYMBOLS;

pub struct Fingerprints {
    pub of_patterns: Vec<Fingerprint>,
    pub of_terms: Vec<Fingerprint>,
    /// For each class, the bytes after which it can be a factor's first odd character.
    pub odd_after: Vec<Bytes>,
}

impl Fingerprints {
    pub fn of(program: &Program) -> Self {
        let (alphabet, mut tracer) = (&program.alphabet, Tracer::new(program));
        let (mut of_patterns, mut of_terms, mut seen) =
            (Vec::new(), Vec::new(), FxHashSet::default());
        for rule in &program.rules {
            if !(1..=SYMBOLS).rev().any(|symbols| tracer.trace(rule.factor, symbols)) {
                let odd_after = vec![Bytes::ANY; alphabet.classes.len()];
                return Self { of_patterns: vec![[Bytes::ANY; _]], of_terms, odd_after };
            }
            // Terms are their own factor, and a trie has no path twice.
            match rule.factor == rule.entry {
                true => of_terms.append(&mut tracer.found),
                false => of_patterns.extend(tracer.found.drain(..).filter(|it| seen.insert(*it))),
            }
        }
        let odd_after =
            (0..alphabet.classes.len()).map(|it| tracer.before.class(alphabet, it as Class));
        Self { of_patterns, of_terms, odd_after: odd_after.collect() }
    }
}

/// A way into a factor. Of its assertions only a first and a last count, which admits no less.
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
    before: Before,
    found: Vec<Fingerprint>,
}

/// The bytes that come before the symbols of fingerprints.
#[derive(Default)]
struct Before {
    sets: FxHashMap<SetId, Bytes>,
    term_chars: FxHashMap<char, Bytes>,
    /// Before any symbol but a first, which is where an invisible character can hide.
    later_symbols: Bytes,
}

impl Before {
    fn class(&self, alphabet: &Alphabet, class: Class) -> Bytes {
        let info = alphabet.info(class);
        let sets = self.sets.iter().filter(|(set, _)| alphabet.contains(**set, class));
        (sets.map(|(_, bytes)| bytes))
            .chain(info.term_char.and_then(|c| self.term_chars.get(&c)))
            .chain(info.invisible.then_some(&self.later_symbols))
            .chain((class == SEVERAL).then_some(&Bytes::ANY))
            .fold(Bytes::default(), |all, bytes| all.or(*bytes))
    }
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
        let (sets, neighbours, before, found) = Default::default();
        Self { program, term_edges, sets, neighbours, class_sizes, before, found }
    }

    /// Adds a factor's fingerprints of up to `most` symbols. False if they are too many.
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
                State::Value { next, .. } => paths.push(to(next)),
                State::Look { look, next } => paths.push(Path { look: Some(look), ..to(next) }),
                State::Char { set, next } => match self.members(set) {
                    (_, true) if path.symbols > 0 => self.found.push(path.bytes),
                    (ascii, _) => {
                        self.before.sets.entry(set).or_default().add(path.last());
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
                        self.before.term_chars.entry(c).or_default().add(path.last());
                        let ascii = cases.fold(0, |bits, c| bits | 1 << c as u8);
                        paths.extend(self.extend(to(next), ascii));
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
            _ => self.before.later_symbols.add(path.last()),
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
            let look = nfa.looks[look as usize];
            let between = |first: u8, second: u8| {
                let context = Context::default().after(alphabet, alphabet.class(first.into()));
                context.satisfies(alphabet, look, alphabet.class(second.into()))
            };
            let accepted = (0..0x80).filter(|&other| {
                ascii_bytes(ascii).any(|own| match side {
                    Side::Before => between(other, own),
                    Side::After => between(own, other),
                })
            });
            Bytes { ascii: accepted.fold(0, |bits, byte| bits | 1 << byte), beyond: true }
        })
    }
}
