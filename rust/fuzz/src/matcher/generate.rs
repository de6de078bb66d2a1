//! Rules from dice, and texts in which they match or nearly do.

use holdback_core::{Action, ChannelKind, Source};

use super::letters::{ACCENT, FOLDS, INVISIBLE, PLAIN, in_both_cases};
use super::pattern::{Look, Node, Set};
use super::rule::{Rule, terms_as_pattern};
use crate::dice::Dice;
use crate::rules::redacting;

const MAX_TEXT_BYTES: usize = 12_000;
const SPARSE_BYTES: [usize; 4] = [10_000, 20_000, 35_000, 70_000];

pub fn rules(dice: &mut Dice) -> Vec<Rule> {
    let count = dice.pick(&[1, 2, 1, 3, 4, 9]);
    let mut rules = Vec::from_iter((0..count).map(|number| rule(number, dice)));
    if count > 1 && dice.one_in(4) {
        let mut spec = redacting(count, Source::Together(vec![0, 1 + dice.below(count - 1)]));
        spec.action = dice.pick(&[Action::Block, Action::Flag]);
        rules.push(Rule { spec, pattern: None, knows_invisible: true });
    }
    rules
}

fn rule(number: usize, dice: &mut Dice) -> Rule {
    let is_terms = dice.one_in(5);
    let validates = !is_terms && dice.one_in(8);
    let mut maker = PatternMaker { dice, validates, values: 0, knows_invisible: true };
    let (source, pattern) = if is_terms {
        let terms = Vec::from_iter((0..=maker.dice.below(5)).map(|_| term(maker.dice)));
        (Source::Terms(terms.clone()), terms_as_pattern(&terms))
    } else {
        let pattern = maker.pattern();
        (Source::Pattern(pattern.to_string()), pattern)
    };
    let (knows_invisible, mut spec) = (maker.knows_invisible, redacting(number, source));
    spec.action = [Action::Block, Action::Flag].get(dice.below(10)).copied().unwrap_or(spec.action);
    spec.filter.validate = validates.then(|| "luhn".into());
    spec.filter.allow.extend(dice.one_in(8).then(|| dice.pick(&["a", "b", "11"]).into()));
    if dice.one_in(16) {
        spec.channels = vec![ChannelKind::Tool];
    }
    Rule { spec, pattern: Some(pattern), knows_invisible }
}

/// The first few are common, so that rules overlap.
fn letter(dice: &mut Dice) -> char {
    let choices = dice.pick(&[3, 7, PLAIN.len()]);
    dice.pick(&PLAIN[..choices])
}

fn term(dice: &mut Dice) -> String {
    let longest = dice.pick(&[3, 8, 8, 40]);
    let letters: String = (0..=dice.below(longest)).map(|_| letter(dice)).collect();
    let term = Vec::from_iter(letters.split_whitespace()).join(" ");
    if term.is_empty() { "a".into() } else { term }
}

struct PatternMaker<'a, 'b> {
    dice: &'a mut Dice<'b>,
    /// Such a pattern is bounded, and mostly digits.
    validates: bool,
    values: usize,
    knows_invisible: bool,
}

impl PatternMaker<'_, '_> {
    fn pattern(&mut self) -> Node {
        let mut parts = Vec::from_iter(self.dice.one_in(4).then(|| Node::Look(self.look(true))));
        if self.dice.one_in(12) {
            let (body, max) = (Node::Set(self.set()).into(), Some(self.dice.pick(&[2, 30])));
            parts.push(Node::Repeat { body, min: 0, max, is_lazy: true });
        }
        parts.extend((0..self.dice.below(3)).map(|_| self.node(2, true)));
        parts.push(self.not_empty(2, true));
        parts.extend(self.dice.one_in(4).then(|| Node::Look(self.look(false))));
        Node::Sequence(parts)
    }

    fn not_empty(&mut self, depth: usize, allows_value: bool) -> Node {
        match self.node(depth, allows_value) {
            node if node.may_be_empty() => Node::Sequence(vec![node, Node::Set(self.set())]),
            node => node,
        }
    }

