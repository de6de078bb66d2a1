//! Classes of characters that no rule tells apart. Folding is part of the mapping, so the matcher
//! reads the original text and never copies it.

use std::ops::Range;

use once_cell::race::OnceBox;
use regex_automata::util::lazy::Lazy;
use regex_syntax::hir::ClassUnicode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::expr::Look;
use super::nfa::Nfa;
use super::sets::{SetId, is_negated};
use crate::fold::{self, FOLDS, HIDDEN, INVISIBLE, LAST_FOLDABLE, STAND_INS, caseless, is_mark};

pub type Class = u16;

/// The start or end of the text. It belongs to no set.
pub const EDGE: Class = 0;
/// A character that folds to several; each of those is a symbol with its own class.
pub const SEVERAL: Class = 1;

/// Columns of the transition table: the ASCII bytes, two special ones, and the commonest other
/// classes. A row is seven cache lines, an odd number, so that rows spread over the cache's sets.
pub const COLUMNS: usize = 224;
/// Leaves the state as it is: a character's second and later bytes.
pub const SKIP_COLUMN: u8 = 128;
/// Never filled: the classes that have no column.
pub const NO_COLUMN: u8 = 129;

const BASIC_PLANE: usize = 0x1_0000;
const CODE_POINTS: u32 = 0x11_0000;

static CASED: Lazy<Vec<char>> =
    Lazy::new(|| ('\0'..=LAST_FOLDABLE).filter(|c| caseless(*c) != *c).collect());

#[derive(Clone, PartialEq, Eq, Hash)]
struct Traits {
    /// One bit for each set that the class is in.
    sets: Vec<u64>,
    term_char: Option<char>,
    invisible: bool,
    is_mark: bool,
}

#[derive(Clone)]
pub struct ClassInfo {
    /// The caseless character, if some term has it.
    pub term_char: Option<char>,
    pub invisible: bool,
    /// One of Markdown's, in a policy that decodes them.
    pub is_mark: bool,
    /// The first class that looks the same to every assertion that comes after it.
    pub seen_from_ahead: Class,
    pub column: u8,
    /// Whether other classes have that column too. They differ in inner letters alone.
    pub shares_column: bool,
    /// The ASCII bytes of this class, and those of all that look the same from ahead.
    pub ascii: u128,
    pub ascii_alike_from_ahead: u128,
}

#[derive(Clone)]
pub struct Alphabet {
    basic_plane: Box<[Class]>,
    basic_plane_columns: Box<[u8; BASIC_PLANE]>,
    /// Each run of code points that share a class, by its first one.
    runs: Vec<(u32, Class)>,
    memberships: Vec<u64>,
    words_per_class: usize,
    ascii_members: Vec<u128>,
    pub classes: Vec<ClassInfo>,
    pub zero_width_space: Class,
    pub has_marks: bool,
}

impl Alphabet {
    /// Of a program without rules, as a request that adds only values or documents has.
    pub fn empty(has_marks: bool) -> Result<Self, String> {
        static BOTH: [OnceBox<Alphabet>; 2] = [const { OnceBox::new() }; _];
        let new = || Self::new(&[], &[], &Nfa::default(), has_marks).map(Box::new);
        BOTH[usize::from(has_marks)].get_or_try_init(new).cloned()
    }

