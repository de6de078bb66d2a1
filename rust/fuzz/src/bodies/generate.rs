//! JSON with the keys that providers share, in any arrangement, and markers anywhere in it.

use crate::decoding::encoders::in_any_json;
use crate::dice::Dice;
use crate::marker::{MARKER, SPELLED_MARKERS};

const KEYS: &str = "messages content text text role type id model system input arguments args \
    metadata tools parameters schema properties enum const default required description $ref data \
    url signature thinking thought headers authorization stream error message password note";
#[rustfmt::skip]
const WORDS: &[&str] = &[
    MARKER, MARKER, "MARK", "-42", "MARK-", "42", "key=abc", "71234", "x😀", "user", "text",
    "thinking", "object", " ", "\n", "\"", "\\", "%", "**", "é", "{", "[1, ", "]", "\n\u{241E}\n",
];
const SCALARS: &[&str] =
    &["0", "0.0", "71234", "171234567890", "-7.71234e5", "true", "false", "null"];

pub fn body(dice: &mut Dice) -> String {
    match dice.below(12) {
        0 => text(dice),
        1 => value(2, dice),
        2 | 3 => format!(r#"{{"messages":[{{"role":"user","content":{}}}]}}"#, parts(dice)),
        _ => object(4, dice),
    }
}

fn object(depth: usize, dice: &mut Dice) -> String {
    let (names, mut keys) = (Vec::from_iter(KEYS.split(' ')), Vec::new());
    for _ in 0..dice.below(5) {
        let key = if dice.one_in(8) { text(dice) } else { dice.pick(&names).into() };
        if !keys.contains(&key) || dice.one_in(20) {
            keys.push(key);
        }
    }
    let colon = dice.pick(&[":", ": "]);
    let members = keys.iter().map(|key| [quoted(key, dice), value(depth, dice)].join(colon));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}

fn value(depth: usize, dice: &mut Dice) -> String {
    match dice.below(if depth == 0 { 4 } else { 10 }) {
        0 => dice.pick(SCALARS).into(),
        1..=3 => quoted(&text(dice), dice),
        4..=6 => object(depth - 1, dice),
        7 => format!(
            "[{}]",
            Vec::from_iter((0..dice.below(4)).map(|_| value(depth - 1, dice))).join(", ")
        ),
        8 => parts(dice),
        _ => quoted(&object(depth / 2, dice), dice),
    }
}

fn parts(dice: &mut Dice) -> String {
    let count = 1 + dice.below(3);
    let part = |_| format!(r#"{{"type":"text","text":{}}}"#, quoted(&text(dice), dice));
    format!("[{}]", Vec::from_iter((0..count).map(part)).join(","))
}

fn text(dice: &mut Dice) -> String {
    let count = dice.pick(&[1, 1, 0, 2, 5]);
    let word = |_| match dice.below(40) {
        0..=3 => dice.pick(&SPELLED_MARKERS).into(),
        4 => "QUJD".repeat(32),
        _ => dice.pick(WORDS).to_owned(),
    };
    (0..count).map(word).collect()
}

fn quoted(text: &str, dice: &mut Dice) -> String {
    format!("\"{}\"", in_any_json(text, dice))
}
