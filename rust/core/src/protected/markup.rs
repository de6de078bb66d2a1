//! Markup that has letters or digits of its own: a tag, a link's target, the number of an item.
//!
//! It is told from its start alone. A wrong guess costs nothing, since the text is also read whole.

use crate::symbols::{Kind, Symbol};

/// Since the last letter or digit of the text itself. So a column of numbers is not held.
const MAX_DIGITS: u8 = 8;
const MAX_SYMBOLS: u16 = 2048;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// At the start of a line, or after `[`.
    #[default]
    BeforeNumber,
    Number,
    Text,
    AfterAngle,
    Tag,
    Quoted(char),
    AfterBracket,
    Target,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Markup {
    state: State,
    digits: u8,
    symbols: u16,
}

impl Markup {
    /// Takes each symbol in turn, and says whether it is a letter or digit of markup.
    #[inline(always)]
    pub fn hides(&mut self, symbol: Symbol) -> bool {
        let is_usual = symbol.kind.is_significant() || symbol.char == ' ';
        !(self.state == State::Text && self.symbols == 0 && is_usual) && self.step(symbol)
    }

    fn step(&mut self, Symbol { char, kind }: Symbol) -> bool {
        use State::*;
        self.state = match (self.state, char) {
            (state, _) if kind == Kind::Invisible => state,
            (_, '\n') => BeforeNumber,
            _ if self.symbols == MAX_SYMBOLS => Text,
            (BeforeNumber | Number, '0'..='9') if self.digits < MAX_DIGITS => Number,
            (BeforeNumber, ' ' | '\t' | '>' | '#' | '*' | '^' | '(') => BeforeNumber,
            (Number, '.') => Number,
            (AfterAngle, 'a'..='z' | '/') => Tag,
            (Tag, 'a'..='z' | '0'..='9' | ' ' | '/' | '-' | '=' | ':') => Tag,
            (Tag, '"' | '\'') => Quoted(char),
            (Quoted(quote), _) if quote == char => Tag,
            (Quoted(quote), _) => Quoted(quote),
            (AfterBracket, '(') => Target,
            (Target, ')') => Text,
            (Target, _) => Target,
            (_, '<') => AfterAngle,
            (_, '[') => BeforeNumber,
            (_, ']') => AfterBracket,
            _ => Text,
        };
        if !kind.is_significant() {
            return false;
        }
        (self.digits, self.symbols) = match self.state {
            Text => (0, 0),
            state => (self.digits + u8::from(state == Number), self.symbols + 1),
        };
        self.state != Text
    }
}
