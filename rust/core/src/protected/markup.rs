//! Markup that has letters or digits of its own: a tag, a link's target, the number of an item.
//!
//! It is told from its start alone. A wrong guess loses nothing, since each piece is read both ways.

use crate::symbols::{Kind, Symbol};

/// Since the last letter or digit of the text itself. So a column of numbers is not held to its end.
const MAX_DIGITS: u8 = 64;
const MAX_SYMBOLS: u16 = 2048;
const MAX_BRACKETED: u8 = 16;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// At the start of a line, a cell, an element or a string.
    #[default]
    BeforeNumber,
    Number,
    Text,
    AfterAngle,
    Tag,
    Quoted(char),
    /// After `[`, and so many letters and digits. It may be a citation, as `[doc 1]` is.
    Bracketed(u8),
    AfterBracket,
    /// A link's, inside so many brackets.
    Target(u8),
    /// A link's label or a citation, up to this character.
    Label(char),
}

/// What a letter or a digit belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Piece {
    None,
    New,
    Same,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Markup {
    state: State,
    is_in_piece: bool,
    digits: u8,
    symbols: u16,
}

impl Markup {
    /// Whether only an `is_opener` can change it.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.state == State::Text && self.symbols == 0
    }

    #[inline(always)]
    pub const fn is_opener(c: char) -> bool {
        matches!(c, '\n' | '<' | '[' | ']' | '|' | '"' | '【')
    }

    pub fn is_in_number(&self) -> bool {
        self.state == State::Number
    }

    /// As a citation is, but also a link's own text.
    pub fn is_bracketed(&self) -> bool {
        matches!(self.state, State::Bracketed(_))
    }

    /// Takes each symbol in turn.
    #[inline(always)]
    pub fn read(&mut self, symbol: Symbol) -> Piece {
        if self.is_idle() && !Self::is_opener(symbol.char) {
            Piece::None
        } else {
            self.step(symbol)
        }
    }

    fn step(&mut self, Symbol { char, kind }: Symbol) -> Piece {
        use State::*;
        self.state = match (self.state, char) {
            (state, _) if kind == Kind::Invisible => state,
            (_, '\n') => BeforeNumber,
            _ if self.symbols == MAX_SYMBOLS => Text,
            (BeforeNumber | Number, '0'..='9') if self.digits < MAX_DIGITS => Number,
            (Number, '.') => Number,
            (Number, ',') => BeforeNumber,
            (AfterAngle, 'a'..='z' | '/') => Tag,
            (Tag, 'a'..='z' | '0'..='9' | ' ' | '/' | '-' | '_' | '=' | ':') => Tag,
            (Tag, '"' | '\'') => Quoted(char),
            (Tag, '>') => BeforeNumber,
            (Quoted(quote), _) if quote == char => Tag,
            (AfterBracket, '(') => Target(1),
            (AfterBracket, '[') => Label(']'),
            (Target(1), ')') => Text,
            (Target(depth), ')') => Target(depth - 1),
            (Target(depth), '(') => Target(depth.saturating_add(1)),
            (Label(']'), ']') => AfterBracket,
            (Label(end), _) if end == char => Text,
            (state @ (Quoted(_) | Target(_) | Label(_)), _) => state,
            (_, '<') => AfterAngle,
            (_, '|' | '"') => BeforeNumber,
            (_, '[') => Bracketed(0),
            (_, ']') => AfterBracket,
            (_, '【') => Label('】'),
            (state @ (BeforeNumber | Bracketed(_)), _) if !kind.is_significant() => state,
            (Bracketed(length @ ..MAX_BRACKETED), _) => Bracketed(length + 1),
            _ => Text,
        };
        self.is_in_piece &=
            !matches!(self.state, Text | BeforeNumber | Bracketed(0) | AfterAngle | AfterBracket);
        if !kind.is_significant() {
            return Piece::None;
        }
        if self.state == Text {
            (self.digits, self.symbols) = (0, 0);
            return Piece::None;
        }
        self.digits += u8::from(self.state == Number);
        self.symbols += 1;
        if std::mem::replace(&mut self.is_in_piece, true) { Piece::Same } else { Piece::New }
    }
}
