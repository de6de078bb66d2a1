//! Telephone numbers have no check digit, so this rules out what only looks like one.

use std::ops::RangeInclusive;

use super::digits::{Symbols, all_same, is_date, number};

pub fn phone(value: &str) -> bool {
    // An extension starts at the first letter or `#`.
    let end = value.find(|c: char| c.is_ascii_alphabetic() || c == '#').unwrap_or(value.len());
    let value = value[..end].trim_end_matches([' ', ',']);
    let symbols = Symbols::of(value);
    let digits = symbols.digits();
    if value.trim_start_matches('(').starts_with('+') {
        return is_international(digits);
    }
    if digits.iter().all(|&digit| digit < 2) || all_same(digits) || is_other_notation(value) {
        return false;
    }
    match digits {
        [0, 0, rest @ ..] => is_international(rest),
        [0, 1, 1, rest @ ..] if is_international(rest) => true,
        [0, ..] => (8..=13).contains(&digits.len()),
        _ => (7..=13).contains(&digits.len()),
    }
}

fn is_international(digits: &[u8]) -> bool {
    if digits.len() < 8 {
        return false;
    }
    let (code_length, lengths) = numbering_plan(digits);
    let national = &digits[code_length..];
    // People often keep the trunk prefix: +44 (0)20.
    let without_trunk = national.strip_prefix(&[0]).unwrap_or(national);
    digits[0] != 0
        && !all_same(&national[1..])
        && (lengths.contains(&national.len()) || lengths.contains(&without_trunk.len()))
}

/// The length of the country code, and the lengths of the numbers that follow it.
fn numbering_plan(digits: &[u8]) -> (usize, RangeInclusive<usize>) {
    match number(&digits[..2]) {
        10..=19 | 70..=79 => (1, 10..=10),
        45 | 47 | 65 => (2, 8..=10),
        27 | 33 | 34 | 40 | 41 | 48 | 56 | 61 | 94 => (2, 9..=10),
        30 | 44 | 52 | 54 | 55 | 57 | 58 | 81 | 86 | 90 | 91 | 92 | 98 => (2, 9..=12),
        20 | 31 | 32 | 36 | 51 | 53 | 60 | 63 | 64 | 66 | 82 | 84 | 93 | 95 => (2, 8..=10),
        39 | 43 | 46 | 49 | 62 => (2, 7..=13),
        29 | 37 | 50 | 67 | 68 | 69 => (3, 6..=10),
        _ => (3, 7..=11),
    }
}

/// A date, a decimal, a range of years, the groups of a card, round numbers, or a list that counts up.
fn is_other_notation(value: &str) -> bool {
    let mut groups = [(0, 0); 8];
    let mut count = 0;
    let runs = value.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    for (group, run) in groups.iter_mut().zip(runs) {
        *group = (run.len(), run.parse::<u64>().unwrap_or(0));
        count += 1;
    }
    let groups = &groups[..count];
    let is_year = |year| (1900..2100).contains(&year);
    let step = |pair: &[(usize, u64)]| pair[1].1.wrapping_sub(pair[0].1);
    match *groups {
        [(4, year), (1..=2, month), (1..=2, day), ..] if is_year(year) && is_date(month, day) => {
            true
        }
        [(1..=2, a), (1..=2, b), (4, year), ..] if is_year(year) => is_date(a, b) || is_date(b, a),
        [(4, from), (4, to)] | [(2, _), (4, from), (4, to)] if is_year(from) && is_year(to) => true,
        [(4, _), (4, _), (4, _)] | [(4, _), (4, _), (4, _), (4, _)] => true,
        [_, _] => value.contains('.'),
        [_, (3, _), (3, 0), ..] if !value.contains(['(', '-']) => true,
        [_, _, _, ..] => {
            groups.iter().all(|&(length, group)| length > 1 && group % 50 == 0)
                || groups.iter().all(|&(length, group)| length > 1 && group % 16 == 0)
                || groups.windows(2).all(|pair| step(pair) == step(groups) && step(pair) <= 10)
        }
        _ => false,
    }
}
