//! Writers of each spelling, and their mixtures to the depths that docs/decoding.md states.

use holdback_core::Decoding::{self, *};
use holdback_core::Decodings;

use crate::dice::Dice;

const MARKUP: &[&str] =
    &["*", "**", "`", "~~", "<b>", "</EM>", "<wbr/>", "<span class=\"x\">", "<!-- a -->"];
/// None ends in a backslash: one layer undoes every kind of escape, so a `%5C` could be undone
/// early, and pair with the backslash of an escape after it.
const TERMINAL_CODES: &[&str] =
    &["\x1B[0m", "\x1B[1;31m", "\x1B[K", "\x1B(B", "\x1B]8;;http://a.example\x07"];
/// Arabic-Indic, Devanagari and Adlam.
const ZEROS: [u32; 3] = [0x660, 0x966, 0x1E950];

/// `value` through any of the layers below JSON's, the innermost first.
pub fn spelled(value: &str, names: Decodings, dice: &mut Dice) -> String {
    let mut text = rendered(value, names, dice);
    for _ in 0..dice.below(3) {
        let (before, mut is_binary) = (text.clone(), false);
        if dice.one_in(3) {
            text = escaped(&text, names, dice);
        }
        for (name, encode) in [(Base64, base64 as fn(&str, &mut Dice) -> String), (Hex, hex)] {
            if names.has(name) && dice.one_in(2) {
                (text, is_binary) = (encode(&text, dice), true);
            }
        }
        if !is_binary {
            text = before;
        }
    }
    (0..dice.below(4)).fold(text, |text, _| escaped(&text, names, dice))
}

/// With marks and codes between its characters, and digits of other scripts.
fn rendered(value: &str, names: Decodings, dice: &mut Dice) -> String {
    let (odds, mut text) = (dice.pick(&[200, 200, 12, 3]), String::new());
    for c in value.chars() {
        for (name, hidden) in [(Markup, MARKUP), (Ansi, TERMINAL_CODES)] {
            if names.has(name) && !text.is_empty() && dice.one_in(odds) {
                text += dice.pick(hidden);
            }
        }
        let digit = c.to_digit(10).filter(|_| names.has(Digits) && dice.one_in(odds));
        text.push(digit.and_then(|it| char::from_u32(dice.pick(&ZEROS) + it)).unwrap_or(c));
    }
    text
}

/// One level of escapes, as a library writes them or with any choice of characters and forms.
fn escaped(text: &str, names: Decodings, dice: &mut Dice) -> String {
    let name = dice.pick(&[Escapes, Percent, Entities]);
    if !names.has(name) {
        return text.into();
    }
    if dice.one_in(2) {
        let (odds, form) = (dice.pick(&[1, 4, 30]), dice.below(6));
        let is_escaped = |c, dice: &mut Dice| "\\%&\x1B".contains(c) || dice.one_in(odds);
        let write = |c| if is_escaped(c, dice) { escape(c, name, form) } else { c.into() };
        return text.chars().map(write).collect();
    }
    let is_markdown = dice.one_in(2);
    let write = |c: char| match (name, c) {
        (Escapes, _) if is_markdown && c.is_ascii_punctuation() => format!("\\{c}"),
        (Escapes, _) if !is_markdown => in_json(&c.to_string(), true),
        (Percent, _) if !c.is_ascii_alphanumeric() && !"_.-~/".contains(c) => escape(c, name, 0),
        (Entities, '&' | '<' | '>' | '"' | '\'') => escape(c, name, 0),
        _ => c.into(),
    };
    text.chars().map(write).collect()
}

fn escape(c: char, name: Decoding, form: usize) -> String {
    let each_byte = |write: fn(u8) -> String| c.to_string().bytes().map(write).collect();
    let names = [('&', "amp"), ('<', "lt"), ('>', "gt"), ('"', "quot"), ('@', "commat")];
    let (code, named) = (u32::from(c), names.iter().find(|(known, _)| *known == c));
    match (name, form, named) {
        (Percent, 0..=2, _) => each_byte(|byte| format!("%{byte:02X}")),
        (Percent, ..) => each_byte(|byte| format!("%{byte:02x}")),
        (Entities, 0 | 1, Some((_, name))) => format!("&{name};"),
        (Entities, 0 | 2 | 4, _) => format!("&#x{code:x};"),
        (Entities, ..) => format!("&#{code};"),
        (_, 0, _) => each_byte(|byte| format!("\\x{byte:02x}")),
        (_, 1, _) => each_byte(|byte| format!("\\{byte:03o}")),
        (_, 2, _) => format!("\\u{{{code:x}}}"),
        (_, 3, _) => format!("\\U{code:08X}"),
        _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    }
}

/// The inside of a JSON string.
pub fn in_json(text: &str, is_ascii: bool) -> String {
    let write = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        _ if c < ' ' || is_ascii && !c.is_ascii() => escape(c, Escapes, 4),
        _ => c.into(),
    };
    text.chars().map(write).collect()
}

/// The same, with needless escapes.
pub fn in_any_json(text: &str, dice: &mut Dice) -> String {
    let (odds, is_ascii) = (dice.pick(&[250, 250, 10, 2]), dice.one_in(2));
    let write = |c: char| match dice.one_in(odds) {
        true if c == '/' => "\\/".into(),
        true => escape(c, Escapes, 4),
        false => in_json(&c.to_string(), is_ascii),
    };
    text.chars().map(write).collect()
}

fn base64(text: &str, dice: &mut Dice) -> String {
    let letters = ('A'..='Z').chain('a'..='z').chain('0'..='9');
    let alphabet = Vec::from_iter(letters.chain(dice.pick(&["+/", "-_"]).chars()));
    let (is_padded, mut run) = (dice.one_in(2), String::new());
    for group in text.as_bytes().chunks(3) {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | *group.get(at).unwrap_or(&0) as usize);
        run.extend((0..=group.len()).map(|at| alphabet[bits >> (18 - 6 * at) & 63]));
        run.extend((group.len()..3).filter(|_| is_padded).map(|_| '='));
    }
    run
}

fn hex(text: &str, dice: &mut Dice) -> String {
    let run = String::from_iter(text.bytes().map(|byte| format!("{byte:02x}")));
    dice.pick(&["", "", "0x"]).to_owned() + &if dice.one_in(2) { run.to_uppercase() } else { run }
}
