//! A pattern as a tree: its meaning for one character or position, and its spelling for the core.

use std::fmt;

use super::letters::{ACCENT, INVISIBLE, is_unspaced, is_word};

#[derive(Clone)]
pub enum Set {
    Among(Vec<char>),
    /// Without the invisible characters, which the reference cannot let a class take.
    VisibleExcept(Vec<char>),
    Range(char, char),
    Word,
    Digit,
    Space,
    NotSpace,
    Anything,
}

#[derive(Clone)]
pub enum Look {
    Start,
    End,
    LineStart,
    LineEnd,
    Boundary,
    AsciiBoundary,
    NotBoundary,
    Behind(Set, bool),
    Ahead(Set, bool),
    /// At each end of a term.
    OutsideWord,
}

#[derive(Clone)]
pub enum Node {
    Set(Set),
    Look(Look),
    Sequence(Vec<Node>),
    Either(Vec<Node>),
    Repeat { body: Box<Node>, min: usize, max: Option<usize>, is_lazy: bool },
    Value(usize, Box<Node>),
}

impl Set {
    pub fn contains(&self, c: char) -> bool {
        match self {
            Self::Among(members) => members.contains(&c),
            Self::VisibleExcept(others) => !others.contains(&c) && !INVISIBLE.contains(&c),
            Self::Range(first, last) => (first..=last).contains(&&c),
            Self::Word => is_word(c),
            Self::Digit => c.is_ascii_digit(),
            Self::Space => c.is_whitespace(),
            Self::NotSpace => !c.is_whitespace(),
            Self::Anything => true,
        }
    }
}

impl Look {
    /// `None` is the edge of the text.
    pub fn holds(&self, last: Option<char>, next: Option<char>) -> bool {
        let sides = |test: fn(char) -> bool| [last, next].map(|side| side.is_some_and(test));
        let differ = |[before, after]: [bool; 2]| before != after;
        let beside_unspaced = sides(is_unspaced).contains(&true);
        match self {
            Self::Start => last.is_none(),
            Self::End => next.is_none(),
            Self::LineStart => last.is_none_or(|c| c == '\n'),
            Self::LineEnd => next.is_none_or(|c| c == '\n'),
            Self::Boundary => differ(sides(is_word)) || beside_unspaced,
            Self::AsciiBoundary => differ(sides(|c| c.is_ascii() && is_word(c))),
            Self::NotBoundary => !differ(sides(is_word)),
            Self::Behind(set, wanted) => last.is_some_and(|c| set.contains(c)) == *wanted,
            Self::Ahead(set, wanted) => next.is_some_and(|c| set.contains(c)) == *wanted,
            Self::OutsideWord => {
                sides(|c| is_word(c) || c == ACCENT).contains(&false) || beside_unspaced
            }
        }
    }
}

impl Node {
    pub fn may_be_empty(&self) -> bool {
        match self {
            Self::Set(_) => false,
            Self::Look(_) => true,
            Self::Sequence(parts) => parts.iter().all(Self::may_be_empty),
            Self::Either(parts) => parts.iter().any(Self::may_be_empty),
            Self::Repeat { body, min, .. } => *min == 0 || body.may_be_empty(),
            Self::Value(_, body) => body.may_be_empty(),
        }
    }
}

fn escaped(chars: &[char]) -> String {
    let spell = |c: &char| match c.is_alphanumeric() {
        true => c.to_string(),
        false => format!("\\x{{{:X}}}", *c as u32),
    };
    chars.iter().map(spell).collect()
}

impl fmt::Display for Set {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Among(members) if members.len() == 1 => output.write_str(&escaped(members)),
            Self::Among(members) => write!(output, "[{}]", escaped(members)),
            Self::VisibleExcept(others) => {
                write!(output, "[^{}{}]", escaped(others), escaped(&INVISIBLE))
            }
            Self::Range(first, last) => write!(output, "[{first}-{last}]"),
            Self::Word => output.write_str(r"\w"),
            Self::Digit => output.write_str(r"\d"),
            Self::Space => output.write_str(r"\s"),
            Self::NotSpace => output.write_str(r"\S"),
            Self::Anything => output.write_str("(?s:.)"),
        }
    }
}

impl fmt::Display for Look {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let sign = |wanted: &bool| if *wanted { '=' } else { '!' };
        output.write_str(match self {
            Self::Start => "^",
            Self::End => "$",
            Self::LineStart => "(?m:^)",
            Self::LineEnd => "(?m:$)",
            Self::Boundary => r"\b",
            Self::AsciiBoundary => r"(?-u:\b)",
            Self::NotBoundary => r"\B",
            Self::Behind(set, wanted) => return write!(output, "(?<{}{set})", sign(wanted)),
            Self::Ahead(set, wanted) => return write!(output, "(?{}{set})", sign(wanted)),
            Self::OutsideWord => unreachable!("terms are given to the core as terms"),
        })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Set(set) => set.fmt(output),
            Self::Look(look) => look.fmt(output),
            Self::Sequence(parts) => parts.iter().try_for_each(|part| part.fmt(output)),
            Self::Either(parts) => {
                write!(
                    output,
                    "(?:{})",
                    Vec::from_iter(parts.iter().map(Self::to_string)).join("|")
                )
            }
            Self::Repeat { body, min, max, is_lazy } => {
                let max = max.map(|max| max.to_string()).unwrap_or_default();
                write!(output, "(?:{body}){{{min},{max}}}{}", if *is_lazy { "?" } else { "" })
            }
            Self::Value(number, body) => write!(output, "(?P<value_{number}>{body})"),
        }
    }
}
