//! A parsed pattern, folded and reduced to what the automaton can honour.

use regex_syntax::hir::{self, Class, ClassUnicode, Hir, HirKind};

use super::sets::{ASCII_WORD, SetId, Sets, UNSPACED, WORD, class_of};
use crate::fold::{self, fold};
use crate::rule::syntax::{self, USE_REGEX_ENGINE};

/// Ligatures are spelled out in a class up to this size; a larger one holds their letters anyway.
const SMALL_CLASS: usize = 64;

/// A test of the one character on one side of a position.
#[derive(Clone, Copy, Debug)]
pub struct Neighbour {
    pub set: SetId,
    /// Whether the start or end of the text counts as a member.
    pub edge: bool,
    pub negated: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Look {
    Behind(Neighbour),
    Ahead(Neighbour),
    Boundary { word: SetId, unspaced: SetId },
    NotBoundary { word: SetId },
    OutsideWord { word: SetId, unspaced: SetId },
}

impl Look {
    pub fn sets(self) -> [SetId; 2] {
        match self {
            Self::Behind(test) | Self::Ahead(test) => [test.set; 2],
            Self::NotBoundary { word } => [word; 2],
            Self::Boundary { word, unspaced } | Self::OutsideWord { word, unspaced } => {
                [word, unspaced]
            }
        }
    }
}

pub enum Expr {
    Set(SetId),
    Look(Look),
    Concat(Vec<Expr>),
    Either(Vec<Expr>),
    Repeat {
        min: u32,
        max: Option<u32>,
        greedy: bool,
        body: Box<Expr>,
    },
    Value(Box<Expr>),
    /// In a factor: the match ends here, whatever follows.
    Accept,
}

impl Expr {
    pub fn new(hir: &Hir, sets: &mut Sets) -> Result<Self, String> {
        let all = |parts: &[Hir], sets: &mut Sets| -> Result<Vec<Self>, String> {
            parts.iter().map(|part| Self::new(part, sets)).collect()
        };
        Ok(match hir.kind() {
            HirKind::Empty => Self::Concat(Vec::new()),
            HirKind::Literal(literal) => Self::literal(&String::from_utf8_lossy(&literal.0), sets),
            HirKind::Class(class) => Self::class(&unicode_class(class), sets),
            HirKind::Look(look) => Self::Look(assertion(*look, sets)?),
            HirKind::Concat(parts) => Self::Concat(all(parts, sets)?),
            HirKind::Alternation(parts) => Self::Either(all(parts, sets)?),
            HirKind::Repetition(repeat) => Self::Repeat {
                min: repeat.min,
                max: repeat.max,
                greedy: repeat.greedy,
                body: Box::new(Self::new(&repeat.sub, sets)?),
            },
            HirKind::Capture(group) => Self::group(group, sets)?,
        })
    }

    fn literal(text: &str, sets: &mut Sets) -> Self {
        let folded = fold(text);
        // A literal of nothing but invisible characters is there to find them.
        let spelling = if folded.is_empty() { text } else { &folded };
        Self::Concat(spelling.chars().map(|c| Self::Set(sets.single(c))).collect())
    }

    fn class(class: &ClassUnicode, sets: &mut Sets) -> Self {
        let set = Self::Set(sets.intern(class));
        if class.is_ascii() || fold::members(class).nth(SMALL_CLASS).is_some() {
            return set;
        }
        let mut spellings: Vec<Self> = (fold::members(class).filter_map(fold::plain_form))
            .filter(|plain| plain.chars().count() > 1)
            .map(|plain| Self::literal(plain, sets))
            .collect();
        spellings.push(set);
        Self::Either(spellings)
    }

    fn group(group: &hir::Capture, sets: &mut Sets) -> Result<Self, String> {
        let name = group.name.as_deref().unwrap_or("");
        if let Some(look) = syntax::look_around(name) {
            let edge_look = if look.behind { hir::Look::Start } else { hir::Look::End };
            let (class, edge) = one_character(&group.sub, edge_look).ok_or_else(|| {
                format!("a look-around may test one character only; {USE_REGEX_ENGINE}")
            })?;
            let test = Neighbour { set: sets.intern(&class), edge, negated: look.negated };
            let side = if look.behind { Look::Behind } else { Look::Ahead };
            return Ok(Self::Look(side(test)));
        }
        let body = Self::new(&group.sub, sets)?;
        if name != "value" && !name.starts_with("value_") {
            Ok(body)
        } else if body.min_len() == 0 {
            Err("the value group can match the empty string; use + in place of *".into())
        } else if body.has_value() {
            Err("one value group lies inside another; keep one of them".into())
        } else {
            Ok(Self::Value(Box::new(body)))
        }
    }

    pub fn min_len(&self) -> usize {
        match self {
            Self::Set(_) => 1,
            Self::Look(_) | Self::Accept => 0,
            Self::Concat(parts) => parts.iter().map(Self::min_len).fold(0, usize::saturating_add),
            Self::Either(parts) => parts.iter().map(Self::min_len).min().unwrap_or(0),
            Self::Repeat { min, body, .. } => body.min_len().saturating_mul(*min as usize),
            Self::Value(body) => body.min_len(),
        }
    }

