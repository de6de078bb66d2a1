//! A value without its separators, and the arithmetic that check digits share.

use arrayvec::ArrayVec;

/// The letters and digits of a value as numbers: 0 to 9, then A or a as 10, up to Z as 35.
#[derive(Default)]
pub struct Symbols(ArrayVec<u8, 64>);

impl Symbols {
    /// Empty if the value is too long to be an identifier or is not ASCII.
    pub fn of(value: &str) -> Self {
        let mut symbols = Self::default();
        for byte in value.bytes() {
            match char::from(byte).to_digit(36) {
                Some(symbol) if !symbols.0.is_full() => symbols.0.push(symbol as u8),
                None if byte.is_ascii() => {}
                _ => return Self::default(),
            }
        }
        symbols
    }

    pub fn all(&self) -> &[u8] {
        &self.0
    }

    /// Empty if there is a letter among them.
    pub fn digits(&self) -> &[u8] {
        if are_digits(self.all()) { self.all() } else { &[] }
    }
}

/// The value's digits, if it has exactly `N` and no letter.
pub fn exactly<const N: usize>(value: &str) -> Option<[u8; N]> {
    Symbols::of(value).digits().try_into().ok()
}

pub const fn letter(capital: u8) -> u8 {
    capital - b'A' + 10
}

/// The digit or capital letter that a symbol stands for.
pub fn character(symbol: u8) -> u8 {
    if symbol < 10 { b'0' + symbol } else { b'A' + symbol - 10 }
}

pub fn are_digits(symbols: &[u8]) -> bool {
    symbols.iter().all(|&symbol| symbol < 10)
}

pub fn all_same(digits: &[u8]) -> bool {
    digits.windows(2).all(|pair| pair[0] == pair[1])
}

/// The number that at most 18 digits spell.
pub fn number(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |total, &digit| total * 10 + u64::from(digit))
}

pub fn weighted(digits: &[u8], weights: &[u8]) -> u64 {
    digits.iter().zip(weights).map(|(&digit, &weight)| u64::from(digit) * u64::from(weight)).sum()
}

/// Whether some year has this day.
pub fn is_date(month: u64, day: u64) -> bool {
    let last = match month {
        2 => 29,
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    (1..=last).contains(&day)
}

pub fn passes_luhn(digits: &[u8]) -> bool {
    const DOUBLED: [u8; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let from_right = digits.iter().rev().enumerate();
    let term = |place, digit| if place % 2 == 1 { DOUBLED[usize::from(digit)] } else { digit };
    let sum: u32 = from_right.map(|(place, &digit)| u32::from(term(place, digit))).sum();
    digits.len() > 1 && sum.is_multiple_of(10)
}

pub fn luhn(value: &str) -> bool {
    passes_luhn(Symbols::of(value).digits())
}

pub fn verhoeff(value: &str) -> bool {
    const PERMUTATION: [u8; 10] = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];
    let symbols = Symbols::of(value);
    let mut check = 0;
    for (place, &digit) in symbols.digits().iter().rev().enumerate() {
        let permuted = (0..place % 8).fold(digit, |digit, _| PERMUTATION[usize::from(digit)]);
        // The product in the dihedral group of order 10: 0 to 4 rotate, 5 to 9 reflect.
        let turn = if check < 5 { check + permuted } else { check + 10 - permuted };
        check = turn % 5 + if (check < 5) == (permuted < 5) { 0 } else { 5 };
    }
    symbols.digits().len() > 1 && check == 0
}