    fn node(&mut self, depth: usize, allows_value: bool) -> Node {
        let count = 2 + self.dice.below(2);
        match self.dice.below(if depth == 0 { 6 } else { 12 }) {
            0 | 1 => Node::Set(self.set()),
            2 | 3 if !self.validates => self.literal(),
            2..=5 => {
                let body = Node::Set(self.set());
                self.repeat(body, if depth == 2 { &[2, 5, 30, 150] } else { &[2, 5, 12] })
            }
            6 => Node::Sequence((0..count).map(|_| self.node(depth - 1, allows_value)).collect()),
            7 => Node::Either((0..count).map(|_| self.node(depth - 1, allows_value)).collect()),
            // Branches that begin alike invite an optimiser to change their order.
            8 => {
                let shared = self.node(depth - 1, false);
                let branch = |_| Node::Sequence(vec![shared.clone(), self.node(0, false)]);
                Node::Either((0..count).map(branch).collect())
            }
            9 => {
                let body = self.not_empty(depth - 1, allows_value);
                self.repeat(body, &[1, 3])
            }
            10 if allows_value => {
                self.values += 1;
                Node::Value(self.values, self.not_empty(depth - 1, false).into())
            }
            _ => {
                self.knows_invisible = false;
                let may_look_behind = self.dice.one_in(2);
                Node::Look(self.look(may_look_behind))
            }
        }
    }

    fn literal(&mut self) -> Node {
        let (longest, ignores_case) = (self.dice.pick(&[3, 6, 6, 20]), self.dice.one_in(4));
        let spell =
            |c| Node::Set(Set::Among(if ignores_case { in_both_cases(c) } else { vec![c] }));
        Node::Sequence((0..=self.dice.below(longest)).map(|_| spell(letter(self.dice))).collect())
    }

    fn repeat(&mut self, body: Node, scales: &[usize]) -> Node {
        let scale = self.dice.pick(scales);
        let min = if self.dice.one_in(2) { self.dice.below(scale) } else { self.dice.below(2) };
        let max = min + self.dice.below(scale + 1);
        let max = (self.validates || !self.dice.one_in(3)).then_some(max.max(1));
        Node::Repeat { body: body.into(), min, max, is_lazy: self.dice.one_in(4) }
    }

    fn set(&mut self) -> Set {
        let letters = |dice: &mut Dice| (0..=dice.below(3)).map(|_| letter(dice)).collect();
        match self.dice.below(if self.validates { 30 } else { 12 }) {
            0..=3 => Set::Among(letters(self.dice)),
            4 => Set::VisibleExcept(letters(self.dice)),
            5 => Set::Range('a', 'z'),
            6 => Set::Range('A', 'f'),
            7 => Set::Word,
            8 => Set::Space,
            9 => {
                self.knows_invisible = false;
                if self.dice.one_in(2) { Set::Anything } else { Set::NotSpace }
            }
            _ => Set::Digit,
        }
    }

    fn look(&mut self, looks_behind: bool) -> Look {
        match (self.dice.below(8), looks_behind) {
            (0..=2, _) => Look::Boundary,
            (3, _) if self.dice.one_in(2) => Look::AsciiBoundary,
            (3, _) => Look::NotBoundary,
            (4, true) if self.dice.one_in(2) => Look::Start,
            (4, true) => Look::LineStart,
            (4, false) if self.dice.one_in(2) => Look::End,
            (4, false) => Look::LineEnd,
            (_, true) => Look::Behind(self.set(), self.dice.one_in(3)),
            (_, false) => Look::Ahead(self.set(), self.dice.one_in(3)),
        }
    }
}

pub fn text(rules: &[Rule], dice: &mut Dice) -> String {
    if dice.one_in(32) {
        // Dice of its own, or one such text would use up the input.
        return sparse_text(rules, &mut Dice::seeded(dice.below(1 << 30) as u64));
    }
    let longest_filler = dice.pick(&[1, 4, 4, 100, 400, 400, 3000]);
    dense_text(rules, longest_filler, dice)
}

