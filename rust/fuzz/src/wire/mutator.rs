//! Mutations that keep events valid JSON, since nearly every change of a byte does not.

use crate::dice::Dice;
use crate::json::{Json, utf16};
use crate::marker::{MARKER, SPELLED_MARKERS};

const WORDS: &str = include_str!("../../dictionaries/schema_words.txt");
const PIECES: &[&str] = &[
    MARKER,
    SPELLED_MARKERS[0],
    SPELLED_MARKERS[1],
    SPELLED_MARKERS[3],
    "MARK%2",
    "D42",
    "**",
    "<b>",
    "[7123",
    "4]",
    "[\"",
    "MARK-",
    "MA",
    "RK-4",
    "42",
    "2",
    "key=",
    "abc",
    "😀",
    "é",
    "x",
    "7123",
    ". ",
    "\n",
    "\"",
    "{\"a\":\"",
    "\"}",
    "\\u004dARK-42",
];

/// An event's JSON with what is before it on its line, and after it up to the next event.
#[derive(Clone)]
struct Line(String, Json, String);

/// Changes the events of a target's input. `None` if it has none.
pub fn mutate(input: &[u8], seed: u32) -> Option<Vec<u8>> {
    let (mut lines, mut before) = (Vec::<Line>::new(), String::new());
    let (settings, stream) = str::from_utf8(input).ok()?.split_once('\n')?;
    for line in stream.split_inclusive('\n') {
        let (head, rest) = line.split_at(line.find('{').unwrap_or(0));
        let (json, tail) = rest.split_at(rest.rfind('}').map_or(0, |at| at + 1));
        match (Json::parse(json), lines.last_mut()) {
            (Some(json), _) => {
                lines.push(Line(std::mem::take(&mut before) + head, json, tail.into()))
            }
            (None, Some(last)) if line.trim().is_empty() && before.is_empty() => last.2 += line,
            (None, _) => before += line,
        }
    }
    let dice = &mut Dice::seeded(seed.into());
    for _ in 0..=dice.below(3) {
        (!lines.is_empty()).then(|| change(&mut lines, dice))?;
    }
    let events = lines.iter().map(|Line(head, json, tail)| format!("{head}{json}{tail}"));
    Some(format!("{settings}\n{}{before}", String::from_iter(events)).into())
}

fn change(lines: &mut Vec<Line>, dice: &mut Dice) {
    let (at, other) = (dice.below(lines.len()), dice.below(lines.len()));
    let mut donors = Vec::new();
    lines[other].1.walk(&mut Vec::new(), &mut |path, value| {
        donors.push((path.last().cloned().unwrap_or_default(), value));
    });
    let (key, donor) = &donors[dice.below(donors.len())];
    let (key, donor) = (utf16(key), (*donor).clone());
    let route = dice.below(1 << 30) as u64;
    match dice.below(12) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(other, lines[at].clone()),
        2 => lines.swap(at, other),
        // One string goes on in a copy of its event.
        3 | 4 => {
            let mut copy = lines[at].clone();
            if let [Json::Text(first), Json::Text(second)] =
                [&mut lines[at].1, &mut copy.1].map(|event| descend(event, route, true))
            {
                *second = first.split_off(dice.below(first.len() + 1));
                lines.insert(at + 1, copy);
            }
        }
        5 | 6 => {
            if let Json::Text(units) = descend(&mut lines[at].1, route, true) {
                let place = dice.pick(&[0, units.len(), units.len() / 2]);
                units.splice(place..place, utf16(dice.pick(PIECES)));
            }
        }
        _ => {
            let value = if dice.one_in(2) { donor } else { fresh(dice) };
            match descend(&mut lines[at].1, route, false) {
                Json::Object(members) if !members.is_empty() && dice.one_in(4) => {
                    members.remove(dice.below(members.len()));
                }
                Json::Object(members) => {
                    let key = if dice.one_in(3) { key } else { word(dice) };
                    members.retain(|(present, _)| *present != key);
                    members.push((key, value));
                }
                Json::List(items) => items.push(items.first().cloned().unwrap_or(value)),
                leaf => *leaf = value,
            }
        }
    }
}

/// The same `route` leads to the same place in equal values.
fn descend(mut node: &mut Json, route: u64, to_leaf: bool) -> &mut Json {
    let mut dice = Dice::seeded(route);
    loop {
        let children = node.items().len() + node.members().len();
        if children == 0 || !to_leaf && dice.one_in(4) {
            return node;
        }
        node = match node {
            Json::List(items) => &mut items[dice.below(children)],
            Json::Object(members) => &mut members[dice.below(children)].1,
            _ => unreachable!("a leaf has no children"),
        };
    }
}

fn word(dice: &mut Dice) -> Vec<u16> {
    utf16(dice.pick(&Vec::from_iter(WORDS.split_ascii_whitespace())))
}

fn fresh(dice: &mut Dice) -> Json {
    match dice.below(8) {
        0 => Json::Null,
        1 => Json::Word(dice.pick(&["0", "1", "2", "-1", "71234", "true", "false"]).into()),
        2 => Json::List(vec![fresh(dice)]),
        3 | 4 => Json::Object(vec![(word(dice), fresh(dice))]),
        5 => Json::Text(word(dice)),
        6 => Json::Text(utf16(dice.pick(PIECES))),
        _ => Json::Text(utf16(MARKER)),
    }
}
