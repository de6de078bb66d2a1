//! Backtracking over a whole folded text.

use std::ops::Range;

use super::letters::{Folded, INVISIBLE};
use super::pattern::{Look, Node, Set};

enum Step<'a> {
    Take(&'a Set),
    /// With whether it is the first step of the pattern.
    Test(&'a Look, bool),
    Fork {
        first: usize,
        second: usize,
    },
    Jump(usize),
    OpenValue,
    CloseValue,
}

/// Positions count symbols.
#[derive(Clone)]
pub struct Match {
    pub end: usize,
    pub value: Range<usize>,
}

pub struct Search<'a> {
    steps: Vec<Step<'a>>,
    text: &'a Folded,
    /// For each position and step, the round in which it was last tried.
    tried: Vec<u32>,
    round: u32,
}

impl<'a> Search<'a> {
    pub fn new(pattern: &'a Node, text: &'a Folded) -> Self {
        let mut steps = Vec::new();
        write_out(pattern, &mut steps);
        Self { tried: vec![0; (steps.len() + 1) * text.gaps.len()], steps, text, round: 1 }
    }

    /// The first match at `start`, or with `wants_all` the first for each end.
    pub fn matches_at(&mut self, start: usize, wants_all: bool) -> Vec<Match> {
        let (mut matches, mut choices) = (Vec::new(), vec![(0, start, None::<Range<usize>>)]);
        while let Some((step, at, value)) = choices.pop() {
            let tried = &mut self.tried[at * (self.steps.len() + 1) + step];
            if std::mem::replace(tried, self.round) == self.round {
                continue;
            }
            match self.steps.get(step) {
                Some(Step::Take(set)) if self.text.letter(at).is_some_and(|c| set.contains(c)) => {
                    choices.push((step + 1, at + 1, value))
                }
                Some(&Step::Test(look, leads)) if self.holds(look, leads, at) => {
                    choices.push((step + 1, at, value))
                }
                Some(Step::Take(_) | Step::Test(..)) => {}
                Some(&Step::Fork { first, second }) => {
                    choices.extend([(second, at, value.clone()), (first, at, value)])
                }
                Some(&Step::Jump(target)) => choices.push((target, at, value)),
                Some(Step::OpenValue) => choices.push((step + 1, at, Some(at..at))),
                Some(Step::CloseValue) => choices.push((step + 1, at, value.map(|v| v.start..at))),
                None => {
                    matches.push(Match { end: at, value: value.unwrap_or(start..at) });
                    if !wants_all {
                        break;
                    }
                }
            }
        }
        // What has led to no match from this start leads to none from the next.
        self.round += u32::from(!matches.is_empty());
        matches
    }

    /// An assertion that would hold beside an invisible character still does.
    fn holds(&self, look: &Look, leads: bool, at: usize) -> bool {
        let (last, next) = (self.text.letter(at.wrapping_sub(1)), self.text.letter(at));
        let (gap, invisible) = (self.text.gaps[at], Some(INVISIBLE[0]));
        look.holds(last, next)
            || gap >= 4
            || gap >= 1 && (look.holds(invisible, next) || !leads && look.holds(last, invisible))
            || gap >= 2 && !leads && look.holds(invisible, invisible)
    }
}

fn write_out<'a>(node: &'a Node, steps: &mut Vec<Step<'a>>) {
    let reserve = |steps: &mut Vec<Step>| {
        steps.push(Step::Jump(0));
        steps.len() - 1
    };
    match node {
        Node::Set(set) => steps.push(Step::Take(set)),
        Node::Look(look) => steps.push(Step::Test(look, steps.is_empty())),
        Node::Sequence(parts) => parts.iter().for_each(|part| write_out(part, steps)),
        Node::Value(_, body) => {
            steps.push(Step::OpenValue);
            write_out(body, steps);
            steps.push(Step::CloseValue);
        }
        Node::Either(parts) => {
            let mut exits = Vec::new();
            for part in &parts[..parts.len() - 1] {
                let fork = reserve(steps);
                write_out(part, steps);
                exits.push(reserve(steps));
                steps[fork] = Step::Fork { first: fork + 1, second: steps.len() };
            }
            write_out(&parts[parts.len() - 1], steps);
            exits.into_iter().for_each(|exit| steps[exit] = Step::Jump(steps.len()));
        }
        Node::Repeat { body, min, max, is_lazy } => {
            (0..*min).for_each(|_| write_out(body, steps));
            let mut forks = Vec::new();
            for _ in *min..max.unwrap_or(min + 1) {
                forks.push(reserve(steps));
                write_out(body, steps);
            }
            steps.extend(max.is_none().then(|| Step::Jump(forks[0])));
            for fork in forks {
                steps[fork] = match is_lazy {
                    true => Step::Fork { first: steps.len(), second: fork + 1 },
                    false => Step::Fork { first: fork + 1, second: steps.len() },
                };
            }
        }
    }
}