    /// `None` if there is no bound.
    pub fn max_len(&self) -> Option<usize> {
        match self {
            Self::Set(_) => Some(1),
            Self::Look(_) | Self::Accept => Some(0),
            Self::Concat(parts) => total_len(parts),
            Self::Either(parts) => longest(parts.iter().map(Self::max_len)),
            Self::Repeat { max, body, .. } => body.max_len()?.checked_mul((*max)? as usize),
            Self::Value(body) => body.max_len(),
        }
    }

    /// The expressions directly inside.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Set(_) | Self::Look(_) | Self::Accept => &[],
            Self::Concat(parts) | Self::Either(parts) => parts,
            Self::Repeat { body, .. } | Self::Value(body) => std::slice::from_ref(body),
        }
    }

    pub fn has_value(&self) -> bool {
        matches!(self, Self::Value(_)) || self.parts().iter().any(Self::has_value)
    }

    /// Whether a value group takes part in every match.
    pub fn always_has_value(&self) -> bool {
        match self {
            Self::Set(_) | Self::Look(_) | Self::Accept => false,
            Self::Concat(parts) => parts.iter().any(Self::always_has_value),
            Self::Either(parts) => parts.iter().all(Self::always_has_value),
            Self::Repeat { min, body, .. } => *min > 0 && body.always_has_value(),
            Self::Value(_) => true,
        }
    }

    /// The longest stretch from the start of the finding to the end of the match.
    pub fn max_len_from_value(&self) -> Option<usize> {
        match self {
            Self::Concat(parts) if self.always_has_value() => {
                let first = parts.iter().position(Self::has_value)?;
                parts[first].max_len_from_value()?.checked_add(total_len(&parts[first + 1..])?)
            }
            Self::Either(parts) => longest(parts.iter().map(Self::max_len_from_value)),
            _ => self.max_len(),
        }
    }

    /// Removes lazy optional context, such as `\w{0,50}?`, from the front, and returns its sets
    /// and lengths. It cannot change which value is found, but would start a thread everywhere.
    pub fn strip_lead_in(&mut self, lead_in: &mut Vec<(SetId, u32)>) {
        let Self::Concat(parts) = self else { return };
        while let Some(Self::Repeat { min: 0, max: Some(max), greedy: false, body }) = parts.first()
        {
            let set = match &**body {
                Self::Set(set) if *max <= 256 => *set,
                _ => return,
            };
            lead_in.push((set, *max));
            parts.remove(0);
        }
        if let Some(first) = parts.first_mut() {
            first.strip_lead_in(lead_in);
        }
    }
}

fn total_len(parts: &[Expr]) -> Option<usize> {
    parts.iter().try_fold(0usize, |total, part| total.checked_add(part.max_len()?))
}

fn longest(mut lengths: impl Iterator<Item = Option<usize>>) -> Option<usize> {
    lengths.try_fold(0, |longest, length| Some(length?.max(longest)))
}

fn unicode_class(class: &Class) -> ClassUnicode {
    match class {
        Class::Unicode(class) => class.clone(),
        // The parser has refused byte classes beyond ASCII.
        Class::Bytes(class) => class.to_unicode_class().unwrap_or_else(ClassUnicode::empty),
    }
}

/// The characters that a look-around's body accepts, and whether it accepts the text's edge.
fn one_character(hir: &Hir, edge: hir::Look) -> Option<(ClassUnicode, bool)> {
    match hir.kind() {
        HirKind::Class(class) => Some((unicode_class(class), false)),
        HirKind::Literal(literal) => {
            Some((class_of([str::from_utf8(&literal.0).ok()?.parse().ok()?]), false))
        }
        HirKind::Look(look) if *look == edge => Some((ClassUnicode::empty(), true)),
        HirKind::Capture(group) if group.name.is_none() => one_character(&group.sub, edge),
        HirKind::Alternation(parts) => {
            parts.iter().try_fold((ClassUnicode::empty(), false), |(mut all, any_edge), part| {
                let (class, is_edge) = one_character(part, edge)?;
                all.union(&class);
                Some((all, any_edge || is_edge))
            })
        }
        _ => None,
    }
}

fn assertion(look: hir::Look, sets: &mut Sets) -> Result<Look, String> {
    let nothing = sets.intern(&ClassUnicode::empty());
    let edge_or = |set| Neighbour { set, edge: true, negated: false };
    Ok(match look {
        hir::Look::Start => Look::Behind(edge_or(nothing)),
        hir::Look::End => Look::Ahead(edge_or(nothing)),
        hir::Look::StartLF => Look::Behind(edge_or(sets.single('\n'))),
        hir::Look::EndLF => Look::Ahead(edge_or(sets.single('\n'))),
        hir::Look::WordAscii => {
            Look::Boundary { word: sets.intern(&ASCII_WORD), unspaced: nothing }
        }
        hir::Look::WordAsciiNegate => Look::NotBoundary { word: sets.intern(&ASCII_WORD) },
        hir::Look::WordUnicode => {
            Look::Boundary { word: sets.intern(&WORD), unspaced: sets.intern(&UNSPACED) }
        }
        hir::Look::WordUnicodeNegate => Look::NotBoundary { word: sets.intern(&WORD) },
        hir::Look::StartCRLF | hir::Look::EndCRLF => {
            return Err(r"the R flag is not supported; write \r?$ in its place".into());
        }
        // Python reads \< and \> as plain brackets, so neither reading can be assumed.
        _ => {
            return Err(
                r"\<, \> and \b{..} are not supported; write \b, or < and > without a backslash"
                    .into(),
            );
        }
    })
}