    pub fn new(
        sets: &[ClassUnicode],
        inner_letters: &[bool],
        nfa: &Nfa,
        has_marks: bool,
    ) -> Result<Self, String> {
        let words_per_class = sets.len().div_ceil(64).max(1);
        let term_chars: FxHashSet<char> = nfa.term_edges.keys().map(|(_, c)| *c).collect();
        let starts = run_starts(sets, &term_chars);
        let run_of = |c: u32| starts.partition_point(|start| *start <= c) - 1;
        let mut run_sets = vec![0u64; starts.len() * words_per_class];
        for (id, set) in sets.iter().enumerate() {
            for run in set.iter().flat_map(|r| run_of(r.start().into())..=run_of(r.end().into())) {
                run_sets[run * words_per_class + id / 64] |= 1 << (id % 64);
            }
        }
        let sets_of = |run: usize| &run_sets[run * words_per_class..][..words_per_class];
        let positive = bits(words_per_class, (0..sets.len()).filter(|id| !is_negated(&sets[*id])));

        let blank = Traits {
            sets: vec![0; words_per_class],
            term_char: None,
            invisible: false,
            is_mark: false,
        };
        let mut all_traits = vec![blank.clone(), blank];
        let mut ids: FxHashMap<Traits, Class> = FxHashMap::default();
        let mut runs = Vec::with_capacity(starts.len());
        for (run, &start) in starts.iter().enumerate() {
            let original = char::from_u32(start).unwrap_or(char::MAX);
            let Ok(plain) = fold::plain_form(original).map_or(Ok(original), str::parse) else {
                runs.push((start, SEVERAL));
                continue;
            };
            // A class that names the character itself keeps matching it, whatever it folds to.
            let plain = fold::mark_of(original).unwrap_or(plain);
            let as_plain = sets_of(if plain == original { run } else { run_of(plain.into()) });
            let sets = |w: usize| match original {
                HIDDEN => 0,
                _ if fold::is_stand_in(original) => as_plain[w],
                _ => as_plain[w] | sets_of(run)[w] & positive[w],
            };
            let traits = Traits {
                sets: (0..words_per_class).map(sets).collect(),
                term_char: Some(caseless(plain)).filter(|c| term_chars.contains(c)),
                invisible: fold::is_invisible(original),
                is_mark: has_marks && u8::try_from(original).is_ok_and(is_mark),
            };
            let next_id = Class::try_from(all_traits.len())
                .map_err(|_| "the rules name more than 65,000 different characters; use fewer")?;
            let class = *ids.entry(traits).or_insert_with_key(|traits| {
                all_traits.push(traits.clone());
                next_id
            });
            runs.push((start, class));
        }

        let mut basic_plane = Vec::with_capacity(BASIC_PLANE);
        for (&(_, class), &(end, _)) in runs.iter().zip(&runs[1..]) {
            basic_plane.resize((end as usize).min(BASIC_PLANE), class);
        }
        let telling = bits(words_per_class, (0..sets.len()).filter(|id| !inner_letters[*id]));
        let columns = assign_columns(&basic_plane, &all_traits, &telling);
        let mut classes = describe(&all_traits, &columns, &nfa.looks);
        let mut ascii_members = vec![0; sets.len()];
        for (byte, class) in basic_plane[..0x80].iter().map(|class| *class as usize).enumerate() {
            classes[class].ascii |= 1 << byte;
            let first_alike = classes[class].seen_from_ahead as usize;
            classes[first_alike].ascii_alike_from_ahead |= 1 << byte;
            for (set, members) in ascii_members.iter_mut().enumerate() {
                *members |= u128::from(all_traits[class].sets[set / 64] >> (set % 64) & 1) << byte;
            }
        }
        for class in 0..classes.len() {
            let first_alike = classes[class].seen_from_ahead as usize;
            classes[class].ascii_alike_from_ahead = classes[first_alike].ascii_alike_from_ahead;
        }
        Ok(Self {
            has_marks,
            zero_width_space: basic_plane[0x200B],
            basic_plane_columns: Box::new(std::array::from_fn(|code| {
                columns[usize::from(basic_plane[code])]
            })),
            classes,
            ascii_members,
            memberships: all_traits.into_iter().flat_map(|traits| traits.sets).collect(),
            basic_plane: basic_plane.into(),
            runs,
            words_per_class,
        })
    }

    #[inline]
    pub fn class(&self, c: char) -> Class {
        match self.basic_plane.get(c as usize) {
            Some(class) => *class,
            None => self.runs[self.runs.partition_point(|(start, _)| *start <= c as u32) - 1].1,
        }
    }

    #[inline]
    pub fn ascii_classes(&self) -> &[Class] {
        &self.basic_plane[..0x80]
    }

    #[inline]
    pub fn info(&self, class: Class) -> &ClassInfo {
        &self.classes[class as usize]
    }

    #[inline]
    pub fn contains(&self, set: SetId, class: Class) -> bool {
        let word = self.memberships[class as usize * self.words_per_class + set as usize / 64];
        word >> (set % 64) & 1 != 0
    }

    #[inline]
    pub fn ascii_members(&self, set: SetId) -> u128 {
        self.ascii_members[set as usize]
    }

    /// For each class, whether it is in any of `sets`.
    pub fn classes_in(&self, sets: impl Iterator<Item = SetId>) -> Vec<bool> {
        let mut masks = FxHashMap::<usize, u64>::default();
        sets.for_each(|set| *masks.entry(set as usize / 64).or_default() |= 1 << (set % 64));
        let masks = Vec::from_iter(masks);
        let memberships = self.memberships.chunks(self.words_per_class);
        memberships.map(|words| masks.iter().any(|(word, mask)| words[*word] & mask != 0)).collect()
    }

    /// The characters of `text` that are neither invisible nor marks.
    #[inline]
    pub fn count_shown(&self, text: &str) -> usize {
        match text.is_ascii() {
            true => {
                // A sum of bytes, which the compiler makes for many at once.
                let marks = |part: &[u8]| {
                    part.iter().fold(0u8, |count, byte| count + u8::from(is_mark(*byte)))
                };
                text.len() - text.as_bytes().chunks(128).map(marks).map(usize::from).sum::<usize>()
            }
            false => {
                let infos = text.chars().map(|c| self.info(self.class(c)));
                infos.filter(|info| !(info.invisible || info.is_mark)).count()
            }
        }
    }

    /// Each run of code points that share a class.
    pub fn runs(&self) -> impl Iterator<Item = (Range<u32>, Class)> {
        let ends = self.runs.iter().skip(1).map(|(start, _)| *start).chain([CODE_POINTS]);
        self.runs.iter().zip(ends).map(|(&(start, class), end)| (start..end, class))
    }

