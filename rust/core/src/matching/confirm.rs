//! The second stage: one rule's exact search, run only where the first stage asks for it.

use super::Finding;
use super::alphabet::EDGE;
use super::program::{CompiledRule, Program};
use super::step::{Context, Match, Scratch, Step, Symbol, Thread, UNSET};
use super::text::{Position, Text};
use crate::fold::{fold, is_invisible};
use crate::reason::{Reason, Result, require};

/// A rule may read its input this many times over, or twice its longest match if that is more.
const RESCAN_MULTIPLE: usize = 64;
const RESCAN_ALLOWANCE: usize = 1 << 20;

/// What a search needs besides its own state.
pub(super) struct Search<'a> {
    pub program: &'a Program,
    pub scratch: &'a mut Scratch,
    pub text: Text<'a>,
    pub findings: &'a mut Vec<Finding>,
}

/// Everything that starts before `position` is reported, discarded, or among `threads` and `best`.
#[derive(Clone)]
pub(super) struct Confirmer {
    pub rule: u32,
    position: Position,
    context: Context,
    threads: Vec<Thread>,
    /// The best match so far; it stands once no thread of higher priority is left.
    best: Option<Match>,
    pub steps: usize,
}

impl Confirmer {
    pub fn new(rule: u32) -> Self {
        let (position, context) = Default::default();
        Self { rule, position, context, threads: Vec::new(), best: None, steps: 0 }
    }

    pub fn is_idle(&self) -> bool {
        self.threads.is_empty()
    }

    pub fn offset(&self) -> usize {
        self.position.offset()
    }

    /// Whether this search, and not the first stage, knows about a match that starts at `offset`.
    pub fn covers(&self, offset: usize) -> bool {
        self.position > Position::at(offset) || !self.is_idle()
    }

    /// The earliest offset at which a match in progress starts.
    pub fn earliest_match(&self) -> Option<usize> {
        self.threads.first().map(|oldest| oldest.start.offset())
    }

    /// The earliest offset at which a finding that holds text back may still start.
    pub fn earliest_finding(&self, program: &Program) -> Option<usize> {
        let rule = &program.rules[self.rule as usize];
        let live = self.threads.iter().chain(self.best.as_ref().map(|best| &best.thread));
        let earliest = live.map(|thread| rule.finding_start(thread)).min();
        earliest.filter(|start| *start != UNSET && rule.role.holds).map(Position::offset)
    }

    /// Skips to `offset`, before which the first stage saw nothing of interest.
    pub fn skip_to(&mut self, search: &Search, offset: usize) {
        if !self.covers(offset) {
            self.restart(search, Position::at(offset));
        }
    }

    fn restart(&mut self, search: &Search, position: Position) {
        self.position = position;
        self.context = search.text.context(&search.program.alphabet, position);
    }

    /// Searches at least up to `until`, and on until no thread is left or the text runs out.
    pub fn run(&mut self, search: &mut Search, until: usize, text_ends: bool) -> Result<()> {
        let (program, text) = (search.program, search.text);
        let rule = &program.rules[self.rule as usize];
        let multiple = rule.max_len.map_or(RESCAN_MULTIPLE, |len| RESCAN_MULTIPLE.max(2 * len));
        let mut until = Position::at(until);
        loop {
            if self.is_idle() {
                if let Some(best) = self.best.take() {
                    let allowed =
                        multiple.saturating_mul(self.offset()).saturating_add(RESCAN_ALLOWANCE);
                    require(self.steps <= allowed, Reason::TooLarge)?;
                    // No thread was started after the match, so that stretch is searched again.
                    until = until.max(self.position);
                    let resume = settle(search, rule, best);
                    self.restart(search, resume);
                }
                if self.position >= until {
                    return Ok(());
                }
            }
            let (class, end) = match text.symbol(&program.alphabet, self.position) {
                Some(symbol) => symbol,
                None if text_ends && !self.is_idle() => (EDGE, self.position),
                None => return Ok(()),
            };
            let entry = rule.entry_on(class).filter(|_| self.best.is_none());
            if entry.is_some() || !self.is_idle() {
                let symbol = Symbol { context: self.context, class, start: self.position, end };
                Step { program, scratch: search.scratch, symbol, exhaustive: false }
                    .run(&self.threads, entry);
                std::mem::swap(&mut self.threads, &mut search.scratch.threads);
                if let Some(better) = search.scratch.matches.first() {
                    self.best = Some(*better);
                }
            }
            self.context = self.context.after(&program.alphabet, class);
            self.position = end;
            self.steps += 1;
        }
    }
}

/// Reports a match unless its rule's filter turns it down. Returns where the search resumes.
fn settle(search: &mut Search, rule: &CompiledRule, best: Match) -> Position {
    let (text, filter) = (search.text, &rule.role.filter);
    let value_of = |found: &Match| {
        let (start, end) = found.value();
        visible_part(text, start.offset()..text.round_up(end))
    };
    let is_valid = |found: &Match| filter.is_valid(&fold(text.slice(value_of(found))));
    let valid = match !filter.validates() || is_valid(&best) {
        true => Some(best),
        false => shorter_matches(search, rule, best).into_iter().rev().find(is_valid),
    };
    let Some(found) = valid else {
        let first = text.symbol(&search.program.alphabet, best.thread.start);
        return first.map_or(best.end, |(_, next)| next);
    };
    let value = value_of(&found);
    let whole = || {
        let start = lead_in_start(search, rule, found.thread.start.offset());
        fold(text.slice(start..text.round_up(found.end)))
    };
    if !filter.discards(text.slice(value.clone()), whole) {
        search.findings.push(Finding { start: value.start, end: value.end, rule: rule.role.rule });
    }
    found.value().1
}

/// The other matches at the same start that end earlier, shortest first.
fn shorter_matches(search: &mut Search, rule: &CompiledRule, longer: Match) -> Vec<Match> {
    let (program, alphabet) = (search.program, &search.program.alphabet);
    let mut start = longer.thread.start;
    let mut context = search.text.context(alphabet, start);
    let mut entry = Some(rule.entry);
    let mut threads = std::mem::take(&mut search.scratch.spare);
    let mut matches = Vec::new();
    threads.clear();
    while let Some((class, end)) =
        search.text.symbol(alphabet, start).filter(|_| start < longer.end)
    {
        let symbol = Symbol { context, class, start, end };
        Step { program, scratch: search.scratch, symbol, exhaustive: true }
            .run(&threads, entry.take());
        std::mem::swap(&mut threads, &mut search.scratch.threads);
        matches.extend(search.scratch.matches.iter().rev().filter(|found| found.end < longer.end));
        (context, start) = (context.after(alphabet, class), end);
    }
    search.scratch.spare = threads;
    matches.sort_by_key(|found: &Match| found.end);
    matches
}

/// Where a match would start with the optional context that the automaton leaves out.
fn lead_in_start(search: &Search, rule: &CompiledRule, start: usize) -> usize {
    let alphabet = &search.program.alphabet;
    rule.lead_in.iter().rfold(start, |start, &(set, max)| {
        let before = search.text.before(start).chars().rev().take(max as usize);
        let context = before.take_while(|c| alphabet.contains(set, alphabet.class(*c)));
        start - context.map(char::len_utf8).sum::<usize>()
    })
}

/// Trims invisible characters from both ends, unless they are all there is.
fn visible_part(text: Text, range: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let value = text.slice(range.clone());
    let from_first = value.trim_start_matches(is_invisible);
    let start = range.end - from_first.len();
    match from_first.trim_end_matches(is_invisible).len() {
        0 => range,
        length => start..start + length,
    }
}