/// Tens of kilobytes with little to find, which is where the core skips ahead and scans in lanes.
fn sparse_text(rules: &[Rule], dice: &mut Dice) -> String {
    // No filler has a table's separator: the reference reads no headers, and `decoding` covers them.
    let filler = dice.pick(&["xy? wz: ", "the worst? Ok! ", "!#%", "дом? 文: xyw", "tuvw xy?\n"]);
    let filler = Vec::from_iter(filler.chars());
    let length = dice.pick(&SPARSE_BYTES);
    let (longest_gap, mut text) = (dice.pick(&[1000, 5000, 20_000]), String::new());
    while text.len() < length {
        text.extend((0..dice.below(longest_gap)).map(|_| dice.pick(&filler)));
        text += &dense_text(rules, 4, dice);
    }
    text
}

/// Matches and parts of matches, between stretches of filler.
fn dense_text(rules: &[Rule], longest_filler: usize, dice: &mut Dice) -> String {
    let mut filler = Vec::from_iter((0..=dice.below(6)).map(|_| dice.pick(PLAIN)));
    filler.extend(dice.pick(&["", " ", "xy z", "the worst? Ok!", "中ж\u{301}"]).chars());
    let mut text = String::new();
    for _ in 0..=dice.below(12) {
        let start = text.len();
        match (dice.below(8), &rules[dice.below(rules.len())].pattern) {
            (0..=3, Some(pattern)) => sample(pattern, dice, &mut text),
            (4, _) => text.push(letter(dice)),
            _ => text.extend((0..dice.below(longest_filler + 1)).map(|_| dice.pick(&filler))),
        }
        let length = text.len() - start;
        match dice.below(12) {
            0 | 1 => text.truncate(text.floor_char_boundary(start + dice.below(length + 1))),
            2 => text += &text[start..].repeat(1 + dice.below(longest_filler) / (length + 1)),
            _ => {}
        }
    }
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    disguised(&text, dice)
}

/// Adds text that `node` matches, but for its assertions.
pub fn sample(node: &Node, dice: &mut Dice, text: &mut String) {
    match node {
        Node::Set(Set::Among(members)) => text.push(dice.pick(members)),
        Node::Set(set) => text.extend((0..200).map(|_| letter(dice)).find(|c| set.contains(*c))),
        Node::Look(_) => text.extend(dice.one_in(3).then_some(' ')),
        Node::Sequence(parts) => parts.iter().for_each(|part| sample(part, dice, text)),
        Node::Either(parts) => sample(&parts[dice.below(parts.len())], dice, text),
        Node::Value(_, body) => sample(body, dice, text),
        Node::Repeat { body, min, max, .. } => {
            let open_end = if text.len() < 500 { dice.pick(&[3, 3, 20, 300]) } else { 3 };
            let most = max.unwrap_or(min + open_end);
            (0..min + dice.below(most - min + 1)).for_each(|_| sample(body, dice, text));
        }
    }
}

/// The same text to a rule, in other characters.
fn disguised(mut plain: &str, dice: &mut Dice) -> String {
    let [fold_odds, invisible_odds] = [(); 2].map(|()| dice.pick(&[0, 0, 0, 2, 10, 200]));
    let mut text = String::new();
    while let Some(c) = plain.chars().next() {
        if invisible_odds > 0 && dice.one_in(invisible_odds) {
            let longest = dice.pick(&[1, 1, 1, 1, 1, 5, 5, 60]);
            text.extend((0..=dice.below(longest)).map(|_| dice.pick(&INVISIBLE)));
        }
        let folds = fold_odds > 0 && dice.one_in(fold_odds);
        let rest = &plain[c.len_utf8()..];
        plain = match FOLDS.iter().filter(|_| folds).find(|(_, form)| plain.starts_with(form)) {
            Some((original, form)) => {
                text.push(*original);
                &plain[form.len()..]
            }
            None if folds && c == 'é' => {
                text.extend(['e', ACCENT]);
                rest
            }
            None => {
                text.push(c);
                rest
            }
        };
    }
    text
}