    /// The classes of the symbols that `c` folds to.
    pub fn symbols(&self, c: char) -> impl Iterator<Item = Class> {
        let class = self.class(c);
        let several = if class == SEVERAL { fold::plain_form(c).unwrap_or("") } else { "" };
        let single = (class != SEVERAL).then_some(class);
        single.into_iter().chain(several.chars().map(|c| self.class(c)))
    }

    #[inline]
    pub fn basic_plane_column(&self, code: u16) -> u8 {
        self.basic_plane_columns[usize::from(code)]
    }

    #[inline]
    pub fn column(&self, c: char) -> u8 {
        u16::try_from(c)
            .map_or_else(|_| self.info(self.class(c)).column, |code| self.basic_plane_column(code))
    }
}

/// The bytes whose bits are set.
pub fn ascii_bytes(bits: u128) -> impl Iterator<Item = u8> {
    let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as u8)
}

/// Where a code point may differ, for some rule, from the one before it.
fn run_starts(sets: &[ClassUnicode], term_chars: &FxHashSet<char>) -> Vec<u32> {
    let cased = if term_chars.is_empty() { &[] } else { CASED.as_slice() };
    let singles = (FOLDS.iter().map(|(original, _)| original))
        .chain(STAND_INS.iter().map(|(stand_in, _)| stand_in))
        .chain([&HIDDEN])
        .chain(term_chars)
        .chain(cased.iter().filter(|c| term_chars.contains(&caseless(**c))))
        .copied()
        .chain(STAND_INS.map(|(_, mark)| mark.into()))
        .map(|c| (c, c));
    let ranges = sets.iter().chain([&*INVISIBLE]).flat_map(|set| set.iter());
    let mut starts: Vec<u32> = (ranges.map(|range| (range.start(), range.end())).chain(singles))
        .flat_map(|(first, last)| [first as u32, last as u32 + 1])
        .chain([0, 0xE000, BASIC_PLANE as u32])
        .filter(|start| *start < CODE_POINTS)
        .collect();
    starts.sort_unstable();
    starts.dedup();
    starts
}

fn bits(words: usize, ids: impl Iterator<Item = usize>) -> Vec<u64> {
    let mut bits = vec![0; words];
    ids.for_each(|id| bits[id / 64] |= 1 << (id % 64));
    bits
}

/// A class with an ASCII member uses that byte's column. Of the others, those that are in the same
/// `telling` sets go together, and the spare columns go to the stand-ins and the largest such groups.
fn assign_columns(basic_plane: &[Class], all_traits: &[Traits], telling: &[u64]) -> Vec<u8> {
    let mut columns = vec![NO_COLUMN; all_traits.len()];
    for byte in 0..SKIP_COLUMN {
        columns[basic_plane[byte as usize] as usize] = byte;
    }
    let mut sizes = vec![0u64; all_traits.len()];
    basic_plane.iter().for_each(|class| sizes[*class as usize] += 1);
    (STAND_INS[0].0..=HIDDEN)
        .for_each(|c| sizes[basic_plane[c as usize] as usize] = u32::MAX.into());
    let mut groups = FxHashMap::<Traits, Vec<usize>>::default();
    for class in (SEVERAL as usize + 1..columns.len()).filter(|it| columns[*it] == NO_COLUMN) {
        let sets =
            all_traits[class].sets.iter().zip(telling).map(|(own, mask)| own & mask).collect();
        groups.entry(Traits { sets, ..all_traits[class] }).or_default().push(class);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    let size = |group: &[usize]| group.iter().map(|class| sizes[*class]).sum::<u64>();
    groups.sort_by_cached_key(|group| (std::cmp::Reverse(size(group)), group[0]));
    for (group, column) in groups.into_iter().zip(NO_COLUMN + 1..COLUMNS as u8) {
        group.into_iter().for_each(|class| columns[class] = column);
    }
    columns
}

fn describe(all_traits: &[Traits], columns: &[u8], looks: &[Look]) -> Vec<ClassInfo> {
    let looking_back = looks.iter().filter(|look| !matches!(look, Look::Ahead(_)));
    let looked_back_on = looking_back.flat_map(|look| look.sets());
    let mask = bits(all_traits[0].sets.len(), looked_back_on.map(|set| set as usize));
    let mut first_alike: FxHashMap<(bool, Vec<u64>), Class> = FxHashMap::default();
    let mut users = [0usize; COLUMNS];
    columns.iter().for_each(|column| users[usize::from(*column)] += 1);
    (all_traits.iter().zip(columns).enumerate())
        .map(|(class, (traits, &column))| {
            let class = class as Class;
            let seen = traits.sets.iter().zip(&mask).map(|(sets, mask)| sets & mask).collect();
            let seen_from_ahead = *first_alike.entry((class == EDGE, seen)).or_insert(class);
            ClassInfo {
                term_char: traits.term_char,
                invisible: traits.invisible,
                is_mark: traits.is_mark,
                seen_from_ahead,
                column,
                shares_column: users[usize::from(column)] > 1,
                ascii: 0,
                ascii_alike_from_ahead: 0,
            }
        })
        .collect()
}
